//! Where the numbers that the IR lacks, `_Float16` and `_BitInt`, meet the rest: conversions, operators and calls.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir};

use super::Lowering;
use super::expression::Operand;
use super::place::Memory;
use crate::ast::{BinaryOp, UnaryOp};
use crate::types::Type;

impl Lowering<'_, '_> {
    #[cold]
    pub(super) fn convert_emulated(&self, (value, from): Operand, to: Type) -> Value {
        let types = self.types;
        if types.base(from) == types.base(to) || types.is_void(to) {
            value
        } else if types.is_complex(from) || types.is_complex(to) {
            self.convert_complex((value, from), to)
        } else if types.is_half(from) {
            self.convert((self.half_to_float(value), Type::FLOAT), to)
        } else if types.is_half(to) {
            self.round_to_half((value, from))
        } else if types.is_wide(from) || types.is_wide(to) {
            self.convert_wide((value, from), to)
        } else {
            self.wrap(self.convert((value, types.carrier(from)), types.carrier(to)), to)
        }
    }

    #[cold]
    pub(super) fn emulated_arithmetic(&self, op: BinaryOp, (left, ty): Operand, right: Value) -> Value {
        if self.types.is_half(ty) {
            let result = self.arithmetic(op, (self.half_to_float(left), Type::FLOAT), self.half_to_float(right));
            self.round_to_half((result, Type::FLOAT))
        } else if self.types.is_wide(ty) {
            self.wide_arithmetic(op, (left, ty), right)
        } else {
            self.wrap(self.arithmetic(op, (left, self.types.carrier(ty)), right), ty)
        }
    }

    #[cold]
    pub(super) fn emulated_unary(&self, op: UnaryOp, (value, ty): Operand) -> Value {
        if self.types.is_half(ty) {
            return self.b.xor(value, self.b.bits(ir::I16, super::half::SIGN.into()));
        }
        let minuend = self.b.int(ir::I32, if op == UnaryOp::Negate { 0 } else { -1 });
        self.arithmetic(BinaryOp::Subtract, (self.convert((minuend, Type::INT), ty), ty), value)
    }

    #[cold]
    pub(super) fn compare_emulated(&self, op: BinaryOp, (left, ty): Operand, right: Value) -> Value {
        if self.types.is_half(ty) {
            self.compare(op, (self.half_to_float(left), Type::FLOAT), self.half_to_float(right))
        } else if self.types.is_wide(ty) {
            self.compare(op, (self.wide_order((left, ty), right), Type::INT), self.b.int(ir::I32, 0))
        } else {
            self.compare(op, (left, self.types.carrier(ty)), right)
        }
    }

    /// The argument that carries a value.
    #[inline]
    pub(super) fn to_argument(&self, (value, ty): Operand) -> Value {
        match self.types.is_emulated(ty) {
            true if self.shared.is_passed_as_pair(ty) => self.spill(value, self.types.base(ty)),
            _ => self.to_result((value, ty)),
        }
    }

    #[inline]
    pub(super) fn of_argument(&self, value: Value, ty: Type) -> Value {
        match self.types.is_emulated(ty) {
            true if self.shared.is_passed_as_pair(ty) => self.read(Memory::at(value, 0, ty)),
            _ => self.of_result(value, ty),
        }
    }

    /// The result that carries a value.
    #[inline]
    pub(super) fn to_result(&self, (value, ty): Operand) -> Value {
        if self.types.is_half(ty) { self.b.bitcast(self.b.convert_unsigned(value, ir::I32), ir::F32) } else { value }
    }

    #[inline]
    pub(super) fn of_result(&self, value: Value, ty: Type) -> Value {
        match self.types.is_half(ty) {
            true => self.b.convert_unsigned(self.b.bitcast(value, ir::I32), ir::I16),
            false => self.wrap(value, ty),
        }
    }
}
