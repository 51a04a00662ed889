//! Lays out allocated code, and passes it to the emitter.
//!
//! The code is a graph of *nodes*: the blocks, and the edges that have moves on them. Dead moves are deleted
//! ([`tidy`]), jumps to empty nodes are threaded, the prologue is sunk past early exits ([`shrink_wrap`]), equal
//! [`tails`] are merged, and the nodes are put in [`order`]. A jump to the short block that dispatches an interpreter's indirect jumps is replaced by
//! a copy of that block, so that each handler has a branch of its own to predict.

mod order;
mod shrink_wrap;
pub(crate) mod tails;
mod tidy;

use crate::global::flow::Flow;
use crate::machine::{Body, NONE, span};
use crate::{Emitter, Entry, Frame, Kind, Label, Location, PReg, RegSet, Registers, Site, VReg};
use luffer_ir::{Block, Loop};

/// A block is copied into its predecessors if it has this many successors, and no more than this many instructions.
const DISPATCH_EDGES: usize = 8;
const DISPATCH_OPS: usize = 12;

/// One step of allocated code.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Inst(u32),
    Copy(Kind, Location, Location),
    Constant(VReg, PReg),
    StoreConstant { constant: VReg, kind: Kind, slot: u32, via: PReg },
    Prologue,
}

#[derive(Clone, Copy)]
struct Node {
    ops: (u32, u32),
    /// Its part of [`Layout::targets`].
    targets: (u32, u32),
    frequency: f32,
    /// The block that it is, or that it leads to.
    block: u32,
    /// The innermost loop around it.
    within: Option<Loop>,
    /// Its last op is a terminator. Otherwise it has one target, and jumps there.
    terminates: bool,
    /// The registers that are live at its start.
    live: RegSet,
    /// Its block has several predecessors.
    is_join: bool,
    /// Its block was allocated to do without the frame.
    frameless: bool,
    may_copy: bool,
    needs_frame: bool,
    framed: bool,
    align: bool,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub ops: Vec<Op>,
    /// The blocks come first. A node's label is its number.
    nodes: Vec<Node>,
    /// The machine function's edges come first.
    targets: Vec<Label>,
    /// For each target, how often it is taken.
    frequencies: Vec<f32>,
    entry: u32,
    frame: Frame,
    /// How many blocks and ops have been handed over.
    blocks_done: usize,
    ops_done: u32,
    order: order::Order,
    stack: Vec<u32>,
    copies: Vec<u32>,
    /// Nodes by the hash of how they end.
    ends: hashbrown::HashMap<u64, u32>,
}

impl Layout {
    /// Makes a node for each block. Their ops are then pushed, each followed by [`end_block`](Self::end_block).
    pub fn start(&mut self, body: &Body, flow: &Flow) {
        (self.entry, self.blocks_done, self.ops_done) = (0, 0, 0);
        self.ops.clear();
        self.nodes.clear();
        self.nodes.extend((0..).zip(&body.blocks).map(|(block, data)| Node {
            ops: (0, 0),
            targets: data.edges,
            frequency: flow.frequency(block),
            block,
            within: flow.loops.innermost(Block(block)),
            terminates: body.insts[data.insts.1 as usize - 1].payload != NONE,
            live: RegSet::EMPTY,
            is_join: flow.edges_into(body, block).len() > 1,
            frameless: flow.blocks[block as usize].frameless,
            may_copy: true,
            needs_frame: false,
            framed: false,
            align: false,
        }));
        self.targets.clear();
        self.targets.extend(body.edges.iter().map(|edge| Label(edge.to)));
        self.frequencies.clear();
        self.frequencies.extend((0..body.edges.len()).map(|edge| flow.edge_frequency(body, edge)));
    }

    fn take_ops(&mut self) -> (u32, u32) {
        (std::mem::replace(&mut self.ops_done, self.ops.len() as u32), self.ops_done)
    }

    /// Gives the next block the ops pushed since the last, and the registers that it starts with.
    pub fn end_block(&mut self, live: RegSet) {
        self.nodes[self.blocks_done].live = live;
        self.nodes[self.blocks_done].ops = self.take_ops();
        self.blocks_done += 1;
    }

    /// Puts the ops pushed since the last block or edge on `edge`.
    pub fn end_edge(&mut self, edge: usize) {
        let ops = self.take_ops();
        if ops.0 != ops.1 {
            self.targets[edge] = self.add_node(ops, self.targets[edge], self.frequencies[edge]);
        }
    }

    /// Adds a node that runs `ops` and jumps to `target`.
    fn add_node(&mut self, ops: (u32, u32), target: Label, frequency: f32) -> Label {
        let targets = (self.targets.len() as u32, self.targets.len() as u32 + 1);
        self.targets.push(target);
        self.frequencies.push(frequency);
        let like = self.nodes[target.0 as usize];
        self.nodes.push(Node { ops, targets, frequency, terminates: false, framed: false, ..like });
        Label(self.nodes.len() as u32 - 1)
    }

