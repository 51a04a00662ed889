//! Rules that make masks, and that choose by them.

use super::is_zero;
use crate::encode::neon::*;
use crate::encode::opcode::CSINV;
use crate::select::Selector;
use crate::select::build::{Draft, Test, ZERO};
use luffer_codegen::select::*;
use luffer_codegen::{Size, VReg};
use luffer_ir::{Condition, FloatCondition, I64X2, InstData, Opcode, Value};

/// A vector, or its inverse if that was quicker to make.
#[derive(Clone, Copy)]
pub(super) struct Mask {
    vreg: VReg,
    is_inverted: bool,
}

/// Comparisons.
impl Selector<'_, '_> {
    pub(super) fn compare_lanes(&mut self, data: &InstData) -> Mask {
        let operands = [data.operand(0), data.operand(1)];
        match data.opcode {
            Opcode::Compare => self.compare_integers(data.condition(), operands),
            _ => self.compare_floats(data.float_condition(), operands),
        }
    }

    fn compare_integers(&mut self, condition: Condition, [a, b]: [Value; 2]) -> Mask {
        use Condition::*;
        let (ty, signed) = (self.function.type_of(a), condition.is_signed());
        let (of_two, with_zero, swaps) = match condition {
            Equal | NotEqual => (CMEQ, CMEQ_ZERO, false),
            SignedGreater | UnsignedGreater => (signed_if(signed, CMGT), CMGT_ZERO, false),
            SignedGreaterOrEqual | UnsignedGreaterOrEqual => (signed_if(signed, CMGE), CMGE_ZERO, false),
            SignedLess | UnsignedLess => (signed_if(signed, CMGT), CMLT_ZERO, true),
            SignedLessOrEqual | UnsignedLessOrEqual => (signed_if(signed, CMGE), CMLE_ZERO, true),
        };
        let has_zero = is_zero(self.function, b) && (signed || condition.is_equality());
        let tested = self.deferred_as(a, Opcode::And).map(|and| [and.operand(0), and.operand(1)]);
        if has_zero
            && condition.is_equality()
            && let Some(operands) = tested.or((condition == NotEqual).then_some([a; 2]))
        {
            return Mask { vreg: self.of_values(lanes(CMTST, ty), operands), is_inverted: condition == Equal };
        }
        let vreg = match has_zero {
            true => self.of_value(lanes(with_zero, ty), a),
            false => self.of_values(lanes(of_two, ty), if swaps { [b, a] } else { [a, b] }),
        };
        Mask { vreg, is_inverted: condition == NotEqual }
    }

    /// The machine's comparisons are all false with a NaN.
    fn compare_floats(&mut self, condition: FloatCondition, [a, b]: [Value; 2]) -> Mask {
        use FloatCondition::*;
        let (ty, is_inverted) = (self.function.type_of(a), condition.holds(None));
        let (of_two, with_zero, swaps) = match condition {
            Equal | NotEqual => (FCMEQ, FCMEQ_ZERO, false),
            Greater | NotGreater => (FCMGT, FCMGT_ZERO, false),
            GreaterOrEqual | NotGreaterOrEqual => (FCMGE, FCMGE_ZERO, false),
            Less | NotLess => (FCMGT, FCMLT_ZERO, true),
            LessOrEqual | NotLessOrEqual => (FCMGE, FCMLE_ZERO, true),
            Ordered | Unordered => {
                let mut vreg = self.of_values(lanes(FCMEQ, ty), [a; 2]);
                if b != a && !is_zero(self.function, b) {
                    let second = self.of_values(lanes(FCMEQ, ty), [b; 2]);
                    vreg = self.of_two(AND, vreg, second);
                }
                return Mask { vreg, is_inverted };
            }
        };
        let vreg = match is_zero(self.function, b) {
            true => self.of_value(lanes(with_zero, ty), a),
            false => self.of_values(lanes(of_two, ty), if swaps { [b, a] } else { [a, b] }),
        };
        Mask { vreg, is_inverted }
    }

