//! Arithmetic, comparisons and conversions.

use super::state::{Outcome, State, value_type};
use super::{Builder, Value};
use crate::{BOOL, Condition, FloatCondition, I64, InstData, Opcode, PTR, Type, TypeRule};

/// Methods that are one operation, or one for integers and another for floats.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) = $opcode:ident $(or $float:ident)?;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, $($operand: Value),*) -> Value {
            self.arithmetic(stringify!($name), &[Opcode::$opcode $(, Opcode::$float)?], &[$($operand),*])
        }
    )*};
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident = $condition:ident or $float:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, a: Value, b: Value) -> Value {
            self.comparison(stringify!($name), Condition::$condition, $float, a, b)
        }
    )*};
}

macro_rules! checked_operations {
    ($($(#[$doc:meta])* $name:ident = $opcode:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, a: Value, b: Value) -> (Value, Value) {
            self.run(stringify!($name), |state| {
                let data = InstData::new(Opcode::$opcode, &[state.value(a)?, state.value(b)?]);
                state.emit_pair(data, [state.type_of(a)?, BOOL])
            })
        }
    )*};
}

/// Arithmetic. Both operands have one type. Integers wrap, and are signed unless the name says otherwise.
impl Builder {
    operations! {
        /// `a + b`, of integers or floats.
        add(a, b) = Add or FloatAdd;
        /// `a - b`, of integers or floats.
        sub(a, b) = Sub or FloatSub;
        /// `a * b`, of integers or floats.
        mul(a, b) = Mul or FloatMul;
        /// `a / b`, of signed integers or floats. Integers trap on zero and on `MIN / -1`.
        div(a, b) = SignedDiv or FloatDiv;
        /// `a / b`, of unsigned integers. Traps on zero.
        div_unsigned(a, b) = UnsignedDiv;
        /// `a % b`, of signed integers, with the sign of `a`. Traps where [`Builder::div`] does.
        rem(a, b) = SignedRem;
        /// `a % b`, of unsigned integers. Traps on zero.
        rem_unsigned(a, b) = UnsignedRem;
        /// `-a`, of an integer or float.
        neg(a) = Neg or FloatNeg;
        /// The high half of the signed product.
        mul_high(a, b) = SignedMulHigh;
        /// The high half of the unsigned product.
        mul_high_unsigned(a, b) = UnsignedMulHigh;
        /// The lesser of two signed integers or floats. A NaN if either is one, and -0 is less than +0.
        min(a, b) = SignedMin or FloatMin;
        /// The greater of two signed integers or floats. A NaN if either is one, and +0 is greater than -0.
        max(a, b) = SignedMax or FloatMax;
        /// As [`Builder::min`] of floats, but if one is a NaN it gives the other, as C's `fmin` does.
        min_number(a, b) = FloatMinNumber;
        /// As [`Builder::max`] of floats, but if one is a NaN it gives the other.
        max_number(a, b) = FloatMaxNumber;
        /// `a + b`, limited to the signed range.
        add_saturating(a, b) = SignedAddSaturate;
        /// `a + b`, limited to the unsigned range.
        add_saturating_unsigned(a, b) = UnsignedAddSaturate;
        /// `a - b`, limited to the signed range.
        sub_saturating(a, b) = SignedSubSaturate;
        /// `a - b`, limited to the unsigned range.
        sub_saturating_unsigned(a, b) = UnsignedSubSaturate;
        /// The mean of two unsigned integers, rounded up.
        average_unsigned(a, b) = Average;
        /// The lesser of two unsigned integers.
        min_unsigned(a, b) = UnsignedMin;
        /// The greater of two unsigned integers.
        max_unsigned(a, b) = UnsignedMax;
        /// `a & b`, of integers or booleans.
        and(a, b) = And;
        /// `a | b`, of integers or booleans.
        or(a, b) = Or;
        /// `a ^ b`, of integers or booleans.
        xor(a, b) = Xor;
        /// Every bit of an integer or boolean, inverted.
        not(a) = Not;
        /// `a << count`. In all shifts and rotations the count is any integer, taken modulo the width.
        shift_left(a, count) = ShiftLeft;
        /// `a >> count`, filling with the sign.
        shift_right(a, count) = SignedShiftRight;
        /// `a >> count`, filling with zeros.
        shift_right_unsigned(a, count) = UnsignedShiftRight;
        /// Rotates left.
        rotate_left(a, count) = RotateLeft;
        /// Rotates right.
        rotate_right(a, count) = RotateRight;
        /// The zeros above the highest one; the width for zero.
        leading_zeros(a) = LeadingZeros;
        /// The zeros below the lowest one; the width for zero.
        trailing_zeros(a) = TrailingZeros;
        /// The number of ones.
        count_ones(a) = CountOnes;
        /// The bytes in reverse order.
        byte_swap(a) = ByteSwap;
        /// A float or a signed integer without its sign. The least integer stays as it is.
        abs(a) = Abs or FloatAbs;
        /// The float `a` with the sign of `b`.
        copy_sign(a, b) = CopySign;
        /// The square root of an `f32` or `f64`.
        sqrt(a) = Sqrt;
        /// An `f32` or `f64`, rounded down to a whole number.
        floor(a) = Floor;
        /// An `f32` or `f64`, rounded up to a whole number.
        ceil(a) = Ceiling;
        /// An `f32` or `f64` without its fraction.
        trunc(a) = RoundTowardZero;
        /// An `f32` or `f64`, rounded to the nearest whole number, and a tie to the even one.
        round_to_even(a) = RoundToEven;
        /// `a * b + c`, of `f32` or `f64`, rounded once. It is slow on a processor that has no such instruction.
        mul_add(a, b, c) = FusedMulAdd;
    }

