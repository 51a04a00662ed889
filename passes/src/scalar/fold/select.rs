//! Rules for `select`. `t` is its test.

use super::{Folded, Folder, binary, unary};
use luffer_ir::Opcode::*;
use luffer_ir::{BOOL, Condition, InstData, PTR, Type, Value};

fn choose(test: Value, x: Value, y: Value) -> InstData {
    InstData::new(Select, &[test, x, y])
}

impl Folder<'_> {
    pub(super) fn select(&mut self, t: Value, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let (test, left, right) = (self.shape(t), self.shape(x), self.shape(y));
        let compares_arms = test.op == Some(Compare) && ((test.a, test.b) == (x, y) || (test.a, test.b) == (y, x));
        match (self.constant(x), self.constant(y)) {
            // A constant test picks its arm.
            _ if let Some(k) = self.constant(t) => rule!(if k != 0 { x } else { y }),
            // t ? x : x = x
            _ if x == y => rule!(x),
            // !a ? x : y = a ? y : x
            _ if test.op == Some(Not) => rule!(choose(test.a, y, x)),
            // t ? (t ? b : c) : y = t ? b : y
            _ if left.op == Some(Select) && left.a == t => rule!(choose(t, left.b, y)),
            // t ? x : (t ? b : c) = t ? x : c
            _ if right.op == Some(Select) && right.a == t => rule!(choose(t, x, right.c)),
            // x == y ? x : y = y, and x != y ? x : y = x. Equal pointers may still belong to different objects.
            _ if compares_arms && ty.is_int() && test.condition().is_equality() => {
                rule!(if test.condition() == Condition::Equal { y } else { x })
            }
            // x > y ? x : y = x, if x >= y is known, and so on
            _ if compares_arms
                && ty.is_int()
                && ty.bits() <= 64
                && let Some(arm) = self.extreme(test.condition(), (test.a, test.b), (x, y)) =>
            {
                rule!(arm)
            }
            // t ? true : y = t | y, and t ? false : y = !t & y
            (Some(k), _) if ty == BOOL => rule!(self.logic(t, k != 0, k != 0, y)),
            // t ? x : true = !t | x, and t ? x : false = t & x
            (_, Some(k)) if ty == BOOL => rule!(self.logic(t, k == 0, k != 0, x)),
            (Some(c), Some(k)) if ty.is_int() => self.select_constants(t, c, k, ty),
            // t ? y + 1 : y = y + zext(t), and t ? y - 1 : y = y - zext(t)
            _ if let (Some(Add), Some(step @ (1 | -1)), true) = (left.op, left.k, left.a == y) => {
                rule!(binary(if step == 1 { Add } else { Sub }, y, self.emit(unary(ZeroExtend, t), ty)))
            }
            // The same with the arms exchanged.
            _ if let (Some(Add), Some(1 | -1), true, Some(Compare)) = (right.op, right.k, right.a == x, test.op) => {
                rule!(choose(self.emit(unary(Not, t), BOOL), y, x))
            }
            // (a & b) ? x : y = a ? (b ? x : y) : y, and so for or: two moves are cheaper than a test made a number
            _ if self.lowers
                && matches!(test.op, Some(And | Or))
                && (ty == PTR || ty.is_int() && ty.bits() <= 64)
                && [test.a, test.b].iter().all(|&part| self.shape(part).op == Some(Compare)) =>
            {
                let inner = self.emit(choose(test.b, x, y), ty);
                rule!(if test.op == Some(And) { choose(test.a, inner, y) } else { choose(test.a, x, inner) })
            }
            _ => None,
        }
    }

    /// The arm that a minimum or maximum gives, if it could give the other only where both are equal.
    fn extreme(&self, condition: Condition, compared: (Value, Value), (x, y): (Value, Value)) -> Option<Value> {
        let but_for_equals = condition.inverse().swapped();
        Some(if self.facts.decide(self.function, self.context.module, but_for_equals, compared)? { x } else { y })
    }

    /// `t`, or its inverse, joined with `other` by `or` or else `and`.
    fn logic(&mut self, t: Value, is_same: bool, is_or: bool, other: Value) -> InstData {
        let test = if is_same { t } else { self.emit(unary(Not, t), BOOL) };
        binary(if is_or { Or } else { And }, test, other)
    }

    fn select_constants(&mut self, t: Value, c: i64, k: i64, ty: Type) -> Option<Folded> {
        let is_next = |high: i64, low: i64| ty.sign_extend(high.wrapping_sub(low) as u128) == 1;
        match (c, k) {
            // t ? -1 : 0 = sext(t)
            (-1, 0) => rule!(unary(SignExtend, t)),
            // t ? k + 1 : k = zext(t) + k
            _ if is_next(c, k) => {
                let bit = self.emit(unary(ZeroExtend, t), ty);
                rule!(self.with_constant(Add, bit, k))
            }
            // t ? 2^n : 0 = zext(t) << n
            (1.., 0) if c.count_ones() == 1 => {
                let bit = self.emit(unary(ZeroExtend, t), ty);
                rule!(self.with_constant(Mul, bit, c))
            }
            // The last two with the arms exchanged.
            _ if is_next(k, c) || (c == 0 && k > 0 && k.count_ones() == 1) => {
                let inverse = self.emit(unary(Not, t), BOOL);
                let bit = self.emit(unary(ZeroExtend, inverse), ty);
                rule!(if c == 0 { self.with_constant(Mul, bit, k) } else { self.with_constant(Add, bit, c) })
            }
            _ => None,
        }
    }
}
