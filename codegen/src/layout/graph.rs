//! Allocated code as a graph of nodes, which the steps of layout edit.

use crate::flow::Flow;
use crate::machine::Body;
use crate::table::{NONE, span};
use crate::{Frame, Kind, Label, Location, PReg, RegSet, VReg};
use luffer_ir::{Block, Loop};

/// How many empty nodes one edge is sent past. The bound ends the walk round an empty loop.
const MOST_THREADED: usize = 4;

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
pub(super) struct Node {
    pub(super) ops: (u32, u32),
    /// Its part of [`Graph::targets`].
    pub(super) targets: (u32, u32),
    pub(super) frequency: f32,
    /// The block that it is, or that it leads to.
    pub(super) block: u32,
    /// The innermost loop around it.
    pub(super) within: Option<Loop>,
    /// Its last op is a terminator. Otherwise it has one target, and jumps there.
    pub(super) terminates: bool,
    /// The registers that are live at its start.
    pub(super) live: RegSet,
    /// Its block has several predecessors.
    pub(super) is_join: bool,
    /// Its block was allocated to do without the frame.
    pub(super) frameless: bool,
    pub(super) may_copy: bool,
    pub(super) needs_frame: bool,
    pub(super) framed: bool,
    pub(super) align: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub ops: Vec<Op>,
    /// The blocks come first. A node's label is its number.
    pub(super) nodes: Vec<Node>,
    /// The machine function's edges come first.
    pub(super) targets: Vec<Label>,
    /// For each target, how often it is taken.
    pub(super) frequencies: Vec<f32>,
    pub(super) entry: u32,
    pub frame: Frame,
    pub trace: crate::variables::Trace,
    /// While the trace is on, the point of each op but a prologue.
    pub(super) points: Vec<u32>,
    /// How many blocks and ops have been handed over.
    blocks_done: usize,
    ops_done: u32,
}

impl Node {
    /// Whether a profile, which gives the least hot frequency, finds it hot.
    pub fn is_hot(&self, hot_frequency: Option<f32>) -> bool {
        hot_frequency.is_some_and(|hot| self.frequency >= hot)
    }
}

impl Graph {
    /// Makes a node for each block. Their ops are then pushed, each followed by [`end_block`](Self::end_block).
    pub fn start(&mut self, body: &Body, flow: &Flow) {
        (self.entry, self.blocks_done, self.ops_done) = (0, 0, 0);
        self.ops.clear();
        self.points.clear();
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

    pub(super) fn take_ops(&mut self) -> (u32, u32) {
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
    pub(super) fn add_node(&mut self, ops: (u32, u32), target: Label, frequency: f32) -> Label {
        let targets = (self.targets.len() as u32, self.targets.len() as u32 + 1);
        self.targets.push(target);
        self.frequencies.push(frequency);
        let like = self.nodes[target.0 as usize];
        self.nodes.push(Node { ops, targets, frequency, terminates: false, framed: false, ..like });
        Label(self.nodes.len() as u32 - 1)
    }

    pub(super) fn targets_of(&self, node: u32) -> &[Label] {
        &self.targets[span(self.nodes[node as usize].targets)]
    }

    /// Completes the graph, once every block and edge has its ops.
    pub(super) fn end(&mut self, body: &Body, flow: &Flow) {
        debug_assert_eq!((self.blocks_done, self.ops_done as usize), (body.blocks.len(), self.ops.len()));
        // Code on an edge into a loop is outside that loop.
        for (edge, target) in body.edges.iter().zip(&self.targets) {
            let node = &mut self.nodes[target.0 as usize];
            if target.0 != edge.to
                && let Some(this) = node.within.filter(|&this| !flow.loops.contains(this, Block(edge.from)))
            {
                node.within = flow.loops.parent(this);
            }
        }
    }

    /// Sends each edge past any empty nodes, from the back so that chains of them are followed once.
    pub(super) fn thread_jumps(&mut self) {
        for at in (0..self.targets.len()).rev() {
            for _ in 0..MOST_THREADED {
                let node = &self.nodes[self.targets[at].0 as usize];
                if node.ops.0 != node.ops.1 {
                    break;
                }
                debug_assert!(!node.terminates && span(node.targets).len() == 1);
                self.targets[at] = self.targets[node.targets.0 as usize];
            }
        }
    }
}
