//! The ordered map that the crates share. Each kind of B-tree adds some 15 KB to a program, so all keys become numbers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Two numbers, of which the first counts for more.
pub type OrderedKey = (u64, u64);

/// A map from pairs of numbers to indices or sizes.
#[derive(Default)]
pub struct OrderedMap(BTreeMap<OrderedKey, u32>);

impl OrderedMap {
    /// Adds or replaces an entry.
    #[inline(never)]
    pub fn insert(&mut self, key: OrderedKey, value: u32) {
        self.0.insert(key, value);
    }

    /// Removes an entry, and gives its value.
    #[inline(never)]
    pub fn remove(&mut self, key: OrderedKey) -> Option<u32> {
        self.0.remove(&key)
    }

    /// The entries with these keys, in order.
    pub fn within(&self, keys: RangeInclusive<OrderedKey>) -> impl DoubleEndedIterator<Item = (OrderedKey, u32)> {
        self.0.range(keys).map(|(&key, &value)| (key, value))
    }

    /// The entry with the least key from this one up.
    #[inline(never)]
    pub fn at_least(&self, key: OrderedKey) -> Option<(OrderedKey, u32)> {
        self.within(key..=(u64::MAX, u64::MAX)).next()
    }

    /// The entry with the greatest key up to this one.
    #[inline(never)]
    pub fn at_most(&self, key: OrderedKey) -> Option<(OrderedKey, u32)> {
        self.within((0, 0)..=key).next_back()
    }
}
