//! The encoder: from an opcode and its operands to bytes.
//!
//! An [`Opcode`] is data that says everything about an encoding but its operands, so a handful of methods on
//! [`Assembler`] encode the whole instruction set. Labels, branches and data are the shared code buffer's.

mod assembler;
mod instructions;
pub mod opcode;
mod operand;
mod vector_opcodes;
mod vectors;

pub use assembler::Assembler;
pub use instructions::Immediate;
pub use luffer_codegen::code::Label;
pub use opcode::{Alu, Opcode, Shift};
pub use operand::{Base, Condition, Mem, Reg, Rm, Size};
pub use vectors::{Length, Masking, VectorOperands};
