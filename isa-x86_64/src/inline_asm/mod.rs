//! x86's part of inline assembly: its constraints, and AT&T syntax. `docs/inline-assembly.md` lists both.
//!
//! The common instructions have small tables here, so that an embedder need not build an encoder of all the rest.

mod constraints;
#[cfg(feature = "all-instructions")]
mod extensions;
mod instructions;
#[cfg(feature = "all-instructions")]
mod mnemonics;
mod syntax;
#[cfg(test)]
mod tests;
mod vectors;

pub(crate) use syntax::register_name;

use crate::encode::Assembler;
use luffer_codegen::assembly::{Assembled, Labels, Syntax};

/// The language of the GNU assembler for x86.
pub(crate) struct AtAndT;

struct Writer<'a> {
    asm: &'a mut Assembler,
    labels: &'a Labels<'a>,
}

impl Syntax for AtAndT {
    type Assembler = Assembler;

    const LINE_COMMENTS: &'static [&'static str] = &["#", "//"];
    const WORD_BYTES: u32 = 2;
    const ALIGNS_BY_POWER: bool = false;

    fn instruction(text: &str, labels: &Labels<'_>, asm: &mut Assembler) -> Assembled {
        let line = syntax::Line::parse(text)?;
        asm.bytes(&line.prefixes);
        if line.mnemonic.is_empty() {
            return Ok(());
        }
        let is_plain = line.decorations.encoding.is_none() && !line.decorations.needs_evex();
        let common = is_plain.then(|| Writer { asm, labels }.instruction(&line.mnemonic, &line.arguments)).flatten();
        common.unwrap_or_else(|| uncommon(&line).map(|bytes| asm.bytes(&bytes)))
    }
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
