//! The shuffles that cut, join, reverse and interleave vectors.

use super::Values;
use super::values::{Emitter, vector};
use luffer_ir::{InstData, Opcode, Type, Value};
use smallvec::SmallVec;

type Lanes = SmallVec<[u8; 64]>;

fn lanes(count: u32, source: impl Fn(u32) -> u32) -> Lanes {
    (0..count).map(|lane| source(lane) as u8).collect()
}

/// A vector to start from, and the shuffles with others that make the wanted one of it.
type Merges = (usize, Vec<(usize, Lanes)>);

/// How to make a vector whose every lane comes from some lane of several sources, counted through all of them.
fn merges(count: u32, sources: u32, source: &dyn Fn(u32) -> u32) -> Merges {
    let mut used = (0..sources).filter(|&number| (0..count).any(|lane| source(lane) / count == number));
    let first = used.next().expect("a vector has lanes");
    let second = used.next().unwrap_or(first);
    let step = |number: u32| {
        let pick = |lane: u32| match source(lane) / count {
            own if own == first && number == second => source(lane) % count,
            own if own == number => count + source(lane) % count,
            _ => lane,
        };
        (number as usize, lanes(count, pick))
    };
    (first as usize, [second].into_iter().chain(used).map(step).collect())
}

impl Emitter<'_> {
    pub(super) fn shuffle(&mut self, a: Value, b: Value, lanes: &[u8]) -> Value {
        if lanes.iter().copied().eq(0..self.type_of(a).lanes() as u8) {
            return a;
        }
        let (data, ty) = self.function.shuffle(a, b, lanes).expect("a stage has enough lanes for every value");
        self.make(data, ty)
    }

    pub(super) fn take(&mut self, whole: Value, first: u32, count: u32) -> Value {
        self.shuffle(whole, whole, &lanes(count, |lane| first + lane))
    }

    pub(super) fn join(&mut self, low: Value, high: Value) -> Value {
        self.shuffle(low, high, &lanes(2 * self.type_of(low).lanes(), |lane| lane))
    }

    pub(super) fn reverse(&mut self, value: Value) -> Value {
        let count = self.type_of(value).lanes();
        self.shuffle(value, value, &lanes(count, |lane| count - 1 - lane))
    }

    /// The last lane of `before`, and then all of `value` but its last.
    pub(super) fn slide(&mut self, before: Value, value: Value) -> Value {
        let count = self.type_of(value).lanes();
        self.shuffle(before, value, &lanes(count, |lane| count - 1 + lane))
    }

    /// One half of each of two vectors, lane by lane in turn.
    pub(super) fn zip(&mut self, a: Value, b: Value, half: u32) -> Value {
        let count = self.type_of(a).lanes();
        self.shuffle(a, b, &lanes(count, |lane| half * count / 2 + lane / 2 + lane % 2 * count))
    }

    /// Rearranges the elements of some vectors: at once, or by a simpler `round` for each halving of their lanes.
    fn permute(&mut self, vectors: &[Value], source: &dyn Fn(u32) -> u32, round: &dyn Fn(u32) -> u32) -> Values {
        let (ty, count) = (self.type_of(vectors[0]), vectors.len() as u32);
        if count == 1 {
            return vectors.into();
        }
        let [direct, simple] = [source, round].map(|source| {
            (0..count)
                .map(|number| merges(ty.lanes(), count, &|lane| source(number * ty.lanes() + lane)))
                .collect::<Vec<_>>()
        });
        let cost = |plan: &[Merges]| {
            plan.iter().flat_map(|each| &each.1).map(|step| self.costs.shuffle_cost(ty, &step.1)).sum::<u32>()
        };
        let (plan, rounds) = if cost(&direct) <= ty.lanes().ilog2() * cost(&simple) {
            (direct, 1)
        } else {
            (simple, ty.lanes().ilog2())
        };
        (0..rounds).fold(vectors.into(), |vectors: Values, _| {
            let merge = |(first, steps): &Merges| {
                steps.iter().fold(vectors[*first], |all, (next, lanes)| self.shuffle(all, vectors[*next], lanes))
            };
            plan.iter().map(merge).collect()
        })
    }

    /// One member of each round, from vectors that hold as many members a round as there are vectors.
    pub(super) fn deinterleave(&mut self, vectors: &[Value], member: u32) -> Value {
        let factor = vectors.len() as u32;
        if factor % 2 == 1 {
            let count = self.type_of(vectors[0]).lanes();
            // Each round doubles every element's position, modulo one less than their number.
            let riffle = |element: u32| element / 2 + element % 2 * factor * count / 2;
            return self.permute(vectors, &|element| element % count * factor + element / count, &riffle)
                [member as usize];
        }
        let every_other = lanes(self.type_of(vectors[0]).lanes(), |lane| 2 * lane + member % 2);
        let halved: Values = vectors.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], &every_other)).collect();
        self.deinterleave(&halved, member / 2)
    }

    /// The vectors that hold the members' lanes round by round.
    pub(super) fn interleave(&mut self, members: &[Value]) -> Values {
        let (factor, count) = (members.len() as u32, self.type_of(members[0]).lanes());
        if factor % 2 == 1 {
            let source = |element: u32| element % factor * count + element / factor;
            let half = factor * count / 2;
            return self.permute(members, &source, &|element| element % half * 2 + element / half);
        }
        let [evens, odds] =
            [0, 1].map(|parity| self.interleave(&members[parity..].iter().copied().step_by(2).collect::<Values>()));
        (0..factor).map(|number| self.zip(evens[number as usize / 2], odds[number as usize / 2], number % 2)).collect()
    }

    /// A vector of scalars, which is put together in the narrowest registers.
    pub(super) fn assemble(&mut self, ty: Type, scalars: &[Value]) -> Value {
        if ty.bits() > 128 {
            let (low, high) = scalars.split_at(scalars.len() / 2);
            let [low, high] = [low, high].map(|half| self.assemble(vector(ty.lane(), ty.lanes() / 2), half));
            return self.join(low, high);
        }
        let zeros = self.function.splat_constant(ty, 0);
        (0..).zip(scalars).fold(zeros, |all, (lane, &scalar)| {
            self.make(InstData::new(Opcode::InsertLane, &[all, scalar]).with_detail(lane), ty)
        })
    }

    pub(super) fn extract(&mut self, mut value: Value, mut lane: u32) -> Value {
        let ty = self.type_of(value);
        if ty.bits() > 128 {
            let count = 128 / ty.lane().bits();
            (value, lane) = (self.take(value, lane - lane % count, count), lane % count);
        }
        self.make(InstData::new(Opcode::ExtractLane, &[value]).with_detail(lane as u16), ty.lane())
    }
}
