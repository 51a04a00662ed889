//! The shape of control flow, and an estimate of how often each block and edge runs.
//!
//! Edges get probabilities from the selector's weights or, failing those, from three guesses: cold blocks are not
//! entered, loops are not left, and calls are avoided. Frequencies follow as Wu and Larus describe: from the inside
//! out, each loop is run once to see how much comes back to its top, and that gives its trip count. Any cycle counts
//! as a loop, and what enters one from the side is credited to its top.

use crate::machine::Body;
use crate::table::{NONE, refill, span};
use luffer_ir::{Block, Cfg, Loop, Loops};

const COLD_WEIGHT: f32 = 1.0 / 2000.0;
const EXIT_WEIGHT: f32 = 1.0 / 12.0;
const CALL_WEIGHT: f32 = 0.6;
/// The share of calls that must leave early for the allocator to go out of its way.
const LEAST_EARLY_SHARE: f32 = 0.1;
const MOST_TRIPS: f32 = 500.0;
/// Loops are run, to find their trip counts, until this many times the function's blocks have been visited.
const VISITS_PER_BLOCK: usize = 16;
/// How many loops one edge is seen to enter.
const MOST_LOOPS_ENTERED: usize = 8;

#[derive(Clone, Copy, Default)]
pub(crate) struct BlockFlow {
    /// Runs for each call of the function.
    pub frequency: f32,
    /// For the top of a loop, runs for each entry; otherwise 1.
    pub trips: f32,
    /// Every path from it reaches a block that the selector marked cold.
    pub doomed: bool,
    /// An instruction of it needs the frame.
    pub needs_frame: bool,
    /// It is on the way to an early exit, and should do without the frame.
    pub frameless: bool,
    calls: bool,
}

#[derive(Default)]
pub(crate) struct Flow {
    pub cfg: Cfg,
    pub loops: Loops,
    pub blocks: Vec<BlockFlow>,
    /// For each edge, the chance that its block leaves by it.
    pub probabilities: Vec<f32>,
    /// For each instruction, its block.
    pub block_of: Vec<u32>,
    /// For each loop, how many edges leave it from blocks of its own.
    exits: Vec<u32>,
}

impl Flow {
    pub fn compute(&mut self, body: &Body) {
        self.cfg.compute_graph(body.blocks.len(), |block| body.edges_of(block.index()), |edge| Block(edge.to));
        self.loops.compute_cycles(&self.cfg);
        self.blocks.clear();
        self.block_of.clear();
        for (index, block) in body.blocks.iter().enumerate() {
            let mut flow = BlockFlow { trips: 1.0, doomed: block.cold, ..BlockFlow::default() };
            for inst in &body.insts[span(block.insts)] {
                flow.needs_frame |= inst.effects.needs_frame;
                flow.calls |= inst.effects.needs_frame && !inst.effects.clobbers.is_empty();
            }
            self.blocks.push(flow);
            self.block_of.resize(block.insts.1 as usize, index as u32);
        }
        self.weigh_edges(body);
        self.find_frequencies(body);
        self.find_early_exits(body);
    }

    #[inline]
    pub fn frequency(&self, block: u32) -> f32 {
        self.blocks[block as usize].frequency
    }

    #[inline]
    pub fn inst_frequency(&self, inst: u32) -> f32 {
        self.frequency(self.block_of[inst as usize])
    }

    #[inline]
    pub fn edge_frequency(&self, body: &Body, edge: usize) -> f32 {
        self.frequency(body.edges[edge].from) * self.probabilities[edge]
    }

    /// The edges into `block`.
    #[inline]
    pub fn edges_into(&self, body: &Body, block: u32) -> impl ExactSizeIterator<Item = usize> + Clone {
        let predecessors = self.cfg.predecessors(Block(block)).iter();
        predecessors.map(|from| (body.blocks[from.block.index()].edges.0 + from.edge) as usize)
    }

    /// Whether code on the edge needs a block of its own, and so a jump.
    #[inline]
    pub fn is_critical(&self, body: &Body, edge: usize) -> bool {
        let edge = &body.edges[edge];
        body.edges_of(edge.from as usize).len() > 1 && self.cfg.predecessors(Block(edge.to)).len() > 1
    }

    /// How often a loop is entered.
    pub fn entries(&self, this: Loop) -> f32 {
        let top = &self.blocks[self.loops.header(this).index()];
        top.frequency / top.trips
    }

