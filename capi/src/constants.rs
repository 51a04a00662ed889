//! The numbers in the header. cbindgen needs literals, so those that mirror the library's are checked against it.

use crate::LufferType;
use luffer::{AtomicOperation, Flags, Ordering, TrapCode};

/// True or false. In memory, a byte that is 0 or 1.
pub const LUFFER_BOOL: LufferType = 0;
/// An 8-bit integer. Operations, not types, are signed or unsigned.
pub const LUFFER_I8: LufferType = 1;
/// A 16-bit integer.
pub const LUFFER_I16: LufferType = 2;
/// A 32-bit integer.
pub const LUFFER_I32: LufferType = 3;
/// A 64-bit integer.
pub const LUFFER_I64: LufferType = 4;
/// A 128-bit integer.
pub const LUFFER_I128: LufferType = 5;
/// IEEE 754 binary32.
pub const LUFFER_F32: LufferType = 6;
/// IEEE 754 binary64.
pub const LUFFER_F64: LufferType = 7;
/// The x87 extended format: 10 bytes, padded to 16 in aggregates.
pub const LUFFER_F80: LufferType = 8;
/// An address. It is not an integer: it keeps to the object that it was derived from.
pub const LUFFER_PTR: LufferType = 9;
/// Sixteen `i8` lanes.
pub const LUFFER_I8X16: LufferType = 10;
/// Eight `i16` lanes.
pub const LUFFER_I16X8: LufferType = 11;
/// Four `i32` lanes.
pub const LUFFER_I32X4: LufferType = 12;
/// Two `i64` lanes.
pub const LUFFER_I64X2: LufferType = 13;
/// Four `f32` lanes.
pub const LUFFER_F32X4: LufferType = 14;
/// Two `f64` lanes.
pub const LUFFER_F64X2: LufferType = 15;
/// Eight `i8` lanes.
pub const LUFFER_I8X8: LufferType = 16;
/// Four `i16` lanes.
pub const LUFFER_I16X4: LufferType = 17;
/// Two `i32` lanes.
pub const LUFFER_I32X2: LufferType = 18;
/// Two `f32` lanes.
pub const LUFFER_F32X2: LufferType = 19;
/// Thirty-two `i8` lanes.
pub const LUFFER_I8X32: LufferType = 20;
/// Sixteen `i16` lanes.
pub const LUFFER_I16X16: LufferType = 21;
/// Eight `i32` lanes.
pub const LUFFER_I32X8: LufferType = 22;
/// Four `i64` lanes.
pub const LUFFER_I64X4: LufferType = 23;
/// Eight `f32` lanes.
pub const LUFFER_F32X8: LufferType = 24;
/// Four `f64` lanes.
pub const LUFFER_F64X4: LufferType = 25;
/// Sixty-four `i8` lanes.
pub const LUFFER_I8X64: LufferType = 26;
/// Thirty-two `i16` lanes.
pub const LUFFER_I16X32: LufferType = 27;
/// Sixteen `i32` lanes.
pub const LUFFER_I32X16: LufferType = 28;
/// Eight `i64` lanes.
pub const LUFFER_I64X8: LufferType = 29;
/// Sixteen `f32` lanes.
pub const LUFFER_F32X16: LufferType = 30;
/// Eight `f64` lanes.
pub const LUFFER_F64X8: LufferType = 31;
/// IEEE 754 binary128.
pub const LUFFER_F128: LufferType = 32;

/// Joined to a narrow integer in a signature: it is widened with its sign.
pub const LUFFER_SIGNED: u32 = 0x4000_0000;
/// Joined to a narrow integer in a signature: it is widened with zeros.
pub const LUFFER_UNSIGNED: u32 = 0x2000_0000;
/// Of a signature: more arguments may follow.
pub const LUFFER_VARIADIC: u32 = 1;
/// Of a signature: the convention in which any function can tail-call any other.
pub const LUFFER_TAIL: u32 = 2;
/// Of a signature: C's convention, with more registers for several results.
pub const LUFFER_WIDE_RESULTS: u32 = 4;
/// Of a signature: C's convention, where a first `LUFFER_PTR` travels as the address of a result in memory does.
pub const LUFFER_RESULT_FIRST: u32 = 8;
/// Of a signature: the convention of Windows on x86-64, which C calls `ms_abi`.
pub const LUFFER_WINDOWS: u32 = 16;
/// Of a global: it is never written.
pub const LUFFER_CONSTANT: u32 = 1;
/// Of a global: each thread has its own.
pub const LUFFER_THREAD_LOCAL: u32 = 2;

