//! Structures and unions, laid out as the System V ABI and GCC lay them out.
//!
//! A bit-field is given the bytes that are read and written to reach it. They never include a byte of a member that is
//! not a bit-field, which another thread may own, nor one past the end of the record.

use super::{Kind, Length, MAX_SIZE, Type, Types};
use crate::ast::handle;
use crate::symbol::Symbol;

handle!(RecordId);
handle!(FieldId);

/// A structure or union.
pub(crate) struct Record {
    pub tag: Option<Symbol>,
    pub is_union: bool,
    /// An argument of any member's type may be passed for a parameter of this union type.
    pub transparent: bool,
    pub may_alias: bool,
    /// Its numbers, and those in its arrays, have their highest byte first, and its bit-fields their highest bit.
    pub is_big_endian: bool,
    pub has_const_member: bool,
    pub has_volatile_member: bool,
    /// Whether its opening brace has been seen.
    pub defined: bool,
    first_field: u32,
    field_count: u32,
}

/// A member that has been laid out. An anonymous member or an unnamed bit-field has no name.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub name: Option<Symbol>,
    pub ty: Type,
    pub offset: u64,
    pub align: u32,
    pub bits: Option<Bits>,
    pub in_union: bool,
}

/// Where a bit-field is within the `span` bytes at its field's offset.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Bits {
    pub start: u8,
    pub width: u16,
    pub span: u16,
}

impl Bits {
    /// Where a big-endian bit-field is, once its bytes are reversed.
    pub fn mirrored(self) -> Self {
        Self { start: (8 * self.span - self.width - u16::from(self.start)) as u8, ..self }
    }
}

/// A member as it was declared.
pub(crate) struct Member {
    pub name: Option<Symbol>,
    pub ty: Type,
    pub width: Option<u16>,
    pub align: Option<u32>,
    pub packed: bool,
}

/// What attributes and `#pragma pack` ask of a whole record.
#[derive(Clone, Copy, Default)]
pub(crate) struct Packing {
    pub packed: bool,
    pub align: Option<u32>,
    pub most_member_align: Option<u32>,
}

/// Why a record cannot be completed.
pub(crate) enum LayoutError {
    TooLarge,
    Duplicate(Symbol),
}

impl Field {
    /// Whether this is an unnamed bit-field, which initialisers skip.
    pub fn is_padding(&self) -> bool {
        self.name.is_none() && self.bits.is_some()
    }
}

impl Types {
    /// A new, incomplete structure or union.
    pub fn new_record(&mut self, tag: Option<Symbol>, is_union: bool) -> Type {
        let id = RecordId::new(self.records.len());
        self.records.push(Record {
            tag,
            is_union,
            transparent: false,
            may_alias: false,
            is_big_endian: false,
            has_const_member: false,
            has_volatile_member: false,
            defined: false,
            first_field: 0,
            field_count: 0,
        });
        self.add(Kind::Record(id), None, 1)
    }

    pub fn record(&self, ty: Type) -> Option<&Record> {
        if let Kind::Record(id) = self.kind(ty) { Some(&self.records[id.index()]) } else { None }
    }

    pub fn record_mut(&mut self, ty: Type) -> Option<&mut Record> {
        if let Kind::Record(id) = self.kind(ty) { Some(&mut self.records[id.index()]) } else { None }
    }

    /// The members of a record in order; none for any other type.
    pub fn fields(&self, ty: Type) -> &[Field] {
        self.record(ty).map_or(&[], |record| &self.fields[record.first_field as usize..][..record.field_count as usize])
    }

