//! Value types, aggregate types and their layout on a 64-bit little-endian target.

use crate::stamps::{self, Counters, Stamps};
use crate::{BuildError, TargetInfo};
use hashbrown::HashMap;
use std::fmt;

/// A value type, such as [`I32`], or a struct, union or array interned in a module's [`Types`]. Any other module
/// refuses one of those, except the clones made since.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) u32);

struct ValueType {
    name: &'static str,
    bits: u16,
    size: u8,
    lane: Type,
}

macro_rules! value_types {
    ($($number:literal $constant:ident $name:literal $bits:literal $size:literal $lane:ident $doc:literal;)*) => {
        $(#[doc = $doc] pub const $constant: Type = Type($number);)*
        const VALUE_TYPES: &[ValueType] = &[$(ValueType { name: $name, bits: $bits, size: $size, lane: $lane }),*];
    };
}

value_types! {
    0 BOOL "bool" 1 1 BOOL "True or false. In memory, a byte that is 0 or 1.";
    1 I8 "i8" 8 1 I8 "An 8-bit integer. Operations, not types, are signed or unsigned.";
    2 I16 "i16" 16 2 I16 "A 16-bit integer.";
    3 I32 "i32" 32 4 I32 "A 32-bit integer.";
    4 I64 "i64" 64 8 I64 "A 64-bit integer.";
    5 I128 "i128" 128 16 I128 "A 128-bit integer.";
    6 F32 "f32" 32 4 F32 "IEEE 754 binary32.";
    7 F64 "f64" 64 8 F64 "IEEE 754 binary64.";
    8 F80 "f80" 80 16 F80 "The x87 extended format: 10 bytes, padded to 16 in aggregates.";
    9 PTR "ptr" 64 8 PTR "An address. It is not an integer: it keeps to the object that it was derived from.";
    10 I8X16 "i8x16" 128 16 I8 "Sixteen `i8` lanes.";
    11 I16X8 "i16x8" 128 16 I16 "Eight `i16` lanes.";
    12 I32X4 "i32x4" 128 16 I32 "Four `i32` lanes.";
    13 I64X2 "i64x2" 128 16 I64 "Two `i64` lanes.";
    14 F32X4 "f32x4" 128 16 F32 "Four `f32` lanes.";
    15 F64X2 "f64x2" 128 16 F64 "Two `f64` lanes.";
    16 I8X8 "i8x8" 64 8 I8 "Eight `i8` lanes.";
    17 I16X4 "i16x4" 64 8 I16 "Four `i16` lanes.";
    18 I32X2 "i32x2" 64 8 I32 "Two `i32` lanes.";
    19 F32X2 "f32x2" 64 8 F32 "Two `f32` lanes.";
    20 I8X32 "i8x32" 256 32 I8 "Thirty-two `i8` lanes.";
    21 I16X16 "i16x16" 256 32 I16 "Sixteen `i16` lanes.";
    22 I32X8 "i32x8" 256 32 I32 "Eight `i32` lanes.";
    23 I64X4 "i64x4" 256 32 I64 "Four `i64` lanes.";
    24 F32X8 "f32x8" 256 32 F32 "Eight `f32` lanes.";
    25 F64X4 "f64x4" 256 32 F64 "Four `f64` lanes.";
    26 I8X64 "i8x64" 512 64 I8 "Sixty-four `i8` lanes.";
    27 I16X32 "i16x32" 512 64 I16 "Thirty-two `i16` lanes.";
    28 I32X16 "i32x16" 512 64 I32 "Sixteen `i32` lanes.";
    29 I64X8 "i64x8" 512 64 I64 "Eight `i64` lanes.";
    30 F32X16 "f32x16" 512 64 F32 "Sixteen `f32` lanes.";
    31 F64X8 "f64x8" 512 64 F64 "Eight `f64` lanes.";
    32 F128 "f128" 128 16 F128 "IEEE 754 binary128. Its arithmetic is done by routines of the system's.";
}

/// The number of the first aggregate. The gap below it leaves room for more value types.
const FIRST_AGGREGATE: u32 = 64;
/// As many as leave room for a stamp.
const MAX_AGGREGATES: usize = stamps::LIMIT as usize / 2;
/// The largest size of a type, in bytes.
pub const MAX_TYPE_SIZE: u64 = 1 << 62;
/// The largest alignment of a type, slot or symbol, in bytes.
pub const MAX_ALIGNMENT: u32 = 1 << 28;
/// How deeply aggregates may nest, so that a walk over one may recurse.
pub const MAX_TYPE_DEPTH: u32 = 1024;

impl Type {
    /// Every value type.
    pub fn value_types() -> impl Iterator<Item = Type> {
        (0..VALUE_TYPES.len() as u32).map(Type)
    }

    /// A number that stands for it, as in the C API. That of a value type is its position in [`Type::value_types`].
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// The type that [`Type::to_bits`] gave this number. A module refuses one that it does not have.
    #[inline]
    pub const fn from_bits(bits: u32) -> Type {
        Type(bits)
    }

    /// The value type that the text form spells so.
    pub fn from_name(name: &str) -> Option<Type> {
        Self::value_types().find(|ty| ty.facts().name == name)
    }

    /// The integer type of this width.
    pub fn int_with_bits(bits: u32) -> Option<Type> {
        [I8, I16, I32, I64, I128].into_iter().find(|ty| ty.bits() == bits)
    }

    /// The vector of this many lanes. There is one of 64, 128, 256 and 512 bits for each of `i8` to `i64`, `f32` and
    /// `f64`, if that makes at least two lanes.
    pub fn vector(lane: Type, count: u32) -> Option<Type> {
        Self::value_types().find(|ty| ty.is_vector() && ty.lane() == lane && ty.lanes() == count)
    }

    /// The vector of 128 bits with lanes of this type.
    pub fn vector_of(lane: Type) -> Option<Type> {
        Self::vector(lane, 128 / lane.is_value().then(|| lane.bits())?)
    }

    /// The type of a vector's width with other lanes: a vector, or `lane` itself if one fills that width.
    pub fn with_lanes_of(self, lane: Type) -> Type {
        debug_assert!(self.is_vector() && Self::vector_of(lane).is_some(), "{self} in lanes of {lane}");
        Self::vector(lane, self.bits() / lane.bits()).unwrap_or(lane)
    }

    /// The vector of the same size whose integer lanes are twice as wide.
    pub fn widened(self) -> Option<Type> {
        Self::vector(Self::int_with_bits(2 * self.lane().bits()).filter(|_| self.lane().is_int())?, self.lanes() / 2)
    }

    /// The vector of the same size whose integer lanes are half as wide.
    pub fn narrowed(self) -> Option<Type> {
        let lane = Self::int_with_bits(self.lane().bits() / 2).filter(|_| self.is_vector() && self.lane().is_int())?;
        Self::vector(lane, self.lanes() * 2)
    }

    /// The integer that has a bit for each lane of a vector: `i32`, or `i64` for 64 lanes.
    pub fn lane_bits(self) -> Type {
        if self.lanes() > I32.bits() { I64 } else { I32 }
    }

    /// How many pieces of 128 bits a value type takes: one, but for a wider vector.
    #[inline]
    pub fn cells(self) -> usize {
        self.bits().div_ceil(u128::BITS) as usize
    }

    #[inline]
    fn facts(self) -> &'static ValueType {
        &VALUE_TYPES[self.0 as usize]
    }

    /// Whether an SSA value can have this type.
    #[inline]
    pub fn is_value(self) -> bool {
        (self.0 as usize) < VALUE_TYPES.len()
    }

    /// Whether this is a struct, union or array.
    #[inline]
    pub fn is_aggregate(self) -> bool {
        self.0 >= FIRST_AGGREGATE
    }

    /// An aggregate's position in [`Types::iter`].
    #[inline]
    pub fn aggregate_index(self) -> Option<usize> {
        let unstamped = || self.0.checked_sub(FIRST_AGGREGATE).map(|index| index as usize);
        if stamps::is_stamped(self.0) { Some(stamps::index(self.0)) } else { unstamped() }
    }

    /// Its number in stored IR, which says nothing of its module.
    #[inline]
    pub fn number(self) -> u32 {
        self.aggregate_index().map_or(self.0, |index| FIRST_AGGREGATE + index as u32)
    }

    /// Whether this is one of `i8` to `i128`.
    #[inline]
    pub fn is_int(self) -> bool {
        (I8.0..=I128.0).contains(&self.0)
    }

    /// Whether this is `f32`, `f64`, `f80` or `f128`.
    #[inline]
    pub fn is_float(self) -> bool {
        (F32.0..=F80.0).contains(&self.0) || self == F128
    }

    /// Whether this is a vector.
    #[inline]
    pub fn is_vector(self) -> bool {
        (I8X16.0..=F64X8.0).contains(&self.0)
    }

    /// A value type's width in bits.
    #[inline]
    pub fn bits(self) -> u32 {
        self.facts().bits.into()
    }

    /// The bytes that a load or store of a value type touches: 10 for `f80`.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// A vector's lane type. Any other value type is its own.
    #[inline]
    pub fn lane(self) -> Type {
        self.facts().lane
    }

    /// A vector's number of lanes, and 1 for any other value type.
    #[inline]
    pub fn lanes(self) -> u32 {
        self.bits() / self.lane().bits()
    }

    /// The type of a comparison of two such values: `bool`, or for vectors, integer lanes of the same width.
    #[inline]
    pub fn comparison(self) -> Type {
        match self.lane() {
            _ if !self.is_vector() => BOOL,
            F32 => self.with_lanes_of(I32),
            F64 => self.with_lanes_of(I64),
            _ => self,
        }
    }

    /// All the bits of a value type of at most 128 bits, set.
    #[inline]
    pub fn mask(self) -> u128 {
        debug_assert_eq!(self.cells(), 1, "the bits of {self}");
        u128::MAX >> (128 - self.bits())
    }

    /// Reads the low bits as a signed number of this type's width.
    #[inline]
    pub fn sign_extend(self, bits: u128) -> i128 {
        let unused = 128 - self.bits();
        (bits << unused) as i128 >> unused
    }
}

