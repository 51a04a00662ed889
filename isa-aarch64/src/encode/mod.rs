//! The encoder. Every instruction is one word: an opcode from [`opcode`], with its fields filled in.

mod assembler;
pub(crate) mod immediate;
pub(crate) mod neon;
pub(crate) mod opcode;
#[cfg(test)]
mod tests;

pub(crate) use assembler::{Assembler, Branch};

use luffer_codegen::PReg;

/// A register, as the allocators number it: `x0` to `x30`, and from 32 on `v0` to `v31`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reg(pub u8);

impl Reg {
    /// The two that a linker's veneers destroy. No allocator hands them out, so any sequence may use them.
    pub const SCRATCH: Reg = Reg(16);
    pub const SECOND_SCRATCH: Reg = Reg(17);
    pub const FP: Reg = Reg(29);
    pub const LR: Reg = Reg(30);
    /// The field that holds 31 decides which of these two it means.
    pub const SP: Reg = Reg(31);
    pub const ZR: Reg = Reg(31);

    pub const fn x(number: u8) -> Reg {
        Reg(number)
    }

    pub const fn v(number: u8) -> Reg {
        Reg(32 + number)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >= 32
    }

    /// What a field holds for it.
    #[inline]
    pub const fn number(self) -> u32 {
        self.0 as u32 % 32
    }

    #[inline]
    pub const fn allocated(self) -> PReg {
        PReg::new(self.0)
    }

    pub const fn dwarf_number(self) -> u16 {
        self.number() as u16 + if self.is_vector() { 64 } else { 0 }
    }

    /// As the result, or as what a load or store moves.
    #[inline]
    pub const fn d(self) -> u32 {
        self.number() << D
    }

    /// As the first operand, or the base of an address.
    #[inline]
    pub const fn n(self) -> u32 {
        self.number() << N
    }

    /// As the addend of a product, or the second of a pair.
    #[inline]
    pub const fn a(self) -> u32 {
        self.number() << A
    }

    /// As the second operand.
    #[inline]
    pub const fn m(self) -> u32 {
        self.number() << M
    }
}

impl From<PReg> for Reg {
    #[inline]
    fn from(register: PReg) -> Reg {
        Reg(register.index() as u8)
    }
}

/// Where each of the four fields for registers starts.
pub(crate) const D: u8 = 0;
pub(crate) const N: u8 = 5;
pub(crate) const A: u8 = 10;
pub(crate) const M: u8 = 16;

/// A test of the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition(pub u8);

impl Condition {
    pub const EQ: Condition = Condition(0);
    pub const NE: Condition = Condition(1);
    pub const HS: Condition = Condition(2);
    pub const LO: Condition = Condition(3);
    pub const MI: Condition = Condition(4);
    pub const PL: Condition = Condition(5);
    pub const VS: Condition = Condition(6);
    pub const VC: Condition = Condition(7);
    pub const HI: Condition = Condition(8);
    pub const LS: Condition = Condition(9);
    pub const GE: Condition = Condition(10);
    pub const LT: Condition = Condition(11);
    pub const GT: Condition = Condition(12);
    pub const LE: Condition = Condition(13);

    #[inline]
    pub const fn negated(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    /// As the field of a conditional selection or comparison.
    #[inline]
    pub const fn field(self) -> u32 {
        (self.0 as u32) << 12
    }

    /// Values of N, Z, C and V for which it does not hold.
    pub const fn failing_flags(self) -> u32 {
        const FLAGS: [u8; 14] = [0, 4, 0, 2, 0, 8, 0, 1, 0, 2, 8, 0, 4, 0];
        FLAGS[self.0 as usize] as u32
    }
}
