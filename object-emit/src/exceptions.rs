//! A language's own exceptions: a few functions, written in IR, on top of the system's unwinder.
//!
//! The unwinder first searches for a handler, and then unwinds to it. Our personality routine makes every `try_call`
//! a handler for our exceptions and a cleanup for all others. So a pad may keep one of ours or raise it afresh, and
//! must resume a foreign one. Throwing needs no library but libc and libgcc, in an object and in the JIT alike.

use crate::unwind::CLEANUP_PERSONALITY;
use luffer_ir::builder::{Builder, Value};
use luffer_ir::{BuildError, I32, I64, Linkage, Module, PTR, Signature, Symbol, TrapCode, Type};

/// An `_Unwind_Exception` has its class, a function that frees it, and two words for the unwinder. The payload follows.
const FREE_OFFSET: i64 = 8;
const PAYLOAD_OFFSET: i64 = 32;
const EXCEPTION_SIZE: i64 = 40;

const SEARCH_PHASE: i64 = 1;
const CLEANUP_PHASE: i64 = 2;
const HANDLER_FOUND: i64 = 6;
const INSTALL_CONTEXT: i64 = 7;

/// Throws, catches and rethrows exceptions that carry one `i64` or `ptr`, in a module that has been prepared for it.
///
/// ```
/// # use luffer_ir::{I64, I32, PTR, Module, Signature};
/// # use luffer_object_emit::Exceptions;
/// # let mut module = Module::new("demo");
/// let exceptions = Exceptions::new(&mut module)?;
/// let fail = module.define("fail", Signature::new([], []), |b| exceptions.throw(b, b.int(I64, 7)))?;
/// module.define("attempt", Signature::new([], [I64]), |b| {
///     let (pad, [exception, _]) = b.block_with([PTR, I32]);
///     b.try_call(fail, [], pad);
///     b.ret([b.int(I64, 0)]);
///     b.switch_to(pad);
///     b.ret([exceptions.catch(b, exception, I64)]);
/// })?;
/// # Ok::<(), luffer_ir::BuildError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Exceptions {
    throw: Symbol,
    rethrow: Symbol,
    free: Symbol,
}

impl Exceptions {
    /// The name of the function that is a module's personality routine, if it has one.
    pub const PERSONALITY: &str = "luffer.personality";
    /// What an unwinder sees as the class of these exceptions.
    pub const CLASS: u64 = u64::from_be_bytes(*b"LUFFER\0\0");

    /// Adds the internal functions that exceptions need to a module, unless it has them already.
    #[track_caller]
    pub fn new(module: &mut Module) -> Result<Self, BuildError> {
        let free = helper(module, "luffer.free_exception", Signature::new([I32, PTR], []), |b| {
            call_library(b, "free", &[b.param(1)], &[]);
            b.ret([]);
        })?;
        let rethrow = helper(module, "luffer.rethrow", Signature::new([PTR], []), |b| {
            b.if_then(b.not(is_own(b, b.param(0))), || {
                call_library(b, "_Unwind_Resume", &[b.param(0)], &[]);
                b.unreachable();
            });
            // This returns only if nothing catches the exception.
            call_library(b, "_Unwind_RaiseException", &[b.param(0)], &[I32]);
            b.call(free, [b.int(I32, 0), b.param(0)]);
            b.trap(TrapCode::UNCAUGHT_EXCEPTION);
        })?;
        let throw = helper(module, "luffer.throw", Signature::new([I64], []), |b| {
            let exception = call_library(b, "calloc", &[b.int(I64, 1), b.int(I64, EXCEPTION_SIZE)], &[PTR]);
            b.trap_if(b.eq(exception, b.null()), TrapCode::UNCAUGHT_EXCEPTION);
            b.store(exception, b.int(I64, Self::CLASS as i64));
            b.store(b.offset(exception, FREE_OFFSET), b.address(free));
            b.store(b.offset(exception, PAYLOAD_OFFSET), b.param(0));
            b.call(rethrow, [exception]);
            b.unreachable();
        })?;
        let signature = Signature::new([I32, I32, I64, PTR, PTR], [I32]);
        let routine = helper(module, Self::PERSONALITY, signature, personality)?;
        module.symbol_mut(routine).keep = true;
        for symbol in [throw, rethrow] {
            if let Some(attributes) = module.symbol_mut(symbol).attributes_mut() {
                (attributes.no_return, attributes.cold) = (true, true);
            }
        }
        Ok(Self { throw, rethrow, free })
    }