/// By number, so that no order depends on what other modules there are.
impl Ord for Type {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.number(), self.0).cmp(&(other.number(), other.0))
    }
}

impl PartialOrd for Type {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_value() {
            f.write_str(self.facts().name)
        } else {
            match self.aggregate_index() {
                Some(index) => write!(f, "type{index}"),
                None => write!(f, "the number {}", self.0),
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A member of a struct or union.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// What the member holds.
    pub ty: Type,
    /// Its distance in bytes from the start.
    pub offset: u64,
}

/// What an aggregate is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Members at given offsets. They may overlap, so this describes unions too.
    Struct(Box<[Field]>),
    /// Elements of one type, side by side.
    Array {
        /// The type of each element.
        element: Type,
        /// How many there are.
        length: u64,
    },
}

/// A struct, union or array, with its layout.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// Its members.
    pub shape: Shape,
    /// Its size in bytes, padding included.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: u32,
    depth: u32,
}

/// The aggregates of one module. Equal descriptions give the same [`Type`], and a member's type precedes its owner's.
#[derive(Clone, Debug, Default)]
pub struct Types {
    aggregates: Vec<Aggregate>,
    stamps: Stamps,
    interned: HashMap<Aggregate, Type>,
    /// The module's target. It is here because a `va_list` depends on it.
    pub(crate) target: Option<TargetInfo>,
}

