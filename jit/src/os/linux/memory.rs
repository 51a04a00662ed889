//! Address space, and the caches between written code and the cores that run it.

pub(crate) use super::alias::Alias;

use crate::JitError;
use crate::os::Mapping;
use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
use std::ffi::{c_int, c_void};
use std::ops::Range;

const RESERVED: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

pub fn address_space_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur as usize
}

pub(crate) fn reserve(size: usize, alignment: usize) -> Result<Mapping, JitError> {
    // SAFETY: the kernel picks an address that nothing uses.
    let wider = unsafe { map(0, size + alignment, PROT_NONE, RESERVED, -1, "address space") }?;
    let start = (wider + 1).next_multiple_of(alignment);
    for excess in [wider..start, start + size..wider + size + alignment].into_iter().filter(|it| !it.is_empty()) {
        drop(Mapping { start: excess.start, size: excess.len() });
    }
    Ok(Mapping { start, size })
}

pub unsafe fn discard(pages: Range<usize>) -> bool {
    // SAFETY: the caller gives the pages up.
    unsafe { map(pages.start, pages.len(), PROT_NONE, RESERVED | MAP_FIXED, -1, "address space") }.is_ok()
}

pub fn map_zeros(size: usize) -> Option<usize> {
    // SAFETY: the kernel picks an address that nothing uses.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), size, PROT_READ | PROT_WRITE, RESERVED, -1, 0) };
    (start != MAP_FAILED).then_some(start as usize)
}

pub unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller gives the pages up.
    unsafe { libc::munmap(pages.start as *mut c_void, pages.len()) };
}

pub unsafe fn zero_pages(pages: Range<usize>) -> bool {
    // SAFETY: the caller gives their contents up.
    unsafe { libc::madvise(pages.start as *mut c_void, pages.len(), libc::MADV_DONTNEED) == 0 }
}

pub unsafe fn flush_instructions(code: Range<usize>) {
    unsafe extern "C" {
        /// The compiler's runtime has this for every processor. It is empty where the caches are coherent.
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: the caller gives readable memory.
    unsafe { __clear_cache(code.start, code.end) };
}

pub fn serialize_cores() -> bool {
    // SAFETY: it touches no memory.
    let ask = |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0;
    let serialize = || ask(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
    serialize() || (ask(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) && serialize())
}

/// # Safety
/// With `MAP_FIXED`, what is at the address may be replaced.
pub(super) unsafe fn map(
    at: usize,
    size: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    what: &str,
) -> Result<usize, JitError> {
    // SAFETY: as the caller promises.
    match unsafe { libc::mmap(at as *mut c_void, size, protection, flags, file, 0) } {
        MAP_FAILED => Err(JitError::last_system_call(|| format!("map {size} bytes of {what}"))),
        start => Ok(start as usize),
    }
}
