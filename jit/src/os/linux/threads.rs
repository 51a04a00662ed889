//! Threads: their keys, stacks and `errno`, and how they begin.

use crate::os::Mapping;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ops::Range;

/// `pthread_exit` unwinds through it.
type StartRoutine = extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// A key that holds a value for each thread until the thread's last round of destructors.
#[derive(Clone, Copy)]
pub(crate) struct ExitKey(libc::pthread_key_t);

impl ExitKey {
    /// POSIX runs keys' destructors at least this many times over.
    pub const ROUNDS: u8 = 4;

    pub fn new(destructor: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: the pointer is to a live key.
        (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(Self(key))
    }

    #[inline]
    pub fn get(self) -> *const c_void {
        // SAFETY: the key exists.
        unsafe { libc::pthread_getspecific(self.0) }
    }

    pub fn set(self, value: *const c_void) {
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(self.0, value) };
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ThreadId(libc::pthread_t);

impl ThreadId {
    pub fn current() -> Self {
        // SAFETY: it cannot fail.
        Self(unsafe { libc::pthread_self() })
    }

    /// The addresses of a thread's stack.
    ///
    /// # Safety
    /// The thread has not ended.
    pub unsafe fn stack(self) -> Option<Range<usize>> {
        // SAFETY: the attributes are used only once they are filled.
        unsafe {
            let (mut attributes, mut start, mut size) = zeroed();
            (libc::pthread_getattr_np(self.0, &mut attributes) == 0).then_some(())?;
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
            Some(start as usize..start as usize + size)
        }
    }
}

pub(crate) fn run_on_stack(stack: &Mapping, mut work: &mut dyn FnMut()) {
    type Start = extern "C" fn(&mut &mut dyn FnMut());
    extern "C" fn start(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: neither context moves, nothing else uses the stack, and glibc passes a pointer whole on a 64-bit target.
    unsafe {
        // A context takes up to 4.5 KiB of what little stack is left, so it is made in place.
        let mut contexts = std::mem::MaybeUninit::<[libc::ucontext_t; 2]>::uninit();
        contexts.as_mut_ptr().write_bytes(0, 1);
        let [here, there] = contexts.assume_init_mut();
        libc::getcontext(there);
        (there.uc_stack.ss_sp, there.uc_stack.ss_size) = (stack.start as *mut _, stack.size);
        there.uc_link = &raw mut *here;
        libc::makecontext(there, std::mem::transmute::<Start, extern "C" fn()>(start), 1, &raw mut work);
        libc::swapcontext(there.uc_link, there);
    }
}

pub fn on_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are plain functions, which glibc forgets if this library is unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

pub fn errno() -> c_int {
    // SAFETY: the address is this thread's `errno`.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: the address is this thread's `errno`.
    unsafe { *libc::__errno_location() = value };
}

/// Stands in for `pthread_create`.
pub(super) unsafe extern "C" fn create(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: StartRoutine,
    argument: *mut c_void,
) -> c_int {
    extern "C-unwind" fn begin(start: *mut c_void) -> *mut c_void {
        // SAFETY: `create` gave up the box.
        let (routine, argument) = *unsafe { Box::from_raw(start.cast::<(StartRoutine, *mut c_void)>()) };
        crate::thread::pin_for_life();
        routine(argument)
    }
    let start = Box::into_raw(Box::new((routine, argument)));
    // SAFETY: the caller meant to call this. If no thread starts, the box is still ours.
    unsafe {
        let begin = std::mem::transmute::<StartRoutine, extern "C" fn(*mut c_void) -> *mut c_void>(begin);
        let error = libc::pthread_create(thread, attributes, begin, start.cast());
        if error != 0 {
            drop(Box::from_raw(start));
        }
        error
    }
}