/// A property: only this module sees the symbol.
pub const LUFFER_INTERNAL: u32 = 1;
/// A property: the definition gives way to another, or the declaration may stay null.
pub const LUFFER_WEAK: u32 = 2;
/// A property: a shared library does not export the symbol.
pub const LUFFER_HIDDEN: u32 = 3;
/// A property: the optimiser keeps the symbol though nothing uses it.
pub const LUFFER_KEEP: u32 = 4;
/// A property: the function is inlined wherever it can be.
pub const LUFFER_ALWAYS_INLINE: u32 = 5;
/// A property: the function is never inlined.
pub const LUFFER_NEVER_INLINE: u32 = 6;
/// A property: the function never returns.
pub const LUFFER_NO_RETURN: u32 = 7;
/// A property: the function may return again, as `setjmp` does.
pub const LUFFER_RETURNS_TWICE: u32 = 8;
/// A property: the function is seldom called.
pub const LUFFER_COLD: u32 = 9;

/// A promise: the result fits as a signed integer.
pub const LUFFER_NO_SIGNED_WRAP: u32 = 1;
/// A promise: the division does not trap.
pub const LUFFER_NO_TRAP: u32 = 2;
/// A promise of `luffer_copy_bytes`: the two do not overlap.
pub const LUFFER_NO_ALIAS: u32 = 4;
/// A promise of a load: the memory never changes.
pub const LUFFER_READ_ONLY: u32 = 8;
/// A promise: the float fits the integer that it is converted to.
pub const LUFFER_IN_RANGE: u32 = 16;
/// Of an access: it happens exactly as written.
pub const LUFFER_VOLATILE: u32 = 32;
/// Of an access: a fault in it is a trap. An atomic access takes it joined to its ordering.
pub const LUFFER_MAY_TRAP: u32 = 64;

/// Of float arithmetic: sums and products may be taken in any order.
pub const LUFFER_REORDER: u32 = 1;
/// Of float arithmetic: a product and a sum may be rounded once.
pub const LUFFER_FUSE: u32 = 2;

/// A step of `luffer_reduce`: `luffer_add`.
pub const LUFFER_REDUCE_ADD: u32 = 0;
/// A step of `luffer_reduce`: `luffer_mul`.
pub const LUFFER_REDUCE_MUL: u32 = 1;
/// A step of `luffer_reduce`: `luffer_and`.
pub const LUFFER_REDUCE_AND: u32 = 2;
/// A step of `luffer_reduce`: `luffer_or`.
pub const LUFFER_REDUCE_OR: u32 = 3;
/// A step of `luffer_reduce`: `luffer_xor`.
pub const LUFFER_REDUCE_XOR: u32 = 4;
/// A step of `luffer_reduce`: `luffer_min`.
pub const LUFFER_REDUCE_MIN: u32 = 5;
/// A step of `luffer_reduce`: `luffer_max`.
pub const LUFFER_REDUCE_MAX: u32 = 6;
/// A step of `luffer_reduce`: `luffer_min_unsigned`.
pub const LUFFER_REDUCE_MIN_UNSIGNED: u32 = 7;
/// A step of `luffer_reduce`: `luffer_max_unsigned`.
pub const LUFFER_REDUCE_MAX_UNSIGNED: u32 = 8;
/// A step of `luffer_reduce`: `luffer_min_number`.
pub const LUFFER_REDUCE_MIN_NUMBER: u32 = 9;
/// A step of `luffer_reduce`: `luffer_max_number`.
pub const LUFFER_REDUCE_MAX_NUMBER: u32 = 10;

/// An ordering: C's `memory_order_relaxed`.
pub const LUFFER_RELAXED: u32 = 0;
/// An ordering: C's `memory_order_acquire`.
pub const LUFFER_ACQUIRE: u32 = 1;
/// An ordering: C's `memory_order_release`.
pub const LUFFER_RELEASE: u32 = 2;
/// An ordering: C's `memory_order_acq_rel`.
pub const LUFFER_ACQUIRE_RELEASE: u32 = 3;
/// An ordering: C's `memory_order_seq_cst`.
pub const LUFFER_SEQUENTIALLY_CONSISTENT: u32 = 4;

