//! The settings that all commands share, and the steps from source to product that they govern.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use luffer::c::{Goal, Standard};
use luffer::ir::{SymbolData, TlsModel};
use luffer::passes::{ExtensionPoint, Inspection, Pass};
use luffer::{Compiler, Level, Module, Pipeline, RelocationModel};

use crate::failure::{Failure, Result, failure, say};
use crate::input;

/// The options that choose passes and show their work.
#[derive(clap::Parser, Clone, Default)]
#[command(name = "luffer cc", next_help_heading = "Options for passes", about = None, long_about = None)]
pub struct PassFlags {
    /// Run these passes, apart by commas, instead of the level's; `none` runs none
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// Add the passes of a plug-in
    #[arg(long, value_name = "PLUGIN")]
    load: Vec<PathBuf>,
    /// Show the IR before each run of these passes, or of `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    print_before: Vec<String>,
    /// Show the IR after each run of these passes, or of `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Leave these passes out
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    skip_passes: Vec<String>,
    /// Verify the IR after each pass, and prove each register allocation
    #[arg(long)]
    verify_each: bool,
    /// Show the time that each pass took
    #[arg(long)]
    time_passes: bool,
    /// Skip every run of a pass after this many, for finding by bisection the one that goes wrong
    #[arg(long, value_name = "COUNT")]
    pass_limit: Option<u64>,
    /// Work on each module with this many threads; the output is the same with any number
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
}

impl PassFlags {
    /// The flags that take a value, for `luffer cc`, which picks them out of gcc's.
    pub const WITH_VALUE: &str =
        "--load* --passes* --skip-passes* --print-before* --print-after* --pass-limit* --threads*";
    /// The others.
    pub const WITHOUT_VALUE: &str = "--verify-each --time-passes";

    /// Whether `--passes`, `--skip-passes` or `--load` was given.
    pub fn are_named(&self) -> bool {
        self.passes.is_some() || !self.skip_passes.is_empty() || !self.load.is_empty()
    }

    /// The passes of the plug-ins.
    #[allow(unsafe_code)]
    pub fn loaded(&self) -> Result<Vec<(ExtensionPoint, Pass)>> {
        // SAFETY: the user answers for a plug-in, as for any program that they run.
        Ok(self
            .load
            .iter()
            .map(|path| unsafe { luffer::plugin::load(path) })
            .collect::<std::result::Result<Vec<_>, _>>()?
            .concat())
    }

    fn pipeline_of(&self, list: &str) -> Result<Pipeline> {
        let own: Vec<Pass> = self.loaded()?.into_iter().map(|(_, pass)| pass).collect();
        Ok(Pipeline::from_names(list, &own)?)
    }

    /// Whether the passes are to be watched as they run.
    pub fn watch(&self) -> bool {
        let prints = !self.print_before.is_empty() || !self.print_after.is_empty();
        prints || self.verify_each || self.time_passes || self.pass_limit.is_some()
    }

    /// The same choice of passes, with nothing shown.
    pub fn unwatched(&self) -> Self {
        Self { print_before: Vec::new(), print_after: Vec::new(), time_passes: false, ..self.clone() }
    }

    fn inspection(&self) -> Result<Inspection> {
        for name in self.print_before.iter().chain(&self.print_after).filter(|name| *name != "all") {
            self.pipeline_of(name)?;
        }
        let Self { print_before, print_after, verify_each, time_passes: time, pass_limit: limit, .. } = self.clone();
        Ok(Inspection { print_before, print_after, verify_each, time, limit, ..Inspection::default() })
    }
}

/// What a module can be turned into.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Text,
    Binary,
    /// LLVM's textual IR.
    Llvm,
    Assembly,
    Object,
}

/// How to read C, which passes to run, and how to generate code.
#[derive(Clone)]
pub struct Settings {
    pub c: luffer::c::Options,
    pub code: luffer::Options,
    pub passes: PassFlags,
    /// Whether `-Ofast` is what turned on `-ffast-math`.
    pub has_fast_level: bool,
    /// Whether `--target` was given.
    pub has_target: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let code =
            luffer::Options { level: Level::O0, relocation_model: RelocationModel::Shared, ..Default::default() };
        Self { c: Default::default(), code, passes: PassFlags::default(), has_fast_level: false, has_target: false }
    }
}

