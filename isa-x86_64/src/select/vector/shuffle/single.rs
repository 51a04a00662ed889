//! The shuffles that take one instruction.

use super::Planner;
use super::picks::{ANY, BLOCK, Picks, SECOND, ZERO, is_byte, source_of};
use crate::Feature;
use crate::encode::opcode::*;
use crate::encode::{Length, Size};
use crate::select::vector::lanewise::{Input, Lanewise, Mask};
use crate::select::vector::opcodes::{self, available, masked_blend};

const SIZES: [Size; 4] = [Size::Quad, Size::Long, Size::Word, Size::Byte];

/// The inputs that an instruction needs to give the picks, if it can. `does` is as for [`Picks::fits`].
pub(super) fn matched(
    picks: &Picks,
    inputs: [Input; 2],
    does: &dyn Fn(u32) -> Option<(usize, u32)>,
) -> Option<[Input; 2]> {
    Some(picks.fits(does)?.map(|source| inputs.get(usize::from(source)).copied().unwrap_or(Input::ZERO)))
}

/// An immediate with a field of `bits` for each of `count` lanes.
fn fields(count: u32, bits: u32, field: impl Fn(u32) -> u32) -> u32 {
    (0..count).map(|lane| (field(lane) % (1 << bits)) << (lane * bits)).sum()
}

/// A bit for each lane that passes a test.
fn lanes_where(lanes: &[u8], test: impl Fn(u8) -> bool) -> u64 {
    (0..).zip(lanes).map(|(lane, &pick)| u64::from(test(pick)) << lane).sum()
}

impl Planner {
    /// The shuffle in at most one instruction, if there is one that needs no table of lanes.
    pub(super) fn without_table(&mut self, picks: &Picks, inputs: [Input; 2]) -> Option<Input> {
        if let Some([input, _]) = matched(picks, inputs, &|byte| Some((0, byte))) {
            return Some(input);
        }
        let step = self
            .join(picks, inputs)
            .or_else(|| self.blend(picks, inputs))
            .or_else(|| self.alike_in_blocks(&picks.of_every_block()?, picks.length, inputs))
            .or_else(|| self.spread(picks, inputs))
            .or_else(|| self.across_blocks(picks, inputs))?;
        Some(self.add(step))
    }

    /// The shuffle in at most one instruction, if there is one.
    pub(super) fn at_once(&mut self, picks: &Picks, inputs: [Input; 2]) -> Option<Input> {
        self.without_table(picks, inputs).or_else(|| {
            let step = self.by_byte_table(picks, inputs).or_else(|| self.by_lane_table(picks, inputs))?;
            Some(self.add(step))
        })
    }

    /// The lower halves of two vectors.
    fn join(&self, picks: &Picks, inputs: [Input; 2]) -> Option<Lanewise> {
        let opcode = [None, Some(VINSERTF128), Some(VINSERTF64X4)][picks.length as usize]?;
        let half = picks.length.bytes() / 2;
        let [low, high] = matched(picks, inputs, &|byte| Some(((byte / half) as usize, byte % half)))?;
        Some(Lanewise::binary(opcode, picks.length, low, high).immediate(1))
    }

    /// Every byte stays where it is.
    fn blend(&self, picks: &Picks, inputs: [Input; 2]) -> Option<Lanewise> {
        let length = picks.length;
        if picks.iter().any(|(byte, pick)| is_byte(pick) && u32::from(pick % SECOND) != byte) {
            return None;
        }
        if let Some(source) = picks.only_source() {
            let kept = Input::from_fn(|byte| if picks.at(byte as u32) == ZERO { 0 } else { 0xff });
            return Some(Lanewise::binary(PAND, length, inputs[source], kept));
        }
        if picks.has_zeros() {
            return None;
        }
        let is_second = |pick| source_of(pick) == 1;
        let by_immediate = |opcode, lanes: &[u8]| {
            let opcode = available(self.features, opcode).filter(|_| length != Length::Zmm)?;
            Some(Lanewise::binary(opcode, length, inputs[0], inputs[1]).immediate(lanes_where(lanes, is_second) as u32))
        };
        let by_longs = picks.lanes(4).and_then(|lanes| by_immediate(BLENDPS, &lanes));
        by_longs.or_else(|| by_immediate(PBLENDW, &picks.of_every_block()?.lanes(2)?)).or_else(|| {
            if self.features.has_avx512() {
                let (size, lanes) = picks.widest_lanes();
                let mask = Mask::Bits(lanes_where(&lanes, is_second));
                return Some(Lanewise::binary(masked_blend(size), length, inputs[0], inputs[1]).by_mask(mask));
            }
            // From memory, `movss` would clear the other lanes.
            let [a, b] =
                matched(picks, inputs, &|byte| Some(((byte < 4).into(), byte))).filter(|_| length == Length::Xmm)?;
            Some(Lanewise::binary(MOVUPS.scalar(false), length, a, b).in_register())
        })
    }

