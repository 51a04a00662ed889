//! Rules for 128-bit vectors. Everything works on SSE2; what that lacks is done a lane at a time.

use super::Selector;
use super::build::{Draft, Source, Test, lane_order};
use super::condition::condition_of;
use super::float::predicate_of;
use super::integer::shift_of;
use crate::Feature;
use crate::encode::Size::{Byte, Long, Quad, Word};
use crate::encode::opcode::*;
use crate::encode::{Alu, Condition, Shift, Size};
use crate::inst::{Anchor, Form, Layout, Place};
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Operand, VReg, size_of};
use luffer_ir::family::{self, Comparison, HighProduct, IntegerBinary, IntegerUnary, LaneOperation};
use luffer_ir::{FloatCondition, InstData, Opcode as Operation, Type, Value};

const ADD: [Opcode; 4] = [PADDB, PADDW, PADDD, PADDQ];
const SUBTRACT: [Opcode; 4] = [PSUBB, PSUBW, PSUBD, PSUBQ];
const INTERLEAVE: [[Opcode; 4]; 2] =
    [[PUNPCKLBW, PUNPCKLWD, PUNPCKLDQ, PUNPCKLQDQ], [PUNPCKHBW, PUNPCKHWD, PUNPCKHDQ, PUNPCKHQDQ]];

fn lane_size(ty: Type) -> Size {
    Size::within(ty.lane().bytes().into())
}

/// 64 bits with `lane` in every lane.
fn repeated(size: Size, lane: u64) -> u64 {
    u64::MAX / size.zero_extend(-1) * size.zero_extend(lane as i64)
}

/// The opcodes that shift every lane by a register and by a constant, if there are any.
fn shift_opcodes(shift: Shift, size: Size) -> Option<(Opcode, Opcode)> {
    Some(match (shift, size) {
        (Shift::Left, Word) => (PSLLW, PSLLW_IMMEDIATE),
        (Shift::Left, Long) => (PSLLD, PSLLD_IMMEDIATE),
        (Shift::Left, Quad) => (PSLLQ, PSLLQ_IMMEDIATE),
        (Shift::Right, Word) => (PSRLW, PSRLW_IMMEDIATE),
        (Shift::Right, Long) => (PSRLD, PSRLD_IMMEDIATE),
        (Shift::Right, Quad) => (PSRLQ, PSRLQ_IMMEDIATE),
        (Shift::RightSigned, Word) => (PSRAW, PSRAW_IMMEDIATE),
        (Shift::RightSigned, Long) => (PSRAD, PSRAD_IMMEDIATE),
        _ => return None,
    })
}

/// The AVX2 opcode that shifts each lane by its own count, if there is one.
fn shift_by_lanes(shift: Shift, size: Size) -> Option<Opcode> {
    match (shift, size) {
        (Shift::Left, Long | Quad) => Some(VPSLLVD.sized(size)),
        (Shift::Right, Long | Quad) => Some(VPSRLVD.sized(size)),
        (Shift::RightSigned, Long) => Some(VPSRAVD),
        _ => None,
    }
}

/// The numbers of the `N` equal lanes that a byte shuffle picks from its two operands, if it keeps them whole.
fn whole_lanes<const N: usize>(bytes: &[u8; 16]) -> Option<[u8; N]> {
    let width = 16 / N;
    let is_whole = |lane: &[u8]| lane.iter().copied().eq((lane[0] & !(width as u8 - 1)..).take(width));
    bytes.chunks(width).all(is_whole).then(|| std::array::from_fn(|lane| bytes[lane * width] / width as u8))
}

impl VectorRules for Selector<'_, '_> {
    fn vector_binary(&mut self, operation: IntegerBinary, data: &InstData, ty: Type) -> VReg {
        if let Some((inverted, other)) = self.inverted_operand(data) {
            let (inverted, other) = (self.reg(inverted), self.reg(other));
            return self.packed(PANDN, inverted, other);
        }
        let size = lane_size(ty);
        let opcode = match operation {
            IntegerBinary::Add => ADD[size as usize],
            IntegerBinary::Sub => SUBTRACT[size as usize],
            IntegerBinary::And => PAND,
            IntegerBinary::Or => POR,
            IntegerBinary::Xor => PXOR,
            IntegerBinary::Mul if size == Word => PMULLW,
            IntegerBinary::Mul if size == Long && self.features.has(Feature::Sse41) => PMULLD,
            IntegerBinary::Mul => {
                let (a, b) = self.commuted(data);
                let (a, b) = (self.reg(a), self.reg(b));
                return self.emulated_multiply(size, a, b);
            }
        };
        self.combine_lanes(opcode, data)
    }

