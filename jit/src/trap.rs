//! Turns a fault in generated code into an error from the call that entered it.
//!
//! Entering costs no more than noting a [`Catch`]. On a fault the handler finds the trap's record, walks the stack with
//! the system's unwinder, and if the first frame that is not generated code is the catch's own, resumes that frame as
//! if its call had returned. Any other signal goes to the handler that was there before.

use crate::engine::Shared;
use crate::{Frame, SourcePlace, thread, unwinder};
use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, sigaction, siginfo_t};
use luffer_ir::TrapCode;
use region::Protection;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fmt;
use std::mem::{MaybeUninit, zeroed};
use std::ops::{ControlFlow, Range};
use std::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};

const SIGNALS: [c_int; 4] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE];
/// How many machine frames a backtrace holds.
const MAX_FRAMES: usize = 64;
/// How far below the stack pointer code may touch the stack, besides what it probes for the host.
const STACK_REACH: usize = 4096;
const SIGNAL_STACK_SIZE: usize = 64 << 10;

static PREVIOUS: OnceLock<[sigaction; SIGNALS.len()]> = OnceLock::new();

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
    /// The trap, and the address of an instruction in each frame.
    caught: Cell<Option<(TrapCode, Vec<usize>)>>,
}

impl Drop for Catch<'_> {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

/// What the innermost `try_call` covers.
pub(crate) struct Catcher {
    pub code: Range<usize>,
    pub caller: usize,
}

pub(crate) fn catcher() -> Option<Catcher> {
    // SAFETY: a catch is noted only while it is alive.
    let catch = unsafe { INNERMOST.get().as_ref() }?;
    Some(Catcher { code: catch.shared.range.clone(), caller: catch.caller })
}

/// Runs `call`, which enters generated code through the function that starts at `caller`.
#[inline]
pub(crate) fn catch<R>(
    shared: &Shared,
    caller: usize,
    call: impl FnOnce() -> MaybeUninit<R>,
) -> Result<MaybeUninit<R>, Trap> {
    thread::with(|thread| {
        thread.signal_stack.get_or_init(prepare_thread);
    });
    let catch = Catch { shared, caller, outer: INNERMOST.get(), caught: Cell::new(None) };
    INNERMOST.set((&raw const catch).cast());
    let result = call();
    catch.caught.take().map_or(Ok(result), |(code, addresses)| Err(describe(shared, code, addresses)))
}

#[cold]
fn describe(shared: &Shared, code: TrapCode, addresses: Vec<usize>) -> Trap {
    // The helpers of `Exceptions` are no part of the user's program.
    let mut frames = shared.frames(addresses).into_iter().skip_while(|frame| frame.function.starts_with("luffer."));
    let missing = thread::with(|thread| thread.missing.take()).filter(|_| code == TrapCode::MISSING_FUNCTION);
    let (frame, cause) = match missing {
        Some((function, cause)) => (Some(Frame { function, location: None }), Some(cause)),
        None => (frames.next(), None),
    };
    let (function, location) = frame.map(|frame| (frame.function, frame.location)).unwrap_or_default();
    Trap { code, function, location, callers: frames.collect(), cause }
}

