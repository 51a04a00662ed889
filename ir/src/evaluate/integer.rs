//! Integer arithmetic at every width. Results may have stray bits above the width, which the caller masks.

use super::{Fault, Outcome};
use crate::family::{
    BitOperation, Checked, Division, HighProduct, IntegerBinary, IntegerCompound, IntegerUnary, Shift,
};
use crate::{Flags, TrapCode, Type};

/// The result, unless it wraps as a signed number and has promised not to.
fn unless_promised(flags: Flags, [bits, wraps]: [u128; 2]) -> Outcome {
    if wraps != 0 && flags.has(Flags::NO_SIGNED_WRAP) { Err(Fault::BrokenPromise("signed overflow")) } else { Ok(bits) }
}

pub(super) fn binary(operation: IntegerBinary, flags: Flags, ty: Type, a: u128, b: u128) -> Outcome {
    match operation {
        IntegerBinary::Add => unless_promised(flags, checked(Checked::SignedAddOverflow, ty, a, b)),
        IntegerBinary::Sub => unless_promised(flags, checked(Checked::SignedSubOverflow, ty, a, b)),
        IntegerBinary::Mul => unless_promised(flags, checked(Checked::SignedMulOverflow, ty, a, b)),
        IntegerBinary::And => Ok(a & b),
        IntegerBinary::Or => Ok(a | b),
        IntegerBinary::Xor => Ok(a ^ b),
    }
}

pub(super) fn unary(operation: IntegerUnary, flags: Flags, ty: Type, a: u128) -> Outcome {
    match operation {
        IntegerUnary::Neg => binary(IntegerBinary::Sub, flags, ty, 0, a),
        IntegerUnary::Not => Ok(!a),
    }
}

pub(super) fn divide(operation: Division, flags: Flags, ty: Type, a: u128, b: u128) -> Outcome {
    let fault = |code: TrapCode, promise: &'static str| {
        Err(if flags.has(Flags::NO_TRAP) { Fault::BrokenPromise(promise) } else { Fault::Trap(code) })
    };
    if b == 0 {
        return fault(TrapCode::DIVISION_BY_ZERO, "division by zero");
    }
    match operation {
        Division::UnsignedDiv => Ok(a / b),
        Division::UnsignedRem => Ok(a % b),
        Division::SignedDiv | Division::SignedRem if b == ty.mask() && a == 1 << (ty.bits() - 1) => {
            fault(TrapCode::DIVISION_OVERFLOW, "division overflow")
        }
        Division::SignedDiv => Ok((ty.sign_extend(a) / ty.sign_extend(b)) as u128),
        Division::SignedRem => Ok((ty.sign_extend(a) % ty.sign_extend(b)) as u128),
    }
}

pub(super) fn high_product(operation: HighProduct, ty: Type, a: u128, b: u128) -> u128 {
    debug_assert!(ty.bits() <= 64, "the whole product must fit");
    match operation {
        HighProduct::SignedMulHigh => ((ty.sign_extend(a) * ty.sign_extend(b)) >> ty.bits()) as u128,
        HighProduct::UnsignedMulHigh => (a * b) >> ty.bits(),
    }
}

pub(super) fn shift(operation: Shift, flags: Flags, ty: Type, a: u128, b: u128) -> Outcome {
    let count = b as u32 % ty.bits();
    let rest = (ty.bits() - count) % ty.bits();
    match operation {
        Shift::ShiftLeft => {
            let wraps = ty.sign_extend(a << count) >> count != ty.sign_extend(a);
            unless_promised(flags, [a << count, wraps.into()])
        }
        Shift::SignedShiftRight => Ok((ty.sign_extend(a) >> count) as u128),
        Shift::UnsignedShiftRight => Ok(a >> count),
        Shift::RotateLeft => Ok(a << count | a >> rest),
        Shift::RotateRight => Ok(a >> count | a << rest),
    }
}

pub(super) fn bit_operation(operation: BitOperation, flags: Flags, ty: Type, a: u128) -> Outcome {
    if a == 0 && flags.has(Flags::IN_RANGE) {
        return Err(Fault::BrokenPromise("counting the zeros of zero"));
    }
    Ok(match operation {
        BitOperation::LeadingZeros => (a.leading_zeros() - (128 - ty.bits())).into(),
        BitOperation::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        BitOperation::CountOnes => a.count_ones().into(),
        BitOperation::ByteSwap => a.swap_bytes() >> (128 - ty.bits()),
    })
}

/// The wrapped result, with no stray bits, and whether it wrapped.
pub(super) fn checked(operation: Checked, ty: Type, a: u128, b: u128) -> [u128; 2] {
    let signed = |(wide, overflow): (i128, bool)| (wide as u128, overflow || ty.sign_extend(wide as u128) != wide);
    let unsigned = |(wide, overflow): (u128, bool)| (wide, overflow || wide > ty.mask());
    let (x, y) = (ty.sign_extend(a), ty.sign_extend(b));
    let (bits, overflow) = match operation {
        Checked::SignedAddOverflow => signed(x.overflowing_add(y)),
        Checked::SignedSubOverflow => signed(x.overflowing_sub(y)),
        Checked::SignedMulOverflow => signed(x.overflowing_mul(y)),
        Checked::UnsignedAddOverflow => unsigned(a.overflowing_add(b)),
        Checked::UnsignedSubOverflow => unsigned(a.overflowing_sub(b)),
        Checked::UnsignedMulOverflow => unsigned(a.overflowing_mul(b)),
    };
    [bits & ty.mask(), overflow.into()]
}

pub(super) fn compound(operation: IntegerCompound, ty: Type, a: u128, b: u128) -> u128 {
    match operation {
        IntegerCompound::SignedMin => ty.sign_extend(a).min(ty.sign_extend(b)) as u128,
        IntegerCompound::SignedMax => ty.sign_extend(a).max(ty.sign_extend(b)) as u128,
        IntegerCompound::UnsignedMin => a.min(b),
        IntegerCompound::UnsignedMax => a.max(b),
        IntegerCompound::Abs => ty.sign_extend(a).unsigned_abs(),
        IntegerCompound::SignedAddSaturate => saturate(ty, ty.sign_extend(a).saturating_add(ty.sign_extend(b))),
        IntegerCompound::SignedSubSaturate => saturate(ty, ty.sign_extend(a).saturating_sub(ty.sign_extend(b))),
        IntegerCompound::UnsignedAddSaturate => a.saturating_add(b).min(ty.mask()),
        IntegerCompound::UnsignedSubSaturate => a.saturating_sub(b),
        IntegerCompound::Average => a.midpoint(b) + ((a ^ b) & 1),
    }
}

/// The nearest signed integer of this type.
pub(super) fn saturate(ty: Type, value: i128) -> u128 {
    let greatest = (ty.mask() / 2) as i128;
    value.clamp(!greatest, greatest) as u128
}
