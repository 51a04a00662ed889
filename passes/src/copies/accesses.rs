//! Lists what each instruction does to the objects that may share memory.

use super::Candidate;
use crate::Context;
use crate::analysis::{call_memory_use, pointer_arguments};
use luffer_ir::{
    Block, Cfg, Definition, Flags, Function, HandleMap, Inst, MemoryUse, Module, Opcode, PTR, Slot, Symbol, Value,
};
use std::ops::Range;

/// An object whose accesses can all be seen.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Slot(Slot),
    /// What the entry block's parameter of this index points to, if it is no-alias or holds an aggregate.
    Parameter(u8),
    /// A read-only global.
    Constant(Symbol),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    /// Every byte of the range is written, and none is read.
    Write,
    /// A callee may read and write it.
    Update,
    /// From here to the end of its life, anything may read and write it.
    Escape,
    /// The same, and the address may be good for later lives too.
    LastingEscape,
    Start,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    pub kind: Kind,
    pub base: Base,
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Copy, Default)]
struct SlotUse {
    is_lost: bool,
    is_handed_out: bool,
    is_compared: bool,
    has_lifetime: bool,
}

/// The accesses of one function. In each set of parameters, bit `i` stands for the entry block's parameter `i`.
#[derive(Default)]
pub(super) struct Accesses {
    /// Those of one instruction are adjacent, and a copy's read comes before its write.
    pub all: Vec<Access>,
    pub of_block: HandleMap<Block, Range<usize>>,
    /// The indices of the write and the read of each copy between two objects.
    pub copies: Vec<[usize; 2]>,
    /// The object that each pointer leads into, and the offset there if it is a constant.
    addresses: HandleMap<Value, Option<(Base, Option<i64>)>>,
    slots: HandleMap<Slot, SlotUse>,
    lost_parameters: u64,
    /// The memory for the result, and the function's own copies of aggregates.
    result: u64,
    by_value: u64,
    /// Those of them that it has not promised to leave unwritten.
    owned: u64,
    /// The caller may look at that memory after a trap or an exception, and expect what it put there.
    is_result_watched: bool,
}

impl Accesses {
    /// False if the function must be left alone.
    pub fn scan(&mut self, function: &Function, context: &Context<'_>, cfg: &Cfg) -> bool {
        self.all.clear();
        self.copies.clear();
        self.of_block.reset(function.block_count(), 0..0);
        self.slots.reset(function.slots.len(), SlotUse::default());
        self.find_parameters(function, context);
        for &block in cfg.order() {
            let start = self.all.len();
            for inst in function.insts(block) {
                if function.data(inst).flags().has(Flags::RETURNS_TWICE) {
                    return false;
                }
                self.visit(function, context, inst);
            }
            self.of_block[block] = start..self.all.len();
        }
        true
    }

    fn find_parameters(&mut self, function: &Function, context: &Context<'_>) {
        let (signature, attributes) =
            (context.module.signature(function.signature), context.attributes(function.symbol));
        let hidden = u32::from(signature.aggregate_result().is_some());
        self.result = (u64::from(hidden) | attributes.result_parameter_set()) & !attributes.read_only_parameters;
        self.is_result_watched = self.result != 0 && attributes.result_parameter.is_none();
        self.by_value =
            (hidden..64).zip(&signature.parameters).map(|(index, it)| u64::from(it.ty.is_aggregate()) << index).sum();
        self.owned = self.result | self.by_value & !attributes.read_only_parameters;
        self.lost_parameters = 0;
        self.addresses.reset(function.value_count(), None);
        for (index, &parameter) in (0..64).zip(function.parameters(Block::ENTRY)) {
            let is_seen = (self.result | self.by_value | attributes.no_alias_parameters) >> index & 1 != 0;
            self.addresses[parameter] =
                (is_seen && function.type_of(parameter) == PTR).then_some((Base::Parameter(index), Some(0)));
        }
    }

    #[inline]
    fn address(&self, function: &Function, value: Value) -> Option<(Base, Option<i64>)> {
        match function.definition(value) {
            Definition::Slot(slot, offset) => Some((Base::Slot(slot), Some(offset))),
            _ => self.addresses[value],
        }
    }

