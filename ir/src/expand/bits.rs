//! Counting and reordering bits.

use super::writer::Writer;
use crate::family::BitOperation;
use crate::{I8, I16, I64, InstData, Opcode, Value};
use Opcode::*;

/// `first`, doubled again and again while that is less than `end`.
fn doublings(first: u32, end: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(first), |step| Some(2 * step)).take_while(move |&step| step < end)
}

impl Writer<'_> {
    pub(super) fn bit_operation(&mut self, operation: BitOperation, a: Value) -> Value {
        let (ty, width) = (self.type_of(a), self.width(a));
        match operation {
            BitOperation::CountOnes if ty.is_vector() => self.count_ones_in_lanes(a),
            // Adds up neighbouring fields of 1, 2, 4... bits.
            BitOperation::CountOnes => doublings(1, width).fold(a, |sums, step| self.fold_fields(sums, step, false)),
            BitOperation::ByteSwap if ty.is_vector() && width > 8 => self.swap_bytes_in_lanes(a),
            // Exchanges neighbouring fields of 1, 2, 4... bytes.
            BitOperation::ByteSwap => doublings(8, width).fold(a, |bytes, step| self.fold_fields(bytes, step, true)),
            BitOperation::LeadingZeros => {
                let smeared = doublings(1, width).fold(a, |smeared, step| {
                    let lower = self.apply_constant(UnsignedShiftRight, smeared, step);
                    self.apply(Or, smeared, lower)
                });
                let zeros = self.apply_one(Not, smeared);
                self.apply_one(CountOnes, zeros)
            }
            BitOperation::TrailingZeros => {
                let (inverted, less) = (self.apply_one(Not, a), self.apply_constant(Add, a, u128::MAX));
                let zeros = self.apply(And, inverted, less);
                if self.has(CountOnes, ty) || !self.has(LeadingZeros, ty) {
                    return self.apply_one(CountOnes, zeros);
                }
                let (all, rest) = (self.constant(ty, width.into()), self.apply_one(LeadingZeros, zeros));
                self.apply(Sub, all, rest)
            }
        }
    }

    /// In each pair of fields of `width` bits, the upper one plus the lower one, which may first move up.
    fn fold_fields(&mut self, a: Value, width: u32, exchanges: bool) -> Value {
        let lower_fields = u128::MAX / ((1 << width) + 1);
        let shifted = self.apply_constant(UnsignedShiftRight, a, width);
        let [upper, lower] = [shifted, a].map(|fields| self.apply_constant(And, fields, lower_fields));
        let lower = if exchanges { self.apply_constant(ShiftLeft, lower, width) } else { lower };
        self.apply(Add, upper, lower)
    }

    fn count_ones_in_lanes(&mut self, a: Value) -> Value {
        let (ty, bytes) = (self.type_of(a), self.view(a, I8));
        if ty.lane() == I8 {
            return self.count_ones_in_bytes(bytes);
        }
        let mut counts = self.apply_one(CountOnes, bytes);
        if ty.lane() == I64 {
            let zero = self.constant_like(bytes, 0);
            return self.emit(SumOfDistances, &[counts, zero], ty);
        }
        while let Some(wide) = self.type_of(counts).widened().filter(|_| self.type_of(counts) != ty) {
            // The counts are small, so either kind of sum will do.
            let add = if self.width(counts) == 8 { UnsignedAddPairs } else { SignedAddPairs };
            counts = self.emit(add, &[counts], wide);
        }
        counts
    }

    /// Looks each nibble up, or else adds up fields. Both shift words, since the masks keep the bytes apart.
    fn count_ones_in_bytes(&mut self, bytes: Value) -> Value {
        let (ty, words) = (self.type_of(bytes), self.view(bytes, I16));
        let table = self.lanes_constant(ty, &|lane| (lane % 16).count_ones().into());
        let upper = self.apply_constant(UnsignedShiftRight, words, 4u8);
        let [low, high] = [bytes, self.cast(upper, ty)].map(|nibbles| self.apply_constant(And, nibbles, 15u8));
        if self.rules.has_rule(self.cursor.function, &InstData::new(Swizzle, &[table, low]), ty) {
            let [low, high] = [low, high].map(|nibbles| self.apply(Swizzle, table, nibbles));
            return self.apply(Add, low, high);
        }
        let counts = doublings(1, 8).fold(words, |sums, step| self.fold_fields(sums, step, false));
        self.cast(counts, ty)
    }

    fn swap_bytes_in_lanes(&mut self, a: Value) -> Value {
        let pieces = if self.shuffles_bytes() {
            self.view(a, I8)
        } else {
            let words = self.view(a, I16);
            self.apply_constant(RotateLeft, words, 8u8)
        };
        let last = self.width(a) / self.width(pieces) - 1;
        let reversed = self.permute(pieces, &|lane| lane ^ last);
        self.cast(reversed, self.type_of(a))
    }
}
