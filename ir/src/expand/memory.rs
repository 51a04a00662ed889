//! Accesses under a mask, and lanes that travel through memory.
//!
//! A lane that is off is still read or written, but in the scratch slot. So there is no branch to mispredict.

use super::parts::Vector;
use super::writer::Writer;
use crate::{Condition, Flags, I64, InstData, Opcode, Type, Value};
use Opcode::*;

impl Writer<'_> {
    /// `address` if a lane is on, and else the scratch slot.
    fn address_if_on(&mut self, lane_bits: Value, lane: u32, address: Value) -> Value {
        let bit = self.apply_constant(And, lane_bits, 1u64 << lane);
        let is_on = self.compare_constant(Condition::NotEqual, bit, 0);
        if self.cursor.function.unsigned_constant(is_on) == Some(1) {
            return address;
        }
        let scratch = self.scratch();
        self.choose(is_on, address, scratch)
    }

    /// A `masked_load` or a `gather`.
    pub(super) fn load_lanes(&mut self, data: &InstData, ty: Type) -> Value {
        let mask = data.operand(usize::from(data.opcode.operand_count()) - 1);
        let indices = (data.opcode == Gather).then(|| self.take_apart(data.operand(1), ty.lanes()));
        self.load_each_lane(data, indices.as_deref(), mask, ty)
    }

    /// Reads the lanes of a `ty` side by side, or as many as there are `indices`.
    pub(super) fn load_each_lane(
        &mut self,
        data: &InstData,
        indices: Option<&[Value]>,
        mask: Value,
        ty: Type,
    ) -> Value {
        let (base, bits) = (data.operand(0), self.cursor.unary(LaneBits, mask, ty.lane_bits()));
        let load = |lane: u32| {
            let (address, offset) = match indices {
                Some(indices) => (self.element(base, indices[lane as usize], data.scale()), 0),
                None => (base, lane * ty.lane().bytes()),
            };
            let address = self.address_if_on(bits, lane, address);
            self.cursor.value(InstData::load(address, offset as i32).with_flags(data.flags), ty.lane())
        };
        let lanes: Vec<Value> = (0..indices.map_or(ty.lanes(), |indices| indices.len() as u32)).map(load).collect();
        let (loaded, is_on) = (self.assemble(ty, &lanes), self.signs(mask));
        if self.cursor.function.uniform_constant(is_on).is_some_and(|lane| lane != 0) {
            return loaded;
        }
        self.bitwise(And, loaded, is_on)
    }

    fn element(&mut self, base: Value, index: Value, scale: u32) -> Value {
        let index = if self.type_of(index) == I64 { index } else { self.cursor.unary(SignExtend, index, I64) };
        let distance = self.cursor.scale(index, scale.into());
        self.cursor.offset(base, distance)
    }

    pub(super) fn store_lanes(&mut self, data: &InstData) {
        let (vector, ty) = (data.operand(1), self.type_of(data.operand(1)));
        let bits = self.cursor.unary(LaneBits, data.operand(2), ty.lane_bits());
        let place = |writer: &mut Self, lane: u32| {
            (writer.address_if_on(bits, lane, data.operand(0)), (lane * ty.lane().bytes()) as i32)
        };
        for lane in (1..ty.lanes()).filter(|_| data.flags.has(Flags::MAY_TRAP)) {
            let (address, offset) = place(self, lane);
            self.probe(address, offset, ty.lane());
        }
        for (lane, value) in (0..).zip(self.take_apart(vector, ty.lanes())) {
            let (address, offset) = place(self, lane);
            self.cursor.inst(InstData::store(address, offset, value).with_flags(data.flags), &[]);
        }
    }

    /// Traps unless a `ty` can be written there, and changes nothing. The bytes are about to be overwritten, so no
    /// other thread may be using them.
    pub(super) fn probe(&mut self, address: Value, offset: i32, ty: Type) {
        let old = self.cursor.value(InstData::load(address, offset).with_flags(Flags::MAY_TRAP), ty);
        self.cursor.inst(InstData::store(address, offset, old).with_flags(Flags::MAY_TRAP), &[]);
    }

    /// The scratch slot holds the table, a zero for the indices that are outside it, and the indices, each of which is
    /// replaced by its lane.
    pub(super) fn swizzle_in_memory(&mut self, table: Value, indices: Value) -> Value {
        let (ty, scratch) = (self.type_of(table), self.scratch());
        let (lane, size, start) = (ty.comparison().lane(), ty.lane().bytes(), 2 * ty.bytes());
        let (zero, limited) = (self.constant(lane, 0), self.apply_constant(UnsignedMin, indices, ty.lanes()));
        for (offset, value) in [(0, table), (ty.bytes(), zero), (start, limited)] {
            self.cursor.store(scratch, offset, value);
        }
        for offset in (0..ty.lanes()).map(|index| start + index * size) {
            let index = self.cursor.load(lane, scratch, offset);
            let index = self.cursor.resize(index, I64);
            let address = self.element(scratch, index, size);
            let chosen = self.cursor.load(lane, address, 0);
            self.cursor.store(scratch, offset, chosen);
        }
        self.cursor.load(ty, scratch, start)
    }

    /// Each part is compressed by itself, and stored where the chosen lanes of those before it end.
    pub(super) fn compress_in_memory(&mut self, mask: &Vector, vector: &Vector) -> Vec<Value> {
        let (ty, scratch) = (self.type_of(vector.parts[0]), self.scratch());
        let offsets = (0..vector.parts.len() as u32).map(|index| index * ty.bytes());
        let (zero, mut end) = (self.constant(ty, 0), scratch);
        offsets.clone().skip(1).for_each(|offset| self.cursor.store(scratch, offset, zero));
        for (&mask, &part) in mask.parts.iter().zip(&vector.parts) {
            let (packed, bits) = (self.emit(Compress, &[mask, part], ty), self.emit(LaneBits, &[mask], ty.lane_bits()));
            self.cursor.store(end, 0, packed);
            let count = self.apply_one(CountOnes, bits);
            end = self.element(end, count, ty.lane().bytes());
        }
        offsets.map(|offset| self.cursor.load(ty, scratch, offset)).collect()
    }
}