    #[inline]
    pub fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.index()]
    }

    /// The place of a member among its record's [`Self::fields`].
    pub fn field_number(&self, ty: Type, id: FieldId) -> usize {
        id.index() - self.record(ty).map_or(0, |record| record.first_field as usize)
    }

    /// The member with a name, or the anonymous member that holds it.
    #[inline]
    pub fn member(&self, ty: Type, name: Symbol) -> Option<FieldId> {
        let Kind::Record(id) = self.kind(ty) else { return None };
        self.members.get(&(id, name)).copied()
    }

    /// The members of a transparent union; none for any other type.
    pub fn transparent_members(&self, ty: Type) -> &[Field] {
        if self.record(ty).is_some_and(|record| record.transparent) { self.fields(ty) } else { &[] }
    }

    /// Whether any part of an object of this type is volatile.
    pub fn contains_volatile(&self, ty: Type) -> bool {
        let ty = self.innermost(ty);
        ty.is_volatile() || self.record(ty).is_some_and(|record| record.has_volatile_member)
    }

    /// Whether any part of an object of this type is constant.
    pub fn contains_const(&self, ty: Type) -> bool {
        let ty = self.innermost(ty);
        ty.is_const() || self.record(ty).is_some_and(|record| record.has_const_member)
    }

    /// Calls `visit` with every name that can follow a dot after a value of this type.
    pub fn each_member_name(&self, ty: Type, visit: &mut impl FnMut(Symbol)) {
        for field in self.fields(ty) {
            match field.name {
                Some(name) => visit(name),
                None => self.each_member_name(field.ty, visit),
            }
        }
    }

    /// Lays out the members of a record and makes it complete.
    pub fn complete_record(&mut self, ty: Type, members: &[Member], packing: Packing) -> Result<(), LayoutError> {
        let Kind::Record(id) = self.kind(ty) else { return Ok(()) };
        let is_union = self.records[id.index()].is_union;
        let first = self.fields.len();
        let (mut end, mut align) = (0, packing.align.unwrap_or(1));
        for member in members {
            let (start, member_align) = self.place(member, if is_union { 0 } else { end }, packing);
            end = end.max(start + member.width.map_or(self.bytes(member.ty) * 8, u64::from));
            if end / 8 > MAX_SIZE {
                return Err(LayoutError::TooLarge);
            }
            if member.name.is_some() || member.width.is_none() || self.padding_aligns {
                align = align.max(member_align);
            }
            let bit = (start % 8) as u8;
            let bits = member.width.map(|width| Bits {
                start: bit,
                width,
                span: (u32::from(bit) + u32::from(width)).div_ceil(8) as u16,
            });
            let (name, ty) = (member.name, member.ty);
            self.fields.push(Field { name, ty, offset: start / 8, align: member_align, bits, in_union: is_union });
        }
        let size = end.div_ceil(8).next_multiple_of(align.into());
        self.widen_bit_fields(first, size, is_union);

        let depth = 1 + members.iter().map(|member| self.depth(member.ty)).max().unwrap_or(0);
        let entry = &mut self.entries[ty.index()];
        (entry.size, entry.align, entry.depth) = (Some(size), align, depth);
        let has_const_member = members.iter().any(|member| self.contains_const(member.ty));
        let has_volatile_member = members.iter().any(|member| self.contains_volatile(member.ty));
        let record = &mut self.records[id.index()];
        (record.first_field, record.field_count) = (first as u32, members.len() as u32);
        (record.has_const_member, record.has_volatile_member) = (has_const_member, has_volatile_member);
        self.index_members(id, first)
    }

    /// The first bit of a member that may start at bit `free`, and the alignment that it asks of the record.
    fn place(&self, member: &Member, free: u64, packing: Packing) -> (u64, u32) {
        let natural = self.align(member.ty);
        let packed = packing.packed || member.packed;
        let limit = packing.most_member_align.unwrap_or(u32::MAX);
        let asked = member.align.unwrap_or(1);
        let round = |bits: u64, align: u32| bits.next_multiple_of(u64::from(align) * 8);
        let Some(width) = member.width else {
            let align = if packed { asked } else { natural.max(asked) }.min(limit);
            return (round(free, align), align);
        };
        if width == 0 {
            return (round(free, natural.max(asked)), if self.padding_aligns { natural.max(asked) } else { 1 });
        }
        let under_pragma = packing.most_member_align.is_some();
        let align = if packed && !under_pragma { asked } else { natural.max(asked) }.min(limit);
        let start = member.align.map_or(free, |asked| round(free, asked.min(limit)));
        let straddles = start % (u64::from(natural) * 8) + u64::from(width) > self.bytes(member.ty) * 8;
        (if straddles && !packed && !under_pragma { round(start, natural) } else { start }, align)
    }

    /// Gives each bit-field the widest aligned unit, up to its declared type, that stays within its run of adjacent
    /// bit-fields. Neighbours then mostly share a unit, which lets their loads and stores merge.
    fn widen_bit_fields(&mut self, first: usize, size: u64, is_union: bool) {
        let in_run = |field: &Field| field.bits.is_some_and(|bits| bits.width > 0);
        let mut index = first;
        while index < self.fields.len() {
            let count = self.fields[index..].iter().take_while(|field| in_run(field)).count();
            let start = self.fields[index].offset;
            let end = self.fields.get(index + count).filter(|_| !is_union).map_or(size, |next| next.offset);
            for index in index..index + count {
                let most = self.bytes(self.fields[index].ty);
                let field = &mut self.fields[index];
                let Some(bits) = &mut field.bits else { continue };
                let last = field.offset + u64::from(bits.span);
                let units = [16, 8, 4, 2].into_iter().map(|unit| (field.offset / unit * unit, unit));
                let mut fitting =
                    units.filter(|&(at, unit)| unit <= most && at >= start && (last..=end).contains(&(at + unit)));
                if let Some((at, unit)) = fitting.next() {
                    bits.start += (field.offset - at) as u8 * 8;
                    (field.offset, bits.span) = (at, unit as u16);
                }
            }
            index += count.max(1);
        }
    }

    fn index_members(&mut self, id: RecordId, first: usize) -> Result<(), LayoutError> {
        let mut names = Vec::new();
        for index in first..self.fields.len() {
            match self.fields[index].name {
                Some(name) => names.push(name),
                None => self.each_member_name(self.fields[index].ty, &mut |name| names.push(name)),
            }
            for name in names.drain(..) {
                if self.members.insert((id, name), FieldId::new(index)).is_some() {
                    return Err(LayoutError::Duplicate(name));
                }
            }
        }
        Ok(())
    }

    /// Whether the type is an array of unknown length.
    pub fn is_flexible(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Array(_, Length::Unknown))
    }
}
