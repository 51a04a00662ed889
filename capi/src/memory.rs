//! Addresses, loads and stores, atomic access and variadic arguments.

use crate::arguments::{choice, operation_flags};
use crate::builder::build;
use crate::error::Outcome;
use crate::*;
use luffer::{Access, AtomicOperation, Ordering};

/// The details of a load or store.
#[repr(C)]
pub struct LufferAccess {
    /// Bytes to add to the address.
    offset: i32,
    /// `LUFFER_VOLATILE`, `LUFFER_MAY_TRAP` and, for a load, `LUFFER_READ_ONLY`.
    flags: u32,
    /// Accesses of two different nonzero classes promise not to overlap.
    alias_class: u16,
}

impl LufferAccess {
    fn get(&self) -> Outcome<Access> {
        Ok(Access { offset: self.offset, flags: operation_flags(self.flags)?, alias_class: self.alias_class })
    }
}

fn order(ordering: u32) -> Outcome<Ordering> {
    choice(Ordering::ALL, ordering, "ordering")
}

/// An atomic access's ordering and flags.
fn order_and_flags(joined: u32) -> Outcome<(Ordering, luffer::Flags)> {
    Ok((order(joined & !LUFFER_MAY_TRAP)?, operation_flags(joined & LUFFER_MAY_TRAP)?))
}

/// The address of a function or global. For a thread-local, that of this thread's.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_address(b: *mut LufferBuilder, symbol: LufferSymbol) -> LufferValue {
    build(b, "luffer_address", |this, b| this.give(b.address(symbol.get())))
}

/// The address of stack memory for one `ty`, which lasts until the function returns.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_slot(b: *mut LufferBuilder, ty: LufferType) -> LufferValue {
    build(b, "luffer_slot", |this, b| this.give(b.slot(this.ty(ty)?)))
}

/// As `luffer_slot`, by size and alignment in bytes.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_slot_bytes(b: *mut LufferBuilder, size: u64, alignment: u32) -> LufferValue {
    build(b, "luffer_slot_bytes", |this, b| this.give(b.slot_bytes(size, alignment)))
}

/// Starts a slot's life, with unspecified bytes. Slots whose lives do not overlap may share space.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lifetime_start(b: *mut LufferBuilder, slot: LufferValue) {
    build(b, "luffer_lifetime_start", |this, b| {
        b.lifetime_start(this.value(slot)?);
        Ok(())
    })
}

/// Ends a slot's life.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lifetime_end(b: *mut LufferBuilder, slot: LufferValue) {
    build(b, "luffer_lifetime_end", |this, b| {
        b.lifetime_end(this.value(slot)?);
        Ok(())
    })
}

/// `address` moved by a constant number of bytes.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_offset(b: *mut LufferBuilder, address: LufferValue, bytes: i64) -> LufferValue {
    build(b, "luffer_offset", |this, b| this.give(b.offset(this.value(address)?, bytes)))
}

/// `address` moved by a signed integer number of bytes.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_bytes(b: *mut LufferBuilder, address: LufferValue, bytes: LufferValue) -> LufferValue {
    build(b, "luffer_add_bytes", |this, b| this.give(b.add_bytes(this.value(address)?, this.value(bytes)?)))
}

/// The address of a field of the struct or union `ty` at `address`, or of an array's element by constant index.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_field(
    b: *mut LufferBuilder,
    ty: LufferType,
    address: LufferValue,
    index: usize,
) -> LufferValue {
    build(b, "luffer_field", |this, b| this.give(b.field(this.ty(ty)?, this.value(address)?, index)))
}

/// The address of the `element` that lies `index`, a signed integer, past the one at `address`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_element(
    b: *mut LufferBuilder,
    element: LufferType,
    address: LufferValue,
    index: LufferValue,
) -> LufferValue {
    build(b, "luffer_element", |this, b| {
        this.give(b.element(this.ty(element)?, this.value(address)?, this.value(index)?))
    })
}

/// Takes `size` bytes of stack each time it runs, until the function returns or the stack is restored.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_alloca(b: *mut LufferBuilder, size: LufferValue, alignment: u32) -> LufferValue {
    build(b, "luffer_alloca", |this, b| this.give(b.alloca(this.value(size)?, alignment)))
}

/// A mark for `luffer_stack_restore`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_stack_save(b: *mut LufferBuilder) -> LufferValue {
    build(b, "luffer_stack_save", |this, b| this.give(b.stack_save()))
}

/// Frees every `luffer_alloca` made since the mark.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_stack_restore(b: *mut LufferBuilder, mark: LufferValue) {
    build(b, "luffer_stack_restore", |this, b| {
        b.stack_restore(this.value(mark)?);
        Ok(())
    })
}

/// The frame pointer of the machine function that runs this.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_frame_address(b: *mut LufferBuilder) -> LufferValue {
    build(b, "luffer_frame_address", |this, b| this.give(b.frame_address()))
}

/// Where the machine function that runs this will return to.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_return_address(b: *mut LufferBuilder) -> LufferValue {
    build(b, "luffer_return_address", |this, b| this.give(b.return_address()))
}

/// Reads a `ty`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_load(b: *mut LufferBuilder, ty: LufferType, address: LufferValue) -> LufferValue {
    build(b, "luffer_load", |this, b| this.give(b.load(this.ty(ty)?, this.value(address)?)))
}

