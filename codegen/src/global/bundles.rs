//! Coalescing: joins values that moves connect into *bundles*, which get one register and one slot between them.
//!
//! A block argument would like to be where its parameter is, and a reusing definition where its input is. These
//! wishes are granted from the hottest down, unless the two bundles are ever live together. What is left over is kept
//! as hints.

use super::liveness::{Liveness, Range};
use crate::flow::Flow;
use crate::machine::Body;
use crate::table::{NONE, refill, span};
use crate::{Constraint, VReg};

/// Merging may shift this many ranges for each instruction before only cheap merges are made.
const SHIFTS_PER_INST: usize = 256;
const CHEAP_SHIFT: usize = 64;

/// What a merge is worth, in moves. One on an edge may cost a jump as well, and on a critical edge it surely does.
const EDGE_WORTH: f32 = 1.3;
const CRITICAL_EDGE_WORTH: f32 = 2.0;
/// The second choice of a commutable instruction, which is tried just after the first.
const COMMUTED_WORTH: f32 = 0.8;
/// A definition that only prefers its input's register saves a byte or two there, and no move.
const NEAR_WORTH: f32 = 0.2;

#[derive(Clone, Copy)]
struct Member {
    /// The value that names its bundle.
    root: VReg,
    next: VReg,
    /// For a root with other members, its list in [`Bundles::merged`].
    merged: u32,
    /// Its first hint.
    hint: u32,
    /// It is a block parameter, or is computed in place from one.
    carried: bool,
}

/// A value with which another would like to share a register.
#[derive(Clone, Copy)]
pub(crate) struct Hint {
    pub other: VReg,
    pub weight: f32,
    next: u32,
}

#[derive(Default)]
pub(crate) struct Bundles {
    members: Vec<Member>,
    /// Sorted ranges. Lists are kept for their memory; `spare` names those not in use.
    merged: Vec<Vec<Range>>,
    spare: Vec<u32>,
    hints: Vec<Hint>,
    candidates: Vec<(VReg, VReg, f32)>,
    order: Vec<u64>,
}

impl Bundles {
    pub fn compute(&mut self, body: &Body, flow: &Flow, liveness: &Liveness) {
        let single = Member { root: VReg::NONE, next: VReg::NONE, merged: NONE, hint: NONE, carried: false };
        refill(&mut self.members, body.vregs.len(), single);
        (0..).zip(&mut self.members).for_each(|(index, member)| member.root = VReg(index));
        self.spare.clear();
        self.spare.extend((0..self.merged.len() as u32).rev());
        self.hints.clear();
        self.find_candidates(body, flow, liveness);
        // Rounding the weights keeps equally hot moves in program order, so that merging mostly appends.
        let key = |(index, candidate): (u64, &(_, _, f32))| u64::from(!candidate.2.to_bits() >> 20) << 32 | index;
        self.order.clear();
        self.order.extend((0..).zip(&self.candidates).map(key));
        self.order.sort_unstable();
        let mut budget = SHIFTS_PER_INST * body.insts.len();
        for at in 0..self.order.len() {
            let (first, second, weight) = self.candidates[self.order[at] as u32 as usize];
            if !self.merge(body, liveness, first, second, &mut budget) {
                self.add_hints(first, second, weight);
            }
        }
    }

    /// The value that names `vreg`'s bundle.
    #[inline]
    pub fn root(&self, vreg: VReg) -> VReg {
        self.members[vreg.index()].root
    }

    #[inline]
    pub fn members(&self, root: VReg) -> impl Iterator<Item = VReg> {
        let mut next = root;
        std::iter::from_fn(move || {
            let current = next;
            next = self.members.get(current.index())?.next;
            Some(current)
        })
    }

    /// A bundle's ranges, in order.
    #[inline]
    pub fn ranges<'a>(&'a self, liveness: &'a Liveness, root: VReg) -> &'a [Range] {
        match self.members[root.index()].merged {
            NONE => liveness.ranges_of(root),
            list => &self.merged[list as usize],
        }
    }

    #[inline]
    pub fn hints(&self, vreg: VReg) -> impl Iterator<Item = &Hint> {
        let first = self.hints.get(self.members[vreg.index()].hint as usize);
        std::iter::successors(first, |hint| self.hints.get(hint.next as usize))
    }

    fn add_hints(&mut self, first: VReg, second: VReg, weight: f32) {
        for (vreg, other) in [(first, second), (second, first)] {
            let next = std::mem::replace(&mut self.members[vreg.index()].hint, self.hints.len() as u32);
            self.hints.push(Hint { other, weight, next });
        }
    }

