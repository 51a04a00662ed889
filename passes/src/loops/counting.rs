//! A loop's counters, and the number of rounds that it makes.

use super::Nest;
use crate::analysis::range;
use crate::cursor::Cursor;
use luffer_ir::{BOOL, Block, Condition, Extension, Flags, Function, I64, Loop, Opcode, PTR, Predecessor, Type, Value};
use smallvec::SmallVec;

/// The most counters of one loop that are looked for.
const MOST_COUNTERS: usize = 12;
/// How many blocks above a loop are searched for the test that guards it.
const GUARD_DISTANCE: usize = 4;

/// A header's parameter that moves by a constant in each round.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub(super) parameter: Value,
    /// Its values in the first round and in the next.
    pub(super) start: Value,
    pub(super) next: Value,
    pub(super) step: i64,
    /// Whether the step never wraps, as a signed and as an unsigned number.
    is_signed: bool,
    is_unsigned: bool,
}

impl Counter {
    /// Whether the counter, extended so, moves by its step too.
    pub(super) fn survives(&self, extension: Extension) -> bool {
        match extension {
            Extension::None => true,
            Extension::Sign => self.is_signed,
            Extension::Zero => self.is_unsigned,
        }
    }
}

/// The latch goes round again while `counter condition bound` holds.
#[derive(Clone, Copy)]
pub(super) struct Test {
    counter: usize,
    /// Whether it is the counter's next value that is tested.
    is_of_next: bool,
    condition: Condition,
    bound: Value,
}

/// A loop with a preheader and one latch.
#[derive(Clone)]
pub(super) struct Counted {
    pub(super) this: Loop,
    pub(super) preheader: Block,
    pub(super) header: Block,
    pub(super) latch: Predecessor,
    pub(super) counters: SmallVec<[Counter; 4]>,
    test: Option<Test>,
}

/// A number of rounds.
pub(super) struct Rounds {
    /// The times that the latch is reached, as an `i64`, if no other exit is taken.
    pub(super) count: Value,
    /// A `bool` that is false where the counter would wrap or miss its bound, so that `count` means nothing.
    pub(super) is_valid: Value,
}

impl Counted {
    /// `None` if the loop has several latches or no counter.
    pub(super) fn find(function: &Function, nest: &Nest, this: Loop) -> Option<Self> {
        let &[latch] = nest.latches(this) else { return None };
        let (preheader, header) = (nest.preheader(this), nest.loops.header(this));
        let (starts, nexts) =
            (function.edge_arguments(preheader, 0), function.edge_arguments(latch.block, latch.edge as usize));
        let carried = function.parameters(header).iter().zip(starts).zip(nexts);
        let counters = carried.filter_map(|((&parameter, &start), &next)| counter(function, parameter, start, next));
        let mut counted =
            Self { this, preheader, header, latch, counters: counters.take(MOST_COUNTERS).collect(), test: None };
        counted.test = counted.find_test(function, nest);
        counted.learn_from_test(function, nest);
        (!counted.counters.is_empty()).then_some(counted)
    }

