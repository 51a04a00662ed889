//! Tells the [search for variables](crate::variables) what the graph's ops do, while each edge still has its own.

use super::graph::{Graph, Op};
use crate::machine::Body;
use crate::table::{NONE, refill, span};
use crate::{Label, Location};

impl Graph {
    /// Traces every block and every edge that has moves.
    pub(super) fn trace(&mut self, body: &Body, locations: &[Location]) {
        refill(&mut self.points, self.ops.len(), NONE);
        for (block, data) in body.blocks.iter().enumerate() {
            let last = body.insts[span(data.insts)].iter().rev().take(span(data.insts).len() - 1);
            let source = last.map(|inst| inst.source).find(|&source| source != NONE).unwrap_or(NONE);
            self.trace_node(Label(block as u32), source, body, locations);
            for edge in span(data.edges) {
                let is_direct = self.targets[edge].0 == body.edges[edge].to;
                self.trace.edge(self.targets[edge], body.bindings(&body.edges[edge]).filter(|_| is_direct));
            }
            for edge in span(data.edges) {
                if self.targets[edge].0 != body.edges[edge].to {
                    self.trace_node(self.targets[edge], source, body, locations);
                    self.trace.edge(Label(body.edges[edge].to), body.bindings(&body.edges[edge]));
                }
            }
        }
    }

    /// A move has the location of the instruction that it prepares for, or else `last`, that of the block's end.
    fn trace_node(&mut self, label: Label, last: u32, body: &Body, locations: &[Location]) {
        let node = self.nodes[label.0 as usize];
        let (mut sources, mut next) = (vec![NONE; span(node.ops).len()], last);
        for (source, op) in sources.iter_mut().zip(&self.ops[span(node.ops)]).rev() {
            if let &Op::Inst(inst) = op
                && (body.insts[inst as usize].source != NONE || label.0 == 0)
            {
                next = body.insts[inst as usize].source;
            }
            *source = next;
        }
        let (trace, typed) = (&mut self.trace, |vreg| (vreg, body.kind(vreg)));
        trace.start_node(label);
        for (at, source) in span(node.ops).zip(sources) {
            self.points[at] = match self.ops[at] {
                Op::Inst(inst) => {
                    let data = &body.insts[inst as usize];
                    let operands = (body.operands_of(inst as usize), &locations[span(data.operands)]);
                    let leaves = at + 1 == node.ops.1 as usize && span(node.targets).is_empty();
                    trace.inst(source, operands, (data.effects, leaves), |vreg| body.kind(vreg))
                }
                Op::Copy(kind, to, from) => trace.copy(source, kind, to, from),
                Op::Constant(constant, to) => trace.constant(source, typed(constant), Location::Reg(to), None),
                Op::StoreConstant { constant, kind, slot, via } => {
                    trace.constant(source, (constant, kind), Location::Slot(slot), Some(via))
                }
                Op::Prologue => unreachable!("the prologue is placed later"),
            };
        }
    }
}