    /// Throws a new exception, and ends the block. If nothing catches it, no cleanup runs, and the program traps
    /// with [`TrapCode::UNCAUGHT_EXCEPTION`].
    #[track_caller]
    pub fn throw(&self, b: &Builder, payload: Value) {
        b.call(self.throw, [b.convert(payload, I64)]);
        b.unreachable();
    }

    /// Sends on an exception that a landing pad got, be it ours, a Rust panic or a C++ exception, and ends the block.
    #[track_caller]
    pub fn rethrow(&self, b: &Builder, exception: Value) {
        b.call(self.rethrow, [exception]);
        b.unreachable();
    }

    /// Whether an exception came from [`throw`](Self::throw).
    #[track_caller]
    pub fn is_thrown(&self, b: &Builder, exception: Value) -> Value {
        is_own(b, exception)
    }

    /// The payload of an exception that came from [`throw`](Self::throw), which stays in flight.
    #[track_caller]
    pub fn payload(&self, b: &Builder, exception: Value, ty: Type) -> Value {
        b.convert(b.load(I64, b.offset(exception, PAYLOAD_OFFSET)), ty)
    }

    /// Ends an exception that came from [`throw`](Self::throw), and gives its payload. Any other is rethrown.
    #[track_caller]
    pub fn catch(&self, b: &Builder, exception: Value, ty: Type) -> Value {
        b.if_then(b.not(is_own(b, exception)), || self.rethrow(b, exception));
        let payload = self.payload(b, exception, ty);
        b.call(self.free, [b.int(I32, 0), exception]);
        payload
    }
}

#[track_caller]
fn is_own(b: &Builder, exception: Value) -> Value {
    b.eq(b.load(I64, exception), b.int(I64, Exceptions::CLASS as i64))
}

/// libgcc's routine finds the pad and enters it. Asked as if to clean up, it also tells a search that there is one.
fn personality(b: &Builder) {
    let [version, actions, class, exception, context] = [0, 1, 2, 3, 4].map(|index| b.param(index));
    let is_search = b.ne(b.and(actions, b.int(I32, SEARCH_PHASE)), b.int(I32, 0));
    let wants_handler = b.and(is_search, b.eq(class, b.int(I64, Exceptions::CLASS as i64)));
    let actions = b.select(wants_handler, b.int(I32, CLEANUP_PHASE), actions);
    let answer = call_library(b, CLEANUP_PERSONALITY, &[version, actions, class, exception, context], &[I32]);
    let is_handler = b.and(wants_handler, b.eq(answer, b.int(I32, INSTALL_CONTEXT)));
    b.ret([b.select(is_handler, b.int(I32, HANDLER_FOUND), answer)]);
}

/// Calls a library function with the signature that it really has, however the module may have declared it.
pub fn call_library(b: &Builder, name: &str, arguments: &[Value], results: &[Type]) -> Value {
    let signature = Signature::new(arguments.iter().map(|&argument| b.type_of(argument)), results.iter().copied());
    let symbol = b.with_module(|module| module.lookup(name)).unwrap_or_else(|| b.declare(name, signature.clone()));
    b.call_indirect(b.address(symbol), signature, arguments)
}

/// An internal function of the runtime, which is defined unless the module has it already.
#[track_caller]
pub fn helper(
    module: &mut Module,
    name: &str,
    signature: Signature,
    build: impl FnOnce(&Builder),
) -> Result<Symbol, BuildError> {
    let symbol = module.declare(name, signature)?;
    if !module.symbol(symbol).is_defined() {
        module.define_declared(symbol, build)?;
        module.symbol_mut(symbol).linkage = Linkage::Internal;
    }
    Ok(symbol)
}
