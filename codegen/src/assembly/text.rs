//! Encodes plain lines: instructions through the target, and data here.

use super::fields::{Field, Shape};
use super::lines::split_word;
use super::{Assembled, data};
use crate::code::{Assembler, Label};
use hashbrown::HashMap;

/// A target's assembly language.
pub trait Syntax {
    /// What it is assembled into.
    type Assembler: Assembler;

    /// What starts a comment that runs to the end of the line. So does `#` at the start of a statement.
    const LINE_COMMENTS: &[&str];
    /// The size of a `.word`.
    const WORD_BYTES: u32;
    /// Whether `.align` means `.p2align`, and not `.balign`.
    const ALIGNS_BY_POWER: bool;
    /// The size of every instruction, and so of an `.inst`, if they all have one.
    const INSTRUCTION_BYTES: Option<u32> = None;
    /// The directives that change nothing here.
    const IDLE_DIRECTIVES: &[&str] = &[];
    /// What turns an instruction after `.intel_syntax` into one of this language, if the target has that directive.
    const FROM_INTEL: Option<fn(&str) -> Assembled<String>> = None;

    /// Assembles one instruction, which comes without labels, comments or surrounding space.
    fn instruction(text: &str, labels: &mut Labels<'_>, code: &mut Self::Assembler) -> Assembled;

    /// The DWARF number of the register with this name.
    fn dwarf_register(name: &str) -> Option<u16>;
}

/// What the lines of one section know of names.
#[derive(Default)]
pub struct Labels<'a> {
    /// Those that a branch may reach with no linker's help.
    pub(super) near: HashMap<&'a str, Label>,
    /// With their offsets in the draft.
    pub(super) fields: Vec<Field>,
    /// How many bytes of data have come since the last alignment.
    pub(super) data_bytes: u64,
}

impl Labels<'_> {
    /// The label with this name, if it is in the same section.
    pub fn find(&self, name: &str) -> Option<Label> {
        self.near.get(name).copied()
    }

    /// Whether the name is what a line's `.` has become.
    pub fn is_here(name: &str) -> bool {
        name.starts_with(".Lasm") && name.contains(".at")
    }

    /// Says that the bytes at this offset in the draft are to hold the value of an expression, plus `addend`.
    pub fn refer(&mut self, offset: u32, shape: Shape, expression: &str, addend: i64) {
        self.fields.push(Field { offset, shape, expression: expression.into(), addend });
    }

    /// Refuses to go on with instructions after data that has left them misaligned.
    pub(super) fn expect_whole_instructions<S: Syntax>(&self) -> Assembled {
        match S::INSTRUCTION_BYTES.filter(|&unit| !self.data_bytes.is_multiple_of(unit.into())) {
            Some(unit) => Err(format!("expected data that fills whole instructions of {unit} bytes")),
            None => Ok(()),
        }
    }
}

/// Whether the text could name a label.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(luffer_ir::assembly::is_name_byte)
}

/// Assembles an instruction, or a directive for data or alignment. Code is padded with no-ops.
pub(super) fn line<S: Syntax>(
    text: &str,
    is_code: bool,
    labels: &mut Labels<'_>,
    code: &mut S::Assembler,
) -> Assembled {
    if text.starts_with('.') {
        let (name, rest) = split_word(text);
        return data::directive::<S>(&name.to_ascii_lowercase(), rest, is_code, labels, code);
    }
    labels.expect_whole_instructions::<S>()?;
    S::instruction(text, labels, code)
}
