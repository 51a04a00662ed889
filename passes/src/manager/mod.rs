//! Runs a pipeline over a module.
//!
//! A run of consecutive function passes goes a function at a time, callees first. A function pass changes only its
//! own function and reads only finished ones, so functions that do not reach each other are independent.

mod context;
mod inspection;
mod order;
mod pass;

pub use context::{Context, Level, Options};
pub use inspection::{Inspection, InspectionLog};
pub use order::{ExtensionPoint, Pipeline};
pub use pass::{Analysis, FunctionPass, ModulePass, Pass, Preserved};

use crate::analysis::CallGraph;
use context::Cache;
use luffer_ir::{Function, Module};
use pass::Instance;
use std::borrow::Cow;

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
impl Observer for () {}

/// A pipeline's passes with their scratch memory, which later modules reuse.
pub struct PassManager {
    /// One of each pass, however often it runs.
    instances: Vec<(Cow<'static, str>, Instance)>,
    /// Indices into `instances`: the whole pipeline, and the function passes that are about to run.
    steps: Vec<usize>,
    stage: Vec<usize>,
    cache: Cache,
    call_graph: CallGraph,
}

impl PassManager {
    /// A manager that runs this pipeline.
    pub fn new(pipeline: &Pipeline) -> Self {
        let (mut instances, mut steps) = (Vec::new(), Vec::new());
        for pass in pipeline.passes() {
            steps.push(instances.iter().position(|(name, _)| *name == pass.name).unwrap_or_else(|| {
                instances.push((pass.name.clone(), (pass.make)()));
                instances.len() - 1
            }));
        }
        Self { instances, steps, stage: Vec::new(), cache: Cache::default(), call_graph: CallGraph::default() }
    }

    /// Runs the pipeline over a verified module.
    pub fn run(&mut self, module: &mut Module, options: &Options<'_>) {
        self.run_observed(module, options, &mut ()).expect("only an observer stops a run");
    }

    /// Runs the pipeline over a verified module, telling the observer of each pass.
    pub fn run_observed(
        &mut self,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        self.stage.clear();
        for position in 0..self.steps.len() {
            let step = self.steps[position];
            if let Instance::Function(pass) = &mut self.instances[step].1 {
                if pass.begin(module) {
                    self.stage.push(step);
                }
                continue;
            }
            self.run_stage(module, options, observer)?;
            if let (name, Instance::Module(pass)) = &mut self.instances[step]
                && observer.before(name, module, None)
            {
                pass.run(module, options);
                observer.after(name, module, None).map_err(|message| stopped(name, message))?;
            }
        }
        self.run_stage(module, options, observer)
    }

    fn run_stage(
        &mut self,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        let Self { instances, stage, cache, call_graph, .. } = self;
        if stage.is_empty() {
            return Ok(());
        }
        call_graph.compute(module);
        for &symbol in call_graph.bottom_up() {
            let Some(mut function) = module.take_body(symbol) else { continue };
            let context = Context { module, options: *options, call_graph, symbol, cache };
            context.invalidate(Preserved::Nothing);
            let outcome = stage.iter().try_for_each(|&step| match &mut instances[step] {
                (name, Instance::Function(pass)) => run_one(name, &mut **pass, &mut function, &context, observer),
                (_, Instance::Module(_)) => Ok(()),
            });
            module.set_body(function);
            outcome?;
            for (step, (_, instance)) in instances.iter_mut().enumerate() {
                if let (true, Instance::Function(pass)) = (stage.contains(&step), instance) {
                    pass.finish(module, symbol);
                }
            }
        }
        stage.clear();
        Ok(())
    }
}

fn run_one(
    name: &str,
    pass: &mut dyn FunctionPass,
    function: &mut Function,
    context: &Context<'_>,
    observer: &mut dyn Observer,
) -> Result<(), PassError> {
    if !observer.before(name, context.module, Some(function)) {
        return Ok(());
    }
    context.invalidate(pass.run(function, context));
    function.resolve_aliases();
    observer.after(name, context.module, Some(function)).map_err(|message| stopped(name, message))
}

fn stopped(pass: &str, message: String) -> PassError {
    PassError::Stopped { pass: pass.into(), message }
}
