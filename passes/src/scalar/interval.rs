//! The values that a comparison with a constant accepts, as one run that may wrap around the end of its type.

use luffer_ir::{Condition, Function, Opcode, Value};

/// The `span + 1` values from `start` upwards, modulo `mask + 1`. It is never empty, and never everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    start: u64,
    span: u64,
    mask: u64,
}

impl Interval {
    fn new(start: u64, span: u64, mask: u64) -> Option<Self> {
        (span < mask).then_some(Self { start: start & mask, span, mask })
    }

    /// The value that `x condition k` is really about, past the addition of a constant, and what it accepts of it.
    pub(super) fn of_comparison(function: &Function, condition: Condition, x: Value, k: i64) -> Option<(Value, Self)> {
        let mask = function.type_of(x).mask() as u64;
        let least = if condition.is_signed() { mask / 2 + 1 } else { 0 };
        let rank = (k as u64).wrapping_sub(least) & mask;
        let interval = match condition.unsigned() {
            Condition::Equal => Self::new(k as u64, 0, mask),
            Condition::UnsignedLess => Self::new(least, rank.checked_sub(1)?, mask),
            Condition::UnsignedLessOrEqual => Self::new(least, rank, mask),
            _ => {
                let (value, refused) = Self::of_comparison(function, condition.inverse(), x, k)?;
                return Some((value, refused.inverse()));
            }
        }?;
        if let Some(data) = function.defining_inst(x).map(|inst| function.data(inst))
            && data.opcode == Opcode::Add
            && let Some(bias) = function.unsigned_constant(data.operand(1))
        {
            return Some((data.operand(0), Self { start: interval.start.wrapping_sub(bias) & mask, ..interval }));
        }
        Some((x, interval))
    }

    /// All other values.
    pub(super) fn inverse(self) -> Self {
        Self { start: self.start.wrapping_add(self.span + 1) & self.mask, span: self.mask - self.span - 1, ..self }
    }

    /// The values in either, if they are one interval.
    pub(super) fn unite(self, other: Self) -> Option<Self> {
        let extend = |first: Self, second: Self| {
            let distance = second.start.wrapping_sub(first.start) & first.mask;
            let span = distance.checked_add(second.span).filter(|_| distance <= first.span + 1)?;
            Self::new(first.start, span.max(first.span), first.mask)
        };
        extend(self, other).or_else(|| extend(other, self))
    }

    /// The values in both, if they are one interval.
    pub(super) fn intersect(self, other: Self) -> Option<Self> {
        self.inverse().unite(other.inverse()).map(Self::inverse)
    }

    /// The cheapest test for it: `x + bias condition bound`, as those three.
    pub(super) fn test(self) -> (i64, Condition, i64) {
        let (outside, least_signed) = (self.inverse(), self.mask / 2 + 1);
        let (bias, condition, bound) = match (self.start, outside.start) {
            _ if self.span == 0 => (0, Condition::Equal, self.start),
            _ if outside.span == 0 => (0, Condition::NotEqual, outside.start),
            (0, end) => (0, Condition::UnsignedLess, end),
            (start, 0) => (0, Condition::UnsignedGreater, start - 1),
            (start, end) if start == least_signed => (0, Condition::SignedLess, end),
            (start, end) if end == least_signed => (0, Condition::SignedGreater, start - 1),
            (start, _) if self.span <= outside.span => (start.wrapping_neg(), Condition::UnsignedLess, self.span + 1),
            (_, end) => (end.wrapping_neg(), Condition::UnsignedGreater, outside.span),
        };
        (bias as i64, condition, bound as i64)
    }

    /// Its lowest and highest value, if it has few and does not wrap.
    pub(super) fn short_run(self) -> Option<(u64, u64)> {
        (self.span < 64 && self.span <= self.mask - self.start).then(|| (self.start, self.start + self.span))
    }

    /// The values from `low` to `high`, unless that is all of them.
    pub(super) fn between(low: u64, high: u64, mask: u64) -> Option<Self> {
        Self::new(low, high - low, mask)
    }
}
