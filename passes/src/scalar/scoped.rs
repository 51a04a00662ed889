//! A hash table for a walk down the dominator tree: leaving a subtree forgets what was added in it.

const NONE: u32 = u32::MAX;

struct Entry<T> {
    item: T,
    bucket: u32,
    older: u32,
}

/// Items chained by hash, newest first. It never grows its buckets, and is empty again once truncated to zero.
pub(super) struct ScopedTable<T> {
    buckets: Vec<u32>,
    shift: u32,
    entries: Vec<Entry<T>>,
}

impl<T> Default for ScopedTable<T> {
    fn default() -> Self {
        Self { buckets: Vec::new(), shift: 0, entries: Vec::new() }
    }
}

impl<T> ScopedTable<T> {
    /// Empties the table, and sizes it for about this many items.
    pub(super) fn reset(&mut self, expected: usize) {
        self.truncate(0);
        let count = expected.max(16).next_power_of_two();
        self.buckets.resize(self.buckets.len().max(count), NONE);
        self.shift = 64 - count.trailing_zeros();
    }

    #[inline]
    fn bucket(&self, key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize
    }

    /// The newest item with this key that `matches` accepts.
    #[inline]
    pub(super) fn find(&self, key: u64, matches: impl Fn(&T) -> bool) -> Option<&T> {
        let mut index = self.buckets[self.bucket(key)];
        // The limit keeps a bucket that one key has filled from making lookups of others slow.
        for _ in 0..16 {
            let entry = self.entries.get(index as usize)?;
            if matches(&entry.item) {
                return Some(&entry.item);
            }
            index = entry.older;
        }
        None
    }

    #[inline]
    pub(super) fn insert(&mut self, key: u64, item: T) {
        let bucket = self.bucket(key);
        let older = std::mem::replace(&mut self.buckets[bucket], self.entries.len() as u32);
        self.entries.push(Entry { item, bucket: bucket as u32, older });
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Forgets all but the first `length` items.
    #[inline]
    pub(super) fn truncate(&mut self, length: usize) {
        for entry in self.entries.drain(length..).rev() {
            self.buckets[entry.bucket as usize] = entry.older;
        }
    }
}
