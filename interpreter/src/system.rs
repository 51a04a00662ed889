//! What the interpreter needs of the C library that it shares with the program.

use std::ffi::c_void;

pub(crate) use own::{SIGNAL_MASK_SIZE, allocate, free, restore_signal_mask, save_signal_mask};

/// Runs the interpreter's own work without changing the `errno` that the program sees.
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    let (saved, result) = (errno::errno(), work());
    errno::set_errno(saved);
    result
}

#[cfg(unix)]
mod own {
    use super::c_void;

    pub const SIGNAL_MASK_SIZE: usize = size_of::<libc::sigset_t>();

    /// A block that is filled with one byte and that libc may free, or null.
    pub fn allocate(size: usize, alignment: usize, fill: u8) -> *mut c_void {
        /// Filling a block this large would commit memory that the program may never touch; `calloc` leaves it alone.
        const HUGE: usize = 1 << 20;
        let mut block = std::ptr::null_mut();
        // SAFETY: both calls take any size and alignment, and only a block that they gave is filled.
        unsafe {
            if alignment <= 16 && size >= HUGE {
                block = libc::calloc(size, 1);
            } else if libc::posix_memalign(&mut block, alignment.max(16), size) == 0 {
                block.write_bytes(fill, size);
            }
        }
        block
    }

    pub use libc::free;

    pub fn save_signal_mask(mask: &mut [u8]) {
        assert_eq!(mask.len(), SIGNAL_MASK_SIZE);
        // SAFETY: `mask` has room for a set, and no new one is given.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, std::ptr::null(), mask.as_mut_ptr().cast()) };
    }

    pub fn restore_signal_mask(mask: &[u8]) {
        assert_eq!(mask.len(), SIGNAL_MASK_SIZE);
        // SAFETY: `mask` has the size of a set, and any bits are one.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask.as_ptr().cast(), std::ptr::null_mut()) };
    }
}

/// Windows has no signal masks, and its `free` does not take an aligned block.
#[cfg(windows)]
mod own {
    use super::c_void;

    pub const SIGNAL_MASK_SIZE: usize = 0;

    /// A block that is filled with one byte, or null.
    pub fn allocate(size: usize, alignment: usize, fill: u8) -> *mut c_void {
        // SAFETY: the alignment is a power of two, and only a block that the call gave is filled.
        unsafe {
            let block = libc::aligned_malloc(size, alignment.max(16));
            if !block.is_null() {
                block.write_bytes(fill, size);
            }
            block
        }
    }

    pub use libc::aligned_free as free;

    pub fn save_signal_mask(_: &mut [u8]) {}

    pub fn restore_signal_mask(_: &[u8]) {}
}
