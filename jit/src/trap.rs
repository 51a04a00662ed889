//! Turns a fault in generated code into an error from the call that entered it.
//!
//! Entering notes a [`Catch`]. On a fault the handler finds the trap's record and walks the stack, and if the first frame
//! that is not generated code is the catch's own, resumes that frame as if its call had returned.

use crate::engine::Shared;
use crate::frames::{self, Cursor, Step, index};
use crate::signals::{self, Unblocked};
use crate::{Frame, SourcePlace, thread};
use luffer_ir::TrapCode;
use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr::null;

/// How many machine frames a backtrace holds.
const MAX_FRAMES: usize = 64;
/// How far below the stack pointer code may touch the stack, besides what it probes for the host.
const STACK_REACH: usize = 4096;

thread_local! {
    static INNERMOST: Cell<*const Catch<'static>> = const { Cell::new(null()) };
}

/// Why and where generated code stopped.
#[derive(Clone, PartialEq, Eq)]
pub struct Trap {
    /// What happened.
    pub code: TrapCode,
    /// The function that it happened in.
    pub function: String,
    /// The place in the source, if the code has locations.
    pub location: Option<SourcePlace>,
    /// The calls that led there, innermost first. A deep stack is cut short.
    pub callers: Vec<Frame>,
    /// Why the function is missing, for [`TrapCode::MISSING_FUNCTION`].
    pub cause: Option<String>,
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let frame = Frame { function: self.function.clone(), location: self.location.clone() };
        write!(f, "trap ({}) in {frame}", self.code)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

// `unwrap` and `main` show an error through `Debug`.
impl fmt::Debug for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")?;
        self.callers.iter().try_for_each(|frame| write!(f, "\n  called from {frame}"))
    }
}

impl std::error::Error for Trap {}

/// A `try_call` in progress.
struct Catch<'a> {
    shared: &'a Shared,
    /// The start of the function that calls generated code.
    caller: usize,
    outer: *const Catch<'static>,
    /// The trap, and how many frames it has.
    caught: Cell<Option<(TrapCode, usize)>>,
    /// The address of an instruction in each.
    frames: [Cell<MaybeUninit<usize>>; MAX_FRAMES],
}

impl Drop for Catch<'_> {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

/// The start of the function through which the innermost `try_call` entered generated code.
pub(crate) fn catcher() -> Option<usize> {
    // SAFETY: a catch is noted only while it is alive.
    unsafe { INNERMOST.get().as_ref() }.map(|catch| catch.caller)
}

/// Runs `call`, which enters generated code through the function that starts at `caller`.
#[inline]
pub(crate) fn catch<R>(
    shared: &Shared,
    caller: usize,
    call: impl FnOnce() -> MaybeUninit<R>,
) -> Result<MaybeUninit<R>, Trap> {
    thread::with(|thread| {
        thread.signal_stack.get_or_init(signals::prepare_thread);
    });
    let _unblocked = shared.options.unblock_signals.then(Unblocked::new);
    let frames = [const { Cell::new(MaybeUninit::uninit()) }; MAX_FRAMES];
    let catch = Catch { shared, caller, outer: INNERMOST.get(), caught: Cell::new(None), frames };
    INNERMOST.set((&raw const catch).cast());
    let result = call();
    catch.caught.take().map_or(Ok(result), |(code, count)| Err(describe(&catch, code, count)))
}

#[cold]
fn describe(catch: &Catch<'_>, code: TrapCode, count: usize) -> Trap {
    // SAFETY: the handler wrote that many, and the thread's pin keeps their code.
    let frames = unsafe { catch.shared.frames(catch.frames[..count].iter().map(|frame| frame.get().assume_init())) };
    thread::with(|thread| thread.set_describing(false));
    // The helpers of `Exceptions` and `Roots` are no part of the user's program.
    let mut frames = frames.into_iter().skip_while(|frame| frame.function.starts_with("luffer."));
    let missing = thread::with(|thread| thread.missing.take()).filter(|_| code == TrapCode::MISSING_FUNCTION);
    let (frame, cause) = match missing {
        Some((function, cause)) => (Some(Frame { function, location: None }), Some(cause)),
        None => (frames.next(), None),
    };
    let (function, location) = frame.map(|frame| (frame.function, frame.location)).unwrap_or_default();
    Trap { code, function, location, callers: frames.collect(), cause }
}

/// Makes a signal's context resume in the caller of generated code, if the fault is a trap that the innermost catch
/// covers. `address` is what a faulting access touched.
///
/// # Safety
/// The context is that of a fault on this thread, in generated code.
#[inline(never)]
pub(crate) unsafe fn recover(address: Option<usize>, context: *mut c_void) -> Option<()> {
    let registers = frames::platform().frame_registers();
    // SAFETY: a catch is noted only while it is alive. The context's frames are live, and so is their code.
    unsafe {
        let (catch, mut cursor) = (INNERMOST.get().as_ref()?, Cursor::interrupted(context));
        catch.shared.range.contains(&cursor.instruction()).then_some(())?;

        // All from the stack's top to this catch is stack, so only running out of it can fault there.
        let reach = STACK_REACH + catch.shared.options.stack_for(u16::MAX) as usize;
        let top = cursor.registers[usize::from(registers.stack_pointer)];
        let stack = top.saturating_sub(reach)..std::ptr::from_ref(catch) as usize;
        let trap = match address {
            Some(address) if stack.contains(&address) => TrapCode::STACK_OVERFLOW,
            _ => index::map_at(cursor.instruction()).and_then(|(map, offset)| map.trap_at(offset))?,
        };

        let mut count = 0;
        while catch.shared.range.contains(&cursor.instruction()) {
            catch.frames.get(count).iter().for_each(|frame| frame.set(MaybeUninit::new(cursor.instruction())));
            count += 1;
            let entry = cursor.entry()?;
            (cursor.step(&entry) == Step::Caller).then_some(())?;
        }
        (cursor.entry()?.start == catch.caller).then_some(())?;
        for &number in registers.callee_saved.iter().chain(&[registers.return_address, registers.stack_pointer]) {
            *signals::register(context, number) = cursor.registers[usize::from(number)];
        }
        thread::with(|thread| thread.set_describing(true));
        catch.caught.set(Some((trap, count.min(MAX_FRAMES))));
    }
    Some(())
}
