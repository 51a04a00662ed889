//! Locks that `fork` waits for, so that a child never inherits one that a vanished thread holds.
//!
//! Whoever holds a [`Lock`] also holds a share of one process-wide gate, which `fork` takes whole.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

static GATE: RwLock<()> = RwLock::new(());
static FORKS: AtomicU64 = AtomicU64::new(0);

// None has a destructor, so all work while a thread is exiting.
thread_local! {
    /// How many locks this thread holds.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static SHARE: Cell<Option<ManuallyDrop<RwLockReadGuard<'static, ()>>>> = const { Cell::new(None) };
    static WHOLE: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> = const { Cell::new(None) };
}

/// A number that grows at each `fork`, on both sides. It cannot change while this thread holds a lock.
pub(crate) fn forks() -> u64 {
    FORKS.load(Relaxed)
}

#[derive(Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        let share = Share::take();
        Guard { guard: self.0.lock().unwrap_or_else(PoisonError::into_inner), _share: share }
    }

    /// The same, unless that would mean waiting. A signal handler may call it.
    pub fn try_lock(&self) -> Option<(MutexGuard<'_, T>, RwLockReadGuard<'static, ()>)> {
        let share = GATE.try_read().ok()?;
        Some((self.0.try_lock().ok()?, share))
    }
}

/// Runs `work`, which may take a lock that is not ours, with no `fork` meanwhile.
pub(crate) fn without_fork<R>(work: impl FnOnce() -> R) -> R {
    let _share = Share::take();
    work()
}

pub(crate) struct Guard<'a, T> {
    guard: MutexGuard<'a, T>,
    _share: Share,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// Only a thread's outermost lock takes a share: a second one would wait behind a waiting `fork`, for ever.
struct Share;

impl Share {
    fn take() -> Self {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| crate::os::on_fork(before_fork, after_fork, after_fork_in_child));
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            SHARE.set(Some(ManuallyDrop::new(GATE.read().unwrap_or_else(PoisonError::into_inner))));
        }
        Self
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            drop(SHARE.take().map(ManuallyDrop::into_inner));
        }
    }
}

extern "C" fn before_fork() {
    WHOLE.set(Some(ManuallyDrop::new(GATE.write().unwrap_or_else(PoisonError::into_inner))));
    FORKS.fetch_add(1, Relaxed);
}

extern "C" fn after_fork() {
    drop(WHOLE.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    after_fork();
    crate::thread::forget_other_threads();
}
