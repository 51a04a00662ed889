//! Floating-point arithmetic and conversions, rounded to nearest with ties to even.

use super::Fault;
use crate::{F32, F64, Flags, InstData, Opcode, Type};
use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use std::cmp::Ordering;

/// The bits of `value`, rounded to the float type `ty`.
pub fn float_bits(ty: Type, value: f64) -> u128 {
    if ty == F64 { value.to_bits().into() } else { narrow(ty, widen(F64, value.to_bits().into())) }
}

/// The `f64` nearest to these bits of the float type `ty`.
pub fn float_value(ty: Type, bits: u128) -> f64 {
    f64::from_bits(if ty == F64 { bits } else { narrow(F64, widen(ty, bits)) } as u64)
}

/// Exact: every float type fits `f80`.
fn widen(ty: Type, bits: u128) -> Extended {
    match ty {
        F32 => Single::from_bits(bits).convert(&mut false).value,
        F64 => Double::from_bits(bits).convert(&mut false).value,
        _ => Extended::from_bits(bits),
    }
}

fn narrow(ty: Type, value: Extended) -> u128 {
    match ty {
        F32 => FloatConvert::<Single>::convert(value, &mut false).value.to_bits(),
        F64 => FloatConvert::<Double>::convert(value, &mut false).value.to_bits(),
        _ => value.to_bits(),
    }
}

pub(super) fn arithmetic(opcode: Opcode, ty: Type, a: u128, b: u128) -> u128 {
    let sign = 1 << (ty.bits() - 1);
    // The host's NaNs are replaced, so that folding gives the same bits on every host.
    macro_rules! natively {
        ($float:ty) => {{
            let (a, b) = (<$float>::from_bits(a as _), <$float>::from_bits(b as _));
            let result = match opcode {
                Opcode::FloatAdd => a + b,
                Opcode::FloatSub => a - b,
                Opcode::FloatMul => a * b,
                Opcode::FloatDiv => a / b,
                _ => a.sqrt(),
            };
            if result.is_nan() { narrow(ty, Extended::NAN) } else { result.to_bits().into() }
        }};
    }
    let extended = |bits: u128| Extended::from_bits(bits);
    match (opcode, ty) {
        (Opcode::FloatNeg, _) => a ^ sign,
        (Opcode::FloatAbs, _) => a & !sign,
        (Opcode::CopySign, _) => a & !sign | b & sign,
        (_, F32) => natively!(f32),
        (_, F64) => natively!(f64),
        (Opcode::FloatAdd, _) => (extended(a) + extended(b)).value.to_bits(),
        (Opcode::FloatSub, _) => (extended(a) - extended(b)).value.to_bits(),
        (Opcode::FloatMul, _) => (extended(a) * extended(b)).value.to_bits(),
        _ => (extended(a) / extended(b)).value.to_bits(),
    }
}

pub(super) fn compare(ty: Type, a: u128, b: u128) -> Option<Ordering> {
    match ty {
        F32 => f32::from_bits(a as u32).partial_cmp(&f32::from_bits(b as u32)),
        F64 => f64::from_bits(a as u64).partial_cmp(&f64::from_bits(b as u64)),
        _ => Extended::from_bits(a).partial_cmp(&Extended::from_bits(b)),
    }
}

pub(super) fn convert(data: &InstData, from: Type, to: Type, bits: u128) -> Result<u128, Fault> {
    Ok(match (data.opcode, to) {
        (Opcode::FloatConvert, _) => narrow(to, widen(from, bits)),
        (Opcode::SignedToFloat, F32) => (from.sign_extend(bits) as f32).to_bits().into(),
        (Opcode::SignedToFloat, F64) => (from.sign_extend(bits) as f64).to_bits().into(),
        (Opcode::SignedToFloat, _) => Extended::from_i128(from.sign_extend(bits)).value.to_bits(),
        (Opcode::UnsignedToFloat, F32) => (bits as f32).to_bits().into(),
        (Opcode::UnsignedToFloat, F64) => (bits as f64).to_bits().into(),
        (Opcode::UnsignedToFloat, _) => Extended::from_u128(bits).value.to_bits(),
        _ => return to_integer(data, widen(from, bits), to),
    })
}

fn to_integer(data: &InstData, value: Extended, to: Type) -> Result<u128, Fault> {
    let magnitude = value.abs().to_u128_r(128, Round::TowardZero, &mut false);
    let limit = match (data.opcode != Opcode::FloatToUnsigned, value.is_negative()) {
        (true, true) => to.mask() / 2 + 1,
        (true, false) => to.mask() / 2,
        (false, true) => 0,
        (false, false) => to.mask(),
    };
    let fits = !magnitude.status.contains(Status::INVALID_OP) && magnitude.value <= limit;
    if !fits && data.flags.has(Flags::IN_RANGE) {
        return Err(Fault::BrokenPromise("a float outside the integer's range"));
    }
    if !fits && data.opcode == Opcode::FloatToSignedOrMinimum {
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
