//! The plan: which register each bundle should be in, and where.
//!
//! It is advice: a wish on each operand, and the values that each block expects in registers. The
//! [rewriter](super::rewrite) follows it, and is right even where the advice is not.

use super::analyses::{Analyses, Point};
use super::occupancy::Occupancy;
use crate::machine::Body;
use crate::table::{NONE, refill, span};
use crate::{Constraint, PReg, RegSet, Registers, Role, VReg};

/// The two ends of a block or a segment, as indices.
pub(super) const ENTRY: usize = 0;
pub(super) const EXIT: usize = 1;

/// The instruction that defines the function's arguments, which follows the entry block's head.
const ARGUMENTS: u32 = 1;

/// A value that should be in a register at one end of a block.
#[derive(Clone, Copy)]
pub(crate) struct Boundary {
    pub vreg: VReg,
    pub register: PReg,
    next: u32,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub occupancy: Occupancy,
    /// For each bundle, the register in which it spends most time.
    pub homes: Vec<Option<PReg>>,
    /// For each bundle, whether it is there throughout.
    pub whole: Vec<bool>,
    /// Callee-saved registers that have been paid for.
    pub saved: RegSet,
    pub(super) registers: Registers,
    /// For each block, the first boundary at its entry and at its exit.
    ends: Vec<[u32; 2]>,
    boundaries: Vec<Boundary>,
    /// The operands of the bundle in hand.
    pub(super) points: Vec<Point>,
    /// Registers that the bundle in hand would like, and how much.
    pub(super) hints: Vec<(PReg, f32)>,
    /// Registers that arguments arrive in, and where each argument dies.
    arguments: Vec<(PReg, u32)>,
}

impl Plan {
    /// Starts a plan in which only fixed operands and clobbers have registers.
    pub fn start(&mut self, body: &Body, analyses: &Analyses, registers: Registers) {
        self.registers = registers;
        refill(&mut self.homes, body.vregs.len(), None);
        refill(&mut self.whole, body.vregs.len(), false);
        refill(&mut self.ends, body.blocks.len(), [NONE; 2]);
        self.boundaries.clear();
        self.take_fixed(body, analyses);
    }

    /// The values planned for the [`ENTRY`] or the [`EXIT`] of a block.
    #[inline]
    pub fn boundaries(&self, block: usize, end: usize) -> impl Iterator<Item = &Boundary> {
        let first = self.boundaries.get(self.ends[block][end] as usize);
        std::iter::successors(first, |boundary| self.boundaries.get(boundary.next as usize))
    }

    #[inline]
    pub(super) fn add_boundary(&mut self, block: u32, end: usize, vreg: VReg, register: PReg) {
        let next = std::mem::replace(&mut self.ends[block as usize][end], self.boundaries.len() as u32);
        self.boundaries.push(Boundary { vreg, register, next });
    }

    /// The registers that cost nothing more to use.
    #[inline]
    pub fn paid(&self) -> RegSet {
        (self.registers.allocatable - self.registers.callee_saved) | self.saved
    }

    fn take_fixed(&mut self, body: &Body, analyses: &Analyses) {
        self.occupancy.reset(2 * body.insts.len());
        self.arguments.clear();
        let mut named = RegSet::EMPTY;
        for (inst, data) in (0..).zip(&body.insts) {
            let (mut early, mut late) = (RegSet::EMPTY, data.effects.clobbers);
            for occurrence in &body.operands[span(data.operands)] {
                let operand = occurrence.operand;
                let Constraint::Fixed(register) = operand.constraint else { continue };
                debug_assert!(self.registers.allocatable.contains(register), "{operand:?} is not allocatable");
                early = if operand.role == Role::Def { early } else { early.with(register) };
                late = if operand.role == Role::Use { late } else { late.with(register) };
                if inst == ARGUMENTS && operand.is_def() {
                    let ranges = analyses.bundles.ranges(&analyses.liveness, analyses.bundles.root(operand.vreg));
                    self.arguments.extend(ranges.last().map(|range| (register, range.end)));
                }
            }
            if data.effects.calls {
                self.occupancy.calls.push(2 * inst + 1);
            }
            if !(early | late).is_empty() {
                self.occupancy.take_at(2 * inst, early);
                self.occupancy.take_at(2 * inst + 1, late);
                named |= early | late;
            }
        }
        // An argument that cannot keep its register has no claim on it for long.
        for (register, end) in self.arguments.iter_mut().filter(|_| !analyses.flow.blocks[0].frameless) {
            if self.occupancy.taken(2 * (ARGUMENTS + 1), *end).contains(*register) {
                *end = (*end).min(2 * body.blocks[0].insts.1);
            }
        }
        self.saved = named & self.registers.callee_saved & self.registers.allocatable;
    }

