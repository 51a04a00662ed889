//! Which operations on vectors have rules, and which of those are one instruction.

use super::halves::long_operands;
use super::shifts::fixed_count;
use crate::encode::neon::*;
use luffer_ir::Opcode::{self, *};
use luffer_ir::family::Shift;
use luffer_ir::{F32, Family, Function, I8, I64, InstData, Type};

/// The instruction that does an operation on any operands of this type, if there is one.
pub(crate) fn single(opcode: Opcode, ty: Type) -> Option<u32> {
    let unsigned = |opcode| signed_if(false, opcode);
    let word = match opcode {
        And => return Some(AND),
        Or => return Some(ORR),
        Xor => return Some(EOR),
        Not => return Some(NOT),
        Add => ADD,
        Sub => SUB,
        Neg => NEG,
        Abs => ABS,
        SignedAddSaturate => SQADD,
        SignedSubSaturate => SQSUB,
        UnsignedAddSaturate => unsigned(SQADD),
        UnsignedSubSaturate => unsigned(SQSUB),
        FloatAdd => FADD,
        FloatSub => FSUB,
        FloatMul => FMUL,
        FloatDiv => FDIV,
        Sqrt => FSQRT,
        FloatNeg => FNEG,
        FloatAbs => FABS,
        FloatMin => FMIN,
        FloatMax => FMAX,
        Floor => FRINTM,
        Ceiling => FRINTP,
        RoundTowardZero => FRINTZ,
        RoundToEven => FRINTI,
        _ if ty.lane() == I64 => return None,
        Mul => MUL,
        SignedMin => SMIN,
        SignedMax => SMAX,
        UnsignedMin => unsigned(SMIN),
        UnsignedMax => unsigned(SMAX),
        Average => URHADD,
        LeadingZeros => CLZ,
        SignedAddPairs => SADDLP,
        UnsignedAddPairs => unsigned(SADDLP),
        _ => return None,
    };
    Some(lanes(word, ty))
}

/// Whether there is a rule for an operation that takes or gives a vector.
pub(in crate::select) fn has_rule(function: &Function, data: &InstData, result: Type) -> bool {
    let from = function.type_of(data.operand(0));
    let is_long = from.lane() == I64;
    match data.opcode.family() {
        // Whole bytes are a shuffle.
        Family::Shift(Shift::RotateLeft | Shift::RotateRight) => {
            fixed_count(function, data).is_some_and(|by| by % 8 != 0)
        }
        Family::IntegerCompound(_) => single(data.opcode, from).is_some(),
        Family::HighProduct(_) => !is_long,
        Family::MaskedAccess(_) => false,
        _ => match data.opcode {
            // Two shifts are quicker than a product of 64 bits.
            Mul if is_long => {
                let is_sparse = |index| function.uniform_constant(data.operand(index)).is_some_and(is_two_shifts);
                long_operands(function, data).is_some() || !is_sparse(0) && !is_sparse(1)
            }
            LeadingZeros | TrailingZeros => !is_long,
            ReduceSignedMin | ReduceSignedMax | ReduceUnsignedMin | ReduceUnsignedMax => !is_long,
            // Through `f64` it would round twice.
            SignedToFloat | UnsignedToFloat => !is_long || result.lane() != F32,
            Swizzle => from.lane() == I8,
            Compress | LaneMask | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceFloatMul => false,
            _ => true,
        },
    }
}

fn is_two_shifts(factor: u128) -> bool {
    matches!(factor.count_ones(), 1 | 2)
}
