//! Rules for floating-point arithmetic and comparison.
//!
//! `f32` and `f64` use SSE. An `f80` rests in a vector register and visits the x87 stack for one operation at a
//! time, so that stack is empty between instructions and the allocators need not know of it.

use super::Selector;
use super::build::{Draft, Source, Test};
use crate::encode::{Condition, Size, opcode};
use crate::inst::{Anchor, Form, Layout, Place, X87};
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Operand, Sink, VReg, kind_of};
use luffer_ir::family::{FloatBinary, FloatSign, FloatUnary};
use luffer_ir::{F32, F64, F80, FloatCondition, InstData, Opcode, Type, Value};

/// The predicate of `cmpps` for a condition, and whether the operands change places.
pub(super) fn predicate_of(condition: FloatCondition) -> (i32, bool) {
    use FloatCondition::*;
    match condition {
        Equal => (0, false),
        Less | Greater => (1, condition == Greater),
        LessOrEqual | GreaterOrEqual => (2, condition == GreaterOrEqual),
        Unordered => (3, false),
        NotEqual => (4, false),
        NotLess | NotGreater => (5, condition == NotGreater),
        NotLessOrEqual | NotGreaterOrEqual => (6, condition == NotGreaterOrEqual),
        Ordered => (7, false),
    }
}

/// Whether `ucomisd` must see the operands in the other order. Only "above" is false of an unordered outcome.
fn is_reversed(condition: FloatCondition) -> bool {
    use FloatCondition::*;
    matches!(condition, Less | NotLess | LessOrEqual | NotLessOrEqual)
}

/// A mask of the sign bits of a float or a vector of floats, or of all the other bits.
fn sign_mask(ty: Type, inverted: bool) -> Source {
    let flip = if inverted { u64::MAX } else { 0 };
    match ty.lane() {
        F32 => Source::mask(0x8000_0000_8000_0000 ^ flip),
        F64 => Source::mask(1 << 63 ^ flip),
        _ => Source::fixed(Place::constant(Anchor::HighHalf, 0x8000)),
    }
}

impl FloatRules for Selector<'_, '_> {
    fn float_binary(&mut self, operation: FloatBinary, data: &InstData, result: Value) -> VReg {
        let (a, b) = self.commuted(data);
        let (a, b) = (self.reg(a), self.float_source(b));
        let to = self.result(result);
        self.float_arithmetic(to, operation, self.function.type_of(result), a, b)
    }

    fn float_unary(&mut self, operation: FloatUnary, data: &InstData, result: Value) -> VReg {
        let opcode = match operation {
            FloatUnary::Sqrt => opcode::SQRTPS,
        };
        let (ty, a, to) = (self.function.type_of(result), self.reg(data.operand(0)), self.result(result));
        let layout = if ty.is_vector() { Layout::Unary } else { Layout::Merge };
        self.emit(Draft::vector(layout, for_type(opcode, ty)).with(Operand::def(to).near(1)).rm(a));
        to
    }

    fn float_sign(&mut self, operation: FloatSign, data: &InstData, ty: Type) -> VReg {
        let a = self.reg(data.operand(0));
        match operation {
            FloatSign::FloatNeg => self.packed(opcode::XORPS, a, sign_mask(ty, false)),
            FloatSign::FloatAbs => self.absolute(ty, a),
            FloatSign::CopySign => {
                let b = self.reg(data.operand(1));
                let (magnitude, sign) = (self.absolute(ty, a), self.packed(opcode::ANDPS, b, sign_mask(ty, false)));
                self.packed(opcode::ORPS, magnitude, sign)
            }
        }
    }
}

impl Selector<'_, '_> {
    fn absolute(&mut self, ty: Type, a: VReg) -> VReg {
        if ty != F80 {
            return self.packed(opcode::ANDPS, a, sign_mask(ty, true));
        }
        let sign = self.packed(opcode::ANDPS, a, sign_mask(ty, false));
        self.packed(opcode::XORPS, a, sign)
    }

    /// A float as an `r/m` operand. A constant with one use is read from the pool.
    fn float_source(&mut self, value: Value) -> Source {
        match (self.function.unsigned_constant(value), self.function.type_of(value)) {
            (Some(bits @ 1..), ty) if self.values[value].uses == 1 || self.sink.needs_outline() => {
                Source::fixed(Place::constant(if ty == F64 { Anchor::Bits64 } else { Anchor::Bits32 }, bits))
            }
            _ => self.source(value, Size::Long),
        }
    }

    /// Adds, subtracts, multiplies or divides.
    pub(super) fn float_arithmetic(&mut self, to: VReg, operation: FloatBinary, ty: Type, a: VReg, b: Source) -> VReg {
        let (opcode, x87) = match operation {
            FloatBinary::FloatAdd => (opcode::ADDPS, X87::Add),
            FloatBinary::FloatSub => (opcode::SUBPS, X87::Sub),
            FloatBinary::FloatMul => (opcode::MULPS, X87::Mul),
            FloatBinary::FloatDiv => (opcode::DIVPS, X87::Div),
        };
        let to = self.or_fresh(to, kind_of(ty));
        if ty == F80 {
            let draft = self.x87(x87).def(to).read(a).read(b.base);
            self.emit(draft);
            return to;
        }
        let result = Operand::def(to).reuse(1);
        let result =
            if Opcode::from(operation).is_commutative() && !b.is_memory() { result.commutable() } else { result };
        self.emit_lanewise(Draft::vector(Layout::Binary, for_type(opcode, ty)).with(result).read(a).rm(b));
        to
    }

