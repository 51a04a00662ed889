//! Keeps one copy of the code that several nodes end in, where that costs no time that matters.
//!
//! Nodes are taken in postorder, so their successors have been merged already, and are looked up by those successors and
//! their last ops. Two that end alike both jump to one node for that end. One that has nothing else left is bypassed,
//! which may make its predecessors end alike in turn. Cleanups and error paths shrink most.
//!
//! Only ops that are the same in every register merge, so this may follow the checker.

use super::graph::{Graph, Node, Op};
use crate::flow::Flow;
use crate::machine::Body;
use crate::table::span;
use crate::{Emitter, Environment, Kind, Label, Location, PReg};
use std::hash::{BuildHasher, Hash, Hasher};

/// A smaller graph has no two nodes that could end alike and gain by it.
pub(super) const LEAST_NODES: usize = 4;
/// The fewest ops that pay for a jump which would not be there otherwise.
const LEAST_FOR_A_JUMP: usize = 3;
/// A node is rare if it has less than this share of its loop's or function's frequency.
const RARE_SHARE: f32 = 0.02;

/// What an op emits.
#[derive(PartialEq, Hash)]
enum Emitted<'a, I> {
    Inst { inst: &'a I, locations: &'a [Location], source: Option<u32> },
    Copy(Kind, Location, Location),
    Constant { inst: &'a I, to: PReg, stored: Option<(Kind, u32)> },
    Prologue,
}

/// All that gives ops their meaning.
pub(crate) struct Code<'a, E: Emitter> {
    pub body: &'a Body,
    pub locations: &'a [Location],
    pub payloads: &'a [E::Inst],
    /// See [`distinct_sources`].
    pub sources: &'a [u32],
}

/// A number for each source location, which instructions must share to merge.
///
/// A runtime reports a trap or a frame at its own place. C and LLVM IR have places only under `-g`, which must change
/// no code, so theirs do not count. Nor does anything that only describes a place to debuggers.
pub(crate) fn distinct_sources(environment: &Environment<'_>) -> Vec<u32> {
    let (mut numbers, mut known) = (Vec::new(), hashbrown::HashMap::new());
    let locations = if environment.module.is_host_code { &[] } else { environment.function.locations.values() };
    for at in locations {
        let call = at.inlined.map(|from| (from.function, numbers.get(from.call.index()).copied()));
        let next = known.len() as u32;
        numbers.push(*known.entry((at.file, at.line, at.column, at.position, call)).or_insert(next));
    }
    numbers
}

impl<E: Emitter<Inst: Hash + PartialEq>> Code<'_, E> {
    fn emitted(&self, op: Op) -> Emitted<'_, E::Inst> {
        let maker = |constant: crate::VReg| &self.payloads[self.body.vregs[constant.index()].constant as usize];
        match op {
            Op::Inst(inst) => {
                let data = &self.body.insts[inst as usize];
                let (inst, locations) = (&self.payloads[data.payload as usize], &self.locations[span(data.operands)]);
                Emitted::Inst { inst, locations, source: self.sources.get(data.source as usize).copied() }
            }
            Op::Copy(kind, to, from) => Emitted::Copy(kind, to, from),
            Op::Constant(constant, to) => Emitted::Constant { inst: maker(constant), to, stored: None },
            Op::StoreConstant { constant, kind, slot, via } => {
                Emitted::Constant { inst: maker(constant), to: via, stored: Some((kind, slot)) }
            }
            Op::Prologue => Emitted::Prologue,
        }
    }

    /// Whether a label may follow these ops.
    fn may_part_after(&self, ops: &[Op]) -> bool {
        let mut insts = ops.iter().rev().map(|&op| self.emitted(op));
        insts.find_map(|op| if let Emitted::Inst { inst, .. } = op { Some(!E::is_tied_to_next(inst)) } else { None })
            != Some(false)
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    /// For each node, the one that has taken its place, or itself.
    survivors: Vec<u32>,
    /// Nodes by the hash of how they end.
    ends: hashbrown::HashMap<u64, u32>,
}

impl Graph {
    pub(super) fn merge_tails<E: Emitter<Inst: Hash + PartialEq>>(
        &mut self,
        postorder: &[u32],
        code: &Code<'_, E>,
        flow: &Flow,
        buffers: &mut Buffers,
    ) {
        buffers.survivors.clear();
        buffers.survivors.extend(0..self.nodes.len() as u32);
        // Clearing the map would cost its capacity, which one huge function can make large.
        buffers.ends = hashbrown::HashMap::with_capacity_and_hasher(postorder.len(), buffers.ends.hasher().clone());
        for &node in postorder {
            for target in &mut self.targets[span(self.nodes[node as usize].targets)] {
                target.0 = buffers.survivors[target.0 as usize];
            }
            if self.may_merge(node, flow) {
                while self.merge_end(node, code, flow, buffers) {}
            }
        }
    }

