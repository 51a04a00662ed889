//! Opcodes of NEON, with their register fields zero. They work on 16 bytes, in lanes of `i8` or `f32` until [`lanes`].

use luffer_ir::{F64, Type};

/// These have no lanes.
pub const AND: u32 = 0x4e20_1c00;
pub const BIC: u32 = 0x4e60_1c00;
pub const ORR: u32 = super::opcode::MOVE_VECTOR;
pub const ORN: u32 = 0x4ee0_1c00;
pub const EOR: u32 = 0x6e20_1c00;
pub const NOT: u32 = 0x6e20_5800;
/// N where D has ones, and M elsewhere.
pub const BSL: u32 = 0x6e60_1c00;
/// N where M has ones, and D elsewhere.
pub const BIT: u32 = 0x6ea0_1c00;
/// N where M has zeros, and D elsewhere.
pub const BIF: u32 = 0x6ee0_1c00;
/// These have only bytes.
pub const CNT: u32 = 0x4e20_5800;
pub const RBIT: u32 = 0x6e60_5800;
pub const TBL: u32 = 0x4e00_0000;
pub const TBX: u32 = 0x4e00_1000;

pub const ADD: u32 = 0x4e20_8400;
pub const SUB: u32 = 0x6e20_8400;
pub const NEG: u32 = 0x6e20_b800;
pub const ABS: u32 = 0x4e20_b800;
pub const MUL: u32 = 0x4e20_9c00;
pub const MLA: u32 = 0x4e20_9400;
pub const MLS: u32 = 0x6e20_9400;
pub const URHADD: u32 = 0x6e20_1400;
pub const CLZ: u32 = 0x6e20_4800;
pub const ADDP: u32 = 0x4e20_bc00;
pub const UMAXP: u32 = 0x6e20_a400;
pub const UMINP: u32 = 0x6e20_ac00;
pub const ADDV: u32 = 0x4e31_b800;
/// `addp` of a vector's two lanes of 64 bits.
pub const ADD_HALVES: u32 = 0x5ef1_b800;
pub const CMEQ: u32 = 0x6e20_8c00;
pub const CMTST: u32 = 0x4e20_8c00;
pub const CMEQ_ZERO: u32 = 0x4e20_9800;
pub const CMGT_ZERO: u32 = 0x4e20_8800;
pub const CMGE_ZERO: u32 = 0x6e20_8800;
pub const CMLT_ZERO: u32 = 0x4e20_a800;
pub const CMLE_ZERO: u32 = 0x6e20_9800;

/// These are signed until [`signed_if`].
pub const CMGT: u32 = 0x4e20_3400;
pub const CMGE: u32 = 0x4e20_3c00;
pub const SMIN: u32 = 0x4e20_6c00;
pub const SMAX: u32 = 0x4e20_6400;
pub const SABD: u32 = 0x4e20_7400;
pub const SMINV: u32 = 0x4e31_a800;
pub const SMAXV: u32 = 0x4e30_a800;
pub const SQADD: u32 = 0x4e20_0c00;
pub const SQSUB: u32 = 0x4e20_2c00;
/// To the left by the low byte of each lane of M, or to the right if that is negative.
pub const SSHL: u32 = 0x4e20_4400;
pub const SCVTF: u32 = 0x4e21_d800;
pub const FCVTZS: u32 = 0x4ea1_b800;
/// So are these, which are given the narrower of their two kinds of lane.
pub const SADDLP: u32 = 0x4e20_2800;
pub const SADALP: u32 = 0x4e20_6800;
/// So are these, whose narrow lanes are the low half of a vector until [`upper_if`].
pub const SMULL: u32 = 0x0e20_c000;
pub const SMLAL: u32 = 0x0e20_8000;
pub const SMLSL: u32 = 0x0e20_a000;
pub const SADDL: u32 = 0x0e20_0000;
pub const SSUBL: u32 = 0x0e20_2000;
pub const SADDW: u32 = 0x0e20_1000;
pub const SSUBW: u32 = 0x0e20_3000;
pub const SQXTN: u32 = 0x0e21_4800;
/// These take a half too, but have only one form.
pub const XTN: u32 = 0x0e21_2800;
pub const SQXTUN: u32 = 0x2e21_2800;
pub const FCVTL: u32 = 0x0e61_7800;
pub const FCVTN: u32 = 0x0e61_6800;

/// These take [`left_by`].
pub const SHL: u32 = 0x4f00_5400;
pub const SSHLL: u32 = 0x0f00_a400;
/// These take [`right_by`].
pub const SSHR: u32 = 0x4f00_0400;
pub const SSRA: u32 = 0x4f00_1400;
pub const SRI: u32 = 0x6f00_4400;

