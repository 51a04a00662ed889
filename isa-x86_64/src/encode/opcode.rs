//! Opcodes as data: four bytes that hold an encoding's prefixes, escape, opcode byte and ModRM digit.
//!
//! Integer opcodes are listed in their 32-bit form, and [`Opcode::sized`] derives the others. Operands are
//! described in Intel's order, destination first; `reg` and `rm` are the two ModRM fields.

use super::{Condition, Size};

/// Everything about an instruction's encoding but its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(align(4))]
pub struct Opcode {
    /// The opcode byte.
    pub(super) byte: u8,
    /// The opcode map: 0 for one byte, 1 for `0F`, 2 for `0F 38` and 3 for `0F 3A`.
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

    /// The form of a packed-single opcode for one `f32`, or for one `f64` if `double`.
    #[inline]
    pub const fn scalar(self, double: bool) -> Opcode {
        Opcode { prefix: if double { 0xf2 } else { 0xf3 }, ..self }
    }

    /// A packed-single opcode itself, or its form for `f64` lanes if `double`.
    #[inline]
    pub const fn packed(self, double: bool) -> Opcode {
        Opcode { prefix: if double { 0x66 } else { 0 }, ..self }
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

#[inline]
const fn sse2(byte: u8) -> Opcode {
    Opcode::new(0x66, 1, byte)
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
    MOVUPS: "movups reg, rm" = escaped(0x10);
    MOVUPS_STORE: "movups rm, reg" = escaped(0x11);
    MOVAPS: "movaps reg, rm" = escaped(0x28);
    MOVAPS_STORE: "movaps rm, reg" = escaped(0x29);
    MOVD_TO_VECTOR: "movd reg, rm" = sse2(0x6e);
    MOVD_FROM_VECTOR: "movd rm, reg" = sse2(0x7e);
    MOVQ: "movq reg, rm" = Opcode::new(0xf3, 1, 0x7e);
    MOVMSKPS: "movmskps reg, register" = escaped(0x50);
    PMOVMSKB: "pmovmskb reg, register" = sse2(0xd7);
    UCOMISS: "ucomiss reg, rm" = escaped(0x2e);
    CVTSI2SS: "cvtsi2ss reg, rm" = Opcode::new(0xf3, 1, 0x2a);
    CVTTSS2SI: "cvttss2si reg, rm" = Opcode::new(0xf3, 1, 0x2c);
    CVTTPS2DQ: "cvttps2dq reg, rm" = Opcode::new(0xf3, 1, 0x5b);
    CVTTPD2DQ: "cvttpd2dq reg, rm" = sse2(0xe6);
    CVTDQ2PD: "cvtdq2pd reg, rm" = Opcode::new(0xf3, 1, 0xe6);
    ROUNDSS: "roundss reg, rm, imm8" = Opcode::new(0x66, 3, 0x0a);
    ROUNDSD: "roundsd reg, rm, imm8" = Opcode::new(0x66, 3, 0x0b);
    CMPPS: "cmpps reg, rm, imm8" = escaped(0xc2);
    SHUFPS: "shufps reg, rm, imm8" = escaped(0xc6);
    PSHUFD: "pshufd reg, rm, imm8" = sse2(0x70);
    PSHUFLW: "pshuflw reg, rm, imm8" = Opcode::new(0xf2, 1, 0x70);
    PSHUFHW: "pshufhw reg, rm, imm8" = Opcode::new(0xf3, 1, 0x70);
    PINSRW: "pinsrw reg, rm, imm8" = sse2(0xc4);
    PEXTRW: "pextrw reg, register, imm8" = sse2(0xc5);
    PSHUFB: "pshufb reg, rm" = Opcode::new(0x66, 2, 0x00);
    PMULLD: "pmulld reg, rm" = Opcode::new(0x66, 2, 0x40);
    PCMPEQQ: "pcmpeqq reg, rm" = Opcode::new(0x66, 2, 0x29);
    PCMPGTQ: "pcmpgtq reg, rm" = Opcode::new(0x66, 2, 0x37);
    PINSRB: "pinsrb reg, rm, imm8" = Opcode::new(0x66, 3, 0x20);
    PINSRD: "pinsrd reg, rm, imm8" = Opcode::new(0x66, 3, 0x22);
    PEXTRB: "pextrb rm, reg, imm8" = Opcode::new(0x66, 3, 0x14);
    PEXTRD: "pextrd rm, reg, imm8" = Opcode::new(0x66, 3, 0x16);
    VPBROADCASTB: "vpbroadcastb reg, rm" = Opcode::new(0x66, 2, 0x78);
    VPBROADCASTW: "vpbroadcastw reg, rm" = Opcode::new(0x66, 2, 0x79);
    VPSLLVD: "vpsllvd reg, vex, rm" = Opcode::new(0x66, 2, 0x47);
    VPSRLVD: "vpsrlvd reg, vex, rm" = Opcode::new(0x66, 2, 0x45);
    VPSRAVD: "vpsravd reg, vex, rm" = Opcode::new(0x66, 2, 0x46);
    UNPCKLPS: "unpcklps reg, rm" = escaped(0x14);
    MOVLHPS: "movlhps reg, register" = escaped(0x16);
    SQRTPS: "sqrtps reg, rm" = escaped(0x51);
    ANDPS: "andps reg, rm" = escaped(0x54);
    ANDNPS: "andnps reg, rm" = escaped(0x55);
    ORPS: "orps reg, rm" = escaped(0x56);
    XORPS: "xorps reg, rm" = escaped(0x57);
    ADDPS: "addps reg, rm" = escaped(0x58);
    MULPS: "mulps reg, rm" = escaped(0x59);
    CVTPS2PD: "cvtps2pd reg, rm" = escaped(0x5a);
    CVTDQ2PS: "cvtdq2ps reg, rm" = escaped(0x5b);
    SUBPS: "subps reg, rm" = escaped(0x5c);
    MINPS: "minps reg, rm" = escaped(0x5d);
    DIVPS: "divps reg, rm" = escaped(0x5e);
    MAXPS: "maxps reg, rm" = escaped(0x5f);
    PUNPCKLBW: "punpcklbw reg, rm" = sse2(0x60);
    PUNPCKLWD: "punpcklwd reg, rm" = sse2(0x61);
    PUNPCKLDQ: "punpckldq reg, rm" = sse2(0x62);
    PUNPCKLQDQ: "punpcklqdq reg, rm" = sse2(0x6c);
    PUNPCKHBW: "punpckhbw reg, rm" = sse2(0x68);
    PUNPCKHWD: "punpckhwd reg, rm" = sse2(0x69);
    PUNPCKHDQ: "punpckhdq reg, rm" = sse2(0x6a);
    PUNPCKHQDQ: "punpckhqdq reg, rm" = sse2(0x6d);
    PACKUSWB: "packuswb reg, rm" = sse2(0x67);
    PACKSSWB: "packsswb reg, rm" = sse2(0x63);
    PACKSSDW: "packssdw reg, rm" = sse2(0x6b);
    PCMPGTB: "pcmpgtb reg, rm" = sse2(0x64);
    PCMPGTW: "pcmpgtw reg, rm" = sse2(0x65);
    PCMPGTD: "pcmpgtd reg, rm" = sse2(0x66);
    PCMPEQB: "pcmpeqb reg, rm" = sse2(0x74);
    PCMPEQW: "pcmpeqw reg, rm" = sse2(0x75);
    PCMPEQD: "pcmpeqd reg, rm" = sse2(0x76);
    PADDB: "paddb reg, rm" = sse2(0xfc);
    PADDW: "paddw reg, rm" = sse2(0xfd);
    PADDD: "paddd reg, rm" = sse2(0xfe);
    PADDQ: "paddq reg, rm" = sse2(0xd4);
    PSUBB: "psubb reg, rm" = sse2(0xf8);
    PSUBW: "psubw reg, rm" = sse2(0xf9);
    PSUBD: "psubd reg, rm" = sse2(0xfa);
    PSUBQ: "psubq reg, rm" = sse2(0xfb);
    PMULLW: "pmullw reg, rm" = sse2(0xd5);
    PMULHW: "pmulhw reg, rm" = sse2(0xe5);
    PMULHUW: "pmulhuw reg, rm" = sse2(0xe4);
    PMULUDQ: "pmuludq reg, rm" = sse2(0xf4);
    PAND: "pand reg, rm" = sse2(0xdb);
    PANDN: "pandn reg, rm" = sse2(0xdf);
    POR: "por reg, rm" = sse2(0xeb);
    PXOR: "pxor reg, rm" = sse2(0xef);
    PSLLW: "psllw reg, rm" = sse2(0xf1);
    PSLLD: "pslld reg, rm" = sse2(0xf2);
    PSLLQ: "psllq reg, rm" = sse2(0xf3);
    PSRLW: "psrlw reg, rm" = sse2(0xd1);
    PSRLD: "psrld reg, rm" = sse2(0xd2);
    PSRLQ: "psrlq reg, rm" = sse2(0xd3);
    PSRAW: "psraw reg, rm" = sse2(0xe1);
    PSRAD: "psrad reg, rm" = sse2(0xe2);
    PSLLW_IMMEDIATE: "psllw register, imm8" = sse2(0x71).with_digit(6);
    PSLLD_IMMEDIATE: "pslld register, imm8" = sse2(0x72).with_digit(6);
    PSLLQ_IMMEDIATE: "psllq register, imm8" = sse2(0x73).with_digit(6);
    PSRLW_IMMEDIATE: "psrlw register, imm8" = sse2(0x71).with_digit(2);
    PSRLD_IMMEDIATE: "psrld register, imm8" = sse2(0x72).with_digit(2);
    PSRLQ_IMMEDIATE: "psrlq register, imm8" = sse2(0x73).with_digit(2);
    PSRAW_IMMEDIATE: "psraw register, imm8" = sse2(0x71).with_digit(4);
    PSRAD_IMMEDIATE: "psrad register, imm8" = sse2(0x72).with_digit(4);
    PSRLDQ_IMMEDIATE: "psrldq register, imm8" = sse2(0x73).with_digit(3);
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
