//! Operations on vectors that have a [`Packing`], done on the IR's vectors. What gives `None` here goes lane by lane.

use super::{Made, Parts, Translator, Typed};
use crate::types::{Packing, TypeId};
use luffer_ir::builder::Value;
use luffer_ir::{Condition, F32X4, I32X4, Opcode, Type};
use smallvec::SmallVec;

/// What goes in the upper half of a lane that is widened.
#[derive(Clone, Copy, PartialEq)]
enum Fill {
    Zeros,
    Sign,
    /// The lane again, which keeps a mask a mask.
    Itself,
}

fn integer_vector(lane_bits: u32) -> Type {
    Type::int_with_bits(lane_bits).and_then(Type::vector_of).expect("a lane has 8 to 64 bits")
}

/// Single lanes.
impl Translator<'_, '_> {
    /// A vector's packing and a constant index. One past the end gives poison, so any lane will do.
    pub(super) fn known_lane(&self, vector: &Typed, index: &Typed) -> Option<(Packing, usize)> {
        let packing = self.context.types.packing(vector.ty)?;
        Some((packing, self.b.constant_bits(index.single().ok()?)? as usize % packing.length))
    }

    pub(super) fn lane(&self, vector: &Typed, packing: Packing, index: usize) -> Typed {
        let (b, lanes, ty) = (self.b, packing.part.lanes() as usize, packing.part.lane());
        let (part, index) = (vector.parts[index / lanes], (index % lanes) as u8);
        let value = match b.constant_bits(part).map(|bits| bits >> (u32::from(index) * ty.bits()) & ty.mask()) {
            Some(bits) if packing.is_mask => b.bool(bits != 0),
            Some(bits) => b.bits(ty, bits),
            None if packing.is_mask => b.convert(b.extract_lane(part, index), luffer_ir::BOOL),
            None => b.extract_lane(part, index),
        };
        Typed::new(self.context.types.lanes(vector.ty).1, value)
    }

    /// A scalar as a lane of a part.
    fn as_lane(&self, packing: Packing, scalar: Value) -> Value {
        let (b, ty) = (self.b, packing.part.lane());
        match b.constant_bits(scalar) {
            _ if !packing.is_mask => scalar,
            Some(bit) => b.bits(ty, bit * ty.mask()),
            None => b.neg(b.convert_unsigned(scalar, ty)),
        }
    }

    pub(super) fn with_lane(&self, vector: &Typed, packing: Packing, index: usize, scalar: Value) -> Typed {
        let (mut result, lanes) = (vector.clone(), packing.part.lanes() as usize);
        let part = &mut result.parts[index / lanes];
        *part = self.b.insert_lane(*part, (index % lanes) as u8, self.as_lane(packing, scalar));
        result
    }

    /// The parts that hold these scalars.
    pub(super) fn pack(&self, packing: Packing, scalars: &[Value]) -> Parts {
        let (b, bits) = (self.b, packing.part.lane().bits());
        if scalars.iter().all(|&scalar| scalar == scalars[0] && b.constant_bits(scalar).is_none()) {
            return Parts::from_elem(b.splat(self.as_lane(packing, scalars[0])), packing.count);
        }
        let gather = |scalars: &[Value]| {
            // The lanes left over repeat the others, so that a constant with one value is seen to have it throughout.
            let lanes: SmallVec<[Value; 16]> = scalars.iter().map(|&scalar| self.as_lane(packing, scalar)).collect();
            let known = (0..packing.part.lanes()).zip(lanes.iter().cycle());
            let known =
                known.fold(0, |whole, (index, &lane)| whole | b.constant_bits(lane).unwrap_or(0) << (index * bits));
            let others = (0..).zip(lanes).filter(|&(_, lane)| b.constant_bits(lane).is_none());
            others.fold(b.bits(packing.part, known), |whole, (index, lane)| b.insert_lane(whole, index, lane))
        };
        scalars.chunks(packing.part.lanes() as usize).map(gather).collect()
    }

    /// The bits of the vector that one of its parts stands for.
    pub(super) fn part_as_integer(&mut self, packing: Packing, part: Value) -> Typed {
        let (b, lanes) = (self.b, (packing.length / packing.count) as u32);
        let bits = if packing.is_mask { lanes } else { lanes * packing.part.lane().bits() };
        let container = crate::types::container(bits);
        let value = match bits {
            _ if packing.is_mask => b.convert(b.lane_bits(part), container),
            128 => b.bitcast(part, container),
            _ => b.extract_lane(b.bitcast(part, integer_vector(bits)), 0),
        };
        Typed::new(self.integer_type(bits), value)
    }
}

