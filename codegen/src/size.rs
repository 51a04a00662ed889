//! The widths of integers in registers, and the registers that each type takes.

use crate::Kind;
use luffer_ir::{BOOL, F32, F64, I8, I16, I32, I64, I128, PTR, Type};

/// The width of an integer operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    /// 8 bits.
    Byte,
    /// 16 bits.
    Word,
    /// 32 bits.
    Long,
    /// 64 bits.
    Quad,
}

impl Size {
    /// The widest size of at most `bytes` bytes.
    #[inline]
    pub const fn within(bytes: u64) -> Size {
        match bytes {
            0..2 => Size::Byte,
            2..4 => Size::Word,
            4..8 => Size::Long,
            _ => Size::Quad,
        }
    }

    /// The width in bytes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The size to compute in when upper bits don't matter: narrower operations are missing, or no quicker.
    #[inline]
    pub fn widened(self) -> Size {
        self.max(Size::Long)
    }

    /// The low bits of `value`, sign-extended.
    #[inline]
    pub const fn sign_extend(self, value: i64) -> i64 {
        value << (64 - self.bits()) >> (64 - self.bits())
    }

    /// The low bits of `value`, zero-extended.
    #[inline]
    pub const fn zero_extend(self, value: i64) -> u64 {
        (value as u64) << (64 - self.bits()) >> (64 - self.bits())
    }
}

/// Whether values of this type live in one general register.
#[inline]
pub fn is_scalar_integer(ty: Type) -> bool {
    matches!(ty, BOOL | I8 | I16 | I32 | I64 | PTR)
}

/// The operand size of a type that fits a general register, and otherwise the widest.
#[inline]
pub fn size_of(ty: Type) -> Size {
    match ty {
        BOOL | I8 => Size::Byte,
        I16 => Size::Word,
        I32 | F32 => Size::Long,
        _ => Size::Quad,
    }
}

/// The kind of register for a type, or for each half of an `i128`.
#[inline]
pub fn kind_of(ty: Type) -> Kind {
    match ty {
        BOOL | I8 | I16 | I32 => Kind::Int32,
        I64 | I128 | PTR => Kind::Int64,
        F32 | F64 => Kind::Float,
        _ => match ty.bits() {
            256 => Kind::Vector256,
            512 => Kind::Vector512,
            _ => Kind::Vector128,
        },
    }
}
