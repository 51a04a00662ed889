//! Which opcode does an operation on which lanes. The rules, `has_rule` and the costs all read these tables.

use crate::encode::opcode::*;
use crate::encode::{Length, Size};
use crate::{Feature, Features};
use luffer_ir::{F32, F64, I8, I16, I32, I64, Opcode as Operation, Type};

/// The size of a type's lanes.
pub(crate) fn lane_size(ty: Type) -> Size {
    Size::within(ty.lane().bytes().into())
}

/// The opcode, if the processor has it.
pub(super) fn available(features: Features, opcode: Opcode) -> Option<Opcode> {
    let has_extension = opcode.extension().is_none_or(|extension| features.has(extension));
    (has_extension && (features.has_avx512() || !opcode.needs_evex())).then_some(opcode)
}

/// One of a row of opcodes for lanes of 8, 16, 32 and 64 bits, which may lack its start or its end.
fn row(size: Size, first: Size, opcodes: &[Opcode]) -> Option<Opcode> {
    opcodes.get((size as usize).checked_sub(first as usize)?).copied()
}

/// The one instruction that does an operation on whole vectors of type `ty`, operand for operand.
pub(crate) fn single(features: Features, operation: Operation, ty: Type) -> Option<Opcode> {
    use Operation::*;
    let (size, double) = (lane_size(ty), ty.lane() == F64);
    let (from_byte, from_word) = (|opcodes| row(size, Size::Byte, opcodes), |opcodes| row(size, Size::Word, opcodes));
    let from_long = |opcodes| row(size, Size::Long, opcodes);
    let bitwise = |opcode: Opcode| Some(if size == Size::Quad { opcode.evex_wide() } else { opcode });
    let opcode = match operation {
        Add => from_byte(&[PADDB, PADDW, PADDD, PADDQ]),
        Sub => from_byte(&[PSUBB, PSUBW, PSUBD, PSUBQ]),
        Mul => from_word(&[PMULLW, PMULLD, VPMULLQ]),
        And => bitwise(PAND),
        Or => bitwise(POR),
        Xor => bitwise(PXOR),
        SignedMulHigh => from_word(&[PMULHW]),
        UnsignedMulHigh => from_word(&[PMULHUW]),
        SignedMin => from_byte(&[PMINSB, PMINSW, PMINSD, VPMINSQ]),
        SignedMax => from_byte(&[PMAXSB, PMAXSW, PMAXSD, VPMAXSQ]),
        UnsignedMin => from_byte(&[PMINUB, PMINUW, PMINUD, VPMINUQ]),
        UnsignedMax => from_byte(&[PMAXUB, PMAXUW, PMAXUD, VPMAXUQ]),
        Abs => from_byte(&[PABSB, PABSW, PABSD, VPABSQ]),
        SignedAddSaturate => from_byte(&[PADDSB, PADDSW]),
        UnsignedAddSaturate => from_byte(&[PADDUSB, PADDUSW]),
        SignedSubSaturate => from_byte(&[PSUBSB, PSUBSW]),
        UnsignedSubSaturate => from_byte(&[PSUBUSB, PSUBUSW]),
        Average => from_byte(&[PAVGB, PAVGW]),
        CountOnes => from_byte(&[VPOPCNTB, VPOPCNTW, VPOPCNTD, VPOPCNTQ]),
        LeadingZeros => from_long(&[VPLZCNTD, VPLZCNTQ]),
        SignedMulEven => from_long(&[PMULDQ]),
        UnsignedMulEven => from_long(&[PMULUDQ]),
        SignedDot => from_word(&[PMADDWD]),
        SumOfDistances => Some(PSADBW),
        FloatAdd => Some(ADDPS.packed(double)),
        FloatSub => Some(SUBPS.packed(double)),
        FloatMul => Some(MULPS.packed(double)),
        FloatDiv => Some(DIVPS.packed(double)),
        Sqrt => Some(SQRTPS.packed(double)),
        _ => None,
    };
    available(features, opcode?)
}

