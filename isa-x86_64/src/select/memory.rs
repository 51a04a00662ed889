//! Rules for loads, stores, block copies and fills, and atomics. No access is wider than its object.

use super::build::{Draft, FRESH, Source, Test, def_in, read_in};
use super::integer::{alu_of, shift_of};
use super::plan::updated_operand;
use super::wide::Pair;
use super::{Selector, is_scalar_integer, kind_of, size_of};
use crate::abi::{CALLER_SAVED, INTEGER_ARGUMENTS};
use crate::encode::{Alu, Condition, Reg, Shift, Size, opcode};
use crate::inst::{Anchor, Form, Helper, Inst, Place, allocated};
use luffer_codegen::{Effects, Kind, Operand, VReg};
use luffer_ir::{AtomicOperation, F32, F64, F80, Flags, I8, I8X16, I64, I128, InstData, Opcode, Ordering, Type, Value};
use smallvec::SmallVec;

/// The largest copy or fill that is done in line.
const INLINE_BYTES: u64 = 256;
/// The largest copy of overlapping ranges that is done in line: it holds everything in registers at once.
const INLINE_OVERLAPPING_BYTES: u64 = 128;

/// Accesses that cover `size` bytes exactly, as offsets and types. The last may overlap the one before.
fn chunks(size: u64, widest: u64) -> impl Iterator<Item = (i32, Type)> + Clone {
    let widest = if size == 0 { 1 } else { widest.min(1 << size.ilog2()) };
    (0..size).step_by(widest as usize).map(move |offset| {
        let width = (size - offset).next_power_of_two().min(widest);
        (offset.min(size - width) as i32, if width == 16 { I8X16 } else { Type(I8.0 + width.ilog2()) })
    })
}

impl Selector<'_, '_> {
    /// The memory that a load or store names.
    #[inline]
    pub(super) fn accessed(&mut self, data: &InstData) -> Source {
        let mut memory = self.memory(data.operand(0), data.offset());
        memory.place.may_fault = data.flags().has(Flags::MAY_TRAP);
        memory
    }

    /// Defines a value of any type as what is in `memory`.
    #[inline]
    pub(super) fn load(&mut self, result: Value, memory: Source) {
        let ty = self.function.type_of(result);
        if ty == I128 {
            let [low, high] = [0, 8].map(|offset| self.load_register(FRESH, I64, memory.offset(offset)));
            return self.bind_pair(result, Pair { low, high });
        }
        let to = if ty == F80 { FRESH } else { self.result(result) };
        let state = self.values[result];
        let loaded = match state.signed && !state.wide && ty.is_int() {
            true => self.move_sign_extended(to, size_of(ty), Size::Quad, memory),
            false => self.load_register(to, ty, memory),
        };
        self.bind(result, loaded);
    }

    /// Loads any type but `i128`. An `f80` always gets a fresh register.
    pub(super) fn load_register(&mut self, to: VReg, ty: Type, memory: Source) -> VReg {
        if is_scalar_integer(ty) {
            return self.move_zero_extended(to, size_of(ty), memory);
        }
        let to = self.or_fresh(to, kind_of(ty));
        let opcode = if ty.is_vector() { opcode::MOVUPS } else { opcode::MOVUPS.scalar(ty != F32) };
        self.emit(Draft::new(Form::Reg, opcode).def(to).rm(memory));
        if ty == F80 { self.insert_word(to, 4, memory.offset(8)) } else { to }
    }

    /// Stores any type but `i128`.
    pub(super) fn store_register(&mut self, ty: Type, memory: Source, vreg: VReg) {
        let opcode = match ty {
            _ if is_scalar_integer(ty) => opcode::STORE.sized(size_of(ty)),
            F32 | F64 | F80 => opcode::MOVUPS_STORE.scalar(ty != F32),
            _ => opcode::MOVUPS_STORE,
        };
        // The higher part goes first, so that a fault at the end of an object leaves it as it was.
        if ty == F80 {
            let exponent = self.extract_word(vreg, 4);
            self.store_register(luffer_ir::I16, memory.offset(8), exponent);
        }
        self.emit(Draft::new(Form::Reg, opcode).read(vreg).rm(memory));
    }

