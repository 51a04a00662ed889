//! The whole pipeline: verify, optimise, generate code, write an object.

use crate::{Error, Level, Module, Options, Pipeline, RelocationModel, target};
use luffer_codegen::{
    Allocator, CodegenError, CodegenOptions, CompiledFunction, CompiledModule, FunctionCompiler, Referent, Target,
};
use luffer_ir::{Cfg, Function, HandleMap, Symbol, sort_by_number};
use luffer_jit::DefaultFloatMode;
use luffer_object_emit::ObjectOptions;
use luffer_passes::{Observer, PassManager, on_threads, threads_for};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Compiles modules ahead of time. It keeps its working memory, so later modules compile faster than the first.
pub struct Compiler {
    options: Options,
    target: Arc<dyn Target>,
    passes: PassManager,
    /// One for each thread that has ever been needed, starting with the caller's.
    back_ends: Vec<BackEnd>,
}

/// One thread's code generator, and what it has made of the module in hand.
struct BackEnd {
    compiler: Box<dyn FunctionCompiler>,
    results: Vec<(Symbol, Result<CompiledFunction, Error>)>,
}

impl BackEnd {
    fn new(target: &dyn Target) -> Self {
        Self { compiler: target.function_compiler(), results: Vec::new() }
    }
}

impl Compiler {
    /// A compiler with these options, or with a [`Level`] and the defaults for the rest.
    pub fn new(options: impl Into<Options>) -> Result<Self, Error> {
        let options = options.into();
        Ok(Self::with_target(target::choose(&options)?, options))
    }

