//! Keeps the code that drops and clones a large value in one place.
//!
//! rustc copies a type's drop code, with that of all its parts, into each unit of compilation that might drop one.
//! For a module, that would be some 10 KB in each of seven units.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// A value that is dropped and cloned by a call. Its default must own no memory, since that is never dropped.
#[derive(Default)]
pub(crate) struct Outlined<T: Default>(ManuallyDrop<T>);

impl<T: Default> Drop for Outlined<T> {
    #[inline(never)]
    fn drop(&mut self) {
        drop(std::mem::take(&mut *self.0));
    }
}

impl<T: Default + Clone> Clone for Outlined<T> {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Deref for Outlined<T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Default> DerefMut for Outlined<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
