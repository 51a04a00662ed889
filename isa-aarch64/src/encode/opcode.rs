//! Opcodes, with their register fields zero. Those on general registers are of 32 bits until [`sized`], and those on
//! floats of single precision until [`typed`].

use super::Reg;
use luffer_codegen::Size;
use luffer_ir::{F32, Type};

/// With a shifted register as their second operand. See also [`Extend`] and [`immediate`](super::immediate).
pub const ADD: u32 = 0x0b00_0000;
pub const SUB: u32 = 0x4b00_0000;
pub const AND: u32 = 0x0a00_0000;
pub const ORR: u32 = 0x2a00_0000;
pub const EOR: u32 = 0x4a00_0000;
pub const ANDS: u32 = 0x6a00_0000;
/// Makes `adds` of `add`, and so on for `sub`, `adc` and `sbc`.
pub const SETS_FLAGS: u32 = 1 << 29;
/// Makes `sub` of `add`, `sbc` of `adc`, and `ccmp` of `ccmn`.
pub const SUBTRACTS: u32 = 1 << 30;
/// Makes `bic` of `and`, `orn` of `orr`, and `eon` of `eor`.
pub const INVERTS: u32 = 1 << 21;
pub const CMP: u32 = SUB | SETS_FLAGS | Reg::ZR.d();
pub const TST: u32 = ANDS | Reg::ZR.d();
pub const ADC: u32 = 0x1a00_0000;

pub const MOVN: u32 = 0x1280_0000;
pub const MOVZ: u32 = 0x5280_0000;
pub const MOVK: u32 = 0x7280_0000;
pub const ADR: u32 = 0x1000_0000;
pub const ADRP: u32 = 0x9000_0000;
pub const ADD_IMMEDIATE: u32 = 0x9100_0000;

pub const SBFM: u32 = 0x1300_0000;
pub const BFM: u32 = 0x3300_0000;
pub const UBFM: u32 = 0x5300_0000;
const EXTR: u32 = 0x1380_0000;

pub const UDIV: u32 = 0x1ac0_0800;
pub const SDIV: u32 = 0x1ac0_0c00;
pub const RBIT: u32 = 0x5ac0_0000;
pub const REV16: u32 = 0x5ac0_0400;
pub const REV32: u32 = 0x5ac0_0800;
pub const REV64: u32 = 0xdac0_0c00;
pub const CLZ: u32 = 0x5ac0_1000;

pub const MADD: u32 = 0x1b00_0000;
pub const SMADDL: u32 = 0x9b20_0000;
pub const UMADDL: u32 = 0x9ba0_0000;
/// Makes `msub` of `madd`, and so on for the long and the float forms.
pub const SUBTRACTS_PRODUCT: u32 = 1 << 15;
pub const MUL: u32 = MADD | Reg::ZR.a();
pub const SMULH: u32 = 0x9b40_7c00;
pub const UMULH: u32 = 0x9bc0_7c00;

pub const CSEL: u32 = 0x1a80_0000;
pub const CSINC: u32 = 0x1a80_0400;
pub const CSINV: u32 = 0x5a80_0000;
pub const CSNEG: u32 = 0x5a80_0400;
pub const CCMN: u32 = 0x3a40_0000;
/// A conditional comparison has a number in its field M.
pub const WITH_NUMBER: u32 = 1 << 11;

pub const B: u32 = 0x1400_0000;
pub const BL: u32 = 0x9400_0000;
pub const BR: u32 = 0xd61f_0000;
pub const BLR: u32 = 0xd63f_0000;
pub const RET: u32 = 0xd65f_03c0;
pub const NOP: u32 = 0xd503_201f;
pub const UDF: u32 = 0;
pub const CLREX: u32 = 0xd503_3f5f;
pub const DMB_ISH: u32 = 0xd503_3bbf;
pub const DMB_ISHLD: u32 = 0xd503_39bf;
/// `mrs` of `tpidr_el0`.
pub const READ_THREAD_POINTER: u32 = 0xd53b_d040;

/// These are of a byte until [`of_size`].
pub const LDAR: u32 = 0x08df_fc00;
pub const STLR: u32 = 0x089f_fc00;
pub const LDXR: u32 = 0x085f_7c00;
pub const STXR: u32 = 0x0800_7c00;
/// Makes `ldaxr` of `ldxr`, `stlxr` of `stxr`, and `casl` of `cas`.
pub const ORDERED: u32 = 1 << 15;
pub const CAS: u32 = 0x08a0_7c00;
pub const CAS_ACQUIRES: u32 = 1 << 22;
pub const LDADD: u32 = 0x3820_0000;
pub const LDCLR: u32 = 0x3820_1000;
pub const LDEOR: u32 = 0x3820_2000;
pub const LDSET: u32 = 0x3820_3000;
pub const SWP: u32 = 0x3820_8000;
pub const UPDATE_ACQUIRES: u32 = 1 << 23;
pub const UPDATE_RELEASES: u32 = 1 << 22;

