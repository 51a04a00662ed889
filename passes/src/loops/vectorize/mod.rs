//! The loop vectoriser: runs several rounds of a counted innermost loop at once.
//!
//! **Needs** rotated loops, and a clean-up afterwards. **Guarantees** the same results, bit for bit: floats are
//! regrouped only where they allow it. It writes nothing that the loop would not, and reads nothing that could fault.
//! Accesses that may overlap are checked at run time, and the original loop runs if they do.
//! **Costs** a bounded look at each small loop without calls, and one repair of SSA.
//!
//! | step | modules |
//! | --- | --- |
//! | read a round into a [`graph`] | [`shape`], [`reader`], [`idioms`], [`memory`] |
//! | find what ties a round to others | [`carried`], [`dependences`] |
//! | choose the lanes of each value | [`widths`], [`gathering`]; all this makes a [`plan`] |
//! | price it, and write it | [`stages`], [`emit`] |

mod carried;
mod dependences;
mod emit;
mod gathering;
mod graph;
mod idioms;
mod memory;
mod plan;
mod reader;
mod shape;
mod stages;
mod widths;

use super::Nest;
use crate::Copier;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Function};
use plan::Plan;

/// The bits of the narrowest registers that are of use.
pub(crate) const VECTOR_BITS: u32 = 128;

/// The `vectorize` pass.
#[derive(Default)]
pub(crate) struct Vectorize {
    copier: Copier,
}

impl FunctionPass for Vectorize {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        self.vectorize(function, context, None)
    }
}

impl Vectorize {
    /// Vectorises only the loops with these headers. In each, no round touches what another one writes.
    pub(super) fn run_on(&mut self, function: &mut Function, context: &Context<'_>, headers: &[Block]) -> Preserved {
        self.vectorize(function, context, Some(headers))
    }

    fn vectorize(&mut self, function: &mut Function, context: &Context<'_>, only: Option<&[Block]>) -> Preserved {
        let costs = context.costs();
        if costs.vector_bits() < VECTOR_BITS {
            return Preserved::Everything;
        }
        let Some(nest) = Nest::prepare(function, context) else { return Preserved::Everything };
        let loops =
            nest.loops.inner_to_outer().filter(|&this| only.is_none_or(|only| only.contains(&nest.loops.header(this))));
        let plans: Vec<Plan> =
            loops.filter_map(|this| Plan::make(function, context, &nest, this, only.is_some())).collect();
        let (preserved, block_count) = (nest.preserved, function.block_count());
        drop(nest);
        for plan in &plans {
            if let Some(stages) = stages::choose(function, costs, plan) {
                // Memory is no longer written a round at a time.
                function.homes.clear();
                emit::vectorize(function, costs, plan, &stages, &mut self.copier);
            }
        }
        match self.copier.repair(function, context) {
            // Pricing leaves empty blocks that nothing reaches.
            Preserved::Everything if function.block_count() != block_count => Preserved::Nothing,
            repaired => repaired.and(preserved),
        }
    }
}
