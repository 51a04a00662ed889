//! The system's unwinder: telling it about code, answering it as a personality routine, and walking the stack with it.

use luffer_object_emit::Exceptions;
use luffer_object_emit::unwind::{SlotTable, has_landing_pad};
use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

type Context = *mut c_void;
type Personality = unsafe extern "C" fn(c_int, c_int, u64, *mut c_void, Context) -> c_int;

const NO_REASON: c_int = 0;
const END_OF_STACK: c_int = 5;
const CONTINUE_UNWIND: c_int = 8;

/// A table of call sites follows the address of its module's personality routine, which takes this many bytes.
pub(crate) const CALL_SITES_PREFIX: usize = 8;

unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
    fn __gcc_personality_v0(
        version: c_int,
        actions: c_int,
        class: u64,
        exception: *mut c_void,
        context: Context,
    ) -> c_int;
    fn _Unwind_Backtrace(step: extern "C" fn(Context, *mut c_void) -> c_int, argument: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: Context) -> usize;
    fn _Unwind_GetCFA(context: Context) -> usize;
    fn _Unwind_GetGR(context: Context, register: c_int) -> usize;
    fn _Unwind_GetRegionStart(context: Context) -> usize;
    fn _Unwind_GetLanguageSpecificData(context: Context) -> *const u8;
}

unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: *mut u64) -> c_int;
}

/// An `.eh_frame` table that stays at one address when its owner moves.
pub(crate) trait Table {
    fn start(&self) -> *const u8;
}

impl Table for Vec<u8> {
    fn start(&self) -> *const u8 {
        self.as_ptr()
    }
}

impl Table for SlotTable {
    fn start(&self) -> *const u8 {
        self.bytes().as_ptr()
    }
}

/// A table that the unwinder knows until this is dropped.
pub(crate) struct Registered<T: Table> {
    pub table: T,
}

impl<T: Table> Registered<T> {
    pub fn new(table: T) -> Self {
        // SAFETY: the table is well formed, and outlives its registration.
        unsafe { __register_frame(table.start()) };
        Self { table }
    }
}

impl<T: Table> Drop for Registered<T> {
    fn drop(&mut self) {
        // SAFETY: it was registered, and no frame of its code is live.
        unsafe { __deregister_frame(self.table.start()) };
    }
}

/// The personality routine that every table names. It hands each frame to its own module's routine.
pub(crate) fn personality() -> u64 {
    unsafe extern "C" fn dispatch(
        version: c_int,
        actions: c_int,
        class: u64,
        exception: *mut c_void,
        context: Context,
    ) -> c_int {
        match StackFrame(context).call_sites() {
            // SAFETY: the linker put a personality routine there, and the arguments are the unwinder's.
            Some((routine, _)) => unsafe { routine(version, actions, class, exception, context) },
            None => CONTINUE_UNWIND,
        }
    }
    dispatch as Personality as usize as u64
}

/// The personality routine of a module that has none of its own.
pub(crate) fn cleanup_personality() -> usize {
    __gcc_personality_v0 as Personality as usize
}

/// One frame of this thread's stack, for as long as the unwinder is showing it.
pub(crate) struct StackFrame(Context);

impl StackFrame {
    /// Where the frame resumes: a return address, or the instruction that a signal interrupted.
    pub fn program_counter(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { _Unwind_GetIP(self.0) }
    }

    /// The stack pointer when it resumes.
    pub fn stack_pointer(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { _Unwind_GetCFA(self.0) }
    }

    /// The start of its function, or of its slot.
    pub fn code_start(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { _Unwind_GetRegionStart(self.0) }
    }

    /// A register's value when it resumes.
    ///
    /// # Safety
    /// The register is callee-saved.
    pub unsafe fn register(&self, number: u16) -> usize {
        // SAFETY: the unwinder knows where every callee-saved register is.
        unsafe { _Unwind_GetGR(self.0, number.into()) }
    }

    /// For a frame of generated code with landing pads, its personality routine and its table of call sites.
    fn call_sites(&self) -> Option<(Personality, *const u8)> {
        // SAFETY: the context is live, and the linker puts the routine's address before every table.
        unsafe {
            let table = _Unwind_GetLanguageSpecificData(self.0);
            (!table.is_null()).then(|| (table.sub(CALL_SITES_PREFIX).cast::<Personality>().read_unaligned(), table))
        }
    }

    /// Whether a frame of generated code is in a call that catches the language's own exceptions.
    fn is_handler(&self) -> bool {
        self.call_sites().is_some_and(|(routine, table)| {
            // SAFETY: the reader stops at the table's end.
            let bytes = (0..).map(|index| unsafe { table.add(index).read() });
            let offset = self.program_counter() - self.code_start();
            routine as usize != cleanup_personality() && has_landing_pad(bytes, offset as u64)
        })
    }
}

/// Shows this thread's frames, innermost first, until `visit` breaks.
pub(crate) fn walk<T>(mut visit: impl FnMut(&StackFrame) -> ControlFlow<T>) -> Option<T> {
    extern "C" fn step(context: Context, visit: *mut c_void) -> c_int {
        // SAFETY: `walk` passes a pointer to its own closure.
        let visit = unsafe { &mut *visit.cast::<&mut dyn FnMut(&StackFrame) -> bool>() };
        if visit(&StackFrame(context)) { END_OF_STACK } else { NO_REASON }
    }
    let mut result = None;
    let mut is_done: &mut dyn FnMut(&StackFrame) -> bool = &mut |frame| {
        result = visit(frame).break_value();
        result.is_some()
    };
    // SAFETY: the closure outlives the walk.
    unsafe { _Unwind_Backtrace(step, (&raw mut is_done).cast()) };
    result
}

/// Stands in for `_Unwind_RaiseException`, so that a language's exception which would leave a `try_call` finds no
/// handler and becomes a trap. Otherwise Rust's `catch_unwind` around `main` would claim it, and abort.
pub(crate) unsafe extern "C-unwind" fn raise_exception(exception: *mut u64) -> c_int {
    // SAFETY: an exception starts with its class.
    let is_own = unsafe { exception.read() } == Exceptions::CLASS;
    let escapes = |catch: crate::trap::Catcher| {
        let mut is_inside = false;
        walk(|frame| {
            if catch.code.contains(&frame.program_counter()) {
                is_inside = true;
                if frame.is_handler() { ControlFlow::Break(false) } else { ControlFlow::Continue(()) }
            } else if is_inside {
                ControlFlow::Break(frame.code_start() == catch.caller)
            } else {
                ControlFlow::Continue(())
            }
        })
    };
    if is_own && crate::trap::catcher().and_then(escapes) == Some(true) {
        return END_OF_STACK;
    }
    // SAFETY: the caller meant to call this.
    unsafe { _Unwind_RaiseException(exception) }
}
