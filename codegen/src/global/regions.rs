//! Splits a bundle that cannot have one register throughout: decides where it is in which, and where in memory.
//!
//! The bundle's life is cut into *segments*, one or more in each block. The question is where the value should be at
//! each segment's entry and exit. Each answer has a cost in loads, stores and moves, inside segments and on the edges
//! between them; a call is simply a place where the caller-saved registers are taken. For one register, the cheapest
//! answer is a minimum cut. We approximate it by contracting the dearest bonds first, so that loops become single
//! nodes before the colder edges around them are judged. A few registers are tried in turn, each on what is left.

use super::analyses::Analyses;
use super::costs::{self, MOVE, RELOAD, STORE};
use super::liveness::Range;
use super::plan::{ENTRY, EXIT, Plan};
use super::pressure::Pressure;
use crate::machine::Body;
use crate::table::{NONE, refill};
use crate::{Classes, PReg, RegSet, VReg};

/// Splitting may look at this many segments for each instruction. Later bundles stay in memory between blocks.
const SEGMENTS_PER_INST: usize = 12;
const SEGMENTS_PER_FUNCTION: usize = 1000;
/// How many registers are tried for one bundle.
const MOST_REGISTERS: usize = 6;
/// A search is worth making over this many segments for each reload that it might save in an average block.
const SEGMENTS_PER_RELOAD: f32 = 6.0;
/// Blocks that run this often count as at least average, since the estimates for deep loops are not to be trusted.
const MOST_MEAN_FREQUENCY: f32 = 8.0;
/// A search over fewer segments is cheap enough to make for a value that is used only once.
const FEW_SEGMENTS: usize = 8;
/// A value is used repeatedly if its uses cost this many times its definitions.
const REPEATED_USE: f32 = 1.5;
/// What the shorter code of one operand in a register is worth to the search, in reloads in an average block.
const SHORTER_OPERAND: f32 = 0.4;
/// What each further operand in a segment is expected to cost when runs inside the block must serve it.
const LATER_OPERAND: f32 = 0.1;
/// What it gains to leave a segment in a register that only read the value: a later segment may be spared a reload.
const KEPT_AFTER_USE: f32 = 0.2;
/// The share of a hint's weight that adds to a register's merit. Hints only break near ties.
const HINT_SHARE: f32 = 0.1;
/// A lower price is rounding error, and binds nothing.
const LEAST_PRICE: f32 = 1e-4;
/// Bonds are sorted into this many buckets, each for prices half as high as the last.
const BUCKETS: usize = 24;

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
    /// Like those of ties, it includes [`costs::SIZE`], so that cold code is not made longer for nothing.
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

/// An edge between two nodes. Segment `s` has nodes `2s` at its entry and `2s + 1` at its exit.
#[derive(Clone, Copy)]
struct Tie {
    from: u32,
    to: u32,
    frequency: f32,
    /// The value comes from outside the bundle. Both nodes are then the entry, which makes the cost a simple bias.
    is_foreign: bool,
}

impl Tie {
    #[inline]
    fn cost(&self, from: Place, to: Place, store: f32) -> f32 {
        match (from, to) {
            (_, Some(_)) if self.is_foreign => MOVE,
            (_, None) if self.is_foreign => store,
            _ if from == to => 0.0,
            (Some(_), Some(_)) => MOVE,
            (Some(_), None) => store,
            (None, _) => RELOAD,
        }
    }
}

/// The price for only one of two nodes to take the register in hand.
#[derive(Clone, Copy)]
struct Bond {
    from: u32,
    to: u32,
    price: f32,
}

/// A sum for each register of a class.
struct Tally {
    /// The number of the register that has the first sum.
    first: usize,
    sums: [[f32; 4]; Classes::MOST / 4],
}

impl Tally {
    /// The four bits of each number, as factors.
    const LANES: [[f32; 4]; 16] = {
        let (mut lanes, mut at) = ([[0.0; 4]; 16], 0);
        while at < 64 {
            lanes[at / 4][at % 4] = (at >> 2 >> (at % 4) & 1) as f32;
            at += 1;
        }
        lanes
    };

    /// For `registers`, or any set of them.
    fn new(registers: RegSet) -> Tally {
        Tally { first: registers.first().map_or(0, PReg::index), sums: Default::default() }
    }

