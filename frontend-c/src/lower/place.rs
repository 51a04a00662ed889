//! Objects: where each local lives, where an lvalue is, and reading and writing it.

use luffer_ir::builder::{Access, Value, Variable};
use luffer_ir::{self as ir, Flags, Opcode, Ordering};
use luffer_sanitizers::AccessKind;

use super::Lowering;
use crate::ast::{BinaryOp, Expr, ExprKind, LocalId};
use crate::types::{Bits, Kind, Length, Type};

#[derive(Clone, Copy)]
pub(super) enum Storage {
    /// A scalar whose address is never taken.
    Variable(Variable),
    Memory(Value),
    /// A variable-length array, and the state of the stack before it.
    Dynamic {
        address: Variable,
        mark: Variable,
        /// How many elements it has, counting those of rows whose size varies. Only a debugger reads it.
        length: Variable,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Variable(Variable),
    Memory(Memory),
}

#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub base: Value,
    pub offset: i64,
    /// With its qualifiers.
    pub ty: Type,
    pub bits: Option<Bits>,
    pub alias_class: u16,
    /// Whether it is a big-endian number.
    pub is_reversed: bool,
}

impl Memory {
    pub fn at(base: Value, offset: u64, ty: Type) -> Self {
        Self { base, offset: offset as i64, ty, bits: None, alias_class: 0, is_reversed: false }
    }
}

/// The offset and type of each load that covers a bit-field's bytes.
fn pieces(span: u16) -> impl Iterator<Item = (u32, ir::Type)> {
    let types =
        [ir::I128, ir::I64, ir::I32, ir::I16, ir::I8].into_iter().filter(move |ty| u32::from(span) & ty.bytes() != 0);
    types.scan(0, |next, ty| Some((std::mem::replace(next, *next + ty.bytes()), ty)))
}

fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// The type that a bit-field's value is worked on in.
fn working_type(bits: Bits) -> ir::Type {
    ir::Type::int_with_bits(u32::from(bits.width).next_power_of_two().max(32)).unwrap_or(ir::I128)
}

impl Lowering<'_, '_> {
    #[inline]
    pub(super) fn storage(&mut self, local: LocalId) -> Storage {
        self.shared.locals[local.index()].unwrap_or_else(|| self.allocate(local))
    }

    /// Whether a local can be a variable. After `longjmp`, a local must have the value last stored.
    pub(super) fn variable_type(&self, local: LocalId) -> Option<ir::Type> {
        let local = &self.unit[local];
        let needs_memory =
            local.address_taken || local.ty.is_volatile() || local.ty.is_atomic() || self.function.calls_returns_twice;
        self.types.value_type(local.ty).filter(|_| !needs_memory)
    }

    #[inline(never)]
    fn allocate(&mut self, id: LocalId) -> Storage {
        let (b, local) = (self.b, &self.unit[id]);
        // No code reads an array's length, so unoptimised code keeps it for a debugger, whether or not there is one.
        let is_mirrored = !self.is_optimized && local.name.is_some();
        let variable = |ty| if is_mirrored { b.mirror(b.declare_variable(ty)) } else { b.declare_variable(ty) };
        let storage = match (self.variable_type(id), self.types.size(local.ty)) {
            (Some(ty), _) if self.options.keeps_variables => Storage::Variable(variable(ty)),
            (Some(ty), _) => Storage::Variable(b.declare_variable(ty)),
            (None, Some(size)) => {
                let least = if self.types.is_array(local.ty) && size >= 16 { 16 } else { 1 };
                Storage::Memory(b.slot_bytes(size, self.types.align(local.ty).max(local.align).max(least)))
            }
            (None, None) => Storage::Dynamic {
                address: variable(ir::PTR),
                mark: b.declare_variable(ir::PTR),
                length: variable(ir::I64),
            },
        };
        *self.shared.locals[id.index()].insert(storage)
    }

    #[inline]
    pub(super) fn local_place(&mut self, local: LocalId) -> Place {
        let base = match self.storage(local) {
            Storage::Variable(variable) => return Place::Variable(variable),
            Storage::Memory(base) => base,
            Storage::Dynamic { address, .. } => self.b.get(address),
        };
        Place::Memory(Memory::at(base, 0, self.unit[local].ty))
    }

