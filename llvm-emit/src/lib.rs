//! Writes a module as LLVM's textual IR, with the same meaning, for LLVM 19 and later.
//!
//! Nothing that Luffer defines becomes poison: shift counts are masked, divisions are tested, and what is loaded is frozen.
//! Aggregates are passed as clang passes them on the target. `docs/llvm.md` lists what cannot be written.
#![forbid(unsafe_code)]

mod arithmetic;
mod assembly;
mod attributes;
mod calls;
mod code;
mod convention;
mod function;
mod lines;
mod memory;
mod symbols;
mod types;
mod variadic;
mod vectors;

use hashbrown::HashMap;
use luffer_ir::{Block, Features, Module, RegisterPassing, Symbol, TargetInfo};
use std::collections::BTreeSet;

/// Appends formatted text to a `String`.
macro_rules! put {
    ($out:expr, $($arguments:tt)*) => {{
        _ = std::fmt::Write::write_fmt(&mut $out, format_args!($($arguments)*));
    }};
}
use put;

/// What LLVM's IR cannot say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LlvmError {
    /// The symbol at fault, or else the module.
    pub name: String,
    /// The cause.
    pub message: String,
}

impl std::error::Error for LlvmError {}

impl std::fmt::Display for LlvmError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot write `{}` as LLVM IR: {}", self.name, self.message)
    }
}

/// The cause of a failure. Its place is the symbol in hand.
type Written<T> = Result<T, String>;

/// What all of a module's definitions read.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    passing: &'a dyn RegisterPassing,
    features: Features,
    is_x86: bool,
    /// Some function depends on the rounding mode or the flags.
    has_trapping_math: bool,
    /// The block of each function's `indirect_jump`, whose edges its labels name.
    dispatches: &'a HashMap<Symbol, Block>,
}

/// What they add to the end of the text.
#[derive(Default)]
struct Appendix {
    intrinsics: BTreeSet<String>,
    lines: lines::Lines,
}

/// The text of a verified module, for the target with this convention and a processor with these features.
pub fn write(module: &Module, passing: &dyn RegisterPassing, features: Features) -> Result<String, LlvmError> {
    let target = passing.info();
    let (triple, layout) = match &target {
        target if *target == TargetInfo::X86_64_LINUX => ("x86_64", "i64:64-i128:128-f80:128-n8:16:32:64-S128"),
        target if *target == TargetInfo::AARCH64_LINUX => {
            ("aarch64", "i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32")
        }
        _ => {
            return Err(LlvmError {
                name: module.name.clone(),
                message: format!("the target `{}` is unknown", target.name),
            });
        }
    };
    let dispatches = &module.bodies().filter_map(|body| Some((body.symbol, symbols::dispatch(body)?))).collect();
    let has_trapping_math = module.bodies().any(|body| module.symbol(body.symbol).attributes().trapping_math);
    let context = Context { module, passing, features, is_x86: triple == "x86_64", has_trapping_math, dispatches };
    let mut appendix = Appendix::default();
    let mut text = format!("source_filename = {}\n", types::Quoted(module.name.as_bytes()));
    put!(text, "target datalayout = \"e-m:e-p270:32:32-p271:32:32-p272:64:64-{layout}\"\n");
    put!(text, "target triple = \"{triple}-unknown-linux-gnu\"\n\n");
    module.assembly.lines().for_each(|line| put!(text, "module asm {}\n", types::Quoted(line.as_bytes())));
    context.write_groups(&mut text);
    for (symbol, data) in module.symbols() {
        let written = context.write_symbol(&mut text, &mut appendix, symbol);
        written.map_err(|message| LlvmError { name: data.name().into(), message })?;
    }
    context.write_lists(&mut text);
    appendix.intrinsics.iter().for_each(|declaration| put!(text, "declare {declaration}\n"));
    appendix.lines.finish(&mut text, context.module_flags());
    Ok(text)
}
