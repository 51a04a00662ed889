//! Finds where vector registers may hold more than 16 bytes. Some processors run other code slowly until those parts
//! are cleared, so the emitter does that before a call or a return that such a place leads to.

use super::graph::{Graph, Op};
use crate::machine::Body;
use crate::table::span;

impl Op {
    /// Whether some register may be wide after this. `clears` says which payloads clear them all.
    pub(super) fn leaves_wide(self, was_wide: bool, body: &Body, clears: &dyn Fn(u32) -> bool) -> bool {
        match self {
            Op::Inst(inst) => {
                let is_cleared = clears(body.insts[inst as usize].payload);
                let operands = body.operands_of(inst as usize).iter().map(|occurrence| occurrence.operand);
                let mut remaining = operands.filter(|operand| operand.is_def() || !is_cleared);
                was_wide && !is_cleared || remaining.any(|operand| body.kind(operand.vreg).is_wide())
            }
            Op::Copy(kind, ..) | Op::StoreConstant { kind, .. } => was_wide || kind.is_wide(),
            Op::Constant(constant, _) => was_wide || body.kind(constant).is_wide(),
            Op::Prologue => was_wide,
        }
    }
}

impl Graph {
    /// For each node, whether some register may be wide at its start. Each is visited at most twice.
    pub(super) fn nodes_that_follow_wide(&self, order: &[u32], body: &Body, clears: &dyn Fn(u32) -> bool) -> Vec<bool> {
        let (mut follows_wide, mut waiting) = (vec![false; self.nodes.len()], order.to_vec());
        while let Some(label) = waiting.pop() {
            let node = &self.nodes[label as usize];
            let step = |is_wide, op: &Op| op.leaves_wide(is_wide, body, clears);
            if self.ops[span(node.ops)].iter().fold(follows_wide[label as usize], step) {
                for target in &self.targets[span(node.targets)] {
                    if !std::mem::replace(&mut follows_wide[target.0 as usize], true) {
                        waiting.push(target.0);
                    }
                }
            }
        }
        follows_wide
    }
}
