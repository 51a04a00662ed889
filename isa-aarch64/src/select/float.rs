//! Rules for arithmetic and comparison of floats.

use super::Selector;
use super::build::{Draft, Test};
use crate::encode::Condition;
use crate::encode::opcode::*;
use luffer_codegen::select::*;
use luffer_codegen::{Kind, VReg};
use luffer_ir::evaluate::float_value;
use luffer_ir::family::{FloatBinary, FloatExtreme, FloatSign, FloatUnary, Fused, Rounding};
use luffer_ir::{F64, FloatCondition, Function, InstData, Opcode, Type, Value};

/// After `fcmp`, unordered operands set C and V.
fn condition_of(condition: FloatCondition) -> Condition {
    match condition {
        FloatCondition::Equal => Condition::EQ,
        FloatCondition::NotEqual => Condition::NE,
        FloatCondition::Less => Condition::MI,
        FloatCondition::NotLess => Condition::PL,
        FloatCondition::Greater => Condition::GT,
        FloatCondition::NotGreater => Condition::LE,
        FloatCondition::LessOrEqual => Condition::LS,
        FloatCondition::NotLessOrEqual => Condition::HI,
        FloatCondition::GreaterOrEqual => Condition::GE,
        FloatCondition::NotGreaterOrEqual => Condition::LT,
        FloatCondition::Ordered => Condition::VC,
        FloatCondition::Unordered => Condition::VS,
    }
}

impl Test {
    pub fn floats(ty: Type, a: VReg, condition: FloatCondition, b: VReg) -> Test {
        Test::new(Draft::flags(typed(FCMP, ty)).n(a).m(b), condition_of(condition))
    }
}

impl FloatRules for Selector<'_, '_> {
    fn float_binary(&mut self, operation: FloatBinary, data: &InstData, result: Value) -> VReg {
        if self.function.type_of(data.operand(0)).is_vector() {
            return self.float_lanes(data);
        }
        let opcode = match operation {
            FloatBinary::FloatAdd => FADD,
            FloatBinary::FloatSub => FSUB,
            FloatBinary::FloatMul => FMUL,
            FloatBinary::FloatDiv => FDIV,
        };
        let product = |index| Some((index, self.deferred_as(data.operand(index), Opcode::FloatMul)?));
        let fuses = data.freedom().fuse && (opcode == FADD || opcode == FSUB);
        let draft = match product(1).or_else(|| product(0)).filter(|_| fuses) {
            Some((index, product)) => {
                let fused = [FNMSUB, FMADD | SUBTRACTS_PRODUCT][index];
                let [a, b, addend] =
                    [product.operand(0), product.operand(1), data.operand(1 - index)].map(|it| self.reg(it));
                Draft::new(if opcode == FADD { FMADD } else { fused }).n(a).m(b).a(addend)
            }
            None => Draft::new(opcode).n(self.reg(data.operand(0))).m(self.reg(data.operand(1))),
        };
        let to = self.result(result);
        self.compute_float(to, self.function.type_of(result), draft)
    }

    fn float_unary(&mut self, operation: FloatUnary, data: &InstData, result: Value) -> VReg {
        if self.function.type_of(data.operand(0)).is_vector() {
            return self.float_lanes(data);
        }
        let opcode = match operation {
            FloatUnary::Sqrt => FSQRT,
        };
        let (a, to) = (self.reg(data.operand(0)), self.result(result));
        self.compute_float(to, self.function.type_of(result), Draft::new(opcode).n(a))
    }

    fn float_sign(&mut self, operation: FloatSign, data: &InstData, ty: Type) -> VReg {
        if self.function.type_of(data.operand(0)).is_vector() {
            return self.float_lanes(data);
        }
        let a = self.reg(data.operand(0));
        let opcode = match operation {
            FloatSign::FloatNeg => FNEG,
            FloatSign::FloatAbs => FABS,
            FloatSign::CopySign => {
                let (b, sign) = (self.reg(data.operand(1)), self.float_bits(ty == F64, 1 << (ty.bits() - 1)));
                let to = self.fresh(Kind::Float);
                self.emit(Draft::new(BIT).tied(to, a).n(b).m(sign));
                return to;
            }
        };
        self.compute_float(FRESH, ty, Draft::new(opcode).n(a))
    }