    /// Adds to the sums of `registers`, four at a time and without a branch for each.
    #[inline]
    fn add(&mut self, registers: RegSet, amount: f32) {
        let bits = (registers.0 >> self.first) as u32;
        for (group, sums) in self.sums.iter_mut().enumerate().take(if bits >> 16 == 0 { 4 } else { 8 }) {
            let lanes = &Tally::LANES[(bits >> (4 * group) & 15) as usize];
            let [a, b, c, d] = *sums;
            *sums = [a + lanes[0] * amount, b + lanes[1] * amount, c + lanes[2] * amount, d + lanes[3] * amount];
        }
    }

    fn of(&self, register: PReg) -> f32 {
        self.sums.as_flattened()[register.index() - self.first]
    }
}

#[derive(Default)]
pub(crate) struct Regions {
    /// How many more segments may be looked at.
    budget: usize,
    /// The frequency of an average block.
    average: f32,
    /// What the bundle's operands cost if it is never in a register.
    memory_cost: f32,
    /// The search was made, and `places` has its result.
    is_split: bool,
    segments: Vec<Segment>,
    /// For each block, the node at its exit, if that is one of the current bundle's.
    exits: Vec<u32>,
    ties: Vec<Tie>,
    places: Vec<Place>,
    /// What a store costs: less than a reload if storing at the definitions would cover many.
    store_cost: f32,
    /// For each node: where it would be with the register in hand; how much it would gain; a node in its group.
    offers: Vec<Place>,
    gains: Vec<f32>,
    parents: Vec<u32>,
    bonds: Vec<Bond>,
    sorted: Vec<Bond>,
}

impl Regions {
    /// `mean_frequency` is how often an instruction runs, on average.
    pub fn start_function(&mut self, body: &Body, mean_frequency: f32) {
        self.average = mean_frequency.min(MOST_MEAN_FREQUENCY);
        self.budget = SEGMENTS_PER_INST * body.insts.len() + SEGMENTS_PER_FUNCTION;
        refill(&mut self.exits, body.blocks.len(), NONE);
    }

    /// Decides on regions for the bundle whose points `plan` has in order, unless the search cannot pay. `barring`
    /// knows the loops that the bundle must go round, if there are any.
    pub fn solve(&mut self, body: &Body, analyses: &Analyses, plan: &Plan, barring: Option<&Pressure>, root: VReg) {
        self.segments.clear();
        self.is_split = false;
        let (mut uses, mut defs, mut def_count) = (0.0, 0.0, 0.0);
        for point in &plan.points {
            let frequency = analyses.flow.frequency(point.block);
            *(if point.is_def { &mut defs } else { &mut uses }) += frequency * point.cost;
            def_count += f32::from(point.is_def);
        }
        self.memory_cost = uses + defs;
        let ranges = analyses.bundles.ranges(&analyses.liveness, root);
        let block_of = |position: u32| analyses.flow.block_of[position as usize / 2] as usize;
        let spanned = |range: &Range| block_of(range.end - 1) - block_of(range.start) + 1;
        let count: usize = ranges.iter().filter(|range| range.start < range.end).map(spanned).sum();
        // The rewriter keeps values in registers along plain paths by itself. To beat that takes repeated use.
        let is_repeated =
            uses > REPEATED_USE * defs || ranges.len() > 1 && plan.points.len() > 2 || count < FEW_SEGMENTS;
        let is_worth = |reloads: f32| reloads * SEGMENTS_PER_RELOAD >= count as f32;
        let shorter = if body.is_constant(root) { 0.0 } else { SHORTER_OPERAND * plan.points.len() as f32 };
        if count < 2 || count > self.budget || !is_repeated || !is_worth((uses + defs) / self.average + shorter) {
            return;
        }
        self.cut(body, analyses, plan, barring, root);
        refill(&mut self.places, 2 * self.segments.len(), None);
        let mut candidates = plan.paid() & plan.registers.classes[body.kind(root).class()];
        for _ in 0..MOST_REGISTERS {
            self.budget = self.budget.saturating_sub(count);
            let Some((register, served, obstacles)) = self.best_register(candidates, plan) else { break };
            if !std::mem::replace(&mut self.is_split, true) {
                // One store at each definition would serve for all the places where the register is taken.
                self.store_cost = ((defs + costs::SIZE * def_count) / obstacles.max(costs::SIZE)).min(STORE);
                self.connect(body, analyses, root);
            } else if !is_worth(served / self.average) {
                break;
            }
            candidates = candidates.without(register);
            if !self.assign(register) {
                break;
            }
        }
    }