    pub(super) fn store_immediate(&mut self, size: Size, memory: Source, value: i32) {
        self.emit(Draft::sized(Form::StoreImmediate, size).rm(memory).immediate(value));
    }

    /// Stores a value of any type.
    pub(super) fn store(&mut self, memory: Source, value: Value) {
        let ty = self.function.type_of(value);
        if let Some(immediate) = self.immediate(value) {
            self.store_immediate(size_of(ty), memory, immediate);
        } else if ty == I128 {
            let Pair { low, high } = self.pair(value);
            self.store_register(I64, memory.offset(8), high);
            self.store_register(I64, memory, low);
        } else {
            let vreg = self.reg(value);
            self.store_register(ty, memory, vreg);
        }
    }

    /// Selects a `store`, as a read-modify-write if the plan left the load and the operation to it.
    pub(super) fn store_or_update(&mut self, data: &InstData) {
        let (memory, value) = (self.accessed(data), data.operand(1));
        let update =
            self.deferred(value).and_then(|operation| Some((operation, updated_operand(self.function, data)?)));
        let Some((operation, loaded)) =
            update.filter(|(operation, index)| self.is_folded_load(operation.operand(*index)))
        else {
            return self.store(memory, value);
        };
        let size = size_of(self.function.type_of(value));
        let draft = match operation.opcode {
            Opcode::Neg => Draft::new(Form::Digit, opcode::NEG.sized(size)),
            Opcode::Not => Draft::new(Form::Digit, opcode::NOT.sized(size)),
            Opcode::ShiftLeft | Opcode::SignedShiftRight | Opcode::UnsignedShiftRight => {
                let count = self.function.unsigned_constant(operation.operand(1)).unwrap_or(0) as u32;
                let draft = Draft::sized(Form::Shift(shift_of(operation.opcode)), size);
                draft.immediate((count & (size.bits() - 1)) as i32)
            }
            _ => {
                let (alu, other) = (alu_of(operation.opcode), operation.operand(1 - loaded));
                match self.immediate(other) {
                    Some(immediate) => Draft::sized(Form::AluImmediate(alu), size).immediate(immediate),
                    None => Draft::new(Form::Reg, alu.store(size)).read(self.reg(other)),
                }
            }
        };
        self.emit(draft.rm(memory));
    }

    /// Loads a register's worth of an aggregate, of which only `available` bytes exist.
    pub(super) fn load_piece(&mut self, ty: Type, memory: Source, available: u64) -> VReg {
        if available >= ty.bytes().into() {
            return self.load_register(FRESH, ty, memory);
        }
        let mut whole = None;
        for (offset, chunk) in chunks(available, 8) {
            let mut part = self.load_register(FRESH, chunk, memory.offset(offset));
            if let Some(lower) = whole {
                part = self.shift_immediate(FRESH, Shift::Left, Size::Quad, part, 8 * offset as u32);
                part = self.alu(FRESH, Alu::Or, Size::Quad, part, Source::from(lower));
            }
            whole = Some(part);
        }
        let whole = whole.expect("a piece covers at least a byte");
        if ty.is_float() { self.move_to_vector(Kind::Float, Size::Quad, whole) } else { whole }
    }

    /// Stores a register's worth of an aggregate, of which only `available` bytes exist.
    pub(super) fn store_piece(&mut self, ty: Type, memory: Source, available: u64, vreg: VReg) {
        if available >= ty.bytes().into() {
            return self.store_register(ty, memory, vreg);
        }
        let whole = if ty.is_float() { self.move_from_vector(Size::Quad, vreg) } else { vreg };
        for (offset, chunk) in chunks(available, 8) {
            let part = match offset {
                0 => whole,
                _ => self.shift_immediate(FRESH, Shift::Right, size_of(ty), whole, 8 * offset as u32),
            };
            self.store_register(chunk, memory.offset(offset), part);
        }
    }

