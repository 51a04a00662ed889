//! Opcodes as data: four bytes that hold an encoding's prefixes, escape, opcode byte and ModRM digit.
//!
//! Integer opcodes are listed in their 32-bit form, and [`Opcode::sized`] derives the others. Operands are
//! described in Intel's order, destination first; `reg` and `rm` are the two ModRM fields.

pub use super::vector_opcodes::*;
use super::{Condition, Size};

/// Everything about an instruction's encoding but its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(align(4))]
pub struct Opcode {
    /// The opcode byte.
    pub(super) byte: u8,
    /// The opcode map: 0 for one byte, 1 for `0F`, 2 for `0F 38` and 3 for `0F 3A`, in the low two bits. A vector
    /// opcode keeps what EVEX needs in the others.
    pub(super) map: u8,
    /// The mandatory prefix, `lock`, or 0.
    pub(super) prefix: u8,
    /// The ModRM digit in the low three bits, and the flags below.
    pub(super) flags: u8,
}

impl Opcode {
    /// REX.W or VEX.W.
    pub(super) const WIDE: u8 = 8;
    /// The operand-size prefix.
    pub(super) const WORD: u8 = 16;
    /// `reg` names a byte register.
    pub(super) const BYTE_REG: u8 = 32;
    /// `rm` names a byte register.
    pub(super) const BYTE_RM: u8 = 64;

    /// The opcode `byte` of `map` (0 for one byte, 1 for `0F`, 2 for `0F 38`, 3 for `0F 3A`), after `prefix` unless
    /// that is 0.
    #[inline]
    pub const fn new(prefix: u8, map: u8, byte: u8) -> Opcode {
        Opcode { byte, map, prefix, flags: 0 }
    }

    /// This opcode with `digit` in ModRM's `reg` field.
    #[inline]
    pub const fn with_digit(self, digit: u8) -> Opcode {
        self.flagged(digit)
    }

    /// This opcode with REX.W.
    #[inline]
    pub const fn wide(self) -> Opcode {
        self.flagged(Opcode::WIDE)
    }

    /// This opcode with a byte register, if any, in `rm`.
    #[inline]
    pub const fn with_byte_rm(self) -> Opcode {
        self.flagged(Opcode::BYTE_RM)
    }

    /// This opcode with the `lock` prefix.
    #[inline]
    pub const fn locked(self) -> Opcode {
        Opcode { prefix: 0xf0, ..self }
    }

    /// The form of a 32-bit integer opcode for `size`. Only opcodes with a byte form may take [`Size::Byte`].
    #[inline]
    pub const fn sized(self, size: Size) -> Opcode {
        match size {
            Size::Byte => Opcode { byte: self.byte & !1, ..self.flagged(Opcode::BYTE_REG | Opcode::BYTE_RM) },
            Size::Word => self.flagged(Opcode::WORD),
            Size::Long => self,
            Size::Quad => self.wide(),
        }
    }

    /// The size that [`Opcode::sized`] gave this opcode.
    #[inline]
    pub const fn size(self) -> Size {
        if self.has(Opcode::WIDE) {
            Size::Quad
        } else if self.has(Opcode::WORD) {
            Size::Word
        } else if self.has(Opcode::BYTE_REG) {
            Size::Byte
        } else {
            Size::Long
        }
    }

    #[inline]
    pub(super) const fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    #[inline]
    const fn flagged(self, flags: u8) -> Opcode {
        Opcode { flags: self.flags | flags, ..self }
    }
}

/// The eight two-operand integer operations that share an encoding scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    /// `add`.
    Add,
    /// `or`.
    Or,
    /// `adc`.
    AddCarry,
    /// `sbb`.
    SubBorrow,
    /// `and`.
    And,
    /// `sub`.
    Sub,
    /// `xor`.
    Xor,
    /// `cmp`.
    Compare,
}

impl Alu {
    /// `op reg, rm`.
    #[inline]
    pub const fn load(self, size: Size) -> Opcode {
        plain(self as u8 * 8 + 3).sized(size)
    }

    /// `op rm, reg`.
    #[inline]
    pub const fn store(self, size: Size) -> Opcode {
        plain(self as u8 * 8 + 1).sized(size)
    }

    /// `op rm, immediate`, with an immediate of the operand's size.
    #[inline]
    pub const fn immediate(self, size: Size) -> Opcode {
        plain(0x81).with_digit(self as u8).sized(size)
    }
}

/// Shifts and rotations, numbered by their ModRM digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    /// `rol`.
    RotateLeft = 0,
    /// `ror`.
    RotateRight = 1,
    /// `shl`.
    Left = 4,
    /// `shr`.
    Right = 5,
    /// `sar`.
    RightSigned = 7,
}

impl Shift {
    /// `op rm, imm8`.
    #[inline]
    pub const fn immediate(self, size: Size) -> Opcode {
        plain(0xc1).with_digit(self as u8).sized(size)
    }

    /// `op rm, 1`.
    #[inline]
    pub const fn once(self, size: Size) -> Opcode {
        plain(0xd1).with_digit(self as u8).sized(size)
    }

    /// `op rm, cl`.
    #[inline]
    pub const fn by_cl(self, size: Size) -> Opcode {
        plain(0xd3).with_digit(self as u8).sized(size)
    }
}

/// `setcc rm8`.
#[inline]
pub const fn set(condition: Condition) -> Opcode {
    escaped(0x90 + condition as u8).with_byte_rm()
}

/// `cmovcc reg, rm`.
#[inline]
pub const fn cmov(condition: Condition) -> Opcode {
    escaped(0x40 + condition as u8)
}