    /// Cuts the bundle's life into segments, and finds what is in each.
    fn cut(&mut self, body: &Body, analyses: &Analyses, plan: &Plan, barring: Option<&Pressure>, root: VReg) {
        debug_assert!(plan.points.is_sorted_by_key(|point| point.position));
        for range in analyses.bundles.ranges(&analyses.liveness, root) {
            let mut start = range.start;
            while start < range.end {
                let block = analyses.flow.block_of[start as usize / 2];
                let (head, limit) = body.blocks[block as usize].insts;
                let end = range.end.min(2 * limit);
                let at = |reaches: bool| if reaches { range.vreg } else { VReg::NONE };
                match self.segments.last_mut() {
                    Some(last) if last.block == block && last.end == start => {
                        (last.end, last.vregs[EXIT]) = (end, at(end == 2 * limit));
                    }
                    _ => self.segments.push(Segment {
                        block,
                        start,
                        end,
                        vregs: [at(start == 2 * head), at(end == 2 * limit)],
                        points: (0, 0),
                        frequency: analyses.flow.frequency(block) + costs::SIZE,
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
        let usable = plan.paid() & plan.registers.classes[body.kind(root).class()];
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
            if barring.is_some_and(|pressure| pressure.bars(analyses, segment.block)) {
                (segment.taken, segment.taken_at) = (usable, [usable; 2]);
            }
            let points = &plan.points[first..next];
            if let (Some(first), Some(last)) = (points.first(), points.last()) {
                let (first_end, last_start) = (first.extent().1, last.extent().0);
                segment.taken_near = [occupancy.taken(start, first_end), occupancy.taken(last_start, end)];
                segment.first_cost = if first.is_def { 0.0 } else { first.cost };
                segment.has_def = points.iter().any(|point| point.is_def);
                let is_broken = (usable - occupancy.taken(first_end, last_start)).is_empty();
                segment.inner_cost = if is_broken { RELOAD } else { LATER_OPERAND * (points.len() - 1) as f32 };
            }
        }
    }

    /// Ties each segment's entry to the exits that lead to it.
    fn connect(&mut self, body: &Body, analyses: &Analyses, root: VReg) {
        self.ties.clear();
        for (index, segment) in (0..).zip(&self.segments) {
            if segment.vregs[EXIT] != VReg::NONE {
                self.exits[segment.block as usize] = 2 * index + 1;
            }
        }
        for (index, segment) in (0..).zip(&self.segments).filter(|(_, segment)| segment.vregs[ENTRY] != VReg::NONE) {
            let vreg = segment.vregs[ENTRY];
            let head = &body.insts[segment.start as usize / 2];
            // A definition's link is numbered as its operand is, so this is the parameter's place in the head.
            let parameter = (analyses.liveness.lives[vreg.index()].first.checked_sub(head.operands.0))
                .filter(|&at| at < head.operands.1 - head.operands.0);
            for edge in analyses.flow.edges_into(body, segment.block) {
                let data = &body.edges[edge];
                let source = parameter.map_or(vreg, |at| body.lists[(data.arguments + at) as usize]);
                let factor = if analyses.flow.is_critical(body, edge) { costs::CRITICAL_EDGE_FACTOR } else { 1.0 };
                let frequency = factor * (analyses.flow.edge_frequency(body, edge) + costs::SIZE);
                let from = Some(self.exits[data.from as usize])
                    .filter(|&from| from != NONE && analyses.bundles.root(source) == root);
                self.ties.push(Tie {
                    from: from.unwrap_or(2 * index),
                    to: 2 * index,
                    frequency,
                    is_foreign: from.is_none(),
                });
            }
        }
        self.segments.iter().for_each(|segment| self.exits[segment.block as usize] = NONE);
    }

    /// The register that could serve the most of what is still in memory, how much, and how often it is in the way.
    fn best_register(&self, candidates: RegSet, plan: &Plan) -> Option<(PReg, f32, f32)> {
        let (mut served, mut obstacles) = (Tally::new(candidates), Tally::new(candidates));
        for (segment, places) in self.segments.iter().zip(self.places.chunks_exact(2)) {
            let is_open = |end: usize| segment.vregs[end] != VReg::NONE && places[end].is_none();
            let open = [is_open(ENTRY), is_open(EXIT)];
            if !open[ENTRY] && !open[EXIT] {
                continue;
            }
            obstacles.add(segment.taken & candidates, segment.frequency);
            if segment.points.0 != segment.points.1 {
                let gains = [segment.first_cost, if segment.has_def { STORE } else { KEPT_AFTER_USE }];
                for (end, gain) in gains.into_iter().enumerate() {
                    if open[end] {
                        served.add(candidates - segment.taken_near[end], gain * segment.frequency);
                    }
                }
            }
        }
        let mut best = (0.0, None);
        for register in candidates.iter() {
            let (served, obstacles) = (served.of(register), obstacles.of(register));
            let hinted: f32 = plan.hints.iter().filter(|hint| hint.0 == register).map(|hint| hint.1).sum();
            // What it serves, times the chance of getting there without meeting an obstacle.
            let merit = served * served / (served + obstacles) + HINT_SHARE * hinted.min(served);
            if merit > best.0 {
                best = (merit, Some((register, served, obstacles)));
            }
        }
        best.1
    }

    /// What the last bundle's loads, stores and moves will cost.
    pub fn cost(&self) -> f32 {
        if !self.is_split {
            return self.memory_cost;
        }
        let place = |node: u32| self.places[node as usize];
        let inside = self.segments.iter().zip(self.places.chunks_exact(2));
        let inside =
            inside.map(|(segment, ends)| segment.frequency * segment.cost(ends[ENTRY], ends[EXIT], self.store_cost));
        let edges =
            self.ties.iter().map(|tie| tie.frequency * tie.cost(place(tie.from), place(tie.to), self.store_cost));
        inside.sum::<f32>() + edges.sum::<f32>()
    }

    /// Gives `register` to the nodes that gain from it, wherever they are now. Returns whether any did.
    fn assign(&mut self, register: PReg) -> bool {
        let Regions { segments, ties, places, offers, gains, bonds, store_cost, .. } = self;
        refill(gains, places.len(), 0.0);
        offers.clear();
        bonds.clear();
        for (segment, ends) in segments.iter().zip(places.chunks_exact(2)) {
            let is_open = |end: usize| segment.vregs[end] != VReg::NONE && !segment.taken_at[end].contains(register);
            offers.push(if is_open(ENTRY) { Some(register) } else { ends[ENTRY] });
            offers.push(if is_open(EXIT) { Some(register) } else { ends[EXIT] });
        }
        // Any cost on two nodes is a gain at each of them, and a price for only one to change.
        let mut weigh = |from: usize, to: usize, frequency: f32, [neither, only_from, only_to, both]: [f32; 4]| {
            let price = (only_from + only_to - neither - both) / 2.0;
            gains[from] += frequency * (neither - only_from + price);
            gains[to] += frequency * (neither - only_to + price);
            if price > LEAST_PRICE && from != to {
                bonds.push(Bond { from: from as u32, to: to as u32, price: frequency * price });
            }
        };
        let choices = |from: usize, to: usize| {
            [
                (places[from], places[to]),
                (offers[from], places[to]),
                (places[from], offers[to]),
                (offers[from], offers[to]),
            ]
        };
        for (index, segment) in segments.iter().enumerate() {
            let [a, b, c, d] = choices(2 * index, 2 * index + 1);
            if a != d {
                let cost = |(entry, exit)| segment.cost(entry, exit, *store_cost);
                weigh(2 * index, 2 * index + 1, segment.frequency, [cost(a), cost(b), cost(c), cost(d)]);
            }
        }
        for tie in ties.iter() {
            let [a, b, c, d] = choices(tie.from as usize, tie.to as usize);
            if a != d {
                let cost = |(from, to)| tie.cost(from, to, *store_cost);
                weigh(tie.from as usize, tie.to as usize, tie.frequency, [cost(a), cost(b), cost(c), cost(d)]);
            }
        }
        self.contract();
        let mut any = false;
        for node in 0..self.places.len() {
            let group = self.group(node as u32);
            if self.gains[group] > 0.0 && self.places[node] != self.offers[node] {
                (self.places[node], any) = (Some(register), true);
            }
        }
        any
    }

    /// Joins nodes into groups that take the register together or not at all, by the dearest bonds first.
    fn contract(&mut self) {
        self.parents.clear();
        self.parents.extend(0..self.places.len() as u32);
        self.sort_bonds();
        for at in 0..self.sorted.len() {
            let Bond { from, to, price } = self.sorted[at];
            let (first, second) = (self.group(from), self.group(to));
            if first == second {
                continue;
            }
            let (high, low) = if self.gains[first] > self.gains[second] { (first, second) } else { (second, first) };
            if self.gains[high] > price && self.gains[low] < -price {
                // Each side is sure of itself, so the tie is cut; either would save its price by giving way.
                self.gains[high] -= price;
                self.gains[low] += price;
            } else {
                self.parents[first.max(second)] = first.min(second) as u32;
                self.gains[first.min(second)] = self.gains[first] + self.gains[second];
            }
        }
    }

    /// Puts the bonds in `sorted` by falling price, to within a factor of two.
    fn sort_bonds(&mut self) {
        let exponent = |bond: &Bond| bond.price.to_bits() >> (f32::MANTISSA_DIGITS - 1);
        let top = self.bonds.iter().map(exponent).max().unwrap_or(0);
        let bucket = |bond: &Bond| ((top - exponent(bond)) as usize).min(BUCKETS - 1);
        let mut starts = [0; BUCKETS];
        self.bonds.iter().for_each(|bond| starts[bucket(bond)] += 1);
        let mut total = 0;
        starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
        self.sorted.clone_from(&self.bonds);
        for bond in &self.bonds {
            self.sorted[starts[bucket(bond)] as usize] = *bond;
            starts[bucket(bond)] += 1u32;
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
    pub fn apply(&mut self, body: &mut Body, plan: &mut Plan, root: VReg) {
        let (mut done, mut hottest) = (0, 0.0);
        for (segment, places) in self.segments.iter().zip(self.places.chunks_exact(2)) {
            let (mut first, mut after) = (segment.points.0 as usize, segment.points.1 as usize);
            let is_free = |plan: &Plan, start, end, register| !plan.occupancy.taken(start, end).contains(register);
            let is_whole = places[ENTRY] == places[EXIT]
                && places[ENTRY].is_some_and(|register| !segment.taken.contains(register));
            // The entry's register serves operands until something takes it, and the exit's does so backwards. Runs
            // serve those in between.
            let (mut head_end, mut tail_start) = (segment.start + 1, segment.start.max(segment.end - 2));
            if let Some(register) = places[ENTRY] {
                while first < after
                    && let reach = plan.points[first].extent().1
                    && is_free(plan, head_end, reach, register)
                {
                    body.operands[plan.points[first].operand as usize].wish = Some(register);
                    (head_end, first) = (head_end.max(reach), first + 1);
                }
                plan.add_boundary(segment.block, ENTRY, segment.vregs[ENTRY], register);
            }
            if let Some(register) = places[EXIT] {
                while first < after
                    && let start = plan.points[after - 1].extent().0
                    && is_free(plan, start, tail_start, register)
                {
                    body.operands[plan.points[after - 1].operand as usize].wish = Some(register);
                    (tail_start, after) = (tail_start.min(start), after - 1);
                }
                if !is_whole {
                    plan.add_boundary(segment.block, EXIT, segment.vregs[EXIT], register);
                }
            }
            // A value that only changes registers needs the old one until it moves.
            if is_whole
                || first == after
                    && places[EXIT].is_some()
                    && places[ENTRY].is_some_and(|register| is_free(plan, head_end, tail_start, register))
            {
                head_end = head_end.max(tail_start);
            }
            places[ENTRY].inspect(|&register| plan.take(segment.start, head_end, register));
            places[EXIT].inspect(|&register| plan.take(tail_start, segment.end, register));
            if segment.frequency > hottest && places[ENTRY].or(places[EXIT]).is_some() {
                (hottest, plan.homes[root.index()]) = (segment.frequency, places[ENTRY].or(places[EXIT]));
            }
            plan.place_runs(body, first..after);
            done = segment.points.1 as usize;
        }
        plan.place_runs(body, done..plan.points.len());
    }
}

impl Segment {
    /// What one pass through the segment costs, with the value in these places at its entry and exit.
    #[inline(always)]
    fn cost(&self, entry: Place, exit: Place, store: f32) -> f32 {
        let is_clear = |place: Place, taken: RegSet| place.is_some_and(|register| !taken.contains(register));
        let reaches_exit = is_clear(entry, self.taken);
        if entry == exit && reaches_exit {
            return 0.0;
        }
        let leaving = if entry.is_some() { store } else { 0.0 };
        if self.points.0 == self.points.1 {
            return match exit {
                Some(_) if reaches_exit || entry.is_some() && is_clear(exit, self.taken) => MOVE,
                Some(_) => leaving + RELOAD,
                None if self.vregs[EXIT] == VReg::NONE => 0.0,
                None => leaving,
            };
        }
        let arrives = is_clear(entry, self.taken_near[ENTRY]);
        let head = if arrives { 0.0 } else { leaving + self.first_cost };
        let unsaved = if self.has_def || arrives { store } else { 0.0 };
        let tail = match exit {
            _ if self.vregs[EXIT] == VReg::NONE => 0.0,
            Some(_) if is_clear(exit, self.taken_near[EXIT]) => {
                if arrives && entry != exit {
                    MOVE
                } else {
                    0.0
                }
            }
            Some(_) => unsaved + RELOAD,
            None => unsaved,
        };
        head + tail + if reaches_exit { 0.0 } else { self.inner_cost }
    }
}