    fn vector_unary(&mut self, operation: IntegerUnary, data: &InstData, ty: Type) -> VReg {
        let a = self.reg(data.operand(0));
        match operation {
            IntegerUnary::Not => self.invert(a),
            IntegerUnary::Neg => {
                let zero = self.zeros();
                self.packed(SUBTRACT[lane_size(ty) as usize], zero, a)
            }
        }
    }

    fn vector_high_product(&mut self, operation: HighProduct, data: &InstData) -> VReg {
        match operation {
            HighProduct::SignedMulHigh => self.combine_lanes(PMULHW, data),
            HighProduct::UnsignedMulHigh => self.combine_lanes(PMULHUW, data),
        }
    }

    fn vector_shift(&mut self, shift: family::Shift, data: &InstData, ty: Type) -> VReg {
        let a = self.reg(data.operand(0));
        let (shift, size, counts) = (shift_of(shift), lane_size(ty), data.operand(1));
        let uniform = self.function.constant_bits(counts).and_then(|bits| {
            let half = repeated(size, bits as u64);
            (bits == u128::from(half) << 64 | u128::from(half)).then_some(half as u32 & (size.bits() - 1))
        });
        let splat = self.deferred_as(counts, Operation::Splat);
        match (shift_opcodes(shift, size), uniform, splat) {
            (Some((_, by_constant)), Some(count), _) => self.shift_lanes(by_constant, a, count),
            (None, Some(count), _) => self.emulated_shift(shift, size, a, count),
            (Some((by_register, _)), _, Some(splat)) => {
                let count = self.reg(splat.operand(0));
                let count = self.alu_immediate(FRESH, Alu::And, Long, count, size.bits() as i32 - 1);
                let count = self.move_to_vector(Kind::Vector128, Long, count);
                self.packed(by_register, a, count)
            }
            _ => {
                let counts = self.reg(counts);
                if let Some(opcode) = shift_by_lanes(shift, size).filter(|_| self.features.has(Feature::Avx2)) {
                    let counts = self.packed(PAND, counts, Source::mask(repeated(size, u64::from(size.bits() - 1))));
                    return self.packed(opcode, a, counts);
                }
                self.by_lanes(ty, a, counts, |this, a, count| this.shift_lane(FRESH, shift, size, a, count))
            }
        }
    }

    fn vector_comparison(&mut self, operation: Comparison, data: &InstData, ty: Type) -> VReg {
        match operation {
            Comparison::Compare => self.vector_compare(data, ty),
            Comparison::FloatCompare => self.float_mask(data),
        }
    }

    fn lane_operation(&mut self, operation: LaneOperation, data: &InstData, ty: Type) -> VReg {
        let (from, first) = (self.function.type_of(data.operand(0)), self.reg(data.operand(0)));
        match operation {
            LaneOperation::Splat => self.splat(ty, first),
            LaneOperation::ExtractLane => self.extract_lane(from, first, data.lane()),
            LaneOperation::LaneBits => self.lane_bits(from, first),
            LaneOperation::InsertLane => {
                let value = self.reg(data.operand(1));
                self.insert_lane(ty, first, data.lane(), value)
            }
            LaneOperation::Shuffle => self.shuffle(data),
            LaneOperation::Swizzle | LaneOperation::Compress | LaneOperation::LaneMask => {
                unreachable!("it has no rule")
            }
        }
    }
}

impl Selector<'_, '_> {
    /// A binary operation that is one instruction.
    fn combine_lanes(&mut self, opcode: Opcode, data: &InstData) -> VReg {
        let (a, b) = self.commuted(data);
        let (a, b) = (self.reg(a), self.source(b, Quad));
        if b.is_memory() || !data.opcode.is_commutative() {
            return self.packed(opcode, a, b);
        }
        let (result, is_bitwise) = (self.commutative(opcode, a, b.base), [PAND, POR, PXOR].contains(&opcode));
        if is_bitwise { self.note_mask(result, self.mask_bytes([a, b.base])) } else { result }
    }

    #[inline(never)]
    fn commutative(&mut self, opcode: Opcode, a: VReg, b: VReg) -> VReg {
        let to = self.fresh(Kind::Vector128);
        self.emit_lanewise(
            Draft::vector(Layout::Binary, opcode).with(Operand::def(to).reuse(1).commutable()).read(a).rm(b),
        );
        to
    }

