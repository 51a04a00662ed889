//! The translation, on the project's own C tests: each is built by Cranelift, with its verifier on, and run.

use super::{Cranelift, Effort};
use crate::Settings;
use crate::back_ends::{Start, Unit};
use crate::programs::Program;
use crate::race::link;
use anyhow::{Context, Result};
use clap::Parser;
use std::path::Path;

/// Builds and runs a test, and gives what was left to Luffer, as `name: reason`.
fn run(source: &Path, start: Start, effort: Effort) -> Result<Vec<String>> {
    let peer = Some(source.with_extension("peer.c")).filter(|peer| peer.exists());
    let prints = std::fs::read_to_string(source.with_extension("expected")).unwrap_or_default();
    let program = Program { sources: vec![source.into()], prints, ..Program::default() };
    let scratch = tempfile::tempdir()?;
    let (unit, executable) =
        (Unit::new(&Settings::parse_from([""]), start, &program, 0, scratch.path())?, scratch.path().join("test"));
    let mut files = unit.by_cranelift(&mut Cranelift::new(effort, luffer::Cpu::Host)?, &executable)?.files;
    files.extend(peer);
    link(Path::new("cc"), &files, &executable)?;
    program.run(&executable)?;
    Ok(unit.left_out().iter().map(|(name, reason)| format!("{name}: {reason}")).collect())
}

fn check(tests: &[(&str, &[&str])]) {
    for (name, left_out) in tests {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/c/{name}.c"));
        let [promoted, _] = [(Start::Promoted, Effort::None), (Start::Optimized, Effort::Speed)]
            .map(|(start, effort)| run(&source, start, effort).with_context(|| format!("{name}, {start:?}")).unwrap());
        assert_eq!(promoted, *left_out, "{name}");
    }
}

#[test]
fn whole_programs_are_translated() {
    let tests = [
        "cases/abi-struct-classification",
        "cases/access-width-at-page-end",
        "cases/address-offset-overflow",
        "cases/atomic-operations",
        "cases/bit-field-values",
        "cases/computed-goto",
        "cases/condition-flags-reuse",
        "cases/irreducible-loops",
        "cases/narrow-shifts-and-rotates",
        "cases/switch-extreme-values",
        "cases/union-member-aliasing",
        "gnu/label-addresses",
        "language/control",
        "libc/threads",
        "loops/vectors",
        "passes/pack",
    ];
    check(&tests.map(|name| (name, [].as_slice())));
}

#[test]
fn what_cranelift_cannot_express_is_named_and_linked_in() {
    check(&[
        (
            "cases/abi-varargs-structs",
            &["send: a struct in registers", "own_read: a variadic definition", "walk: `va_arg`"],
        ),
        ("cases/nan-comparisons", &["compare_long_double: `f80`", "main: `f80`"]),
        ("cases/setjmp-preserved-locals", &["volatiles: `setjmp`", "unchanged: `setjmp`", "repeated: `alloca`"]),
        ("language/process-handlers", &["last: a constructor"]),
    ]);
}

#[test]
fn wide_arguments_follow_the_calling_convention() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/c/cases/abi-int128-arguments.c");
    let left_out = run(&source, Start::Promoted, Effort::None).unwrap();
    assert!(left_out.iter().any(|function| function.ends_with("an `i128` parameter")), "{left_out:?}");
}
