//! What operations cost on AArch64, where that differs from the neutral answer.

use crate::Aarch64;
use luffer_ir::Costs;

impl Costs for Aarch64 {
    fn branch(&self) -> u32 {
        6
    }

    fn spare_registers(&self, has_calls: bool) -> usize {
        if has_calls { 6 } else { 18 }
    }

    /// An index may be scaled by the size of the access.
    fn is_index_scale(&self, scale: i64) -> bool {
        matches!(scale, 1 | 2 | 4 | 8)
    }

    /// `add` takes a shifted operand.
    fn is_cheap_factor(&self, factor: i64) -> bool {
        matches!(factor, 3 | 5 | 9 | 17)
    }

    /// Most operations on vectors go lane by lane.
    fn vector_bits(&self) -> u32 {
        0
    }
}