    fn rounding(&mut self, operation: Rounding, data: &InstData) -> VReg {
        if self.function.type_of(data.operand(0)).is_vector() {
            return self.float_lanes(data);
        }
        let opcode = match operation {
            Rounding::Floor => FRINTM,
            Rounding::Ceiling => FRINTP,
            Rounding::RoundTowardZero => FRINTZ,
            Rounding::RoundToEven => FRINTI,
        };
        let a = self.reg(data.operand(0));
        self.compute_float(FRESH, self.function.type_of(data.operand(0)), Draft::new(opcode).n(a))
    }

    fn float_extreme(&mut self, operation: FloatExtreme, data: &InstData) -> VReg {
        if self.function.type_of(data.operand(0)).is_vector() {
            return self.float_lanes(data);
        }
        let (opcode, prefers_numbers) = match operation {
            FloatExtreme::FloatMin => (FMIN, false),
            FloatExtreme::FloatMax => (FMAX, false),
            FloatExtreme::FloatMinNumber => (FMINNM, true),
            FloatExtreme::FloatMaxNumber => (FMAXNM, true),
        };
        let ty = self.function.type_of(data.operand(0));
        // A number wins only against a quiet NaN, which is what any NaN gives against itself.
        let [a, b] = [0, 1].map(|index| match self.reg(data.operand(index)) {
            a if prefers_numbers && may_signal(self.function, data.operand(index)) => {
                self.compute_float(FRESH, ty, Draft::new(opcode).n(a).m(a))
            }
            a => a,
        });
        self.compute_float(FRESH, ty, Draft::new(opcode).n(a).m(b))
    }

    fn fused(&mut self, operation: Fused, data: &InstData) -> VReg {
        if self.function.type_of(data.operand(0)).is_vector() {
            return self.float_lanes(data);
        }
        let opcode = match operation {
            Fused::FusedMulAdd => FMADD,
        };
        let [a, b, addend] = [0, 1, 2].map(|index| self.reg(data.operand(index)));
        self.compute_float(FRESH, self.function.type_of(data.operand(0)), Draft::new(opcode).n(a).m(b).a(addend))
    }
}

/// Whether a float may be a signalling NaN. No arithmetic gives one.
pub(super) fn may_signal(function: &Function, value: Value) -> bool {
    use luffer_ir::Family::*;
    match (function.defining_inst(value), function.uniform_constant(value)) {
        (Some(inst), _) => {
            !matches!(function.opcode(inst).family(), FloatBinary(_) | FloatUnary(_) | Fused(_) | FloatExtreme(_))
        }
        (None, bits) => bits.is_none_or(|bits| float_value(function.type_of(value).lane(), bits).is_nan()),
    }
}

impl Selector<'_, '_> {
    /// Defines an `f32` or `f64` by an opcode that has no type yet.
    pub(super) fn compute_float(&mut self, to: VReg, ty: Type, mut draft: Draft) -> VReg {
        debug_assert!(!ty.is_vector());
        draft.inst.word = typed(draft.inst.word, ty);
        self.compute_in(to, Kind::Float, draft)
    }

    pub(super) fn float_test(&mut self, data: &InstData) -> Test {
        let (ty, condition) = (self.function.type_of(data.operand(0)), data.float_condition());
        let (a, b) = (self.reg(data.operand(0)), data.operand(1));
        if self.function.constant_bits(b) == Some(0) {
            return Test::new(Draft::flags(typed(FCMP_ZERO, ty)).n(a), condition_of(condition));
        }
        Test::floats(ty, a, condition, self.reg(b))
    }
}
