//! What must hold of a loop's accesses for several rounds to run at once.
//!
//! The vector loop makes an access for all its lanes before the next one. Two accesses are then out of order if the
//! later one of an earlier round meets the earlier one of a later round, and one of them writes. If a group has made
//! the two change places, they are out of order in all other cases.

use super::graph::Graph;
use super::memory::{Access, Form, Memory};
use crate::analysis::{Aliases, Place};
use crate::{Context, Cursor};
use luffer_ir::{BOOL, Block, Condition, Function, I64, Opcode, Value};

/// The most pairs of streams that are checked at run time.
const MOST_CHECKS: usize = 24;
/// The most lanes of any vector.
pub(super) const MOST_LANES: u32 = 64;
/// The most bytes that an index may range over, for a check to be of use.
const WIDEST_TABLE: i64 = 1 << 24;

/// Two accesses that may meet, in the loop's order.
#[derive(Clone, Copy)]
struct Conflict {
    earlier: usize,
    later: usize,
}

impl Conflict {
    /// The least and greatest number of rounds by which the later access is ahead, where the two are out of order.
    fn leads(self, memory: &Memory, lanes: u32) -> (i64, i64) {
        let (earlier, later) = (&memory.accesses[self.earlier], &memory.accesses[self.later]);
        let is_exclusive = earlier.outcomes & later.outcomes == 0;
        if later.time < earlier.time { (is_exclusive.into(), i64::from(lanes) - 1) } else { (1 - i64::from(lanes), -1) }
    }

    /// The open interval of distances, from the earlier access's stream to the later one's, at which they meet so.
    fn distances(self, memory: &Memory, (least, most): (i64, i64)) -> (i64, i64) {
        let (earlier, later) = (&memory.accesses[self.earlier], &memory.accesses[self.later]);
        let [a, b] = [least, most].map(|lead| earlier.offset - later.offset - lead * memory.stride_of(self.earlier));
        (a.min(b) - later.size(), a.max(b) + earlier.size())
    }
}

/// Two streams that must be found apart at run time.
struct Check {
    streams: [usize; 2],
    conflicts: Vec<Conflict>,
}

pub(super) struct Dependences {
    /// The most rounds that may run at once.
    pub(super) most_lanes: u32,
    checks: Vec<Check>,
    /// The bytes that each access touches in the first round, from its stream's address.
    spans: Vec<Option<(i64, i64)>>,
    /// Whether vectors leave out the stores that a filling does not count. The round after them stores over that
    /// element, but must not read it first, so the checks cover that round too.
    omits_stores: bool,
}

fn is_linear(access: &Access) -> bool {
    matches!(access.form, Form::Grouped(_) | Form::Spread)
}

impl Dependences {
    /// `None` if no checks, or too many, could keep the accesses in order. With `are_rounds_apart`, no round touches
    /// what another one writes.
    pub(super) fn find(
        function: &Function,
        context: &Context<'_>,
        (memory, graph): (&Memory, &Graph),
        is_in_loop: &dyn Fn(Block) -> bool,
        are_rounds_apart: bool,
    ) -> Option<Self> {
        let accesses = &memory.accesses;
        let spans = accesses.iter().map(|access| span(graph, access)).collect();
        let omits_stores =
            accesses.iter().any(|access| matches!(access.form, Form::Packed(_)) && access.guard.is_none());
        let mut found = Self { most_lanes: MOST_LANES, checks: Vec::new(), spans, omits_stores };
        if accesses.len() < 2 || accesses.iter().all(|access| access.value.is_none()) {
            return Some(found);
        }
        let aliases = context.analysis::<Aliases>(function);
        let places: Vec<Place> =
            accesses.iter().map(|each| aliases.place_in_loop(function, each.inst, is_in_loop)).collect();
        for (later, second) in accesses.iter().enumerate() {
            for (earlier, first) in accesses[..later].iter().enumerate() {
                let is_swapped = second.time < first.time;
                // A store may give bytes a new type, so its class does not let it move up past another access.
                let is_retyping = first.value.is_some() || (is_swapped && second.value.is_some());
                let moved = Place { class: if is_retyping { 0 } else { places[earlier].class }, ..places[earlier] };
                if (first.value.is_some() || second.value.is_some())
                    && (is_swapped || !are_rounds_apart)
                    && aliases.objects_may_overlap(&moved, &places[later])
                {
                    found.add(memory, Conflict { earlier, later })?;
                }
            }
        }
        Some(found)
    }

    pub(super) fn check_count(&self) -> u32 {
        self.checks.len() as u32
    }

