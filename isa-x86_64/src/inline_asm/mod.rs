//! x86's part of inline assembly: its constraints, and AT&T syntax. `docs/inline-assembly.md` lists both.

mod constraints;
mod instructions;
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
            Ok(())
        } else {
            Writer { asm, labels }.instruction(&line.mnemonic, &line.arguments)
        }
    }
}
