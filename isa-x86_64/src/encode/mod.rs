//! The encoder: from an opcode and its operands to bytes.
//!
//! An [`Opcode`] is data that says everything about an encoding but its operands, so a handful of methods on
//! [`Assembler`] encode the whole instruction set. The assembler also owns labels, picks the shortest branches
//! and lays constants and jump tables out after the code.

mod assembler;
mod instructions;
pub mod opcode;
mod operand;

pub use assembler::{Assembler, Label, Layout, SymbolUse};
pub use instructions::Immediate;
pub use opcode::{Alu, Opcode, Shift};
pub use operand::{Base, Condition, Mem, Reg, Rm, Size};
