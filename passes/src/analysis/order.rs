//! Proves that one value is below another, from a short chain of facts and definitions.
//!
//! Given `n != 0` and `i < n - 1`, it finds `i + 1 < n` so: `i + 1 + 1 <= n` holds if `i + 2 <= n`, by the sum; that
//! holds if `(n - 1) + 1 <= n`, by the fact; and that holds because `n - 1` does not wrap, by the range of `n`.

use super::ranges::comparison_of_arms;
use super::{Facts, Range};
use luffer_ir::{Condition, Flags, Function, InstData, Opcode, Value};

/// How long a chain may be, and how many links one question may try.
const LONGEST_CHAIN: u32 = 4;
const MOST_LINKS: u32 = 24;

/// The result of comparing two values that are not constants, if a chain shows it.
pub(super) fn decide(facts: &Facts, function: &Function, condition: Condition, (a, b): (Value, Value)) -> Option<bool> {
    let proves = |low: Value, high: Value, gap: i128| {
        Search { facts, function, is_signed: condition.is_signed(), links: MOST_LINKS }.follow(low, high, gap, 0)
    };
    let less =
        |low: Value, high: Value| if proves(low, high, 1) { Some(true) } else { proves(high, low, 0).then_some(false) };
    match condition.unsigned() {
        Condition::UnsignedLess => less(a, b),
        Condition::UnsignedGreater => less(b, a),
        Condition::UnsignedGreaterOrEqual => less(a, b).map(|holds| !holds),
        Condition::UnsignedLessOrEqual => less(b, a).map(|holds| !holds),
        _ => (proves(a, b, 1) || proves(b, a, 1)).then_some(condition == Condition::NotEqual),
    }
}

struct Search<'a> {
    facts: &'a Facts,
    function: &'a Function,
    is_signed: bool,
    links: u32,
}

impl Search<'_> {
    fn bounds(&self, value: Value) -> (i128, i128) {
        self.facts.range(self.function, value).bounds(self.is_signed)
    }

    /// Whether `low + gap <= high`, as whole numbers.
    fn proves(&mut self, low: Value, high: Value, gap: i128, length: u32) -> bool {
        if low == high {
            return gap <= 0;
        }
        if self.function.is_constant(low) || self.function.is_constant(high) {
            return self.bounds(low).1 + gap <= self.bounds(high).0;
        }
        if length == LONGEST_CHAIN || self.links == 0 {
            return false;
        }
        self.links -= 1;
        self.follow(low, high, gap, length)
    }

    fn follow(&mut self, low: Value, high: Value, gap: i128, length: u32) -> bool {
        let function = self.function;
        let definition = |value: Value| function.defining_inst(value).map(|inst| function.data(inst));
        self.by_facts(low, high, gap, length + 1)
            || definition(low).is_some_and(|data| self.by_lower(data, high, gap, length + 1))
            || definition(high).is_some_and(|data| self.by_higher(low, data, gap, length + 1))
    }

    fn by_facts(&mut self, low: Value, high: Value, gap: i128, length: u32) -> bool {
        let facts = self.facts;
        facts.relations(low).any(|(condition, other)| match condition.unsigned() {
            Condition::Equal => self.proves(other, high, gap, length),
            Condition::NotEqual => other == high && gap == 1 && self.proves(low, high, 0, length),
            _ if condition.is_signed() != self.is_signed => false,
            Condition::UnsignedLess => self.proves(other, high, gap - 1, length),
            Condition::UnsignedLessOrEqual => self.proves(other, high, gap, length),
            _ => false,
        })
    }

    /// Goes on from something that the lower value's definition shows it not to exceed.
    fn by_lower(&mut self, low: &InstData, high: Value, gap: i128, length: u32) -> bool {
        use Opcode::*;
        match low.opcode {
            // A step up that wraps only ends lower.
            Add if let Some(step) = self.step(low, true) => self.proves(low.operand(0), high, gap + step, length),
            Select if self.picks(low, Condition::UnsignedLess) => {
                (1..3).any(|arm| self.proves(low.operand(arm), high, gap, length))
            }
            _ if self.is_signed => false,
            And => (0..2).any(|side| self.proves(low.operand(side), high, gap, length)),
            UnsignedShiftRight | UnsignedDiv => self.proves(low.operand(0), high, gap, length),
            UnsignedRem => self.proves(low.operand(1), high, gap - 1, length),
            Sub => {
                self.proves(low.operand(0), high, gap, length) && self.proves(low.operand(1), low.operand(0), 0, length)
            }
            _ => false,
        }
    }

    /// Goes on from something that the higher value's definition shows it to reach.
    fn by_higher(&mut self, low: Value, high: &InstData, gap: i128, length: u32) -> bool {
        match high.opcode {
            // A step down that wraps only ends higher.
            Opcode::Add if let Some(step) = self.step(high, false) => {
                self.proves(low, high.operand(0), gap - step, length)
            }
            Opcode::Select if self.picks(high, Condition::UnsignedGreater) => {
                (1..3).any(|arm| self.proves(low, high.operand(arm), gap, length))
            }
            _ => false,
        }
    }

    /// The constant that a sum adds, if it does not wrap, or if it goes in the direction in which it may.
    fn step(&self, sum: &InstData, may_wrap_upward: bool) -> Option<i128> {
        let step = i128::from(self.function.signed_constant(sum.operand(1))?);
        let fits = || {
            let (least, greatest) = Range::full(self.function.type_of(sum.operand(0))).bounds(self.is_signed);
            let (low, high) = self.bounds(sum.operand(0));
            least <= low + step && high + step <= greatest
        };
        ((step > 0) == may_wrap_upward || (self.is_signed && sum.flags().has(Flags::NO_SIGNED_WRAP)) || fits())
            .then_some(step)
    }

    /// Whether a `select` gives the one of its choices that is so ordered to the other: their minimum or maximum.
    fn picks(&self, select: &InstData, order: Condition) -> bool {
        comparison_of_arms(self.function, select).is_some_and(|condition| {
            condition.is_signed() == self.is_signed
                && [order, order.swapped().inverse()].contains(&condition.unsigned())
        })
    }
}
