//! Loads, stores, block operations and atomics. Cranelift has no `volatile`, so such an access is a plain one.

use super::translate::{Translated, Translator};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, condcodes::IntCC, types};
use luffer::ir::{Inst, Opcode};
use luffer::{AtomicOperation, Flags, Ordering};

/// The most bytes that are copied or filled without a call.
const LARGEST_INLINE: u64 = 128;
/// Knowing that an access cannot trap lets Cranelift delete it.
const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();

/// The fewest accesses that cover some bytes, as types and offsets.
fn chunks(size: u64) -> Vec<(clif::Type, i32)> {
    let (mut chunks, mut offset) = (Vec::new(), 0);
    for ty in [types::I8X16, types::I64, types::I32, types::I16, types::I8] {
        while size - offset >= ty.bytes().into() {
            chunks.push((ty, offset as i32));
            offset += u64::from(ty.bytes());
        }
    }
    chunks
}

fn atomic_operation(operation: AtomicOperation) -> AtomicRmwOp {
    match operation {
        AtomicOperation::Exchange => AtomicRmwOp::Xchg,
        AtomicOperation::Add => AtomicRmwOp::Add,
        AtomicOperation::Sub => AtomicRmwOp::Sub,
        AtomicOperation::And => AtomicRmwOp::And,
        AtomicOperation::Or => AtomicRmwOp::Or,
        AtomicOperation::Xor => AtomicRmwOp::Xor,
        AtomicOperation::Nand => AtomicRmwOp::Nand,
    }
}

impl Translator<'_> {
    pub fn memory(&mut self, inst: Inst) -> Translated<Vec<clif::Value>> {
        let data = self.function.data(inst);
        let operands = self.values(self.function.operands(inst))?;
        match (data.opcode, operands.as_slice()) {
            (Opcode::Load, &[address]) => {
                let flags = if data.flags().has(Flags::READ_ONLY) { PLAIN.with_readonly() } else { PLAIN };
                let ty = self.result_type(inst)?;
                return Ok(vec![self.b.ins().load(ty, flags, address, data.offset())]);
            }
            (Opcode::AtomicLoad, &[address]) => {
                let ty = self.result_type(inst)?;
                return Ok(vec![self.b.ins().atomic_load(ty, PLAIN, address)]);
            }
            (Opcode::AtomicUpdate, &[address, value]) => {
                let (ty, operation) = (self.type_of(value), atomic_operation(data.atomic_operation()));
                return Ok(vec![self.b.ins().atomic_rmw(ty, PLAIN, operation, address, value)]);
            }
            (Opcode::CompareExchange, &[address, expected, new]) => {
                let old = self.b.ins().atomic_cas(PLAIN, address, expected, new);
                return Ok(vec![old, self.b.ins().icmp(IntCC::Equal, old, expected)]);
            }
            (Opcode::Store, &[address, value]) => _ = self.b.ins().store(PLAIN, value, address, data.offset()),
            (Opcode::AtomicStore, &[address, value]) => _ = self.b.ins().atomic_store(PLAIN, value, address),
            (Opcode::Copy, &[to, from, size]) => self.copy(inst, to, from, size),
            (Opcode::Fill, &[to, byte, size]) => self.fill(inst, to, byte, size),
            _ if data.ordering() == Ordering::SequentiallyConsistent => _ = self.b.ins().fence(),
            // On x86-64 a weaker fence holds back only the compiler.
            _ => _ = self.b.ins().sequence_point(),
        }
        Ok(Vec::new())
    }

    fn small_size(&self, inst: Inst) -> Option<u64> {
        self.function.unsigned_constant(self.function.operands(inst)[2]).filter(|&size| size <= LARGEST_INLINE)
    }

    fn copy(&mut self, inst: Inst, to: clif::Value, from: clif::Value, size: clif::Value) {
        let config = self.environment.config;
        match self.small_size(inst) {
            Some(size) => {
                let load = |(ty, offset)| (self.b.ins().load(ty, PLAIN, from, offset), offset);
                for (value, offset) in chunks(size).into_iter().map(load).collect::<Vec<_>>() {
                    self.b.ins().store(PLAIN, value, to, offset);
                }
            }
            None if self.function.data(inst).flags().has(Flags::NO_ALIAS) => self.b.call_memcpy(config, to, from, size),
            None => self.b.call_memmove(config, to, from, size),
        }
    }

    fn fill(&mut self, inst: Inst, to: clif::Value, byte: clif::Value, size: clif::Value) {
        match self.small_size(inst).zip(self.function.unsigned_constant(self.function.operands(inst)[1])) {
            Some((size, byte)) => {
                for (ty, offset) in chunks(size) {
                    let value = self.number(ty, u128::from_le_bytes([byte as u8; 16]) >> (128 - ty.bits()));
                    self.b.ins().store(PLAIN, value, to, offset);
                }
            }
            None => self.b.call_memset(self.environment.config, to, byte, size),
        }
    }
}
