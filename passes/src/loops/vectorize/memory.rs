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
    /// 1 if it moves up, -1 if it moves down, and 0 if it stays.
    pub(super) direction: i64,
}

impl Access {
    pub(super) fn read(function: &Function, nest: &Nest, counted: &Counted, inst: Inst) -> Option<Self> {
        let data = function.data(inst);
        let is_load = data.opcode == Opcode::Load;
        let size = function.type_of(if is_load { function.result(inst) } else { data.operand(1) }).bytes();
        let address = Linear::of_access(function, nest, counted, inst)?;
        let stride = address.constant_stride(counted)?;
        let is_regular = stride.unsigned_abs() == size.into() || (stride == 0 && is_load);
        (is_regular && !data.flags.has(Flags::VOLATILE | Flags::MAY_TRAP)).then_some(Self {
            inst,
            address,
            size,
            direction: stride.signum(),
        })
    }

    /// Computes the bounds of all that it touches in some rounds.
    fn extent(&self, cursor: &mut Cursor<'_>, start: Value, rounds: Value) -> (Value, Value) {
        let first_end = cursor.binary_with(Opcode::PtrAdd, start, self.size.into());
        if self.direction == 0 {
            return (start, first_end);
        }
        let moved = cursor.scale(rounds, self.direction * i64::from(self.size));
        if self.direction > 0 {
            (start, cursor.offset(start, moved))
        } else {
            (cursor.offset(first_end, moved), first_end)
        }
    }

    fn keeps_pace_with(&self, other: &Self) -> bool {
        (self.direction, self.size) == (other.direction, other.size)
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
                    Some(distance) if distance.signum() == later.direction => {
                        found.most_lanes = found.most_lanes.min(distance.unsigned_abs() / u64::from(later.size));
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
            let [(a_start, a_end), (b_start, b_end)] = if accesses[first].keeps_pace_with(&accesses[second]) {
                // The later access must not start ahead of the earlier one by less than a group.
                let (behind, ahead) = if accesses[first].direction > 0 { (first, second) } else { (second, first) };
                let group = i64::from(lanes * accesses[first].size);
                [
                    (starts[behind], cursor.binary_with(Opcode::PtrAdd, starts[behind], group)),
                    (starts[ahead], starts[ahead]),
                ]
            } else {
                [first, second].map(|index| accesses[index].extent(cursor, starts[index], rounds))
            };
            let is_below = cursor.compare(Condition::UnsignedLessOrEqual, b_end, a_start);
            let is_above = cursor.compare(Condition::UnsignedLessOrEqual, a_end, b_start);
            let passes = cursor.binary(Opcode::Or, is_below, is_above);
            all_pass = cursor.binary(Opcode::And, passes, all_pass);
        }
        all_pass
    }
}