    /// The counter whose parameter this is.
    pub(super) fn counter(&self, parameter: Value) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.parameter == parameter)
    }

    /// Whether a value is a counter, its next value, or the low bits of either.
    pub(super) fn is_counting(&self, function: &Function, value: Value) -> bool {
        let truncation = function.defining_inst(value).filter(|&inst| function.opcode(inst) == Opcode::Truncate);
        let whole = truncation.map_or(value, |inst| function.operands(inst)[0]);
        self.counters.iter().any(|counter| whole == counter.parameter || whole == counter.next)
    }

    /// The counter that ends a countable loop. It has another value in each round.
    pub(super) fn tested_counter(&self) -> &Counter {
        &self.counters[self.test.expect("the loop is countable").counter]
    }

    /// Whether [`Counted::rounds`] has an answer.
    pub(super) fn is_countable(&self) -> bool {
        self.test.is_some()
    }

    fn find_test(&self, function: &Function, nest: &Nest) -> Option<Test> {
        let (block, edge) = (self.latch.block, self.latch.edge as usize);
        let leaves =
            function.edges(block).get(edge ^ 1).is_some_and(|other| !nest.loops.contains(self.this, other.target));
        let (condition, a, b) = comparison_on_edge(function, block, edge).filter(|_| leaves)?;
        let (condition, tested, bound) =
            if nest.is_invariant(function, self.this, a) { (condition.swapped(), b, a) } else { (condition, a, b) };
        let counter = self.counters.iter().position(|counter| tested == counter.parameter || tested == counter.next)?;
        let step = self.counters[counter].step;
        let approaches = match condition.unsigned() {
            Condition::NotEqual => step.unsigned_abs().is_power_of_two(),
            Condition::UnsignedLess | Condition::UnsignedLessOrEqual => step > 0,
            Condition::UnsignedGreater | Condition::UnsignedGreaterOrEqual => step < 0,
            _ => false,
        };
        let is_of_next = tested == self.counters[counter].next;
        (approaches && nest.is_invariant(function, self.this, bound)).then_some(Test {
            counter,
            is_of_next,
            condition,
            bound,
        })
    }

    /// A counter that steps by one while it is below a bound, and that starts below one, cannot wrap.
    fn learn_from_test(&mut self, function: &Function, nest: &Nest) {
        let Some(Test { counter, is_of_next: true, condition, .. }) = self.test else { return };
        let counter = &mut self.counters[counter];
        if counter.step != 1
            || condition.unsigned() != Condition::UnsignedLess
            || function.type_of(counter.start) == PTR
        {
            return;
        }
        let (start, ty) = (range(function, counter.start), function.type_of(counter.start));
        let is_guarded = || {
            let single =
                |&block: &Block| Some(nest.cfg.predecessors(block)).filter(|all| all.len() == 1).map(|all| all[0]);
            let edges = std::iter::successors(single(&self.preheader), |edge| single(&edge.block));
            edges
                .take(GUARD_DISTANCE)
                .filter_map(|edge| comparison_on_edge(function, edge.block, edge.edge as usize))
                .any(|(holds, a, b)| {
                    (holds == condition && a == counter.start) || (holds.swapped() == condition && b == counter.start)
                })
        };
        if condition.is_signed() {
            counter.is_signed |= i128::from(start.signed.1) < (ty.mask() >> 1) as i128 || is_guarded();
            counter.is_unsigned |= counter.is_signed && start.signed.0 >= 0;
        } else {
            counter.is_unsigned |= u128::from(start.unsigned.1) < ty.mask() || is_guarded();
        }
    }

    /// The number of rounds, if it is a constant.
    pub(super) fn constant_rounds(&self, function: &mut Function) -> Option<u64> {
        let test = self.test?;
        function.unsigned_constant(self.counters[test.counter].start).and(function.unsigned_constant(test.bound))?;
        // With constant operands, the cursor emits nothing.
        let Rounds { count, is_valid } = self.rounds(&mut Cursor::at_end(function, self.preheader));
        function.unsigned_constant(count).filter(|&count| count > 0 && function.unsigned_constant(is_valid) == Some(1))
    }

    /// Computes the number of rounds of a countable loop.
    pub(super) fn rounds(&self, cursor: &mut Cursor<'_>) -> Rounds {
        let Test { counter, is_of_next, condition, bound } = self.test.expect("the loop is countable");
        let Counter { start, step, is_signed, .. } = self.counters[counter];
        let [start, bound] = [start, bound].map(|value| match cursor.function.type_of(value) {
            PTR => cursor.reinterpret(value, I64),
            _ => value,
        });
        let (ty, stride) = (cursor.function.type_of(start), step.unsigned_abs());
        let first = cursor.binary_with(Opcode::Add, start, if is_of_next { step } else { 0 });
        let (high, low) = if step > 0 { (bound, first) } else { (first, bound) };
        let distance = cursor.binary(Opcode::Sub, high, low);
        let distance = cursor.resize(distance, I64);
        let always = cursor.function.constant(BOOL, 1);
        if condition == Condition::NotEqual {
            let (missed, zero) =
                (cursor.binary_with(Opcode::And, distance, stride as i64 - 1), cursor.function.int(I64, 0));
            let is_valid = if stride == 1 { always } else { cursor.compare(Condition::Equal, missed, zero) };
            let repeats = divide(cursor, distance, stride);
            return Rounds { count: cursor.binary_with(Opcode::Add, repeats, 1), is_valid };
        }
        let is_strict = matches!(condition.unsigned(), Condition::UnsignedLess | Condition::UnsignedGreater);
        let within = cursor.binary_with(Opcode::Add, distance, -i64::from(is_strict));
        let further = divide(cursor, within, stride);
        let (repeats_at_all, several) =
            (cursor.compare(condition, first, bound), cursor.binary_with(Opcode::Add, further, 2));
        let once = cursor.function.int(I64, 1);
        let count = cursor.value(luffer_ir::InstData::new(Opcode::Select, &[repeats_at_all, several, once]), I64);
        // The first value that fails the test lies at most this far past the bound.
        let overshoot = stride - u64::from(is_strict);
        if overshoot == 0 || (is_signed && condition.is_signed() && is_of_next) {
            return Rounds { count, is_valid: always };
        }
        Rounds { count, is_valid: has_room(cursor, bound, ty, condition.is_signed(), step > 0, overshoot) }
    }
}