/// An atomic update that stores `operand`.
pub const LUFFER_ATOMIC_EXCHANGE: u32 = 0;
/// An atomic update that stores `old + operand`.
pub const LUFFER_ATOMIC_ADD: u32 = 1;
/// An atomic update that stores `old - operand`.
pub const LUFFER_ATOMIC_SUB: u32 = 2;
/// An atomic update that stores `old & operand`.
pub const LUFFER_ATOMIC_AND: u32 = 3;
/// An atomic update that stores `old | operand`.
pub const LUFFER_ATOMIC_OR: u32 = 4;
/// An atomic update that stores `old ^ operand`.
pub const LUFFER_ATOMIC_XOR: u32 = 5;
/// An atomic update that stores `~(old & operand)`.
pub const LUFFER_ATOMIC_NAND: u32 = 6;

/// A trap: an integer was divided by zero.
pub const LUFFER_TRAP_DIVISION_BY_ZERO: u32 = 0xffff_ffff;
/// A trap: the least integer was divided by -1.
pub const LUFFER_TRAP_DIVISION_OVERFLOW: u32 = 0xffff_fffe;
/// A trap: an access with `LUFFER_MAY_TRAP` faulted.
pub const LUFFER_TRAP_MEMORY_FAULT: u32 = 0xffff_fffd;
/// A trap: the stack ran out.
pub const LUFFER_TRAP_STACK_OVERFLOW: u32 = 0xffff_fffc;
/// A trap: nothing caught what `luffer_throw` threw.
pub const LUFFER_TRAP_UNCAUGHT_EXCEPTION: u32 = 0xffff_fffb;
/// A trap: the function was removed, or could not be compiled.
pub const LUFFER_TRAP_MISSING_FUNCTION: u32 = 0xffff_fffa;
/// A trap: a walk of the roots met a frame that it cannot pass.
pub const LUFFER_TRAP_INCOMPLETE_WALK: u32 = 0xffff_fff8;
/// A trap: `luffer_jit_interrupt` was called.
pub const LUFFER_TRAP_INTERRUPTED: u32 = 0xffff_fff7;
/// A trap: a sanitiser found undefined behaviour.
pub const LUFFER_TRAP_FAILED_CHECK: u32 = 0xffff_fff3;

/// Of a JIT: it compiles each function at its first call.
pub const LUFFER_JIT_LAZY: u32 = 1;
/// Of a JIT: it compiles each function at level 0 first, and again in the background once it is hot.
pub const LUFFER_JIT_TIERED: u32 = 2;
/// Of a JIT: gdb sees its code.
pub const LUFFER_JIT_DEBUGGER: u32 = 4;
/// A JIT's flag: modules cannot use the symbols of the process, only those that are added.
pub const LUFFER_JIT_NO_PROCESS_SYMBOLS: u32 = 8;
/// A JIT's flag: `luffer_jit_interrupt` can stop running code.
pub const LUFFER_JIT_INTERRUPTIBLE: u32 = 16;

