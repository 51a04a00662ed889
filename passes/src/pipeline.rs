//! The built-in passes, and the order in which each level runs them.
//!
//! Consecutive function passes run a function at a time, callees first, so the inliner sees finished callees.

use crate::manager::Instance;
use crate::manager::Subject::{self, Arithmetic, Branches, Effects};
use crate::{
    ExtensionPoint, FunctionPass, ModulePass, Pass, aggregates, arguments, compact, constant_globals, copies, effects,
    inline, library, loops, pack, pads, scalar, slots, tail_recursion, unused_symbols,
};
use std::sync::Arc;

type Make = fn() -> Instance;

fn function(pass: impl FunctionPass + 'static) -> Instance {
    Instance::Function(Box::new(pass))
}

fn module(pass: impl ModulePass + 'static) -> Instance {
    Instance::Module(Box::new(pass))
}

/// Each built-in pass's name, subject and summary, and the way to make one.
#[rustfmt::skip]
const BUILT_IN: &[(&str, Subject, &str, Make)] = &[
    ("aggregates", Arithmetic, "passes small structs as scalars", || module(aggregates::Aggregates::default())),
    ("arguments", Arithmetic, "passes an internal function only the values that it reads", || module(arguments::Arguments::default())),
    ("copies", Effects, "lets a slot that is copied live where the other side is", || function(copies::Copies::default())),
    ("slots", Arithmetic, "splits stack slots and promotes them to values", || function(slots::Slots::default())),
    ("always-inline", Effects, "inlines the functions that demand it", || function(inline::Inliner::on_demand())),
    ("inline", Effects, "inlines calls, by a cost model", || function(inline::Inliner::default())),
    ("inline-again", Effects, "promotes and inlines again, where simplifying has made room", || function(inline::Again::default())),
    ("pads", Effects, "drops the landing pads that have nothing to do", || function(pads::Pads::default())),
    ("library-effects", Arithmetic, "gives the C library's functions their promises", || module(library::LibraryEffects)),
    ("library", Effects, "simplifies calls of the C library", || function(library::Library::default())),
    ("lower-library", Arithmetic, "as library, and settles what was left open for inlining", || function(library::Library::lowering())),
    ("simplify", Arithmetic, "folds, numbers values and removes repeated loads", || function(scalar::Simplify::default())),
    ("lower", Arithmetic, "as simplify, and turns divisions by constants into products", || function(scalar::Simplify::lowering())),
    ("sccp", Branches, "finds the constants and copies that go round loops", || function(scalar::Sccp::default())),
    ("retype", Arithmetic, "gives floats and pointers that travel as integers their own type", || function(scalar::Retype::default())),
    ("sink", Branches, "moves computations into the arm that uses them", || function(scalar::Sink::default())),
    ("dce", Arithmetic, "removes unused instructions and block parameters", || function(scalar::DeadCode::default())),
    ("dse", Effects, "removes stores that nothing reads", || function(scalar::DeadStores::default())),
    ("simplify-cfg", Branches, "removes blocks and branches that do nothing", || function(scalar::SimplifyCfg::default())),
    ("if-convert", Branches, "as simplify-cfg, and turns small diamonds into selects", || function(scalar::SimplifyCfg::making_selects())),
    ("lower-cfg", Branches, "as if-convert, and splits branches on several conditions", || function(scalar::SimplifyCfg::lowering())),
    ("partial-loads", Branches, "removes loads that most ways into a join have made", || function(scalar::PartialLoads)),
    ("merge-stores", Effects, "merges adjacent stores into wider ones", || function(scalar::MergeStores::default())),
    ("switch-tables", Arithmetic, "turns switches that pick constants into tables", || module(scalar::SwitchTables::default())),
    ("thread", Branches, "sends edges past branches that they decide", || function(scalar::Thread::default())),
    ("early-thread", Branches, "as thread, in a few rounds, but leaves pairs of range tests whole", || function(scalar::EarlyThread::default())),
    ("rotate", Branches, "tests loops at the bottom", || function(loops::Rotate::default())),
    ("first-tests", Branches, "moves tests that only a first round can fail out of loops", || function(loops::FirstTests::default())),
    ("loop-checks", Branches, "runs the rounds that are sure to pass a loop's checks without them", || function(loops::LoopChecks::default())),
    ("hoist", Branches, "moves invariant work out of loops", || function(loops::Hoist::default())),
    ("promote", Branches, "keeps memory that a loop updates in values", || function(loops::Promote::default())),
    ("unroll", Branches, "unrolls loops of a few rounds wholly", || function(loops::FullUnroll::default())),
    ("early-unroll", Branches, "as unroll, but only where a small function's loop walks a slot", || function(loops::FullUnroll::early())),
    ("unswitch", Branches, "moves an invariant branch out of a small loop", || function(loops::Unswitch::default())),
    ("tidy-loops", Branches, "runs dce and if-convert where a loop may become one block", || function(loops::Tidy::default())),
    ("idioms", Branches, "replaces loops that fill, copy or only count", || function(loops::Idioms::default())),
    ("strength", Branches, "widens counters and makes addresses cheap", || function(loops::Strength::default())),
    ("vectorize", Branches, "runs several rounds of a loop in vectors", || function(loops::Vectorize::default())),
    ("unroll-partly", Branches, "unrolls tiny loops by two or four", || function(loops::PartialUnroll::default())),
    ("pack", Effects, "does like work on neighbouring memory in vectors", || function(pack::Pack::default())),
    ("tail-recursion", Effects, "turns a function's last call of itself into a loop", || function(tail_recursion::TailRecursion)),
    ("effects", Arithmetic, "infers what a function does to memory", || function(effects::Effects::default())),
    ("compact", Arithmetic, "rebuilds a function's arenas without garbage", || function(compact::Compact::default())),
    ("constant-globals", Arithmetic, "makes globals that nothing writes read-only", || module(constant_globals::ConstantGlobals::default())),
    ("unused-symbols", Arithmetic, "removes internal symbols that nothing uses", || module(unused_symbols::UnusedSymbols::default())),
];

