//! Rules for shifts and rotations of lanes.

use super::tiles::{LEFT_COUNT, RIGHT_COUNT};
use crate::encode::neon::*;
use crate::select::Selector;
use luffer_codegen::VReg;
use luffer_codegen::select::*;
use luffer_ir::family::Shift;
use luffer_ir::{Bits, Function, InstData, Type, Value};

/// The count of a shift or a rotation, modulo the width, if it is one constant in all lanes.
pub(super) fn fixed_count(function: &Function, data: &InstData) -> Option<u32> {
    let counts = data.operand(1);
    Some(function.uniform_constant(counts)? as u32 % function.type_of(counts).lane().bits())
}

impl Selector<'_, '_> {
    pub(super) fn shift_lanes(&mut self, shift: Shift, data: &InstData) -> VReg {
        let (a, ty) = (self.reg(data.operand(0)), self.function.type_of(data.operand(0)));
        let (signed, width) = (shift == Shift::SignedShiftRight, ty.lane().bits());
        match (shift, fixed_count(self.function, data)) {
            (_, Some(0)) => a,
            (Shift::ShiftLeft, Some(1)) => self.of_two(lanes(ADD, ty), a, a),
            (Shift::ShiftLeft, Some(count)) => self.of_one(left_by(SHL, ty, count), a),
            (Shift::SignedShiftRight | Shift::UnsignedShiftRight, Some(count)) => {
                self.of_one(right_by(signed_if(signed, SSHR), ty, count), a)
            }
            (Shift::RotateLeft | Shift::RotateRight, Some(count)) => {
                let left = if shift == Shift::RotateLeft { count } else { width - count };
                let upper = self.of_one(left_by(SHL, ty, left), a);
                self.onto(right_by(SRI, ty, width - left), upper, &[a])
            }
            (Shift::ShiftLeft | Shift::SignedShiftRight | Shift::UnsignedShiftRight, None) => {
                let counts = self.counts(shift == Shift::ShiftLeft, data.operand(1));
                self.of_two(lanes(signed_if(signed, SSHL), ty), a, counts)
            }
            (Shift::RotateLeft | Shift::RotateRight, None) => super::expanded(data.opcode),
        }
    }

    /// Counts as `sshl` takes them.
    fn counts(&mut self, is_left: bool, counts: Value) -> VReg {
        let ty = self.function.type_of(counts);
        if let Some(known) = self.function.vector_bits(counts) {
            let reduced = known.lanes(ty).map(|count| count % u128::from(ty.lane().bits()));
            let signed = reduced.map(|count| if is_left { count } else { count.wrapping_neg() & ty.lane().mask() });
            return self.vector_constant(Bits::from_lanes(ty, signed).low());
        }
        let vreg = self.reg(counts);
        if self.direction_as_counts(counts).is_some() { vreg } else { self.as_counts(is_left, ty, vreg) }
    }

    /// If a `splat` only counts for shifts in one direction, whether that is left. Its register then holds it
    /// [`as_counts`](Self::as_counts), so that a loop need not repeat those steps.
    pub(super) fn direction_as_counts(&self, value: Value) -> Option<bool> {
        let folds = self.values[value].folds;
        matches!(folds, LEFT_COUNT | RIGHT_COUNT).then_some(folds == LEFT_COUNT)
    }

    /// Takes counts modulo the width, and negates those that go to the right.
    pub(super) fn as_counts(&mut self, is_left: bool, ty: Type, counts: VReg) -> VReg {
        let greatest = self.in_each_lane(ty, (ty.lane().bits() - 1).into());
        let reduced = self.of_two(AND, counts, greatest);
        if is_left { reduced } else { self.of_one(lanes(NEG, ty), reduced) }
    }
}
