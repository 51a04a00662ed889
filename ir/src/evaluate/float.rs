//! Floating-point arithmetic and conversions, rounded to nearest with ties to even.

use super::{Fault, Outcome};
use crate::family::{FloatBinary, FloatExtreme, FloatSign, FloatUnary, Rounding, ToFloat, ToInteger};
use crate::{F32, F64, F80, Flags, Type};
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Sub};

/// The bits of `value`, rounded to the float type `ty`.
pub fn float_bits(ty: Type, value: f64) -> u128 {
    if ty == F64 { value.to_bits().into() } else { narrow(ty, widen(F64, value.to_bits().into())) }
}

/// The `f64` nearest to these bits of the float type `ty`.
pub fn float_value(ty: Type, bits: u128) -> f64 {
    f64::from_bits(if ty == F64 { bits } else { narrow(F64, widen(ty, bits)) } as u64)
}

/// Exact: every float type fits `f128`.
fn widen(ty: Type, bits: u128) -> Quad {
    match ty {
        F32 => Single::from_bits(bits).convert(&mut false).value,
        F64 => Double::from_bits(bits).convert(&mut false).value,
        F80 => Extended::from_bits(bits).convert(&mut false).value,
        _ => Quad::from_bits(bits),
    }
}

fn narrow(ty: Type, value: Quad) -> u128 {
    match ty {
        F32 => FloatConvert::<Single>::convert(value, &mut false).value.to_bits(),
        F64 => FloatConvert::<Double>::convert(value, &mut false).value.to_bits(),
        F80 => FloatConvert::<Extended>::convert(value, &mut false).value.to_bits(),
        _ => value.to_bits(),
    }
}

/// The host's NaNs are replaced, so that folding gives the same bits on every host.
fn single(result: f32) -> u128 {
    if result.is_nan() { Single::NAN.to_bits() } else { result.to_bits().into() }
}

fn double(result: f64) -> u128 {
    if result.is_nan() { Double::NAN.to_bits() } else { result.to_bits().into() }
}

pub(super) fn binary(operation: FloatBinary, ty: Type, a: u128, b: u128) -> u128 {
    fn apply<T, Result>(operation: FloatBinary, a: T, b: T) -> Result
    where
        T: Add<Output = Result> + Sub<Output = Result> + Mul<Output = Result> + Div<Output = Result>,
    {
        match operation {
            FloatBinary::FloatAdd => a + b,
            FloatBinary::FloatSub => a - b,
            FloatBinary::FloatMul => a * b,
            FloatBinary::FloatDiv => a / b,
        }
    }
    match ty {
        F32 => single(apply(operation, f32::from_bits(a as u32), f32::from_bits(b as u32))),
        F64 => double(apply(operation, f64::from_bits(a as u64), f64::from_bits(b as u64))),
        F80 => apply(operation, Extended::from_bits(a), Extended::from_bits(b)).value.to_bits(),
        _ => apply(operation, Quad::from_bits(a), Quad::from_bits(b)).value.to_bits(),
    }
}

pub(super) fn unary(operation: FloatUnary, ty: Type, a: u128) -> u128 {
    match operation {
        FloatUnary::Sqrt if ty == F32 => single(f32::from_bits(a as u32).sqrt()),
        FloatUnary::Sqrt => double(f64::from_bits(a as u64).sqrt()),
    }
}

/// An `f32` is exactly an `f64`, and so is what it rounds to.
pub(super) fn round(operation: Rounding, ty: Type, a: u128) -> u128 {
    let round = match operation {
        Rounding::Floor => f64::floor,
        Rounding::Ceiling => f64::ceil,
        Rounding::RoundTowardZero => f64::trunc,
        Rounding::RoundToEven => f64::round_ties_even,
    };
    if ty == F32 {
        single(round(f32::from_bits(a as u32).into()) as f32)
    } else {
        double(round(f64::from_bits(a as u64)))
    }
}

