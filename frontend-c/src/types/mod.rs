//! The types of C on a target with 64-bit pointers.
//!
//! A [`Type`] is an index into one table with the qualifiers in its low bits, and derived types are interned, so that
//! the usual comparison of two types is a comparison of two integers. An enumeration is an integer type with a name of
//! its own, and a typedef with `aligned` or `may_alias` is a *variant* that shares its base's kind, so that neither
//! shows up where the checker matches on [`Kind`].

mod bit_precise;
mod compatible;
mod display;
mod record;
mod same_tag;

use hashbrown::HashMap;
use luffer_ir as ir;
use smallvec::SmallVec;

use crate::ast::{LocalId, handle};
use crate::symbol::Symbol;
pub(crate) use bit_precise::MOST_PRECISE_BITS;
pub(crate) use record::{Bits, Field, FieldId, LayoutError, Member, Packing, Record, RecordId};

/// The largest size of an object, in bytes. Offsets in bits must fit in 64.
pub(crate) const MAX_SIZE: u64 = 1 << 59;

/// A qualified type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Type(u32);

/// A set of `const`, `volatile`, `restrict` and `_Atomic`.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub(crate) struct Qualifiers(u8);

impl Qualifiers {
    pub const NONE: Self = Self(0);
    pub const CONST: Self = Self(1);
    pub const VOLATILE: Self = Self(2);
    pub const RESTRICT: Self = Self(4);
    pub const ATOMIC: Self = Self(8);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl std::ops::BitOr for Qualifiers {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Type {
    pub const VOID: Self = Self::at(0);
    pub const BOOL: Self = Self::at(1);
    pub const CHAR: Self = Self::at(2);
    pub const SIGNED_CHAR: Self = Self::at(3);
    pub const UNSIGNED_CHAR: Self = Self::at(4);
    pub const SHORT: Self = Self::at(5);
    pub const UNSIGNED_SHORT: Self = Self::at(6);
    pub const INT: Self = Self::at(7);
    pub const UNSIGNED: Self = Self::at(8);
    pub const LONG: Self = Self::at(9);
    pub const UNSIGNED_LONG: Self = Self::at(10);
    pub const LONG_LONG: Self = Self::at(11);
    pub const INT128: Self = Self::at(13);
    pub const UNSIGNED_INT128: Self = Self::at(14);
    pub const FLOAT16: Self = Self::at(15);
    pub const FLOAT: Self = Self::at(16);
    pub const DOUBLE: Self = Self::at(17);
    pub const LONG_DOUBLE: Self = Self::at(18);
    /// Only where `long double` has another format: see [`Types::quad`].
    pub const FLOAT128: Self = Self::at(19);
    pub const NULL_POINTER: Self = Self::at(20);
    pub const VOID_POINTER: Self = Self::at(21);
    pub const CHAR_POINTER: Self = Self::at(22);
    pub const SIZE: Self = Self::UNSIGNED_LONG;

    const fn at(index: usize) -> Self {
        Self((index as u32) << 4)
    }

    /// The place of the unqualified type in the table.
    pub fn index(self) -> usize {
        (self.0 >> 4) as usize
    }

    /// The outermost qualifiers. An array has none: they are on its elements.
    pub fn qualifiers(self) -> Qualifiers {
        Qualifiers(self.0 as u8 & 15)
    }

    pub fn unqualified(self) -> Self {
        Self(self.0 & !15)
    }

    /// Adds qualifiers to a type that is not an array.
    pub fn with(self, qualifiers: Qualifiers) -> Self {
        Self(self.0 | u32::from(qualifiers.0))
    }

    pub fn is_const(self) -> bool {
        self.qualifiers().contains(Qualifiers::CONST)
    }

    pub fn is_volatile(self) -> bool {
        self.qualifiers().contains(Qualifiers::VOLATILE)
    }

    pub fn is_restrict(self) -> bool {
        self.qualifiers().contains(Qualifiers::RESTRICT)
    }

    pub fn is_atomic(self) -> bool {
        self.qualifiers().contains(Qualifiers::ATOMIC)
    }

    /// The unsigned counterpart of a standard or bit-precise signed type.
    pub fn to_unsigned(self) -> Self {
        Self::at(self.index() + 1)
    }
}

/// The number of elements of an array.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Length {
    Fixed(u64),
    Unknown,
    /// Held by a hidden local, which is assigned where the declarator stands.
    Variable(LocalId),
}

/// What sort of type a type is, and what it is derived from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Kind {
    Void,
    Bool,
    /// Holds the standard or bit-precise integer type that this one is, or is compatible with.
    Integer(Type),
    /// Holds the floating type that this one is, or is a variant of.
    Float(Type),
    Complex(Type),
    Pointer(Type),
    NullPointer,
    Array(Type, Length),
    Vector(Type, u32),
    Function(SignatureId),
    Record(RecordId),
}

