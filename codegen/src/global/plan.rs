//! Decides which register each bundle should be in, and where.
//!
//! Bundles choose in order of *density*: the memory accesses that a register would save, over the time for which it
//! would be held, both weighted by frequency. Nothing is evicted. A bundle takes one register for its whole life if
//! one is free; a callee-saved register that the function does not yet save must pay for its push and pop. Otherwise
//! the bundle gets registers in [regions](super::regions), and between those in short runs inside blocks.
//!
//! The result is advice: a wish on each operand, and the values that each block expects in registers. The
//! [rewriter](super::rewrite) follows it, and is right even where the advice is not.

use super::liveness::{Link, Range};
use super::occupancy::Occupancy;
use super::pressure::Pressure;
use super::regions::Regions;
use super::{Analyses, refill};
use crate::machine::{Body, NONE, span};
use crate::{Constraint, PReg, RegSet, Registers, Role, VReg};

/// What saving and restoring a register costs, in reloads.
const SAVE_COST: f32 = 1.5;
/// What an extra instruction costs by its size alone, however rarely it runs.
pub(super) const SIZE_COST: f32 = 0.04;

/// An operand of the bundle in hand.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub position: u32,
    pub operand: u32,
    pub block: u32,
    pub is_def: bool,
    pub fixed: Option<PReg>,
    /// What it costs, in reloads, for the value to be in memory here.
    pub cost: f32,
}

impl Point {
    /// The positions at which a register for it must be free. A fixed operand is a copy, and needs none.
    #[inline]
    pub fn extent(&self) -> (u32, u32) {
        match (self.fixed, self.is_def) {
            (Some(_), true) => (self.position, self.position),
            (Some(_), false) => (self.position + 1, self.position + 1),
            (None, true) => (self.position, (self.position | 1) + 1),
            (None, false) => (self.position & !1, self.position + 1),
        }
    }
}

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
    pub(super) pressure: Pressure,
    /// The bundle in hand must go round some loop.
    pub(super) is_barred: bool,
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
    /// How many instructions run before each, by the estimates.
    clock: Vec<f64>,
    /// How often an instruction runs, on average.
    pub(super) mean_frequency: f32,
    queue: Vec<u64>,
    pub(super) points: Vec<Point>,
    /// Registers that the bundle in hand would like, and how much.
    pub(super) hints: Vec<(PReg, f32)>,
    /// Registers that arguments arrive in, and where each argument dies.
    arguments: Vec<(PReg, u32)>,
    /// What has been spent so far to avoid saving one more register.
    regret: f32,
}

impl Plan {
    pub fn compute(&mut self, body: &mut Body, analyses: &Analyses, registers: Registers, regions: &mut Regions) {
        (self.registers, self.regret) = (registers, 0.0);
        refill(&mut self.homes, body.vregs.len(), None);
        refill(&mut self.whole, body.vregs.len(), false);
        refill(&mut self.ends, body.blocks.len(), [NONE; 2]);
        self.boundaries.clear();
        self.take_fixed(body, analyses);
        self.pressure.compute(body, analyses, registers);
        self.rank(body, analyses);
        regions.start_function(body);
        for at in 0..self.queue.len() {
            self.place(body, analyses, VReg(self.queue[at] as u32), regions);
        }
    }

