//! Rules for floats. Each is exact: no result changes, but for the unspecified sign and payload of a NaN.
//!
//! Arithmetic makes a signalling NaN quiet. So an operation that does nothing else goes only if its operand is quiet
//! already, or if its user does the same.

use super::{Folded, Folder, binary, unary};
use crate::analysis::outcomes;
use luffer_ir::Opcode::*;
use luffer_ir::evaluate::{float_bits, float_value};
use luffer_ir::{BOOL, F32, F64, FloatCondition, InstData, Opcode, Type, Value};

/// Whether `x op k` is `x` for every number.
fn is_neutral(op: Opcode, k: f64) -> bool {
    match op {
        FloatMul | FloatDiv => k == 1.0,
        FloatAdd | FloatSub => k == 0.0 && k.is_sign_negative() == (op == FloatAdd),
        _ => false,
    }
}

impl Folder<'_> {
    pub(super) fn float(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let x = data.operand(0);
        let inner = self.shape(x);
        let (from, source) = (self.function.type_of(x), self.function.type_of(inner.a));
        match (data.opcode, inner.op) {
            // (a * 1) op y = a op y, and so on
            (FloatAdd | FloatSub | FloatMul | FloatDiv | FloatCompare, _)
                if let Some((side, a)) =
                    (0..2).find_map(|side| Some((side, self.only_quieted(data.operand(side))?))) =>
            {
                let mut data = *data;
                data.set_operand(side, a);
                rule!(data)
            }
            (FloatAdd | FloatSub | FloatMul | FloatDiv, _) => match self.float_arithmetic(data, ty)? {
                Folded::Inst(simpler) => Some(simpler.with_freedom(data.freedom()).into()),
                value => Some(value),
            },
            // A comparison with a NaN is unordered.
            (FloatCompare, _)
                if [x, data.operand(1)].iter().any(|&value| self.number(value).is_some_and(f64::is_nan)) =>
            {
                rule!(self.function.constant(BOOL, data.float_condition().holds(None).into()))
            }
            // |a| < 0 is false
            (FloatCompare, Some(FloatAbs))
                if matches!(data.float_condition(), FloatCondition::Less | FloatCondition::NotLess)
                    && self.number(data.operand(1)) == Some(0.0) =>
            {
                rule!(self.function.constant(BOOL, data.float_condition().holds(None).into()))
            }
            // -(-a) = a
            (FloatNeg, Some(FloatNeg)) => rule!(inner.a),
            // |-a| = ||a|| = |a|
            (FloatAbs, Some(FloatNeg | FloatAbs)) => rule!(unary(FloatAbs, inner.a)),
            // Widening is exact, so narrowing again gives the start.
            (FloatConvert, Some(FloatConvert))
                if source == ty && source.bits() < from.bits() && self.is_quiet(inner.a) =>
            {
                rule!(inner.a)
            }
            // So is a comparison of widened floats that of the narrow ones.
            (FloatCompare, Some(FloatConvert))
                if (source, from) == (F32, F64)
                    && let Some(y) = self.as_single(data.operand(1)) =>
            {
                rule!(InstData::float_compare(data.float_condition(), inner.a, y))
            }
            // One operation on singles, done in double and rounded back, is that operation in single.
            (FloatConvert, Some(FloatAdd | FloatSub) | Some(FloatMul | FloatDiv))
                if (from, ty) == (F64, F32)
                    && let (Some(a), Some(b)) = (self.as_single(inner.a), self.as_single(inner.b)) =>
            {
                rule!(binary(inner.op?, a, b))
            }
            // The same for one operand.
            (FloatConvert, Some(Sqrt | FloatAbs | FloatNeg))
                if (from, ty) == (F64, F32)
                    && let Some(a) = self.as_single(inner.a)
                    && (inner.op == Some(Sqrt) || self.is_quiet(a)) =>
            {
                rule!(unary(inner.op?, a))
            }
            // uitof(x) = sitof(x), if x is not negative
            (UnsignedToFloat, _) if from.bits() <= 64 && self.is_non_negative(x) => rule!(unary(SignedToFloat, x)),
            _ => None,
        }
    }

    pub(super) fn round(&mut self, op: Opcode, x: Value, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        match inner.op? {
            // A whole number stays as it is.
            Floor | Ceiling | RoundTowardZero | RoundToEven | SignedToFloat | UnsignedToFloat => rule!(x),
            // A single rounds to a single.
            FloatConvert if (self.function.type_of(inner.a), ty) == (F32, F64) => {
                rule!(unary(FloatConvert, self.emit(unary(op, inner.a), F32)))
            }
            _ => None,
        }
    }

    fn float_arithmetic(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let (x, y) = (data.operand(0), data.operand(1));
        let right = self.shape(y);
        let bits = self.function.unsigned_constant(y).filter(|_| matches!(ty, F32 | F64));
        match (data.opcode, bits.map(|bits| float_value(ty, bits.into()))) {
            // x + -a = x - a, and x - -a = x + a
            (FloatAdd | FloatSub, _) if right.op == Some(FloatNeg) => {
                rule!(binary(if data.opcode == FloatAdd { FloatSub } else { FloatAdd }, x, right.a))
            }
            // x + a * -1 = x - a, and x - a * -1 = x + a
            (FloatAdd | FloatSub, _) if right.op == Some(FloatMul) && self.number(right.b) == Some(-1.0) => {
                rule!(binary(if data.opcode == FloatAdd { FloatSub } else { FloatAdd }, x, right.a))
            }
            // x * 1 = x / 1 = x - 0 = x + -0 = x
            (opcode, Some(k)) if is_neutral(opcode, k) && self.is_quiet(x) => rule!(x),
            // x * 2 = x + x
            (FloatMul, Some(2.0)) => rule!(binary(FloatAdd, x, x)),
            // x / 2^n = x * 2^-n, where both are normal in either type
            (FloatDiv, Some(k)) if k.to_bits() << 12 == 0 && (1e-30..1e30).contains(&k.abs()) => {
                rule!(binary(FloatMul, x, self.function.constant(ty, float_bits(ty, 1.0 / k))))
            }
            _ => None,
        }
    }

    /// Whether a value is never a signalling NaN.
    fn is_quiet(&self, value: Value) -> bool {
        let Some(inst) = self.function.defining_inst(value) else { return false };
        match self.function.opcode(inst) {
            FloatAdd | FloatSub | FloatMul | FloatDiv | Sqrt | FloatConvert | SignedToFloat | UnsignedToFloat => true,
            Floor | Ceiling | RoundTowardZero | RoundToEven | FusedMulAdd => true,
            // The C library's rounding is arithmetic too, and a call of it on a widened `f32` is narrowed to this.
            Call => self.function.direct_callee(inst).is_some_and(|callee| {
                self.context.module.symbol(callee).name() == "roundf"
                    && !self.context.module.symbol(callee).is_defined()
                    && !self.context.attributes(self.function.symbol).no_builtins
            }),
            _ => false,
        }
    }

    /// The operand of an operation that only makes a NaN quiet.
    fn only_quieted(&self, value: Value) -> Option<Value> {
        let shape = self.shape(value);
        is_neutral(shape.op?, self.number(shape.b)?).then_some(shape.a)
    }

    /// The value of an `f32` or `f64` constant.
    fn number(&self, value: Value) -> Option<f64> {
        let ty = Some(self.function.type_of(value)).filter(|ty| matches!(*ty, F32 | F64))?;
        Some(float_value(ty, self.function.constant_bits(value)?))
    }

    /// The `and` or `or` of two comparisons of the same floats.
    pub(super) fn joined_floats(&mut self, op: Opcode, x: Value, y: Value) -> Option<Folded> {
        let left =
            Some(self.shape(x)).filter(|left| left.op == Some(FloatCompare) && self.function.type_of(x) == BOOL)?;
        let right =
            Some(self.shape(y)).filter(|right| right.op == Some(FloatCompare) && !self.raises_flag(FloatCompare))?;
        let [first, second] = [left.detail, right.detail].map(|detail| FloatCondition::ALL[usize::from(detail)]);
        let second = match (right.a, right.b) {
            operands if operands == (left.a, left.b) => outcomes(second),
            operands if operands == (left.b, left.a) => outcomes(second.swapped()),
            _ => return None,
        };
        let joined = if op == And { outcomes(first) & second } else { outcomes(first) | second };
        let condition = FloatCondition::ALL.iter().find(|&&condition| outcomes(condition) == joined);
        // (a < b) & (a > b) is false, (a < b) | (a == b) = a <= b, and so on
        rule!(match joined {
            0 | 15 => Folded::from(self.function.constant(BOOL, (joined != 0).into())),
            _ => InstData::float_compare(*condition?, left.a, left.b).into(),
        })
    }

    /// The `f32` that an `f64` is exactly.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        if let Some(number) = self.function.unsigned_constant(value).map(f64::from_bits) {
            let single = number as f32;
            return (f64::from(single) == number).then(|| self.function.constant(F32, single.to_bits().into()));
        }
        let shape = self.shape(value);
        (shape.op == Some(FloatConvert) && self.function.type_of(shape.a) == F32).then_some(shape.a)
    }
}
