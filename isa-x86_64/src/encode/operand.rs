//! What an instruction operates on: registers, memory addresses, operand sizes and condition codes.

use super::Label;
use crate::runtime::DWARF_REGISTERS;
use luffer_codegen::Access;
pub use luffer_codegen::Size;

/// A machine register: 0 to 15 are the general registers in hardware order, 16 to 47 are `xmm0` to `xmm31`, and 48
/// to 55 are `k0` to `k7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u8);

macro_rules! registers {
    ($($name:ident = $number:literal),*) => {
        impl Reg {
            $(#[doc = concat!("The register `", stringify!($name), "`.")] pub const $name: Reg = Reg($number);)*
        }
    };
}

registers!(
    RAX = 0,
    RCX = 1,
    RDX = 2,
    RBX = 3,
    RSP = 4,
    RBP = 5,
    RSI = 6,
    RDI = 7,
    R8 = 8,
    R9 = 9,
    R10 = 10,
    R11 = 11,
    R12 = 12,
    R13 = 13,
    R14 = 14,
    R15 = 15
);

impl Reg {
    /// The vector register `xmm<number>`.
    #[inline]
    pub const fn xmm(number: u8) -> Reg {
        Reg(16 + number)
    }

    /// The mask register `k<number>`.
    #[inline]
    pub const fn mask(number: u8) -> Reg {
        Reg(48 + number)
    }

    /// Whether this is a general register.
    #[inline]
    pub const fn is_general(self) -> bool {
        self.0 < 16
    }

    /// Whether this is a vector register.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self.0, 16..48)
    }

    /// Whether this is a mask register.
    #[inline]
    pub const fn is_mask(self) -> bool {
        self.0 >= 48
    }

    /// The fifth bit, which only EVEX has room for.
    #[inline]
    pub(super) const fn highest(self) -> u8 {
        matches!(self.0, 32..48) as u8
    }

    /// The number that DWARF gives a general register.
    #[inline]
    pub const fn dwarf_number(self) -> u16 {
        DWARF_REGISTERS[self.0 as usize]
    }

    /// The three bits that go in a ModRM or SIB field.
    #[inline]
    pub(super) const fn low(self) -> u8 {
        self.0 & 7
    }

    /// The fourth bit, which goes in a REX or VEX prefix.
    #[inline]
    pub(super) const fn high(self) -> u8 {
        (self.0 >> 3) & 1
    }

    /// Whether naming the low byte takes a REX prefix, without which it would be `ah`, `ch`, `dh` or `bh`.
    #[inline]
    pub(super) const fn byte_needs_rex(self) -> bool {
        self.0 & !3 == 4
    }
}

/// A test of the flags, numbered as in `jcc`, `setcc` and `cmovcc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// Signed overflow.
    Overflow,
    /// No signed overflow.
    NoOverflow,
    /// Unsigned less, or carry.
    Below,
    /// Unsigned greater or equal, or no carry.
    AboveEqual,
    /// Equal, or zero.
    Equal,
    /// Not equal, or not zero.
    NotEqual,
    /// Unsigned less or equal.
    BelowEqual,
    /// Unsigned greater.
    Above,
    /// Negative.
    Sign,
    /// Not negative.
    NoSign,
    /// Unordered, after a floating comparison.
    Parity,
    /// Ordered, after a floating comparison.
    NoParity,
    /// Signed less.
    Less,
    /// Signed greater or equal.
    GreaterEqual,
    /// Signed less or equal.
    LessEqual,
    /// Signed greater.
    Greater,
}

impl Condition {
    /// Every condition, in hardware order.
    pub const ALL: [Condition; 16] = {
        use Condition::*;
        [
            Overflow,
            NoOverflow,
            Below,
            AboveEqual,
            Equal,
            NotEqual,
            BelowEqual,
            Above,
            Sign,
            NoSign,
            Parity,
            NoParity,
            Less,
            GreaterEqual,
            LessEqual,
            Greater,
        ]
    };

    /// The condition that holds exactly when this one does not.
    #[inline]
    pub const fn negated(self) -> Condition {
        Condition::ALL[self as usize ^ 1]
    }

    /// The condition that gives the same answer once the operands of the comparison change places.
    #[inline]
    pub const fn swapped(self) -> Condition {
        use Condition::*;
        match self {
            Below => Above,
            Above => Below,
            BelowEqual => AboveEqual,
            AboveEqual => BelowEqual,
            Less => Greater,
            Greater => Less,
            LessEqual => GreaterEqual,
            GreaterEqual => LessEqual,
            other => other,
        }
    }

    /// Whether this orders its operands as signed numbers.
    #[inline]
    pub const fn is_signed(self) -> bool {
        self as u8 >= Condition::Less as u8
    }
}

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// Zero.
    None,
    /// A register.
    Reg(Reg),
    /// The thread pointer, which is the base of segment `fs`.
    Thread,
    /// A place in this function, relative to the instruction pointer. Takes no index.
    Label(Label),
    /// The symbol with this number. Takes no index.
    Symbol(Access, u32),
}

/// The address `base + (index << scale) + displacement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    /// What the address starts from.
    pub base: Base,
    /// Any general register but `rsp`, or for a gather a vector register.
    pub index: Option<Reg>,
    /// How far the index is shifted left, from 0 to 3.
    pub scale: u8,
    /// A constant offset.
    pub displacement: i32,
}

impl Mem {
    /// The address `base + displacement`.
    #[inline]
    pub const fn new(base: Base, displacement: i32) -> Mem {
        Mem { base, index: None, scale: 0, displacement }
    }

    /// The address `register + displacement`.
    #[inline]
    pub const fn at(register: Reg, displacement: i32) -> Mem {
        Mem::new(Base::Reg(register), displacement)
    }

    /// The address `base + (index << scale)`.
    #[inline]
    pub const fn indexed(base: Reg, index: Reg, scale: u8) -> Mem {
        Mem { base: Base::Reg(base), index: Some(index), scale, displacement: 0 }
    }

    /// The address of a label.
    #[inline]
    pub const fn label(label: Label) -> Mem {
        Mem::new(Base::Label(label), 0)
    }

    /// The address `bytes` further on.
    #[inline]
    pub const fn offset(self, bytes: i32) -> Mem {
        Mem { displacement: self.displacement + bytes, ..self }
    }
}

/// The operand that ModRM's `r/m` field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    /// A register.
    Reg(Reg),
    /// Memory.
    Mem(Mem),
}

impl From<Reg> for Rm {
    #[inline]
    fn from(register: Reg) -> Rm {
        Rm::Reg(register)
    }
}

impl From<Mem> for Rm {
    #[inline]
    fn from(address: Mem) -> Rm {
        Rm::Mem(address)
    }
}
