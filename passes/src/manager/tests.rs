//! Tests of the manager, through what a user's pass can do.

use crate::*;
use luffer_ir::{Function, Module, parse};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

const CALLS: &str = "luffer 1
module \"calls\"
function @top () {
entry:
    call @ping()
    return
}
function @ping () never_inline {
entry:
    call @pong()
    return
}
function @pong () never_inline {
entry:
    call @ping()
    call @leaf()
    return
}
function @leaf () never_inline {
entry:
    return
}
";

fn module(text: &str) -> Module {
    parse("test.lir", text.as_bytes()).unwrap()
}

struct Closure<F>(F);

impl<F: FnMut(&mut Function, &Context<'_>) -> Preserved + Send> FunctionPass for Closure<F> {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        self.0(function, context)
    }
}

fn pass(
    name: &'static str,
    run: impl Fn(&mut Function, &Context<'_>) -> Preserved + Clone + Send + Sync + 'static,
) -> Pass {
    Pass::function(name, "a test", move || Closure(run.clone()))
}

fn idle(name: &'static str) -> Pass {
    pass(name, |_, _| Preserved::Everything)
}

fn names(pipeline: &Pipeline) -> Vec<&str> {
    pipeline.passes().iter().map(|pass| &*pass.name).collect()
}

#[test]
fn predecessors_come_first_and_only_once() {
    let own = [idle("a").after("b").after("dce"), idle("b").after("dce")];
    assert_eq!(names(&Pipeline::from_names("a,b", &own).unwrap()), ["dce", "b", "a", "b"]);
    assert!(Pipeline::from_names("none", &own).unwrap().passes().is_empty());
}

#[test]
fn bad_lists_are_explained() {
    let error = |list: &str, own: &[Pass]| Pipeline::from_names(list, own).err().unwrap().to_string();
    let cycle = [idle("a").after("b"), idle("b").after("c"), idle("c").after("b")];
    assert_eq!(error("a", &cycle), "these passes wait for each other: `b` runs after `c` runs after `b`");
    assert!(error("dce,dcee", &[]).starts_with("there is no pass `dcee`; the passes are "));
    assert_eq!(error("dce", &[idle("dce")]), "there is already a pass `dce`");
}

#[test]
fn extensions_take_their_places() {
    let extensions = [
        (ExtensionPoint::End, idle("last")),
        (ExtensionPoint::AfterInlining, idle("middle")),
        (ExtensionPoint::Start, idle("first")),
    ];
    let pipeline = Pipeline::extended(Level::O2, &extensions).unwrap();
    let position = |name: &str| names(&pipeline).iter().position(|&other| other == name).unwrap();
    assert_eq!((position("first"), position("last")), (0, pipeline.passes().len() - 1));
    assert!((position("inline")..position("lower")).contains(&position("middle")));
    assert!(!names(&Pipeline::extended(Level::O0, &extensions).unwrap()).contains(&"middle"));
}

#[test]
fn callees_are_finished_first() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let own = pass("log", move |function, context| {
        let finished = context.module.symbols().filter(|&(symbol, _)| context.finished_body(symbol).is_some()).count();
        let name = context.module.symbol(function.symbol).name();
        log.lock().unwrap().push(format!("{name} {finished} {}", context.call_graph.is_recursive(function.symbol)));
        Preserved::Everything
    });
    PassManager::new(&Pipeline::from_names("log", &[own]).unwrap())
        .run(&mut module(CALLS), &Options::default())
        .unwrap();
    assert_eq!(*seen.lock().unwrap(), ["leaf 0 false", "pong 1 true", "ping 2 true", "top 3 false"]);
}

#[test]
fn analyses_last_until_a_pass_drops_them() {
    static COMPUTED: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];
    #[derive(Default)]
    struct Counted<const OF_GRAPH: bool>;
    impl<const OF_GRAPH: bool> Analysis for Counted<OF_GRAPH> {
        const READS_ONLY_THE_GRAPH: bool = OF_GRAPH;
        fn compute(&mut self, _: &Function, _: &Context<'_>) {
            COMPUTED[usize::from(OF_GRAPH)].fetch_add(1, Ordering::Relaxed);
        }
    }
    let asking = |name, preserved| {
        pass(name, move |function, context| {
            let _ = (context.analysis::<Counted<false>>(function), context.analysis::<Counted<true>>(function));
            preserved
        })
    };
    let own = [
        asking("all", Preserved::Everything),
        asking("graph", Preserved::Graph),
        asking("nothing", Preserved::Nothing),
    ];
    PassManager::new(&Pipeline::from_names("all,graph,nothing,all", &own).unwrap())
        .run(&mut module(CALLS), &Options::default())
        .unwrap();
    assert_eq!(COMPUTED.each_ref().map(|count| count.load(Ordering::Relaxed)), [3 * 4, 2 * 4]);
}

