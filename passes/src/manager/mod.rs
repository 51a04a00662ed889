//! Runs a pipeline over a module.
//!
//! Consecutive function passes form a *stage*, which finishes one function before it starts the next, so that the
//! function stays in the cache. A stage of independent passes takes the functions in any order, on several threads.
//! From the first pass that is not independent to the next module pass, a stage takes them callees first, on one.

mod context;
mod inspection;
mod order;
mod pass;
#[cfg(test)]
mod tests;
mod worker;

pub use context::{Context, Level, Options};
pub use inspection::{Inspection, InspectionLog};
pub use order::{ExtensionPoint, Pipeline};
pub use pass::{Analysis, FunctionPass, ModulePass, Pass, PassFailure, Preserved};

use crate::analysis::CallGraph;
use luffer_ir::{Function, Module, Order};
use std::ops::Range;
use std::sync::Mutex;
use worker::Worker;

/// How many instructions make another thread worth its start.
const WORK_PER_THREAD: usize = 4000;

/// Why a pipeline could not be made or finished.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PassError {
    /// No pass has this name.
    #[error("there is no pass `{name}`; the passes are {}", known.join(", "))]
    Unknown {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// Two passes have this name.
    #[error("there is already a pass `{0}`")]
    Duplicate(String),
    /// Each of these passes asks to run after the next, and the last is the first.
    #[error("these passes wait for each other: `{}`", .0.join("` runs after `"))]
    Cycle(Vec<String>),
    /// A pass gave up.
    #[error("the pass `{pass}` failed: {message}")]
    Failed {
        /// Its name.
        pass: String,
        /// Its reason.
        message: String,
    },
    /// An observer stopped the run.
    #[error("after the pass `{pass}`: {message}")]
    Stopped {
        /// The pass that had just run.
        pass: String,
        /// What the observer found.
        message: String,
    },
}

/// Watches each run of a pass. `function` is the one being changed, or `None` for a module pass.
pub trait Observer {
    /// Whether it needs to be told anything. If so, every pass runs on the calling thread.
    fn is_watching(&self) -> bool {
        true
    }

    /// Called before a run. False skips it.
    fn before(&mut self, _pass: &str, _module: &Module, _function: Option<&Function>) -> bool {
        true
    }

    /// Called after a run. An error ends the pipeline.
    fn after(&mut self, _pass: &str, _module: &Module, _function: Option<&Function>) -> Result<(), String> {
        Ok(())
    }
}

/// Watches nothing.
impl Observer for () {
    fn is_watching(&self) -> bool {
        false
    }
}

/// A pipeline's passes with their scratch memory, which later modules reuse.
pub struct PassManager {
    pipeline: Pipeline,
    /// One for each thread that has ever been needed, starting with the caller's.
    workers: Vec<Worker>,
    call_graph: CallGraph,
}

impl PassManager {
    /// A manager that runs this pipeline.
    pub fn new(pipeline: &Pipeline) -> Self {
        Self { pipeline: pipeline.clone(), workers: vec![Worker::new(pipeline)], call_graph: CallGraph::default() }
    }

    /// Runs the pipeline over a verified module.
    pub fn run(&mut self, module: &mut Module, options: &Options<'_>) -> Result<(), PassError> {
        self.run_observed(module, options, &mut ())
    }

    /// Runs the pipeline over a verified module, telling the observer of each pass.
    pub fn run_observed(
        &mut self,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        let mut start = 0;
        while let Some(first) = self.pipeline.passes().get(start) {
            let belongs = |&step: &usize| {
                self.workers[0].is_function_pass(step)
                    && (!first.is_independent || self.pipeline.passes()[step].is_independent)
            };
            let stage = start..start + (start..self.pipeline.passes().len()).take_while(belongs).count();
            start = stage.end.max(start + 1);
            if stage.is_empty() {
                self.workers[0].run_on_module(stage.start, module, options, observer)?;
            } else if first.is_independent {
                self.run_in_any_order(stage, module, options, observer)?;
            } else {
                self.run_callees_first(stage, module, options, observer)?;
            }
        }
        Ok(())
    }

    fn run_callees_first(
        &mut self,
        stage: Range<usize>,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        let worker = &mut self.workers[0];
        if !worker.begin(stage, module) {
            return Ok(());
        }
        self.call_graph.compute(module);
        for &symbol in self.call_graph.bottom_up() {
            let Some(mut function) = module.take_body(symbol) else { continue };
            let outcome = worker.run(&mut function, module, options, &self.call_graph, observer);
            module.set_body(function);
            outcome?;
            worker.finish(module, symbol);
        }
        Ok(())
    }

    fn run_in_any_order(
        &mut self,
        stage: Range<usize>,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        let worthwhile = module.bodies().map(Function::inst_count).sum::<usize>() / WORK_PER_THREAD;
        let threads = if observer.is_watching() { 1 } else { options.threads.min(worthwhile).max(1) };
        self.workers.extend((self.workers.len()..threads).map(|_| Worker::new(&self.pipeline)).collect::<Vec<_>>());
        let workers = &mut self.workers[..threads];
        if !workers.iter_mut().all(|worker| worker.begin(stage.clone(), module)) {
            return Ok(());
        }
        self.call_graph.compute_without_edges(module);
        let symbols: Vec<_> = module.bodies().map(|body| body.symbol).collect();
        let mut bodies: Vec<_> = symbols.into_iter().filter_map(|symbol| module.take_body(symbol)).collect();
        if threads > 1 {
            // The largest go first, so that no thread is left alone with one at the end.
            bodies.order_by(|body| std::cmp::Reverse(body.inst_count()));
        }
        let queue = Mutex::new(bodies.iter_mut());
        let work = |worker: &mut Worker, observer: &mut dyn Observer| {
            let mut taken = std::iter::from_fn(|| queue.lock().ok()?.next());
            taken.try_for_each(|function| worker.run(function, module, options, &self.call_graph, observer))
        };
        let (own, others) = workers.split_at_mut(1);
        let outcome = std::thread::scope(|scope| {
            for worker in others {
                // If the system has no thread to give, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || work(worker, &mut ()));
            }
            work(&mut own[0], observer)
        });
        bodies.into_iter().for_each(|body| module.set_body(body));
        outcome
    }
}
