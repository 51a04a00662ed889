//! The built-in passes, and the order in which each level runs them.
//!
//! Consecutive function passes run a function at a time, callees first, so the inliner sees finished callees.

use crate::{ExtensionPoint, Pass, aggregates, compact, constant_globals, effects, inline, slots, unused_symbols};

/// Every built-in pass.
#[rustfmt::skip]
pub fn built_in_passes() -> Vec<Pass> {
    vec![
        Pass::module("aggregates", "passes small structs as scalars", aggregates::Aggregates::default),
        Pass::function("slots", "splits stack slots and promotes them to values", slots::Slots::default),
        Pass::function("always-inline", "inlines the functions that demand it", inline::Inliner::on_demand),
        Pass::function("inline", "inlines calls, by a cost model", inline::Inliner::default),
        Pass::function("effects", "infers what a function does to memory", effects::Effects::default),
        Pass::function("compact", "rebuilds a function's arenas without garbage", compact::Compact::default),
        Pass::module("constant-globals", "makes globals that nothing writes read-only", constant_globals::ConstantGlobals::default),
        Pass::module("unused-symbols", "removes internal symbols that nothing uses", unused_symbols::UnusedSymbols::default),
    ]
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
        ("0  ", Run("always-inline")),
        (" 12", Run("aggregates")),
        (" 12", Run("constant-globals")),
        (" 12", Run("slots")),
        (" 12", Run("inline")),
        (" 12", Run("slots")),
        (" 12", Extend(AfterInlining)),
        (" 12", Run("effects")),
        (" 12", Run("compact")),
        (" 12", Run("unused-symbols")),
        (" 12", Extend(AfterLoops)),
        ("012", Extend(End)),
    ]
};