    fn weigh_edges(&mut self, body: &Body) {
        refill(&mut self.probabilities, body.edges.len(), 1.0);
        refill(&mut self.exits, self.loops.count(), 0);
        for edge in &body.edges {
            if let Some(this) = self.loops.innermost(Block(edge.from)) {
                self.exits[this.index()] += u32::from(!self.loops.contains(this, Block(edge.to)));
            }
        }
        for &block in self.cfg.order().iter().rev() {
            let edges = body.edges_of(block.index());
            if !edges.is_empty() && edges.iter().all(|edge| self.blocks[edge.to as usize].doomed) {
                self.blocks[block.index()].doomed = true;
            }
            if edges.len() < 2 {
                continue;
            }
            let has_weights = edges.iter().any(|edge| edge.weight != 0);
            let innermost = self.loops.innermost(block);
            let probabilities = &mut self.probabilities[span(body.blocks[block.index()].edges)];
            for (edge, probability) in edges.iter().zip(probabilities.iter_mut()) {
                let target = &self.blocks[edge.to as usize];
                let left = innermost.filter(|&this| !self.loops.contains(this, Block(edge.to)));
                let calls = target.calls && edges.len() == 2 && self.cfg.predecessors(Block(edge.to)).len() == 1;
                *probability = match () {
                    () if has_weights => (edge.weight as f32).max(COLD_WEIGHT),
                    // A loop with many exits is not thereby much shorter.
                    () if let Some(this) = left => EXIT_WEIGHT / (self.exits[this.index()] as f32).sqrt(),
                    () if calls => CALL_WEIGHT,
                    () => 1.0,
                } * if target.doomed { COLD_WEIGHT } else { 1.0 };
            }
            let total: f32 = probabilities.iter().sum();
            probabilities.iter_mut().for_each(|probability| *probability /= total);
        }
    }

    fn find_frequencies(&mut self, body: &Body) {
        let Flow { cfg, loops, blocks, probabilities, .. } = self;
        // Spreads one entry over `region`, and returns how much comes back to its first block.
        let spread = |blocks: &mut [BlockFlow], region: &[Block], within: Option<Loop>| {
            region.iter().for_each(|block| blocks[block.index()].frequency = 0.0);
            blocks[region[0].index()].frequency = 1.0;
            let mut returned = 0.0;
            for &block in region {
                let flow = &mut blocks[block.index()];
                flow.frequency = (flow.frequency * flow.trips).clamp(1e-5, 1e9);
                let frequency = flow.frequency;
                for edge in span(body.blocks[block.index()].edges) {
                    let (target, amount) = (Block(body.edges[edge].to), frequency * probabilities[edge]);
                    if target == region[0] {
                        returned += amount;
                    } else if cfg.position(target) > cfg.position(block)
                        && within.is_none_or(|this| loops.contains(this, target))
                    {
                        blocks[entered_top(loops, block, target).index()].frequency += amount;
                    }
                }
            }
            returned
        };
        let mut budget = VISITS_PER_BLOCK * blocks.len();
        for this in loops.inner_to_outer() {
            let region = loops.blocks(this);
            if let Some(rest) = budget.checked_sub(region.len()) {
                budget = rest;
                let returned: f32 = spread(blocks, region, Some(this));
                blocks[region[0].index()].trips = 1.0 / (1.0 - returned).max(1.0 / MOST_TRIPS);
            }
        }
        spread(blocks, cfg.order(), None);
    }

    /// Marks the tree of blocks below the entry from which the function often returns without needing a frame.
    fn find_early_exits(&mut self, body: &Body) {
        if !self.blocks.iter().any(|block| block.needs_frame) {
            return;
        }
        let mut early = 0.0;
        for block in 0..body.blocks.len() as u32 {
            let mut edges = self.edges_into(body, block);
            let parent = if edges.len() == 1 { edges.next().map_or(NONE, |edge| body.edges[edge].from) } else { NONE };
            drop(edges);
            let inherits = block == 0 || self.blocks.get(parent as usize).is_some_and(|parent| parent.frameless);
            if !inherits || self.blocks[block as usize].needs_frame {
                continue;
            }
            self.blocks[block as usize].frameless = true;

            let exits = span(body.blocks[block as usize].edges).filter(|&edge| self.returns(body, body.edges[edge].to));
            early += exits.map(|edge| self.edge_frequency(body, edge)).sum::<f32>();
        }
        if early < LEAST_EARLY_SHARE {
            return self.blocks.iter_mut().for_each(|block| block.frameless = false);
        }
        for edge in &body.edges {
            if self.blocks[edge.from as usize].frameless && self.returns(body, edge.to) {
                self.blocks[edge.to as usize].frameless = true;
            }
        }
    }

    /// Whether a block leaves the function, and does nothing that needs a frame.
    fn returns(&self, body: &Body, block: u32) -> bool {
        body.edges_of(block as usize).is_empty() && !self.blocks[block as usize].needs_frame
    }
}

/// The top of the outermost loop that an edge enters, or else its target.
fn entered_top(loops: &Loops, from: Block, to: Block) -> Block {
    let around = std::iter::successors(loops.innermost(to), |&this| loops.parent(this)).take(MOST_LOOPS_ENTERED);
    around.take_while(|&this| !loops.contains(this, from)).last().map_or(to, |this| loops.header(this))
}
