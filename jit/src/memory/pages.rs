//! One reservation of address space, handed out in runs of pages, and the ways to put memory behind a run.

use crate::JitError;
use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_NONE, PROT_READ,
    PROT_WRITE,
};
use luffer_ir::OrderedMap;
use region::Protection;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

const RESERVED: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

pub(super) struct Pages {
    pub range: Range<usize>,
    /// The free runs' sizes by their starts, and the same runs by size and start. No two touch.
    by_start: OrderedMap,
    by_size: OrderedMap,
}

impl Pages {
    pub fn reserve(capacity: usize) -> Result<Self, JitError> {
        let size = capacity.max(1).next_multiple_of(region::page::size());
        // SAFETY: the kernel picks an address that nothing uses.
        let start = unsafe { map(0, size, PROT_NONE, RESERVED, -1, "address space") }?;
        let mut pages =
            Self { range: start..start + size, by_start: OrderedMap::default(), by_size: OrderedMap::default() };
        pages.add_run(start, size);
        Ok(pages)
    }

    /// The smallest run that will do, still inaccessible.
    pub fn take(&mut self, wanted: u64, alignment: usize) -> Result<Range<usize>, JitError> {
        let (page, capacity) = (region::page::size(), self.range.len());
        let size = (wanted.min(capacity as u64 + 1) as usize).next_multiple_of(page);
        let found = self.by_size.at_least(((size + alignment.saturating_sub(page)) as u64, 0));
        let ((run_size, run), _) = found.ok_or(JitError::OutOfSpace { wanted, capacity })?;
        let (run_size, run) = (run_size as usize, run as usize);
        let start = run.next_multiple_of(alignment);
        self.remove_run(run, run_size);
        self.add_run(run, start - run);
        self.add_run(start + size, run + run_size - start - size);
        Ok(start..start + size)
    }

    /// Returns a run's memory to the system.
    ///
    /// # Safety
    /// The run came from [`Pages::take`], and nothing uses it.
    pub unsafe fn give_back(&mut self, Range { mut start, mut end }: Range<usize>) {
        // SAFETY: the run is ours, and unused. If this fails, it keeps its contents, so it is never used again.
        if unsafe { map(start, end - start, PROT_NONE, RESERVED | MAP_FIXED, -1, "address space") }.is_err() {
            return;
        }
        if let Some((before, size)) = self.last_run_from(start).filter(|&(at, size)| at + size == start) {
            self.remove_run(before, size);
            start = before;
        }
        if let Some((_, size)) = self.last_run_from(end).filter(|&(at, _)| at == end) {
            self.remove_run(end, size);
            end += size;
        }
        self.add_run(start, end - start);
    }

    /// The start and size of the last free run that starts at or before an address.
    fn last_run_from(&self, address: usize) -> Option<(usize, usize)> {
        self.by_start.at_most((address as u64, 0)).map(|((start, _), size)| (start as usize, size as usize))
    }

    fn add_run(&mut self, start: usize, size: usize) {
        if size > 0 {
            self.by_start.insert((start as u64, 0), size as u32);
            self.by_size.insert((size as u64, start as u64), 0);
        }
    }

    fn remove_run(&mut self, start: usize, size: usize) {
        self.by_start.remove((start as u64, 0));
        self.by_size.remove((size as u64, start as u64));
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and the engine that used it is gone.
        unsafe { libc::munmap(self.range.start as *mut c_void, self.range.len()) };
    }
}

/// Changes what may be done with private pages.
///
/// # Safety
/// They came from [`Pages::take`], and nothing relies on their old protection.
pub(super) unsafe fn protect(pages: Range<usize>, protection: Protection) -> Result<(), JitError> {
    if pages.is_empty() {
        return Ok(());
    }
    // SAFETY: as the caller promises.
    unsafe { region::protect(pages.start as *const u8, pages.len(), protection) }.map_err(|error| JitError::System {
        action: format!("map {} bytes as {protection}", pages.len()),
        cause: std::io::Error::other(error),
    })
}

/// The writable view of a run of executable pages.
pub(super) struct Alias {
    pub start: usize,
    size: usize,
    /// The number of forks when the memory was made. After another, two processes have it.
    forks: u64,
    has_rested: std::cell::Cell<bool>,
}

impl Alias {
    /// Puts fresh memory behind `pages`, executable there and writable through the result. If it replaces `old`, it has
    /// the same contents, so threads that are running in it notice nothing.
    ///
    /// # Safety
    /// The pages came from [`Pages::take`], and are unused unless `old` is their alias.
    pub unsafe fn new(pages: &Range<usize>, old: Option<&Alias>) -> Result<Self, JitError> {
        let size = pages.len();
        // SAFETY: the name is a C string, and a new descriptor has no other owner.
        let file = unsafe {
            let descriptor = libc::memfd_create(c"luffer".as_ptr(), libc::MFD_CLOEXEC);
            let file = (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor));
            file.filter(|_| libc::ftruncate(descriptor, size as libc::off_t) == 0)
        };
        let file = file.ok_or_else(|| JitError::last_system_call(|| format!("make {size} bytes of shared memory")))?;
        // SAFETY: the first mapping is at a new address and as large as `old`. The second replaces pages of ours.
        unsafe {
            let start = map(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.as_raw_fd(), "writable memory")?;
            let alias = Self { start, size, forks: crate::lock::forks(), has_rested: false.into() };
            if let Some(old) = old {
                std::ptr::copy_nonoverlapping(old.start as *const u8, start as *mut u8, size);
            }
            map(
                pages.start,
                size,
                PROT_READ | PROT_EXEC,
                MAP_SHARED | MAP_FIXED,
                file.as_raw_fd(),
                "executable memory",
            )?;
            Ok(alias)
        }
    }

    /// Takes the pages out of this view until it is next written, so that they count once in the resident size.
    /// Only the first call does, or reusing a full chunk's slot would cost a system call each time.
    pub fn rest(&self) {
        if !self.has_rested.replace(true) {
            // SAFETY: the mapping is ours, and shared memory keeps its contents.
            unsafe { libc::madvise(self.start as *mut c_void, self.size, libc::MADV_DONTNEED) };
        }
    }

    /// Whether another process may have the same memory.
    pub fn is_shared(&self) -> bool {
        self.forks != crate::lock::forks()
    }
}

impl Drop for Alias {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and is borrowed only while a block is written.
        unsafe { libc::munmap(self.start as *mut c_void, self.size) };
    }
}

/// # Safety
/// With `MAP_FIXED`, what is at the address may be replaced.
unsafe fn map(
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
