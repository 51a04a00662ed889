//! One thread's instances of a pipeline's passes, with its cache of analyses.

use super::context::Cache;
use super::pass::{Instance, Subject};
use super::stage::{Finished, Stage};
use crate::analysis::CallGraph;
use crate::{Context, Observer, Options, PassError, Pipeline, Preserved};
use luffer_ir::{Function, Module, Symbol};
use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

/// What all the threads of a stage share.
pub(super) struct Surroundings<'a> {
    pub module: &'a Module,
    pub options: &'a Options<'a>,
    pub call_graph: &'a CallGraph,
    pub stage: &'a Stage,
    pub sees_callees: bool,
}

pub(super) struct Worker {
    /// One of each pass, however often it runs.
    instances: Vec<(Cow<'static, str>, Instance)>,
    /// The whole pipeline, and the passes of the stage that has begun.
    steps: Vec<Step>,
    stage: Vec<Step>,
    cache: Cache,
}

#[derive(Clone, Copy)]
struct Step {
    instance: usize,
    subject: Subject,
    is_optional: bool,
    blurs_accesses: bool,
}

fn stopped(pass: &str, message: String) -> PassError {
    PassError::Stopped { pass: pass.into(), message }
}

impl Worker {
    pub(super) fn new(pipeline: &Pipeline) -> Self {
        let (mut instances, mut steps) = (Vec::new(), Vec::new());
        for pass in pipeline.passes() {
            let instance = instances.iter().position(|(name, _)| *name == pass.name).unwrap_or_else(|| {
                instances.push((pass.name.clone(), (pass.make)()));
                instances.len() - 1
            });
            steps.push(Step {
                instance,
                subject: pass.subject,
                is_optional: pass.is_optional,
                blurs_accesses: pass.blurs_accesses,
            });
        }
        Self { instances, steps, stage: Vec::new(), cache: Cache::default() }
    }

    pub(super) fn is_function_pass(&self, step: usize) -> bool {
        matches!(self.instances[self.steps[step].instance].1, Instance::Function(_))
    }

    pub(super) fn run_on_module(
        &mut self,
        step: usize,
        module: &mut Module,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), PassError> {
        if let (name, Instance::Module(pass)) = &mut self.instances[self.steps[step].instance]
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
        let is_wanted = |step: &Step| match &mut self.instances[step.instance].1 {
            Instance::Function(pass) => pass.begin(module),
            Instance::Module(_) => false,
        };
        self.stage.clear();
        self.stage.extend(self.steps[stage].iter().copied().filter(is_wanted));
        !self.stage.is_empty()
    }

    /// Whether any pass of the stage has work in a function.
    pub(super) fn is_concerned_with(&self, function: &Function, module: &Module) -> bool {
        let is_concerned = |step: &Step| matches!(&self.instances[step.instance].1, Instance::Function(pass) if pass.concerns(function, module));
        self.stage.iter().any(is_concerned)
    }

    /// Runs the stage on functions until none is left.
    pub(super) fn run_all(&mut self, around: &Surroundings<'_>, observer: &mut dyn Observer) -> Result<(), PassError> {
        let &Surroundings { module, options, call_graph, stage, sees_callees } = around;
        let is_watched = observer.is_watching();
        while let Some((mut function, turn)) = stage.take() {
            if self.stage.len() > 1 {
                function.prefetch();
            }
            let attributes = module.symbol(function.symbol).attributes();
            let features = attributes.features.apply(options.features);
            let costs =
                options.costs.filter(|_| features != options.features).and_then(|it| it.with_features(features));
            let options = Options { costs: costs.as_deref().or(options.costs), ..*options };
            let mut context = Context {
                module,
                options: options.within(attributes),
                call_graph,
                symbol: function.symbol,
                cache: &self.cache,
                stage,
                turn: if sees_callees { turn.number } else { 0 },
                attributes: Cell::new(attributes),
                history: Cell::default(),
                deferred: Default::default(),
            };
            context.invalidate(Preserved::Nothing);
            let mut subject = Subject::of(&function);
            let outcome = self.stage.iter().try_for_each(|step| {
                let is_barred =
                    (step.is_optional && attributes.unoptimized) || (step.blurs_accesses && context.checks_addresses());
                if (step.subject > subject && !is_watched) || is_barred {
                    return Ok(());
                }
                let (name, Instance::Function(pass)) = &mut self.instances[step.instance] else { return Ok(()) };
                if is_watched && !observer.before(name, module, Some(&function)) {
                    return Ok(());
                }
                if step.subject <= subject {
                    let preserved = context.run(&mut **pass, &mut function);
                    if preserved != Preserved::Everything {
                        subject = Subject::of(&function);
                        // Inlined code brings its options along.
                        context.options = options.within(context.attributes.get());
                    }
                }
                if !is_watched {
                    return Ok(());
                }
                observer.after(name, module, Some(&function)).map_err(|message| stopped(name, message))
            });
            let (attributes, history) = (context.attributes.get(), context.history.get());
            turn.finish(Finished { body: Some(function), attributes, history });
            outcome?;
        }
        Ok(())
    }
}
