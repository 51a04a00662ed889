//! The one lock that a program's threads take turns with. A thread lets go of it around every call of the host.

use crate::program::State;
use crate::system::keeping_errno;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

thread_local! {
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread holds or awaits the lock. A callback that finds so is a signal handler, and must wait.
pub(crate) fn is_held() -> bool {
    IS_HELD.get()
}

pub(crate) struct Lock<'a> {
    mutex: &'a Mutex<State>,
    guard: Option<MutexGuard<'a, State>>,
}

impl<'a> Lock<'a> {
    pub fn new(mutex: &'a Mutex<State>) -> Self {
        let mut lock = Self { mutex, guard: None };
        lock.acquire();
        lock
    }

    /// Lets other threads, and callbacks on this one, run during `work`.
    pub fn released<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.release();
        let result = work();
        self.acquire();
        result
    }

    fn acquire(&mut self) {
        IS_HELD.set(true);
        self.guard = Some(keeping_errno(|| self.mutex.lock().unwrap_or_else(PoisonError::into_inner)));
    }

    fn release(&mut self) {
        self.guard = None;
        IS_HELD.set(false);
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

impl Deref for Lock<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        self.guard.as_ref().expect("the lock is held outside `released`")
    }
}

impl DerefMut for Lock<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("the lock is held outside `released`")
    }
}
