//! Turns the accesses of promoted slots into reads and writes of their parts' variables.

use super::layout::{Layout, Part, bytes_of, integer_of};
use super::place;
use crate::Cursor;
use luffer_ir::{Assignment, Bits, Block, Function, I8, I128, Inst, InstData, Opcode, SsaBuilder, Type, Value};
use smallvec::SmallVec;

/// Rewrites the accesses of one function.
pub(super) struct Rewriter<'a> {
    pub(super) layout: &'a Layout,
    pub(super) ssa: &'a mut SsaBuilder,
    /// What debuggers are to know of the parts, if any is a variable's home.
    pub(super) assignments: Option<&'a mut Vec<Assignment>>,
    /// A promoted slot held another's address, so that one may be promoted next.
    pub(super) has_freed_address: bool,
}

impl Rewriter<'_> {
    /// Replaces one load, store, copy, fill or lifetime mark, if it touches a promoted slot.
    pub(super) fn rewrite(&mut self, function: &mut Function, inst: Inst) {
        let data = *function.data(inst);
        let offset = if matches!(data.opcode, Opcode::Load | Opcode::Store) { data.offset() } else { 0 };
        let first = self.layout.promoted(place(function, data.operand(0), offset));
        let block = function.block_of(inst);
        let assignments = self.assignments.as_deref_mut();
        let mut site = Site { cursor: Cursor::before(function, inst), ssa: self.ssa, assignments, block, inst };
        match (data.opcode, first) {
            (Opcode::Copy, to) => {
                let from = self.layout.promoted(place(site.cursor.function, data.operand(1), 0));
                if !site.copy(&data, to, from) {
                    return;
                }
            }
            (_, None) => return,
            (Opcode::Load, Some((parts, offset))) => site.load(inst, parts, offset),
            (Opcode::Store, Some((parts, offset))) => {
                self.has_freed_address |= place(site.cursor.function, data.operand(1), 0).is_some();
                site.write(parts, offset, data.operand(1));
            }
            (Opcode::Fill, Some((parts, start))) => {
                let [byte, size] = [1, 2].map(|index| site.constant_operand(&data, index));
                for (offset, ty) in chunks(parts, start, size) {
                    let value = site.cursor.function.vector_constant(ty, &Bits::from_bytes(&[byte as u8; Bits::BYTES]));
                    site.write(parts, start + offset, value);
                }
            }
            // Fresh contents stop the old ones from being carried round a loop.
            (Opcode::LifetimeStart, Some((parts, _))) => {
                for part in parts {
                    site.ssa.write(part.variable, block, site.cursor.function.constant(part.ty, 0));
                    site.show(*part, None);
                }
            }
            (_, Some((parts, _))) => parts.iter().for_each(|&part| site.show(part, None)),
        }
        function.remove_superseded(inst);
    }
}

/// The parts that overlap `size` bytes at `offset`.
fn overlapping(parts: &[Part], offset: u32, size: u32) -> &[Part] {
    let parts = &parts[parts.partition_point(|part| part.end() <= offset)..];
    &parts[..parts.iter().take_while(|part| part.offset < offset + size).count()]
}

/// Cuts a range into typed pieces, each within one part. The offsets count from the range's start.
fn chunks(parts: &[Part], start: u32, size: u32) -> SmallVec<[(u32, Type); 8]> {
    let mut chunks = SmallVec::new();
    for part in overlapping(parts, start, size) {
        let (mut offset, end) = (part.offset.max(start), part.end().min(start + size));
        while offset < end {
            let ty = if end - offset == part.ty.bytes() { part.ty } else { bytes_of(1 << (end - offset).ilog2()) };
            chunks.push((offset - start, ty));
            offset += ty.bytes();
        }
    }
    chunks
}

/// The vector type and index that make `ty` at `offset` a lane of a vector part.
fn as_lane(part: Part, offset: u32, ty: Type) -> Option<(Type, u16)> {
    let distance = offset.checked_sub(part.offset).filter(|_| part.ty.is_vector() && offset < part.end())?;
    let lanes = |lane: Type| Type::vector(lane, part.ty.bytes() / ty.bytes());
    let vector = lanes(ty).or_else(|| lanes(bytes_of(ty.bytes())))?;
    distance.is_multiple_of(ty.bytes()).then_some((vector, (distance / ty.bytes()) as u16))
}

