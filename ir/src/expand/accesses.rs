//! Loads and stores of vectors that are in parts. They touch no byte beyond the vector.

use super::parts::{Layout, Vector, is_short};
use super::writer::Writer;
use crate::{Flags, I8, I32, I64, InstData, Opcode, Value};
use Opcode::*;

impl Writer<'_> {
    /// A `load` or `store` that is `distance` bytes further on.
    fn further(&mut self, mut access: InstData, distance: u32) -> InstData {
        if let Some(offset) = access.offset().checked_add_unsigned(distance) {
            return access.with_immediate(offset as u32);
        }
        access.set_operand(0, self.cursor.binary_with(PtrAdd, access.operand(0), distance.into()));
        access
    }

    pub(super) fn load_parts(&mut self, data: &InstData, to: Layout) -> Vec<Value> {
        if is_short(to.whole) {
            let bits = self.cursor.value(*data, I64);
            return vec![self.in_low_half(bits, to.part)];
        }
        let one = |index: u32| {
            let load = self.further(*data, index * to.part.bytes());
            self.cursor.value(load, to.part)
        };
        (0..to.count).map(one).collect()
    }

    /// A vector lies in at most two pages. Once its last byte is known to be writable, only the first part can trap.
    pub(super) fn store_parts(&mut self, data: &InstData, vector: &Vector) {
        if data.flags.has(Flags::MAY_TRAP) && vector.parts.len() > 1 {
            let last = self.further(*data, vector.ty.bytes() - 1);
            self.probe(last.operand(0), last.offset(), I8);
        }
        for (index, &part) in (0..).zip(&vector.parts) {
            let mut store = self.further(*data, index * self.type_of(part).bytes());
            store.set_operand(1, if vector.is_short() { self.low_half(part, I64) } else { part });
            self.cursor.inst(store, &[]);
        }
    }

    /// A `masked_load`, or a `masked_store` of `vector`.
    pub(super) fn access_parts_under_mask(
        &mut self,
        data: &InstData,
        vector: &Vector,
        mask: &Vector,
        to: Layout,
    ) -> Vec<Value> {
        let (masks, size) = (self.exact_parts(mask), self.type_of(mask.parts[0]).bytes());
        let address = |index: usize| self.cursor.binary_with(PtrAdd, data.operand(0), index as i64 * i64::from(size));
        let addresses: Vec<Value> = (0..masks.len()).map(address).collect();
        let load = |index: usize| InstData::new(MaskedLoad, &[addresses[index], masks[index]]).with_flags(data.flags);
        if data.opcode == MaskedLoad {
            return (0..masks.len()).map(|index| self.cursor.value(load(index), to.part)).collect();
        }
        let store = |index: usize, value: Value| {
            InstData::new(MaskedStore, &[addresses[index], value, masks[index]]).with_flags(data.flags)
        };
        // Writing the later parts back as they are traps before anything has changed.
        for index in (1..masks.len()).filter(|_| data.flags.has(Flags::MAY_TRAP)) {
            let old = self.cursor.value(load(index), self.type_of(vector.parts[index]));
            self.cursor.inst(store(index, old), &[]);
        }
        vector.parts.iter().enumerate().for_each(|(index, &part)| _ = self.cursor.inst(store(index, part), &[]));
        Vec::new()
    }

    pub(super) fn gather_parts(&mut self, data: &InstData, indices: &Vector, mask: &Vector, to: Layout) -> Vec<Value> {
        let (masks, index_lanes) = (self.exact_parts(mask), self.type_of(indices.parts[0]).lanes());
        let (count, lanes) = (to.whole.lanes().min(to.part.lanes()), to.part.lanes());
        let gather = |writer: &mut Self, indices: Value, mask: Value| {
            let ty = writer.type_of(mask).with_lanes_of(to.part.lane());
            let gather = InstData::new(Gather, &[data.operand(0), indices, mask]);
            writer.cursor.value(gather.with_detail(data.detail).with_flags(data.flags), ty)
        };
        let one = |(part, &mask): (u32, &Value)| {
            let own = &indices.parts[(part * count / index_lanes) as usize..];
            let skipped = part * count % index_lanes;
            if index_lanes >= lanes && lanes * self.width(own[0]) >= 128 {
                let own = self.shuffle([own[0]; 2], lanes, &|lane| skipped + lane);
                return gather(self, own, mask);
            }
            if index_lanes < lanes && index_lanes * I32.bits() >= 128 {
                let [low, high] = self.halves(mask);
                let halves = [gather(self, own[0], low), gather(self, own[1], high)];
                return self.join(halves);
            }
            // Either the indices or the lanes would be a vector of 64 bits.
            let index = |lane: u32| self.extract(own[(lane / index_lanes) as usize], lane % index_lanes);
            let own: Vec<Value> = (skipped..skipped + count).map(index).collect();
            self.load_each_lane(data, Some(&own), mask, to.part)
        };
        (0..).zip(&masks).map(one).collect()
    }
}
