//! Integer arithmetic at every width. Results may have stray bits above the width, which the caller masks.

use super::Fault;
use crate::{Flags, InstData, Opcode, TrapCode, Type};

#[inline]
pub(super) fn arithmetic(data: &InstData, ty: Type, a: u128, b: u128) -> Result<u128, Fault> {
    let (width, signed) = (ty.bits(), |bits: u128| ty.sign_extend(bits));
    let count = b as u32 & (width - 1);
    if data.flags.has(Flags::NO_SIGNED_WRAP) && wraps(data.opcode, ty, a, b) {
        return Err(Fault::BrokenPromise("signed overflow"));
    }
    Ok(match data.opcode {
        Opcode::Add => a.wrapping_add(b),
        Opcode::Sub => a.wrapping_sub(b),
        Opcode::Mul => a.wrapping_mul(b),
        Opcode::Neg => a.wrapping_neg(),
        Opcode::SignedDiv | Opcode::UnsignedDiv | Opcode::SignedRem | Opcode::UnsignedRem => divide(data, ty, a, b)?,
        Opcode::SignedMulHigh => ((signed(a) * signed(b)) >> width) as u128,
        Opcode::UnsignedMulHigh => (a * b) >> width,
        Opcode::And => a & b,
        Opcode::Or => a | b,
        Opcode::Xor => a ^ b,
        Opcode::Not => !a,
        Opcode::ShiftLeft => a << count,
        Opcode::SignedShiftRight => (signed(a) >> count) as u128,
        Opcode::UnsignedShiftRight => a >> count,
        Opcode::RotateLeft => a << count | a >> ((width - count) % width),
        Opcode::RotateRight => a >> count | a << ((width - count) % width),
        Opcode::LeadingZeros | Opcode::TrailingZeros if a == 0 && data.flags.has(Flags::IN_RANGE) => {
            return Err(Fault::BrokenPromise("counting the zeros of zero"));
        }
        Opcode::LeadingZeros => (a.leading_zeros() - (128 - width)).into(),
        Opcode::TrailingZeros => a.trailing_zeros().min(width).into(),
        Opcode::CountOnes => a.count_ones().into(),
        Opcode::ByteSwap => a.swap_bytes() >> (128 - width),
        _ => return Err(Fault::NotEvaluable),
    })
}

/// Whether an operation that may promise no signed wrap does wrap.
fn wraps(opcode: Opcode, ty: Type, a: u128, b: u128) -> bool {
    let overflows = |opcode: Opcode, a: u128, b: u128| with_overflow(opcode, ty, a, b)[1] != 0;
    match opcode {
        Opcode::Add => overflows(Opcode::SignedAddOverflow, a, b),
        Opcode::Sub => overflows(Opcode::SignedSubOverflow, a, b),
        Opcode::Mul => overflows(Opcode::SignedMulOverflow, a, b),
        Opcode::Neg => overflows(Opcode::SignedSubOverflow, 0, a),
        _ => {
            let count = b as u32 & (ty.bits() - 1);
            ty.sign_extend(a << count) >> count != ty.sign_extend(a)
        }
    }
}

fn divide(data: &InstData, ty: Type, a: u128, b: u128) -> Result<u128, Fault> {
    let fault = |code: TrapCode, promise: &'static str| {
        Err(if data.flags.has(Flags::NO_TRAP) { Fault::BrokenPromise(promise) } else { Fault::Trap(code) })
    };
    match data.opcode {
        _ if b == 0 => fault(TrapCode::DIVISION_BY_ZERO, "division by zero"),
        Opcode::UnsignedDiv => Ok(a / b),
        Opcode::UnsignedRem => Ok(a % b),
        _ if b == ty.mask() && a == 1 << (ty.bits() - 1) => fault(TrapCode::DIVISION_OVERFLOW, "division overflow"),
        Opcode::SignedDiv => Ok((ty.sign_extend(a) / ty.sign_extend(b)) as u128),
        _ => Ok((ty.sign_extend(a) % ty.sign_extend(b)) as u128),
    }
}

pub(super) fn with_overflow(opcode: Opcode, ty: Type, a: u128, b: u128) -> [u128; 2] {
    let signed = |(wide, overflow): (i128, bool)| (wide as u128, overflow || ty.sign_extend(wide as u128) != wide);
    let unsigned = |(wide, overflow): (u128, bool)| (wide, overflow || wide > ty.mask());
    let (x, y) = (ty.sign_extend(a), ty.sign_extend(b));
    let (bits, overflow) = match opcode {
        Opcode::SignedAddOverflow => signed(x.overflowing_add(y)),
        Opcode::SignedSubOverflow => signed(x.overflowing_sub(y)),
        Opcode::SignedMulOverflow => signed(x.overflowing_mul(y)),
        Opcode::UnsignedAddOverflow => unsigned(a.overflowing_add(b)),
        Opcode::UnsignedSubOverflow => unsigned(a.overflowing_sub(b)),
        _ => unsigned(a.overflowing_mul(b)),
    };
    [bits & ty.mask(), overflow.into()]
}
