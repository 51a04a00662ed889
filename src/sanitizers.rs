//! Making code check its addresses and its undefined behaviour as it runs, and record coverage for a fuzzer.

pub use luffer_sanitizers::{AccessKind, Checker, Number, Options, SanitizerError, Sanitizers, Site, prepare};

/// Runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/sanitisers.md")]
struct Manual;
