//! Shrink-wrapping: runs the prologue only on paths that need a frame.
//!
//! A node is *framed* if it needs the frame, or can be reached from one that does. The prologue goes on the edges
//! into that part of the graph. Where an early exit joins a framed path only to return, it gets its own copy of the
//! few instructions involved. If this would take many prologues, or skip few, there is one at the entry instead.

use super::graph::{Graph, Node, Op};
use crate::Label;
use crate::flow::Flow;
use crate::table::{NONE, refill, span};
use luffer_ir::Block;

const MOST_PROLOGUES: usize = 3;
/// The same for prologues that save no register, as before the calls that report a leaf's failed checks.
const MOST_BARE_PROLOGUES: usize = 12;
/// The most nodes and ops that are copied for one exit.
const MOST_TAIL_NODES: usize = 3;
const MOST_TAIL_OPS: usize = 6;
/// The prologue is sunk only if it then runs in at most this share of calls.
const MOST_SHARE: f32 = 0.9;

#[derive(Default)]
pub(super) struct Buffers {
    /// Nodes that the frame has yet to spread from.
    pending: Vec<u32>,
    /// The edges from nodes without the frame to nodes with it.
    entering: Vec<u32>,
    /// For each framed node, what those edges lead to in its place.
    stand_ins: Vec<u32>,
}

impl Graph {
    pub(super) fn place_prologues(&mut self, flow: &Flow, buffers: &mut Buffers) {
        if !self.nodes[0].needs_frame {
            self.spread_frame(&mut buffers.pending);
            if self.nodes.iter().all(|node| !node.framed) {
                return;
            }
            if self.sinking_pays(&mut buffers.entering) {
                return self.sink_prologue(flow, buffers);
            }
        }
        self.nodes.iter_mut().for_each(|node| node.framed = true);
        self.entry = self.add_prologue(Label(0), 1.0, flow).0;
    }

    fn spread_frame(&mut self, pending: &mut Vec<u32>) {
        pending.extend((0..self.nodes.len() as u32).filter(|&node| self.nodes[node as usize].needs_frame));
        while let Some(node) = pending.pop() {
            let node = &mut self.nodes[node as usize];
            if !std::mem::replace(&mut node.framed, true) {
                pending.extend(self.targets[span(node.targets)].iter().map(|target| target.0));
            }
        }
    }

    /// Whether `node` starts a short, straight way out that needs no frame.
    fn is_tail(&self, mut node: u32) -> bool {
        let mut ops = 0;
        for _ in 0..MOST_TAIL_NODES {
            let data = &self.nodes[node as usize];
            ops += span(data.ops).len();
            match self.targets_of(node) {
                _ if data.needs_frame || !data.may_copy || ops > MOST_TAIL_OPS => return false,
                [] => return true,
                [next] if !data.terminates => node = next.0,
                _ => return false,
            }
        }
        false
    }

    /// Lists in `entering` the edges into framed nodes, and judges them.
    fn sinking_pays(&self, entering: &mut Vec<u32>) -> bool {
        entering.clear();
        // Threading leaves empty nodes behind, whose edges nothing takes.
        let unframed = self
            .nodes
            .iter()
            .enumerate()
            .filter(|&(index, node)| !node.framed && (index == 0 || node.ops.0 != node.ops.1));
        let edges = unframed.flat_map(|(_, node)| node.targets.0..node.targets.1);
        entering.extend(edges.filter(|&edge| self.nodes[self.targets[edge as usize].0 as usize].framed));
        let (mut entered, mut share) = (smallvec::SmallVec::<[Label; MOST_PROLOGUES]>::new(), 0.0);
        for &edge in entering.iter() {
            let target = self.targets[edge as usize];
            if self.is_tail(target.0) {
                continue;
            }
            share += self.frequencies[edge as usize];
            if !entered.contains(&target) {
                if entered.len() == if self.frame.saved.is_empty() { MOST_BARE_PROLOGUES } else { MOST_PROLOGUES } {
                    return false;
                }
                entered.push(target);
            }
        }
        // Each further prologue is code that must be paid for.
        share * entered.len() as f32 <= MOST_SHARE
    }

    fn sink_prologue(&mut self, flow: &Flow, Buffers { entering, stand_ins, .. }: &mut Buffers) {
        refill(stand_ins, self.nodes.len(), NONE);
        while let Some(edge) = entering.pop() {
            let (target, frequency) = (self.targets[edge as usize], self.frequencies[edge as usize]);
            let mut copy = stand_ins[target.0 as usize];
            if copy == NONE {
                copy =
                    if self.is_tail(target.0) { self.copy_tail(target) } else { self.add_prologue(target, 0.0, flow) }
                        .0;
                stand_ins[target.0 as usize] = copy;
            }
            self.targets[edge as usize] = Label(copy);
            // The new nodes run in a line, and are the last ones that are not framed.
            while let node = &mut self.nodes[copy as usize]
                && !node.framed
            {
                node.frequency += frequency;
                let Some(out) = span(node.targets).next() else { break };
                self.frequencies[out] += frequency;
                copy = self.targets[out].0;
            }
        }
    }

    fn copy_tail(&mut self, label: Label) -> Label {
        let node = self.nodes[label.0 as usize];
        if node.terminates {
            self.nodes.push(Node { framed: false, frequency: 0.0, ..node });
            return Label(self.nodes.len() as u32 - 1);
        }
        let rest = self.copy_tail(self.targets_of(label.0)[0]);
        self.add_node(node.ops, rest, 0.0)
    }

    fn add_prologue(&mut self, target: Label, frequency: f32, flow: &Flow) -> Label {
        self.ops.push(Op::Prologue);
        let ops = self.take_ops();
        let label = self.add_node(ops, target, frequency);
        let node = &mut self.nodes[label.0 as usize];
        // The prologue runs once, so one that leads to a loop's top is outside that loop.
        node.within = node
            .within
            .and_then(|this| flow.loops.parent(this).filter(|_| flow.loops.header(this) == Block(node.block)));
        label
    }
}
