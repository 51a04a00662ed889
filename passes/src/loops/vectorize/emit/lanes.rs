//! The shuffles that cut, join, reverse and interleave vectors.

use super::Values;
use super::values::{Emitter, vector};
use luffer_ir::{InstData, Opcode, Type, Value};
use smallvec::SmallVec;

type Lanes = SmallVec<[u8; 64]>;

fn lanes(count: u32, source: impl Fn(u32) -> u32) -> Lanes {
    (0..count).map(|lane| source(lane) as u8).collect()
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

    /// A vector whose every lane comes from some lane of some source, counted through all of them.
    fn collect(&mut self, sources: &[Value], source: &dyn Fn(u32) -> u32) -> Value {
        let count = self.type_of(sources[0]).lanes();
        let mut used =
            (0..sources.len() as u32).filter(|&number| (0..count).any(|lane| source(lane) / count == number));
        let first = used.next().expect("a vector has lanes");
        let second = used.next().unwrap_or(first);
        let pick = |lane: u32| match source(lane) / count {
            number if number == first => source(lane) % count,
            number if number == second => count + source(lane) % count,
            _ => lane,
        };
        let mut value = self.shuffle(sources[first as usize], sources[second as usize], &lanes(count, pick));
        for number in used {
            let pick = |lane: u32| if source(lane) / count == number { count + source(lane) % count } else { lane };
            value = self.shuffle(value, sources[number as usize], &lanes(count, pick));
        }
        value
    }

    /// One member of each round, from vectors that hold as many members a round as there are vectors.
    pub(super) fn deinterleave(&mut self, vectors: &[Value], member: u32) -> Value {
        let factor = vectors.len() as u32;
        if factor % 2 == 1 {
            return self.collect(vectors, &|lane| lane * factor + member);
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
            return (0..factor).map(|number| self.collect(members, &|lane| source(number * count + lane))).collect();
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