    #[inline]
    pub(super) fn place(&mut self, object: Expr) -> Place {
        self.place_for(object, AccessKind::Load)
    }

    #[inline]
    pub(super) fn place_for(&mut self, object: Expr, kind: AccessKind) -> Place {
        match self.unit[object].kind {
            ExprKind::Local(local) => self.local_place(local),
            ExprKind::Literal(local, initializer) => {
                self.initialize(local, initializer);
                self.local_place(local)
            }
            _ => {
                let mut memory =
                    if self.is_checking() { self.checked_memory(object, kind) } else { self.memory(object) };
                memory.is_reversed =
                    self.types.has_big_endian && self.unit.is_reversed(object) && !self.types.is_array(memory.ty);
                if self.options.strict_aliasing {
                    memory.alias_class = self.alias_class(object);
                }
                Place::Memory(memory)
            }
        }
    }

    /// Where an object that is in memory is, or the bytes of a value that is handled by address.
    pub(super) fn memory(&mut self, object: Expr) -> Memory {
        let ty = self.ty(object);
        let (outer, offset, bits) = match self.unit[object].kind {
            ExprKind::Member(base, field) => {
                let field = self.types.field(field);
                (self.memory(base), field.offset, field.bits)
            }
            ExprKind::Part { operand, imaginary } => {
                (self.memory(operand), u64::from(imaginary) * self.types.bytes(ty), None)
            }
            ExprKind::Dereference(pointer) => return self.pointee(pointer, ty),
            ExprKind::Global(global) => return Memory::at(self.global_address(global), 0, ty),
            ExprKind::String(string) => return Memory::at(self.string_address(string), 0, ty),
            ExprKind::Local(_) | ExprKind::Literal(..) => {
                return match self.place(object) {
                    Place::Memory(memory) => memory,
                    Place::Variable(variable) => Memory::at(self.spill(self.b.get(variable), ty), 0, ty),
                };
            }
            _ => return Memory::at(self.value(object), 0, ty),
        };
        Memory { offset: outer.offset.wrapping_add(offset as i64), ty, bits, ..outer }
    }

    /// What a pointer points to. Constant indices and members become the access's offset.
    fn pointee(&mut self, mut pointer: Expr, ty: Type) -> Memory {
        let mut offset = 0;
        if let ExprKind::Binary(BinaryOp::Add, base, index) = self.unit[pointer].kind
            && let (ExprKind::Constant(index), Type::LONG) = (self.unit[index].kind, self.ty(index))
            && let Some(stride) = self.types.stride(ty)
        {
            (pointer, offset) = (base, index.wrapping_mul(stride));
        }
        match self.unit[pointer].kind {
            ExprKind::Decay(object) | ExprKind::AddressOf(object) => {
                let whole = self.memory(object);
                Memory::at(whole.base, offset.wrapping_add(whole.offset as u64), ty)
            }
            _ => Memory::at(self.value(pointer), offset, ty),
        }
    }

