//! The built-in passes, and the order in which each level runs them.
//!
//! Consecutive function passes run a function at a time, callees first, so the inliner sees finished callees.

use crate::{
    ExtensionPoint, Pass, aggregates, compact, constant_globals, effects, inline, loops, pack, scalar, slots,
    tail_recursion, unused_symbols,
};

/// Every built-in pass.
#[rustfmt::skip]
pub fn built_in_passes() -> Vec<Pass> {
    let passes = [
        Pass::module("aggregates", "passes small structs as scalars", aggregates::Aggregates::default),
        Pass::function("slots", "splits stack slots and promotes them to values", slots::Slots::default),
        Pass::function("always-inline", "inlines the functions that demand it", inline::Inliner::on_demand),
        Pass::function("inline", "inlines calls, by a cost model", inline::Inliner::default),
        Pass::function("simplify", "folds, numbers values and removes repeated loads", scalar::Simplify::default),
        Pass::function("lower", "as simplify, and turns divisions by constants into products", scalar::Simplify::lowering),
        Pass::function("sccp", "finds the constants and copies that go round loops", scalar::Sccp::default),
        Pass::function("sink", "moves computations into the arm that uses them", scalar::Sink::default),
        Pass::function("dce", "removes unused instructions and block parameters", scalar::DeadCode::default),
        Pass::function("dse", "removes stores that nothing reads", scalar::DeadStores::default),
        Pass::function("simplify-cfg", "removes blocks and branches that do nothing", scalar::SimplifyCfg::default),
        Pass::function("if-convert", "as simplify-cfg, and turns small diamonds into selects", scalar::SimplifyCfg::making_selects),
        Pass::function("lower-cfg", "as if-convert, and splits branches on several conditions", scalar::SimplifyCfg::lowering),
        Pass::function("partial-loads", "removes loads that most ways into a join have made", scalar::PartialLoads::default),
        Pass::function("merge-stores", "merges adjacent stores into wider ones", scalar::MergeStores::default),
        Pass::module("switch-tables", "turns switches that pick constants into tables", scalar::SwitchTables::default),
        Pass::function("thread", "sends edges past branches that they decide", scalar::Thread::default),
        Pass::function("rotate", "tests loops at the bottom", loops::Rotate::default),
        Pass::function("hoist", "moves invariant work out of loops", loops::Hoist::default),
        Pass::function("promote", "keeps memory that a loop updates in values", loops::Promote::default),
        Pass::function("unroll", "unrolls loops of a few rounds wholly", loops::FullUnroll::default),
        Pass::function("unswitch", "moves an invariant branch out of a small loop", loops::Unswitch::default),
        Pass::function("tidy-loops", "runs dce and if-convert where a loop may become one block", loops::Tidy::default),
        Pass::function("idioms", "replaces loops that fill, copy or only count", loops::Idioms::default),
        Pass::function("strength", "widens counters and makes addresses cheap", loops::Strength::default),
        Pass::function("vectorize", "runs several rounds of a loop in vectors", loops::Vectorize::default),
        Pass::function("unroll-partly", "unrolls tiny loops by two or four", loops::PartialUnroll::default),
        Pass::function("pack", "does like work on neighbouring memory in vectors", pack::Pack::default),
        Pass::function("tail-recursion", "turns a function's last call of itself into a loop", || tail_recursion::TailRecursion),
        Pass::function("effects", "infers what a function does to memory", || effects::Effects),
        Pass::function("compact", "rebuilds a function's arenas without garbage", compact::Compact::default),
        Pass::module("constant-globals", "makes globals that nothing writes read-only", constant_globals::ConstantGlobals::default),
        Pass::module("unused-symbols", "removes internal symbols that nothing uses", unused_symbols::UnusedSymbols::default),
    ];
    let reads_callees = |pass: &Pass| matches!(&*pass.name, "always-inline" | "inline" | "tail-recursion" | "effects");
    passes.into_iter().map(|pass| if reads_callees(&pass) { pass.concurrent() } else { pass.independent() }).collect()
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
        (" 12", Run("simplify-cfg")),
        (" 12", Run("simplify")),
        (" 12", Run("dce")),
        (" 12", Run("thread")),
        (" 12", Run("if-convert")),
        ("  2", Run("tail-recursion")),
        (" 12", Extend(AfterInlining)),
        (" 12", Run("effects")),
        (" 12", Run("compact")),
        (" 12", Run("unused-symbols")),
        ("  2", Run("switch-tables")),
        (" 12", Run("rotate")),
        ("  2", Run("unroll")),
        (" 12", Run("hoist")),
        ("  2", Run("promote")),
        ("  2", Run("unswitch")),
        ("  2", Run("strength")),
        ("  2", Run("tidy-loops")),
        ("  2", Run("idioms")),
        ("  2", Run("vectorize")),
        ("  2", Run("unroll-partly")),
        (" 12", Extend(AfterLoops)),
        ("  2", Run("sccp")),
        ("  2", Run("thread")),
        (" 12", Run("lower")),
        (" 12", Run("dse")),
        ("  2", Run("partial-loads")),
        ("  2", Run("merge-stores")),
        ("  2", Run("pack")),
        (" 12", Run("dce")),
        (" 12", Run("lower-cfg")),
        (" 12", Run("sink")),
        ("012", Extend(End)),
    ]
};
