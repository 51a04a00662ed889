//! Splits a bundle that cannot have one register throughout: decides where it is in which, and where in memory.
//!
//! The bundle's life is cut into *segments*, one or more in each block. The question is where the value should be at
//! each segment's entry and exit. Each answer has a cost in loads, stores and moves, inside segments and on the edges
//! between them; a call is simply a place where the caller-saved registers are taken. For one register, the cheapest
//! answer is a minimum cut. We approximate it by contracting the strongest ties first, so that loops become single
//! nodes before the colder edges around them are judged. A few registers are tried in turn, each on what is left.

use super::plan::{Plan, SIZE_COST};
use super::{Analyses, refill};
use crate::machine::{Body, NONE};
use crate::{PReg, RegSet, VReg};

/// Splitting may look at this many segments for each instruction. Later bundles stay in memory between blocks.
const SEGMENTS_PER_INST: usize = 12;
const MOST_REGISTERS: usize = 3;
/// Costs, in reloads.
const MOVE_COST: f32 = 0.35;
const CRITICAL_EDGE_FACTOR: f32 = 1.5;
const FORBIDDEN: f32 = 1e20;

type Place = Option<PReg>;

/// An unbroken stretch of a bundle's life within one block.
#[derive(Clone, Copy)]
struct Segment {
    block: u32,
    start: u32,
    end: u32,
    /// The members that are live at the block's entry and exit, if the segment reaches that far.
    vregs: [VReg; 2],
    points: (u32, u32),
    frequency: f32,
    /// Registers that are taken: anywhere; at the entry and the exit; between those and the nearest point.
    taken: RegSet,
    taken_at: [RegSet; 2],
    taken_near: [RegSet; 2],
    /// What the first point costs if the value arrives in memory.
    first_cost: f32,
    /// What the points cost beyond that, unless one register holds the value throughout.
    inner_cost: f32,
    has_def: bool,
}

/// Two nodes that would like to be in the same place. Segment `s` has nodes `2s` at its entry and `2s + 1` at its exit.
#[derive(Clone, Copy)]
struct Tie {
    from: u32,
    to: u32,
    frequency: f32,
}

#[derive(Default)]
pub(crate) struct Regions {
    budget: usize,
    segments: Vec<Segment>,
    /// For each block, the node at its exit, if that is one of the current bundle's.
    exits: Vec<u32>,
    /// Both edges and segments, by falling frequency.
    ties: Vec<Tie>,
    places: Vec<Place>,
    /// What a store costs: less than a reload if storing at the definitions would cover many.
    store_cost: f32,
    /// For each node: how much it would gain from the register; a node in the same group; its ties' strengths.
    gains: Vec<f32>,
    parents: Vec<u32>,
    strengths: Vec<f32>,
}

impl Regions {
    pub fn start_function(&mut self, body: &Body) {
        self.budget = SEGMENTS_PER_INST * body.insts.len() + 1000;
        refill(&mut self.exits, body.blocks.len(), NONE);
    }

    /// Decides on regions for the bundle whose points `plan` has in order. Returns what they cost.
    pub fn solve(&mut self, body: &Body, analyses: &Analyses, plan: &Plan, root: VReg) -> f32 {
        self.segments.clear();
        let (mut uses, mut defs) = (0.0, 0.0);
        for point in &plan.points {
            let frequency = analyses.flow.inst_frequency(analyses.liveness.links[point.operand as usize].inst);
            *(if point.is_def { &mut defs } else { &mut uses }) += frequency * point.cost;
        }
        let size = if body.is_constant(root) { 0.0 } else { SIZE_COST * plan.points.len() as f32 };
        let ranges = analyses.bundles.ranges(&analyses.liveness, root);
        let block_of = |position: u32| analyses.flow.block_of[position as usize / 2] as usize;
        let spanned =
            |range: &super::liveness::Range| block_of(range.end.max(range.start + 1) - 1) - block_of(range.start) + 1;
        let count: usize = ranges.iter().filter(|range| range.start < range.end).map(spanned).sum();
        // The rewriter keeps values in registers along plain paths by itself. To beat that takes repeated use.
        let is_promising = count > 1 && (uses > 1.5 * defs || ranges.len() > 1 && plan.points.len() > 2 || count < 8);
        if !is_promising || count > self.budget {
            return uses + defs + size;
        }
        self.budget -= count;
        self.cut(body, analyses, plan, root);
        self.connect(body, analyses, root);
        refill(&mut self.places, 2 * self.segments.len(), None);
        let mut candidates = plan.paid().in_class(body.kind(root).class());
        for round in 0..MOST_REGISTERS {
            let Some((register, obstacles)) = self.best_register(candidates, plan) else { break };
            if round == 0 {
                self.store_cost = if defs < obstacles { defs / obstacles } else { 1.0 };
            }
            candidates = candidates.without(register);
            if !self.assign(register) {
                break;
            }
        }
        let ties =
            self.ties.iter().map(|tie| self.cost(tie, self.places[tie.from as usize], self.places[tie.to as usize]));
        ties.sum::<f32>() + size
    }

