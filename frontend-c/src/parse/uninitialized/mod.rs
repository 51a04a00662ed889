//! Reads of variables that have no value yet.
//!
//! A false alarm breaks a build under `-Werror`, so only two things are reported: a read that no path assigns before,
//! and a branch, taken where the variable is surely unassigned, from which every path comes to a read before an
//! assignment. `if (c) x = 1; ... if (c) use(x);` is neither. Anything but a plain read counts as an assignment.
//!
//! [`graph`] reduces a function to these events, and the variables then flow through it, 64 at a time. Past a budget,
//! nothing more is reported.

mod graph;

use super::{Parser, warnings};
use crate::ast::{Definition, GlobalId};
use crate::source::Position;
use graph::{Action, Event, Graph};

/// How many steps the analysis may take for each block, edge and event.
const STEPS_EACH: usize = 64;
/// What even a small function may take.
const FEWEST_STEPS: usize = 1 << 16;

/// For 64 variables, whether some path here has assigned each, and whether some has not. No path leads where both are 0.
#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    assigned: u64,
    unassigned: u64,
}

impl State {
    fn after(self, event: &Event, group: usize) -> Self {
        let bit = if event.variable / 64 == group { 1 << (event.variable % 64) } else { 0 };
        let Self { assigned, unassigned } = self;
        match event.action {
            _ if self == Self::default() => self,
            Action::Declare => Self { assigned: assigned & !bit, unassigned: unassigned | bit },
            Action::Assign => Self { assigned: assigned | bit, unassigned: unassigned & !bit },
            Action::AssignAll => Self { assigned: u64::MAX, unassigned: 0 },
            Action::Read(_) => self,
        }
    }
}

struct Finding {
    variable: usize,
    read: Position,
    /// The branch that leads to it, unless every path does.
    branch: Option<Position>,
}

struct Analysis<'a> {
    graph: &'a Graph,
    steps_left: usize,
    /// The group of 64 variables, and their state at the end of each block.
    group: usize,
    exits: Vec<State>,
    findings: Vec<Finding>,
}

impl Analysis<'_> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }

    fn entry(&self, block: usize) -> State {
        let start = State { assigned: 0, unassigned: if block == Graph::ENTRY { u64::MAX } else { 0 } };
        self.graph.blocks[block]
            .predecessors
            .iter()
            .map(|&from| self.exits[from])
            .fold(start, |a, b| State { assigned: a.assigned | b.assigned, unassigned: a.unassigned | b.unassigned })
    }

    fn solve(&mut self) -> Option<()> {
        let graph = self.graph;
        self.exits.fill(State::default());
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            self.spend(graph.size)?;
            for &block in &graph.order {
                let exit = graph.events(block).iter().fold(self.entry(block), |it, event| it.after(event, self.group));
                has_changed |= std::mem::replace(&mut self.exits[block], exit) != exit;
            }
        }
        Some(())
    }

    /// Finds at most one fault for each variable of the group.
    fn inspect(&mut self) -> Option<()> {
        let (graph, mut reported) = (self.graph, 0);
        for &block in &graph.order {
            let mut state = self.entry(block);
            for event in graph.events(block) {
                state = state.after(event, self.group);
                let &Event { action: Action::Read(read), variable } = event else { continue };
                let bit = 1 << (variable % 64);
                if variable / 64 != self.group || state.unassigned & bit & !reported == 0 {
                    continue;
                }
                let is_certain = state.assigned & bit == 0;
                let branch = if is_certain { None } else { self.fatal_branch(block, bit)? };
                if is_certain || branch.is_some() {
                    self.findings.push(Finding { variable, read, branch });
                    reported |= bit;
                }
            }
        }
        Some(())
    }

    /// Walks back from a read over the blocks that cannot avoid it, to a branch that enters them with no value.
    fn fatal_branch(&mut self, read: usize, bit: u64) -> Option<Option<Position>> {
        let (graph, mut doomed) = (self.graph, vec![read]);
        // For each block, how many of its edges go to a doomed one.
        let mut doomed_edges = hashbrown::HashMap::<usize, usize>::new();
        let mut candidates = Vec::new();
        while let Some(block) = doomed.pop() {
            self.spend(graph.blocks[block].predecessors.len())?;
            for &from in &graph.blocks[block].predecessors {
                if from == read || self.exits[from].unassigned & bit == 0 {
                    continue;
                }
                let count = doomed_edges.entry(from).or_default();
                *count += 1;
                if *count == graph.blocks[from].successors {
                    doomed.push(from);
                }
                if self.exits[from].assigned & bit == 0 {
                    candidates.extend(graph.blocks[block].way_in.map(|position| (from, position)));
                }
            }
        }
        let can_avoid = |from: &usize| doomed_edges[from] < graph.blocks[*from].successors;
        Some(candidates.into_iter().find(|(from, _)| can_avoid(from)).map(|(_, position)| position))
    }
}

fn analyse(graph: &Graph) -> Vec<Finding> {
    let (exits, steps_left) = (vec![State::default(); graph.blocks.len()], FEWEST_STEPS + STEPS_EACH * graph.size);
    let mut analysis = Analysis { graph, steps_left, group: 0, exits, findings: Vec::new() };
    for group in 0..graph.variables.len().div_ceil(64) {
        analysis.group = group;
        if analysis.solve().and_then(|()| analysis.inspect()).is_none() {
            break;
        }
    }
    analysis.findings
}

impl Parser<'_> {
    pub(super) fn warn_of_uninitialized_reads(&mut self, global: GlobalId) {
        let Definition::Function(function) = &self.unit[global].definition else { return };
        // After `longjmp`, control comes by a path that the graph does not have.
        if !self.function.may_read_uninitialized || function.calls_returns_twice || self.source.has_errors() {
            return;
        }
        let kinds = [warnings::UNINITIALIZED, warnings::SOMETIMES_UNINITIALIZED];
        if !self.source.with_session(|session| kinds.into_iter().any(|kind| session.diagnostics.is_enabled(kind))) {
            return;
        }
        let graph = Graph::of(&self.unit, function);
        for Finding { variable, read, branch } in analyse(&graph) {
            let local = &self.unit[graph.variables[variable]];
            let (name, declared) = (local.name.map(|name| self.text(name)).unwrap_or_default(), local.position);
            self.source.with_session(|session| {
                let warning = match branch {
                    None => session.warn(kinds[0], read, format!("'{name}' is uninitialized when it is read here")),
                    Some(branch) => session
                        .warn(kinds[1], branch, format!("'{name}' is read uninitialized after one outcome of this"))
                        .note(read, "it is read here"),
                };
                warning.note(declared, "it is declared here");
            });
        }
    }
}
