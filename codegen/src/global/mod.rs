//! The global register allocator, for `-O1` and `-O2`.
//!
//! It decides first and repairs afterwards. The [`planner`] chooses registers by priority, with the whole function in
//! view and no care for awkward cases; [`rewrite`] then walks the code once and makes each instruction right, whatever
//! the plan says. Every stage is near-linear, and has a budget where it otherwise would not be.
//!
//! `docs/back-end.md` follows one function through the stages.

mod analyses;
mod bundles;
mod costs;
mod liveness;
mod occupancy;
mod plan;
mod planner;
mod pressure;
mod regions;
mod rewrite;
mod spills;

use crate::checker::{self, CheckError, Trace};
use crate::layout::{Code, Layout, distinct_sources};
use crate::machine::Body;
use crate::table::{NONE, span};
use crate::{Emitter, Environment, MachineFunction, Registers};
use analyses::Analyses;
use luffer_ir::Sanitizers;
use std::hash::Hash;

/// Debug builds check functions up to this many instructions; the checker is not linear.
const MOST_CHECKED_INSTS: usize = 2000;

/// The global allocator's buffers, to be reused from function to function.
#[derive(Default)]
pub(crate) struct GlobalAllocator {
    analyses: Analyses,
    plan: plan::Plan,
    planner: planner::Planner,
    rewriter: rewrite::Rewriter,
    spills: spills::Spills,
    layout: Layout,
}

impl GlobalAllocator {
    /// Allocates `function`, lays it out, and passes it to `emitter`. The function must be cleared afterwards.
    ///
    /// The checker runs if the options ask for it. A debug build runs it on all but very large functions in any case, and then
    /// panics if it finds a fault.
    pub fn run<E: Emitter<Inst: Hash + PartialEq>>(
        &mut self,
        function: &mut MachineFunction<E::Inst>,
        registers: Registers,
        environment: &Environment<'_>,
        emitter: &mut E,
    ) -> Result<(), CheckError> {
        let checks = environment.options.checks_allocation;
        self.planner.saves_in_pairs = E::SAVES_IN_PAIRS;
        self.arrange(&mut function.body, registers);
        let checks_anyway = cfg!(debug_assertions) && function.body.insts.len() <= MOST_CHECKED_INSTS;
        if checks || checks_anyway {
            self.layout.put_in_order(&self.analyses.flow);
            match self.check(&function.body, registers) {
                Err(error) if !checks => panic!("{error}"),
                outcome => outcome?,
            }
        }
        let (body, locations, sources) = (&function.body, &self.rewriter.locations, &distinct_sources(environment));
        let code = Code::<E> { body, locations, payloads: &function.payloads, sources };
        // A sanitiser's library knows a check by the address that its call returns to.
        let checked = environment.module.symbol(environment.function.symbol).no_sanitize;
        if (checked & (Sanitizers::ADDRESS | Sanitizers::COVERAGE)).is_empty() {
            self.layout.merge_tails(&code, &self.analyses.flow);
        }
        self.layout.put_in_order(&self.analyses.flow);
        self.layout.emit(
            &function.body,
            &self.rewriter.locations,
            |payload| function.payloads[payload as usize],
            emitter,
        );
        Ok(())
    }

    /// What the search for variables is told of the function in hand.
    pub fn variable_trace(&mut self) -> &mut crate::variables::Trace {
        &mut self.layout.graph.trace
    }

    /// For each virtual register of the function that [`run`](Self::run) was last given, where instructions find it.
    pub fn places<I>(&self, function: &MachineFunction<I>) -> Vec<Vec<crate::Location>> {
        let mut places = vec![Vec::new(); function.body.vregs.len()];
        for inst in function.body.insts.iter().filter(|inst| inst.payload != NONE) {
            for index in span(inst.operands) {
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

    /// Checks the function in hand.
    pub(crate) fn check(&self, body: &Body, registers: Registers) -> Result<(), CheckError> {
        checker::check(body, registers, &self.trace(body))
    }

    pub(crate) fn trace(&self, body: &Body) -> Trace {
        let mut trace = Trace::default();
        self.layout.emit(body, &self.rewriter.locations, |payload| payload, &mut trace);
        trace
    }

    /// How often a block of the function in hand is expected to run.
    #[cfg(test)]
    pub(crate) fn frequency(&self, block: u32) -> f32 {
        self.analyses.flow.frequency(block)
    }

    /// A value's bundle, that bundle's density, and the register in which it spends most time.
    #[cfg(test)]
    pub(crate) fn bundle_of(&self, vreg: crate::VReg) -> (crate::VReg, f32, Option<crate::PReg>) {
        let root = self.analyses.bundles.root(vreg);
        (root, self.planner.density(&self.analyses, root), self.plan.homes[root.index()])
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
        self.planner.run(body, &self.analyses, registers, &mut self.plan);
        self.rewriter.run(body, &self.analyses, &self.plan);
        self.layout.graph.start(body, &self.analyses.flow);
        let spill_bytes =
            self.spills.run(body, &self.analyses, &mut self.rewriter, self.plan.paid(), &mut self.layout.graph);
        self.layout.arrange(body, &self.analyses.flow, &self.rewriter.locations, registers, spill_bytes);
        self.layout.graph.frame.spill_alignment = self.spills.alignment();
    }
}
