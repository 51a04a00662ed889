//! Loop rotation: `while c { body }` becomes `if c { do { body } while c }`.
//!
//! **Needs** nothing. **Guarantees** that a loop whose small header decides whether to leave, and whose latch does
//! not, is tested at the bottom, so that a round takes one branch and the body is sure to run once the loop is
//! entered. **Costs** a copy of each such header, and one repair of SSA.

use super::duplicate::Duplicator;
use super::{Nest, copyable_size, split_edge};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Function, Loop, Opcode};

/// The largest header that is copied.
const LARGEST_HEADER: u32 = 14;

/// The `rotate` pass.
#[derive(Default)]
pub(crate) struct Rotate {
    duplicator: Duplicator,
    /// Each loop, with the header's edge that stays in it if it is to be rotated.
    plans: Vec<(Loop, Option<usize>)>,
    /// The old headers and their copies.
    tests: Vec<Block>,
}

impl FunctionPass for Rotate {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let Some(nest) = Nest::find(function, context) else { return Preserved::Everything };
        self.plans.clear();
        self.plans.extend(nest.loops.inner_to_outer().map(|this| (this, way_on(function, &nest, this))));
        if self.plans.iter().all(|(_, way_on)| way_on.is_none()) {
            return Preserved::Everything;
        }
        // Later loops come first, so a header's edges into them are final by the time that it is copied. Preheaders
        // are added now to save the next pass a round of analyses.
        for &(this, way_on) in &self.plans {
            let Some(way_on) = way_on else {
                nest.add_preheader(function, this);
                continue;
            };
            let header = nest.loops.header(this);
            self.duplicator.start_region(function, &[header]);
            self.duplicator.copy(function, &[header]);
            let guard = self.duplicator.block(header);
            nest.entries(this).for_each(|entry| function.edges_mut(entry.block)[entry.edge as usize].target = guard);
            split_edge(function, guard, way_on);
            self.tests.extend([guard, header]);
        }
        drop(nest);
        self.duplicator.repair(function, context);
        let cfg = context.analysis::<Cfg>(function);
        self.tests.drain(..).for_each(|block| bypass_parameters(function, &cfg, block));
        Preserved::Graph
    }
}

/// Replaces the parameters of a block with one way in by their arguments, so that counters are plain to see.
fn bypass_parameters(function: &mut Function, cfg: &Cfg, block: Block) {
    let &[way_in] = cfg.predecessors(block) else { return };
    for index in 0..function.parameters(block).len() {
        function.replace(
            function.parameters(block)[index],
            function.edge_arguments(way_in.block, way_in.edge as usize)[index],
        );
    }
    function.retain_parameters(block, |_| false);
    function.retain_edge_arguments(way_in.block, way_in.edge as usize, |_| false);
}

/// The header's edge that stays in the loop, if the loop is worth rotating.
fn way_on(function: &Function, nest: &Nest, this: Loop) -> Option<usize> {
    let header = nest.loops.header(this);
    if function.opcode(function.terminator(header)) != Opcode::Branch || !nest.is_exiting(function, this, header) {
        return None;
    }
    let mut latches = nest.cfg.predecessors(header).iter().filter(|edge| nest.loops.contains(this, edge.block));
    if latches.any(|latch| nest.is_exiting(function, this, latch.block)) {
        return None;
    }
    copyable_size(function, function.insts(header), LARGEST_HEADER)?;
    function.edges(header).iter().position(|edge| nest.loops.contains(this, edge.target))
}
