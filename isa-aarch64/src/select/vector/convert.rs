//! Rules for conversions of lanes. Widths change by a factor of two at a time, and a narrowing leaves zeros above.

use super::halves::low_half;
use crate::encode::neon::*;
use crate::select::Selector;
use luffer_codegen::VReg;
use luffer_codegen::select::*;
use luffer_ir::evaluate::float_bits;
use luffer_ir::family::{Narrowing, Resize, ToFloat, ToInteger};
use luffer_ir::{F64, I8, I16, I32, InstData, Type, Value};

/// The integers that are at least as wide as the lanes of `narrow`, and narrower than those of `wide`.
fn between(narrow: Type, wide: Type) -> impl DoubleEndedIterator<Item = Type> {
    [I8, I16, I32].into_iter().filter(move |lane| (narrow.lane().bits()..wide.lane().bits()).contains(&lane.bits()))
}

impl Selector<'_, '_> {
    pub(super) fn resize_lanes(&mut self, operation: Resize, a: Value, to: Type) -> VReg {
        match operation {
            Resize::ZeroExtend => self.extend_lanes(false, a, to),
            Resize::SignExtend => self.extend_lanes(true, a, to),
            Resize::Truncate => {
                let wide = self.reg(a);
                self.shrink_lanes(XTN, wide, self.function.type_of(a), to)
            }
        }
    }

    /// Extends integers to the width of the lanes of `to`, unless they have it.
    fn extend_lanes(&mut self, signed: bool, a: Value, to: Type) -> VReg {
        let from = self.function.type_of(a);
        if from.lanes() == to.lanes() {
            return self.reg(a);
        }
        let half = low_half(self.function, a);
        between(from, to).fold(self.reg(half.vector), |narrow, lane| {
            let opcode = upper_if(half.is_upper && lane == from.lane(), signed_if(signed, SSHLL));
            self.of_one(left_by(opcode, lane, 0), narrow)
        })
    }

    fn shrink_lanes(&mut self, opcode: u32, a: VReg, from: Type, to: Type) -> VReg {
        between(to, from).rev().fold(a, |wide, lane| self.of_one(lanes(opcode, lane), wide))
    }

    fn widen_floats(&mut self, a: Value) -> VReg {
        let half = low_half(self.function, a);
        self.of_value(upper_if(half.is_upper, FCVTL), half.vector)
    }

    pub(super) fn narrow_lanes(&mut self, operation: Narrowing, data: &InstData, to: Type) -> VReg {
        let operands = [data.operand(0), data.operand(1)];
        let opcode = match operation {
            Narrowing::SignedNarrow if operands.iter().all(|&operand| self.function.is_mask(operand)) => {
                return self.of_values(lanes(UZP1, to), operands);
            }
            Narrowing::SignedNarrow => SQXTN,
            Narrowing::UnsignedNarrow => SQXTUN,
        };
        let (lower, second) = (self.of_value(lanes(opcode, to), operands[0]), self.reg(operands[1]));
        self.onto(lanes(upper_if(true, opcode), to), lower, &[second])
    }

    #[inline(never)]
    pub(in crate::select) fn lanes_to_floats(&mut self, operation: ToFloat, a: Value, to: Type) -> VReg {
        let signed = match operation {
            ToFloat::FloatConvert if self.function.type_of(a) == to => return self.reg(a),
            ToFloat::FloatConvert if to.lane() == F64 => return self.widen_floats(a),
            ToFloat::FloatConvert => return self.of_value(FCVTN, a),
            ToFloat::SignedToFloat => true,
            ToFloat::UnsignedToFloat => false,
        };
        let wide = self.extend_lanes(signed, a, to);
        self.of_one(lanes(signed_if(signed, SCVTF), to), wide)
    }

    /// The conversion saturates at the float's width, and each narrowing at its own.
    #[inline(never)]
    pub(in crate::select) fn lanes_to_integers(&mut self, operation: ToInteger, a: Value, to: Type) -> VReg {
        let (floats, ty) = match self.function.type_of(a) {
            from if to.lanes() < from.lanes() => (self.widen_floats(a), from.with_lanes_of(F64)),
            from => (self.reg(a), from),
        };
        let signed = operation != ToInteger::FloatToUnsigned;
        let converted = self.of_one(lanes(signed_if(signed, FCVTZS), ty), floats);
        let whole = match operation {
            ToInteger::FloatToSigned | ToInteger::FloatToUnsigned => converted,
            ToInteger::FloatToSignedOrMinimum => {
                let top = 1u64 << (to.lane().bits() - 1);
                let above = self.in_each_lane(ty, float_bits(ty.lane(), top as f64) as u64);
                let (fits, least) =
                    (self.of_two(lanes(FCMGT, ty), above, floats), self.in_each_lane(ty, top.wrapping_neg()));
                self.onto(BSL, fits, &[converted, least])
            }
        };
        self.shrink_lanes(signed_if(signed, SQXTN), whole, ty, to)
    }
}
