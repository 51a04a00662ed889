//! What only vectors do: making them, moving and combining their lanes, and accesses under a mask.

use super::state::{Outcome, State, value_type};
use super::{Builder, Value};
use crate::family::Reduction;
use crate::{BOOL, Bits, Family, Flags, I64, InstData, Opcode, Type};

/// Methods that are one operation, whose result has a type that follows from the first operand's.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($first:ident $(, $second:ident)?) = $opcode:ident -> $result:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, $first: Value $(, $second: Value)?) -> Value {
            self.on_vector(stringify!($name), Opcode::$opcode, &[$first $(, $second)?], $result)
        }
    )*};
}

macro_rules! widenings {
    ($($(#[$doc:meta])* $name:ident = $opcode:ident, $is_high:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, vector: Value) -> Value {
            self.run(stringify!($name), |state| state.widen(Opcode::$opcode, vector, $is_high))
        }
    )*};
}

/// Vectors. Arithmetic, comparisons and conversions work on them lane by lane.
///
/// A *mask* for a vector is what a comparison of two such gives: integer lanes of the same width. A lane of a mask is
/// on if its top bit is set. [`Builder::select`] takes one, and [`Builder::convert`] makes its lanes wider or narrower.
impl Builder {
    /// The constant vector whose lanes have these bits.
    #[track_caller]
    pub fn vector(&self, ty: Type, lanes: &[u64]) -> Value {
        self.run("vector", |state| {
            if vector_type(ty)?.lanes() as usize != lanes.len() {
                return Err(format!("expected {} lanes for {ty}, found {}", ty.lanes(), lanes.len()));
            }
            let bits = Bits::from_lanes(ty, lanes.iter().map(|&lane| lane.into()));
            let raw = state.function_mut().vector_constant(ty, &bits);
            Ok(state.wrap(raw))
        })
    }

    /// The bits of a value of any width that is known to be a numeric constant.
    #[track_caller]
    pub fn vector_bits(&self, value: Value) -> Option<Bits> {
        self.run("vector_bits", |state| Ok(state.function().vector_bits(state.value(value)?)))
    }

    /// The vector of 128 bits with `value` in every lane.
    #[track_caller]
    pub fn splat(&self, value: Value) -> Value {
        self.run("splat", |state| {
            let lane = state.type_of(value)?;
            let ty = Type::vector_of(lane).ok_or_else(|| format!("no vector has lanes of {lane}"))?;
            state.unary(Opcode::Splat, value, ty)
        })
    }

    /// The vector of this type with `value` in every lane.
    #[track_caller]
    pub fn splat_to(&self, value: Value, ty: Type) -> Value {
        self.run("splat_to", |state| state.unary(Opcode::Splat, value, value_type(ty)?))
    }

    /// The mask of this type whose lane `i` is all ones if bit `i` is set. `bits` is an integer, or a `bool`.
    #[track_caller]
    pub fn lane_mask(&self, bits: Value, ty: Type) -> Value {
        self.run("lane_mask", |state| {
            let bits = state.resize(bits, vector_type(ty)?.lane_bits(), false)?;
            state.unary(Opcode::LaneMask, bits, ty)
        })
    }

    /// One lane of a vector.
    #[track_caller]
    pub fn extract_lane(&self, vector: Value, lane: u8) -> Value {
        self.run("extract_lane", |state| {
            let data = InstData::new(Opcode::ExtractLane, &[state.value(vector)?]).with_detail(lane.into());
            state.emit_value(data, state.type_of(vector)?.lane())
        })
    }

    /// A vector with one lane replaced.
    #[track_caller]
    pub fn insert_lane(&self, vector: Value, lane: u8, value: Value) -> Value {
        self.run("insert_lane", |state| {
            let data = InstData::new(Opcode::InsertLane, &state.values(&[vector, value])?).with_detail(lane.into());
            state.emit_value(data, state.type_of(vector)?)
        })
    }

    /// The vector whose lanes are chosen by index from those of `a` followed by those of `b`. It has as many lanes as
    /// there are indices, so this also joins two vectors, or takes a part of one.
    #[track_caller]
    pub fn shuffle(&self, a: Value, b: Value, lanes: &[u8]) -> Value {
        self.run("shuffle", |state| state.shuffle(a, b, lanes))
    }

    /// The lanes of `vector` that are on in `mask`, side by side from the first, and then zeros.
    #[track_caller]
    pub fn compress(&self, mask: Value, vector: Value) -> Value {
        self.run("compress", |state| {
            state.emit_value(InstData::new(Opcode::Compress, &state.values(&[mask, vector])?), state.type_of(vector)?)
        })
    }

    /// Combines all the lanes by `step`: a sum, a product, `and`, `or`, `xor`, or any minimum or maximum, such as
    /// [`Opcode::Add`] or [`Opcode::FloatMin`]. The lower half is combined with the upper, until one lane is left.
    #[track_caller]
    pub fn reduce(&self, step: Opcode, vector: Value) -> Value {
        let takes_step =
            |opcode: &&Opcode| matches!(opcode.family(), Family::Reduction(it) if Reduction::step(it) == step);
        self.run("reduce", |state| {
            let opcode = Opcode::ALL.iter().find(takes_step);
            let opcode = opcode.ok_or_else(|| format!("lanes cannot be combined by `{}`", step.name()))?;
            state.unary(*opcode, vector, state.type_of(vector)?.lane())
        })
    }

