//! What safe languages leave behind: checks in loops, chains of bounds, tags that are made and then tested, and
//! three-way comparisons.

use super::{COST_LIMIT, Generator};
use luffer::{BOOL, Block, Condition, F32, F64, I8, I32, I64, Type, Value};

impl Generator<'_, '_> {
    /// A loop over arrays whose checks of its counters may fail in some round.
    pub fn checked_loop(&mut self) {
        let most = self.choices.pick(&[3, 9, 20, 40]);
        if self.repeats * most as usize * 4 > COST_LIMIT {
            return;
        }
        let (b, ty, element) = (self.b, self.word_type(), self.word_type());
        let size = i64::from(element.bytes());
        let [from, to] = [(); 2].map(|()| self.plain_address(size * most, size));
        let (count, step) = (self.bounded(I64, most), self.choices.pick(&[1, 1, 1, -1, 2, -3]));
        let first = if self.choices.one_in(2) { self.near_edge(ty) } else { self.bounded(ty, 4) };
        let length = self.plain_address(ty.bytes().into(), 1);
        let bounds = [(); 2].map(|()| b.add(b.add(first, b.int(ty, step * most / 2)), self.bounded(ty, 8)));
        b.store(length, bounds[0]);
        let (round, index, cursor) = (b.variable(b.int(I64, 0)), b.variable(first), b.variable(from));
        let (sum, reason) = (b.variable(b.int(element, 0)), b.variable(b.int(I8, 0)));
        let ([test, body, exit], end) = ([(); 3].map(|()| b.block()), b.element(element, from, count));
        let (by_pointer, is_meeting, far) = (self.choices.one_in(3), self.choices.one_in(4), b.variable(count));
        // It is read at an index that may wrap.
        let table = self.choices.one_in(3).then(|| self.plain_address(256, 1));
        b.jump(test);
        b.switch_to(test);
        b.branch(
            if by_pointer {
                b.ne(b.get(cursor), end)
            } else {
                b.compare(
                    if is_meeting { Condition::SignedLess } else { Condition::UnsignedLess },
                    b.get(round),
                    b.get(far),
                )
            },
            body,
            exit,
        );
        b.switch_to(body);
        let checks = self.choices.between(0, 3);
        let stores_after = self.choices.between(0, checks);
        for number in 0..=checks {
            if number == stores_after {
                let value = b.load(element, b.get(cursor));
                b.store(b.element(element, to, b.get(round)), b.add(value, b.convert(b.get(index), element)));
                b.set(sum, b.add(b.get(sum), value));
                if let Some(table) = table {
                    let narrow = b.convert(b.get(index), I8);
                    let place = b.add(b.convert(narrow, I64), b.int(I64, 128));
                    let place = self.choices.pick(&[place, b.convert_unsigned(narrow, I64)]);
                    b.set(sum, b.xor(b.get(sum), b.convert(b.load(I8, b.element(I8, table, place)), element)));
                }
            }
            if number < checks {
                let fails = match self.choices.below(8) {
                    0 => b.eq(self.choices.pick(&[b.get(cursor), b.element(element, to, b.get(round))]), b.null()),
                    1 => b.compare(self.choices.pick(Condition::ALL), b.get(round), count),
                    2 => b.compare(self.choices.pick(Condition::ALL), bounds[0], bounds[1]),
                    3 => self.failure(b.get(index), b.load(ty, length)),
                    _ => self.failure(b.get(index), bounds[1]),
                };
                let [failed, rest] = [(); 2].map(|()| b.block());
                b.branch(fails, failed, rest);
                b.switch_to(failed);
                b.set(reason, b.int(I8, number + 1));
                b.jump(exit);
                b.switch_to(rest);
            }
        }
        if is_meeting {
            b.set(far, b.sub(b.get(far), b.int(I64, self.choices.between(1, 2))));
        }
        b.set(round, b.add(b.get(round), b.int(I64, 1)));
        b.set(index, b.add(b.get(index), b.int(ty, step)));
        b.set(cursor, b.offset(b.get(cursor), size));
        b.jump(test);
        b.switch_to(exit);
        [round, index, sum, reason].into_iter().for_each(|variable| self.observe(b.get(variable)));
    }

