//! The vocabulary of the rules: machine instructions over virtual registers.
//!
//! A helper that takes `to` defines that register, or a new one if it is [`FRESH`], and returns it. Integers
//! narrower than their register have unspecified upper bits, unless the register's [`Facts`] say otherwise.

use super::Selector;
use crate::Feature;
use crate::encode::{Alu, Condition, Length, Masking, Opcode, Reg, Shift, Size, opcode};
use crate::inst::{Anchor, Decoration, Form, Inst, Layout, Place, Then, allocated};
use luffer_codegen::select::*;
use luffer_codegen::{Effects, Kind, Operand, Sink, VReg};

/// An `r/m` operand with its virtual registers.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub place: Place,
    pub base: VReg,
    pub index: VReg,
}

impl Source {
    /// A place that needs no register.
    #[inline]
    pub const fn fixed(place: Place) -> Source {
        Source { place, base: VReg::NONE, index: VReg::NONE }
    }

    /// A place in the frame.
    #[inline]
    pub const fn frame(anchor: Anchor, offset: i32) -> Source {
        Source::fixed(Place::new(anchor, offset))
    }

    /// The address `base + (index << scale)`.
    pub const fn indexed(base: VReg, index: VReg, scale: u8) -> Source {
        Source { place: Place { scale, ..Place::new(Anchor::Register, 0) }, base, index }
    }

    #[inline]
    pub fn is_memory(&self) -> bool {
        self.place.anchor != Anchor::Operand
    }
}

impl Memory for Source {
    #[inline]
    fn in_frame(area: Area, offset: i32) -> Source {
        match area {
            Area::Locals => Source::frame(Anchor::Locals, offset),
            Area::Incoming => Source::frame(Anchor::Incoming, offset),
            Area::Outgoing => Source::frame(Anchor::Outgoing, offset),
        }
    }

    #[inline]
    fn at(base: VReg) -> Source {
        Source { place: Place::new(Anchor::Register, 0), base, index: VReg::NONE }
    }

    #[inline]
    fn offset(mut self, bytes: i32) -> Source {
        self.place.displacement += bytes;
        self
    }

    fn trapping(mut self) -> Source {
        self.place.may_fault = true;
        self
    }

    fn is_outgoing(&self) -> bool {
        self.place.anchor == Anchor::Outgoing
    }
}

impl From<VReg> for Source {
    #[inline]
    fn from(vreg: VReg) -> Source {
        Source { place: Place::new(Anchor::Operand, 0), base: vreg, index: VReg::NONE }
    }
}

/// An instruction with its operands, being put together.
#[derive(Clone, Copy)]
pub(super) struct Draft {
    pub inst: Inst,
    operands: [Operand; 6],
    pub count: u8,
    needs_frame: bool,
}

impl Draft {
    #[inline(always)]
    pub fn new(form: Form, opcode: Opcode) -> Draft {
        let needs_frame = matches!(form, Form::X87(_));
        Draft { inst: Inst::new(form, opcode), operands: [Operand::read(VReg::NONE); 6], count: 0, needs_frame }
    }

    /// An instruction on floats, or on vectors of 16 bytes unless it is given another [`length`](Self::length).
    #[inline(always)]
    pub fn vector(layout: Layout, opcode: Opcode) -> Draft {
        Draft::new(Form::Vector(layout), opcode)
    }

    #[inline(always)]
    pub fn length(mut self, length: Length) -> Draft {
        self.inst.length = length;
        self
    }

    /// Adds the mask register that chooses lanes, which is the last operand.
    pub fn masked(mut self, mask: VReg, masking: Masking) -> Draft {
        self.inst.decoration = Decoration::Masked(masking);
        self.read(mask)
    }

    /// Keeps the operands so far out of the registers that only EVEX can name.
    pub fn in_low_registers(mut self) -> Draft {
        self.operands = self.operands.map(Operand::low);
        self
    }

    /// For a form that picks its own opcode.
    #[inline(always)]
    pub fn sized(form: Form, size: Size) -> Draft {
        Draft::new(form, opcode::LOAD.sized(size))
    }

    #[inline(always)]
    pub fn of(form: Form) -> Draft {
        Draft::new(form, opcode::LOAD)
    }

    #[inline(always)]
    pub fn with(mut self, operand: Operand) -> Draft {
        self.operands[usize::from(self.count)] = operand;
        self.count += 1;
        self
    }

    #[inline(always)]
    pub fn read(self, vreg: VReg) -> Draft {
        self.with(Operand::read(vreg))
    }

    #[inline(always)]
    pub fn def(self, vreg: VReg) -> Draft {
        self.with(Operand::def(vreg))
    }

