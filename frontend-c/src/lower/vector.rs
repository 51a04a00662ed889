//! GNU vectors. One of 16 bytes is a value of the IR; any other is in memory and is worked on a lane at a time.

use luffer_ir::builder::Value;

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
            return indices
                .fold(self.b.bits(native, 0), |vector, index| self.b.insert_lane(vector, index as u8, lane(index)));
        }
        let slot = self.temporary(ty);
        indices.for_each(|index| self.write(self.lane_in_memory(slot, ty, index), lane(index)));
        slot
    }

    pub(super) fn splat(&self, lane: Value, ty: Type) -> Value {
        if self.types.value_type(ty).is_some() { self.b.splat(lane) } else { self.map_lanes(ty, |_| lane) }
    }

    pub(super) fn vector_binary(&self, op: BinaryOp, (left, ty): Operand, right: Value, result: Type) -> Value {
        let (b, lane) = (self.b, self.types.component(ty));
        let divides_integers = matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && !self.types.is_float(lane);
        if self.types.value_type(ty).is_some() && !divides_integers {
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

    pub(super) fn shuffle(&self, first: Operand, second: Value, indices: &[u32], result: Type) -> Value {
        let count = self.lane_count(first.1);
        if self.types.value_type(result).is_some()
            && self.types.bytes(first.1) == 16
            && count.is_power_of_two()
            && indices.len() == count as usize
        {
            return self.b.shuffle(first.0, second, &indices.iter().map(|&index| index as u8).collect::<Vec<_>>());
        }
        self.map_lanes(result, |lane| {
            let index = indices[lane as usize];
            self.lane((if index < count { first.0 } else { second }, first.1), index % count)
        })
    }
}
