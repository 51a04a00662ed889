//! The instructions on one `float` or `double`.

use super::syntax::Argument::{self, General, Scalar};
use super::{Encoder, position};
use crate::encode::opcode::*;
use crate::encode::{A, D, M, N};

pub(super) fn find(name: &str) -> Option<(Encoder, u32)> {
    const FCVTNS: u32 = 0x1e20_0000;
    const FCVTAS: u32 = 0x1e24_0000;
    let signs = |rounding: &str| Some((position("s u", name.strip_prefix("fcvt")?.strip_prefix(rounding)?)?) << 16);
    let mut roundings = (0..).zip(["n", "p", "m", "z"]);
    Some(match name {
        "fmov" => (copy, FMOV),
        _ if let Some(index) = position("- fabs fneg fsqrt", name) => (unary, FMOV | index << 15),
        _ if let Some(index) = position("frintn frintp frintm frintz frinta - frintx frinti", name) => {
            (unary, FRINTN | index << 15)
        }
        _ if let Some(index) = position("fmul fdiv fadd fsub fmax fmin fmaxnm fminnm", name) => {
            (binary, FMUL | index << 12)
        }
        _ if let Some(index) = position("fmadd fmsub fnmadd fnmsub", name) => {
            (fused, FMADD | (index & 1) << 15 | (index >> 1) << 21)
        }
        _ if let Some(index) = position("scvtf ucvtf", name) => (from_general, SCVTF | index << 16),
        _ if let Some(sign) = signs("a") => (to_general, FCVTAS | sign),
        _ => (to_general, roundings.find_map(|(mode, letter)| Some(FCVTNS | mode << 19 | signs(letter)?))?),
    })
}

/// The bit that tells a `double` from a `float`.
fn precision(scale: u32) -> Option<u32> {
    matches!(scale, 2 | 3).then(|| (scale - 2) << 22)
}

/// Registers of one precision, one for each of these fields.
fn filled(opcode: u32, arguments: &[Argument<'_>], fields: &[u8]) -> Option<u32> {
    let Scalar(_, scale) = *arguments.first().filter(|_| arguments.len() == fields.len())? else { return None };
    arguments.iter().zip(fields).try_fold(opcode | precision(scale)?, |word, (&argument, field)| match argument {
        Scalar(register, own) if own == scale => Some(word | register.number() << field),
        _ => None,
    })
}

fn unary(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    filled(opcode, arguments, &[D, N])
}

fn binary(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    filled(opcode, arguments, &[D, N, M])
}

fn fused(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    filled(opcode, arguments, &[D, N, M, A])
}

fn to_general(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(d, size), Scalar(n, scale)] = *arguments else { return None };
    Some(sized(opcode, size) | precision(scale)? | d.d() | n.n())
}

fn from_general(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [Scalar(d, scale), General(n, size)] = *arguments else { return None };
    Some(sized(opcode, size) | precision(scale)? | d.d() | n.n())
}

fn copy(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    match *arguments {
        [General(d, size), Scalar(n, scale)] if size as u32 == scale => Some(move_from_vector(size) | d.d() | n.n()),
        [Scalar(d, scale), General(n, size)] if size as u32 == scale => Some(move_to_vector(size) | d.d() | n.n()),
        _ => unary(opcode, arguments),
    }
}
