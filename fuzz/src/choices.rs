//! The source of every decision that a generator makes: a fuzzer's bytes, or bytes expanded from a seed.
//!
//! Once the bytes run out every decision is the first alternative, which generators keep for the simplest one.

use arbitrary::Unstructured;

/// Enough bytes for any one program, the same for the same seed.
pub fn bytes_from_seed(seed: u64) -> Vec<u8> {
    // SplitMix64.
    let word = |index: u64| {
        let mut bits = (seed.rotate_left(32) ^ index).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    (0..4096).flat_map(|index| word(index).to_le_bytes()).collect()
}

pub(crate) struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0.int_in_range(low..=high).unwrap_or(low)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.between(0, count as i64 - 1) as usize
    }

    /// True once in this many times.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// An index, as likely as its weight says. The weights must not all be zero.
    pub fn weighted(&mut self, weights: &[usize]) -> usize {
        let mut rest = self.below(weights.iter().sum());
        weights.iter().position(|&weight| rest.checked_sub(weight).map(|left| rest = left).is_none()).unwrap_or(0)
    }

    /// These weights, with some zeroed and some raised, but not the first. Programs that lean on a few features reach
    /// further into each than programs that have a little of all.
    pub fn skewed(&mut self, weights: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut factor = |index: usize| if index == 0 { 1 } else { self.pick(&[1, 1, 1, 0, 0, 0, 5]) };
        weights.into_iter().enumerate().map(|(index, weight)| weight * factor(index)).collect()
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }

    /// An integer of this width, most often one that is at some edge.
    pub fn integer(&mut self, width: u32) -> u128 {
        let (bit, other) = (1u128 << self.below(width as usize), 1u128 << self.below(width as usize));
        let edge = 1u128 << (self.pick(&[7, 8, 15, 16, 31, 32, 63, 64, width - 1, width - 1]) % width);
        let value = match self.below(12) {
            0..=2 => self.between(0, 3) as u128,
            3 => self.between(-4, -1) as u128,
            4 | 5 => self.between(0, 70) as u128,
            6 => bit,
            7 => self.pick(&[bit - 1, !bit, bit.wrapping_neg(), bit + 1, bit.wrapping_sub(other)]),
            8 | 9 => self.pick(&[edge, edge.wrapping_neg()]).wrapping_add(self.pick(&[0, u128::MAX, 1])),
            10 => self.between(-1000, 1000) as u128,
            _ => self.bytes(width.div_ceil(8) as usize).iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
        };
        value & u128::MAX >> (128 - width)
    }

    /// A float, most often one that is at some edge.
    pub fn float(&mut self) -> f64 {
        let magnitude = match self.below(8) {
            0..=2 => self.between(0, 20) as f64 / 2.0,
            3 | 4 => self.between(0, 100_000) as f64 / 7.0,
            5 => {
                2f64.powi(self.pick(&[7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127, 128])) + self.pick(&[0.0, -1.0, -0.5])
            }
            6 => self.pick(&[0.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324, 1e-45, 0.1]),
            _ => 2f64.powi(self.between(-70, 70) as i32),
        };
        if self.one_in(3) { -magnitude } else { magnitude }
    }
}
