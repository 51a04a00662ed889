//! Rules for division and remainder. A constant divisor becomes a multiplication and shifts, by the method of
//! Granlund and Montgomery: `x / d = (x * ceil(2^p / d)) >> p` for every `x` in range, once `p` is large enough.

use super::{Folded, Folder, NSW, binary, unary, unsigned};
use luffer_ir::Opcode::*;
use luffer_ir::{Condition, Flags, I32, I64, InstData, Type, Value};

/// The least `p` from `least` on, and `m = ceil(2^p / divisor)`, that divide all numbers up to `highest` exactly.
/// The divisor is below 2^63 and not a power of two, so `p` stays below 128.
fn reciprocal(divisor: u64, highest: u64, least: u32) -> (u32, u128) {
    let candidates = (least..128).map(|shift| (shift, (1u128 << shift).div_ceil(divisor.into())));
    let mut exact = candidates.filter(|&(shift, multiplier)| {
        let excess = multiplier * u128::from(divisor) - (1 << shift);
        excess * u128::from(highest) < 1 << shift
    });
    exact.next().expect("the excess is below the divisor, so 2^127 is enough")
}

impl Folder<'_> {
    pub(super) fn divide(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let (op, x, y) = (data.opcode, data.operand(0), data.operand(1));
        let is_signed = matches!(op, SignedDiv | SignedRem);
        if is_signed && self.is_non_negative(y) && self.is_non_negative(x) {
            // Signed and unsigned agree where neither operand is negative.
            return rule!(
                binary(if op == SignedDiv { UnsignedDiv } else { UnsignedRem }, x, y).with_flags(data.flags())
            );
        }
        let Some(k) = self.constant(y) else {
            let simpler = self.divide_by_shifted_one(data).or_else(|| self.share_division(data, ty));
            return simpler.or_else(|| self.divide_narrowly(data, ty));
        };
        let (inner, divisor) = (self.shape(x), unsigned(ty, k));
        match (op, k) {
            (_, 0) => None,
            (SignedDiv | SignedRem, -1) if !data.flags().has(Flags::NO_TRAP) => None,
            // x / 1 = x, and x / -1 = -x
            (SignedDiv, 1 | -1) => rule!(binary(Mul, x, y)),
            // x % 1 = x % -1 = 0
            (SignedRem, 1 | -1) => rule!(self.int(ty, 0)),
            // x / 2^c = x >> c
            (UnsignedDiv, _) if divisor.is_power_of_two() => {
                rule!(self.with_constant(UnsignedShiftRight, x, k.trailing_zeros().into()))
            }
            // x % 2^c = x & (2^c - 1)
            (UnsignedRem, _) if divisor.is_power_of_two() => rule!(self.with_constant(And, x, k.wrapping_sub(1))),
            // x / k = 0 and x % k = x, if x is less than k
            (UnsignedDiv | UnsignedRem, _) if self.range(x).unsigned.1 < divisor => {
                rule!(if op == UnsignedDiv { self.int(ty, 0) } else { x })
            }
            // (a * k) / k = a, if it did not wrap
            (SignedDiv, _) if inner.op == Some(Mul) && inner.b == y && inner.flags.has(NSW) => rule!(inner.a),
            // (a << c) / 2^c = a, if it did not wrap
            (SignedDiv, 2..)
                if inner.op == Some(ShiftLeft)
                    && inner.flags.has(NSW)
                    && k.count_ones() == 1
                    && inner.k == Some(k.trailing_zeros().into()) =>
            {
                rule!(inner.a)
            }
            // No other constant traps.
            _ if !data.flags().has(Flags::NO_TRAP) => rule!(data.with_flags(Flags::NO_TRAP)),
            _ if !self.lowers => None,
            // The quotient, by a multiplication.
            (SignedDiv | UnsignedDiv, _) => rule!(self.quotient(is_signed, x, k, ty)),
            // x % k = x - x / k * k
            _ => {
                let quotient = self.quotient(is_signed, x, k, ty);
                rule!(binary(Sub, x, self.apply(Mul, quotient, y)))
            }
        }
    }

    fn divide_by_shifted_one(&mut self, data: &InstData) -> Option<Folded> {
        let (x, y) = (data.operand(0), data.operand(1));
        let divisor =
            Some(self.shape(y)).filter(|shape| shape.op == Some(ShiftLeft) && self.constant(shape.a) == Some(1))?;
        match data.opcode {
            // x / (1 << n) = x >> n
            UnsignedDiv => rule!(binary(UnsignedShiftRight, x, divisor.b)),
            // x % (1 << n) = x & ((1 << n) - 1)
            UnsignedRem => rule!(binary(And, x, self.apply_constant(Add, y, -1))),
            _ => None,
        }
    }

    /// Many processors divide 32 bits several times as fast as 64.
    fn divide_narrowly(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let operands = [data.operand(0), data.operand(1)];
        let is_unsigned = matches!(data.opcode, UnsignedDiv | UnsignedRem) && data.flags().has(Flags::NO_TRAP);
        if !(self.lowers && is_unsigned && ty == I64) || operands.iter().any(|&operand| self.ones(operand) >> 32 != 0) {
            return None;
        }
        let [x, y] = operands.map(|operand| self.emit(unary(Truncate, operand), I32));
        // x / y = zext(trunc(x) / trunc(y)), if both fit
        rule!(unary(ZeroExtend, self.emit(binary(data.opcode, x, y).with_flags(data.flags()), I32)))
    }

    /// Whether `divisor`, which is no power of two, divides `x`, or else whether it does not. Multiplying by the inverse
    /// of its odd part takes exactly the multiples to the least numbers, and a rotation spoils those with low ones.
    pub(super) fn divisibility(&mut self, divides: bool, is_signed: bool, x: Value, divisor: u64) -> InstData {
        let (ty, twos) = (self.function.type_of(x), divisor.trailing_zeros());
        let (odd, most) = (divisor >> twos, ty.mask() as u64);
        // Each of Newton's steps doubles the number of right bits, from three.
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        let bias = if is_signed { (most / 2 / divisor) << twos } else { 0 };
        let greatest = if is_signed { (2 * bias) >> twos } else { most / divisor };
        let product = self.apply_constant(Mul, x, inverse as i64);
        let biased = self.apply_constant(Add, product, bias as i64);
        let rotated = self.apply_constant(RotateRight, biased, twos.into());
        let condition = if divides { Condition::UnsignedLessOrEqual } else { Condition::UnsignedGreater };
        InstData::compare(condition, rotated, self.int(ty, greatest as i64))
    }

    /// Divides only once, where both the quotient and the remainder are wanted.
    fn share_division(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let (x, y) = (data.operand(0), data.operand(1));
        let (divide, remain) = if matches!(data.opcode, SignedDiv | SignedRem) {
            (SignedDiv, SignedRem)
        } else {
            (UnsignedDiv, UnsignedRem)
        };
        let other = binary(if data.opcode == divide { remain } else { divide }, x, y);
        let earlier = self.find_number(&other, ty).filter(|_| self.lowers)?;
        if data.opcode == remain {
            // x % y = x - x / y * y
            return rule!(binary(Sub, x, self.apply(Mul, earlier, y)));
        }
        // The same, done to the earlier remainder. The quotient traps exactly where that did.
        let remainder = self.function.defining_inst(earlier).filter(|&inst| self.function.opcode(inst) == remain)?;
        let quotient = self.function.emit_before(remainder, data.with_flags(self.function.data(remainder).flags()), ty);
        let product = self.function.emit_before(remainder, binary(Mul, quotient, y), ty);
        *self.function.data_mut(remainder) = binary(Sub, x, product);
        self.add_number(data, quotient);
        rule!(quotient)
    }

    fn quotient(&mut self, is_signed: bool, x: Value, k: i64, ty: Type) -> Value {
        if !is_signed {
            return self.unsigned_quotient(x, unsigned(ty, k), ty);
        }
        let quotient = self.signed_quotient(x, k.unsigned_abs(), ty);
        if k < 0 { self.emit(unary(Neg, quotient), ty) } else { quotient }
    }

    fn unsigned_quotient(&mut self, x: Value, divisor: u64, ty: Type) -> Value {
        let (width, highest) = (ty.bits(), self.range(x).unsigned.1);
        if divisor >> (width - 1) != 0 {
            let bound = self.int(ty, divisor as i64);
            let is_reached = self.emit(InstData::compare(Condition::UnsignedGreaterOrEqual, x, bound), luffer_ir::BOOL);
            return self.emit(unary(ZeroExtend, is_reached), ty);
        }
        let (shift, multiplier) = reciprocal(divisor, highest, 0);
        if shift < 64 && multiplier.saturating_mul(highest.into()) <= u64::MAX.into() {
            return self.scaled_in_64_bits(x, [ZeroExtend, UnsignedShiftRight], multiplier as i64, shift);
        }
        if width < 64 {
            let wide = self.emit(unary(ZeroExtend, x), I64);
            let high = self.apply_constant(UnsignedMulHigh, wide, reciprocal(divisor, highest, 64).1 as i64);
            return self.emit(unary(Truncate, high), ty);
        }
        let (shift, multiplier) = reciprocal(divisor, highest, width);
        if multiplier >> width == 0 {
            let high = self.apply_constant(UnsignedMulHigh, x, multiplier as i64);
            return self.apply_constant(UnsignedShiftRight, high, (shift - width).into());
        }
        if divisor.is_multiple_of(2) {
            let halved = self.apply_constant(UnsignedShiftRight, x, divisor.trailing_zeros().into());
            if self.range(halved).unsigned.1 < highest {
                return self.unsigned_quotient(halved, divisor >> divisor.trailing_zeros(), ty);
            }
        }
        // The multiplier has one bit too many: add x to the high half, by way of their mean, which cannot wrap.
        let high = self.apply_constant(UnsignedMulHigh, x, multiplier as i64);
        let difference = self.apply(Sub, x, high);
        let half = self.apply_constant(UnsignedShiftRight, difference, 1);
        let mean = self.apply(Add, half, high);
        self.apply_constant(UnsignedShiftRight, mean, (shift - width - 1).into())
    }

    fn signed_quotient(&mut self, x: Value, divisor: u64, ty: Type) -> Value {
        let width = ty.bits();
        if divisor.is_power_of_two() {
            // A shift rounds down, so a negative x first gains divisor - 1.
            let count = divisor.trailing_zeros();
            let sign = if count == 1 { x } else { self.apply_constant(SignedShiftRight, x, (width - 1).into()) };
            let bias = self.apply_constant(UnsignedShiftRight, sign, (width - count).into());
            let biased = self.apply(Add, x, bias);
            return self.apply_constant(SignedShiftRight, biased, count.into());
        }
        let (shift, multiplier) = reciprocal(divisor, 1 << (width - 1), width);
        let floor = if width < 64 {
            self.scaled_in_64_bits(x, [SignExtend, SignedShiftRight], multiplier as i64, shift)
        } else {
            let high = self.apply_constant(SignedMulHigh, x, multiplier as i64);
            let high = if (multiplier as i64) < 0 { self.apply(Add, high, x) } else { high };
            self.apply_constant(SignedShiftRight, high, (shift - width).into())
        };
        let is_negative = self.apply_constant(UnsignedShiftRight, x, (width - 1).into());
        self.apply(Add, floor, is_negative)
    }

    /// `(x * multiplier) >> shift`, where the product fits 64 bits.
    fn scaled_in_64_bits(
        &mut self,
        x: Value,
        [extend, down]: [luffer_ir::Opcode; 2],
        multiplier: i64,
        shift: u32,
    ) -> Value {
        let ty = self.function.type_of(x);
        let wide = if ty == I64 { x } else { self.emit(unary(extend, x), I64) };
        let product = self.apply_constant(Mul, wide, multiplier);
        let scaled = self.apply_constant(down, product, shift.into());
        if ty == I64 { scaled } else { self.emit(unary(Truncate, scaled), ty) }
    }
}