/// The load of `size` that clears the rest of the register.
#[inline]
pub const fn zero_extend(size: Size) -> Opcode {
    match size {
        Size::Byte => escaped(0xb6).with_byte_rm(),
        Size::Word => escaped(0xb7),
        _ => LOAD.sized(size),
    }
}

/// The load of size `from` that sign-extends to `to`, which is at least 32 bits.
#[inline]
pub const fn sign_extend(from: Size, to: Size) -> Opcode {
    match (from, to) {
        (Size::Byte, _) => escaped(0xbe).with_byte_rm().sized(to),
        (Size::Word, _) => escaped(0xbf).sized(to),
        (Size::Long, Size::Quad) => plain(0x63).wide(),
        _ => LOAD.sized(to),
    }
}

#[inline]
const fn plain(byte: u8) -> Opcode {
    Opcode::new(0, 0, byte)
}

#[inline]
const fn escaped(byte: u8) -> Opcode {
    Opcode::new(0, 1, byte)
}

macro_rules! opcodes {
    ($($name:ident: $form:literal = $opcode:expr;)*) => {
        $(#[doc = concat!("`", $form, "`.")] pub const $name: Opcode = $opcode;)*

        /// Every named opcode with its form, which the tests hold against an independent decoder.
        pub const NAMED: &[(&str, Opcode)] = &[$(($form, $name)),*];
    };
}

opcodes! {
    LOAD: "mov reg, rm" = plain(0x8b);
    STORE: "mov rm, reg" = plain(0x89);
    STORE_IMMEDIATE: "mov rm, imm" = plain(0xc7);
    LEA: "lea reg, mem" = plain(0x8d);
    TEST: "test rm, reg" = plain(0x85);
    TEST_IMMEDIATE: "test rm, imm" = plain(0xf7);
    NOT: "not rm" = plain(0xf7).with_digit(2);
    NEG: "neg rm" = plain(0xf7).with_digit(3);
    MUL_WIDE: "mul rm" = plain(0xf7).with_digit(4);
    IMUL_WIDE: "imul rm" = plain(0xf7).with_digit(5);
    DIV: "div rm" = plain(0xf7).with_digit(6);
    IDIV: "idiv rm" = plain(0xf7).with_digit(7);
    INC: "inc rm" = plain(0xff);
    DEC: "dec rm" = plain(0xff).with_digit(1);
    CALL: "call rm" = plain(0xff).with_digit(2);
    JUMP: "jmp rm" = plain(0xff).with_digit(4);
    PUSH: "push rm" = plain(0xff).with_digit(6);
    POP: "pop rm" = plain(0x8f);
    IMUL: "imul reg, rm" = escaped(0xaf);
    IMUL_IMMEDIATE: "imul reg, rm, imm" = plain(0x69);
    XCHG: "xchg rm, reg" = plain(0x87);
    XADD: "xadd rm, reg" = escaped(0xc1);
    CMPXCHG: "cmpxchg rm, reg" = escaped(0xb1);
    BT: "bt rm, reg" = escaped(0xa3);
    BTS: "bts rm, reg" = escaped(0xab);
    BT_IMMEDIATE: "bt rm, imm8" = escaped(0xba).with_digit(4);
    BTS_IMMEDIATE: "bts rm, imm8" = escaped(0xba).with_digit(5);
    BTR_IMMEDIATE: "btr rm, imm8" = escaped(0xba).with_digit(6);
    BTC_IMMEDIATE: "btc rm, imm8" = escaped(0xba).with_digit(7);
    BSF: "bsf reg, rm" = escaped(0xbc);
    BSR: "bsr reg, rm" = escaped(0xbd);
    TZCNT: "tzcnt reg, rm" = Opcode::new(0xf3, 1, 0xbc);
    LZCNT: "lzcnt reg, rm" = Opcode::new(0xf3, 1, 0xbd);
    POPCNT: "popcnt reg, rm" = Opcode::new(0xf3, 1, 0xb8);
    SHLD: "shld rm, reg, imm8" = escaped(0xa4);
    SHLD_CL: "shld rm, reg, cl" = escaped(0xa5);
    SHRD: "shrd rm, reg, imm8" = escaped(0xac);
    SHRD_CL: "shrd rm, reg, cl" = escaped(0xad);
    PREFETCH: "prefetcht0 mem" = escaped(0x18).with_digit(1);
    ANDN: "andn reg, vex, rm" = Opcode::new(0, 2, 0xf2);
    BZHI: "bzhi reg, rm, vex" = Opcode::new(0, 2, 0xf5);
    SHLX: "shlx reg, rm, vex" = Opcode::new(0x66, 2, 0xf7);
    SHRX: "shrx reg, rm, vex" = Opcode::new(0xf2, 2, 0xf7);
    SARX: "sarx reg, rm, vex" = Opcode::new(0xf3, 2, 0xf7);
    FLD32: "fld mem" = plain(0xd9);
    FLD64: "fld mem" = plain(0xdd);
    FLD80: "fld mem" = plain(0xdb).with_digit(5);
    FSTP32: "fstp mem" = plain(0xd9).with_digit(3);
    FSTP64: "fstp mem" = plain(0xdd).with_digit(3);
    FSTP80: "fstp mem" = plain(0xdb).with_digit(7);
    FILD64: "fild mem" = plain(0xdf).with_digit(5);
    FISTP64: "fistp mem" = plain(0xdf).with_digit(7);
    FADD32: "fadd mem" = plain(0xd8);
    FMUL32: "fmul mem" = plain(0xd8).with_digit(1);
    FLDCW: "fldcw mem" = plain(0xd9).with_digit(5);
    FNSTCW: "fnstcw mem" = plain(0xd9).with_digit(7);
}
