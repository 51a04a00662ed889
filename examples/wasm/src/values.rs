//! Values as the host sees them.

use crate::Result;
use std::fmt;
use wasmparser::ValType;

/// A value of any type. A reference is an address or the host's own number, and null is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Val {
    pub ty: ValType,
    /// Extended with zeros.
    pub bits: u128,
}

impl Val {
    pub fn new(ty: ValType, bits: impl Into<u128>) -> Self {
        Self { ty, bits: bits.into() & crate::translate::type_of(ty).mask() }
    }

    /// Reads a decimal number, a vector in hexadecimal, or `null`.
    pub fn parse(ty: ValType, text: &str) -> Result<Self> {
        let integer =
            |bits: u32| text.parse::<i128>().ok().filter(|value| (-1 << (bits - 1)..1 << bits).contains(value));
        let bits = match ty {
            ValType::I32 => integer(32).map(i128::cast_unsigned),
            ValType::I64 => integer(64).map(i128::cast_unsigned),
            ValType::F32 => text.parse().ok().map(|value| f32::to_bits(value).into()),
            ValType::F64 => text.parse().ok().map(|value| f64::to_bits(value).into()),
            ValType::V128 => text.strip_prefix("0x").and_then(|digits| u128::from_str_radix(digits, 16).ok()),
            ValType::Ref(_) => (text == "null").then_some(0),
        };
        Ok(Self::new(ty, bits.ok_or_else(|| format!("`{text}` is not a value of type {ty}"))?))
    }
}

impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            ValType::I32 => write!(f, "{}", self.bits as i32),
            ValType::I64 => write!(f, "{}", self.bits as i64),
            ValType::F32 => write!(f, "{:?}", f32::from_bits(self.bits as u32)),
            ValType::F64 => write!(f, "{:?}", f64::from_bits(self.bits as u64)),
            ValType::V128 => write!(f, "{:#034x}", self.bits),
            ValType::Ref(_) if self.bits == 0 => f.write_str("null"),
            ValType::Ref(ty) => write!(f, "{ty}"),
        }
    }
}