/// The vector type and first index that make `ty` at `offset` some of the lanes of a vector part.
fn as_lanes(part: Part, offset: u32, ty: Type) -> Option<(Type, u32)> {
    let is_inside = part.ty.is_vector() && offset + ty.bytes() <= part.end() && (ty.is_vector() || ty == I128);
    let distance = offset.checked_sub(part.offset).filter(|_| is_inside)?;
    let lane = if ty.is_vector() && distance.is_multiple_of(ty.lane().bytes()) { ty.lane() } else { I8 };
    Some((part.ty.with_lanes_of(lane), distance / lane.bytes()))
}

/// Whether the access, or a part that it touches, is too wide to be shifted about as an integer.
fn is_too_wide(parts: &[Part], ty: Type) -> bool {
    ty.cells() > 1 || parts.iter().any(|part| part.ty.cells() > 1)
}

/// The place of one access.
struct Site<'a> {
    cursor: Cursor<'a>,
    ssa: &'a mut SsaBuilder,
    assignments: Option<&'a mut Vec<Assignment>>,
    block: Block,
    inst: Inst,
}

impl Site<'_> {
    fn show(&mut self, part: Part, value: Option<Value>) {
        if let Some(assignments) = &mut self.assignments {
            let after = self.cursor.function.previous(self.inst);
            assignments.push(Assignment { variable: part.variable, block: self.block, after, value });
        }
    }

    fn constant_operand(&self, data: &InstData, index: usize) -> u32 {
        self.cursor.function.unsigned_constant(data.operand(index)).expect("the scan pins other slots") as u32
    }

    fn load(&mut self, inst: Inst, parts: &[Part], offset: u32) {
        let result = self.cursor.function.result(inst);
        let ty = self.cursor.function.type_of(result);
        match *overlapping(parts, offset, ty.bytes()) {
            [part] if part.ty == ty => self.ssa.read(part.variable, self.block, result),
            _ => {
                let value = self.read(parts, offset, ty);
                self.cursor.function.replace(result, value);
            }
        }
    }

    /// Reads everything before it writes anything, as the ranges may overlap. False if neither is promoted.
    fn copy(&mut self, data: &InstData, to: Option<(&[Part], u32)>, from: Option<(&[Part], u32)>) -> bool {
        let Some((shape, start)) = to.or(from) else { return false };
        let mut values = SmallVec::<[(u32, Value); 8]>::new();
        for (offset, ty) in chunks(shape, start, self.constant_operand(data, 2)) {
            let value = match from {
                Some((parts, start)) => self.read(parts, start + offset, ty),
                None => self.cursor.load(ty, data.operand(1), offset),
            };
            values.push((offset, value));
        }
        for (offset, value) in values {
            match to {
                Some((parts, start)) => self.write(parts, start + offset, value),
                None => self.cursor.store(data.operand(0), offset, value),
            }
        }
        true
    }

    fn current(&mut self, part: Part, ty: Type) -> Value {
        let value = self.cursor.function.placeholder(part.ty);
        self.ssa.read(part.variable, self.block, value);
        self.cursor.reinterpret(value, ty)
    }

    fn assign(&mut self, part: Part, value: Value) {
        let value = self.cursor.reinterpret(value, part.ty);
        self.ssa.write(part.variable, self.block, value);
        self.show(part, Some(value));
    }

    fn read(&mut self, parts: &[Part], offset: u32, ty: Type) -> Value {
        let parts = overlapping(parts, offset, ty.bytes());
        if let [part] = *parts {
            if part.ty.bytes() == ty.bytes() {
                return self.current(part, ty);
            }
            if let Some((vector, first)) = as_lanes(part, offset, ty) {
                let (whole, count) = (self.current(part, vector), ty.bytes() / vector.lane().bytes());
                let lanes = self.shuffle([whole, whole], (first..first + count).collect());
                return self.cursor.reinterpret(lanes, ty);
            }
            if let Some((vector, lane)) = as_lane(part, offset, ty) {
                let whole = self.current(part, vector);
                let extract = InstData::new(Opcode::ExtractLane, &[whole]).with_detail(lane);
                let value = self.cursor.value(extract, vector.lane());
                return self.cursor.reinterpret(value, ty);
            }
        }
        if is_too_wide(parts, ty) {
            return self.read_halves(parts, offset, ty);
        }
        let mut bits = None;
        for &part in parts {
            let whole = self.current(part, integer_of(part.ty.bytes()));
            let moved = self.shift_into(whole, part.offset, integer_of(ty.bytes()), offset);
            bits = Some(bits.map_or(moved, |low| self.cursor.binary(Opcode::Or, low, moved)));
        }
        self.cursor.reinterpret(bits.expect("every byte that is accessed is in a part"), ty)
    }

    fn write(&mut self, parts: &[Part], offset: u32, value: Value) {
        let ty = self.cursor.function.type_of(value);
        let parts = overlapping(parts, offset, ty.bytes());
        if let [part] = *parts {
            if part.ty.bytes() == ty.bytes() {
                return self.assign(part, value);
            }
            if let Some((vector, first)) = as_lanes(part, offset, ty) {
                return self.write_lanes(part, vector, first, value);
            }
            if let Some((vector, lane)) = as_lane(part, offset, ty) {
                let operands = [self.current(part, vector), self.cursor.reinterpret(value, vector.lane())];
                let whole = self.cursor.value(InstData::new(Opcode::InsertLane, &operands).with_detail(lane), vector);
                return self.assign(part, whole);
            }
        }
        if is_too_wide(parts, ty) {
            return self.write_halves(parts, offset, value);
        }
        let bits = self.cursor.reinterpret(value, integer_of(ty.bytes()));
        for &part in parts {
            let integer = integer_of(part.ty.bytes());
            let mut moved = self.shift_into(bits, offset, integer, part.offset);
            let written = match offset.checked_sub(part.offset) {
                Some(distance) => integer_of(ty.bytes()).mask() << (8 * distance),
                None => integer_of(ty.bytes()).mask() >> (8 * (part.offset - offset)),
            };
            if !written & integer.mask() != 0 {
                let (old, kept) = (self.current(part, integer), self.cursor.function.constant(integer, !written));
                let rest = self.cursor.binary(Opcode::And, old, kept);
                moved = self.cursor.binary(Opcode::Or, rest, moved);
            }
            self.assign(part, moved);
        }
    }

    fn shuffle(&mut self, [a, b]: [Value; 2], lanes: Vec<u32>) -> Value {
        self.cursor.shuffle(a, b, &Vec::from_iter(lanes.into_iter().map(|lane| lane as u8)))
    }

    /// Replaces the lanes of a part, seen as a `vector`, from `first` on.
    fn write_lanes(&mut self, part: Part, vector: Type, first: u32, value: Value) {
        let (count, all) = (self.cursor.function.type_of(value).bytes() / vector.lane().bytes(), vector.lanes());
        let lanes = self.cursor.reinterpret(value, Type::vector(vector.lane(), count).expect("it has a vector's size"));
        let repeated = self.shuffle([lanes, lanes], (0..all).map(|lane| lane.wrapping_sub(first) % count).collect());
        let (old, place) =
            (self.current(part, vector), |lane| if (first..first + count).contains(&lane) { all + lane } else { lane });
        let whole = self.shuffle([old, repeated], (0..all).map(place).collect());
        self.assign(part, whole);
    }

    /// Halving ends at bytes, each of which is a lane of any vector.
    fn read_halves(&mut self, parts: &[Part], offset: u32, ty: Type) -> Value {
        let size = ty.bytes() / 2;
        let half =
            if ty.cells() > 1 { Type::vector(ty.lane(), ty.lanes() / 2) } else { None }.unwrap_or(bytes_of(size));
        let [low, high] = [0, size].map(|distance| self.read(parts, offset + distance, half));
        if half.is_vector() {
            return self.shuffle([low, high], (0..ty.lanes()).collect());
        }
        let [low, high] =
            [(low, 0), (high, size)].map(|(half, from)| self.shift_into(half, from, integer_of(2 * size), 0));
        let both = self.cursor.binary(Opcode::Or, low, high);
        self.cursor.reinterpret(both, ty)
    }

    fn write_halves(&mut self, parts: &[Part], offset: u32, value: Value) {
        let ty = self.cursor.function.type_of(value);
        let (size, count) = (ty.bytes() / 2, ty.lanes() / 2);
        for index in 0..2 {
            let half = if ty.cells() > 1 {
                self.shuffle([value, value], (index * count..(index + 1) * count).collect())
            } else {
                let bits = self.cursor.reinterpret(value, integer_of(ty.bytes()));
                self.shift_into(bits, 0, integer_of(size), index * size)
            };
            self.write(parts, offset + index * size, half);
        }
    }

    /// The bytes of an integer that lies at `from`, as they appear in a `ty` that lies at `to`. The rest are zero.
    fn shift_into(&mut self, value: Value, from: u32, ty: Type, to: u32) -> Value {
        let lowered =
            self.cursor.binary_with(Opcode::UnsignedShiftRight, value, 8 * i64::from(to.saturating_sub(from)));
        let resized = self.cursor.resize(lowered, ty);
        self.cursor.binary_with(Opcode::ShiftLeft, resized, 8 * i64::from(from.saturating_sub(to)))
    }
}