    /// An instruction that does to every block what `block` says.
    fn alike_in_blocks(&self, block: &Picks, length: Length, inputs: [Input; 2]) -> Option<Lanewise> {
        let fits = |does: &dyn Fn(u32) -> Option<(usize, u32)>| matched(block, inputs, does);
        let long = |byte: u32| block.lane_at(byte, 4);
        let order = fields(4, 2, |lane| long(4 * lane));
        if let Some([a, _]) = fits(&|byte| Some((0, 4 * long(byte) + byte % 4))) {
            return Some(Lanewise::unary(PSHUFD, length, a).immediate(order));
        }
        let unpacks = [[PUNPCKLBW, PUNPCKLWD, PUNPCKLDQ, PUNPCKLQDQ], [PUNPCKHBW, PUNPCKHWD, PUNPCKHDQ, PUNPCKHQDQ]];
        for (half, size) in SIZES.into_iter().flat_map(|size| [(0, size), (1, size)]) {
            let (opcode, size) = (unpacks[half as usize][size as usize], size.bytes());
            let does = |byte: u32| Some(((byte / size % 2) as usize, 8 * half + byte / size / 2 * size + byte % size));
            if let Some([a, b]) = fits(&does) {
                return Some(Lanewise::binary(opcode, length, a, b));
            }
        }
        for (half, opcode) in [(0, PSHUFLW), (1, PSHUFHW)] {
            let word = |byte: u32| block.lane_at(byte, 2) % 4;
            let does =
                |byte: u32| Some((0, if byte / 8 == half { 8 * half + 2 * word(byte) + byte % 2 } else { byte }));
            if let Some([a, _]) = fits(&does) {
                return Some(
                    Lanewise::unary(opcode, length, a).immediate(fields(4, 2, |lane| word(8 * half + 2 * lane))),
                );
            }
        }
        self.sliding(block, length, inputs).or_else(|| {
            let [a, b] = fits(&|byte| Some(((byte / 8) as usize, 4 * long(byte) + byte % 4)))?;
            Some(Lanewise::binary(SHUFPS, length, a, b).immediate(order))
        })
    }

    /// All bytes move by the same distance.
    fn sliding(&self, block: &Picks, length: Length, inputs: [Input; 2]) -> Option<Lanewise> {
        let (byte, pick) = block.iter().find(|&(_, pick)| is_byte(pick))?;
        let distance = i32::from(pick % SECOND) - byte as i32;
        let shifts = [
            (2, PSRLW_IMMEDIATE, PSLLW_IMMEDIATE, 8),
            (4, PSRLD_IMMEDIATE, PSLLD_IMMEDIATE, 8),
            (8, PSRLQ_IMMEDIATE, PSLLQ_IMMEDIATE, 8),
            (BLOCK, PSRLDQ_IMMEDIATE, PSLLDQ_IMMEDIATE, 1),
        ];
        for (size, down, up, unit) in shifts {
            let does =
                |byte: u32| Some((0, byte.checked_add_signed(distance).filter(|from| from / size == byte / size)?));
            if let Some([a, _]) = matched(block, inputs, &does) {
                return Some(Lanewise::shift(
                    if distance > 0 { down } else { up },
                    length,
                    a,
                    distance.unsigned_abs() * unit,
                ));
            }
        }
        let (opcode, distance) = (available(self.features, PALIGNR)?, distance.rem_euclid(BLOCK as i32) as u32);
        let [low, high] =
            matched(block, inputs, &|byte| Some((((byte + distance) / BLOCK) as usize, (byte + distance) % BLOCK)))?;
        Some(Lanewise::binary(opcode, length, high, low).immediate(distance))
    }

    /// The lowest lane is broadcast, or the low lanes are extended with zeros.
    fn spread(&self, picks: &Picks, inputs: [Input; 2]) -> Option<Lanewise> {
        let unary = |opcode, does: &dyn Fn(u32) -> Option<(usize, u32)>| {
            Some(Lanewise::unary(available(self.features, opcode)?, picks.length, matched(picks, inputs, does)?[0]))
        };
        let broadcast = |size: Size| unary(opcodes::broadcast(size), &|byte| Some((0, byte % size.bytes())));
        let extend = |narrow: Size, wide: Size| {
            let (from, to) = (narrow.bytes(), wide.bytes());
            unary(opcodes::extension(false, narrow, wide), &|byte| {
                (byte % to < from).then(|| (0, byte / to * from + byte % to))
            })
        };
        SIZES.into_iter().find_map(|size| {
            broadcast(size)
                .or_else(|| SIZES.into_iter().filter(|&wide| wide > size).find_map(|wide| extend(size, wide)))
        })
    }