/// Whole vectors.
impl Translator<'_, '_> {
    /// Applies an operation to the matching parts of values of one type.
    pub(super) fn each_part<const N: usize>(&self, values: [&Typed; N], apply: impl Fn([Value; N]) -> Value) -> Typed {
        let parts = (0..values[0].parts.len()).map(|index| apply(values.map(|value| value.parts[index])));
        Typed { ty: values[0].ty, parts: parts.collect() }
    }

    /// The first `length` integer lanes of these parts, truncated or widened to `bits`.
    fn resize_lanes(&self, mut parts: Parts, length: usize, bits: u32, fill: Fill) -> Parts {
        let b = self.b;
        loop {
            let ty = b.type_of(parts[0]);
            let (width, lanes) = (ty.lane().bits(), ty.lanes() as u8);
            if width == bits || !ty.is_vector() {
                return parts;
            }
            parts = if width > bits {
                let (narrow, even) = (integer_vector(width / 2), Vec::from_iter((0..2 * lanes).map(|lane| 2 * lane)));
                let halve = |pair: &[Value]| {
                    b.shuffle(b.bitcast(pair[0], narrow), b.bitcast(pair[pair.len() - 1], narrow), &even)
                };
                parts.chunks(2).map(halve).collect()
            } else {
                let halves = if length >= lanes.into() { 2 } else { 1 };
                let double = |&part: &Value| {
                    let upper = match fill {
                        Fill::Zeros => b.bits(ty, 0),
                        Fill::Sign => b.lt(part, b.bits(ty, 0)),
                        Fill::Itself => part,
                    };
                    (0..halves).map(move |half| {
                        let order =
                            Vec::from_iter((0..lanes).map(|lane| lane % 2 * lanes + half * lanes / 2 + lane / 2));
                        b.bitcast(b.shuffle(part, upper, &order), integer_vector(2 * width))
                    })
                };
                parts.iter().flat_map(double).collect()
            };
        }
    }

    /// The vector of `i1` for these lanes of all ones or all zeros.
    fn mask_from(&mut self, parts: Parts, length: usize) -> Typed {
        let bit = self.integer_type(1);
        let ty = self.context.types.with_lanes(Some(length as u64), bit);
        let packing = self.context.types.packing(ty).expect("a mask has a packing if a vector of its length does");
        Typed { ty, parts: self.resize_lanes(parts, length, packing.part.lane().bits(), Fill::Itself) }
    }

