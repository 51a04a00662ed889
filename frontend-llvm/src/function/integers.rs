//! Integers of any width up to 128 bits, computed in the next wider IR integer, and the intrinsics on integers.

use super::{Made, Translator, Typed};
use crate::types::{Shape, container};
use luffer_ir::builder::Value;
use luffer_ir::{BOOL, Condition, Flags, Opcode};

impl Translator<'_, '_> {
    pub(super) fn width(&self, value: &Typed) -> Made<u32> {
        if let Shape::Integer(bits) = self.shape(value.ty) { Ok(bits) } else { Err("expected an integer".into()) }
    }

    /// The part of an integer as a number of its container's type.
    pub(super) fn open(&self, part: Value, bits: u32, is_signed: bool) -> Value {
        let (b, ty) = (self.b, container(bits));
        let (value, spare) = (b.convert_unsigned(part, ty), ty.bits() - bits);
        match b.constant_bits(value) {
            _ if !is_signed || spare == 0 => value,
            Some(known) => b.bits(ty, (ty.sign_extend(known << spare) >> spare) as u128),
            None => b.shift_right(b.shift_left(value, b.bits(ty, spare.into())), b.bits(ty, spare.into())),
        }
    }

    /// The low bits of a number of the container's type, as a part.
    pub(super) fn close(&self, value: Value, bits: u32) -> Value {
        let (b, ty, mask) = (self.b, container(bits), u128::MAX >> (128 - bits));
        let part = if bits == 1 { BOOL } else { ty };
        match b.constant_bits(value) {
            _ if bits == ty.bits() => value,
            Some(known) => b.bits(part, known & mask),
            None => b.convert_unsigned(b.and(value, b.bits(ty, mask)), part),
        }
    }

    pub(super) fn narrow_binary(&self, opcode: Opcode, bits: u32, a: Value, b: Value) -> Made<Value> {
        use Opcode::*;
        if matches!(opcode, And | Or | Xor) {
            return Ok(self.b.apply(opcode, &[a, b]));
        }
        let is_signed = matches!(opcode, SignedDiv | SignedRem | SignedShiftRight);
        let result = self.b.apply(
            opcode,
            &[self.open(a, bits, is_signed), self.open(b, bits, is_signed && opcode != SignedShiftRight)],
        );
        // Unlike overflow, a bad division is undefined at once in LLVM too.
        let is_division = matches!(opcode, SignedDiv | SignedRem | UnsignedDiv | UnsignedRem);
        Ok(self.close(if is_division { self.b.promise(result, Flags::NO_TRAP) } else { result }, bits))
    }