    checked_operations! {
        /// The wrapped sum, and whether it overflowed as signed.
        add_overflow = SignedAddOverflow;
        /// The wrapped sum, and whether it overflowed as unsigned.
        add_overflow_unsigned = UnsignedAddOverflow;
        /// The wrapped difference, and whether it overflowed as signed.
        sub_overflow = SignedSubOverflow;
        /// The wrapped difference, and whether it overflowed as unsigned.
        sub_overflow_unsigned = UnsignedSubOverflow;
        /// The wrapped product, and whether it overflowed as signed.
        mul_overflow = SignedMulOverflow;
        /// The wrapped product, and whether it overflowed as unsigned.
        mul_overflow_unsigned = UnsignedMulOverflow;
    }

    /// The operation on operands of one type that gives that type, for front ends with a table of opcodes.
    #[track_caller]
    pub fn apply(&self, opcode: Opcode, operands: &[Value]) -> Value {
        use TypeRule::*;
        let is_arithmetic = matches!(opcode.info().rule, Integer | ScalarInteger | Bitwise | Float);
        if !is_arithmetic || operands.len() != opcode.operand_count().into() {
            self.fail("apply", format!("`{}` is not arithmetic on {} operands", opcode.name(), operands.len()));
        }
        self.arithmetic(opcode.name(), &[opcode], operands)
    }

    #[track_caller]
    fn arithmetic(&self, name: &'static str, opcodes: &[Opcode], operands: &[Value]) -> Value {
        self.run(name, |state| {
            let (ty, mut last) = (state.type_of(operands[0])?, operands[operands.len() - 1]);
            let opcode = opcodes[if ty.lane().is_float() { opcodes.len() - 1 } else { 0 }];
            if let crate::Family::Shift(_) = opcode.family() {
                last = state.shift_count(last, ty)?;
            }
            let takes_integers = matches!(opcode.info().rule, TypeRule::Integer | TypeRule::Bitwise);
            let is_usual = state.type_of(last)? == ty && ty.is_int() && ty != crate::I128 && takes_integers;
            let data = match *operands {
                [a, b, _] => InstData::new(opcode, &[a.raw, state.value(b)?, last.raw]),
                _ => InstData::new(opcode, &[operands[0].raw, last.raw][..operands.len()]),
            };
            state.emit_usual_value(is_usual, if is_usual { data } else { data.with_freedom(state.freedom) }, ty)
        })
    }
}

