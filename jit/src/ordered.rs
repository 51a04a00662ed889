//! The one ordered map of this crate. Each kind of B-tree adds some 15 KB to a program, so all keys become numbers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Two numbers, of which the first counts for more.
pub(crate) type Key = (u64, u64);

/// A map from pairs of numbers to indices or sizes.
#[derive(Default)]
pub(crate) struct Ordered(BTreeMap<Key, u32>);

impl Ordered {
    pub fn insert(&mut self, key: Key, value: u32) {
        self.0.insert(key, value);
    }

    pub fn remove(&mut self, key: Key) -> Option<u32> {
        self.0.remove(&key)
    }

    pub fn within(&self, keys: RangeInclusive<Key>) -> impl DoubleEndedIterator<Item = (Key, u32)> {
        self.0.range(keys).map(|(&key, &value)| (key, value))
    }

    /// The entry with the least key from this one up.
    pub fn at_least(&self, key: Key) -> Option<(Key, u32)> {
        self.within(key..=(u64::MAX, u64::MAX)).next()
    }

    /// The entry with the greatest key up to this one.
    pub fn at_most(&self, key: Key) -> Option<(Key, u32)> {
        self.within((0, 0)..=key).next_back()
    }
}
