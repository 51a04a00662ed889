//! Counted loops over arrays, in the forms that loop passes know and in their near misses.

use super::memory::is_plain;
use super::{COST_LIMIT, Generator};
use luffer::{Condition, F32, F64, Flags, I8, I32, I64, Type, Value};

/// An array that a loop walks. Another may overlap it.
#[derive(Clone, Copy)]
struct Array {
    start: Value,
    element: Type,
}

/// How a loop's counter runs. It takes `first + step * round` for each round below `count`, which is an `i64`.
#[derive(Clone, Copy)]
struct Counter {
    ty: Type,
    first: i128,
    step: i64,
    count: Value,
    /// The test under which it goes on, with the counter on the left.
    condition: Condition,
    flags: Flags,
}

impl Generator<'_, '_> {
    pub fn counted_loop(&mut self) {
        let most = self.choices.pick(&[1, 3, 4, 8, 15, 31, 40]);
        if self.repeats * most * 4 > COST_LIMIT {
            return;
        }
        let (b, counter) = (self.b, self.counter(most as i64));
        let Counter { ty, step, condition, .. } = counter;
        let element = self.type_where(|ty| is_plain(ty) && ty.bytes() <= 8 && !ty.is_vector());
        let arrays = [(); 3].map(|()| self.array(element, most as i64));
        let first = b.bits(ty, counter.first as u128);
        let mut end = b.add(first, b.mul(b.convert(counter.count, ty), b.int(ty, step)));
        if condition.holds(std::cmp::Ordering::Equal) {
            end = b.sub(end, b.int(ty, step.signum()));
        }
        let (index, cursor) = (b.variable(first), b.variable(arrays[0].start));
        let size = i64::from(element.bytes());
        let limit = self.choices.one_in(6).then(|| b.element(element, arrays[0].start, counter.count));
        let goes_on =
            || limit.map_or_else(|| b.compare(condition, b.get(index), end), |limit| b.ne(b.get(cursor), limit));
        let (test, body, exit, is_rotated) = (b.block(), b.block(), b.block(), self.choices.one_in(3));
        b.jump(test);
        b.switch_to(test);
        b.branch(goes_on(), body, exit);
        b.switch_to(body);
        self.repeats *= most;
        self.scope(|this| {
            let round = this.round(counter, b.get(index));
            let mut addresses = arrays.map(|array| b.element(array.element, array.start, round));
            if this.choices.one_in(3) {
                addresses[0] = b.get(cursor);
            }
            this.values.push(b.get(index));
            this.loop_body(arrays, addresses, exit);
        });
        self.repeats /= most;
        b.set(index, b.promise(b.add(b.get(index), b.int(ty, step)), counter.flags));
        b.set(cursor, b.offset(b.get(cursor), size));
        if is_rotated {
            b.branch(goes_on(), body, exit)
        } else {
            b.jump(test)
        }
        b.switch_to(exit);
        if self.choices.one_in(2) {
            self.values.push(b.get(index));
        }
    }

    /// A loop that gathers neighbouring elements into a sum each.
    pub fn several_sums(&mut self) {
        let (b, ty) = (self.b, self.choices.pick(&[I32, F32, F64]));
        let (lanes, size) = (self.choices.pick(&[2, 4, 4, 5]), i64::from(ty.bytes()));
        let cursor = b.variable(self.plain_address(size * lanes * 4, size));
        let sums: Vec<_> = (0..lanes).map(|_| b.variable(self.operand(ty))).collect();
        let (left, invariant, [body, exit]) =
            (b.variable(self.bounded(I8, 4)), self.operand(ty), [(); 2].map(|()| b.block()));
        b.jump(body);
        b.switch_to(body);
        let factor = self.choices.pick(&[invariant, b.load(ty, b.get(cursor))]);
        for (lane, &sum) in (0..).zip(&sums) {
            let at = b.offset(b.get(cursor), lane * size);
            let term = if ty == I32 { b.xor(b.load(ty, at), factor) } else { b.mul(factor, b.load(ty, at)) };
            b.set(sum, if self.choices.one_in(12) { b.sub(term, b.get(sum)) } else { b.add(b.get(sum), term) });
            if self.choices.one_in(12) {
                b.store(b.offset(b.get(cursor), (lanes - 1) * size), self.without_nan(b.get(sums[0])));
            }
        }
        b.set(cursor, b.offset(b.get(cursor), lanes * size));
        b.set(left, b.sub(b.get(left), b.int(I8, 1)));
        b.branch(b.gt(b.get(left), b.int(I8, 0)), body, exit);
        b.switch_to(exit);
        sums.into_iter().for_each(|sum| self.observe(b.get(sum)));
    }