pub const FADD: u32 = 0x4e20_d400;
pub const FSUB: u32 = 0x4ea0_d400;
pub const FMUL: u32 = 0x6e20_dc00;
pub const FDIV: u32 = 0x6e20_fc00;
pub const FMLA: u32 = 0x4e20_cc00;
pub const FMLS: u32 = 0x4ea0_cc00;
pub const FMIN: u32 = 0x4ea0_f400;
pub const FMAX: u32 = 0x4e20_f400;
pub const FMINNM: u32 = 0x4ea0_c400;
pub const FMAXNM: u32 = 0x4e20_c400;
pub const FABS: u32 = 0x4ea0_f800;
pub const FNEG: u32 = 0x6ea0_f800;
pub const FSQRT: u32 = 0x6ea1_f800;
pub const FRINTI: u32 = 0x6ea1_9800;
pub const FRINTM: u32 = 0x4e21_9800;
pub const FRINTP: u32 = 0x4ea1_8800;
pub const FRINTZ: u32 = 0x4ea1_9800;
pub const FCMEQ: u32 = 0x4e20_e400;
pub const FCMGE: u32 = 0x6e20_e400;
pub const FCMGT: u32 = 0x6ea0_e400;
pub const FCMEQ_ZERO: u32 = 0x4ea0_d800;
pub const FCMGT_ZERO: u32 = 0x4ea0_c800;
pub const FCMGE_ZERO: u32 = 0x6ea0_c800;
pub const FCMLT_ZERO: u32 = 0x4ea0_e800;
pub const FCMLE_ZERO: u32 = 0x6ea0_d800;
/// `faddp` of a vector's first two lanes.
pub const FADD_PAIR: u32 = 0x7e30_d800;
/// These take [`across`].
pub const FMINV: u32 = 0x6eb0_f800;
pub const FMAXV: u32 = 0x6e30_f800;
pub const FMINNMV: u32 = 0x6eb0_c800;
pub const FMAXNMV: u32 = 0x6e30_c800;

pub const UZP1: u32 = 0x4e00_1800;
pub const TRN1: u32 = 0x4e00_2800;
pub const ZIP1: u32 = 0x4e00_3800;
/// Makes `uzp2` of `uzp1`, and so on.
pub const SECOND: u32 = 1 << 14;

/// These take a [`lane`].
pub const DUP_GENERAL: u32 = 0x4e00_0c00;
pub const DUP_ELEMENT: u32 = 0x4e00_0400;
pub const DUP_TO_SCALAR: u32 = 0x5e00_0400;
pub const INS_GENERAL: u32 = 0x4e00_1c00;
pub const UMOV: u32 = 0x0e00_3c00;

/// An operation on the lanes of this type.
pub fn lanes(opcode: u32, ty: Type) -> u32 {
    let lane = ty.lane();
    opcode | if lane.is_float() { u32::from(lane == F64) } else { lane.bytes().ilog2() } << 22
}

pub const fn signed_if(signed: bool, opcode: u32) -> u32 {
    opcode | (!signed as u32) << 29
}

/// A narrowing to the upper half keeps the lower half of D. One to the lower half clears the upper.
pub const fn upper_if(is_upper: bool, opcode: u32) -> u32 {
    opcode | (is_upper as u32) << 30
}

/// A shift of lanes by less than their width.
pub fn left_by(opcode: u32, ty: Type, count: u32) -> u32 {
    debug_assert!(count < ty.lane().bits());
    opcode | (ty.lane().bits() + count) << 16
}

/// A shift of lanes by at least one.
pub fn right_by(opcode: u32, ty: Type, count: u32) -> u32 {
    debug_assert!((1..=ty.lane().bits()).contains(&count));
    opcode | (2 * ty.lane().bits() - count) << 16
}

/// An extreme of all the floats of a vector. For two, that is the pairwise instruction.
pub fn across(opcode: u32, ty: Type) -> u32 {
    opcode | if ty.lane() == F64 { 0x1040_0000 } else { 0 }
}

/// An operation on one lane of a vector.
pub fn lane(opcode: u32, ty: Type, index: u32) -> u32 {
    opcode | ((2 * index + 1) * ty.lane().bytes()) << 16
}

/// `ins` of the lane `from` of N as the lane `to` of D.
pub fn move_lane(ty: Type, to: u32, from: u32) -> u32 {
    lane(0x6e00_0400, ty, to) | (from * ty.lane().bytes()) << 11
}

/// `ext`: the 16 bytes of N and then M that start at this one.
pub const fn bytes_from(start: u32) -> u32 {
    0x6e00_0000 | start << 11
}

/// `rev16`, `rev32` or `rev64`: reverses the lanes within each group of this many bytes.
pub fn reverse(ty: Type, group: u32) -> u32 {
    debug_assert!(ty.lane().bytes() < group && group <= 8);
    lanes([0x4e20_1800, 0x6e20_0800, 0x4e20_0800][group.ilog2() as usize - 1], ty)
}

/// `ld1r`: fills every lane from the address in N.
pub fn load_to_all(ty: Type) -> u32 {
    0x4d40_c000 | ty.lane().bytes().ilog2() << 10
}

/// A lane in each lane of 64 bits.
pub fn repeated(bits: u32, lane: u64) -> u64 {
    let all = u64::MAX >> (64 - bits);
    (lane & all) * (u64::MAX / all)
}
