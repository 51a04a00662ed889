//! Where each value is live, as ranges of positions, and where it occurs.
//!
//! Instruction `i` has two positions: `2i`, where it reads, and `2i + 1`, where it writes. A fixed operand is a copy
//! to or from its register, so the value's own range stops short of the instruction. Liveness is exact, found by
//! walking from each use up to the definition. That is quadratic when many values cross many blocks, so past a budget
//! the long-lived ones become *resident*: they have no ranges, and live in a slot of their own. So do values that
//! are live across a call that returns twice.
//!
//! A constant is never live, but made at each use. For a loop that uses it often, it is cloned into a value that is
//! live throughout the loop, and that competes for a register like any other.

use super::costs::InMemory;
use crate::flow::Flow;
use crate::machine::{Body, VRegData};
use crate::table::{NONE, refill, span};
use crate::{Constraint, Operand, PReg, Role, VReg};
use luffer_ir::{Block, Loop};

/// A loop with more blocks keeps only the constants that most iterations use.
const SMALL_LOOP: usize = 24;
/// The share of iterations that counts as most.
const MOST_ITERATIONS: f32 = 0.5;
/// A block must run this often for each entry of its loop, or making a constant before the loop saves nothing.
const LEAST_RUNS_FOR_A_CLONE: f32 = 2.0;
/// Clones may cover this many blocks for each instruction.
const CLONED_BLOCKS_PER_INST: usize = 4;
/// How many of a constant's latest clones are searched for the loop in hand, whose blocks inner loops interrupt.
const RECENT_CLONES: usize = 4;

/// How many edges the walks may follow before values become resident.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// Shared by all values.
    pub per_inst: usize,
    /// For each value, even when that is spent.
    pub per_value: usize,
}

impl Default for Allowance {
    fn default() -> Allowance {
        Allowance { per_inst: 40, per_value: 32 }
    }
}

/// Positions `start..end`, in which `vreg` is live.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub start: u32,
    pub end: u32,
    pub vreg: VReg,
}

/// One occurrence of a value. Links are numbered as the operands are, with block arguments after them.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// For a definition, the first position that it needs; for a use, the last.
    pub position: u32,
    pub inst: u32,
    /// The value's next occurrence.
    pub next: u32,
    pub(super) in_memory: InMemory,
    pub is_def: bool,
    pub fixed: Option<PReg>,
}

impl Link {
    const PLAIN: Link =
        Link { position: 0, inst: 0, next: NONE, in_memory: InMemory::Free, is_def: false, fixed: None };