    /// Defines `to` in the register of `from`.
    #[inline(always)]
    pub fn tied(self, to: VReg, from: VReg) -> Draft {
        self.with(Operand::def(to).reuse(self.count + 1)).read(from)
    }

    #[inline(always)]
    pub fn immediate(mut self, immediate: i32) -> Draft {
        self.inst.immediate = immediate;
        self
    }

    #[inline(always)]
    pub fn then(mut self, then: Then) -> Draft {
        self.inst.then = then;
        self
    }

    /// Adds the `rm` operand. A value may be read from its spill slot.
    #[inline(always)]
    pub fn rm(self, source: impl Into<Source>) -> Draft {
        self.rm_as(source.into(), |vreg| Operand::read(vreg).or_memory(), Operand::read)
    }

    /// Adds the `rm` operand of an opcode that would read more than a spill slot holds.
    #[inline(always)]
    pub fn rm_unspilled(self, source: impl Into<Source>) -> Draft {
        self.rm_as(source.into(), Operand::read, Operand::read)
    }

    /// Adds the `rm` operand, making the operand of a value with `value` and those of an address with `address`.
    #[inline(always)]
    pub fn rm_as(mut self, source: Source, value: fn(VReg) -> Operand, address: fn(VReg) -> Operand) -> Draft {
        self.inst.place = Place { first: self.count, ..source.place };
        match source.place.anchor {
            Anchor::Operand => return self.with(value(source.base)),
            Anchor::Register => self = self.with(address(source.base)),
            Anchor::Locals | Anchor::Outgoing => self.needs_frame = true,
            _ => {}
        }
        if source.place.scale == Place::NO_INDEX { self } else { self.with(address(source.index)) }
    }

    /// Makes the operand that is added next the `rm` operand.
    #[inline(always)]
    pub fn rm_next(mut self) -> Draft {
        self.inst.place.first = self.count;
        self
    }

    #[inline(always)]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..usize::from(self.count)]
    }

    #[inline(always)]
    pub fn effects(&self) -> Effects {
        Effects { needs_frame: self.needs_frame, ..Effects::NONE }
    }
}

/// An instruction that sets the flags, and the condition on them that stands for "true".
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub draft: Draft,
    pub condition: Condition,
}

impl Test {
    /// A test of the flags that the last instruction kept.
    pub fn kept(condition: Condition) -> Test {
        Test { draft: Draft::of(Form::Nothing), condition }
    }

    /// Compares with zero.
    #[inline]
    pub fn zero(size: Size, source: impl Into<Source>, condition: Condition) -> Test {
        Test { draft: Draft::sized(Form::CompareZero, size).rm(source), condition }
    }

    /// Compares with a constant.
    #[inline]
    pub fn immediate(size: Size, source: impl Into<Source>, condition: Condition, value: i32) -> Test {
        Test { draft: Draft::sized(Form::AluImmediate(Alu::Compare), size).rm(source).immediate(value), condition }
    }

    /// Compares two values.
    #[inline]
    pub fn compare(size: Size, a: VReg, condition: Condition, b: impl Into<Source>) -> Test {
        Test { draft: Draft::new(Form::Reg, Alu::Compare.load(size)).read(a).rm(b), condition }
    }

    pub fn negated(self) -> Test {
        Test { condition: self.condition.negated(), ..self }
    }
}

pub(super) fn read_in(vreg: VReg, register: Reg) -> Operand {
    Operand::read(vreg).fixed(allocated(register))
}

pub(super) fn def_in(vreg: VReg, register: Reg) -> Operand {
    Operand::def(vreg).fixed(allocated(register))
}

impl Selector<'_, '_> {
    #[inline(always)]
    pub(super) fn emit(&mut self, draft: Draft) {
        self.push(&draft);
    }

    /// Emits an SSE instruction whose result overwrites its first input, or its AVX form, which spares that input.
    #[inline(never)]
    pub(super) fn emit_lanewise(&mut self, mut draft: Draft) {
        if self.features.has(Feature::Avx) {
            draft.operands[0] = draft.operands[0].near(1);
        }
        self.emit(draft);
    }

    #[inline(never)]
    fn push(&mut self, draft: &Draft) {
        self.sink.inst_with(draft.inst, draft.operands(), draft.effects());
    }

    #[inline]
    pub(super) fn kind(&self, vreg: VReg) -> Kind {
        self.facts(vreg).kind
    }

    #[inline]
    pub(super) fn significant(&self, source: impl Into<Source>) -> u32 {
        let source = source.into();
        if source.is_memory() { 64 } else { self.facts(source.base).significant.into() }
    }

    /// A value that the allocators make wherever they need it.
    #[inline]
    pub(super) fn remade(&mut self, kind: Kind, form: Form, opcode: Opcode, place: Place) -> VReg {
        self.remade_by(kind, Inst { place, ..Inst::new(form, opcode) })
    }