    pub(super) fn zeros(&mut self) -> VReg {
        let zeros = self.zeros.unwrap_or_else(|| self.filled(Form::Integer));
        *self.zeros.insert(zeros)
    }

    pub(super) fn ones(&mut self) -> VReg {
        let ones = self.ones.unwrap_or_else(|| self.filled(Form::Ones));
        *self.ones.insert(ones)
    }

    fn filled(&mut self, form: Form) -> VReg {
        self.remade(Kind::Vector128, form, MOVAPS, Place::constant(Anchor::Absolute, 0))
    }

    fn invert(&mut self, a: VReg) -> VReg {
        let ones = self.ones();
        self.commutative(PXOR, a, ones)
    }

    fn shift_lanes(&mut self, opcode: Opcode, a: VReg, count: u32) -> VReg {
        let to = self.fresh(Kind::Vector128);
        self.emit_lanewise(
            Draft::vector(Layout::Shift, opcode)
                .with(Operand::def(to).reuse(1))
                .rm_unspilled(a)
                .immediate(count as i32),
        );
        to
    }

    fn emulated_multiply(&mut self, size: Size, a: VReg, b: VReg) -> VReg {
        match size {
            Byte => {
                let [odd_a, odd_b] = [a, b].map(|vector| self.shift_lanes(PSRLW_IMMEDIATE, vector, 8));
                let (even, odd) = (self.commutative(PMULLW, a, b), self.commutative(PMULLW, odd_a, odd_b));
                let even = self.packed(PAND, even, Source::mask(repeated(Word, 0xff)));
                let odd = self.shift_lanes(PSLLW_IMMEDIATE, odd, 8);
                self.commutative(POR, even, odd)
            }
            _ => {
                let [odd_a, odd_b] = [a, b].map(|vector| self.permute(PSHUFD, vector, [1, 1, 3, 3]));
                let even = self.commutative(PMULUDQ, a, b);
                if size == Long {
                    let odd = self.commutative(PMULUDQ, odd_a, odd_b);
                    let [even, odd] = [even, odd].map(|vector| self.permute(PSHUFD, vector, [0, 2, 2, 3]));
                    return self.packed(PUNPCKLDQ, even, odd);
                }
                let (first, second) = (self.commutative(PMULUDQ, odd_a, b), self.commutative(PMULUDQ, odd_b, a));
                let cross = self.commutative(PADDQ, first, second);
                let cross = self.shift_lanes(PSLLQ_IMMEDIATE, cross, 32);
                self.commutative(PADDQ, even, cross)
            }
        }
    }

    /// Shifts bytes as words and masks them. A signed shift is an unsigned one whose top bit is then extended.
    fn emulated_shift(&mut self, shift: Shift, size: Size, a: VReg, count: u32) -> VReg {
        let (opcode, kept) = match (shift, size) {
            (Shift::Left, _) => (PSLLW_IMMEDIATE, 0xff << count),
            (_, Byte) => (PSRLW_IMMEDIATE, 0xff >> count),
            _ => (PSRLQ_IMMEDIATE, 0),
        };
        let mut shifted = self.shift_lanes(opcode, a, count);
        if size == Byte {
            shifted = self.packed(PAND, shifted, Source::mask(repeated(Byte, kept)));
        }
        if shift != Shift::RightSigned {
            return shifted;
        }
        let sign = Source::mask(repeated(size, 1 << (size.bits() - 1 - count)));
        let flipped = self.packed(PXOR, shifted, sign);
        self.packed(SUBTRACT[size as usize], flipped, sign)
    }

    fn by_lanes(&mut self, ty: Type, a: VReg, b: VReg, operation: impl Fn(&mut Self, VReg, VReg) -> VReg) -> VReg {
        (0..ty.lanes()).fold(a, |result, lane| {
            let (a, b) = (self.extract_lane(ty, a, lane), self.extract_lane(ty, b, lane));
            let value = operation(self, a, b);
            self.insert_lane(ty, result, lane, value)
        })
    }