/// Reads a `ty`, with an offset, flags or an alias class.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_load_with(
    b: *mut LufferBuilder,
    ty: LufferType,
    address: LufferValue,
    access: LufferAccess,
) -> LufferValue {
    build(b, "luffer_load_with", |this, b| this.give(b.load_with(this.ty(ty)?, this.value(address)?, access.get()?)))
}

/// Writes `value` at `address`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_store(b: *mut LufferBuilder, address: LufferValue, value: LufferValue) {
    build(b, "luffer_store", |this, b| {
        b.store(this.value(address)?, this.value(value)?);
        Ok(())
    })
}

/// Writes `value` at `address`, with an offset, flags or an alias class.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_store_with(
    b: *mut LufferBuilder,
    address: LufferValue,
    value: LufferValue,
    access: LufferAccess,
) {
    build(b, "luffer_store_with", |this, b| {
        b.store_with(this.value(address)?, this.value(value)?, access.get()?);
        Ok(())
    })
}

/// Copies one `ty`. The two may overlap.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_copy(b: *mut LufferBuilder, ty: LufferType, to: LufferValue, from: LufferValue) {
    build(b, "luffer_copy", |this, b| {
        b.copy(this.ty(ty)?, this.value(to)?, this.value(from)?);
        Ok(())
    })
}

/// Copies `size` bytes. The flags may be `LUFFER_NO_ALIAS`, as for C's `memcpy`, `LUFFER_VOLATILE` and
/// `LUFFER_MAY_TRAP`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_copy_bytes(
    b: *mut LufferBuilder,
    to: LufferValue,
    from: LufferValue,
    size: LufferValue,
    flags: u32,
) {
    build(b, "luffer_copy_bytes", |this, b| {
        b.copy_bytes(this.value(to)?, this.value(from)?, this.value(size)?, operation_flags(flags)?);
        Ok(())
    })
}

/// Sets `size` bytes to the low byte of the integer `byte`. The flags may be `LUFFER_VOLATILE` and `LUFFER_MAY_TRAP`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_fill(
    b: *mut LufferBuilder,
    to: LufferValue,
    byte: LufferValue,
    size: LufferValue,
    flags: u32,
) {
    build(b, "luffer_fill", |this, b| {
        b.fill_with(this.value(to)?, this.value(byte)?, this.value(size)?, operation_flags(flags)?);
        Ok(())
    })
}

/// Hints that `address` will be read. It never faults.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_prefetch(b: *mut LufferBuilder, address: LufferValue) {
    build(b, "luffer_prefetch", |this, b| {
        b.prefetch(this.value(address)?);
        Ok(())
    })
}

/// Reads a naturally aligned `i8` to `i64` or `ptr`, atomically.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_atomic_load(
    b: *mut LufferBuilder,
    ty: LufferType,
    address: LufferValue,
    ordering: u32,
) -> LufferValue {
    build(b, "luffer_atomic_load", |this, b| {
        let (ordering, flags) = order_and_flags(ordering)?;
        this.give(b.atomic_load_with(this.ty(ty)?, this.value(address)?, ordering, flags))
    })
}

/// Writes `value` at `address`, atomically.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_atomic_store(b: *mut LufferBuilder, address: LufferValue, value: LufferValue, ordering: u32) {
    build(b, "luffer_atomic_store", |this, b| {
        let (ordering, flags) = order_and_flags(ordering)?;
        b.atomic_store_with(this.value(address)?, this.value(value)?, ordering, flags);
        Ok(())
    })
}

/// Combines the value at `address` with `operand`, atomically, and gives the old value.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_atomic_update(
    b: *mut LufferBuilder,
    operation: u32,
    address: LufferValue,
    operand: LufferValue,
    ordering: u32,
) -> LufferValue {
    build(b, "luffer_atomic_update", |this, b| {
        let (ordering, flags) = order_and_flags(ordering)?;
        let operation = choice(AtomicOperation::ALL, operation, "atomic operation")?;
        this.give(b.atomic_update_with(operation, this.value(address)?, this.value(operand)?, ordering, flags))
    })
}

/// Writes `desired` at `address` if `expected` is there, atomically. Gives the old value, and whether it wrote.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_compare_exchange(
    b: *mut LufferBuilder,
    address: LufferValue,
    expected: LufferValue,
    desired: LufferValue,
    ordering: u32,
) -> LufferPair {
    build(b, "luffer_compare_exchange", |this, b| {
        let (ordering, flags) = order_and_flags(ordering)?;
        this.give_pair(b.compare_exchange_with(
            this.value(address)?,
            this.value(expected)?,
            this.value(desired)?,
            ordering,
            flags,
        ))
    })
}

/// Orders memory accesses. `LUFFER_RELAXED` holds back only the compiler.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_fence(b: *mut LufferBuilder, ordering: u32) {
    build(b, "luffer_fence", |_, b| {
        b.fence(order(ordering)?);
        Ok(())
    })
}

/// Points `list`, the address of a `luffer_va_list`, to the first variadic argument.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_va_start(b: *mut LufferBuilder, list: LufferValue) {
    build(b, "luffer_va_start", |this, b| {
        b.va_start(this.value(list)?);
        Ok(())
    })
}

/// Takes the next variadic argument. For an aggregate, gives the address of a copy in a slot of its own.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_va_arg(b: *mut LufferBuilder, ty: LufferType, list: LufferValue) -> LufferValue {
    build(b, "luffer_va_arg", |this, b| this.give(b.va_arg(this.ty(ty)?, this.value(list)?)))
}