    /// The values planned for the entry (`end` 0) or the exit (1) of a block.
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
        self.clock.clear();
        self.arguments.clear();
        let (mut time, mut named) = (0.0, RegSet::EMPTY);
        for (inst, data) in (0..).zip(&body.insts) {
            self.clock.push(time);
            time += f64::from(analyses.flow.inst_frequency(inst));
            let (mut early, mut late) = (RegSet::EMPTY, data.effects.clobbers);
            for occurrence in &body.operands[span(data.operands)] {
                let operand = occurrence.operand;
                let Constraint::Fixed(register) = operand.constraint else { continue };
                early = if operand.role == Role::Def { early } else { early.with(register) };
                late = if operand.role == Role::Use { late } else { late.with(register) };
                if inst == 1 && operand.is_def() {
                    let ranges = analyses.bundles.ranges(&analyses.liveness, analyses.bundles.root(operand.vreg));
                    self.arguments.extend(ranges.last().map(|range| (register, range.end)));
                }
            }
            if !(early | late).is_empty() {
                self.occupancy.take_at(2 * inst, early);
                self.occupancy.take_at(2 * inst + 1, late);
                named |= early | late;
            }
        }
        // An argument that cannot keep its register has no claim on it for long.
        for (register, end) in self.arguments.iter_mut().filter(|_| !analyses.flow.blocks[0].frameless) {
            if self.occupancy.taken(4, *end).contains(*register) {
                *end = (*end).min(2 * body.blocks[0].insts.1);
            }
        }
        self.clock.extend([time; 2]);
        self.mean_frequency = time as f32 / body.insts.len() as f32;
        self.saved = named & self.registers.callee_saved & self.registers.allocatable;
    }

    /// Sorts the bundles by falling density.
    fn rank(&mut self, body: &Body, analyses: &Analyses) {
        let Analyses { flow, liveness, bundles } = analyses;
        self.queue.clear();
        for root in (0..body.vregs.len() as u32).map(VReg) {
            if bundles.root(root) != root || liveness.lives[root.index()].first == NONE {
                continue;
            }
            let (mut benefit, mut hottest, mut is_fixed) = (0.0, 0.0f32, false);
            for vreg in bundles.members(root) {
                for link in liveness.occurrences(vreg) {
                    let frequency = flow.inst_frequency(liveness.links[link as usize].inst);
                    hottest = hottest.max(frequency);
                    if let Some(point) = point(analyses, link) {
                        benefit += frequency * point.cost;
                        is_fixed |= point.fixed.is_some();
                    }
                }
                benefit += bundles.hints(vreg).map(|hint| 0.5 * hint.weight).sum::<f32>();
            }
            let ranges = bundles.ranges(liveness, root);
            if self.pressure.concerns(body.kind(root).class(), ranges) {
                self.gather(analyses, root);
                self.pressure.count(analyses, body.kind(root).class(), ranges, &self.points);
            }
            let held =
                |range: &Range| self.clock[range.end.div_ceil(2) as usize] - self.clock[range.start as usize / 2];
            let time = ranges.iter().map(held).sum::<f64>() as f32;
            let density = match ranges {
                [] => 0.0,
                // Short values that want one particular register go first, before another takes it by chance.
                [only] if is_fixed && only.end - only.start < 24 => 8.0 * benefit / (time + hottest),
                _ => benefit / (time + hottest),
            };
            self.queue.push(u64::from(!density.to_bits() >> 16) << 32 | u64::from(root.0));
        }
        self.queue.sort_unstable();
    }

    fn place(&mut self, body: &mut Body, analyses: &Analyses, root: VReg, regions: &mut Regions) {
        self.gather(analyses, root);
        let ranges = analyses.bundles.ranges(&analyses.liveness, root);
        let class = body.kind(root).class();
        self.is_barred =
            self.pressure.concerns(class, ranges) && !self.pressure.admit(analyses, class, ranges, &self.points);
        let mut free = if ranges.is_empty() || self.is_barred {
            RegSet::EMPTY
        } else {
            self.registers.allocatable.in_class(class)
        };
        for range in ranges {
            free -= self.occupancy.taken(range.start, range.end);
            if free.is_empty() {
                break;
            }
        }
        if let Some(register) = self.choose(free & self.paid(), ranges.first().map_or(0, |range| range.start)) {
            return self.place_whole(body, analyses, root, register);
        }
        self.points.sort_by_key(|point| (point.position, point.operand));
        regions.solve(body, analyses, self, root);
        if let Some(register) = free.first() {
            let size = if body.is_constant(root) { 0.0 } else { SIZE_COST * self.points.len() as f32 };
            self.regret += regions.cost() + size;
            if self.regret > SAVE_COST {
                self.regret = 0.0;
                return self.place_whole(body, analyses, root, register);
            }
        }
        regions.apply(body, self, root);
    }

    /// Lists the bundle's operands and hints.
    fn gather(&mut self, analyses: &Analyses, root: VReg) {
        let Analyses { flow, liveness, bundles } = analyses;
        self.points.clear();
        self.hints.clear();
        let mut hint = |register: PReg, weight: f32| match self.hints.iter_mut().find(|hint| hint.0 == register) {
            Some(hint) => hint.1 += weight,
            None => self.hints.push((register, weight)),
        };
        for vreg in bundles.members(root) {
            for point in liveness.occurrences(vreg).filter_map(|link| point(analyses, link)) {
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

    fn place_whole(&mut self, body: &mut Body, analyses: &Analyses, root: VReg, register: PReg) {
        (self.homes[root.index()], self.whole[root.index()]) = (Some(register), true);
        for point in &self.points {
            body.operands[point.operand as usize].wish = Some(register);
        }
        for range in analyses.bundles.ranges(&analyses.liveness, root).iter().filter(|range| range.start < range.end) {
            self.take(range.start, range.end, register);
            let block_of = |position: u32| analyses.flow.block_of[position as usize / 2];
            let first = range.start.checked_sub(1).map_or(0, |before| block_of(before) + 1);
            for block in first..block_of(range.end - 1) + 1 {
                self.add_boundary(block, 0, range.vreg, register);
            }
        }
    }

    /// Finds registers for a stretch of `points`, in runs that stay within a block. An operand that is alone in its
    /// run, and can do without a register, gets none.
    pub(super) fn place_runs(&mut self, body: &mut Body, points: std::ops::Range<usize>) {
        let mut first = points.start;
        while first < points.end {
            let point = self.points[first];
            let operand = body.operands[point.operand as usize].operand;
            let class = self.registers.allocatable.in_class(body.kind(operand.vreg).class());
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

/// The occurrence as a point, if it needs a register.
#[inline]
fn point(analyses: &Analyses, link: u32) -> Option<Point> {
    let Link { position, inst, cost, is_def, fixed, .. } = analyses.liveness.links[link as usize];
    let block = analyses.flow.block_of[inst as usize];
    (cost != 0).then_some(Point { position, operand: link, block, is_def, fixed, cost: 0.1 * f32::from(cost) })
}