const _: () = {
    assert!(LUFFER_BOOL == luffer::BOOL.to_bits());
    assert!(LUFFER_I8 == luffer::I8.to_bits());
    assert!(LUFFER_I16 == luffer::I16.to_bits());
    assert!(LUFFER_I32 == luffer::I32.to_bits());
    assert!(LUFFER_I64 == luffer::I64.to_bits());
    assert!(LUFFER_I128 == luffer::I128.to_bits());
    assert!(LUFFER_F32 == luffer::F32.to_bits());
    assert!(LUFFER_F64 == luffer::F64.to_bits());
    assert!(LUFFER_F80 == luffer::F80.to_bits());
    assert!(LUFFER_F128 == luffer::F128.to_bits());
    assert!(LUFFER_PTR == luffer::PTR.to_bits());
    assert!(LUFFER_I8X16 == luffer::I8X16.to_bits());
    assert!(LUFFER_I16X8 == luffer::I16X8.to_bits());
    assert!(LUFFER_I32X4 == luffer::I32X4.to_bits());
    assert!(LUFFER_I64X2 == luffer::I64X2.to_bits());
    assert!(LUFFER_F32X4 == luffer::F32X4.to_bits());
    assert!(LUFFER_F64X2 == luffer::F64X2.to_bits());
    assert!(LUFFER_I8X8 == luffer::I8X8.to_bits());
    assert!(LUFFER_I16X4 == luffer::I16X4.to_bits());
    assert!(LUFFER_I32X2 == luffer::I32X2.to_bits());
    assert!(LUFFER_F32X2 == luffer::F32X2.to_bits());
    assert!(LUFFER_I8X32 == luffer::I8X32.to_bits());
    assert!(LUFFER_I16X16 == luffer::I16X16.to_bits());
    assert!(LUFFER_I32X8 == luffer::I32X8.to_bits());
    assert!(LUFFER_I64X4 == luffer::I64X4.to_bits());
    assert!(LUFFER_F32X8 == luffer::F32X8.to_bits());
    assert!(LUFFER_F64X4 == luffer::F64X4.to_bits());
    assert!(LUFFER_I8X64 == luffer::I8X64.to_bits());
    assert!(LUFFER_I16X32 == luffer::I16X32.to_bits());
    assert!(LUFFER_I32X16 == luffer::I32X16.to_bits());
    assert!(LUFFER_I64X8 == luffer::I64X8.to_bits());
    assert!(LUFFER_F32X16 == luffer::F32X16.to_bits());
    assert!(LUFFER_F64X8 == luffer::F64X8.to_bits());
    assert!(LUFFER_NO_SIGNED_WRAP == Flags::NO_SIGNED_WRAP.to_bits());
    assert!(LUFFER_NO_TRAP == Flags::NO_TRAP.to_bits());
    assert!(LUFFER_NO_ALIAS == Flags::NO_ALIAS.to_bits());
    assert!(LUFFER_READ_ONLY == Flags::READ_ONLY.to_bits());
    assert!(LUFFER_IN_RANGE == Flags::IN_RANGE.to_bits());
    assert!(LUFFER_VOLATILE == Flags::VOLATILE.to_bits());
    assert!(LUFFER_MAY_TRAP == Flags::MAY_TRAP.to_bits());
    assert!(LUFFER_RELAXED == Ordering::Relaxed as u32);
    assert!(LUFFER_ACQUIRE == Ordering::Acquire as u32);
    assert!(LUFFER_RELEASE == Ordering::Release as u32);
    assert!(LUFFER_ACQUIRE_RELEASE == Ordering::AcquireRelease as u32);
    assert!(LUFFER_SEQUENTIALLY_CONSISTENT == Ordering::SequentiallyConsistent as u32);
    assert!(LUFFER_ATOMIC_EXCHANGE == AtomicOperation::Exchange as u32);
    assert!(LUFFER_ATOMIC_ADD == AtomicOperation::Add as u32);
    assert!(LUFFER_ATOMIC_SUB == AtomicOperation::Sub as u32);
    assert!(LUFFER_ATOMIC_AND == AtomicOperation::And as u32);
    assert!(LUFFER_ATOMIC_OR == AtomicOperation::Or as u32);
    assert!(LUFFER_ATOMIC_XOR == AtomicOperation::Xor as u32);
    assert!(LUFFER_ATOMIC_NAND == AtomicOperation::Nand as u32);
    assert!(LUFFER_TRAP_DIVISION_BY_ZERO == TrapCode::DIVISION_BY_ZERO.0);
    assert!(LUFFER_TRAP_DIVISION_OVERFLOW == TrapCode::DIVISION_OVERFLOW.0);
    assert!(LUFFER_TRAP_MEMORY_FAULT == TrapCode::MEMORY_FAULT.0);
    assert!(LUFFER_TRAP_STACK_OVERFLOW == TrapCode::STACK_OVERFLOW.0);
    assert!(LUFFER_TRAP_UNCAUGHT_EXCEPTION == TrapCode::UNCAUGHT_EXCEPTION.0);
    assert!(LUFFER_TRAP_MISSING_FUNCTION == TrapCode::MISSING_FUNCTION.0);
    assert!(LUFFER_TRAP_INCOMPLETE_WALK == TrapCode::INCOMPLETE_WALK.0);
    assert!(LUFFER_TRAP_INTERRUPTED == TrapCode::INTERRUPTED.0);
    assert!(LUFFER_TRAP_FAILED_CHECK == TrapCode::FAILED_CHECK.0);
};
