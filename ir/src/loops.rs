//! Natural loops and their nesting, in near-linear time. A cycle with several entries is not a natural loop.

use crate::{Block, Cfg, Dominators, HandleMap, Loop};

#[derive(Clone, Copy)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// The loop's range of `Loops::blocks`, which includes those of inner loops.
    start: u32,
    size: u32,
    /// While searching, a shortcut towards the outermost loop found so far; then, the next free index in the range.
    cursor: u32,
}

/// The loop forest of a graph. Computing it again reuses the memory.
#[derive(Clone, Default)]
pub struct Loops {
    loops: HandleMap<Loop, LoopData>,
    innermost: HandleMap<Block, Option<Loop>>,
    blocks: Vec<Block>,
}

impl Loops {
    /// The loops of a graph.
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops = Self::default();
        loops.compute(cfg, dominators);
        loops
    }

    /// Becomes the loops of a graph.
    pub fn compute(&mut self, cfg: &Cfg, dominators: &Dominators) {
        self.find(cfg, |header, source| dominators.dominates(header, source));
    }

    /// Like [`Loops::compute`], but a cycle with several entries is a loop too, headed by its first block in the
    /// graph's order. Such a header does not dominate its loop, so this is for estimates.
    pub fn compute_cycles(&mut self, cfg: &Cfg) {
        self.find(cfg, |header, source| cfg.position(header) <= cfg.position(source));
    }

    fn find(&mut self, cfg: &Cfg, is_latch: impl Fn(Block, Block) -> bool) {
        self.loops.clear();
        self.blocks.clear();
        self.innermost.reset(cfg.block_count(), None);
        for &header in cfg.order().iter().rev() {
            let sources = cfg.predecessors(header).iter().map(|predecessor| predecessor.block);
            self.blocks.extend(sources.filter(|&source| is_latch(header, source)));
            if !self.blocks.is_empty() {
                self.collect_body(cfg, header);
            }
        }
        if !self.loops.is_empty() {
            self.list_blocks(cfg);
        }
    }

    /// Walks back from the latches in `blocks`, stepping over inner loops, which were found before.
    fn collect_body(&mut self, cfg: &Cfg, header: Block) {
        let cursor = self.loops.len() as u32;
        let this = self.loops.push(LoopData { header, parent: None, depth: 1, start: 0, size: 1, cursor });
        self.innermost[header] = Some(this);
        while let Some(block) = self.blocks.pop() {
            let (entered, size) = match self.innermost[block].map(|inner| self.outermost(inner)) {
                Some(outer) if outer == this => continue,
                Some(outer) => {
                    (self.loops[outer].parent, self.loops[outer].cursor) = (Some(this), this.0);
                    (self.loops[outer].header, self.loops[outer].size)
                }
                None => {
                    self.innermost[block] = Some(this);
                    (block, 1)
                }
            };
            self.loops[this].size += size;
            let sources = cfg.predecessors(entered).iter().map(|predecessor| predecessor.block);
            self.blocks.extend(sources.filter(|&source| cfg.position(source) > cfg.position(header)));
        }
    }

    fn outermost(&mut self, mut inner: Loop) -> Loop {
        while self.loops[inner].cursor != inner.0 {
            self.loops[inner].cursor = self.loops[Loop(self.loops[inner].cursor)].cursor;
            inner = Loop(self.loops[inner].cursor);
        }
        inner
    }

    fn list_blocks(&mut self, cfg: &Cfg) {
        for &block in cfg.order() {
            let Some(this) = self.innermost[block] else { continue };
            let LoopData { header, parent, size, .. } = self.loops[this];
            if block == header {
                let start = parent.map_or(self.blocks.len() as u32, |parent| self.loops[parent].cursor);
                match parent {
                    Some(parent) => self.loops[parent].cursor += size,
                    None => self.blocks.resize((start + size) as usize, header),
                }
                let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
                self.loops[this] = LoopData { start, depth, cursor: start, ..self.loops[this] };
            }
            self.blocks[self.loops[this].cursor as usize] = block;
            self.loops[this].cursor += 1;
        }
    }

    /// Every loop, each before those that enclose it.
    pub fn inner_to_outer(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    /// The number of loops.
    #[inline]
    pub fn count(&self) -> usize {
        self.loops.len()
    }

    /// The smallest loop around a block. One made since the loops were computed is in none.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block).copied().flatten()
    }

    /// The number of loops around a block.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |this| self.loops[this].depth)
    }

    /// The block through which a loop is entered.
    #[inline]
    pub fn header(&self, this: Loop) -> Block {
        self.loops[this].header
    }

    /// The next loop around this one.
    #[inline]
    pub fn parent(&self, this: Loop) -> Option<Loop> {
        self.loops[this].parent
    }

    /// A loop's blocks, with those of inner loops. Each comes after its dominators, so the header is first.
    #[inline]
    pub fn blocks(&self, this: Loop) -> &[Block] {
        &self.blocks[self.loops[this].start as usize..][..self.loops[this].size as usize]
    }

    /// Whether a block is in a loop, or in one inside it.
    #[inline]
    pub fn contains(&self, this: Loop, block: Block) -> bool {
        let LoopData { start, size, .. } = self.loops[this];
        self.innermost(block).is_some_and(|inner| self.loops[inner].start.wrapping_sub(start) < size)
    }
}
