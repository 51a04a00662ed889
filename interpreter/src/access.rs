//! The operations on memory: loads, stores, block operations, atomics and variadic argument lists.

use crate::error::{ErrorKind, Outcome, Stop, broken_promise, places, stop, trap};
use crate::machine::Machine;
use crate::memory::{Kind, Life, Object, Pointer, Violation, moved};
use crate::thunks::Thunk;
use luffer_ir::{AtomicOperation, Bits, Flags, I32, InstData, PTR, TargetInfo, TrapCode, Type, VaMember};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

/// Loads, stores and block operations.
impl Machine<'_> {
    #[inline]
    pub fn check(&mut self, pointer: Pointer, size: u64, is_write: bool) -> Outcome {
        if size == 0 {
            return Ok(());
        }
        let checked = self.state.memory.check(pointer, size, is_write);
        checked.map_err(|violation| self.explain(violation, pointer as u64, size, is_write))
    }

    /// Makes the fault of an access a trap, if its instruction has the mark.
    #[inline]
    pub fn check_marked(&mut self, data: &InstData, pointer: Pointer, size: u64, is_write: bool) -> Outcome {
        if !data.flags().has(Flags::MAY_TRAP) || size == 0 {
            return Ok(());
        }
        self.state.memory.forget_mappings();
        match self.state.memory.check(pointer, size, is_write) {
            Err(Violation::Unmapped) => Err(trap(TrapCode::MEMORY_FAULT)),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn bytes(&mut self, pointer: Pointer, size: u64) -> Outcome<&[u8]> {
        self.check(pointer, size, false)?;
        // SAFETY: the bytes were just checked, and nothing else of the program runs while `self` is borrowed.
        Ok(if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pointer as usize as _, size as usize) } })
    }

    #[inline]
    pub fn bytes_mut(&mut self, pointer: Pointer, size: u64) -> Outcome<&mut [u8]> {
        self.check(pointer, size, true)?;
        if size == 0 {
            return Ok(&mut []);
        }
        // SAFETY: as in `bytes`.
        Ok(unsafe { std::slice::from_raw_parts_mut(pointer as usize as _, size as usize) })
    }

    #[inline]
    pub fn load(&mut self, pointer: Pointer, ty: Type) -> Outcome<u128> {
        if ty.cells() > 1 {
            let bits = Bits::from_bytes(self.bytes(pointer, ty.bytes().into())?);
            return Ok(self.vectors.hold(ty, bits));
        }
        let mut bytes = [0; 16];
        bytes[..ty.bytes() as usize].copy_from_slice(self.bytes(pointer, ty.bytes().into())?);
        Ok(self.import(ty, u128::from_le_bytes(bytes)))
    }

    #[inline]
    pub fn store(&mut self, pointer: Pointer, ty: Type, value: u128) -> Outcome {
        let value = self.export(ty, value);
        let bits = self.vectors.bits(ty, value);
        self.bytes_mut(pointer, ty.bytes().into())?.copy_from_slice(&bits.bytes()[..ty.bytes() as usize]);
        Ok(())
    }

    /// The value for bits that come from memory or from the host.
    #[inline]
    pub fn import(&self, ty: Type, bits: u128) -> u128 {
        if ty == PTR { self.state.memory.recover(bits as u64) } else { bits & ty.mask() }
    }

    /// The bits of a value that goes to memory or to the host.
    #[inline]
    pub fn export(&mut self, ty: Type, value: u128) -> u128 {
        if ty == PTR { self.state.memory.expose(value).into() } else { value }
    }

    pub fn copy(&mut self, to: Pointer, from: Pointer, size: u64, flags: Flags) -> Outcome {
        self.check(from, size, false)?;
        self.check(to, size, true)?;
        if flags.has(Flags::NO_ALIAS) && (1..size).contains(&(to as u64).abs_diff(from as u64)) {
            return Err(broken_promise("a copy between ranges that overlap"));
        }
        if size != 0 {
            // SAFETY: both ranges were just checked, and `copy` allows overlap.
            unsafe { std::ptr::copy(from as usize as *const u8, to as usize as *mut u8, size as usize) };
        }
        Ok(())
    }

    #[cold]
    fn explain(&self, violation: Violation, address: u64, size: u64, is_write: bool) -> Box<Stop> {
        let access = format!("{} of {size} byte{}", ["read", "write"][usize::from(is_write)], plural(size));
        let object = match violation {
            Violation::Object(object) => object,
            Violation::LongDead => {
                let message = format!("use after free or return: {access} of an object that died long ago");
                return stop(ErrorKind::UseAfterFree, message);
            }
            Violation::Unmapped if address < 4096 => {
                return stop(ErrorKind::OutOfBounds, format!("null pointer: {access} at address {address}"));
            }
            Violation::Unmapped => {
                return stop(ErrorKind::OutOfBounds, format!("out of bounds: {access} at {address:#x}, in no object"));
            }
        };
        let offset = address.wrapping_sub(object.start);
        let is_inside = offset.saturating_add(size) <= object.size;
        let (kind, heading) = match (object.life, object.kind) {
            (Life::Dead(_), Kind::Heap) => (ErrorKind::UseAfterFree, "use after free"),
            (Life::Dead(_), _) => (ErrorKind::UseAfterReturn, "use after return"),
            (Life::Dormant, _) => (ErrorKind::UseAfterReturn, "use outside its lifetime"),
            (_, Kind::Constant(_)) if is_inside => (ErrorKind::WriteToReadOnly, "write to read-only data"),
            _ => (ErrorKind::OutOfBounds, "out of bounds"),
        };
        stop(kind, format!("{heading}: {access} at offset {} of {}", offset as i64, self.describe(&object)))
    }

    pub fn describe(&self, object: &Object) -> String {
        let module = self.program.module;
        let what = match object.kind {
            Kind::Constant(symbol) if module.symbol(symbol).name().starts_with(".L") => "a constant".into(),
            Kind::Global(symbol) | Kind::Constant(symbol) => format!("`{}`", module.symbol(symbol).name()),
            Kind::Stack(function) => format!("a local of `{}`", module.symbol(function).name()),
            Kind::Heap => "a heap block".into(),
            Kind::Arguments => "the arguments of `main`".into(),
            Kind::Code => return "code".into(),
        };
        let freed = match object.life {
            Life::Dead(Some((function, inst))) => {
                module.body(function).and_then(|body| places(module, body, inst).next())
            }
            _ => None,
        };
        let freed = freed.map_or(String::new(), |place| format!(", freed in {place}"));
        format!("{what} ({} byte{}){freed}", object.size, plural(object.size))
    }
}

fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Atomics. They are real ones, since the host or another process may share the memory.
impl Machine<'_> {
    pub fn atomic_load(&mut self, data: &InstData, pointer: Pointer, ty: Type) -> Outcome<u128> {
        self.check_marked(data, pointer, ty.bytes().into(), false)?;
        self.check(pointer, ty.bytes().into(), false)?;
        self.exchange(pointer, ty, |_| None)
    }

    /// Replaces the value at `pointer` by what `update` gives for its bits, if anything. Gives the old value.
    pub fn atomic_update(
        &mut self,
        data: &InstData,
        pointer: Pointer,
        ty: Type,
        update: impl Fn(u128) -> Option<u128>,
    ) -> Outcome<u128> {
        self.check_marked(data, pointer, ty.bytes().into(), true)?;
        self.check(pointer, ty.bytes().into(), true)?;
        self.exchange(pointer, ty, update)
    }

    fn exchange(&mut self, pointer: Pointer, ty: Type, update: impl Fn(u128) -> Option<u128>) -> Outcome<u128> {
        if !(pointer as u64).is_multiple_of(ty.bytes().into()) {
            return Err(broken_promise("an atomic access that is not aligned"));
        }
        macro_rules! exchange {
            ($atomic:ty) => {{
                // SAFETY: the caller checked the bytes, and they are aligned.
                let atomic = unsafe { <$atomic>::from_ptr(pointer as usize as _) };
                let (Ok(old) | Err(old)) =
                    atomic.fetch_update(SeqCst, SeqCst, |old| update(old.into()).map(|new| new as _));
                u128::from(old)
            }};
        }
        let old = match ty.bytes() {
            1 => exchange!(AtomicU8),
            2 => exchange!(AtomicU16),
            4 => exchange!(AtomicU32),
            _ => exchange!(AtomicU64),
        };
        Ok(self.import(ty, old))
    }
}

