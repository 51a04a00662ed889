//! The text form and, through it, the verifier.

use luffer_ir::{I64, Opcode, parse, verify};

pub const NEWEST: &str = include_str!("stored/version-2.lir");
pub const VERSION_1_MIGRATED: &str = include_str!("stored/version-1-migrated.lir");

#[test]
fn text_of_version_1_keeps_its_meaning() {
    assert_eq!(parse("stored.lir", include_str!("stored/version-1.lir")).unwrap().to_string(), VERSION_1_MIGRATED);
}

#[test]
fn stored_text_prints_as_it_was_read() {
    assert_eq!(parse("stored.lir", NEWEST).unwrap().to_string(), NEWEST);
}

#[test]
fn files_as_people_save_them_read_alike() {
    let with_comments = NEWEST.replace("    ", "\t").replace('\n', " ; caf\u{e9}\r\n\r\n");
    for text in [format!("\u{feff}{with_comments}"), NEWEST.trim_end().into()] {
        assert_eq!(parse("saved.lir", text).unwrap().to_string(), NEWEST);
    }
}

#[test]
fn names_are_free_and_may_be_used_before_their_definition() {
    let text = "luffer 1\ntype pair = {i8, i32}\nfunction @f () -> (i32) {\nstart:\njump define\nuse:\nreturn %answer\n\
                define:\n%answer: i32 = add i32 0x28, i32 2\njump use\n}";
    let printed = parse("m", text).unwrap().to_string();
    assert!(printed.contains("type type0 = {i8 at 0, i32 at 4} size 8 align 4"), "{printed}");
    assert!(
        printed.ends_with("block1:\n    %0: i32 = add i32 40, i32 2\n    jump block2\nblock2:\n    return %0\n}\n")
    );
}

#[test]
fn every_prefix_of_a_file_is_read_or_refused() {
    let accepted = (0..NEWEST.len()).filter(|&length| parse("cut", &NEWEST[..length]).is_ok()).count();
    assert!((1..200).contains(&accepted), "{accepted}");
}

/// A body of `@f (i32) -> (i32)` whose first line is the file's third, and the start of its error.
const BAD_BODIES: &[(&str, &str)] = &[
    (
        "a(%x: i32):\n  %y: i32 = add %x, i64 1\n  return %y",
        "4:3: error: `add`: expected operands (i32, i32), found (i32, i64)",
    ),
    ("a(%x: i32):\n  %y: i64 = add %x, %x\n  return %x", "4:3: error: `add`: expected results (i32), found (i64)"),
    ("a(%x: i32):\n  return %z", "4:10: error: `%z` is not defined"),
    ("a(%x: i32):\n  %x: i32 = neg %x\n  return %x", "4:3: error: `%x` is already defined"),
    ("a(%x: i32):\n  %y: i32 = neg %y\n  return %y", "4:3: error: the definition of %1 does not come before"),
    (
        "a(%x: i32):\n  branch true, b, c\nb:\n  %y: i32 = neg %x\n  jump c\nc:\n  return %y",
        "9:3: error: the definition of",
    ),
    ("a(%x: i32):\n  jump b\nb(%y: i32):\n  return %y", "4:3: error: `jump`: expected block arguments (i32), found ()"),
    ("a(%x: i32):\n  jump a(%x)", "4:3: error: `jump`: expected a target other than the entry block"),
    ("a(%x: i32):\n  jump nowhere", "4:8: error: expected a block of this function, found `nowhere`"),
    ("a(%x: i32):\n  %y: i32 = neg %x", "3:1: error: this block does not end in a terminator"),
    ("a(%x: i32):\n  return %x\n  return %x", "5:3: error: expected a block's name"),
    ("a:\n  return i32 0", "3:1: error: the entry block's parameters do not match"),
    ("a(%x: i32):\n  return", "4:3: error: `return`: expected returned values (i32), found ()"),
    ("a(%x: i32):\n  return i32 4294967296", "4:14: error: this number does not fit i32"),
    ("a(%x: i32):\n  %y: i32 = xor nsw %x, %x\n  return %y", "4:3: error: `xor`: the flag `nsw` does not apply"),
    (
        "a(%x: i32):\n  switch %x, b, b [1 to 5], b [5]\nb:\n  return %x",
        "4:3: error: `switch`: expected cases that rise",
    ),
    ("a(%x: i32):\n  %y: i32 = call @f()\n  return %y", "4:3: error: `call`: expected arguments (i32), found ()"),
    ("a(%x: i32):\n  %y: i32 = frobnicate %x\n  return %y", "4:13: error: expected an operation, found `frobnicate`"),
    ("a(%x: i32):\n  return %x !0", "4:3: error: its location is not defined"),
];

const BAD_MODULES: &[(&str, &str)] = &[
    ("function @f ()", "1:1: error: expected the first line `luffer 2`"),
    ("luffer 3", "1:8: error: the file has version 3, and this release reads up to 2"),
    ("luffer 1\nfunction @f () internal", "2:1: error: an internal symbol must be defined"),
    ("luffer 1\nfunction @f ()\nglobal @f i8", "3:8: error: `f` is already a function ()"),
    ("luffer 1\nglobal @g i8 = \"ab\"", "2:1: error: its data is larger than its type"),
    ("luffer 1\nglobal @g ptr = \"\", @h at 0", "2:21: error: `@h` is not declared"),
    ("luffer 1\nalias @a of @a", "2:1: error: an alias must name a function or global"),
    ("luffer 1\ntype t = [i64, 0xffffffffffffffff]", "2:6: error: the type is larger than the limit"),
];

#[test]
fn errors_name_the_place_and_the_cause() {
    let bodies =
        BAD_BODIES.iter().map(|(body, error)| (format!("luffer 1\nfunction @f (i32) -> (i32) {{\n{body}\n}}"), error));
    for (text, expected) in bodies.chain(BAD_MODULES.iter().map(|(text, error)| (text.to_string(), error))) {
        let error = parse("bad.lir", &text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("bad.lir:{expected}")), "{text}\ngave {error}");
    }
}

#[test]
fn an_error_shows_the_line_with_a_caret() {
    let error = parse("bad.lir", "luffer 1\nglobal @g i33\n").unwrap_err();
    assert_eq!(error.to_string(), "bad.lir:2:11: error: expected a type, found `i33`\nglobal @g i33\n          ^");
}

#[test]
fn the_verifier_shows_the_offending_line() {
    let mut module = parse("stored.lir", NEWEST).unwrap();
    let function = module.body_mut(module.lookup("arithmetic").unwrap()).unwrap();
    let add = function.insts(luffer_ir::Block::ENTRY).find(|&inst| function.opcode(inst) == Opcode::Add).unwrap();
    function.operands_mut(add)[1] = function.int(I64, 5);
    let expected = "invalid IR in `arithmetic`: `add`: expected operands (i8, i8), found (i8, i64)\n    %3: i8 = add nsw %0, i64 5 !0";
    assert_eq!(verify(&module).unwrap_err().to_string(), expected);
}
