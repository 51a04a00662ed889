//! The loads and stores of a loop, and what must hold for several rounds of each to run at once.
//!
//! The vector loop makes each access for a whole group of rounds before the next access. That is wrong only if a
//! later access of an earlier round touches what an earlier access of a later round does, and one of them writes.

use crate::Cursor;
use crate::analysis::{Aliases, Place};
use crate::loops::Nest;
use crate::loops::counting::Counted;
use crate::loops::linear::Linear;
use luffer_ir::{BOOL, Condition, Flags, Function, I64, Inst, Opcode, Value};

/// The most pairs of accesses that are checked at run time.
const MOST_CHECKS: usize = 10;
/// How far apart, in bytes, accesses may lie to share a check.
const MOST_SHARED_DISTANCE: u64 = 256;

/// A load or store that moves on by its own size in each round, or a load that stays or skips elements.
pub(super) struct Access {
    pub(super) inst: Inst,
    pub(super) address: Linear,
    pub(super) size: u32,
    /// How many elements it moves up in each round: -1, 0, 1, 2 or 4.
    pub(super) pace: i64,
}

impl Access {
    pub(super) fn read(function: &Function, nest: &Nest, counted: &Counted, inst: Inst) -> Option<Self> {
        let data = function.data(inst);
        let is_load = data.opcode == Opcode::Load;
        let size = function.type_of(if is_load { function.result(inst) } else { data.operand(1) }).bytes();
        let address = Linear::of_access(function, nest, counted, inst)?;
        let (stride, paces) =
            (address.constant_stride(counted)?, if is_load { &[1, -1, 0, 2, 4][..] } else { &[1, -1] });
        let pace = paces.iter().copied().find(|pace| pace * i64::from(size) == stride)?;
        (!data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP)).then_some(Self { inst, address, size, pace })
    }

    /// How many bytes it moves up in each round.
    pub(super) fn stride(&self) -> i64 {
        self.pace * i64::from(self.size)
    }

    /// Computes the bounds of all that it touches in some rounds.
    fn extent(&self, cursor: &mut Cursor<'_>, start: Value, rounds: Value) -> (Value, Value) {
        let first_end = cursor.binary_with(Opcode::PtrAdd, start, self.size.into());
        if self.pace == 0 {
            return (start, first_end);
        }
        let moved = cursor.scale(rounds, self.stride());
        if self.pace > 0 { (start, cursor.offset(start, moved)) } else { (cursor.offset(first_end, moved), first_end) }
    }

    fn keeps_pace_with(&self, other: &Self) -> bool {
        (self.pace, self.size) == (other.pace, other.size)
    }
}

/// One side of a check: an access, and the least and greatest distance from it of those that keep pace near it.
#[derive(Clone, Copy)]
struct Cluster {
    access: usize,
    spread: (i64, i64),
}

impl Cluster {
    /// The cluster with one more access, if that belongs to it.
    fn with(self, function: &Function, accesses: &[Access], other: usize) -> Option<Self> {
        let (own, other) = (&accesses[self.access], &accesses[other]);
        let distance = own.address.distance_to(function, &other.address)?;
        let spread = (self.spread.0.min(distance), self.spread.1.max(distance));
        (own.keeps_pace_with(other) && distance.unsigned_abs() <= MOST_SHARED_DISTANCE)
            .then_some(Self { spread, ..self })
    }

    /// Widens the bounds of its access to those of all.
    fn widen(self, cursor: &mut Cursor<'_>, (start, end): (Value, Value)) -> (Value, Value) {
        (
            cursor.binary_with(Opcode::PtrAdd, start, self.spread.0),
            cursor.binary_with(Opcode::PtrAdd, end, self.spread.1),
        )
    }
}

/// How the accesses of a loop limit it.
pub(super) struct Dependences {
    /// The most rounds that may run at once.
    pub(super) most_lanes: u64,
    /// The accesses, the earlier first, that must be found apart at run time.
    checks: Vec<[Cluster; 2]>,
}

impl Dependences {
    /// `None` if there would be too many checks. The accesses are in the loop's order.
    pub(super) fn find(function: &Function, aliases: &Aliases, accesses: &[Access]) -> Option<Self> {
        let mut found = Self { most_lanes: u64::MAX, checks: Vec::new() };
        let place = |inst| aliases.place_in_loop(function, inst, |block| block == function.block_of(inst));
        let places: Vec<Place> = accesses.iter().map(|access| place(access.inst)).collect();
        let writes = |access: &Access| function.opcode(access.inst) == Opcode::Store;
        for (second, later) in accesses.iter().enumerate() {
            for (first, earlier) in accesses[..second].iter().enumerate() {
                // A store may give bytes a new type, so its class does not let it move up past another access.
                let moved = Place { class: if writes(earlier) { 0 } else { places[first].class }, ..places[first] };
                if !(writes(earlier) || writes(later)) || !aliases.objects_may_overlap(&moved, &places[second]) {
                    continue;
                }
                match earlier.address.distance_to(function, &later.address).filter(|_| earlier.keeps_pace_with(later)) {
                    Some(distance) if distance.signum() == later.pace => {
                        found.most_lanes = found.most_lanes.min(distance.unsigned_abs() / u64::from(later.size));
                    }
                    Some(_) => {}
                    None => found.add_check(function, accesses, first, second)?,
                }
            }
        }
        Some(found)
    }

    fn add_check(&mut self, function: &Function, accesses: &[Access], first: usize, second: usize) -> Option<()> {
        for check in &mut self.checks {
            if let (Some(earlier), Some(later)) =
                (check[0].with(function, accesses, first), check[1].with(function, accesses, second))
            {
                *check = [earlier, later];
                return Some(());
            }
        }
        self.checks.push([first, second].map(|access| Cluster { access, spread: (0, 0) }));
        (self.checks.len() <= MOST_CHECKS).then_some(())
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
        for &[mut a, mut b] in &self.checks {
            let passes = if accesses[a.access].keeps_pace_with(&accesses[b.access]) {
                // The later access must not start ahead of the earlier one by less than a group.
                if accesses[a.access].pace < 0 {
                    (a, b) = (b, a);
                }
                let [behind, ahead] = [a, b].map(|side| cursor.reinterpret(starts[side.access], I64));
                let (least, group) = (a.spread.0 - b.spread.1 + 1, i64::from(lanes * accesses[a.access].size));
                let lead = cursor.binary(Opcode::Sub, ahead, behind);
                let lead = cursor.binary_with(Opcode::Add, lead, -least);
                let too_short = cursor.function.int(I64, group + a.spread.1 - b.spread.0 - least);
                cursor.compare(Condition::UnsignedGreaterOrEqual, lead, too_short)
            } else {
                let [(a_start, a_end), (b_start, b_end)] = [a, b].map(|side| {
                    let extent = accesses[side.access].extent(cursor, starts[side.access], rounds);
                    side.widen(cursor, extent)
                });
                let is_below = cursor.compare(Condition::UnsignedLessOrEqual, b_end, a_start);
                let is_above = cursor.compare(Condition::UnsignedLessOrEqual, a_end, b_start);
                cursor.binary(Opcode::Or, is_below, is_above)
            };
            all_pass = cursor.binary(Opcode::And, all_pass, passes);
        }
        all_pass
    }
}
