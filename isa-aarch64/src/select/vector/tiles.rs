//! What vector instructions may absorb. A value has one type, so vectors give the bits of [`Folds`] their own meanings.

use super::arithmetic::distance;
use super::halves::{LongOperands, Narrow, long_operands, low_half, wide_operands};
use super::shifts::fixed_count;
use super::{is_zero, made_by};
use crate::select::tiles::{LANE, LOAD, VARIANT};
use luffer_codegen::select::*;
use luffer_ir::Opcode::*;
use luffer_ir::{Function, I64, InstData, Type, Value};

/// A product, in `mla`, `smlal` or `fmla`.
const PRODUCT: Folds = 1;
/// A shift to the right or a sum of pairs, in `ssra` or `sadalp`.
const ADDEND: Folds = 2;
/// An inversion or a comparison, whose opposite will do.
const MASK: Folds = 4;
/// An `and`, in `cmtst`.
const TESTED: Folds = 8;
/// A negation, in `fmls`.
const NEGATION: Folds = 16;
/// Not folds: the use is the count of such a shift. If all uses of a `splat` agree, it is made as they need it.
pub(super) const LEFT_COUNT: Folds = 32;
pub(super) const RIGHT_COUNT: Folds = 64;

// A `bitcast` and a `select` ask these of any type.
const _: () = assert!(LOAD > RIGHT_COUNT && VARIANT > RIGHT_COUNT);

/// For a vector whose only use is in its own block.
#[inline(never)]
pub(in crate::select) fn absorbed_as(function: &Function, data: &InstData, ty: Type) -> Folds {
    match data.opcode {
        Mul if ty.lane() != I64 || long_operands(function, data).is_some() => PRODUCT,
        FloatMul if data.freedom().fuse => PRODUCT,
        SignedShiftRight | UnsignedShiftRight if fixed_count(function, data).is_some_and(|count| count > 0) => ADDEND,
        SignedAddPairs | UnsignedAddPairs | SumOfDistances => ADDEND,
        Not | Compare | FloatCompare => MASK,
        And => TESTED,
        FloatNeg => NEGATION,
        _ => NOTHING,
    }
}

/// For a removable instruction that gives a vector.
#[inline(never)]
pub(in crate::select) fn read_operands(walk: &mut Walk<'_>, data: &InstData, result: Value, absorbed: Folds) {
    let function = walk.function;
    let folds = match data.opcode {
        Add | Sub | Mul if let Some(LongOperands { first, second }) = long_operands(function, data) => {
            if let Narrow::In(vector) = second {
                walk.read(vector, NOTHING);
            }
            return walk.read(first.half.vector, NOTHING);
        }
        Add | Sub if let Some((wide, narrow)) = wide_operands(function, data) => {
            return [wide, narrow.half.vector].into_iter().for_each(|value| walk.read(value, NOTHING));
        }
        Sub if let Some((_, operands)) = distance(function, data) => {
            return operands.into_iter().for_each(|value| walk.read(value, NOTHING));
        }
        ZeroExtend
        | SignExtend
        | FloatConvert
        | SignedToFloat
        | UnsignedToFloat
        | FloatToSigned
        | FloatToUnsigned
        | FloatToSignedOrMinimum
            if function.type_of(result).lanes() < function.type_of(data.operand(0)).lanes() =>
        {
            return walk.read(low_half(function, data.operand(0)).vector, NOTHING);
        }
        Add => [PRODUCT | ADDEND; 3],
        Sub => [NOTHING, PRODUCT, NOTHING],
        FloatAdd if data.freedom().fuse => [PRODUCT; 3],
        FloatSub if data.freedom().fuse => [NOTHING, PRODUCT, NOTHING],
        FusedMulAdd => [NEGATION, NEGATION, NOTHING],
        And | Or if absorbed == NOTHING => [MASK; 3],
        Blend => [MASK, NOTHING, NOTHING],
        Compare if data.condition().is_equality() && is_zero(function, data.operand(1)) => [TESTED; 3],
        ShiftLeft | SignedShiftRight | UnsignedShiftRight if made_by(function, data.operand(1), Splat).is_some() => {
            [NOTHING, if data.opcode == ShiftLeft { LEFT_COUNT } else { RIGHT_COUNT }, NOTHING]
        }
        Splat => [LOAD | LANE; 3],
        InsertLane => [NOTHING, LOAD | LANE, NOTHING],
        _ => return walk.read_all(data, NOTHING),
    };
    function.operands_of(data).iter().zip(folds).for_each(|(&operand, folds)| walk.read(operand, folds));
}
