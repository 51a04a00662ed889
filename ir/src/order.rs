//! Sorting that adds little to a program's size and build time.
//!
//! The standard sorts are compiled anew for every element type and closure, at some 6 KB each. Here a short list is
//! sorted by insertion, and every long one goes through the same two copies of the standard sort.

use std::cmp::Ordering;

/// The longest list for which insertion is the quickest way.
const SHORT: usize = 20;

/// Stable sorts of a slice. Luffer's crates use them in place of the standard ones.
pub trait Order<T> {
    /// Sorts by a key that is cheap to compute.
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K);

    /// Sorts by the elements themselves.
    fn order(&mut self)
    where
        T: Ord + Copy,
    {
        self.order_by(|&item| item);
    }
}

impl<T> Order<T> for [T] {
    #[inline(never)]
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        if self.len() > SHORT {
            let compare = |a: usize, b: usize| key(&self[a]).cmp(&key(&self[b]));
            return sorting_swaps(self.len(), &compare).into_iter().enumerate().for_each(|(a, b)| self.swap(a, b));
        }
        for end in 1..self.len() {
            let mut sorted = &mut self[..=end];
            while let [.., before, last] = sorted
                && key(last) < key(before)
            {
                std::mem::swap(before, last);
                sorted = sorted.split_last_mut().map_or(&mut [], |(_, rest)| rest);
            }
        }
    }
}

/// Sorts numbers, more quickly than [`Order`] if there are many.
#[inline(never)]
pub fn order_words(words: &mut [u64]) {
    words.sort_unstable();
}

/// For each position in turn, the one to swap it with so that the list ends up sorted.
#[inline(never)]
fn sorting_swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..length).all(|index| compare(index - 1, index).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<usize> = (0..length).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    let mut targets = vec![0; length];
    sources.iter().enumerate().for_each(|(target, &source)| targets[source] = target);
    for position in 0..length {
        // The swap moves the element that was here, and its entries follow it.
        let (source, target) = (sources[position], targets[position]);
        (sources[target], targets[source]) = (source, target);
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::Order;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn agrees_with_the_standard_stable_sort(mut list in prop::collection::vec((0..12u8, any::<u8>()), 0..90)) {
            let mut expected = list.clone();
            expected.sort_by_key(|pair| pair.0);
            list.order_by(|pair| pair.0);
            prop_assert_eq!(list, expected);
        }
    }
}
