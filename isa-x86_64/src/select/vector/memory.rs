//! Masked loads and stores, gathers, and stores of one lane.

use super::lanewise::{kind_holding, length_of};
use super::opcodes::{self, lane_size};
use crate::Feature;
use crate::encode::opcode::*;
use crate::encode::{Masking, Size};
use crate::inst::Layout;
use crate::select::Selector;
use crate::select::build::{Draft, Source};
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Operand, VReg, kind_of};
use luffer_ir::{Flags, InstData, Type, Value};

impl Selector<'_, '_> {
    fn mask_of_access(&mut self, mask: Value) -> VReg {
        if self.features.has_avx512() { self.top_bits(mask) } else { self.vector(mask) }
    }

    /// Moves the lanes of `register`, which is read or defined, that are on in `mask`.
    fn masked_move(&mut self, data: &InstData, ty: Type, register: Operand, mask: Value) {
        let [load, store] = opcodes::masked_moves(self.features, ty).expect("the other accesses are expanded");
        let (opcode, masking) = if register.is_def() { (load, Masking::Zero) } else { (store, Masking::Merge) };
        let (mask, mut memory) = (self.mask_of_access(mask), self.memory(data.operand(0), 0));
        memory.place.may_fault = data.flags().has(Flags::MAY_TRAP);
        let draft = match self.features.has_avx512() {
            true => Draft::vector(Layout::Unary, opcode).with(register).rm(memory).masked(mask, masking),
            false => Draft::vector(Layout::Binary, opcode).with(register).read(mask).rm(memory),
        };
        self.emit(draft.length(length_of(ty)));
    }

    pub(super) fn masked_load(&mut self, data: &InstData, result: Value) {
        let to = Operand::def(self.result(result));
        self.masked_move(data, self.function.type_of(result), to, data.operand(1));
    }

    pub(super) fn masked_store(&mut self, data: &InstData) {
        let stored = Operand::read(self.vector(data.operand(1)));
        self.masked_move(data, self.function.type_of(data.operand(1)), stored, data.operand(2));
    }

    pub(super) fn gather(&mut self, data: &InstData, result: Value) {
        let (ty, indices, mask) =
            (self.function.type_of(result), self.function.type_of(data.operand(1)), data.operand(2));
        let opcode = if lane_size(indices) == Size::Quad { VPGATHERQD } else { VPGATHERDD }.sized(lane_size(ty));
        let length = length_of(ty).max(length_of(indices));
        let is_all_on =
            self.function.vector_bits(mask).is_some_and(|bits| (0..ty.lanes()).all(|lane| bits.is_on(ty, lane)));
        let mask = (!is_all_on).then(|| self.mask_of_access(mask));
        let mut memory =
            Source::indexed(self.reg(data.operand(0)), self.vector(data.operand(1)), data.scale().ilog2() as u8);
        memory.place.may_fault = data.flags().has(Flags::MAY_TRAP);
        let kind = if self.features.has_avx512() { Kind::Mask } else { kind_holding(length) };
        let scratch = self.fresh(kind);
        let to = self.fresh(kind_of(ty));
        let draft = Draft::vector(Layout::Gather, opcode)
            .length(length)
            .with(Operand::def_early(to))
            .with(Operand::temp(scratch));
        self.emit(mask.into_iter().fold(draft, Draft::read).rm(memory));
        self.bind(result, to);
    }

    /// Stores the result of an `extract_lane` from its vector register. False if there is no instruction for that.
    pub(in crate::select) fn store_lane(&mut self, memory: Source, extraction: &InstData) -> bool {
        let ty = self.function.type_of(extraction.operand(0));
        let (size, per_block) = (lane_size(ty), 16 / ty.lane().bytes());
        let (block, lane) = (extraction.lane() / per_block, extraction.lane() % per_block);
        let opcode = match size {
            Size::Long | Size::Quad if lane == 0 => MOVUPS_STORE.scalar(size == Size::Quad),
            _ if !self.features.has(Feature::Sse41) => return false,
            _ => [PEXTRB, PEXTRW_STORE, PEXTRD, PEXTRD.wide()][size as usize],
        };
        let vector = self.vector(extraction.operand(0));
        let block = self.block_of(vector, length_of(ty), block);
        self.emit(Draft::vector(Layout::Unary, opcode).read(block).rm(memory).immediate(lane as i32));
        true
    }
}
