//! Addresses, stack memory, loads and stores, atomics, and variadic argument lists.

use super::state::{Outcome, State};
use super::{Builder, Value};
use crate::types::check_alignment;
use crate::{
    AtomicOperation, BOOL, Definition, Flags, I8, I64, InstData, Opcode, Ordering, PTR, SlotData, Symbol, Type,
};

/// The details of a load or store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// Bytes to add to the address.
    pub offset: i32,
    /// [`Flags::VOLATILE`], [`Flags::MAY_TRAP`] and, for a load, [`Flags::READ_ONLY`].
    pub flags: Flags,
    /// Accesses of two different nonzero classes promise not to overlap.
    pub alias_class: u16,
}

impl Access {
    /// A plain access this many bytes past the address.
    pub fn at(offset: i32) -> Self {
        Self { offset, ..Self::default() }
    }

    /// An access with these flags.
    pub fn with(flags: Flags) -> Self {
        Self { flags, ..Self::default() }
    }

    fn apply(self, data: InstData) -> InstData {
        data.with_immediate(self.offset as u32).with_flags(self.flags).with_detail(self.alias_class)
    }
}

/// Addresses.
impl Builder {
    /// The address of a function or global. For a thread-local, that of this thread's.
    #[track_caller]
    pub fn address(&self, symbol: Symbol) -> Value {
        self.run("address", |state| state.address(symbol))
    }

    /// The address of stack memory for one `ty`, which lasts until the function returns. Its first bytes are
    /// unspecified. Each call of this method makes one slot, however often the code here runs.
    #[track_caller]
    pub fn slot(&self, ty: Type) -> Value {
        self.run("slot", |state| state.slot_for(ty))
    }

    /// As [`Builder::slot`], by size and alignment in bytes.
    #[track_caller]
    pub fn slot_bytes(&self, size: u64, alignment: u32) -> Value {
        self.run("slot_bytes", |state| state.slot(size, alignment))
    }

    /// Starts a slot's life, with unspecified bytes. Slots whose lives do not overlap may share space.
    #[track_caller]
    pub fn lifetime_start(&self, slot: Value) {
        self.effect("lifetime_start", Opcode::LifetimeStart, &[slot], 0);
    }

    /// Ends a slot's life.
    #[track_caller]
    pub fn lifetime_end(&self, slot: Value) {
        self.effect("lifetime_end", Opcode::LifetimeEnd, &[slot], 0);
    }

    /// `address` moved by a constant number of bytes.
    #[track_caller]
    pub fn offset(&self, address: Value, bytes: i64) -> Value {
        self.run("offset", |state| state.offset(address, bytes))
    }

    /// `address` moved by a signed integer number of bytes.
    #[track_caller]
    pub fn add_bytes(&self, address: Value, bytes: Value) -> Value {
        self.run("add_bytes", |state| state.index(address, bytes, 1))
    }

    /// The address of a field of the struct or union `ty` at `address`, or of an array's element by constant index.
    #[track_caller]
    pub fn field(&self, ty: Type, address: Value, index: usize) -> Value {
        self.run("field", |state| {
            let field = state.module.types.field(ty, index).ok_or_else(|| format!("{ty} has no field {index}"))?;
            state.offset(address, field.offset as i64)
        })
    }

    /// The address of the `element` that lies `index`, a signed integer, past the one at `address`.
    #[track_caller]
    pub fn element(&self, element: Type, address: Value, index: Value) -> Value {
        self.run("element", |state| {
            state.module.types.check(element)?;
            state.index(address, index, state.module.types.size(element) as i64)
        })
    }

    /// Takes `size` bytes of stack each time it runs, until the function returns or the stack is restored.
    #[track_caller]
    pub fn alloca(&self, size: Value, alignment: u32) -> Value {
        self.run("alloca", |state| {
            let size = state.resize(size, I64, false)?;
            state.emit_value(InstData::new(Opcode::Alloca, &[size.raw]).with_immediate(alignment), PTR)
        })
    }