    fn targets_of(&self, node: u32) -> &[Label] {
        &self.targets[span(self.nodes[node as usize].targets)]
    }

    pub fn arrange(
        &mut self,
        body: &Body,
        flow: &Flow,
        locations: &[Location],
        registers: Registers,
        spill_bytes: u32,
    ) {
        // Code on an edge into a loop is outside that loop.
        for (edge, target) in body.edges.iter().zip(&self.targets) {
            let node = &mut self.nodes[target.0 as usize];
            if target.0 != edge.to
                && let Some(this) = node.within.filter(|&this| !flow.loops.contains(this, Block(edge.from)))
            {
                node.within = flow.loops.parent(this);
            }
        }
        let callee_saved = registers.callee_saved & registers.allocatable;
        self.frame = Frame { saved: self.tidy(body, locations, callee_saved), spill_bytes: Some(spill_bytes) };
        self.thread_jumps();
        self.place_prologues(flow);
    }

    /// Chooses the order in which [`emit`](Self::emit) takes the nodes.
    pub fn put_in_order(&mut self, flow: &Flow) {
        self.nodes.iter_mut().for_each(|node| node.align = false);
        self.order.compute(&mut self.nodes, &self.targets, &self.frequencies, self.entry, flow);
    }

    /// Sends each edge past any empty nodes, from the back so that chains of them are followed once.
    fn thread_jumps(&mut self) {
        for at in (0..self.targets.len()).rev() {
            for _ in 0..4 {
                let node = &self.nodes[self.targets[at].0 as usize];
                if node.ops.0 != node.ops.1 {
                    break;
                }
                self.targets[at] = self.targets[node.targets.0 as usize];
            }
        }
    }

    pub fn emit<E: Emitter>(
        &self,
        body: &Body,
        locations: &[Location],
        payload: impl Fn(u32) -> E::Inst,
        emitter: &mut E,
    ) {
        emitter.begin(self.frame);
        let order = &self.order.nodes;
        for (position, &label) in order.iter().enumerate() {
            let next = order.get(position + 1).map(|&next| Label(next));
            let mut node = &self.nodes[label as usize];
            emitter
                .bind(Label(label), Entry { align: node.align && !self.is_worth_copying(node), framed: node.framed });
            loop {
                let targets = &self.targets[span(node.targets)];
                for at in span(node.ops) {
                    match self.ops[at] {
                        Op::Inst(inst) => {
                            let data = &body.insts[inst as usize];
                            let is_last = node.terminates && at + 1 == node.ops.1 as usize;
                            let (targets, next) = if is_last { (targets, next) } else { (&[][..], None) };
                            let site =
                                Site { locations: &locations[span(data.operands)], targets, next, source: data.source };
                            emitter.inst(&payload(data.payload), &site);
                        }
                        Op::Copy(kind, to, from) => emitter.copy(kind, to, from),
                        Op::Constant(constant, to) => {
                            emitter.constant(&payload(body.vregs[constant.index()].constant), to)
                        }
                        Op::StoreConstant { constant, kind, slot, via } => {
                            emitter.store_constant(
                                &payload(body.vregs[constant.index()].constant),
                                kind,
                                Location::Slot(slot),
                                via,
                            );
                        }
                        Op::Prologue => emitter.prologue(),
                    }
                }
                if node.terminates || Some(targets[0]) == next {
                    break;
                }
                let target = &self.nodes[targets[0].0 as usize];
                if !(self.is_worth_copying(target) || self.is_test_for(target, next)) || self.order.is_cold(label) {
                    emitter.jump(targets[0]);
                    break;
                }
                node = target;
            }
        }
        emitter.finish(self.frame.spill_bytes.unwrap_or(0));
    }

    /// Whether `node` is just a branch that could fall into `next`, as the test of a rotated loop is.
    fn is_test_for(&self, node: &Node, next: Option<Label>) -> bool {
        let targets = &self.targets[span(node.targets)];
        node.may_copy
            && span(node.ops).len() == 1
            && targets.len() == 2
            && next.is_some_and(|next| targets.contains(&next))
    }

    /// Whether a jump to `node` should be replaced by its code: it dispatches, or is hardly longer than the jump.
    fn is_worth_copying(&self, node: &Node) -> bool {
        let (ops, edges) = (span(node.ops).len(), span(node.targets).len());
        let is_bare_return = edges == 0 && ops <= 2 && (!node.framed || self.frame.saved.len() <= 1);
        node.terminates && node.may_copy && (is_bare_return || edges >= DISPATCH_EDGES && ops <= DISPATCH_OPS)
    }
}
