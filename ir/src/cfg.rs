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
    /// The search's path: an index into `preorder`, and the number of edges still to follow.
    stack: Vec<(u32, u32)>,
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
        for (position, &block) in self.order.iter().enumerate() {
            self.positions[block] = position as u32;
            for (index, edge) in edges(block).iter().enumerate() {
                let next = &mut self.starts[target(edge).index() + 1];
                self.predecessors[*next as usize] = Predecessor { block, edge: index as u32 };
                *next += 1;
            }
        }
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
        self.positions[Block::ENTRY] = 0;
        self.preorder.push((Block::ENTRY, 0));
        self.stack.push((0, edges(Block::ENTRY).len() as u32));
        while let Some((number, remaining)) = self.stack.last_mut() {
            let block = self.preorder[*number as usize].0;
            if *remaining == 0 {
                self.order.push(block);
                self.stack.pop();
                continue;
            }
            *remaining -= 1;
            let successor = target(&edges(block)[*remaining as usize]);
            self.starts[successor.index() + 2] += 1;
            if self.positions[successor] == UNREACHED {
                self.positions[successor] = 0;
                self.preorder.push((successor, *number));
                self.stack.push((self.preorder.len() as u32 - 1, edges(successor).len() as u32));
            }
        }
        self.order.reverse();
    }

    /// The reachable blocks in reverse postorder: each comes after its dominators.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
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
