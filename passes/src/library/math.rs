//! The mathematical functions that are an operation or two, for all operands or for the usual ones.

use super::{Call, Outcome, Plan, cursor_in};
use crate::analysis::call_memory_use;
use luffer_ir::{
    BOOL, Block, Condition, Edge, F32, F64, FloatCondition, Function, Inst, InstData, MemoryUse, Odds, Opcode, Type,
    Value,
};

impl Call<'_, '_> {
    fn operand(&self) -> (Value, Type) {
        (self.arguments[0], self.function.type_of(self.arguments[0]))
    }

    fn float(&mut self, number: f64) -> Value {
        let ty = self.operand().1;
        self.function.constant(ty, if ty == F32 { (number as f32).to_bits().into() } else { number.to_bits().into() })
    }

    fn compare(&mut self, value: Value, condition: FloatCondition, number: f64) -> Value {
        let bound = self.float(number);
        self.cursor().value(InstData::float_compare(condition, value, bound), BOOL)
    }

    /// A declaration that promises to touch no memory says that nobody reads `errno`.
    fn may_set_errno(&self) -> bool {
        call_memory_use(self.function, self.context, self.inst) == MemoryUse::Any
    }

    pub(super) fn absolute(&mut self) -> Option<Outcome> {
        let (value, ty) = self.operand();
        let mut cursor = self.cursor();
        let result = if ty.is_float() {
            cursor.unary(Opcode::FloatAbs, value, ty)
        } else {
            let (zero, negated) = (cursor.function.int(ty, 0), cursor.unary(Opcode::Neg, value, ty));
            let is_negative = cursor.compare(Condition::SignedLess, value, zero);
            cursor.value(InstData::new(Opcode::Select, &[is_negative, negated, value]), ty)
        };
        self.give(result)
    }

    pub(super) fn copy_sign(&mut self) -> Option<Outcome> {
        let (magnitude, sign) = (self.arguments[0], self.arguments[1]);
        let result = self.cursor().binary(Opcode::CopySign, magnitude, sign);
        self.give(result)
    }

    pub(super) fn operation(&mut self, opcode: Opcode) -> Option<Outcome> {
        let (data, ty) = (InstData::new(opcode, &self.arguments), self.operand().1);
        let result = self.cursor().value(data, ty);
        self.give(result)
    }

    /// Only a negative operand sets `errno`.
    pub(super) fn square_root(&mut self) -> Option<Outcome> {
        let (value, ty) = self.operand();
        let has_no_sign = self.function.constant_bits(value).is_some_and(|bits| bits >> (ty.bits() - 1) == 0)
            || self
                .function
                .defining_inst(value)
                .is_some_and(|inst| matches!(self.function.opcode(inst), Opcode::FloatAbs | Opcode::UnsignedToFloat));
        let is_plain = has_no_sign || !self.may_set_errno();
        let quick = (is_plain || self.is_last).then(|| self.cursor().unary(Opcode::Sqrt, value, ty))?;
        if is_plain {
            return self.give(quick);
        }
        Some(Outcome::Branches(Plan::Shortcut { is_rare: self.compare(value, FloatCondition::Less, 0.0), quick }))
    }

    /// Only a square that may have overflowed or underflowed sets `errno`.
    pub(super) fn square(&mut self) -> Option<Outcome> {
        let ((value, ty), is_plain) = (self.operand(), !self.may_set_errno());
        if self.float(2.0) != self.arguments[1] || !(is_plain || self.is_last) {
            return None;
        }
        let quick = self.cursor().binary(Opcode::FloatMul, value, value);
        if is_plain {
            return self.give(quick);
        }
        let least = if ty == F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let is_small = self.compare(quick, FloatCondition::Less, least);
        let is_large = self.compare(quick, FloatCondition::Equal, f64::INFINITY);
        Some(Outcome::Branches(Plan::Shortcut { is_rare: self.cursor().binary(Opcode::Or, is_small, is_large), quick }))
    }

    /// `round(x)` for a `float` is `roundf(x)`, which saves the conversions.
    pub(super) fn round(&mut self) -> Option<Outcome> {
        let widening = self.function.data(self.function.defining_inst(self.arguments[0])?);
        let narrow = (widening.opcode == Opcode::FloatConvert).then(|| self.function.resolve(widening.operand(0)));
        let rounded = self.call_substitute(&[narrow.filter(|&value| self.function.type_of(value) == F32)?])?;
        let result = self.cursor().unary(Opcode::FloatConvert, rounded, F64);
        self.give(result)
    }
}

/// Goes from `block` to `join` with the quick result, or else with that of the call.
pub(super) fn branch_round_call(
    function: &mut Function,
    call: Inst,
    [block, join]: [Block; 2],
    is_rare: Value,
    quick: Value,
) {
    let (rare, data, ty) = (function.add_block(), *function.data(call), function.type_of(quick));
    let again = cursor_in(function, rare, call).inst(data, &[ty]);
    let edge = function.make_edge(join, &[function.result(again)]);
    function.set_jump(rare, edge);
    let usual = function.make_edge(join, &[quick]);
    cursor_in(function, block, call);
    function.set_branch(block, is_rare, [Edge::to(rare), usual], Odds::ALMOST_ALWAYS.reversed());
}
