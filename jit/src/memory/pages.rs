//! One reservation of address space, handed out in runs of pages, and the ways to put memory behind a run.

use crate::JitError;
use crate::frames::index::GRANULE;
use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
use luffer_ir::{OrderedKey, OrderedMap};
use region::Protection;
use std::ffi::{c_int, c_void};
use std::ops::Range;

const RESERVED: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
/// How many runs are tried before one that is large enough however it is aligned.
const TIGHT_FITS: usize = 8;

pub(super) struct Pages {
    pub range: Range<usize>,
    /// The free runs' sizes by their starts, and the same runs by size and start. No two touch.
    by_start: OrderedMap,
    by_size: OrderedMap,
}

impl Pages {
    pub fn reserve(capacity: usize) -> Result<Self, JitError> {
        let size = capacity.max(1).next_multiple_of(GRANULE);
        // SAFETY: the kernel picks an address that nothing uses.
        let wider = unsafe { map(0, size + GRANULE, PROT_NONE, RESERVED, -1, "address space") }?;
        // It shares no granule with anything else.
        let start = (wider + 1).next_multiple_of(GRANULE);
        for excess in [wider..start, start + size..wider + size + GRANULE].into_iter().filter(|it| !it.is_empty()) {
            drop(Mapping { start: excess.start, size: excess.len() });
        }
        let mut pages =
            Self { range: start..start + size, by_start: OrderedMap::default(), by_size: OrderedMap::default() };
        pages.add_run(start, size);
        Ok(pages)
    }

    /// One of the smallest runs that will do, still inaccessible.
    pub fn take(&mut self, wanted: u64, alignment: usize) -> Result<Range<usize>, JitError> {
        let (page, capacity) = (region::page::size(), self.range.len());
        let size = (wanted.min(capacity as u64 + 1) as usize).next_multiple_of(page);
        let fits =
            |&((room, run), _): &(OrderedKey, u32)| run.next_multiple_of(alignment as u64) + size as u64 <= run + room;
        let tight = self.by_size.within((size as u64, 0)..=(u64::MAX, 0)).take(TIGHT_FITS).find(fits);
        let found = tight.or_else(|| self.by_size.at_least(((size + alignment.saturating_sub(page)) as u64, 0)));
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

/// Memory outside any reservation, which is unmapped when this is dropped.
pub(crate) struct Mapping {
    pub start: usize,
    pub size: usize,
}

impl Mapping {
    /// Writable zeros, which take memory only as they are used. It calls nothing but the system.
    pub fn zeros(size: usize) -> Option<Self> {
        // SAFETY: the kernel picks an address that nothing uses.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, PROT_READ | PROT_WRITE, RESERVED, -1, 0) };
        (start != MAP_FAILED).then(|| Self { start: start as usize, size })
    }

    /// The same, with a guard as its first page.
    pub fn stack(size: usize) -> Option<Self> {
        let stack = Self::zeros(size)?;
        // SAFETY: the page is new.
        unsafe { protect(stack.start..stack.start + region::page::size(), Protection::NONE) }.ok()?;
        Some(stack)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its users borrow it.
        unsafe { libc::munmap(self.start as *mut c_void, self.size) };
    }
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
