//! The bits of a value of any type, up to the widest vector.

use crate::Type;

/// A value's bytes as they would lie in memory, followed by zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits([u8; Bits::BYTES]);

impl Bits {
    /// The size of the widest value.
    pub const BYTES: usize = 64;
    /// All zeros.
    pub const ZERO: Bits = Bits([0; Self::BYTES]);

    /// These bytes, of which there are at most [`Bits::BYTES`].
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut bits = Self::ZERO;
        bits.0[..bytes.len()].copy_from_slice(bytes);
        bits
    }

    /// A `ty` whose first lanes are these, each cut to the lane's width. The rest are zero.
    pub fn from_lanes(ty: Type, lanes: impl IntoIterator<Item = u128>) -> Self {
        let mut bits = Self::ZERO;
        (0..ty.lanes()).zip(lanes).for_each(|(index, lane)| bits.set_lane(ty, index, lane));
        bits
    }

    /// A `ty` with `lane` in every lane.
    pub fn splat(ty: Type, lane: u128) -> Self {
        Self::from_lanes(ty, std::iter::repeat(lane))
    }

    /// All the bytes, with the zeros past the value's end.
    pub fn bytes(&self) -> &[u8; Self::BYTES] {
        &self.0
    }

    /// The first 128 bits: the whole of any value but a wider vector.
    pub fn low(&self) -> u128 {
        u128::from_le_bytes(self.0.as_chunks().0[0])
    }

    /// One lane of a `ty`, extended with zeros. A scalar is its own lane 0.
    pub fn lane(&self, ty: Type, index: u32) -> u128 {
        let (size, mut lane) = (ty.lane().bytes() as usize, [0; 16]);
        lane[..size].copy_from_slice(&self.0[index as usize * size..][..size]);
        u128::from_le_bytes(lane)
    }

    /// The lanes of a `ty`, from the first.
    pub fn lanes(&self, ty: Type) -> impl ExactSizeIterator<Item = u128> + Clone + use<> {
        let bits = *self;
        (0..ty.lanes()).map(move |index| bits.lane(ty, index))
    }

    /// Replaces one lane of a `ty`. Bits past the lane's width are dropped.
    pub fn set_lane(&mut self, ty: Type, index: u32, lane: u128) {
        let (size, lane) = (ty.lane().bytes() as usize, (lane & ty.lane().mask()).to_le_bytes());
        self.0[index as usize * size..][..size].copy_from_slice(&lane[..size]);
    }

    /// Whether a lane of a `ty` has its top bit set, which is what makes it true in a mask.
    pub fn is_on(&self, ty: Type, index: u32) -> bool {
        self.lane(ty, index) >> (ty.lane().bits() - 1) != 0
    }

    /// The lane of a `ty`, if all are equal.
    pub fn uniform(&self, ty: Type) -> Option<u128> {
        Some(self.lane(ty, 0)).filter(|&first| self.lanes(ty).all(|lane| lane == first))
    }
}

impl From<u128> for Bits {
    fn from(low: u128) -> Self {
        Self::from_bytes(&low.to_le_bytes())
    }
}
