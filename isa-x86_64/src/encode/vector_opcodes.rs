//! The opcodes of vector and mask instructions. One [`Opcode`] serves for the SSE, VEX and EVEX forms.
//!
//! A form lists the operands of the VEX form, of which SSE has all but `vex`. The mnemonic after a `|` is EVEX's.
//! The letters that follow are the lengths that exist, or `s` for SSE alone.
//!
//! | field | a vector register | a general one | a mask register |
//! | --- | --- | --- | --- |
//! | ModRM's `reg` | `reg` | `r` | `k` |
//! | `vvvv` | `vex` | | `vex k` |
//! | ModRM's `r/m`, which may be memory | `rm` | `r/m` | `k/m` |
//! | ModRM's `r/m`, which may not | `register` | `general` | `mask` |

use super::{Length, Opcode, Size};
use crate::Feature;
use Tuple::*;

/// How much memory an EVEX form reads or writes. That is also the unit of a displacement of one byte.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tuple {
    /// The instruction has no EVEX form.
    NoEvex,
    Whole,
    /// A whole vector, or one lane of 32 or 64 bits that is broadcast.
    Lanes,
    Half,
    Quarter,
    Eighth,
    /// 32 bits, or 64 with the W bit.
    Lane,
    Byte,
    Word,
    Long,
    Quad,
    Xmm,
    Ymm,
}

const fn vector(prefix: u8, map: u8, byte: u8, tuple: Tuple) -> Opcode {
    Opcode::new(prefix, map, byte).with_tuple(tuple)
}

impl Opcode {
    /// The bits of `map` that hold the [`Tuple`].
    const TUPLE: u8 = 15 << 2;
    /// The bit of `map` that sets W in the EVEX form alone.
    const EVEX_WIDE: u8 = 64;
    /// The bit of `map` for an instruction that came with AVX-512.
    const EVEX_ONLY: u8 = 128;

    const fn with_tuple(self, tuple: Tuple) -> Opcode {
        Opcode { map: self.map & !Opcode::TUPLE | (tuple as u8) << 2, ..self }
    }

    fn tuple(self) -> Tuple {
        [NoEvex, Whole, Lanes, Half, Quarter, Eighth, Lane, Byte, Word, Long, Quad, Xmm, Ymm]
            [usize::from((self.map & Opcode::TUPLE) >> 2)]
    }

    const fn evex_only(self) -> Opcode {
        Opcode { map: self.map | Opcode::EVEX_ONLY, ..self }
    }

    /// This opcode with the W bit in its EVEX form, where masks and broadcasts then go by lanes of 64 bits.
    pub const fn evex_wide(self) -> Opcode {
        Opcode { map: self.map | Opcode::EVEX_WIDE, ..self }
    }

    /// The form of a packed-single opcode for one `f32`, or for one `f64` if `double`.
    #[inline]
    pub const fn scalar(self, double: bool) -> Opcode {
        Opcode { prefix: if double { 0xf2 } else { 0xf3 }, ..self.packed(double).with_tuple(Lane) }
    }

    /// A packed-single opcode itself, or its form for `f64` lanes if `double`.
    #[inline]
    pub const fn packed(self, double: bool) -> Opcode {
        if double { Opcode { prefix: 0x66, ..self.evex_wide() } } else { self }
    }

    /// The form of an opcode on 16-bit masks for masks of `size`.
    pub const fn for_masks(self, size: Size) -> Opcode {
        let opcode = Opcode { prefix: if matches!(size, Size::Byte | Size::Long) { 0x66 } else { 0 }, ..self };
        if matches!(size, Size::Long | Size::Quad) { opcode.wide() } else { opcode }
    }

    /// The opcode `distance` further on in its map, for families that are laid out in a grid.
    pub const fn plus(self, distance: u8) -> Opcode {
        Opcode { byte: self.byte + distance, ..self }
    }

    /// The number of the opcode map.
    #[inline]
    pub(super) const fn escape(self) -> u8 {
        self.map & 3
    }

    /// Whether a vector instruction ends in a byte of immediate.
    pub fn takes_immediate(self) -> bool {
        self.escape() == 3 || self.escape() == 1 && matches!(self.byte, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6)
    }

    /// Whether there is an EVEX form, without which the instruction cannot name `xmm16` and up.
    pub fn has_evex(self) -> bool {
        self.map & Opcode::TUPLE != 0
    }

    /// Whether there is only an EVEX form.
    pub fn needs_evex(self) -> bool {
        self.map & Opcode::EVEX_ONLY != 0
    }

    /// The extension that an instruction on vectors came with, unless that is SSE2 or the core of AVX-512.
    pub fn extension(self) -> Option<Feature> {
        Some(match (self.escape(), self.byte, self.needs_evex()) {
            (2, 0x44, true) => Feature::Avx512cd,
            (2, 0x54, true) => Feature::Avx512bitalg,
            (2, 0x55, true) => Feature::Avx512vpopcntdq,
            (2, 0x63, true) => Feature::Avx512vbmi2,
            (2, 0x7d | 0x8d, true) if !self.is_evex_wide() => Feature::Avx512vbmi,
            (1, ..) | (.., true) => return None,
            (2, 0x00..=0x0b | 0x1c..=0x1e, _) | (3, 0x0f, _) => Feature::Ssse3,
            (2, 0x37, _) => Feature::Sse42,
            (2, 0x0c | 0x2c..=0x2f, _) | (3, 0x06 | 0x18 | 0x19 | 0x4a..=0x4c, _) => Feature::Avx,
            (2, 0x36 | 0x45..=0x47 | 0x58..=0x5a | 0x78 | 0x79 | 0x90 | 0x91, _) | (3, 0x00, _) => Feature::Avx2,
            (2, 0x98..=0xbf, _) => Feature::Fma,
            _ => Feature::Sse41,
        })
    }