    fn counter(&mut self, most: i64) -> Counter {
        use Condition::*;
        let ty = self.word_type();
        let step =
            if ty == I8 { self.choices.pick(&[1, -1]) } else { self.choices.pick(&[1, 1, 1, 1, -1, -1, 2, 3, -4]) };
        let (span, half) = (i128::from(most * step), 1i128 << (ty.bits() - 1));
        // The counter starts or ends at zero or at an edge of its type, or crosses one.
        let edge = self.choices.pick(&[0, 0, 0, 0, 1, half - 1, -half, -1]);
        let first = edge - self.choices.pick(&[span.min(0), span.min(0), span.max(0), span / 2]);
        let stays_within = |low: i128, high: i128| [first, first + span].iter().all(|each| (low..high).contains(each));
        let mut conditions = vec![NotEqual];
        let is_up = usize::from(step > 0);
        for (fits, strict, loose) in [
            (-half, [SignedGreater, SignedLess], [SignedGreaterOrEqual, SignedLessOrEqual]),
            (0, [UnsignedGreater, UnsignedLess], [UnsignedGreaterOrEqual, UnsignedLessOrEqual]),
        ] {
            conditions.extend([strict[is_up]; 3].into_iter().filter(|_| stays_within(fits, fits + 2 * half)));
            conditions.extend(stays_within(fits + 1, fits + 2 * half - 1).then_some(loose[is_up]));
        }
        let has_promise = stays_within(-half, half) && !self.choices.one_in(3);
        let flags = if has_promise { Flags::NO_SIGNED_WRAP } else { Flags::NONE };
        let count = if self.choices.one_in(4) { self.b.int(I64, most) } else { self.bounded(I64, most) };
        Counter { ty, first, step, count, condition: self.choices.pick(&conditions), flags }
    }

    /// A number below the count of rounds, that differs in each. It may run backward.
    fn round(&mut self, counter: Counter, index: Value) -> Value {
        let (b, Counter { ty, first, step, .. }) = (self.b, counter);
        if (first, step) == (0, 1) {
            return if self.choices.one_in(3) { b.convert_unsigned(index, I64) } else { index };
        }
        let distance = b.sub(index, b.bits(ty, first as u128));
        match step {
            1 => distance,
            -1 => b.add(b.convert(distance, I64), b.sub(counter.count, b.int(I64, 1))),
            _ => b.div(distance, b.int(ty, step)),
        }
    }

    fn array(&mut self, element: Type, length: i64) -> Array {
        let size = i64::from(element.bytes());
        Array { start: self.plain_address(size * length, size), element }
    }

    fn loop_body(&mut self, arrays: [Array; 3], addresses: [Value; 3], exit: luffer::Block) {
        let (b, ty) = (self.b, arrays[0].element);
        let mut value = if self.choices.one_in(5) { self.operand(ty) } else { b.load(ty, addresses[1]) };
        for _ in 0..self.choices.below(3) {
            let other = if self.choices.one_in(2) { b.load(ty, addresses[2]) } else { self.operand(ty) };
            value = self.combine(value, other);
        }
        self.values.push(value);
        if self.choices.one_in(2) {
            self.observed_statements();
        }
        if self.choices.one_in(6) {
            let rest = b.block();
            b.branch(self.condition(), exit, rest);
            b.switch_to(rest);
        }
        let sums: Vec<_> =
            self.variables.iter().copied().filter(|each| !each.1.is_vector() && each.1 != luffer::PTR).collect();
        if !sums.is_empty() && self.choices.one_in(2) {
            let (sum, sum_type) = self.choices.pick(&sums);
            let (old, term) = (b.get(sum), b.convert(value, sum_type));
            let new = match self.choices.below(3) {
                0 if sum_type != luffer::BOOL => b.add(old, term),
                1 => b.select(b.lt(old, term), term, old),
                _ => self.combine(old, term),
            };
            b.set(sum, new);
        }
        if !self.choices.one_in(4) {
            b.store(addresses[0], self.without_nan(value));
        }
    }
}