    operations! {
        /// An integer whose bit `i` is the top bit of lane `i`, as of a mask. It is an `i32`, or for 64 lanes an `i64`.
        lane_bits(vector) = LaneBits -> |ty| Some(ty.lane_bits());
        /// Whether any lane of an integer vector is not zero.
        any(vector) = AnyLane -> |_| Some(BOOL);
        /// Whether no lane of an integer vector is zero.
        all(vector) = AllLanes -> |_| Some(BOOL);
        /// The vector whose lane `i` is lane `indices[i]` of `table`, or zero if there is no such lane. The indices
        /// are unsigned, and have the type of a mask.
        swizzle(table, indices) = Swizzle -> Some;
        /// The signed lanes of `a` and then of `b`, each limited to a signed integer of half the width.
        narrow(a, b) = SignedNarrow -> Type::narrowed;
        /// The signed lanes of `a` and then of `b`, each limited to an unsigned integer of half the width.
        narrow_unsigned(a, b) = UnsignedNarrow -> Type::narrowed;
        /// The whole products of the signed lanes 0, 2, 4 and so on, in lanes twice as wide.
        mul_even(a, b) = SignedMulEven -> Type::widened;
        /// As [`Builder::mul_even`], of unsigned lanes.
        mul_even_unsigned(a, b) = UnsignedMulEven -> Type::widened;
        /// The whole products of signed lanes, with each two neighbours added up, in lanes twice as wide.
        dot(a, b) = SignedDot -> Type::widened;
        /// The sum of each two neighbouring signed lanes, in lanes twice as wide.
        add_pairs(vector) = SignedAddPairs -> Type::widened;
        /// As [`Builder::add_pairs`], of unsigned lanes.
        add_pairs_unsigned(vector) = UnsignedAddPairs -> Type::widened;
        /// How far apart the unsigned `i8` lanes are, with each eight neighbours added up, in lanes of `i64`.
        sum_of_distances(a, b) = SumOfDistances -> |ty| Type::vector(I64, ty.lanes() / 8);
    }

    widenings! {
        /// The lower half of the signed lanes, each twice as wide.
        widen_low = SignExtend, false;
        /// The upper half of the signed lanes, each twice as wide.
        widen_high = SignExtend, true;
        /// The lower half of the unsigned lanes, each twice as wide.
        widen_low_unsigned = ZeroExtend, false;
        /// The upper half of the unsigned lanes, each twice as wide.
        widen_high_unsigned = ZeroExtend, true;
    }

    #[track_caller]
    fn on_vector(
        &self,
        name: &'static str,
        opcode: Opcode,
        operands: &[Value],
        result: fn(Type) -> Option<Type>,
    ) -> Value {
        self.run(name, |state| {
            let from = vector_type(state.type_of(operands[0])?)?;
            let to = result(from).ok_or_else(|| format!("no vector has the result for {from}"))?;
            state.emit_value(InstData::new(opcode, &state.values(operands)?), to)
        })
    }
}

/// Accesses under a mask. A lane that is off touches no memory. The flags may be [`Flags::MAY_TRAP`].
impl Builder {
    /// Reads the lanes of a `ty` that are on in `mask`. The others are zero.
    #[track_caller]
    pub fn load_masked(&self, ty: Type, address: Value, mask: Value, flags: Flags) -> Value {
        self.run("load_masked", |state| {
            let data = InstData::new(Opcode::MaskedLoad, &state.values(&[address, mask])?);
            state.emit_value(data.with_flags(flags), value_type(ty)?)
        })
    }

    /// Writes the lanes of `vector` that are on in `mask`.
    #[track_caller]
    pub fn store_masked(&self, address: Value, vector: Value, mask: Value, flags: Flags) {
        self.run("store_masked", |state| {
            let data = InstData::new(Opcode::MaskedStore, &state.values(&[address, vector, mask])?);
            state.emit(data.with_flags(flags), &[]).map(drop)
        });
    }

    /// Reads each lane `i` of a `ty` that is on in `mask` at `base + indices[i] * scale`. The others are zero. The lanes
    /// and the signed indices have 32 or 64 bits, and the scale is 1, 2, 4 or 8.
    #[track_caller]
    pub fn gather(&self, ty: Type, base: Value, indices: Value, scale: u8, mask: Value, flags: Flags) -> Value {
        self.run("gather", |state| {
            let data = InstData::new(Opcode::Gather, &state.values(&[base, indices, mask])?);
            state.emit_value(data.with_detail(scale.into()).with_flags(flags), value_type(ty)?)
        })
    }
}

impl State {
    fn shuffle(&mut self, a: Value, b: Value, lanes: &[u8]) -> Outcome<Value> {
        let (ty, b) = (vector_type(self.type_of(a)?)?, self.value(b)?);
        let is_in_range = lanes.iter().all(|&lane| u32::from(lane) < 2 * ty.lanes());
        match self.function_mut().shuffle(a.raw, b, lanes).filter(|_| is_in_range) {
            Some((data, result)) => self.emit_value(data, result),
            None => Err(format!("expected vectors and an index for each lane, found {ty} and {lanes:?}")),
        }
    }

    fn widen(&mut self, extension: Opcode, mut vector: Value, is_high: bool) -> Outcome<Value> {
        let from = vector_type(self.type_of(vector)?)?;
        let to = from.widened().ok_or_else(|| format!("no vector has the result for {from}"))?;
        if is_high {
            let upper: Vec<u8> = (0..from.lanes()).map(|lane| (lane | to.lanes()) as u8).collect();
            vector = self.shuffle(vector, vector, &upper)?;
        }
        self.unary(extension, vector, to)
    }
}

fn vector_type(ty: Type) -> Outcome<Type> {
    if ty.is_vector() { Ok(ty) } else { Err(format!("expected a vector, found {ty}")) }
}
