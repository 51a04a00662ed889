//! The global register allocator, for `-O1` and `-O2`.
//!
//! It decides first and repairs afterwards. [`plan`] chooses registers by priority, with the whole function in view
//! and no care for awkward cases; [`rewrite`] then walks the code once and makes each instruction right, whatever the
//! plan says. Every stage is near-linear, and has a budget where it otherwise would not be.

mod bundles;
pub(crate) mod flow;
mod liveness;
mod occupancy;
mod plan;
mod pressure;
mod regions;
mod rewrite;
mod spills;

use crate::checker::Trace;
use crate::layout::Layout;
use crate::layout::tails::Code;
use crate::machine::Body;
use crate::{AllocationChecker, CheckError, Emitter, MachineFunction, Registers};
use std::hash::Hash;

/// Debug builds check functions up to this many instructions; the checker is not linear.
const MOST_CHECKED_INSTS: usize = 2000;

/// Makes `table` hold `length` copies of `value`.
#[inline(never)]
pub(crate) fn refill<T: Clone>(table: &mut Vec<T>, length: usize, value: T) {
    table.clear();
    table.resize(length, value);
}

/// What is known of a function before any register is chosen.
#[derive(Default)]
struct Analyses {
    flow: flow::Flow,
    liveness: liveness::Liveness,
    bundles: bundles::Bundles,
}

/// The global allocator's buffers, to be reused from function to function.
#[derive(Default)]
pub struct GlobalAllocator {
    analyses: Analyses,
    plan: plan::Plan,
    regions: regions::Regions,
    rewriter: rewrite::Rewriter,
    spills: spills::Spills,
    layout: Layout,
}

impl GlobalAllocator {
    /// Allocates `function`, lays it out, and passes it to `emitter`. The function must be cleared afterwards.
    ///
    /// A debug build also runs the checker on all but very large functions, and panics if it finds a fault.
    pub fn run<E: Emitter<Inst: Hash + PartialEq>>(
        &mut self,
        function: &mut MachineFunction<E::Inst>,
        registers: Registers,
        checker: Option<AllocationChecker>,
        emitter: &mut E,
    ) -> Result<(), CheckError> {
        self.arrange(&mut function.body, registers);
        let checks_anyway = cfg!(debug_assertions) && function.body.insts.len() <= MOST_CHECKED_INSTS;
        if checks_anyway || checker.is_some() {
            self.layout.put_in_order(&self.analyses.flow);
        }
        if let Some(checker) = checker {
            checker.global(self, function, registers)?;
        } else if checks_anyway && let Err(error) = AllocationChecker::SYMBOLIC.global(self, function, registers) {
            panic!("{error}");
        }
        let code =
            Code::<E> { body: &function.body, locations: &self.rewriter.locations, payloads: &function.payloads };
        self.layout.merge_tails(&code, &self.analyses.flow);
        self.layout.put_in_order(&self.analyses.flow);
        self.layout.emit(
            &function.body,
            &self.rewriter.locations,
            |payload| function.payloads[payload as usize],
            emitter,
        );
        Ok(())
    }

    /// For each virtual register of the function that [`run`](Self::run) was last given, where instructions find it.
    pub fn places<I>(&self, function: &MachineFunction<I>) -> Vec<Vec<crate::Location>> {
        let mut places = vec![Vec::new(); function.body.vregs.len()];
        for inst in function.body.insts.iter().filter(|inst| inst.payload != crate::machine::NONE) {
            for index in crate::machine::span(inst.operands) {
                let (list, location) =
                    (&mut places[function.body.operands[index].operand.vreg.index()], self.rewriter.locations[index]);
                if !list.contains(&location) {
                    list.push(location);
                }
            }
        }
        function.body.vregs.iter().map(|vreg| places[vreg.alias.index()].clone()).collect()
    }

    /// An allocator that runs out of budget even on small functions.
    #[cfg(test)]
    pub(crate) fn starved() -> GlobalAllocator {
        let mut allocator = GlobalAllocator::default();
        allocator.analyses.liveness.allowance = liveness::Allowance { per_inst: 0, per_value: 2 };
        allocator
    }

    pub(crate) fn trace(&self, body: &Body) -> Trace {
        let mut trace = Trace::default();
        self.layout.emit(body, &self.rewriter.locations, |payload| payload, &mut trace);
        trace
    }

    /// Does all that the checker covers.
    #[cfg(test)]
    pub(crate) fn allocate(&mut self, body: &mut Body, registers: Registers) {
        self.arrange(body, registers);
        self.layout.put_in_order(&self.analyses.flow);
    }

    fn arrange(&mut self, body: &mut Body, registers: Registers) {
        let Analyses { flow, liveness, bundles } = &mut self.analyses;
        flow.compute(body);
        liveness.compute(body, flow);
        bundles.compute(body, flow, liveness);
        self.plan.compute(body, &self.analyses, registers, &mut self.regions);
        self.rewriter.run(body, &self.analyses, &self.plan);
        self.layout.start(body, &self.analyses.flow);
        let spill_bytes = self.spills.run(body, &self.analyses, &mut self.rewriter, self.plan.paid(), &mut self.layout);
        self.layout.arrange(body, &self.analyses.flow, &self.rewriter.locations, registers, spill_bytes);
    }
}
