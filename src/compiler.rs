//! The whole pipeline: verify, optimise, generate code, write an object.

use crate::{Error, Level, Module, Options, Pipeline, target};
use luffer_codegen::{Allocator, CodegenOptions, CompiledFunction, CompiledModule, FunctionCompiler, Target};
use luffer_ir::{Function, Order};
use luffer_object_emit::ObjectOptions;
use luffer_passes::{Observer, PassManager};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Compiles modules ahead of time. It keeps its working memory, so later modules compile faster than the first.
pub struct Compiler {
    options: Options,
    target: Arc<dyn Target>,
    passes: PassManager,
    back_end: Box<dyn FunctionCompiler>,
}

impl Compiler {
    /// A compiler with these options, or with a [`Level`] and the defaults for the rest.
    pub fn new(options: impl Into<Options>) -> Result<Self, Error> {
        let options = options.into();
        let target = target::choose(&options)?;
        let passes = match &options.pipeline {
            Some(pipeline) => PassManager::new(pipeline),
            None => PassManager::new(&Pipeline::standard(options.level)),
        };
        Ok(Self { back_end: target.function_compiler(), options, target, passes })
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The back end that the options chose.
    pub fn target(&self) -> &Arc<dyn Target> {
        &self.target
    }

    /// Optimises a module and gives it as a relocatable ELF object.
    pub fn object(&mut self, module: &mut Module) -> Result<Vec<u8>, Error> {
        self.optimize(module)?;
        let compiled = self.generate(module)?;
        self.write_object(module, &compiled)
    }

    /// Writes what [`Compiler::generate`] gave as a relocatable ELF object.
    pub fn write_object(&self, module: &Module, compiled: &CompiledModule) -> Result<Vec<u8>, Error> {
        Ok(luffer_object_emit::write_object(module, compiled, self.target.platform(), &self.object_options())?)
    }

    fn object_options(&self) -> ObjectOptions {
        let Options { function_sections, data_sections, .. } = self.options;
        ObjectOptions { function_sections, data_sections, debug_prefix_map: self.options.debug_prefix_map.clone() }
    }

    /// Writes what [`Compiler::generate`] gave as assembly text, for GNU as or clang.
    #[cfg(feature = "assembly")]
    pub fn write_assembly(&self, module: &Module, compiled: &CompiledModule) -> Result<String, Error> {
        let (platform, options) = (self.target.platform(), self.object_options());
        Ok(luffer_object_emit::write_assembly(module, compiled, platform, &options, target::DISASSEMBLER)?)
    }

    /// Runs the passes over a module.
    pub fn optimize(&mut self, module: &mut Module) -> Result<(), Error> {
        self.optimize_observed(module, &mut ())
    }

    /// Runs the passes over a module, and tells the observer of each.
    pub fn optimize_observed(&mut self, module: &mut Module, observer: &mut dyn Observer) -> Result<(), Error> {
        if let Some(checks) = self.options.check {
            (checks.module)(module)?
        } else {
            luffer_ir::verify_symbols(module)?
        }
        let Options { level, interposition, keep_null_checks, keep_memory_loops, threads, .. } = self.options;
        let options = luffer_passes::Options {
            level,
            register_passing: Some(&*self.target),
            interposition,
            keep_null_checks,
            keep_memory_loops,
            threads,
        };
        Ok(self.passes.run_observed(module, &options, observer)?)
    }

    /// Generates code for every function that a module defines, running no passes.
    pub fn generate(&mut self, module: &Module) -> Result<CompiledModule, Error> {
        let defined = module.bodies().filter(|function| module.symbol(function.symbol).is_defined());
        let defined: Vec<&Function> = defined.collect();
        let (options, target, next) = (&self.options, &self.target, AtomicUsize::new(0));
        let work = |back_end: &mut dyn FunctionCompiler| -> Vec<_> {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            taken.map_while(|index| Some((index, generate(back_end, options, module, defined.get(index)?)))).collect()
        };
        let mut results = std::thread::scope(|scope| {
            // If the system has no thread to give, the others do its share.
            let start =
                |_| std::thread::Builder::new().spawn_scoped(scope, || work(&mut *target.function_compiler())).ok();
            let others: Vec<_> = (1..options.threads.min(defined.len())).filter_map(start).collect();
            let mut results = work(&mut *self.back_end);
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        });
        // The module's order makes the output, and the first error, the same with any number of threads.
        results.order_by(|&(index, _)| index);
        Ok(CompiledModule { functions: results.into_iter().map(|(_, result)| result).collect::<Result<_, _>>()? })
    }

    /// Generates code for one function, running no passes.
    pub fn generate_function(&mut self, module: &Module, function: &Function) -> Result<CompiledFunction, Error> {
        generate(&mut *self.back_end, &self.options, module, function)
    }

    #[cfg(feature = "explain")]
    pub(crate) fn explain_code(
        &mut self,
        module: &Module,
        function: &Function,
    ) -> Result<luffer_codegen::Explanation, Error> {
        Ok(self.back_end.explain(module, function, &codegen_options(&self.options))?)
    }
}

fn generate(
    back_end: &mut dyn FunctionCompiler,
    options: &Options,
    module: &Module,
    function: &Function,
) -> Result<CompiledFunction, Error> {
    if let Some(checks) = options.check {
        (checks.function)(module, function)?;
    }
    Ok(back_end.compile(module, function, &codegen_options(options))?)
}

fn codegen_options(options: &Options) -> CodegenOptions {
    let Options { level, relocation_model, frame_pointers, check, .. } = *options;
    let allocator = if level == Level::O0 { Allocator::Spot } else { Allocator::Global };
    CodegenOptions { allocator, relocation_model, frame_pointers, checker: check.map(|checks| checks.allocation) }
}
