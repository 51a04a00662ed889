//! The dominator tree.
//!
//! In a reducible graph a block's parent is the nearest common dominator of its earlier predecessors, which one walk
//! finds. That is wrong for other graphs and quadratic on a few, so both fall to Lengauer and Tarjan's algorithm with
//! path compression: O(m log n) on any graph.

use crate::{Block, Cfg, HandleMap};

const NONE: u32 = u32::MAX;
/// How many steps up the tree the walk may take for each block.
const STEPS_PER_BLOCK: usize = 16;
const UNREACHED: TreeNode = TreeNode { parent: Block::ENTRY, depth: 0, number: NONE, size: 0 };

#[derive(Clone, Copy)]
struct TreeNode {
    parent: Block,
    depth: u32,
    /// The node's index in the tree's preorder, and the size of its subtree.
    number: u32,
    size: u32,
}

/// A block during the computation. All fields are numbers in the graph's depth-first preorder.
#[derive(Clone, Copy)]
struct Vertex {
    semidominator: u32,
    dominator: u32,
    ancestor: u32,
    /// The vertex with the least semidominator on the path to `ancestor`.
    best: u32,
    bucket: u32,
    next_in_bucket: u32,
}

/// Which blocks lie on every path to which. Computing it again reuses the memory.
#[derive(Clone, Default)]
pub struct Dominators {
    nodes: HandleMap<Block, TreeNode>,
    preorder: Vec<Block>,
    vertices: Vec<Vertex>,
    path: Vec<u32>,
    /// For each position in the graph's order, that of its parent.
    parents: Vec<u32>,
    back_edges: Vec<(Block, Block)>,
}

impl Dominators {
    /// The tree of a graph.
    pub fn new(cfg: &Cfg) -> Self {
        let mut dominators = Self::default();
        dominators.compute(cfg);
        dominators
    }

    /// Becomes the tree of a graph.
    pub fn compute(&mut self, cfg: &Cfg) {
        if self.compute_in_one_walk(cfg).is_none() {
            self.compute_by_semidominators(cfg);
        }
    }

    fn compute_in_one_walk(&mut self, cfg: &Cfg) -> Option<()> {
        let Self { nodes, parents, back_edges, .. } = self;
        nodes.reset(cfg.block_count(), UNREACHED);
        nodes[Block::ENTRY] = TreeNode { number: 0, size: 1, ..UNREACHED };
        parents.clear();
        parents.push(0);
        back_edges.clear();
        let mut budget = STEPS_PER_BLOCK * cfg.order().len();
        for (position, &block) in (1..).zip(&cfg.order()[1..]) {
            let mut parent = NONE;
            // The latest first, so that a chain of exits to one block is climbed only once.
            for predecessor in cfg.predecessors(block).iter().rev() {
                let mut other = cfg.position(predecessor.block) as u32;
                if other >= position {
                    back_edges.push((predecessor.block, block));
                    continue;
                }
                while parent != other && parent != NONE {
                    budget = budget.checked_sub(1)?;
                    (parent, other) = (parents[parent.max(other) as usize], parent.min(other));
                }
                parent = other;
            }
            parents.push(parent);
            nodes[block] = TreeNode { parent: cfg.order()[parent as usize], size: 1, ..UNREACHED };
        }
        self.number_tree(cfg);
        self.back_edges.iter().all(|&(from, to)| self.dominates(to, from)).then_some(())
    }

    #[cold]
    fn compute_by_semidominators(&mut self, cfg: &Cfg) {
        self.nodes.reset(cfg.block_count(), UNREACHED);
        self.vertices.clear();
        for (number, &(block, _)) in (0..).zip(&cfg.preorder) {
            self.nodes[block].number = number;
            self.nodes[block].size = 1;
            let (semidominator, best) = (number, number);
            self.vertices.push(Vertex {
                semidominator,
                dominator: 0,
                ancestor: NONE,
                best,
                bucket: NONE,
                next_in_bucket: NONE,
            });
        }
        self.find_semidominators(cfg);
        for number in 1..self.vertices.len() {
            let Vertex { dominator, semidominator, .. } = self.vertices[number];
            if dominator != semidominator {
                self.vertices[number].dominator = self.vertices[dominator as usize].dominator;
            }
            self.nodes[cfg.preorder[number].0].parent = cfg.preorder[self.vertices[number].dominator as usize].0;
        }
        self.number_tree(cfg);
    }

