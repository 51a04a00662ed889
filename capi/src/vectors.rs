//! What only vectors do. A mask is what a comparison of two vectors gives; a lane of it is on if its top bit is set.

use crate::arguments::{choice, operation_flags};
use crate::builder::build;
use crate::*;
use luffer::Opcode;

/// The steps of `luffer_reduce`, by their numbers in the header, for integers and for floats.
const STEPS: &[[Opcode; 2]] = &[
    [Opcode::Add, Opcode::FloatAdd],
    [Opcode::Mul, Opcode::FloatMul],
    [Opcode::And; 2],
    [Opcode::Or; 2],
    [Opcode::Xor; 2],
    [Opcode::SignedMin, Opcode::FloatMin],
    [Opcode::SignedMax, Opcode::FloatMax],
    [Opcode::UnsignedMin; 2],
    [Opcode::UnsignedMax; 2],
    [Opcode::FloatMinNumber; 2],
    [Opcode::FloatMaxNumber; 2],
];

/// The constant vector whose lanes have these bits.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_vector(b: *mut LufferBuilder, ty: LufferType, lanes: LufferLanes) -> LufferValue {
    build(b, "luffer_vector", |this, b| this.give(b.vector(this.ty(ty)?, lanes.get()?)))
}

/// The vector of this type with `value` in every lane.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_splat_to(b: *mut LufferBuilder, value: LufferValue, ty: LufferType) -> LufferValue {
    build(b, "luffer_splat_to", |this, b| this.give(b.splat_to(this.value(value)?, this.ty(ty)?)))
}

/// The vector of 128 bits with `value` in every lane.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_splat(b: *mut LufferBuilder, value: LufferValue) -> LufferValue {
    build(b, "luffer_splat", |this, b| this.give(b.splat(this.value(value)?)))
}

/// An integer whose bit `i` is the top bit of lane `i`, as of a mask. It is an `i32`, or for 64 lanes an `i64`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lane_bits(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_lane_bits", |this, b| this.give(b.lane_bits(this.value(vector)?)))
}

/// One lane of a vector.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_extract_lane(b: *mut LufferBuilder, vector: LufferValue, lane: u8) -> LufferValue {
    build(b, "luffer_extract_lane", |this, b| this.give(b.extract_lane(this.value(vector)?, lane)))
}

/// A vector with one lane replaced.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_insert_lane(
    b: *mut LufferBuilder,
    vector: LufferValue,
    lane: u8,
    value: LufferValue,
) -> LufferValue {
    build(b, "luffer_insert_lane", |this, b| this.give(b.insert_lane(this.value(vector)?, lane, this.value(value)?)))
}

/// The vector whose lanes are chosen by index from those of `x` followed by those of `y`. It has as many lanes as there
/// are indices.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_shuffle(
    b: *mut LufferBuilder,
    x: LufferValue,
    y: LufferValue,
    lanes: LufferBytes,
) -> LufferValue {
    build(b, "luffer_shuffle", |this, b| this.give(b.shuffle(this.value(x)?, this.value(y)?, lanes.get()?)))
}

/// The mask of this type whose lane `i` is all ones if bit `i` of the integer is set.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lane_mask(b: *mut LufferBuilder, bits: LufferValue, ty: LufferType) -> LufferValue {
    build(b, "luffer_lane_mask", |this, b| this.give(b.lane_mask(this.value(bits)?, this.ty(ty)?)))
}

/// The lanes of `vector` that are on in `mask`, side by side from the first, and then zeros.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_compress(b: *mut LufferBuilder, mask: LufferValue, vector: LufferValue) -> LufferValue {
    build(b, "luffer_compress", |this, b| this.give(b.compress(this.value(mask)?, this.value(vector)?)))
}

/// Whether any lane of an integer vector is not zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_any(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_any", |this, b| this.give(b.any(this.value(vector)?)))
}

/// Whether no lane of an integer vector is zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_all(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_all", |this, b| this.give(b.all(this.value(vector)?)))
}

/// The vector whose lane `i` is lane `indices[i]` of `table`, or zero if there is no such lane. The indices
/// are unsigned, and have the type of a mask.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_swizzle(b: *mut LufferBuilder, table: LufferValue, indices: LufferValue) -> LufferValue {
    build(b, "luffer_swizzle", |this, b| this.give(b.swizzle(this.value(table)?, this.value(indices)?)))
}

/// The signed lanes of `x` and then of `y`, each limited to a signed integer of half the width.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_narrow(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_narrow", |this, b| this.give(b.narrow(this.value(x)?, this.value(y)?)))
}

