//! LLVM's types: reading them, their layout, and the IR values, called parts, that stand for a value of each.
//!
//! An integer of up to 128 bits is the next wider IR integer, with zeros above its width; `i1` is a `bool`. A wider one
//! is `i64` limbs, lowest first. A vector is the IR's vectors if it has a [`Packing`], and otherwise its lanes. A struct
//! or array is the parts of its members.

use crate::target::Target;
use crate::tokens::{Cursor, Kind, Parsed, decimal};
use hashbrown::{HashMap, HashSet};
use luffer_ir::{self as ir, BOOL, Extension, F32, F64, F80, F128, HandleMap, I64, MAX_TYPE_SIZE, PTR};
use std::rc::Rc;

luffer_ir::handle!(pub(crate) TypeId, "type");

/// How many IR values may stand for one LLVM value.
const MAX_PARTS: u64 = 4096;
pub(crate) const MAX_INTEGER_BITS: u32 = 4096;
const MAX_DEPTH: u32 = 200;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Shape<'a> {
    Void,
    Integer(u32),
    Float(ir::Type),
    Pointer,
    Vector(u64, TypeId),
    Array(u64, TypeId),
    Struct {
        fields: Rc<[TypeId]>,
        packed: bool,
    },
    Function {
        result: TypeId,
        fixed_parameters: Option<u32>,
    },
    /// A type that may be named but has no values here, with its size if data can hold it.
    Unsupported(&'a str, Option<u64>),
}

#[derive(Clone)]
pub(crate) struct Layout {
    /// The distance between two in an array.
    pub(crate) size: u64,
    pub(crate) alignment: u64,
    offsets: Rc<[u64]>,
    depth: u32,
    /// Saturates.
    part_count: u64,
}

/// A vector's lanes, in order, as those of one or more of the IR's vectors. Any lanes left over mean nothing.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub(crate) part: ir::Type,
    pub(crate) count: usize,
    pub(crate) length: usize,
    /// Its lanes are `i1`. Each is all ones or all zeros, in a lane as wide as fills 128 bits, or at least a byte.
    pub(crate) is_mask: bool,
}

impl Packing {
    /// Whether no lanes are left over.
    pub(crate) fn fills_parts(&self) -> bool {
        self.length.is_multiple_of(self.part.lanes() as usize)
    }
}

#[derive(Default)]
pub(crate) struct Types<'a> {
    shapes: HandleMap<TypeId, Shape<'a>>,
    layouts: HandleMap<TypeId, Option<Layout>>,
    parts: HandleMap<TypeId, Option<Rc<[ir::Type]>>>,
    interned: HashMap<Shape<'a>, TypeId>,
    /// The types that are asked for all the time, by [`common_index`], so that they need no hashing.
    common: Vec<Option<TypeId>>,
    named: HashMap<&'a [u8], TypeId>,
    defined: HashSet<&'a [u8]>,
    /// Before LLVM 18 the data layout aligned `i128` to 8 bytes.
    pub(crate) has_old_i128_alignment: bool,
    pub(crate) target: Target,
}

/// The IR integer that holds one of at most 128 bits. It is `i8` for `i1`, which only arithmetic widens so.
pub(crate) fn container(bits: u32) -> ir::Type {
    ir::Type::int_with_bits(bits.next_power_of_two().clamp(8, 128)).expect("a power of two from 8 to 128")
}

/// Whether a word starts a type.
pub(crate) fn is_type_word(word: &[u8]) -> bool {
    simple_shape(word).is_some()
}

#[inline]
fn simple_shape(word: &[u8]) -> Option<Shape<'_>> {
    let unsupported = |size| Some(Shape::Unsupported(str::from_utf8(word).ok()?, size));
    Some(match word {
        b"ptr" => Shape::Pointer,
        b"void" => Shape::Void,
        b"float" => Shape::Float(F32),
        b"double" => Shape::Float(F64),
        b"x86_fp80" => Shape::Float(F80),
        b"half" | b"bfloat" => unsupported(Some(2))?,
        b"fp128" => Shape::Float(F128),
        b"ppc_fp128" => unsupported(Some(16))?,
        b"metadata" | b"token" | b"label" | b"opaque" | b"x86_mmx" | b"x86_amx" | b"target" => unsupported(None)?,
        _ => match decimal(word.strip_prefix(b"i")?)?.try_into() {
            Ok(bits @ 1..=MAX_INTEGER_BITS) => Shape::Integer(bits),
            _ => unsupported(None)?,
        },
    })
}

