//! Operations on vectors that have a [`Packing`], done on the IR's vectors. What gives `None` here goes lane by lane.

use super::{Made, Parts, Translator, Typed};
use crate::types::{Packing, TypeId, container};
use luffer_ir::builder::Value;
use luffer_ir::{BOOL, I32, I64, Type};

fn vector(lane: Type, count: u32) -> Type {
    Type::vector(lane, count).expect("a packing has such a vector, or one of twice the size")
}

/// Single lanes.
impl Translator<'_, '_> {
    /// A vector's packing and a constant index. One past the end gives poison, so any lane will do.
    pub(super) fn known_lane(&self, vector: &Typed, index: &Typed) -> Option<(Packing, usize)> {
        let packing = self.context.types.packing(vector.ty)?;
        Some((packing, self.b.constant_bits(index.single().ok()?)? as usize % packing.length))
    }

    pub(super) fn lane(&self, vector: &Typed, packing: Packing, index: usize) -> Typed {
        let (b, lanes) = (self.b, packing.part.lanes() as usize);
        let (part, index) = (vector.parts[index / lanes], (index % lanes) as u8);
        let value = match b.vector_bits(part).map(|bits| bits.lane(packing.part, index.into())) {
            Some(bits) if packing.is_mask => b.bool(bits != 0),
            Some(bits) => b.bits(packing.part.lane(), bits),
            None if packing.is_mask => b.convert(b.extract_lane(part, index), BOOL),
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
        let (b, count) = (self.b, packing.part.lanes() as usize);
        if scalars.iter().all(|&scalar| scalar == scalars[0] && b.constant_bits(scalar).is_none()) {
            return Parts::from_elem(b.splat_to(self.as_lane(packing, scalars[0]), packing.part), packing.count);
        }
        let gather = |scalars: &[Value]| {
            // The lanes left over repeat the others, so that a constant with one value is seen to have it throughout.
            let lanes: Vec<Value> = scalars.iter().map(|&scalar| self.as_lane(packing, scalar)).collect();
            let known = lanes.iter().cycle().take(count).map(|&lane| b.constant_bits(lane).unwrap_or(0) as u64);
            let known = b.vector(packing.part, &Vec::from_iter(known));
            let others = (0..).zip(lanes).filter(|&(_, lane)| b.constant_bits(lane).is_none());
            others.fold(known, |whole, (index, lane)| b.insert_lane(whole, index, lane))
        };
        scalars.chunks(count).map(gather).collect()
    }
}

/// Bits.
impl Translator<'_, '_> {
    /// The same bits as `count` vectors of another type. What is left over means nothing.
    pub(super) fn recut(&self, parts: &[Value], to: Type, count: usize) -> Parts {
        let (b, from) = (self.b, self.b.type_of(parts[0]));
        let (own, wanted) = (from.lanes() as u8, (to.bits() / from.lane().bits()) as u8);
        if wanted > own {
            let join = |pair: &[Value]| b.shuffle(pair[0], pair[pair.len() - 1], &Vec::from_iter(0..2 * own));
            return self.recut(&Parts::from_iter(parts.chunks(2).map(join)), to, count);
        }
        let starts = parts.iter().flat_map(|&part| (0..own).step_by(wanted.into()).map(move |start| (part, start)));
        let take = |(part, start): (Value, u8)| match wanted {
            _ if wanted == own => part,
            1 => b.extract_lane(part, start),
            _ => b.shuffle(part, part, &Vec::from_iter(start..start + wanted)),
        };
        starts.take(count).map(|piece| b.bitcast(take(piece), to)).collect()
    }

    /// Integers of one width that hold a vector's bits, lowest first. Any bits past its end mean nothing.
    pub(super) fn vector_as_integers(&mut self, value: &Typed, packing: Packing) -> Vec<Typed> {
        let (b, lane) = (self.b, if packing.is_mask { 1 } else { packing.part.lane().bits() });
        let total = packing.length as u32 * lane;
        let bits = total.min(if packing.is_mask { packing.part.lanes() } else { 128 });
        let integers = if packing.is_mask {
            value.parts.iter().map(|&part| b.lane_bits(part)).collect()
        } else {
            let piece = if bits > 64 { luffer_ir::I64X2 } else { luffer_ir::I32X2 };
            let pieces = self.recut(&value.parts, piece, total.div_ceil(bits) as usize);
            Parts::from_iter(pieces.into_iter().map(|each| b.bitcast(each, container(piece.bits()))))
        };
        let ty = self.integer_type(bits);
        integers
            .into_iter()
            .map(|it| Typed::new(ty, self.close(b.convert_unsigned(it, container(bits)), bits)))
            .collect()
    }

