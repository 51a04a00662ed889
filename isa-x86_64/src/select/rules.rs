//! Which operations selection has rules for. The rest are expanded before it.

use super::vector::opcodes::{self, lane_size};
use super::vector::{is_splat, rotation_of_bytes, shuffle};
use crate::encode::{Length, Size};
use crate::{Feature, Features};
use luffer_ir::expand::Rules;
use luffer_ir::family::{LaneOperation, MaskedAccess, Pairwise, Resize};
use luffer_ir::{Family, Function, InstData, Opcode, Type};

/// The rules for one processor.
pub(crate) struct Legal {
    pub features: Features,
}

/// The bits of the widest vectors that a processor computes on.
pub(crate) fn vector_bits(features: Features) -> u32 {
    128 << (u32::from(features.has(Feature::Avx2)) + u32::from(features.has_avx512()))
}

impl Rules for Legal {
    fn vector_bits(&self) -> u32 {
        vector_bits(self.features)
    }

    fn register_bits(&self) -> u32 {
        self.features.register_bits()
    }

    #[inline]
    fn has_rule(&self, function: &Function, data: &InstData, result: Type) -> bool {
        let from = function.type_of(data.operand(0));
        match data.opcode.family() {
            Family::MaskedAccess(MaskedAccess::MaskedStore) => {
                self.for_any_operands(data, function.type_of(data.operand(1)), result)
            }
            _ if from.is_vector() || result.is_vector() => {
                self.for_any_operands(data, from, result) || self.for_these_operands(function, data, from)
            }
            Family::IntegerCompound(_) => false,
            Family::Rounding(_) => self.features.has(Feature::Sse41),
            Family::Fused(_) => self.features.has(Feature::Fma),
            _ => true,
        }
    }
}

impl Legal {
    /// Whether there is a rule for an operation on vectors, whatever its operands are. `from` is the type of the first,
    /// or of what is stored.
    pub fn for_any_operands(&self, data: &InstData, from: Type, to: Type) -> bool {
        let (features, operation) = (self.features, data.opcode);
        let is_single = || opcodes::single(features, operation, from).is_some();
        let converts = || opcodes::conversion(features, operation, from, to).is_some();
        match operation.family() {
            Family::BitOperation(_) => operation == Opcode::ByteSwap || is_single(),
            Family::IntegerBinary(_) | Family::HighProduct(_) | Family::IntegerCompound(_) => is_single(),
            Family::Shift(_) => opcodes::shifts(features, operation, from).by_lane.is_some(),
            Family::Rounding(_) => features.has(Feature::Sse41),
            Family::Fused(_) => features.has(Feature::Fma),
            Family::Comparison(_) if operation == Opcode::Compare => {
                lane_size(from) < Size::Quad || data.condition().is_equality() || features.has(Feature::Sse42)
            }
            Family::Resize(Resize::Truncate) => true,
            Family::Resize(_) | Family::ToFloat(_) | Family::ToInteger(_) => converts(),
            Family::LaneOperation(LaneOperation::Swizzle) => match lane_size(from) {
                Size::Byte => features.has(Feature::Ssse3),
                size => opcodes::permutation(features, size, Length::holding(from.bytes())).is_some(),
            },
            Family::LaneOperation(LaneOperation::Compress) => opcodes::compression(features, from).is_some(),
            Family::LaneOperation(LaneOperation::LaneMask) => features.has_avx512(),
            Family::Narrowing(_) => opcodes::pack(features, operation == Opcode::SignedNarrow, from).is_some(),
            Family::Pairwise(Pairwise::SignedAddPairs | Pairwise::UnsignedAddPairs) => {
                opcodes::pair_sum(features, operation == Opcode::SignedAddPairs, from).is_some()
            }
            Family::Pairwise(_) => is_single(),
            Family::Reduction(_) => false,
            Family::MaskedAccess(MaskedAccess::MaskedLoad) => opcodes::masked_moves(features, to).is_some(),
            Family::MaskedAccess(MaskedAccess::MaskedStore) => opcodes::masked_moves(features, from).is_some(),
            Family::MaskedAccess(MaskedAccess::Gather) => features.has(Feature::Avx2),
            _ => true,
        }
    }

    /// Whether there is a rule for what is known of these operands.
    fn for_these_operands(&self, function: &Function, data: &InstData, from: Type) -> bool {
        match data.opcode.family() {
            Family::Shift(_) => {
                let is_uniform =
                    function.uniform_constant(data.operand(1)).is_some() || is_splat(function, data.operand(1));
                let is_quick = |picks| shuffle::instruction_count(self.features, &picks) < 3;
                (is_uniform && opcodes::shifts(self.features, data.opcode, from).by_scalar.is_some())
                    || rotation_of_bytes(function, data).is_some_and(is_quick)
            }
            Family::LaneOperation(LaneOperation::Swizzle) => function.is_constant(data.operand(1)),
            Family::Narrowing(_) => {
                data.opcode == Opcode::SignedNarrow && (0..2).all(|index| function.is_mask(data.operand(index)))
            }
            _ => false,
        }
    }
}
