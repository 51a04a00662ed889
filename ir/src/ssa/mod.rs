//! Turns reads and writes of variables into SSA. The builder's variables and slot promotion both use it.
//!
//! Variables are handled one at a time, in time that depends on their own accesses and not on the function's size.
//! The iterated dominance frontier comes from a range-minimum tree over the join edges, because stored frontiers
//! are quadratic on some graphs. A block gets a parameter only once a read is found to need it, so the form is
//! pruned without computing liveness, which is quadratic with many long-lived variables. Frontiers are quadratic in
//! turn where many short-lived variables lie along a ladder of joins, so past a budget the two searches take turns.
//!
//! The form itself is quadratic where many variables meet on many edges. Past a [`Budget`], they stay in [`memory`].

mod memory;

pub(crate) use memory::insert_before;

use crate::budget::{Budget, MOVE};
use crate::{Assignment, Block, Cfg, Dominators, Function, HandleMap, Type, Value};

const NONE: u32 = u32::MAX;
/// The edges that a search for a variable's joins may look at before the other search gets a turn.
const FIRST_TURN: usize = 128;

#[derive(Clone, Copy)]
struct Event {
    variable: u32,
    block: Block,
    value: Value,
    is_write: bool,
}

/// A block where the variable being handled is written, or where its values may meet.
#[derive(Clone, Copy)]
struct Point {
    block: Block,
    written: Option<Value>,
    is_join: bool,
    parameter: Option<Value>,
}

/// Collects accesses, then rewrites a function. Using it again reuses the memory.
#[derive(Clone, Default)]
pub struct SsaBuilder {
    types: Vec<Type>,
    events: Vec<Event>,
    /// Each event's block's number in the dominator tree and its index, packed for sorting, variable by variable.
    sorted: Vec<u64>,
    /// Where each variable's events end in `sorted`.
    ends: Vec<u32>,
    frontiers: Frontiers,
    points: Vec<Point>,
    point_of: HandleMap<Block, u32>,
    /// From each number in the dominator tree's preorder on, the nearest point that dominates.
    timeline: Vec<(u32, u32)>,
    enclosing: Vec<u32>,
    /// Reads that no write in their own block precedes.
    exposed: Vec<(Block, Value)>,
    /// The blocks at whose start the variable is live, while they are searched for.
    live: Vec<Block>,
    is_live: HandleMap<Block, bool>,
    /// Each new parameter, with where its arguments start in `arguments`.
    parameters: Vec<(Block, Value, u32)>,
    arguments: Vec<Value>,
    list: Vec<Value>,
    budget: Budget,
    in_memory: memory::InMemory,
    /// The parameters that were made, if they are wanted.
    joins: Option<Vec<Assignment>>,
}

impl SsaBuilder {
    /// A new variable. It is zero until written.
    pub fn add_variable(&mut self, ty: Type) -> u32 {
        self.types.push(ty);
        self.types.len() as u32 - 1
    }

    /// Notes a write. The accesses of one block must be noted in their order.
    #[inline]
    pub fn write(&mut self, variable: u32, block: Block, value: Value) {
        self.events.push(Event { variable, block, value, is_write: true });
    }

    /// Notes a read. `value`, a placeholder or the result of a removed instruction, will be replaced by what it reads.
    #[inline]
    pub fn read(&mut self, variable: u32, block: Block, value: Value) {
        self.events.push(Event { variable, block, value, is_write: false });
    }

    pub(crate) fn variable_count(&self) -> usize {
        self.types.len()
    }