/// Variadic arguments. A list made here has them all in memory, laid out as on the stack, so libc can read it too.
impl Machine<'_> {
    /// The alignment of an argument in a list, or `None` if the list has the address of a copy.
    pub fn stack_alignment(&self, ty: Type) -> Option<u32> {
        let types = &self.program.module.types;
        self.program.host.as_ref().map_or(Some(types.alignment(ty)), |host| host.stack_alignment(types, ty))
    }

    /// Where an argument of this type starts, at or after `position`, and where the next one may.
    pub fn argument_span(&self, ty: Type, position: u64) -> (u64, u64) {
        let types = &self.program.module.types;
        let (size, alignment) = self.stack_alignment(ty).map_or((8, 8), |alignment| (types.size(ty), alignment));
        let start = position.wrapping_add(position.wrapping_neg() % u64::from(alignment.max(8)));
        (start, start.wrapping_add(size.next_multiple_of(8)))
    }

    pub fn va_start(&mut self, list: Pointer) -> Outcome {
        let frame = self.frame();
        let (arguments, host_list) = (frame.variadic_arguments, frame.host_list);
        if self.program.module.signature(frame.function.signature).convention == luffer_ir::Convention::Windows {
            let load = |this: &mut Self, host_list| this.load(host_list, luffer_ir::PTR);
            let first = host_list.map_or(Ok(arguments), |host_list| load(self, host_list))?;
            return self.store(list, luffer_ir::PTR, first);
        }
        let target = self.target();
        if let Some(host_list) = host_list {
            return self.copy(list, host_list, target.va_list_size(), Flags::NONE);
        }
        // The list says that its registers are used up, so the host too finds every argument in memory.
        target.va_members().try_for_each(|(member, offset)| {
            let value = match member {
                VaMember::Next => arguments,
                VaMember::Saved => 0,
                VaMember::Counter(end) => (end as u32).into(),
            };
            self.store(moved(list, offset), member.ty(), value)
        })
    }

    fn target(&self) -> TargetInfo {
        self.program.module.target().cloned().unwrap_or_default()
    }

    /// The address of a list's pointer to its next argument, unless the host left some arguments in registers.
    fn next_in_memory(&mut self, list: Pointer) -> Outcome<Option<Pointer>> {
        let (target, mut next) = (self.target(), None);
        self.check(list, target.va_list_size(), true)?;
        for (member, offset) in target.va_members() {
            match member {
                VaMember::Next => next = Some(moved(list, offset)),
                VaMember::Counter(end) if self.load(moved(list, offset), I32)? as i32 != end => return Ok(None),
                VaMember::Counter(_) | VaMember::Saved => {}
            }
        }
        Ok(next)
    }

    /// Takes the next argument. An aggregate is copied to `destination`.
    pub fn va_arg(&mut self, list: Pointer, ty: Type, destination: Pointer) -> Outcome<u128> {
        let size = self.program.module.types.size(ty);
        let Some(cursor) = self.next_in_memory(list)? else {
            self.check(destination, if ty.is_aggregate() { size } else { 0 }, true)?;
            let mut values = [list, destination, 0, 0];
            self.run_thunk(Thunk::VaArg(ty), 0, &mut values)?;
            return Ok(if ty.is_aggregate() { 0 } else { self.import_all([ty].into_iter(), &values)[0] });
        };
        let next = self.load(cursor, PTR)?;
        let (start, end) = self.argument_span(ty, next as u64);
        let [start, end] = [start, end].map(|address| moved(next, address.wrapping_sub(next as u64)));
        self.store(cursor, PTR, end)?;
        let start = if self.stack_alignment(ty).is_some() { start } else { self.load(start, PTR)? };
        if ty.is_aggregate() {
            self.copy(destination, start, size, Flags::NONE).map(|()| 0)
        } else {
            self.load(start, ty)
        }
    }
}

/// What an `atomic_update` writes. Stray high bits are dropped by the write.
pub(crate) fn combine(operation: AtomicOperation, old: u128, operand: u128) -> u128 {
    match operation {
        AtomicOperation::Exchange => operand,
        AtomicOperation::Add => old.wrapping_add(operand),
        AtomicOperation::Sub => old.wrapping_sub(operand),
        AtomicOperation::And => old & operand,
        AtomicOperation::Or => old | operand,
        AtomicOperation::Xor => old ^ operand,
        AtomicOperation::Nand => !(old & operand),
    }
}
