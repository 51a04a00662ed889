//! The intrinsics on floats. Those without an IR operation call the C library.

use super::vector_intrinsics::operation_named;
use super::{Made, Translator, Typed};
use crate::types::{Shape, TypeId, container};
use luffer_ir::builder::Value;
use luffer_ir::{F32, F64, F80, F128, Family, FloatCondition, I32, Opcode};

/// The intrinsics that have a function of the same name and parameters in the C library.
const IN_LIBRARY: [&str; 31] = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "ceil",
    "cos",
    "cosh",
    "exp",
    "exp10",
    "exp2",
    "floor",
    "fma",
    "ldexp",
    "llrint",
    "llround",
    "log",
    "log10",
    "log2",
    "lrint",
    "lround",
    "nearbyint",
    "pow",
    "rint",
    "round",
    "roundeven",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
];

impl Translator<'_, '_> {
    /// One lane of an intrinsic whose result has the type `ty`. `None` if there is no such intrinsic.
    pub(super) fn float_intrinsic(&mut self, words: &[&str], operands: &[Typed], ty: TypeId) -> Made<Option<Typed>> {
        let Some(Shape::Float(float)) = operands.first().map(|operand| self.shape(operand.ty)) else { return Ok(None) };
        let (b, parts) = (self.b, operands.iter().map(Typed::single).collect::<Made<Vec<_>>>()?);
        let opcode = operation_named(words);
        let part = match (words, &parts[..]) {
            (["fabs", ..], &[x]) => b.abs(x),
            (["copysign", ..], &[x, y]) => b.copy_sign(x, y),
            (["fmuladd", ..], &[x, y, z]) => {
                self.allow_fusing();
                b.add(b.mul(x, y), z)
            }
            (["canonicalize", ..], &[x]) => b.mul(x, b.float(float, 1.0)),
            (_, &[x, y]) if let Some(opcode) = opcode.filter(|it| matches!(it.family(), Family::FloatExtreme(_))) => {
                self.float_extreme(opcode, x, y)
            }
            _ if let Some(opcode) = opcode.filter(|_| matches!(float, F32 | F64)) => b.apply(opcode, &parts),
            ([name @ ("fptosi" | "fptoui"), "sat", ..], &[x]) => self.saturate(*name == "fptosi", x, ty)?,
            (["is", "fpclass", ..], &[_, classes]) => {
                let classes = b.constant_bits(classes).ok_or("the classes must be a constant")?;
                return self.is_in_classes(&operands[0], float, classes).map(Some);
            }
            (["powi", ..], &[x, power]) => {
                let name = format!("__powi{}f2", by_type(float, ["s", "d", "x", "t"]));
                return self.call_library(&name, &[x, b.convert(power, I32)], ty).map(Some);
            }
            ([name, ..], _) if IN_LIBRARY.contains(name) => return self.maths_library(name, operands, ty).map(Some),
            _ => return Ok(None),
        };
        Ok(Some(Typed::new(ty, part)))
    }

    /// Calls the form of a C function for the first operand's type.
    pub(super) fn maths_library(&mut self, name: &str, operands: &[Typed], result: TypeId) -> Made<Typed> {
        let Shape::Float(float) = self.shape(operands[0].ty) else { return Err("expected a float".into()) };
        let arguments = operands.iter().map(Typed::single).collect::<Made<Vec<_>>>()?;
        let quad = if self.context.types.target.info().long_double == F128 { "l" } else { "f128" };
        self.call_library(&format!("{name}{}", by_type(float, ["f", "", "l", quad])), &arguments, result)
    }

    /// `frexp`, `modf` and `sincos`, whose C functions give results through pointers.
    pub(super) fn two_results(&mut self, name: &str, value: &Typed) -> Made<Typed> {
        let (b, float) = (self.b, self.b.type_of(value.single()?));
        let (first, second) = (self.pointer(b.slot(float)), self.pointer(b.slot(float)));
        let load = |ty: TypeId, part: luffer_ir::Type, slot: &Typed| Typed::new(ty, b.load(part, slot.parts[0]));
        let direct = if name == "sincos" {
            let void = self.void().ty;
            self.maths_library(name, &[value.clone(), first.clone(), second.clone()], void)?;
            load(value.ty, float, &first)
        } else {
            self.maths_library(name, &[value.clone(), second.clone()], value.ty)?
        };
        let other =
            if name == "frexp" { load(self.integer_type(32), I32, &second) } else { load(value.ty, float, &second) };
        Ok(self.pair(direct, other))
    }

