//! Numbers a function's instructions so that none can run after one with a higher number.
//!
//! All the instructions of a cycle share a number. Blocks that never return come last, so that what an error path
//! does is not held against the code beside it.

use luffer_ir::{Block, Cfg, Function, HandleMap, Opcode};

/// What lies ahead of a block. No edge leads to an earlier phase.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Cycles,
    Return,
    NoReturn,
}

/// When a block's instructions run.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// The number of the first.
    pub(super) start: u32,
    /// What each further one adds.
    pub(super) step: u32,
}

/// Scratch memory.
#[derive(Default)]
pub(super) struct Timeline {
    phases: HandleMap<Block, Phase>,
    /// The position after the last block that is known to share a cycle with the one in hand, and their number.
    cycle: (usize, u32),
}

impl Timeline {
    /// The numbers of one phase, which is more than a function has instructions.
    const PHASE: u32 = 1 << 30;

    pub(super) fn start(&mut self, function: &Function, cfg: &Cfg) {
        self.phases.reset(function.block_count(), Phase::Cycles);
        self.cycle = (0, 0);
        for &block in cfg.order().iter().rev() {
            let returns = matches!(function.opcode(function.terminator(block)), Opcode::Return | Opcode::TailCall);
            let ahead = function.edges(block).iter().map(|edge| self.phases[edge.target]).min();
            self.phases[block] = ahead.unwrap_or(if returns { Phase::Return } else { Phase::NoReturn });
        }
    }

    /// The moment of the next block of the graph's order, before which there are `count` instructions.
    pub(super) fn enter(&mut self, cfg: &Cfg, block: Block, count: u32) -> Moment {
        debug_assert!(count < Self::PHASE);
        let (position, phase) = (cfg.position(block), self.phases[block]);
        if phase != Phase::Cycles {
            return Moment { start: phase as u32 * Self::PHASE + count, step: 1 };
        }
        if position >= self.cycle.0 {
            self.cycle.1 = count;
        }
        let latest = cfg.predecessors(block).iter().map(|edge| cfg.position(edge.block) + 1).max();
        self.cycle.0 = self.cycle.0.max(latest.filter(|&end| end > position).unwrap_or(0));
        if position < self.cycle.0 { Moment { start: self.cycle.1, step: 0 } } else { Moment { start: count, step: 1 } }
    }
}
