//! Arithmetic, comparisons and conversions.

use crate::arguments::flag_set;
use crate::builder::build;
use crate::*;
use luffer::{FloatCondition, FloatFreedom};

/// `x + y`, of integers or floats.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_add", |this, b| this.give(b.add(this.value(x)?, this.value(y)?)))
}

/// `x - y`, of integers or floats.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sub(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_sub", |this, b| this.give(b.sub(this.value(x)?, this.value(y)?)))
}

/// `x * y`, of integers or floats.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_mul", |this, b| this.give(b.mul(this.value(x)?, this.value(y)?)))
}

/// `x / y`, of signed integers or floats. Integers trap on zero and on `MIN / -1`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_div(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_div", |this, b| this.give(b.div(this.value(x)?, this.value(y)?)))
}

/// `x / y`, of unsigned integers. Traps on zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_div_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_div_unsigned", |this, b| this.give(b.div_unsigned(this.value(x)?, this.value(y)?)))
}

/// `x % y`, of signed integers, with the sign of `x`. Traps where `luffer_div` does.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_rem(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_rem", |this, b| this.give(b.rem(this.value(x)?, this.value(y)?)))
}

/// `x % y`, of unsigned integers. Traps on zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_rem_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_rem_unsigned", |this, b| this.give(b.rem_unsigned(this.value(x)?, this.value(y)?)))
}

/// The high half of the signed product.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_high(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_mul_high", |this, b| this.give(b.mul_high(this.value(x)?, this.value(y)?)))
}

/// The high half of the unsigned product.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_high_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_mul_high_unsigned", |this, b| this.give(b.mul_high_unsigned(this.value(x)?, this.value(y)?)))
}

/// `x & y`, of integers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_and(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_and", |this, b| this.give(b.and(this.value(x)?, this.value(y)?)))
}

/// `x | y`, of integers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_or(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_or", |this, b| this.give(b.or(this.value(x)?, this.value(y)?)))
}

/// `x ^ y`, of integers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_xor(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_xor", |this, b| this.give(b.xor(this.value(x)?, this.value(y)?)))
}

/// The float `x` with the sign of `y`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_copy_sign(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_copy_sign", |this, b| this.give(b.copy_sign(this.value(x)?, this.value(y)?)))
}

/// `x << count`. In all shifts and rotations the count is any integer, taken modulo the width.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_shift_left(b: *mut LufferBuilder, x: LufferValue, count: LufferValue) -> LufferValue {
    build(b, "luffer_shift_left", |this, b| this.give(b.shift_left(this.value(x)?, this.value(count)?)))
}

/// `x >> count`, filling with the sign.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_shift_right(b: *mut LufferBuilder, x: LufferValue, count: LufferValue) -> LufferValue {
    build(b, "luffer_shift_right", |this, b| this.give(b.shift_right(this.value(x)?, this.value(count)?)))
}

/// `x >> count`, filling with zeros.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_shift_right_unsigned(
    b: *mut LufferBuilder,
    x: LufferValue,
    count: LufferValue,
) -> LufferValue {
    build(b, "luffer_shift_right_unsigned", |this, b| {
        this.give(b.shift_right_unsigned(this.value(x)?, this.value(count)?))
    })
}

/// Rotates left.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_rotate_left(b: *mut LufferBuilder, x: LufferValue, count: LufferValue) -> LufferValue {
    build(b, "luffer_rotate_left", |this, b| this.give(b.rotate_left(this.value(x)?, this.value(count)?)))
}

/// Rotates right.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_rotate_right(b: *mut LufferBuilder, x: LufferValue, count: LufferValue) -> LufferValue {
    build(b, "luffer_rotate_right", |this, b| this.give(b.rotate_right(this.value(x)?, this.value(count)?)))
}

/// The lesser of two signed integers or floats. A NaN if either is one, and -0 is less than +0.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_min(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_min", |this, b| this.give(b.min(this.value(x)?, this.value(y)?)))
}

/// The greater of two signed integers or floats. A NaN if either is one, and +0 is greater than -0.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_max(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_max", |this, b| this.give(b.max(this.value(x)?, this.value(y)?)))
}

/// The lesser of two unsigned integers.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_min_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_min_unsigned", |this, b| this.give(b.min_unsigned(this.value(x)?, this.value(y)?)))
}

/// The greater of two unsigned integers.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_max_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_max_unsigned", |this, b| this.give(b.max_unsigned(this.value(x)?, this.value(y)?)))
}

/// `-x`, of an integer or float.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_neg(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_neg", |this, b| this.give(b.neg(this.value(x)?)))
}

/// Every bit of an integer or boolean, inverted.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_not(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_not", |this, b| this.give(b.not(this.value(x)?)))
}