impl Settings {
    /// The defaults, with colour on a terminal and the date of `SOURCE_DATE_EPOCH`.
    pub fn from_environment() -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut settings = Self::default();
        settings.c.color = variable("NO_COLOR").is_none()
            && variable("TERM").is_some_and(|it| it != "dumb")
            && std::io::stderr().is_terminal();
        let date = variable("SOURCE_DATE_EPOCH").map(|seconds| seconds.parse()).transpose();
        settings.c.source_date = date.map_err(|_| failure!("SOURCE_DATE_EPOCH is not a count of seconds"))?;
        Ok(settings)
    }

    /// Obeys `-O` followed by `name`.
    pub fn set_level(&mut self, name: &str) -> Result<()> {
        self.code.level = match name {
            "0" => Level::O0,
            "" | "1" | "g" | "s" | "z" => Level::O1,
            _ if name == "fast" || name.parse::<u8>().is_ok() => Level::O2,
            _ => return Err(failure!("there is no optimisation level '-O{name}'")),
        };
        self.c.optimize = self.code.level != Level::O0;
        self.c.favours_size = matches!(name, "s" | "z");
        Ok(())
    }

    /// Obeys `--target=` followed by `name`.
    pub fn set_target(&mut self, name: &str) -> Result<()> {
        self.code.triple = name.parse().map_err(|_| failure!("there is no target '{name}'"))?;
        luffer::Compiler::new(self.code.clone())?;
        let target = luffer::c::target::Target::for_architecture(&self.code.triple.architecture.to_string());
        self.c.target = target.ok_or_else(|| failure!("C cannot be compiled for '{name}'"))?;
        self.has_target = true;
        Ok(())
    }

    /// Without `--target`, takes the one that a module is for.
    pub fn follow(&mut self, module: &Module) -> Result<()> {
        let known =
            |info: &luffer::ir::TargetInfo| luffer::c::target::Target::for_architecture(info.name.split('-').next()?);
        match module.target().filter(|&info| !self.has_target && *info != self.c.target.info).and_then(known) {
            Some(target) => self.set_target(target.triple),
            None => Ok(()),
        }
    }

    /// Obeys `-std=` followed by `name`.
    pub fn set_standard(&mut self, name: &str) -> Result<()> {
        self.c.standard = match ["gnu", "c", "iso9899:"].iter().find_map(|family| name.strip_prefix(family)) {
            Some("89" | "90" | "1990" | "199409") => Standard::C89,
            Some("99" | "9x" | "1999") => Standard::C99,
            Some("11" | "1x" | "2011") => Standard::C11,
            Some("17" | "18" | "2017" | "2018") => Standard::C17,
            Some("23" | "2x" | "2024") => Standard::C23,
            _ => return Err(failure!("the standard of '-std={name}' is not supported")),
        };
        self.c.strict = !name.starts_with("gnu");
        Ok(())
    }

    /// Runs the C front end and shows its diagnostics.
    pub fn translate_c(&self, path: &Path, goal: Goal) -> Result<luffer::c::Output> {
        self.translate_c_text(path, input::read(path)?, goal)
    }

    /// As [`Self::translate_c`], for a file that has been read.
    pub fn translate_c_text(&self, path: &Path, text: Vec<u8>, goal: Goal) -> Result<luffer::c::Output> {
        let options = luffer::c::Options { threads: self.passes.threads.map_or(1, usize::from), ..self.c.clone() };
        let output = luffer::c::translate(&options, input::name(path), text, goal);
        say(&output.diagnostics);
        if output.succeeded { Ok(output) } else { Err(Failure::Reported) }
    }

    /// Holds a module that was not made from C just now to the flags about code.
    pub fn restrict(&self, module: &mut Module) {
        let functions: Vec<_> = module.bodies().map(|body| body.symbol).collect();
        module.hardening = module.hardening.with(self.c.hardening.of_control_flow());
        let withheld = self.c.not_built_in.iter().filter_map(|name| module.lookup(name));
        for symbol in withheld.collect::<Vec<_>>() {
            module.symbol_mut(symbol).attributes_mut().into_iter().for_each(|it| it.no_builtins = true);
        }
        let is_open = |data: &SymbolData| {
            data.global().is_some_and(|it| it.thread_local) && data.tls_model == TlsModel::Automatic
        };
        for symbol in module.symbols().filter(|(_, data)| is_open(data)).map(|(symbol, _)| symbol).collect::<Vec<_>>() {
            module.symbol_mut(symbol).tls_model = self.c.tls_model;
        }
        for symbol in functions {
            let data = module.symbol_mut(symbol);
            data.alignment = data.alignment.max(self.c.function_alignment);
            data.attributes_mut().into_iter().for_each(|attributes| self.c.restrict(attributes));
        }
    }

    /// Refuses the sanitisers that Luffer lacks. Reports of wrong addresses name lines and locals by the debugging
    /// information, so that comes with them unless it is declined.
    pub fn settle_sanitizers(&mut self, declines_debugging: bool) -> Result<()> {
        self.c.locations |= self.c.sanitizers.enabled.has(luffer::ir::Sanitizers::ADDRESS) && !declines_debugging;
        Ok(self.c.sanitizers.check().map_err(luffer::Error::from)?)
    }

    /// Gives a module of IR the sanitisers that the C front end gives its own.
    pub fn sanitize(&self, module: &mut Module) -> Result<()> {
        let (mut options, overflow) = (self.c.sanitizers.clone(), luffer::ir::Sanitizers::SIGNED_OVERFLOW);
        if self.c.traps_overflow && !options.enabled.has(overflow) {
            options.enabled |= overflow;
            options.trapping |= overflow;
        }
        Ok(luffer::sanitizers::prepare(module, &options).map_err(luffer::Error::from)?)
    }

    /// The library's options, with the passes that were asked for.
    pub fn code_options(&self) -> Result<luffer::Options> {
        let pipeline = match &self.passes.passes {
            Some(list) => Some(self.passes.pipeline_of(list)?),
            None if !self.passes.are_named() => None,
            None => Some(Pipeline::extended(self.code.level, &self.passes.loaded()?)?),
        };
        let skip = |all| self.passes.skip_passes.iter().try_fold(all, |rest: Pipeline, name| rest.without(name));
        let pipeline = pipeline.map(skip).transpose()?;
        let threads = self.passes.threads.map_or(1, usize::from);
        Ok(luffer::Options {
            pipeline,
            threads,
            check: self.code.check.or(self.passes.verify_each.then_some(luffer::Checks::ALL)),
            ..self.code.clone()
        })
    }

    /// Runs the passes, showing what was asked for.
    pub fn optimize(&self, compiler: &mut Compiler, module: &mut Module) -> Result<()> {
        if !self.passes.watch() {
            return Ok(compiler.optimize(module)?);
        }
        let mut inspection = self.passes.inspection()?;
        let outcome = compiler.optimize_observed(module, &mut inspection);
        say(inspection.report());
        Ok(outcome?)
    }

    /// Optimises `module` and turns it into `product`.
    pub fn produce(&self, module: &mut Module, product: Product) -> Result<Vec<u8>> {
        let mut compiler = Compiler::new(self.code_options()?)?;
        self.optimize(&mut compiler, module)?;
        Ok(match product {
            Product::Text => module.to_string().into_bytes(),
            Product::Binary => luffer::ir::to_binary(module),
            Product::Llvm => compiler.write_llvm(module)?.into_bytes(),
            Product::Assembly => {
                let compiled = compiler.generate(module)?;
                compiler.write_assembly(module, &compiled)?.into_bytes()
            }
            Product::Object => {
                let compiled = compiler.generate(module)?;
                compiler.write_object(module, &compiled)?
            }
        })
    }
}
