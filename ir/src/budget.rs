//! Keeps work that is done for one value at a time linear in the function's size.
//!
//! A value may cost as much as the function has edges and calls, and the function may have as many values. So each has
//! an allowance in proportion to its own mentions, and what it needs beyond that comes from a reserve that all share.
//! A value that cannot be paid for lives in memory.

use crate::Function;

/// How many steps of a search one move in the code is worth: an argument on an edge, or a save around a call.
pub(crate) const MOVE: usize = 8;

/// The reserve, in moves: so many, and so many more for each instruction.
const RESERVE: (usize, usize) = (16_384, 4);
/// A value's allowance, in moves: so many, and so many more for each mention.
const ALLOWANCE: (usize, usize) = (32, 8);

/// The steps that are left.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    reserve: usize,
    allowance: usize,
}

impl Budget {
    pub const UNLIMITED: Self = Self { reserve: usize::MAX, allowance: 0 };

    pub fn new(function: &Function) -> Self {
        Self { reserve: MOVE * (RESERVE.0 + RESERVE.1 * function.inst_count()), allowance: 0 }
    }

    /// Turns to the next value.
    pub fn start(&mut self, mentions: usize) {
        self.allowance = MOVE * (ALLOWANCE.0 + ALLOWANCE.1 * mentions);
    }

    /// Pays for some steps, if it can.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> bool {
        let Some(reserve) = self.reserve.checked_sub(steps.saturating_sub(self.allowance)) else { return false };
        (self.reserve, self.allowance) = (reserve, self.allowance.saturating_sub(steps));
        true
    }
}