    fn find_semidominators(&mut self, cfg: &Cfg) {
        for (number, &(block, parent)) in cfg.preorder.iter().enumerate().skip(1).rev() {
            let mut semidominator = parent;
            for predecessor in cfg.predecessors(block) {
                let best = self.best_on_path(self.nodes[predecessor.block].number);
                semidominator = semidominator.min(self.vertices[best as usize].semidominator);
            }
            let next_in_bucket = std::mem::replace(&mut self.vertices[semidominator as usize].bucket, number as u32);
            self.vertices[number] = Vertex { semidominator, next_in_bucket, ancestor: parent, ..self.vertices[number] };
            let mut waiting = std::mem::replace(&mut self.vertices[parent as usize].bucket, NONE);
            while waiting != NONE {
                let best = self.best_on_path(waiting);
                let is_lower = self.vertices[best as usize].semidominator < parent;
                let vertex = &mut self.vertices[waiting as usize];
                vertex.dominator = if is_lower { best } else { parent };
                waiting = vertex.next_in_bucket;
            }
        }
    }

    #[inline]
    fn best_on_path(&mut self, start: u32) -> u32 {
        let vertices = &mut self.vertices;
        let mut top = start as usize;
        if vertices[top].ancestor == NONE {
            return start;
        }
        while vertices[vertices[top].ancestor as usize].ancestor != NONE {
            self.path.push(top as u32);
            top = vertices[top].ancestor as usize;
        }
        while let Some(below) = self.path.pop() {
            let (below, above) = (below as usize, vertices[top]);
            if vertices[above.best as usize].semidominator < vertices[vertices[below].best as usize].semidominator {
                vertices[below].best = above.best;
            }
            vertices[below].ancestor = above.ancestor;
            top = below;
        }
        vertices[start as usize].best
    }

    fn number_tree(&mut self, cfg: &Cfg) {
        // A child's number is first kept as its distance from the end of its parent's subtree.
        for &block in cfg.order()[1..].iter().rev() {
            let TreeNode { parent, size, .. } = self.nodes[block];
            self.nodes[parent].size += size;
            self.nodes[block].number = self.nodes[parent].size - 1;
        }
        self.preorder.clear();
        self.preorder.resize(cfg.order().len(), Block::ENTRY);
        for &block in &cfg.order()[1..] {
            let parent = self.nodes[self.nodes[block].parent];
            let node = &mut self.nodes[block];
            (node.number, node.depth) = (parent.number + parent.size - node.number, parent.depth + 1);
            self.preorder[node.number as usize] = block;
        }
    }

    /// A reachable block's nearest strict dominator. The entry has none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.nodes[block].parent)
    }

    /// The number of a reachable block's strict dominators.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// Whether every path to `lower` passes `upper`. A block dominates itself; false if either is unreachable.
    #[inline]
    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        let upper = &self.nodes[upper];
        self.nodes[lower].number.wrapping_sub(upper.number) < upper.size
    }

    /// The nearest block that dominates both, in time proportional to its distance from `first`.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while first != Block::ENTRY && !self.dominates(first, second) {
            first = self.nodes[first].parent;
        }
        first
    }

    /// The reachable blocks, each followed at once by all that it dominates. Siblings keep the graph's order, so
    /// a block comes after all its predecessors, less those along a back edge or into an irreducible loop.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The indices in [`Dominators::preorder`] of a reachable block and of all that it dominates.
    #[inline]
    pub fn subtree(&self, block: Block) -> std::ops::Range<usize> {
        let node = &self.nodes[block];
        node.number as usize..node.number as usize + node.size as usize
    }

    /// The blocks whose parent this reachable block is.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let subtree = self.subtree(block);
        let child_at = move |number: usize| self.preorder[..subtree.end].get(number).copied();
        std::iter::successors(child_at(subtree.start + 1), move |&child| child_at(self.subtree(child).end))
    }
}