/// How much a function type says about its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Prototype {
    Fixed,
    Variadic,
    /// `int f()`, or an old-style definition.
    Absent,
}

/// The result and the adjusted, unqualified parameters of a function type.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Signature {
    pub result: Type,
    pub parameters: SmallVec<[Type; 6]>,
    pub prototype: Prototype,
    pub convention: luffer_ir::Convention,
}

handle!(SignatureId);

#[derive(Clone, Copy)]
struct Entry {
    kind: Kind,
    /// `None` while the type is incomplete, and for an array of variable length.
    size: Option<u64>,
    /// Zero in a variant that keeps its base's alignment.
    align: u32,
    /// What this is a variant of, or else itself.
    base: Type,
    /// How deeply a walk over the type recurses.
    depth: u32,
    value_type: Option<ir::Type>,
    /// The pointer to the unqualified type, which is asked for too often to be hashed.
    pointer: Option<Type>,
    /// The width of a `_BitInt`, and otherwise 0.
    precise_width: u16,
    signed: bool,
    is_emulated: bool,
    is_extended: bool,
    is_only_stored: bool,
    may_alias: bool,
    variably_modified: bool,
}

/// Every type of a translation unit.
pub(crate) struct Types {
    entries: Vec<Entry>,
    derived: HashMap<Kind, Type>,
    signatures: Vec<Signature>,
    functions: HashMap<Signature, Type>,
    records: Vec<Record>,
    fields: Vec<Field>,
    members: HashMap<(RecordId, Symbol), FieldId>,
    enumeration_tags: Vec<(Type, Option<Symbol>)>,
    /// Whether any record has `scalar_storage_order("big-endian")`.
    pub has_big_endian: bool,
    listed: hashbrown::HashSet<Type>,
    /// The signed `_BitInt` of each width.
    bit_precise: HashMap<u32, Type>,
    most_precise_alignment: u32,
    padding_aligns: bool,
    most_vector_alignment: u32,
}

impl Types {
    pub fn new(target: &crate::target::Target, char_is_signed: bool) -> Self {
        let mut types = Self {
            entries: Vec::with_capacity(1024),
            derived: HashMap::with_capacity(256),
            signatures: Vec::new(),
            functions: HashMap::with_capacity(256),
            records: Vec::new(),
            fields: Vec::new(),
            members: HashMap::with_capacity(256),
            enumeration_tags: Vec::new(),
            has_big_endian: false,
            listed: Default::default(),
            bit_precise: HashMap::new(),
            most_precise_alignment: target.most_precise_alignment,
            padding_aligns: target.padding_aligns,
            most_vector_alignment: target.most_vector_alignment,
        };
        types.add(Kind::Void, None, 1);
        types.add(Kind::Bool, Some(1), 1);
        let long = target.info.long.bytes().into();
        for size in [1, 1, 1, 2, 2, 4, 4, long, long, 8, 8, 16, 16] {
            let index = types.entries.len();
            types.add(Kind::Integer(Type::at(index)), Some(size), size as u32);
            types.entries[index].signed = index % 2 == 1;
        }
        types.entries[Type::CHAR.index()].signed = char_is_signed;
        for value_type in [ir::I16, ir::F32, ir::F64, target.info.long_double, ir::F128] {
            let (ty, size) = (Type::at(types.entries.len()), value_type.bytes().next_power_of_two());
            types.add(Kind::Float(ty), Some(size.into()), size);
            types.entries[ty.index()].value_type = Some(value_type);
        }
        types.entries[Type::FLOAT16.index()].is_emulated = true;
        types.add(Kind::NullPointer, Some(8), 8);
        types.pointer(Type::VOID);
        types.pointer(Type::CHAR);
        types
    }

    fn add(&mut self, kind: Kind, size: Option<u64>, align: u32) -> Type {
        let base = Type::at(self.entries.len());
        let value_type = match kind {
            Kind::Bool => Some(ir::BOOL),
            Kind::Integer(_) => ir::Type::int_with_bits(align * 8),
            Kind::Pointer(_) | Kind::NullPointer => Some(ir::PTR),
            Kind::Vector(lane, _) => {
                self.value_type(lane).and_then(|lane| ir::Type::vector(lane, size? as u32 / lane.bytes()))
            }
            _ => None,
        };
        let entry = Entry {
            kind,
            size,
            align,
            base,
            depth: 0,
            value_type,
            pointer: None,
            precise_width: 0,
            signed: false,
            is_emulated: false,
            is_extended: false,
            is_only_stored: false,
            may_alias: false,
            variably_modified: false,
        };
        self.entries.push(entry);
        base
    }

