//! Executable pages with a second, writable view. No page is ever made executable after it is mapped, so this works
//! where the system forbids that.

use super::memory::{flush_instructions, map};
use crate::JitError;
use crate::os::Mapping;
use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_SHARED, MREMAP_FIXED, MREMAP_MAYMOVE, PROT_EXEC, PROT_READ, PROT_WRITE,
};
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// The writable view of a run of executable pages.
pub(crate) struct Alias {
    view: Mapping,
    /// The number of forks when the memory was made. After another, two processes have it.
    forks: u64,
    has_rested: std::cell::Cell<bool>,
}

impl Alias {
    /// Puts fresh memory behind `pages`, executable there and writable through the result. If it `copies` what is
    /// there now, threads that are running in that notice nothing.
    ///
    /// # Safety
    /// The pages are reserved. They are readable if it copies, or else unused.
    pub unsafe fn new(pages: &Range<usize>, copies: bool) -> Result<Self, JitError> {
        let fill = |view: &Mapping| {
            // SAFETY: the view is new and as large as the pages, which the caller says are readable.
            copies.then(|| unsafe { (view.start as *mut u8).copy_from(pages.start as *const u8, view.size) });
        };
        // SAFETY: as the caller promises.
        let view = unsafe { without_file(pages, fill).map_or_else(|| with_file(pages, fill), Ok) }?;
        // SAFETY: the pages are readable now.
        copies.then(|| unsafe { flush_instructions(pages.clone()) });
        Ok(Self { view, forks: crate::lock::forks(), has_rested: false.into() })
    }

    pub fn start(&self) -> usize {
        self.view.start
    }

    /// Takes the pages out of this view until it is next written, so that they count once in the resident size.
    /// Only the first call does, or reusing a full chunk's slot would cost another system call each time.
    pub fn rest(&self) {
        if !self.has_rested.replace(true) {
            // SAFETY: the mapping is ours, and shared memory keeps its contents.
            unsafe { libc::madvise(self.view.start as *mut c_void, self.view.size, libc::MADV_DONTNEED) };
        }
    }

    /// Whether another process may have the same memory.
    pub fn is_shared(&self) -> bool {
        self.forks != crate::lock::forks()
    }
}

/// Uses anonymous shared memory, which needs no descriptor and is under no limit on the size of files.
unsafe fn without_file(pages: &Range<usize>, fill: impl Fn(&Mapping)) -> Option<Mapping> {
    let size = pages.len();
    let made = |start: *mut c_void| (start != MAP_FAILED).then(|| Mapping { start: start as usize, size });
    // SAFETY: both mappings are at new addresses, until the first moves over pages that the caller gives up.
    unsafe {
        let code =
            made(libc::mmap(std::ptr::null_mut(), size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS, -1, 0))?;
        // An old size of zero asks for a second mapping of the same memory.
        let view = made(libc::mremap(code.start as *mut c_void, 0, size, MREMAP_MAYMOVE))?;
        (libc::mprotect(view.start as *mut c_void, size, PROT_READ | PROT_WRITE) == 0).then_some(())?;
        fill(&view);
        let moved = libc::mremap(code.start as *mut c_void, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start);
        (moved != MAP_FAILED).then(|| std::mem::forget(code))?;
        Some(view)
    }
}

/// Uses a memfd, for valgrind, emulators and the security policies that refuse the other way.
unsafe fn with_file(pages: &Range<usize>, fill: impl Fn(&Mapping)) -> Result<Mapping, JitError> {
    let size = pages.len();
    let action = || format!("make {size} bytes of shared memory");
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Going past the limit would raise `SIGXFSZ`.
    if limit.rlim_cur < size as u64 {
        return Err(JitError::System { action: action(), cause: std::io::Error::from_raw_os_error(libc::EFBIG) });
    }
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    let file = unsafe {
        let descriptor = libc::memfd_create(c"luffer".as_ptr(), libc::MFD_CLOEXEC);
        let file = (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor));
        file.filter(|_| libc::ftruncate(descriptor, size as libc::off_t) == 0)
    };
    let file = file.ok_or_else(|| JitError::last_system_call(action))?;
    // SAFETY: the first mapping is at a new address. The second replaces pages that the caller gives up.
    unsafe {
        let start = map(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.as_raw_fd(), "writable memory")?;
        let view = Mapping { start, size };
        fill(&view);
        map(pages.start, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, file.as_raw_fd(), "executable memory")?;
        Ok(view)
    }
}
