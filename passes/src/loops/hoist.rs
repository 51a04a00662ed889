//! Moves what a loop computes anew in each round, with the same result, to its preheader.
//!
//! **Needs** rotated loops to move many loads, since one moves only if it is sure to run or cannot fault.
//! **Guarantees** that an instruction that might not have run loses its promises, and that nothing that may trap
//! moves. A hoisted value takes a register for the whole loop, so what costs nothing in place, what rarely runs and,
//! once registers are short, what is no dearer than a reload all stay. **Costs** a walk over each loop, within
//! [`Nest::affordable`], and a bounded number of alias questions for each load. Where rotation has left twins, it
//! cleans up and looks once more.

use super::rotate::bypass_parameters;
use super::{CleanUp, Nest, may_stop};
use crate::analysis::{Aliases, ColdBlocks, Frequencies, Object, Place};
use crate::scalar::raises_flag;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Effect, Flags, Function, HandleMap, Inst, Loop, Opcode, Value};

/// A loop with more writes than this is taken to write everything.
const MOST_WRITES: usize = 48;
/// Nothing is hoisted from a block that runs in less than this share of the rounds.
const LEAST_SHARE: f32 = 0.08;
/// What hoisting a value must save in an average round, while there are registers to spare and afterwards. A simple
/// instruction in one arm of an even branch is worth a spare register, also behind a way out.
const LEAST_SAVING: f32 = 0.3;
const LEAST_SAVING_WHEN_SHORT: f32 = 1.5;
/// The most values that are hoisted from one loop.
const MOST_HOISTED: usize = 32;
/// The most blocks of a loop that is worth a clean-up, and of its function, all of which the clean-up walks.
const MOST_CLEANED_BLOCKS: usize = 12;
const LARGEST_CLEANED_FUNCTION: usize = 200;

/// What is known of an instruction of the loop in hand.
#[derive(Clone, Copy, Default)]
struct Note {
    /// For an invariant one, what it and the operands that would have to move with it cost.
    cost: Option<u8>,
    is_sure_to_run: bool,
    is_chosen: bool,
}

/// The `hoist` pass.
#[derive(Default)]
pub(crate) struct Hoist {
    notes: HandleMap<Inst, Note>,
    writes: Vec<Inst>,
    invariant: Vec<Inst>,
    /// Whether a rotated loop has an invariant that its guard computes too, so that `simplify` can take the guard's.
    has_twins: bool,
    clean_up: CleanUp,
}

impl FunctionPass for Hoist {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let preserved = self.hoist_all(function, context);
        if !self.has_twins || context.analysis::<Cfg>(function).order().len() > LARGEST_CLEANED_FUNCTION {
            return preserved;
        }
        context.invalidate(preserved);
        self.clean_up.run(function, context);
        // `simplify` passes a header before it finds what the latch gives it.
        if let Some(nest) = Nest::find(function, context) {
            nest.loops
                .inner_to_outer()
                .for_each(|this| bypass_parameters(function, &nest.cfg, nest.loops.header(this)));
            function.resolve_aliases();
            context.invalidate(Preserved::Graph);
        }
        self.hoist_all(function, context);
        Preserved::Graph
    }
}

impl Hoist {
    fn hoist_all(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        self.has_twins = false;
        let Some(nest) = Nest::prepare(function, context) else { return Preserved::Everything };
        self.notes.reset(function.inst_count(), Note::default());
        let cold = context.analysis::<ColdBlocks>(function);
        let mut changed = false;
        for this in nest.affordable() {
            let has_call = self.survey(function, &nest, &cold, this);
            self.choose(function, context, (&nest, this), &cold, has_call);
            if let [latch] = nest.latches(this) {
                let mut carried = function.edge_arguments(latch.block, latch.edge as usize).iter();
                let moves =
                    |value: &Value| function.defining_inst(*value).is_some_and(|inst| self.notes[inst].is_chosen);
                self.has_twins |= is_worth_cleaning(&nest, this, has_call) && carried.any(moves);
            }
            changed |= self.move_chosen(function, nest.preheader(this));
        }
        nest.preserved.and(Preserved::Graph.when(changed))
    }

    /// Lists the loop's writes. True if it makes a call that is not cold.
    fn survey(&mut self, function: &Function, nest: &Nest, cold: &ColdBlocks, this: Loop) -> bool {
        self.writes.clear();
        let mut has_call = false;
        for &block in nest.loops.blocks(this) {
            for inst in function.insts(block).filter(|&inst| function.data(inst).writes_memory()) {
                has_call |= function.opcode(inst).is_call() && !cold.contains(block);
                self.writes.push(inst);
            }
        }
        has_call
    }

