//! Luffer's pass manager, analyses and optimisations.
//!
//! A [`Pipeline`] is an ordered list of passes, and a [`PassManager`] runs it over a module. Your own
//! [`FunctionPass`], [`ModulePass`] or [`Analysis`] has all that the built-in ones have. `docs/passes.md` is the manual.
#![forbid(unsafe_code)]

mod aggregates;
pub mod analysis;
mod arguments;
mod compact;
mod constant_globals;
mod copier;
mod copies;
mod effects;
mod inline;
mod library;
pub mod loops;
mod manager;
mod pack;
mod pads;
mod pipeline;
pub mod profile;
mod scalar;
mod slots;
mod stack_fill;
mod tail_recursion;
mod targets;
mod threads;
mod unused_symbols;
mod unwinding;

pub use copier::Copier;
pub use luffer_ir::Cursor;
pub use manager::{
    Analysis, Context, ExtensionPoint, FunctionPass, Inspection, InspectionLog, Level, ModulePass, Observer, Options,
    Pass, PassError, PassFailure, PassManager, Pipeline, Preserved,
};
pub use pipeline::built_in_passes;
pub use scalar::fold;
#[doc(hidden)]
pub use stack_fill::fill_stacks;
pub use targets::possible_targets;
pub use threads::{on_threads, threads_for};