    /// A number a little before a place where its type wraps, in one direction or the other.
    fn near_edge(&mut self, ty: Type) -> Value {
        let edge = self.b.bits(ty, self.choices.pick(&[0, ty.mask() / 2]));
        self.b.add(self.b.sub(edge, self.b.int(ty, 12)), self.bounded(ty, 24))
    }

    /// A test of something that moves with a counter.
    fn failure(&mut self, counter: Value, bound: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(counter));
        let (small, condition) = (b.int(ty, self.choices.between(-3, 3)), self.choices.pick(Condition::ALL));
        match self.choices.below(12) {
            0 => b.add_overflow(counter, small).1,
            1 => b.add_overflow_unsigned(counter, small).1,
            2 => b.sub_overflow_unsigned(bound, counter).1,
            3 => b.mul_overflow(counter, small).1,
            4 => b.mul_overflow_unsigned(counter, small).1,
            5 => b.compare(condition, b.convert(counter, I64), b.convert(bound, I64)),
            6 => b.compare(condition, b.convert_unsigned(b.add(counter, small), I64), b.convert_unsigned(bound, I64)),
            7 => b.compare(condition, b.mul(counter, small), b.mul(bound, small)),
            8 => b.or(b.eq(counter, bound), b.compare(condition, b.convert(counter, I8), b.int(I8, 0))),
            9 => b.compare(condition, bound, b.add(counter, small)),
            _ => b.compare(condition, counter, bound),
        }
    }

    /// Nested tests of a few values and of others made from them, so that the outer ones often decide the inner.
    pub fn chain_of_bounds(&mut self) {
        let (b, ty, exit) = (self.b, self.word_type(), self.b.block());
        let edge = self.choices.one_in(2).then(|| b.bits(ty, self.choices.pick(&[0, ty.mask() / 2])));
        let mut values = [(); 3].map(|()| self.bounded(ty, 3));
        values
            .iter_mut()
            .for_each(|value| *value = edge.map_or(*value, |edge| b.sub(b.add(*value, edge), b.int(ty, 1))));
        let (depth, is_signed) = (b.variable(b.int(I8, 0)), self.choices.one_in(3));
        for level in 1..self.choices.between(3, 7) {
            let [x, y] = [(); 2].map(|()| self.near(values, is_signed));
            let condition = self.choices.pick(Condition::ALL);
            let next = b.block();
            b.branch(b.compare(if is_signed { condition } else { condition.unsigned() }, x, y), next, exit);
            b.switch_to(next);
            b.set(depth, b.int(I8, level));
        }
        b.jump(exit);
        b.switch_to(exit);
        self.observe(b.get(depth));
    }

    fn near(&mut self, values: [Value; 3], is_signed: bool) -> Value {
        let (b, [x, y]) = (self.b, [(); 2].map(|()| self.choices.pick(&values)));
        let (ty, less) = (b.type_of(x), if is_signed { Condition::SignedLess } else { Condition::UnsignedLess });
        match self.choices.below(14) {
            0..3 => b.add(x, b.int(ty, self.choices.pick(&[1, -1, 2]))),
            3 => b.select(b.compare(less, x, y), x, y),
            4 => b.select(b.compare(less, x, y), y, x),
            5 => b.sub(x, y),
            6 => b.and(x, y),
            7 => b.convert(b.sub_overflow_unsigned(x, y).1, ty),
            _ => x,
        }
    }

    /// Arms that each give a tag and a payload, through one or two joins, to a test of the tag.
    pub fn tagged(&mut self) {
        let (b, ty, carried) = (self.b, self.word_type(), self.word_type());
        let (tag, payload) = (b.variable(b.int(ty, 0)), b.variable(self.operand(carried)));
        let joins = [(); 2].map(|()| b.block());
        for arm in (0..self.choices.between(2, 4)).rev() {
            let (then, next) = (b.block(), if arm == 0 { joins[0] } else { b.block() });
            b.branch(self.scope(Self::condition), then, next);
            b.switch_to(then);
            self.scope(|this| {
                b.set(
                    tag,
                    if this.choices.one_in(3) {
                        b.convert(this.condition(), ty)
                    } else {
                        b.int(ty, this.choices.between(0, 1))
                    },
                );
                b.set(payload, this.operand(carried));
                this.assignment();
            });
            b.jump(self.choices.pick(&joins));
            b.switch_to(next);
        }
        self.scope(Self::assignment);
        b.jump(joins[1]);
        b.switch_to(joins[1]);
        let carried_value = b.get(payload);
        let [none, some, never] = [(); 3].map(|()| b.block());
        match self.choices.below(3) {
            0 => b.branch(b.convert(b.get(tag), BOOL), some, none),
            1 => b.branch(
                b.eq(b.select(b.convert(b.get(tag), BOOL), b.get(payload), b.int(carried, 0)), b.int(carried, 0)),
                none,
                some,
            ),
            _ => b.switch(b.get(tag), [(0, none), (1, some)], never),
        }
        b.switch_to(never);
        b.unreachable();
        self.distinct_arms(&[none, some], carried_value);
    }

    /// A float that travels as an integer, through memory and round a loop.
    pub fn disguised(&mut self) {
        let (b, (ty, float)) = (self.b, self.choices.pick(&[(I32, F32), (I64, F64)]));
        let [from, to] = [(); 2].map(|()| self.plain_address(ty.bytes().into(), 1));
        let first = if self.choices.one_in(2) { b.load(ty, from) } else { self.operand(ty) };
        let (bits, left, [body, exit]) =
            (b.variable(first), b.variable(self.bounded(I8, 3)), [(); 2].map(|()| b.block()));
        b.jump(body);
        b.switch_to(body);
        b.store(to, b.get(bits));
        let sum = b.add(b.bitcast(b.get(bits), float), self.scope(|this| this.operand(float)));
        b.set(bits, b.bitcast(self.without_nan(sum), ty));
        b.set(left, b.sub(b.get(left), b.int(I8, 1)));
        b.branch(b.gt(b.get(left), b.int(I8, 0)), body, exit);
        b.switch_to(exit);
        self.observe(b.get(bits));
    }

    pub fn three_way(&mut self) {
        let (b, ty) = (self.b, self.word_type());
        let [x, y] = [(); 2].map(|()| b.sub(self.bounded(ty, 2), b.int(ty, 1)));
        let greater = self.choices.pick(&[Condition::SignedGreater, Condition::UnsignedGreater]);
        let order = b.sub(b.convert(b.compare(greater, x, y), I8), b.convert(b.compare(greater, y, x), I8));
        let (condition, outcome) = (self.choices.pick(Condition::ALL), self.choices.between(-1, 1));
        self.observe(b.compare(condition, order, b.int(I8, outcome)));
        let arms = [(); 3].map(|()| b.block());
        b.switch(order, [0, 1, -1].map(|outcome| (outcome, self.choices.pick(&arms))), arms[0]);
        self.distinct_arms(&arms, x);
    }

    /// Fills blocks so that it shows which one ran, and goes on after them.
    fn distinct_arms(&mut self, arms: &[Block], value: Value) {
        let (b, end) = (self.b, self.b.block());
        for (number, &arm) in (1..).zip(arms) {
            b.switch_to(arm);
            self.observe(b.add(value, b.int(b.type_of(value), number)));
            b.jump(end);
        }
        b.switch_to(end);
    }
}
