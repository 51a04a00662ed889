//! Lays out allocated code, and passes it to the emitter.
//!
//! The code is a [`graph`] of *nodes*: the blocks, and the edges that have moves on them. Dead moves are deleted
//! ([`tidy`]), jumps to empty nodes are threaded, the prologue is sunk past early exits ([`shrink_wrap`]), equal
//! [`tails`] are merged, and the nodes are put in [`order`] for [`output`].

mod graph;
mod order;
mod output;
mod shrink_wrap;
mod tails;
mod tidy;
mod trace;
mod wide;

pub(crate) use graph::{Graph, Op};
pub(crate) use tails::{Code, distinct_sources};

use crate::flow::Flow;
use crate::machine::Body;
use crate::{Emitter, Frame, Location, Registers};
use std::hash::Hash;

/// The graph, and each step's buffers.
#[derive(Default)]
pub(crate) struct Layout {
    pub graph: Graph,
    shrink_wrap: shrink_wrap::Buffers,
    tails: tails::Buffers,
    order: order::Order,
}

impl Layout {
    /// Tidies a graph that has all its ops, and gives it a frame.
    pub fn arrange(
        &mut self,
        body: &Body,
        flow: &Flow,
        locations: &[Location],
        registers: Registers,
        spill_bytes: u32,
    ) {
        let graph = &mut self.graph;
        graph.end(body, flow);
        let saved = graph.tidy(body, locations, registers.callee_saved & registers.allocatable);
        graph.frame = Frame { saved, spill_bytes: Some(spill_bytes), ..Frame::default() };
        if graph.trace.is_on {
            graph.trace(body, locations);
        }
        graph.thread_jumps();
        graph.place_prologues(flow, &mut self.shrink_wrap);
    }

    pub fn merge_tails<E: Emitter<Inst: Hash + PartialEq>>(&mut self, code: &Code<'_, E>, flow: &Flow) {
        if self.graph.nodes.len() >= tails::LEAST_NODES {
            let postorder = self.order.postorder(&self.graph);
            self.graph.merge_tails(postorder, code, flow, &mut self.tails);
        }
    }

    /// Chooses the order in which [`emit`](Self::emit) takes the nodes.
    pub fn put_in_order(&mut self, flow: &Flow) {
        self.order.compute(&mut self.graph, flow);
    }

    pub fn emit<E: Emitter>(
        &self,
        body: &Body,
        locations: &[Location],
        payload: impl Fn(u32) -> E::Inst,
        emitter: &mut E,
    ) {
        self.graph.emit(&self.order, body, locations, payload, emitter);
    }
}