    /// Finds the invariant instructions that are directly in the loop, and marks those that are worth a register.
    fn choose(
        &mut self,
        function: &Function,
        context: &Context<'_>,
        (nest, this): (&Nest, Loop),
        cold: &ColdBlocks,
        has_call: bool,
    ) {
        let spare = context.costs().spare_registers(has_call);
        let (mut is_unbroken, mut hoisted) = (true, 0);
        for &block in nest.loops.blocks(this) {
            if nest.loops.innermost(block) != Some(this) || cold.contains(block) {
                is_unbroken = false;
                continue;
            }
            let is_on_every_path = is_unbroken && nest.runs_every_round(this, block);
            for inst in function.insts(block) {
                let is_sure_to_run = is_on_every_path && is_unbroken;
                is_unbroken = is_unbroken && !may_stop(function, inst);
                let Some(inherited) = self.operand_cost(function, nest, this, inst) else { continue };
                if !self.may_move(function, context, (nest, this), inst, is_sure_to_run) {
                    // Behind a check, a load of the old header cannot move, but the guard has made it too.
                    self.has_twins |= is_worth_cleaning(nest, this, has_call)
                        && nest.latches(this)[0].block == block
                        && self.may_move(function, context, (nest, this), inst, true);
                    continue;
                }
                let own = context.costs().time(function, inst);
                let cost = inherited.saturating_add(own);
                let needed = if hoisted < spare { LEAST_SAVING } else { LEAST_SAVING_WHEN_SHORT };
                let is_chosen = own > 0 && hoisted < MOST_HOISTED && f32::from(cost) >= needed && {
                    let share = share_of_rounds(function, context, nest, this, block);
                    share >= LEAST_SHARE && f32::from(cost) * share >= needed
                };
                // A chain takes one register, however long it is.
                let continues_chain = self.has_chosen_operand(function, inst);
                hoisted += usize::from(is_chosen && !continues_chain);
                self.notes[inst] = Note { cost: Some(cost), is_sure_to_run, is_chosen };
                self.invariant.push(inst);
            }
            // A cycle with several entries may run for ever, like an inner loop.
            let goes_back = |edge: &luffer_ir::Edge| nest.cfg.position(edge.target) <= nest.cfg.position(block);
            is_unbroken &= !nest.is_exiting(function, this, block) && !function.edges(block).iter().any(goes_back);
        }
    }

    /// What the operands that are still in the loop cost, if all are invariant.
    #[inline]
    fn operand_cost(&self, function: &Function, nest: &Nest, this: Loop, inst: Inst) -> Option<u8> {
        if !function.data(inst).is_removable() {
            return None;
        }
        function.operands(inst).iter().try_fold(0u8, |sum, &operand| {
            if nest.is_invariant(function, this, operand) {
                return Some(sum);
            }
            Some(sum.saturating_add(self.notes[function.defining_inst(operand)?].cost?))
        })
    }

    fn has_chosen_operand(&self, function: &Function, inst: Inst) -> bool {
        let is_chosen =
            |&operand: &Value| function.defining_inst(operand).is_some_and(|inst| self.notes[inst].is_chosen);
        function.operands(inst).iter().any(is_chosen)
    }

    fn may_move(
        &self,
        function: &Function,
        context: &Context<'_>,
        (nest, this): (&Nest, Loop),
        inst: Inst,
        is_sure_to_run: bool,
    ) -> bool {
        let data = function.data(inst);
        match data.opcode.effect() {
            Effect::Pure => !raises_flag(function, context, data.opcode),
            // Only a place in a slot or global can be read where the program would not have.
            Effect::Read if !is_sure_to_run && !function.is_constant(data.operand(0)) => false,
            Effect::Read => {
                let aliases = context.analysis::<Aliases>(function);
                let place = aliases.place_in_loop(function, inst, |block| nest.loops.contains(this, block));
                let is_written = |&write: &Inst| aliases.may_write(function, context, write, &place);
                let is_constant = data.flags().has(Flags::READ_ONLY) && is_sure_to_run;
                (is_sure_to_run || is_always_readable(function, context, &place))
                    && (is_constant || (self.writes.len() <= MOST_WRITES && !self.writes.iter().any(is_written)))
            }
            Effect::Opaque | Effect::Trap | Effect::Write | Effect::Barrier | Effect::Terminator => is_sure_to_run,
        }
    }

    fn move_chosen(&mut self, function: &mut Function, preheader: Block) -> bool {
        for &inst in self.invariant.iter().rev() {
            if self.notes[inst].is_chosen {
                for operand in function.operands(inst).iter().filter_map(|&operand| function.defining_inst(operand)) {
                    self.notes[operand].is_chosen = self.notes[operand].cost.is_some();
                }
            }
        }
        let mut changed = false;
        for inst in self.invariant.drain(..) {
            let note = std::mem::take(&mut self.notes[inst]);
            if note.is_chosen {
                debug_assert!(function.data(inst).is_removable(), "an effect must stay in its round");
                function.move_before(function.terminator(preheader), inst);
                if !note.is_sure_to_run {
                    let data = function.data_mut(inst);
                    data.drop_flags(Flags::PROMISES);
                    if data.opcode == Opcode::Load {
                        *data = data.with_detail(0);
                    }
                }
                changed = true;
            }
        }
        changed
    }
}

/// In how many of a loop's rounds one of its own blocks runs.
fn share_of_rounds(function: &Function, context: &Context<'_>, nest: &Nest, this: Loop, block: Block) -> f32 {
    if nest.runs_every_round(this, block) {
        return 1.0;
    }
    let frequencies = context.analysis::<Frequencies>(function);
    frequencies.of(block) / frequencies.of(nest.loops.header(this))
}

fn is_worth_cleaning(nest: &Nest, this: Loop, has_call: bool) -> bool {
    !has_call && nest.loops.blocks(this).len() <= MOST_CLEANED_BLOCKS
}

/// Whether a place lies within a global that is sure to exist, or within a slot.
pub(super) fn is_always_readable(function: &Function, context: &Context<'_>, place: &Place) -> bool {
    let module = context.module;
    let size = match place.object {
        _ if context.checks_addresses() => 0,
        Object::Slot(slot) => function.slots[slot].size,
        Object::Global(symbol) if !module.symbol(symbol).is_replaceable() => {
            module.symbol(symbol).global().map_or(0, |global| module.types.size(global.ty))
        }
        _ => 0,
    };
    place.base.is_none() && (place.offset as u64).saturating_add(place.size.into()) <= size
}