    /// The variable and the value of each access so far, and whether it is a write.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = (u32, Value, bool)> {
        self.events.iter().map(|event| (event.variable, event.value, event.is_write))
    }

    /// Has the next `finish` keep the parameters that it makes, for [`SsaBuilder::take_joins`].
    pub fn keep_joins(&mut self) {
        self.joins = Some(Vec::new());
    }

    /// Each parameter that was made since then, as an assignment to its variable.
    pub fn take_joins(&mut self) -> Vec<Assignment> {
        self.joins.take().unwrap_or_default()
    }

    /// Forgets all variables and accesses.
    pub fn clear(&mut self) {
        self.types.clear();
        self.events.clear();
    }

    /// Replaces every read in a reachable block, adds block parameters and their arguments, resolves the function's
    /// aliases, and clears itself.
    pub fn finish(&mut self, function: &mut Function, cfg: &Cfg, dominators: &Dominators) {
        self.finish_within_budget(function, cfg, dominators, &|_| false);
    }

    /// As [`SsaBuilder::finish`], but where the parameters would grow faster than the function, a variable that
    /// `may_be_in_memory` gets a slot instead. Gives those variables and their addresses. No call may return twice.
    pub fn finish_within_budget(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        dominators: &Dominators,
        may_be_in_memory: &dyn Fn(u32) -> bool,
    ) -> Vec<(u32, Value)> {
        self.group_by_variable(cfg, dominators);
        self.budget = Budget::new(function);
        self.frontiers.is_built = false;
        self.point_of.reset(cfg.block_count(), NONE);
        let (mut sorted, mut start) = (std::mem::take(&mut self.sorted), 0);
        for variable in 0..self.ends.len() {
            let end = self.ends[variable] as usize;
            let accesses = &mut sorted[std::mem::replace(&mut start, end)..end];
            if !accesses.is_empty() {
                accesses.sort_unstable();
                let old_parameters = self.parameters.len();
                self.convert_variable(accesses, function, (cfg, dominators), may_be_in_memory);
                if let Some(joins) = &mut self.joins {
                    joins.extend(self.parameters[old_parameters..].iter().map(|&(block, parameter, _)| Assignment {
                        variable: variable as u32,
                        block,
                        after: None,
                        value: Some(parameter),
                    }));
                }
            }
        }
        self.sorted = sorted;
        self.attach_parameters(function, cfg);
        let in_memory = self.in_memory.finish(function);
        function.resolve_aliases();
        self.clear();
        in_memory
    }

    /// A counting sort of the events that can be reached.
    fn group_by_variable(&mut self, cfg: &Cfg, dominators: &Dominators) {
        self.events.retain(|event| cfg.is_reachable(event.block));
        self.ends.clear();
        self.ends.resize(self.types.len(), 0);
        self.events.iter().for_each(|event| self.ends[event.variable as usize] += 1);
        self.ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        self.sorted.resize(self.events.len(), 0);
        for (index, event) in self.events.iter().enumerate() {
            let end = &mut self.ends[event.variable as usize];
            self.sorted[*end as usize] = (dominators.subtree(event.block).start as u64) << 32 | index as u64;
            *end += 1;
        }
    }

    fn convert_variable(
        &mut self,
        accesses: &[u64],
        function: &mut Function,
        (cfg, dominators): (&Cfg, &Dominators),
        may_be_in_memory: &dyn Fn(u32) -> bool,
    ) {
        let event = |key: u64| self.events[key as u32 as usize];
        let (first, last) = (event(accesses[0]), event(accesses[accesses.len() - 1]));
        self.resolve_within_blocks(accesses, function);
        // A write that dominates every access hides whatever meets outside its subtree.
        let is_scoped = first.is_write && dominators.dominates(first.block, last.block);
        if let (true, &[Point { written: Some(only), .. }]) = (is_scoped, &self.points[..]) {
            self.exposed.drain(..).for_each(|(_, read)| replace_read(function, read, only));
        } else if !self.exposed.is_empty() {
            let least_depth = if is_scoped { dominators.depth(first.block) + 1 } else { 0 };
            let (ty, mut unlimited) = (self.types[first.variable as usize], Budget::UNLIMITED);
            let mut limited = self.budget;
            limited.start(accesses.len());
            let budget = if may_be_in_memory(first.variable) { &mut limited } else { &mut unlimited };
            if !(self.search(function, (cfg, dominators), least_depth, accesses.len(), budget)
                && self.resolve_across_blocks(ty, function, (cfg, dominators), budget))
            {
                let writes = self.points.iter().filter_map(|point| Some((point.block, point.written?)));
                self.in_memory.add(function, (first.variable, ty), self.exposed.drain(..), writes);
            }
            self.budget = limited;
        }
        for point in self.points.drain(..) {
            self.point_of[point.block] = NONE;
        }
    }

    /// Marks the blocks where the variable's values may meet. False if the budget runs out.
    fn search(
        &mut self,
        function: &Function,
        (cfg, dominators): (&Cfg, &Dominators),
        least_depth: u32,
        accesses: usize,
        budget: &mut Budget,
    ) -> bool {
        let (writes, mut turn) = (self.points.len(), FIRST_TURN + 8 * accesses);
        while !self.find_joins(function, dominators, least_depth, turn) {
            self.forget_joins(writes);
            if self.find_live_joins(cfg, turn) {
                break;
            }
            // What the next turn takes is within a constant factor of this.
            if !budget.spend(2 * turn) {
                return false;
            }
            turn *= 4;
        }
        self.build_timeline(dominators);
        true
    }

    fn resolve_within_blocks(&mut self, accesses: &[u64], function: &mut Function) {
        for &key in accesses {
            let Event { block, value, is_write, .. } = self.events[key as u32 as usize];
            match (self.points.last_mut().filter(|point| point.block == block), is_write) {
                (Some(point), true) => point.written = Some(value),
                (Some(&mut Point { written: Some(written), .. }), false) => function.replace(value, written),
                (_, false) => self.exposed.push((block, value)),
                (None, true) => {
                    self.point_of[block] = self.points.len() as u32;
                    self.points.push(Point { block, written: Some(value), is_join: false, parameter: None });
                }
            }
        }
    }

    /// Marks the iterated dominance frontier of the writes, as far as it is at least `least_depth` deep. False if
    /// `budget` edges are not enough.
    fn find_joins(&mut self, function: &Function, dominators: &Dominators, least_depth: u32, budget: usize) -> bool {
        let mut next = 0;
        self.frontiers.budget = budget;
        while let Some(&Point { block, .. }) = self.points.get(next) {
            next += 1;
            if dominators.depth(block) < least_depth.max(1) {
                continue;
            }
            self.frontiers.take(function, dominators, block, |join| {
                if dominators.depth(join) >= least_depth {
                    mark_join(&mut self.points, &mut self.point_of, join);
                }
            });
        }
        self.frontiers.restore();
        self.frontiers.budget > 0
    }

    /// Keeps only the first `writes` points, as they were.
    fn forget_joins(&mut self, writes: usize) {
        self.points.drain(writes..).for_each(|point| self.point_of[point.block] = NONE);
        self.points.iter_mut().for_each(|point| point.is_join = false);
    }

    /// Marks every block where paths meet while the variable is live, which is more than is needed. False, with
    /// nothing marked, if `budget` edges are not enough.
    fn find_live_joins(&mut self, cfg: &Cfg, mut budget: usize) -> bool {
        self.is_live.grow(cfg.block_count(), false);
        let Self { live, is_live, .. } = self;
        let mut add = |block: Block, live: &mut Vec<Block>| {
            if !std::mem::replace(&mut is_live[block], true) {
                live.push(block);
            }
        };
        self.exposed.iter().for_each(|&(block, _)| add(block, live));
        let mut next = 0;
        while let Some(predecessors) = live.get(next).map(|&block| cfg.predecessors(block))
            && let Some(left) = budget.checked_sub(predecessors.len())
        {
            (next, budget) = (next + 1, left);
            predecessors.iter().filter(|edge| self.point_of[edge.block] == NONE).for_each(|edge| add(edge.block, live));
        }
        let is_complete = next == live.len();
        for block in live.drain(..) {
            is_live[block] = false;
            if is_complete && cfg.predecessors(block).len() > 1 {
                mark_join(&mut self.points, &mut self.point_of, block);
            }
        }
        is_complete
    }

    fn build_timeline(&mut self, dominators: &Dominators) {
        self.points.sort_by_key(|point| dominators.subtree(point.block).start);
        self.timeline.clear();
        self.timeline.push((0, NONE));
        for index in 0..=self.points.len() {
            let start = self.points.get(index).map_or(usize::MAX, |point| dominators.subtree(point.block).start);
            while let Some(&open) = self.enclosing.last() {
                let end = dominators.subtree(self.points[open as usize].block).end;
                if end > start {
                    break;
                }
                self.enclosing.pop();
                self.timeline.push((end as u32, self.enclosing.last().copied().unwrap_or(NONE)));
            }
            if let Some(point) = self.points.get(index) {
                self.point_of[point.block] = index as u32;
                self.enclosing.push(index as u32);
                self.timeline.push((start as u32, index as u32));
            }
        }
    }

    /// False, with no read replaced, if the budget runs out.
    fn resolve_across_blocks(
        &mut self,
        ty: Type,
        function: &mut Function,
        (cfg, dominators): (&Cfg, &Dominators),
        budget: &mut Budget,
    ) -> bool {
        let (old_parameters, old_arguments) = (self.parameters.len(), self.arguments.len());
        self.list.clear();
        for index in (0..self.exposed.len()).rev() {
            let block = self.exposed[index].0;
            let point = self.point_of[block];
            let value = match dominators.parent(block) {
                _ if point != NONE && self.points[point as usize].is_join => self.parameter(point, ty, function),
                Some(parent) => self.value_at_exit(parent, ty, function, dominators),
                None => function.constant(ty, 0),
            };
            self.list.push(value);
        }
        let mut next_parameter = old_parameters;
        while let Some(&(block, ..)) = self.parameters.get(next_parameter) {
            if !budget.spend(MOVE * cfg.predecessors(block).len()) {
                self.parameters.truncate(old_parameters);
                self.arguments.truncate(old_arguments);
                return false;
            }
            self.parameters[next_parameter].2 = self.arguments.len() as u32;
            next_parameter += 1;
            for predecessor in cfg.predecessors(block) {
                let argument = self.value_at_exit(predecessor.block, ty, function, dominators);
                self.arguments.push(argument);
            }
        }
        self.exposed
            .drain(..)
            .rev()
            .zip(&self.list)
            .for_each(|((_, read), &value)| replace_read(function, read, value));
        true
    }

    fn value_at_exit(&mut self, block: Block, ty: Type, function: &mut Function, dominators: &Dominators) -> Value {
        let number = dominators.subtree(block).start as u32;
        match self.timeline[self.timeline.partition_point(|&(start, _)| start <= number) - 1].1 {
            NONE => function.constant(ty, 0),
            point => self.points[point as usize].written.unwrap_or_else(|| self.parameter(point, ty, function)),
        }
    }

    fn parameter(&mut self, point: u32, ty: Type, function: &mut Function) -> Value {
        let point = &mut self.points[point as usize];
        *point.parameter.get_or_insert_with(|| {
            let parameter = function.placeholder(ty);
            self.parameters.push((point.block, parameter, 0));
            parameter
        })
    }

    /// Adds all of a block's parameters at once, since each addition copies the lists.
    fn attach_parameters(&mut self, function: &mut Function, cfg: &Cfg) {
        self.parameters.sort_unstable();
        for group in self.parameters.chunk_by(|a, b| a.0 == b.0) {
            let block = group[0].0;
            self.list.clear();
            self.list.extend(group.iter().map(|&(_, parameter, _)| parameter));
            function.attach_parameters(block, &self.list);
            for (index, predecessor) in cfg.predecessors(block).iter().enumerate() {
                self.list.clear();
                self.list.extend(group.iter().map(|&(.., start)| self.arguments[start as usize + index]));
                function.append_edge_arguments(predecessor.block, predecessor.edge as usize, &self.list);
            }
        }
        self.parameters.clear();
        self.arguments.clear();
    }
}