    fn cut(&mut self, body: &Body, analyses: &Analyses, plan: &Plan, root: VReg) {
        for range in analyses.bundles.ranges(&analyses.liveness, root) {
            let mut start = range.start;
            while start < range.end {
                let block = analyses.flow.block_of[start as usize / 2];
                let (head, limit) = body.blocks[block as usize].insts;
                let end = range.end.min(2 * limit);
                let at = |reaches: bool| if reaches { range.vreg } else { VReg::NONE };
                match self.segments.last_mut() {
                    Some(last) if last.block == block && last.end == start => {
                        (last.end, last.vregs[1]) = (end, at(end == 2 * limit));
                    }
                    _ => self.segments.push(Segment {
                        block,
                        start,
                        end,
                        vregs: [at(start == 2 * head), at(end == 2 * limit)],
                        points: (0, 0),
                        frequency: analyses.flow.frequency(block),
                        taken: RegSet::EMPTY,
                        taken_at: [RegSet::EMPTY; 2],
                        taken_near: [RegSet::EMPTY; 2],
                        first_cost: 0.0,
                        inner_cost: 0.0,
                        has_def: false,
                    }),
                }
                start = end;
            }
        }
        let usable = plan.paid().in_class(body.kind(root).class());
        let mut next = 0;
        for segment in &mut self.segments {
            let first = next;
            while plan.points.get(next).is_some_and(|point| point.position < segment.end) {
                next += 1;
            }
            segment.points = (first as u32, next as u32);
            let (occupancy, Segment { start, end, .. }) = (&plan.occupancy, *segment);
            segment.taken = occupancy.taken(start, end);
            segment.taken_at = [occupancy.taken(start, start + 1), occupancy.taken(start.max(end - 2), end)];
            if plan.is_barred && plan.pressure.bars(analyses, segment.block) {
                (segment.taken, segment.taken_at) = (usable, [usable; 2]);
            }
            let points = &plan.points[first..next];
            if let (Some(first), Some(last)) = (points.first(), points.last()) {
                let (first_end, last_start) = (first.extent(body).1, last.extent(body).0);
                segment.taken_near = [occupancy.taken(start, first_end), occupancy.taken(last_start, end)];
                segment.first_cost = if first.is_def { 0.0 } else { first.cost };
                segment.has_def = points.iter().any(|point| point.is_def);
                let is_broken = (usable - occupancy.taken(first_end, last_start)).is_empty();
                segment.inner_cost = if is_broken { 1.0 } else { 0.1 * (points.len() - 1) as f32 };
            }
        }
    }

    fn connect(&mut self, body: &Body, analyses: &Analyses, root: VReg) {
        self.ties.clear();
        for (index, segment) in (0..).zip(&self.segments) {
            self.ties.push(Tie { from: 2 * index, to: 2 * index + 1, frequency: segment.frequency });
            if segment.vregs[1] != VReg::NONE {
                self.exits[segment.block as usize] = 2 * index + 1;
            }
        }
        for (index, segment) in (0..).zip(&self.segments).filter(|(_, segment)| segment.vregs[0] != VReg::NONE) {
            let vreg = segment.vregs[0];
            let head = &body.insts[segment.start as usize / 2];
            let parameter = (analyses.liveness.lives[vreg.index()].first.checked_sub(head.operands.0))
                .filter(|&at| at < head.operands.1 - head.operands.0);
            for edge in analyses.flow.edges_into(body, segment.block) {
                let data = &body.edges[edge];
                let source = parameter.map_or(vreg, |at| body.lists[(data.arguments + at) as usize]);
                let factor = if analyses.flow.is_critical(body, edge) { CRITICAL_EDGE_FACTOR } else { 1.0 };
                let frequency = factor * analyses.flow.edge_frequency(body, edge);
                // A value from outside the bundle is tied to its own node, which makes the cost a simple bias.
                let from = Some(self.exits[data.from as usize])
                    .filter(|&from| from != NONE && analyses.bundles.root(source) == root);
                self.ties.push(Tie { from: from.unwrap_or(2 * index), to: 2 * index, frequency });
            }
        }
        self.segments.iter().for_each(|segment| self.exits[segment.block as usize] = NONE);
        self.ties.sort_unstable_by_key(|tie| u64::from(!tie.frequency.to_bits()) << 32 | u64::from(tie.to));
    }

