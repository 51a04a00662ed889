//! Which registers are taken at each position.
//!
//! One set of registers a position, with summaries over 16, 256 and 4,096 positions, answers for all registers at once
//! which are free across a range. Nothing is ever given back, so each register is added to each position at most once.

use crate::RegSet;
use crate::table::refill;

const FAN: usize = 16;

#[derive(Default)]
pub(crate) struct Occupancy {
    levels: [Vec<RegSet>; 4],
    /// The positions at which calls write, in order.
    pub calls: Vec<u32>,
    /// Registers that every call takes too, as far as the bundle in hand goes: it is wider than their saved part.
    pub cut_by_calls: RegSet,
}

#[inline]
fn union(sets: &[RegSet]) -> RegSet {
    sets.iter().fold(RegSet::EMPTY, |all, &set| all | set)
}

impl Occupancy {
    pub fn reset(&mut self, mut positions: usize) {
        self.calls.clear();
        for level in &mut self.levels {
            refill(level, positions + 1, RegSet::EMPTY);
            positions = positions.div_ceil(FAN);
        }
    }

    #[inline]
    pub fn take_at(&mut self, position: u32, registers: RegSet) {
        let position = position as usize;
        self.levels[0][position] |= registers;
        self.levels[1][position / FAN] |= registers;
        self.levels[2][position / FAN / FAN] |= registers;
        self.levels[3][position / FAN / FAN / FAN] |= registers;
    }

    #[inline]
    pub fn take(&mut self, start: u32, end: u32, registers: RegSet) {
        if start >= end {
            return;
        }
        let (mut first, mut last) = (start as usize, end as usize - 1);
        for level in &mut self.levels {
            level[first..last + 1].iter_mut().for_each(|set| *set |= registers);
            (first, last) = (first / FAN, last / FAN);
        }
    }

    /// The registers that are taken anywhere in `start..end`.
    #[inline]
    pub fn taken(&self, start: u32, end: u32) -> RegSet {
        let (start, end) = (start.min(end) as usize, end as usize);
        let taken =
            if end - start <= 2 * FAN { union(&self.levels[0][start..end]) } else { self.taken_in_long(start, end) };
        if !self.cut_by_calls.is_empty() && self.has_call(start, end) { taken | self.cut_by_calls } else { taken }
    }

    fn has_call(&self, start: usize, end: usize) -> bool {
        let next = self.calls.partition_point(|&call| (call as usize) < start);
        self.calls.get(next).is_some_and(|&call| (call as usize) < end)
    }

    fn taken_in_long(&self, mut start: usize, mut end: usize) -> RegSet {
        let mut taken = RegSet::EMPTY;
        for level in &self.levels[..3] {
            if end - start <= 2 * FAN {
                return taken | union(&level[start..end]);
            }
            let (first, last) = (start.div_ceil(FAN), end / FAN);
            taken |= union(&level[start..first * FAN]) | union(&level[last * FAN..end]);
            (start, end) = (first, last);
        }
        taken | union(&self.levels[3][start..end])
    }
}
