//! Compiled code as an assembler's statements: the part of assembly text that only a target can write.

use crate::{CompiledFunction, Referent};

/// One statement of assembly, which stands for the code from its offset up to the next one's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// Where its code starts in the function.
    pub offset: u32,
    /// An instruction or a directive, or several apart by `;`.
    pub text: String,
}

/// How statements spell what they refer to.
pub trait Names {
    /// The label of an offset in the function, in its code or in the data after it.
    fn label(&mut self, offset: u32) -> String;

    /// The name of what a relocation refers to, quoted if need be.
    fn referent(&mut self, referent: Referent) -> String;
}

/// A target's way to list a function's instructions. Every distance in them is spelled with a name, so the
/// statements still mean the same if an assembler encodes them in other lengths.
pub type Disassembler = fn(&CompiledFunction, &mut dyn Names) -> Vec<Statement>;