pub const FMUL: u32 = 0x1e20_0800;
pub const FDIV: u32 = 0x1e20_1800;
pub const FADD: u32 = 0x1e20_2800;
pub const FSUB: u32 = 0x1e20_3800;
pub const FMAX: u32 = 0x1e20_4800;
pub const FMIN: u32 = 0x1e20_5800;
pub const FMAXNM: u32 = 0x1e20_6800;
pub const FMINNM: u32 = 0x1e20_7800;
pub const FRINTN: u32 = 0x1e24_4000;
pub const FRINTI: u32 = 0x1e27_c000;
pub const FRINTP: u32 = 0x1e24_c000;
pub const FRINTM: u32 = 0x1e25_4000;
pub const FRINTZ: u32 = 0x1e25_c000;
pub const FMOV: u32 = 0x1e20_4000;
pub const FABS: u32 = 0x1e20_c000;
pub const FNEG: u32 = 0x1e21_4000;
pub const FSQRT: u32 = 0x1e21_c000;
pub const FCVT_TO_DOUBLE: u32 = 0x1e22_c000;
pub const FCVT_TO_SINGLE: u32 = 0x1e62_4000;
pub const FMADD: u32 = 0x1f00_0000;
/// `n * m - a`.
pub const FNMSUB: u32 = 0x1f20_8000;
pub const FCMP: u32 = 0x1e20_2000;
pub const FCMP_ZERO: u32 = 0x1e20_2008;
pub const FCCMP: u32 = 0x1e20_0400;
pub const FCSEL: u32 = 0x1e20_0c00;
pub const FMOV_IMMEDIATE: u32 = 0x1e20_1000;
/// These have both a size and a type.
pub const SCVTF: u32 = 0x1e22_0000;
pub const UCVTF: u32 = 0x1e23_0000;
pub const FCVTZS: u32 = 0x1e38_0000;
pub const FCVTZU: u32 = 0x1e39_0000;

/// `mov` of 16 bytes, with the source in both N and M.
pub const MOVE_VECTOR: u32 = 0x4ea0_1c00;
/// On 8 bytes.
pub const CNT: u32 = 0x0e20_5800;
pub const ADDV: u32 = 0x0e31_b800;
pub const BIT: u32 = 0x2ea0_1c00;

/// An operation on general registers, of 64 bits for [`Size::Quad`] and otherwise of 32.
#[inline]
pub const fn sized(opcode: u32, size: Size) -> u32 {
    opcode | (matches!(size, Size::Quad) as u32) << 31
}

/// The same, of 64 bits.
#[inline]
pub const fn wide(opcode: u32) -> u32 {
    opcode | 1 << 31
}

/// An operation on an `f32` or an `f64`.
#[inline]
pub fn typed(opcode: u32, ty: Type) -> u32 {
    opcode | u32::from(ty != F32) << 22
}

/// An atomic access of this size.
#[inline]
pub const fn of_size(opcode: u32, size: Size) -> u32 {
    opcode | (size as u32) << 30
}

/// `cmp` of a register that is extended with zeros from `size`, and the low bits of another.
pub fn compare_low(size: Size) -> u32 {
    sized(CMP, size) | if size < Size::Long { Extend { signed: false, from: size }.by(0) } else { 0 }
}

/// `fmov` of 32 or 64 bits from a general register, which clears the rest of the vector.
pub const fn move_to_vector(size: Size) -> u32 {
    move_from_vector(size) | 1 << 16
}

/// `fmov` to a general register.
pub const fn move_from_vector(size: Size) -> u32 {
    if matches!(size, Size::Quad) { 0x9e66_0000 } else { 0x1e26_0000 }
}

/// How a register is shifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

impl Shift {
    /// As the shift of a second operand.
    #[inline]
    pub const fn by(self, count: u32) -> u32 {
        (self as u32) << 22 | count << 10
    }

    /// The opcode that shifts by a register.
    #[inline]
    pub const fn variable(self) -> u32 {
        0x1ac0_2000 | (self as u32) << 10
    }
}

/// How the low bits of a register are extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extend {
    pub signed: bool,
    pub from: Size,
}

impl Extend {
    pub const NONE: Extend = Extend { signed: false, from: Size::Quad };

    /// As the second operand of `add` or `sub`, then shifted left by up to four. N and D may then be `sp`.
    #[inline]
    pub const fn by(self, count: u32) -> u32 {
        1 << 21 | (self.signed as u32) << 15 | (self.from as u32) << 13 | count << 10
    }
}

/// `sbfm`, `ubfm` or `bfm` that moves `width` bits from position `from` to position `to`. One of those is zero.
#[inline]
pub const fn bit_field(opcode: u32, size: Size, from: u32, to: u32, width: u32) -> u32 {
    let (bits, wide) = if matches!(size, Size::Quad) { (64, 0x8040_0000) } else { (32, 0) };
    debug_assert!((from == 0 || to == 0) && width > 0 && from + to + width <= bits);
    opcode | wide | ((from + bits - to) % bits) << 16 | (from + width - 1) << 10
}