/// The zeros above the highest one; the width for zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_leading_zeros(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_leading_zeros", |this, b| this.give(b.leading_zeros(this.value(x)?)))
}

/// The zeros below the lowest one; the width for zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_trailing_zeros(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_trailing_zeros", |this, b| this.give(b.trailing_zeros(this.value(x)?)))
}

/// The number of ones.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_count_ones(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_count_ones", |this, b| this.give(b.count_ones(this.value(x)?)))
}

/// The bytes in reverse order.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_byte_swap(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_byte_swap", |this, b| this.give(b.byte_swap(this.value(x)?)))
}

/// A float or a signed integer without its sign. The least integer stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_abs(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_abs", |this, b| this.give(b.abs(this.value(x)?)))
}

/// The square root of an `f32` or `f64`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sqrt(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_sqrt", |this, b| this.give(b.sqrt(this.value(x)?)))
}

/// As `luffer_min` of floats, but if one is a NaN it gives the other, as C's `fmin` does.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_min_number(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_min_number", |this, b| this.give(b.min_number(this.value(x)?, this.value(y)?)))
}

/// As `luffer_max` of floats, but if one is a NaN it gives the other.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_max_number(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_max_number", |this, b| this.give(b.max_number(this.value(x)?, this.value(y)?)))
}

/// `x + y`, limited to the signed range.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_saturating(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_add_saturating", |this, b| this.give(b.add_saturating(this.value(x)?, this.value(y)?)))
}

/// `x + y`, limited to the unsigned range.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_saturating_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_add_saturating_unsigned", |this, b| {
        this.give(b.add_saturating_unsigned(this.value(x)?, this.value(y)?))
    })
}

/// `x - y`, limited to the signed range.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sub_saturating(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_sub_saturating", |this, b| this.give(b.sub_saturating(this.value(x)?, this.value(y)?)))
}

/// `x - y`, limited to the unsigned range.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sub_saturating_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_sub_saturating_unsigned", |this, b| {
        this.give(b.sub_saturating_unsigned(this.value(x)?, this.value(y)?))
    })
}

/// The mean of two unsigned integers, rounded up.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_average_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_average_unsigned", |this, b| this.give(b.average_unsigned(this.value(x)?, this.value(y)?)))
}

/// An `f32` or `f64`, rounded down to a whole number.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_floor(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_floor", |this, b| this.give(b.floor(this.value(x)?)))
}

/// An `f32` or `f64`, rounded up to a whole number.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_ceil(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_ceil", |this, b| this.give(b.ceil(this.value(x)?)))
}

/// An `f32` or `f64` without its fraction.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_trunc(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_trunc", |this, b| this.give(b.trunc(this.value(x)?)))
}

/// An `f32` or `f64`, rounded to the nearest whole number, and a tie to the even one.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_round_to_even(b: *mut LufferBuilder, x: LufferValue) -> LufferValue {
    build(b, "luffer_round_to_even", |this, b| this.give(b.round_to_even(this.value(x)?)))
}

/// `x * y + z`, of `f32` or `f64`, rounded once. It is slow on a processor that has no such instruction.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_add(b: *mut LufferBuilder, x: LufferValue, y: LufferValue, z: LufferValue) -> LufferValue {
    build(b, "luffer_mul_add", |this, b| this.give(b.mul_add(this.value(x)?, this.value(y)?, this.value(z)?)))
}

/// Lets the float arithmetic that follows be rearranged: `LUFFER_REORDER`, `LUFFER_FUSE`, both, or zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_set_float_freedom(b: *mut LufferBuilder, freedom: u32) {
    build(b, "luffer_set_float_freedom", |_, b| {
        let has = flag_set(freedom, LUFFER_REORDER | LUFFER_FUSE)?;
        b.set_float_freedom(FloatFreedom { reorder: has(LUFFER_REORDER), fuse: has(LUFFER_FUSE) });
        Ok(())
    })
}

/// The wrapped sum, and whether it overflowed as signed.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_overflow(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferPair {
    build(b, "luffer_add_overflow", |this, b| this.give_pair(b.add_overflow(this.value(x)?, this.value(y)?)))
}

/// The wrapped sum, and whether it overflowed as unsigned.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_overflow_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferPair {
    build(b, "luffer_add_overflow_unsigned", |this, b| {
        this.give_pair(b.add_overflow_unsigned(this.value(x)?, this.value(y)?))
    })
}

/// The wrapped difference, and whether it overflowed as signed.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sub_overflow(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferPair {
    build(b, "luffer_sub_overflow", |this, b| this.give_pair(b.sub_overflow(this.value(x)?, this.value(y)?)))
}