/// Every built-in pass.
pub fn built_in_passes() -> Vec<Pass> {
    let passes = BUILT_IN.iter().map(|&(name, subject, summary, make)| {
        let mut pass = Pass::new(name.into(), summary.into(), Arc::new(make));
        (pass.subject, pass.is_optional) = (subject, !matches!(name, "always-inline" | "inline"));
        pass
    });
    let reads_callees = |pass: &Pass| {
        matches!(
            &*pass.name,
            "always-inline" | "inline" | "inline-again" | "copies" | "pads" | "tail-recursion" | "effects"
        )
    };
    passes.map(|pass| if reads_callees(&pass) { pass.concurrent() } else { pass.independent() }).collect()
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
        (" 12", Run("library-effects")),
        (" 12", Run("aggregates")),
        (" 12", Run("constant-globals")),
        (" 12", Run("slots")),
        (" 12", Run("pads")),
        (" 12", Run("inline")),
        (" 12", Run("library")),
        (" 12", Run("slots")),
        (" 12", Run("simplify-cfg")),
        (" 12", Run("simplify")),
        (" 12", Run("library")),
        (" 12", Run("dce")),
        (" 12", Run("early-thread")),
        (" 12", Run("inline-again")),
        ("  2", Run("early-unroll")),
        (" 12", Run("pads")),
        (" 12", Run("copies")),
        (" 12", Run("if-convert")),
        ("  2", Run("tail-recursion")),
        (" 12", Extend(AfterInlining)),
        (" 12", Run("effects")),
        (" 12", Run("compact")),
        (" 12", Run("unused-symbols")),
        ("  2", Run("arguments")),
        ("  2", Run("switch-tables")),
        (" 12", Run("lower-library")),
        ("  2", Run("slots")),
        ("  2", Run("retype")),
        (" 12", Run("rotate")),
        ("  2", Run("unroll")),
        ("  2", Run("first-tests")),
        (" 12", Run("hoist")),
        ("  2", Run("loop-checks")),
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
