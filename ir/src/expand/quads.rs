//! `f128`, which no target computes on. Its arithmetic becomes calls, and its values become vectors, which every
//! convention passes in the same registers.

use super::writer::Writer;
use crate::evaluate::float_bits;
use crate::family::{Comparison, FloatBinary, ToFloat, ToInteger};
use crate::{
    Condition, F32, F64, F80, F128, Family, Flags, FloatCondition, Function, I16, I32, I64, I64X2, I128, Inst,
    InstData, Opcode, Routine, Type, Value,
};
use Opcode::*;

/// The bits of an `f128`'s fraction. An `f80` has the same sign and exponent, and a fraction of [`SHORT_FRACTION`].
const FRACTION: u32 = 112;
/// Above them an `f80` spells out the leading one.
const SHORT_FRACTION: u32 = 63;
const SIGN: u128 = 1 << 127;
const INFINITY: u128 = 0x7fff << FRACTION;
const QUIET: u128 = 1 << (FRACTION - 1);

/// Whether an instruction computes on an `f128`, and does not only move one.
pub(super) fn computes_on_quads(function: &Function, data: &InstData, result: Type) -> bool {
    use Family::*;
    matches!(data.opcode.family(), FloatBinary(_) | FloatSign(_) | Comparison(_) | ToFloat(_) | ToInteger(_))
        && (result == F128 || function.type_of(data.operand(0)) == F128)
}

/// Makes each `f128` a vector, once nothing computes on one.
pub(super) fn into_vectors(function: &mut Function) {
    let is_quad = |function: &Function, value: Value| function.type_of(value) == F128;
    let quads: Vec<Value> = (0..function.value_count() as u32).map(Value).filter(|&it| is_quad(function, it)).collect();
    if quads.is_empty() {
        return;
    }
    quads.into_iter().for_each(|value| {
        if !function.is_constant(value) {
            function.set_type(value, I64X2);
        }
    });
    for inst in (0..function.inst_count() as u32).map(Inst) {
        if !function.is_placed(inst) {
            continue;
        }
        function.map_uses(inst, |function, value| match function.constant_bits(value) {
            Some(bits) if is_quad(function, value) => function.constant(I64X2, bits),
            _ => value,
        });
    }
}