/// The opcodes that shift or rotate the lanes of a type.
#[derive(Clone, Copy)]
pub(crate) struct Shifts {
    pub by_constant: Option<Opcode>,
    /// By the low 64 bits of a vector.
    pub by_scalar: Option<Opcode>,
    /// Each lane by its own count.
    pub by_lane: Option<Opcode>,
}

pub(crate) fn shifts(features: Features, operation: Operation, ty: Type) -> Shifts {
    let size = lane_size(ty);
    let pick = |opcodes: &[Opcode]| row(size, Size::Word, opcodes);
    let rotation = |opcode: Opcode| (size >= Size::Long).then(|| opcode.sized(size));
    let opcodes = match operation {
        Operation::ShiftLeft => [
            pick(&[PSLLW_IMMEDIATE, PSLLD_IMMEDIATE, PSLLQ_IMMEDIATE]),
            pick(&[PSLLW, PSLLD, PSLLQ]),
            pick(&[VPSLLVW, VPSLLVD, VPSLLVQ]),
        ],
        Operation::UnsignedShiftRight => [
            pick(&[PSRLW_IMMEDIATE, PSRLD_IMMEDIATE, PSRLQ_IMMEDIATE]),
            pick(&[PSRLW, PSRLD, PSRLQ]),
            pick(&[VPSRLVW, VPSRLVD, VPSRLVQ]),
        ],
        Operation::SignedShiftRight => [
            pick(&[PSRAW_IMMEDIATE, PSRAD_IMMEDIATE, VPSRAQ_IMMEDIATE]),
            pick(&[PSRAW, PSRAD, VPSRAQ]),
            pick(&[VPSRAVW, VPSRAVD, VPSRAVQ]),
        ],
        Operation::RotateLeft => [rotation(VPROLD_IMMEDIATE), None, rotation(VPROLVD)],
        Operation::RotateRight => [rotation(VPRORD_IMMEDIATE), None, rotation(VPRORVD)],
        _ => [None; 3],
    };
    let [by_constant, by_scalar, by_lane] = opcodes.map(|opcode| available(features, opcode?));
    Shifts { by_constant, by_scalar, by_lane }
}

/// The place of a pair of lane sizes among the six extensions, and among the six truncations.
fn resizing(narrow: Size, wide: Size) -> usize {
    [0, 2, 3][narrow as usize] + wide as usize - 1
}

pub(super) fn extension(is_signed: bool, from: Size, to: Size) -> Opcode {
    let signed = [PMOVSXBW, PMOVSXBD, PMOVSXBQ, PMOVSXWD, PMOVSXWQ, PMOVSXDQ];
    let unsigned = [PMOVZXBW, PMOVZXBD, PMOVZXBQ, PMOVZXWD, PMOVZXWQ, PMOVZXDQ];
    (if is_signed { signed } else { unsigned })[resizing(from, to)]
}

/// The instruction that converts lanes, without saturation, and its length.
pub(crate) fn conversion(features: Features, operation: Operation, from: Type, to: Type) -> Option<(Opcode, Length)> {
    use Operation::*;
    let opcode = match (operation, from.lane(), to.lane()) {
        (ZeroExtend, ..) => extension(false, lane_size(from), lane_size(to)),
        (SignExtend, ..) => extension(true, lane_size(from), lane_size(to)),
        (Truncate, ..) => {
            [VPMOVWB, VPMOVDB, VPMOVQB, VPMOVDW, VPMOVQW, VPMOVQD][resizing(lane_size(to), lane_size(from))]
        }
        (FloatConvert, F32, _) => CVTPS2PD,
        (FloatConvert, ..) => CVTPD2PS,
        (_, I8 | I16, _) | (_, _, I8 | I16) => return None,
        (SignedToFloat, ..) => by_sizes(from, to, [CVTDQ2PS, CVTDQ2PD, VCVTQQ2PS, VCVTQQ2PD]),
        (UnsignedToFloat, ..) => by_sizes(from, to, [VCVTUDQ2PS, VCVTUDQ2PD, VCVTUQQ2PS, VCVTUQQ2PD]),
        (FloatToSigned | FloatToSignedOrMinimum, _, I32 | I64) => {
            by_sizes(from, to, [CVTTPS2DQ, VCVTTPS2QQ, CVTTPD2DQ, VCVTTPD2QQ])
        }
        (FloatToUnsigned, ..) => by_sizes(from, to, [VCVTTPS2UDQ, VCVTTPS2UQQ, VCVTTPD2UDQ, VCVTTPD2UQQ]),
        _ => return None,
    };
    let bytes = from.lanes().min(to.lanes()) * from.lane().bytes().max(to.lane().bytes());
    Some((available(features, opcode)?, Length::holding(bytes)))
}