    fn is_rare(node: &Node, flow: &Flow) -> bool {
        node.frequency < RARE_SHARE * node.within.map_or(1.0, |this| flow.frequency(flow.loops.header(this).0))
    }

    /// A loop keeps its top, and a branch that often runs keeps its own history in the predictor. What a
    /// profile finds hot is not worth a jump.
    fn may_merge(&self, index: u32, flow: &Flow) -> bool {
        let node = &self.nodes[index as usize];
        let is_top = node.within.is_some_and(|this| flow.loops.header(this).0 == index);
        let ops = &self.ops[span(node.ops)];
        (Self::is_rare(node, flow) || span(node.targets).len() < 2)
            && !node.is_hot(flow.hot_frequency)
            && !(is_top || index == self.entry || ops.is_empty() || matches!(ops[0], Op::Prologue))
    }

    /// Where a node is looked up.
    fn key<E: Emitter<Inst: Hash + PartialEq>>(&self, index: u32, code: &Code<'_, E>, buffers: &Buffers) -> u64 {
        let (node, mut hasher) = (&self.nodes[index as usize], buffers.ends.hasher().build_hasher());
        (self.targets_of(index), node.within, node.framed).hash(&mut hasher);
        let count = if node.terminates { LEAST_FOR_A_JUMP } else { 1 };
        self.ops[span(node.ops)].iter().rev().take(count).for_each(|&op| code.emitted(op).hash(&mut hasher));
        hasher.finish()
    }

    /// Shares the end of a node with an earlier one. Says whether what is left of it may have more to share.
    fn merge_end<E: Emitter<Inst: Hash + PartialEq>>(
        &mut self,
        index: u32,
        code: &Code<'_, E>,
        flow: &Flow,
        buffers: &mut Buffers,
    ) -> bool {
        let key = self.key(index, code, buffers);
        let twin = *buffers.ends.entry(key).or_insert(index);
        let (node, other) = (self.nodes[index as usize], self.nodes[twin as usize]);
        // Equal hashes prove nothing, so all that they stand for is compared.
        let place = |node: &Node| (node.terminates, node.framed, node.within);
        if twin == index || place(&node) != place(&other) || self.targets_of(index) != self.targets_of(twin) {
            return false;
        }
        let (ops, others) = (&self.ops[span(node.ops)], &self.ops[span(other.ops)]);
        let alike =
            ops.iter().rev().zip(others.iter().rev()).take_while(|&(&a, &b)| code.emitted(a) == code.emitted(b));
        let may_part = |count: &usize| [ops, others].iter().all(|ops| code.may_part_after(&ops[..ops.len() - count]));
        let Some(count) = (1..alike.count() + 1).rfind(may_part) else { return false };
        let is_whole = count == ops.len();
        if node.terminates && !is_whole && !(count >= LEAST_FOR_A_JUMP && Self::is_rare(&node, flow)) {
            return false;
        }
        // In a loop, only whole nodes merge, such as the moves on the edges of a `switch`.
        let is_looping = |node: &Node| node.within.is_some() && !Self::is_rare(node, flow);
        if (is_looping(&node) || is_looping(&other)) && !(is_whole && count == others.len()) {
            return false;
        }

        for back in (1..=count as u32).filter(|_| !self.points.is_empty()) {
            let [kept, dropped] = [other, node].map(|node| (node.ops.1 - back) as usize);
            self.trace.merge(self.points[kept], self.points[dropped], !matches!(self.ops[kept], Op::Inst(_)));
        }
        // The shared end is the whole twin, or else is cut from it into a node of its own.
        let mut end = twin;
        if count < others.len() {
            end = self.nodes.len() as u32;
            self.nodes.push(Node { ops: (other.ops.1 - count as u32, other.ops.1), ..other });
            buffers.survivors.push(end);
            self.cut(twin, count, end);
            buffers.ends.insert(key, end);
            buffers.ends.entry(self.key(twin, code, buffers)).or_insert(twin);
        }
        self.nodes[end as usize].frequency += node.frequency;
        for (to, from) in span(other.targets).zip(span(node.targets)) {
            self.frequencies[to] += self.frequencies[from];
        }
        if is_whole {
            buffers.survivors[index as usize] = end;
        }
        self.cut(index, count, end);
        !is_whole
    }

    /// Replaces a node's last ops by a jump.
    fn cut(&mut self, index: u32, count: usize, end: u32) {
        let (node, edge) = (&mut self.nodes[index as usize], self.targets.len() as u32);
        (node.ops.1, node.targets, node.terminates) = (node.ops.1 - count as u32, (edge, edge + 1), false);
        self.targets.push(Label(end));
        self.frequencies.push(node.frequency);
    }
}
