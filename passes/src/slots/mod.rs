//! Splits stack slots into parts, and keeps the parts in SSA values instead of memory.
//!
//! **Needs** nothing. **Guarantees** that a small slot is gone if all that mentions it is loads, stores, copies and
//! fills at constant places. Accesses need not agree in type or size: [`layout`] picks the parts, and [`rewrite`]
//! casts between them. A function with a returns-twice call is left alone, and a part that would cost too many block
//! parameters gets a slot of its own. **Costs** a walk over the function, time
//! in proportion to the slots' bytes, and SSA construction; again if a slot held the address of another.

mod layout;
mod rewrite;

use crate::{Context, FunctionPass, Preserved};
use layout::Layout;
use luffer_ir::{
    Cfg, Definition, Dominators, Flags, Function, Holding, Home, HomeMemory, Inst, Opcode, Slot, SsaBuilder, Subject,
    Value,
};
use rewrite::Rewriter;

/// How deep a chain of slots that hold each other's addresses is followed.
const MOST_ROUNDS: usize = 3;

/// The `slots` pass.
#[derive(Default)]
pub(crate) struct Slots {
    layout: Layout,
    /// The instructions that access or mark a slot, each block's in order.
    accesses: Vec<Inst>,
    ssa: SsaBuilder,
}

/// The slot and offset that an address constant names.
#[inline]
fn place(function: &Function, address: Value, offset: i32) -> Option<(Slot, i64)> {
    match function.definition(address) {
        Definition::Slot(slot, start) => Some((slot, start.wrapping_add(offset.into()))),
        _ => None,
    }
}

impl FunctionPass for Slots {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if function.slots.is_empty() {
            return Preserved::Everything;
        }
        let cfg = context.analysis::<Cfg>(function);
        let mut changed = false;
        for _ in 0..MOST_ROUNDS {
            if !self.scan(function, &cfg, &mut changed) {
                break;
            }
            if context.checks_addresses() {
                // A use after a slot's life can be caught only in memory.
                let strays = function.slots_used_when_dead(&cfg);
                strays.iter().for_each(|(slot, &is_stray)| self.layout.pin(is_stray.then_some((slot, 0))));
            }
            if !self.layout.choose_parts(&mut self.ssa) {
                break;
            }
            changed = true;
            let (subjects, mut assignments) = (self.take_homes(function), Vec::new());
            if !subjects.is_empty() {
                self.ssa.keep_joins();
            }
            let shown = (!subjects.is_empty()).then_some(&mut assignments);
            let mut rewriter =
                Rewriter { layout: &self.layout, ssa: &mut self.ssa, assignments: shown, has_freed_address: false };
            self.accesses.iter().for_each(|&inst| rewriter.rewrite(function, inst));
            let has_freed_address = rewriter.has_freed_address;
            self.ssa.finish_within_budget(function, &cfg, &context.analysis::<Dominators>(function), &|_| true);
            if !subjects.is_empty() {
                function.bind_variables(&cfg, &subjects, &[self.ssa.take_joins(), assignments].concat());
            }
            if !has_freed_address {
                break;
            }
        }
        Preserved::Graph.when(changed)
    }
}

impl Slots {
    /// Takes away the homes that are to be promoted, and says what each of their parts is to a debugger.
    fn take_homes(&self, function: &mut Function) -> Vec<(u32, Subject)> {
        let mut subjects = Vec::new();
        function.homes.retain(|&Home { variable, holding, memory }| {
            let HomeMemory::Slot(slot) = memory else { return true };
            let Some((parts, _)) = self.layout.promoted(Some((slot, 0))) else { return true };
            let holding = if holding == Holding::Mirror { Holding::Object } else { holding };
            subjects
                .extend(parts.iter().map(|part| (part.variable, Subject { variable, holding, offset: part.offset })));
            false
        });
        subjects.sort_by_key(|subject| subject.0);
        subjects
    }

    /// Tells the layout of every mention of a slot. False if nothing may be promoted.
    fn scan(&mut self, function: &mut Function, cfg: &Cfg, changed: &mut bool) -> bool {
        self.layout.start(function);
        self.accesses.clear();
        for &block in cfg.order() {
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                next = function.next(inst);
                function.resolve_operands(inst);
                if function.data(inst).flags().has(Flags::RETURNS_TWICE) {
                    return false;
                }
                let mut mentions_slot = false;
                function.for_each_use(inst, |value| mentions_slot |= place(function, value, 0).is_some());
                if !mentions_slot {
                    continue;
                }
                if fold_offset(function, inst) {
                    *changed = true;
                } else if self.note_access(function, inst) {
                    self.accesses.push(inst);
                } else {
                    function.for_each_use(inst, |value| self.layout.pin(place(function, value, 0)));
                }
            }
        }
        true
    }

    /// False if the instruction needs its slots to be in memory.
    fn note_access(&mut self, function: &Function, inst: Inst) -> bool {
        let data = function.data(inst);
        let operand = |index: usize| place(function, data.operand(index), 0);
        match data.opcode {
            _ if data.flags().has(Flags::VOLATILE) => return false,
            Opcode::Load => {
                let ty = function.type_of(function.result(inst));
                self.layout.access(place(function, data.operand(0), data.offset()), ty);
            }
            Opcode::Store => {
                self.layout.access(place(function, data.operand(0), data.offset()), function.type_of(data.operand(1)));
                self.layout.pin(operand(1));
            }
            Opcode::Copy | Opcode::Fill if !data.may_trap() => {
                let Some(size) = function.unsigned_constant(data.operand(2)) else { return false };
                if data.opcode == Opcode::Fill && !function.is_constant(data.operand(1)) {
                    return false;
                }
                self.layout.block_access(operand(0), operand(1), size, data.opcode == Opcode::Copy);
            }
            Opcode::LifetimeStart | Opcode::LifetimeEnd => self.layout.mention(operand(0)),
            _ => return false,
        }
        true
    }
}

/// `ptradd` of a slot's address and a constant is another address constant.
fn fold_offset(function: &mut Function, inst: Inst) -> bool {
    let data = *function.data(inst);
    if data.opcode == Opcode::PtrAdd
        && let Some((slot, start)) = place(function, data.operand(0), 0)
        && let Some(offset) = function.signed_constant(data.operand(1))
    {
        let address = function.slot_address(slot, start.wrapping_add(offset));
        function.replace(function.result(inst), address);
        function.remove(inst);
        return true;
    }
    false
}
