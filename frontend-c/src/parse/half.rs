//! Arithmetic on `_Float16`, which is done in `float`. As in gcc and clang, the result of one operator reaches the next
//! with that range and precision, and is rounded only when something else uses it.

use super::{Parsed, Parser};
use crate::ast::{BinaryOp, Expr, ExprKind};
use crate::source::Position;
use crate::types::{Kind, Type};

impl Parser<'_> {
    /// Whether a type is `_Float16` or its complex type.
    #[inline]
    pub(super) fn has_half_parts(&self, ty: Type) -> bool {
        matches!(self.types().kind(ty), Kind::Float(Type::FLOAT16) | Kind::Complex(Type::FLOAT16))
    }

    /// The type that arithmetic on a type with half parts is done in.
    pub(super) fn widened_type(&mut self, ty: Type) -> Type {
        if self.types().is_complex(ty) { self.unit.types.complex(Type::FLOAT) } else { Type::FLOAT }
    }

    /// The result of an operator on halves, as it was before [`Self::rounded`].
    pub(super) fn unrounded(&self, value: Expr) -> Option<Expr> {
        // No operand is converted from `float` to a half for any other reason, unless by a cast.
        let ExprKind::Convert { operand, explicit: false } = self.unit[value].kind else { return None };
        (self.has_half_parts(self.ty(value)) && self.types().component(self.ty(operand)) == Type::FLOAT)
            .then_some(operand)
    }

    /// Even a constant stays a node here, so that the next operator can see past it.
    pub(super) fn rounded(&mut self, operand: Expr, to: Type) -> Expr {
        self.node(ExprKind::Convert { operand, explicit: false }, to, self.unit[operand].position)
    }

    pub(super) fn widened(&mut self, value: Expr) -> Expr {
        let ty = self.widened_type(self.ty(value));
        self.unrounded(value).unwrap_or_else(|| self.convert(value, ty))
    }

    #[cold]
    pub(super) fn half_binary(
        &mut self,
        op: BinaryOp,
        left: Expr,
        right: Expr,
        ty: Type,
        at: Position,
    ) -> Parsed<Expr> {
        if op.is_comparison() {
            let wide = self.widened_type(self.ty(left));
            let [left, right] = [left, right].map(|value| self.convert(value, wide));
            return self.binary(op, left, right, at);
        }
        let [left, right] = [left, right].map(|value| self.widened(value));
        let result = self.binary(op, left, right, at)?;
        Ok(self.rounded(result, ty))
    }
}
