//! The intrinsics that access memory, or pack lanes, under a mask.

use super::{Made, Parts, Translator, Typed};
use crate::types::{Packing, Shape, TypeId};
use luffer_ir::builder::{Access, Value};
use luffer_ir::{Flags, I32, I64, Opcode};

/// A vector of pointers that `getelementptr` has made of one pointer and one vector of indices.
pub(super) struct Indexed {
    pub(super) pointers: Parts,
    pub(super) base: Value,
    pub(super) indices: Typed,
    pub(super) scale: u64,
}

impl Translator<'_, '_> {
    /// `ty` is the result's type. Before LLVM 22 an alignment stands before the mask, and it does not matter.
    pub(super) fn masked_intrinsic(&mut self, name: &str, operands: &[Typed], ty: TypeId) -> Made<Option<Typed>> {
        Ok(Some(match (name, operands) {
            ("load" | "gather" | "expandload", [place, .., mask, others]) if others.ty == ty => {
                let loaded = match name {
                    "load" => self.load_under_mask(place.single()?, mask, ty),
                    "gather" => self.gather(place, mask, ty)?,
                    _ => None,
                };
                let loaded = loaded.map_or_else(|| self.load_each_lane(name, place, mask, ty), Ok)?;
                self.select(mask, &loaded, others)?
            }
            ("store" | "scatter" | "compressstore", [value, place, .., mask]) => {
                let stored = match name {
                    "store" => self.store_under_mask(place.single()?, mask, value),
                    "compressstore" => self.store_compressed(place.single()?, mask, value),
                    _ => None,
                };
                stored.map_or_else(|| self.store_each_lane(name, place, mask, value), Ok)?;
                self.void()
            }
            _ => return Ok(None),
        }))
    }

    /// As [`Self::under_mask`], with the lanes that are left over off.
    fn exact_masks(&self, ty: TypeId, mask: &Typed) -> Option<(Packing, Parts)> {
        let (packing, mut masks) = self.under_mask(ty, mask).filter(|(packing, _)| !packing.is_mask)?;
        if !packing.fills_parts() {
            let (lanes, last) = (packing.part.lanes() as usize, masks.last_mut()?);
            let own = Vec::from_iter((0..lanes).map(|lane| if lane < packing.length % lanes { u64::MAX } else { 0 }));
            *last = self.b.and(*last, self.b.vector(packing.part.comparison(), &own));
        }
        Some((packing, masks))
    }

    fn part_address(&self, address: Value, packing: Packing, index: usize) -> Value {
        self.b.offset(address, index as i64 * i64::from(packing.part.bytes()))
    }

    fn load_under_mask(&self, address: Value, mask: &Typed, ty: TypeId) -> Option<Typed> {
        let (packing, masks) = self.exact_masks(ty, mask)?;
        let load = |(index, &mask)| {
            self.b.load_masked(packing.part, self.part_address(address, packing, index), mask, Flags::NONE)
        };
        Some(Typed { ty, parts: masks.iter().enumerate().map(load).collect() })
    }

    fn store_under_mask(&self, address: Value, mask: &Typed, value: &Typed) -> Option<()> {
        let (packing, masks) = self.exact_masks(value.ty, mask)?;
        for (index, (&mask, &part)) in masks.iter().zip(&value.parts).enumerate() {
            self.b.store_masked(self.part_address(address, packing, index), part, mask, Flags::NONE);
        }
        Some(())
    }

    /// The lanes that are on side by side, how many they are, and a mask of as many first lanes.
    fn compress_part(&self, mask: Value, part: Value) -> [Value; 3] {
        let (b, ty) = (self.b, self.b.type_of(mask));
        let count = b.count_ones(b.lane_bits(mask));
        let indices = b.vector(ty, &Vec::from_iter(0..ty.lanes().into()));
        [b.compress(mask, part), count, b.lt(indices, b.splat_to(b.convert(count, ty.lane()), ty))]
    }

    fn store_compressed(&self, mut address: Value, mask: &Typed, value: &Typed) -> Option<()> {
        let (b, (packing, masks)) = (self.b, self.exact_masks(value.ty, mask)?);
        for (&mask, &part) in masks.iter().zip(&value.parts) {
            let [packed, count, is_filled] = self.compress_part(mask, part);
            b.store_masked(address, packed, is_filled, Flags::NONE);
            address =
                b.add_bytes(address, b.mul(b.convert(count, I64), b.int(I64, packing.part.lane().bytes().into())));
        }
        Some(())
    }

    /// `llvm.experimental.vector.compress`.
    pub(super) fn compress(&mut self, vector: &Typed, mask: &Typed, others: &Typed) -> Made<Typed> {
        if let Some((Packing { count: 1, .. }, masks)) = self.exact_masks(vector.ty, mask) {
            let [packed, _, is_filled] = self.compress_part(masks[0], vector.single()?);
            return Ok(Typed::new(vector.ty, self.b.select(is_filled, packed, others.single()?)));
        }
        let slot = self.slot_for(vector.ty)?;
        self.store(others, slot, Access::default())?;
        let place = self.pointer(slot);
        self.store_each_lane("compressstore", &place, mask, vector)?;
        self.load(vector.ty, slot, Access::default())
    }

