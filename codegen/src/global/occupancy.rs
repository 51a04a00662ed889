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
}

#[inline]
fn union(sets: &[RegSet]) -> RegSet {
    sets.iter().fold(RegSet::EMPTY, |all, &set| all | set)
}

impl Occupancy {
    pub fn reset(&mut self, mut positions: usize) {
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
        if end - start <= 2 * FAN { union(&self.levels[0][start..end]) } else { self.taken_in_long(start, end) }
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