    fn visit(&mut self, function: &Function, context: &Context<'_>, inst: Inst) {
        let (data, operands, mut is_concerned) = (function.data(inst), function.operands(inst), false);
        function.for_each_use(inst, |value| is_concerned |= self.address(function, value).is_some());
        let size_of = |value: Value| Some(function.type_of(value).bytes().into());
        let length = || function.unsigned_constant(operands[2]);
        if self.is_result_watched && data.may_trap() {
            self.read_result(inst);
        }
        match data.opcode {
            Opcode::Return | Opcode::TailCall if self.result != 0 => self.leave(function, inst),
            _ if !is_concerned => {}
            _ if data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP) => self.lose_all(function, inst),
            Opcode::Load => {
                self.add(function, inst, Kind::Read, (operands[0], data.offset()), size_of(function.result(inst)))
            }
            Opcode::Store => {
                self.add(function, inst, Kind::Write, (operands[0], data.offset()), size_of(operands[1]));
                // A store of what is there already may be gone, so an earlier life's copy of the address may be used.
                self.add(function, inst, Kind::LastingEscape, (operands[1], 0), None);
            }
            Opcode::Fill => self.add(function, inst, Kind::Write, (operands[0], 0), length()),
            Opcode::Copy => self.copy(function, context.module, inst, length()),
            Opcode::LifetimeStart => self.add(function, inst, Kind::Start, (operands[0], 0), None),
            Opcode::LifetimeEnd => self.add(function, inst, Kind::End, (operands[0], 0), None),
            Opcode::Call | Opcode::TryCall => self.call(function, context, inst),
            Opcode::PtrAdd => self.derive(function, inst),
            _ => self.lose_all(function, inst),
        }
    }

    fn derive(&mut self, function: &Function, inst: Inst) {
        let (pointer, step) = (function.operands(inst)[0], function.signed_constant(function.operands(inst)[1]));
        self.addresses[function.result(inst)] = self
            .address(function, pointer)
            .map(|(base, offset)| (base, offset.zip(step).map(|(offset, step)| offset.wrapping_add(step))));
        // Every mention of a slot is listed, so that it moves with the slot.
        if function.is_constant(pointer) {
            self.add(function, inst, Kind::Read, (pointer, 0), None);
        }
    }

    fn read_result(&mut self, inst: Inst) -> Base {
        let base = Base::Parameter(self.result.trailing_zeros() as u8);
        self.all.push(Access { inst, kind: Kind::Read, base, start: i64::MIN, end: i64::MAX });
        base
    }

    fn leave(&mut self, function: &Function, exit: Inst) {
        let base = self.read_result(exit);
        let is_other = |&operand: &Value| self.address(function, operand).is_some_and(|(other, _)| other != base);
        if function.opcode(exit) == Opcode::TailCall || function.operands(exit).iter().any(is_other) {
            self.lose_all(function, exit);
        }
    }

    fn copy(&mut self, function: &Function, module: &Module, inst: Inst, length: Option<u64>) {
        let (first, operands) = (self.all.len(), function.operands(inst));
        match (function.definition(operands[1]), length) {
            (Definition::Symbol(symbol, start), Some(length))
                if module.symbol(symbol).global().is_some_and(|it| it.read_only) =>
            {
                let end = start.saturating_add_unsigned(length);
                self.all.push(Access { inst, kind: Kind::Read, base: Base::Constant(symbol), start, end });
            }
            _ => self.add(function, inst, Kind::Read, (operands[1], 0), length),
        }
        self.add(function, inst, Kind::Write, (operands[0], 0), length);
        if self.all.len() == first + 2 && self.all[first..].iter().all(|access| access.start != i64::MIN) {
            self.copies.push([first + 1, first]);
        }
    }

    fn call(&mut self, function: &Function, context: &Context<'_>, call: Inst) {
        self.lose(function, function.operands(call)[0]);
        for argument in pointer_arguments(function, context, call) {
            let kind = match (argument.escapes, argument.is_written) {
                // Such a call may stand for a later one that was equal.
                (true, _) if call_memory_use(function, context, call) != MemoryUse::Any => Kind::LastingEscape,
                (true, _) => Kind::Escape,
                (false, true) => Kind::Update,
                (false, false) => Kind::Read,
            };
            self.add(function, call, kind, (argument.value, 0), None);
            let address = self.address(function, argument.value);
            if let Some((Base::Slot(slot), _)) = address {
                self.slots[slot].is_handed_out = true;
                self.slots[slot].is_compared |= argument.is_compared;
            }
            if argument.is_returned {
                self.addresses[function.result(call)] = address;
            }
        }
    }

    /// Notes an access of `size` bytes, or of any part of the object.
    fn add(&mut self, function: &Function, inst: Inst, kind: Kind, (address, offset): (Value, i32), size: Option<u64>) {
        let Some((base, start)) = self.address(function, address) else { return };
        let extent = start.map(|start| start.wrapping_add(offset.into())).zip(size);
        let (start, end) =
            extent.map_or((i64::MIN, i64::MAX), |(start, size)| (start, start.saturating_add_unsigned(size)));
        let kind = if kind == Kind::Write && extent.is_none() { Kind::Update } else { kind };
        if let Base::Slot(slot) = base {
            self.slots[slot].has_lifetime |= kind == Kind::Start;
            self.slots[slot].is_handed_out |= kind == Kind::LastingEscape;
        }
        self.all.push(Access { inst, kind, base, start, end });
    }

    /// The address goes where the walk cannot follow it.
    fn lose(&mut self, function: &Function, value: Value) {
        match self.address(function, value) {
            Some((Base::Slot(slot), _)) => self.slots[slot].is_lost = true,
            Some((Base::Parameter(index), _)) => self.lost_parameters |= 1 << index,
            _ => {}
        }
    }

    fn lose_all(&mut self, function: &Function, inst: Inst) {
        function.for_each_use(inst, |value| self.lose(function, value));
    }

    pub fn is_lost(&self, base: Base) -> bool {
        match base {
            Base::Slot(slot) => self.slots[slot].is_lost,
            Base::Parameter(index) => self.lost_parameters >> index & 1 != 0,
            Base::Constant(_) => false,
        }
    }

    /// Whether other code is given a slot's address.
    pub fn is_handed_out(&self, slot: Slot) -> bool {
        self.slots[slot].is_handed_out
    }

    /// Whether a callee may compare a slot's address with another object's.
    pub fn is_compared(&self, slot: Slot) -> bool {
        self.slots[slot].is_compared
    }

    pub fn has_lifetime(&self, base: Base) -> bool {
        matches!(base, Base::Slot(slot) if self.slots[slot].has_lifetime)
    }

    /// Whether the function may write there as it likes.
    pub fn is_owned(&self, base: Base) -> bool {
        matches!(base, Base::Slot(_)) || matches!(base, Base::Parameter(index) if self.owned >> index & 1 != 0)
    }

    /// Whether it holds something when the function starts.
    pub fn starts_filled(&self, base: Base) -> bool {
        matches!(base, Base::Constant(_))
            || matches!(base, Base::Parameter(index) if self.is_result_watched || self.result >> index & 1 == 0)
    }

    /// The size and alignment of what a parameter points to. The copy itself shows that a pointer's bytes exist.
    pub fn extent_of_parameter(&self, function: &Function, module: &Module, index: u8) -> (u64, u32) {
        let signature = module.signature(function.signature);
        let mut types = signature.aggregate_result().into_iter().chain(signature.parameters.iter().map(|it| it.ty));
        match types.nth(index.into()).filter(|ty| ty.is_aggregate()) {
            Some(ty) => (module.types.size(ty), module.types.alignment(ty)),
            None => {
                let result = module.symbol(function.symbol).attributes().result_parameter;
                (u64::MAX, result.filter(|result| result.index == index).map_or(1, |result| result.alignment))
            }
        }
    }

    /// Whether an access is half of a copy that does nothing once the candidate's guest has moved.
    pub fn is_own_copy(&self, position: usize, candidate: Candidate) -> bool {
        let is_pair = |guest: &Access, home: &Access| {
            (guest.base, home.base) == (Base::Slot(candidate.guest), candidate.home)
                && home.start.checked_sub(guest.start) == Some(candidate.offset)
                && home.end.checked_sub(guest.end) == Some(candidate.offset)
        };
        let first = if self.all[position].kind == Kind::Write { position.wrapping_sub(1) } else { position };
        matches!(self.all.get(first..first.wrapping_add(2)), Some([from, to])
            if from.inst == to.inst && (from.kind, to.kind) == (Kind::Read, Kind::Write) && (is_pair(from, to) || is_pair(to, from)))
    }
}