    /// The IR gathers from one base, and so only what a `getelementptr` has made.
    fn gather(&mut self, pointers: &Typed, mask: &Typed, ty: TypeId) -> Made<Option<Typed>> {
        let indexed = self.indexed.get(&pointers.parts[0].raw()).filter(|it| it.pointers == pointers.parts);
        let (Some(Indexed { base, indices, scale, .. }), Some((packing, masks))) =
            (indexed, self.exact_masks(ty, mask))
        else {
            return Ok(None);
        };
        let (b, Some(own)) = (self.b, self.context.types.packing(indices.ty).filter(|own| !own.is_mask)) else {
            return Ok(None);
        };
        let is_scale = matches!(scale, 1 | 2 | 4 | 8);
        let index = if is_scale && own.part.lane().bits() <= 32 { I32 } else { I64 };
        let lanes = packing.part.lanes().min(512 / index.bits());
        let types = [index, packing.part.lane()].map(|lane| luffer_ir::Type::vector(lane, lanes));
        let ([Some(index), Some(part)], 32..) = (types, packing.part.lane().bits()) else { return Ok(None) };
        let count = packing.length.div_ceil(lanes as usize);
        let indices =
            self.convert_parts(&indices.parts, Packing { part: index, count, ..own }, |it, ty| b.convert(it, ty));
        let load = |(&indices, mask): (&Value, Value)| match is_scale {
            true => b.gather(part, *base, indices, *scale as u8, mask, Flags::NONE),
            false => b.gather(part, *base, b.mul(indices, b.int(index, *scale as i64)), 1, mask, Flags::NONE),
        };
        let loaded: Parts = indices.iter().zip(self.recut(&masks, part.comparison(), count)).map(load).collect();
        Ok(Some(Typed { ty, parts: self.recut(&loaded, packing.part, packing.count) }))
    }

    fn slot_for(&mut self, ty: TypeId) -> Made<Value> {
        self.context.types.layout(ty).map(|layout| self.b.slot_bytes(layout.size, layout.alignment as u32))
    }

    /// The address of each lane of a `ty`. One that is off gets a slot's, which saves a branch.
    fn lane_addresses(&mut self, name: &str, place: &Typed, mask: &Typed, ty: TypeId) -> Made<Vec<Value>> {
        let ((length, lane), b) = (self.context.types.lanes(ty), self.b);
        let (size, is_scattered) = (self.context.types.layout(lane)?.size, matches!(name, "gather" | "scatter"));
        let (mask_length, bit) = self.context.types.lanes(mask.ty);
        let places = if is_scattered { length.unwrap_or(0) } else { 1 };
        if length.is_none()
            || length != mask_length
            || self.shape(bit) != Shape::Integer(1)
            || place.parts.len() as u64 != places
        {
            return Err("expected a vector, its address or addresses, and a mask of its length".into());
        }
        if !is_scattered && u64::from(self.context.types.bits(lane)?) != 8 * size {
            return Err("a masked access of lanes that are not whole words is not supported".into());
        }
        let (spare, bits, mut next) = (self.slot_for(lane)?, self.flatten(mask)?, place.parts[0]);
        let address = |index: u64| {
            let moved = self.with_number(Opcode::UnsignedShiftRight, &bits, index.into())?;
            let (is_on, own) = (
                self.resize(&moved, 1, false)?.single()?,
                if is_scattered { place.parts[index as usize] } else { next },
            );
            let step = b.int(I64, size as i64);
            next = b.add_bytes(
                next,
                if matches!(name, "load" | "store") { step } else { b.select(is_on, step, b.int(I64, 0)) },
            );
            Ok(b.select(is_on, own, spare))
        };
        (0..length.unwrap_or(0)).map(address).collect()
    }

    fn load_each_lane(&mut self, name: &str, place: &Typed, mask: &Typed, ty: TypeId) -> Made<Typed> {
        let (addresses, lane) = (self.lane_addresses(name, place, mask, ty)?, self.context.types.lanes(ty).1);
        let lanes =
            addresses.into_iter().map(|address| self.load(lane, address, Access::default())).collect::<Made<_>>()?;
        Ok(self.assemble(ty, lanes))
    }

    fn store_each_lane(&mut self, name: &str, place: &Typed, mask: &Typed, value: &Typed) -> Made<()> {
        let (addresses, lanes) = (self.lane_addresses(name, place, mask, value.ty)?, self.lanes(value));
        addresses.into_iter().zip(lanes).try_for_each(|(address, lane)| self.store(&lane, address, Access::default()))
    }
}
