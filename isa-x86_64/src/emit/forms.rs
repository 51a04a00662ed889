//! Encodes each [`Form`], and then what consumes its flags.
//!
//! The choices that depend on registers are made here: `add` or `lea`, which way a `cmov` goes, and whether a
//! comparison with zero is needed at all.

use super::{Emitter, Outcome, register};
use crate::encode::{Alu, Base, Condition, Immediate, Mem, Reg, Rm, Shift, Size, opcode};
use crate::inst::{Anchor, Form, Inst, Layout, Then, X87, allocated};
use luffer_codegen::{Access, Location, Site};
use luffer_ir::TrapCode;

impl Emitter<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, inst: &Inst, site: &Site<'_>) {
        if inst.then == Then::Nothing {
            self.flags_are_kept = false;
            self.form(inst, site);
        } else {
            self.with_consumer(inst, site);
        }
    }

    fn form(&mut self, inst: &Inst, site: &Site<'_>) {
        let (at, place, opcode, immediate) = (site.locations, &inst.place, inst.opcode, inst.immediate);
        match inst.form {
            Form::Nothing => {}
            Form::Reg => {
                let (rm, start) = (self.rm(place, at), self.asm.offset());
                self.asm.binary(opcode, register(at[0]), rm);
                // A store changes neither flags nor registers.
                if let Some(outcome) = &mut self.outcome
                    && outcome.end == start
                    && matches!(rm, Rm::Mem(_))
                    && opcode == opcode::STORE.sized(outcome.size)
                {
                    outcome.end = self.asm.offset();
                }
            }
            Form::RegByte => {
                let rm = self.rm(place, at);
                self.asm.binary_immediate(opcode, register(at[0]), rm, Immediate::byte(immediate));
            }
            Form::Vector(layout) => self.vector(layout, inst, at),
            Form::FloatEquality => self.vector(Layout::Unary, inst, at),
            Form::Digit => {
                let rm = self.rm(place, at);
                self.asm.unary(opcode, rm);
            }
            Form::DigitByte => {
                let rm = self.rm(place, at);
                self.asm.unary_immediate(opcode, rm, Immediate::byte(immediate));
            }
            Form::Alu(operation) => {
                let rm = self.rm(place, at);
                self.alu(operation, opcode.size(), self.operand(at[0]), rm);
            }
            Form::AluImmediate(operation) => {
                let rm = self.rm(place, at);
                self.alu_immediate(operation, opcode.size(), rm, immediate, inst.then == Then::Nothing);
            }
            Form::Add => self.add(opcode.size(), at),
            Form::AddImmediate => match (self.operand(at[0]), self.operand(at[1])) {
                (Rm::Reg(to), Rm::Reg(from)) if to != from => {
                    self.asm.binary(opcode::LEA.sized(opcode.size()), to, Mem::at(from, immediate));
                }
                (to, _) => self.alu_immediate(Alu::Add, opcode.size(), to, immediate, true),
            },
            Form::Shift(shift) => {
                let rm = self.rm(place, at);
                self.asm.shift_immediate(shift, opcode.size(), rm, immediate as u8);
                if immediate != 0 && !matches!(shift, Shift::RotateLeft | Shift::RotateRight) {
                    self.note_outcome(rm, opcode.size());
                }
            }
            Form::Scale => self.scale(opcode.size(), register(at[0]), register(at[1]), immediate as u8),
            Form::MultiplyImmediate => {
                let rm = self.rm(place, at);
                self.asm.multiply_immediate(opcode.size(), register(at[0]), rm, immediate);
            }
            Form::Vex => {
                let rm = self.rm(place, at);
                self.asm.vex(opcode, register(at[0]), register(at[1]), rm);
            }
            Form::ByteSwap => self.asm.byte_swap(opcode.size(), register(at[0])),
            Form::StoreImmediate => {
                let rm = self.rm(place, at);
                self.asm.store_immediate(opcode.size(), rm, immediate);
            }
            Form::TestImmediate => {
                let rm = self.rm(place, at);
                self.asm.test_immediate(opcode.size(), rm, immediate);
            }
            Form::CompareZero => match self.rm(place, at) {
                Rm::Reg(value) => self.asm.binary(opcode::TEST.sized(opcode.size()), value, value),
                memory => self.asm.alu_immediate(Alu::Compare, opcode.size(), memory, 0),
            },
            Form::Integer | Form::Ones | Form::GotAddress => self.make_constant(inst, register(at[0])),
            Form::Call => self.call(inst, at),
            Form::Return => self.leave_function(at),
            _ => self.sequence(inst, site),
        }
    }

    /// Makes a constant without changing flags that are still to be read.
    pub(super) fn make_constant(&mut self, inst: &Inst, to: Reg) {
        match inst.form {
            Form::Integer if inst.place.bits() == 0 && (to.is_vector() || !self.flags_are_kept) => self.asm.zero(to),
            Form::Integer => self.asm.move_immediate(to, inst.place.bits() as i64),
            Form::Ones => self.asm.ones(inst.length, to),
            Form::Vector(layout) => self.vector(layout, inst, &[Location::Reg(allocated(to))]),
            Form::GotAddress => {
                self.asm.binary(opcode::LOAD.wide(), to, Mem::new(Base::Symbol(Access::Got, inst.place.id), 0));
                if inst.immediate != 0 {
                    self.asm.lea(to, Mem::at(to, inst.immediate));
                }
            }
            _ => match self.memory(&inst.place, &[]) {
                Mem { base: Base::Reg(base), displacement: 0, .. } => self.asm.copy(Size::Quad, to, base),
                address => self.asm.binary(inst.opcode, to, address),
            },
        }
    }

    fn note_outcome(&mut self, to: Rm, size: Size) {
        if let Rm::Reg(register) = to {
            self.outcome = Some(Outcome { end: self.asm.offset(), register, size });
        }
    }

    fn alu(&mut self, operation: Alu, size: Size, to: Rm, operand: Rm) {
        match (to, operand) {
            (Rm::Reg(to), operand) => self.asm.binary(operation.load(size), to, operand),
            (slot, Rm::Reg(operand)) => self.asm.binary(operation.store(size), operand, slot),
            _ => unreachable!("at most one operand is in memory"),
        }
        self.note_outcome(to, size);
    }

    /// If `only_result` counts, and not the carry, a shorter instruction may do.
    fn alu_immediate(&mut self, operation: Alu, size: Size, to: Rm, value: i32, only_result: bool) {
        match (operation, value) {
            (Alu::Add, 1) | (Alu::Sub, -1) if only_result => self.asm.unary(opcode::INC.sized(size), to),
            (Alu::Add, -1) | (Alu::Sub, 1) if only_result => self.asm.unary(opcode::DEC.sized(size), to),
            (Alu::Add, 128) if only_result => self.asm.alu_immediate(Alu::Sub, size, to, -128),
            _ => self.asm.alu_immediate(operation, size, to, value),
        }
        if operation != Alu::Compare {
            self.note_outcome(to, size);
        }
    }

    fn add(&mut self, size: Size, at: &[Location]) {
        let (to, a, b) = (self.operand(at[0]), self.operand(at[1]), self.operand(at[2]));
        match (to, a, b) {
            _ if to == a => self.alu(Alu::Add, size, to, b),
            _ if to == b => self.alu(Alu::Add, size, to, a),
            (Rm::Reg(to), Rm::Reg(a), Rm::Reg(b)) => {
                // As a base, `rbp` and `r13` need a displacement.
                let (base, index) = if matches!(a, Reg::RBP | Reg::R13) { (b, a) } else { (a, b) };
                self.asm.binary(opcode::LEA.sized(size), to, Mem::indexed(base, index, 0));
            }
            _ => {
                let (slot, other) = if matches!(a, Rm::Mem(_)) { (a, b) } else { (b, a) };
                self.asm.binary(opcode::LOAD.sized(size), register(at[0]), slot);
                self.alu(Alu::Add, size, to, other);
            }
        }
    }

    fn scale(&mut self, size: Size, to: Reg, from: Reg, count: u8) {
        match (to == from, count) {
            (true, 1) => self.alu(Alu::Add, size, to.into(), to.into()),
            (false, 1) => self.asm.binary(opcode::LEA.sized(size), to, Mem::indexed(from, from, 0)),
            (true, _) => self.asm.shift_immediate(Shift::Left, size, to, count),
            (false, _) => {
                let scaled = Mem { index: Some(from), scale: count, ..Mem::new(Base::None, 0) };
                self.asm.binary(opcode::LEA.sized(size), to, scaled);
            }
        }
    }

    fn with_consumer(&mut self, inst: &Inst, site: &Site<'_>) {
        let at = site.locations;
        // Clearing the whole register first is quicker than extending its low byte afterwards.
        let is_cleared = matches!(inst.then, Then::Set(_))
            && !self.flags_are_kept
            && !self.flags_answer(inst, at)
            && at.split_last().is_some_and(|(result, others)| !others.contains(result));
        if is_cleared {
            self.asm.zero(register(at[at.len() - 1]));
        }
        if !self.flags_answer(inst, at) {
            self.form(inst, site);
        }
        self.flags_are_kept = inst.then == Then::Keep;
        if matches!(inst.form, Form::FloatEquality | Form::X87(X87::Equality)) {
            self.exclude_unordered(inst.then, site);
        }
        match inst.then {
            Then::Nothing | Then::Keep => {}
            Then::Branch(condition) => self.asm.take_edge(condition, site),
            Then::Set(condition) => {
                let to = register(at[at.len() - 1]);
                self.asm.unary(opcode::set(condition), to);
                if !is_cleared {
                    self.asm.binary(opcode::zero_extend(Size::Byte), to, to);
                }
            }
            Then::Select(condition) => self.select(condition, 4, &at[at.len() - 3..]),
            Then::SelectWide(condition) => self.select(condition, 8, &at[at.len() - 3..]),
            Then::SelectYmm(condition) => self.select(condition, 32, &at[at.len() - 3..]),
            Then::SelectZmm(condition) => self.select(condition, 64, &at[at.len() - 3..]),
            Then::TrapZero(condition) => self.trap_if(condition, TrapCode::DIVISION_BY_ZERO),
            Then::TrapOverflow(condition) => self.trap_if(condition, TrapCode::DIVISION_OVERFLOW),
        }
    }

    /// Whether the instruction just before left the flags that this comparison with zero is wanted for.
    #[inline]
    fn flags_answer(&self, inst: &Inst, at: &[Location]) -> bool {
        let (Then::Branch(condition) | Then::Set(condition) | Then::Select(condition) | Then::SelectWide(condition)) =
            inst.then
        else {
            return false;
        };
        inst.form == Form::CompareZero
            && inst.place.anchor == Anchor::Operand
            && matches!(condition, Condition::Equal | Condition::NotEqual | Condition::Sign | Condition::NoSign)
            && matches!(self.operand(at[0]), Rm::Reg(register)
                if self.outcome == Some(Outcome { end: self.asm.offset(), register, size: inst.opcode.size() }))
    }

    /// An unordered comparison sets the zero flag too, so the parity flag must overrule that.
    fn exclude_unordered(&mut self, then: Then, site: &Site<'_>) {
        if let Then::Branch(condition) = then {
            let unequal = self.asm.label(site.targets[usize::from(condition == Condition::Equal)]);
            return self.asm.jump_if(Condition::Parity, unequal);
        }
        let ordered = self.asm.new_label();
        self.asm.jump_if(Condition::NoParity, ordered);
        self.asm.binary(opcode::TEST.wide(), Reg::RSP, Reg::RSP);
        self.asm.bind(ordered);
    }

    fn select(&mut self, condition: Condition, bytes: u32, at: &[Location]) {
        let (to, if_true, if_false) = (register(at[0]), register(at[1]), register(at[2]));
        let (condition, moved, kept) =
            if to == if_true { (condition.negated(), if_false, if_true) } else { (condition, if_true, if_false) };
        if to.is_vector() {
            if to != kept {
                self.asm.move_bytes(bytes, to, kept);
            }
            let done = self.asm.new_label();
            self.asm.jump_if(condition.negated(), done);
            self.asm.move_bytes(bytes, to, moved);
            self.asm.bind(done);
        } else {
            let size = Size::within(bytes.into());
            self.asm.copy(size, to, kept);
            self.asm.binary(opcode::cmov(condition).sized(size), to, moved);
        }
    }

    fn trap_if(&mut self, condition: Condition, code: TrapCode) {
        let done = self.asm.new_label();
        self.asm.jump_if(condition.negated(), done);
        self.trap(code);
        self.asm.bind(done);
    }
}
