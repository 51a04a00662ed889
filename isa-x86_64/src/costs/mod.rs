//! What operations cost on x86-64, where that differs from the neutral answer.

mod vectors;

use crate::X86_64;
use crate::select::vector::shuffle::{Picks, instruction_count};
use luffer_ir::{Costs, Flags, FloatChoice, InstData, NeutralCosts, Opcode, Type};

impl Costs for X86_64 {
    fn with_features(&self, features: crate::Features) -> Option<Box<dyn Costs>> {
        Some(Box::new(Self { features }))
    }

    fn branch(&self) -> u32 {
        6
    }

    fn float_choice(&self, choice: FloatChoice) -> Option<u32> {
        Some(match choice {
            // `minsd` or `maxsd`.
            FloatChoice::Extreme => 1,
            // There is no `cmov` of floats, so this takes a mask.
            FloatChoice::Clamp => 3,
        })
    }

    fn spare_registers(&self, has_calls: bool) -> usize {
        if has_calls { 2 } else { 8 }
    }

    fn is_index_scale(&self, scale: i64) -> bool {
        matches!(scale, 1 | 2 | 4 | 8)
    }

    /// `lea` adds a register to itself, scaled.
    fn is_cheap_factor(&self, factor: i64) -> bool {
        matches!(factor, 3 | 5 | 9)
    }

    fn vector_bits(&self) -> u32 {
        crate::select::vector_bits(self.features)
    }

    fn vector_registers(&self) -> u32 {
        if self.features.has_avx512() { 32 } else { 16 }
    }

    fn has_mask_registers(&self) -> bool {
        self.features.has_avx512()
    }

    fn vector_cost(&self, data: &InstData, from: Type, to: Type) -> Option<u32> {
        vectors::cost(self.features, data, from, to)
    }

    fn varying_shift_cost(&self, opcode: Opcode, ty: Type) -> Option<u32> {
        vectors::varying_shift(self.features, opcode, ty)
    }

    fn shuffle_cost(&self, from: Type, lanes: &[u8]) -> u32 {
        instruction_count(self.features, &Picks::of_shuffle(from, lanes))
    }

    fn vector_operation(&self, scalar: &InstData, lane_bits: u32) -> Option<u32> {
        use Opcode::*;
        Some(match (scalar.opcode, lane_bits) {
            (Mul | SignedShiftRight | Compare, 64) => return None,
            // Only words are multiplied at once, and bytes are shifted as words and then masked.
            (Mul, 8 | 32) | (SignedShiftRight, 8) => 5,
            (RotateLeft | RotateRight, 8) => 7,
            (ShiftLeft | UnsignedShiftRight, 8) => 3,
            (Select | CopySign | RotateLeft | RotateRight, _) => 3,
            (UnsignedDiv, _) => 2,
            // `cvttps2dq` does not saturate.
            (FloatToSigned, _) if !scalar.flags().has(Flags::IN_RANGE) => 5,
            // `pcmpgt` is signed, so both sides have their signs flipped.
            (Compare, _) if !scalar.condition().is_signed() && !scalar.condition().is_equality() => 3,
            _ => return NeutralCosts.vector_operation(scalar, lane_bits),
        })
    }

    /// The packs saturate, so narrow lanes are first masked or extended.
    fn picking_lanes(&self, lane_bits: u32) -> u32 {
        match lane_bits {
            8 => 3,
            16 => 5,
            _ => 1,
        }
    }
}