    #[inline]
    pub(super) fn remade_by(&mut self, kind: Kind, inst: Inst) -> VReg {
        self.placeless(kind, inst, matches!(inst.place.anchor, Anchor::Locals | Anchor::Outgoing))
    }

    /// A definition tied to the next operand, which may stay in its spill slot if `size` fills that.
    #[inline]
    fn updated(&self, to: VReg, size: Size) -> Operand {
        let fills = size == Size::Quad || (size == Size::Long && self.kind(to) == Kind::Int32);
        if fills { Operand::def(to).or_memory() } else { Operand::def(to) }
    }

    /// `opcode to, source`, for an integer result of `size`.
    #[inline]
    pub(super) fn compute(&mut self, to: VReg, opcode: Opcode, size: Size, source: impl Into<Source>) -> VReg {
        let to = self.written(to, size, 64);
        self.emit(Draft::new(Form::Reg, opcode).def(to).rm(source));
        to
    }

    pub(super) fn alu(&mut self, to: VReg, operation: Alu, size: Size, a: VReg, b: impl Into<Source>) -> VReg {
        let b = b.into();
        let significant = match operation {
            Alu::And => self.significant(a).min(self.significant(b)),
            Alu::Or | Alu::Xor => self.significant(a).max(self.significant(b)),
            Alu::Add => self.significant(a).max(self.significant(b)) + 1,
            _ => 64,
        };
        let to = self.written(to, size, significant);
        let updated = self.updated(to, size);
        let (form, result) = match operation {
            _ if b.is_memory() => (Form::Alu(operation), Operand::def(to).reuse(1)),
            Alu::Add => (Form::Add, updated.near(1).commutable()),
            Alu::And | Alu::Or | Alu::Xor => (Form::Alu(operation), updated.reuse(1).commutable()),
            _ => (Form::Alu(operation), updated.reuse(1)),
        };
        self.emit(Draft::sized(form, size).with(result).read(a).rm(b));
        to
    }

    pub(super) fn alu_immediate(&mut self, to: VReg, operation: Alu, size: Size, a: VReg, value: i32) -> VReg {
        let width = 64 - size.zero_extend(value.into()).leading_zeros();
        let significant = match operation {
            Alu::And => self.significant(a).min(width),
            Alu::Or | Alu::Xor => self.significant(a).max(width),
            _ => 64,
        };
        let to = self.written(to, size, significant);
        let (form, result) = match operation {
            Alu::Add => (Form::AddImmediate, self.updated(to, size).near(1)),
            _ => (Form::AluImmediate(operation), self.updated(to, size).reuse(1)),
        };
        self.emit(Draft::sized(form, size).with(result).read(a).immediate(value));
        to
    }

    /// `neg` or `not`.
    #[inline(never)]
    pub(super) fn modify(&mut self, to: VReg, opcode: Opcode, size: Size, a: VReg) -> VReg {
        let to = self.written(to, size, 64);
        self.emit(Draft::new(Form::Digit, opcode.sized(size)).with(self.updated(to, size).reuse(1)).read(a));
        to
    }

    pub(super) fn shift_immediate(&mut self, to: VReg, shift: Shift, size: Size, a: VReg, count: u32) -> VReg {
        let significant = match shift {
            Shift::Right => self.significant(a).min(size.bits()).saturating_sub(count),
            Shift::Left => self.significant(a) + count,
            _ => 64,
        };
        let to = self.written(to, size, significant);
        let (form, result) = match (shift, count) {
            (Shift::Left, 1..=3) => (Form::Scale, Operand::def(to).near(1)),
            _ => (Form::Shift(shift), self.updated(to, size).reuse(1)),
        };
        self.emit(Draft::sized(form, size).with(result).read(a).immediate(count as i32));
        to
    }

    /// Shifts by the low five bits of `count`, or six for 64 bits.
    pub(super) fn shift(&mut self, to: VReg, shift: Shift, size: Size, a: VReg, count: VReg) -> VReg {
        let significant = if shift == Shift::Right { self.significant(a) } else { 64 };
        let to = self.written(to, size, significant);
        let vex = match shift {
            Shift::Left => Some(opcode::SHLX),
            Shift::Right => Some(opcode::SHRX),
            Shift::RightSigned => Some(opcode::SARX),
            _ => None,
        };
        match vex.filter(|_| self.features.has(Feature::Bmi2) && size >= Size::Long) {
            Some(vex) => self.emit(Draft::new(Form::Vex, vex.sized(size)).def(to).read(count).rm(a)),
            None => self.emit(Draft::new(Form::Digit, shift.by_cl(size)).tied(to, a).with(read_in(count, Reg::RCX))),
        }
        to
    }

