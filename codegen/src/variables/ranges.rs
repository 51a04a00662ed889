//! Turns the places at each point into ranges of the finished code.

use super::places::Shown;
use super::trace::{Step, Trace};
use crate::table::{NONE, span};
use crate::{Location, RegSet};
use luffer_ir::{Computation, Subject, Symbol};
use std::ops::Range;

/// An index into [`VariablePlaces::places`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlaceId(pub u32);

/// Where a value is, or how to compute it. Registers have their DWARF numbers. Bits past a value's width are unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In a general register.
    Register(u16),
    /// In a vector register.
    VectorRegister(u16),
    /// In memory at a register plus an offset, with this many bytes.
    Memory(u16, i32, u32),
    /// It is a register plus an offset.
    Address(u16, i32),
    /// It has these bits, the low half first.
    Constant([u64; 2]),
    /// It is a symbol's address plus an offset. The symbol may have been removed.
    Symbol(Symbol, i64),
    /// It is an operation on one or two earlier places.
    Computed(Computation, PlaceId, Option<PlaceId>),
}

/// Where a variable, or a part of one, is throughout some code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlaceRecord {
    /// Its `variable` is an index into [`CompiledFunction::locations`](crate::CompiledFunction::locations).
    pub subject: Subject,
    /// The value's size.
    pub bytes: u32,
    /// The code. It may end one byte into an instruction, which is where a debugger looks for a caller's variables.
    pub code: Range<u32>,
    /// The place.
    pub place: PlaceId,
}

/// Where a function's variables are, as far as that changes from one instruction to the next.
#[derive(Clone, Debug, Default)]
pub struct VariablePlaces {
    /// By rising start.
    pub records: Vec<PlaceRecord>,
    /// What they refer to.
    pub places: Vec<Place>,
    /// Where the [variables in memory](crate::CompiledFunction::variables) can be read, in order.
    pub framed: Vec<Range<u32>>,
    /// It is the code of `-O0`, which sets up its frame before its first line and keeps it.
    pub is_single_pass: bool,
}

/// What an allocator has an [`Emitter`](crate::Emitter) note of the code that follows.
#[derive(Clone, Copy, Debug)]
pub struct Mark(Marked);

#[derive(Clone, Copy, Debug)]
enum Marked {
    Point { number: u32, is_framed: bool },
    Label,
    Rewritten,
}

impl Mark {
    /// Nothing is known of the code that follows a label, until the next point.
    pub(crate) const LABEL: Mark = Mark(Marked::Label);
    /// The last point has been joined to the earlier instruction at this offset.
    pub(crate) const REWRITTEN: Mark = Mark(Marked::Rewritten);

    /// A point's code, and any jump that follows it.
    pub(crate) fn point(number: u32, is_framed: bool) -> Mark {
        Mark(Marked::Point { number, is_framed })
    }
}

/// The code from one mark to the next.
struct Run {
    start: u32,
    point: u32,
    is_framed: bool,
    /// Registers that have been given the values of later points already.
    ahead: RegSet,
}

fn runs(trace: &Trace, marks: &[(u32, Mark)]) -> Vec<Run> {
    let mut runs = vec![Run { start: 0, point: 0, is_framed: false, ahead: RegSet::EMPTY }];
    for &(start, Mark(mark)) in marks {
        match mark {
            Marked::Label if runs.len() == 1 => {}
            Marked::Label => runs.push(Run { start, point: NONE, is_framed: false, ahead: RegSet::EMPTY }),
            Marked::Point { number, is_framed } => {
                runs.push(Run { start, point: number, is_framed, ahead: RegSet::EMPTY })
            }
            Marked::Rewritten => {
                let Some((last, earlier)) = runs.split_last_mut().filter(|(last, _)| last.point != NONE) else {
                    continue;
                };
                let written = trace.steps_of(last.point as usize).iter().fold(RegSet::EMPTY, |set, step| match *step {
                    Step::Overwrite(Location::Reg(register), _) => set.with(register),
                    _ => set,
                });
                earlier.iter_mut().rev().take_while(|run| run.start > start).for_each(|run| run.ahead |= written);
            }
        }
    }
    runs
}

pub(super) fn assemble(
    trace: &Trace,
    shown: Shown,
    marks: &[(u32, Mark)],
    code_length: u32,
    is_single_pass: bool,
) -> VariablePlaces {
    let mut all = VariablePlaces { places: shown.places, is_single_pass, ..VariablePlaces::default() };
    let runs = runs(trace, marks);
    let mut latest = vec![NONE; shown.subjects.len()];
    let ends = runs.iter().skip(1).map(|run| run.start).chain([code_length]);
    for (run, end) in runs.iter().zip(ends).filter(|&(run, end)| run.start < end) {
        let (start, point) = (run.start, trace.points.get(run.point as usize));
        // From its first line on, the code of `-O0` has its frame wherever it is not leaving.
        if is_single_pass && !all.framed.is_empty() || run.is_framed && shown.has_homes[run.point as usize] {
            let end = if point.is_some_and(|point| point.leaves) { start + 1 } else { end };
            match all.framed.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => all.framed.push(start..end),
            }
        }
        let Some(point) = point else { continue };
        for &(number, found) in &shown.found[span(shown.points[run.point as usize])] {
            if found.needs_frame && !run.is_framed || !(found.registers & run.ahead).is_empty() {
                continue;
            }
            let end = if found.lasts && !(found.needs_frame && point.leaves) { end } else { start + 1 };
            match all.records.get_mut(latest[number as usize] as usize) {
                Some(last) if last.code.end == start && last.place == found.place => last.code.end = end,
                _ => {
                    let (subject, bytes) = shown.subjects[number as usize];
                    latest[number as usize] = all.records.len() as u32;
                    all.records.push(PlaceRecord { subject, bytes, code: start..end, place: found.place });
                }
            }
        }
    }
    all
}
