//! Comparisons of lanes, into a vector or a mask register.

use super::lanewise::{Input, Lanewise, Mask, length_of};
use super::opcodes::{self, lane_size};
use crate::Feature;
use crate::encode::opcode::*;
use crate::encode::{Length, Size};
use crate::select::Selector;
use crate::select::float::{for_type, predicate_of};
use luffer_codegen::{Kind, VReg, kind_of};
use luffer_ir::family::Comparison;
use luffer_ir::{Bits, Condition, FloatCondition, InstData, Opcode as Operation, Type, Value};

/// The immediate of `vpcmp` for a condition.
fn integer_predicate(condition: Condition) -> u32 {
    use Condition::*;
    match condition {
        Equal => 0,
        SignedLess | UnsignedLess => 1,
        SignedLessOrEqual | UnsignedLessOrEqual => 2,
        NotEqual => 4,
        SignedGreaterOrEqual | UnsignedGreaterOrEqual => 5,
        SignedGreater | UnsignedGreater => 6,
    }
}

/// AVX-512's comparison of integer lanes.
pub(super) fn into_mask(condition: Condition, ty: Type, a: Input, b: Input) -> Lanewise {
    let opcodes = match condition.is_signed() || condition.is_equality() {
        true => [VPCMPB, VPCMPW, VPCMPD, VPCMPQ],
        false => [VPCMPUB, VPCMPUW, VPCMPUD, VPCMPUQ],
    };
    let comparison = Lanewise::binary(opcodes[lane_size(ty) as usize], length_of(ty), a, b);
    comparison.immediate(integer_predicate(condition)).giving(Kind::Mask)
}

impl Selector<'_, '_> {
    /// The mask of a comparison, which is in a mask register if that is asked for or quicker. `within` clears lanes.
    pub(super) fn compare_lanes(
        &mut self,
        operation: Comparison,
        data: &InstData,
        prefers_mask: bool,
        within: Option<VReg>,
    ) -> VReg {
        let (a, b, ty) = (data.operand(0), data.operand(1), self.function.type_of(data.operand(0)));
        let is_basic =
            |condition| matches!(condition, Condition::Equal | Condition::SignedLess | Condition::SignedGreater);
        let comparison = match operation {
            Comparison::FloatCompare => {
                self.float_comparison(data.float_condition(), ty, a.into(), b.into(), prefers_mask)
            }
            Comparison::Compare if prefers_mask || (self.features.has_avx512() && !is_basic(data.condition())) => {
                self.comparison_into_mask(data.condition(), a, b)
            }
            Comparison::Compare => {
                let (mask, is_inverted) = self.compare_into_vector(data.condition(), a, b);
                let inversion = Lanewise::binary(PXOR, length_of(ty), mask, Input::ones()).commuting();
                return if is_inverted { self.make(inversion) } else { mask };
            }
        };
        self.make(within.map_or(comparison, |mask| comparison.by_mask(Mask::In(mask))))
    }

    fn comparison_into_mask(&self, condition: Condition, a: Value, b: Value) -> Lanewise {
        let ty = self.function.type_of(a);
        if let Some(and) =
            self.deferred_as(a, Operation::And).filter(|_| condition.is_equality() && self.is_zero_vector(b))
        {
            let opcodes = match condition {
                Condition::Equal => [VPTESTNMB, VPTESTNMW, VPTESTNMD, VPTESTNMQ],
                _ => [VPTESTMB, VPTESTMW, VPTESTMD, VPTESTMQ],
            };
            let test = Lanewise::binary(opcodes[lane_size(ty) as usize], length_of(ty), and.operand(0), and.operand(1));
            return test.commuting().giving(Kind::Mask);
        }
        match self.merit_as_last(a.into()) > self.merit_as_last(b.into()) {
            true => into_mask(condition.swapped(), ty, b.into(), a.into()),
            false => into_mask(condition, ty, a.into(), b.into()),
        }
    }