/// Only a program that uses a read before making it can close a cycle. The builder then reports it.
fn replace_read(function: &mut Function, read: Value, value: Value) {
    if function.resolve(value) != read {
        function.replace(read, value);
    }
}

fn mark_join(points: &mut Vec<Point>, point_of: &mut HandleMap<Block, u32>, block: Block) {
    if point_of[block] == NONE {
        point_of[block] = points.len() as u32;
        points.push(Point { block, written: None, is_join: false, parameter: None });
    }
    points[point_of[block] as usize].is_join = true;
}

/// The edges that are not in the dominator tree, ordered by their source's number in it. A block's frontier is the
/// targets of those that leave its subtree for a block no deeper than itself. Of several to one target only the first
/// counts, or many exits to one block would be quadratic.
#[derive(Clone, Default)]
struct Frontiers {
    is_built: bool,
    targets: Vec<Block>,
    /// For each number in the dominator tree, the index of its first edge.
    starts: Vec<u32>,
    /// A binary tree whose other nodes are the least of their children, and whose leaves are how deep a block must be
    /// for the edge to count: as deep as its target, and below all that also dominate the last edge to that target.
    depths: Vec<u32>,
    overwritten: Vec<(u32, u32)>,
    /// While building: the numbers of the block's dominators, and of the last source of an edge to each block.
    ancestors: Vec<u32>,
    last_source: HandleMap<Block, u32>,
    /// How many more edges may be reported.
    budget: usize,
}

