//! Where each byte of a shuffle's result comes from, and the ways to match that against an instruction.

use crate::encode::{Length, Size};
use crate::select::vector::lanewise::length_of;
use crate::select::vector::opcodes::lane_size;
use luffer_ir::Type;
use smallvec::SmallVec;

/// A pick is a byte's place in its source, plus this for the second source.
pub(super) const SECOND: u8 = 64;
/// The pick of a zero.
pub(crate) const ZERO: u8 = 2 * SECOND;
/// The pick of a byte that may be anything.
pub(super) const ANY: u8 = 3 * SECOND;
/// The bytes within which most instructions shuffle.
pub(super) const BLOCK: u32 = 16;

/// 0 or 1, or 2 for [`ZERO`].
pub(super) fn source_of(pick: u8) -> u8 {
    pick / SECOND
}

pub(super) fn is_byte(pick: u8) -> bool {
    pick < ZERO
}

/// A pick for each byte of a vector.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Picks {
    bytes: [u8; 64],
    /// The length that holds both the sources and the result.
    pub(super) length: Length,
    /// The length of the result. Any more picks are [`ANY`].
    pub(super) wanted: Length,
}

impl Picks {
    pub fn from_fn(from: Length, to: Length, pick: impl Fn(u32) -> u8) -> Picks {
        let bytes = std::array::from_fn(|byte| if (byte as u32) < to.bytes() { pick(byte as u32) } else { ANY });
        Picks { bytes, length: from.max(to), wanted: to }
    }

    /// Picks whole lanes, which count on from the first source into the second.
    pub fn of_lanes(from: Length, to: Length, size: Size, lane: impl Fn(u32) -> u32) -> Picks {
        Picks::from_fn(from, to, |byte| {
            let place = lane(byte / size.bytes()) * size.bytes() + byte % size.bytes();
            (place / from.bytes()) as u8 * SECOND + (place % from.bytes()) as u8
        })
    }

    /// Those of a `shuffle` of two vectors of type `from`. A result of 64 bits is taken twice.
    pub fn of_shuffle(from: Type, lanes: &[u8]) -> Picks {
        let to = Length::holding(lanes.len() as u32 * from.lane().bytes());
        Picks::of_lanes(length_of(from), to, lane_size(from), |lane| lanes[lane as usize % lanes.len()].into())
    }

    /// Each byte's place, and its pick.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, u8)> + Clone {
        (0..self.length.bytes()).map(|byte| (byte, self.at(byte)))
    }

    pub(super) fn at(&self, byte: u32) -> u8 {
        self.bytes[byte as usize]
    }

    /// Other picks of the same length.
    pub(super) fn map(&self, change: impl Fn(u32, u8) -> u8) -> Picks {
        Picks::from_fn(self.length, self.length, |byte| change(byte, self.at(byte)))
    }

    /// The same with each pick of a real byte changed.
    pub(super) fn map_bytes(&self, change: impl Fn(u32, u8) -> u8) -> Picks {
        self.map(|byte, pick| if is_byte(pick) { change(byte, pick) } else { pick })
    }

    /// The first picks, for sources that are no longer than those.
    pub(super) fn shortened(&self, length: Length) -> Picks {
        Picks::from_fn(length, length, |byte| self.at(byte))
    }

    /// The same with `other` for all that comes from one source.
    pub(super) fn replacing(&self, source: u8, other: u8) -> Picks {
        Picks { wanted: self.wanted, ..self.map(|_, pick| if source_of(pick) == source { other } else { pick }) }
    }

    /// The same for two sources that are one.
    pub(super) fn of_one_source(&self) -> Picks {
        Picks { wanted: self.wanted, ..self.map_bytes(|_, pick| pick % SECOND) }
    }

    pub(super) fn uses(&self, source: u8) -> bool {
        self.iter().any(|(_, pick)| source_of(pick) == source)
    }

    pub(super) fn has_zeros(&self) -> bool {
        self.uses(source_of(ZERO))
    }

    /// The source of all real bytes, if there is just one.
    pub(super) fn only_source(&self) -> Option<usize> {
        (self.uses(0) != self.uses(1)).then(|| self.uses(1).into())
    }

    /// The first pick of each lane of this many bytes, if each is a whole lane of a source, or zeros, or anything.
    pub(super) fn lanes(&self, size: u32) -> Option<SmallVec<[u8; 64]>> {
        let lanes = self.bytes[..self.length.bytes() as usize].chunks(size as usize).map(|lane| {
            let mut starts = (0..).zip(lane).filter(|&(_, &pick)| pick != ANY).map(|(within, &pick)| match pick {
                ZERO => Some(ZERO),
                _ => (pick % size as u8 == within).then(|| pick - within),
            });
            let first = starts.next().unwrap_or(Some(ANY));
            first.filter(|_| starts.all(|start| start == first))
        });
        lanes.collect()
    }

    /// The widest lanes that stay whole.
    pub(super) fn widest_lanes(&self) -> (Size, SmallVec<[u8; 64]>) {
        let mut sizes = [Size::Quad, Size::Long, Size::Word, Size::Byte].into_iter();
        sizes.find_map(|size| Some((size, self.lanes(size.bytes())?))).expect("bytes stay whole")
    }

    /// Whether every byte stays within its block.
    pub(super) fn is_within_blocks(&self) -> bool {
        self.iter().all(|(byte, pick)| !is_byte(pick) || u32::from(pick % SECOND) / BLOCK == byte / BLOCK)
    }

    /// The picks of one block, if all blocks pick alike from their own.
    pub(super) fn of_every_block(&self) -> Option<Picks> {
        let mut block = Picks::from_fn(Length::Xmm, Length::Xmm, |_| ANY);
        for (byte, pick) in self.iter().filter(|&(_, pick)| pick != ANY) {
            let (known, pick) = (&mut block.bytes[(byte % BLOCK) as usize], pick & (ANY | (BLOCK as u8 - 1)));
            if *known != ANY && *known != pick {
                return None;
            }
            *known = pick;
        }
        self.is_within_blocks().then_some(block)
    }

    /// Whether an instruction gives these picks, and if so from which sources, of which zeros may be one. `does` says
    /// which of its two inputs each byte comes from, and from where in that, or that it is cleared.
    pub(super) fn fits(&self, does: &dyn Fn(u32) -> Option<(usize, u32)>) -> Option<[u8; 2]> {
        let mut sources = [None; 2];
        for (byte, pick) in self.iter().filter(|&(_, pick)| pick != ANY) {
            let holds = match does(byte) {
                None => pick == ZERO,
                Some((input, place)) => {
                    (pick == ZERO || u32::from(pick % SECOND) == place)
                        && *sources[input].get_or_insert(source_of(pick)) == source_of(pick)
                }
            };
            if !holds {
                return None;
            }
        }
        let either = sources[0].or(sources[1]).unwrap_or(source_of(ZERO));
        Some(sources.map(|source| source.unwrap_or(either)))
    }

    /// Where in its source the lane of `size` bytes that holds a byte starts, in lanes. Any is taken to be in place.
    pub(super) fn lane_at(&self, byte: u32, size: u32) -> u32 {
        let picked = (byte - byte % size..).take(size as usize).map(|byte| self.at(byte)).find(|&pick| is_byte(pick));
        picked.map_or(byte, |pick| (pick % SECOND).into()) / size
    }
}
