//! Rules for what is taken out of a vector.

use super::{Folded, Folder, unary};
use luffer_ir::{Condition, Opcode, Value};

impl Folder<'_> {
    pub(super) fn extract_lane(&mut self, vector: Value, lane: u16) -> Option<Folded> {
        let inner = self.shape(vector);
        match inner.op {
            Some(Opcode::Splat) => Some(inner.a.into()),
            Some(Opcode::InsertLane) if inner.detail == lane => Some(inner.b.into()),
            Some(Opcode::InsertLane) => Some(unary(Opcode::ExtractLane, inner.a).with_detail(lane).into()),
            _ => None,
        }
    }

    /// Looks through what leaves the top bit of each lane as it was.
    pub(super) fn lane_bits(&mut self, vector: Value) -> Option<Folded> {
        let (inner, ty) = (self.shape(vector), self.function.type_of(vector));
        let top_counts = ty.mask() / ty.lane().mask() * u128::from(ty.lane().bits() - 1);
        let is = |value: Value, bits: u128| self.function.constant_bits(value) == Some(bits);
        let source = match inner.op {
            Some(Opcode::Compare) if inner.condition() == Condition::SignedLess && is(inner.b, 0) => inner.a,
            Some(Opcode::Compare) if inner.condition() == Condition::SignedGreater && is(inner.a, 0) => inner.b,
            Some(Opcode::SignedShiftRight) => inner.a,
            Some(Opcode::ShiftLeft) if is(inner.b, top_counts) => {
                let shifted = self.shape(inner.a);
                (shifted.op == Some(Opcode::UnsignedShiftRight) && shifted.b == inner.b).then_some(shifted.a)?
            }
            Some(Opcode::Bitcast) if self.function.type_of(inner.a).lanes() == ty.lanes() => inner.a,
            _ => return None,
        };
        Some(unary(Opcode::LaneBits, source).into())
    }
}
