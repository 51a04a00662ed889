//! What operations cost on x86-64, where that differs from the neutral answer.

mod vectors;

use crate::select::vector::shuffle::{Picks, instruction_count};
use crate::{Feature, X86_64};
use luffer_ir::{Costs, FloatChoice, Function, Inst, InstData, NeutralCosts, Opcode, Type};

impl Costs for X86_64 {
    fn with_features(&self, features: crate::Features) -> Option<Box<dyn Costs>> {
        Some(Box::new(Self { features }))
    }

    fn time(&self, function: &Function, inst: Inst) -> u8 {
        let lacks = |feature| !self.features.has(feature);
        match function.opcode(inst) {
            Opcode::CountOnes if lacks(Feature::Popcnt) => 12,
            Opcode::Floor | Opcode::Ceiling | Opcode::RoundTowardZero | Opcode::RoundToEven
                if lacks(Feature::Sse41) =>
            {
                12
            }
            Opcode::FusedMulAdd if lacks(Feature::Fma) => 20,
            _ => NeutralCosts.time(function, inst),
        }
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
}
