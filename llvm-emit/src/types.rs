//! LLVM's types and typed operands, and the spelling of constants and strings.

use luffer_ir::{BOOL, Bits, F32, F64, F80, PTR, Type};
use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Integer(u32),
    Float(Type),
    Half,
    Pointer,
}

/// A scalar, or a vector. Unlike Luffer's, its lanes may be of any width and number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ty {
    pub lane: Lane,
    pub count: Option<u32>,
}

impl Ty {
    pub const BOOL: Self = Self::integer(1);
    pub const I8: Self = Self::integer(8);
    pub const I32: Self = Self::integer(32);
    pub const I64: Self = Self::integer(64);
    pub const POINTER: Self = Self { lane: Lane::Pointer, count: None };

    pub const fn integer(bits: u32) -> Self {
        Self { lane: Lane::Integer(bits), count: None }
    }

    pub fn lane_bits(self) -> u32 {
        match self.lane {
            Lane::Integer(bits) => bits,
            Lane::Float(F80) => 80,
            Lane::Float(ty) => ty.bits(),
            Lane::Half => 16,
            Lane::Pointer => 64,
        }
    }

    pub fn lanes(self) -> u32 {
        self.count.unwrap_or(1)
    }

    pub fn scalar(self) -> Self {
        Self { count: None, ..self }
    }

    /// As many integers of this width.
    pub fn with_bits(self, bits: u32) -> Self {
        Self { lane: Lane::Integer(bits), ..self }
    }

    /// How the name of an intrinsic spells it.
    pub fn suffix(self) -> String {
        let lane = match self.lane {
            Lane::Integer(bits) => format!("i{bits}"),
            Lane::Float(_) | Lane::Half => format!("f{}", self.lane_bits()),
            Lane::Pointer => "p0".into(),
        };
        self.count.map(|count| format!("v{count}")).unwrap_or_default() + &lane
    }

    /// This integer in every lane.
    pub fn constant(self, number: i128) -> Operand {
        self.of_lanes(std::iter::repeat(number as u128))
    }

    /// The constant with these bits in its lanes.
    pub fn of_lanes(self, mut lanes: impl Iterator<Item = u128>) -> Operand {
        let mut next = || self.spell_lane(lanes.next().unwrap_or(0));
        let Some(count) = self.count else { return Operand { ty: self, text: next() } };
        let lanes: Vec<String> = (0..count).map(|_| format!("{} {}", self.scalar(), next())).collect();
        Operand { ty: self, text: format!("<{}>", lanes.join(", ")) }
    }

    /// The constant of one of Luffer's types.
    pub fn of_bits(ty: Type, bits: &Bits) -> Operand {
        if ty.is_vector() {
            Self::from(ty).of_lanes(bits.lanes(ty))
        } else {
            Self::from(ty).constant(bits.low() as i128)
        }
    }

    fn spell_lane(self, bits: u128) -> String {
        let spare = 128u32.saturating_sub(self.lane_bits());
        let signed = (bits << spare) as i128 >> spare;
        match self.lane {
            Lane::Integer(1) => (bits & 1 != 0).to_string(),
            Lane::Integer(_) => signed.to_string(),
            Lane::Pointer if bits == 0 => "null".into(),
            Lane::Pointer => format!("inttoptr (i64 {signed} to ptr)"),
            Lane::Float(F64) => format!("0x{:016X}", bits as u64),
            Lane::Float(F32) if !f32::from_bits(bits as u32).is_nan() => {
                format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits())
            }
            Lane::Float(_) | Lane::Half => format!("bitcast (i{} {signed} to {})", self.lane_bits(), self.scalar()),
        }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        let lane = match ty.lane() {
            BOOL => Lane::Integer(1),
            PTR => Lane::Pointer,
            lane if lane.is_float() => Lane::Float(lane),
            lane => Lane::Integer(lane.bits()),
        };
        Self { lane, count: ty.is_vector().then(|| ty.lanes()) }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.count, self.lane) {
            (Some(count), _) => write!(f, "<{count} x {}>", self.scalar()),
            (_, Lane::Integer(bits)) => write!(f, "i{bits}"),
            (_, Lane::Float(F32)) => f.write_str("float"),
            (_, Lane::Float(F64)) => f.write_str("double"),
            (_, Lane::Float(F80)) => f.write_str("x86_fp80"),
            (_, Lane::Float(_)) => f.write_str("fp128"),
            (_, Lane::Half) => f.write_str("half"),
            (_, Lane::Pointer) => f.write_str("ptr"),
        }
    }
}

/// A value's name or a constant. It is shown after its type.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub ty: Ty,
    pub text: String,
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

/// Bytes in quotes.
pub(crate) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        for &byte in self.0 {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => fmt::Write::write_char(f, byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_str("\"")
    }
}

/// A name after its sigil, in quotes unless it is plain.
pub(crate) fn spelled(sigil: char, name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    match name.starts_with(|first: char| !first.is_ascii_digit()) && is_plain {
        true => format!("{sigil}{name}"),
        false => format!("{sigil}{}", Quoted(name.as_bytes())),
    }
}

/// Items apart by commas.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
