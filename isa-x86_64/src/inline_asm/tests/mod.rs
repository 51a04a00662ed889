//! The assembler against GNU as: both encodings must decode to the same instructions.

#[cfg(feature = "all-instructions")]
mod extensions;

use super::AtAndT;
use crate::encode::Assembler;
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use luffer_codegen::assembly::assemble;
use std::process::Command;

const LINES: &str = include_str!("lines.s");

fn ours(text: &str) -> Result<Vec<u8>, String> {
    let (mut asm, mut bytes) = (Assembler::default(), Vec::new());
    asm.reset(0);
    assemble::<AtAndT>(text, &mut asm)?;
    let length = asm.finish(&mut bytes).code_length;
    bytes.truncate(length as usize);
    Ok(bytes)
}

fn decoded(bytes: &[u8]) -> Vec<String> {
    let mut formatter = GasFormatter::new();
    formatter.options_mut().set_signed_immediate_operands(true);
    let text = |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        text
    };
    Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().map(text).collect()
}

/// What GNU as makes of a text, or its complaints.
fn theirs(text: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lines.s"), format!("{text}\n")).unwrap();
    for command in
        [&["as", "lines.s", "-o", "lines.o"][..], &["objcopy", "-O", "binary", "-j", ".text", "lines.o", "lines.bin"]]
    {
        let output = Command::new(command[0]).args(&command[1..]).current_dir(&folder).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
    }
    Ok(std::fs::read(folder.path().join("lines.bin")).unwrap())
}

fn assert_agreement(text: &str) {
    let (found, expected) = (decoded(&ours(text).unwrap()), decoded(&theirs(text).unwrap()));
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs the tools of an x86-64 host")]
fn every_form_agrees_with_the_system_assembler() {
    assert_agreement(LINES);
}

/// The decoder is built without these, so the bytes are compared.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs the tools of an x86-64 host")]
fn three_d_now_agrees_with_the_system_assembler() {
    let text = ".irp name, pi2fw, pi2fd, pf2iw, pf2id, pfnacc, pfpnacc, pfcmpge, pfmin, pfrcp, pfrsqrt, pfsub, pfadd, \
        pfcmpgt, pfmax, pfrcpit1, pfrsqit1, pfsubr, pfacc, pfcmpeq, pfmul, pfrcpit2, pmulhrw, pswapd, pavgusb
        \\name %mm5, %mm1; \\name 8(%r9), %mm7; .endr";
    assert_eq!(ours(text), theirs(text));
}

#[test]
#[cfg(not(feature = "all-instructions"))]
fn an_uncommon_instruction_names_its_feature() {
    assert!(ours("vpaddd %ymm0, %ymm1, %ymm2").unwrap_err().contains("cargo feature `all-instructions`"));
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    let cases = [
        ("nop; addl %rax, %ebx", "`addl %rax, %ebx`: these operands do not fit"),
        ("vpaddo %xmm0, %xmm1, %xmm2", "`vpaddo` is not supported"),
        ("vpaddd %zmm0, %zmm1, %zmm2{%k0}", "`{%k0}` cannot stand here"),
        ("vpaddd %zmm0{%k1}, %zmm1, %zmm2", "`{%k1}` cannot stand here"),
        ("vpaddd %zmm0, %zmm1, %zmm2{z}", "`{z}` needs a mask"),
        ("inc (%rax)", "needs a size suffix"),
        ("addq $0x80000000, %rax", "the immediate does not fit"),
        ("movb %ah, %sil", "a high byte register cannot"),
        ("mov counter@size(%rip), %eax", "`@size` cannot stand here"),
        ("call 16", "must be a label or a symbol"),
        ("jmp 1f", "no label `1` follows `1f`"),
        (".reloc 0, x", "the directive `.reloc` is not supported"),
        (".p2align 20", "up to the limit of 65536 bytes"),
        ("mov (%eax,%rbx), %eax", "`%rbx` is not supported in this address"),
        ("mov %tr3, %rax", "the register `%tr3` is not supported"),
    ];
    for (text, expected) in cases {
        let error = ours(text).unwrap_err();
        assert!(error.contains(expected), "{text} gave {error}");
    }
}
