//! The clean-up between loop passes, which is spent only on the functions that can gain from it.
//!
//! **Needs** nothing. **Guarantees** that a small innermost loop without calls has no dead code, and is one block
//! if `if-convert` can make it one. **Costs** `dce` and `if-convert`, in the functions that have such a loop.

use super::Nest;
use crate::scalar::{DeadCode, Simplify, SimplifyCfg};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::Function;

/// The most blocks of a loop that may become one.
const MOST_BLOCKS: usize = 5;

/// The `tidy-loops` pass.
pub(crate) struct Tidy {
    dead_code: DeadCode,
    graph: SimplifyCfg,
}

impl Default for Tidy {
    fn default() -> Self {
        Self { dead_code: DeadCode::default(), graph: SimplifyCfg::making_selects() }
    }
}

impl FunctionPass for Tidy {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let has_candidate = Nest::find(function, context).is_some_and(|nest| {
            nest.loops.inner_to_outer().any(|this| {
                nest.loops.blocks(this).len() <= MOST_BLOCKS
                    && nest.latches(this).len() == 1
                    && nest.loops.blocks(this).iter().filter(|&&block| nest.is_exiting(function, this, block)).count()
                        == 1
                    && !nest.insts(function, this).any(|inst| function.opcode(inst).is_call())
            })
        });
        if !has_candidate {
            return Preserved::Everything;
        }
        run_all(&mut [&mut self.dead_code, &mut self.graph], function, context)
    }
}

/// `simplify`, `dce` and `simplify-cfg`, for a pass to run after it has changed the graph.
#[derive(Default)]
pub(crate) struct CleanUp {
    simplify: Simplify,
    dead_code: DeadCode,
    graph: SimplifyCfg,
}

impl FunctionPass for CleanUp {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        run_all(&mut [&mut self.simplify, &mut self.dead_code, &mut self.graph], function, context)
    }
}

/// Runs passes within another, as the manager would, and leaves only fresh analyses.
pub(crate) fn run_all(
    passes: &mut [&mut dyn FunctionPass],
    function: &mut Function,
    context: &Context<'_>,
) -> Preserved {
    let mut changed = false;
    for pass in passes {
        changed |= context.run(*pass, function) != Preserved::Everything;
    }
    Preserved::Graph.when(changed)
}
