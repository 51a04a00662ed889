//! The control-flow graph: which blocks are reachable, in what order, and from where.

use crate::{Block, Function, HandleMap};

/// An edge, seen from its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predecessor {
    /// The block that the edge leaves.
    pub block: Block,
    /// Its index among that block's edges.
    pub edge: u32,
}

const UNREACHED: u32 = u32::MAX;
/// The position of a block that the search has met, until it gets its own.
const REACHED: u32 = u32::MAX - 1;

/// The reachable part of a function's graph. Computing it again reuses the memory.
#[derive(Clone, Default)]
pub struct Cfg {
    order: Vec<Block>,
    positions: HandleMap<Block, u32>,
    /// Where each block's predecessors start, with one more entry for the end.
    starts: Vec<u32>,
    predecessors: Vec<Predecessor>,
    /// The blocks as the search first met them, each with the index here of the block that it came from.
    pub(crate) preorder: Vec<(Block, u32)>,
    /// The search's path: a block, its index in `preorder`, and the number of edges still to follow.
    stack: Vec<(Block, u32, u32)>,
    has_cycle: bool,
}

impl Cfg {
    /// The graph of a function.
    pub fn new(function: &Function) -> Self {
        let mut cfg = Self::default();
        cfg.compute(function);
        cfg
    }

    /// Becomes the graph of a function.
    pub fn compute(&mut self, function: &Function) {
        self.compute_graph(function.block_count(), |block| function.edges(block), |edge| edge.target);
    }

    /// Becomes the graph of anything with numbered blocks that starts at [`Block::ENTRY`], such as machine code.
    pub fn compute_graph<'a, E: 'a>(
        &mut self,
        block_count: usize,
        edges: impl Fn(Block) -> &'a [E],
        target: impl Fn(&E) -> Block,
    ) {
        self.search(block_count, &edges, &target);
        // Each block's count is two entries on, so that filling the lists moves every start into its place.
        for index in 1..self.starts.len() {
            self.starts[index] += self.starts[index - 1];
        }
        self.predecessors.clear();
        self.predecessors.resize(self.starts[block_count + 1] as usize, Predecessor { block: Block::ENTRY, edge: 0 });
        let (starts, positions) = (&mut self.starts[..], self.positions.values_mut());
        let mut has_cycle = false;
        for (position, &block) in self.order.iter().enumerate() {
            positions[block.index()] = position as u32;
            for (index, edge) in edges(block).iter().enumerate() {
                let next = &mut starts[target(edge).index() + 1];
                self.predecessors[*next as usize] = Predecessor { block, edge: index as u32 };
                *next += 1;
                has_cycle |= positions[target(edge).index()] != REACHED;
            }
        }
        self.has_cycle = has_cycle;
    }

    /// Follows edges last to first, which puts a block's first successor right after it in the order.
    fn search<'a, E: 'a>(
        &mut self,
        block_count: usize,
        edges: impl Fn(Block) -> &'a [E],
        target: impl Fn(&E) -> Block,
    ) {
        self.order.clear();
        self.preorder.clear();
        self.starts.clear();
        self.starts.resize(block_count + 2, 0);
        self.positions.reset(block_count, UNREACHED);
        let (starts, positions) = (&mut self.starts[..], self.positions.values_mut());
        positions[0] = REACHED;
        self.preorder.push((Block::ENTRY, 0));
        // The end of the path is kept in locals, since most steps only go one further.
        let (mut block, mut number, mut remaining) = (Block::ENTRY, 0, edges(Block::ENTRY));
        loop {
            if let Some((edge, earlier)) = remaining.split_last() {
                let successor = target(edge);
                remaining = earlier;
                starts[successor.index() + 2] += 1;
                if positions[successor.index()] == UNREACHED {
                    positions[successor.index()] = REACHED;
                    self.stack.push((block, number, remaining.len() as u32));
                    self.preorder.push((successor, number));
                    (block, number, remaining) = (successor, self.preorder.len() as u32 - 1, edges(successor));
                }
            } else {
                self.order.push(block);
                let Some((above, its_number, count)) = self.stack.pop() else { break };
                (block, number, remaining) = (above, its_number, &edges(above)[..count as usize]);
            }
        }
        self.order.reverse();
    }

    /// The reachable blocks in reverse postorder: each comes after its dominators.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Whether some edge leads back in the order.
    #[inline]
    pub fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// The number of blocks that there were, reachable or not.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.positions.len()
    }

    /// A reachable block's index in [`Cfg::order`].
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.positions[block] as usize
    }

    /// Whether the entry leads to this block. One made since the graph was computed counts as unreachable.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions.get(block).is_some_and(|&position| position != UNREACHED)
    }

    /// The edges from reachable blocks to this one, by their sources' order.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