    /// A mark for [`Builder::stack_restore`].
    #[track_caller]
    pub fn stack_save(&self) -> Value {
        self.query("stack_save", Opcode::StackSave, &[], 0, PTR)
    }

    /// Frees every [`Builder::alloca`] made since the mark.
    #[track_caller]
    pub fn stack_restore(&self, mark: Value) {
        self.effect("stack_restore", Opcode::StackRestore, &[mark], 0);
    }

    /// The frame pointer of the machine function that runs this.
    #[track_caller]
    pub fn frame_address(&self) -> Value {
        self.query("frame_address", Opcode::FrameAddress, &[], 0, PTR)
    }

    /// Where the machine function that runs this will return to.
    #[track_caller]
    pub fn return_address(&self) -> Value {
        self.query("return_address", Opcode::ReturnAddress, &[], 0, PTR)
    }
}

/// Reading and writing. No access needs alignment, except atomic ones.
impl Builder {
    /// Reads a `ty`.
    #[track_caller]
    pub fn load(&self, ty: Type, address: Value) -> Value {
        self.load_with(ty, address, Access::default())
    }

    /// Reads a `ty`, with an offset, flags or an alias class.
    #[track_caller]
    pub fn load_with(&self, ty: Type, address: Value, access: Access) -> Value {
        self.run("load", |state| {
            let is_usual = state.type_of(address)? == PTR && access.flags == Flags::NONE && ty.is_value();
            state.emit_usual_value(is_usual, access.apply(InstData::load(address.raw, 0)), ty)
        })
    }

    /// Writes `value` at `address`.
    #[track_caller]
    pub fn store(&self, address: Value, value: Value) {
        self.store_with(address, value, Access::default());
    }

    /// Writes `value` at `address`, with an offset, flags or an alias class.
    #[track_caller]
    pub fn store_with(&self, address: Value, value: Value, access: Access) {
        self.run("store", |state| {
            let is_usual = state.type_of(address)? == PTR && access.flags == Flags::NONE;
            state
                .emit_usual(is_usual, access.apply(InstData::store(address.raw, 0, state.value(value)?)), &[])
                .map(drop)
        });
    }

    /// Copies one `ty`. The two may overlap.
    #[track_caller]
    pub fn copy(&self, ty: Type, to: Value, from: Value) {
        self.run("copy", |state| state.copy(ty, to, from));
    }

    /// Copies `size` bytes. The flags may be [`Flags::NO_ALIAS`], as for C's `memcpy`, [`Flags::VOLATILE`] and
    /// [`Flags::MAY_TRAP`].
    #[track_caller]
    pub fn copy_bytes(&self, to: Value, from: Value, size: Value, flags: Flags) {
        self.run("copy_bytes", |state| state.block_operation(Opcode::Copy, [to, from, size], flags));
    }

    /// Sets `size` bytes to the low byte of the integer `byte`.
    #[track_caller]
    pub fn fill(&self, to: Value, byte: Value, size: Value) {
        self.fill_with(to, byte, size, Flags::NONE);
    }

    /// As [`Builder::fill`]. The flags may be [`Flags::VOLATILE`] and [`Flags::MAY_TRAP`].
    #[track_caller]
    pub fn fill_with(&self, to: Value, byte: Value, size: Value, flags: Flags) {
        self.run("fill", |state| {
            let byte = state.resize(byte, I8, false)?;
            state.block_operation(Opcode::Fill, [to, byte, size], flags)
        });
    }

    /// Hints that `address` will be read. It never faults.
    #[track_caller]
    pub fn prefetch(&self, address: Value) {
        self.effect("prefetch", Opcode::Prefetch, &[address], 0);
    }

    /// Reads a naturally aligned `i8` to `i64` or `ptr`, atomically.
    #[track_caller]
    pub fn atomic_load(&self, ty: Type, address: Value, ordering: Ordering) -> Value {
        self.atomic_load_with(ty, address, ordering, Flags::NONE)
    }