    pub(super) fn multiply(&mut self, to: VReg, size: Size, a: VReg, b: impl Into<Source>) -> VReg {
        let (to, b) = (self.written(to, size, 64), b.into());
        let result = if b.is_memory() { Operand::def(to).reuse(1) } else { Operand::def(to).reuse(1).commutable() };
        self.emit(Draft::new(Form::Reg, opcode::IMUL.sized(size)).with(result).read(a).rm(b));
        to
    }

    /// The one-operand `mul` or `imul`, with the low and high halves that it will define.
    pub(super) fn widening_multiply(&mut self, signed: bool, size: Size, a: VReg, b: VReg) -> (Draft, VReg, VReg) {
        let (low, high) = (self.written(FRESH, size, 64), self.written(FRESH, size, 64));
        let draft = Draft::new(Form::Digit, if signed { opcode::IMUL_WIDE } else { opcode::MUL_WIDE }.sized(size));
        let draft = draft.with(def_in(low, Reg::RAX)).with(def_in(high, Reg::RDX)).with(read_in(a, Reg::RAX));
        (draft.rm(b), low, high)
    }

    /// Loads or copies `from` bits, extended with their sign to `size`.
    #[inline(never)]
    pub(super) fn move_sign_extended(&mut self, to: VReg, from: Size, size: Size, source: Source) -> VReg {
        let to = self.compute(to, opcode::sign_extend(from, size), size, source);
        if size == Size::Quad {
            self.facts_mut(to).signed = from;
        }
        to
    }

    /// Loads or copies `from` bits into a register that is otherwise zero.
    #[inline]
    pub(super) fn move_zero_extended(&mut self, to: VReg, from: Size, source: impl Into<Source>) -> VReg {
        let (source, to) = (source.into(), self.written(to, Size::Quad, from.bits()));
        let result = if source.is_memory() { Operand::def(to) } else { Operand::def(to).near(1) };
        self.emit(Draft::new(Form::Reg, opcode::zero_extend(from)).with(result).rm(source));
        to
    }

    /// The low `from` bits of `source`, extended to `size`, which is at least 32 bits.
    pub(super) fn extend(&mut self, signed: bool, from: Size, size: Size, source: impl Into<Source>) -> VReg {
        let source = source.into();
        match signed {
            _ if !source.is_memory() && self.is_extended(signed, source.base, from, size) => source.base,
            true => self.move_sign_extended(FRESH, from, size, source),
            false => self.move_zero_extended(FRESH, from, source),
        }
    }

    /// `opcode a, b` on 16 bytes, whose result is a float if `a` is one.
    #[inline(never)]
    pub(super) fn packed(&mut self, opcode: Opcode, a: VReg, b: impl Into<Source>) -> VReg {
        let (kind, b) = (self.kind(a).narrowed_to(Kind::Vector128), b.into());
        let to = self.fresh(kind);
        let draft = Draft::vector(Layout::Binary, opcode).tied(to, a);
        let fills = b.is_memory() || self.kind(b.base).bytes() >= 16;
        self.emit_lanewise(if fills { draft.rm(b) } else { draft.rm_unspilled(b) });
        to
    }

    /// One of the eight 16-bit lanes of a vector register.
    #[inline(never)]
    pub(super) fn extract_word(&mut self, vector: VReg, lane: u32) -> VReg {
        let to = self.written(FRESH, Size::Long, 16);
        self.emit(Draft::vector(Layout::Unary, opcode::PEXTRW).def(to).rm_unspilled(vector).immediate(lane as i32));
        to
    }

    /// A vector with one 16-bit lane replaced.
    #[inline(never)]
    pub(super) fn insert_word(&mut self, vector: VReg, lane: u32, word: impl Into<Source>) -> VReg {
        let to = self.fresh(Kind::Vector128);
        self.emit_lanewise(
            Draft::vector(Layout::Binary, opcode::PINSRW).tied(to, vector).rm(word).immediate(lane as i32),
        );
        to
    }

    /// `pshufd` or one of its kind, with four lane numbers.
    #[inline(never)]
    pub(super) fn permute(&mut self, opcode: Opcode, vector: VReg, lanes: [u8; 4]) -> VReg {
        let to = self.fresh(Kind::Vector128);
        self.emit(Draft::vector(Layout::Unary, opcode).def(to).rm_unspilled(vector).immediate(lane_order(lanes)));
        to
    }
}

/// The immediate that picks these four lanes.
pub(super) fn lane_order(lanes: [u8; 4]) -> i32 {
    lanes.iter().rev().fold(0, |order, &lane| order << 2 | i32::from(lane & 3))
}
