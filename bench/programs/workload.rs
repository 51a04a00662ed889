//! What the Rust programs share: repeatable random numbers, and a digest of results.

use std::hash::Hasher;

/// A xorshift generator.
pub struct Dice(pub u64);

impl Dice {
    /// A number below `sides`.
    pub fn roll(&mut self, sides: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 32) as usize % sides
    }
}

/// FNV-1a. Unlike the library's hasher, it is the same in every release.
pub struct Digest(u64);

impl Default for Digest {
    fn default() -> Self {
        Self(14695981039346656037)
    }
}

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(1099511628211));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
