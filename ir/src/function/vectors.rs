//! Vector constants, and what is known of a vector from how it was made.

use super::{Definition, Function};
use crate::{Bits, I8, InstData, Opcode, Type, Value};

/// How many operations deep [`Function::is_mask`] looks.
const MASK_DEPTH: u32 = 4;

impl Function {
    /// Whether any value is a vector or an `f128`, or has been.
    pub fn has_vectors(&self) -> bool {
        // With no early exit, the compiler tests many types at once.
        self.types.values().iter().fold(false, |found, ty| found | (ty.0 >= crate::I8X16.0))
    }

    /// The constant of any value type with these bits. Those past its width are dropped.
    pub fn vector_constant(&mut self, ty: Type, bits: &Bits) -> Value {
        if !ty.is_vector() {
            return self.constant(ty, bits.low());
        }
        let own = Bits::from_bytes(&bits.bytes()[..ty.bytes() as usize]);
        self.intern_wide(ty, &own.bytes().as_chunks().0[..ty.cells()])
    }

    /// The constant with these bits in every lane. A scalar has one lane.
    #[inline]
    pub fn splat_constant(&mut self, ty: Type, lane: u128) -> Value {
        if ty.is_vector() { self.vector_constant(ty, &Bits::splat(ty, lane)) } else { self.constant(ty, lane) }
    }

    /// The bits of a numeric constant of any type.
    pub fn vector_bits(&self, value: Value) -> Option<Bits> {
        match self.definition(value) {
            Definition::Constant(bits) => Some(u128::from(bits).into()),
            Definition::WideConstant(index) => Some(Bits::from_bytes(self.pooled(index, self.type_of(value)))),
            _ => None,
        }
    }

    /// The lane of a numeric constant whose lanes are all equal. A scalar has one lane.
    pub fn uniform_constant(&self, value: Value) -> Option<u128> {
        let ty = self.type_of(value);
        if ty.is_vector() { self.vector_bits(value)?.uniform(ty) } else { self.constant_bits(value) }
    }

    pub(super) fn pooled(&self, index: u32, ty: Type) -> &[u8] {
        self.wide_constants[index as usize..][..ty.cells()].as_flattened()
    }

    /// The `shuffle` that picks these lanes of `a` followed by `b`, and the type that it gives, if there is such a type.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[u8]) -> Option<(InstData, Type)> {
        let result = Type::vector(self.type_of(a).lane(), lanes.len().try_into().ok()?)?;
        let indices = self.vector_constant(shuffle_indices(result), &Bits::from_bytes(lanes));
        Some((InstData::new(Opcode::Shuffle, &[a, b, indices]), result))
    }

    /// The lanes that a `shuffle` picks for its `result`.
    pub fn shuffle_lanes(&self, data: &InstData, result: Type) -> &[u8] {
        let Definition::WideConstant(index) = self.definition(data.operand(2)) else {
            unreachable!("the verifier asks for a constant")
        };
        &self.pooled(index, shuffle_indices(result))[..result.lanes() as usize]
    }

    /// The bytes that a `shuffle` picks for its `result`, from those of `a` followed by those of `b`.
    pub fn shuffle_bytes(&self, data: &InstData, result: Type) -> Bits {
        let (size, lanes) = (result.lane().bytes() as u8, self.shuffle_lanes(data, result));
        let bytes = lanes.iter().flat_map(|&lane| (0..size).map(move |byte| u128::from(lane * size + byte)));
        Bits::from_lanes(result.with_lanes_of(I8), bytes)
    }

    /// Whether each lane of a vector is known to be all ones or zero.
    pub fn is_mask(&self, value: Value) -> bool {
        self.is_mask_within(value, self.type_of(value).lane().bits(), MASK_DEPTH)
    }

    /// The same, for each piece of `width` bits. A mask is also one for any narrower lanes.
    fn is_mask_within(&self, value: Value, width: u32, depth: u32) -> bool {
        use Opcode::*;
        let (value, ty) = (self.resolve(value), self.type_of(value));
        let Some(pieces) = Type::int_with_bits(width).filter(|_| ty.is_vector()) else { return false };
        if let Some(bits) = self.vector_bits(value) {
            let view = Type::vector(pieces, ty.bits() / width).unwrap_or(pieces);
            return bits.lanes(view).all(|piece| piece == 0 || piece == pieces.mask());
        }
        let Some(data) = self.defining_inst(value).filter(|_| depth > 0).map(|inst| self.data(inst)) else {
            return false;
        };
        let is = |index: usize, width: u32| self.is_mask_within(data.operand(index), width, depth - 1);
        let (lane, source) = (ty.lane().bits(), || self.type_of(data.operand(0)).lane().bits());
        match data.opcode {
            And | Or | Xor => is(0, width) && is(1, width),
            Not | Bitcast => is(0, width),
            Select => is(1, width) && is(2, width),
            _ if lane < width => false,
            Compare | FloatCompare | LaneMask => true,
            SignedShiftRight => self.uniform_constant(data.operand(1)).is_some_and(|by| by as u32 % lane == lane - 1),
            SignExtend | Truncate => is(0, source()),
            Shuffle | SignedNarrow => is(0, source()) && is(1, source()),
            Blend => is(1, width) && is(2, width),
            _ => false,
        }
    }
}

/// The type of the constant that holds a shuffle's indices: a byte for each lane of its result, and at least eight.
pub(crate) fn shuffle_indices(result: Type) -> Type {
    Type::vector(I8, result.lanes().max(8)).expect("no vector has more lanes than bytes")
}
