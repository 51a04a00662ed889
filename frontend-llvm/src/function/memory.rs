//! Addresses, stack memory, and loads and stores of any type.

use super::atomics::ordering;
use super::masked::Indexed;
use super::{Made, Parts, Translator, Typed, skip_flags};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Packing, Place, Shape, TypeId, container};
use luffer_ir::builder::{Access, Value};
use luffer_ir::{Flags, I8, I64, Opcode, PTR};
use smallvec::SmallVec;

/// The powers of two, largest first, that cover an integer's bytes: the offset and the width, both in bits.
fn pieces(bits: u32) -> impl Iterator<Item = (u32, u32)> {
    let end = bits.next_multiple_of(8);
    let piece_at = move |start: u32| {
        (start < end).then(|| (start, 1 << (end - start).min(if bits > 128 { 64 } else { 128 }).ilog2()))
    };
    std::iter::successors(piece_at(0), move |&(start, width)| piece_at(start + width))
}

/// The integers that cover the bytes of a vector with lanes left over: each one's offset and type, the part that it
/// is in, and which such lane of that it is.
fn vector_pieces(packing: Packing) -> impl Iterator<Item = (u64, luffer_ir::Type, usize, u8)> {
    let (end, size) = (packing.length as u32 * packing.part.lane().bytes(), packing.part.bytes());
    let piece_at = move |start: u32| (start < end).then(|| (start, 1 << (end - start).min(8).ilog2()));
    let pieces = std::iter::successors(piece_at(0), move |&(start, width)| piece_at(start + width));
    pieces.map(move |(start, width)| {
        (start.into(), container(8 * width), (start / size) as usize, (start % size / width) as u8)
    })
}

fn further(access: Access, bytes: u64) -> Made<Access> {
    let offset = i32::try_from(bytes).ok().and_then(|bytes| bytes.checked_add(access.offset));
    offset.map(|offset| Access { offset, ..access }).ok_or_else(|| "the value is larger than the limit of 2 GiB".into())
}

pub(super) fn alignment(cursor: &mut Cursor<'_>) -> Parsed<Option<u32>> {
    cursor.eat_after_comma("align").then(|| cursor.number()).transpose()
}