impl Writer<'_> {
    pub(super) fn call(&mut self, routine: Routine, arguments: &[Value], result: Type) -> Value {
        let data = self.cursor.function.make(Opcode::Routine, arguments).with_detail(routine as u16);
        self.cursor.value(data, result)
    }

    pub(super) fn on_quads(&mut self, data: &InstData, to: Type) -> Option<Value> {
        let (a, b) = (data.operand(0), data.operand(usize::from(data.opcode.operand_count()) - 1));
        Some(match data.opcode.family() {
            Family::FloatBinary(operation) => {
                let routine = match operation {
                    FloatBinary::FloatAdd => Routine::QuadAdd,
                    FloatBinary::FloatSub => Routine::QuadSub,
                    FloatBinary::FloatMul => Routine::QuadMul,
                    FloatBinary::FloatDiv => Routine::QuadDiv,
                };
                self.call(routine, &[a, b], F128)
            }
            Family::FloatSign(operation) => self.with_sign(operation, a, b)?,
            Family::Comparison(Comparison::FloatCompare) => self.compare_quads(data.float_condition(), a, b),
            Family::ToFloat(ToFloat::FloatConvert) => match (self.type_of(a), to) {
                (F32, _) => self.call(Routine::SingleToQuad, &[a], to),
                (F64, _) => self.call(Routine::DoubleToQuad, &[a], to),
                (F80, _) => self.extended_to_quad(a),
                (_, F32) => self.call(Routine::QuadToSingle, &[a], to),
                (_, F64) => self.call(Routine::QuadToDouble, &[a], to),
                _ => self.quad_to_extended(a),
            },
            Family::ToFloat(ToFloat::SignedToFloat) => {
                let wide = if self.type_of(a) == I128 { a } else { self.emit(SignExtend, &[a], I128) };
                self.call(Routine::SignedToQuad, &[wide], to)
            }
            Family::ToFloat(ToFloat::UnsignedToFloat) => {
                let wide = self.cursor.resize(a, I128);
                self.call(Routine::UnsignedToQuad, &[wide], to)
            }
            Family::ToInteger(operation) => self.quad_to_integer(operation, data.flags, a, to),
            _ => return None,
        })
    }

    /// The routine that orders two gives a negative number, zero or a positive one, and for a NaN a positive one.
    fn compare_quads(&mut self, condition: FloatCondition, a: Value, b: Value) -> Value {
        use FloatCondition::*;
        let (routine, operands, against_zero) = match condition {
            Equal => (Routine::QuadEqual, [a, b], Condition::Equal),
            NotEqual => (Routine::QuadEqual, [a, b], Condition::NotEqual),
            Less => (Routine::QuadOrder, [a, b], Condition::SignedLess),
            NotLess => (Routine::QuadOrder, [a, b], Condition::SignedGreaterOrEqual),
            LessOrEqual => (Routine::QuadOrder, [a, b], Condition::SignedLessOrEqual),
            NotLessOrEqual => (Routine::QuadOrder, [a, b], Condition::SignedGreater),
            Greater | NotGreater | GreaterOrEqual | NotGreaterOrEqual => {
                return self.compare_quads(condition.swapped(), b, a);
            }
            Ordered => (Routine::QuadUnordered, [a, b], Condition::Equal),
            Unordered => (Routine::QuadUnordered, [a, b], Condition::NotEqual),
        };
        let answer = self.call(routine, &operands, I32);
        self.compare_constant(against_zero, answer, 0)
    }

    /// The routines promise nothing outside the range, so that is tested here.
    fn quad_to_integer(&mut self, operation: ToInteger, flags: Flags, a: Value, to: Type) -> Value {
        let is_signed = operation != ToInteger::FloatToUnsigned;
        let whole = self.call(if is_signed { Routine::QuadToSigned } else { Routine::QuadToUnsigned }, &[a], I128);
        let converted = self.cursor.resize(whole, to);
        if flags.has(Flags::IN_RANGE) {
            return converted;
        }
        let (greatest, limit) =
            (to.mask() >> u32::from(is_signed), 2f64.powi((to.bits() - u32::from(is_signed)) as i32));
        let saturates = operation != ToInteger::FloatToSignedOrMinimum;
        let outside = [
            (FloatCondition::LessOrEqual, if is_signed { -limit } else { 0.0 }, !greatest),
            (FloatCondition::GreaterOrEqual, limit, if saturates { greatest } else { !greatest }),
            (FloatCondition::Unordered, 0.0, if saturates { 0 } else { !greatest }),
        ];
        outside.into_iter().fold(converted, |inside, (condition, bound, answer)| {
            let (bound, answer) = (self.constant(F128, float_bits(F128, bound)), self.constant(to, answer));
            let is_outside = self.compare_quads(condition, a, bound);
            self.choose(is_outside, answer, inside)
        })
    }

    /// An `f80` has no integer of its width, so its bits pass through memory.
    fn extended_to_quad(&mut self, a: Value) -> Value {
        let scratch = self.scratch();
        self.cursor.store(scratch, 0, a);
        let [significand, top] = [(I64, 0), (I16, 8)].map(|(ty, offset)| self.cursor.load(ty, scratch, offset));
        let fraction = self.apply_constant(And, significand, u64::MAX >> 1);
        let [fraction, top] = [(fraction, FRACTION - SHORT_FRACTION), (top, FRACTION)].map(|(part, position)| {
            let wide = self.cursor.resize(part, I128);
            self.apply_constant(ShiftLeft, wide, position)
        });
        let bits = self.apply(Or, top, fraction);
        let (is_nan, quiet) = (self.is_nan(bits), self.apply_constant(Or, bits, QUIET));
        let bits = self.choose(is_nan, quiet, bits);
        self.cast(bits, F128)
    }

    /// The rounding may carry into the exponent, which is right up to infinity.
    fn quad_to_extended(&mut self, a: Value) -> Value {
        let (bits, dropped) = (self.cast(a, I128), FRACTION - SHORT_FRACTION);
        let kept = self.apply_constant(UnsignedShiftRight, bits, dropped);
        let is_odd = self.apply_constant(And, kept, 1u8);
        let bias = self.apply_constant(Add, is_odd, (1u128 << (dropped - 1)) - 1);
        let (is_nan, quiet, rounded) =
            (self.is_nan(bits), self.apply_constant(Or, bits, QUIET), self.apply(Add, bits, bias));
        let bits = self.choose(is_nan, quiet, rounded);
        let [fraction, top] = [(I64, dropped), (I16, FRACTION)].map(|(ty, position)| {
            let shifted = self.apply_constant(UnsignedShiftRight, bits, position);
            self.cursor.resize(shifted, ty)
        });
        let exponent = self.apply_constant(And, top, u16::MAX >> 1);
        let is_normal = self.compare_constant(Condition::NotEqual, exponent, 0);
        let (normal, tiny) = (
            self.apply_constant(Or, fraction, 1u64 << SHORT_FRACTION),
            self.apply_constant(And, fraction, u64::MAX >> 1),
        );
        let (significand, scratch) = (self.choose(is_normal, normal, tiny), self.scratch());
        self.cursor.store(scratch, 0, significand);
        self.cursor.store(scratch, 8, top);
        self.cursor.load(F80, scratch, 0)
    }

    fn is_nan(&mut self, bits: Value) -> Value {
        let magnitude = self.apply_constant(And, bits, !SIGN);
        self.compare_constant(Condition::UnsignedGreater, magnitude, INFINITY)
    }
}
