//! One reservation of address space, handed out in runs of pages, and the ways to put memory behind a run.

use crate::JitError;
use crate::frames::index::GRANULE;
use crate::os::{self, Mapping};
use region::Protection;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// How many runs are tried before one that is large enough however it is aligned.
const TIGHT_FITS: usize = 8;

pub(super) struct Pages {
    pub reservation: Mapping,
    /// The free runs' sizes by their starts, and the same runs as size and start. No two touch.
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl Pages {
    pub fn reserve(capacity: usize) -> Result<Self, JitError> {
        // It shares no granule with anything else.
        let reservation = os::reserve(capacity.max(1).next_multiple_of(GRANULE), GRANULE)?;
        let Mapping { start, size } = reservation;
        let mut pages = Self { reservation, by_start: BTreeMap::new(), by_size: BTreeSet::new() };
        pages.add_run(start, size);
        Ok(pages)
    }

    /// One of the smallest runs that will do, still inaccessible.
    pub fn take(&mut self, wanted: u64, alignment: usize) -> Result<Range<usize>, JitError> {
        let (page, capacity) = (region::page::size(), self.reservation.size);
        let size = (wanted.min(capacity as u64 + 1) as usize).next_multiple_of(page);
        let fits = |&&(room, run): &&(usize, usize)| run.next_multiple_of(alignment) + size <= run + room;
        let tight = self.by_size.range((size, 0)..).take(TIGHT_FITS).find(fits);
        let found = tight.or_else(|| self.by_size.range((size + alignment.saturating_sub(page), 0)..).next());
        let &(run_size, run) = found.ok_or(JitError::OutOfSpace { wanted, capacity })?;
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
        if !unsafe { os::discard(start..end) } {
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
        self.by_start.range(..=address).next_back().map(|(&start, &size)| (start, size))
    }

    fn add_run(&mut self, start: usize, size: usize) {
        if size > 0 {
            self.by_start.insert(start, size);
            self.by_size.insert((size, start));
        }
    }

    fn remove_run(&mut self, start: usize, size: usize) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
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