    fn find_candidates(&mut self, body: &Body, flow: &Flow, liveness: &Liveness) {
        self.candidates.clear();
        let may_merge = |vreg: VReg| !body.is_constant(vreg) && !liveness.lives[vreg.index()].resident;
        for (index, edge) in body.edges.iter().enumerate() {
            for (parameter, argument) in body.bindings(edge) {
                self.members[parameter.index()].carried = true;
                if parameter != argument && may_merge(parameter) && may_merge(argument) {
                    let factor = if flow.is_critical(body, index) { CRITICAL_EDGE_WORTH } else { EDGE_WORTH };
                    self.candidates.push((parameter, argument, factor * flow.edge_frequency(body, index)));
                }
            }
        }
        for (inst, data) in body.insts.iter().enumerate() {
            let operands = &body.operands[span(data.operands)];
            for def in operands {
                let (Constraint::Reuse(input) | Constraint::Near(input)) = def.operand.constraint else { continue };
                let inputs = &operands[usize::from(input)..][..1 + usize::from(def.operand.is_commutable())];
                let dying = inputs.iter().filter(|input| input.dies && may_merge(input.operand.vreg));
                let mut dying = dying.map(|input| input.operand.vreg);
                let (Some(mut best), mut other) = (dying.next(), dying.next()) else { continue };
                // Overwriting a loop's variable lets the result go round the loop without a move.
                if let Some(other) = &mut other
                    && self.members[other.index()].carried
                    && !self.members[best.index()].carried
                {
                    std::mem::swap(other, &mut best);
                }
                let (vreg, frequency) = (def.operand.vreg, flow.inst_frequency(inst as u32));
                self.members[vreg.index()].carried = self.members[best.index()].carried;
                if may_merge(vreg) && matches!(def.operand.constraint, Constraint::Reuse(_)) {
                    self.candidates.push((vreg, best, frequency));
                    self.candidates.extend(other.map(|other| (vreg, other, COMMUTED_WORTH * frequency)));
                } else {
                    self.add_hints(vreg, best, NEAR_WORTH * frequency);
                }
            }
        }
    }

    fn merge(&mut self, body: &Body, liveness: &Liveness, first: VReg, second: VReg, budget: &mut usize) -> bool {
        let (mut large, mut small) = (self.root(first), self.root(second));
        if large == small {
            return true;
        }
        debug_assert_eq!(body.kind(large).class(), body.kind(small).class());
        if self.ranges(liveness, large).len() < self.ranges(liveness, small).len() {
            std::mem::swap(&mut large, &mut small);
        }
        let (many, few) = (self.ranges(liveness, large), self.ranges(liveness, small));
        // Inserting shifts the ranges that come after the first new one.
        let cost = few.len() + many.len() - many.partition_point(|range| range.end <= few[0].start);
        if cost > CHEAP_SHIFT {
            let Some(rest) = budget.checked_sub(cost) else { return false };
            *budget = rest;
        }
        if overlap(body, many, few) {
            return false;
        }
        let list = match self.members[large.index()].merged {
            NONE => self.new_list(liveness.ranges_of(large)),
            list => list,
        };
        let mut ranges = std::mem::take(&mut self.merged[list as usize]);
        insert_sorted(&mut ranges, self.ranges(liveness, small));
        self.merged[list as usize] = ranges;
        self.members[large.index()].merged = list;
        self.spare.extend(Some(self.members[small.index()].merged).filter(|&list| list != NONE));
        let mut last = small;
        loop {
            self.members[last.index()].root = large;
            match self.members[last.index()].next {
                VReg::NONE => break,
                next => last = next,
            }
        }
        self.members[last.index()].next = std::mem::replace(&mut self.members[large.index()].next, small);
        true
    }

    fn new_list(&mut self, ranges: &[Range]) -> u32 {
        let list = self.spare.pop().unwrap_or_else(|| {
            self.merged.push(Vec::new());
            self.merged.len() as u32 - 1
        });
        self.merged[list as usize].clear();
        self.merged[list as usize].extend_from_slice(ranges);
        list
    }
}

fn overlap(body: &Body, mut many: &[Range], few: &[Range]) -> bool {
    // A fixed definition exists a position before its range starts, and so meets a fixed use that comes next.
    let start = |range: &Range| {
        range.start - u32::from(range.start.is_multiple_of(2) && body.insts[range.start as usize / 2].payload != NONE)
    };
    few.iter().any(|range| {
        let first = start(range);
        many = &many[many.partition_point(|other| other.end <= first)..];
        many.first().is_some_and(|other| start(other) < range.end)
    })
}

/// Merges from the back, in place.
fn insert_sorted(ranges: &mut Vec<Range>, more: &[Range]) {
    let mut end = ranges.len();
    ranges.extend_from_slice(more);
    for (before, &range) in more.iter().enumerate().rev() {
        let at = ranges[..end].partition_point(|other| other.end <= range.start);
        ranges.copy_within(at..end, at + before + 1);
        ranges[at + before] = range;
        end = at;
    }
}
