//! The walk's part for instructions that touch memory: loads, stores, copies, fills and calls.

use super::memory::{Record, Surroundings};
use super::{Exits, Walk};
use crate::analysis::{Object, Place, call_memory_use};
use luffer_ir::{BOOL, Flags, I32, I64, Inst, InstData, MemoryUse, Opcode, Order, PTR, Type, Value};

/// How many arguments a call may have and still be numbered.
const MOST_NUMBERED_ARGUMENTS: usize = 2;

impl Walk<'_> {
    pub(super) fn load(&mut self, inst: Inst) {
        let data = self.settle_address(inst);
        if data.flags.has(Flags::VOLATILE) {
            return;
        }
        let result = self.folder.function.result(inst);
        let ty = self.folder.function.type_of(result);
        if let Some(value) = self.folder.read_constant(&data, ty) {
            return self.replace(inst, value);
        }
        let place = self.aliases.place(self.folder.function, inst);
        let is_fixed = data.flags.has(Flags::READ_ONLY) || self.is_read_only(&place);
        let known = self.memory.latest(&place).filter(|record| is_fixed || self.is_intact(record, &place));
        match known.and_then(|record| self.reinterpret(record.value, ty)) {
            Some(value) => self.replace(inst, value),
            None => self.memory.record(self.block, place, result),
        }
    }

    pub(super) fn store(&mut self, inst: Inst) {
        let data = self.settle_address(inst);
        let (place, value) = (self.aliases.place(self.folder.function, inst), data.operand(1));
        // Storing what is there changes nothing, unless it changes the class that the bytes are then read in.
        let is_repeat = |record: &Record| record.value == value && (record.place.class == place.class);
        if data.flags == Flags::NONE
            && let Some(record) = self.memory.latest(&place).filter(is_repeat)
            // A store of another class may have given the bytes another type in between.
            && self.is_intact(&record, &Place { class: 0, ..place })
        {
            return self.remove(inst);
        }
        self.memory.write(Some(place));
        if !data.flags.has(Flags::VOLATILE) {
            self.memory.record(self.block, place, value);
        }
    }

    /// A copy or fill of one register's worth becomes a store.
    pub(super) fn block_write(&mut self, inst: Inst) {
        let function = &*self.folder.function;
        let data = *function.data(inst);
        let (target, source) = (data.operand(0), data.operand(1));
        let size = function.unsigned_constant(data.operand(2)).filter(|_| !data.flags.has(Flags::VOLATILE));
        if size == Some(0) || (target == source && !data.flags.has(Flags::VOLATILE)) {
            return self.remove(inst);
        }
        // A wide load waits for narrower stores to reach the cache, and a struct of two words is written by halves.
        if let (Opcode::Copy, Some(size @ (12 | 16)), true) = (data.opcode, size, self.folder.lowers)
            && (self.has_fields(target) || self.has_fields(source))
        {
            return self.copy_by_halves(inst, if size == 12 { I32 } else { I64 });
        }
        let function = &mut *self.folder.function;
        let Some(ty) = size.filter(|&size| size <= 8).and_then(|size| Type::int_with_bits(size as u32 * 8)) else {
            return self.memory.write(Some(self.aliases.place(function, inst)));
        };
        let value = match (data.opcode, function.unsigned_constant(source)) {
            (Opcode::Fill, Some(byte)) => function.constant(ty, u128::from(byte) * 0x0101_0101_0101_0101),
            (Opcode::Fill, None) => return self.memory.write(Some(self.aliases.place(function, inst))),
            _ => self.new_load(InstData::load(source, 0), ty),
        };
        *self.folder.function.data_mut(inst) = InstData::store(target, 0, value);
        self.changed = true;
        self.store(inst);
    }

    /// Whether an address seems to be a struct's, and not part of a stream of bytes: it is in a slot or global, or
    /// the function has words at offsets from its base.
    fn has_fields(&mut self, address: Value) -> bool {
        let function = &*self.folder.function;
        let Some(base) = self.aliases.place_at(function, address, 0, 0).base else { return true };
        let (aliases, blocks) = (self.aliases, self.cfg.order().iter());
        let struct_bases = self.struct_bases.get_or_insert_with(|| {
            let is_access = |&inst: &Inst| matches!(function.opcode(inst), Opcode::Load | Opcode::Store);
            let places = blocks
                .flat_map(|&block| function.insts(block))
                .filter(is_access)
                .map(|inst| aliases.place(function, inst));
            let mut bases: Vec<Value> =
                places.filter(|place| place.offset != 0 && place.size >= 4).filter_map(|place| place.base).collect();
            bases.order();
            bases
        });
        struct_bases.binary_search(&base).is_ok()
    }

    fn copy_by_halves(&mut self, copy: Inst, second: Type) {
        let data = *self.folder.function.data(copy);
        let halves = [(0, I64), (8, second)]
            .map(|(offset, ty)| (offset, self.new_load(InstData::load(data.operand(1), offset), ty)));
        for (offset, value) in halves {
            let function = &mut *self.folder.function;
            let store = function.create(InstData::store(data.operand(0), offset, value), &[], function.location(copy));
            function.insert_before(copy, store);
            self.store(store);
        }
        self.remove(copy);
    }

    fn new_load(&mut self, data: InstData, ty: Type) -> Value {
        let result = self.folder.function.emit_before(self.folder.at, data, ty);
        self.load(self.folder.function.defining_inst(result).expect("it was just made"));
        self.folder.function.resolve(result)
    }

    pub(super) fn call(&mut self, inst: Inst) {
        let function = &*self.folder.function;
        let context = self.folder.context;
        if function.direct_callee(inst).is_some_and(|callee| context.attributes(callee).no_return)
            && function.next(inst).is_some_and(|next| function.opcode(next) != Opcode::Unreachable)
        {
            self.exits[self.block] = Exits::StopsAt(inst);
        }
        match call_memory_use(function, context, inst) {
            MemoryUse::Any => self.memory.write(None),
            MemoryUse::None if function.operands(inst).len() <= 1 + MOST_NUMBERED_ARGUMENTS => self.number_call(inst),
            _ => {}
        }
    }

    /// A call that depends only on its operands is numbered under an opcode that has three operands and is
    /// never numbered itself.
    fn number_call(&mut self, inst: Inst) {
        let function = &*self.folder.function;
        let (operands, mut results) = (function.operands(inst), function.results(inst));
        let (Some(result), None) = (results.next(), results.next()) else { return };
        let padded = [0, 1, 2].map(|index| operands.get(index).copied().unwrap_or(operands[0]));
        let key = InstData::new(Opcode::CompareExchange, &padded).with_detail(operands.len() as u16);
        match self.folder.find_number(&key, function.type_of(result)) {
            Some(value) => self.replace(inst, value),
            None => self.folder.add_number(&key, result),
        }
    }

    /// Settles an access's address, and gives the access.
    #[inline]
    fn settle_address(&mut self, inst: Inst) -> InstData {
        if let Some(moved) = self.folder.absorb_offset(self.folder.function.data(inst)) {
            *self.folder.function.data_mut(inst) = moved;
            self.changed = true;
        }
        let data = *self.folder.function.data(inst);
        if !data.flags.has(Flags::VOLATILE | Flags::MAY_TRAP) && !self.folder.context.options.keep_null_checks {
            self.folder.facts.assume_access(data.operand(0), data.offset());
        }
        data
    }

    #[inline]
    fn is_read_only(&self, place: &Place) -> bool {
        let Object::Global(symbol) = place.object else { return false };
        self.folder.context.module.symbol(symbol).global().is_some_and(|global| global.read_only)
    }

    fn is_intact(&mut self, record: &Record, place: &Place) -> bool {
        let (function, context) = (&*self.folder.function, self.folder.context);
        let around = Surroundings { function, context, aliases: self.aliases, cfg: self.cfg };
        self.memory.is_intact(&around, record, place, self.block)
    }

    /// The first bytes of a value, as another type.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Option<Value> {
        let from = self.folder.function.type_of(value);
        let opcode = match (from, ty) {
            _ if from == ty => return Some(value),
            (BOOL, _) | (_, BOOL) => return None,
            _ if let Some(bits) = self.folder.function.constant_bits(value) => {
                return Some(self.folder.function.constant(ty, bits));
            }
            (PTR, I64) => Opcode::PtrToInt,
            (I64, PTR) => Opcode::IntToPtr,
            (PTR, _) | (_, PTR) => return None,
            _ if from.bits() == ty.bits() => Opcode::Bitcast,
            _ if from.is_int() && ty.is_int() => Opcode::Truncate,
            _ => return None,
        };
        Some(self.folder.emit(InstData::new(opcode, &[value]), ty))
    }
}