    /// Compares floats, or their lanes.
    pub(in crate::select) fn float_comparison(
        &self,
        condition: FloatCondition,
        ty: Type,
        a: Input,
        b: Input,
        into_mask: bool,
    ) -> Lanewise {
        let (mut predicate, mut swaps) = predicate_of(condition);
        if self.features.has(Feature::Avx) {
            let prefers_swap = self.merit_as_last(a).cmp(&self.merit_as_last(b));
            // AVX has each order both ways: 1, 2, 5 and 6 become 14, 13, 10 and 9.
            if prefers_swap.is_ne() && prefers_swap.is_gt() != swaps {
                (predicate, swaps) =
                    (if matches!(predicate, 1 | 2 | 5 | 6) { 15 - predicate } else { predicate }, !swaps);
            }
        }
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        let comparison = Lanewise::binary(for_type(CMPPS, ty), length_of(ty), a, b).immediate(predicate);
        if into_mask { comparison.giving(Kind::Mask) } else { comparison.giving(kind_of(ty)).without_evex() }
    }

    pub(super) fn equal_lanes(&mut self, size: Size, length: Length, a: Input, b: Input) -> VReg {
        if size < Size::Quad || self.features.has(Feature::Sse41) {
            return self
                .make(Lanewise::binary([PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQQ][size as usize], length, a, b).commuting());
        }
        let halves = self.equal_lanes(Size::Long, length, a, b);
        let others = self.make(Lanewise::unary(PSHUFD, length, halves).immediate(0b10_11_00_01));
        self.make(Lanewise::binary(PAND, length, halves, others).commuting())
    }

    /// A value in a vector register, and whether that is its inverse: for a comparison that was left to a user that
    /// can take either.
    pub(super) fn either_way(&mut self, value: Value) -> (VReg, bool) {
        match self.deferred_as(value, Operation::Compare).filter(|_| !self.features.has_avx512()) {
            Some(data) => self.compare_into_vector(data.condition(), data.operand(0), data.operand(1)),
            None => (self.vector(value), false),
        }
    }

    /// The mask, and whether it is the inverse. SSE has only "equal" and signed "greater".
    fn compare_into_vector(&mut self, condition: Condition, a: Value, b: Value) -> (VReg, bool) {
        use Condition::*;
        let ty = self.function.type_of(a);
        let (size, length) = (lane_size(ty), length_of(ty));
        let is_less = matches!(condition, SignedLess | SignedGreaterOrEqual | UnsignedLess | UnsignedGreaterOrEqual);
        let (greater, lesser) = if is_less { (b, a) } else { (a, b) };
        let is_strict = matches!(condition, SignedLess | SignedGreater | UnsignedLess | UnsignedGreater);
        let minimum = if condition.is_signed() { Operation::SignedMin } else { Operation::UnsignedMin };
        match opcodes::single(self.features, minimum, ty) {
            _ if condition.is_equality() => (self.equal_lanes(size, length, a.into(), b.into()), condition == NotEqual),
            Some(minimum) if !is_strict => {
                let greater = self.vector(greater);
                let least = self.make(Lanewise::binary(minimum, length, greater, lesser).commuting());
                (self.equal_lanes(size, length, least.into(), greater.into()), false)
            }
            _ => {
                let [greater, lesser] =
                    [greater, lesser].map(|value| self.in_signed_order(value, condition.is_signed()));
                (self.combine([PCMPGTB, PCMPGTW, PCMPGTD, PCMPGTQ][size as usize], length, greater, lesser), !is_strict)
            }
        }
    }

    /// A vector whose signed order is this one's order.
    fn in_signed_order(&mut self, value: Value, is_signed: bool) -> Input {
        let ty = self.function.type_of(value);
        let sign = 1 << (ty.lane().bits() - 1);
        match self.function.vector_bits(value) {
            _ if is_signed => value.into(),
            Some(bits) => Input::Constant(Bits::from_lanes(ty, bits.lanes(ty).map(|lane| lane ^ u128::from(sign)))),
            None => self.combine(PXOR, length_of(ty), value, Input::repeated(ty.lane().bytes(), sign)).into(),
        }
    }
}
