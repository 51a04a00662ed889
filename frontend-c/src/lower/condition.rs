//! Conditions, which become branches without ever being made into integers, and the operators that choose.

use luffer_ir as ir;
use luffer_ir::builder::{Block, Value};

use super::expression::Operand;
use super::place::Memory;
use super::{Join, Lowering};
use crate::ast::{BinaryOp, Builtin, Expr, ExprKind, UnaryOp};
use crate::types::Type;

/// The weights of an edge that `__builtin_expect` favours and of the other.
const LIKELY: u32 = 2000;
const UNLIKELY: u32 = 1;

/// Where a condition goes, and whether it is expected to hold.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    then: Block,
    otherwise: Block,
    expected: Option<bool>,
}

impl Fork {
    pub fn new(then: Block, otherwise: Block) -> Self {
        Self { then, otherwise, expected: None }
    }

    pub fn expecting(self, truth: bool) -> Self {
        Self { expected: Some(truth), ..self }
    }

    fn inverted(self) -> Self {
        Self { then: self.otherwise, otherwise: self.then, expected: self.expected.map(|truth| !truth) }
    }
}

impl Lowering<'_, '_> {
    /// An operand that is true exactly when an expression is, or else exactly when it is not.
    #[inline]
    fn simpler_condition(&self, expr: Expr) -> Option<(Expr, bool)> {
        let types = self.types;
        match self.unit[expr].kind {
            ExprKind::Unary(UnaryOp::Not, operand) => Some((operand, true)),
            ExprKind::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), left, right) => {
                matches!(self.unit[right].kind, ExprKind::Constant(0)).then_some((left, op == BinaryOp::Equal))
            }
            ExprKind::Convert { operand, .. } => {
                let (from, to) = (types.value_type(self.ty(operand))?, types.value_type(self.ty(expr))?);
                let widens =
                    from == to || to.is_int() && (from.is_int() || from == ir::BOOL) && from.bits() < to.bits();
                let is_plain = || !types.is_emulated(self.ty(operand)) && !types.is_emulated(self.ty(expr));
                (to == ir::BOOL || widens && is_plain()).then_some((operand, false))
            }
            _ => None,
        }
    }

    /// Whether a constant condition holds.
    #[inline]
    pub(super) fn known_truth(&self, expr: Expr) -> Option<bool> {
        self.unit.constant(expr).map(|bits| self.types.is_true(self.ty(expr), bits))
    }

    /// A `bool` that tells whether a scalar is not zero.
    pub(super) fn truth(&mut self, mut expr: Expr) -> Value {
        let (b, mut is_inverted) = (self.b, false);
        while let Some((operand, inverts)) = self.simpler_condition(expr) {
            (expr, is_inverted) = (operand, is_inverted != inverts);
        }
        let truth = match self.unit[expr].kind {
            ExprKind::And(..) | ExprKind::Or(..) => {
                let (fork, (join, [result])) = (Fork::new(b.block(), b.block()), b.block_with([ir::BOOL]));
                self.branch(expr, fork);
                for (block, truth) in [(fork.then, !is_inverted), (fork.otherwise, is_inverted)] {
                    b.switch_to(block);
                    b.jump(join.with([b.bool(truth)]));
                }
                b.switch_to(join);
                return result;
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (left, right) = ((self.value(left), self.ty(left)), self.value(right));
                self.signal_nans(expr, op, left, right);
                self.compare(op, left, right)
            }
            _ => {
                let (value, ty) = (self.value(expr), self.ty(expr));
                match self.types.value_type(ty).filter(|_| !self.types.is_half(ty)) {
                    Some(ty) if is_inverted && ty != ir::BOOL => return b.eq(value, b.bits(ty, 0)),
                    _ => self.convert((value, ty), Type::BOOL),
                }
            }
        };
        if is_inverted { b.not(truth) } else { truth }
    }

    /// `<` and its kin raise the invalid exception for a NaN, which the IR's comparisons do not.
    #[inline]
    pub(super) fn signal_nans(&self, comparison: Expr, op: BinaryOp, (left, ty): Operand, right: Value) {
        let is_observable = self.shared.pins_floats || self.options.trapping_math;
        let is_ordering = op.is_comparison() && !matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
        if !is_observable || !is_ordering || !self.types.is_float(self.types.component(ty)) {
            return;
        }
        let (b, quiet) = (self.b, &self.unit.quiet_comparisons);
        let nearest = quiet.get(quiet.partition_point(|run| run.end <= comparison.index()));
        if nearest.is_some_and(|run| run.contains(&comparison.index())) {
            return;
        }
        let is_unordered = (0..self.lane_count(ty)).fold(b.bool(false), |so_far, index| {
            let [left, right] =
                [left, right].map(|side| if self.types.is_vector(ty) { self.lane((side, ty), index) } else { side });
            let [left, right] =
                [left, right].map(|side| if b.type_of(side).is_int() { self.half_to_float(side) } else { side });
            b.or(so_far, b.compare_float(ir::FloatCondition::Unordered, left, right))
        });
        let fork = Fork::new(b.block(), b.block()).expecting(false);
        self.branch_on(is_unordered, fork);
        b.switch_to(fork.then);
        let zero = self.pin(b.float(ir::F64, 0.0));
        self.pin(b.div(zero, zero));
        self.enter(Some(fork.otherwise));
    }

    pub(super) fn branch(&mut self, mut expr: Expr, mut fork: Fork) {
        loop {
            if let Some((operand, inverts)) = self.simpler_condition(expr) {
                (expr, fork) = (operand, if inverts { fork.inverted() } else { fork });
                continue;
            }
            expr = match self.unit[expr].kind {
                ExprKind::And(..) => return self.branch_chain(expr, fork, true),
                ExprKind::Or(..) => return self.branch_chain(expr, fork, false),
                ExprKind::Builtin(Builtin::Expect, arguments) => {
                    let arguments = self.unit.arguments(arguments);
                    fork.expected = self.known_truth(arguments[1]);
                    arguments[0]
                }
                ExprKind::Comma(first, second) => {
                    self.effect(first);
                    second
                }
                ExprKind::Conditional(condition, then, otherwise) => {
                    let arms = Fork::new(self.b.block(), self.b.block());
                    self.branch(condition, arms);
                    self.b.switch_to(arms.then);
                    self.branch(then, fork);
                    self.b.switch_to(arms.otherwise);
                    otherwise
                }
                _ => break,
            };
        }
        match self.known_truth(expr) {
            Some(truth) => self.b.jump(if truth { fork.then } else { fork.otherwise }),
            None => {
                let truth = self.truth(expr);
                self.branch_on(truth, fork);
            }
        }
    }

    pub(super) fn branch_on(&self, truth: Value, fork: Fork) {
        let (then, otherwise) =
            fork.expected.map_or((0, 0), |truth| if truth { (LIKELY, UNLIKELY) } else { (UNLIKELY, LIKELY) });
        self.b.branch(truth, fork.then.weight(then), fork.otherwise.weight(otherwise));
    }

    /// Branches on a run of `&&`, or of `||`.
    fn branch_chain(&mut self, expr: Expr, fork: Fork, is_and: bool) {
        let (start, mut operand) = self.descend(expr, |kind| match (kind, is_and) {
            (ExprKind::And(left, _), true) | (ExprKind::Or(left, _), false) => Some(left),
            _ => None,
        });
        // If the whole is expected to go on to its last operand, so is each part.
        let expected = fork.expected.filter(|&truth| truth == is_and);
        while let Some(ExprKind::And(_, right) | ExprKind::Or(_, right)) =
            self.ascend(start).map(|link| self.unit[link].kind)
        {
            let next = self.b.block();
            self.branch(
                operand,
                if is_and { Fork { then: next, expected, ..fork } } else { Fork { otherwise: next, expected, ..fork } },
            );
            self.b.switch_to(next);
            operand = right;
        }
        self.branch(operand, fork);
    }

    /// Goes to a join, unless the code here has ended.
    #[inline]
    pub(super) fn jump_to(&self, join: &mut Join) {
        if !self.b.is_terminated() {
            self.b.jump(*join.get_or_insert_with(|| self.b.block()));
        }
    }

    /// Falls into a join and goes on there. If nothing else goes to it, there is no need for it.
    #[inline]
    pub(super) fn enter(&self, join: Join) {
        if let Some(block) = join {
            self.b.jump(block);
            self.b.switch_to(block);
        }
    }

    pub(super) fn conditional_effect(&mut self, condition: Expr, then: Option<Expr>, otherwise: Option<Expr>) {
        let (b, join) = (self.b, self.b.block());
        let arms = [then, otherwise].map(|arm| arm.map(|arm| (arm, b.block())));
        let [then, otherwise] = arms.map(|arm| arm.map_or(join, |(_, block)| block));
        self.branch(condition, Fork::new(then, otherwise));
        for (arm, block) in arms.into_iter().flatten() {
            b.switch_to(block);
            self.effect(arm);
            b.jump(join);
        }
        b.switch_to(join);
    }

    pub(super) fn conditional(&mut self, condition: Expr, then: Expr, otherwise: Expr, ty: Type) -> Value {
        if self.types.is_void(ty) {
            self.conditional_effect(condition, Some(then), Some(otherwise));
            return self.nothing;
        }
        let b = self.b;
        let (fork, (join, [result])) = (Fork::new(b.block(), b.block()), b.block_with([self.value_type(ty)]));
        self.branch(condition, fork);
        // Choosing between two addresses would keep both objects in memory, so a small one is copied instead.
        let copy = (self.types.value_type(ty).is_none() && self.types.bytes(ty) <= 64).then(|| self.temporary(ty));
        for (arm, block) in [(then, fork.then), (otherwise, fork.otherwise)] {
            b.switch_to(block);
            let value = match copy {
                Some(slot) => {
                    self.construct(Memory::at(slot, 0, ty), arm);
                    self.nothing
                }
                None => self.value(arm),
            };
            b.jump(join.with([value]));
        }
        b.switch_to(join);
        copy.unwrap_or(result)
    }

    pub(super) fn or_else(&mut self, first: Expr, second: Expr, ty: Type) -> Value {
        let (b, first) = (self.b, (self.value(first), self.ty(first)));
        let (fork, (join, [result])) = (Fork::new(b.block(), b.block()), b.block_with([self.value_type(ty)]));
        self.branch_on(self.convert(first, Type::BOOL), fork);
        let is_void = self.types.is_void(ty);
        b.switch_to(fork.then);
        b.jump(join.with([if is_void { self.nothing } else { self.convert(first, ty) }]));
        b.switch_to(fork.otherwise);
        let second = self.value(second);
        b.jump(join.with([if is_void { self.nothing } else { second }]));
        b.switch_to(join);
        result
    }
}