    /// The class of an access for type-based alias analysis. As in GCC, one written through a union has none.
    fn alias_class(&self, object: Expr) -> u16 {
        let mut part = object;
        loop {
            part = match self.unit[part].kind {
                _ if self.types.may_alias(self.ty(part)) || self.types.is_vector(self.ty(part)) => return 0,
                ExprKind::Member(_, field) if self.types.field(field).in_union => return 0,
                ExprKind::Binary(BinaryOp::Add, _, pointer) if self.types.is_pointer(self.ty(pointer)) => pointer,
                ExprKind::Member(outer, _) | ExprKind::Part { operand: outer, .. } | ExprKind::Dereference(outer) => {
                    outer
                }
                ExprKind::Decay(outer) | ExprKind::AddressOf(outer) | ExprKind::Convert { operand: outer, .. } => outer,
                ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, pointer, _) => pointer,
                _ => break,
            };
        }
        let ty = self.types.value_type(self.ty(object));
        ty.filter(|ty| ty.bits() > 8).map_or(0, |ty| ty.to_bits() as u16)
    }

    #[inline]
    pub(super) fn address(&self, memory: Memory) -> Value {
        if memory.offset == 0 { memory.base } else { self.b.offset(memory.base, memory.offset) }
    }

    #[inline]
    fn access(&self, memory: Memory, further: u32) -> (Value, Access) {
        let offset = memory.offset.wrapping_add(further.into());
        let flags = if memory.ty.is_volatile() { Flags::VOLATILE } else { Flags::NONE };
        let alias_class = if memory.bits.is_some() { 0 } else { memory.alias_class };
        match i32::try_from(offset) {
            Ok(offset) => (memory.base, Access { offset, flags, alias_class }),
            Err(_) => (self.b.offset(memory.base, offset), Access { offset: 0, flags, alias_class }),
        }
    }

    #[inline]
    pub(super) fn load(&mut self, place: Place) -> Value {
        match place {
            Place::Variable(variable) => self.b.get(variable),
            Place::Memory(memory) if memory.ty.is_atomic() => {
                self.atomic_load(self.address(memory), memory.ty.unqualified(), Ordering::SequentiallyConsistent)
            }
            Place::Memory(memory) => self.read(memory),
        }
    }

    /// Writes a value, which for a bit-field may be too wide.
    #[inline]
    pub(super) fn store(&mut self, place: Place, value: Value) {
        match place {
            Place::Variable(variable) => self.b.set(variable, value),
            Place::Memory(memory) if memory.ty.is_atomic() => {
                self.atomic_store(
                    self.address(memory),
                    memory.ty.unqualified(),
                    value,
                    Ordering::SequentiallyConsistent,
                );
            }
            Place::Memory(memory) => self.write(memory, value),
        }
    }

    /// Reads memory, never atomically.
    pub(super) fn read(&self, memory: Memory) -> Value {
        let value = match (memory.bits, self.types.value_type(memory.ty)) {
            _ if memory.is_reversed => return self.read_reversed(memory),
            (Some(bits), Some(_)) => return self.read_bits(memory, bits),
            (Some(bits), None) => return self.read_wide_bits(memory, bits),
            (None, Some(ty)) => {
                let (address, access) = self.access(memory, 0);
                self.b.load_with(ty, address, access)
            }
            (None, None) if self.types.is_void(memory.ty) => self.nothing,
            (None, None) if self.types.contains_volatile(memory.ty) => self.spill(self.address(memory), memory.ty),
            (None, None) => self.address(memory),
        };
        self.wrap(value, memory.ty)
    }

    /// Writes memory, never atomically.
    pub(super) fn write(&self, memory: Memory, value: Value) {
        match (memory.bits, self.types.value_type(memory.ty)) {
            _ if memory.is_reversed => self.write_reversed(memory, value),
            (Some(bits), Some(_)) => self.write_bits(memory, bits, value),
            (Some(bits), None) => self.write_wide_bits(memory, bits, value),
            (None, Some(_)) => {
                let (address, access) = self.access(memory, 0);
                self.b.store_with(address, value, access);
            }
            (None, None) if self.types.bytes(memory.ty) == 0 => {}
            (None, None) => {
                let flags = if self.types.contains_volatile(memory.ty) { Flags::VOLATILE } else { Flags::NO_ALIAS };
                self.b.copy_bytes(self.address(memory), value, self.size(self.types.bytes(memory.ty)), flags);
            }
        }
    }

    pub(super) fn temporary(&self, ty: Type) -> Value {
        self.b.slot_bytes(self.types.bytes(ty), self.types.align(ty))
    }

    /// The address of a new copy of a value.
    pub(super) fn spill(&self, value: Value, ty: Type) -> Value {
        let slot = self.temporary(ty);
        self.write(Memory::at(slot, 0, ty), value);
        slot
    }

    /// The value, in a form that later stores do not change.
    pub(super) fn snapshot(&self, value: Value, ty: Type) -> Value {
        if self.types.value_type(ty).is_some() || self.types.is_void(ty) {
            value
        } else {
            self.spill(value, ty.unqualified())
        }
    }

    /// What a place holds once `value` has been stored in it.
    pub(super) fn stored_value(&self, place: Place, value: Value, ty: Type) -> Value {
        match place {
            Place::Memory(Memory { bits: Some(bits), .. }) if self.types.is_wide(ty) => {
                self.read_wide_bits(Memory::at(value, 0, ty), Bits { start: 0, ..bits })
            }
            Place::Memory(Memory { bits: Some(bits), .. }) => {
                self.extend_bits(self.b.convert_unsigned(value, working_type(bits)), bits, ty)
            }
            _ => self.snapshot(value, ty),
        }
    }

    fn shifted(&self, shift: Opcode, value: Value, count: u32) -> Value {
        if count == 0 { value } else { self.b.apply(shift, &[value, self.b.bits(self.b.type_of(value), count.into())]) }
    }

    fn read_bits(&self, memory: Memory, bits: Bits) -> Value {
        let (b, start) = (self.b, u32::from(bits.start));
        let parts = pieces(bits.span).map(|(offset, ty)| {
            let (address, access) = self.access(memory, offset);
            let piece = b.load_with(ty, address, access);
            let piece = b.convert_unsigned(piece, if ty.bits() < 32 { ir::I32 } else { ty });
            let low = self.shifted(Opcode::UnsignedShiftRight, piece, start.saturating_sub(8 * offset));
            self.shifted(
                Opcode::ShiftLeft,
                b.convert_unsigned(low, working_type(bits)),
                (8 * offset).saturating_sub(start),
            )
        });
        self.extend_bits(parts.reduce(|low, high| b.or(low, high)).unwrap_or(self.nothing), bits, memory.ty)
    }

    /// The value of type `ty` that the low bits of a value of the working type stand for.
    fn extend_bits(&self, value: Value, bits: Bits, ty: Type) -> Value {
        let (b, working) = (self.b, working_type(bits));
        let spare = working.bits() - u32::from(bits.width);
        if self.types.is_signed(ty) {
            let high = self.shifted(Opcode::ShiftLeft, value, spare);
            return b.convert(self.shifted(Opcode::SignedShiftRight, high, spare), self.value_type(ty));
        }
        b.convert_unsigned(
            if spare == 0 { value } else { b.and(value, b.bits(working, low_bits(bits.width.into()))) },
            self.value_type(ty),
        )
    }

    fn write_bits(&self, memory: Memory, bits: Bits, value: Value) {
        let (b, start) = (self.b, u32::from(bits.start));
        let value = b.convert_unsigned(value, working_type(bits));
        for (offset, ty) in pieces(bits.span) {
            let (skipped, first) = ((8 * offset).saturating_sub(start), start.saturating_sub(8 * offset));
            let mask = low_bits(u32::from(bits.width) - skipped) << first & ty.mask();
            let (address, access) = self.access(memory, offset);
            let mut piece = match b.constant_bits(value) {
                Some(constant) => b.bits(ty, constant >> skipped << first & mask),
                None => {
                    let rest = b.convert_unsigned(self.shifted(Opcode::UnsignedShiftRight, value, skipped), ty);
                    let placed = self.shifted(Opcode::ShiftLeft, rest, first);
                    if mask == ty.mask() { placed } else { b.and(placed, b.bits(ty, mask)) }
                }
            };
            if mask != ty.mask() {
                piece = b.or(b.and(b.load_with(ty, address, access), b.bits(ty, !mask)), piece);
            }
            b.store_with(address, piece, access);
        }
    }

    /// The size of a type in bytes, as an `i64`.
    pub(super) fn size_of(&mut self, ty: Type) -> Value {
        match (self.types.stride(ty), self.types.kind(ty)) {
            (None, Kind::Array(element, length)) => {
                let count = match length {
                    Length::Variable(local) => {
                        let place = self.local_place(local);
                        self.load(place)
                    }
                    Length::Fixed(count) => self.size(count),
                    Length::Unknown => self.size(0),
                };
                self.b.mul(count, self.size_of(element))
            }
            (size, _) => self.size(size.unwrap_or(0)),
        }
    }
}
