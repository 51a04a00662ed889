//! Turns a fault in generated code into an error from the call that entered it.
//!
//! The function that enters has a [`Mark`] in its frame. On a fault the handler finds the trap's record and walks the
//! stack, and if the first frame that is not generated code has a mark, resumes that frame as if its call had returned.
//! So nothing depends on the order in which calls end, which coroutines do not keep.

use crate::engine::Shared;
use crate::frames::{self, Cursor, Entry, Step, index};
use crate::os::{Registers, SignalStack, Unblocked};
use crate::{Frame, SourcePlace, thread};
use luffer_ir::TrapCode;
use std::cell::Cell;
use std::fmt;
use std::mem::MaybeUninit;

/// How many machine frames a backtrace holds.
const MAX_FRAMES: usize = 64;
/// How far below the stack pointer code may touch the stack, besides what it probes for the host.
const STACK_REACH: usize = 4096;
/// The most that it probes for the host.
const MAX_PROBE: usize = (u16::MAX as usize) << 10;
/// No frame with a mark is larger. A larger one may span two stacks.
const MAX_MARKED_FRAME: usize = 2048;

thread_local! {
    /// How many `try_call`s this thread has begun and not ended.
    static CATCHES: Cell<isize> = const { Cell::new(0) };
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
pub struct Catch<'a> {
    shared: &'a Shared,
    /// The start of the function that calls generated code.
    caller: usize,
    /// The trap, and how many frames it has.
    caught: Cell<Option<(TrapCode, usize)>>,
    /// The address of an instruction in each.
    frames: Cell<[MaybeUninit<usize>; MAX_FRAMES]>,
}

impl Drop for Catch<'_> {
    #[inline]
    fn drop(&mut self) {
        CATCHES.set(CATCHES.get() - 1);
    }
}

/// Leads from the frame that calls generated code to its catch.
#[repr(C)]
pub(crate) struct Mark<'a> {
    /// Zero, or the [`seal`] of this place.
    seal: Cell<usize>,
    catch: &'a Catch<'a>,
}

/// What tells a mark from all else in a frame of the function that starts at `caller`.
fn seal(place: usize, caller: usize) -> usize {
    !(place ^ caller.rotate_left(32))
}

impl<'a> Mark<'a> {
    #[inline]
    pub fn new(catch: &'a Catch<'a>) -> Self {
        Self { seal: Cell::new(0), catch }
    }

    /// Makes it count, where it now is.
    #[inline]
    pub fn set(&self) {
        self.seal.set(seal(std::ptr::from_ref(self) as usize, self.catch.caller));
        std::hint::black_box(self);
    }
}

impl Drop for Mark<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the place is this mark's own. A plain store would be dead, and leave the seal on the stack.
        unsafe { self.seal.as_ptr().write_volatile(0) };
    }
}

/// Whether a trap on this thread may have a `try_call` to report it.
pub(crate) fn may_be_caught() -> bool {
    CATCHES.get() != 0
}

/// The catch of a frame through which a `try_call` entered generated code.
///
/// # Safety
/// The frame is live as long as the result is used, and the entry is its own.
pub(crate) unsafe fn catch_of<'a>(frame: &Cursor, entry: &Entry) -> Option<&'a Catch<'a>> {
    let mut caller = frame.clone();
    // SAFETY: all between a frame's stack pointer and its caller's is stack, and a sealed mark is alive.
    unsafe {
        (caller.step(entry) == Step::Caller).then_some(())?;
        let places = Some(frame.stack_pointer()..caller.stack_pointer()).filter(|it| it.len() <= MAX_MARKED_FRAME)?;
        let is_sealed = |&place: &usize| (place as *const usize).read_volatile() == seal(place, entry.start);
        let aligned = places.start.next_multiple_of(align_of::<Mark<'_>>())..places.end;
        aligned.step_by(align_of::<Mark<'_>>()).find(is_sealed).map(|place| (*(place as *const Mark<'a>)).catch)
    }
}

/// Runs `call`, which enters generated code through the function that starts at `caller` and sets a [`Mark`].
#[inline]
pub(crate) fn catch<R>(
    shared: &Shared,
    caller: usize,
    call: impl FnOnce(&Catch<'_>) -> MaybeUninit<R>,
) -> Result<MaybeUninit<R>, Trap> {
    thread::with(|thread| {
        thread.signal_stack.get_or_init(SignalStack::for_this_thread);
    });
    let _unblocked = shared.options.unblock_signals.then(Unblocked::new);
    let frames = Cell::new([MaybeUninit::uninit(); MAX_FRAMES]);
    let catch = Catch { shared, caller, caught: Cell::new(None), frames };
    CATCHES.set(CATCHES.get() + 1);
    let result = call(&catch);
    catch.caught.take().map_or(Ok(result), |(code, count)| Err(describe(&catch, code, count)))
}

#[cold]
fn describe(catch: &Catch<'_>, code: TrapCode, count: usize) -> Trap {
    // SAFETY: the handler wrote that many, and the thread's pin keeps their code.
    let frames = unsafe { frames::name(catch.frames.get()[..count].iter().map(|frame| frame.assume_init())) };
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

/// The registers with which to resume the caller of generated code, if a fault is a trap that a catch
/// covers. `address` is what a faulting access touched.
///
/// # Safety
/// The registers are those of a fault on this thread, in generated code.
#[inline(never)]
pub(crate) unsafe fn recover(address: Option<usize>, registers: Registers) -> Option<Registers> {
    // SAFETY: the interrupted frames are live, and so is their code.
    unsafe {
        let mut cursor = Cursor { registers, is_interrupted: true };
        let (instruction, top) = (cursor.instruction(), cursor.stack_pointer());
        let recorded = index::map_at(instruction).and_then(|(map, offset)| map.trap_at(offset));
        let (mut frames, mut count) = ([MaybeUninit::uninit(); MAX_FRAMES], 0);
        // All from the stack's top to a frame is stack, so only running out of it can fault there.
        let overflows = |probe: usize, frame: &Cursor| {
            address.is_some_and(|it| (top.saturating_sub(STACK_REACH + probe)..frame.stack_pointer()).contains(&it))
        };
        while index::is_generated(cursor.instruction()) {
            frames.get_mut(count).into_iter().for_each(|frame| _ = frame.write(cursor.instruction()));
            count += 1;
            let entry = cursor.entry()?;
            (cursor.step(&entry) == Step::Caller && (recorded.is_some() || overflows(MAX_PROBE, &cursor)))
                .then_some(())?;
        }
        let catch = catch_of(&cursor, &cursor.entry()?)?;
        let probe = catch.shared.options.stack_for(u16::MAX) as usize;
        let trap = if overflows(probe, &cursor) { TrapCode::STACK_OVERFLOW } else { recorded? };

        catch.frames.set(frames);
        thread::with(|thread| thread.set_describing(true));
        catch.caught.set(Some((trap, count.min(MAX_FRAMES))));
        Some(cursor.registers)
    }
}