    fn vector_compare(&mut self, data: &InstData, ty: Type) -> VReg {
        use Condition::*;
        let (size, condition) = (lane_size(ty), condition_of(data.condition()));
        let (mut a, mut b) = (self.reg(data.operand(0)), self.reg(data.operand(1)));
        let mask = match condition {
            Equal | NotEqual if size == Quad && !self.features.has(Feature::Sse41) => {
                let halves = self.commutative(PCMPEQD, a, b);
                let others = self.permute(PSHUFD, halves, [1, 0, 3, 2]);
                self.commutative(PAND, halves, others)
            }
            Equal | NotEqual => self.commutative([PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQQ][size as usize], a, b),
            _ if size == Quad && !self.features.has(Feature::Sse42) => {
                return self.by_lanes(ty, a, b, |this, a, b| {
                    let flag = this.set(FRESH, Test::compare(Quad, a, condition, b));
                    this.modify(FRESH, NEG, Quad, flag)
                });
            }
            _ => {
                if !condition.is_signed() {
                    (a, b) = (self.flip_signs(size, data.operand(0)), self.flip_signs(size, data.operand(1)));
                }
                let (a, b) =
                    if matches!(condition, Less | GreaterEqual | Below | AboveEqual) { (b, a) } else { (a, b) };
                self.packed([PCMPGTB, PCMPGTW, PCMPGTD, PCMPGTQ][size as usize], a, b)
            }
        };
        if matches!(condition, NotEqual | LessEqual | GreaterEqual | BelowEqual | AboveEqual) {
            self.invert(mask)
        } else {
            mask
        }
    }

    /// A vector whose signed order is this one's unsigned order.
    fn flip_signs(&mut self, size: Size, value: Value) -> VReg {
        let signs = repeated(size, 1 << (size.bits() - 1));
        match self.function.constant_bits(value) {
            Some(bits) if bits as u64 == (bits >> 64) as u64 => self.remade(
                Kind::Vector128,
                Form::Vector(Layout::Unary),
                MOVAPS,
                Source::mask(bits as u64 ^ signs).place,
            ),
            _ => {
                let vector = self.reg(value);
                self.packed(PXOR, vector, Source::mask(signs))
            }
        }
    }

    /// A lane's value in the low bits of a vector register.
    fn lane_in_vector(&mut self, ty: Type, value: VReg) -> VReg {
        if ty.lane().is_float() {
            value
        } else {
            self.move_to_vector(Kind::Vector128, size_of(ty.lane()).widened(), value)
        }
    }

    pub(super) fn compute_lanes(&mut self, opcode: Opcode, a: VReg) -> VReg {
        let to = self.fresh(Kind::Vector128);
        self.emit(Draft::vector(Layout::Unary, opcode).def(to).rm(a));
        to
    }

    /// The machine gives the least `i32` for whatever does not fit, which is right only below the range.
    pub(super) fn truncate_lanes(&mut self, a: VReg, from_doubles: bool, saturates: bool) -> VReg {
        if !saturates {
            return self.compute_lanes(if from_doubles { CVTTPD2DQ } else { CVTTPS2DQ }, a);
        }
        let compare = |this: &mut Self, condition: FloatCondition, a: VReg, b: Source| {
            let (to, draft) = (this.fresh(Kind::Vector128), Draft::vector(Layout::Binary, CMPPS.packed(from_doubles)));
            this.emit_lanewise(draft.tied(to, a).rm(b).immediate(predicate_of(condition).0));
            to
        };
        let is_number = compare(self, FloatCondition::Ordered, a, a.into());
        let a = self.commutative(ANDPS, a, is_number);
        if from_doubles {
            let bounded = self.packed(MINPS.packed(true), a, Source::mask(f64::from(i32::MAX).to_bits()));
            return self.compute_lanes(CVTTPD2DQ, bounded);
        }
        let limit = Source::mask(repeated(Long, 2f32.powi(31).to_bits().into()));
        let (is_above, converted) =
            (compare(self, FloatCondition::NotLess, a, limit), self.compute_lanes(CVTTPS2DQ, a));
        self.commutative(PXOR, converted, is_above)
    }

    /// Notes that each lane of this many bytes is all ones or all zeros.
    fn note_mask(&mut self, vector: VReg, bytes: u8) -> VReg {
        self.facts_mut(vector).mask_bytes = bytes;
        vector
    }

    fn mask_bytes(&self, vectors: [VReg; 2]) -> u8 {
        self.facts(vectors[0]).mask_bytes.min(self.facts(vectors[1]).mask_bytes)
    }

    pub(super) fn splat(&mut self, ty: Type, value: VReg) -> VReg {
        let (size, mut vector) = (lane_size(ty), self.lane_in_vector(ty, value));
        if size <= Word && self.features.has(Feature::Avx2) {
            let (to, opcode) = (self.fresh(Kind::Vector128), if size == Byte { VPBROADCASTB } else { VPBROADCASTW });
            self.emit(Draft::vector(Layout::Unary, opcode).def(to).rm(vector));
            return to;
        }
        if size == Byte {
            vector = self.packed(PUNPCKLBW, vector, vector);
        }
        if size <= Word {
            vector = self.permute(PSHUFLW, vector, [0; 4]);
        }
        self.permute(PSHUFD, vector, if size == Quad { [0, 1, 0, 1] } else { [0; 4] })
    }

