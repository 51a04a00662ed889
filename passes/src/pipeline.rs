//! The built-in passes, and the order in which each level runs them.
//!
//! Consecutive function passes run a function at a time, callees first, so the inliner sees finished callees.

use crate::{ExtensionPoint, Pass};

/// Every built-in pass.
pub fn built_in_passes() -> Vec<Pass> {
    vec![]
}

/// A row of the table: a built-in pass, or a place for the user's.
pub(crate) enum Step {
    Run(&'static str),
    Extend(ExtensionPoint),
}

/// The standard pipelines: the levels that take each step, and the step.
#[rustfmt::skip]
pub(crate) const STANDARD: &[(&str, Step)] = {
    use {ExtensionPoint::*, Step::*};
    &[
        ("012", Extend(Start)),
        (" 12", Extend(AfterInlining)),
        ("   ", Run("simplify")),
        (" 12", Extend(AfterLoops)),
        ("012", Extend(End)),
    ]
};
