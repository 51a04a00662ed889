//! The blocks of a loop, and under which outcomes of its branches each one runs. The cheap tests that most loops fail
//! are here too.

use crate::Context;
use crate::loops::counting::Counted;
use crate::loops::{Nest, bypass};
use crate::scalar::raises_flag;
use luffer_ir::{Block, Effect, Flags, Function, Inst, Loop, Opcode, Predecessor};
use smallvec::SmallVec;

/// The most blocks and instructions of a loop that is looked at.
const MOST_BLOCKS: usize = 24;
const MOST_INSTS: usize = 500;
/// The most parameters, each of which has a bit in a node of the graph. Some bits are kept for the plan's own.
const MOST_PARAMETERS: usize = 20;

/// A truth table: one bit for each way in which the loop's branches may go in a round.
pub(super) type Outcomes = u128;
pub(super) const ALWAYS: Outcomes = Outcomes::MAX;
const MOST_BRANCHES: u32 = Outcomes::BITS.ilog2();

pub(super) struct Shape {
    pub(super) counted: Counted,
    /// Each block after all that lead to it, and when it runs unless the loop is left.
    pub(super) blocks: SmallVec<[(Block, Outcomes); 4]>,
    /// The ways out, other than the latch's.
    pub(super) exits: SmallVec<[Predecessor; 2]>,
    /// The loads and stores, in the order of the blocks.
    pub(super) accesses: Vec<Inst>,
}

impl Shape {
    pub(super) fn find(function: &Function, context: &Context<'_>, nest: &Nest, this: Loop) -> Option<Self> {
        let blocks = Some(nest.loops.blocks(this)).filter(|blocks| blocks.len() <= MOST_BLOCKS)?;
        let is_apt = |(count, inst): (usize, Inst)| {
            let data = function.data(inst);
            let is_plain = match data.opcode.effect() {
                Effect::Pure => !raises_flag(function, context, data.opcode),
                Effect::Trap => function.is_constant(data.operand(1)),
                Effect::Terminator => matches!(data.opcode, Opcode::Jump | Opcode::Branch),
                _ => matches!(data.opcode, Opcode::Load | Opcode::Store),
            };
            is_plain
                && count < MOST_INSTS
                && data.is_removable() | (data.opcode.effect() != Effect::Trap)
                && !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP)
        };
        if !nest.insts(function, this).enumerate().all(is_apt) {
            return None;
        }
        let counted = Counted::find(function, nest, this).filter(|counted| bypass::repeats(function, counted))?;
        let is_access = |&inst: &Inst| matches!(function.opcode(inst), Opcode::Load | Opcode::Store);
        let accesses = nest.insts(function, this).filter(is_access).collect();
        let blocks = blocks.iter().map(|&block| (block, 0)).collect();
        let mut shape = Self { counted, blocks, exits: SmallVec::new(), accesses };
        shape.follow_branches(function)?;
        let stores = || shape.accesses.iter().any(|&inst| function.opcode(inst) == Opcode::Store);
        let is_apt = function.parameters(shape.counted.header).len() <= MOST_PARAMETERS;
        (is_apt && (shape.exits.is_empty() || !stores())).then_some(shape)
    }

    /// `None` if there are too many branches, or a cycle within a round.
    fn follow_branches(&mut self, function: &Function) -> Option<()> {
        let mut branches = 0;
        self.blocks[0].1 = ALWAYS;
        let last = Some(self.blocks.len() - 1).filter(|&last| self.blocks[last].0 == self.counted.latch.block)?;
        for position in 0..last {
            let (block, outcomes) = self.blocks[position];
            let targets: SmallVec<[_; 2]> =
                function.edges(block).iter().map(|edge| self.position(edge.target)).collect();
            let mut taken = [outcomes; 2];
            if let [Some(_), Some(_)] = *targets {
                // The outcomes in whose number this branch's bit is clear.
                let holds = (branches < MOST_BRANCHES).then(|| ALWAYS / ((1 << (1 << branches)) + 1))?;
                (taken, branches) = ([outcomes & holds, outcomes & !holds], branches + 1);
            }
            for (edge, target) in targets.into_iter().enumerate() {
                match target {
                    Some(target) => self.blocks[Some(target).filter(|&target| target > position)?].1 |= taken[edge],
                    None => self.exits.push(Predecessor { block, edge: edge as u32 }),
                }
            }
        }
        Some(())
    }

    pub(super) fn position(&self, block: Block) -> Option<usize> {
        self.blocks.iter().position(|each| each.0 == block)
    }

    /// When one of the loop's blocks runs.
    pub(super) fn outcomes(&self, block: Block) -> Outcomes {
        self.position(block).map_or(ALWAYS, |position| self.blocks[position].1)
    }

    /// Whether a block runs in every round that starts.
    pub(super) fn is_certain(&self, block: Block) -> bool {
        let is_after = |exit: &Predecessor| self.position(exit.block) < self.position(block);
        self.outcomes(block) == ALWAYS && !self.exits.iter().any(is_after)
    }
}