/// Comparisons. They give a `bool`, or for vectors, integer lanes that are all ones or zero.
impl Builder {
    comparisons! {
        /// `a == b`, of any type. False if either is a NaN.
        eq = Equal or Some(FloatCondition::Equal);
        /// `a != b`, of any type. True if either is a NaN.
        ne = NotEqual or Some(FloatCondition::NotEqual);
        /// `a < b`, of signed integers, floats, pointers or booleans.
        lt = SignedLess or Some(FloatCondition::Less);
        /// `a <= b`, of signed integers, floats, pointers or booleans.
        le = SignedLessOrEqual or Some(FloatCondition::LessOrEqual);
        /// `a > b`, of signed integers, floats, pointers or booleans.
        gt = SignedGreater or Some(FloatCondition::Greater);
        /// `a >= b`, of signed integers, floats, pointers or booleans.
        ge = SignedGreaterOrEqual or Some(FloatCondition::GreaterOrEqual);
        /// `a < b`, of unsigned integers.
        lt_unsigned = UnsignedLess or None;
        /// `a <= b`, of unsigned integers.
        le_unsigned = UnsignedLessOrEqual or None;
        /// `a > b`, of unsigned integers.
        gt_unsigned = UnsignedGreater or None;
        /// `a >= b`, of unsigned integers.
        ge_unsigned = UnsignedGreaterOrEqual or None;
    }

    /// Compares integers, pointers or booleans.
    #[track_caller]
    pub fn compare(&self, condition: Condition, a: Value, b: Value) -> Value {
        self.run("compare", |state| state.compare(InstData::compare(condition, state.value(a)?, state.value(b)?)))
    }

    /// Compares floats.
    #[track_caller]
    pub fn compare_float(&self, condition: FloatCondition, a: Value, b: Value) -> Value {
        self.run("compare_float", |state| {
            state.compare(InstData::float_compare(condition, state.value(a)?, state.value(b)?))
        })
    }

    /// `if condition { a } else { b }`, where both are already computed. A mask chooses each lane of two vectors.
    #[track_caller]
    pub fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        self.run("select", |state| {
            let opcode = if state.type_of(condition)?.is_vector() { Opcode::Blend } else { Opcode::Select };
            state.emit_value(InstData::new(opcode, &state.values(&[condition, a, b])?), state.type_of(a)?)
        })
    }

    /// Whether the optimiser finds an integer to be a constant, also after inlining. It may always say no.
    #[track_caller]
    pub fn is_constant(&self, value: Value) -> Value {
        self.run("is_constant", |state| {
            let wide = state.resize(value, I64, false)?;
            state.unary(Opcode::IsConstant, wide, BOOL)
        })
    }

    /// At most how many bytes of its object follow a pointer, as far as the optimiser finds, also after inlining. It
    /// may always say `u64::MAX`. The answer is a constant, unless `may_compute`.
    #[track_caller]
    pub fn object_size(&self, pointer: Value, may_compute: bool) -> Value {
        let may_compute = self.bool(may_compute);
        self.run("object_size", |state| {
            state.emit_value(InstData::new(Opcode::ObjectSize, &state.values(&[pointer, may_compute])?), I64)
        })
    }

    #[track_caller]
    fn comparison(
        &self,
        name: &'static str,
        condition: Condition,
        float: Option<FloatCondition>,
        a: Value,
        b: Value,
    ) -> Value {
        self.run(name, |state| {
            let (ty, b) = (state.type_of(a)?, state.value(b)?);
            state.compare(match float {
                Some(float) if ty.lane().is_float() => InstData::float_compare(float, a.raw, b),
                _ if ty == PTR || ty == BOOL => InstData::compare(condition.unsigned(), a.raw, b),
                _ => InstData::compare(condition, a.raw, b),
            })
        })
    }
}

/// Conversions.
impl Builder {
    /// Converts between integers, floats and pointers, with integers signed, as Rust's `as` does: a float that is out
    /// of range saturates and a NaN gives zero. A `bool` becomes 0 or 1, and anything but zero becomes true.
    /// Between vectors whose lanes differ, it converts the low lanes that both have, and leaves the rest zero.
    #[track_caller]
    pub fn convert(&self, value: Value, to: Type) -> Value {
        self.run("convert", |state| state.convert(value, to, true))
    }

    /// As [`Builder::convert`], with integers unsigned.
    #[track_caller]
    pub fn convert_unsigned(&self, value: Value, to: Type) -> Value {
        self.run("convert_unsigned", |state| state.convert(value, to, false))
    }

    /// Drops a float's fraction, for an `i32`, an `i64` or a vector of those. A NaN or a float that does not fit gives the least
    /// integer, which is quicker than to saturate.
    #[track_caller]
    pub fn convert_or_minimum(&self, value: Value, to: Type) -> Value {
        self.run("convert_or_minimum", |state| state.unary(Opcode::FloatToSignedOrMinimum, value, to))
    }