/// Whether `bound` can move up or down by `overshoot` without wrapping.
fn has_room(
    cursor: &mut Cursor<'_>,
    bound: Value,
    ty: Type,
    is_signed: bool,
    is_upward: bool,
    overshoot: u64,
) -> Value {
    let highest = if is_signed { ty.mask() >> 1 } else { ty.mask() };
    let limit = if is_upward { highest.wrapping_sub(overshoot.into()) } else { highest + 1 + u128::from(overshoot) };
    let limit = cursor.function.constant(ty, limit);
    let condition = if is_signed { Condition::SignedLessOrEqual } else { Condition::UnsignedLessOrEqual };
    cursor.compare(if is_upward { condition } else { condition.swapped() }, bound, limit)
}

fn divide(cursor: &mut Cursor<'_>, value: Value, divisor: u64) -> Value {
    match divisor.is_power_of_two() {
        true => cursor.binary_with(Opcode::UnsignedShiftRight, value, divisor.trailing_zeros().into()),
        false => {
            let operands = [value, cursor.function.constant(I64, divisor.into())];
            cursor.value(luffer_ir::InstData::new(Opcode::UnsignedDiv, &operands).with_flags(Flags::NO_TRAP), I64)
        }
    }
}

fn counter(function: &Function, parameter: Value, start: Value, next: Value) -> Option<Counter> {
    let (start, next) = (function.resolve(start), function.resolve(next));
    let data = function.data(function.defining_inst(next)?);
    if !matches!(data.opcode, Opcode::Add | Opcode::PtrAdd) || data.operand(0) != parameter {
        return None;
    }
    let step = function.signed_constant(data.operand(1)).filter(|&step| step != 0 && i32::try_from(step).is_ok())?;
    let is_signed = data.flags.has(Flags::NO_SIGNED_WRAP);
    let is_unsigned = is_signed && step > 0 && range(function, start).signed.0 >= 0;
    Some(Counter { parameter, start, next, step, is_signed, is_unsigned })
}

/// The comparison that holds when a block's branch takes this edge.
fn comparison_on_edge(function: &Function, block: Block, edge: usize) -> Option<(Condition, Value, Value)> {
    let branch = function.data(function.terminator(block));
    let tested = (branch.opcode == Opcode::Branch).then(|| function.resolve(branch.operand(0)))?;
    let data = Some(function.data(function.defining_inst(tested)?)).filter(|data| data.opcode == Opcode::Compare)?;
    let condition = if edge == 0 { data.condition() } else { data.condition().inverse() };
    Some((condition, function.resolve(data.operand(0)), function.resolve(data.operand(1))))
}
