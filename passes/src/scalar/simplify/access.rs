//! The walk's part for instructions that touch memory: loads, stores, copies, fills and calls.

use super::memory::{Contents, Record, Surroundings, Write};
use super::{Exits, Walk};
use crate::analysis::{Object, Place, call_memory_use};
use luffer_ir::{BOOL, Bits, Definition, Flags, I32, I64, Inst, InstData, MemoryUse, Opcode, PTR, Type, Value};

/// How many arguments a call may have and still be numbered.
const MOST_NUMBERED_ARGUMENTS: usize = 2;
/// How many copies and `select`s a load is followed through.
const MOST_LOADS_FOLLOWED: u32 = 4;

impl Walk<'_> {
    pub(super) fn load(&mut self, inst: Inst) {
        let data = self.settle_address(inst);
        if data.flags().has(Flags::VOLATILE) {
            return;
        }
        let result = self.folder.function.result(inst);
        let ty = self.folder.function.type_of(result);
        if let Some(value) = self.folder.read_constant(&data, ty) {
            return self.replace(inst, value);
        }
        let place = self.aliases.place(self.folder.function, inst);
        let known =
            self.known_value(&place, data.flags().has(Flags::READ_ONLY)).and_then(|value| self.reinterpret(value, ty));
        let is_plain = !data.flags().has(Flags::MAY_TRAP) && self.folder.depth < MOST_LOADS_FOLLOWED;
        let found = known
            .or_else(|| is_plain.then(|| self.load_from_block(&place, ty).or_else(|| self.load_both(&data, ty)))?);
        match found {
            Some(value) => self.replace(inst, value),
            None => self.memory.record(self.block, place, Contents::Value(result)),
        }
    }

    /// A value whose first bytes a place is sure to hold.
    #[inline]
    fn known_value(&mut self, place: &Place, is_fixed: bool) -> Option<Value> {
        let (value, record) = self.memory.latest(place)?;
        (is_fixed || self.is_intact(&record, place)).then_some(value)
    }

    /// Reads what a fill wrote, or reads a copy's source in place of the copy.
    #[inline]
    fn load_from_block(&mut self, place: &Place, ty: Type) -> Option<Value> {
        match self.origin(place)? {
            (Contents::Filled(byte), _) if ty != BOOL || byte <= 1 => {
                Some(self.folder.function.vector_constant(ty, &Bits::from_bytes(&[byte; Bits::BYTES])))
            }
            (Contents::Copied(source), offset) => Some(self.new_load(InstData::load(source, offset), ty)),
            _ => None,
        }
    }

    /// The fill or copy that a place still holds part of, and the offset of that part. A copy's source is intact too.
    fn origin(&mut self, place: &Place) -> Option<(Contents, i32)> {
        let record = self.memory.latest_block(place)?;
        let offset = i32::try_from(record.place.distance_to(place)?).ok()?;
        let is_source_intact = |this: &mut Self, source: Value| {
            this.is_intact(&record, &this.aliases.place_at(this.folder.function, source, offset.into(), place.size))
        };
        let is_intact = self.is_intact(&record, place)
            && if let Contents::Copied(source) = record.contents { is_source_intact(self, source) } else { true };
        is_intact.then_some((record.contents, offset))
    }

    /// Turns a load through a `select` of addresses into a `select` of values, which frees a slot to be promoted.
    #[inline]
    fn load_both(&mut self, load: &InstData, ty: Type) -> Option<Value> {
        let choice = self.choice_of(load).filter(|_| ty != BOOL && !self.folder.context.checks_addresses())?;
        let sides = [1, 2].map(|side| {
            let place =
                self.aliases.place_at(self.folder.function, choice.operand(side), load.offset().into(), ty.bytes());
            let known = self.known_value(&place, false).filter(|&value| self.folder.function.type_of(value) == ty);
            (known, self.is_within_slot(&place))
        });
        if sides.iter().any(|&(known, is_readable)| known.is_none() && !is_readable) {
            return None;
        }
        let [first, second] = [0, 1].map(|side| {
            sides[side].0.unwrap_or_else(|| self.new_load(InstData::load(choice.operand(side + 1), load.offset()), ty))
        });
        Some(self.folder.emit(InstData::new(Opcode::Select, &[choice.operand(0), first, second]), ty))
    }

    /// The `select` that gives an access its address.
    #[inline]
    fn choice_of(&self, access: &InstData) -> Option<InstData> {
        let function = &*self.folder.function;
        Some(*function.data(function.defining_inst(access.operand(0))?)).filter(|data| data.opcode == Opcode::Select)
    }

    fn is_within_slot(&self, place: &Place) -> bool {
        let (Object::Slot(slot), None) = (place.object, place.base) else { return false };
        (place.offset as u64).saturating_add(place.size.into()) <= self.folder.function.slots[slot].size
    }

    pub(super) fn store(&mut self, inst: Inst) {
        let data = self.settle_address(inst);
        let (place, value) = (self.aliases.place(self.folder.function, inst), data.operand(1));
        // Storing what is there changes nothing, unless it changes the class that the bytes are then read in.
        if data.flags() == Flags::NONE
            && let Some((old, record)) = self.memory.latest(&place)
            && (old, record.place.class) == (value, place.class)
            // A store of another class may have given the bytes another type in between.
            && self.is_intact(&record, &Place { class: 0, ..place })
        {
            return self.remove(inst);
        }
        self.memory.write(Write::Place(place));
        if !data.flags().has(Flags::VOLATILE) {
            self.memory.record(self.block, place, Contents::Value(value));
        }
    }

    /// An access under a constant mask whose lanes are all alike is a plain one, or none.
    pub(super) fn masked_access(&mut self, inst: Inst) {
        let (data, function) = (*self.folder.function.data(inst), &mut *self.folder.function);
        let mask = data.operand(usize::from(data.opcode.operand_count()) - 1);
        let sign = function.uniform_constant(mask).map(|lane| function.type_of(mask).lane().sign_extend(lane) < 0);
        match (data.opcode, sign) {
            (Opcode::MaskedLoad, Some(true)) => {
                *function.data_mut(inst) = InstData::load(data.operand(0), 0).with_flags(data.flags());
                self.changed = true;
                self.load(inst);
            }
            (Opcode::MaskedStore, Some(true)) => {
                *function.data_mut(inst) =
                    InstData::store(data.operand(0), 0, data.operand(1)).with_flags(data.flags());
                self.changed = true;
                self.store(inst);
            }
            (Opcode::MaskedLoad, Some(false)) => {
                let zero = function.splat_constant(function.type_of(function.result(inst)), 0);
                self.replace(inst, zero);
            }
            (Opcode::MaskedStore, Some(false)) => self.remove(inst),
            _ => self.memory.write(Write::Barrier(inst)),
        }
    }

    /// A `gather` extends its indices by itself.
    pub(super) fn gather(&mut self, inst: Inst) {
        let function = &mut *self.folder.function;
        let wide = function.operands(inst)[1];
        if let Some(&extension) = function.defining_inst(wide).map(|inst| function.data(inst))
            && extension.opcode == Opcode::SignExtend
            && Type::vector(I32, function.type_of(wide).lanes()) == Some(function.type_of(extension.operand(0)))
        {
            function.data_mut(inst).set_operand(1, extension.operand(0));
            self.changed = true;
        }
        self.memory.write(Write::Barrier(inst));
    }

    /// A copy of a copy reads the original. A copy or fill of one register's worth becomes a store.
    pub(super) fn block_write(&mut self, inst: Inst) {
        if self.folder.function.data(inst).may_trap() {
            return self.note_block_write(inst);
        }
        if self.folder.function.opcode(inst) == Opcode::Copy
            && !self.folder.function.data(inst).flags().has(Flags::VOLATILE)
        {
            self.copy_from_origin(inst);
        }
        let function = &*self.folder.function;
        let data = *function.data(inst);
        let (target, source) = (data.operand(0), data.operand(1));
        let size = function.unsigned_constant(data.operand(2)).filter(|_| !data.flags().has(Flags::VOLATILE));
        if size == Some(0) || (target == source && !data.flags().has(Flags::VOLATILE)) {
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
            return self.note_block_write(inst);
        };
        let value = match (data.opcode, function.unsigned_constant(source)) {
            (Opcode::Fill, Some(byte)) => function.constant(ty, u128::from(byte) * 0x0101_0101_0101_0101),
            (Opcode::Fill, None) => return self.note_block_write(inst),
            (Opcode::Copy, _) => self.new_load(InstData::load(source, 0), ty),
            (other, _) => unreachable!("{} writes no block", other.name()),
        };
        *self.folder.function.data_mut(inst) = InstData::store(target, 0, value);
        self.changed = true;
        self.store(inst);
    }

    fn copy_from_origin(&mut self, copy: Inst) {
        let Some((contents, offset)) = self.origin(&self.aliases.source(self.folder.function, copy)) else { return };
        let data = *self.folder.function.data(copy);
        let (opcode, source) = match contents {
            Contents::Filled(byte) => (Opcode::Fill, self.folder.function.int(luffer_ir::I8, byte.into())),
            Contents::Copied(source) => {
                let offset = self.folder.function.int(I64, offset.into());
                (Opcode::Copy, self.folder.emit(InstData::new(Opcode::PtrAdd, &[source, offset]), PTR))
            }
            Contents::Value(_) => return,
        };
        *self.folder.function.data_mut(copy) = InstData::new(opcode, &[data.operand(0), source, data.operand(2)]);
        if opcode == Opcode::Copy {
            let function = &*self.folder.function;
            let (to, from) = (self.aliases.place(function, copy), self.aliases.source(function, copy));
            // The original may overlap the target, and a copy that must allow for that is a slower one.
            let is_apart = !self.aliases.may_overlap(&to, &from);
            let data = if is_apart { function.data(copy).with_flags(Flags::NO_ALIAS) } else { data };
            *self.folder.function.data_mut(copy) = data;
        }
        self.changed = true;
    }

    fn note_block_write(&mut self, inst: Inst) {
        let function = &*self.folder.function;
        let (data, place) = (function.data(inst), self.aliases.place(function, inst));
        self.memory.write(Write::Place(place));
        let contents = match (data.opcode, function.definition(data.operand(1))) {
            _ if place.size == Place::UNKNOWN_SIZE || data.flags().has(Flags::VOLATILE) => return,
            (Opcode::Fill, Definition::Constant(byte)) => Contents::Filled(byte as u8),
            (Opcode::Copy, _)
                if data.flags().has(Flags::NO_ALIAS)
                    || !self.aliases.may_overlap(&place, &self.aliases.source(function, inst)) =>
            {
                Contents::Copied(data.operand(1))
            }
            _ => return,
        };
        self.memory.record(self.block, place, contents);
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
            bases.sort_unstable();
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
        self.folder.depth += 1;
        self.load(self.folder.function.defining_inst(result).expect("it was just made"));
        self.folder.depth -= 1;
        self.folder.function.resolve(result)
    }

    /// The promise has no use once the loop passes are over, nor on an address whose object is known.
    pub(super) fn restrict(&mut self, inst: Inst) {
        let pointer = self.folder.function.operands(inst)[0];
        if self.folder.lowers || self.folder.function.is_constant(pointer) {
            self.replace(inst, pointer);
        }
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
            MemoryUse::Any => self.memory.write(Write::Barrier(inst)),
            MemoryUse::None if function.operands(inst).len() <= 1 + MOST_NUMBERED_ARGUMENTS => self.number_call(inst),
            _ => {}
        }
    }

    /// A call that depends only on its operands is made once.
    fn number_call(&mut self, inst: Inst) {
        if self.folder.function.results(inst).len() == 1
            && let Some(value) = self.folder.number_call(inst)
        {
            self.replace(inst, value);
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
        if !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP) && !self.folder.context.options.keep_null_checks {
            self.folder.facts.assume_access(data.operand(0), data.offset());
        }
        data
    }

    fn is_intact(&mut self, record: &Record, place: &Place) -> bool {
        let (function, context) = (&*self.folder.function, self.folder.context);
        let around = Surroundings { function, context, aliases: self.aliases, cfg: self.cfg };
        self.aliases.is_fixed(context.module, place) || self.memory.is_intact(&around, record, place, self.block)
    }

    /// The first bytes of a value, as another type.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Option<Value> {
        let from = self.folder.function.type_of(value);
        let opcode = match (from, ty) {
            _ if from == ty => return Some(value),
            (BOOL, _) | (_, BOOL) => return None,
            _ if let Some(bits) = self.folder.function.vector_bits(value) => {
                return Some(self.folder.function.vector_constant(ty, &bits));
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
