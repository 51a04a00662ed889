//! Descriptions for debuggers: what is refused, and what linking and extraction keep.

use crate::text::NEWEST;
use luffer_ir::builder::Builder;
use luffer_ir::{DebugId, DebugItem, DebugKind, I64, Module, Signature, extract, link, parse, verify};

type Misuse = fn(&Builder, DebugId);

#[test]
fn misuse_of_the_builder_is_an_error() {
    let cases: [(Misuse, &str); 5] = [
        (|b, _| _ = b.enter_scope(), "`describe_function` first"),
        (|b, int| _ = b.describe_function(DebugItem::variable("f", int)), "cannot be a variable"),
        (|b, int| _ = b.describe(DebugItem::member(int, "x", int, 0)), "of the wrong kind"),
        (
            |b, int| {
                b.describe_function(DebugItem::function("f", int));
                b.leave_scope();
            },
            "`enter_scope` first",
        ),
        (
            |b, int| {
                b.describe_function(DebugItem::function("f", int));
                b.describe_local(DebugItem::parameter("x", int), b.param(0));
            },
            "a slot or an aggregate parameter",
        ),
    ];
    for (misuse, words) in cases {
        let mut module = Module::new("m");
        let int = module.describe(DebugItem::sized(DebugKind::Signed, "int", 8)).unwrap();
        let error = module.define("f", Signature::new([I64], []), |b| misuse(b, int)).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn invalid_text_is_refused() {
    let cases = [
        ("#3 = variable \"counter\" type #0", "#3 = variable \"counter\" type #4", "no earlier item"),
        ("#3 = variable \"counter\" type #0", "#3 = variable \"counter\" type #2", "is no type"),
        ("initial_exec debug #3", "initial_exec debug #4", "wrong kind"),
        ("scope #6", "scope #60", "unknown scope"),
        ("home !1", "home !0", "a home must"),
        ("parameter 2", "parameter 3", "a home must"),
    ];
    for (right, wrong, words) in cases {
        let error = parse("a.lir", NEWEST.replace(right, wrong)).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

const NOTED: &str = r#"luffer 2
language 0x1c
debug #0 = signed "int" size 8
debug #1 = function "f"
debug #2 = variable "x" in #1 type #0
function @f (i64) -> (i64) {
b0(%0: i64):
    return %0 !0
    !0 = "a.x":1:1
    !1 = "a.x":1:0 scope #2
    ^1 = %0
    ^2 = i64 0x5
    ^3 = add i64 ^1, ^2 to i64
    ^4 = bind !1 object 0 ^3
    shows !0 ^4
}
"#;

#[test]
fn notes_are_stored_and_checked() {
    let text = parse("a.lir", NOTED).unwrap().to_string();
    assert!(text.contains("language 0x1c") && text.ends_with(&NOTED[NOTED.find("    ^1").unwrap()..]), "{text}");
    let binary = luffer_ir::to_binary(&parse("a.lir", &text).unwrap());
    assert_eq!(luffer_ir::from_binary("a.lirb", &binary).unwrap().to_string(), text);
    let cases = [
        ("^1, ^2", "^1, ^3", "no earlier one"),
        ("^2 =", "^7 =", "numbered in order"),
        ("add i64", "sdiv i64", "wrong kind"),
        ("bind !1", "bind !0", "wrong kind"),
        ("!0 ^4", "!0 ^3", "no snapshot"),
        ("!0 ^4", "!9 ^4", "defined above"),
    ];
    for (right, wrong, words) in cases {
        let error = parse("a.lir", NOTED.replace(right, wrong)).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

/// The names of the variables that the function `memory` has homes for.
fn housed(module: &Module) -> Vec<&str> {
    verify(module).unwrap();
    let body = module.body(module.lookup("memory").unwrap()).unwrap();
    body.homes.iter().map(|home| &*module.debug_items()[body.locations[home.variable].scope.unwrap()].name).collect()
}

#[test]
fn linking_and_extraction_renumber_the_items() {
    let stored = parse("a.lir", NEWEST).unwrap();
    let extracted = extract(&stored, vec![stored.body(stored.lookup("memory").unwrap()).unwrap().clone()]).module;
    assert_eq!(housed(&extracted), ["both", "count"]);
    assert!(extracted.debug_items().values().iter().all(|item| &*item.name != "counter"));
    let other = parse("b.lir", "luffer 2\ndebug #0 = pointer").unwrap();
    assert_eq!(housed(&link("out", vec![other, stored]).unwrap()), ["both", "count"]);
}
