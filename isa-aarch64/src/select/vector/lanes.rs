//! Rules that move scalars into lanes, and out of them.

use super::is_zero;
use crate::encode::neon::*;
use crate::encode::opcode::Transfer;
use crate::select::Selector;
use crate::select::build::Draft;
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Operand, Size, VReg, size_of};
use luffer_ir::{InstData, Opcode, Type, Value};

impl Selector<'_, '_> {
    /// The vector register and the lane that hold a scalar, unless it is best taken from a general register.
    fn element(&mut self, scalar: Value) -> Option<(VReg, u32)> {
        match self.deferred(scalar) {
            Some(data) if data.opcode == Opcode::ExtractLane => Some((self.reg(data.operand(0)), data.lane())),
            Some(data) if data.opcode == Opcode::Load => Some((self.load_first_lane(data, scalar), 0)),
            _ => self.function.type_of(scalar).is_float().then(|| (self.reg(scalar), 0)),
        }
    }

    /// The other lanes become zero.
    fn load_first_lane(&mut self, load: &InstData, scalar: Value) -> VReg {
        let ty = self.function.type_of(scalar);
        let (memory, to) = (self.accessed(load, ty), self.fresh(Kind::Vector128));
        self.transfer(Transfer::load(true, ty.bytes()), Operand::def(to), memory);
        to
    }

    pub(super) fn splat_value(&mut self, scalar: Value, result: Value) -> VReg {
        let ty = self.function.type_of(result);
        // `ld1r` has neither an offset nor an index.
        let load = self.deferred_as(scalar, Opcode::Load);
        let vector = match load.filter(|load| load.offset() == 0 && self.deferred(load.operand(0)).is_none()) {
            Some(load) => self.of_value(load_to_all(ty), load.operand(0)),
            None => match self.element(scalar) {
                Some((vector, index)) => self.of_one(lane(DUP_ELEMENT, ty, index), vector),
                None => self.of_value(lane(DUP_GENERAL, ty, 0), scalar),
            },
        };
        self.direction_as_counts(result).map_or(vector, |is_left| self.as_counts(is_left, ty, vector))
    }

    /// From a general register.
    pub(in crate::select) fn splat(&mut self, ty: Type, value: VReg) -> VReg {
        self.of_one(lane(DUP_GENERAL, ty, 0), value)
    }

    pub(super) fn insert_value(&mut self, data: &InstData) -> VReg {
        let (old, scalar, index) = (data.operand(0), data.operand(1), data.lane());
        let (ty, is_alone) = (self.function.type_of(old), index == 0 && is_zero(self.function, old));
        let (is_loaded, size) = (self.is_folded_load(scalar), size_of(ty.lane()));
        match self.element(scalar) {
            Some((vector, _)) if is_alone && is_loaded => vector,
            Some((vector, from)) if is_alone => self.of_one(lane(DUP_TO_SCALAR, ty, from), vector),
            Some((vector, from)) => {
                let old = self.reg(old);
                self.onto(move_lane(ty, index, from), old, &[vector])
            }
            None if is_alone && size >= Size::Long => {
                let integer = self.reg(scalar);
                self.move_to_vector(Kind::Vector128, size, integer)
            }
            None => {
                let (old, integer) = (self.reg(old), self.reg_or_zero(scalar));
                self.insert_lane(ty, old, index, integer)
            }
        }
    }

    /// From a general register.
    pub(in crate::select) fn insert_lane(&mut self, ty: Type, vector: VReg, index: u32, value: VReg) -> VReg {
        self.onto(lane(INS_GENERAL, ty, index), vector, &[value])
    }

    pub(in crate::select) fn extract_lane(&mut self, ty: Type, vector: VReg, index: u32) -> VReg {
        if ty.lane().is_float() {
            return self.compute_in(FRESH, Kind::Float, Draft::new(lane(DUP_TO_SCALAR, ty, index)).n(vector));
        }
        let size = size_of(ty.lane());
        self.compute(
            FRESH,
            size,
            size.bits(),
            Draft::new(lane(upper_if(size == Size::Quad, UMOV), ty, index)).n(vector),
        )
    }

    /// A vector register whose first lane is what an `extract_lane` gives, for a store to take from there.
    pub(in crate::select) fn as_first_lane(&mut self, extraction: &InstData) -> VReg {
        let (vector, ty) = (self.reg(extraction.operand(0)), self.function.type_of(extraction.operand(0)));
        if extraction.lane() == 0 { vector } else { self.of_one(lane(DUP_TO_SCALAR, ty, extraction.lane()), vector) }
    }
}