    /// A division by a positive constant that leaves no remainder, which the IR cannot promise. It is a shift, and a
    /// multiplication by the inverse of the divisor's odd part.
    pub(super) fn exact_quotient(&self, is_signed: bool, dividend: &Typed, divisor: &Typed) -> Option<Typed> {
        let Shape::Integer(bits @ (8 | 16 | 32 | 64)) = self.shape(dividend.ty) else { return None };
        let (b, ty) = (self.b, container(bits));
        let known = b
            .constant_bits(divisor.parts[0])
            .filter(|&known| divisor.ty == dividend.ty && known != 0 && known >> (bits - 1) == 0)?;
        let (shift, odd) = (known.trailing_zeros(), known >> known.trailing_zeros());
        // Each of Newton's steps doubles the bits that are right, and an odd number is its own inverse in three.
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(guess))));
        let opcode = if is_signed { Opcode::SignedShiftRight } else { Opcode::UnsignedShiftRight };
        let shifted = if shift == 0 {
            dividend.parts[0]
        } else {
            b.apply(opcode, &[dividend.parts[0], b.bits(ty, shift.into())])
        };
        Some(Typed::new(dividend.ty, if odd == 1 { shifted } else { b.mul(shifted, b.bits(ty, inverse & ty.mask())) }))
    }

    /// An integer at another width.
    pub(super) fn resize(&mut self, value: &Typed, to: u32, is_signed: bool) -> Made<Typed> {
        let (from, ty) = (self.width(value)?, self.integer_type(to));
        if from == to {
            return Ok(value.clone());
        }
        if from.max(to) > 128 {
            let limbs = self.limbs(value, to.div_ceil(64) as usize, is_signed)?;
            return Ok(self.join_limbs(limbs, to));
        }
        let is_signed = is_signed && to > from;
        let number = self.open(value.single()?, from, is_signed);
        let number = if is_signed {
            self.b.convert(number, container(to))
        } else {
            self.b.convert_unsigned(number, container(to))
        };
        Ok(Typed::new(ty, if is_signed || to < from { self.close(number, to) } else { number }))
    }

    /// A constant of an integer's type, wrapped to it.
    pub(super) fn number_like(&mut self, like: &Typed, number: i128) -> Made<Typed> {
        let wide = Typed::new(self.integer_type(128), self.b.bits(luffer_ir::I128, number as u128));
        self.resize(&wide, self.width(like)?, true)
    }

    pub(super) fn with_number(&mut self, opcode: Opcode, value: &Typed, number: i128) -> Made<Typed> {
        let number = self.number_like(value, number)?;
        self.binary(opcode, value, &number)
    }

    pub(super) fn compare_number(&mut self, condition: Condition, value: &Typed, number: i128) -> Made<Typed> {
        let number = self.number_like(value, number)?;
        self.compare(condition, value, &number)
    }

    /// The wrapped result, and whether it wrapped.
    pub(super) fn with_overflow(&mut self, name: &str, a: &Typed, b: &Typed) -> Made<(Typed, Typed)> {
        let (bits, is_signed) = (self.width(a)?, name.starts_with('s'));
        if container(bits).bits() == bits {
            let checked = match name {
                "sadd" => luffer_ir::builder::Builder::add_overflow,
                "uadd" => luffer_ir::builder::Builder::add_overflow_unsigned,
                "ssub" => luffer_ir::builder::Builder::sub_overflow,
                "usub" => luffer_ir::builder::Builder::sub_overflow_unsigned,
                "smul" => luffer_ir::builder::Builder::mul_overflow,
                _ => luffer_ir::builder::Builder::mul_overflow_unsigned,
            };
            let (result, overflow) = checked(self.b, a.single()?, b.single()?);
            return Ok((Typed::new(a.ty, result), self.boolean(overflow)));
        }
        let opcode = Opcode::from_name(&name[1..]).expect("the caller matched the name");
        let wide = if opcode == Opcode::Mul { 2 * bits } else { bits + 1 };
        let (a, b) = (self.resize(a, wide, is_signed)?, self.resize(b, wide, is_signed)?);
        let exact = self.binary(opcode, &a, &b)?;
        let result = self.resize(&exact, bits, false)?;
        let again = self.resize(&result, wide, is_signed)?;
        Ok((result, self.compare(Condition::NotEqual, &exact, &again)?))
    }

    fn saturating(&mut self, name: &str, a: &Typed, b: &Typed) -> Made<Typed> {
        let (result, overflow) = if name.ends_with("shl") {
            let back = if name == "sshl" { Opcode::SignedShiftRight } else { Opcode::UnsignedShiftRight };
            let result = self.binary(Opcode::ShiftLeft, a, b)?;
            let again = self.binary(back, &result, b)?;
            (result, self.compare(Condition::NotEqual, a, &again)?)
        } else if name == "uadd" {
            // Comparisons, unlike overflow flags, can be vectorised.
            let sum = self.binary(Opcode::Add, a, b)?;
            let wrapped = self.compare(Condition::UnsignedLess, &sum, a)?;
            (sum, wrapped)
        } else if name == "usub" {
            (self.binary(Opcode::Sub, a, b)?, self.compare(Condition::UnsignedLess, a, b)?)
        } else {
            self.with_overflow(name, a, b)?
        };
        let limit = match name {
            "uadd" | "ushl" => self.number_like(a, -1)?,
            "usub" => self.number_like(a, 0)?,
            _ => {
                // An overflow always goes the way of the first operand's sign.
                let sign = self.with_number(Opcode::SignedShiftRight, a, (self.width(a)? - 1).into())?;
                let ones = self.number_like(a, -1)?;
                let maximum = self.with_number(Opcode::UnsignedShiftRight, &ones, 1)?;
                self.binary(Opcode::Xor, &sign, &maximum)?
            }
        };
        self.select(&overflow, &limit, &result)
    }

    pub(super) fn extreme(&mut self, name: &str, a: &Typed, b: &Typed) -> Made<Typed> {
        let condition = if name.ends_with("min") { Condition::SignedLess } else { Condition::SignedGreater };
        let holds = self.compare(if name.starts_with('u') { condition.unsigned() } else { condition }, a, b)?;
        self.select(&holds, a, b)
    }

    fn funnel_shift(&mut self, is_left: bool, high: &Typed, low: &Typed, count: &Typed) -> Made<Typed> {
        let bits = self.width(high)?;
        if high.parts == low.parts && container(bits).bits() == bits {
            let opcode = if is_left { Opcode::RotateLeft } else { Opcode::RotateRight };
            return Ok(Typed::new(high.ty, self.b.apply(opcode, &[high.single()?, count.single()?])));
        }
        let (opcode, modulus) =
            if bits.is_power_of_two() { (Opcode::And, bits - 1) } else { (Opcode::UnsignedRem, bits) };
        let (count, last) =
            (self.with_number(opcode, count, modulus.into())?, self.number_like(high, (bits - 1).into())?);
        let rest = self.binary(Opcode::Sub, &last, &count)?;
        let (left, right) = (Opcode::ShiftLeft, Opcode::UnsignedShiftRight);
        let (main, towards, other, away) = if is_left { (high, left, low, right) } else { (low, right, high, left) };
        // Two steps, so that a count of zero shifts the other operand out altogether.
        let (main, other) = (self.binary(towards, main, &count)?, self.with_number(away, other, 1)?);
        let other = self.binary(away, &other, &rest)?;
        self.binary(Opcode::Or, &main, &other)
    }

    fn bit_operation(&mut self, name: &str, value: &Typed) -> Made<Typed> {
        let (b, bits) = (self.b, self.width(value)?);
        let (number, ty) = (self.open(value.single()?, bits, false), container(bits));
        let spare = b.bits(ty, (ty.bits() - bits).into());
        let result = match name {
            "ctpop" => b.count_ones(number),
            "ctlz" => b.sub(b.leading_zeros(number), spare),
            "cttz" => b.trailing_zeros(b.or(number, b.bits(ty, 1u128.checked_shl(bits).unwrap_or(0)))),
            "bswap" => b.shift_right_unsigned(b.byte_swap(number), spare),
            _ => {
                let reversed = [(4, 0x0f), (2, 0x33), (1, 0x55)].iter().fold(
                    b.byte_swap(number),
                    |number, &(distance, pattern)| {
                        let (distance, mask) = (b.bits(ty, distance), b.bits(ty, u128::from_le_bytes([pattern; 16])));
                        b.or(
                            b.shift_left(b.and(number, mask), distance),
                            b.and(b.shift_right_unsigned(number, distance), mask),
                        )
                    },
                );
                b.shift_right_unsigned(reversed, spare)
            }
        };
        Ok(Typed::new(value.ty, self.close(result, bits)))
    }

    /// -1, 0 or 1.
    fn three_way(&mut self, is_signed: bool, a: &Typed, b: &Typed, bits: u32) -> Made<Typed> {
        if bits < 2 {
            return Err("expected a result of at least two bits".into());
        }
        let condition = if is_signed { Condition::SignedGreater } else { Condition::UnsignedGreater };
        let (greater, less) = (self.compare(condition, a, b)?, self.compare(condition, b, a)?);
        let (greater, less) = (self.resize(&greater, bits, false)?, self.resize(&less, bits, false)?);
        self.binary(Opcode::Sub, &greater, &less)
    }

    /// One lane of an intrinsic on integers, whose result has `bits` bits. `None` if there is no such intrinsic.
    pub(super) fn integer_intrinsic(&mut self, words: &[&str], operands: &[Typed], bits: u32) -> Made<Option<Typed>> {
        Ok(Some(match (words, operands) {
            ([name @ ("sadd" | "uadd" | "ssub" | "usub" | "sshl" | "ushl"), "sat", ..], [a, b]) => {
                self.saturating(name, a, b)?
            }
            ([name @ ("smin" | "smax" | "umin" | "umax"), ..], [a, b]) => self.extreme(name, a, b)?,
            ([name @ ("scmp" | "ucmp"), ..], [a, b]) => self.three_way(*name == "scmp", a, b, bits)?,
            ([name @ ("fshl" | "fshr"), ..], [high, low, count]) => {
                self.funnel_shift(*name == "fshl", high, low, count)?
            }
            ([name @ ("ctpop" | "ctlz" | "cttz" | "bswap" | "bitreverse"), ..], [value, ..]) => {
                self.bit_operation(name, value)?
            }
            (["abs", ..], [value, _]) => {
                let (is_negative, zero) = (self.compare_number(Condition::SignedLess, value, 0)?, self.zero(value.ty)?);
                let negated = self.binary(Opcode::Sub, &zero, value)?;
                self.select(&is_negative, &negated, value)?
            }
            _ => return Ok(None),
        }))
    }
}
