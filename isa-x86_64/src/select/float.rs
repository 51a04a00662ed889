//! Rules for floating-point arithmetic and comparison.
//!
//! `f32` and `f64` use SSE. An `f80` rests in a vector register and visits the x87 stack for one operation at a
//! time, so that stack is empty between instructions and the allocators need not know of it.

use super::Selector;
use super::build::{Draft, Source, Test};
use super::vector::lanewise::{Input, Lanewise, length_of};
use super::vector::{extreme_of, opcodes::lane_size};
use crate::encode::{Condition, Length, Size, opcode};
use crate::inst::{Anchor, Form, Layout, Place, X87};
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Operand, Sink, VReg, kind_of};
use luffer_ir::family::{FloatBinary, FloatExtreme, FloatSign, FloatUnary, Fused, Rounding};
use luffer_ir::{F64, F80, FloatCondition, InstData, Opcode, Type, Value};

/// The predicate of `cmpps` for a condition, and whether the operands change places.
pub(super) fn predicate_of(condition: FloatCondition) -> (u32, bool) {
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

impl FloatRules for Selector<'_, '_> {
    fn float_binary(&mut self, operation: FloatBinary, data: &InstData, result: Value) -> VReg {
        let ty = self.function.type_of(result);
        if data.freedom().fuse
            && matches!(operation, FloatBinary::FloatAdd | FloatBinary::FloatSub)
            && let Some(fused) = self.sum_with_product(data, ty)
        {
            return fused;
        }
        if ty.is_vector() {
            return self.single_instruction(data);
        }
        let (a, b) = self.commuted(data);
        let (a, b) = (self.reg(a), self.float_source(b));
        let to = self.result(result);
        self.float_arithmetic(to, operation, ty, a, b)
    }

    fn float_unary(&mut self, operation: FloatUnary, data: &InstData, result: Value) -> VReg {
        let opcode = match operation {
            FloatUnary::Sqrt => opcode::SQRTPS,
        };
        match self.function.type_of(result) {
            ty if ty.is_vector() => self.single_instruction(data),
            ty => self.make(Lanewise::low_lane(for_type(opcode, ty), data.operand(0))),
        }
    }

    fn float_sign(&mut self, operation: FloatSign, data: &InstData, ty: Type) -> VReg {
        let a = self.reg(data.operand(0));
        match operation {
            FloatSign::FloatNeg => self.with_signs(opcode::XORPS, ty, a, false),
            FloatSign::FloatAbs => self.with_signs(opcode::ANDPS, ty, a, true),
            FloatSign::CopySign => {
                let b = self.reg(data.operand(1));
                let magnitude = self.with_signs(opcode::ANDPS, ty, a, true);
                let sign = self.with_signs(opcode::ANDPS, ty, b, false);
                self.make(Lanewise::binary(opcode::ORPS, length_of(ty), magnitude, sign).giving(kind_of(ty)))
            }
        }
    }

    fn rounding(&mut self, operation: Rounding, data: &InstData) -> VReg {
        self.round(operation, data.operand(0))
    }

    fn float_extreme(&mut self, operation: FloatExtreme, data: &InstData) -> VReg {
        self.float_extreme_of(operation, data)
    }

    fn fused(&mut self, operation: Fused, data: &InstData) -> VReg {
        match operation {
            Fused::FusedMulAdd => self.fused_multiply_add(data),
        }
    }
}

impl Selector<'_, '_> {
    /// Combines a float or its lanes with a mask of the sign bits, or if `inverted` of all the others.
    fn with_signs(&mut self, opcode: opcode::Opcode, ty: Type, a: VReg, inverted: bool) -> VReg {
        let (bytes, top) = (ty.lane().bits().next_power_of_two() as usize / 8, ty.lane().bits() as usize / 8 - 1);
        let mask = Input::from_fn(|byte| if byte % bytes == top { 0x80 } else { 0 } ^ if inverted { 0xff } else { 0 });
        self.make(
            Lanewise::binary(opcode.packed(ty.lane() == F64 && ty.is_vector()), length_of(ty), a, mask)
                .giving(kind_of(ty)),
        )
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

    /// Selects between floats without a branch, if the condition compares floats of their type.
    pub(super) fn select_by_mask(&mut self, data: &InstData, ty: Type) -> Option<VReg> {
        let compare = self.deferred_as(data.operand(0), Opcode::FloatCompare)?;
        if self.function.type_of(compare.operand(0)) != ty {
            return None;
        }
        if let Some((opcode, a, b)) = extreme_of(self.function, data) {
            return Some(self.make(Lanewise::binary(for_type(opcode, ty), Length::Xmm, a, b).giving(Kind::Float)));
        }
        let (a, b, has_masks) = (compare.operand(0).into(), compare.operand(1).into(), self.features.has_avx512());
        let (if_true, if_false) = (self.reg(data.operand(1)), self.reg(data.operand(2)));
        let mask = self.make(self.float_comparison(compare.float_condition(), ty, a, b, has_masks));
        if has_masks {
            return Some(self.blend_by(mask, lane_size(ty), Length::Xmm, if_true.into(), if_false.into()));
        }
        let (kept, other) = (self.packed(opcode::ANDPS, if_true, mask), self.packed(opcode::ANDNPS, mask, if_false));
        Some(self.packed(opcode::ORPS, other, kept))
    }
}

/// The form of a packed-single opcode for a float or a vector of floats.
pub(super) fn for_type(opcode: opcode::Opcode, ty: Type) -> opcode::Opcode {
    if ty.is_vector() { opcode.packed(ty.lane() == F64) } else { opcode.scalar(ty == F64) }
}