    #[inline]
    fn of(operand: Operand, is_constant: bool) -> Link {
        let (in_memory, fixed) = match operand.constraint {
            Constraint::Slot => (InMemory::Free, None),
            Constraint::Fixed(register) if operand.is_def() => (InMemory::Access, Some(register)),
            Constraint::Fixed(register) => (InMemory::FixedUse, Some(register)),
            _ if is_constant => (InMemory::Remade, None),
            _ if operand.allows_memory() && !operand.is_def() => (InMemory::Folded, None),
            _ => (InMemory::Access, None),
        };
        Link { in_memory, is_def: operand.is_def(), fixed, ..Link::PLAIN }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Life {
    /// Its first occurrence: the definition, unless it is a constant.
    pub first: u32,
    pub ranges: (u32, u32),
    pub resident: bool,
}

#[derive(Default)]
pub(crate) struct Liveness {
    pub allowance: Allowance,
    pub lives: Vec<Life>,
    pub links: Vec<Link>,
    pub ranges: Vec<Range>,
    /// The clones of constants, with their loops; they are the last values.
    clones: Vec<(Loop, u32)>,
    /// For each constant, its latest clone. Each clone names the one before.
    latest_clone: Vec<u32>,
    /// A bit for each block in which the current value is live.
    live_blocks: Vec<u64>,
    /// For each block, the last value that was live out of it.
    live_out: Vec<VReg>,
    stack: Vec<u32>,
    returns_twice: Vec<u32>,
}

impl Liveness {
    pub fn compute(&mut self, body: &mut Body, flow: &Flow) {
        let originals = body.vregs.len();
        self.clone_constants(body, flow);
        self.link(body, originals);
        self.ranges.clear();
        refill(&mut self.live_blocks, body.blocks.len().div_ceil(64), 0);
        refill(&mut self.live_out, body.blocks.len(), VReg::NONE);
        let mut budget = self.allowance.per_inst * body.insts.len();
        for index in 0..body.vregs.len() {
            if self.lives[index].first == NONE {
                continue;
            }
            let (vreg, start) = (VReg(index as u32), self.ranges.len());
            if index >= originals {
                self.cover_loop(body, flow, vreg, self.clones[index - originals].0);
            } else if !self.trace_local(body, flow, vreg) {
                self.trace(body, flow, vreg, &mut budget);
            }
            if index < originals && !self.returns_twice.is_empty() && self.crosses_returns_twice(start) {
                self.ranges.truncate(start);
                self.lives[index].resident = true;
            }
            debug_assert!(self.ranges[start..].is_sorted_by(|a, b| a.end <= b.start), "{vreg:?} overlaps itself");
            self.lives[index].ranges = (start as u32, self.ranges.len() as u32);
        }
    }

    #[inline]
    pub fn ranges_of(&self, vreg: VReg) -> &[Range] {
        &self.ranges[span(self.lives[vreg.index()].ranges)]
    }

    /// The numbers of a value's occurrences, in order.
    #[inline]
    pub fn occurrences(&self, vreg: VReg) -> impl Iterator<Item = u32> {
        let mut next = self.lives[vreg.index()].first;
        std::iter::from_fn(move || {
            let current = next;
            next = self.links.get(current as usize)?.next;
            Some(current)
        })
    }

    /// The instruction that defines a value that is not a constant.
    #[inline]
    pub fn definition(&self, vreg: VReg) -> u32 {
        self.links[self.lives[vreg.index()].first as usize].inst
    }

    /// Whether the value that `vreg` has on an edge may be needed in the edge's target, other than as an argument.
    #[inline]
    pub fn is_live_into(&self, body: &Body, vreg: VReg, block: u32) -> bool {
        let head = body.blocks[block as usize].insts.0;
        let ranges = self.ranges_of(vreg);
        let covered = ranges.get(ranges.partition_point(|range| range.end <= 2 * head));
        (covered.is_some_and(|range| range.start <= 2 * head) || self.lives[vreg.index()].resident)
            && self.definition(vreg) != head
    }

    fn clone_constants(&mut self, body: &mut Body, flow: &Flow) {
        self.clones.clear();
        if flow.loops.count() == 0 {
            return;
        }
        let originals = body.vregs.len();
        refill(&mut self.latest_clone, originals, NONE);
        let mut budget = CLONED_BLOCKS_PER_INST * body.insts.len();
        for block in 0..body.blocks.len() {
            let Some(this) = flow.loops.innermost(Block(block as u32)) else { continue };
            let (frequency, size) = (flow.frequency(block as u32), flow.loops.blocks(this).len());
            let share = frequency / flow.frequency(flow.loops.header(this).0);
            if frequency < LEAST_RUNS_FOR_A_CLONE * flow.entries(this) || size > SMALL_LOOP && share < MOST_ITERATIONS {
                continue;
            }
            let (first, end) = body.blocks[block].insts;
            for at in body.insts[first as usize].operands.0..body.insts[end as usize - 1].operands.1 {
                let operand = &mut body.operands[at as usize].operand;
                let constant = body.vregs[operand.vreg.index()];
                if constant.constant == NONE || operand.constraint != Constraint::Register {
                    continue;
                }
                let latest = &mut self.latest_clone[operand.vreg.index()];
                let earlier = |&clone: &u32| self.clones.get(clone as usize).map(|clone| clone.1);
                let mut recent = std::iter::successors(Some(*latest), earlier).take(RECENT_CLONES);
                let found = recent.find(|&clone| self.clones.get(clone as usize).is_some_and(|clone| clone.0 == this));
                if found.is_none() {
                    let Some(rest) = budget.checked_sub(size) else { continue };
                    budget = rest;
                    self.clones.push((this, std::mem::replace(latest, self.clones.len() as u32)));
                    body.vregs.push(VRegData { alias: VReg(body.vregs.len() as u32), ..constant });
                }
                operand.vreg = VReg(originals as u32 + found.unwrap_or(*latest));
            }
        }
    }

    /// Chains each value's occurrences, in one backward pass.
    fn link(&mut self, body: &mut Body, originals: usize) {
        refill(&mut self.lives, body.vregs.len(), Life { first: NONE, ranges: (0, 0), resident: false });
        // Only the links that are chained below are ever read, so old ones may stay.
        let links = body.operands.len() + body.lists.len();
        self.links.resize(links.max(self.links.len()), Link::PLAIN);
        self.returns_twice.clear();
        let Body { vregs, blocks, insts, operands, edges, lists, .. } = body;
        let mut add = |vreg: VReg, number: usize, link: Link| {
            let is_live = vregs[vreg.index()].constant == NONE || vreg.index() >= originals;
            if is_live {
                let next = std::mem::replace(&mut self.lives[vreg.index()].first, number as u32);
                self.links[number] = link;
                self.links[number].next = next;
            }
            is_live
        };
        for block in blocks.iter().rev() {
            let (head, last) = (block.insts.0, block.insts.1 - 1);
            for edge in &edges[span(block.edges)] {
                let (first, count) = (edge.arguments as usize, span(blocks[edge.to as usize].parameters).len());
                for (link, &argument) in (operands.len() + first..).zip(&lists[first..first + count]) {
                    add(argument, link, Link { position: 2 * last + 1, inst: last, ..Link::PLAIN });
                }
            }
            for inst in (head..=last).rev() {
                let data = &insts[inst as usize];
                if data.effects.returns_twice {
                    self.returns_twice.push(2 * inst);
                }
                let own = &mut operands[span(data.operands)];
                // A reusing definition is written early, as far as the other inputs are concerned.
                let reused = own.iter().find_map(|def| match def.operand.constraint {
                    Constraint::Reuse(input) => {
                        let other = usize::from(input) + usize::from(def.operand.is_commutable());
                        Some([own[usize::from(input)].operand.vreg, own[other].operand.vreg])
                    }
                    _ => None,
                });
                for (index, occurrence) in own.iter_mut().enumerate().rev() {
                    let operand = occurrence.operand;
                    let position = match (operand.role, operand.constraint) {
                        _ if inst == head => 2 * inst,
                        // A fixed use is copied just before the instruction, and a fixed definition just after it.
                        (Role::Use | Role::LateUse, Constraint::Fixed(_)) => 2 * inst - 1,
                        (_, Constraint::Fixed(_)) if inst != last => 2 * inst + 2,
                        (Role::Use, _) if reused.is_none_or(|inputs| inputs.contains(&operand.vreg)) => 2 * inst,
                        (Role::EarlyDef, _) => 2 * inst,
                        _ => 2 * inst + 1,
                    };
                    let link =
                        if inst == head { Link::PLAIN } else { Link::of(operand, operand.vreg.index() >= originals) };
                    occurrence.dies =
                        !add(operand.vreg, data.operands.0 as usize + index, Link { position, inst, ..link });
                }
            }
        }
    }

    fn add_range(&mut self, range: Range) {
        match self.ranges.last_mut() {
            Some(last) if last.vreg == range.vreg && last.end == range.start => last.end = range.end,
            _ => self.ranges.push(range),
        }
    }

    fn cover_loop(&mut self, body: &Body, flow: &Flow, vreg: VReg, this: Loop) {
        let mut blocks = std::mem::take(&mut self.stack);
        blocks.extend(flow.loops.blocks(this).iter().map(|block| block.0));
        blocks.sort_unstable();
        for block in blocks.drain(..) {
            let (head, end) = body.blocks[block as usize].insts;
            self.add_range(Range { start: 2 * head, end: 2 * end, vreg });
        }
        self.stack = blocks;
    }

    /// Follows a value's occurrences from `link` up to instruction `end`, and marks the last ones as its death if it
    /// `ends` there. Returns one past the last position that they need, and the next link.
    #[inline]
    fn follow(&self, body: &mut Body, mut link: u32, end: u32, ends: bool) -> (u32, u32) {
        let (mut reach, mut last_inst, mut first_of_last, mut last) = (0, NONE, link, link);
        while let Some(&Link { position, inst, next, .. }) = self.links.get(link as usize)
            && inst < end
        {
            if inst != last_inst {
                (last_inst, first_of_last) = (inst, link);
            }
            (reach, last, link) = (reach.max(position + 1), link, next);
        }
        // An argument outlives the terminator.
        if ends && (last as usize) < body.operands.len() {
            while first_of_last != link {
                body.operands[first_of_last as usize].dies = true;
                first_of_last = self.links[first_of_last as usize].next;
            }
        }
        (reach, link)
    }

    /// Handles a value that stays in its block, as most do.
    #[inline]
    fn trace_local(&mut self, body: &mut Body, flow: &Flow, vreg: VReg) -> bool {
        let first = self.lives[vreg.index()].first;
        let def = self.links[first as usize];
        debug_assert!(body.operands[first as usize].operand.is_def(), "{vreg:?} is used before it is defined");
        let end = body.blocks[flow.block_of[def.inst as usize] as usize].insts.1;
        if self.occurrences(vreg).any(|link| self.links[link as usize].inst >= end) {
            return false;
        }

        let (reach, _) = match def.next {
            NONE => (self.follow(body, first, end, true).0 - u32::from(def.fixed.is_some()), NONE),
            uses => self.follow(body, uses, end, true),
        };
        self.ranges.push(Range { start: def.position, end: reach.max(def.position), vreg });
        true
    }

    fn trace(&mut self, body: &mut Body, flow: &Flow, vreg: VReg, budget: &mut usize) {
        let def = self.links[self.lives[vreg.index()].first as usize];
        let home = flow.block_of[def.inst as usize];
        let (last, complete) = self.mark_blocks(flow, vreg, home, budget);
        // Blocks come after their dominators, so none before `home` is marked.
        self.lives[vreg.index()].resident = !complete;
        let mut link = def.next;
        for word in home as usize / 64..=last as usize / 64 {
            let mut bits = std::mem::take(&mut self.live_blocks[word]);
            while complete && bits != 0 {
                let block = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let (head, end) = body.blocks[block].insts;
                let is_live_out = self.live_out[block] == vreg;
                let (reach, next) = self.follow(body, link, end, !is_live_out);
                link = next;
                let start = if block == home as usize { def.position } else { 2 * head };
                self.add_range(Range { start, end: if is_live_out { 2 * end } else { reach }, vreg });
            }
        }
    }

    /// Marks the blocks in which a value is live. Returns the last, and whether the budget allowed all of them.
    fn mark_blocks(&mut self, flow: &Flow, vreg: VReg, home: u32, budget: &mut usize) -> (u32, bool) {
        let Liveness { allowance, lives, links, live_blocks, live_out, stack, .. } = self;
        let mut last = home;
        let mut mark = |block: u32| {
            let (word, bit) = (&mut live_blocks[block as usize / 64], 1 << (block % 64));
            last = last.max(block);
            std::mem::replace(word, *word | bit) & bit == 0
        };
        mark(home);
        let mut link = lives[vreg.index()].first;
        while let Some(&Link { inst, next, .. }) = links.get(link as usize) {
            let block = flow.block_of[inst as usize];
            if mark(block) {
                stack.push(block);
            }
            link = next;
        }
        let mut allowed = *budget + allowance.per_value;
        while let Some(&block) = stack.last() {
            let predecessors = flow.cfg.predecessors(Block(block));
            let Some(rest) = allowed.checked_sub(predecessors.len()) else { break };
            allowed = rest;
            stack.pop();
            for predecessor in predecessors {
                live_out[predecessor.block.index()] = vreg;
                if mark(predecessor.block.0) {
                    stack.push(predecessor.block.0);
                }
            }
        }
        *budget = allowed.min(*budget);
        let complete = stack.is_empty();
        stack.clear();
        (last, complete)
    }

    /// Whether one of the ranges from `first` on spans a call that returns twice.
    fn crosses_returns_twice(&self, first: usize) -> bool {
        self.ranges[first..].iter().any(|range| {
            // The calls are listed from the last to the first.
            let later = self.returns_twice.partition_point(|&call| call >= range.start);
            later > 0 && self.returns_twice[later - 1] + 1 < range.end
        })
    }
}