    /// The register that could serve the most of what is still in memory, and how often it is in the way.
    fn best_register(&self, candidates: RegSet, plan: &Plan) -> Option<(PReg, f32)> {
        let (mut served, mut obstacles) = ([0.0f32; 32], [0.0f32; 32]);
        for (segment, places) in self.segments.iter().zip(self.places.chunks_exact(2)) {
            let open = |end: usize| segment.vregs[end] != VReg::NONE && places[end].is_none();
            if !open(0) && !open(1) {
                continue;
            }
            for register in (segment.taken & candidates).iter() {
                obstacles[usize::from(register.number())] += segment.frequency;
            }
            if segment.points.0 != segment.points.1 {
                for end in (0..2).filter(|&end| open(end)) {
                    let gain = if end == 0 {
                        segment.first_cost
                    } else if segment.has_def {
                        1.0
                    } else {
                        0.2
                    };
                    for register in (candidates - segment.taken_near[end]).iter() {
                        served[usize::from(register.number())] += gain * segment.frequency;
                    }
                }
            }
        }
        let merit = |register: PReg| {
            let number = usize::from(register.number());
            let hinted: f32 = plan.hints.iter().filter(|hint| hint.0 == register).map(|hint| hint.1).sum();
            served[number] * served[number] / (served[number] + obstacles[number]) + 0.1 * hinted.min(served[number])
        };
        let useful = candidates.iter().filter(|register| served[usize::from(register.number())] > 0.0);
        let best = useful.reduce(|best, other| if merit(other) > merit(best) { other } else { best })?;
        Some((best, obstacles[usize::from(best.number())]))
    }

    /// What it costs for the ends of a tie to be in these places.
    #[inline]
    fn cost(&self, tie: &Tie, from: Place, to: Place) -> f32 {
        let store = self.store_cost;
        tie.frequency
            * match (from, to) {
                _ if tie.to % 2 == 1 => self.segments[tie.to as usize / 2].cost(from, to, store),
                // A value from outside is stored if it is not moved. A constant, with no store, must be made.
                _ if tie.from == tie.to => {
                    if to.is_some() {
                        MOVE_COST
                    } else {
                        store
                    }
                }
                _ if from == to => 0.0,
                (Some(_), Some(_)) => MOVE_COST,
                (Some(_), None) => store,
                (None, _) => 1.0,
            }
    }

    /// Gives `register` to the nodes in memory that gain from it. Returns whether any did.
    fn assign(&mut self, register: PReg) -> bool {
        let nodes = self.places.len();
        refill(&mut self.gains, nodes, 0.0);
        self.parents.clear();
        self.parents.extend(0..nodes as u32);
        self.strengths.clear();
        let offer = |node: u32| {
            let (segment, end) = (&self.segments[node as usize / 2], node as usize % 2);
            let is_open = segment.vregs[end] != VReg::NONE && !segment.taken_at[end].contains(register);
            self.places[node as usize].or(is_open.then_some(register))
        };
        for tie in &self.ties {
            let (old, new) =
                ([self.places[tie.from as usize], self.places[tie.to as usize]], [offer(tie.from), offer(tie.to)]);
            if old == new {
                self.strengths.push(0.0);
                continue;
            }
            let (neither, both) = (self.cost(tie, old[0], old[1]), self.cost(tie, new[0], new[1]));
            let (only_from, only_to) = (self.cost(tie, new[0], old[1]), self.cost(tie, old[0], new[1]));
            // Any such cost is a gain at each end, and a price for the ends to differ.
            let strength = (only_from + only_to - neither - both) / 2.0;
            self.gains[tie.from as usize] += neither - only_from + strength;
            self.gains[tie.to as usize] += neither - only_to + strength;
            self.strengths.push(strength);
        }
        for node in 0..nodes {
            if offer(node as u32) == self.places[node] {
                self.gains[node] = -FORBIDDEN;
            }
        }
        self.contract();
        let mut any = false;
        for node in 0..nodes {
            let group = self.group(node as u32);
            if self.gains[group] > 0.0 {
                (self.places[node], any) = (Some(register), true);
            }
        }
        any
    }