    pub(super) fn is_evex_wide(self) -> bool {
        self.has(Opcode::WIDE) || self.map & Opcode::EVEX_WIDE != 0
    }

    /// The size of the lane that the EVEX form can broadcast from memory, if it can.
    pub fn broadcast_size(self) -> Option<Size> {
        (self.tuple() == Lanes).then_some(if self.is_evex_wide() { Size::Quad } else { Size::Long })
    }

    /// How many bytes a memory operand has at this length, unless it is broadcast.
    pub fn memory_bytes(self, length: Length) -> u32 {
        match self.tuple() {
            NoEvex | Whole | Lanes => length.bytes(),
            Half => length.bytes() / 2,
            Quarter => length.bytes() / 4,
            Eighth => length.bytes() / 8,
            Lane => 4 << u32::from(self.is_evex_wide()),
            Byte => 1,
            Word => 2,
            Long => 4,
            Quad => 8,
            Xmm => 16,
            Ymm => 32,
        }
    }
}

macro_rules! vector_opcodes {
    ($($name:ident: $form:literal $lengths:ident = $opcode:expr;)*) => {
        $(#[doc = concat!("`", $form, "`.")] pub const $name: Opcode = $opcode;)*

        /// Every vector opcode with its form and lengths, which the tests hold against an independent decoder.
        pub const NAMED_VECTORS: &[(&str, &str, Opcode)] = &[$(($form, stringify!($lengths), $name)),*];
    };
}

vector_opcodes! {
    // Moves.
    MOVUPS: "movups reg, rm" xyz = vector(0, 1, 0x10, Whole);
    MOVUPS_STORE: "movups rm, reg" xyz = vector(0, 1, 0x11, Whole);
    MOVAPS: "movaps reg, rm" xyz = vector(0, 1, 0x28, Whole);
    MOVAPS_STORE: "movaps rm, reg" xyz = vector(0, 1, 0x29, Whole);
    VMOVDQU8: "vmovdqu8 reg, rm" xyz = vector(0xf2, 1, 0x6f, Whole).evex_only();
    VMOVDQU16: "vmovdqu16 reg, rm" xyz = vector(0xf2, 1, 0x6f, Whole).evex_only().wide();
    VMOVDQU8_STORE: "vmovdqu8 rm, reg" xyz = vector(0xf2, 1, 0x7f, Whole).evex_only();
    VMOVDQU16_STORE: "vmovdqu16 rm, reg" xyz = vector(0xf2, 1, 0x7f, Whole).evex_only().wide();
    MOVD_TO_VECTOR: "movd reg, r/m" x = vector(0x66, 1, 0x6e, Lane);
    MOVD_FROM_VECTOR: "movd r/m, reg" x = vector(0x66, 1, 0x7e, Lane);
    MOVQ: "movq reg, rm" x = vector(0xf3, 1, 0x7e, Lane).evex_wide();
    VMASKMOVPS: "vmaskmovps reg, vex, mem" xy = vector(0x66, 2, 0x2c, NoEvex);
    VMASKMOVPD: "vmaskmovpd reg, vex, mem" xy = vector(0x66, 2, 0x2d, NoEvex);
    VMASKMOVPS_STORE: "vmaskmovps mem, vex, reg" xy = vector(0x66, 2, 0x2e, NoEvex);
    VMASKMOVPD_STORE: "vmaskmovpd mem, vex, reg" xy = vector(0x66, 2, 0x2f, NoEvex);
    VPGATHERDD: "vpgatherdd reg, vsib" xyz = vector(0x66, 2, 0x90, Lane);
    VPGATHERQD: "vpgatherqd reg, vsib" xyz = vector(0x66, 2, 0x91, Lane);
    VPCOMPRESSB: "vpcompressb rm, reg" xyz = vector(0x66, 2, 0x63, Byte).evex_only();
    VPCOMPRESSW: "vpcompressw rm, reg" xyz = vector(0x66, 2, 0x63, Word).evex_only().wide();
    VPCOMPRESSD: "vpcompressd rm, reg" xyz = vector(0x66, 2, 0x8b, Lane).evex_only();

    // Single lanes and broadcasts.
    PINSRB: "pinsrb reg, vex, r/m, imm8" x = vector(0x66, 3, 0x20, Byte);
    PINSRW: "pinsrw reg, vex, r/m, imm8" x = vector(0x66, 1, 0xc4, Word);
    PINSRD: "pinsrd reg, vex, r/m, imm8" x = vector(0x66, 3, 0x22, Lane);
    INSERTPS: "insertps reg, vex, rm, imm8" x = vector(0x66, 3, 0x21, Lane);
    PEXTRB: "pextrb r/m, reg, imm8" x = vector(0x66, 3, 0x14, Byte);
    PEXTRW: "pextrw r, register, imm8" x = vector(0x66, 1, 0xc5, Word);
    PEXTRW_STORE: "pextrw r/m, reg, imm8" x = vector(0x66, 3, 0x15, Word);
    PEXTRD: "pextrd r/m, reg, imm8" x = vector(0x66, 3, 0x16, Lane);
    VPBROADCASTB: "vpbroadcastb reg, rm" xyz = vector(0x66, 2, 0x78, Byte);
    VPBROADCASTW: "vpbroadcastw reg, rm" xyz = vector(0x66, 2, 0x79, Word);
    VPBROADCASTD: "vpbroadcastd reg, rm" xyz = vector(0x66, 2, 0x58, Lane);
    VPBROADCASTQ: "vpbroadcastq reg, rm" xyz = vector(0x66, 2, 0x59, Lane).evex_wide();
    VPBROADCASTB_GENERAL: "vpbroadcastb reg, general" xyz = vector(0x66, 2, 0x7a, Byte).evex_only();
    VPBROADCASTW_GENERAL: "vpbroadcastw reg, general" xyz = vector(0x66, 2, 0x7b, Word).evex_only();
    VPBROADCASTD_GENERAL: "vpbroadcastd reg, general" xyz = vector(0x66, 2, 0x7c, Lane).evex_only();
    VBROADCASTI128: "vbroadcasti128|vbroadcasti32x4 reg, mem" yz = vector(0x66, 2, 0x5a, Xmm);

    // Shuffles.
    PSHUFD: "pshufd reg, rm, imm8" xyz = vector(0x66, 1, 0x70, Lanes);
    PSHUFLW: "pshuflw reg, rm, imm8" xyz = vector(0xf2, 1, 0x70, Whole);
    PSHUFHW: "pshufhw reg, rm, imm8" xyz = vector(0xf3, 1, 0x70, Whole);
    PSHUFB: "pshufb reg, vex, rm" xyz = vector(0x66, 2, 0x00, Whole);
    SHUFPS: "shufps reg, vex, rm, imm8" xyz = vector(0, 1, 0xc6, Lanes);
    PALIGNR: "palignr reg, vex, rm, imm8" xyz = vector(0x66, 3, 0x0f, Whole);
    UNPCKLPS: "unpcklps reg, vex, rm" xyz = vector(0, 1, 0x14, Lanes);
    MOVLHPS: "movlhps reg, vex, register" x = vector(0, 1, 0x16, Quad);
    PUNPCKLBW: "punpcklbw reg, vex, rm" xyz = vector(0x66, 1, 0x60, Whole);
    PUNPCKLWD: "punpcklwd reg, vex, rm" xyz = vector(0x66, 1, 0x61, Whole);
    PUNPCKLDQ: "punpckldq reg, vex, rm" xyz = vector(0x66, 1, 0x62, Lanes);
    PUNPCKLQDQ: "punpcklqdq reg, vex, rm" xyz = vector(0x66, 1, 0x6c, Lanes).evex_wide();
    PUNPCKHBW: "punpckhbw reg, vex, rm" xyz = vector(0x66, 1, 0x68, Whole);
    PUNPCKHWD: "punpckhwd reg, vex, rm" xyz = vector(0x66, 1, 0x69, Whole);
    PUNPCKHDQ: "punpckhdq reg, vex, rm" xyz = vector(0x66, 1, 0x6a, Lanes);
    PUNPCKHQDQ: "punpckhqdq reg, vex, rm" xyz = vector(0x66, 1, 0x6d, Lanes).evex_wide();
    PSRLDQ_IMMEDIATE: "psrldq vex, register, imm8" xyz = vector(0x66, 1, 0x73, Whole).with_digit(3);
    PSLLDQ_IMMEDIATE: "pslldq vex, register, imm8" xyz = vector(0x66, 1, 0x73, Whole).with_digit(7);
    VINSERTF128: "vinsertf128|vinsertf32x4 reg, vex, rm, imm8" yz = vector(0x66, 3, 0x18, Xmm);
    VEXTRACTF128: "vextractf128|vextractf32x4 rm, reg, imm8" yz = vector(0x66, 3, 0x19, Xmm);
    VINSERTF64X4: "vinsertf64x4 reg, vex, rm, imm8" z = vector(0x66, 3, 0x1a, Ymm).evex_only().wide();
    VEXTRACTF64X4: "vextractf64x4 rm, reg, imm8" z = vector(0x66, 3, 0x1b, Ymm).evex_only().wide();
    VPERM2F128: "vperm2f128 reg, vex, rm, imm8" y = vector(0x66, 3, 0x06, NoEvex);
    VSHUFI32X4: "vshufi32x4 reg, vex, rm, imm8" yz = vector(0x66, 3, 0x43, Lanes).evex_only();
    VALIGND: "valignd reg, vex, rm, imm8" xyz = vector(0x66, 3, 0x03, Lanes).evex_only();
    VPERMQ_IMMEDIATE: "vpermq reg, rm, imm8" yz = vector(0x66, 3, 0x00, Lanes).wide();
    VPERMILPS: "vpermilps reg, vex, rm" xyz = vector(0x66, 2, 0x0c, Lanes);
    VPERMB: "vpermb reg, vex, rm" xyz = vector(0x66, 2, 0x8d, Whole).evex_only();
    VPERMW: "vpermw reg, vex, rm" xyz = vector(0x66, 2, 0x8d, Whole).evex_only().wide();
    VPERMD: "vpermd reg, vex, rm" yz = vector(0x66, 2, 0x36, Lanes);
    VPERMQ: "vpermq reg, vex, rm" yz = vector(0x66, 2, 0x36, Lanes).evex_only().wide();
    VPERMT2B: "vpermt2b reg, vex, rm" xyz = vector(0x66, 2, 0x7d, Whole).evex_only();
    VPERMT2W: "vpermt2w reg, vex, rm" xyz = vector(0x66, 2, 0x7d, Whole).evex_only().wide();
    VPERMT2D: "vpermt2d reg, vex, rm" xyz = vector(0x66, 2, 0x7e, Lanes).evex_only();
    VPERMT2Q: "vpermt2q reg, vex, rm" xyz = vector(0x66, 2, 0x7e, Lanes).evex_only().wide();

    // Blends. SSE4.1's by a vector take it in `xmm0`, and AVX's name it in the immediate.
    BLENDPS: "blendps reg, vex, rm, imm8" xy = vector(0x66, 3, 0x0c, NoEvex);
    PBLENDW: "pblendw reg, vex, rm, imm8" xy = vector(0x66, 3, 0x0e, NoEvex);
    PBLENDVB: "pblendvb reg, rm" s = vector(0x66, 2, 0x10, NoEvex);
    BLENDVPS: "blendvps reg, rm" s = vector(0x66, 2, 0x14, NoEvex);
    BLENDVPD: "blendvpd reg, rm" s = vector(0x66, 2, 0x15, NoEvex);
    VPBLENDVB: "vpblendvb reg, vex, rm, is4" xy = vector(0x66, 3, 0x4c, NoEvex);
    VBLENDVPS: "vblendvps reg, vex, rm, is4" xy = vector(0x66, 3, 0x4a, NoEvex);
    VBLENDVPD: "vblendvpd reg, vex, rm, is4" xy = vector(0x66, 3, 0x4b, NoEvex);
    VPBLENDMB: "vpblendmb reg, vex, rm" xyz = vector(0x66, 2, 0x66, Whole).evex_only();
    VPBLENDMW: "vpblendmw reg, vex, rm" xyz = vector(0x66, 2, 0x66, Whole).evex_only().wide();
    VPBLENDMD: "vpblendmd reg, vex, rm" xyz = vector(0x66, 2, 0x64, Lanes).evex_only();
    VPBLENDMQ: "vpblendmq reg, vex, rm" xyz = vector(0x66, 2, 0x64, Lanes).evex_only().wide();

    // Floats. [`Opcode::packed`] and [`Opcode::scalar`] give the other forms.
    SQRTPS: "sqrtps reg, rm" xyz = vector(0, 1, 0x51, Lanes);
    ANDPS: "andps reg, vex, rm" xyz = vector(0, 1, 0x54, Lanes);
    ANDNPS: "andnps reg, vex, rm" xyz = vector(0, 1, 0x55, Lanes);
    ORPS: "orps reg, vex, rm" xyz = vector(0, 1, 0x56, Lanes);
    XORPS: "xorps reg, vex, rm" xyz = vector(0, 1, 0x57, Lanes);
    ADDPS: "addps reg, vex, rm" xyz = vector(0, 1, 0x58, Lanes);
    MULPS: "mulps reg, vex, rm" xyz = vector(0, 1, 0x59, Lanes);
    SUBPS: "subps reg, vex, rm" xyz = vector(0, 1, 0x5c, Lanes);
    MINPS: "minps reg, vex, rm" xyz = vector(0, 1, 0x5d, Lanes);
    DIVPS: "divps reg, vex, rm" xyz = vector(0, 1, 0x5e, Lanes);
    MAXPS: "maxps reg, vex, rm" xyz = vector(0, 1, 0x5f, Lanes);
    CMPPS: "cmpps reg|k, vex, rm, imm8" xyz = vector(0, 1, 0xc2, Lanes);
    UCOMISS: "ucomiss reg, rm" x = vector(0, 1, 0x2e, Lane);
    ROUNDPS: "roundps|vrndscaleps reg, rm, imm8" xyz = vector(0x66, 3, 0x08, Lanes);
    ROUNDPD: "roundpd|vrndscalepd reg, rm, imm8" xyz = vector(0x66, 3, 0x09, Lanes).evex_wide();
    ROUNDSS: "roundss|vrndscaless reg, vex, rm, imm8" x = vector(0x66, 3, 0x0a, Lane);
    ROUNDSD: "roundsd|vrndscalesd reg, vex, rm, imm8" x = vector(0x66, 3, 0x0b, Lane).evex_wide();
    VFMADD132PS: "vfmadd132ps reg, vex, rm" xyz = vector(0x66, 2, 0x98, Lanes);
    VFMADD213PS: "vfmadd213ps reg, vex, rm" xyz = vector(0x66, 2, 0xa8, Lanes);
    VFMADD231PS: "vfmadd231ps reg, vex, rm" xyz = vector(0x66, 2, 0xb8, Lanes);
    VFMADD132SS: "vfmadd132ss reg, vex, rm" x = vector(0x66, 2, 0x99, Lane);

    // Conversions.
    CVTSI2SS: "cvtsi2ss reg, vex, r/m" x = vector(0xf3, 1, 0x2a, Lane);
    CVTSI2SD: "cvtsi2sd reg, vex, r/m" x = vector(0xf2, 1, 0x2a, Lane);
    VCVTUSI2SS: "vcvtusi2ss reg, vex, r/m" x = vector(0xf3, 1, 0x7b, Lane).evex_only();
    VCVTUSI2SD: "vcvtusi2sd reg, vex, r/m" x = vector(0xf2, 1, 0x7b, Lane).evex_only();
    CVTTSS2SI: "cvttss2si r, rm" x = vector(0xf3, 1, 0x2c, Long);
    CVTTSD2SI: "cvttsd2si r, rm" x = vector(0xf2, 1, 0x2c, Quad);
    CVTPS2PD: "cvtps2pd reg, rm" xyz = vector(0, 1, 0x5a, Half);
    CVTPD2PS: "cvtpd2ps reg, rm" xyz = vector(0x66, 1, 0x5a, Lanes).evex_wide();
    CVTDQ2PS: "cvtdq2ps reg, rm" xyz = vector(0, 1, 0x5b, Lanes);
    CVTDQ2PD: "cvtdq2pd reg, rm" xyz = vector(0xf3, 1, 0xe6, Half);
    VCVTQQ2PS: "vcvtqq2ps reg, rm" xyz = vector(0, 1, 0x5b, Lanes).evex_only().wide();
    VCVTQQ2PD: "vcvtqq2pd reg, rm" xyz = vector(0xf3, 1, 0xe6, Lanes).evex_only().wide();
    VCVTUDQ2PS: "vcvtudq2ps reg, rm" xyz = vector(0xf2, 1, 0x7a, Lanes).evex_only();
    VCVTUDQ2PD: "vcvtudq2pd reg, rm" xyz = vector(0xf3, 1, 0x7a, Half).evex_only();
    VCVTUQQ2PS: "vcvtuqq2ps reg, rm" xyz = vector(0xf2, 1, 0x7a, Lanes).evex_only().wide();
    VCVTUQQ2PD: "vcvtuqq2pd reg, rm" xyz = vector(0xf3, 1, 0x7a, Lanes).evex_only().wide();
    CVTTPS2DQ: "cvttps2dq reg, rm" xyz = vector(0xf3, 1, 0x5b, Lanes);
    CVTTPD2DQ: "cvttpd2dq reg, rm" xyz = vector(0x66, 1, 0xe6, Lanes).evex_wide();
    VCVTTPS2QQ: "vcvttps2qq reg, rm" xyz = vector(0x66, 1, 0x7a, Half).evex_only();
    VCVTTPD2QQ: "vcvttpd2qq reg, rm" xyz = vector(0x66, 1, 0x7a, Lanes).evex_only().wide();
    VCVTTPS2UDQ: "vcvttps2udq reg, rm" xyz = vector(0, 1, 0x78, Lanes).evex_only();
    VCVTTPD2UDQ: "vcvttpd2udq reg, rm" xyz = vector(0, 1, 0x78, Lanes).evex_only().wide();
    VCVTTPS2UQQ: "vcvttps2uqq reg, rm" xyz = vector(0x66, 1, 0x78, Half).evex_only();
    VCVTTPD2UQQ: "vcvttpd2uqq reg, rm" xyz = vector(0x66, 1, 0x78, Lanes).evex_only().wide();
    PMOVSXBW: "pmovsxbw reg, rm" xyz = vector(0x66, 2, 0x20, Half);
    PMOVSXBD: "pmovsxbd reg, rm" xyz = vector(0x66, 2, 0x21, Quarter);
    PMOVSXBQ: "pmovsxbq reg, rm" xyz = vector(0x66, 2, 0x22, Eighth);
    PMOVSXWD: "pmovsxwd reg, rm" xyz = vector(0x66, 2, 0x23, Half);
    PMOVSXWQ: "pmovsxwq reg, rm" xyz = vector(0x66, 2, 0x24, Quarter);
    PMOVSXDQ: "pmovsxdq reg, rm" xyz = vector(0x66, 2, 0x25, Half);
    PMOVZXBW: "pmovzxbw reg, rm" xyz = vector(0x66, 2, 0x30, Half);
    PMOVZXBD: "pmovzxbd reg, rm" xyz = vector(0x66, 2, 0x31, Quarter);
    PMOVZXBQ: "pmovzxbq reg, rm" xyz = vector(0x66, 2, 0x32, Eighth);
    PMOVZXWD: "pmovzxwd reg, rm" xyz = vector(0x66, 2, 0x33, Half);
    PMOVZXWQ: "pmovzxwq reg, rm" xyz = vector(0x66, 2, 0x34, Quarter);
    PMOVZXDQ: "pmovzxdq reg, rm" xyz = vector(0x66, 2, 0x35, Half);
    VPMOVWB: "vpmovwb rm, reg" xyz = vector(0xf3, 2, 0x30, Half).evex_only();
    VPMOVDB: "vpmovdb rm, reg" xyz = vector(0xf3, 2, 0x31, Quarter).evex_only();
    VPMOVQB: "vpmovqb rm, reg" xyz = vector(0xf3, 2, 0x32, Eighth).evex_only();
    VPMOVDW: "vpmovdw rm, reg" xyz = vector(0xf3, 2, 0x33, Half).evex_only();
    VPMOVQW: "vpmovqw rm, reg" xyz = vector(0xf3, 2, 0x34, Quarter).evex_only();
    VPMOVQD: "vpmovqd rm, reg" xyz = vector(0xf3, 2, 0x35, Half).evex_only();
    PACKSSWB: "packsswb reg, vex, rm" xyz = vector(0x66, 1, 0x63, Whole);
    PACKSSDW: "packssdw reg, vex, rm" xyz = vector(0x66, 1, 0x6b, Lanes);
    PACKUSWB: "packuswb reg, vex, rm" xyz = vector(0x66, 1, 0x67, Whole);
    PACKUSDW: "packusdw reg, vex, rm" xyz = vector(0x66, 2, 0x2b, Lanes);

    // Integers.
    PADDB: "paddb reg, vex, rm" xyz = vector(0x66, 1, 0xfc, Whole);
    PADDW: "paddw reg, vex, rm" xyz = vector(0x66, 1, 0xfd, Whole);
    PADDD: "paddd reg, vex, rm" xyz = vector(0x66, 1, 0xfe, Lanes);
    PADDQ: "paddq reg, vex, rm" xyz = vector(0x66, 1, 0xd4, Lanes).evex_wide();
    PSUBB: "psubb reg, vex, rm" xyz = vector(0x66, 1, 0xf8, Whole);
    PSUBW: "psubw reg, vex, rm" xyz = vector(0x66, 1, 0xf9, Whole);
    PSUBD: "psubd reg, vex, rm" xyz = vector(0x66, 1, 0xfa, Lanes);
    PSUBQ: "psubq reg, vex, rm" xyz = vector(0x66, 1, 0xfb, Lanes).evex_wide();
    PADDSB: "paddsb reg, vex, rm" xyz = vector(0x66, 1, 0xec, Whole);
    PADDSW: "paddsw reg, vex, rm" xyz = vector(0x66, 1, 0xed, Whole);
    PADDUSB: "paddusb reg, vex, rm" xyz = vector(0x66, 1, 0xdc, Whole);
    PADDUSW: "paddusw reg, vex, rm" xyz = vector(0x66, 1, 0xdd, Whole);
    PSUBSB: "psubsb reg, vex, rm" xyz = vector(0x66, 1, 0xe8, Whole);
    PSUBSW: "psubsw reg, vex, rm" xyz = vector(0x66, 1, 0xe9, Whole);
    PSUBUSB: "psubusb reg, vex, rm" xyz = vector(0x66, 1, 0xd8, Whole);
    PSUBUSW: "psubusw reg, vex, rm" xyz = vector(0x66, 1, 0xd9, Whole);
    PAVGB: "pavgb reg, vex, rm" xyz = vector(0x66, 1, 0xe0, Whole);
    PAVGW: "pavgw reg, vex, rm" xyz = vector(0x66, 1, 0xe3, Whole);
    PMULLW: "pmullw reg, vex, rm" xyz = vector(0x66, 1, 0xd5, Whole);
    PMULLD: "pmulld reg, vex, rm" xyz = vector(0x66, 2, 0x40, Lanes);
    VPMULLQ: "vpmullq reg, vex, rm" xyz = vector(0x66, 2, 0x40, Lanes).evex_only().wide();
    PMINSB: "pminsb reg, vex, rm" xyz = vector(0x66, 2, 0x38, Whole);
    PMINSW: "pminsw reg, vex, rm" xyz = vector(0x66, 1, 0xea, Whole);
    PMINSD: "pminsd reg, vex, rm" xyz = vector(0x66, 2, 0x39, Lanes);
    VPMINSQ: "vpminsq reg, vex, rm" xyz = vector(0x66, 2, 0x39, Lanes).evex_only().wide();
    PMAXSB: "pmaxsb reg, vex, rm" xyz = vector(0x66, 2, 0x3c, Whole);
    PMAXSW: "pmaxsw reg, vex, rm" xyz = vector(0x66, 1, 0xee, Whole);
    PMAXSD: "pmaxsd reg, vex, rm" xyz = vector(0x66, 2, 0x3d, Lanes);
    VPMAXSQ: "vpmaxsq reg, vex, rm" xyz = vector(0x66, 2, 0x3d, Lanes).evex_only().wide();
    PMINUB: "pminub reg, vex, rm" xyz = vector(0x66, 1, 0xda, Whole);
    PMINUW: "pminuw reg, vex, rm" xyz = vector(0x66, 2, 0x3a, Whole);
    PMINUD: "pminud reg, vex, rm" xyz = vector(0x66, 2, 0x3b, Lanes);
    VPMINUQ: "vpminuq reg, vex, rm" xyz = vector(0x66, 2, 0x3b, Lanes).evex_only().wide();
    PMAXUB: "pmaxub reg, vex, rm" xyz = vector(0x66, 1, 0xde, Whole);
    PMAXUW: "pmaxuw reg, vex, rm" xyz = vector(0x66, 2, 0x3e, Whole);
    PMAXUD: "pmaxud reg, vex, rm" xyz = vector(0x66, 2, 0x3f, Lanes);
    VPMAXUQ: "vpmaxuq reg, vex, rm" xyz = vector(0x66, 2, 0x3f, Lanes).evex_only().wide();
    PABSB: "pabsb reg, rm" xyz = vector(0x66, 2, 0x1c, Whole);
    PABSW: "pabsw reg, rm" xyz = vector(0x66, 2, 0x1d, Whole);
    PABSD: "pabsd reg, rm" xyz = vector(0x66, 2, 0x1e, Lanes);
    VPABSQ: "vpabsq reg, rm" xyz = vector(0x66, 2, 0x1f, Lanes).evex_only().wide();
    VPOPCNTB: "vpopcntb reg, rm" xyz = vector(0x66, 2, 0x54, Whole).evex_only();
    VPOPCNTW: "vpopcntw reg, rm" xyz = vector(0x66, 2, 0x54, Whole).evex_only().wide();
    VPOPCNTD: "vpopcntd reg, rm" xyz = vector(0x66, 2, 0x55, Lanes).evex_only();
    VPOPCNTQ: "vpopcntq reg, rm" xyz = vector(0x66, 2, 0x55, Lanes).evex_only().wide();
    VPLZCNTD: "vplzcntd reg, rm" xyz = vector(0x66, 2, 0x44, Lanes).evex_only();
    VPLZCNTQ: "vplzcntq reg, rm" xyz = vector(0x66, 2, 0x44, Lanes).evex_only().wide();
    PMULHW: "pmulhw reg, vex, rm" xyz = vector(0x66, 1, 0xe5, Whole);
    PMULHUW: "pmulhuw reg, vex, rm" xyz = vector(0x66, 1, 0xe4, Whole);
    PMULUDQ: "pmuludq reg, vex, rm" xyz = vector(0x66, 1, 0xf4, Lanes).evex_wide();
    PMULDQ: "pmuldq reg, vex, rm" xyz = vector(0x66, 2, 0x28, Lanes).evex_wide();
    PMADDWD: "pmaddwd reg, vex, rm" xyz = vector(0x66, 1, 0xf5, Whole);
    PMADDUBSW: "pmaddubsw reg, vex, rm" xyz = vector(0x66, 2, 0x04, Whole);
    PSADBW: "psadbw reg, vex, rm" xyz = vector(0x66, 1, 0xf6, Whole);
    PAND: "pand|vpandd reg, vex, rm" xyz = vector(0x66, 1, 0xdb, Lanes);
    PANDN: "pandn|vpandnd reg, vex, rm" xyz = vector(0x66, 1, 0xdf, Lanes);
    POR: "por|vpord reg, vex, rm" xyz = vector(0x66, 1, 0xeb, Lanes);
    PXOR: "pxor|vpxord reg, vex, rm" xyz = vector(0x66, 1, 0xef, Lanes);
    VPTERNLOGD: "vpternlogd reg, vex, rm, imm8" xyz = vector(0x66, 3, 0x25, Lanes).evex_only();

    // Shifts: by the low 64 bits of a vector, by an immediate, and by lane.
    PSLLW: "psllw reg, vex, rm" xyz = vector(0x66, 1, 0xf1, Xmm);
    PSLLD: "pslld reg, vex, rm" xyz = vector(0x66, 1, 0xf2, Xmm);
    PSLLQ: "psllq reg, vex, rm" xyz = vector(0x66, 1, 0xf3, Xmm).evex_wide();
    PSLLW_IMMEDIATE: "psllw vex, register, imm8" xyz = vector(0x66, 1, 0x71, Whole).with_digit(6);
    PSLLD_IMMEDIATE: "pslld vex, register, imm8" xyz = vector(0x66, 1, 0x72, Lanes).with_digit(6);
    PSLLQ_IMMEDIATE: "psllq vex, register, imm8" xyz = vector(0x66, 1, 0x73, Lanes).evex_wide().with_digit(6);
    PSRLW: "psrlw reg, vex, rm" xyz = vector(0x66, 1, 0xd1, Xmm);
    PSRLD: "psrld reg, vex, rm" xyz = vector(0x66, 1, 0xd2, Xmm);
    PSRLQ: "psrlq reg, vex, rm" xyz = vector(0x66, 1, 0xd3, Xmm).evex_wide();
    PSRLW_IMMEDIATE: "psrlw vex, register, imm8" xyz = vector(0x66, 1, 0x71, Whole).with_digit(2);
    PSRLD_IMMEDIATE: "psrld vex, register, imm8" xyz = vector(0x66, 1, 0x72, Lanes).with_digit(2);
    PSRLQ_IMMEDIATE: "psrlq vex, register, imm8" xyz = vector(0x66, 1, 0x73, Lanes).evex_wide().with_digit(2);
    PSRAW: "psraw reg, vex, rm" xyz = vector(0x66, 1, 0xe1, Xmm);
    PSRAD: "psrad reg, vex, rm" xyz = vector(0x66, 1, 0xe2, Xmm);
    VPSRAQ: "vpsraq reg, vex, rm" xyz = vector(0x66, 1, 0xe2, Xmm).evex_only().wide();
    PSRAW_IMMEDIATE: "psraw vex, register, imm8" xyz = vector(0x66, 1, 0x71, Whole).with_digit(4);
    PSRAD_IMMEDIATE: "psrad vex, register, imm8" xyz = vector(0x66, 1, 0x72, Lanes).with_digit(4);
    VPSRAQ_IMMEDIATE: "vpsraq vex, register, imm8" xyz = vector(0x66, 1, 0x72, Lanes).evex_only().wide().with_digit(4);
    VPROLD_IMMEDIATE: "vprold vex, register, imm8" xyz = vector(0x66, 1, 0x72, Lanes).evex_only().with_digit(1);
    VPRORD_IMMEDIATE: "vprord vex, register, imm8" xyz = vector(0x66, 1, 0x72, Lanes).evex_only();
    VPSLLVW: "vpsllvw reg, vex, rm" xyz = vector(0x66, 2, 0x12, Whole).evex_only().wide();
    VPSLLVD: "vpsllvd reg, vex, rm" xyz = vector(0x66, 2, 0x47, Lanes);
    VPSLLVQ: "vpsllvq reg, vex, rm" xyz = vector(0x66, 2, 0x47, Lanes).wide();
    VPSRLVW: "vpsrlvw reg, vex, rm" xyz = vector(0x66, 2, 0x10, Whole).evex_only().wide();
    VPSRLVD: "vpsrlvd reg, vex, rm" xyz = vector(0x66, 2, 0x45, Lanes);
    VPSRLVQ: "vpsrlvq reg, vex, rm" xyz = vector(0x66, 2, 0x45, Lanes).wide();
    VPSRAVW: "vpsravw reg, vex, rm" xyz = vector(0x66, 2, 0x11, Whole).evex_only().wide();
    VPSRAVD: "vpsravd reg, vex, rm" xyz = vector(0x66, 2, 0x46, Lanes);
    VPSRAVQ: "vpsravq reg, vex, rm" xyz = vector(0x66, 2, 0x46, Lanes).evex_only().wide();
    VPROLVD: "vprolvd reg, vex, rm" xyz = vector(0x66, 2, 0x15, Lanes).evex_only();
    VPRORVD: "vprorvd reg, vex, rm" xyz = vector(0x66, 2, 0x14, Lanes).evex_only();

    // Comparisons and tests.
    PCMPEQB: "pcmpeqb reg, vex, rm" xy = vector(0x66, 1, 0x74, NoEvex);
    PCMPEQW: "pcmpeqw reg, vex, rm" xy = vector(0x66, 1, 0x75, NoEvex);
    PCMPEQD: "pcmpeqd reg, vex, rm" xy = vector(0x66, 1, 0x76, NoEvex);
    PCMPEQQ: "pcmpeqq reg, vex, rm" xy = vector(0x66, 2, 0x29, NoEvex);
    PCMPGTB: "pcmpgtb reg, vex, rm" xy = vector(0x66, 1, 0x64, NoEvex);
    PCMPGTW: "pcmpgtw reg, vex, rm" xy = vector(0x66, 1, 0x65, NoEvex);
    PCMPGTD: "pcmpgtd reg, vex, rm" xy = vector(0x66, 1, 0x66, NoEvex);
    PCMPGTQ: "pcmpgtq reg, vex, rm" xy = vector(0x66, 2, 0x37, NoEvex);
    VPCMPB: "vpcmpb k, vex, rm, imm8" xyz = vector(0x66, 3, 0x3f, Whole).evex_only();
    VPCMPW: "vpcmpw k, vex, rm, imm8" xyz = vector(0x66, 3, 0x3f, Whole).evex_only().wide();
    VPCMPD: "vpcmpd k, vex, rm, imm8" xyz = vector(0x66, 3, 0x1f, Lanes).evex_only();
    VPCMPQ: "vpcmpq k, vex, rm, imm8" xyz = vector(0x66, 3, 0x1f, Lanes).evex_only().wide();
    VPCMPUB: "vpcmpub k, vex, rm, imm8" xyz = vector(0x66, 3, 0x3e, Whole).evex_only();
    VPCMPUW: "vpcmpuw k, vex, rm, imm8" xyz = vector(0x66, 3, 0x3e, Whole).evex_only().wide();
    VPCMPUD: "vpcmpud k, vex, rm, imm8" xyz = vector(0x66, 3, 0x1e, Lanes).evex_only();
    VPCMPUQ: "vpcmpuq k, vex, rm, imm8" xyz = vector(0x66, 3, 0x1e, Lanes).evex_only().wide();
    VPTESTMB: "vptestmb k, vex, rm" xyz = vector(0x66, 2, 0x26, Whole).evex_only();
    VPTESTMW: "vptestmw k, vex, rm" xyz = vector(0x66, 2, 0x26, Whole).evex_only().wide();
    VPTESTMD: "vptestmd k, vex, rm" xyz = vector(0x66, 2, 0x27, Lanes).evex_only();
    VPTESTMQ: "vptestmq k, vex, rm" xyz = vector(0x66, 2, 0x27, Lanes).evex_only().wide();
    VPTESTNMB: "vptestnmb k, vex, rm" xyz = vector(0xf3, 2, 0x26, Whole).evex_only();
    VPTESTNMW: "vptestnmw k, vex, rm" xyz = vector(0xf3, 2, 0x26, Whole).evex_only().wide();
    VPTESTNMD: "vptestnmd k, vex, rm" xyz = vector(0xf3, 2, 0x27, Lanes).evex_only();
    VPTESTNMQ: "vptestnmq k, vex, rm" xyz = vector(0xf3, 2, 0x27, Lanes).evex_only().wide();
    PTEST: "ptest reg, rm" xy = vector(0x66, 2, 0x17, NoEvex);
    PMOVMSKB: "pmovmskb r, register" xy = vector(0x66, 1, 0xd7, NoEvex);
    MOVMSKPS: "movmskps r, register" xy = vector(0, 1, 0x50, NoEvex);

    // Mask registers.
    VPMOVM2B: "vpmovm2b reg, mask" xyz = vector(0xf3, 2, 0x28, Whole).evex_only();
    VPMOVM2W: "vpmovm2w reg, mask" xyz = vector(0xf3, 2, 0x28, Whole).evex_only().wide();
    VPMOVM2D: "vpmovm2d reg, mask" xyz = vector(0xf3, 2, 0x38, Whole).evex_only();
    VPMOVM2Q: "vpmovm2q reg, mask" xyz = vector(0xf3, 2, 0x38, Whole).evex_only().wide();
    VPMOVB2M: "vpmovb2m k, register" xyz = vector(0xf3, 2, 0x29, Whole).evex_only();
    VPMOVW2M: "vpmovw2m k, register" xyz = vector(0xf3, 2, 0x29, Whole).evex_only().wide();
    VPMOVD2M: "vpmovd2m k, register" xyz = vector(0xf3, 2, 0x39, Whole).evex_only();
    VPMOVQ2M: "vpmovq2m k, register" xyz = vector(0xf3, 2, 0x39, Whole).evex_only().wide();
    KMOVW: "kmovw k, k/m" x = vector(0, 1, 0x90, NoEvex);
    KMOVW_STORE: "kmovw mem, k" x = vector(0, 1, 0x91, NoEvex);
    KMOVB_FROM_GENERAL: "kmovb k, general" x = vector(0x66, 1, 0x92, NoEvex);
    KMOVW_FROM_GENERAL: "kmovw k, general" x = vector(0, 1, 0x92, NoEvex);
    KMOVD_FROM_GENERAL: "kmovd k, general" x = vector(0xf2, 1, 0x92, NoEvex);
    KMOVQ_FROM_GENERAL: "kmovq k, general" x = vector(0xf2, 1, 0x92, NoEvex).wide();
    KMOVD_TO_GENERAL: "kmovd r, mask" x = vector(0xf2, 1, 0x93, NoEvex);
    KANDW: "kandw k, vex k, mask" y = vector(0, 1, 0x41, NoEvex);
    KANDNW: "kandnw k, vex k, mask" y = vector(0, 1, 0x42, NoEvex);
    KORW: "korw k, vex k, mask" y = vector(0, 1, 0x45, NoEvex);
    KXNORW: "kxnorw k, vex k, mask" y = vector(0, 1, 0x46, NoEvex);
    KXORW: "kxorw k, vex k, mask" y = vector(0, 1, 0x47, NoEvex);
    KUNPCKBW: "kunpckbw k, vex k, mask" y = vector(0x66, 1, 0x4b, NoEvex);
    KUNPCKWD: "kunpckwd k, vex k, mask" y = vector(0, 1, 0x4b, NoEvex);
    KUNPCKDQ: "kunpckdq k, vex k, mask" y = vector(0, 1, 0x4b, NoEvex).wide();
    KNOTW: "knotw k, mask" x = vector(0, 1, 0x44, NoEvex);
    KORTESTW: "kortestw k, mask" x = vector(0, 1, 0x98, NoEvex);
    KSHIFTLQ: "kshiftlq k, mask, imm8" x = vector(0x66, 3, 0x33, NoEvex).wide();
    KSHIFTRQ: "kshiftrq k, mask, imm8" x = vector(0x66, 3, 0x31, NoEvex).wide();
}