#[test]
fn inspection_names_the_pass_that_broke_the_ir() {
    let own = pass("break", |function, _| {
        function.remove(function.terminator(luffer_ir::Block::ENTRY));
        Preserved::Nothing
    });
    let mut manager = PassManager::new(&Pipeline::from_names("dce,break", &[own]).unwrap());
    let mut inspect = |mut inspection: Inspection| {
        (manager.run_observed(&mut module(CALLS), &Options::default(), &mut inspection), inspection.report())
    };
    let (outcome, _) = inspect(Inspection { verify_each: true, ..Inspection::default() });
    assert!(outcome.unwrap_err().to_string().starts_with("after the pass `break`: "));
    let print_after = vec!["dce".into()];
    let (outcome, report) =
        inspect(Inspection { verify_each: true, limit: Some(4), print_after, ..Inspection::default() });
    assert_eq!(outcome, Ok(()));
    assert!(
        report.contains("; after dce on `top` (run 1)\nfunction @top") && report.contains("; run 4 is dce on `leaf`"),
        "{report}"
    );
    assert!(report.ends_with("; made 4 of 8 runs\n"), "{report}");
}

#[test]
fn threads_do_not_change_the_result() {
    let function = |number: usize| {
        let steps: String =
            (0..100).map(|step| format!("    %{}: i32 = xor %{step}, i32 {}\n", step + 1, number * step)).collect();
        format!("function @f{number} (i32) -> (i32) {{\nentry(%0: i32):\n{steps}    return %100\n}}\n")
    };
    let original = module(&format!("luffer 1\nmodule \"many\"\n{}", (0..130).map(function).collect::<String>()));
    let mut manager = PassManager::new(&Pipeline::standard(Level::O2));
    let [alone, together] = [1, 3].map(|threads| {
        let mut module = original.clone();
        manager.run(&mut module, &Options { threads, ..Options::default() }).unwrap();
        module.to_string()
    });
    assert_eq!(manager.workers.len(), 3);
    assert!(alone == together && alone != original.to_string());
}

/// Callers must see the same finished callees, drafts, attributes and budgets, whichever thread has them.
#[test]
fn threads_do_not_change_what_callers_see() {
    let function = |number: usize| {
        let steps: String =
            (0..number % 7 * number % 90).map(|step| format!("    %{}: i32 = mul %{step}, %0\n", step + 1)).collect();
        let last = number % 7 * number % 90;
        let callees = [number / 2, number.saturating_sub(1), if number % 9 == 8 { (number + 5) % 600 } else { 0 }];
        let calls: String = (100..)
            .zip(callees.into_iter().filter(|&callee| callee != number))
            .map(|(result, callee)| format!("    %{result}: i32 = call @f{callee}(%{last})\n"))
            .collect();
        let attribute = if number % 10 == 3 { "always_inline " } else { "" };
        let result = if number == 0 { 0 } else { 100 };
        format!(
            "function @f{number} (i32) -> (i32) {attribute}{{\nentry(%0: i32):\n{steps}{calls}    return %{result}\n}}\n"
        )
    };
    let original = module(&format!("luffer 1\nmodule \"web\"\n{}", (0..600).map(function).collect::<String>()));
    let mut manager = PassManager::new(&Pipeline::from_names("inline,simplify,dce,effects", &[]).unwrap());
    let [alone, two, four] = [1, 2, 4].map(|threads| {
        let mut module = original.clone();
        manager.run(&mut module, &Options { threads, ..Options::default() }).unwrap();
        module.to_string()
    });
    assert_eq!(manager.workers.len(), 4);
    assert!(alone == two && alone == four);
    assert!(alone.contains("no_memory"));
}

#[test]
fn a_panic_releases_the_threads_that_wait() {
    let steps: String = (0..5000).map(|step| format!("    %{}: i32 = mul %{step}, %0\n", step + 1)).collect();
    let function =
        |name: &str, call: &str| format!("function @{name} (i32) {{\nentry(%0: i32):\n{steps}{call}    return\n}}\n");
    let text = format!(
        "luffer 1\nmodule \"pair\"\n{}{}",
        function("callee", ""),
        function("caller", "    call @callee(%0)\n")
    );
    let failing = pass("fail", |_, context| {
        let callee = context.module.lookup("callee").unwrap();
        context.finished_body(callee).map(|_| Preserved::Everything).expect("planned")
    });
    let mut manager = PassManager::new(&Pipeline::from_names("fail", &[failing.concurrent()]).unwrap());
    let run = || manager.run(&mut module(&text), &Options { threads: 2, ..Options::default() });
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
    assert_eq!(manager.workers.len(), 2);
}

#[test]
fn the_manual_names_every_pass() {
    let manual = include_str!("../../../docs/passes.md");
    let missing: Vec<_> = built_in_passes()
        .into_iter()
        .map(|pass| pass.name)
        .filter(|name| !manual.contains(&format!("`{name}`")))
        .collect();
    assert!(missing.is_empty(), "docs/passes.md lacks {missing:?}");
}

#[test]
fn a_pass_can_be_left_out() {
    let has_dce = |pipeline: &Pipeline| pipeline.passes().iter().any(|pass| pass.name == "dce");
    let whole = Pipeline::standard(crate::Level::O2);
    assert!(has_dce(&whole) && !has_dce(&whole.clone().without("dce").unwrap()));
    assert!(Pipeline::standard(crate::Level::O0).without("dce").is_ok());
    assert!(matches!(whole.without("dcee"), Err(crate::PassError::Unknown { .. })));
}