/// Chooses by whether the lanes of `from`, and then those of `to`, have 64 bits.
fn by_sizes(from: Type, to: Type, opcodes: [Opcode; 4]) -> Opcode {
    opcodes[2 * usize::from(lane_size(from) == Size::Quad) + usize::from(lane_size(to) == Size::Quad)]
}

/// The instruction that narrows two vectors of `ty` with saturation, within each 128 bits.
pub(crate) fn pack(features: Features, is_signed: bool, ty: Type) -> Option<Opcode> {
    let opcodes = if is_signed { [PACKSSWB, PACKSSDW] } else { [PACKUSWB, PACKUSDW] };
    available(features, row(lane_size(ty), Size::Word, &opcodes)?)
}

/// The instruction that adds neighbouring lanes, each times a lane of another vector.
pub(crate) fn pair_sum(features: Features, is_signed: bool, ty: Type) -> Option<Opcode> {
    match lane_size(ty) {
        Size::Byte => available(features, PMADDUBSW),
        Size::Word if is_signed => Some(PMADDWD),
        _ => None,
    }
}

/// The instruction that picks from all the lanes of one vector by the low bits of another's.
pub(crate) fn permutation(features: Features, size: Size, length: Length) -> Option<Opcode> {
    match (size, length) {
        (Size::Long, Length::Xmm) => available(features, VPERMILPS),
        (Size::Quad, Length::Xmm) => None,
        _ => available(features, [VPERMB, VPERMW, VPERMD, VPERMQ][size as usize]),
    }
}

pub(crate) fn compression(features: Features, ty: Type) -> Option<Opcode> {
    available(features, [VPCOMPRESSB, VPCOMPRESSW, VPCOMPRESSD, VPCOMPRESSD.wide()][lane_size(ty) as usize])
}

/// The instructions that load and store the lanes that a mask chooses.
pub(crate) fn masked_moves(features: Features, ty: Type) -> Option<[Opcode; 2]> {
    let size = lane_size(ty);
    match size {
        Size::Byte if features.has_avx512() => Some([VMOVDQU8, VMOVDQU8_STORE]),
        Size::Word if features.has_avx512() => Some([VMOVDQU16, VMOVDQU16_STORE]),
        _ if features.has_avx512() => Some([MOVUPS, MOVUPS_STORE].map(|opcode| opcode.packed(size == Size::Quad))),
        Size::Long if features.has(Feature::Avx) => Some([VMASKMOVPS, VMASKMOVPS_STORE]),
        Size::Quad if features.has(Feature::Avx) => Some([VMASKMOVPD, VMASKMOVPD_STORE]),
        _ => None,
    }
}

/// The instruction that copies the lanes that a mask register chooses.
pub(super) fn masked_copy(size: Size) -> Opcode {
    [VMOVDQU8, VMOVDQU16, MOVUPS, MOVUPS.packed(true)][size as usize]
}

/// The instruction that takes its second input's lanes where a mask register says so, and else its first's.
pub(super) fn masked_blend(size: Size) -> Opcode {
    [VPBLENDMB, VPBLENDMW, VPBLENDMD, VPBLENDMQ][size as usize]
}

pub(super) fn broadcast(size: Size) -> Opcode {
    [VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ][size as usize]
}
