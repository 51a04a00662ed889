//! Signs, roundings and extremes of floats.

use super::writer::{Writer, sign_bit};
use crate::family::{FloatExtreme, FloatSign, Rounding};
use crate::{F32, FloatCondition, InstData, Opcode, Type, Value};
use Opcode::*;

impl Writer<'_> {
    /// It works on integers of the same width, which an `f80` has none of.
    pub(super) fn with_sign(&mut self, operation: FloatSign, a: Value, b: Value) -> Option<Value> {
        let (float, sign) = (self.type_of(a), sign_bit(self.type_of(a)));
        let integer = if float.is_vector() { float.comparison() } else { Type::int_with_bits(float.bits())? };
        let bits = self.cast(a, integer);
        let changed = match operation {
            FloatSign::FloatNeg => self.apply_constant(Xor, bits, sign),
            FloatSign::FloatAbs => self.apply_constant(And, bits, !sign),
            FloatSign::CopySign => {
                let other = self.cast(b, integer);
                let (magnitude, sign) = (self.apply_constant(And, bits, !sign), self.apply_constant(And, other, sign));
                self.apply(Or, magnitude, sign)
            }
        };
        Some(self.cast(changed, float))
    }

    /// Does a scalar operation on vectors, whose masks make choices with no branch.
    pub(super) fn in_one_lane(&mut self, data: &InstData) -> Value {
        let ty = Type::vector_of(self.type_of(data.operand(0))).expect("it is an `f32` or an `f64`");
        let mut on_vectors = *data;
        for index in 0..data.opcode.operand_count().into() {
            on_vectors.set_operand(index, self.cursor.unary(Splat, data.operand(index), ty));
        }
        let vector = self.cursor.value(on_vectors, ty);
        self.extract(vector, 0)
    }

    /// The sum with a power of two so large that it has no room for a fraction is rounded. Whichever way the processor
    /// has been told to round, one step then corrects that to a floor or a ceiling.
    pub(super) fn round(&mut self, operation: Rounding, a: Value) -> Value {
        let fraction_bits = if self.type_of(a).lane() == F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 1;
        let (magnitude, large) = (self.apply_one(FloatAbs, a), self.float_like(a, (1u64 << fraction_bits) as f64));
        let sign = self.bitwise(Xor, a, magnitude);
        // What is that large already, or a NaN, only has zero added.
        let may_have_fraction = self.compare_floats(FloatCondition::Less, magnitude, large);
        let mut addend = self.bitwise(And, large, may_have_fraction);
        let is_symmetric = operation == Rounding::RoundTowardZero;
        if !is_symmetric {
            addend = self.bitwise(Or, addend, sign);
        }
        let exact = if is_symmetric { magnitude } else { a };
        let sum = self.apply(FloatAdd, exact, addend);
        let near = self.apply(FloatSub, sum, addend);
        let whole = match operation {
            Rounding::Floor | Rounding::RoundTowardZero => self.step_if_less(FloatSub, near, [exact, near]),
            Rounding::Ceiling => self.step_if_less(FloatAdd, near, [near, exact]),
            Rounding::RoundToEven => near,
        };
        // A zero may have come out with either sign.
        let unsigned = self.apply_one(FloatAbs, whole);
        self.bitwise(Or, unsigned, sign)
    }

    /// Adds or subtracts one where `left < right`.
    fn step_if_less(&mut self, opcode: Opcode, value: Value, [left, right]: [Value; 2]) -> Value {
        let (one, is_less) = (self.float_like(value, 1.0), self.compare_floats(FloatCondition::Less, left, right));
        let step = self.bitwise(And, one, is_less);
        self.apply(opcode, value, step)
    }

    /// `a` where the condition holds, and else `b`: so `b` if they are equal, or if either is a NaN.
    pub(super) fn first_if(&mut self, condition: FloatCondition, a: Value, b: Value) -> Value {
        let holds = self.compare_floats(condition, a, b);
        self.choose(holds, a, b)
    }

    /// Choosing both ways round gives the same number twice, or both zeros, whose signs then combine.
    pub(super) fn float_extreme(&mut self, operation: FloatExtreme, a: Value, b: Value) -> Value {
        let (wins, combine) = match operation {
            FloatExtreme::FloatMin | FloatExtreme::FloatMinNumber => (FloatCondition::Less, Or),
            FloatExtreme::FloatMax | FloatExtreme::FloatMaxNumber => (FloatCondition::Greater, And),
        };
        let (or_else_b, or_else_a) = (self.first_if(wins, a, b), self.first_if(wins, b, a));
        if matches!(operation, FloatExtreme::FloatMin | FloatExtreme::FloatMax) {
            let (number, nan) = (self.bitwise(combine, or_else_a, or_else_b), self.apply(FloatAdd, a, b));
            let is_unordered = self.compare_floats(FloatCondition::Unordered, a, b);
            return self.choose(is_unordered, nan, number);
        }
        // A NaN in `b` is made what does not change the other operand of `combine`.
        let (test, silence) =
            if combine == Or { (FloatCondition::Ordered, And) } else { (FloatCondition::Unordered, Or) };
        let mask = self.compare_floats(test, b, b);
        let or_else_nothing = self.bitwise(silence, or_else_b, mask);
        let number = self.bitwise(combine, or_else_a, or_else_nothing);
        let a_is_nan = self.compare_floats(FloatCondition::Unordered, a, a);
        // If both are NaNs, the result must be a quiet one.
        let one = self.float_like(b, 1.0);
        let quiet = self.apply(FloatMul, b, one);
        self.choose(a_is_nan, quiet, number)
    }
}
