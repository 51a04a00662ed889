//! What is known of a function before any register is chosen.

use super::bundles::Bundles;
use super::costs::InMemory;
use super::liveness::{Link, Liveness};
use crate::PReg;
use crate::flow::Flow;

#[derive(Default)]
pub(crate) struct Analyses {
    pub flow: Flow,
    pub liveness: Liveness,
    pub bundles: Bundles,
}

impl Analyses {
    /// The occurrence as a point, if it needs a register.
    #[inline]
    pub(super) fn point(&self, link: u32) -> Option<Point> {
        let Link { position, inst, in_memory, is_def, fixed, .. } = self.liveness.links[link as usize];
        let (block, cost) = (self.flow.block_of[inst as usize], in_memory.cost());
        (in_memory != InMemory::Free).then_some(Point { position, operand: link, block, is_def, fixed, cost })
    }
}

/// An operand that needs a register.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub position: u32,
    pub operand: u32,
    pub block: u32,
    pub is_def: bool,
    pub fixed: Option<PReg>,
    /// What it costs, in reloads, for the value to be in memory here.
    pub cost: f32,
}

impl Point {
    /// The positions at which a register for it must be free. A fixed operand is a copy, and needs none.
    #[inline]
    pub fn extent(&self) -> (u32, u32) {
        match (self.fixed, self.is_def) {
            (Some(_), true) => (self.position, self.position),
            (Some(_), false) => (self.position + 1, self.position + 1),
            (None, true) => (self.position, (self.position | 1) + 1),
            (None, false) => (self.position & !1, self.position + 1),
        }
    }
}
