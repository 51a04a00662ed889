//! Proves which registers and slots hold which values, on every path to each node.
//!
//! A value counts wherever its bits still are, live or not. Forgetting a fact is always safe, which bounds the work.

use super::trace::{Edge, Step, Trace};
use crate::table::span;
use crate::{Location, PartlySaved, VReg};
use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;

/// A node that is visited this often starts with no facts from then on.
const MOST_VISITS: u8 = 24;

/// A place holds the low bytes of a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fact {
    pub vreg: VReg,
    pub location: Location,
    pub bytes: u32,
    /// The point in hand destroys it.
    pub is_doomed: bool,
}

impl Fact {
    /// Among those of one value, slots come first, since a value stays there longest.
    fn key(&self) -> (VReg, bool, u32) {
        match self.location {
            Location::Slot(offset) => (self.vreg, false, offset),
            Location::Reg(register) => (self.vreg, true, register.index() as u32),
        }
    }

    fn is_destroyed_by(&self, step: Step, partly_saved: PartlySaved) -> bool {
        match (step, self.location) {
            (Step::Overwrite(Location::Slot(start), bytes), Location::Slot(own)) => {
                own < start + bytes && start < own + self.bytes
            }
            (Step::Overwrite(location, _), own) => location == own,
            (Step::Destroy(registers), Location::Reg(own)) => registers.contains(own),
            (Step::Call, Location::Reg(own)) => partly_saved.registers.contains(own) && self.bytes > partly_saved.bytes,
            (Step::Forget(vreg), _) => vreg == self.vreg,
            (Step::ForgetAll, _) => true,
            _ => false,
        }
    }
}

/// What holds at one place in the code, sorted.
#[derive(Clone, Default)]
pub(super) struct Facts(Vec<Fact>);

impl Facts {
    pub fn of(&self, vreg: VReg) -> impl Iterator<Item = &Fact> + Clone {
        self.0[self.0.partition_point(|fact| fact.vreg < vreg)..].iter().take_while(move |fact| fact.vreg == vreg)
    }

    /// Keeps what `other` has too, and says whether that is less.
    fn meet(&mut self, other: &Facts) -> bool {
        let (mut others, mut is_less) = (other.0.iter().peekable(), false);
        self.0.retain_mut(|fact| {
            while others.next_if(|other| other.key() < fact.key()).is_some() {}
            let bytes = others.next_if(|other| other.key() == fact.key()).map_or(0, |other| other.bytes);
            is_less |= bytes < fact.bytes;
            fact.bytes = fact.bytes.min(bytes);
            bytes > 0
        });
        is_less
    }
}

pub(super) struct Prover<'a> {
    trace: &'a Trace,
    partly_saved: PartlySaved,
    /// The values that variables are made of, and the arguments that those come from.
    wanted: HashSet<VReg>,
    /// What point 0 defines besides its operands.
    arguments: &'a [Fact],
    most_facts: usize,
    made: Vec<Fact>,
}

impl<'a> Prover<'a> {
    pub fn new(
        trace: &'a Trace,
        partly_saved: PartlySaved,
        (mut pending, arguments): (Vec<VReg>, &'a [Fact]),
        most_facts: usize,
    ) -> Self {
        let (mut sources, mut wanted) = (HashMap::<VReg, Vec<VReg>>::new(), HashSet::new());
        trace.passed.iter().for_each(|&(parameter, argument)| sources.entry(parameter).or_default().push(argument));
        while let Some(vreg) = pending.pop() {
            wanted.insert(vreg);
            pending.extend(sources.remove(&vreg).into_iter().flatten());
        }
        Self { trace, partly_saved, wanted, arguments, most_facts, made: Vec::new() }
    }

    /// What holds at the start of each node that is reached.
    pub fn solve(&mut self) -> Vec<Option<Facts>> {
        let nodes = &self.trace.nodes;
        let (mut starts, mut visits) = (vec![None::<Facts>; nodes.len()], vec![0u8; nodes.len()]);
        starts[0] = Some(Facts::default());
        // Nodes were made in an order in which most edges lead forward.
        let mut pending = BTreeSet::from([(nodes[0].points.0, nodes[0].edges.0, 0)]);
        while let Some((.., node)) = pending.pop_first() {
            let start = starts[node].as_mut().expect("a pending node has been reached");
            visits[node] = visits[node].saturating_add(1);
            if visits[node] >= MOST_VISITS {
                start.0.clear();
            }
            let mut facts = start.clone();
            for point in span(nodes[node].points) {
                self.doom(&mut facts, point);
                self.complete(&mut facts, point);
            }
            for &edge in &self.trace.edges[span(nodes[node].edges)] {
                let (target, arriving) = (edge.target as usize, self.follow(&facts, edge));
                let is_new = match &mut starts[target] {
                    Some(known) => known.meet(arriving.as_ref().unwrap_or(&facts)),
                    unknown => unknown.replace(arriving.unwrap_or_else(|| facts.clone())).is_none(),
                };
                pending.extend(is_new.then_some((nodes[target].points.0, nodes[target].edges.0, target)));
            }
        }
        starts
    }

    /// Marks what a point destroys.
    pub fn doom(&self, facts: &mut Facts, point: usize) {
        let steps = self.trace.steps_of(point);
        for fact in &mut facts.0 {
            fact.is_doomed = steps.iter().any(|&step| fact.is_destroyed_by(step, self.partly_saved));
        }
    }

    /// Goes on to after a point whose facts are marked.
    pub fn complete(&mut self, facts: &mut Facts, point: usize) {
        for &step in self.trace.steps_of(point) {
            match step {
                Step::Hold(vreg, location, bytes) if self.wanted.contains(&vreg) => {
                    self.made.push(Fact { vreg, location, bytes, is_doomed: false });
                }
                Step::Copy { to, from, bytes } => {
                    let copied = facts.0.iter().filter(|fact| fact.location == from);
                    self.made.extend(copied.map(|&fact| Fact { location: to, bytes: fact.bytes.min(bytes), ..fact }));
                }
                _ => {}
            }
        }
        if point == 0 {
            self.made.extend(self.arguments);
        }
        facts.0.retain(|fact| !fact.is_doomed);
        self.add_made(facts);
    }

    /// The facts beyond an edge, if they differ.
    fn follow(&mut self, facts: &Facts, edge: Edge) -> Option<Facts> {
        let passed = self.trace.passed[span(edge.passed)].iter().filter(|it| self.wanted.contains(&it.0));
        let mut parameters = Vec::new();
        for &(parameter, argument) in passed {
            self.made.extend(facts.of(argument).map(|&fact| Fact { vreg: parameter, ..fact }));
            parameters.push(parameter);
        }
        parameters.first()?;
        parameters.sort_unstable();
        let others = facts.0.iter().filter(|fact| parameters.binary_search(&fact.vreg).is_err());
        let mut beyond = Facts(others.copied().collect());
        self.add_made(&mut beyond);
        Some(beyond)
    }

    fn add_made(&mut self, facts: &mut Facts) {
        for fact in self.made.drain(..) {
            match facts.0.binary_search_by_key(&fact.key(), Fact::key) {
                Err(index) if facts.0.len() < self.most_facts => facts.0.insert(index, fact),
                _ => {}
            }
        }
    }
}
