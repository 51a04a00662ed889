//! GNU vectors. One of 8 to 64 bytes with several lanes is a value of the IR; any other is in memory and is worked on a lane at a time.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, Flags};

use super::Lowering;
use super::expression::Operand;
use super::place::Memory;
use crate::ast::BinaryOp;
use crate::types::{Kind, Type};

impl Lowering<'_, '_> {
    pub(super) fn lane_count(&self, ty: Type) -> u32 {
        if let Kind::Vector(_, count) = self.types.kind(ty) { count } else { 1 }
    }

    fn lane_in_memory(&self, vector: Value, ty: Type, index: u32) -> Memory {
        let lane = self.types.component(ty);
        Memory::at(vector, u64::from(index) * self.types.bytes(lane), lane)
    }

    pub(super) fn lane(&self, (vector, ty): Operand, index: u32) -> Value {
        match self.types.value_type(ty) {
            Some(_) => self.b.extract_lane(vector, index as u8),
            None => self.read(self.lane_in_memory(vector, ty, index)),
        }
    }

    /// The vector whose lanes `lane` gives.
    pub(super) fn map_lanes(&self, ty: Type, lane: impl Fn(u32) -> Value) -> Value {
        let indices = 0..self.lane_count(ty);
        if let Some(native) = self.types.value_type(ty) {
            let mut lanes: Vec<Value> = indices.map(lane).collect();
            lanes.resize(native.lanes() as usize, self.b.bits(native.lane(), 0));
            return luffer_intrinsics::vector_of(self.b, native, &lanes);
        }
        let slot = self.temporary(ty);
        indices.for_each(|index| self.write(self.lane_in_memory(slot, ty, index), lane(index)));
        slot
    }

    pub(super) fn splat(&self, lane: Value, ty: Type) -> Value {
        self.map_lanes(ty, |_| lane)
    }

    pub(super) fn vector_binary(&self, op: BinaryOp, (left, ty): Operand, right: Value, result: Type) -> Value {
        let (b, lane) = (self.b, self.types.component(ty));
        let divides_integers = matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && !self.types.is_float(lane);
        if self.types.value_type(ty).is_some() && !divides_integers && !self.types.is_half(lane) {
            return if op.is_comparison() {
                self.compare(op, (left, lane), right)
            } else {
                self.arithmetic(op, (left, lane), right)
            };
        }
        self.map_lanes(result, |index| {
            let (left, right) = ((self.lane((left, ty), index), lane), self.lane((right, ty), index));
            if op.is_comparison() {
                return b.neg(
                    b.convert_unsigned(self.compare(op, left, right), self.value_type(self.types.component(result))),
                );
            }
            // Dividing as `int` lets the least narrow number, divided by -1, wrap.
            let wide = if divides_integers { self.types.promote(lane) } else { lane };
            self.convert(
                (self.arithmetic(op, (self.convert(left, wide), wide), self.convert((right, lane), wide)), wide),
                lane,
            )
        })
    }

    /// The IR's type for a vector that fills it.
    fn whole(&self, ty: Type) -> Option<ir::Type> {
        self.types.value_type(ty).filter(|native| native.lanes() == self.lane_count(ty))
    }

    pub(super) fn shuffle(&self, first: Operand, second: Value, indices: &[u32], result: Type) -> Value {
        let count = self.lane_count(first.1);
        if self.whole(result).and(self.whole(first.1)).is_some() {
            return self.b.shuffle(first.0, second, &indices.iter().map(|&index| index as u8).collect::<Vec<_>>());
        }
        self.map_lanes(result, |lane| {
            let index = indices[lane as usize];
            self.lane((if index < count { first.0 } else { second }, first.1), index % count)
        })
    }

    /// `__builtin_shuffle`, whose indices count modulo the lanes of all the sources.
    pub(super) fn permute(&self, sources: &[Value], indices: Operand, ty: Type) -> Value {
        let (b, count) = (self.b, self.lane_count(ty));
        let last = count * sources.len() as u32 - 1;
        let Some((native, own)) = self.whole(ty).zip(self.whole(indices.1)) else {
            let (size, lane) = (self.types.bytes(ty), self.types.component(ty));
            let table = b.slot_bytes(size * sources.len() as u64, self.types.align(ty));
            sources.iter().zip(0..).for_each(|(&source, half)| self.write(Memory::at(table, half * size, ty), source));
            return self.map_lanes(ty, |number| {
                let index = b.and(b.convert_unsigned(self.lane(indices, number), ir::I64), self.size(last.into()));
                self.read(Memory::at(b.add_bytes(table, b.mul(index, self.size(self.types.bytes(lane)))), 0, lane))
            });
        };
        if let Some(bits) = b.vector_bits(indices.0) {
            let lanes: Vec<u32> = (0..count).map(|lane| bits.lane(own, lane) as u32 & last).collect();
            return self.shuffle((sources[0], ty), sources[sources.len() - 1], &lanes, ty);
        }
        let mask = native.comparison();
        let indices = b.and(b.convert_unsigned(indices.0, mask), b.int(mask, last.into()));
        // An index that is out of range gives zero, so each source gives only the lanes that are its own.
        let low = b.swizzle(b.bitcast(sources[0], mask), indices);
        let high = |&second| b.or(low, b.swizzle(b.bitcast(second, mask), b.sub(indices, b.int(mask, count.into()))));
        b.bitcast(sources.get(1).map_or(low, high), native)
    }

    /// `__builtin_convertvector`.
    pub(super) fn convert_lanes(&self, (vector, from): Operand, to: Type) -> Value {
        let (b, from_lane, to_lane) = (self.b, self.types.component(from), self.types.component(to));
        let is_native = !self.shared.pins_floats && !self.types.is_half(from_lane) && !self.types.is_half(to_lane);
        let Some((source, target)) = self.whole(from).zip(self.whole(to)).filter(|_| is_native) else {
            return self.map_lanes(to, |index| self.convert((self.lane((vector, from), index), from_lane), to_lane));
        };
        let is_signed = self.types.is_signed(if source.lane().is_float() { to_lane } else { from_lane });
        let result = if is_signed { b.convert(vector, target) } else { b.convert_unsigned(vector, target) };
        if source.lane().is_float() && target.lane().is_int() { b.promise(result, Flags::IN_RANGE) } else { result }
    }
}