#[inline]
fn common_index(shape: &Shape<'_>) -> Option<usize> {
    match *shape {
        Shape::Void => Some(0),
        Shape::Pointer => Some(1),
        Shape::Integer(bits @ ..=128) => Some(1 + bits as usize),
        _ => None,
    }
}

/// Reading.
impl<'a> Types<'a> {
    #[inline]
    pub(crate) fn intern(&mut self, shape: Shape<'a>) -> TypeId {
        common_index(&shape).and_then(|index| *self.common.get(index)?).unwrap_or_else(|| self.find_or_add(shape))
    }

    fn find_or_add(&mut self, shape: Shape<'a>) -> TypeId {
        if let Some(&id) = self.interned.get(&shape) {
            return id;
        }
        let id = self.add(shape.clone());
        if let Some(index) = common_index(&shape) {
            self.common.resize(self.common.len().max(index + 1), None);
            self.common[index] = Some(id);
        }
        self.interned.insert(shape, id);
        id
    }

    fn add(&mut self, shape: Shape<'a>) -> TypeId {
        self.layouts.push(None);
        self.parts.push(None);
        self.shapes.push(shape)
    }

    fn by_name(&mut self, name: &'a [u8]) -> TypeId {
        self.named.get(name).copied().unwrap_or_else(|| {
            let id = self.add(Shape::Unsupported("opaque", None));
            self.named.insert(name, id);
            id
        })
    }

    /// Reads what follows `%name = type`. No layout may have been asked for yet.
    pub(crate) fn define(&mut self, name: &'a [u8], cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (start, body) = (*cursor, self.read(cursor)?);
        // Only a struct is a new type. Any other name is another spelling of its body.
        if !matches!(self.shapes[body], Shape::Struct { .. } | Shape::Unsupported(..)) {
            self.named.entry(name).or_insert(body);
        }
        if !self.defined.insert(name) {
            return start.error(format!("the type `%{}` is already defined", name.escape_ascii()));
        }
        let id = self.by_name(name);
        self.shapes[id] = self.shapes[body].clone();
        Ok(())
    }

    pub(crate) fn read(&mut self, cursor: &mut Cursor<'a>) -> Parsed<TypeId> {
        self.read_with_pointee(cursor).map(|(ty, _)| ty)
    }

    /// Also gives what a typed pointer points to.
    pub(crate) fn read_with_pointee(&mut self, cursor: &mut Cursor<'a>) -> Parsed<(TypeId, Option<TypeId>)> {
        let mut ty = match cursor.kind() {
            Kind::Word => {
                let Some(shape) = simple_shape(cursor.text()) else { return cursor.expected("a type") };
                cursor.step();
                self.intern(shape)
            }
            Kind::Local => self.by_name(cursor.advance()),
            _ => cursor.nested(|cursor| self.read_compound(cursor))?,
        };
        let mut pointee = None;
        loop {
            let shape = match cursor.mark() {
                b'*' => {
                    cursor.step();
                    Shape::Pointer
                }
                b'(' => cursor.nested(|cursor| self.read_function(cursor, ty))?,
                _ if cursor.is("addrspace") => return cursor.unsupported("an address space"),
                _ => return Ok((ty, pointee)),
            };
            (ty, pointee) = (self.intern(shape), Some(ty));
        }
    }

    fn read_compound(&mut self, cursor: &mut Cursor<'a>) -> Parsed<TypeId> {
        let start = *cursor;
        cursor.step();
        let shape = match start.mark() {
            b'[' => self.read_sequence(cursor, "]").map(|(length, element)| Shape::Array(length, element))?,
            b'{' => self.read_struct(cursor, false)?,
            b'<' if cursor.eat("{") => {
                self.read_struct(cursor, true).and_then(|shape| cursor.expect(">").map(|()| shape))?
            }
            b'<' if cursor.is("vscale") => return cursor.unsupported("a scalable vector"),
            b'<' => match self.read_sequence(cursor, ">")? {
                (length @ 1..=MAX_PARTS, lane) if self.is_scalar(lane) => Shape::Vector(length, lane),
                _ => Shape::Unsupported("vector of this length or lane", None),
            },
            _ => return start.expected("a type"),
        };
        Ok(self.intern(shape))
    }

