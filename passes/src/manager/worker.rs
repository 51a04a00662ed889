//! One thread's instances of a pipeline's passes, with its cache of analyses.

use super::context::Cache;
use super::pass::Instance;
use crate::analysis::CallGraph;
use crate::{Context, Observer, Options, PassError, Pipeline, Preserved};
use luffer_ir::{Function, Module, Symbol};
use std::borrow::Cow;
use std::ops::Range;

pub(super) struct Worker {
    /// One of each pass, however often it runs.
    instances: Vec<(Cow<'static, str>, Instance)>,
    /// Indices into `instances`: the whole pipeline, and the passes of the stage that has begun.
    steps: Vec<usize>,
    stage: Vec<usize>,
    cache: Cache,
}

fn stopped(pass: &str, message: String) -> PassError {
    PassError::Stopped { pass: pass.into(), message }
}

impl Worker {
    pub(super) fn new(pipeline: &Pipeline) -> Self {
        let (mut instances, mut steps) = (Vec::new(), Vec::new());
        for pass in pipeline.passes() {
            steps.push(instances.iter().position(|(name, _)| *name == pass.name).unwrap_or_else(|| {
                instances.push((pass.name.clone(), (pass.make)()));
                instances.len() - 1
            }));
        }
        Self { instances, steps, stage: Vec::new(), cache: Cache::default() }
    }

    pub(super) fn is_function_pass(&self, step: usize) -> bool {
        matches!(self.instances[self.steps[step]].1, Instance::Function(_))
    }

    pub(super) fn run_on_module(
        &mut self,
        step: usize,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        if let (name, Instance::Module(pass)) = &mut self.instances[self.steps[step]]
            && observer.before(name, module, None)
        {
            pass.run(module, options)
                .map_err(|cause| PassError::Failed { pass: name.to_string(), message: cause.to_string() })?;
            for symbol in (0..module.symbol_count() as u32).map(Symbol) {
                module.body_mut(symbol).into_iter().for_each(Function::resolve_aliases);
            }
            observer.after(name, module, None).map_err(|message| stopped(name, message))?;
        }
        Ok(())
    }

    /// Begins a stage. False if none of its passes has anything to do.
    pub(super) fn begin(&mut self, stage: Range<usize>, module: &Module) -> bool {
        let is_wanted = |&index: &usize| match &mut self.instances[index].1 {
            Instance::Function(pass) => pass.begin(module),
            Instance::Module(_) => false,
        };
        self.stage.clear();
        self.stage.extend(self.steps[stage].iter().copied().filter(is_wanted));
        !self.stage.is_empty()
    }

    /// Runs the stage on a function.
    pub(super) fn run(
        &mut self,
        function: &mut Function,
        module: &Module,
        options: &Options<'_>,
        call_graph: &CallGraph,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        let context = Context { module, options: *options, call_graph, symbol: function.symbol, cache: &self.cache };
        context.invalidate(Preserved::Nothing);
        for &index in &self.stage {
            if let (name, Instance::Function(pass)) = &mut self.instances[index]
                && observer.before(name, module, Some(function))
            {
                context.invalidate(pass.run(function, &context));
                function.resolve_aliases();
                observer.after(name, module, Some(function)).map_err(|message| stopped(name, message))?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, module: &mut Module, function: Symbol) {
        for (index, (_, instance)) in self.instances.iter_mut().enumerate() {
            if let (true, Instance::Function(pass)) = (self.stage.contains(&index), instance) {
                pass.finish(module, function);
            }
        }
    }
}