/// `extr`: the register's worth of N and then M that starts at this bit of M.
#[inline]
pub const fn extract(size: Size, from: u32) -> u32 {
    EXTR | if matches!(size, Size::Quad) { 0x8040_0000 } else { 0 } | from << 10
}

/// A load or store of one register. It holds the opcode with an unsigned offset, from which the others follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer(pub u32);

impl Transfer {
    pub const PREFETCH: Transfer = Transfer(0xf980_0000);
    const VECTOR: u32 = 1 << 26;
    const UNSIGNED_OFFSET: u32 = 1 << 24;

    /// A store of 1 to 16 bytes.
    #[inline]
    pub const fn store(is_vector: bool, bytes: u32) -> Transfer {
        let scale = bytes.trailing_zeros();
        Transfer(0x3900_0000 | (scale & 3) << 30 | (scale >> 2) << 23 | if is_vector { Self::VECTOR } else { 0 })
    }

    /// A load that clears the rest of the register.
    #[inline]
    pub const fn load(is_vector: bool, bytes: u32) -> Transfer {
        Transfer(Self::store(is_vector, bytes).0 | 1 << 22)
    }

    /// A load that extends its sign to 64 bits.
    #[inline]
    pub const fn load_signed(from: Size) -> Transfer {
        if matches!(from, Size::Quad) { Self::load(false, 8) } else { Transfer(0x3980_0000 | (from as u32) << 30) }
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 & Self::VECTOR != 0
    }

    #[inline]
    pub const fn is_load(self) -> bool {
        self.0 & if self.is_vector() { 1 << 22 } else { 3 << 22 } != 0
    }

    /// The logarithm of its size.
    #[inline]
    pub const fn scale(self) -> u32 {
        if self.is_vector() && self.0 & 1 << 23 != 0 { 4 } else { self.0 >> 30 }
    }

    /// With this offset from its base, if a field holds that.
    #[inline]
    pub const fn at(self, offset: i32) -> Option<u32> {
        let scaled = offset >> self.scale();
        if scaled << self.scale() == offset && 0 <= scaled && scaled < 4096 {
            Some(self.0 | (scaled as u32) << 10)
        } else {
            self.unscaled(offset, 0)
        }
    }

    /// At its base, which then moves.
    pub const fn then_stepping(self, step: i32) -> Option<u32> {
        self.unscaled(step, 1)
    }

    /// At its base, once that has moved.
    pub const fn after_stepping(self, step: i32) -> Option<u32> {
        self.unscaled(step, 3)
    }

    #[inline]
    const fn unscaled(self, offset: i32, mode: u32) -> Option<u32> {
        let word = self.0 & !Self::UNSIGNED_OFFSET | (offset as u32 & 0x1ff) << 12 | mode << 10;
        if -256 <= offset && offset < 256 { Some(word) } else { None }
    }

    /// With an index of 32 or 64 bits in M, which may be multiplied by the size.
    #[inline]
    pub const fn indexed(self, extend: Extend, is_scaled: bool) -> u32 {
        self.0 & !Self::UNSIGNED_OFFSET | extend.by(0) | (is_scaled as u32) << 12 | 1 << 11
    }

    /// The same for two registers and neighbouring places, the lower of which is at `offset`.
    pub const fn pair_at(self, offset: i32) -> Option<u32> {
        self.pair(offset, 2)
    }

    pub const fn pair_then_stepping(self, step: i32) -> Option<u32> {
        self.pair(step, 1)
    }

    pub const fn pair_after_stepping(self, step: i32) -> Option<u32> {
        self.pair(step, 3)
    }

    const fn pair(self, offset: i32, mode: u32) -> Option<u32> {
        let (scale, is_signed) = (self.scale(), self.0 & 1 << 23 != 0);
        let size = match (self.is_vector(), scale, is_signed) {
            (true, 2.., _) => scale - 2,
            (false, 2, _) => is_signed as u32,
            (false, 3, false) => 2,
            _ => return None,
        };
        let scaled = offset >> scale;
        let word = 0x2800_0000 | size << 30 | self.0 & Self::VECTOR | mode << 23 | (self.is_load() as u32) << 22;
        let fits = scaled << scale == offset && -64 <= scaled && scaled < 64;
        if fits { Some(word | (scaled as u32 & 0x7f) << 15) } else { None }
    }
}

const fn hint(number: u32) -> u32 {
    NOP | number << 5
}

/// `bti c` and `bti j`, which mark where a call and a jump through a register may go.
pub(crate) const BTI_CALL: u32 = hint(34);
pub(crate) const BTI_JUMP: u32 = hint(36);
/// These sign the link register with the stack pointer, check that signature, and take it off unchecked.
pub(crate) const PACIASP: u32 = hint(25);
pub(crate) const AUTIASP: u32 = hint(29);
pub(crate) const XPACLRI: u32 = hint(7);
/// Checks the signature of `x17`, which was made with `x16`.
pub(crate) const AUTIA1716: u32 = hint(12);
