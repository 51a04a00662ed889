//! Linking modules.

use crate::text::NEWEST;
use luffer_ir::{link, parse, verify};

/// The linked module's text less its first two lines, or the error.
fn linked(first: &str, second: &str) -> String {
    let modules =
        [("a.lir", first), ("b.lir", second)].map(|(name, text)| parse(name, format!("luffer 2\n{text}")).unwrap());
    match link("out", modules.into()) {
        Ok(module) => verify(&module).map(|()| module.to_string().splitn(3, '\n').last().unwrap().into()).unwrap(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn names_resolve_as_in_a_system_linker() {
    let cases = [
        ("global @g i8", r#"global @g i8 = "a""#, r#"global @g i8 = "a""#),
        (r#"global @g i8 weak = "a""#, r#"global @g i8 = "b""#, r#"global @g i8 = "b""#),
        (r#"global @g i8 weak = "a""#, r#"global @g i8 weak = "b""#, r#"global @g i8 weak = "a""#),
        (
            r#"global @g i8 common align 16 = """#,
            r#"global @g i64 common = """#,
            r#"global @g i64 common align 16 = """#,
        ),
        ("function @f () weak", "function @f () hidden", "function @f () hidden"),
        (
            r#"global @g i8 internal = "a""#,
            r#"global @g i8 = "b""#,
            "global @g i8 = \"b\"\nglobal @g.1 i8 internal = \"a\"",
        ),
        (
            "global @g i8 weak = \"a\"\nalias @h of @g",
            r#"global @g i8 = "b""#,
            "global @g i8 = \"b\"\nalias @h of @g.2\nglobal @g.2 i8 internal = \"a\"",
        ),
        (r#"global @g i8 = "a""#, r#"global @g i8 = "b""#, "`g` is defined in both `a.lir` and `b.lir`"),
        ("global @g i8", "function @g ()", "`g` is a function in only one of `a.lir` and `b.lir`"),
        ("global @g i8", "global @g i8 thread_local", "`g` is thread-local in only one of `a.lir` and `b.lir`"),
    ];
    for (first, second, expected) in cases {
        assert_eq!(linked(first, second).trim_end(), expected);
    }
}

#[test]
fn modules_link_only_if_they_agree_on_their_target() {
    let target =
        |name: &str, sign: &str| format!("target \"{name}\" char {sign} long i64 long_double f64 va_list [next]");
    assert_eq!(linked("", &target("one", "signed")).trim_end(), target("one", "signed"));
    let other = linked(&target("one", "signed"), &target("two", "signed"));
    assert_eq!(other, "`one` is the target of only one of `a.lir` and `b.lir`");
    let other = linked(&target("one", "signed"), &target("one", "unsigned"));
    assert_eq!(other, "`one` has different data models in `a.lir` and `b.lir`");
}

#[test]
fn every_handle_is_translated() {
    let first = "hardening \"protect_strong,marks_targets\"\ntype t = [i16, 9]\nfunction @g (t) {\nb(%p: ptr):\nreturn !0\n!0 = \"first.c\":1:1\n}";
    let text = linked(first, NEWEST.strip_prefix("luffer 2\n").unwrap());
    let expected =
        NEWEST.replace("type3", "type4").replace("type2", "type3").replace("type1", "type2").replace("type0", "type1");
    for line in expected.lines().skip(2) {
        assert!(text.lines().any(|found| found == line), "{line}\nis not in\n{text}");
    }
}

#[test]
fn each_function_keeps_the_defences_of_its_own_module() {
    let module = |list: &str, name: &str| format!("hardening \"{list}\"\nfunction @{name} () {{\nb:\nreturn\n}}");
    let text = linked(&module("protect_always,marks_targets,guards_returns", "f"), &module("marks_targets", "g"));
    assert!(text.starts_with("hardening \"marks_targets\"\n"), "{text}");
    assert!(text.contains("@f () hardened \"protect_always,marks_targets,guards_returns\" {"), "{text}");
    assert!(text.contains("@g () hardened \"marks_targets\" {"), "{text}");
}