    /// An immediate moves lanes from one block to another.
    fn across_blocks(&self, picks: &Picks, inputs: [Input; 2]) -> Option<Lanewise> {
        let length = picks.length;
        let quad = |byte: u32| picks.lane_at(byte, 8);
        let block = |byte: u32| picks.lane_at(byte, BLOCK);
        match length {
            Length::Xmm => return None,
            Length::Ymm => {
                if let Some([a, _]) = matched(picks, inputs, &|byte| Some((0, 8 * quad(byte) + byte % 8))) {
                    return Some(
                        Lanewise::unary(VPERMQ_IMMEDIATE, length, a).immediate(fields(4, 2, |lane| quad(8 * lane))),
                    );
                }
                if let Some([a, b]) =
                    matched(picks, inputs, &|byte| Some(((byte / BLOCK) as usize, BLOCK * block(byte) + byte % BLOCK)))
                {
                    return Some(
                        Lanewise::binary(VPERM2F128, length, a, b).immediate(block(0) | (2 + block(BLOCK)) << 4),
                    );
                }
            }
            Length::Zmm => {
                if let Some([a, b]) =
                    matched(picks, inputs, &|byte| Some(((byte / 32) as usize, BLOCK * block(byte) + byte % BLOCK)))
                {
                    return Some(
                        Lanewise::binary(VSHUFI32X4, length, a, b).immediate(fields(4, 2, |lane| block(BLOCK * lane))),
                    );
                }
            }
        }
        let (opcode, bytes) = (available(self.features, VALIGND)?, length.bytes());
        let (byte, pick) = picks.iter().find(|&(_, pick)| is_byte(pick))?;
        let distance = Some((u32::from(pick % SECOND) + bytes - byte) % bytes).filter(|distance| distance % 4 == 0)?;
        let [low, high] =
            matched(picks, inputs, &|byte| Some((((byte + distance) / bytes) as usize, (byte + distance) % bytes)))?;
        Some(Lanewise::binary(opcode, length, high, low).immediate(distance / 4))
    }

    /// `pshufb` gives zero where the top bit of the index is set.
    fn by_byte_table(&self, picks: &Picks, inputs: [Input; 2]) -> Option<Lanewise> {
        let (opcode, source) =
            (available(self.features, PSHUFB)?, picks.only_source().filter(|_| picks.is_within_blocks())?);
        let index = |pick: u8| if is_byte(pick) { pick % BLOCK as u8 } else { 0x80 };
        Some(Lanewise::binary(
            opcode,
            picks.length,
            inputs[source],
            Input::from_fn(|byte| index(picks.at(byte as u32))),
        ))
    }

    fn by_lane_table(&self, picks: &Picks, inputs: [Input; 2]) -> Option<Lanewise> {
        let (length, has_masks, source) = (picks.length, self.features.has_avx512(), picks.only_source());
        if !self.features.has(Feature::Avx2) || (picks.has_zeros() && !has_masks) {
            return None;
        }
        let (size, lanes) = if has_masks { picks.widest_lanes() } else { (Size::Long, picks.lanes(4)?) };
        let index = |pick: u8| match pick {
            ZERO | ANY => 0,
            _ => {
                pick % SECOND / size.bytes() as u8
                    + if source.is_none() { source_of(pick) * lanes.len() as u8 } else { 0 }
            }
        };
        let table = Input::from_fn(|byte| {
            let (lane, within) = (byte / size.bytes() as usize, byte % size.bytes() as usize);
            lanes.get(lane).filter(|_| within == 0).map_or(0, |&pick| index(pick))
        });
        let step = match source.filter(|_| length != Length::Xmm) {
            Some(source) => {
                Lanewise::binary(opcodes::permutation(self.features, size, length)?, length, table, inputs[source])
            }
            None => {
                let opcode = available(self.features, [VPERMT2B, VPERMT2W, VPERMT2D, VPERMT2Q][size as usize])?;
                Lanewise::ternary(opcode, length, [inputs[source.unwrap_or(0)], table, inputs[1]])
            }
        };
        Some(if picks.has_zeros() { step.zeroed(Mask::Bits(lanes_where(&lanes, |pick| pick != ZERO))) } else { step })
    }
}
