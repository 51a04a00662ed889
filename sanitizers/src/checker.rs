//! The checks of undefined behaviour, written through the builder. Each does nothing unless it is on.

use crate::report::Field;
use crate::{Options, Sanitizers, Site};
use luffer_ir::builder::{Builder, Value};
use luffer_ir::{BOOL, Condition, FloatCondition, I8, I64, Opcode, Type};

/// Writes the checks for one place in the source.
#[derive(Clone, Copy)]
pub struct Checker<'a> {
    /// Where they go.
    pub b: &'a Builder,
    /// What a failed one does.
    pub options: &'a Options,
    /// Those that are on in this function.
    pub enabled: Sanitizers,
    /// Those of them that trap, with no report.
    pub trapping: Sanitizers,
    /// The place that reports give.
    pub site: Site<'a>,
}

/// An integer or a float, with what a report says of its type.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    /// The value.
    pub value: Value,
    /// Its type's name in the source.
    pub name: &'a str,
    /// Whether an integer has a sign.
    pub is_signed: bool,
}

/// What is done through a pointer. The numbers are the library's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// It is read.
    Load = 0,
    /// It is written.
    Store = 1,
    /// One of its members is read or written.
    Member = 3,
}

impl Checker<'_> {
    fn field<'n>(&self, number: Number<'n>) -> Field<'n> {
        match self.b.type_of(number.value) {
            ty if ty.is_float() => Field::Float(number.name, ty),
            ty => Field::Integer(number.name, ty.bits(), number.is_signed),
        }
    }

    fn constant_like(&self, value: Value, bits: u128) -> Value {
        self.b.bits(self.b.type_of(value), bits)
    }

    /// Whether a value has these bits. It is a constant if the value is, so that unoptimised code has no such check.
    fn has_bits(&self, value: Value, bits: u128) -> Value {
        let known = self.b.constant_bits(value).map(|own| self.b.bool(own == bits & self.b.type_of(value).mask()));
        known.unwrap_or_else(|| self.b.eq(value, self.constant_like(value, bits)))
    }

    /// Whether `value`, as unsigned, is at least `limit`. It is a constant if both are.
    fn reaches(&self, value: Value, limit: Value) -> Value {
        let known = self.b.constant_bits(value).zip(self.b.constant_bits(limit));
        known.map_or_else(
            || self.b.compare(Condition::UnsignedGreaterOrEqual, value, limit),
            |(value, limit)| self.b.bool(value >= limit),
        )
    }

    fn is_least(&self, value: Value) -> Value {
        self.has_bits(value, 1 << (self.b.type_of(value).bits() - 1))
    }

    /// The wrapped result of a signed `add`, `sub` or `mul`, which must not overflow.
    pub fn arithmetic(&self, opcode: Opcode, left: Number<'_>, right: Value) -> Value {
        self.narrow_arithmetic(opcode, left, right, |result| result)
    }

    /// The same for numbers with fewer bits than their type. `narrow` wraps a result to those.
    pub fn narrow_arithmetic(
        &self,
        opcode: Opcode,
        left: Number<'_>,
        right: Value,
        narrow: impl FnOnce(Value) -> Value,
    ) -> Value {
        let (b, check) = (self.b, Sanitizers::SIGNED_OVERFLOW);
        let (handler, (result, overflowed)) = match opcode {
            Opcode::Add if self.enabled.has(check) => ("add_overflow", b.add_overflow(left.value, right)),
            Opcode::Sub if self.enabled.has(check) => ("sub_overflow", b.sub_overflow(left.value, right)),
            Opcode::Mul if self.enabled.has(check) => ("mul_overflow", b.mul_overflow(left.value, right)),
            _ => return narrow(b.apply(opcode, &[left.value, right])),
        };
        let narrowed = narrow(result);
        let overflowed = if narrowed == result { overflowed } else { b.or(overflowed, b.ne(narrowed, result)) };
        self.report(check, overflowed, handler, &[self.field(left)], &[left.value, right]);
        narrowed
    }

    /// Checks that a signed number can be negated.
    pub fn negation(&self, operand: Number<'_>) {
        let check = Sanitizers::SIGNED_OVERFLOW;
        if self.enabled.has(check) {
            self.report(
                check,
                self.is_least(operand.value),
                "negate_overflow",
                &[self.field(operand)],
                &[operand.value],
            );
        }
    }

    /// Checks the operands of a division or a remainder, of integers or floats.
    pub fn division(&self, dividend: Number<'_>, divisor: Value) {
        let (b, ty) = (self.b, self.b.type_of(divisor));
        let report = |check, failed| {
            self.report(check, failed, "divrem_overflow", &[self.field(dividend)], &[dividend.value, divisor])
        };
        if ty.is_float() {
            if self.enabled.has(Sanitizers::FLOAT_DIVISION_BY_ZERO) {
                report(Sanitizers::FLOAT_DIVISION_BY_ZERO, b.eq(divisor, b.float(ty, 0.0)));
            }
            return;
        }
        if self.enabled.has(Sanitizers::DIVISION_BY_ZERO) {
            report(Sanitizers::DIVISION_BY_ZERO, self.has_bits(divisor, 0));
        }
        let may_be_minus_one = b.constant_bits(divisor).is_none_or(|bits| bits == ty.mask());
        if self.enabled.has(Sanitizers::SIGNED_OVERFLOW) && dividend.is_signed && may_be_minus_one {
            report(
                Sanitizers::SIGNED_OVERFLOW,
                b.and(self.is_least(dividend.value), self.has_bits(divisor, u128::MAX)),
            );
        }
    }

    fn report_shift(&self, check: Sanitizers, failed: Value, base: Number<'_>, count: Number<'_>) {
        let fields = [self.field(base), self.field(count)];
        self.report(check, failed, "shift_out_of_bounds", &fields, &[base.value, count.value]);
    }

    fn is_too_far(&self, base: Number<'_>, count: Number<'_>) -> Value {
        self.reaches(count.value, self.constant_like(count.value, self.b.type_of(base.value).bits().into()))
    }

    /// Checks that a shift's count, which is at least as wide as its base, is from zero to less than the base's width.
    pub fn shift_count(&self, base: Number<'_>, count: Number<'_>) {
        if self.enabled.has(Sanitizers::SHIFT_EXPONENT) {
            self.report_shift(Sanitizers::SHIFT_EXPONENT, self.is_too_far(base, count), base, count);
        }
    }

    /// Checks that a shift to the left keeps a signed number's value, if its count is within the width.
    pub fn shift_base(&self, base: Number<'_>, count: Number<'_>, may_be_negative: bool) {
        let b = self.b;
        if !self.enabled.has(Sanitizers::SHIFT_BASE) {
            return;
        }
        let places = b.convert(count.value, b.type_of(base.value));
        let mut is_lost = b.ne(b.shift_right(b.shift_left(base.value, places), places), base.value);
        if !may_be_negative {
            is_lost = b.or(is_lost, b.lt(base.value, self.constant_like(base.value, 0)));
        }
        self.report_shift(Sanitizers::SHIFT_BASE, b.and(is_lost, b.not(self.is_too_far(base, count))), base, count);
    }

    /// Checks that a float, less its fraction, fits an integer type with this name and sign.
    pub fn float_cast(&self, float: Number<'_>, to: Type, name: &str, is_signed: bool) {
        let (b, ty, check) = (self.b, self.b.type_of(float.value), Sanitizers::FLOAT_CAST);
        if !self.enabled.has(check) {
            return;
        }
        let limit = 2f64.powi((to.bits() - u32::from(is_signed)) as i32);
        // One less than the least integer may be no float, but a float's distance from that integer is exact near it.
        let above_least = if is_signed { b.add(float.value, b.float(ty, limit)) } else { float.value };
        let fits = b.and(
            b.compare_float(FloatCondition::Greater, above_least, b.float(ty, -1.0)),
            b.compare_float(FloatCondition::Less, float.value, b.float(ty, limit)),
        );
        let fields = [self.field(float), Field::Integer(name, to.bits(), is_signed)];
        self.report(check, b.not(fits), "float_cast_overflow", &fields, &[float.value]);
    }

    /// Checks that the operand of a `clz` or `ctz` is not zero.
    pub fn zero_count(&self, opcode: Opcode, operand: Value) {
        if self.enabled.has(Sanitizers::BUILTIN) {
            let kind = Field::Byte((opcode == Opcode::LeadingZeros).into());
            self.report(Sanitizers::BUILTIN, self.has_bits(operand, 0), "invalid_builtin", &[kind], &[]);
        }
    }

    /// Reports that control has come here. It never goes on.
    pub fn unreachable(&self) {
        if self.enabled.has(Sanitizers::UNREACHABLE) {
            self.report(Sanitizers::UNREACHABLE, self.b.bool(true), "builtin_unreachable", &[], &[]);
        }
    }

    fn report_access(
        &self,
        check: Sanitizers,
        failed: Value,
        pointer: Value,
        kind: AccessKind,
        name: &str,
        alignment: u32,
    ) {
        let fields = [Field::Other(name), Field::Byte(alignment.max(1).ilog2() as u8), Field::Byte(kind as u8)];
        self.report(check, failed, "type_mismatch_v1", &fields, &[pointer]);
    }

    /// Checks that a pointer to a type of this name is not null, and has this alignment.
    pub fn access(&self, pointer: Value, kind: AccessKind, name: &str, alignment: u32) {
        let b = self.b;
        if self.enabled.has(Sanitizers::NULL) {
            self.report_access(Sanitizers::NULL, self.has_bits(pointer, 0), pointer, kind, name, 1);
        }
        if self.enabled.has(Sanitizers::ALIGNMENT) && alignment > 1 {
            let excess = b.and(b.convert(pointer, I64), b.int(I64, i64::from(alignment) - 1));
            self.report_access(Sanitizers::ALIGNMENT, b.ne(excess, b.int(I64, 0)), pointer, kind, name, alignment);
        }
    }

    /// Checks that this many bytes follow a pointer in its object, as far as the optimiser can tell.
    pub fn room(&self, pointer: Value, kind: AccessKind, name: &str, size: u64) {
        let b = self.b;
        if self.enabled.has(Sanitizers::OBJECT_SIZE) {
            let is_short = b.compare(Condition::UnsignedLess, b.object_size(pointer, false), b.bits(I64, size.into()));
            self.report_access(Sanitizers::OBJECT_SIZE, is_short, pointer, kind, name, 1);
        }
    }

    /// The `bool` that a byte holds, which must be 0 or 1.
    pub fn boolean(&self, byte: Value, name: &str) -> Value {
        if self.enabled.has(Sanitizers::BOOL) {
            let failed = self.reaches(byte, self.b.int(I8, 2));
            self.report(Sanitizers::BOOL, failed, "load_invalid_value", &[Field::Integer(name, 8, false)], &[byte]);
        }
        self.b.convert(byte, BOOL)
    }

    /// Checks that an `i64` index into an array type of this name is from zero to less than `limit`.
    pub fn index(&self, index: Value, limit: Value, array: &str) {
        if self.enabled.has(Sanitizers::BOUNDS) {
            let fields = [Field::Other(array), Field::Integer("long", 64, true)];
            self.report(Sanitizers::BOUNDS, self.reaches(index, limit), "out_of_bounds", &fields, &[index]);
        }
    }

    /// Checks that an array's length, an `i64`, is positive.
    pub fn length(&self, length: Value) {
        if self.enabled.has(Sanitizers::VLA_BOUND) {
            let (failed, fields) = (self.b.le(length, self.b.int(I64, 0)), [Field::Integer("long", 64, true)]);
            self.report(Sanitizers::VLA_BOUND, failed, "vla_bound_not_positive", &fields, &[length]);
        }
    }

    /// Checks that a pointer can move by a signed number of elements of `size` bytes: that it does not wrap, and is
    /// null afterwards exactly if it was before. `size` is negative for a move back.
    pub fn pointer_step(&self, pointer: Value, count: Value, size: Value) {
        let b = self.b;
        if !self.enabled.has(Sanitizers::POINTER_OVERFLOW) || b.constant_bits(count) == Some(0) {
            return;
        }
        let (zero, start, (bytes, is_huge)) = (b.int(I64, 0), b.convert(pointer, I64), b.mul_overflow(count, size));
        let end = b.add(start, bytes);
        let wraps = b.ne(b.compare(Condition::UnsignedLess, end, start), b.lt(bytes, zero));
        let failed = b.or(b.or(is_huge, wraps), b.ne(b.eq(start, zero), b.eq(end, zero)));
        self.report(Sanitizers::POINTER_OVERFLOW, failed, "pointer_overflow", &[], &[start, end]);
    }

    /// Checks that an argument, whose number counts from 1, is not null.
    pub fn argument(&self, pointer: Value, number: u32) {
        let check = Sanitizers::NONNULL_ARGUMENT;
        if self.enabled.has(check) {
            self.report(check, self.has_bits(pointer, 0), "nonnull_arg", &[Field::Nowhere, Field::Number(number)], &[]);
        }
    }

    /// Checks that a result is not null.
    pub fn result(&self, pointer: Value) {
        let check = Sanitizers::NONNULL_RESULT;
        if self.enabled.has(check) {
            let records = || vec![self.record(false, &[Field::Nowhere]), self.record(true, &[])];
            self.report_with(check, self.has_bits(pointer, 0), "nonnull_return_v1", records);
        }
    }

    /// Checks that two ranges of `size` bytes are equal or apart.
    pub fn overlap(&self, to: Value, from: Value, size: Value) {
        let b = self.b;
        if self.enabled.has(Sanitizers::OVERLAP) {
            let distance = b.abs(b.sub(b.convert(to, I64), b.convert(from, I64)));
            let is_near = b.compare(Condition::UnsignedLess, distance, b.convert_unsigned(size, I64));
            let failed = b.and(is_near, b.ne(distance, b.int(I64, 0)));
            self.report_in_words(Sanitizers::OVERLAP, failed, "the source and the destination of a copy overlap");
        }
    }
}
