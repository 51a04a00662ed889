//! Linear memory. No access checks its bounds: it is marked `MAY_TRAP`, so Luffer makes a trap of its fault.

use super::{Region, Translator};
use crate::objects::Memory;
use crate::traps::OUTSIDE_MEMORY;
use luffer::{Access, Builder, F32, F64, Flags, I8, I16, I32, I64, Type, Value};
use wasmparser::{MemArg, MemArgTarget, Operator};

/// How many bytes an instruction touches, as an integer type.
pub fn width(argument: MemArg) -> Type {
    [I8, I16, I32, I64][usize::from(argument.max_align)]
}

fn access() -> Access {
    Access { flags: Flags::MAY_TRAP, ..Region::Memory.at(0) }
}

impl<'a> Translator<'a> {
    pub(super) fn memory(&mut self, operator: &Operator<'_>) -> Option<()> {
        use Operator::*;
        let (b, memories, segments) = (self.b, &self.instance.memories, &self.instance.data);
        match *operator {
            I32Load { memarg } | I32Load8S { memarg } | I32Load16S { memarg } => {
                self.load(memarg, width(memarg), |b, value| b.convert(value, I32));
            }
            I32Load8U { memarg } | I32Load16U { memarg } => {
                self.load(memarg, width(memarg), |b, value| b.convert_unsigned(value, I32));
            }
            I64Load { memarg } | I64Load8S { memarg } | I64Load16S { memarg } | I64Load32S { memarg } => {
                self.load(memarg, width(memarg), |b, value| b.convert(value, I64));
            }
            I64Load8U { memarg } | I64Load16U { memarg } | I64Load32U { memarg } => {
                self.load(memarg, width(memarg), |b, value| b.convert_unsigned(value, I64));
            }
            F32Load { memarg } => self.load(memarg, F32, |_, value| value),
            F64Load { memarg } => self.load(memarg, F64, |_, value| value),
            I32Store { memarg } | I64Store { memarg } | F32Store { memarg } | F64Store { memarg } => {
                self.store(memarg, |_, value| value);
            }
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(memarg, |b, value| b.convert(value, I8)),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(memarg, |b, value| b.convert(value, I16)),
            I64Store32 { memarg } => self.store(memarg, |b, value| b.convert(value, I32)),
            MemorySize { mem } => {
                let bytes = self.read(I64, &memories[mem as usize].bytes);
                self.push(b.convert(b.div_unsigned(bytes, b.int(I64, Memory::PAGE as i64)), I32));
            }
            MemoryGrow { mem } => {
                let [more] = self.pop();
                self.push(self.call_host("memory.grow", &[self.object(memories, mem), more], Some(I32)));
            }
            MemoryFill { mem } => {
                let [to, byte, count] = self.pop();
                b.fill(self.range(mem, to, count), byte, b.convert_unsigned(count, I64));
            }
            MemoryCopy { dst_mem, src_mem } => {
                let [to, from, count] = self.pop();
                let (to, from) = (self.range(dst_mem, to, count), self.range(src_mem, from, count));
                b.copy_bytes(to, from, b.convert_unsigned(count, I64), Flags::NONE);
            }
            MemoryInit { data_index, mem } => {
                let objects = [self.object(memories, mem), self.object(segments, data_index)];
                self.call_bulk("memory.init", &objects, OUTSIDE_MEMORY);
            }
            DataDrop { data_index } => _ = self.call_host("data.drop", &[self.object(segments, data_index)], None),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn memory_of(&self, argument: MemArg) -> &'a Memory {
        let MemArgTarget::Memory(index) = argument.target else { unreachable!("the validator allows no arrays") };
        &self.instance.memories[index as usize]
    }

    /// The address for the index on the stack. The sum has 64 bits, so it cannot wrap back into the memory.
    pub(super) fn pop_address(&mut self, argument: MemArg) -> Value {
        let (b, [index]) = (self.b, self.pop());
        let start = self.address(self.memory_of(argument).start());
        b.offset(b.add_bytes(start, b.convert_unsigned(index, I64)), argument.offset as i64)
    }

    pub(super) fn load(&mut self, argument: MemArg, ty: Type, finish: impl FnOnce(&Builder, Value) -> Value) {
        let loaded = self.b.load_with(ty, self.pop_address(argument), access());
        self.push(finish(self.b, loaded));
    }

    pub(super) fn store(&mut self, argument: MemArg, prepare: impl FnOnce(&Builder, Value) -> Value) {
        let [value] = self.pop();
        self.b.store_with(self.pop_address(argument), prepare(self.b, value), access());
    }

    /// The address of `count` bytes. Here the bounds are checked, since a copy that does not fit must write nothing.
    fn range(&self, memory: u32, index: Value, count: Value) -> Value {
        let (b, memory) = (self.b, &self.instance.memories[memory as usize]);
        let (index, count) = (b.convert_unsigned(index, I64), b.convert_unsigned(count, I64));
        b.trap_if(b.gt_unsigned(b.add(index, count), self.read(I64, &memory.bytes)), OUTSIDE_MEMORY);
        b.add_bytes(self.address(memory.start()), index)
    }
}