    /// The vector that has the bits of an integer of its width.
    pub(super) fn integer_as_vector(&mut self, integer: &Typed, packing: Packing) -> Made<Parts> {
        let (b, total) = (self.b, self.width(integer)?);
        let step = if packing.is_mask { packing.part.lanes() } else { packing.part.bits().min(128) };
        let take = |start: u32| {
            let moved = match start {
                0 => integer.clone(),
                _ => self.with_number(luffer_ir::Opcode::UnsignedShiftRight, integer, start.into())?,
            };
            let piece = self.resize(&moved, step.max(8), false)?.single()?;
            Ok(if packing.is_mask {
                b.lane_mask(piece, packing.part)
            } else {
                b.bitcast(piece, vector(I32, step / 32))
            })
        };
        let pieces: Parts = (0..total).step_by(step as usize).map(take).collect::<Made<_>>()?;
        Ok(self.recut(&pieces, packing.part, packing.count))
    }
}

/// Whole vectors.
impl Translator<'_, '_> {
    /// Applies an operation to the matching parts of values of one type.
    pub(super) fn each_part<const N: usize>(&self, values: [&Typed; N], apply: impl Fn([Value; N]) -> Value) -> Typed {
        let parts = (0..values[0].parts.len()).map(|index| apply(values.map(|value| value.parts[index])));
        Typed { ty: values[0].ty, parts: parts.collect() }
    }

    /// Converts the lanes of a vector's parts to those of another packing of the same length.
    pub(super) fn convert_parts(&self, parts: &[Value], to: Packing, convert: impl Fn(Value, Type) -> Value) -> Parts {
        let from = self.b.type_of(parts[0]);
        if parts.len() == to.count && (to.count == 1 || from.lanes() == to.part.lanes()) {
            return parts.iter().map(|&part| convert(part, to.part)).collect();
        }
        let lanes = from.lanes().min(to.part.lanes());
        let pieces = self.recut(parts, vector(from.lane(), lanes), to.length.div_ceil(lanes as usize));
        let converted: Parts = pieces.into_iter().map(|piece| convert(piece, vector(to.part.lane(), lanes))).collect();
        self.recut(&converted, to.part, to.count)
    }

    /// A mask's parts as masks for the parts of another packing.
    pub(super) fn masks_for(&self, parts: &[Value], packing: Packing) -> Parts {
        let masks = Packing { part: packing.part.comparison(), ..packing };
        self.convert_parts(parts, masks, |part, ty| self.b.convert(part, ty))
    }

    /// Lanes of all ones where the lowest bit of these is set.
    pub(super) fn lowest_bits(&self, part: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(part));
        b.eq(b.and(part, b.int(ty, 1)), b.int(ty, 1))
    }

    pub(super) fn compare_vectors(
        &mut self,
        a: &Typed,
        b: &Typed,
        holds: impl Fn(&Self, Value, Value) -> Made<Value>,
    ) -> Made<Typed> {
        let parts: Parts = a.parts.iter().zip(&b.parts).map(|(&a, &b)| holds(self, a, b)).collect::<Made<_>>()?;
        let (length, bit) = (self.context.types.lanes(a.ty).0, self.integer_type(1));
        let ty = self.context.types.with_lanes(length, bit);
        let packing = self.context.types.packing(ty).expect("a mask has a packing if a vector of its length does");
        Ok(Typed { ty, parts: self.masks_for(&parts, packing) })
    }