    /// The same bits as another integer, float or vector type of the same width.
    #[track_caller]
    pub fn bitcast(&self, value: Value, to: Type) -> Value {
        self.run("bitcast", |state| {
            if state.type_of(value)? == to { Ok(value) } else { state.unary(Opcode::Bitcast, value, to) }
        })
    }
}

impl State {
    pub(super) fn unary(&mut self, opcode: Opcode, value: Value, to: Type) -> Outcome<Value> {
        self.emit_value(InstData::new(opcode, &[self.value(value)?]), to)
    }

    fn compare(&mut self, data: InstData) -> Outcome<Value> {
        let [left, right] = [0, 1].map(|index| self.function().type_of(data.operand(index)));
        let is_usual = data.opcode == Opcode::Compare && left == right && !left.lane().is_float();
        self.emit_usual_value(is_usual, data, left.comparison())
    }

    fn shift_count(&mut self, count: Value, ty: Type) -> Outcome<Value> {
        if !self.type_of(count)?.is_int() || !ty.lane().is_int() {
            return Ok(count);
        }
        let count = self.resize(count, ty.lane(), false)?;
        if ty.is_vector() { self.unary(Opcode::Splat, count, ty) } else { Ok(count) }
    }

    /// Brings an integer or `bool` to another integer type. A constant needs no instruction.
    pub(super) fn resize(&mut self, value: Value, to: Type, is_signed: bool) -> Outcome<Value> {
        let from = self.type_of(value)?;
        if !from.is_int() && from != BOOL {
            return Err(format!("expected an integer, found {from}"));
        }
        let is_signed = is_signed && from != BOOL;
        match self.function().constant_bits(value.raw) {
            _ if from == to => Ok(value),
            Some(bits) => self.constant(to, if is_signed { from.sign_extend(bits) as u128 } else { bits }),
            None => {
                let extension = if is_signed { Opcode::SignExtend } else { Opcode::ZeroExtend };
                let opcode = if from.bits() > to.bits() { Opcode::Truncate } else { extension };
                self.emit_usual_value(to.is_int() && from.bits() != to.bits(), InstData::new(opcode, &[value.raw]), to)
            }
        }
    }

    fn convert(&mut self, value: Value, to: Type, is_signed: bool) -> Outcome<Value> {
        let (from, to) = (self.type_of(value)?, value_type(to)?);
        let by_sign = |signed: Opcode, unsigned: Opcode| if is_signed { signed } else { unsigned };
        match (from, to) {
            _ if from == to => Ok(value),
            _ if from.is_vector() != to.is_vector()
                || (from.is_vector() && from.lane() == to.lane())
                || (from.is_float() && to == PTR)
                || (from == PTR && to.is_float()) =>
            {
                Err(format!("there is no conversion from {from} to {to}"))
            }
            (_, BOOL) => {
                let zero = self.constant(from, 0)?.raw;
                let float = InstData::float_compare(FloatCondition::NotEqual, value.raw, zero);
                self.compare(if from.is_float() {
                    float
                } else {
                    InstData::compare(Condition::NotEqual, value.raw, zero)
                })
            }
            (PTR, _) => {
                self.unary(Opcode::PtrToInt, value, I64).and_then(|address| self.resize(address, to, is_signed))
            }
            (_, PTR) => {
                self.resize(value, I64, is_signed).and_then(|address| self.unary(Opcode::IntToPtr, address, PTR))
            }
            _ if from.lane().is_float() && to.lane().is_float() => self.unary(Opcode::FloatConvert, value, to),
            _ if from.lane().is_float() => {
                self.unary(by_sign(Opcode::FloatToSigned, Opcode::FloatToUnsigned), value, to)
            }
            (BOOL, _) if to.is_float() => {
                self.resize(value, crate::I32, false).and_then(|int| self.convert(int, to, true))
            }
            _ if to.lane().is_float() => self.unary(by_sign(Opcode::SignedToFloat, Opcode::UnsignedToFloat), value, to),
            _ if from.is_vector() && from.lane().bits() > to.lane().bits() => self.unary(Opcode::Truncate, value, to),
            _ if from.is_vector() => self.unary(by_sign(Opcode::SignExtend, Opcode::ZeroExtend), value, to),
            _ => self.resize(value, to, is_signed),
        }
    }
}