impl Frontiers {
    fn build(&mut self, function: &Function, dominators: &Dominators) {
        self.targets.clear();
        self.starts.clear();
        self.depths.clear();
        self.last_source.reset(function.block_count(), NONE);
        for (number, &block) in (0..).zip(dominators.preorder()) {
            self.starts.push(self.targets.len() as u32);
            self.ancestors.truncate(dominators.depth(block) as usize);
            self.ancestors.push(number);
            let targets = function.edges(block).iter().map(|edge| edge.target);
            for target in targets.filter(|&target| dominators.parent(target) != Some(block)) {
                self.targets.push(target);
                self.depths.push(match std::mem::replace(&mut self.last_source[target], number) {
                    NONE => dominators.depth(target),
                    earlier => self.ancestors.partition_point(|&ancestor| ancestor <= earlier) as u32,
                });
            }
        }
        let leaves = self.targets.len();
        self.starts.push(leaves as u32);
        self.depths.extend_from_within(..);
        for node in (1..leaves).rev() {
            self.depths[node] = self.depths[2 * node].min(self.depths[2 * node + 1]);
        }
        self.is_built = true;
    }

    /// Reports the frontier of `block`, less the edges reported since the last `restore`.
    fn take(&mut self, function: &Function, dominators: &Dominators, block: Block, mut report: impl FnMut(Block)) {
        if !self.is_built {
            self.build(function, dominators);
        }
        let (subtree, depth, leaves) = (dominators.subtree(block), dominators.depth(block), self.targets.len());
        let (mut low, mut high) =
            (self.starts[subtree.start] as usize + leaves, self.starts[subtree.end] as usize + leaves);
        while low < high {
            if low % 2 == 1 {
                self.take_below(low, depth, &mut report);
            }
            if high % 2 == 1 {
                self.take_below(high - 1, depth, &mut report);
            }
            (low, high) = (low.div_ceil(2), high / 2);
        }
    }

    /// Nodes above `node` are left too low, which only makes a later search look here once more.
    fn take_below(&mut self, node: usize, depth: u32, report: &mut impl FnMut(Block)) {
        if self.depths[node] > depth || self.budget == 0 {
            return;
        }
        self.overwritten.push((node as u32, self.depths[node]));
        if let Some(leaf) = node.checked_sub(self.targets.len()) {
            report(self.targets[leaf]);
            self.budget -= 1;
            self.depths[node] = NONE;
        } else {
            self.take_below(2 * node, depth, report);
            self.take_below(2 * node + 1, depth, report);
            self.depths[node] = self.depths[2 * node].min(self.depths[2 * node + 1]);
        }
    }

    fn restore(&mut self) {
        while let Some((node, depth)) = self.overwritten.pop() {
            self.depths[node as usize] = depth;
        }
    }
}
