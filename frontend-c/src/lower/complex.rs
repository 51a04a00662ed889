//! Complex numbers. A value is the address of its two parts; slot promotion later puts them in registers.

use luffer_ir::FloatCondition;
use luffer_ir::builder::Value;

use super::Lowering;
use super::condition::Fork;
use super::expression::Operand;
use super::place::Memory;
use crate::ast::{BinaryOp, UnaryOp};
use crate::types::{Kind, Type};

impl Lowering<'_, '_> {
    /// The real and imaginary parts of a complex value.
    pub(super) fn parts(&self, (value, ty): Operand) -> (Value, Value) {
        let part = self.types.component(ty);
        (self.read(Memory::at(value, 0, part)), self.read(Memory::at(value, self.types.bytes(part), part)))
    }

    /// As [`Self::parts`], for a value that may be real.
    fn any_parts(&self, operand: Operand) -> (Value, Option<Value>) {
        let parts = self.types.is_complex(operand.1).then(|| self.parts(operand));
        parts.map_or((operand.0, None), |(real, imaginary)| (real, Some(imaginary)))
    }

    pub(super) fn make_complex(&self, (real, imaginary): (Value, Value), ty: Type) -> Value {
        let (slot, part) = (self.temporary(ty), self.types.component(ty));
        self.write(Memory::at(slot, 0, part), real);
        self.write(Memory::at(slot, self.types.bytes(part), part), imaginary);
        slot
    }

    pub(super) fn convert_complex(&self, operand: Operand, to: Type) -> Value {
        if self.types.base(operand.1) == self.types.base(to) {
            return operand.0;
        }
        let (real, imaginary) = self.any_parts(operand);
        let convert = |part| self.convert((part, self.types.component(operand.1)), self.types.component(to));
        match (self.types.kind(to), imaginary) {
            (Kind::Complex(part), _) => self.make_complex(
                (convert(real), imaginary.map_or_else(|| self.b.bits(self.value_type(part), 0), convert)),
                to,
            ),
            (Kind::Bool, Some(imaginary)) => self.b.or(convert(real), convert(imaginary)),
            _ => convert(real),
        }
    }

    pub(super) fn negate_complex(&self, op: UnaryOp, operand: Operand) -> Value {
        let (real, imaginary) = self.parts(operand);
        let part = self.types.component(operand.1);
        let negate = |value| {
            if self.types.is_half(part) { self.unary(UnaryOp::Negate, (value, part)) } else { self.b.neg(value) }
        };
        self.make_complex((if op == UnaryOp::Negate { negate(real) } else { real }, negate(imaginary)), operand.1)
    }

    pub(super) fn compare_complex(&self, op: BinaryOp, left: Operand, right: Value) -> Value {
        let ((a, b), (c, d)) = (self.parts(left), self.parts((right, left.1)));
        let equal = self.b.and(self.b.eq(a, c), self.b.eq(b, d));
        if op == BinaryOp::Equal { equal } else { self.b.not(equal) }
    }

    /// One of the operands may be real.
    pub(super) fn complex_binary(&mut self, op: BinaryOp, left: Operand, right: Operand, ty: Type) -> Value {
        use BinaryOp::*;
        let (part, (a, b), (c, d)) = (self.types.component(ty), self.any_parts(left), self.any_parts(right));
        let zero = self.b.bits(self.value_type(part), 0);
        let apply = |op, x, y| self.arithmetic(op, (x, part), y);
        let parts = match (op, b, d) {
            (Add | Subtract, Some(b), Some(d)) => (apply(op, a, c), apply(op, b, d)),
            (Add | Subtract, b, None) => (apply(op, a, c), b.unwrap_or(zero)),
            (Add | Subtract, None, Some(d)) => (apply(op, a, c), if op == Add { d } else { self.b.neg(d) }),
            (_, b, None) => (apply(op, a, c), apply(op, b.unwrap_or(zero), c)),
            (Multiply, None, Some(d)) => (apply(op, a, c), apply(op, a, d)),
            (Multiply, Some(b), Some(d)) => {
                let product =
                    (apply(Subtract, apply(op, a, c), apply(op, b, d)), apply(Add, apply(op, a, d), apply(op, b, c)));
                if self.types.is_float(part) { self.recover_infinities(product, [a, b, c, d], ty) } else { product }
            }
            (_, b, Some(d)) if self.types.is_float(part) => {
                return self.complex_runtime("div", [a, b.unwrap_or(zero), c, d], ty);
            }
            (_, b, Some(d)) => {
                let (b, times) = (b.unwrap_or(zero), |x, y| apply(Multiply, x, y));
                let norm = apply(Add, times(c, c), times(d, d));
                (
                    apply(op, apply(Add, times(a, c), times(b, d)), norm),
                    apply(op, apply(Subtract, times(b, c), times(a, d)), norm),
                )
            }
        };
        self.make_complex(parts, ty)
    }

    /// A product that came out as NaN may really be infinite, which the runtime library works out.
    fn recover_infinities(
        &mut self,
        (real, imaginary): (Value, Value),
        operands: [Value; 4],
        ty: Type,
    ) -> (Value, Value) {
        let b = self.b;
        let (doubtful, sound, (join, parts)) = (b.block(), b.block(), b.block_with([b.type_of(real); 2]));
        self.branch_on(
            b.compare_float(FloatCondition::Unordered, real, imaginary),
            Fork::new(doubtful, sound).expecting(false),
        );
        b.switch_to(sound);
        b.jump(join.with([real, imaginary]));
        b.switch_to(doubtful);
        let exact = self.complex_runtime("mul", operands, ty);
        b.jump(join.with(<[Value; 2]>::from(self.parts((exact, ty)))));
        b.switch_to(join);
        parts.into()
    }

    /// Calls `__muldc3` or one of its kin.
    fn complex_runtime(&mut self, operation: &str, operands: [Value; 4], ty: Type) -> Value {
        let part = self.types.component(ty);
        let mode = match part {
            Type::FLOAT => 's',
            Type::DOUBLE => 'd',
            _ if self.value_type(part) == luffer_ir::F80 => 'x',
            _ => 't',
        };
        self.call_runtime(&format!("__{operation}{mode}c3"), &operands.map(|operand| (operand, part)), ty)
    }
}
