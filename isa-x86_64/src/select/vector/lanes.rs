//! Moves of single lanes, and of lanes that are chosen at run time.

use super::arithmetic::is_masked_below;
use super::comparison::into_mask;
use super::lanewise::{Input, Lanewise, Mask, length_of};
use super::opcodes::{self, lane_size};
use super::shuffle::{Picks, ZERO};
use super::tiles::SHIFT_COUNT;
use crate::Feature;
use crate::encode::Size::{Byte, Long, Quad, Word};
use crate::encode::opcode::*;
use crate::encode::{Alu, Length, Shift};
use crate::inst::Layout;
use crate::select::Selector;
use crate::select::build::Draft;
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Sink, VReg, kind_of};
use luffer_ir::{Condition, Function, I8, InstData, Type, Value};

/// Whether a `swizzle` is one `pshufb`: its indices are below 16, and each 128 bits of its table are the same.
fn is_lookup(function: &Function, swizzle: &InstData) -> bool {
    let ty = function.type_of(swizzle.operand(0));
    let repeats =
        |bits: luffer_ir::Bits| bits.bytes()[16..ty.bytes() as usize] == bits.bytes()[..ty.bytes() as usize - 16];
    ty.lane() == I8
        && is_masked_below(function, swizzle.operand(1), 16)
        && (ty.bytes() == 16 || function.vector_bits(swizzle.operand(0)).is_some_and(repeats))
}

impl Selector<'_, '_> {
    /// A register whose low 128 bits are the ones with this number, of a vector of this length.
    pub(super) fn block_of(&mut self, vector: VReg, length: Length, block: u32) -> VReg {
        let length = length.min(Length::holding(16 * (block + 1)));
        match block {
            0 => vector,
            _ => self.make(Lanewise::extract(VEXTRACTF128, length, vector, Length::Xmm).immediate(block)),
        }
    }

    /// A lane's value in the low bits of a vector register.
    fn lane_in_vector(&mut self, ty: Type, value: VReg) -> VReg {
        if ty.lane().is_float() { value } else { self.move_to_vector(Kind::Vector128, lane_size(ty).widened(), value) }
    }

    pub(super) fn splat_value(&mut self, value: Value, result: Value) -> VReg {
        let ty = self.function.type_of(result);
        if self.values[result].folds & SHIFT_COUNT != 0 {
            return self.shift_count_alone(value, ty);
        }
        if self.features.has(Feature::Avx2) && self.load_behind(value).is_some() {
            let memory = self.source(value, lane_size(ty));
            let (to, draft) =
                (self.fresh(kind_of(ty)), Draft::vector(Layout::Unary, opcodes::broadcast(lane_size(ty))));
            self.emit(draft.length(length_of(ty)).def(to).rm(memory));
            return to;
        }
        let value = self.reg(value);
        self.splat(ty, value)
    }

    pub(in crate::select) fn splat(&mut self, ty: Type, value: VReg) -> VReg {
        let (size, length) = (lane_size(ty), length_of(ty));
        if self.features.has_avx512() && ty.lane().is_int() {
            let opcodes =
                [VPBROADCASTB_GENERAL, VPBROADCASTW_GENERAL, VPBROADCASTD_GENERAL, VPBROADCASTD_GENERAL.wide()];
            return self.make(Lanewise::unary(opcodes[size as usize], length, value).in_register());
        }
        let vector = self.lane_in_vector(ty, value);
        self.pick_bytes(&Picks::of_lanes(Length::Xmm, length, size, |_| 0), [vector.into(); 2], 0)
    }

    pub(super) fn extract_lane(&mut self, value: Value, lane: u32) -> VReg {
        let (ty, vector) = (self.function.type_of(value), self.vector(value));
        let (size, per_block) = (lane_size(ty), 16 / ty.lane().bytes());
        let (vector, lane) = (self.block_of(vector, length_of(ty), lane / per_block), lane % per_block);
        match size {
            Byte | Long | Quad
                if self.features.has(Feature::Sse41) && (lane != 0 || size == Byte) && ty.lane().is_int() =>
            {
                let to = self.written(FRESH, size.widened(), size.bits());
                let draft = Draft::vector(Layout::Unary, if size == Byte { PEXTRB } else { PEXTRD.sized(size) });
                self.emit(draft.read(vector).rm_next().def(to).immediate(lane as i32));
                to
            }
            Byte => {
                let word = self.extract_word(vector, lane / 2);
                if lane.is_multiple_of(2) { word } else { self.shift_immediate(FRESH, Shift::Right, Long, word, 8) }
            }
            Word => self.extract_word(vector, lane),
            Long | Quad => {
                let first = (lane * size.bytes() / 4) as u8;
                let low = if lane == 0 { vector } else { self.permute(PSHUFD, vector, [first, first + 1, 2, 3]) };
                if ty.lane().is_float() { self.as_float(low) } else { self.move_from_vector(size, low) }
            }
        }
    }

    /// The low lane of a vector register, in one that scalar code need not save at a vector's full width.
    pub(in crate::select) fn as_float(&mut self, vector: VReg) -> VReg {
        if self.kind(vector).bytes() <= 16 {
            return vector;
        }
        let float = self.fresh(Kind::Float);
        self.sink.copy(float, vector);
        float
    }