    pub(super) fn cast_vector(&mut self, is_signed: bool, value: &Typed, ty: TypeId) -> Option<Typed> {
        let (b, from, to) = (self.b, self.context.types.packing(value.ty)?, self.context.types.packing(ty)?);
        let (source, target) = (from.part.lane(), to.part.lane());
        let convert = |part: Value, ty: Type| match () {
            _ if to.is_mask => b.convert(self.lowest_bits(part), ty),
            _ if from.is_mask => {
                let mask = b.convert(part, ty.comparison());
                b.convert(if is_signed { mask } else { b.neg(mask) }, ty)
            }
            // A float that does not fit gives poison, so any result will do, and the machine's own is quickest.
            _ if source.is_float() && target.is_int() && (is_signed || target.bits() < 32) => {
                let lanes = ty.lanes().min(from.part.lanes());
                b.convert(b.convert_or_minimum(part, vector(if target == I64 { I64 } else { I32 }, lanes)), ty)
            }
            _ if is_signed => b.convert(part, ty),
            _ => b.convert_unsigned(part, ty),
        };
        let is_usual = from.length == to.length && value.ty != ty && !(to.is_mask && source.is_float());
        is_usual.then(|| Typed { ty, parts: self.convert_parts(&value.parts, to, convert) })
    }

    /// The packing of a vector, and a vector of `i1` of its length as a mask for each part.
    pub(super) fn under_mask(&self, ty: TypeId, condition: &Typed) -> Option<(Packing, Parts)> {
        let packing = self.context.types.packing(ty)?;
        self.context.types.packing(condition.ty).filter(|mask| mask.is_mask && mask.length == packing.length)?;
        Some((packing, self.masks_for(&condition.parts, packing)))
    }

    pub(super) fn select_vector(&self, condition: &Typed, if_true: &Typed, if_false: &Typed) -> Option<Typed> {
        let (b, (packing, parts)) = (self.b, self.under_mask(if_true.ty, condition)?);
        Some(self.each_part([&Typed { parts, ..*if_true }, if_true, if_false], |[mask, if_true, if_false]| {
            // This is how LLVM writes the `and` and `or` of masks, which the passes know better.
            match [if_true, if_false].map(|part| b.vector_bits(part).and_then(|bits| bits.uniform(packing.part))) {
                [_, Some(0)] if packing.is_mask => b.and(mask, if_true),
                [Some(1..), _] if packing.is_mask => b.or(mask, if_false),
                _ => b.select(mask, if_true, if_false),
            }
        }))
    }

    /// A shuffle that gives one lane throughout, or takes each part of its result from at most two of its operands'.
    pub(super) fn shuffle_vectors(&self, operands: [&Typed; 2], indices: &[usize], ty: TypeId) -> Option<Typed> {
        let (from, to) = (self.context.types.packing(operands[0].ty)?, self.context.types.packing(ty)?);
        if indices.iter().all(|&index| index == indices[0]) {
            let scalar = self.lane(operands[indices[0] / from.length], from, indices[0] % from.length).parts[0];
            return Some(Typed { ty, parts: self.pack(to, &vec![scalar; to.length]) });
        }
        // Masks of different lengths have different lanes. They are shuffled in the narrower.
        let lane = if from.part.lane().bits() < to.part.lane().bits() { from.part.lane() } else { to.part.lane() };
        let in_lanes = |packing: Packing| vector(lane, packing.part.lanes().max(64 / lane.bits()));
        let resize = |part: Value, ty: Type| self.b.convert(part, ty);
        let sources = operands.map(|it| Parts::from_iter(it.parts.iter().map(|&part| resize(part, in_lanes(from)))));
        let (lanes, stride) = (from.part.lanes() as usize, in_lanes(from).lanes() as usize);
        let part_of = |&index: &usize| sources[index / from.length][index % from.length / lanes];
        let gather = |indices: &[usize]| {
            let first = part_of(&indices[0]);
            let second = indices.iter().map(part_of).find(|&part| part != first).unwrap_or(first);
            let place = |lane: usize| {
                let Some(index) = indices.get(lane) else { return Some((lane % stride) as u8) };
                let operand = [first, second].iter().position(|&part| part == part_of(index))?;
                Some((operand * stride + index % from.length % lanes) as u8)
            };
            let order: Vec<u8> = (0..in_lanes(to).lanes() as usize).map(place).collect::<Option<_>>()?;
            Some(resize(self.b.shuffle(first, second, &order), to.part))
        };
        indices.chunks(to.part.lanes() as usize).map(gather).collect::<Option<_>>().map(|parts| Typed { ty, parts })
    }
}
