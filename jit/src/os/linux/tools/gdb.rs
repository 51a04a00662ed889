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

// Every JIT has these two names, so ours are weak. The one instruction is spelled alike on all processors.
// If another's are linked too, gdb hears of us through them.
std::arch::global_asm!(
    ".pushsection .data.luffer_debugger, \"aw\"",
    ".weak __jit_debug_descriptor",
    ".weak luffer_debugger_descriptor",
    ".hidden luffer_debugger_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".size __jit_debug_descriptor, {size}",
    ".balign 8",
    "__jit_debug_descriptor:",
    "luffer_debugger_descriptor:",
    ".long 1",
    ".zero {size} - 4",
    ".popsection",
    ".pushsection .text.luffer_debugger, \"ax\"",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    "__jit_debug_register_code:",
    "ret",
    ".size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
    size = const size_of::<Descriptor>(),
);

unsafe extern "C" {
    #[link_name = "__jit_debug_descriptor"]
    static mut DESCRIPTOR: Descriptor;
    /// The same, unless that is another JIT's, whose lock we cannot take. Our list starts here.
    #[link_name = "luffer_debugger_descriptor"]
    static mut OWN: Descriptor;
    #[link_name = "__jit_debug_register_code"]
    fn stop_for_debugger();
}

/// gdb wants a global descriptor, and rustc makes local in a shared library whatever its own exports do not match.
/// The linker reads those as patterns.
#[unsafe(export_name = "__jit_debug_*")]
static EXPORTED: u8 = 0;

/// Guards the descriptors and the entries' links.
static LIST: Lock<()> = Lock::new(());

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
            let (next, size) = (OWN.first, object.len() as u64);
            let entry = Box::into_raw(Box::new(Entry { next, previous: null_mut(), object: object.as_ptr(), size }));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            (OWN.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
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
                None => OWN.first = next,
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
