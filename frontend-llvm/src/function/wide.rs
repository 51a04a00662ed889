//! Integers of more than 128 bits, as `i64` limbs. Front ends make them for long runs of bit-fields, for copies of
//! small structs, and for checked arithmetic on `i128`.

use super::{Made, Parts, Translator, Typed};
use crate::types::container;
use luffer_ir::builder::Value;
use luffer_ir::{Condition, I64, I128, Opcode};

impl Translator<'_, '_> {
    /// The first `count` limbs of an integer of any width, extended as far as needed.
    pub(super) fn limbs(&self, value: &Typed, count: usize, is_signed: bool) -> Made<Parts> {
        let (b, bits, mut limbs) = (self.b, self.width(value)?, value.parts.clone());
        if bits > 128 {
            let (top, spare) = (limbs.len() - 1, b.int(I64, (bits.wrapping_neg() % 64).into()));
            limbs[top] = if is_signed { b.shift_right(b.shift_left(limbs[top], spare), spare) } else { limbs[top] };
        } else {
            let number = self.open(limbs[0], bits, is_signed);
            limbs[0] = if is_signed { b.convert(number, I64) } else { b.convert_unsigned(number, I64) };
            limbs.extend((bits > 64).then(|| match b.constant_bits(number) {
                Some(known) => b.bits(I64, known >> 64),
                None => b.convert(b.shift_right(number, b.int(I128, 64)), I64),
            }));
        }
        let extension = self.extension(limbs[limbs.len() - 1], is_signed);
        limbs.resize(count, extension);
        Ok(limbs)
    }

    fn extension(&self, top: Value, is_signed: bool) -> Value {
        match self.b.constant_bits(top) {
            _ if !is_signed => self.b.int(I64, 0),
            Some(known) => self.b.int(I64, known as i64 >> 63),
            None => self.b.shift_right(top, self.b.int(I64, 63)),
        }
    }

    /// The integer of any width that has these limbs' low bits.
    pub(super) fn join_limbs(&mut self, mut limbs: Parts, bits: u32) -> Typed {
        let (b, ty) = (self.b, self.integer_type(bits));
        if bits > 128 {
            let top = limbs.len() - 1;
            limbs[top] = b.and(limbs[top], b.bits(I64, (u64::MAX >> (bits.wrapping_neg() % 64)).into()));
            return Typed { ty, parts: limbs };
        }
        let low = b.convert_unsigned(limbs[0], container(bits));
        let whole =
            limbs.get(1).map_or(low, |&high| b.or(low, b.shift_left(b.convert_unsigned(high, I128), b.int(I128, 64))));
        Typed::new(ty, self.close(whole, bits))
    }

    pub(super) fn wide_binary(&mut self, opcode: Opcode, bits: u32, a: &Typed, b: &Typed) -> Made<Typed> {
        let limbs = match opcode {
            Opcode::And | Opcode::Or | Opcode::Xor => {
                a.parts.iter().zip(&b.parts).map(|(&a, &b)| self.b.apply(opcode, &[a, b])).collect()
            }
            Opcode::Add | Opcode::Sub => self.add_limbs(opcode, &a.parts, &b.parts),
            Opcode::Mul => self.multiply_limbs(&a.parts, &b.parts),
            Opcode::ShiftLeft | Opcode::UnsignedShiftRight | Opcode::SignedShiftRight => {
                self.shift_limbs(opcode, self.limbs(a, a.parts.len(), opcode == Opcode::SignedShiftRight)?, b.parts[0])
            }
            _ => return Err(format!("`{}` is not supported for integers of more than 128 bits", opcode.name())),
        };
        Ok(self.join_limbs(limbs, bits))
    }

    fn add_limbs(&self, opcode: Opcode, first: &[Value], second: &[Value]) -> Parts {
        let (b, mut carry) = (self.b, self.b.bool(false));
        let step = |x: Value, y: Value| {
            if opcode == Opcode::Add { b.add_overflow_unsigned(x, y) } else { b.sub_overflow_unsigned(x, y) }
        };
        let limb = |(&x, &y): (&Value, &Value)| {
            let (partial, first_carry) = step(x, y);
            let (sum, second_carry) = step(partial, b.convert(carry, I64));
            carry = b.or(first_carry, second_carry);
            sum
        };
        first.iter().zip(second).map(limb).collect()
    }

    fn multiply_limbs(&self, first: &[Value], second: &[Value]) -> Parts {
        let (b, zero) = (self.b, self.b.int(I64, 0));
        let mut sum: Parts = first.iter().map(|_| zero).collect();
        for (position, &x) in first.iter().enumerate() {
            for (shift, opcode) in [(position, Opcode::Mul), (position + 1, Opcode::UnsignedMulHigh)] {
                let product =
                    |index: usize| index.checked_sub(shift).map_or(zero, |index| b.apply(opcode, &[x, second[index]]));
                sum = self.add_limbs(Opcode::Add, &sum, &(0..first.len()).map(product).collect::<Parts>());
            }
        }
        sum
    }

    /// A count that is not a constant is taken a bit at a time.
    fn shift_limbs(&self, opcode: Opcode, limbs: Parts, count: Value) -> Parts {
        let (b, width) = (self.b, 64 * limbs.len() as u32);
        if let Some(count) = b.constant_bits(count) {
            return self.shift_limbs_by(opcode, &limbs, count.min(width.into()) as u32);
        }
        (0..=(width - 1).ilog2()).fold(limbs, |limbs, bit| {
            let is_set = b.ne(b.and(count, b.int(I64, 1 << bit)), b.int(I64, 0));
            self.shift_limbs_by(opcode, &limbs, 1 << bit)
                .iter()
                .zip(&limbs)
                .map(|(&moved, &kept)| b.select(is_set, moved, kept))
                .collect()
        })
    }

    fn shift_limbs_by(&self, opcode: Opcode, limbs: &[Value], count: u32) -> Parts {
        let (b, above) = (self.b, self.extension(limbs[limbs.len() - 1], opcode == Opcode::SignedShiftRight));
        let limb = |index: i64| {
            usize::try_from(index).map_or(b.int(I64, 0), |index| limbs.get(index).copied().unwrap_or(above))
        };
        let distance = if opcode == Opcode::ShiftLeft { -i64::from(count) } else { count.into() };
        let (whole, rest) = (distance.div_euclid(64), distance.rem_euclid(64));
        let joined = |index: i64| {
            b.or(
                b.shift_right_unsigned(limb(index), b.int(I64, rest)),
                b.shift_left(limb(index + 1), b.int(I64, 64 - rest)),
            )
        };
        (whole..whole + limbs.len() as i64).map(|index| if rest == 0 { limb(index) } else { joined(index) }).collect()
    }

    /// Going up, each pair of limbs that differs overrules those below it.
    pub(super) fn wide_compare(&self, condition: Condition, a: &Typed, b: &Typed) -> Made<Value> {
        let count = a.parts.len();
        let (a, b) = (self.limbs(a, count, condition.is_signed())?, self.limbs(b, count, condition.is_signed())?);
        let holds = |index: usize| {
            self.b.compare(if index + 1 == count { condition } else { condition.unsigned() }, a[index], b[index])
        };
        Ok((1..count).fold(holds(0), |below, index| self.b.select(self.b.eq(a[index], b[index]), below, holds(index))))
    }
}
