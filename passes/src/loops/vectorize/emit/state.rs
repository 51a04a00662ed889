//! Writes a round of a stage, with the lanes that go on to the next, and makes scalars of those in the end.

use super::super::carried::neutral;
use super::super::gathering::{Accumulator, Contest, Intake, Kept, Total};
use super::super::graph::Id;
use super::Values;
use super::values::Emitter;
use hashbrown::HashMap;
use luffer_ir::Opcode::{self, *};
use luffer_ir::{BOOL, Block, Condition, Family, I64, InstData, Type, Value};

/// The most vectors that gather for one accumulator, so that no addition waits for the one before.
const MOST_CHAINS: u32 = 4;

/// A vector that the loop carries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    /// The last part of what a parameter becomes.
    Previous(usize),
    Chain {
        total: usize,
        accumulator: usize,
        chain: u32,
    },
    Kept {
        number: usize,
        step: u32,
        part: u32,
    },
}

#[derive(Default)]
pub(super) struct Gathered {
    /// Each slot, with its first value and its latest. They are the loop's parameters, in this order.
    slots: Vec<(Slot, Value, Value)>,
    /// The parts that a carried parameter stands for now.
    bound: HashMap<usize, Values>,
    /// How many elements each filling has stored before this step, and after it.
    pub(super) filled: Values,
    pub(super) next_filled: Values,
}

