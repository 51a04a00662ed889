//! x86's part of inline assembly: its constraints, and AT&T syntax. `docs/inline-assembly.md` lists both.
//!
//! The common instructions have small tables here, so that an embedder need not build an encoder of all the rest.

mod branches;
mod constraints;
#[cfg(feature = "all-instructions")]
mod extensions;
mod instructions;
#[cfg(feature = "all-instructions")]
mod intel;
#[cfg(feature = "all-instructions")]
mod mnemonics;
mod staging;
mod symbols;
mod syntax;
#[cfg(test)]
mod tests;
mod vectors;
mod x87;

pub(crate) use syntax::register_name;

use crate::encode::Assembler;
use luffer_codegen::assembly::{Assembled, Labels, Syntax};

/// The language of the GNU assembler for x86.
pub(crate) struct AtAndT;

struct Writer<'a> {
    asm: &'a mut Assembler,
}

impl Syntax for AtAndT {
    type Assembler = Assembler;

    const LINE_COMMENTS: &'static [&'static str] = &["#", "//"];
    const WORD_BYTES: u32 = 2;
    const ALIGNS_BY_POWER: bool = false;
    const IDLE_DIRECTIVES: &'static [&'static str] = &[".code64", ".arch"];

    fn instruction(text: &str, labels: &mut Labels<'_>, asm: &mut Assembler) -> Assembled {
        let line = syntax::Line::parse(text)?;
        match branches::write(&line, labels, asm) {
            Some(outcome) => outcome,
            None if line.unknowns.is_empty() => encode(&line, asm),
            None => symbols::write(line, labels, asm),
        }
    }

    #[cfg(feature = "all-instructions")]
    const FROM_INTEL: Option<fn(&str) -> Assembled<String>> = Some(intel::translated);

    fn dwarf_register(name: &str) -> Option<u16> {
        const RETURN_ADDRESS: u16 = 16;
        match syntax::register_named(name) {
            Some(syntax::Argument::Register(register, _)) => Some(register.dwarf_number()),
            Some(syntax::Argument::Vector(register)) => Some(RETURN_ADDRESS + 1 + u16::from(register.0 - 16)),
            _ => name.eq_ignore_ascii_case("rip").then_some(RETURN_ADDRESS),
        }
    }
}

/// Writes a line whose numbers are all known.
fn encode(line: &syntax::Line<'_>, asm: &mut Assembler) -> Assembled {
    const WAIT: u8 = 0x9b;
    let without_wait = x87::without_wait(&line.mnemonic);
    asm.bytes(if without_wait.is_some() { &[WAIT] } else { &[] });
    asm.bytes(&line.prefixes);
    if line.mnemonic.is_empty() {
        return Ok(());
    }
    let is_plain = line.decorations.encoding.is_none() && !line.decorations.needs_evex();
    let name = without_wait.as_deref().unwrap_or(&line.mnemonic);
    let common = is_plain.then(|| Writer { asm }.instruction(name, &line.arguments)).flatten();
    common.unwrap_or_else(|| uncommon(line).map(|bytes| asm.bytes(&bytes)))
}

#[cfg(feature = "all-instructions")]
fn uncommon(line: &syntax::Line<'_>) -> Assembled<Vec<u8>> {
    extensions::encode(line).ok_or_else(|| format!("the instruction `{}` is not supported", line.mnemonic))?
}

#[cfg(not(feature = "all-instructions"))]
fn uncommon(line: &syntax::Line<'_>) -> Assembled<Vec<u8>> {
    let name = &line.mnemonic;
    Err(format!("this form of `{name}` is not supported without Luffer's cargo feature `all-instructions`"))
}
