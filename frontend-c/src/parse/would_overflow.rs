//! `__builtin_add_overflow_p` and its kin, which take only the range of their last operand and store nothing.

use super::{Parsed, Parser};
use crate::ast::{BinaryOp, Expr};
use crate::source::Position;
use crate::types::Type;

impl Parser<'_> {
    /// Whether the exact result of `op` is outside what `model` can hold, which for a bit-field its width decides.
    pub(super) fn would_overflow(&mut self, op: BinaryOp, operands: [Expr; 3], at: Position) -> Parsed<Option<Expr>> {
        let ([a, b, model], ty) = (operands, self.ty(operands[2]));
        if self.types().standard(ty) == Type::BOOL || self.types().is_wide(ty) && self.bit_field(model).is_some() {
            return Ok(None);
        }
        if let Some(exact) = self.exact_result(op, operands) {
            return Ok(Some(self.constant((!self.types().can_hold(ty, exact)).into(), Type::BOOL, at)));
        }
        let (local, assignment) = self.temporary(model);
        let object = self.node(crate::ast::ExprKind::Local(local), ty, at);
        let result = self.address_of(object, at)?;
        let Some(mut overflows) = self.checked(op, a, b, result, at)? else { return Ok(None) };
        if let Some(bits) = self.bit_field(model) {
            let is_signed = self.types().is_signed(ty);
            let most = u128::MAX.unbounded_shr(128 + u32::from(is_signed) - u32::from(bits.width));
            let bounds = [Some((BinaryOp::Greater, most)), is_signed.then_some((BinaryOp::Less, !most))];
            for (test, bound) in bounds.into_iter().flatten() {
                let (value, bound) = (self.read_local(local), self.constant(self.types().truncate(ty, bound), ty, at));
                let is_beyond = self.binary(test, value, bound, at)?;
                overflows = self.logical(false, overflows, is_beyond, at)?;
            }
        }
        let overflows = self.convert(overflows, Type::BOOL);
        Ok(Some(self.comma(assignment, overflows)))
    }

    /// The result, if all three operands are constants of at most 64 bits. One that no `i128` holds is too large anyway.
    fn exact_result(&self, op: BinaryOp, operands: [Expr; 3]) -> Option<i128> {
        let [a, b, model] =
            operands.map(|it| self.unit.evaluate_integer(it).filter(|_| self.types().bytes(self.ty(it)) <= 8));
        let (a, b, _) = (a?, b?, model?);
        self.bit_field(operands[2]).is_none().then(|| match op {
            BinaryOp::Add => a + b,
            BinaryOp::Subtract => a - b,
            _ => a.saturating_mul(b),
        })
    }
}
