//! Tunes glibc's allocator for a process that grows quickly and ends soon.
//!
//! By default each large vector is a mapping of its own, given back when freed, and every page of every one is a
//! fault: 13,000 of them for SQLite. One heap that never shrinks, on huge pages, takes a few hundred. Even
//! a small file is quicker so: clearing one huge page costs what 60 faults do.
//!
//! A ready-made allocator is no substitute. For a file of zlib, mimalloc clears 10 MB more than this heap does, and the
//! whole compile takes a tenth longer.

#![expect(unsafe_code, reason = "the allocator's settings are C functions")]

use std::alloc::{GlobalAlloc, Layout, System};

/// The most that glibc lets come from the heap in one block.
const LARGEST_BLOCK: i32 = 32 << 20;
/// How far the heap grows at a time. Only what is touched takes memory.
const STEP: i32 = 128 << 20;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// More than the heap has to spare at the start.
const FIRST_GROWTH: usize = 256 << 10;

/// Call this early, and not in a process that will run the user's program.
pub fn tune() {
    // SAFETY: the calls change no memory's content. One block is freed once and the other never, and the advice covers
    // only pages below the program break; if it is refused, nothing happens.
    unsafe {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        if limit.rlim_cur < 16 * STEP as u64 {
            return;
        }
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_BLOCK);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_TOP_PAD, STEP);
        let start = (libc::sbrk(0) as usize + 2 * FIRST_GROWTH).next_multiple_of(HUGE_PAGE);
        let top = std::hint::black_box(libc::malloc(FIRST_GROWTH));
        let gap = start.wrapping_sub(top as usize);
        libc::free(top);
        let length = (libc::sbrk(0) as usize).saturating_sub(start);
        if libc::madvise(start as *mut _, length, libc::MADV_HUGEPAGE) == 0 && gap < 2 * HUGE_PAGE {
            // This block is never touched. It makes the next ones come from the first huge page.
            std::hint::black_box(libc::malloc(gap));
        }
    }
}

/// The system's allocator, with large blocks on huge pages wherever they lie. `tune` reaches only the heap's first
/// step, and a very large function outgrows that.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= HUGE_PAGE && !block.is_null() {
        let offset = block as usize % PAGE;
        // SAFETY: the advice changes no memory's content, and covers only the pages that the block lies on.
        unsafe { libc::madvise(block.wrapping_sub(offset).cast(), offset + size, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: each method passes its arguments to `System`, and returns that result.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract, and the block came from `System`.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract, and the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
