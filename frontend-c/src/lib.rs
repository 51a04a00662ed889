//! Luffer's C front end: C17, C23 and GNU C, into IR through the public builder. `docs/c.md` has the details.
//!
//! ```
//! use luffer_frontend_c::{Goal, Options, translate};
//!
//! let source = b"int twice(int x) { return 2 * x; }".to_vec();
//! let output = translate(&Options::default(), "twice.c".as_ref(), source, Goal::Module);
//! assert_eq!(output.diagnostics, "");
//! assert!(output.module.is_some_and(|module| module.lookup("twice").is_some()));
//! ```
//!
//! The [`preprocessor`] hands tokens to one pass that parses and checks them into a typed tree (`parse`, `ast`,
//! `types`, `constant`), and `lower` turns what is used of that tree into a module.

#![forbid(unsafe_code)]

mod ast;
mod constant;
pub mod diagnostic;
mod dump;
mod feed;
pub mod flags;
mod lower;
pub mod options;
mod parse;
pub mod preprocessor;
pub mod session;
pub mod source;
mod streams;
pub mod symbol;
pub mod target;
pub mod token;
mod types;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use feed::Feed;
use luffer_ir::Module;
pub use options::{MacroOption, Options, Standard};
use preprocessor::{Dependency, Features, Preprocessor};
pub use streams::Streams;

/// How deeply expressions, statements, declarators, initialisers and types may nest.
pub const NESTING_LIMIT: u32 = 10_000;
/// The nesting that fits on the caller's stack. Deeper input is read again on a thread with a stack of its own.
const USUAL_NESTING: u32 = 160;
/// That stack's size. Only the part that is used is ever touched.
const DEEP_STACK_BYTES: usize = 256 << 20;
/// The size of file from which a second thread pays for its start.
const TWO_THREAD_BYTES: usize = 64 << 10;

/// The answers of `__has_builtin` and its kin, for a [`Preprocessor`] that is run alone.
pub const FEATURES: Features = Features {
    has_builtin: parse::has_builtin,
    has_attribute: parse::has_attribute,
    has_c_attribute: parse::has_c_attribute,
};

/// How far [`translate`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Only diagnostics.
    Check,
    /// The typed tree, as text.
    Tree,
    /// A module of IR.
    Module,
}

/// What became of a translation unit.
#[derive(Default)]
pub struct Output {
    /// Whether there were no errors.
    pub succeeded: bool,
    /// The module, if that was the goal and there were no errors.
    pub module: Option<Module>,
    /// The text of the tree, if that was the goal and there were no errors.
    pub tree: Option<String>,
    /// The errors and warnings, ready to print.
    pub diagnostics: String,
    /// The files that were read.
    pub dependencies: Vec<Dependency>,
}

/// Translates the C in `source`. `path` names it in messages, and its directory is where `#include "..."` looks first.
pub fn translate(options: &Options, path: &Path, source: Vec<u8>, goal: Goal) -> Output {
    let is_worth_two_threads = options.threads > 1 && source.len() >= TWO_THREAD_BYTES;
    let mut shared = Mutex::new(Preprocessor::new(options, path, source, FEATURES));
    let parse_beside = || feed::run_ahead(&shared, |feed| parse::parse(feed, options, USUAL_NESTING).ok()).flatten();
    let attempt = is_worth_two_threads.then(parse_beside);
    let tokens = shared.get_mut().unwrap_or_else(PoisonError::into_inner);
    if let Some(unit) = attempt {
        if unit.is_some() && tokens.session.diagnostics.is_surely_silent() {
            return finish(options, path, tokens, unit.as_ref(), goal);
        }
        tokens.restart(options);
    }
    if let Ok(unit) = parse::parse(Feed::Direct(tokens), options, USUAL_NESTING) {
        return finish(options, path, tokens, Some(&unit), goal);
    }
    let read_again = || {
        tokens.restart(options);
        let unit = parse::parse(Feed::Direct(tokens), options, NESTING_LIMIT).ok();
        finish(options, path, tokens, unit.as_ref(), goal)
    };
    let output = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(DEEP_STACK_BYTES).spawn_scoped(scope, read_again).ok()?;
        Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    // With no room for that stack, the lower limit stands, and its error has been reported.
    output.unwrap_or_else(|| finish(options, path, tokens, None, goal))
}

fn finish(options: &Options, path: &Path, tokens: &mut Preprocessor, unit: Option<&ast::Unit>, goal: Goal) -> Output {
    let mut output = Output { dependencies: tokens.dependencies(), ..Output::default() };
    let session = &mut tokens.session;
    match (unit.filter(|_| !session.diagnostics.has_errors()), goal) {
        (Some(unit), Goal::Tree) => output.tree = Some(dump::dump(unit, session)),
        (Some(unit), Goal::Module) => match lower::lower(unit, session, options, &path.to_string_lossy()) {
            Ok(module) => output.module = Some(module),
            Err((position, message)) => _ = session.error(position, message),
        },
        _ => {}
    }
    Output {
        succeeded: !session.diagnostics.has_errors(),
        diagnostics: session.render_diagnostics(options.color),
        ..output
    }
}
