//! Finds values that are put together a byte at a time: byte swaps, and wide loads written as narrow ones.

use super::{Folded, Folder, unary};
use luffer_ir::Opcode::{self, *};
use luffer_ir::{BOOL, Flags, Inst, InstData, Type, Value};

/// How many definitions one search may visit, and how far back the loads that it merges may lie.
const MOST_VISITS: u32 = 40;
const MOST_DISTANCE: usize = 48;

/// Where a byte comes from: a value and the index of a byte in it, or `None` for zero.
type Bytes = [Option<(Value, u8)>; 8];

impl Folder<'_> {
    /// Looks at `x op y`, where `op` acts as `or` on operands that share no bytes.
    pub(super) fn gather_bytes(&mut self, op: Opcode, x: Value, y: Value, ty: Type) -> Option<Folded> {
        let moves_bytes = |value: Value| {
            let shape = self.shape(value);
            matches!(shape.op, Some(ShiftLeft | UnsignedShiftRight) | Some(And | ZeroExtend | ByteSwap))
                || shape.op == Some(op)
        };
        if !moves_bytes(x) || !moves_bytes(y) {
            return None;
        }
        let mut visits = MOST_VISITS;
        let bytes = unite(self.bytes_of(x, &mut visits)?, self.bytes_of(y, &mut visits)?)?;
        let low = bytes.iter().take_while(|byte| byte.is_none()).count();
        let count = bytes[low..].iter().take_while(|byte| byte.is_some()).count();
        let narrow = Type::int_with_bits(count as u32 * 8).filter(|_| count > 1)?;
        if bytes[low + count..].iter().any(Option::is_some) {
            return None;
        }
        let sources: smallvec::SmallVec<[(Value, u8); 8]> = bytes.iter().flatten().copied().collect();
        let mut value = self.reversed_value(&sources, narrow).or_else(|| self.merged_load(&sources, narrow))?;
        if narrow != ty {
            value = self.emit(unary(ZeroExtend, value), ty);
        }
        // Adjacent bytes, in either order, are one wider value or its reverse.
        rule!(self.apply_constant(ShiftLeft, value, low as i64 * 8))
    }

    fn bytes_of(&self, value: Value, visits: &mut u32) -> Option<Bytes> {
        *visits = visits.checked_sub(1)?;
        let (shape, size) = (self.shape(value), self.function.type_of(value).bytes() as usize);
        let is_whole = |k: i64| k % 8 == 0 && (0..size as i64 * 8).contains(&k);
        let is_traceable = |source: Type| source != BOOL && source.bits() <= 64;
        let mut bytes: Bytes = [None; 8];
        match (shape.op, shape.k) {
            (Some(ShiftLeft), Some(k)) if is_whole(k) => {
                let by = k as usize / 8;
                bytes[by..size].copy_from_slice(&self.bytes_of(shape.a, visits)?[..size - by]);
            }
            (Some(UnsignedShiftRight), Some(k)) if is_whole(k) => {
                let by = k as usize / 8;
                bytes[..size - by].copy_from_slice(&self.bytes_of(shape.a, visits)?[by..size]);
            }
            (Some(And), Some(k)) if k.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) => {
                let whole = self.bytes_of(shape.a, visits)?;
                bytes = std::array::from_fn(|index| whole[index].filter(|_| k >> (index * 8) & 1 != 0));
            }
            (Some(ZeroExtend | Truncate), _) if is_traceable(self.function.type_of(shape.a)) => {
                bytes[..size].copy_from_slice(&self.bytes_of(shape.a, visits)?[..size]);
            }
            (Some(ByteSwap), _) => {
                bytes = self.bytes_of(shape.a, visits)?;
                bytes[..size].reverse();
            }
            (Some(Or | Xor | Add), None)
                if let Some(left) = self.bytes_of(shape.a, visits)
                    && left[..size].contains(&None)
                    && let Some(united) = unite(left, self.bytes_of(shape.b, visits)?) =>
            {
                bytes = united;
            }
            _ => (0..size).for_each(|index| bytes[index] = Some((value, index as u8))),
        }
        Some(bytes)
    }

    /// The swap of a value's low bytes, if that is what `sources` are.
    fn reversed_value(&mut self, sources: &[(Value, u8)], ty: Type) -> Option<Value> {
        let mut value = sources[0].0;
        if !(0..).zip(sources.iter().rev()).all(|(index, &source)| source == (value, index)) {
            return None;
        }
        if self.function.type_of(value) != ty {
            value = self.emit(unary(Truncate, value), ty);
        }
        Some(self.emit(unary(ByteSwap, value), ty))
    }

    /// One load for `sources`, if they were read from adjacent addresses and nothing has been written since.
    fn merged_load(&mut self, sources: &[(Value, u8)], ty: Type) -> Option<Value> {
        let mut loads = smallvec::SmallVec::<[Inst; 8]>::new();
        let mut offsets = smallvec::SmallVec::<[i64; 8]>::new();
        let first = *self.function.data(self.function.defining_inst(sources[0].0)?);
        for &(value, byte) in sources {
            let load = self.function.defining_inst(value)?;
            let data = self.function.data(load);
            if data.opcode != Load || data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP) {
                return None;
            }
            if data.operand(0) != first.operand(0) || data.alias_class() != first.alias_class() {
                return None;
            }
            loads.push(load);
            offsets.push(i64::from(data.offset()) + i64::from(byte));
        }
        let step = offsets[1] - offsets[0];
        if step.abs() != 1 || offsets.windows(2).any(|pair| pair[1] - pair[0] != step) {
            return None;
        }
        let earlier = std::iter::successors(self.function.previous(self.at), |&inst| self.function.previous(inst));
        for inst in earlier.take(MOST_DISTANCE).take_while(|&inst| !self.function.data(inst).writes_memory()) {
            loads.retain(|load| *load != inst);
        }
        let start = i32::try_from(offsets[0].min(offsets[offsets.len() - 1])).ok().filter(|_| loads.is_empty())?;
        let load = InstData::load(first.operand(0), start).with_detail(first.alias_class());
        let value = self.function.emit_before(self.at, load, ty);
        Some(if step == 1 { value } else { self.emit(unary(ByteSwap, value), ty) })
    }
}

/// The bytes of two values put together, unless both have one at the same place.
fn unite(left: Bytes, right: Bytes) -> Option<Bytes> {
    let is_apart = left.iter().zip(&right).all(|(left, right)| left.is_none() || right.is_none());
    is_apart.then(|| std::array::from_fn(|index| left[index].or(right[index])))
}
