//! A spare stack, for work that a call of generated code did not ask for.

use crate::lock::Lock;
use crate::os::{self, Mapping, ThreadId};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// As much as a main thread has, since the compiler may be given anything.
pub(crate) const COMPILER_STACK: usize = 8 << 20;
/// With this much left, a thread compiles on its own stack, where a conservative collector expects to find it.
const ENOUGH: usize = 1 << 20;

static SPARE: Lock<Option<Mapping>> = Lock::new(None);

/// Runs `work` with room for the compiler, however little the caller has.
pub(crate) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    let here = &raw const work as usize;
    // SAFETY: this thread is running.
    let find = || unsafe { ThreadId::current().stack() }.unwrap_or_default();
    let own = crate::thread::with(|thread| thread.stack.get_or_init(find).clone());
    if (own.start + ENOUGH..own.end).contains(&here) {
        return work();
    }
    let spare = SPARE.lock().take();
    let Some(stack) = spare.or_else(|| Mapping::stack(COMPILER_STACK)) else { return work() };
    let (mut work, mut outcome) = (Some(work), None);
    os::run_on_stack(&stack, &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work))));
    *SPARE.lock() = Some(stack);
    outcome.expect("the work has run").unwrap_or_else(|panic| resume_unwind(panic))
}