    /// As [`Builder::atomic_load`]. In this and the other atomic accesses, the flags may be [`Flags::MAY_TRAP`].
    #[track_caller]
    pub fn atomic_load_with(&self, ty: Type, address: Value, ordering: Ordering, flags: Flags) -> Value {
        self.run("atomic_load", |state| {
            state.emit_value(state.atomic(Opcode::AtomicLoad, &[address], ordering as u16, flags)?, ty)
        })
    }

    /// Writes `value` at `address`, atomically.
    #[track_caller]
    pub fn atomic_store(&self, address: Value, value: Value, ordering: Ordering) {
        self.atomic_store_with(address, value, ordering, Flags::NONE);
    }

    /// As [`Builder::atomic_store`], with flags.
    #[track_caller]
    pub fn atomic_store_with(&self, address: Value, value: Value, ordering: Ordering, flags: Flags) {
        self.run("atomic_store", |state| {
            state.emit(state.atomic(Opcode::AtomicStore, &[address, value], ordering as u16, flags)?, &[]).map(drop)
        });
    }

    /// Combines the value at `address` with `operand`, atomically, and gives the old value.
    #[track_caller]
    pub fn atomic_update(
        &self,
        operation: AtomicOperation,
        address: Value,
        operand: Value,
        ordering: Ordering,
    ) -> Value {
        self.atomic_update_with(operation, address, operand, ordering, Flags::NONE)
    }

    /// As [`Builder::atomic_update`], with flags.
    #[track_caller]
    pub fn atomic_update_with(
        &self,
        operation: AtomicOperation,
        address: Value,
        operand: Value,
        ordering: Ordering,
        flags: Flags,
    ) -> Value {
        let detail = (operation as u16) << 8 | ordering as u16;
        self.run("atomic_update", |state| {
            let data = state.atomic(Opcode::AtomicUpdate, &[address, operand], detail, flags)?;
            state.emit_value(data, state.type_of(operand)?)
        })
    }

    /// Writes `new` at `address` if `expected` is there, atomically. Gives the old value, and whether it wrote.
    #[track_caller]
    pub fn compare_exchange(&self, address: Value, expected: Value, new: Value, ordering: Ordering) -> (Value, Value) {
        self.compare_exchange_with(address, expected, new, ordering, Flags::NONE)
    }

    /// As [`Builder::compare_exchange`], with flags.
    #[track_caller]
    pub fn compare_exchange_with(
        &self,
        address: Value,
        expected: Value,
        new: Value,
        ordering: Ordering,
        flags: Flags,
    ) -> (Value, Value) {
        self.run("compare_exchange", |state| {
            let data = state.atomic(Opcode::CompareExchange, &[address, expected, new], ordering as u16, flags)?;
            state.emit_pair(data, [state.type_of(expected)?, BOOL])
        })
    }

    /// Orders memory accesses. [`Ordering::Relaxed`] holds back only the compiler.
    #[track_caller]
    pub fn fence(&self, ordering: Ordering) {
        self.effect("fence", Opcode::Fence, &[], ordering as u16);
    }

    /// Points `list`, the address of a [`Types::va_list`](crate::Types::va_list), to the first variadic argument.
    /// [`Builder::copy`] duplicates a list, and none needs ending.
    #[track_caller]
    pub fn va_start(&self, list: Value) {
        self.effect("va_start", Opcode::VaStart, &[list], 0);
    }

    /// Takes the next variadic argument. For an aggregate, gives the address of a copy in a slot of its own.
    #[track_caller]
    pub fn va_arg(&self, ty: Type, list: Value) -> Value {
        if !ty.is_aggregate() {
            return self.query("va_arg", Opcode::VaArg, &[list], 0, ty);
        }
        self.run("va_arg", |state| {
            let copy = state.slot_for(ty)?;
            let data = InstData::new(Opcode::VaArgAggregate, &state.values(&[list, copy])?);
            state.emit(data.with_immediate(ty.0), &[]).map(|_| copy)
        })
    }

