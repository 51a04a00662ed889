//! Which operations selection has rules for. The rest are expanded before it.

use crate::{Feature, Features};
use luffer_ir::expand::Rules;
use luffer_ir::{F32X4, F64X2, Family, Function, I8, I16, I32, I32X4, I64, InstData, Opcode, Type};

/// The rules for one processor.
pub(crate) struct Legal {
    pub features: Features,
}

impl Rules for Legal {
    #[inline]
    fn has_rule(&self, function: &Function, data: &InstData, result: Type) -> bool {
        use Opcode::*;
        let from = function.type_of(data.operand(0));
        match data.opcode.family() {
            Family::IntegerCompound(_) | Family::Rounding(_) | Family::FloatExtreme(_) | Family::Fused(_) => false,
            _ if !from.is_vector() && !result.is_vector() => true,
            Family::IntegerBinary(_) => data.opcode != Mul || from.lane() != I8,
            Family::HighProduct(_) => from.lane() == I16,
            Family::Shift(_) if matches!(data.opcode, RotateLeft | RotateRight) => false,
            Family::Shift(_) => {
                let counts = data.operand(1);
                let is_uniform = function.uniform_constant(counts).is_some()
                    || function.defining_inst(counts).is_some_and(|inst| function.opcode(inst) == Splat);
                let exists = from.lane() != I8 && (from.lane(), data.opcode) != (I64, SignedShiftRight);
                exists && (is_uniform || from.lane().bits() >= I32.bits() && self.features.has(Feature::Avx2))
            }
            Family::Comparison(_) => from.lane() != I64 || self.features.has(Feature::Sse42),
            Family::ToFloat(_) => data.opcode == FloatConvert || data.opcode == SignedToFloat && from == I32X4,
            Family::ToInteger(_) => data.opcode != FloatToUnsigned && matches!((from, result), (F32X4 | F64X2, I32X4)),
            Family::Choice(_) => data.opcode == Select,
            Family::LaneOperation(_) => !matches!(data.opcode, Swizzle | Compress | LaneMask),
            Family::BitOperation(_)
            | Family::Resize(_)
            | Family::LaneTest(_)
            | Family::Narrowing(_)
            | Family::Pairwise(_)
            | Family::Reduction(_)
            | Family::MaskedAccess(_) => false,
            _ => true,
        }
    }
}
