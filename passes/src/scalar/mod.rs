//! The passes that work on one function's values, memory and branches, without regard to its loops.

mod dce;
mod dse;
mod fold;
mod graph;
mod interval;
mod numbers;
mod partial;
mod retype;
mod sccp;
mod scoped;
mod simplify;
mod sink;
mod stores;
mod tables;
mod thread;
mod three_way;

pub(crate) use dce::DeadCode;
pub(crate) use dse::DeadStores;
pub use fold::fold;
pub(crate) use graph::SimplifyCfg;
pub(crate) use partial::PartialLoads;
pub(crate) use retype::Retype;
pub(crate) use sccp::Sccp;
pub(crate) use simplify::Simplify;
pub(crate) use sink::Sink;
pub(crate) use stores::MergeStores;
pub(crate) use tables::SwitchTables;
pub(crate) use thread::{EarlyThread, Thread};

use crate::Context;
use luffer_ir::{Block, Cfg, Function, Opcode};

/// Whether an operation may raise a floating-point flag that this function asks to have kept. It is then neither
/// folded, merged nor moved, since a call between two places may test or clear the flags.
#[inline]
pub(crate) fn raises_flag(function: &Function, context: &Context<'_>, opcode: Opcode) -> bool {
    use luffer_ir::Family::*;
    let may_raise = match opcode.family() {
        FloatBinary(_) | FloatUnary(_) | Rounding(_) | FloatExtreme(_) | Fused(_) | ToFloat(_) | ToInteger(_) => true,
        Reduction(reduction) => matches!(reduction.step().family(), FloatBinary(_) | FloatExtreme(_)),
        _ => opcode == Opcode::FloatCompare,
    };
    may_raise && context.attributes(function.symbol).trapping_math
}

/// Keeps those of a block's parameters that `kept` says, and the matching arguments of every edge to it.
fn retain_parameters(function: &mut Function, cfg: &Cfg, block: Block, kept: &[bool]) {
    debug_assert_eq!(kept.len(), function.parameters(block).len());
    function.retain_parameters(block, |index| kept[index]);
    for edge in cfg.predecessors(block) {
        function.retain_edge_arguments(edge.block, edge.edge as usize, |index| kept[index]);
    }
}