    #[track_caller]
    fn effect(&self, name: &'static str, opcode: Opcode, operands: &[Value], detail: u16) {
        self.run(name, |state| {
            state.emit(InstData::new(opcode, &state.values(operands)?).with_detail(detail), &[]).map(drop)
        });
    }

    #[track_caller]
    fn query(&self, name: &'static str, opcode: Opcode, operands: &[Value], detail: u16, ty: Type) -> Value {
        self.run(name, |state| {
            state.emit_value(InstData::new(opcode, &state.values(operands)?).with_detail(detail), ty)
        })
    }
}

impl State {
    pub(super) fn address(&mut self, symbol: Symbol) -> Outcome<Value> {
        let symbol = self.symbol(symbol)?;
        let constant = self.function_mut().symbol_address(symbol, 0);
        if self.module.is_thread_local(symbol) {
            return self.emit_value(InstData::new(Opcode::ThreadLocal, &[constant]), PTR);
        }
        Ok(self.wrap(constant))
    }

    fn slot(&mut self, size: u64, alignment: u32) -> Outcome<Value> {
        check_alignment(alignment)?;
        let slot = self.function_mut().slots.push(SlotData { size, alignment });
        let address = self.function_mut().slot_address(slot, 0);
        Ok(self.wrap(address))
    }

    pub(super) fn slot_for(&mut self, ty: Type) -> Outcome<Value> {
        self.module.types.check(ty)?;
        self.slot(self.module.types.size(ty), self.module.types.alignment(ty))
    }

    fn offset(&mut self, address: Value, bytes: i64) -> Outcome<Value> {
        let is_pointer = self.type_of(address)? == PTR;
        let function = self.function_mut();
        let moved = match function.definition(address.raw) {
            _ if bytes == 0 && is_pointer => address.raw,
            Definition::Symbol(symbol, offset) => function.symbol_address(symbol, offset.wrapping_add(bytes)),
            Definition::Slot(slot, offset) => function.slot_address(slot, offset.wrapping_add(bytes)),
            _ => {
                let bytes = function.int(I64, bytes);
                return self.emit_value(InstData::new(Opcode::PtrAdd, &[address.raw, bytes]), PTR);
            }
        };
        Ok(self.wrap(moved))
    }

    fn index(&mut self, address: Value, index: Value, scale: i64) -> Outcome<Value> {
        let mut bytes = self.resize(index, I64, true)?.raw;
        if let Some(index) = self.function().signed_constant(bytes) {
            return self.offset(address, index.wrapping_mul(scale));
        }
        if scale != 1 {
            let is_shift = scale.count_ones() == 1;
            let (opcode, operand) =
                if is_shift { (Opcode::ShiftLeft, scale.trailing_zeros().into()) } else { (Opcode::Mul, scale) };
            let operand = self.function_mut().int(I64, operand);
            bytes = self.emit_value(InstData::new(opcode, &[bytes, operand]), I64)?.raw;
        }
        self.emit_value(InstData::new(Opcode::PtrAdd, &[self.value(address)?, bytes]), PTR)
    }

    pub(super) fn copy(&mut self, ty: Type, to: Value, from: Value) -> Outcome<()> {
        self.module.types.check(ty)?;
        let size = self.constant(I64, self.module.types.size(ty).into())?;
        self.block_operation(Opcode::Copy, [to, from, size], Flags::NONE)
    }

    fn atomic(&self, opcode: Opcode, operands: &[Value], detail: u16, flags: Flags) -> Outcome<InstData> {
        Ok(InstData::new(opcode, &self.values(operands)?).with_detail(detail).with_flags(flags))
    }

    fn block_operation(&mut self, opcode: Opcode, [to, from, size]: [Value; 3], flags: Flags) -> Outcome<()> {
        let size = self.resize(size, I64, false)?;
        self.emit(InstData::new(opcode, &self.values(&[to, from, size])?).with_flags(flags), &[]).map(drop)
    }
}
