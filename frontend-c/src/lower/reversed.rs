//! The numbers in a big-endian record, which are read and written through a copy with its bytes reversed.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, Opcode};

use super::Lowering;
use super::place::Memory;
use crate::types::{Bits, Types};

impl Lowering<'_, '_> {
    fn mirror_of(&self, memory: Memory) -> Memory {
        let size = memory.bits.map_or(self.types.bytes(memory.ty), |bits| bits.span.into());
        let slot = self.b.slot_bytes(size, self.types.align(memory.ty));
        Memory { bits: memory.bits.map(Bits::mirrored), ..Memory::at(slot, 0, memory.ty.unqualified()) }
    }

    /// Copies a bit-field's bytes, a real number or each part of a complex one, back to front.
    fn copy_reversed(&self, to: Memory, from: Memory) {
        let size = from.bits.map_or(self.types.bytes(self.types.component(from.ty)), |bits| bits.span.into());
        let step = if size.is_power_of_two() { size } else { 1 };
        let word = Types::integer_of_size(step, false).expect("no number is of more than 16 bytes");
        let part = |memory: Memory, offset: u64| {
            Memory::at(memory.base, memory.offset as u64 + offset, word.with(memory.ty.qualifiers()))
        };
        for start in [0, size].into_iter().take(1 + usize::from(self.types.is_complex(from.ty))) {
            for offset in (0..size).step_by(step as usize) {
                let bytes = self.read(part(from, start + offset));
                let swapped =
                    if self.b.type_of(bytes) == ir::I8 { bytes } else { self.b.apply(Opcode::ByteSwap, &[bytes]) };
                self.write(part(to, start + size - step - offset), swapped);
            }
        }
    }

    #[cold]
    pub(super) fn read_reversed(&self, memory: Memory) -> Value {
        let mirror = self.mirror_of(memory);
        self.copy_reversed(mirror, memory);
        self.read(mirror)
    }

    #[cold]
    pub(super) fn write_reversed(&self, memory: Memory, value: Value) {
        let mirror = self.mirror_of(memory);
        if memory.bits.is_some() {
            self.copy_reversed(mirror, memory);
        }
        self.write(mirror, value);
        self.copy_reversed(memory, mirror);
    }
}