    /// Starts an x87 operation, and notes that the frame needs scratch memory for it.
    pub(super) fn x87(&mut self, operation: X87) -> Draft {
        self.needs.scratch = true;
        Draft::of(Form::X87(operation))
    }

    /// The test of an `fcmp` of scalars.
    pub(super) fn scalar_float_test(&mut self, data: &InstData) -> Test {
        let (mut a, mut b, mut condition) = (data.operand(0), data.operand(1), data.float_condition());
        if is_reversed(condition) {
            (a, b, condition) = (b, a, condition.swapped());
        }
        let (ty, a, b) = (self.function.type_of(a), self.reg(a), self.float_source(b));
        self.float_test(ty, a, condition, b)
    }

    /// Compares two floats by a condition that is not "less", "less or equal" or their negation.
    pub(super) fn float_test(&mut self, ty: Type, a: VReg, condition: FloatCondition, b: Source) -> Test {
        use FloatCondition::*;
        let is_equality = matches!(condition, Equal | NotEqual);
        let draft = if ty == F80 {
            self.x87(if is_equality { X87::Equality } else { X87::Compare }).read(a).read(b.base)
        } else {
            let form = if is_equality { Form::FloatEquality } else { Form::Vector(Layout::Unary) };
            Draft::new(form, opcode::UCOMISS.packed(ty == F64)).read(a).rm(b)
        };
        let condition = match condition {
            Equal => Condition::Equal,
            NotEqual => Condition::NotEqual,
            Greater => Condition::Above,
            NotGreater => Condition::BelowEqual,
            GreaterOrEqual => Condition::AboveEqual,
            NotGreaterOrEqual => Condition::Below,
            Ordered => Condition::NoParity,
            Unordered => Condition::Parity,
            Less | NotLess | LessOrEqual | NotLessOrEqual => unreachable!("the caller swaps the operands"),
        };
        Test { draft, condition }
    }

    /// All ones in each lane where an `fcmp` holds.
    pub(super) fn float_mask(&mut self, data: &InstData) -> VReg {
        let (predicate, swaps) = predicate_of(data.float_condition());
        let (a, b) = (data.operand(swaps.into()), data.operand((!swaps).into()));
        let ty = self.function.type_of(a);
        let (a, b, to) = (self.reg(a), self.float_source(b), self.fresh(kind_of(ty)));
        self.emit_lanewise(
            Draft::vector(Layout::Binary, for_type(opcode::CMPPS, ty)).tied(to, a).rm(b).immediate(predicate),
        );
        to
    }

    /// Selects between floats without a branch, if the condition compares floats of their type.
    pub(super) fn select_by_mask(&mut self, data: &InstData, ty: Type) -> Option<VReg> {
        let compare = self.deferred_as(data.operand(0), Opcode::FloatCompare)?;
        let compared = (compare.operand(0), compare.operand(1));
        if self.function.type_of(compared.0) != ty {
            return None;
        }
        let (mut condition, mut arms) = (compare.float_condition(), (data.operand(1), data.operand(2)));
        if matches!(condition, FloatCondition::NotLess | FloatCondition::NotGreater) {
            (condition, arms) = (condition.inverse(), (arms.1, arms.0));
        }
        if arms == (compared.1, compared.0) {
            condition = condition.swapped();
        }
        let (if_true, if_false) = (self.reg(arms.0), self.reg(arms.1));
        // `minsd a, b` is exactly `a < b ? a : b`, also for zeros and NaNs.
        if matches!(condition, FloatCondition::Less | FloatCondition::Greater)
            && (arms == compared || arms == (compared.1, compared.0))
        {
            let opcode = if condition == FloatCondition::Less { opcode::MINPS } else { opcode::MAXPS };
            let to = self.fresh(Kind::Float);
            self.emit_lanewise(Draft::vector(Layout::Binary, for_type(opcode, ty)).tied(to, if_true).rm(if_false));
            return Some(to);
        }
        let (mask, if_true, if_false) =
            (self.float_mask(compare), self.reg(data.operand(1)), self.reg(data.operand(2)));
        let (kept, other) = (self.packed(opcode::ANDPS, if_true, mask), self.packed(opcode::ANDNPS, mask, if_false));
        Some(self.packed(opcode::ORPS, other, kept))
    }
}

/// The form of a packed-single opcode for a float or a vector of floats.
fn for_type(opcode: opcode::Opcode, ty: Type) -> opcode::Opcode {
    if ty.is_vector() { opcode.packed(ty.lane() == F64) } else { opcode.scalar(ty == F64) }
}
