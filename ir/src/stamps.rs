//! Tells one module's handles from another's, within their 32 bits.
//!
//! A handle's index takes its low bits, and only as many as it needs. The top five bits say how many of the other 27
//! that leaves, and those hold a stamp. Handles of one width and one module share a stamp, which comes from a counter
//! for that width. So a stamp is not used again until the process has made some hundred million handles of its kind.
//!
//! A handle that is made from a bare index has no stamp, and is taken on trust.

use std::sync::atomic::{AtomicU32, Ordering};

const WIDTH: u32 = 27;
/// One more than the highest index.
pub(crate) const LIMIT: u32 = 1 << WIDTH;

/// The index in a handle's bits.
#[inline]
pub(crate) const fn index(bits: u32) -> usize {
    (bits & (LIMIT - 1) >> (bits >> WIDTH)) as usize
}

/// Whether a handle's bits are more than an index.
#[inline]
pub(crate) const fn is_stamped(bits: u32) -> bool {
    bits >= LIMIT
}

/// The next stamp for each width.
pub(crate) struct Counters([AtomicU32; WIDTH as usize + 1]);

impl Counters {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; WIDTH as usize + 1])
    }
}

/// The bits of each handle that one table has given out.
#[derive(Debug, Default)]
pub(crate) struct Stamps {
    handles: Vec<u32>,
    /// The last handle was made by another table, which may go on with its stamp.
    is_inherited: bool,
}

/// A clone accepts the handles so far. Neither accepts those that the other makes afterwards.
impl Clone for Stamps {
    fn clone(&self) -> Self {
        Self { handles: self.handles.clone(), is_inherited: true }
    }
}

impl Stamps {
    /// The bits of the next handle.
    pub fn add(&mut self, counters: &Counters) -> u32 {
        assert!(self.handles.len() < LIMIT as usize, "a module has more than {LIMIT} handles of one kind");
        let index = self.handles.len() as u32;
        let (width, is_inherited) = (u32::BITS - index.leading_zeros(), std::mem::take(&mut self.is_inherited));
        let bits = match self.handles.last() {
            Some(last) if !is_inherited && !index.is_power_of_two() => last + 1,
            _ => {
                let stamp = counters.0[width as usize].fetch_add(1, Ordering::Relaxed);
                ((WIDTH - width) << WIDTH) | ((stamp << width) % LIMIT) | index
            }
        };
        self.handles.push(bits);
        bits
    }

    /// The bits of the handle with this index.
    #[inline]
    pub fn get(&self, index: usize) -> u32 {
        self.handles[index]
    }

    /// Whether a handle is one of these, or the bare index of one.
    #[inline]
    pub fn accepts(&self, bits: u32) -> bool {
        self.handles.get(index(bits)).is_some_and(|&own| own == bits || !is_stamped(bits))
    }
}