    /// Lanes of all ones where the lowest bit of these is set.
    pub(super) fn lowest_bits(&self, part: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(part));
        b.lt(b.shift_left(part, self.repeated(ty, (ty.lane().bits() - 1).into())), b.bits(ty, 0))
    }

    fn repeated(&self, ty: Type, lane: u128) -> Value {
        self.b.bits(ty, ty.mask() / ty.lane().mask() * lane)
    }

    pub(super) fn compare_vectors(
        &mut self,
        a: &Typed,
        b: &Typed,
        holds: impl Fn(&Self, Value, Value) -> Made<Value>,
    ) -> Made<Typed> {
        let parts = a.parts.iter().zip(&b.parts).map(|(&a, &b)| holds(self, a, b)).collect::<Made<_>>()?;
        Ok(self.mask_from(parts, self.context.types.member_count(a.ty) as usize))
    }

    pub(super) fn cast_vector(&mut self, is_signed: bool, value: &Typed, ty: TypeId) -> Option<Typed> {
        let (b, from, to) = (self.b, self.context.types.packing(value.ty)?, self.context.types.packing(ty)?);
        let resized = |parts, fill| self.resize_lanes(parts, from.length, to.part.lane().bits(), fill);
        let parts = match (from.part, to.part) {
            _ if from.length != to.length => return None,
            (I32X4, F32X4) if is_signed && !from.is_mask => {
                value.parts.iter().map(|&part| b.convert(part, F32X4)).collect()
            }
            (F32X4, I32X4) if is_signed && !to.is_mask => {
                value.parts.iter().map(|&part| b.convert_or_minimum(part, I32X4)).collect()
            }
            (source, target) if source.lane().is_float() || target.lane().is_float() => return None,
            _ if to.is_mask => resized(value.parts.iter().map(|&part| self.lowest_bits(part)).collect(), Fill::Itself),
            _ if from.is_mask => {
                let masks = resized(value.parts.clone(), Fill::Itself).into_iter();
                masks.map(|mask| if is_signed { mask } else { b.and(mask, self.repeated(to.part, 1)) }).collect()
            }
            _ => resized(value.parts.clone(), if is_signed { Fill::Sign } else { Fill::Zeros }),
        };
        Some(Typed { ty, parts })
    }

    pub(super) fn select_vector(&self, condition: &Typed, if_true: &Typed, if_false: &Typed) -> Option<Typed> {
        let (b, packing) = (self.b, self.context.types.packing(if_true.ty)?);
        self.context.types.packing(condition.ty).filter(|mask| mask.is_mask && mask.length == packing.length)?;
        let bits = packing.part.lane().bits();
        let masks =
            Typed { parts: self.resize_lanes(condition.parts.clone(), packing.length, bits, Fill::Itself), ..*if_true };
        Some(self.each_part([&masks, if_true, if_false], |[mask, if_true, if_false]| {
            let [if_true, if_false] = [if_true, if_false].map(|part| b.bitcast(part, integer_vector(bits)));
            b.bitcast(b.or(b.and(if_true, mask), b.and(if_false, b.not(mask))), packing.part)
        }))
    }

    /// A shuffle that gives one lane throughout, or takes each part of its result from at most two of its operands'.
    pub(super) fn shuffle_vectors(&self, operands: [&Typed; 2], indices: &[usize], ty: TypeId) -> Option<Typed> {
        let (from, to) = (self.context.types.packing(operands[0].ty)?, self.context.types.packing(ty)?);
        if indices.iter().all(|&index| index == indices[0]) {
            let scalar = self.lane(operands[indices[0] / from.length], from, indices[0] % from.length).parts[0];
            return Some(Typed { ty, parts: self.pack(to, &vec![scalar; to.length]) });
        }
        let lanes = (from.part == to.part).then_some(to.part.lanes() as usize)?;
        let part_of = |&index: &usize| operands[index / from.length].parts[index % from.length / lanes];
        let gather = |indices: &[usize]| {
            let first = part_of(&indices[0]);
            let second = indices.iter().map(part_of).find(|&part| part != first).unwrap_or(first);
            let place = |lane: usize| {
                let Some(index) = indices.get(lane) else { return Some(lane as u8) };
                let operand = [first, second].iter().position(|&part| part == part_of(index))?;
                Some((operand * lanes + index % from.length % lanes) as u8)
            };
            (0..lanes).map(place).collect::<Option<Vec<u8>>>().map(|order| self.b.shuffle(first, second, &order))
        };
        indices.chunks(lanes).map(gather).collect::<Option<_>>().map(|parts| Typed { ty, parts })
    }

    pub(super) fn vector_intrinsic(&mut self, words: &[&str], operands: &[Typed]) -> Made<Option<Typed>> {
        let is_packed =
            |operand: &Typed| operand.ty == operands[0].ty && self.context.types.packing(operand.ty).is_some();
        let b = self.b;
        Ok(Some(match (words, operands) {
            _ if !operands.iter().all(is_packed) => return Ok(None),
            ([name @ ("smin" | "smax" | "umin" | "umax"), ..], [x, y]) => self.extreme(name, x, y)?,
            (["fabs", ..], [x]) => self.unary(Opcode::FloatAbs, x)?,
            (["sqrt", ..], [x]) => self.unary(Opcode::Sqrt, x)?,
            (["fmuladd", ..], [x, y, z]) => self.each_part([x, y, z], |[x, y, z]| b.add(b.mul(x, y), z)),
            _ => return Ok(None),
        }))
    }

    /// Whether all, or any, of a mask's lanes are set.
    pub(super) fn reduce_mask(&mut self, name: &str, mask: &Typed) -> Made<Option<Typed>> {
        let (condition, number) = match name {
            _ if !self.context.types.packing(mask.ty).is_some_and(|packing| packing.is_mask) => return Ok(None),
            "and" => (Condition::Equal, -1),
            "or" => (Condition::NotEqual, 0),
            _ => return Ok(None),
        };
        self.flatten(mask).and_then(|bits| self.compare_number(condition, &bits, number)).map(Some)
    }
}
