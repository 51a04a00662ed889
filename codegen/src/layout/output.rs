//! Passes the nodes to the emitter, in order.
//!
//! A jump to the short block that dispatches an interpreter's indirect jumps is replaced by a copy of that block, so
//! that each handler has a branch of its own to predict.

use super::graph::{Graph, Node, Op};
use super::order::Order;
use crate::machine::Body;
use crate::table::span;
use crate::{Emitter, Entry, Label, Location, Mark, Site};

/// A block is copied into its predecessors if it has this many successors, and no more than this many instructions.
const DISPATCH_EDGES: usize = 8;
const DISPATCH_OPS: usize = 12;
/// A return is copied if it has no more than this many ops, and restores no more than this many registers.
const RETURN_OPS: usize = 2;
const RETURN_POPS: usize = 1;

impl Graph {
    pub(super) fn emit<E: Emitter>(
        &self,
        order: &Order,
        body: &Body,
        locations: &[Location],
        payload: impl Fn(u32) -> E::Inst,
        emitter: &mut E,
    ) {
        emitter.begin(self.frame);
        let clears = |at: u32| E::clears_wide_registers(&payload(at));
        let wide_nodes = body.widest_vector.is_wide().then(|| self.nodes_that_follow_wide(&order.nodes, body, &clears));
        for (position, &label) in order.nodes.iter().enumerate() {
            let next = order.nodes.get(position + 1).map(|&next| Label(next));
            let mut node = &self.nodes[label as usize];
            // Padding costs no time where nothing runs through it.
            let is_fallen_into = || position == 0 || self.targets_of(order.nodes[position - 1]).contains(&Label(label));
            let align = node.align || (node.is_hot(body.hot_frequency) && !is_fallen_into());
            emitter.bind(Label(label), Entry { align: align && !self.is_worth_copying(node), framed: node.framed });
            if self.trace.is_on {
                emitter.mark(Mark::LABEL);
            }
            let mut follows_wide = wide_nodes.as_ref().is_some_and(|nodes| nodes[label as usize]);
            // A node that is copied ends in a terminator, so this goes round at most twice.
            loop {
                let targets = &self.targets[span(node.targets)];
                for at in span(node.ops) {
                    let traced = self.points.get(at).map(|&point| {
                        emitter.set_source(self.trace.source(point));
                        emitter.mark(Mark::point(point, node.framed));
                        self.trace.source(point)
                    });
                    match self.ops[at] {
                        Op::Inst(inst) => {
                            let data = &body.insts[inst as usize];
                            let is_last = node.terminates && at + 1 == node.ops.1 as usize;
                            let (targets, next) = if is_last { (targets, next) } else { (&[][..], None) };
                            let (locations, source) = (&locations[span(data.operands)], traced.unwrap_or(data.source));
                            emitter
                                .inst(&payload(data.payload), &Site { locations, targets, next, source, follows_wide });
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
                    if wide_nodes.is_some() {
                        follows_wide = self.ops[at].leaves_wide(follows_wide, body, &clears);
                    }
                }
                if node.terminates || Some(targets[0]) == next {
                    break;
                }
                let target = &self.nodes[targets[0].0 as usize];
                if !(self.is_worth_copying(target) || self.is_test_for(target, next)) || order.is_cold(label) {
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
        let is_bare_return = edges == 0 && ops <= RETURN_OPS && (!node.framed || self.frame.saved.len() <= RETURN_POPS);
        node.terminates && node.may_copy && (is_bare_return || edges >= DISPATCH_EDGES && ops <= DISPATCH_OPS)
    }
}