    #[inline]
    fn entry(&self, ty: Type) -> &Entry {
        &self.entries[ty.index()]
    }

    /// How many types there are, for tables indexed by [`Type::index`].
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    fn derive(&mut self, kind: Kind, from: Type, size: Option<u64>, align: u32) -> Type {
        if let Some(&ty) = self.derived.get(&kind) {
            return ty;
        }
        let ty = self.add(kind, size, align);
        // No walk follows a pointer into a record's members.
        let stops = matches!((kind, self.kind(from)), (Kind::Pointer(_), Kind::Record(_)));
        self.entries[ty.index()].depth = if stops { 1 } else { self.depth(from) + 1 };
        self.entries[ty.index()].variably_modified =
            self.is_variably_modified(from) || matches!(kind, Kind::Array(_, Length::Variable(_)));
        self.derived.insert(kind, ty);
        ty
    }

    #[inline]
    pub fn pointer(&mut self, to: Type) -> Type {
        if to != to.unqualified() {
            return self.derive(Kind::Pointer(to), to, Some(8), 8);
        }
        let pointer = self.entry(to).pointer.unwrap_or_else(|| self.derive(Kind::Pointer(to), to, Some(8), 8));
        *self.entries[to.index()].pointer.insert(pointer)
    }

    /// An array type. The caller has checked that its size is at most [`MAX_SIZE`].
    pub fn array(&mut self, element: Type, length: Length) -> Type {
        let size = match length {
            Length::Fixed(count) => self.size(element).map(|size| size * count),
            _ => None,
        };
        self.derive(Kind::Array(element, length), element, size, self.align(element))
    }

    pub fn complex(&mut self, part: Type) -> Type {
        self.derive(Kind::Complex(part), part, Some(2 * self.bytes(part)), self.align(part))
    }

    pub fn vector(&mut self, lane: Type, count: u32) -> Type {
        let size = (self.bytes(lane) * u64::from(count)).next_power_of_two();
        self.derive(Kind::Vector(lane, count), lane, Some(size), self.most_vector_alignment.min(size as u32))
    }

    /// A vector as `ext_vector_type` names it, to which a number is converted by filling its lanes.
    pub fn extended_vector(&mut self, vector: Type) -> Type {
        let ty = self.variant(vector, None, false);
        self.entries[ty.index()].is_extended = true;
        ty
    }

    pub fn is_extended_vector(&self, ty: Type) -> bool {
        self.entry(ty).is_extended
    }

    /// `__fp16`: a `_Float16` that is promoted to `float` before any use.
    pub fn stored_half(&mut self) -> Type {
        let ty = self.variant(Type::FLOAT16, None, false);
        self.entries[ty.index()].is_only_stored = true;
        ty
    }

    pub fn function(&mut self, signature: Signature) -> Type {
        if let Some(&ty) = self.functions.get(&signature) {
            return ty;
        }
        let ty = self.add(Kind::Function(SignatureId::new(self.signatures.len())), None, 1);
        let parts = signature.parameters.iter().chain([&signature.result]);
        // Typedefs can make the tree of a type exponentially large, so here the depths are summed to bound a whole walk.
        self.entries[ty.index()].depth =
            parts.filter(|&&part| !self.is_record(part)).fold(1, |sum, &part| self.depth(part).saturating_add(sum));
        self.entries[ty.index()].variably_modified = self.is_variably_modified(signature.result);
        self.signatures.push(signature.clone());
        self.functions.insert(signature, ty);
        ty
    }

    /// A new enumeration, which is incomplete until it is given an underlying type.
    pub fn enumeration(&mut self, tag: Option<Symbol>) -> Type {
        let ty = self.add(Kind::Integer(Type::UNSIGNED), None, 4);
        self.enumeration_tags.push((ty, tag));
        ty
    }

    pub fn complete_enumeration(&mut self, ty: Type, underlying: Type) {
        self.entries[ty.index()] = Entry { base: ty, pointer: None, ..*self.entry(self.standard(underlying)) };
    }

    /// Lets accesses of a complete enumeration alias any other.
    pub fn let_alias(&mut self, enumeration: Type) {
        self.entries[enumeration.index()].may_alias = true;
    }

