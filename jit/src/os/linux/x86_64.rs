//! What `aarch64` does, for a processor that needs none of it.

use crate::frames::Entry;

pub(super) fn prepare() {}

/// The C library has a table for the way back from a signal handler.
pub(crate) unsafe fn signal_entry(_: usize) -> Option<Entry> {
    None
}

/// A signal's frame has the handler's return address in it.
pub(super) fn signal_return() -> Option<usize> {
    None
}

pub(super) unsafe fn finish_context(_: *mut std::ffi::c_void) {}

pub(crate) fn plain_address(address: usize) -> usize {
    address
}

pub(crate) fn runs_rewritten_code() -> bool {
    true
}
