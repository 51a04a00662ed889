//! Arithmetic on integers and their vectors.

use super::writer::{Writer, sign_bit};
use crate::family::{Division, IntegerCompound, IntegerUnary};
use crate::{Condition, I32, I64, InstData, Opcode, Value};
use Opcode::*;

impl Writer<'_> {
    pub(super) fn unary(&mut self, operation: IntegerUnary, a: Value) -> Value {
        match operation {
            IntegerUnary::Neg => {
                let zero = self.constant_like(a, 0);
                self.apply(Sub, zero, a)
            }
            IntegerUnary::Not => self.apply_constant(Xor, a, u128::MAX),
        }
    }

    /// The quotient traps exactly where the remainder does.
    pub(super) fn remainder(&mut self, operation: Division, data: &InstData) -> Option<Value> {
        let mut division = *data;
        division.opcode = match operation {
            Division::SignedRem => SignedDiv,
            Division::UnsignedRem => UnsignedDiv,
            Division::SignedDiv | Division::UnsignedDiv => return None,
        };
        let quotient = self.cursor.value(division, self.type_of(data.operand(0)));
        let product = self.apply(Mul, quotient, data.operand(1));
        Some(self.apply(Sub, data.operand(0), product))
    }

    /// Compares lanes of 64 bits by those of 32, or by the sign of their difference.
    pub(super) fn compare_long_lanes(&mut self, condition: Condition, a: Value, b: Value) -> Option<Value> {
        let ty = Some(self.type_of(a)).filter(|ty| ty.lane() == I64)?;
        Some(match condition.unsigned() {
            Condition::Equal => {
                let [a, b] = [a, b].map(|operand| self.view(operand, I32));
                let halves = self.cursor.compare(condition, a, b);
                let other_halves = self.permute(halves, &|lane| lane ^ 1);
                let both = self.apply(And, halves, other_halves);
                self.cast(both, ty)
            }
            Condition::UnsignedLess if condition.is_signed() && self.cursor.function.uniform_constant(b) == Some(0) => {
                self.signs(a)
            }
            // Where the top bits differ they decide, and elsewhere the difference cannot wrap.
            Condition::UnsignedLess => {
                let (difference, differing) = (self.apply(Sub, a, b), self.apply(Xor, a, b));
                let change = self.apply(Xor, difference, if condition.is_signed() { a } else { b });
                let change = self.apply(And, change, differing);
                let is_less = self.apply(Xor, difference, change);
                self.signs(is_less)
            }
            Condition::UnsignedGreater => self.cursor.compare(condition.swapped(), b, a),
            _ => {
                let opposite = self.cursor.compare(condition.inverse(), a, b);
                self.apply_one(Not, opposite)
            }
        })
    }

    pub(super) fn compound(&mut self, operation: IntegerCompound, a: Value, b: Value) -> Value {
        match operation {
            IntegerCompound::SignedMin => self.extreme(Condition::SignedLess, a, b),
            IntegerCompound::SignedMax => self.extreme(Condition::SignedGreater, a, b),
            IntegerCompound::UnsignedMin => self.extreme(Condition::UnsignedLess, a, b),
            IntegerCompound::UnsignedMax => self.extreme(Condition::UnsignedGreater, a, b),
            IntegerCompound::Abs => self.absolute(a),
            IntegerCompound::SignedAddSaturate => self.saturate_signed(Add, a, b),
            IntegerCompound::SignedSubSaturate => self.saturate_signed(Sub, a, b),
            IntegerCompound::UnsignedAddSaturate => self.add_saturating_unsigned(a, b),
            IntegerCompound::UnsignedSubSaturate => self.subtract_saturating_unsigned(a, b),
            IntegerCompound::Average => {
                let (either, differing) = (self.apply(Or, a, b), self.apply(Xor, a, b));
                let half = self.apply_constant(UnsignedShiftRight, differing, 1u8);
                self.apply(Sub, either, half)
            }
        }
    }

    /// `a` where the condition holds, and else `b`.
    fn extreme(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        let (ty, is_minimum) = (self.type_of(a), condition.unsigned() == Condition::UnsignedLess);
        if ty.is_vector() && !condition.is_signed() && self.has(UnsignedSubSaturate, ty) {
            let excess = self.apply(UnsignedSubSaturate, a, b);
            return if is_minimum { self.apply(Sub, a, excess) } else { self.apply(Add, b, excess) };
        }
        let is_first = self.cursor.compare(condition, a, b);
        self.choose(is_first, a, b)
    }

    fn absolute(&mut self, a: Value) -> Value {
        let ty = self.type_of(a);
        if !ty.is_vector() {
            let (negated, is_negative) = (self.apply_one(Neg, a), self.compare_constant(Condition::SignedLess, a, 0));
            return self.choose(is_negative, negated, a);
        }
        if let Some(pick) = [SignedMax, UnsignedMin].into_iter().find(|&pick| self.has(pick, ty)) {
            let negated = self.apply_one(Neg, a);
            return self.apply(pick, a, negated);
        }
        let signs = self.signs(a);
        let inverted = self.apply(Xor, a, signs);
        self.apply(Sub, inverted, signs)
    }

    fn saturate_signed(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let greatest = sign_bit(ty) - 1;
        // This is how a short integer is limited in C, and so a form that the vectoriser knows.
        if ty.bits() < I32.bits() {
            let [a, b] = [a, b].map(|operand| self.cursor.unary(SignExtend, operand, I32));
            let exact = self.apply(opcode, a, b);
            let limited = self.clamp(exact, !greatest, greatest);
            return self.cursor.resize(limited, ty);
        }
        let wrapped = self.apply(opcode, a, b);
        let mut overflow = self.signed_overflow(opcode, [a, b, wrapped]);
        if !ty.is_vector() {
            overflow = self.compare_constant(Condition::SignedLess, overflow, 0);
        }
        // An overflow always goes the way of the first operand's sign.
        let is_negative = self.apply_constant(UnsignedShiftRight, a, ty.lane().bits() - 1);
        let limit = self.apply_constant(Add, is_negative, greatest);
        self.choose(overflow, limit, wrapped)
    }

    /// Limits signed numbers.
    pub(super) fn clamp(&mut self, a: Value, least: u128, greatest: u128) -> Value {
        let raised = self.apply_constant(SignedMax, a, least);
        self.apply_constant(SignedMin, raised, greatest)
    }

    fn add_saturating_unsigned(&mut self, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if ty.is_vector() && self.has(UnsignedMin, ty) {
            let room = self.apply_one(Not, b);
            let fitting = self.apply(UnsignedMin, a, room);
            return self.apply(Add, fitting, b);
        }
        let (sum, ones) = (self.apply(Add, a, b), self.constant(ty, u128::MAX));
        let wrapped = self.cursor.compare(Condition::UnsignedLess, sum, a);
        if ty.is_vector() { self.apply(Or, sum, wrapped) } else { self.choose(wrapped, ones, sum) }
    }

    fn subtract_saturating_unsigned(&mut self, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if ty.is_vector() && self.has(UnsignedMax, ty) {
            let greater = self.apply(UnsignedMax, a, b);
            return self.apply(Sub, greater, b);
        }
        let (difference, zero) = (self.apply(Sub, a, b), self.constant(ty, 0));
        let is_positive = self.cursor.compare(Condition::UnsignedGreater, a, b);
        if ty.is_vector() {
            self.apply(And, difference, is_positive)
        } else {
            self.choose(is_positive, difference, zero)
        }
    }
}