impl<'a> Translator<'a, '_> {
    pub(super) fn address_instruction(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        let (start, element) = (*cursor, self.read_type(cursor)?);
        let mut operands = SmallVec::<[Typed; 4]>::new();
        operands.push(self.next_typed(cursor)?);
        while cursor.is(",") && cursor.ahead().kind() != Kind::Metadata {
            cursor.advance();
            skip_flags(cursor)?;
            operands.push(self.typed(cursor)?);
        }
        let address = |this: &mut Self, lanes: &[Typed]| this.element_address(element, lanes[0].single()?, &lanes[1..]);
        let addresses = self.each_lane(&operands, address).at(&start)?;
        if addresses.parts.len() > 1 {
            self.note_indexing(element, &operands, &addresses).at(&start)?;
        }
        Ok(addresses)
    }

    /// Remembers a vector of addresses that differ by one index alone, for a gather to come.
    fn note_indexing(&mut self, element: TypeId, operands: &[Typed], addresses: &Typed) -> Made<()> {
        let lanes: Vec<Vec<Typed>> = operands.iter().map(|operand| self.lanes(operand)).collect();
        let mut varying = (0..lanes.len()).filter(|&at| lanes[at].iter().any(|lane| lane.parts != lanes[at][0].parts));
        let (Some(position @ 1..), None) = (varying.next(), varying.next()) else { return Ok(()) };
        let mut first: Vec<Typed> = lanes.iter().map(|lanes| lanes[0].clone()).collect();
        first[position] = self.zero(first[position].ty)?;
        let mut ty = element;
        for (at, index) in first.iter().enumerate().take(position + 1).skip(2) {
            if at == position && matches!(self.shape(ty), Shape::Struct { .. }) {
                return Ok(());
            }
            ty = self.context.types.member(ty, self.b.constant_bits(index.parts[0]).unwrap_or(0) as u64)?.0;
        }
        let (scale, base) =
            (self.context.types.layout(ty)?.size, self.element_address(element, first[0].single()?, &first[1..])?);
        let indexed = Indexed {
            pointers: addresses.parts.clone(),
            base: base.single()?,
            indices: operands[position].clone(),
            scale,
        };
        self.indexed.insert(addresses.parts[0].raw(), indexed);
        Ok(())
    }

    fn element_address(&mut self, element: TypeId, base: Value, indices: &[Typed]) -> Made<Typed> {
        // The first index counts whole elements, and each later one picks a member of what the last one reached.
        let (b, mut ty) = (self.b, None);
        let (mut address, mut constant) = (base, 0u64);
        for index in indices {
            let index = self.resize(index, 64, true)?.single()?;
            let known = b.constant_bits(index).map(|bits| bits as u64);
            if known.is_none() && ty.is_some_and(|ty| matches!(self.shape(ty), Shape::Struct { .. })) {
                return Err("the index of a struct's member must be a constant".into());
            }
            let (member, offset) = match ty {
                Some(ty) => self.context.types.member(ty, known.unwrap_or(1))?,
                None => (element, known.unwrap_or(1).wrapping_mul(self.context.types.layout(element)?.size)),
            };
            match known {
                Some(_) => constant = constant.wrapping_add(offset),
                None if offset == 1 => address = b.add_bytes(address, index),
                None if offset.is_power_of_two() => {
                    address = b.add_bytes(address, b.shift_left(index, b.int(I64, offset.ilog2().into())))
                }
                None => address = b.add_bytes(address, b.mul(index, b.int(I64, offset as i64))),
            }
            ty = Some(member);
        }
        address = b.offset(address, constant as i64);
        // An offset from a constant is a way to spell `inttoptr`, and has no object to keep to.
        let is_numeric = b.constant_bits(base).is_some();
        Ok(self.pointer(if is_numeric { b.convert(b.convert(address, I64), PTR) } else { address }))
    }

    pub(super) fn alloca(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        let (b, start, ty) = (self.b, *cursor, self.read_type(cursor)?);
        let (size, natural) =
            self.context.types.layout(ty).map(|layout| (layout.size, layout.alignment as u32)).at(&start)?;
        let has_count = cursor.is(",") && cursor.ahead().kind() != Kind::Metadata && !cursor.ahead().is("align");
        let count = if has_count {
            self.next_typed(cursor).and_then(|count| self.resize(&count, 64, false).at(&start))?.parts[0]
        } else {
            b.int(I64, 1)
        };
        let alignment = alignment(cursor)?.unwrap_or(natural);
        let address = match b.constant_bits(count).and_then(|count| size.checked_mul(count as u64)) {
            Some(size) if self.current == 0 => {
                let address = b.slot_bytes(size, alignment);
                self.slots.push(address.raw());
                address
            }
            _ => b.alloca(b.mul(count, b.int(I64, size as i64)), alignment),
        };
        Ok(self.pointer(address))
    }

    fn access(&self, cursor: &mut Cursor<'a>) -> Access {
        let flags = if cursor.eat("volatile") { Flags::VOLATILE } else { Flags::NONE };
        Access { offset: 0, flags, alias_class: self.attachments.alias_class }
    }

    pub(super) fn load_instruction(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        let (start, is_atomic, mut access) = (*cursor, cursor.eat("atomic"), self.access(cursor));
        if self.attachments.is_invariant && access.flags == Flags::NONE {
            access.flags = Flags::READ_ONLY;
        }
        let ty = self.read_type(cursor)?;
        let address = self.next_typed(cursor)?.single().at(&start)?;
        let loaded = if is_atomic {
            self.atomic_load(ty, address, ordering(cursor)?.0)
        } else if let Some(part) = self.context.types.plain(ty) {
            Ok(Typed::new(ty, self.b.load_with(part, address, access)))
        } else {
            self.context.types.parts(ty).and_then(|_| self.load(ty, address, access))
        };
        alignment(cursor).and_then(|_| loaded.at(&start))
    }

    pub(super) fn store_instruction(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        let (start, is_atomic, access) = (*cursor, cursor.eat("atomic"), self.access(cursor));
        let (value, address) = (self.typed(cursor)?, self.next_typed(cursor)?.single().at(&start)?);
        if is_atomic {
            self.atomic_store(&value, address, ordering(cursor)?.0).at(&start)?;
        } else {
            self.store(&value, address, access).at(&start)?;
        }
        alignment(cursor).map(|_| self.void())
    }

    /// Whether a value of the type lies in memory as its members do, each at its own offset.
    fn has_members(&mut self, ty: TypeId) -> Made<bool> {
        Ok(match self.shape(ty) {
            Shape::Vector(_, lane) => {
                self.context.types.packing(ty).is_none()
                    && u64::from(self.context.types.bits(lane)?) == 8 * self.context.types.layout(lane)?.size
            }
            shape => matches!(shape, Shape::Array(..) | Shape::Struct { .. }),
        })
    }

    /// The type of a value's parts and their number, if they lie in memory one after another just as they are.
    fn whole_parts(&self, ty: TypeId) -> Option<(luffer_ir::Type, u64)> {
        let vectors = || {
            let packing = self.context.types.packing(ty).filter(|it| !it.is_mask && it.fills_parts())?;
            Some((packing.part, packing.count as u64))
        };
        self.context.types.plain(ty).map(|part| (part, 1)).or_else(vectors)
    }

    pub(super) fn load(&mut self, ty: TypeId, address: Value, access: Access) -> Made<Typed> {
        let mut parts = Parts::new();
        if let Some((part, count)) = self.whole_parts(ty) {
            for index in 0..count {
                parts.push(self.b.load_with(part, address, further(access, index * u64::from(part.bytes()))?));
            }
        } else if let Some(packing) = self.context.types.packing(ty).filter(|packing| !packing.is_mask) {
            parts = self.zero(ty)?.parts;
            for (offset, piece, part, lane) in vector_pieces(packing) {
                let (b, loaded) = (self.b, self.b.load_with(piece, address, further(access, offset)?));
                let view = packing.part.with_lanes_of(piece);
                parts[part] = b.bitcast(b.insert_lane(b.bitcast(parts[part], view), lane, loaded), packing.part);
            }
        } else if !self.has_members(ty)? {
            let integer = self.load_integer(self.context.types.bits(ty)?, address, access)?;
            return self.unflatten(&integer, ty);
        } else if !self.context.types.is_empty(ty)? {
            for index in 0..self.context.types.member_count(ty) {
                let (member, offset) = self.context.types.member(ty, index)?;
                parts.extend(self.load(member, address, further(access, offset)?)?.parts);
            }
        }
        Ok(Typed { ty, parts })
    }

    fn load_integer(&mut self, bits: u32, address: Value, access: Access) -> Made<Typed> {
        let mut whole: Option<Typed> = None;
        for (start, width) in pieces(bits) {
            let piece = Typed::new(
                self.integer_type(width),
                self.b.load_with(container(width), address, further(access, (start / 8).into())?),
            );
            let piece = self.resize(&piece, bits, false)?;
            whole = Some(match whole {
                Some(below) => self
                    .with_number(Opcode::ShiftLeft, &piece, start.into())
                    .and_then(|moved| self.binary(Opcode::Or, &below, &moved))?,
                None => piece,
            });
        }
        Ok(whole.expect("an integer has at least one bit"))
    }

    pub(super) fn store(&mut self, value: &Typed, address: Value, access: Access) -> Made<()> {
        if let Some((ty, _)) = self.whole_parts(value.ty) {
            for (index, &part) in (0..).zip(&value.parts) {
                self.b.store_with(address, part, further(access, index * u64::from(ty.bytes()))?);
            }
        } else if let Some(packing) = self.context.types.packing(value.ty).filter(|packing| !packing.is_mask) {
            for (offset, piece, part, lane) in vector_pieces(packing) {
                let view = self.b.bitcast(value.parts[part], packing.part.with_lanes_of(piece));
                self.b.store_with(address, self.b.extract_lane(view, lane), further(access, offset)?);
            }
        } else if !self.has_members(value.ty)? {
            let integer = self.flatten(value)?;
            for (start, width) in pieces(self.width(&integer)?) {
                let moved = if start == 0 {
                    integer.clone()
                } else {
                    self.with_number(Opcode::UnsignedShiftRight, &integer, start.into())?
                };
                self.b.store_with(
                    address,
                    self.resize(&moved, width, false)?.single()?,
                    further(access, (start / 8).into())?,
                );
            }
        } else if !value.parts.is_empty() {
            let mut rest = value.parts.iter().copied();
            for index in 0..self.context.types.member_count(value.ty) {
                let (ty, offset) = self.context.types.member(value.ty, index)?;
                let parts = rest.by_ref().take(self.context.types.parts(ty)?.len()).collect();
                self.store(&Typed { ty, parts }, address, further(access, offset)?)?;
            }
        }
        Ok(())
    }

    /// The intrinsics that copy and fill memory. The last operand says whether they are volatile.
    pub(super) fn block_intrinsic(&mut self, name: &str, [to, from, size, is_volatile]: [Value; 4]) {
        let flags = if self.b.constant_bits(is_volatile) == Some(0) { Flags::NONE } else { Flags::VOLATILE };
        match name {
            "memset" => self.b.fill_with(to, self.b.convert(from, I8), size, flags),
            "memcpy" => self.b.copy_bytes(to, from, size, flags | Flags::NO_ALIAS),
            _ => self.b.copy_bytes(to, from, size, flags),
        }
    }
}
