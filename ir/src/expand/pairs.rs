//! Operations that make one lane of two, or two of one.

use super::writer::{Writer, sign_bit};
use crate::family::{Narrowing, Pairwise};
use crate::{Opcode, Type, Value};
use Opcode::*;

impl Writer<'_> {
    /// The pairs of lanes, each as one of twice the width.
    fn pairs(&mut self, a: Value) -> Value {
        self.cast(a, self.type_of(a).widened().expect("the lanes can be wider"))
    }

    /// The first lane of each pair, extended to fill it.
    pub(super) fn even_lanes(&mut self, is_signed: bool, a: Value) -> Value {
        let (lane, pairs) = (self.type_of(a).lane(), self.pairs(a));
        if !is_signed {
            return self.apply_constant(And, pairs, lane.mask());
        }
        let raised = self.apply_constant(ShiftLeft, pairs, lane.bits());
        self.apply_constant(SignedShiftRight, raised, lane.bits())
    }

    /// The second lane of each pair, extended to fill it.
    pub(super) fn odd_lanes(&mut self, is_signed: bool, a: Value) -> Value {
        let pairs = self.pairs(a);
        self.apply_constant(if is_signed { SignedShiftRight } else { UnsignedShiftRight }, pairs, self.width(a))
    }

    /// The low half of each lane of two vectors. Saturation keeps masks masks, and may be quicker.
    pub(super) fn pack(&mut self, vectors: [Value; 2], are_masks: bool) -> Value {
        let from = self.type_of(vectors[0]);
        let to = from.narrowed().expect("the lanes can be narrower");
        if are_masks && self.has_from(SignedNarrow, from, to) {
            return self.emit(SignedNarrow, &vectors, to);
        }
        let halves = vectors.map(|vector| self.cast(vector, to));
        self.shuffle(halves, to.lanes(), &|lane| 2 * lane)
    }

    pub(super) fn narrow(&mut self, operation: Narrowing, a: Value, b: Value) -> Value {
        let from = self.type_of(a);
        let to = from.narrowed().expect("the lanes can be narrower");
        let (least, greatest) = match operation {
            Narrowing::SignedNarrow => (sign_bit(to).wrapping_neg(), sign_bit(to) - 1),
            // With the negative ones gone, the unsigned range is moved onto the signed one and back.
            Narrowing::UnsignedNarrow if self.has_from(SignedNarrow, from, to) => {
                let centred = [a, b].map(|vector| {
                    let is_negative = self.signs(vector);
                    let is_kept = self.apply_one(Not, is_negative);
                    let raised = self.apply(And, is_kept, vector);
                    self.apply_constant(Sub, raised, sign_bit(to))
                });
                let narrow = self.emit(SignedNarrow, &centred, to);
                return self.apply_constant(Xor, narrow, sign_bit(to));
            }
            Narrowing::UnsignedNarrow => (0, to.lane().mask()),
        };
        let limited = [a, b].map(|vector| self.clamp(vector, least, greatest));
        self.pack(limited, false)
    }

    pub(super) fn pairwise(&mut self, operation: Pairwise, a: Value, b: Value, to: Type) -> Value {
        let from = self.type_of(a);
        match operation {
            Pairwise::SignedMulEven if self.has_from(SignedDot, from, to) => {
                let even = self.even_lanes(false, b);
                let even = self.cast(even, from);
                self.emit(SignedDot, &[a, even], to)
            }
            Pairwise::SignedMulEven if self.has_from(UnsignedMulEven, from, to) => {
                let (unsigned, excess) =
                    (self.emit(UnsignedMulEven, &[a, b], to), self.excess_of_unsigned_product(a, b));
                let excess = self.pairs(excess);
                let excess = self.apply_constant(ShiftLeft, excess, from.lane().bits());
                self.apply(Sub, unsigned, excess)
            }
            Pairwise::SignedMulEven | Pairwise::UnsignedMulEven => {
                let [a, b] = [a, b].map(|vector| self.even_lanes(operation == Pairwise::SignedMulEven, vector));
                self.apply(Mul, a, b)
            }
            Pairwise::SignedDot => {
                let [odd_a, odd_b] = [a, b].map(|vector| self.odd_lanes(true, vector));
                let (even, odd) = (self.emit(SignedMulEven, &[a, b], to), self.apply(Mul, odd_a, odd_b));
                self.apply(Add, even, odd)
            }
            Pairwise::SignedAddPairs if self.has_from(SignedDot, from, to) => {
                let ones = self.constant(from, 1);
                self.emit(SignedDot, &[a, ones], to)
            }
            Pairwise::SignedAddPairs | Pairwise::UnsignedAddPairs => {
                let is_signed = operation == Pairwise::SignedAddPairs;
                let (even, odd) = (self.even_lanes(is_signed, a), self.odd_lanes(is_signed, a));
                self.apply(Add, even, odd)
            }
            Pairwise::SumOfDistances => {
                let (above, below) = (self.apply(UnsignedSubSaturate, a, b), self.apply(UnsignedSubSaturate, b, a));
                let mut sums = self.apply(Or, above, below);
                while let Some(wide) = self.type_of(sums).widened() {
                    sums = self.emit(UnsignedAddPairs, &[sums], wide);
                }
                sums
            }
        }
    }
}