    pub(super) fn insert_lane(&mut self, data: &InstData) -> VReg {
        let (vector, value, ty) = (data.operand(0), data.operand(1), self.function.type_of(data.operand(0)));
        let (size, length, per_block) = (lane_size(ty), length_of(ty), 16 / ty.lane().bytes());
        let (block, lane) = (data.lane() / per_block, data.lane() % per_block);
        // These moves clear the rest of the register.
        if data.lane() == 0
            && size >= Long
            && self.is_zero_vector(vector)
            && (ty.lane().is_int() || self.is_folded_load(value))
        {
            let (source, to) = (self.source(value, size), self.fresh(kind_of(ty)));
            self.emit(Draft::vector(Layout::Unary, MOVD_TO_VECTOR.sized(size)).def(to).rm(source));
            return to;
        }
        if length == Length::Xmm {
            return self.insert_in_block(ty, vector.into(), lane, value);
        }
        let vector = self.vector(vector);
        let old = self.block_of(vector, length, block);
        let new = self.insert_in_block(ty, old.into(), lane, value);
        self.make(Lanewise::binary(VINSERTF128, length, vector, new).immediate(block))
    }

    fn insert_in_block(&mut self, ty: Type, vector: Input, lane: u32, value: Value) -> VReg {
        let (size, has_any_lane) = (lane_size(ty), self.features.has(Feature::Sse41));
        let insert = |opcode, immediate| Lanewise::binary(opcode, Length::Xmm, vector, value).immediate(immediate);
        match size {
            Word => self.make(insert(PINSRW, lane)),
            Byte if has_any_lane => self.make(insert(PINSRB, lane)),
            Long | Quad if has_any_lane && ty.lane().is_int() => self.make(insert(PINSRD.sized(size), lane)),
            Long if has_any_lane => self.make(insert(INSERTPS, lane << 4)),
            Byte => {
                let (vector, value) = (self.input_register(vector, Length::Xmm), self.reg(value));
                let (word, is_low) = (self.extract_word(vector, lane / 2), lane.is_multiple_of(2));
                let kept = self.alu_immediate(FRESH, Alu::And, Long, word, if is_low { 0xff00 } else { 0xff });
                let byte = match is_low {
                    true => self.extend(false, Byte, Long, value),
                    false => self.shift_immediate(FRESH, Shift::Left, Long, value, 8),
                };
                let word = self.alu(FRESH, Alu::Or, Long, kept, byte);
                self.insert_word(vector, lane / 2, word)
            }
            Long | Quad => {
                let (value, lanes) = (self.reg(value), 16 / size.bytes());
                let value = self.lane_in_vector(ty, value);
                let picks =
                    Picks::of_lanes(Length::Xmm, Length::Xmm, size, |each| if each == lane { lanes } else { each });
                self.pick_bytes(&picks, [vector, value.into()], 0)
            }
        }
    }

    pub(super) fn swizzle(&mut self, data: &InstData) -> VReg {
        let (table, indices, ty) = (data.operand(0), data.operand(1), self.function.type_of(data.operand(1)));
        let (size, length) = (lane_size(ty), length_of(ty));
        if let Some(bits) = self.function.vector_bits(indices) {
            let picks = Picks::from_fn(length, length, |byte| match bits.lane(ty, byte / size.bytes()) {
                lane if lane < ty.lanes().into() => (lane as u32 * size.bytes() + byte % size.bytes()) as u8,
                _ => ZERO,
            });
            return self.pick_bytes(&picks, [table.into(); 2], 0);
        }
        if is_lookup(self.function, data) {
            return self.combine(PSHUFB, length, table, indices);
        }
        let Some(opcode) =
            opcodes::permutation(self.features, size, length).filter(|_| ty.lanes() != 16 || size != Byte)
        else {
            return self.swizzle_bytes(table, indices, length);
        };
        let (is_in_range, indices) =
            (is_masked_below(self.function, indices, ty.lanes()), Input::from(self.vector(indices)));
        let (first, second) = if opcode == VPERMILPS { (table.into(), indices) } else { (indices, table.into()) };
        let (permuted, last) =
            (Lanewise::binary(opcode, length, first, second), Input::repeated(size.bytes(), (ty.lanes() - 1).into()));
        if is_in_range {
            return self.make(permuted);
        }
        if self.features.has_avx512() {
            let is_kept = self.make(into_mask(Condition::UnsignedLessOrEqual, ty, indices, last));
            return self.make(permuted.zeroed(Mask::In(is_kept)));
        }
        let (permuted, low_bits) = (self.make(permuted), self.combine(PAND, length, indices, last));
        let is_kept = self.equal_lanes(size, length, low_bits.into(), indices);
        self.make(Lanewise::binary(PAND, length, permuted, is_kept).commuting())
    }

    /// Looks in each 128 bits of the table in turn. `pshufb` gives zero for an index whose top bit is set.
    fn swizzle_bytes(&mut self, table: Value, indices: Value, length: Length) -> VReg {
        let (table, indices) = (self.vector(table), self.vector(indices));
        let mut whole = None;
        for first in (0..length.bytes()).step_by(16) {
            let block = self.pick_bytes(
                &Picks::from_fn(length, length, |byte| (first + byte % 16) as u8),
                [table.into(); 2],
                0,
            );
            let within = if first == 0 {
                indices
            } else {
                self.combine(PSUBB, length, indices, Input::repeated(1, first.into()))
            };
            let within = self.combine(PADDUSB, length, within, Input::repeated(1, 0x70));
            let part = self.combine(PSHUFB, length, block, within);
            whole = Some(whole.map_or(part, |whole| self.make(Lanewise::binary(POR, length, whole, part).commuting())));
        }
        whole.expect("a vector has at least one block")
    }

    pub(super) fn compress(&mut self, data: &InstData) -> VReg {
        let (mask, ty) = (Mask::In(self.top_bits(data.operand(0))), self.function.type_of(data.operand(1)));
        let opcode = opcodes::compression(self.features, ty).expect("the other lanes are expanded");
        self.make(Lanewise::extract(opcode, length_of(ty), data.operand(1), length_of(ty)).zeroed(mask))
    }
}
