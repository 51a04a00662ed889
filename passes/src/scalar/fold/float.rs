//! Rules for floats. Each is exact: no result changes, but for the unspecified sign and payload of a NaN.

use super::{Folded, Folder, binary, unary};
use luffer_ir::Opcode::*;
use luffer_ir::evaluate::{float_bits, float_value};
use luffer_ir::{F32, F64, InstData, Type, Value};

impl Folder<'_> {
    pub(super) fn float(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let x = data.operand(0);
        let inner = self.shape(x);
        let (from, source) = (self.function.type_of(x), self.function.type_of(inner.a));
        match (data.opcode, inner.op) {
            (FloatAdd | FloatSub | FloatMul | FloatDiv, _) => self.float_arithmetic(data, ty),
            // -(-a) = a
            (FloatNeg, FloatNeg) => rule!(inner.a),
            // |-a| = ||a|| = |a|
            (FloatAbs, FloatNeg | FloatAbs) => rule!(unary(FloatAbs, inner.a)),
            // Widening is exact, so narrowing again gives the start.
            (FloatConvert, FloatConvert) if source == ty && source.bits() < from.bits() => rule!(inner.a),
            // So is a comparison of widened floats that of the narrow ones.
            (FloatCompare, FloatConvert)
                if (source, from) == (F32, F64)
                    && let Some(y) = self.as_single(data.operand(1)) =>
            {
                rule!(InstData::float_compare(data.float_condition(), inner.a, y))
            }
            // One operation on singles, done in double and rounded back, is that operation in single.
            (FloatConvert, FloatAdd | FloatSub | FloatMul | FloatDiv)
                if (from, ty) == (F64, F32)
                    && let (Some(a), Some(b)) = (self.as_single(inner.a), self.as_single(inner.b)) =>
            {
                rule!(binary(inner.op, a, b))
            }
            // The same for one operand.
            (FloatConvert, Sqrt | FloatAbs | FloatNeg)
                if (from, ty) == (F64, F32)
                    && let Some(a) = self.as_single(inner.a) =>
            {
                rule!(unary(inner.op, a))
            }
            // uitof(x) = sitof(x), if x is not negative
            (UnsignedToFloat, _) if from.bits() <= 64 && self.is_non_negative(x) => rule!(unary(SignedToFloat, x)),
            _ => None,
        }
    }

    fn float_arithmetic(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let (x, y) = (data.operand(0), data.operand(1));
        let right = self.shape(y);
        let bits = self.function.unsigned_constant(y).filter(|_| matches!(ty, F32 | F64));
        match (data.opcode, bits.map(|bits| float_value(ty, bits.into()))) {
            // x + -a = x - a, and x - -a = x + a
            (FloatAdd | FloatSub, _) if right.op == FloatNeg => {
                rule!(binary(if data.opcode == FloatAdd { FloatSub } else { FloatAdd }, x, right.a))
            }
            // x * 1 = x / 1 = x
            (FloatMul | FloatDiv, Some(1.0)) => rule!(x),
            // x - 0 = x + -0 = x
            (FloatAdd | FloatSub, Some(k)) if k == 0.0 && k.is_sign_negative() == (data.opcode == FloatAdd) => rule!(x),
            // x * 2 = x + x
            (FloatMul, Some(2.0)) => rule!(binary(FloatAdd, x, x)),
            // x / 2^n = x * 2^-n, where both are normal in either type
            (FloatDiv, Some(k)) if k.to_bits() << 12 == 0 && (1e-30..1e30).contains(&k.abs()) => {
                rule!(binary(FloatMul, x, self.function.constant(ty, float_bits(ty, 1.0 / k))))
            }
            _ => None,
        }
    }

    /// The `f32` that an `f64` is exactly.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        if let Some(number) = self.function.unsigned_constant(value).map(f64::from_bits) {
            let single = number as f32;
            return (f64::from(single) == number).then(|| self.function.constant(F32, single.to_bits().into()));
        }
        let shape = self.shape(value);
        (shape.op == FloatConvert && self.function.type_of(shape.a) == F32).then_some(shape.a)
    }
}
