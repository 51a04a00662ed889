//! What allocated code does to registers and slots, as a graph that is the same for both allocators.

use crate::local::Occurrence;
use crate::table::NONE;
use crate::{Constraint, Effects, Kind, Label, Location, PReg, RegSet, VReg};

/// A part of what a point does. All that its steps destroy goes before all that they make.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// So many bytes of a register or slot are written.
    Overwrite(Location, u32),
    Destroy(RegSet),
    /// A call keeps only part of some registers.
    Call,
    /// The value is defined again, so what held it now holds an older one.
    Forget(VReg),
    /// Nothing can be relied on.
    ForgetAll,
    Hold(VReg, Location, u32),
    Copy {
        to: Location,
        from: Location,
        bytes: u32,
    },
}

/// An instruction, a move, or the making of a constant.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub steps: (u32, u32),
    /// Its source location.
    pub source: u32,
    /// It leaves the function, and may undo the frame first.
    pub leaves: bool,
}

/// Points that run in a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub points: (u32, u32),
    pub edges: (u32, u32),
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub target: u32,
    /// Its part of [`Trace::passed`].
    pub passed: (u32, u32),
}

/// The trace of one function. Node 0 is the entry, and point 0 defines the arguments.
#[derive(Default)]
pub(crate) struct Trace {
    /// Nothing is to be added unless this is set.
    pub is_on: bool,
    /// By label.
    pub(super) nodes: Vec<Node>,
    pub(super) points: Vec<Point>,
    pub(super) steps: Vec<Step>,
    pub(super) edges: Vec<Edge>,
    /// Parameters with their arguments.
    pub(super) passed: Vec<(VReg, VReg)>,
    /// Points whose code now runs in place of another's, each with that other.
    pub(super) merges: Vec<(u32, u32)>,
    node: usize,
}

impl Trace {
    /// Starts a function.
    #[inline]
    pub fn reset(&mut self, is_on: bool) {
        if std::mem::replace(&mut self.is_on, is_on) {
            *self = Trace { is_on, ..Trace::default() };
        }
    }

    /// Starts the node that the following points and edges are of.
    pub fn start_node(&mut self, label: Label) {
        self.node = label.0 as usize;
        self.nodes.resize(self.nodes.len().max(self.node + 1), Node::default());
        let (points, edges) = (self.points.len() as u32, self.edges.len() as u32);
        self.nodes[self.node] = Node { points: (points, points), edges: (edges, edges) };
    }

    /// Adds a way out of the node. Any moves that its parameters need have been made.
    pub fn edge(&mut self, target: Label, passed: impl IntoIterator<Item = (VReg, VReg)>) {
        let start = self.passed.len() as u32;
        self.passed.extend(passed);
        self.edges.push(Edge { target: target.0, passed: (start, self.passed.len() as u32) });
        self.nodes[self.node].edges.1 += 1;
    }

    /// Ends a point of the steps since the last, and gives its number. Code with no location goes on with the last.
    fn point(&mut self, source: u32, leaves: bool) -> u32 {
        let Node { points: (first, number), .. } = self.nodes[self.node];
        let last = self.points.last();
        let source = last.filter(|_| source == NONE && number > first).map_or(source, |last| last.source);
        self.points.push(Point {
            steps: (last.map_or(0, |last| last.steps.1), self.steps.len() as u32),
            source,
            leaves,
        });
        self.nodes[self.node].points.1 += 1;
        number
    }

    /// The source location that a point has been given.
    pub fn source(&self, point: u32) -> u32 {
        self.points[point as usize].source
    }

    pub fn copy(&mut self, source: u32, kind: Kind, to: Location, from: Location) -> u32 {
        self.steps.extend([Step::Overwrite(to, kind.slot_size()), Step::Copy { to, from, bytes: kind.bytes() }]);
        self.point(source, false)
    }

    /// Makes a constant, perhaps by way of a register.
    pub fn constant(&mut self, source: u32, (constant, kind): (VReg, Kind), to: Location, via: Option<PReg>) -> u32 {
        self.steps.push(Step::Destroy(RegSet::of(via.as_slice())));
        self.steps.extend([Step::Overwrite(to, kind.slot_size()), Step::Hold(constant, to, kind.bytes())]);
        self.point(source, false)
    }

    /// Defines a value as what is in a place already.
    pub fn rename(&mut self, source: u32, (vreg, kind): (VReg, Kind), at: Location) -> u32 {
        self.steps.extend([Step::Forget(vreg), Step::Hold(vreg, at, kind.bytes())]);
        self.point(source, false)
    }

    pub fn inst(
        &mut self,
        source: u32,
        (operands, locations): (&[Occurrence], &[Location]),
        (effects, leaves): (Effects, bool),
        kind_of: impl Fn(VReg) -> Kind,
    ) -> u32 {
        self.steps.push(Step::Destroy(effects.clobbers));
        self.steps.extend(effects.calls.then_some(Step::Call));
        self.steps.extend((effects.returns_twice || leaves).then_some(Step::ForgetAll));
        for (&Occurrence { operand, .. }, &location) in operands.iter().zip(locations) {
            // A collector may change what a stack map names.
            if operand.is_def() || operand.constraint == Constraint::Slot {
                let (vreg, kind) = (operand.vreg, kind_of(operand.vreg));
                self.steps.push(Step::Overwrite(location, kind.slot_size()));
                self.steps.extend([Step::Forget(vreg), Step::Hold(vreg, location, kind.bytes())]);
            }
        }
        self.point(source, leaves)
    }

    /// Says that one point's code is to run in place of another's too. A move that two lines share is of neither.
    pub fn merge(&mut self, kept: u32, dropped: u32, is_move: bool) {
        if is_move && self.source(kept) != self.source(dropped) {
            self.points[kept as usize].source = NONE;
        }
        self.merges.push((kept, dropped));
    }

    pub(super) fn steps_of(&self, point: usize) -> &[Step] {
        &self.steps[crate::table::span(self.points[point].steps)]
    }
}