#[cold]
fn prepare_thread() -> SignalStack {
    static HANDLERS: Once = Once::new();
    // SAFETY: zeros are a valid `sigaction`, and the handler knows what it replaces before it can run.
    HANDLERS.call_once(|| unsafe {
        PREVIOUS.get_or_init(|| {
            SIGNALS.map(|signal| {
                let mut previous = zeroed();
                sigaction(signal, null(), &mut previous);
                previous
            })
        });
        let (sa_sigaction, sa_flags) = (handle as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
        for signal in SIGNALS {
            sigaction(signal, &sigaction { sa_sigaction, sa_flags, ..zeroed() }, null_mut());
        }
    });
    SignalStack::install()
}

/// The stack on which a thread handles the overflow of its own, unless it already had one that is large enough.
pub(crate) struct SignalStack(Option<region::Allocation>);

impl SignalStack {
    fn current() -> libc::stack_t {
        // SAFETY: zeros are a valid `stack_t`, which the call fills.
        unsafe {
            let mut current = zeroed();
            libc::sigaltstack(null(), &mut current);
            current
        }
    }

    /// With no memory for it, only a stack overflow goes uncaught.
    fn install() -> Self {
        let (current, guard) = (Self::current(), region::page::size());
        if current.ss_flags & libc::SS_DISABLE == 0 && current.ss_size >= SIGNAL_STACK_SIZE {
            return Self(None);
        }
        let memory = region::alloc(guard + SIGNAL_STACK_SIZE, Protection::NONE).ok();
        // SAFETY: the stack is the new memory above its guard page, and is uninstalled before it is freed.
        Self(memory.filter(|memory| unsafe {
            let ss_sp = memory.as_ptr::<u8>().add(guard).cast_mut().cast();
            let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: SIGNAL_STACK_SIZE };
            region::protect(ss_sp, SIGNAL_STACK_SIZE, Protection::READ_WRITE).is_ok()
                && libc::sigaltstack(&stack, null_mut()) == 0
        }))
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let current = Self::current();
        if self.0.as_ref().is_some_and(|memory| memory.as_range().contains(&(current.ss_sp as usize))) {
            // SAFETY: the thread is exiting, and is not on that stack.
            unsafe { libc::sigaltstack(&libc::stack_t { ss_flags: libc::SS_DISABLE, ..current }, null_mut()) };
        }
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the arguments are the kernel's, and a catch is noted only while it is alive.
    unsafe {
        let is_fault = (*info).si_code > 0;
        let address = matches!(signal, SIGSEGV | SIGBUS).then(|| (*info).si_addr() as usize);
        let catch = INNERMOST.get().as_ref().filter(|_| is_fault);
        if catch.and_then(|catch| crate::host::keeping_errno(|| catch.recover(address, context))).is_none() {
            pass_on(signal, info, context);
        }
    }
}

impl Catch<'_> {
    /// Makes a signal's context resume in the caller, if the fault is a trap that this catch covers. `address` is what
    /// a faulting access touched.
    ///
    /// Once the fault is known to be in generated code, the thread is inside neither the allocator nor one of our
    /// locks, so both may be used.
    unsafe fn recover(&self, address: Option<usize>, context: *mut c_void) -> Option<()> {
        let (platform, code) = (self.shared.platform, &self.shared.range);
        let registers = platform.frame_registers();
        let register = |number| Some(context.wrapping_byte_add(platform.context_offset(number)?).cast::<usize>());
        let (program_counter, stack_pointer) =
            (register(registers.return_address)?, register(registers.stack_pointer)?);
        // SAFETY: the platform knows the layout of a context.
        let (fault, top) = unsafe { (*program_counter, *stack_pointer) };
        code.contains(&fault).then_some(())?;

        // All from the stack's top to this catch is stack, so only running out of it can fault there.
        let reach = STACK_REACH + (usize::from(self.shared.options.host_stack_kib) << 10);
        let stack = top.saturating_sub(reach)..std::ptr::from_ref(self) as usize;
        let trap = match address {
            Some(address) if stack.contains(&address) => TrapCode::STACK_OVERFLOW,
            _ => self.shared.state.lock().unit_at(fault).and_then(|(unit, offset)| unit.map.trap_at(offset))?,
        };

        let mut frames = Vec::new();
        let resumed = unwinder::walk(|frame| {
            let at = frame.program_counter();
            if frames.is_empty() {
                frames.extend((at == fault).then_some(at));
            } else if code.contains(&at) {
                frames.extend((frames.len() < MAX_FRAMES).then_some(at - 1));
            } else {
                // SAFETY: the registers are callee-saved.
                let saved = registers.callee_saved.iter().map(|&number| (number, unsafe { frame.register(number) }));
                let own = [(registers.return_address, at), (registers.stack_pointer, frame.stack_pointer())];
                return ControlFlow::Break(
                    (frame.code_start() == self.caller).then(|| saved.chain(own).collect::<Vec<_>>()),
                );
            }
            ControlFlow::Continue(())
        });
        for (number, value) in resumed?? {
            // SAFETY: the platform knows the layout of a context, and the walk, which read it, is over.
            unsafe { *register(number)? = value };
        }
        self.caught.set(Some((trap, frames)));
        Some(())
    }
}

/// Does what would have happened without our handler.
unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|&each| each == signal);
    let Some(previous) = PREVIOUS.get().zip(index).map(|(all, index)| &all[index]) else { return };
    // SAFETY: the previous action's flags give its handler's type, and the arguments are the kernel's.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        if previous.sa_sigaction == libc::SIG_IGN && was_sent {
            return;
        }
        let is_default = matches!(previous.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN);
        if is_default || previous.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        if is_default {
            // A fault comes again when the handler returns.
            if was_sent {
                libc::raise(signal);
            }
            return;
        }
        if previous.sa_flags & libc::SA_NODEFER != 0 {
            let mut own = zeroed();
            libc::sigaddset(&mut own, signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &own, null_mut());
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &previous.sa_mask, null_mut());
        // A handler of one parameter ignores the other two.
        type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
        std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
    }
}