    pub(super) fn upright(&mut self, mask: Mask) -> VReg {
        if mask.is_inverted { self.of_one(NOT, mask.vreg) } else { mask.vreg }
    }

    fn either_way(&mut self, value: Value) -> Mask {
        match self.deferred(value) {
            Some(data) if data.opcode == Opcode::Not => Mask { vreg: self.reg(data.operand(0)), is_inverted: true },
            Some(data) if matches!(data.opcode, Opcode::Compare | Opcode::FloatCompare) => self.compare_lanes(data),
            _ => Mask { vreg: self.reg(value), is_inverted: false },
        }
    }

    /// Spreads the top bit of each lane of a value's register over that lane.
    pub(super) fn signs(&mut self, value: Value, vreg: VReg) -> VReg {
        let ty = self.function.type_of(value).comparison();
        if self.function.is_mask(value) { vreg } else { self.of_one(lanes(CMLT_ZERO, ty), vreg) }
    }
}

/// Logic and choices.
impl Selector<'_, '_> {
    /// Selects an `and` or an `or`.
    pub(super) fn combine_masks(&mut self, data: &InstData) -> VReg {
        let [a, b] = [0, 1].map(|index| self.either_way(data.operand(index)));
        let [plain, inverting, dual] = if data.opcode == Opcode::And { [AND, BIC, ORR] } else { [ORR, ORN, AND] };
        match (a.is_inverted, b.is_inverted) {
            (false, false) => self.of_two(plain, a.vreg, b.vreg),
            (false, true) => self.of_two(inverting, a.vreg, b.vreg),
            (true, false) => self.of_two(inverting, b.vreg, a.vreg),
            (true, true) => {
                let opposite = self.of_two(dual, a.vreg, b.vreg);
                self.of_one(NOT, opposite)
            }
        }
    }

    pub(super) fn blend_lanes(&mut self, data: &InstData) -> VReg {
        let (function, chooser) = (self.function, data.operand(0));
        let Mask { vreg, is_inverted } = self.either_way(chooser);
        let mask = self.signs(chooser, vreg);
        let [if_on, if_off] = if is_inverted { [2, 1] } else { [1, 2] }.map(|index| data.operand(index));
        for (zero, word, other) in [(if_off, AND, if_on), (if_on, BIC, if_off)] {
            if is_zero(function, zero) {
                let other = self.reg(other);
                return self.of_two(word, other, mask);
            }
        }
        // Each of the three forms overwrites one operand. A loop's parameter is best, as the result may be its next.
        let is_spare = |value| self.values[value].uses == 1 && function.defining_block(value) == Some(self.block);
        let is_parameter = |value| matches!(function.definition(value), luffer_ir::Definition::Parameter(_));
        let rank = |value| u8::from(is_spare(value)) * (1 + u8::from(is_parameter(value)));
        let ranks = [rank(chooser).max((mask != vreg).into()), rank(if_on), rank(if_off)];
        let [if_on, if_off] = [if_on, if_off].map(|value| self.reg(value));
        match ranks {
            [own, on, off] if own >= on.max(off) => self.onto(BSL, mask, &[if_on, if_off]),
            [_, on, off] if on > off => self.onto(BIF, if_on, &[if_off, mask]),
            _ => self.onto(BIT, if_off, &[if_on, mask]),
        }
    }

    /// There is no `csel` of 16 bytes, so the test becomes a mask.
    pub(in crate::select) fn choose_vector(&mut self, to: VReg, test: &Test, if_true: VReg, if_false: VReg) -> VReg {
        let mask = self.conditional(FRESH, CSINV, Size::Quad, &test.negated(), [ZERO; 2]);
        let mask = self.splat(I64X2, mask);
        self.emit(Draft::new(BSL).tied(to, mask).n(if_true).m(if_false));
        to
    }
}