    fn lane_bits(&mut self, ty: Type, mut vector: VReg) -> VReg {
        let opcode = match lane_size(ty) {
            Byte => PMOVMSKB,
            Word => {
                // Saturation keeps each sign.
                let zero = self.zeros();
                vector = self.packed(PACKSSWB, vector, zero);
                PMOVMSKB
            }
            size => MOVMSKPS.packed(size == Quad),
        };
        let to = self.written(FRESH, Long, ty.lanes());
        self.emit(Draft::vector(Layout::Unary, opcode).def(to).rm_unspilled(vector));
        to
    }

    fn extract_lane(&mut self, ty: Type, vector: VReg, lane: u32) -> VReg {
        let size = lane_size(ty);
        match size {
            Byte | Long | Quad if self.features.has(Feature::Sse41) && lane != 0 && !ty.lane().is_float() => {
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
            _ => {
                let first = (lane * size.bytes() / 4) as u8;
                let low = if lane == 0 { vector } else { self.permute(PSHUFD, vector, [first, first + 1, 2, 3]) };
                if ty.lane().is_float() { low } else { self.move_from_vector(size, low) }
            }
        }
    }

    fn insert_lane(&mut self, ty: Type, vector: VReg, lane: u32, value: VReg) -> VReg {
        let size = lane_size(ty);
        if size == Word {
            return self.insert_word(vector, lane, value);
        }
        if self.features.has(Feature::Sse41) && !ty.lane().is_float() {
            let (to, opcode) = (self.fresh(Kind::Vector128), if size == Byte { PINSRB } else { PINSRD.sized(size) });
            self.emit_lanewise(Draft::vector(Layout::Binary, opcode).tied(to, vector).rm(value).immediate(lane as i32));
            return to;
        }
        if size == Byte {
            let (word, is_low) = (self.extract_word(vector, lane / 2), lane.is_multiple_of(2));
            let kept = self.alu_immediate(FRESH, Alu::And, Long, word, if is_low { 0xff00 } else { 0xff });
            let byte = match is_low {
                true => self.extend(false, Byte, Long, value),
                false => self.shift_immediate(FRESH, Shift::Left, Long, value, 8),
            };
            let word = self.alu(FRESH, Alu::Or, Long, kept, byte);
            return self.insert_word(vector, lane / 2, word);
        }
        let value = self.lane_in_vector(ty, value);
        match (size, lane) {
            (_, 0) => self.merge_low(size, vector, value),
            (Quad, _) => self.packed(PUNPCKLQDQ, vector, value),
            _ => {
                let mut exchange = [0, 1, 2, 3];
                exchange.swap(0, lane as usize);
                let exchanged = self.permute(PSHUFD, vector, exchange);
                let merged = self.merge_low(size, exchanged, value);
                self.permute(PSHUFD, merged, exchange)
            }
        }
    }

    /// Replaces the lowest lane. From memory, `movss` and `movsd` would clear the others.
    fn merge_low(&mut self, size: Size, vector: VReg, value: VReg) -> VReg {
        let to = self.fresh(Kind::Vector128);
        self.emit_lanewise(
            Draft::vector(Layout::Binary, MOVUPS.scalar(size == Quad)).tied(to, vector).rm_unspilled(value),
        );
        to
    }

    fn shuffle(&mut self, data: &InstData) -> VReg {
        let bytes = self.function.shuffle_bytes(data, self.function.type_of(data.operand(0))).low().to_le_bytes();
        let inputs = [self.reg(data.operand(0)), self.reg(data.operand(1))];
        let input = |byte: u8| inputs[usize::from(byte / 16)];
        if let Some(interleaved) = self.interleave(&bytes, inputs) {
            return interleaved;
        }
        let is_run = |step: u8| (0..16).zip(bytes).all(|(index, byte)| byte == index / step * 2 * step + index % step);
        let fills_with_zeros = self.function.constant_bits(data.operand(1)) == Some(0);
        if fills_with_zeros && (bytes[0]..).zip(bytes).all(|(from, byte)| byte.min(16) == from.min(16)) {
            return self.shift_lanes(PSRLDQ_IMMEDIATE, inputs[0], bytes[0].into());
        }
        // Saturation keeps a mask a mask.
        if let Some(step) = [1, 2].into_iter().find(|&step| self.mask_bytes(inputs) > step && is_run(step)) {
            let packed = self.packed(if step == 1 { PACKSSWB } else { PACKSSDW }, inputs[0], inputs[1]);
            return self.note_mask(packed, self.mask_bytes(inputs) / 2);
        }
        if is_run(1) {
            let [a, b] =
                self.once_each(inputs, |this, vector| this.packed(PAND, vector, Source::mask(repeated(Word, 0xff))));
            return self.packed(PACKUSWB, a, b);
        }
        if is_run(2) {
            let raised = self.once_each(inputs, |this, vector| this.shift_lanes(PSLLD_IMMEDIATE, vector, 16));
            let [a, b] = self.once_each(raised, |this, vector| this.shift_lanes(PSRAD_IMMEDIATE, vector, 16));
            return self.packed(PACKSSDW, a, b);
        }
        if let Some(lanes) = whole_lanes::<4>(&bytes) {
            return self.shuffle_longs(lanes, lanes.map(|lane| input(4 * lane)));
        }
        if self.features.has(Feature::Ssse3) && self.function.type_of(data.operand(0)) == luffer_ir::I8X16 {
            // `pshufb` gives zero where the top bit of the index is set.
            let mask = self.reg(data.operand(2));
            if bytes.iter().all(|&byte| input(byte) == inputs[0]) {
                return self.packed(PSHUFB, inputs[0], mask);
            }
            let first = self.packed(PADDB, mask, Source::mask(repeated(Byte, 0x70)));
            let second = self.packed(PSUBB, mask, Source::mask(repeated(Byte, 16)));
            let (first, second) = (self.packed(PSHUFB, inputs[0], first), self.packed(PSHUFB, inputs[1], second));
            return self.commutative(POR, first, second);
        }
        let (ty, width) =
            if whole_lanes::<8>(&bytes).is_some() { (luffer_ir::I16X8, 2) } else { (luffer_ir::I8X16, 1) };
        let moved = (0..ty.lanes()).filter(|&lane| u32::from(bytes[(lane * width) as usize]) != lane * width);
        moved.fold(inputs[0], |result, lane| {
            let from = bytes[(lane * width) as usize];
            let value = self.extract_lane(ty, input(from), u32::from(from % 16) / width);
            self.insert_lane(ty, result, lane, value)
        })
    }

    /// Applies an operation to two vectors, which may be the same one.
    fn once_each(&mut self, [a, b]: [VReg; 2], operation: impl Fn(&mut Self, VReg) -> VReg) -> [VReg; 2] {
        let first = operation(self, a);
        [first, if a == b { first } else { operation(self, b) }]
    }

    /// A shuffle that alternates the lanes of the lower or the upper halves of two vectors.
    fn interleave(&mut self, bytes: &[u8; 16], inputs: [VReg; 2]) -> Option<VReg> {
        let (half, first) = (bytes[0] & 8, bytes[0] & 16);
        let power = (0..4).find(|&power| {
            let second = bytes[1 << power] & 16;
            (0..16u8).zip(bytes).all(|(index, &byte)| {
                let (lane, within) = (index >> power, index & ((1 << power) - 1));
                byte == if lane % 2 == 0 { first } else { second } + half + ((lane / 2) << power) + within
            })
        })?;
        let [a, b] = [first, bytes[1 << power]].map(|byte| inputs[usize::from(byte / 16)]);
        Some(self.packed(INTERLEAVE[usize::from(half / 8)][power], a, b))
    }

    /// Gathers four 32-bit lanes, each from its own vector.
    fn shuffle_longs(&mut self, lanes: [u8; 4], from: [VReg; 4]) -> VReg {
        if from.iter().all(|&vector| vector == from[0]) {
            return self.permute(PSHUFD, from[0], lanes);
        }
        let mut pick = |a, b, lanes| {
            let to = self.fresh(Kind::Vector128);
            self.emit_lanewise(Draft::vector(Layout::Binary, SHUFPS).tied(to, a).rm(b).immediate(lane_order(lanes)));
            to
        };
        if from[0] == from[1] && from[2] == from[3] {
            return pick(from[0], from[2], lanes);
        }
        let low = pick(from[0], from[1], [lanes[0], 0, lanes[1], 0]);
        let high = pick(from[2], from[3], [lanes[2], 0, lanes[3], 0]);
        pick(low, high, [0, 2, 0, 2])
    }
}