    /// Selects a `copy`.
    pub(super) fn copy(&mut self, data: &InstData) {
        let overlaps = !data.flags().has(Flags::NO_ALIAS);
        let limit = if overlaps { INLINE_OVERLAPPING_BYTES } else { INLINE_BYTES };
        if let Some(size) = self.function.unsigned_constant(data.operand(2)).filter(|&size| size <= limit) {
            let (to, from) = (self.memory(data.operand(0), 0), self.memory(data.operand(1), 0));
            return self.copy_inline(to, from, size, if overlaps { usize::MAX } else { 4 });
        }
        let arguments = [0, 1, 2].map(|index| self.reg(data.operand(index)));
        self.call_helper(if overlaps { Helper::Move } else { Helper::Copy }, arguments);
    }

    /// Copies between ranges that are apart.
    pub(super) fn copy_bytes(&mut self, to: Source, from: Source, size: u64) {
        if size <= INLINE_BYTES {
            return self.copy_inline(to, from, size, 4);
        }
        let arguments = [self.address_of(to), self.address_of(from), self.integer(size)];
        self.call_helper(Helper::Copy, arguments);
    }

    /// Loads up to `batch` chunks before it stores any.
    fn copy_inline(&mut self, to: Source, from: Source, size: u64, batch: usize) {
        // A small temporary has usually just been written field by field, and a load that spans two stores stalls.
        let is_temporary = self.environment.is_single_pass() || to.place.anchor == Anchor::Outgoing;
        let chunks: SmallVec<[(i32, Type); 16]> =
            chunks(size, if is_temporary && size <= 32 { 8 } else { 16 }).collect();
        for batch in chunks.chunks(batch) {
            let loaded: SmallVec<[VReg; 8]> =
                batch.iter().map(|&(offset, ty)| self.load_register(FRESH, ty, from.offset(offset))).collect();
            for (&(offset, ty), vreg) in batch.iter().zip(loaded) {
                self.store_register(ty, to.offset(offset), vreg);
            }
        }
    }

    /// Selects a `fill`.
    pub(super) fn fill(&mut self, data: &InstData) {
        const EVERY_BYTE: u64 = u64::from_le_bytes([1; 8]);
        let Some(size) = self.function.unsigned_constant(data.operand(2)).filter(|&size| size <= INLINE_BYTES) else {
            let [to, byte, size] = [0, 1, 2].map(|index| self.reg(data.operand(index)));
            let byte = self.extend(false, Size::Byte, Size::Long, byte);
            return self.call_helper(Helper::Fill, [to, byte, size]);
        };
        let memory = self.memory(data.operand(0), 0);
        let constant = self.function.unsigned_constant(data.operand(1)).map(|byte| byte * EVERY_BYTE);
        let pattern = match constant {
            Some(pattern) => self.integer(pattern),
            None => {
                let (byte, factor) = (self.reg(data.operand(1)), self.integer(EVERY_BYTE));
                let byte = self.extend(false, Size::Byte, Size::Quad, byte);
                self.multiply(FRESH, Size::Quad, byte, factor)
            }
        };
        let vector = match constant {
            _ if size < 16 => VReg::NONE,
            Some(0) => self.held_zeros(),
            Some(u64::MAX) => self.filled(Form::Ones),
            Some(pattern) => self.remade(Kind::Vector128, Form::Reg, opcode::MOVAPS, Source::mask(pattern).place),
            None => self.splat(luffer_ir::I64X2, pattern),
        };
        for (offset, ty) in chunks(size, 16) {
            match constant {
                _ if ty == I8X16 => self.store_register(ty, memory.offset(offset), vector),
                Some(bits) if ty != I64 || i32::try_from(bits as i64).is_ok() => {
                    self.store_immediate(size_of(ty), memory.offset(offset), bits as i32);
                }
                _ => self.store_register(ty, memory.offset(offset), pattern),
            }
        }
    }

