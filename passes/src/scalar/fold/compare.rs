//! Rules for comparisons of integers and pointers. Against a constant, the condition ends up strict or an equality.

use super::{Folded, Folder, NSW, Shape, binary, fits, unary, unsigned};
use crate::analysis::Range;
use crate::scalar::interval::Interval;
use crate::scalar::three_way::ThreeWay;
use luffer_ir::Condition::{self, *};
use luffer_ir::Opcode::{self, *};
use luffer_ir::{BOOL, I64, InstData, PTR, Type, Value};

impl Folder<'_> {
    /// `x condition k`, not emitted.
    fn compared(&mut self, condition: Condition, x: Value, k: i64) -> InstData {
        InstData::compare(condition, x, self.int(self.function.type_of(x), k))
    }

    pub(super) fn compare(&mut self, condition: Condition, x: Value, y: Value) -> Option<Folded> {
        let ty = self.function.type_of(x);
        if ty.bits() > 64 {
            return None;
        }
        if self.constant(x).is_some() && self.constant(y).is_none() {
            // k < y = y > k, and so on
            return rule!(InstData::compare(condition.swapped(), y, x));
        }
        if let Some(holds) = self.facts.decide(self.function, self.context.module, condition, (x, y)) {
            // The ranges of the operands, or the branches on the way here, decide it.
            return rule!(self.int(BOOL, holds.into()));
        }
        match self.constant(y) {
            Some(k) if condition.is_equality() => self.equals_constant(condition, x, k, ty),
            Some(k) if ty != BOOL => self.order_with_constant(condition, x, k, ty),
            _ => self.compare_values(condition, x, y, ty),
        }
    }

    fn compare_values(&mut self, condition: Condition, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let (left, right) = (self.shape(x), self.shape(y));
        let is_alike = self.function.type_of(left.a) == self.function.type_of(right.a);
        let keeps_order = condition.is_equality() || (condition.is_signed() && (left.flags & right.flags).has(NSW));
        match (left.op, right.op) {
            // zext(a) < zext(b) = a <u b
            (Some(ZeroExtend), Some(ZeroExtend)) if is_alike => {
                rule!(InstData::compare(condition.unsigned(), left.a, right.a))
            }
            // sext(a) < sext(b) = a < b, and so for addresses
            (Some(SignExtend), Some(SignExtend)) | (Some(PtrToInt), Some(PtrToInt)) if is_alike => {
                rule!(InstData::compare(condition, left.a, right.a))
            }
            // a + b < d + b = a < d, for equality or if neither wraps
            (Some(Add), Some(Add)) if left.b == right.b && keeps_order => {
                rule!(InstData::compare(condition, left.a, right.a))
            }
            // y + b < y = b < 0, for equality or if it does not wrap
            (Some(Add), _)
                if left.a == y && (condition.is_equality() || (condition.is_signed() && left.flags.has(NSW))) =>
            {
                rule!(self.compared(condition, left.b, 0))
            }
            // p + i == p + j = i == j
            _ if ty == PTR
                && condition.is_equality()
                && let Some((i, j)) = self.offsets_from_one_base(x, y) =>
            {
                rule!(InstData::compare(condition, i, j))
            }
            _ => None,
        }
    }

    fn equals_constant(&mut self, condition: Condition, x: Value, k: i64, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        match (inner.op, inner.k) {
            // (x == true) = x, and (x == false) = !x
            _ if ty == BOOL => rule!(self.truth(x, (k != 0) == (condition == Equal))),
            // Nothing equals a constant that has a one where it has none.
            (Some(And | ShiftLeft | Or), _) if unsigned(ty, k) & !self.ones(x) != 0 => {
                rule!(self.int(BOOL, (condition == NotEqual).into()))
            }
            // Nor does a | c equal one that lacks a one of c.
            (Some(Or), Some(c)) if c & !k != 0 => rule!(self.int(BOOL, (condition == NotEqual).into())),
            // (a ^ c == k) = (a == c ^ k)
            (Some(Xor), Some(c)) => rule!(self.compared(condition, inner.a, c ^ k)),
            // (-a == k) = (a == -k), and (!a == k) = (a == !k)
            (Some(Neg | Not), _) => {
                rule!(self.compared(condition, inner.a, if inner.op == Some(Neg) { k.wrapping_neg() } else { !k }))
            }
            (Some(Sub), _) if ThreeWay::of_difference(self.function, inner.a, inner.b).is_some() => {
                self.look_through(condition, &inner, k, ty)
            }
            // (a - b == 0) = (a ^ b == 0) = (a == b)
            (Some(Sub | Xor), _) if k == 0 => rule!(InstData::compare(condition, inner.a, inner.b)),
            // (a * c == 0) = (a << c == 0) = (a == 0), if nothing wraps
            (Some(Mul | ShiftLeft), Some(1..)) if k == 0 && inner.flags.has(NSW) => {
                rule!(self.compared(condition, inner.a, 0))
            }
            // (a & c == c) = (a & c != 0), for one bit
            (Some(And), Some(c)) if c == k && unsigned(ty, c).is_power_of_two() => {
                rule!(self.compared(condition.inverse(), x, 0))
            }
            (Some(And), Some(c)) => self.masked_equals(condition, inner.a, c, k, ty),
            // (a % 2^c == 0) = (a & (2^c - 1) == 0)
            (Some(SignedRem), Some(c @ 1..)) if k == 0 && c.count_ones() == 1 => {
                let low = self.apply_constant(And, inner.a, c - 1);
                rule!(self.compared(condition, low, 0))
            }
            // (a % c == 0) by one product, without the quotient
            (Some(SignedRem | UnsignedRem), Some(c @ 3..)) if k == 0 && c.count_ones() > 1 => {
                rule!(self.divisibility(condition == Equal, inner.op == Some(SignedRem), inner.a, c as u64))
            }
            // (address(p) == k) = (p == k)
            (Some(PtrToInt), _) => rule!(self.compared(condition, inner.a, k)),
            // (pointer(a) == k) = (a == k)
            (Some(IntToPtr), _) => rule!(InstData::compare(condition, inner.a, self.int(I64, k))),
            _ => self.look_through(condition, &inner, k, ty),
        }
    }

    /// `a & c == k`, where `c` has all the ones of `k`.
    fn masked_equals(&mut self, condition: Condition, a: Value, c: i64, k: i64, ty: Type) -> Option<Folded> {
        let (source, mask) = (self.shape(a), unsigned(ty, c));
        let narrow = self.function.type_of(source.a);
        match (source.op, source.k) {
            // (zext(b) & c == 0) = (b & c == 0)
            (Some(ZeroExtend), _) if narrow != BOOL && k == 0 => {
                let masked = self.apply_constant(And, source.a, c);
                rule!(self.compared(condition, masked, k))
            }
            // ((b >> n) & c == k) = (b & (c << n) == k << n), while that stays a short constant
            (Some(UnsignedShiftRight), Some(n @ 0..31)) if u128::from(mask) << n <= ty.mask().min(0x7fff_ffff) => {
                let masked = self.apply_constant(And, source.a, c << n);
                rule!(self.compared(condition, masked, k << n))
            }
            _ => None,
        }
    }

    fn order_with_constant(&mut self, condition: Condition, x: Value, k: i64, ty: Type) -> Option<Folded> {
        let inner = self.shape(x);
        match (condition, k) {
            // x <= k = x < k + 1, which does not wrap, or the ranges would have decided
            (SignedLessOrEqual, _) => rule!(self.compared(SignedLess, x, k + 1)),
            // The same, unsigned.
            (UnsignedLessOrEqual, _) => rule!(self.compared(UnsignedLess, x, k.wrapping_add(1))),
            // x >= k = x > k - 1
            (SignedGreaterOrEqual, _) => rule!(self.compared(SignedGreater, x, k - 1)),
            // The same, unsigned.
            (UnsignedGreaterOrEqual, _) => rule!(self.compared(UnsignedGreater, x, k.wrapping_sub(1))),
            // x <u 1 = (x == 0)
            (UnsignedLess, 1) => rule!(self.compared(Equal, x, 0)),
            // x >u 0 = (x != 0)
            (UnsignedGreater, 0) => rule!(self.compared(NotEqual, x, 0)),
            // a - b < 0 = a < b, and a - b > 0 = a > b, if it does not wrap
            (SignedLess | SignedGreater, 0) if inner.op == Some(Sub) && inner.flags.has(NSW) => {
                rule!(InstData::compare(condition, inner.a, inner.b))
            }
            _ => self.look_through(condition, &inner, k, ty),
        }
    }

    /// Compares a definition's operand with a constant, in place of its result.
    fn look_through(&mut self, condition: Condition, inner: &Shape, k: i64, ty: Type) -> Option<Folded> {
        let source = self.function.type_of(inner.a);
        match (inner.op, inner.k) {
            // zext(a) < k = a <u k, if k fits
            (Some(ZeroExtend), _) if u128::from(unsigned(ty, k)) <= source.mask() && source != BOOL => {
                rule!(self.compared(condition.unsigned(), inner.a, k))
            }
            // sext(a) < k = a < k, if k fits
            (Some(SignExtend), _) if fits(source, k.into()) && source != BOOL => {
                rule!(self.compared(condition, inner.a, k))
            }
            (Some(ZeroExtend | SignExtend), _) if source == BOOL => {
                let one = if inner.op == Some(ZeroExtend) { 1 } else { -1 };
                self.compare_choice(condition, inner.a, [one, 0], k, ty)
            }
            (Some(Select), _) if let (Some(b), Some(c)) = (self.constant(inner.b), self.constant(inner.c)) => {
                self.compare_choice(condition, inner.a, [b, c], k, ty)
            }
            (Some(Select), _) => self.compare_selected(condition, inner, k, ty),
            (Some(Sub), _) if let Some(order) = ThreeWay::of_difference(self.function, inner.a, inner.b) => {
                let exactly = |number: i64| Range::from_signed(ty, number, number);
                // Comparing the outcome of a three-way comparison is comparing its operands.
                rule!(order.comparison(|outcome| exactly(outcome).decide(condition, exactly(k)) == Some(true))?)
            }
            _ => None,
        }
    }

    /// Compares a choice between a constant and a variable with another constant.
    fn compare_selected(&mut self, condition: Condition, select: &Shape, k: i64, ty: Type) -> Option<Folded> {
        let is_first = self.constant(select.b).is_some();
        let (fixed, varying) = if is_first { (select.b, select.c) } else { (select.c, select.b) };
        self.constant(fixed)?;
        let (test, bound) = (self.shape(select.a), self.int(ty, k));
        let subject = |condition: Condition, x: Value, k: i64| {
            Interval::of_comparison(self.function, condition, x, k).map(|(subject, _)| subject)
        };
        let tests_the_same = test.op == Some(Compare)
            && condition.is_equality()
            && test
                .k
                .and_then(|c| subject(test.condition(), test.a, c))
                .is_some_and(|x| subject(condition, varying, k) == Some(x));
        let is_decided =
            || self.facts.decide(self.function, self.context.module, condition, (varying, bound)).is_some();
        if !tests_the_same && !is_decided() {
            return None;
        }
        // ((t ? c : x) == k) = t ? c == k : x == k, where that comes to one test
        let [yes, no] = [select.b, select.c].map(|arm| self.emit(InstData::compare(condition, arm, bound), BOOL));
        rule!(InstData::new(Select, &[select.a, yes, no]))
    }

    /// Compares one of two constants, the first if `test` is true, with a third.
    fn compare_choice(
        &mut self,
        condition: Condition,
        test: Value,
        choices: [i64; 2],
        k: i64,
        ty: Type,
    ) -> Option<Folded> {
        let exactly = |number: i64| Range::from_signed(ty, number, number);
        match choices.map(|choice| exactly(choice).decide(condition, exactly(k)) == Some(true)) {
            // Both answer alike.
            [first, second] if first == second => rule!(self.int(BOOL, first.into())),
            // The answer is the test, or its inverse.
            [first, _] => rule!(self.truth(test, first)),
        }
    }

    /// A `bool`, or else its inverse.
    pub(super) fn truth(&self, test: Value, is_same: bool) -> Folded {
        if is_same { test.into() } else { unary(Not, test).into() }
    }

    /// The `and` or `or` of two comparisons.
    pub(super) fn join_comparisons(&mut self, op: Opcode, left: &Shape, right: &Shape) -> Option<Folded> {
        let (ty, condition) = (self.function.type_of(left.a), left.condition());
        let (Some(c), Some(k), true) = (left.k, right.k, ty.is_int() && ty == self.function.type_of(right.a)) else {
            return None;
        };
        let (x, first) = Interval::of_comparison(self.function, condition, left.a, c)?;
        let (y, second) = Interval::of_comparison(self.function, right.condition(), right.a, k)?;
        let joined = if op == And { first.intersect(second) } else { first.unite(second) };
        if let (true, Some(interval)) = (x == y, joined) {
            // Two tests of one value that together accept one interval are one test.
            let (bias, condition, bound) = interval.test();
            let biased = self.apply_constant(Add, x, bias);
            return rule!(self.compared(condition, biased, bound));
        }
        if c == 0 && k == 0 && condition == right.condition() && condition == if op == And { Equal } else { NotEqual } {
            // (a == 0 & b == 0) = (a | b == 0), and so for their inverses
            let either = self.emit(binary(Or, left.a, right.a), ty);
            return rule!(self.compared(condition, either, 0));
        }
        None
    }
}