/// The signed lanes of `x` and then of `y`, each limited to an unsigned integer of half the width.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_narrow_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_narrow_unsigned", |this, b| this.give(b.narrow_unsigned(this.value(x)?, this.value(y)?)))
}

/// The whole products of the signed lanes 0, 2, 4 and so on, in lanes twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_even(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_mul_even", |this, b| this.give(b.mul_even(this.value(x)?, this.value(y)?)))
}

/// As `luffer_mul_even`, of unsigned lanes.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_even_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_mul_even_unsigned", |this, b| this.give(b.mul_even_unsigned(this.value(x)?, this.value(y)?)))
}

/// The whole products of signed lanes, with each two neighbours added up, in lanes twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_dot(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_dot", |this, b| this.give(b.dot(this.value(x)?, this.value(y)?)))
}

/// The sum of each two neighbouring signed lanes, in lanes twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_pairs(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_add_pairs", |this, b| this.give(b.add_pairs(this.value(vector)?)))
}

/// As `luffer_add_pairs`, of unsigned lanes.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_pairs_unsigned(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_add_pairs_unsigned", |this, b| this.give(b.add_pairs_unsigned(this.value(vector)?)))
}

/// How far apart the unsigned `i8` lanes are, with each eight neighbours added up, in lanes of `i64`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sum_of_distances(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_sum_of_distances", |this, b| this.give(b.sum_of_distances(this.value(x)?, this.value(y)?)))
}

/// The lower half of the signed lanes, each twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_widen_low(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_widen_low", |this, b| this.give(b.widen_low(this.value(vector)?)))
}

/// The upper half of the signed lanes, each twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_widen_high(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_widen_high", |this, b| this.give(b.widen_high(this.value(vector)?)))
}

/// The lower half of the unsigned lanes, each twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_widen_low_unsigned(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_widen_low_unsigned", |this, b| this.give(b.widen_low_unsigned(this.value(vector)?)))
}

/// The upper half of the unsigned lanes, each twice as wide.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_widen_high_unsigned(b: *mut LufferBuilder, vector: LufferValue) -> LufferValue {
    build(b, "luffer_widen_high_unsigned", |this, b| this.give(b.widen_high_unsigned(this.value(vector)?)))
}

/// Combines all the lanes by a step such as `LUFFER_REDUCE_ADD`: the lower half with the upper, until one lane is left.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_reduce(b: *mut LufferBuilder, step: u32, vector: LufferValue) -> LufferValue {
    build(b, "luffer_reduce", |this, b| {
        let ([of_integers, of_floats], vector) = (choice(STEPS, step, "step")?, this.value(vector)?);
        this.give(b.reduce(if b.type_of(vector).lane().is_float() { of_floats } else { of_integers }, vector))
    })
}

/// Reads the lanes of a `ty` that are on in `mask`. The others are zero, and touch no memory. The flags may be
/// `LUFFER_MAY_TRAP`, here and in the next two.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_load_masked(
    b: *mut LufferBuilder,
    ty: LufferType,
    address: LufferValue,
    mask: LufferValue,
    flags: u32,
) -> LufferValue {
    build(b, "luffer_load_masked", |this, b| {
        this.give(b.load_masked(this.ty(ty)?, this.value(address)?, this.value(mask)?, operation_flags(flags)?))
    })
}

/// Writes the lanes of `vector` that are on in `mask`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_store_masked(
    b: *mut LufferBuilder,
    address: LufferValue,
    vector: LufferValue,
    mask: LufferValue,
    flags: u32,
) {
    build(b, "luffer_store_masked", |this, b| {
        b.store_masked(this.value(address)?, this.value(vector)?, this.value(mask)?, operation_flags(flags)?);
        Ok(())
    })
}

/// Reads each lane `i` of a `ty` that is on in `mask` at `base + indices[i] * scale`. The others are zero. The lanes and
/// the signed indices have 32 or 64 bits, and the scale is 1, 2, 4 or 8.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_gather(
    b: *mut LufferBuilder,
    ty: LufferType,
    base: LufferValue,
    indices: LufferValue,
    scale: u8,
    mask: LufferValue,
    flags: u32,
) -> LufferValue {
    build(b, "luffer_gather", |this, b| {
        this.give(b.gather(
            this.ty(ty)?,
            this.value(base)?,
            this.value(indices)?,
            scale,
            this.value(mask)?,
            operation_flags(flags)?,
        ))
    })
}