    /// A compiler with a back end of your own. [`Options::triple`] and [`Options::cpu`] are then not read.
    pub fn with_target(target: Arc<dyn Target>, options: impl Into<Options>) -> Self {
        let options = options.into();
        let passes = match &options.pipeline {
            Some(pipeline) => PassManager::new(pipeline),
            None => PassManager::new(&Pipeline::standard(options.level)),
        };
        Self { back_ends: vec![BackEnd::new(&*target)], options, target, passes }
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The back end.
    pub fn target(&self) -> &Arc<dyn Target> {
        &self.target
    }

    /// Optimises a module and gives it as a relocatable ELF object.
    pub fn object(&mut self, module: &mut Module) -> Result<Vec<u8>, Error> {
        self.optimize(module)?;
        let compiled = self.generate(module)?;
        self.write_object(module, &compiled)
    }

    /// As [`Compiler::object`], for code that is known to live there.
    #[cfg(feature = "linker")]
    pub(crate) fn object_for(&mut self, model: crate::RelocationModel, module: &mut Module) -> Result<Vec<u8>, Error> {
        let chosen = std::mem::replace(&mut self.options.relocation_model, model);
        let object = self.object(module);
        self.options.relocation_model = chosen;
        object
    }

    /// Writes what [`Compiler::generate`] gave as a relocatable ELF object.
    pub fn write_object(&self, module: &Module, compiled: &CompiledModule) -> Result<Vec<u8>, Error> {
        Ok(luffer_object_emit::write_object(module, compiled, &*self.target, &self.object_options())?)
    }

    fn object_options(&self) -> ObjectOptions {
        let Options { function_sections, data_sections, .. } = self.options;
        ObjectOptions { function_sections, data_sections, debug_prefix_map: self.options.debug_prefix_map.clone() }
    }

    /// Writes what [`Compiler::generate`] gave as assembly text, for GNU as or clang.
    #[cfg(feature = "assembly")]
    pub fn write_assembly(&self, module: &Module, compiled: &CompiledModule) -> Result<String, Error> {
        Ok(luffer_object_emit::write_assembly(module, compiled, &*self.target, &self.object_options())?)
    }

    /// Gives a module as LLVM's textual IR, with the same meaning on this target and processor. It runs no passes.
    #[cfg(feature = "emit-llvm")]
    pub fn write_llvm(&self, module: &Module) -> Result<String, Error> {
        module.check_target(&self.target.info())?;
        luffer_ir::verify(module)?;
        luffer_llvm_emit::write(module, &*self.target, self.target.features()).map_err(Error::Llvm)
    }

    /// Runs the passes over a module.
    pub fn optimize(&mut self, module: &mut Module) -> Result<(), Error> {
        self.optimize_observed(module, &mut ())
    }

    /// Runs the passes over a module, and tells the observer of each.
    pub fn optimize_observed(&mut self, module: &mut Module, observer: &mut dyn Observer) -> Result<(), Error> {
        let _mode = DefaultFloatMode::enter();
        module.set_target(self.target.info())?;
        if self.options.check.is_some() {
            luffer_ir::verify(module)?
        } else {
            luffer_ir::verify_symbols(module)?
        }
        if let Some(profile) = &self.options.profile {
            profile.apply(module);
        }
        luffer_passes::fill_stacks(module);
        #[cfg(feature = "sanitizers")]
        luffer_sanitizers::prepare(module, &self.options.sanitizers)?;
        let Options { level, interposition, keep_null_checks, keep_memory_loops, threads, .. } = self.options;
        let options = luffer_passes::Options {
            level,
            register_passing: Some(&*self.target),
            costs: Some(self.target.costs()),
            features: self.target.features(),
            interposition,
            keep_null_checks,
            keep_memory_loops,
            threads,
        };
        self.passes.run_observed(module, &options, observer)?;
        self.finish_sanitizing(module)
    }

    /// Adds what the module's symbols ask to get after the passes.
    fn finish_sanitizing(&self, module: &mut Module) -> Result<(), Error> {
        let Some(wanted) = module.symbols().map(|(_, data)| data.sanitize).find(|wanted| !wanted.is_empty()) else {
            return Ok(());
        };
        if self.options.relocation_model == RelocationModel::Jit {
            return Err(refusal_in_jit(wanted));
        }
        #[cfg(feature = "sanitizers")]
        return Ok(luffer_sanitizers::finish(module, self.options.level == Level::O0)?);
        #[cfg(not(feature = "sanitizers"))]
        Err(Error::Sanitizer(format!("the module asks for `{wanted}`, which needs Luffer's feature `sanitizers`")))
    }

    /// Generates code for every function that a module defines, running no passes.
    pub fn generate(&mut self, module: &Module) -> Result<CompiledModule, Error> {
        let _mode = DefaultFloatMode::enter();
        module.check_target(&self.target.info())?;
        let defined = module.bodies().filter(|function| module.symbol(function.symbol).is_defined());
        let threads = threads_for(module.bodies().map(Function::inst_count).sum(), self.options.threads);
        let targets = &IndirectTargets::of(module, &self.options);
        if threads > 1 {
            let functions = self.generate_on_threads(module, targets, defined.collect(), threads)?;
            return Ok(CompiledModule { functions });
        }
        let mut functions = Vec::with_capacity(module.bodies().count());
        for function in defined {
            let back_end = &mut *self.back_ends[0].compiler;
            functions.push(generate(back_end, &*self.target, &self.options, (module, targets), function)?);
        }
        Ok(CompiledModule { functions })
    }

    fn generate_on_threads(
        &mut self,
        module: &Module,
        targets: &IndirectTargets,
        mut functions: Vec<&Function>,
        threads: usize,
    ) -> Result<Vec<CompiledFunction>, Error> {
        while self.back_ends.len() < threads {
            self.back_ends.push(BackEnd::new(&*self.target));
        }
        // The largest go first, so that no thread is left alone with one at the end.
        sort_by_number(&mut functions, |function| -(function.inst_count() as i64));
        let next = AtomicUsize::new(0);
        on_threads(&mut self.back_ends[..threads], |BackEnd { compiler, results }| {
            while let Some(function) = functions.get(next.fetch_add(1, Ordering::Relaxed)) {
                results.push((
                    function.symbol,
                    generate(&mut **compiler, &*self.target, &self.options, (module, targets), function),
                ));
            }
        });
        // The module's order makes the output, and the first error, the same with any number of threads.
        let mut in_order: Vec<_> = (0..module.symbol_count()).map(|_| None).collect();
        for (symbol, result) in self.back_ends.iter_mut().flat_map(|back_end| back_end.results.drain(..)) {
            in_order[symbol.index()] = Some(result);
        }
        in_order.into_iter().flatten().collect()
    }

    /// Generates code for one function, running no passes.
    pub fn generate_function(&mut self, module: &Module, function: &Function) -> Result<CompiledFunction, Error> {
        let _mode = DefaultFloatMode::enter();
        module.check_target(&self.target.info())?;
        generate(
            &mut *self.back_ends[0].compiler,
            &*self.target,
            &self.options,
            (module, &IndirectTargets::default()),
            function,
        )
    }

    /// The copy of a function that selection sees, if there is one.
    #[cfg(feature = "explain")]
    pub(crate) fn legalize(&self, module: &Module, function: &Function) -> Result<Option<Function>, Error> {
        Ok(self.back_ends[0].compiler.legalize(module, function)?)
    }

    #[cfg(feature = "explain")]
    pub(crate) fn explain_code(
        &mut self,
        module: &Module,
        function: &Function,
    ) -> Result<luffer_codegen::Explanation, Error> {
        Ok(self.back_ends[0].compiler.explain(module, function, &codegen_options(&self.options))?)
    }
}

/// Whether each function may be called through a pointer. It is empty where that is unknown, or changes no code.
#[derive(Default)]
struct IndirectTargets(HandleMap<Symbol, bool>);

impl IndirectTargets {
    fn of(module: &Module, options: &Options) -> Self {
        // The JIT's own calls go through pointers.
        if !module.hardening.marks_targets || options.relocation_model == RelocationModel::Jit {
            return Self::default();
        }
        let mut targets = luffer_passes::possible_targets(module);
        module.symbols().for_each(|(symbol, data)| targets[symbol] |= data.keep || data.is_resolver());
        let initializers = module.constructors.iter().chain(&module.destructors).map(|it| it.function);
        let tables = module.bodies().flat_map(|body| &body.exceptions).flat_map(|table| table.symbols());
        initializers.chain(tables).for_each(|symbol| targets[symbol] = true);
        Self(targets)
    }
}

fn generate(
    back_end: &mut dyn FunctionCompiler,
    target: &dyn Target,
    options: &Options,
    (module, targets): (&Module, &IndirectTargets),
    function: &Function,
) -> Result<CompiledFunction, Error> {
    if options.check.is_some() {
        luffer_ir::verify_function(module, function)?;
    }
    let features = module.symbol(function.symbol).attributes().features.apply(target.features());
    if !target.possible_features().contains(features) {
        let message = format!("{} has no feature {}", target.info().name, target.possible_features().missing(features));
        return Err(CodegenError::new(module, function, message).into());
    }
    let is_only_called = targets.0.get(function.symbol) == Some(&false);
    let compiled =
        back_end.compile(module, function, &CodegenOptions { is_only_called, ..codegen_options(options) })?;
    // The relocations are few, and tell whether the instructions need a look.
    let is_forbidden = |referent| matches!(referent, Referent::Symbol(it) if module.symbol(it).call_error.is_some());
    if compiled.relocations.iter().any(|relocation| is_forbidden(relocation.referent)) {
        refuse_forbidden_calls(module, function)?;
    }
    Ok(compiled)
}

fn refuse_forbidden_calls(module: &Module, function: &Function) -> Result<(), CodegenError> {
    let cfg = Cfg::new(function);
    let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
    for call in insts.filter(|&inst| function.opcode(inst).is_call()) {
        if let Some(callee) = function.direct_callee(call).map(|symbol| module.symbol(symbol))
            && let Some(reason) = &callee.call_error
        {
            let message = format!("`{}` must not be called: {reason}", callee.name());
            return Err(CodegenError::at(module, function, call, message));
        }
    }
    Ok(())
}

/// The libraries of these must be in a process from its start, and must find its code's tables through the linker.
pub(crate) fn refusal_in_jit(wanted: luffer_ir::Sanitizers) -> Error {
    Error::Sanitizer(format!("the sanitiser `{wanted}` is not supported in the JIT; compile an object instead"))
}

fn codegen_options(options: &Options) -> CodegenOptions {
    let Options { level, relocation_model, frame_pointers, check, .. } = *options;
    let allocator = if level == Level::O0 { Allocator::Spot } else { Allocator::Global };
    CodegenOptions {
        allocator,
        relocation_model,
        frame_pointers,
        checks_allocation: check.is_some(),
        is_only_called: false,
    }
}
