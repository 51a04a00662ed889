//! Rotations, and shifts of vectors.

use super::writer::{Writer, sign_bit};
use crate::family::Shift;
use crate::{Condition, I16, I32, Opcode, Type, Value};
use Opcode::*;

impl Writer<'_> {
    pub(super) fn shift(&mut self, operation: Shift, a: Value, counts: Value) -> Option<Value> {
        match operation {
            Shift::RotateLeft => Some(self.rotate(true, a, counts)),
            Shift::RotateRight => Some(self.rotate(false, a, counts)),
            _ if !self.type_of(a).is_vector() => None,
            _ if let Some(count) = self.only_lane(counts) => self.shift_all_lanes(operation.into(), a, counts, count),
            Shift::ShiftLeft | Shift::SignedShiftRight | Shift::UnsignedShiftRight => {
                Some(self.shift_each_lane(operation.into(), a, counts))
            }
        }
    }

    /// The scalar in every lane of a vector, if there is known to be one.
    fn only_lane(&mut self, vector: Value) -> Option<Value> {
        let function = &mut *self.cursor.function;
        if let Some(lane) = function.uniform_constant(vector) {
            return Some(function.constant(function.type_of(vector).lane(), lane));
        }
        let data = function.data(function.defining_inst(vector)?);
        (data.opcode == Splat).then(|| function.resolve(data.operand(0)))
    }

    /// Counts are taken modulo the width, so the other way's is the negated count, for zero too.
    fn rotate(&mut self, is_left: bool, a: Value, counts: Value) -> Value {
        let ty = self.type_of(a);
        if let Some(rotated) = self.rotate_whole_lanes(is_left, a, counts) {
            return rotated;
        }
        let rest = match self.only_lane(counts).filter(|_| ty.is_vector()) {
            Some(count) => {
                let negated = self.apply_one(Neg, count);
                self.cursor.unary(Splat, negated, ty)
            }
            None => self.apply_one(Neg, counts),
        };
        let (left, right) = if is_left { (counts, rest) } else { (rest, counts) };
        let (left, right) = (self.apply(ShiftLeft, a, left), self.apply(UnsignedShiftRight, a, right));
        self.apply(Or, left, right)
    }

    /// A rotation by whole bytes is a shuffle.
    fn rotate_whole_lanes(&mut self, is_left: bool, a: Value, counts: Value) -> Option<Value> {
        let (ty, width) = (self.type_of(a), self.width(a));
        let count = self.cursor.function.uniform_constant(counts).filter(|_| ty.is_vector())? as u32 % width;
        let right = if is_left { (width - count) % width } else { count };
        let piece = Type::int_with_bits(1 << (right | width).trailing_zeros())?;
        if piece.bits() < 32 && !self.shuffles_bytes() {
            return None;
        }
        let (pieces, group) = (self.view(a, piece), width / piece.bits());
        let rotated = self.permute(pieces, &|lane| lane - lane % group + (lane + right / piece.bits()) % group);
        Some(self.cast(rotated, ty))
    }

    /// Shifts by `counts`, which is `count` in every lane.
    fn shift_all_lanes(&mut self, opcode: Opcode, a: Value, counts: Value, count: Value) -> Option<Value> {
        let (ty, width) = (self.type_of(a), self.width(a));
        let known = self.cursor.function.unsigned_constant(count).map(|count| count as u32 % width);
        Some(match (opcode, width, known) {
            (ShiftLeft, _, Some(1)) => self.apply(Add, a, a),
            (SignedShiftRight, 8, Some(7)) => self.compare_constant(Condition::SignedLess, a, 0),
            (SignedShiftRight, 64, Some(63)) => {
                let halves = self.view(a, I32);
                let signs = self.signs(halves);
                let upper_signs = self.permute(signs, &|lane| lane | 1);
                self.cast(upper_signs, ty)
            }
            (_, 8, None) => self.shift_bytes_apart(opcode, a, count),
            (SignedShiftRight, ..) => self.shift_with_sign(a, counts),
            // Shifts words, and clears what has crossed from one byte to the other.
            (_, 8, Some(count)) => {
                let words = self.view(a, I16);
                let shifted = self.apply_constant(opcode, words, count);
                let shifted = self.cast(shifted, ty);
                self.apply_constant(And, shifted, if opcode == ShiftLeft { 0xffu8 << count } else { 0xff >> count })
            }
            _ => return None,
        })
    }

    /// A shift of words is right for one byte of each, and for the other once that is alone in its word.
    fn shift_bytes_apart(&mut self, opcode: Opcode, a: Value, count: Value) -> Value {
        let (words, count) = (self.view(a, I16), self.apply_constant(And, count, 7u8));
        let count = self.cursor.resize(count, I16);
        let counts = self.cursor.unary(Splat, count, self.type_of(words));
        let right: u16 = if opcode == ShiftLeft { 0x00ff } else { 0xff00 };
        let together = self.apply(opcode, words, counts);
        let first = self.apply_constant(And, together, right);
        let second = if opcode == SignedShiftRight {
            let raised = self.apply_constant(ShiftLeft, words, 8u8);
            let shifted = self.apply(opcode, raised, counts);
            self.apply_constant(UnsignedShiftRight, shifted, 8u8)
        } else {
            let alone = self.apply_constant(And, words, !right);
            self.apply(opcode, alone, counts)
        };
        let both = self.apply(Or, first, second);
        self.cast(both, self.type_of(a))
    }

    /// Shifts zeros in, and extends the sign from where it has arrived.
    fn shift_with_sign(&mut self, a: Value, counts: Value) -> Value {
        let top = self.constant_like(a, sign_bit(self.type_of(a)));
        let [shifted, sign] = [a, top].map(|value| self.apply(UnsignedShiftRight, value, counts));
        let flipped = self.apply(Xor, shifted, sign);
        self.apply(Sub, flipped, sign)
    }

    fn shift_each_lane(&mut self, opcode: Opcode, a: Value, counts: Value) -> Value {
        let (ty, width) = (self.type_of(a), self.width(a));
        if let (ShiftLeft, 8..=32, Some(known)) = (opcode, width, self.cursor.function.vector_bits(counts)) {
            let powers = self.lanes_constant(ty, &|lane| 1 << (known.lane(ty, lane) as u32 % width));
            return self.apply(Mul, a, powers);
        }
        if ty.widened().is_some_and(|wide| self.has(opcode, wide)) {
            return self.shift_in_wider_lanes(opcode, a, counts);
        }
        if opcode == SignedShiftRight && self.has(UnsignedShiftRight, ty) {
            return self.shift_with_sign(a, counts);
        }
        if ty.lanes() <= 4 {
            self.shift_by_each_count(opcode, a, counts)
        } else {
            self.shift_bit_by_bit(opcode, a, counts)
        }
    }

    fn shift_in_wider_lanes(&mut self, opcode: Opcode, a: Value, counts: Value) -> Value {
        let (ty, is_signed) = (self.type_of(a), opcode == SignedShiftRight);
        let counts = self.apply_constant(And, counts, ty.lane().bits() - 1);
        let [even, odd] = [Self::even_lanes, Self::odd_lanes].map(|take| {
            let (lanes, counts) = (take(self, is_signed, a), take(self, false, counts));
            self.apply(opcode, lanes, counts)
        });
        let (even, odd) =
            (self.apply_constant(And, even, ty.lane().mask()), self.apply_constant(ShiftLeft, odd, ty.lane().bits()));
        let both = self.apply(Or, even, odd);
        self.cast(both, ty)
    }

    /// Shifts all of two or four lanes by each one's count, and keeps that lane.
    fn shift_by_each_count(&mut self, opcode: Opcode, a: Value, counts: Value) -> Value {
        let ty = self.type_of(a);
        let mut by = |lane: u32| {
            let count = self.extract(counts, lane);
            let count = self.cursor.unary(Splat, count, ty);
            self.apply(opcode, a, count)
        };
        let low = [by(0), by(1)];
        if ty.lanes() == 2 {
            return self.cursor.shuffle(low[0], low[1], &[0, 3]);
        }
        let high = [by(2), by(3)];
        let (low, high) =
            (self.cursor.shuffle(low[0], low[1], &[0, 1, 4, 5]), self.cursor.shuffle(high[0], high[1], &[2, 3, 6, 7]));
        self.cursor.shuffle(low, high, &[0, 3, 4, 7])
    }

    /// Brings each bit of the counts to the top in turn, where it chooses whether to shift by its weight.
    fn shift_bit_by_bit(&mut self, opcode: Opcode, mut a: Value, counts: Value) -> Value {
        let (width, steps) = (self.width(a), self.width(a).ilog2());
        let mut chooser = self.apply_constant(ShiftLeft, counts, width - steps);
        for step in (0..steps).rev() {
            let shifted = self.apply_constant(opcode, a, 1u32 << step);
            a = self.choose(chooser, shifted, a);
            chooser = self.apply(Add, chooser, chooser);
        }
        a
    }
}
