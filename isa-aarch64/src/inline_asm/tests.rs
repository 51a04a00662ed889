//! The assembler against GNU as.

use super::A64;
use crate::encode::Assembler;
use luffer_codegen::assembly::assemble;
use std::io::Write;
use std::process::{Command, Stdio};

/// A line stands for each choice among its `(a|b)`s.
const LINES: &str = include_str!("lines.s");

fn ours(text: &str) -> Result<Vec<u8>, String> {
    let (mut asm, mut bytes) = (Assembler::default(), Vec::new());
    asm.reset(0);
    assemble::<A64>(text, &mut asm)?;
    let length = asm.finish(&mut bytes).code_length;
    bytes.truncate(length as usize);
    Ok(bytes)
}

fn choices(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('(') else { return vec![line.into()] };
    let (options, after) = rest.split_once(')').unwrap();
    options.split('|').flat_map(|option| choices(&format!("{before}{option}{after}"))).collect()
}

/// The code of the object that GNU as makes. It comes straight after the ELF header.
fn theirs(text: &str) -> Vec<u8> {
    const HEADER: usize = 64;
    let object = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new("aarch64-linux-gnu-as");
    command.args(["-march=armv8.5-a+crc+rng", "-W", "-o"]).arg(object.path());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{text}").unwrap();
    assert!(child.wait().unwrap().success());
    std::fs::read(object.path()).unwrap().split_off(HEADER)
}

#[test]
#[ignore = "needs aarch64-linux-gnu-as"]
fn tools_every_form_agrees_with_the_system_assembler() {
    let lines: Vec<String> = LINES.lines().flat_map(choices).collect();
    let (expected, mut start) = (theirs(&lines.join("\n")), 0);
    for line in &lines {
        let found = ours(line).unwrap();
        assert!(!found.is_empty(), "{line}");
        assert_eq!(found, expected[start..start + found.len()], "{line}");
        start += found.len();
    }
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    let cases = [
        ("nop; add x0, w1, x2", "`add x0, w1, x2`: these operands do not fit"),
        ("aese v0.16b, v1.16b", "the instruction `aese` is not supported"),
        ("sub x0, x0, :lo12:counter", "these operands do not fit"),
        ("b.ne 1f", "no label `1` follows `1f`"),
        ("ldr x0, [w1]", "`[w1` does not start an address"),
        (".byte 1, 2", "whole instructions of 4 bytes"),
        (".reloc 0, x", "the directive `.reloc` is not supported"),
    ];
    for (text, expected) in cases {
        let error = ours(text).unwrap_err();
        assert!(error.contains(expected), "{text} gave {error}");
    }
}

#[test]
fn what_no_field_holds_is_refused() {
    let lines = "add x0, x1, #4097; add x0, xzr, #1; adds sp, x1, #1; add x0, x1, x2, ror #1; add x0, x1, w2, uxtw #5; \
        and w0, w1, #5; and w0, w1, #0x100000001; and x0, sp, #1; mov x0, #0x12345; mov w0, x1; movk w0, #1, lsl #32; \
        lsl w0, w1, #32; ubfx w0, w1, #30, #3; ubfx w0, w1, #3, #0; umulh w0, w1, w2; rev32 w0, w1; sxtw w0, w1; \
        crc32x w0, w1, w2; smull x0, x1, x2; cset x0, xx; ccmp x0, #32, #0, eq; 1: tbz w0, #32, 1b; ldr x0, [x1, #257]; \
        ldrb x0, [x1]; ldr x0, [x1, x2, lsl #2]; ldr x0, [x1, w2]; ldur x0, [x1, #256]; ldp x0, w1, [x2]; \
        ldp x0, x1, [x2, #4]; ldxr x0, [x1, #8]; ldarb x0, [x1]; stxr x0, x1, [x2]; casp x1, x2, x4, x5, [x0]; \
        casp x28, x29, x4, x5, [x0]; prfm pldl1keep, [x0], #8; mrs x0, unknown; svc #65536; fmov x0, s1; fsqrt d0, s1; nop x0";
    for line in lines.split("; ") {
        assert!(ours(line).is_err_and(|error| error.contains("do not fit")), "{line}");
    }
}
