//! Conversions of `_Float16`, whose values are their bits as an `i16`.
//!
//! They are written out, since not every system's runtime library has them, and they round in the current mode.

use luffer_ir::builder::Value;
use luffer_ir::{F32, FloatCondition, I16, I32};

use super::Lowering;
use super::expression::Operand;
use crate::ast::BinaryOp;
use crate::types::Type;

pub(super) const SIGN: u32 = 0x8000;
const INFINITY: u32 = 0x7c00;
const SMALLEST_NORMAL: u32 = 0x400;
/// How many more bits of fraction a `float` has.
const EXTRA_BITS: u32 = 13;
const FLOAT_INFINITY: u32 = f32::INFINITY.to_bits();
/// The smallest normal half as a `float`, and what must be added to the exponent of any.
const FLOAT_OF_SMALLEST: u32 = (1.0f32 / 16384.0).to_bits();
const REBIAS: u32 = FLOAT_OF_SMALLEST - (SMALLEST_NORMAL << EXTRA_BITS);

impl Lowering<'_, '_> {
    fn word(&self, bits: u32) -> Value {
        self.b.bits(I32, bits.into())
    }

    pub(super) fn half_to_float(&self, half: Value) -> Value {
        let (b, word) = (self.b, |bits| self.word(bits));
        let bits = b.convert_unsigned(half, I32);
        let magnitude = b.and(bits, word(SIGN - 1));
        let shifted = b.shift_left(magnitude, word(EXTRA_BITS));
        let subnormal = b.bitcast(b.mul(b.convert(magnitude, F32), b.float(F32, 0.5f64.powi(24))), I32);
        let finite = b.select(b.lt(magnitude, word(SMALLEST_NORMAL)), subnormal, b.add(shifted, word(REBIAS)));
        let special =
            b.select(b.eq(magnitude, word(INFINITY)), word(FLOAT_INFINITY), b.or(shifted, word(f32::NAN.to_bits())));
        let magnitude = b.select(b.lt(magnitude, word(INFINITY)), finite, special);
        b.bitcast(b.or(magnitude, b.shift_left(b.and(bits, word(SIGN)), word(16))), F32)
    }

    /// Converts any real number.
    pub(super) fn round_to_half(&self, operand: Operand) -> Value {
        let (b, word) = (self.b, |bits| self.word(bits));
        let bits = self.float_rounded_to_odd(operand);
        let (sign, magnitude) = (b.and(bits, word(SIGN << 16)), b.and(bits, word(!(SIGN << 16))));
        // Whatever is larger rounds as this does: to infinity, or toward zero to the largest half.
        let limit = word(65535f32.to_bits());
        let clamped = b.select(b.lt(magnitude, limit), magnitude, limit);
        let power = b.and(clamped, word(FLOAT_INFINITY));
        let power = b.select(b.lt(power, word(FLOAT_OF_SMALLEST)), word(FLOAT_OF_SMALLEST), power);
        // The last place of this addend is that of the half, so the sum is rounded there, and counts those places.
        let addend = b.or(b.add(power, word(EXTRA_BITS << 23)), sign);
        let [number, other] = [b.or(clamped, sign), addend].map(|bits| b.bitcast(bits, F32));
        let places = b.sub(b.bitcast(self.arithmetic(BinaryOp::Add, (number, Type::FLOAT), other), I32), addend);
        let finite = b.add(b.shift_right(b.sub(power, word(FLOAT_OF_SMALLEST)), word(EXTRA_BITS)), places);
        let payload = b.and(b.shift_right(magnitude, word(EXTRA_BITS)), word(SMALLEST_NORMAL - 1));
        let nan = b.or(payload, word(INFINITY | SMALLEST_NORMAL >> 1));
        let special = b.select(b.eq(magnitude, word(FLOAT_INFINITY)), word(INFINITY), nan);
        let magnitude = b.select(b.lt(magnitude, word(FLOAT_INFINITY)), finite, special);
        b.convert(b.or(magnitude, b.shift_right(sign, word(16))), I16)
    }

    /// The bits of a `float` whose last is set if the conversion is inexact, so that rounding it again does no harm.
    fn float_rounded_to_odd(&self, (value, ty): Operand) -> Value {
        let (b, float) = (self.b, self.convert((value, ty), Type::FLOAT));
        // An integer that a `float` cannot hold is far too large for a half.
        if !self.types.is_float(ty) || b.type_of(value) == F32 {
            return b.bitcast(float, I32);
        }
        let (exact, rounded) = (b.abs(value), b.abs(self.convert((float, Type::FLOAT), ty)));
        let [is_above, is_below] = [FloatCondition::Greater, FloatCondition::Less]
            .map(|condition| b.convert_unsigned(b.compare_float(condition, rounded, exact), I32));
        b.or(b.sub(b.bitcast(float, I32), is_above), b.or(is_above, is_below))
    }
}
