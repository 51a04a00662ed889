//! Helpers for the flat tables that the allocators keep everything in.

use std::ops::Range;

/// No index.
pub(crate) const NONE: u32 = u32::MAX;

/// The range of a pair of indices.
#[inline]
pub(crate) fn span((start, end): (u32, u32)) -> Range<usize> {
    start as usize..end as usize
}

/// Makes `table` hold `length` copies of `value`.
#[inline]
pub(crate) fn refill<T: Clone>(table: &mut Vec<T>, length: usize, value: T) {
    table.clear();
    table.resize(length, value);
}