    fn contract(&mut self) {
        for at in 0..self.ties.len() {
            let strength = self.strengths[at];
            if strength <= 0.0 {
                continue;
            }
            let (first, second) = (self.group(self.ties[at].from), self.group(self.ties[at].to));
            if first == second {
                continue;
            }
            let (high, low) = if self.gains[first] > self.gains[second] { (first, second) } else { (second, first) };
            if self.gains[high] > strength && self.gains[low] < -strength {
                // Each side is sure of itself, so the tie is cut; either would save its price by giving way.
                self.gains[high] -= strength;
                self.gains[low] += strength;
            } else {
                self.parents[first.max(second)] = first.min(second) as u32;
                self.gains[first.min(second)] = self.gains[first] + self.gains[second];
            }
        }
    }

    #[inline]
    fn group(&mut self, node: u32) -> usize {
        let mut node = node as usize;
        while self.parents[node] as usize != node {
            self.parents[node] = self.parents[self.parents[node] as usize];
            node = self.parents[node] as usize;
        }
        node
    }

    /// Writes what [`solve`](Self::solve) decided into the plan.
    pub fn apply(&mut self, body: &mut Body, analyses: &Analyses, plan: &mut Plan, root: VReg) {
        let (mut done, mut hottest) = (0, 0.0);
        for (segment, places) in self.segments.iter().zip(self.places.chunks_exact(2)) {
            let (mut first, mut after) = (segment.points.0 as usize, segment.points.1 as usize);
            let is_free = |plan: &Plan, start, end, register| !plan.occupancy.taken(start, end).contains(register);
            let is_whole =
                places[0] == places[1] && places[0].is_some_and(|register| !segment.taken.contains(register));
            let (mut head_end, mut tail_start) = (segment.start + 1, segment.start.max(segment.end - 2));
            if let Some(register) = places[0] {
                while first < after
                    && let reach = plan.points[first].extent(body).1
                    && is_free(plan, head_end, reach, register)
                {
                    body.operands[plan.points[first].operand as usize].wish = Some(register);
                    (head_end, first) = (head_end.max(reach), first + 1);
                }
                plan.add_boundary(segment.block, 0, segment.vregs[0], register);
            }
            if let Some(register) = places[1] {
                while first < after
                    && let start = plan.points[after - 1].extent(body).0
                    && is_free(plan, start, tail_start, register)
                {
                    body.operands[plan.points[after - 1].operand as usize].wish = Some(register);
                    (tail_start, after) = (tail_start.min(start), after - 1);
                }
                if !is_whole {
                    plan.add_boundary(segment.block, 1, segment.vregs[1], register);
                }
            }
            // A value that only changes registers needs the old one until it moves.
            if is_whole
                || first == after
                    && places[1].is_some()
                    && places[0].is_some_and(|register| is_free(plan, head_end, tail_start, register))
            {
                head_end = head_end.max(tail_start);
            }
            places[0].inspect(|&register| plan.take(segment.start, head_end, register));
            places[1].inspect(|&register| plan.take(tail_start, segment.end, register));
            if segment.frequency > hottest && places[0].or(places[1]).is_some() {
                (hottest, plan.homes[root.index()]) = (segment.frequency, places[0].or(places[1]));
            }
            plan.place_runs(body, analyses, first..after);
            done = segment.points.1 as usize;
        }
        plan.place_runs(body, analyses, done..plan.points.len());
    }
}

impl Segment {
    /// What one pass through the segment costs, with the value in these places at its entry and exit.
    #[inline]
    fn cost(&self, entry: Place, exit: Place, store: f32) -> f32 {
        let is_clear = |place: Place, taken: RegSet| place.is_some_and(|register| !taken.contains(register));
        let reaches_exit = is_clear(entry, self.taken);
        if entry == exit && reaches_exit {
            return 0.0;
        }
        let leaving = if entry.is_some() { store } else { 0.0 };
        if self.points.0 == self.points.1 {
            return match exit {
                Some(_) if reaches_exit || entry.is_some() && is_clear(exit, self.taken) => MOVE_COST,
                Some(_) => leaving + 1.0,
                None if self.vregs[1] == VReg::NONE => 0.0,
                None => leaving,
            };
        }
        let arrives = is_clear(entry, self.taken_near[0]);
        let head = if arrives { 0.0 } else { leaving + self.first_cost };
        let unsaved = if self.has_def || arrives { store } else { 0.0 };
        let tail = match exit {
            _ if self.vregs[1] == VReg::NONE => 0.0,
            Some(_) if is_clear(exit, self.taken_near[1]) => {
                if arrives && entry != exit {
                    MOVE_COST
                } else {
                    0.0
                }
            }
            Some(_) => unsaved + 1.0,
            None => unsaved,
        };
        head + tail + if reaches_exit { 0.0 } else { self.inner_cost }
    }
}
