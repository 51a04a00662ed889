//! Why a program stopped, and where.

use crate::library::JumpTarget;
use luffer_ir::{Function, Inst, Module, TrapCode};
use std::fmt;

/// The kind of thing that stopped a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A trap, which compiled code takes too.
    Trap(TrapCode),
    /// A false promise, such as signed overflow in C, or another operation without a meaning.
    BrokenPromise,
    /// An access outside the object that the pointer came from, or outside all memory.
    OutOfBounds,
    /// An access to a heap block that has been freed.
    UseAfterFree,
    /// An access to stack memory whose function has returned, or whose life has ended.
    UseAfterReturn,
    /// A write to a constant.
    WriteToReadOnly,
    /// A `free` of something that is not a live heap block.
    InvalidFree,
    /// The limit of [`Interpreter::set_fuel`](crate::Interpreter::set_fuel).
    OutOfFuel,
    /// The program called `exit`, whose handlers have run.
    Exit(i32),
    /// Something that the program needs is missing: a symbol, a host, or memory.
    Link,
}

/// One line of a backtrace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The function's name.
    pub function: String,
    /// The source file, line and column, where the IR has them.
    pub source: Option<(String, u32, u32)>,
}

/// What stopped a program.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    /// Its kind.
    pub kind: ErrorKind,
    /// What happened.
    pub message: String,
    /// The innermost calls that led there, inlined ones too, from the inside out.
    pub backtrace: Vec<Place>,
}

impl std::error::Error for Error {}

impl Error {
    /// A runaway recursion is told by its last calls.
    pub(crate) const MAX_BACKTRACE: usize = 64;

    pub(crate) fn link(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Link, message: message.into(), backtrace: Vec::new() }
    }
}

/// The place of an instruction, then those of the calls that it was inlined through.
pub(crate) fn places(module: &Module, function: &Function, inst: Inst) -> impl Iterator<Item = Place> {
    let first = function.locations.get(function.location(inst));
    let chain = std::iter::successors(Some(first), |location| {
        location.and_then(|location| location.inlined).map(|inlined| function.locations.get(inlined.call))
    });
    chain.map(|location| {
        let symbol = location.and_then(|location| location.inlined).map_or(function.symbol, |from| from.function);
        let source = location.map(|place| (module.files()[place.file].to_string(), place.line, place.column));
        Place { function: module.symbol(symbol).name().into(), source }
    })
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.function)?;
        self.source.iter().try_for_each(|(file, line, column)| write!(f, " at {file}:{line}:{column}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line, column)) = self.backtrace.first().and_then(|place| place.source.as_ref()) {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        write!(f, "error: {}", self.message)?;
        self.backtrace.iter().try_for_each(|place| write!(f, "\n    in {place}"))
    }
}

// `unwrap` and `main` show an error through `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A way out of the running frames that something further out may catch. If nothing does, it is its error.
pub(crate) struct Stop {
    pub error: Error,
    pub escape: Option<Escape>,
}

/// The stops that are not yet errors.
#[derive(Clone, Copy)]
pub(crate) enum Escape {
    /// A `longjmp`, with the value for `setjmp` to give.
    Jump(JumpTarget, u128),
    /// A `pthread_exit`, with the thread's result.
    ThreadExit(u128),
    /// An exception and its selector, on their way to a `try_call`.
    Exception(u128, u128),
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Stop>>;

#[cold]
pub(crate) fn stop(kind: ErrorKind, message: impl Into<String>) -> Box<Stop> {
    Box::new(Stop { error: Error { kind, message: message.into(), backtrace: Vec::new() }, escape: None })
}

pub(crate) fn trap(code: TrapCode) -> Box<Stop> {
    stop(ErrorKind::Trap(code), format!("trap: {code}"))
}

pub(crate) fn broken_promise(what: impl fmt::Display) -> Box<Stop> {
    stop(ErrorKind::BrokenPromise, format!("undefined behaviour: {what}"))
}

/// An escape, with what to say if nothing catches it.
pub(crate) fn escape(escape: Escape, uncaught: &str) -> Box<Stop> {
    Box::new(Stop { escape: Some(escape), ..*broken_promise(uncaught) })
}
