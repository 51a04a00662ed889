//! Keeps the code that drops and clones a large value in one place.
//!
//! rustc copies a type's drop code, with that of all its parts, into each unit of compilation that might drop one.
//! For a module, that would be some 10 KB in each of seven units.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// What becomes of a value that its owner is done with.
pub(crate) trait Release: Default {
    fn release(self) {}
}

/// A value that is released and cloned by a call. Its default must own no memory, since that is never dropped.
#[derive(Default)]
pub(crate) struct Outlined<T: Release>(ManuallyDrop<T>);

impl<T: Release> Outlined<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T: Release> Drop for Outlined<T> {
    #[inline(never)]
    fn drop(&mut self) {
        std::mem::take(&mut *self.0).release();
    }
}

impl<T: Release + Clone> Clone for Outlined<T> {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Release> Deref for Outlined<T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Release> DerefMut for Outlined<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