    /// The type as a typedef with `aligned` or `may_alias` names it.
    pub fn variant(&mut self, ty: Type, align: Option<u32>, may_alias: bool) -> Type {
        let mut entry = Entry { pointer: None, ..*self.entry(ty) };
        entry.align = align.unwrap_or(if entry.base == ty.unqualified() { 0 } else { entry.align });
        entry.may_alias |= may_alias;
        self.entries.push(entry);
        Type::at(self.entries.len() - 1).with(ty.qualifiers())
    }

    /// Adds qualifiers to any type: those of an array go to its elements.
    #[inline]
    pub fn qualify(&mut self, ty: Type, qualifiers: Qualifiers) -> Type {
        if qualifiers == Qualifiers::NONE {
            return ty;
        }
        match self.kind(ty) {
            Kind::Array(element, length) => {
                let element = self.qualify(element, qualifiers);
                let array = self.array(element, length);
                if self.align(array) == self.align(ty) {
                    array
                } else {
                    self.variant(array, Some(self.align(ty)), false)
                }
            }
            Kind::Function(_) => ty,
            _ => ty.with(qualifiers),
        }
    }

    /// The type without qualifiers, on itself or on its elements.
    pub fn strip_qualifiers(&mut self, ty: Type) -> Type {
        match self.kind(ty) {
            Kind::Array(element, length) => {
                let element = self.strip_qualifiers(element);
                self.array(element, length)
            }
            _ => ty.unqualified(),
        }
    }

    /// The type under all the array derivations of this one.
    pub fn innermost(&self, mut ty: Type) -> Type {
        while let Kind::Array(element, _) = self.kind(ty) {
            ty = element;
        }
        ty
    }

    #[inline]
    pub fn kind(&self, ty: Type) -> Kind {
        self.entry(ty).kind
    }

    /// The type without qualifiers or typedef attributes.
    #[inline]
    pub fn base(&self, ty: Type) -> Type {
        self.entry(ty).base
    }

    /// As [`Self::base`], and an enumeration becomes its underlying type.
    #[inline]
    pub fn standard(&self, ty: Type) -> Type {
        match self.kind(ty) {
            Kind::Integer(standard) => standard,
            Kind::Bool => Type::BOOL,
            _ => self.base(ty),
        }
    }

    /// The size in bytes, if the type is complete and the size constant.
    #[inline]
    pub fn size(&self, ty: Type) -> Option<u64> {
        self.entry(self.base(ty)).size
    }

    /// The size of a type that is known to be complete; zero otherwise.
    #[inline]
    pub fn bytes(&self, ty: Type) -> u64 {
        self.size(ty).unwrap_or(0)
    }