    fn read_sequence(&mut self, cursor: &mut Cursor<'a>, close: &str) -> Parsed<(u64, TypeId)> {
        let length = cursor.number()?;
        let element = cursor.expect("x").and_then(|()| self.read(cursor))?;
        cursor.expect(close).map(|()| (length, element))
    }

    fn read_struct(&mut self, cursor: &mut Cursor<'a>, packed: bool) -> Parsed<Shape<'a>> {
        let mut fields = Vec::new();
        while cursor.continues("}", fields.is_empty())? {
            fields.push(self.read(cursor)?);
        }
        Ok(Shape::Struct { fields: fields.into(), packed })
    }

    /// A call lists its arguments' types itself, so only where the `...` stands matters.
    fn read_function(&mut self, cursor: &mut Cursor<'a>, result: TypeId) -> Parsed<Shape<'a>> {
        let (mut count, mut fixed_parameters) = (0, None);
        cursor.expect("(")?;
        while cursor.continues(")", count == 0)? {
            if cursor.eat("...") {
                fixed_parameters = Some(count)
            } else {
                self.read(cursor).map(drop)?
            }
            count += 1;
        }
        Ok(Shape::Function { result, fixed_parameters })
    }
}

/// Questions. An error is a message, for the caller to place.
impl<'a> Types<'a> {
    pub(crate) fn shape(&self, ty: TypeId) -> &Shape<'a> {
        &self.shapes[ty]
    }

    pub(crate) fn is_scalar(&self, ty: TypeId) -> bool {
        matches!(self.shapes[ty], Shape::Integer(_) | Shape::Float(_) | Shape::Pointer)
    }

    /// The width of a scalar or vector.
    pub(crate) fn bits(&self, ty: TypeId) -> Result<u32, String> {
        match self.shapes[ty] {
            Shape::Integer(bits) => Ok(bits),
            Shape::Float(float) => Ok(float.bits()),
            Shape::Pointer => Ok(64),
            Shape::Vector(length, lane) => Ok(length as u32 * self.bits(lane)?),
            _ => Err("expected a scalar or vector type".into()),
        }
    }

    /// A vector's length and lane, or for another type, `None` and itself.
    pub(crate) fn lanes(&self, ty: TypeId) -> (Option<u64>, TypeId) {
        match self.shapes[ty] {
            Shape::Vector(length, lane) => (Some(length), lane),
            _ => (None, ty),
        }
    }

    /// A vector of `lane`, or without a length, `lane` itself.
    pub(crate) fn with_lanes(&mut self, length: Option<u64>, lane: TypeId) -> TypeId {
        length.map_or(lane, |length| self.intern(Shape::Vector(length, lane)))
    }

    /// How a vector lies in the IR's vectors, if it does.
    pub(crate) fn packing(&self, ty: TypeId) -> Option<Packing> {
        let Shape::Vector(length @ 2.., lane) = self.shapes[ty] else { return None };
        let is_mask = self.shapes[lane] == Shape::Integer(1);
        let padded = length.next_power_of_two() as u32;
        let lane = if is_mask { ir::Type::int_with_bits((128 / padded).max(8)) } else { self.plain(lane) };
        let lane = lane.filter(|&lane| ir::Type::vector_of(lane).is_some())?;
        let part = ir::Type::vector(lane, padded.clamp(64 / lane.bits(), 512 / lane.bits()))?;
        // Two or three short lanes are as quick apart, and are often only the way in which C passes a struct.
        (is_mask || length >= u64::from(part.lanes()).min(4) || part.bits() > 64).then(|| Packing {
            part,
            count: length.div_ceil(part.lanes().into()) as usize,
            length: length as usize,
            is_mask,
        })
    }

    pub(crate) fn member_count(&self, ty: TypeId) -> u64 {
        match &self.shapes[ty] {
            Shape::Vector(length, _) | Shape::Array(length, _) => *length,
            Shape::Struct { fields, .. } => fields.len() as u64,
            _ => 0,
        }
    }

    /// A member's type and its offset in bytes. An array's index is not checked, and may be negative.
    pub(crate) fn member(&mut self, ty: TypeId, index: u64) -> Result<(TypeId, u64), String> {
        let offset = self.layout(ty)?.offsets.get(index as usize).copied();
        match self.shapes[ty] {
            Shape::Vector(_, element) | Shape::Array(_, element) => {
                Ok((element, index.wrapping_mul(self.layout(element)?.size)))
            }
            Shape::Struct { ref fields, .. } if let Some(offset) = offset => Ok((fields[index as usize], offset)),
            _ => Err(format!("the type has no member {index}")),
        }
    }

    /// A member of a struct or array value: its type, and its range among the parts.
    pub(crate) fn member_parts(&mut self, ty: TypeId, index: u64) -> Result<(TypeId, std::ops::Range<usize>), String> {
        if index >= self.member_count(ty) || self.lanes(ty).0.is_some() {
            return Err(format!("the value has no member {index}"));
        }
        let member = self.member(ty, index)?.0;
        let count = self.layout(member)?.part_count;
        let start = match self.shapes[ty].clone() {
            Shape::Struct { fields, .. } => fields[..index as usize]
                .iter()
                .map(|&field| self.layout(field).map(|layout| layout.part_count))
                .sum::<Result<u64, _>>()?,
            _ => index * count,
        };
        Ok((member, start as usize..(start + count) as usize))
    }

    #[inline]
    pub(crate) fn layout(&mut self, ty: TypeId) -> Result<&Layout, String> {
        self.layout_within(ty, MAX_DEPTH)
    }

    fn layout_within(&mut self, ty: TypeId, depth: u32) -> Result<&Layout, String> {
        if self.layouts[ty].is_none() && depth > 0 {
            self.layouts[ty] = Some(self.lay_out(ty, depth - 1)?);
        }
        match &self.layouts[ty] {
            Some(layout) if layout.size > MAX_TYPE_SIZE => {
                Err(format!("the type is larger than the limit of {MAX_TYPE_SIZE} bytes"))
            }
            Some(layout) if layout.depth <= MAX_DEPTH => Ok(layout),
            _ => Err(format!("the type holds itself, or nests deeper than the limit of {MAX_DEPTH}")),
        }
    }

    fn lay_out(&mut self, ty: TypeId, depth: u32) -> Result<Layout, String> {
        let plain = |bytes: u64, alignment: u64, part_count: u64| {
            Ok(Layout {
                size: bytes.next_multiple_of(alignment),
                alignment,
                offsets: Rc::default(),
                depth: 0,
                part_count,
            })
        };
        let bytes = self.bits(ty).map_or(0, |bits| u64::from(bits.div_ceil(8)));
        match self.shapes[ty].clone() {
            Shape::Integer(bits) => {
                let widest = if self.has_old_i128_alignment { 8 } else { 16 };
                plain(
                    bytes,
                    bytes.next_power_of_two().min(widest),
                    if bits > 128 { bits.div_ceil(64).into() } else { 1 },
                )
            }
            Shape::Vector(..) if let Some(packing) = self.packing(ty) => {
                plain(bytes, bytes.next_power_of_two(), packing.count as u64)
            }
            Shape::Vector(length, lane) => {
                plain(bytes, bytes.next_power_of_two(), length * self.layout_within(lane, depth)?.part_count)
            }
            Shape::Float(_) | Shape::Pointer => plain(bytes, bytes.next_power_of_two(), 1),
            Shape::Array(length, element) => {
                let element = self.layout_within(element, depth)?;
                // An empty element counts as a part here, so that no walk over a value takes longer than the limit.
                let (size, part_count) =
                    (element.size.saturating_mul(length), element.part_count.saturating_mul(length));
                let part_count = if length > MAX_PARTS { u64::MAX } else { part_count };
                Ok(Layout {
                    size,
                    alignment: element.alignment,
                    offsets: Rc::default(),
                    depth: element.depth + 1,
                    part_count,
                })
            }
            Shape::Struct { fields, packed } => self.lay_out_struct(&fields, packed, depth),
            Shape::Unsupported(_, Some(size)) => plain(size, size, 1),
            Shape::Unsupported(name, None) => Err(format!("the type `{name}` is not supported here")),
            Shape::Void | Shape::Function { .. } => Err("expected a type that has a size".into()),
        }
    }

    fn lay_out_struct(&mut self, fields: &[TypeId], packed: bool, depth: u32) -> Result<Layout, String> {
        let (mut layout, mut offsets) =
            (Layout { size: 0, alignment: 1, offsets: Rc::default(), depth: 0, part_count: 0 }, Vec::new());
        for &field in fields {
            let field = self.layout_within(field, depth)?;
            let alignment = if packed { 1 } else { field.alignment };
            let offset = layout.size.next_multiple_of(alignment);
            offsets.push(offset);
            layout.size = (offset + field.size).min(MAX_TYPE_SIZE + 1);
            (layout.alignment, layout.depth) = (layout.alignment.max(alignment), layout.depth.max(field.depth + 1));
            layout.part_count = layout.part_count.saturating_add(field.part_count);
        }
        Ok(Layout { size: layout.size.next_multiple_of(layout.alignment), offsets: offsets.into(), ..layout })
    }

    /// Whether a value of the type has no parts, so that walks need not look inside.
    pub(crate) fn is_empty(&mut self, ty: TypeId) -> Result<bool, String> {
        Ok(self.layout(ty)?.part_count == 0)
    }

    /// The types of the IR values that stand for a value of this type.
    pub(crate) fn parts(&mut self, ty: TypeId) -> Result<Rc<[ir::Type]>, String> {
        if let Some(parts) = &self.parts[ty] {
            return Ok(parts.clone());
        }
        let count = if self.shapes[ty] == Shape::Void { 0 } else { self.layout(ty)?.part_count };
        let parts: Rc<[ir::Type]> = match (self.shapes[ty].clone(), self.packing(ty)) {
            _ if count > MAX_PARTS => return Err(format!("a value has more members than the limit of {MAX_PARTS}")),
            _ if count == 0 => Rc::default(),
            (_, Some(packing)) => vec![packing.part; packing.count].into(),
            (Shape::Float(part), _) => [part].into(),
            (Shape::Integer(1), _) => [BOOL].into(),
            (Shape::Integer(bits @ ..=128), _) => [container(bits)].into(),
            (Shape::Integer(_), _) => vec![I64; count as usize].into(),
            (Shape::Vector(length, element) | Shape::Array(length, element), _) => {
                self.parts(element)?.repeat(length as usize).into()
            }
            (Shape::Struct { fields, .. }, _) => {
                fields.iter().map(|&field| self.parts(field)).collect::<Result<Vec<_>, _>>()?.concat().into()
            }
            (Shape::Unsupported(name, _), _) => return Err(format!("a value of the type `{name}` is not supported")),
            _ => [PTR].into(),
        };
        Ok(self.parts[ty].insert(parts).clone())
    }

    /// The IR type of a scalar that the IR has as it is. Most values are such, and need none of the general cases.
    #[inline]
    pub(crate) fn plain(&self, ty: TypeId) -> Option<ir::Type> {
        match self.shapes[ty] {
            Shape::Pointer => Some(PTR),
            Shape::Float(float) => Some(float),
            Shape::Integer(bits) => ir::Type::int_with_bits(bits),
            _ => None,
        }
    }

    /// Whether a call carries a value of this type member by member. A vector is in vector registers if its lanes are
    /// of the usual kinds and either number a power of two, or would fill one register if they did.
    pub(crate) fn is_passed_by_members(&self, ty: TypeId) -> Result<bool, String> {
        Ok(match self.shapes[ty] {
            Shape::Vector(length, lane) => {
                let bits = u64::from(self.bits(lane)?);
                let is_single = length == 1 && (self.target, bits) != (Target::Aarch64, 64);
                is_single || bits > 64 || !length.is_power_of_two() && length.next_power_of_two() * bits != 128
            }
            ref shape => matches!(shape, Shape::Array(..) | Shape::Struct { .. }),
        })
    }

    /// Whether a value, which must have parts, holds a vector that only AVX would make up to one register.
    pub(crate) fn has_wide_odd_vector(&self, ty: TypeId) -> bool {
        match self.shapes[ty] {
            _ if self.layouts[ty].as_ref().is_none_or(|layout| layout.part_count == 0) => false,
            Shape::Vector(length, _) => !length.is_power_of_two() && self.bits(ty) > Ok(128),
            Shape::Array(_, element) => self.has_wide_odd_vector(element),
            Shape::Struct { ref fields, .. } => fields.iter().any(|&field| self.has_wide_odd_vector(field)),
            _ => false,
        }
    }

    /// Each member of a value of this type, with the type whose parts carry it in a call. The convention puts a
    /// vector's bytes in vector registers of at most `register_bits`, whatever its lanes. An odd width travels in its
    /// container, because the sender may leave anything above it: only a `zeroext i1` is a `bool`.
    pub(crate) fn passed_as(
        &mut self,
        ty: TypeId,
        extension: Option<Extension>,
        register_bits: u32,
    ) -> Result<Vec<(TypeId, TypeId)>, String> {
        match self.shapes[ty].clone() {
            Shape::Void => Ok(Vec::new()),
            _ if self.parts(ty)?.is_empty() => Ok(Vec::new()),
            Shape::Vector(length, lane) if self.is_passed_by_members(ty)? && self.packing(ty).is_some() => {
                let carrier = self.passed_as(lane, None, register_bits)?[0].1;
                Ok(vec![(ty, self.intern(Shape::Array(length, carrier)))])
            }
            _ if self.is_passed_by_members(ty)? => {
                let members = (0..self.member_count(ty)).map(|index| {
                    self.member(ty, index).and_then(|(member, _)| self.passed_as(member, None, register_bits))
                });
                Ok(members.collect::<Result<Vec<_>, _>>()?.concat())
            }
            Shape::Vector(length, lane) if self.packing(ty).is_some() || self.bits(lane)?.is_multiple_of(8) => {
                let lane = self.packing(ty).map_or(self.bits(lane)?, |packing| packing.part.lane().bits());
                let (bits, double, word) =
                    (length as u32 * lane, self.intern(Shape::Float(F64)), self.intern(Shape::Integer(64)));
                let width = bits.next_power_of_two().clamp(128, register_bits);
                let register = self.intern(Shape::Vector((width / 64).into(), word));
                Ok(vec![(
                    ty,
                    if bits <= 64 { double } else { self.intern(Shape::Array(bits.div_ceil(width).into(), register)) },
                )])
            }
            Shape::Integer(bits @ ..=128) if (bits, extension) != (1, Some(Extension::Zero)) => {
                Ok(vec![(ty, self.intern(Shape::Integer(container(bits).bits())))])
            }
            _ => Ok(vec![(ty, ty)]),
        }
    }

    /// Appends where each part that carries a value of this type would be, were the value in memory at `start`.
    pub(crate) fn carrier_offsets(
        &mut self,
        ty: TypeId,
        start: u64,
        register_bits: u32,
        offsets: &mut Vec<u64>,
    ) -> Result<(), String> {
        if self.is_empty(ty)? {
            return Ok(());
        }
        if self.is_passed_by_members(ty)? {
            return (0..self.member_count(ty)).try_for_each(|index| {
                self.member(ty, index)
                    .and_then(|(member, offset)| self.carrier_offsets(member, start + offset, register_bits, offsets))
            });
        }
        for (_, carrier) in self.passed_as(ty, None, register_bits)? {
            let parts = self.parts(carrier)?;
            offsets.extend((0..).zip(&*parts).map(|(index, part)| start + index * u64::from(part.bytes())));
        }
        Ok(())
    }
}

/// Gives a message of [`Types`] its place.
pub(crate) trait Place<T> {
    fn at(self, cursor: &Cursor<'_>) -> Parsed<T>;
}

impl<T> Place<T> for Result<T, String> {
    fn at(self, cursor: &Cursor<'_>) -> Parsed<T> {
        self.or_else(|message| cursor.error(message))
    }
}