impl Types {
    /// Whether the type is a value type or one of these aggregates.
    #[inline]
    pub fn contains(&self, ty: Type) -> bool {
        ty.is_value() || self.aggregate(ty).is_some()
    }

    /// The description of an aggregate, or `None` for a value type.
    #[inline]
    pub fn aggregate(&self, ty: Type) -> Option<&Aggregate> {
        (stamps::is_stamped(ty.0) && self.stamps.accepts(ty.0)).then(|| &self.aggregates[stamps::index(ty.0)])
    }

    /// Every aggregate, in the order of creation.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Type, &Aggregate)> {
        self.aggregates.iter().enumerate().map(|(index, each)| (Type(self.stamps.get(index)), each))
    }

    /// The size in bytes, padding included.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or_else(|| ty.facts().size.into(), |aggregate| aggregate.size)
    }

    /// The alignment in bytes.
    #[inline]
    pub fn alignment(&self, ty: Type) -> u32 {
        self.aggregate(ty).map_or_else(|| ty.facts().size.into(), |aggregate| aggregate.alignment)
    }

    /// The field or element with this index, if the type has one.
    pub fn field(&self, ty: Type, index: usize) -> Option<Field> {
        match self.aggregate(ty)?.shape {
            Shape::Struct(ref fields) => fields.get(index).copied(),
            Shape::Array { element, length } => {
                ((index as u64) < length).then(|| Field { ty: element, offset: index as u64 * self.size(element) })
            }
        }
    }

    /// A struct laid out as C would.
    #[track_caller]
    pub fn struct_of(&mut self, members: impl IntoIterator<Item = Type>) -> Result<Type, BuildError> {
        self.lay_out("struct_of", members, |end| end)
    }

    /// A union laid out as C would.
    #[track_caller]
    pub fn union_of(&mut self, members: impl IntoIterator<Item = Type>) -> Result<Type, BuildError> {
        self.lay_out("union_of", members, |_| 0)
    }

    /// A struct or union with explicit offsets, size and alignment.
    #[track_caller]
    pub fn explicit_struct(
        &mut self,
        fields: impl IntoIterator<Item = Field>,
        size: u64,
        alignment: u32,
    ) -> Result<Type, BuildError> {
        let fields: Box<[Field]> = fields.into_iter().collect();
        let mut depth = 0;
        for (index, field) in fields.iter().enumerate() {
            depth = depth.max(self.depth("explicit_struct", field.ty)?);
            if field.offset.saturating_add(self.size(field.ty)) > size {
                let message = format!("field {index} ends past the size of {size} bytes");
                return Err(BuildError::new("explicit_struct", message));
            }
        }
        self.intern("explicit_struct", Aggregate { shape: Shape::Struct(fields), size, alignment, depth: depth + 1 })
    }

    /// An array of `length` elements.
    #[track_caller]
    pub fn array_of(&mut self, element: Type, length: u64) -> Result<Type, BuildError> {
        let depth = self.depth("array_of", element)? + 1;
        let (size, alignment) = (self.size(element).saturating_mul(length), self.alignment(element));
        self.intern("array_of", Aggregate { shape: Shape::Array { element, length }, size, alignment, depth })
    }

    /// A member that is a float of 16 bits, as C's `_Float16` is. No operation takes one: it is an aggregate of two bytes
    /// that conventions pass as they do a float. It is spelled as a struct of that size whose only member is `[0 x f32]`.
    pub fn half_float(&mut self) -> Type {
        let mark = self.array_of(F32, 0).map(|ty| Field { ty, offset: 0 });
        mark.and_then(|mark| self.explicit_struct([mark], 2, 2)).expect("a struct of two bytes is within every limit")
    }

    /// Whether a type is [`Types::half_float`].
    pub fn is_half_float(&self, ty: Type) -> bool {
        let Some(Aggregate { shape: Shape::Struct(fields), size: 2, .. }) = self.aggregate(ty) else { return false };
        let is_mark = |ty| self.aggregate(ty).is_some_and(|it| it.shape == Shape::Array { element: F32, length: 0 });
        matches!(**fields, [only] if is_mark(only.ty))
    }

    /// The members of an aggregate as a convention sees them. A scalar and a [`Types::half_float`] have none.
    #[inline]
    pub fn passed_shape(&self, ty: Type) -> Option<&Shape> {
        self.aggregate(ty).filter(|_| !self.is_half_float(ty)).map(|aggregate| &aggregate.shape)
    }

    /// The memory that `va_start` fills and `va_arg` reads: C's `va_list`. A module with no target takes the default one.
    pub fn va_list(&mut self) -> Type {
        let members: Vec<Type> = self.target.get_or_insert_default().va_list.iter().map(|member| member.ty()).collect();
        self.struct_of(members).expect("a struct of a few scalars is within every limit")
    }

    #[track_caller]
    fn lay_out(
        &mut self,
        operation: &'static str,
        members: impl IntoIterator<Item = Type>,
        earliest_offset: fn(u64) -> u64,
    ) -> Result<Type, BuildError> {
        let (mut fields, mut end, mut alignment, mut depth) = (Vec::new(), 0, 1, 0);
        for ty in members {
            depth = depth.max(self.depth(operation, ty)?);
            let offset = earliest_offset(end).next_multiple_of(self.alignment(ty).into());
            fields.push(Field { ty, offset });
            end = end.max(offset + self.size(ty)).min(MAX_TYPE_SIZE + 1);
            alignment = alignment.max(self.alignment(ty));
        }
        let size = end.next_multiple_of(alignment.into());
        self.intern(operation, Aggregate { shape: Shape::Struct(fields.into()), size, alignment, depth: depth + 1 })
    }

    #[track_caller]
    fn depth(&self, operation: &'static str, ty: Type) -> Result<u32, BuildError> {
        match self.check(ty) {
            Ok(()) => Ok(self.aggregate(ty).map_or(0, |aggregate| aggregate.depth)),
            Err(message) => Err(BuildError::new(operation, message)),
        }
    }

    pub(crate) fn check(&self, ty: Type) -> Result<(), String> {
        if self.contains(ty) { Ok(()) } else { Err(format!("{ty} is not a type of this module")) }
    }

    #[track_caller]
    fn intern(&mut self, operation: &'static str, aggregate: Aggregate) -> Result<Type, BuildError> {
        if let Err(message) = check_limits(&aggregate) {
            return Err(BuildError::new(operation, message));
        }
        if self.aggregates.len() == MAX_AGGREGATES {
            return Err(BuildError::new(operation, format!("the module has the limit of {MAX_AGGREGATES} aggregates")));
        }
        static COUNTERS: Counters = Counters::new();
        let Self { aggregates, stamps, interned, .. } = self;
        Ok(*interned.entry(aggregate).or_insert_with_key(|aggregate| {
            aggregates.push(aggregate.clone());
            Type(stamps.add(&COUNTERS))
        }))
    }
}

fn check_limits(aggregate: &Aggregate) -> Result<(), String> {
    if aggregate.size > MAX_TYPE_SIZE {
        return Err(format!("the type is larger than the limit of {MAX_TYPE_SIZE} bytes"));
    }
    if aggregate.depth > MAX_TYPE_DEPTH {
        return Err(format!("the type nests deeper than the limit of {MAX_TYPE_DEPTH}"));
    }
    check_alignment(aggregate.alignment)
}

pub(crate) fn check_alignment(alignment: u32) -> Result<(), String> {
    if alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT {
        return Ok(());
    }
    Err(format!("expected an alignment that is a power of two up to {MAX_ALIGNMENT}, found {alignment}"))
}
