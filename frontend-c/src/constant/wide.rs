//! Constants of the `_BitInt` types that are wider than 128 bits, and integers at any place in an object's bytes.

use num_bigint::{BigInt, Sign};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use super::Value;
use crate::ast::{BinaryOp, UnaryOp};
use crate::types::{Type, Types};

/// The number that the low bits of another stand for.
pub(super) fn wrapped(number: BigInt, width: u32, is_signed: bool) -> BigInt {
    let modulus = BigInt::from(1) << width;
    let low: BigInt = number & (&modulus - 1);
    if is_signed && low.bit(u64::from(width) - 1) { low - modulus } else { low }
}

/// The bytes of a number in two's complement, lowest first.
pub(super) fn bytes_of(number: &BigInt, size: u64) -> Vec<u8> {
    let mut bytes = number.to_signed_bytes_le();
    bytes.resize(size as usize, if number.sign() == Sign::Minus { 0xff } else { 0 });
    bytes
}

impl Types {
    /// A number, converted to an integer or pointer type that is not `bool`.
    pub(super) fn integer_of(&self, ty: Type, number: BigInt) -> Value {
        if self.is_wide(ty) {
            return Value::Wide(wrapped(number, self.bits(ty), self.is_signed(ty)));
        }
        let bits = bytes_of(&number, 16).iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
        Value::Number(self.truncate(ty, bits))
    }

    /// The whole part of a real number, if it has one.
    pub(super) fn whole_part(&self, ty: Type, bits: u128) -> Option<BigInt> {
        if !self.is_float(ty) {
            return Some(if self.is_signed(ty) { self.integer_value(ty, bits).into() } else { bits.into() });
        }
        let quad = Quad::from_bits(self.fold_conversion(ty, Type::FLOAT128, bits)?);
        let scale = quad.is_finite().then(|| quad.ilogb().max(Quad::PRECISION as i32) - Quad::PRECISION as i32)?;
        Some(BigInt::from(quad.scalbn(-scale).to_i128(128).value) << scale)
    }

    /// The top bits are rounded to odd, so that rounding them again gives what rounding the whole would.
    pub(super) fn float_of(&self, ty: Type, number: &BigInt) -> Option<u128> {
        let scale = number.bits().saturating_sub(126);
        let is_inexact = number.trailing_zeros().is_some_and(|zeros| zeros < scale);
        let top = i128::try_from(number >> scale).ok()? | i128::from(is_inexact);
        let rounded = self.fold_conversion(ty, Type::FLOAT128, self.fold_conversion(Type::INT128, ty, top as u128)?)?;
        self.fold_conversion(Type::FLOAT128, ty, Quad::from_bits(rounded).scalbn(scale as i32).to_bits())
    }

    pub(super) fn fold_wide_unary(&self, op: UnaryOp, ty: Type, number: BigInt) -> Value {
        self.integer_of(ty, if op == UnaryOp::Negate { -number } else { !number })
    }

    pub(super) fn fold_wide(&self, op: BinaryOp, ty: Type, a: BigInt, b: BigInt) -> Option<Value> {
        use BinaryOp::*;
        let count = u32::try_from(&b).ok().filter(|&count| count < self.bits(ty));
        let boolean = |truth: bool| Some(Value::Number(truth.into()));
        let result = match op {
            Divide | Remainder if b.sign() == Sign::NoSign => return None,
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Remainder => a % b,
            ShiftLeft => a << count?,
            ShiftRight => a >> count?,
            BitAnd => a & b,
            BitOr => a | b,
            BitXor => a ^ b,
            Equal => return boolean(a == b),
            NotEqual => return boolean(a != b),
            Less => return boolean(a < b),
            LessEqual => return boolean(a <= b),
            Greater => return boolean(a > b),
            GreaterEqual => return boolean(a >= b),
        };
        Some(self.integer_of(ty, result))
    }
}
