//! Which numbers an instruction can hold, and the shortest way to make the others.

use super::neon::repeated;
use super::opcode::{MOVK, MOVN, MOVZ, ORR, SUBTRACTS, sized};
use super::{Reg, opcode};
use luffer_codegen::Size;
use smallvec::SmallVec;

/// `add` or `sub`, perhaps setting flags, with a number for its second operand. A negative one makes it the other.
#[inline]
pub fn arithmetic(opcode: u32, value: i64) -> Option<u32> {
    const FORM: u32 = 0x1a00_0000;
    let (opcode, magnitude) = (opcode ^ FORM ^ if value < 0 { SUBTRACTS } else { 0 }, value.unsigned_abs());
    match magnitude {
        ..0x1000 => Some(opcode | (magnitude as u32) << 10),
        _ if magnitude & !0xff_f000 == 0 => Some(opcode | 1 << 22 | (magnitude as u32) >> 2),
        _ => None,
    }
}

/// `and`, `orr`, `eor` or `ands` with a number, which must be a rotated run of ones, repeated.
pub fn logical(opcode: u32, size: Size, value: u64) -> Option<u32> {
    const FORM: u32 = 0x1800_0000;
    let value = if size == Size::Quad { value } else { (value & 0xffff_ffff) * 0x1_0000_0001 };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Turn a run to the bottom, with zeros at the top. If the pattern repeats, its period is those two together.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let turned = value.rotate_right(rotation);
    let (ones, period) = (turned.trailing_ones(), turned.trailing_ones() + turned.leading_zeros());
    let (right, length) = (rotation.wrapping_neg() & (period - 1), ((period << 1).wrapping_neg() | (ones - 1)) & 63);
    let fields = u32::from(period == 64) << 22 | right << 16 | length << 10;
    (value.rotate_right(period) == value).then_some(sized(opcode ^ FORM, size) | fields)
}

/// The words that put a number in a general register, which is yet to be filled in.
pub fn moves(bits: u64) -> SmallVec<[u32; 4]> {
    let size = if bits >> 32 == 0 { Size::Long } else { Size::Quad };
    let quarter = |index: u32| (bits >> (16 * index)) as u16;
    let other_than = |filler: u16| (0..size.bytes() / 2).filter(move |&index| quarter(index) != filler);
    let with = |opcode: u32, index: u32, number: u16| sized(opcode, size) | index << 21 | u32::from(number) << 5;
    let (opcode, filler) = if other_than(u16::MAX).count() < other_than(0).count() { (MOVN, !0) } else { (MOVZ, 0) };
    let (mut rest, count) = (other_than(filler), other_than(filler).count());
    let pattern = |bits: u64| logical(ORR | Reg::ZR.n(), size, bits);
    if count > 1
        && let Some(word) = pattern(bits)
    {
        return smallvec::smallvec![word];
    }
    // A pattern may be right but for one quarter.
    for index in (0..4).filter(|_| count > 2) {
        let guesses = [0, u16::MAX, quarter(index ^ 2)];
        let mut guesses = guesses.iter().map(|&guess| bits ^ u64::from(guess ^ quarter(index)) << (16 * index));
        if let Some(word) = guesses.find_map(pattern) {
            return smallvec::smallvec![word, with(MOVK, index, quarter(index))];
        }
    }
    let first = rest.next().unwrap_or(0);
    let first = with(opcode, first, quarter(first) ^ filler);
    std::iter::once(first).chain(rest.map(|index| with(MOVK, index, quarter(index)))).collect()
}

/// `fmov` of an `f32` or `f64` with these bits, if it has four bits of fraction and a small exponent.
pub fn float(size: Size, bits: u64) -> Option<u32> {
    let (zeros, repeats) = if size == Size::Quad { (48, 8) } else { (19, 5) };
    let (exponent, ones) = (bits >> (zeros + 6) & ((2 << repeats) - 1), (1 << repeats) - 1);
    let byte = (bits >> (size.bits() - 1) << 7 | bits >> zeros & 0x7f) as u32;
    let word = opcode::FMOV_IMMEDIATE | u32::from(size == Size::Quad) << 22 | byte << 13;
    (bits.trailing_zeros() >= zeros && (exponent == ones || exponent == ones + 1)).then_some(word)
}

/// An instruction that puts `half` in both halves of a vector: `movi`, `mvni` or `fmov`, which each spread one byte.
pub fn vector(half: u64) -> Option<u32> {
    /// The modes of `movi` and `mvni`: the lane's width, the byte's place in it, and the ones below that.
    #[rustfmt::skip]
    const MODES: [(u32, u32, u32, u64); 8] = [
        (0, 32, 0, 0), (2, 32, 8, 0), (4, 32, 16, 0), (6, 32, 24, 0),
        (8, 16, 0, 0), (10, 16, 8, 0), (12, 32, 8, 0xff), (13, 32, 16, 0xffff),
    ];
    let word = |variant: bool, mode: u32, byte: u8| {
        0x4f00_0400 | u32::from(variant) << 29 | u32::from(byte >> 5) << 16 | mode << 12 | u32::from(byte & 31) << 5
    };
    let bytes = half.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xff) {
        return Some(word(true, 14, bytes.iter().rev().fold(0, |mask, &byte| mask << 1 | byte & 1)));
    }
    if half != repeated(32, half) {
        return float(Size::Quad, half).map(|scalar| word(true, 15, (scalar >> 13) as u8));
    }
    let shifted = |inverts: bool| {
        let bits = if inverts { !half } else { half };
        MODES.into_iter().find_map(|(mode, width, place, ones)| {
            let byte = (bits >> place) as u8;
            (bits == repeated(width, u64::from(byte) << place | ones)).then(|| word(inverts, mode, byte))
        })
    };
    (half == repeated(8, half))
        .then(|| word(false, 14, bytes[0]))
        .or_else(|| shifted(false))
        .or_else(|| shifted(true))
        .or_else(|| float(Size::Long, half >> 32).map(|scalar| word(false, 15, (scalar >> 13) as u8)))
}
