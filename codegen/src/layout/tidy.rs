//! Cleans up after the allocator, knowing which physical registers are live.
//!
//! The rewriter keeps values in registers on the chance that they are needed, so some of its moves are dead. And a
//! likely edge whose moves do no harm to the other can have them made before the branch, which saves a jump. One
//! backward pass does both; for a backward edge it takes the registers that the block starts with to be live.

use super::graph::{Graph, Op};
use crate::machine::Body;
use crate::table::span;
use crate::{Location, RegSet};

/// Moves go before a branch if their edge has this share of it, and there are no more than this many.
const HOISTED_SHARE: f32 = 0.45;
const MOST_HOISTED: usize = 2;

#[inline]
fn set_of(location: Location) -> RegSet {
    match location {
        Location::Reg(register) => RegSet::of(&[register]),
        Location::Slot(_) => RegSet::EMPTY,
    }
}

impl Graph {
    /// Also finds the nodes that need the frame or cannot be copied. Returns the registers to save.
    pub(super) fn tidy(&mut self, body: &Body, locations: &[Location], callee_saved: RegSet) -> RegSet {
        let mut used = RegSet::EMPTY;
        for (block, data) in body.blocks.iter().enumerate().rev() {
            let mut has_edge_code = false;
            for edge in span(data.edges) {
                let target = self.targets[edge].0 as usize;
                if target >= body.blocks.len() {
                    used |= self.sweep(target, body, locations, callee_saved);
                    has_edge_code = true;
                }
            }
            if has_edge_code && span(data.edges).len() == 2 {
                self.hoist(block, body, locations);
            }
            used |= self.sweep(block, body, locations, callee_saved);
        }
        used & callee_saved
    }

    /// Deletes a node's dead moves. Returns the registers that it touches.
    fn sweep(&mut self, node: usize, body: &Body, locations: &[Location], callee_saved: RegSet) -> RegSet {
        let targets = self.targets_of(node as u32).iter();
        let mut live = targets.fold(RegSet::EMPTY, |live, target| live | self.nodes[target.0 as usize].live);
        let node = &mut self.nodes[node];
        let (mut used, mut needs_frame, mut start) = (RegSet::EMPTY, false, node.ops.1);
        for at in span(node.ops).rev() {
            let op = self.ops[at];
            let (mut written, mut read) = (RegSet::EMPTY, RegSet::EMPTY);
            match op {
                Op::Inst(inst) => {
                    let data = &body.insts[inst as usize];
                    written = data.effects.clobbers;
                    needs_frame |= data.effects.needs_frame;
                    node.may_copy &= !data.effects.unique;
                    for (occurrence, &location) in
                        body.operands_of(inst as usize).iter().zip(&locations[span(data.operands)])
                    {
                        *(if occurrence.operand.is_def() { &mut written } else { &mut read }) |= set_of(location);
                        needs_frame |= matches!(location, Location::Slot(_));
                    }
                }
                Op::Copy(_, Location::Reg(to), _) | Op::Constant(_, to) if !live.contains(to) => continue,
                Op::Copy(_, to, from) => {
                    (written, read) = (set_of(to), set_of(from));
                    needs_frame |= written.is_empty() || read.is_empty();
                }
                Op::Constant(constant, to) => {
                    written = RegSet::of(&[to]);
                    needs_frame |= body.vregs[constant.index()].needs_frame;
                }
                Op::StoreConstant { via, .. } => (written, needs_frame) = (RegSet::of(&[via]), true),
                Op::Prologue => {}
            }
            live = (live - written) | read;
            used |= written | read;
            start -= 1;
            self.ops[start as usize] = op;
        }
        (node.ops.0, node.live) = (start, live);
        node.needs_frame = needs_frame || !(used & callee_saved).is_empty();
        used
    }

    /// Moves the code on one of a block's two edges to before its branch, if that is harmless and likely to pay.
    fn hoist(&mut self, block: usize, body: &Body, locations: &[Location]) {
        let (node, first) = (self.nodes[block], self.nodes[block].targets.0 as usize);
        let branch = &body.insts[body.blocks[block].insts.1 as usize - 1];
        let branch_operands = locations[span(branch.operands)].iter().fold(RegSet::EMPTY, |set, &at| set | set_of(at));
        // The moves' sources must be as the branch leaves them.
        let writes = body.operands[span(branch.operands)].iter().any(|occurrence| occurrence.operand.is_def());
        if writes || branch.effects.calls || !branch.effects.clobbers.is_empty() {
            return;
        }
        for (edge, other) in [(first, first + 1), (first + 1, first)] {
            let stub = self.targets[edge].0 as usize;
            let (moves, needed) = (self.nodes[stub], branch_operands | self.nodes[self.targets[other].0 as usize].live);
            let is_harmless = |op: &Op| matches!(*op, Op::Copy(_, Location::Reg(to), _) | Op::Constant(_, to) if !needed.contains(to));
            if stub >= body.blocks.len()
                && self.frequencies[edge] >= HOISTED_SHARE * node.frequency
                && moves.is_join
                && (1..=MOST_HOISTED).contains(&span(moves.ops).len())
                && (!moves.needs_frame || !node.frameless)
                && self.ops[span(moves.ops)].iter().all(is_harmless)
            {
                let branch = node.ops.1 as usize - 1;
                self.ops.extend_from_within(node.ops.0 as usize..branch);
                self.ops.extend_from_within(span(moves.ops));
                self.ops.push(self.ops[branch]);
                self.nodes[block].ops = self.take_ops();
                self.nodes[stub].ops.0 = moves.ops.1;
                self.targets[edge] = self.targets[moves.targets.0 as usize];
                return;
            }
        }
    }
}