    /// A vector of zeros that stays in its register. A constant would be made again for each use.
    fn held_zeros(&mut self) -> VReg {
        let (zeros, mut draft) = (self.fresh(Kind::Vector128), Draft::new(Form::Integer, opcode::MOVAPS));
        draft.inst.place = Place::constant(Anchor::Absolute, 0);
        self.emit(draft.def(zeros));
        zeros
    }

    fn call_helper(&mut self, helper: Helper, arguments: [VReg; 3]) {
        let operands = [0, 1, 2].map(|index| read_in(arguments[index], INTEGER_ARGUMENTS[index]));
        let inst = Inst { place: Place::with_id(Anchor::Symbol, helper as u32, 0), ..Inst::of(Form::Call) };
        self.emit_with(inst, &operands, Effects::call(CALLER_SAVED));
        self.needs.calls = true;
    }

    /// Selects an `atomic_store`. Plain stores already have release order.
    pub(super) fn atomic_store(&mut self, data: &InstData) {
        let (memory, value) = (self.memory(data.operand(0), 0), data.operand(1));
        if data.ordering() != Ordering::SequentiallyConsistent {
            return self.store(memory, value);
        }
        let (size, value) = (size_of(self.function.type_of(value)), self.reg(value));
        self.exchange(opcode::XCHG.sized(size), memory, value);
    }

    fn exchange(&mut self, opcode: opcode::Opcode, memory: Source, value: VReg) -> VReg {
        let old = self.fresh(Kind::Int64);
        self.emit(Draft::new(Form::Reg, opcode).tied(old, value).rm(memory));
        old
    }

    pub(super) fn atomic_update(&mut self, data: &InstData, result: Value) {
        let size = size_of(self.function.type_of(result));
        let (memory, mut value) = (self.memory(data.operand(0), 0), self.reg(data.operand(1)));
        let operation = data.atomic_operation();
        let alu = match operation {
            AtomicOperation::Exchange | AtomicOperation::Add => Alu::Add,
            AtomicOperation::Sub => Alu::Sub,
            AtomicOperation::And | AtomicOperation::Nand => Alu::And,
            AtomicOperation::Or => Alu::Or,
            AtomicOperation::Xor => Alu::Xor,
        };
        let old = match operation {
            AtomicOperation::Exchange => self.exchange(opcode::XCHG.sized(size), memory, value),
            _ if self.values[result].uses == 0 && operation != AtomicOperation::Nand => {
                return self.emit(Draft::new(Form::Reg, alu.store(size).locked()).read(value).rm(memory));
            }
            AtomicOperation::Add | AtomicOperation::Sub => {
                if alu == Alu::Sub {
                    value = self.modify(FRESH, opcode::NEG, size.widened(), value);
                }
                self.exchange(opcode::XADD.sized(size).locked(), memory, value)
            }
            _ => {
                let (old, scratch) = (self.fresh(Kind::Int64), self.fresh(Kind::Int64));
                let draft = Draft::sized(Form::AtomicLoop(alu), size)
                    .with(Operand::def_early(old).fixed(allocated(Reg::RAX)))
                    .with(Operand::temp(scratch));
                self.emit(draft.read(value).rm(memory).immediate((operation == AtomicOperation::Nand).into()));
                old
            }
        };
        self.bind(result, old);
    }

    pub(super) fn compare_exchange(&mut self, data: &InstData, result: Value) {
        let (size, memory) = (size_of(self.function.type_of(result)), self.memory(data.operand(0), 0));
        let (expected, new, old) = (self.reg(data.operand(1)), self.reg(data.operand(2)), self.fresh(Kind::Int64));
        let draft = Draft::new(Form::Reg, opcode::CMPXCHG.sized(size).locked()).read(new).rm(memory);
        let draft = draft.with(def_in(old, Reg::RAX)).with(read_in(expected, Reg::RAX));
        let wrote = self.set(FRESH, Test { draft, condition: Condition::Equal });
        self.bind(result, old);
        self.bind(Value(result.0 + 1), wrote);
    }
}