/// The wrapped difference, and whether it overflowed as unsigned.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sub_overflow_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferPair {
    build(b, "luffer_sub_overflow_unsigned", |this, b| {
        this.give_pair(b.sub_overflow_unsigned(this.value(x)?, this.value(y)?))
    })
}

/// The wrapped product, and whether it overflowed as signed.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_overflow(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferPair {
    build(b, "luffer_mul_overflow", |this, b| this.give_pair(b.mul_overflow(this.value(x)?, this.value(y)?)))
}

/// The wrapped product, and whether it overflowed as unsigned.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mul_overflow_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferPair {
    build(b, "luffer_mul_overflow_unsigned", |this, b| {
        this.give_pair(b.mul_overflow_unsigned(this.value(x)?, this.value(y)?))
    })
}

/// `x == y`, of any type. False if either is a NaN.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_eq(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_eq", |this, b| this.give(b.eq(this.value(x)?, this.value(y)?)))
}

/// `x != y`, of any type. True if either is a NaN.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_ne(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_ne", |this, b| this.give(b.ne(this.value(x)?, this.value(y)?)))
}

/// `x < y`, of signed integers, floats, pointers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lt(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_lt", |this, b| this.give(b.lt(this.value(x)?, this.value(y)?)))
}

/// `x <= y`, of signed integers, floats, pointers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_le(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_le", |this, b| this.give(b.le(this.value(x)?, this.value(y)?)))
}

/// `x > y`, of signed integers, floats, pointers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_gt(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_gt", |this, b| this.give(b.gt(this.value(x)?, this.value(y)?)))
}

/// `x >= y`, of signed integers, floats, pointers or booleans.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_ge(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_ge", |this, b| this.give(b.ge(this.value(x)?, this.value(y)?)))
}

/// `x < y`, of unsigned integers.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lt_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_lt_unsigned", |this, b| this.give(b.lt_unsigned(this.value(x)?, this.value(y)?)))
}

/// `x <= y`, of unsigned integers.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_le_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_le_unsigned", |this, b| this.give(b.le_unsigned(this.value(x)?, this.value(y)?)))
}

/// `x > y`, of unsigned integers.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_gt_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_gt_unsigned", |this, b| this.give(b.gt_unsigned(this.value(x)?, this.value(y)?)))
}

/// `x >= y`, of unsigned integers.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_ge_unsigned(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_ge_unsigned", |this, b| this.give(b.ge_unsigned(this.value(x)?, this.value(y)?)))
}

/// Whether either of two floats is a NaN.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_unordered(b: *mut LufferBuilder, x: LufferValue, y: LufferValue) -> LufferValue {
    build(b, "luffer_unordered", |this, b| {
        this.give(b.compare_float(FloatCondition::Unordered, this.value(x)?, this.value(y)?))
    })
}

/// `if condition { x } else { y }`, where both are already computed. A mask chooses each lane of two vectors.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_select(
    b: *mut LufferBuilder,
    condition: LufferValue,
    x: LufferValue,
    y: LufferValue,
) -> LufferValue {
    build(b, "luffer_select", |this, b| this.give(b.select(this.value(condition)?, this.value(x)?, this.value(y)?)))
}

/// Converts between integers, floats and pointers, with integers signed, as Rust's `as` does: a float that is out of
/// range saturates and a NaN gives zero. A `bool` becomes 0 or 1, and anything but zero becomes true. Between vectors
/// whose lanes differ, it converts the low lanes that both have, and leaves the rest zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_convert(b: *mut LufferBuilder, value: LufferValue, to: LufferType) -> LufferValue {
    build(b, "luffer_convert", |this, b| this.give(b.convert(this.value(value)?, this.ty(to)?)))
}

/// As `luffer_convert`, with integers unsigned.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_convert_unsigned(b: *mut LufferBuilder, value: LufferValue, to: LufferType) -> LufferValue {
    build(b, "luffer_convert_unsigned", |this, b| this.give(b.convert_unsigned(this.value(value)?, this.ty(to)?)))
}

/// Drops a float's fraction, for an `i32` or `i64`. A NaN or a float that does not fit gives the least integer, which is
/// quicker than to saturate.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_convert_or_minimum(b: *mut LufferBuilder, value: LufferValue, to: LufferType) -> LufferValue {
    build(b, "luffer_convert_or_minimum", |this, b| this.give(b.convert_or_minimum(this.value(value)?, this.ty(to)?)))
}

/// The same bits as another integer, float or vector type of the same width.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_bitcast(b: *mut LufferBuilder, value: LufferValue, to: LufferType) -> LufferValue {
    build(b, "luffer_bitcast", |this, b| this.give(b.bitcast(this.value(value)?, this.ty(to)?)))
}
