//! The blocks of a loop, and under which outcomes of its branches each one runs. The cheap tests that most loops fail
//! are here too.

use crate::Context;
use crate::loops::counting::Counted;
use crate::loops::{Nest, bypass};
use crate::scalar::raises_flag;
use luffer_ir::{Block, Effect, Flags, Function, Inst, Loop, Opcode, Predecessor, Value};
use smallvec::SmallVec;

/// The most blocks and instructions of a loop that is looked at.
const MOST_BLOCKS: usize = 24;
const MOST_INSTS: usize = 500;
/// The most cases of a switch in it.
const MOST_CASES: usize = 8;
/// The most parameters, each of which has a bit in a node of the graph. Some bits are kept for the plan's own.
const MOST_PARAMETERS: usize = 20;

/// A truth table: one bit for each way in which the loop's branches may go in a round.
pub(super) type Outcomes = u128;
pub(super) const ALWAYS: Outcomes = Outcomes::MAX;
const MOST_BRANCHES: u32 = Outcomes::BITS.ilog2();

/// A parameter that an invariant is added to in each round.
#[derive(Clone, Copy)]
pub(super) struct Stepping {
    pub(super) parameter: Value,
    pub(super) start: Value,
    pub(super) next: Value,
    pub(super) step: Value,
}

pub(super) struct Shape {
    pub(super) counted: Counted,
    /// Those whose step is no constant. In the graph they are counters, numbered after the loop's own.
    pub(super) steppings: Vec<Stepping>,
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
                Effect::Terminator => match data.opcode {
                    Opcode::Switch => function.cases(inst).len() <= MOST_CASES,
                    opcode => matches!(opcode, Opcode::Jump | Opcode::Branch),
                },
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
        let steppings = steppings(function, nest, &counted);
        let mut shape = Self { counted, steppings, blocks, exits: SmallVec::new(), accesses };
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
            let staying = targets.iter().flatten().count();
            // A switch that leaves is no search, since its ways on would be hard to tell apart.
            (staying == targets.len() || function.opcode(function.terminator(block)) == Opcode::Branch).then_some(())?;
            // Some bits of an outcome's number say which edge is taken.
            let (first_bit, bits) = (branches, staying.next_power_of_two().ilog2());
            branches = Some(branches + bits).filter(|&branches| branches <= MOST_BRANCHES)?;
            let edge_in = |outcome: u32| ((outcome >> first_bit) as usize % (1 << bits)).min(staying - 1);
            for (edge, target) in targets.into_iter().enumerate() {
                let Some(target) = target else {
                    self.exits.push(Predecessor { block, edge: edge as u32 });
                    continue;
                };
                let own = (0..Outcomes::BITS).filter(|&outcome| edge_in(outcome) == edge);
                let own = if bits == 0 { ALWAYS } else { own.map(|outcome| 1 << outcome).sum() };
                self.blocks[Some(target).filter(|&target| target > position)?].1 |= outcomes & own;
            }
        }
        Some(())
    }

    /// The parameters that the graph takes for counters, in the order of their numbers.
    pub(super) fn counters(&self) -> impl Iterator<Item = Value> {
        self.counted
            .counters()
            .iter()
            .map(|each| each.parameter)
            .chain(self.steppings.iter().map(|each| each.parameter))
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

fn steppings(function: &Function, nest: &Nest, counted: &Counted) -> Vec<Stepping> {
    let Counted { header, preheader, latch, this, .. } = *counted;
    let nexts = function.edge_arguments(latch.block, latch.edge as usize);
    let stepping = |((&parameter, &start), &next): ((&Value, &Value), &Value)| {
        let (start, next) = (function.resolve(start), function.resolve(next));
        let sum = Some(function.data(function.defining_inst(next)?))
            .filter(|sum| matches!(sum.opcode, Opcode::Add | Opcode::PtrAdd))?;
        let step = sum.operand(1 - (0..2).find(|&side| sum.operand(side) == parameter)?);
        let is_apt = counted.counter(parameter).is_none() && nest.is_invariant(function, this, step);
        (is_apt && super::reader::lane_for(function.type_of(step)).is_some()).then_some(Stepping {
            parameter,
            start,
            next,
            step,
        })
    };
    function
        .parameters(header)
        .iter()
        .zip(function.edge_arguments(preheader, 0))
        .zip(nexts)
        .filter_map(stepping)
        .collect()
}