    /// The lesser or greater, as one of the IR's four operations has it, also of two wider floats.
    pub(super) fn float_extreme(&self, opcode: Opcode, x: Value, y: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(x));
        if !matches!(ty, F80 | F128) {
            return b.apply(opcode, &[x, y]);
        }
        let is_minimum = matches!(opcode, Opcode::FloatMin | Opcode::FloatMinNumber);
        let passes_nan = matches!(opcode, Opcode::FloatMin | Opcode::FloatMax);
        let sign = |value: Value| b.copy_sign(b.float(ty, 1.0), value);
        let wins = |first: Value, second: Value| if is_minimum { b.lt(first, second) } else { b.gt(first, second) };
        let decider = if passes_nan { x } else { y };
        let by_number = b.or(wins(x, y), b.and(b.eq(x, y), wins(sign(x), sign(y))));
        b.select(b.or(by_number, b.compare_float(FloatCondition::Unordered, decider, decider)), x, y)
    }

    /// The IR saturates at the container's width, which an odd width then narrows.
    fn saturate(&mut self, is_signed: bool, x: Value, ty: TypeId) -> Made<Value> {
        let Shape::Integer(bits @ 2..=128) = self.shape(ty) else {
            return Err("saturating to this type is not supported".into());
        };
        let (b, wide) = (self.b, container(bits));
        let number = if is_signed { b.convert(x, wide) } else { b.convert_unsigned(x, wide) };
        if bits == wide.bits() {
            return Ok(number);
        }
        let maximum = (1 << (bits - u32::from(is_signed))) - 1;
        let (high, low) = (b.bits(wide, maximum), b.bits(wide, if is_signed { !maximum } else { 0 }));
        let is_above = if is_signed { b.gt(number, high) } else { b.gt_unsigned(number, high) };
        Ok(self.close(b.select(is_above, high, b.select(b.lt(number, low), low, number)), bits))
    }

    /// The bits are: signalling NaN, quiet NaN, then negative infinite, normal, subnormal and zero, then the positive
    /// classes in the opposite order. Each class is a range of the magnitude's bits.
    fn is_in_classes(&mut self, value: &Typed, float: luffer_ir::Type, classes: u128) -> Made<Typed> {
        let (b, integer) = (self.b, self.flatten(value)?);
        let (sign, fraction) = (1u128 << (float.bits() - 1), by_type(float, [23, 52, 63, 112]));
        // `f80` stores the leading one of a normal number.
        let (leading, exponent_one) = if float == F80 { (1 << 63, 1u128 << 64) } else { (0, 1 << fraction) };
        let (infinite, normal) = (sign - exponent_one + leading, exponent_one + leading);
        let quiet = infinite + (1 << (fraction - 1));
        let magnitude = self.with_number(Opcode::And, &integer, (sign - 1) as i128)?.single()?;
        let (ty, is_negative) = (b.type_of(magnitude), b.ne(magnitude, integer.single()?));
        let within = |low: u128, end: u128| b.lt_unsigned(b.sub(magnitude, b.bits(ty, low)), b.bits(ty, end - low));
        let ranges = [(infinite, infinite + 1), (normal, infinite), (1, normal), (0, 1)];
        let test = |class: usize| match class {
            0 => within(infinite + 1, quiet),
            1 => within(quiet, sign),
            2..=5 => b.and(is_negative, within(ranges[class - 2].0, ranges[class - 2].1)),
            _ => b.and(b.not(is_negative), within(ranges[9 - class].0, ranges[9 - class].1)),
        };
        let holds = (0..10)
            .filter(|class| classes >> class & 1 != 0)
            .fold(b.bool(false), |holds, class| b.or(holds, test(class)));
        Ok(self.boolean(holds))
    }
}

fn by_type<T>(float: luffer_ir::Type, [single, double, extended, quad]: [T; 4]) -> T {
    match float {
        F32 => single,
        F64 => double,
        F80 => extended,
        _ => quad,
    }
}
