//! The built-in passes, and the order in which each level runs them.
//!
//! Consecutive function passes run a function at a time, callees first, so the inliner sees finished callees.

use crate::manager::Instance;
use crate::manager::Subject::{self, Arithmetic, Branches, Effects};
use crate::{
    ExtensionPoint, FunctionPass, Level, ModulePass, Pass, aggregates, arguments, compact, constant_globals, copies,
    effects, inline, library, loops, pack, pads, profile, scalar, slots, tail_recursion, unused_symbols,
};
use Role::{Demanded, Local, OnCallees};
use std::sync::Arc;

/// How the manager may run a pass.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It optimises, and reads no other function.
    Local,
    /// It optimises, and needs callees to be finished.
    OnCallees,
    /// It needs callees too, and does what the program demands, so it runs on an `unoptimized` function.
    Demanded,
}

type Make = fn() -> Instance;

fn function(pass: impl FunctionPass + 'static) -> Instance {
    Instance::Function(Box::new(pass))
}

fn module(pass: impl ModulePass + 'static) -> Instance {
    Instance::Module(Box::new(pass))
}

/// Each built-in pass's name, subject, role and summary, and the way to make one.
#[rustfmt::skip]
const BUILT_IN: &[(&str, Subject, Role, &str, Make)] = &[
    ("aggregates", Arithmetic, Local, "passes small structs as scalars", || module(aggregates::Aggregates::default())),
    ("arguments", Arithmetic, Local, "passes an internal function only the values that it reads", || module(arguments::Arguments::default())),
    ("copies", Effects, OnCallees, "lets a slot that is copied live where the other side is", || function(copies::Copies::default())),
    ("slots", Arithmetic, Local, "splits stack slots and promotes them to values", || function(slots::Slots::default())),
    ("direct-calls", Effects, Local, "calls the usual targets of indirect calls directly, behind a guard", || function(profile::DirectCalls::default())),
    ("always-inline", Effects, Demanded, "inlines the functions that demand it", || function(inline::Inliner::on_demand())),
    ("inline", Effects, Demanded, "inlines calls, by a cost model", || function(inline::Inliner::default())),
    ("inline-again", Effects, OnCallees, "promotes and inlines again, where simplifying has made room", || function(inline::Again::default())),
    ("pads", Effects, OnCallees, "drops the landing pads that have nothing to do", || function(pads::Pads::default())),
    ("library-effects", Arithmetic, Local, "gives the C library's functions their promises", || module(library::LibraryEffects)),
    ("library", Effects, Local, "simplifies calls of the C library", || function(library::Library::default())),
    ("lower-library", Arithmetic, Local, "as library, and settles what was left open for inlining", || function(library::Library::lowering())),
    ("simplify", Arithmetic, Local, "folds, numbers values and removes repeated loads", || function(scalar::Simplify::default())),
    ("lower", Arithmetic, Local, "as simplify, and turns divisions by constants into products", || function(scalar::Simplify::lowering())),
    ("sccp", Branches, Local, "finds the constants and copies that go round loops", || function(scalar::Sccp::default())),
    ("retype", Arithmetic, Local, "gives floats and pointers that travel as integers their own type", || function(scalar::Retype::default())),
    ("sink", Branches, Local, "moves computations into the arm that uses them", || function(scalar::Sink::default())),
    ("dce", Arithmetic, Local, "removes unused instructions and block parameters", || function(scalar::DeadCode::default())),
    ("dse", Effects, Local, "removes stores that nothing reads", || function(scalar::DeadStores::default())),
    ("simplify-cfg", Branches, Local, "removes blocks and branches that do nothing", || function(scalar::SimplifyCfg::default())),
    ("if-convert", Branches, Local, "as simplify-cfg, and turns small diamonds into selects", || function(scalar::SimplifyCfg::making_selects())),
    ("lower-cfg", Branches, Local, "as if-convert, and splits branches on several conditions", || function(scalar::SimplifyCfg::lowering())),
    ("partial-loads", Branches, Local, "removes loads that most ways into a join have made", || function(scalar::PartialLoads)),
    ("merge-stores", Effects, Local, "merges adjacent stores into wider ones", || function(scalar::MergeStores::default())),
    ("switch-tables", Arithmetic, Local, "turns switches that pick constants into tables", || module(scalar::SwitchTables::default())),
    ("thread", Branches, Local, "sends edges past branches that they decide", || function(scalar::Thread::default())),
    ("early-thread", Branches, Local, "as thread, in a few rounds, but leaves pairs of range tests whole", || function(scalar::EarlyThread::default())),
    ("rotate", Branches, Local, "tests loops at the bottom", || function(loops::Rotate::default())),
    ("first-tests", Branches, Local, "moves tests that only a first round can fail out of loops", || function(loops::FirstTests::default())),
    ("loop-checks", Branches, Local, "runs the rounds that are sure to pass a loop's checks without them", || function(loops::LoopChecks::default())),
    ("hoist", Branches, Local, "moves invariant work out of loops", || function(loops::Hoist::default())),
    ("nests", Branches, Local, "interchanges, tiles and jams nests of loops over arrays", || function(loops::Nests::default())),
    ("promote", Branches, Local, "keeps memory that a loop updates in values", || function(loops::Promote::default())),
    ("unroll", Branches, Local, "unrolls loops of a few rounds wholly", || function(loops::FullUnroll::default())),
    ("early-unroll", Branches, Local, "as unroll, but only where a small function's loop walks a slot", || function(loops::FullUnroll::early())),
    ("unswitch", Branches, Local, "moves an invariant branch out of a small loop", || function(loops::Unswitch::default())),
    ("tidy-loops", Branches, Local, "runs dce and if-convert where a loop may become one block", || function(loops::Tidy::default())),
    ("idioms", Branches, Local, "replaces loops that fill, copy or only count", || function(loops::Idioms::default())),
    ("strength", Branches, Local, "widens counters and makes addresses cheap", || function(loops::Strength::default())),
    ("carry", Branches, Local, "hands what a round stores to a later round's load in a value", || function(loops::Carry)),
    ("vectorize", Branches, Local, "runs several rounds of a loop in vectors", || function(loops::Vectorize::default())),
    ("unroll-partly", Branches, Local, "unrolls tiny loops by two or four", || function(loops::PartialUnroll::default())),
    ("pack", Effects, Local, "does like work on neighbouring memory in vectors", || function(pack::Pack::default())),
    ("tail-recursion", Effects, OnCallees, "turns a function's last call of itself into a loop", || function(tail_recursion::TailRecursion)),
    ("effects", Arithmetic, OnCallees, "infers what a function does to memory", || function(effects::Effects::default())),
    ("compact", Arithmetic, Local, "rebuilds a function's arenas without garbage", || function(compact::Compact::default())),
    ("constant-globals", Arithmetic, Local, "makes globals that nothing writes read-only", || module(constant_globals::ConstantGlobals::default())),
    ("unused-symbols", Arithmetic, Local, "removes internal symbols that nothing uses", || module(unused_symbols::UnusedSymbols::default())),
];