impl Emitter<'_> {
    /// A value that starts as `first`, and that the loop passes on.
    fn parameter(&mut self, first: Value) -> Value {
        if self.block == self.setup { first } else { self.function.add_parameter(self.block, self.type_of(first)) }
    }

    /// The position of a slot. A new one starts with a scalar in every lane.
    fn slot(&mut self, slot: Slot, start: Value, ty: Type) -> usize {
        self.gathered.slots.iter().position(|each| each.0 == slot).unwrap_or_else(|| {
            let first = self.unary(Splat, start, ty);
            let parameter = self.parameter(first);
            self.gathered.slots.push((slot, first, parameter));
            self.gathered.slots.len() - 1
        })
    }

    fn latest(&self, is_wanted: impl Fn(Slot) -> bool) -> Values {
        self.gathered.slots.iter().filter(|each| is_wanted(each.0)).map(|each| each.2).collect()
    }

    pub(super) fn carried(&mut self, number: usize, index: u32) -> Value {
        let Some(&(_, next)) = self.plan.state.previous.iter().find(|each| each.0 == number) else {
            return self.gathered.bound[&number][index as usize];
        };
        let before = if index == 0 { self.gathered.bound[&number][0] } else { self.part(next, index - 1) };
        let value = self.part(next, index);
        self.slide(before, value)
    }

    /// Writes all the steps, given the carried parameters' values. Gives the first and next values of the loop's own.
    pub(super) fn write_round(&mut self, state: &[Value]) -> [Values; 2] {
        let plan = &self.plan.state;
        let mut firsts: Values = plan.fillings.iter().map(|filling| state[filling.number]).collect();
        self.gathered.next_filled = state.into();
        plan.fillings
            .iter()
            .for_each(|each| self.gathered.next_filled[each.number] = self.parameter(state[each.number]));
        for step in 0..self.stage.steps {
            self.first = step * self.stage.lanes;
            self.parts.clear();
            self.loaded.clear();
            self.gathered.filled = self.gathered.next_filled.clone();
            let start = |&(number, _): &(usize, Id)| {
                let slot =
                    self.slot(Slot::Previous(number), state[number], self.part_type(self.type_of(state[number])));
                self.gathered.bound.insert(number, smallvec::smallvec![self.gathered.slots[slot].2]);
                slot
            };
            let slots: Vec<usize> = plan.previous.iter().map(start).collect();
            self.write_stores();
            plan.totals.iter().enumerate().for_each(|(number, total)| self.add_up(number, total, step));
            plan.contests.iter().for_each(|contest| self.compete(contest, state, step));
            for (&(_, next), slot) in plan.previous.iter().zip(slots) {
                self.gathered.slots[slot].2 = self.part(next, self.part_count(self.plan.graph[next].ty) - 1);
            }
        }
        let mut nexts: Values = plan.fillings.iter().map(|filling| self.gathered.next_filled[filling.number]).collect();
        firsts.extend(self.gathered.slots.iter().map(|each| each.1));
        nexts.extend(self.gathered.slots.iter().map(|each| each.2));
        [firsts, nexts]
    }

    /// A part, with `idle` in the lanes that are off.
    fn part_or(&mut self, id: Id, index: u32, idle: u64) -> Value {
        let value = self.part(id, index);
        let Some(active) = self.active_part(self.type_of(value), index) else { return value };
        let idle = self.function.splat_constant(self.type_of(value), idle.into());
        self.choose(active, value, idle)
    }

    fn intake(&mut self, accumulator: &Accumulator, index: u32) -> Value {
        match accumulator.intake {
            Intake::Plain(id) | Intake::Count(id) => {
                self.part_or(id, index, neutral(accumulator.step, self.plan.graph[id].ty))
            }
            Intake::Dot([a, b], is_wide) => {
                let (a, b) = (self.part_or(a, index, 0), self.part(b, index));
                let widened = |ty: Type| ty.widened().expect("a stage has enough lanes for every value");
                let pairs = self.make(InstData::new(SignedDot, &[a, b]), widened(self.type_of(a)));
                if is_wide { self.unary(SignedAddPairs, pairs, widened(self.type_of(pairs))) } else { pairs }
            }
            Intake::Distances(operands) => {
                let [a, b] = operands.map(|id| self.part_or(id, index, 0));
                self.make(InstData::new(SumOfDistances, &[a, b]), self.type_of(a).with_lanes_of(I64))
            }
        }
    }

    fn add_up(&mut self, total_number: usize, total: &Total, step: u32) {
        for (number, accumulator) in total.accumulators.iter().enumerate() {
            let (Intake::Plain(id) | Intake::Count(id) | Intake::Dot([id, _], _) | Intake::Distances([id, _])) =
                accumulator.intake;
            let count = self.part_count(self.plan.graph[id].ty);
            // Many sums keep the machine busy as they are, and would not fit the registers.
            let chains =
                (self.costs.vector_registers() / 2 / self.plan.state.totals.len() as u32).clamp(1, MOST_CHAINS);
            for index in 0..count {
                let value = self.intake(accumulator, index);
                let ty = self.type_of(value);
                let start = self.function.constant(ty.lane(), neutral(accumulator.step, ty.lane()).into());
                let chain =
                    Slot::Chain { total: total_number, accumulator: number, chain: (step * count + index) % chains };
                let slot = self.slot(chain, start, ty);
                let opcode = if matches!(accumulator.intake, Intake::Count(_)) { Sub } else { accumulator.step };
                let data = InstData::new(opcode, &[self.gathered.slots[slot].2, value]);
                self.gathered.slots[slot].2 = self.make(data.with_freedom(total.reduction.step.freedom()), ty);
            }
        }
    }

    fn compete(&mut self, contest: &Contest, state: &[Value], step: u32) {
        let mut slots = Vec::new();
        for &(number, next) in &contest.lanes {
            let lane = self.plan.graph[next].ty;
            let start = state.get(number).copied().unwrap_or_else(|| self.function.int(lane, 0));
            let own = (0..self.part_count(lane))
                .map(|part| (self.slot(Slot::Kept { number, step, part }, start, self.part_type(lane)), next, part));
            slots.extend(own);
            self.bind_kept(number, step);
        }
        for (slot, next, index) in slots {
            let (value, old) = (self.part(next, index), self.gathered.slots[slot].2);
            let active = self.active_part(self.type_of(value), index);
            self.gathered.slots[slot].2 = active.map_or(value, |active| self.choose(active, value, old));
        }
    }

    fn bind_kept(&mut self, wanted: usize, of_step: u32) {
        let parts =
            self.latest(|slot| matches!(slot, Slot::Kept { number, step, .. } if (number, step) == (wanted, of_step)));
        self.gathered.bound.insert(wanted, parts);
    }

    /// Computes the carried parameters' values after the stage, in a block that follows its round.
    pub(super) fn finish(&mut self, block: Block, state: &[Value]) -> Values {
        (self.setup, self.block, self.left) = (block, block, None);
        let (plan, mut results) = (&self.plan.state, Values::from_slice(state));
        for &(number, _) in &plan.previous {
            let last = self.latest(|slot| slot == Slot::Previous(number))[0];
            results[number] = self.extract(last, self.type_of(last).lanes() - 1);
        }
        for (position, total) in plan.totals.iter().enumerate() {
            results[total.reduction.number] = self.finish_total(position, total, state[total.reduction.number]);
        }
        plan.contests.iter().for_each(|contest| self.finish_contest(contest, &mut results));
        plan.fillings.iter().for_each(|filling| results[filling.number] = self.gathered.next_filled[filling.number]);
        results
    }

    /// All the lanes of some vectors, combined.
    fn reduce(&mut self, step: Opcode, vectors: &[Value]) -> Value {
        let is_it =
            |opcode: &&Opcode| matches!(opcode.family(), Family::Reduction(reduction) if reduction.step() == step);
        let opcode = *Opcode::ALL.iter().find(is_it).expect("each step has its reduction");
        let all = self.fold(step, vectors);
        self.unary(opcode, all, self.type_of(all).lane())
    }

    pub(super) fn fold(&mut self, step: Opcode, vectors: &[Value]) -> Value {
        if let [only] = *vectors {
            return only;
        }
        let (low, high) = vectors.split_at(vectors.len() / 2);
        let [low, high] = [low, high].map(|half| self.fold(step, half));
        self.binary(step, low, high)
    }

    fn finish_total(&mut self, position: usize, Total { reduction, accumulators }: &Total, start: Value) -> Value {
        let mut result = start;
        for (number, each) in accumulators.iter().enumerate() {
            let chains = self.latest(|slot| matches!(slot, Slot::Chain { total, accumulator, .. } if (total, accumulator) == (position, number)));
            let (mut total, ty) = (self.reduce(each.step, &chains), self.type_of(start));
            if ty == BOOL || reduction.flag.is_some() {
                let zero = self.function.int(self.type_of(total), 0);
                total = self.compare(Condition::NotEqual, total, zero);
            } else {
                total = self.resize(total, ty, each.is_signed);
            }
            result = match reduction.flag.map(|flag| self.scalar(flag)) {
                Some(flag) => self.choose(total, flag, result),
                None => self.binary(if each.is_negated { Sub } else { reduction.step.opcode }, result, total),
            };
        }
        result
    }

    /// A node's parts in each step's lanes, combined.
    fn reduce_steps(&mut self, contest: &Contest, (step, id): (Opcode, Id)) -> Value {
        let mut vectors = Values::new();
        for of_step in 0..self.stage.steps {
            self.parts.clear();
            contest.lanes.iter().for_each(|&(number, _)| self.bind_kept(number, of_step));
            vectors.extend(self.all_parts(id));
        }
        self.reduce(step, &vectors)
    }

    fn bind_scalar(&mut self, number: usize, value: Value) {
        let lane = self.type_of(value);
        let all = self.unary(Splat, value, self.part_type(lane));
        self.gathered.bound.insert(number, smallvec::smallvec![all; self.part_count(lane) as usize]);
    }

    fn finish_contest(&mut self, contest: &Contest, results: &mut [Value]) {
        if let Some(key) = contest.key {
            let best = self.reduce_steps(contest, key);
            self.bind_scalar(contest.best, best);
        }
        let winner = self.reduce_steps(contest, contest.candidates);
        self.bind_scalar(contest.winner, winner);
        let zero = self.function.int(self.type_of(winner), 0);
        let has_winner = self.compare(Condition::NotEqual, winner, zero);
        for &(number, kept) in &contest.members {
            let ty = self.type_of(results[number]);
            let value = match kept {
                Kept::Counter(counter) => {
                    let round = self.binary_with(Add, winner, -1);
                    self.counter_value(counter, round, ty).0
                }
                Kept::Lanes(picked) => {
                    let bits = self.reduce_steps(contest, (Or, picked));
                    self.cast(bits, ty)
                }
            };
            results[number] = self.choose(has_winner, value, results[number]);
        }
    }
}