pub(super) fn extreme(operation: FloatExtreme, ty: Type, a: u128, b: u128) -> u128 {
    let (wanted, skips_nan) = match operation {
        FloatExtreme::FloatMin => (Ordering::Less, false),
        FloatExtreme::FloatMax => (Ordering::Greater, false),
        FloatExtreme::FloatMinNumber => (Ordering::Less, true),
        FloatExtreme::FloatMaxNumber => (Ordering::Greater, true),
    };
    let is_number = |bits: &u128| compare(ty, *bits, *bits).is_some();
    match compare(ty, a, b) {
        // Equal floats with different bits are the two zeros, and the one with the sign is the lesser.
        Some(order) => [b, a][usize::from(order.then(b.cmp(&a)) == wanted)],
        None if let Some(number) = [a, b].into_iter().find(is_number).filter(|_| skips_nan) => number,
        None if ty == F32 => single(f32::NAN),
        None => double(f64::NAN),
    }
}

pub(super) fn multiply_and_add(ty: Type, operands: [u128; 3]) -> u128 {
    if ty == F32 {
        let [a, b, c] = operands.map(|bits| f32::from_bits(bits as u32));
        return single(a.mul_add(b, c));
    }
    let [a, b, c] = operands.map(|bits| f64::from_bits(bits as u64));
    double(a.mul_add(b, c))
}

pub(super) fn with_sign(operation: FloatSign, ty: Type, a: u128, b: u128) -> u128 {
    let sign = 1 << (ty.bits() - 1);
    match operation {
        FloatSign::FloatNeg => a ^ sign,
        FloatSign::FloatAbs => a & !sign,
        FloatSign::CopySign => a & !sign | b & sign,
    }
}

pub(super) fn compare(ty: Type, a: u128, b: u128) -> Option<Ordering> {
    match ty {
        F32 => f32::from_bits(a as u32).partial_cmp(&f32::from_bits(b as u32)),
        F64 => f64::from_bits(a as u64).partial_cmp(&f64::from_bits(b as u64)),
        _ => widen(ty, a).partial_cmp(&widen(ty, b)),
    }
}

pub(super) fn to_float(operation: ToFloat, from: Type, to: Type, bits: u128) -> u128 {
    match (operation, to) {
        (ToFloat::FloatConvert, _) => narrow(to, widen(from, bits)),
        (ToFloat::SignedToFloat, F32) => (from.sign_extend(bits) as f32).to_bits().into(),
        (ToFloat::SignedToFloat, F64) => (from.sign_extend(bits) as f64).to_bits().into(),
        (ToFloat::SignedToFloat, F80) => Extended::from_i128(from.sign_extend(bits)).value.to_bits(),
        (ToFloat::SignedToFloat, _) => Quad::from_i128(from.sign_extend(bits)).value.to_bits(),
        (ToFloat::UnsignedToFloat, F32) => (bits as f32).to_bits().into(),
        (ToFloat::UnsignedToFloat, F64) => (bits as f64).to_bits().into(),
        (ToFloat::UnsignedToFloat, F80) => Extended::from_u128(bits).value.to_bits(),
        (ToFloat::UnsignedToFloat, _) => Quad::from_u128(bits).value.to_bits(),
    }
}

pub(super) fn to_integer(operation: ToInteger, flags: Flags, from: Type, to: Type, bits: u128) -> Outcome {
    let (is_signed, saturates) = match operation {
        ToInteger::FloatToSigned => (true, true),
        ToInteger::FloatToUnsigned => (false, true),
        ToInteger::FloatToSignedOrMinimum => (true, false),
    };
    let value = widen(from, bits);
    let magnitude = value.abs().to_u128_r(128, Round::TowardZero, &mut false);
    let limit = match (is_signed, value.is_negative()) {
        (true, true) => to.mask() / 2 + 1,
        (true, false) => to.mask() / 2,
        (false, true) => 0,
        (false, false) => to.mask(),
    };
    let fits = !magnitude.status.contains(Status::INVALID_OP) && magnitude.value <= limit;
    if !fits && flags.has(Flags::IN_RANGE) {
        return Err(Fault::BrokenPromise("a float outside the integer's range"));
    }
    if !fits && !saturates {
        return Ok(to.mask() / 2 + 1);
    }
    let magnitude = if value.is_nan() {
        0
    } else if fits {
        magnitude.value
    } else {
        limit
    };
    Ok(if value.is_negative() { magnitude.wrapping_neg() } else { magnitude })
}