/// These join objects or accesses, or drop stores, so that AddressSanitizer would miss faults or see false ones.
const BLURRING: [&str; 4] = ["copies", "dse", "merge-stores", "pack"];

/// Every built-in pass.
pub fn built_in_passes() -> Vec<Pass> {
    let passes = BUILT_IN.iter().map(|&(name, subject, role, summary, make)| {
        let mut pass = Pass::new(name.into(), summary.into(), Arc::new(make));
        (pass.subject, pass.is_optional) = (subject, role != Demanded);
        pass.blurs_accesses = BLURRING.contains(&name);
        if role == Local { pass.independent() } else { pass.concurrent() }
    });
    passes.collect()
}

/// A row of the table: a built-in pass, or a place for the user's.
pub(crate) enum Step {
    Run(&'static str),
    Extend(ExtensionPoint),
}

/// The standard pipelines: the levels that take each step, and the step.
#[rustfmt::skip]
pub(crate) const STANDARD: &[(&[Level], Step)] = {
    use {ExtensionPoint::*, Level::*, Step::*};
    const ALL: &[Level] = &[O0, O1, O2];
    const ONLY_O0: &[Level] = &[O0];
    const FROM_O1: &[Level] = &[O1, O2];
    const ONLY_O2: &[Level] = &[O2];
    &[
        (ALL, Extend(Start)),
        (ONLY_O0, Run("always-inline")),
        (FROM_O1, Run("library-effects")),
        (FROM_O1, Run("aggregates")),
        (FROM_O1, Run("constant-globals")),
        (FROM_O1, Run("direct-calls")),
        (FROM_O1, Run("slots")),
        (FROM_O1, Run("pads")),
        (FROM_O1, Run("inline")),
        (FROM_O1, Run("library")),
        (FROM_O1, Run("slots")),
        (FROM_O1, Run("simplify-cfg")),
        (FROM_O1, Run("simplify")),
        (FROM_O1, Run("library")),
        (FROM_O1, Run("dce")),
        (FROM_O1, Run("early-thread")),
        (FROM_O1, Run("inline-again")),
        (ONLY_O2, Run("early-unroll")),
        (FROM_O1, Run("pads")),
        (FROM_O1, Run("copies")),
        (FROM_O1, Run("if-convert")),
        (ONLY_O2, Run("tail-recursion")),
        (FROM_O1, Extend(AfterInlining)),
        (FROM_O1, Run("effects")),
        (FROM_O1, Run("compact")),
        (FROM_O1, Run("unused-symbols")),
        (ONLY_O2, Run("arguments")),
        (ONLY_O2, Run("switch-tables")),
        (FROM_O1, Run("lower-library")),
        (ONLY_O2, Run("slots")),
        (ONLY_O2, Run("retype")),
        (FROM_O1, Run("rotate")),
        (ONLY_O2, Run("unroll")),
        (ONLY_O2, Run("first-tests")),
        (FROM_O1, Run("hoist")),
        (ONLY_O2, Run("nests")),
        (ONLY_O2, Run("loop-checks")),
        (ONLY_O2, Run("promote")),
        (ONLY_O2, Run("unswitch")),
        (ONLY_O2, Run("strength")),
        (ONLY_O2, Run("tidy-loops")),
        (ONLY_O2, Run("idioms")),
        (ONLY_O2, Run("carry")),
        (ONLY_O2, Run("vectorize")),
        (ONLY_O2, Run("unroll-partly")),
        (FROM_O1, Extend(AfterLoops)),
        (ONLY_O2, Run("sccp")),
        (ONLY_O2, Run("thread")),
        (FROM_O1, Run("lower")),
        (FROM_O1, Run("dse")),
        (ONLY_O2, Run("partial-loads")),
        (ONLY_O2, Run("merge-stores")),
        (ONLY_O2, Run("pack")),
        (FROM_O1, Run("dce")),
        (FROM_O1, Run("lower-cfg")),
        (FROM_O1, Run("sink")),
        (ALL, Extend(End)),
    ]
};
