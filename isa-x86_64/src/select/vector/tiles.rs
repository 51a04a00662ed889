//! What vector instructions may absorb. A value has one type, so vectors give the bits of [`Folds`] their own meanings.

use super::arithmetic::is_splat;
use super::floats::extreme_of;
use super::logic::is_logic;
use super::opcodes;
use crate::select::tiles::{COUNT, EXTENSION, LOAD, NEGATION, PRODUCT, Tiler};
use crate::{Feature, Features};
use luffer_codegen::select::*;
use luffer_ir::{Bits, Condition, F80, Family, Flags, Function, InstData, Opcode, Type, Value};

/// Not a fold: the use can take a mask from a mask register.
pub(in crate::select) const MASK_REGISTER: Folds = 2;
/// Not a fold: the use is a shift's count, and takes a `splat` as its one lane.
pub(super) const SHIFT_COUNT: Folds = 4;
/// Logic, as part of `pandn` or `vpternlog`.
const LOGIC: Folds = 16;
/// An instruction that can take a mask for its lanes.
const MASKED: Folds = 32;
/// A comparison. With AVX-512 it can clear the lanes that another mask has off, and without, its inverse may do.
const COMPARISON: Folds = 64;
/// An `and`, as a `vptestm`.
const TESTED: Folds = 128;

const _: () =
    assert!((LOAD | NEGATION | PRODUCT) & (MASK_REGISTER | SHIFT_COUNT | LOGIC | MASKED | COMPARISON | TESTED) == 0);

/// Whether an operation is one instruction, whose mask would have a bit for each lane of its result.
pub(super) fn takes_mask(features: Features, function: &Function, data: &InstData) -> bool {
    let ty = function.type_of(data.operand(0));
    match data.opcode.family() {
        Family::Pairwise(_) => false,
        Family::Shift(_) => {
            opcodes::shifts(features, data.opcode, ty).by_constant.is_some()
                && function.uniform_constant(data.operand(1)).is_some()
        }
        _ => opcodes::single(features, data.opcode, ty).is_some() && (ty.lane().bytes() >= 4 || !is_logic(data.opcode)),
    }
}

fn may_be_inverted(condition: Condition) -> bool {
    use Condition::*;
    matches!(
        condition,
        NotEqual | SignedLessOrEqual | SignedGreaterOrEqual | UnsignedLessOrEqual | UnsignedGreaterOrEqual
    )
}

fn is_load(function: &Function, value: Value) -> bool {
    function.defining_inst(value).is_some_and(|inst| function.opcode(inst) == Opcode::Load)
}

/// [`LOAD`], if a value is a load that need not be done at all.
fn if_harmless_load(function: &Function, value: Value) -> Folds {
    let is_harmless = |inst| function.opcode(inst) == Opcode::Load && !function.data(inst).flags().has(Flags::MAY_TRAP);
    if function.defining_inst(value).is_some_and(is_harmless) { LOAD } else { NOTHING }
}

impl Tiler {
    /// For a float or a vector whose only use is in its own block.
    #[inline(never)]
    pub(in crate::select) fn absorbed_by_lanes(&self, function: &Function, data: &InstData, ty: Type) -> Folds {
        let (has_masks, fuses) = (self.features.has_avx512(), self.features.has(Feature::Fma) && ty != F80);
        let own = match data.opcode {
            Opcode::FloatNeg if fuses => NEGATION,
            Opcode::FloatMul if fuses && data.freedom().fuse => PRODUCT,
            _ if !ty.is_vector() => return NOTHING,
            Opcode::Bitcast if function.type_of(data.operand(0)).is_vector() => LOAD,
            Opcode::Splat if has_masks && is_load(function, data.operand(0)) => LOAD,
            Opcode::InsertLane if data.lane() == 0 && function.vector_bits(data.operand(0)) == Some(Bits::ZERO) => LOAD,
            Opcode::Not => LOGIC,
            Opcode::And if has_masks => LOGIC | TESTED,
            Opcode::Or | Opcode::Xor if has_masks => LOGIC,
            Opcode::Compare | Opcode::FloatCompare if has_masks => COMPARISON,
            Opcode::Compare if may_be_inverted(data.condition()) => COMPARISON,
            _ => NOTHING,
        };
        if has_masks && ty.is_vector() && takes_mask(self.features, function, data) { own | MASKED } else { own }
    }

    /// For a removable instruction that gives a vector.
    #[inline(never)]
    pub(in crate::select) fn read_vector_operands(&self, walk: &mut Walk<'_>, data: &InstData, result: Value) {
        use Opcode::*;
        let (function, ty) = (walk.function, walk.function.type_of(result));
        let operand = |index: usize| data.operand(index);
        // A mask stays in its register if it has to be there, or if it is wanted there in the end.
        let passed = if ty.bits() == 512 { MASK_REGISTER } else { walk.folds(result) & MASK_REGISTER };
        let either_way = if self.features.has_avx512() { NOTHING } else { COMPARISON };
        let folds = match data.opcode {
            And => [LOAD | LOGIC | MASK_REGISTER | MASKED | if passed == NOTHING { either_way } else { COMPARISON }; 3],
            Or | Xor | Not => [LOAD | passed | if self.features.has_avx512() { LOGIC } else { NOTHING }; 3],
            Add => [LOAD | MASK_REGISTER; 3],
            Sub => [NOTHING, LOAD | MASK_REGISTER, NOTHING],
            Compare if data.condition().is_equality() && function.vector_bits(operand(1)) == Some(Bits::ZERO) => {
                [LOAD | if passed == NOTHING { NOTHING } else { TESTED }; 3]
            }
            Blend if extreme_of(function, data).is_some() => {
                return [1, 2].into_iter().for_each(|index| walk.read(operand(index), LOAD));
            }
            Blend => [MASK_REGISTER | either_way, LOAD | MASKED, NOTHING],
            Compress => [MASK_REGISTER, NOTHING, NOTHING],
            SignExtend | Truncate | SignedNarrow => [LOAD | MASK_REGISTER; 3],
            Shuffle => [
                if_harmless_load(function, operand(0)) | passed,
                if_harmless_load(function, operand(1)) | passed,
                NOTHING,
            ],
            Swizzle | LaneMask => [NOTHING; 3],
            Splat if walk.folds(result) & SHIFT_COUNT != 0 => [EXTENSION | COUNT; 3],
            FloatAdd | FloatSub if data.freedom().fuse => [LOAD | PRODUCT; 3],
            FusedMulAdd => [LOAD | NEGATION; 3],
            _ if matches!(data.opcode.family(), Family::Shift(_)) => {
                let is_scalar = opcodes::shifts(self.features, data.opcode, ty).by_scalar.is_some()
                    && is_splat(function, operand(1));
                [NOTHING, if is_scalar { SHIFT_COUNT } else { NOTHING }, NOTHING]
            }
            _ => [LOAD; 3],
        };
        function.operands_of(data).iter().zip(folds).for_each(|(&operand, folds)| walk.read(operand, folds));
    }
}