    /// The number of value bits of an integer or pointer type, where `_Bool` counts as a byte.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        self.precise_width(ty).unwrap_or_else(|| self.size(ty).unwrap_or(4) as u32 * 8)
    }

    /// What pointer arithmetic scales by, unless that varies. As in GNU C, it is 1 for `void` and functions.
    pub fn stride(&self, pointee: Type) -> Option<u64> {
        if matches!(self.kind(pointee), Kind::Void | Kind::Function(_)) { Some(1) } else { self.size(pointee) }
    }

    pub fn align(&self, ty: Type) -> u32 {
        let own = self.entry(ty).align;
        let align = if own == 0 { self.entry(self.base(ty)).align } else { own };
        match self.size(ty) {
            Some(size @ (2 | 4 | 8 | 16)) if ty.is_atomic() => align.max(size as u32),
            _ => align,
        }
    }

    /// The IR's type for values of this type. `None` for `void`, and for what the IR handles by address.
    #[inline]
    pub fn value_type(&self, ty: Type) -> Option<ir::Type> {
        self.entry(ty).value_type
    }

    /// Whether the IR has no such numbers, so that [`Self::value_type`] only carries the bits: `_Float16` and `_BitInt`.
    #[inline]
    pub fn is_emulated(&self, ty: Type) -> bool {
        self.entry(ty).is_emulated
    }

    /// Whether a type is `_Float16`.
    #[inline]
    pub fn is_half(&self, ty: Type) -> bool {
        self.base(ty) == Type::FLOAT16
    }

    /// The type of IEEE's binary128.
    pub fn quad(&self) -> Type {
        if self.value_type(Type::LONG_DOUBLE) == Some(ir::F128) { Type::LONG_DOUBLE } else { Type::FLOAT128 }
    }

    pub fn depth(&self, ty: Type) -> u32 {
        self.entry(self.base(ty)).depth
    }

    #[inline]
    pub fn is_signed(&self, ty: Type) -> bool {
        self.entry(ty).signed
    }

    pub fn may_alias(&self, ty: Type) -> bool {
        self.entry(ty).may_alias || self.record(ty).is_some_and(|record| record.may_alias)
    }

    pub fn is_variably_modified(&self, ty: Type) -> bool {
        self.entry(ty).variably_modified
    }

    /// Whether the type is an array whose size is known only at run time.
    pub fn has_variable_size(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Array(_, length) if length != Length::Unknown) && self.size(ty).is_none()
    }

    pub fn is_complete(&self, ty: Type) -> bool {
        self.size(ty).is_some() || self.has_variable_size(ty)
    }

    #[inline]
    pub fn is_integer(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Bool | Kind::Integer(_))
    }

    pub fn is_float(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Float(_))
    }

    #[inline]
    pub fn is_real(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Bool | Kind::Integer(_) | Kind::Float(_))
    }

    #[inline]
    pub fn is_arithmetic(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Bool | Kind::Integer(_) | Kind::Float(_) | Kind::Complex(_))
    }

    #[inline]
    pub fn is_pointer(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Pointer(_) | Kind::NullPointer)
    }

    #[inline]
    pub fn is_scalar(&self, ty: Type) -> bool {
        self.is_arithmetic(ty) || self.is_pointer(ty)
    }

    pub fn is_void(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Void)
    }

    pub fn is_array(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Array(..))
    }

    pub fn is_vector(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Vector(..))
    }

    pub fn is_complex(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Complex(_))
    }

    pub fn is_function(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Function(_))
    }

    pub fn is_record(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Record(_))
    }

    #[inline]
    pub fn pointee(&self, ty: Type) -> Option<Type> {
        if let Kind::Pointer(pointee) = self.kind(ty) { Some(pointee) } else { None }
    }

    /// The type of each part of a complex number or lane of a vector; any other type is its own.
    pub fn component(&self, ty: Type) -> Type {
        match self.kind(ty) {
            Kind::Complex(part) | Kind::Vector(part, _) => part,
            _ => ty,
        }
    }

    /// The signature of a function type, or of a pointer to one.
    pub fn signature(&self, ty: Type) -> Option<&Signature> {
        match self.kind(self.pointee(ty).unwrap_or(ty)) {
            Kind::Function(id) => Some(&self.signatures[id.index()]),
            _ => None,
        }
    }

    /// The standard integer type of a size in bytes.
    pub fn integer_of_size(size: u64, signed: bool) -> Option<Type> {
        let ty = match size {
            1 => Type::SIGNED_CHAR,
            2 => Type::SHORT,
            4 => Type::INT,
            8 => Type::LONG,
            16 => Type::INT128,
            _ => return None,
        };
        Some(if signed { ty } else { ty.to_unsigned() })
    }

    /// The integer promotions. Other types only lose their qualifiers.
    #[inline]
    pub fn promote(&self, ty: Type) -> Type {
        match self.kind(ty) {
            Kind::Bool => Type::INT,
            Kind::Integer(standard) => Type(standard.0.max(Type::INT.0)),
            _ if self.entry(ty).is_only_stored => Type::FLOAT,
            _ => self.base(ty),
        }
    }

    /// The default argument promotions.
    pub fn promote_argument(&self, ty: Type) -> Type {
        match self.promote(ty) {
            Type::FLOAT => Type::DOUBLE,
            promoted => promoted,
        }
    }

    /// The type that the usual arithmetic conversions give two real types.
    #[inline]
    pub fn common_real(&self, left: Type, right: Type) -> Type {
        self.common_standard(self.promote(left), self.promote(right))
    }

    /// The table lists the standard types by rank, each signed one just before its unsigned counterpart.
    fn common_standard(&self, left: Type, right: Type) -> Type {
        let (mut low, mut high) = (Type(left.0.min(right.0)), Type(left.0.max(right.0)));
        if self.precise_width(high).is_some() && self.outranks_precise(low, high) {
            (low, high) = (high, low);
        }
        if self.is_signed(high) && !self.is_signed(low) && self.bits(low) == self.bits(high) {
            return high.to_unsigned();
        }
        high
    }

    /// The type that the usual arithmetic conversions give two arithmetic types. No `_BitInt` is complex.
    pub fn common(&mut self, left: Type, right: Type) -> Option<Type> {
        if !self.is_complex(left) && !self.is_complex(right) {
            return Some(self.common_real(left, right));
        }
        let part = |ty| if self.is_complex(ty) { self.component(ty) } else { self.promote(ty) };
        let part = self.common_standard(part(left), part(right));
        self.precise_width(part).is_none().then(|| self.complex(part))
    }
}
