//! The loop vectoriser: runs several rounds of a counted loop of one block at once, in 128-bit vectors.
//!
//! **Needs** rotated loops whose diamonds have become selects, and a clean-up afterwards. **Guarantees** the same
//! results, bit for bit: floats are never regrouped, so only integer reductions are taken. Accesses that may overlap
//! are checked at run time, and the original loop runs if they do, and for the rounds that are left over.
//! **Costs** a bounded look at each loop of one block, and one repair of SSA.
//!
//! [`plan`] decides, from what [`reduction`], [`widths`] and [`memory`] find, and [`emit`] writes the new loop.

mod bounds;
mod emit;
mod lanes;
mod memory;
mod plan;
mod reduction;
mod widths;

use super::Nest;
use super::bypass::simple_loop;
use crate::Copier;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Function};
use plan::Plan;
pub(crate) use plan::VECTOR_BITS;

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
    /// Takes only the loops with these headers, in which no round touches a byte that another writes.
    pub(super) fn run_on(&mut self, function: &mut Function, context: &Context<'_>, headers: &[Block]) -> Preserved {
        self.vectorize(function, context, Some(headers))
    }

    fn vectorize(&mut self, function: &mut Function, context: &Context<'_>, only: Option<&[Block]>) -> Preserved {
        function.homes.clear();
        if context.costs().vector_bits() < VECTOR_BITS {
            return Preserved::Everything;
        }
        let Some(nest) = Nest::prepare(function, context) else { return Preserved::Everything };
        let plan = |this| Plan::make(simple_loop(function, &nest, this)?, function, context, &nest, only.is_some());
        let is_chosen = |&this: &_| only.is_none_or(|headers| headers.contains(&nest.loops.header(this)));
        let plans: Vec<Plan> = nest.loops.inner_to_outer().filter(is_chosen).filter_map(plan).collect();
        plans.iter().for_each(|plan| emit::vectorize(function, plan, &mut self.copier));
        let preserved = nest.preserved;
        drop(nest);
        self.copier.repair(function, context).and(preserved)
    }
}
