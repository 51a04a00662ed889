//! What operations on vectors cost. One that has no rule is priced as the sequence that it expands into.

use crate::encode::{Length, Size};
use crate::select::Legal;
use crate::select::vector::opcodes::{self, lane_size};
use crate::select::vector::{shuffle, truncation};
use crate::{Feature, Features};
use luffer_ir::Opcode::*;
use luffer_ir::{Condition, Family, Flags, I32, InstData, Opcode, Type, Value};

const DIVISION: u32 = 8;
/// AVX's masked store, which some processors do in microcode.
const MASKED_STORE: u32 = 6;
/// Each lane of a gather.
const GATHERED_LANE: u32 = 3;

/// A vector of 64 bits is the low half of one of 128.
fn widened(ty: Type) -> Type {
    if ty.is_vector() && ty.bits() < 128 { Type::vector_of(ty.lane()).expect("a lane has a vector") } else { ty }
}

pub(super) fn cost(features: Features, data: &InstData, from: Type, to: Type) -> Option<u32> {
    let (lanes, from, to) = (from.lanes().min(to.lanes()), widened(from), widened(to));
    match data.opcode.family() {
        Family::Shift(_) => Some(uniform_shift(features, data.opcode, from)),
        _ if (Legal { features }).for_any_operands(data, from, to) => Some(of_rule(features, data, from, to, lanes)),
        _ => of_expansion(features, data, from, to),
    }
}

fn plain(features: Features, opcode: Opcode, ty: Type) -> Option<u32> {
    cost(features, &InstData::new(opcode, &[Value(0); 3][..opcode.operand_count().into()]), ty, ty)
}

fn of_rule(features: Features, data: &InstData, from: Type, to: Type, lanes: u32) -> u32 {
    let (has_masks, is_wide) = (features.has_avx512(), from.bits().max(to.bits()) > 128);
    let blend = if features.has(Feature::Sse41) { 1 } else { 3 };
    let of_picks = |picks| shuffle::instruction_count(features, &picks);
    match data.opcode {
        Bitcast => 0,
        FloatDiv | Sqrt => DIVISION,
        Blend => blend,
        Select | CopySign => 3,
        Compare if has_masks => 1,
        Compare => comparison(features, data.condition(), from),
        FloatMin | FloatMax => 4 + blend,
        FloatMinNumber | FloatMaxNumber => 5 + 2 * blend,
        FloatToSigned | FloatToUnsigned if !data.flags().has(Flags::IN_RANGE) => 5,
        Truncate if has_masks => 2,
        Truncate => of_picks(truncation(from, to)),
        ByteSwap if !features.has(Feature::Ssse3) => 3 + 2 * u32::from(lane_size(from) > Size::Word),
        SignedNarrow | UnsignedNarrow | ExtractLane => 1 + u32::from(is_wide),
        InsertLane => 1 + 2 * u32::from(is_wide),
        Splat | Swizzle | Compress | AnyLane | AllLanes => 2,
        MaskedLoad if !has_masks => 2,
        MaskedStore if !has_masks => MASKED_STORE,
        Gather => GATHERED_LANE * lanes,
        _ => 1,
    }
}

/// SSE has only "equal" and signed "greater".
fn comparison(features: Features, condition: Condition, ty: Type) -> u32 {
    use Condition::*;
    let minimum = if condition.is_signed() { SignedMin } else { UnsignedMin };
    let equal = if lane_size(ty) == Size::Quad && !features.has(Feature::Sse41) { 3 } else { 1 };
    match condition {
        Equal | NotEqual => equal + u32::from(condition == NotEqual),
        SignedLess | SignedGreater => 1,
        UnsignedLess | UnsignedGreater => 3,
        _ if condition.is_signed() || opcodes::single(features, minimum, ty).is_some() => 2,
        _ => 4,
    }
}

fn uniform_shift(features: Features, opcode: Opcode, ty: Type) -> u32 {
    match (opcode, lane_size(ty)) {
        _ if opcodes::shifts(features, opcode, ty).by_constant.is_some() => 1,
        (RotateLeft | RotateRight, _) => 2 * uniform_shift(features, ShiftLeft, ty) + 1,
        (SignedShiftRight, Size::Byte) => 4,
        (SignedShiftRight, _) => 3,
        _ => 2,
    }
}

pub(super) fn varying_shift(features: Features, opcode: Opcode, ty: Type) -> Option<u32> {
    let (ty, is_rotation) = (widened(ty), matches!(opcode, RotateLeft | RotateRight));
    match opcodes::shifts(features, opcode, ty).by_lane {
        // A shift's counts are masked first.
        Some(_) => Some(2 - u32::from(is_rotation)),
        None if is_rotation => Some(2 * varying_shift(features, ShiftLeft, ty)? + 2),
        None if opcode == SignedShiftRight && lane_size(ty) == Size::Quad => {
            Some(2 * varying_shift(features, UnsignedShiftRight, ty)? + 1)
        }
        None => None,
    }
}

fn of_expansion(features: Features, data: &InstData, from: Type, to: Type) -> Option<u32> {
    let (size, of) = (lane_size(from), |opcode| plain(features, opcode, from));
    let ordering = if size == Size::Quad && !features.has(Feature::Sse42) { 8 } else { 1 };
    let doublings = || lane_size(to) as u32 - size as u32;
    let by_bytes = if features.has(Feature::Ssse3) { 6 } else { 10 };
    Some(match (data.opcode, size) {
        (Mul, Size::Byte | Size::Long) => 6,
        (Mul, _) => 7,
        (SignedMulHigh | UnsignedMulHigh, Size::Byte | Size::Long) => 7,
        (Compare, _) => ordering + 2 * u32::from(!data.condition().is_signed()),
        (SignedMin | SignedMax, _) => ordering + of(Blend)?,
        (UnsignedMin | UnsignedMax, Size::Word) => 2,
        (UnsignedMin | UnsignedMax, _) => ordering + 2 + of(Blend)?,
        (Abs, _) => 3 + u32::from(size == Size::Quad),
        (UnsignedAddSaturate, _) => 2 + of(UnsignedMin)?,
        (UnsignedSubSaturate, _) => 1 + of(UnsignedMax)?,
        (SignedAddSaturate | SignedSubSaturate, _) => 7 + of(Blend)?,
        (Average, _) => 4,
        (CountOnes, _) => by_bytes + [0, 2, 3, 1][size as usize],
        (TrailingZeros, _) => 2 + of(CountOnes)?,
        (LeadingZeros, _) => 2 * size.bits().ilog2() + 1 + of(CountOnes)?,
        (Floor | Ceiling | RoundTowardZero | RoundToEven, _) => 12,
        (ZeroExtend, _) => doublings(),
        (SignExtend, _) => 2 * doublings(),
        (SignedMulEven | UnsignedMulEven | SignedAddPairs | UnsignedAddPairs, _) => 4,
        (SignedDot | SignedNarrow | UnsignedNarrow, Size::Byte | Size::Word | Size::Long) => 8,
        (LaneMask, _) => 4,
        (SignedToFloat | UnsignedToFloat, Size::Byte | Size::Word) => 3,
        (UnsignedToFloat, Size::Long) => 6,
        (FloatToSigned | FloatToUnsigned, _) if to.lane().bits() <= I32.bits() => 7,
        _ if let Family::Reduction(reduction) = data.opcode.family() => {
            let half = if Length::holding(from.bytes()) == Length::Xmm { from } else { Type::vector_of(from.lane())? };
            from.lanes().ilog2() * (1 + plain(features, reduction.step(), half)?) + 1
        }
        _ => return None,
    })
}
