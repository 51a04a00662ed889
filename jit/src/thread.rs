//! What the JIT keeps for each thread, and how it knows that no thread can be inside replaced code.
//!
//! A global *epoch* advances at each replacement. A thread *pins* the current epoch before it enters generated code,
//! and unpins when its outermost call ends. Code replaced in epoch `e` was out of reach of every call that began in a
//! later one, so it can go once no thread has `e` or an earlier epoch pinned.

use crate::lock::Lock;
use crate::thread_local::Instances;
use crate::trap::SignalStack;
use std::cell::{Cell, OnceCell};
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

const UNPINNED: u64 = u64::MAX;
const SEVERAL_ENGINES: usize = 0;
/// POSIX runs keys' destructors at least four times over. Ours waits for the last round, as others may run our code.
const DESTRUCTOR_ROUNDS: u8 = 4;

static EPOCH: AtomicU64 = AtomicU64::new(0);
static PINS: Lock<Vec<Arc<Pin>>> = Lock::new(Vec::new());

thread_local! {
    /// Rust's destructors would run before `atexit` handlers, which may be generated code, so a key owns the state.
    static CURRENT: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

/// The part of a thread's state that other threads read, on cache lines of its own.
#[repr(align(128))]
struct Pin {
    epoch: AtomicU64,
    /// The address of the engine that the thread is in.
    engine: AtomicUsize,
    /// Replaced code is waiting for this thread to leave.
    is_awaited: AtomicBool,
}

pub(crate) struct Thread {
    pin: Arc<Pin>,
    depth: Cell<usize>,
    rounds: Cell<u8>,
    pub instances: Instances,
    pub signal_stack: OnceCell<SignalStack>,
    /// The function that was last found missing, and why.
    pub missing: Cell<Option<(String, String)>>,
}

/// Calls `work` with this thread's state.
#[inline]
pub(crate) fn with<R>(work: impl FnOnce(&Thread) -> R) -> R {
    let current = CURRENT.get();
    // SAFETY: the state lives until the thread's last destructor, which does not run inside `work`.
    work(unsafe { &*if current.is_null() { start() } else { current } })
}

#[cold]
fn start() -> *const Thread {
    let pin = Arc::new(Pin { epoch: UNPINNED.into(), engine: SEVERAL_ENGINES.into(), is_awaited: false.into() });
    PINS.lock().push(pin.clone());
    let (depth, rounds, instances, signal_stack, missing) = Default::default();
    let thread = Box::into_raw(Box::new(Thread { pin, depth, rounds, instances, signal_stack, missing }));
    CURRENT.set(thread);
    finish_at_exit(thread.cast());
    thread
}

fn finish_at_exit(thread: *mut c_void) {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: the pointer is to a live key.
        (unsafe { libc::pthread_key_create(&mut key, Some(finish)) } == 0).then_some(key)
    };
    if let Some(key) = *KEY.get_or_init(create) {
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(key, thread) };
    }
}

extern "C" fn finish(thread: *mut c_void) {
    if with(|thread| thread.rounds.replace(thread.rounds.get() + 1)) + 1 < DESTRUCTOR_ROUNDS {
        return finish_at_exit(thread);
    }
    CURRENT.set(std::ptr::null());
    // SAFETY: the key held what `start` made, and nothing else refers to it now.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    PINS.lock().retain(|pin| !Arc::ptr_eq(pin, &thread.pin));
}

impl Thread {
    /// Says that the thread may be running this engine's code from now on.
    #[inline]
    pub fn pin(&self, engine: usize) {
        if self.depth.replace(self.depth.get() + 1) == 0 {
            self.pin.engine.store(engine, Release);
            self.pin.epoch.swap(EPOCH.load(SeqCst), SeqCst);
        } else if self.pin.engine.load(Relaxed) != engine {
            self.pin.engine.swap(SEVERAL_ENGINES, SeqCst);
        }
    }

    /// Undoes one [`Thread::pin`]. Returns whether replaced code was waiting for that.
    #[inline]
    pub fn unpin(&self) -> bool {
        if self.depth.replace(self.depth.get() - 1) > 1 {
            return false;
        }
        self.pin.epoch.store(UNPINNED, Release);
        self.pin.is_awaited.load(Relaxed) && self.pin.is_awaited.swap(false, SeqCst)
    }
}

/// Ends the current epoch, in which some code has just become unreachable, and returns it.
pub(crate) fn end_epoch() -> u64 {
    EPOCH.fetch_add(1, SeqCst)
}

/// The earliest epoch that a thread in this engine has pinned. Those at or before `awaited` will say when they leave.
pub(crate) fn earliest_pin(engine: usize, awaited: u64) -> u64 {
    let mut earliest = UNPINNED;
    for pin in PINS.lock().iter() {
        let epoch = pin.epoch.load(SeqCst);
        if epoch <= awaited && [engine, SEVERAL_ENGINES].contains(&pin.engine.load(SeqCst)) {
            pin.is_awaited.store(true, SeqCst);
            earliest = earliest.min(epoch);
        }
    }
    earliest
}

/// Drops the pins of the threads that a `fork` did not copy.
pub(crate) fn forget_other_threads() {
    with(|thread| PINS.lock().retain(|pin| Arc::ptr_eq(pin, &thread.pin)));
}