    /// Lists the bundle's operands and hints.
    pub(super) fn gather(&mut self, analyses: &Analyses, root: VReg) {
        let Analyses { flow, liveness, bundles } = analyses;
        self.points.clear();
        self.hints.clear();
        let mut hint = |register: PReg, weight: f32| match self.hints.iter_mut().find(|hint| hint.0 == register) {
            Some(hint) => hint.1 += weight,
            None => self.hints.push((register, weight)),
        };
        for vreg in bundles.members(root) {
            for point in liveness.occurrences(vreg).filter_map(|link| analyses.point(link)) {
                self.points.push(point);
                if let Some(register) = point.fixed {
                    hint(register, flow.frequency(point.block));
                }
            }
            for other in bundles.hints(vreg) {
                if let Some(register) = self.homes[bundles.root(other.other).index()] {
                    hint(register, other.weight);
                }
            }
        }
    }

    /// The best of the `free` registers for something that begins at `start`.
    #[inline]
    pub(super) fn choose(&self, free: RegSet, start: u32) -> Option<PReg> {
        let hinted = self.hints.iter().filter(|hint| free.contains(hint.0)).max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some(&(register, _)) = hinted {
            return Some(register);
        }
        // Callee-saved registers are kept for values that cross calls, and an argument's for that argument.
        let scratch = free - self.registers.callee_saved;
        let arguments = self.arguments.iter().filter(|argument| argument.1 > start);
        let unwanted = arguments.fold(scratch, |set, argument| set.without(argument.0));
        unwanted.first().or(scratch.first()).or(free.first())
    }

    #[inline]
    pub(super) fn take(&mut self, start: u32, end: u32, register: PReg) {
        let set = RegSet::of(&[register]);
        self.occupancy.take(start, end, set);
        self.saved |= set & self.registers.callee_saved;
    }

    /// Keeps the bundle in hand in `register` for its whole life.
    pub(super) fn place_whole(&mut self, body: &mut Body, analyses: &Analyses, root: VReg, register: PReg) {
        (self.homes[root.index()], self.whole[root.index()]) = (Some(register), true);
        for point in &self.points {
            body.operands[point.operand as usize].wish = Some(register);
        }
        for range in analyses.bundles.ranges(&analyses.liveness, root).iter().filter(|range| range.start < range.end) {
            debug_assert!(!self.occupancy.taken(range.start, range.end).contains(register));
            self.take(range.start, range.end, register);
            let block_of = |position: u32| analyses.flow.block_of[position as usize / 2];
            // The first block whose head is inside the range.
            let first = range.start.checked_sub(1).map_or(0, |before| block_of(before) + 1);
            for block in first..block_of(range.end - 1) + 1 {
                self.add_boundary(block, ENTRY, range.vreg, register);
            }
        }
    }

    /// Finds registers for a stretch of `points`, in runs that stay within a block. An operand that is alone in its
    /// run, and can do without a register, gets none.
    pub(super) fn place_runs(&mut self, body: &mut Body, points: std::ops::Range<usize>) {
        debug_assert!(self.points[points.clone()].is_sorted_by_key(|point| point.position));
        let mut first = points.start;
        while first < points.end {
            let point = self.points[first];
            let operand = body.operands[point.operand as usize].operand;
            let class = self.registers.in_class(body.kind(operand.vreg).class());
            let (mut start, mut end) = point.extent();
            let any = class - self.occupancy.taken(start, end);
            let (mut free, mut after) = (any & self.paid(), first + 1);
            while after < points.end && self.points[after].block == point.block {
                let (from, reach) = self.points[after].extent();
                let narrowed = free - self.occupancy.taken(end, reach) - self.occupancy.taken(from, start);
                // A definition that does not follow on from a use starts a new value.
                if narrowed.is_empty() || self.points[after].is_def && from > end {
                    break;
                }
                (free, start, end, after) = (narrowed, start.min(from), end.max(reach), after + 1);
            }
            let run = first..after;
            first = after;
            let is_optional = operand.allows_memory() && !point.is_def && !body.is_constant(operand.vreg);
            if run.len() == 1 && (is_optional || start == end) || self.is_update_in_place(body, run.clone()) {
                continue;
            }
            let Some(register) = self.choose(free, start).or(any.first()) else { continue };
            self.take(start, end, register);
            for point in &self.points[run] {
                body.operands[point.operand as usize].wish = Some(register);
            }
        }
    }

    /// Whether a run is just a use and a definition of one instruction that can do both in memory.
    fn is_update_in_place(&self, body: &Body, run: std::ops::Range<usize>) -> bool {
        matches!(self.points[run], [input, def] if def.is_def
            && def.position == input.position + 1
            && body.operands[def.operand as usize].operand.allows_memory())
    }
}