    fn add(&mut self, memory: &Memory, conflict: Conflict) -> Option<()> {
        let pair = [conflict.earlier, conflict.later].map(|number| &memory.accesses[number]);
        let mut streams = pair.map(|access| access.stream);
        if streams[0] == streams[1] {
            pair.iter().all(|access| is_linear(access)).then_some(())?;
            let (least, most) = conflict.leads(memory, self.most_lanes);
            let meets = |&lead: &i64| {
                let (low, high) = conflict.distances(memory, (lead, lead));
                low < 0 && 0 < high
            };
            // A load that straddles two stores waits for both, so the lanes divide the distance.
            let nearest = (least..=most).filter(meets).map(|lead| lead.unsigned_abs() as u32).min();
            self.most_lanes = nearest.map_or(self.most_lanes, |rounds| rounds & rounds.wrapping_neg());
            return (self.most_lanes > 1).then_some(());
        }
        self.spans[conflict.earlier].and(self.spans[conflict.later])?;
        streams.sort_unstable();
        match self.checks.iter_mut().find(|check| check.streams == streams) {
            Some(check) => check.conflicts.push(conflict),
            None => self.checks.push(Check { streams, conflicts: vec![conflict] }),
        }
        (self.checks.len() <= MOST_CHECKS).then_some(())
    }

    /// Computes whether every check passes, given where each stream starts and how many rounds run in vectors.
    pub(super) fn emit(
        &self,
        cursor: &mut Cursor<'_>,
        memory: &Memory,
        starts: &[Value],
        lanes: u32,
        rounds: Value,
    ) -> Value {
        let rounds = if self.omits_stores { cursor.binary_with(Opcode::Add, rounds, 1) } else { rounds };
        let mut all_pass = cursor.function.constant(BOOL, 1);
        for check in &self.checks {
            let accesses = || check.conflicts.iter().flat_map(|conflict| [conflict.earlier, conflict.later]);
            let [first, second] = check.streams;
            let keep_pace = memory.streams[first].stride == memory.streams[second].stride;
            let passes = if keep_pace && accesses().all(|number| is_linear(&memory.accesses[number])) {
                let bad = check.conflicts.iter().map(|conflict| {
                    let (low, high) = conflict.distances(memory, conflict.leads(memory, lanes));
                    if memory.accesses[conflict.earlier].stream == first { (low, high) } else { (-high, -low) }
                });
                let ((low, high), [from, to]) =
                    (hull(bad), check.streams.map(|stream| cursor.reinterpret(starts[stream], I64)));
                let distance = cursor.binary(Opcode::Sub, to, from);
                let (above, width) =
                    (cursor.binary_with(Opcode::Add, distance, -low - 1), cursor.function.int(I64, high - low - 1));
                cursor.compare(Condition::UnsignedGreaterOrEqual, above, width)
            } else {
                let [(a_start, a_end), (b_start, b_end)] = check.streams.map(|stream| {
                    let own = || accesses().filter(|&number| memory.accesses[number].stream == stream);
                    let packed = own()
                        .map(|number| &memory.accesses[number])
                        .filter(|each| matches!(each.form, Form::Packed(_)));
                    let stride = packed.map(Access::size).max().unwrap_or(memory.streams[stream].stride);
                    extent(cursor, starts[stream], hull(own().filter_map(|number| self.spans[number])), stride, rounds)
                });
                let is_below = cursor.compare(Condition::UnsignedLessOrEqual, b_end, a_start);
                let is_above = cursor.compare(Condition::UnsignedLessOrEqual, a_end, b_start);
                cursor.binary(Opcode::Or, is_below, is_above)
            };
            all_pass = cursor.binary(Opcode::And, passes, all_pass);
        }
        all_pass
    }
}

fn hull(intervals: impl Iterator<Item = (i64, i64)>) -> (i64, i64) {
    intervals.fold((i64::MAX, i64::MIN), |(low, high), each| (low.min(each.0), high.max(each.1)))
}

fn span(graph: &Graph, access: &Access) -> Option<(i64, i64)> {
    let Form::Indexed { index, scale } = access.form else {
        return Some((access.offset, access.offset + access.size()));
    };
    let ((low, high), scale) = (graph[index].range.signed, i64::from(scale));
    (-WIDEST_TABLE < low && high < WIDEST_TABLE)
        .then(|| (access.offset + low * scale, access.offset + high * scale + access.size()))
}

/// Computes the bounds of all that some rounds touch.
fn extent(
    cursor: &mut Cursor<'_>,
    start: Value,
    (low, high): (i64, i64),
    stride: i64,
    rounds: Value,
) -> (Value, Value) {
    let moved = if stride == 0 { cursor.function.int(I64, 0) } else { cursor.scale(rounds, stride) };
    let past = cursor.offset(start, moved);
    let [(lowest, low), (highest, high)] =
        if stride < 0 { [(past, low - stride), (start, high)] } else { [(start, low), (past, high - stride)] };
    (cursor.binary_with(Opcode::PtrAdd, lowest, low), cursor.binary_with(Opcode::PtrAdd, highest, high))
}
