//! Threads' stacks: where they are, and a spare one for work that a call of generated code did not ask for.

use crate::lock::Lock;
use crate::memory::Mapping;
use std::mem::zeroed;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// As much as a main thread has, since the compiler may be given anything.
pub(crate) const COMPILER_STACK: usize = 8 << 20;
/// With this much left, a thread compiles on its own stack, where a conservative collector expects to find it.
const ENOUGH: usize = 1 << 20;

static SPARE: Lock<Option<Mapping>> = Lock::new(None);

/// The addresses of a thread's stack.
///
/// # Safety
/// The thread has not ended.
pub(crate) unsafe fn bounds(thread: libc::pthread_t) -> Option<Range<usize>> {
    // SAFETY: the attributes are used only once they are filled.
    unsafe {
        let (mut attributes, mut start, mut size) = zeroed();
        (libc::pthread_getattr_np(thread, &mut attributes) == 0).then_some(())?;
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start as usize..start as usize + size)
    }
}

/// Runs `work` with room for the compiler, however little the caller has.
pub(crate) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    let here = &raw const work as usize;
    // SAFETY: this thread is running.
    let find = || unsafe { bounds(libc::pthread_self()) }.unwrap_or_default();
    let own = crate::thread::with(|thread| thread.stack.get_or_init(find).clone());
    if (own.start + ENOUGH..own.end).contains(&here) {
        return work();
    }
    let spare = SPARE.lock().take();
    let Some(stack) = spare.or_else(|| Mapping::stack(COMPILER_STACK)) else { return work() };
    let (mut work, mut outcome) = (Some(work), None);
    run_on(&stack, &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work))));
    *SPARE.lock() = Some(stack);
    outcome.expect("the work has run").unwrap_or_else(|panic| resume_unwind(panic))
}

fn run_on(stack: &Mapping, mut work: &mut dyn FnMut()) {
    type Start = extern "C" fn(&mut &mut dyn FnMut());
    extern "C" fn start(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: neither context moves, nothing else uses the stack, and glibc passes a pointer whole on a 64-bit target.
    unsafe {
        let (mut here, mut there): (libc::ucontext_t, libc::ucontext_t) = zeroed();
        libc::getcontext(&mut there);
        (there.uc_stack.ss_sp, there.uc_stack.ss_size) = (stack.start as *mut _, stack.size);
        there.uc_link = &raw mut here;
        libc::makecontext(&mut there, std::mem::transmute::<Start, extern "C" fn()>(start), 1, &raw mut work);
        libc::swapcontext(&raw mut here, &there);
    }
}
