//! gdb's JIT interface: a list of object files in memory, and a function where gdb stops to hear of each change.

use crate::lock::Lock;
use std::ptr::null_mut;

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };
/// Guards the descriptor and the entries' links.
static LIST: Lock<()> = Lock::new(());

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn stop_for_debugger() {
    // Keeps the call, and the writes before it.
    std::hint::black_box(&raw const DESCRIPTOR);
}

/// An object that gdb knows until this is dropped.
pub(crate) struct Registration {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for Registration {}

impl Registration {
    pub fn new(object: Vec<u8>) -> Self {
        let _guard = LIST.lock();
        // SAFETY: the lock is held, and every entry in the list is alive.
        unsafe {
            let (next, size) = (DESCRIPTOR.first, object.len() as u64);
            let entry = Box::into_raw(Box::new(Entry { next, previous: null_mut(), object: object.as_ptr(), size }));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
            stop_for_debugger();
            Self { entry, _object: object }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _guard = LIST.lock();
        // SAFETY: the lock is held, every entry in the list is alive, and this one came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (self.entry, UNREGISTER);
            stop_for_debugger();
            drop(Box::from_raw(self.entry));
        }
    }
}
