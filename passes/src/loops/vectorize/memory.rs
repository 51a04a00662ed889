//! The loads and stores of a loop, and what must hold for several rounds of each to run at once.
//!
//! The vector loop makes each access for a whole group of rounds before the next access. That is wrong only if a
//! later access of an earlier round touches what an earlier access of a later round does, and one of them writes.

use crate::analysis::{Aliases, Place};
use crate::cursor::Cursor;
use crate::loops::Nest;
use crate::loops::counting::Counted;
use crate::loops::linear::Linear;
use luffer_ir::{BOOL, Condition, Flags, Function, Inst, Opcode, Value};

/// The most pairs of accesses that are checked at run time.
const MOST_CHECKS: usize = 10;

/// A load or store that moves on by its own size in each round, or a load that stays.
pub(super) struct Access {
    pub(super) inst: Inst,
    pub(super) address: Linear,
    pub(super) size: u32,
    pub(super) is_fixed: bool,
}

impl Access {
    pub(super) fn read(function: &Function, nest: &Nest, counted: &Counted, inst: Inst) -> Option<Self> {
        let data = function.data(inst);
        let is_load = data.opcode == Opcode::Load;
        let size = function.type_of(if is_load { function.result(inst) } else { data.operand(1) }).bytes();
        let address = Linear::of_access(function, nest, counted, inst)?;
        let stride = address.constant_stride(counted)?;
        let is_regular = stride == size.into() || (stride == 0 && is_load);
        (is_regular && !data.flags.has(Flags::VOLATILE | Flags::MAY_TRAP)).then_some(Self {
            inst,
            address,
            size,
            is_fixed: stride == 0,
        })
    }

    fn keeps_pace_with(&self, other: &Self) -> bool {
        !self.is_fixed && !other.is_fixed && self.size == other.size
    }
}

/// How the accesses of a loop limit it.
pub(super) struct Dependences {
    /// The most rounds that may run at once.
    pub(super) most_lanes: u64,
    /// The pairs of accesses, the earlier first, that must be found apart at run time.
    pub(super) checks: Vec<(usize, usize)>,
}

impl Dependences {
    /// `None` if there would be too many checks. The accesses are in the loop's order.
    pub(super) fn find(function: &Function, aliases: &Aliases, accesses: &[Access]) -> Option<Self> {
        let mut found = Self { most_lanes: u64::MAX, checks: Vec::new() };
        let places: Vec<Place> = accesses.iter().map(|access| aliases.place(function, access.inst)).collect();
        let writes = |access: &Access| function.opcode(access.inst) == Opcode::Store;
        for (second, later) in accesses.iter().enumerate() {
            for (first, earlier) in accesses[..second].iter().enumerate() {
                if !(writes(earlier) || writes(later)) || !aliases.objects_may_overlap(&places[first], &places[second])
                {
                    continue;
                }
                match earlier.address.distance_to(function, &later.address).filter(|_| earlier.keeps_pace_with(later)) {
                    Some(distance) if distance > 0 => {
                        found.most_lanes = found.most_lanes.min(distance as u64 / u64::from(later.size));
                    }
                    Some(_) => {}
                    None if found.checks.len() == MOST_CHECKS => return None,
                    None => found.checks.push((first, second)),
                }
            }
        }
        Some(found)
    }

    /// Computes whether every check passes, given where each access starts and how many rounds run in groups.
    pub(super) fn emit(
        &self,
        cursor: &mut Cursor<'_>,
        accesses: &[Access],
        starts: &[Value],
        lanes: u32,
        rounds: Value,
    ) -> Value {
        let mut all_pass = cursor.function.constant(BOOL, 1);
        for &(first, second) in &self.checks {
            let mut end = |index: usize| {
                let Access { size, is_fixed, .. } = accesses[index];
                if is_fixed {
                    return cursor.binary_with(Opcode::PtrAdd, starts[index], size.into());
                }
                let bytes = cursor.scale(rounds, size.into());
                cursor.binary(Opcode::PtrAdd, starts[index], bytes)
            };
            // The later access is harmless if it ends at or below the earlier one's start, or starts at or above its
            // end. Where the two keep pace, only the first group of rounds counts, and the later may lag by nothing.
            let (earlier_end, later_end) = match accesses[first].keeps_pace_with(&accesses[second]) {
                true => (
                    cursor.binary_with(Opcode::PtrAdd, starts[first], (lanes * accesses[first].size).into()),
                    starts[second],
                ),
                false => (end(first), end(second)),
            };
            let is_below = cursor.compare(Condition::UnsignedLessOrEqual, later_end, starts[first]);
            let is_above = cursor.compare(Condition::UnsignedLessOrEqual, earlier_end, starts[second]);
            let passes = cursor.binary(Opcode::Or, is_below, is_above);
            all_pass = cursor.binary(Opcode::And, passes, all_pass);
        }
        all_pass
    }
}
