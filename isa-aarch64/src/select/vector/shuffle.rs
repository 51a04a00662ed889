//! Finds the instruction for a shuffle. It plans without emitting, so the costs count the same plan.

use super::is_zero;
use crate::encode::neon::*;
use crate::select::Selector;
use luffer_codegen::VReg;
use luffer_codegen::select::*;
use luffer_ir::{I8, I16, I32, I64, InstData, Type};

const BYTES: u32 = 16;
/// The index for which `tbl` gives zero, and `tbx` changes nothing.
const OUTSIDE: u8 = u8::MAX;

/// What a shuffle asks for.
struct Picks<'a> {
    /// For each of the first bytes of the result, which it is of two sources.
    bytes: &'a [u8],
    /// Which sources are all zeros.
    zeros: [bool; 2],
}

/// How to make a shuffle. A number names a source.
#[derive(Clone, Copy)]
enum Way {
    Copy(usize),
    OfOne(u32, usize),
    OfTwo(u32, [usize; 2]),
    /// A word that changes one lane of the first source to one of the second.
    Onto(u32, [usize; 2]),
    /// Every byte stays in its place.
    Blend,
    Table(usize),
    TwoTables,
}

impl Picks<'_> {
    /// Whether it is right to take each lane of this size where `place` says, among those of two `sources`.
    fn is(&self, sources: [usize; 2], size: u32, place: &dyn Fn(u32) -> u32) -> bool {
        (0..).zip(self.bytes).all(|(byte, &pick)| {
            let (found, pick) = (place(byte / size) * size + byte % size, u32::from(pick));
            let source = sources[(found / BYTES) as usize];
            source == (pick / BYTES) as usize && (self.zeros[source] || found % BYTES == pick % BYTES)
        })
    }

    fn plan(&self) -> Way {
        let is_read = |source: usize| self.bytes.iter().any(|&pick| usize::from(pick) / 16 == source);
        let orders: &[[usize; 2]] = match [0, 1].map(is_read) {
            [true, true] => &[[0, 1], [1, 0]],
            [true, false] => &[[0, 0]],
            _ => &[[1, 1]],
        };
        let in_lanes = |lane: Type| orders.iter().find_map(|&sources| self.one_instruction(sources, lane));
        match orders[0] {
            [only, other] if only == other && self.is([only; 2], 1, &|byte| byte) => Way::Copy(only),
            _ if let Some(way) = [I64, I32, I16, I8].into_iter().find_map(in_lanes) => way,
            [first, second] if first == second || self.zeros[second] => Way::Table(first),
            [first, second] if self.zeros[first] => Way::Table(second),
            _ if (0..).zip(self.bytes).all(|(byte, &pick)| pick % 16 == byte) => Way::Blend,
            _ => Way::TwoTables,
        }
    }

    /// An instruction on lanes of this type that needs no table.
    fn one_instruction(&self, sources: [usize; 2], ty: Type) -> Option<Way> {
        let (size, count) = (ty.bytes(), BYTES / ty.bytes());
        let is = |place: &dyn Fn(u32) -> u32| self.is(sources, size, place);
        let picked = |lane: u32| self.bytes.get((lane * size) as usize).map(|&pick| u32::from(pick) % BYTES / size);
        let first = picked(0)?;
        if is(&|_| first) {
            return Some(Way::OfOne(lane(DUP_ELEMENT, ty, first), sources[0]));
        }
        if let Some(group) = [2, 4, 8].into_iter().find(|&group| group > size && is(&|lane| lane ^ (group / size - 1)))
        {
            return Some(Way::OfOne(reverse(ty, group), sources[0]));
        }
        if let Some(start) = (1..count).find(|&start| is(&|lane| start + lane)) {
            return Some(Way::OfTwo(bytes_from(start * size), sources));
        }
        for second in [0, 1] {
            let permutations: [(u32, &dyn Fn(u32) -> u32); 3] = [
                (ZIP1, &|lane| lane % 2 * count + (second * count + lane) / 2),
                (UZP1, &|lane| 2 * lane + second),
                (TRN1, &|lane| lane % 2 * count + lane / 2 * 2 + second),
            ];
            if let Some((opcode, _)) = permutations.into_iter().find(|&(_, place)| is(place)) {
                return Some(Way::OfTwo(lanes(opcode | (second * SECOND), ty), sources));
            }
        }
        (0..count).find_map(|to| {
            let from = picked(to)?;
            is(&|lane| if lane == to { count + from } else { lane })
                .then(|| Way::Onto(move_lane(ty, to, from), sources))
        })
    }

    /// The indices that take a source's bytes to their places.
    fn table(&self, source: usize) -> u128 {
        let index = |byte: usize| Some(self.bytes[byte]).filter(|&pick| usize::from(pick) / 16 == source);
        u128::from_le_bytes(std::array::from_fn(|byte| index(byte).map_or(OUTSIDE, |pick| pick % 16)))
    }
}

/// How many instructions give these lanes of two vectors, not counting their constants.
pub(crate) fn instruction_count(from: Type, picked: &[u8]) -> u32 {
    let (size, count) = (from.lane().bytes() as u8, from.lanes() as u8);
    let bytes =
        picked.iter().flat_map(|&lane| (0..size).map(move |byte| lane / count * 16 + lane % count * size + byte));
    let of_part = |bytes| match (Picks { bytes, zeros: [false; 2] }).plan() {
        Way::Copy(_) => 0,
        Way::OfOne(..) | Way::OfTwo(..) | Way::Onto(..) | Way::Blend | Way::Table(_) => 1,
        Way::TwoTables => 2,
    };
    Vec::from_iter(bytes).chunks(BYTES as usize).map(of_part).sum()
}

impl Selector<'_, '_> {
    pub(super) fn shuffle(&mut self, data: &InstData, ty: Type) -> VReg {
        let (function, sources) = (self.function, [data.operand(0), data.operand(1)]);
        let bytes = function.shuffle_bytes(data, ty).low().to_le_bytes();
        let bytes = if sources[0] == sources[1] { bytes.map(|pick| pick % 16) } else { bytes };
        let picks = Picks { bytes: &bytes, zeros: sources.map(|source| is_zero(function, source)) };
        let sources = sources.map(|source| self.reg(source));
        match picks.plan() {
            Way::Copy(source) => sources[source],
            Way::OfOne(word, source) => self.of_one(word, sources[source]),
            Way::OfTwo(word, [first, second]) => self.of_two(word, sources[first], sources[second]),
            Way::Onto(word, [first, second]) => self.onto(word, sources[first], &[sources[second]]),
            Way::Blend => {
                let mask = u128::from_le_bytes(bytes.map(|pick| if pick < 16 { 0 } else { u8::MAX }));
                let mask = self.vector_constant(mask);
                self.onto(BIT, sources[0], &[sources[1], mask])
            }
            Way::Table(source) => {
                let indices = self.vector_constant(picks.table(source));
                self.of_two(TBL, sources[source], indices)
            }
            // One `tbl` of both would need them in neighbouring registers.
            Way::TwoTables => {
                let [first, second] = [0, 1].map(|source| self.vector_constant(picks.table(source)));
                let partial = self.of_two(TBL, sources[0], first);
                self.onto(TBX, partial, &[sources[1], second])
            }
        }
    }
}
