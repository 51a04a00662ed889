//! `__builtin_object_size`: how many bytes follow a pointer in its object.
//!
//! Where the expression names the object, the answer is a constant. Otherwise the optimiser is asked, which sees
//! through variables and inlined calls, but knows only whole objects and upper bounds.

use super::Parser;
use crate::ast::{BinaryOp, Builtin, Expr, ExprKind, Flags};
use crate::source::Position;
use crate::types::{FieldId, Kind, Length, Type};

/// How far into an expression its object is looked for.
const MOST_STEPS: u32 = 64;

/// An object's size, and a place in it if that is constant.
#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    offset: Option<i64>,
}

impl Extent {
    fn moved(self, bytes: Option<i64>) -> Self {
        Self { offset: self.offset.zip(bytes).and_then(|(offset, bytes)| offset.checked_add(bytes)), ..self }
    }

    fn remaining(self) -> Option<u64> {
        self.offset.map(|offset| u64::try_from(offset).map_or(0, |offset| self.size.saturating_sub(offset)))
    }
}

impl Parser<'_> {
    /// Bit 0 of `kind` asks about the nearest member and not the whole, and bit 1 for a lower bound.
    pub(super) fn object_size(&mut self, pointer: Expr, kind: i128, is_dynamic: bool, position: Position) -> Expr {
        let (of_member, is_lower_bound) = (kind & 1 != 0, kind & 2 != 0);
        let extent = self.extent_behind(pointer, of_member, MOST_STEPS);
        let size = match (extent.and_then(Extent::remaining), extent) {
            (Some(exact), _) => exact,
            _ if is_lower_bound => 0,
            (_, Some(member)) if of_member => member.size,
            _ if self.options.optimize && self.is_harmless(pointer) => {
                let is_dynamic = self.constant(is_dynamic.into(), Type::BOOL, position);
                return self.builtin(Builtin::ObjectSize, &[pointer, is_dynamic], Type::SIZE, position);
            }
            _ => extent.map_or(u64::MAX, |whole| whole.size),
        };
        self.constant(size.into(), Type::SIZE, position)
    }

    fn extent_behind(&self, pointer: Expr, of_member: bool, steps: u32) -> Option<Extent> {
        let (types, steps) = (self.types(), steps.checked_sub(1)?);
        let pointee = types.pointee(self.ty(pointer))?;
        match self.unit[pointer].kind {
            ExprKind::Convert { operand, .. } => self.extent_behind(operand, of_member, steps),
            ExprKind::Decay(object) | ExprKind::AddressOf(object) => self.extent_of(object, of_member, steps),
            ExprKind::Binary(op, left, right) => {
                let (base, index) = if types.is_pointer(self.ty(left)) { (left, right) } else { (right, left) };
                let stride = types.stride(pointee).map(|bytes| bytes as i64 * if op == BinaryOp::Add { 1 } else { -1 });
                let bytes =
                    self.unit.constant(index).zip(stride).and_then(|(index, stride)| stride.checked_mul(index as i64));
                Some(self.extent_behind(base, of_member, steps)?.moved(bytes))
            }
            _ => None,
        }
    }

    fn extent_of(&self, object: Expr, of_member: bool, steps: u32) -> Option<Extent> {
        let (types, ty, steps) = (self.types(), self.ty(object), steps.checked_sub(1)?);
        // An initialiser may make a flexible member longer than its type says.
        let is_open = types.fields(ty).last().is_some_and(|last| types.is_flexible(last.ty));
        let itself = types.size(ty).filter(|_| !is_open).map(|size| Extent { size, offset: Some(0) });
        match self.unit[object].kind {
            ExprKind::Global(global) => itself.filter(|_| !self.unit[global].flags.has(Flags::WEAK)),
            ExprKind::Local(_) | ExprKind::String(_) | ExprKind::Literal(..) => itself,
            ExprKind::Dereference(pointer) => self.extent_behind(pointer, of_member, steps),
            ExprKind::Member(outer, field) if of_member && !self.may_run_on(self.ty(outer), field) => itself,
            ExprKind::Member(outer, field) => {
                Some(self.extent_of(outer, of_member, steps)?.moved(Some(types.field(field).offset as i64)))
            }
            _ => None,
        }
    }

    /// Whether programs use a member past its end: one that ends its record, or that has no size and only marks a place.
    fn may_run_on(&self, record: Type, field: FieldId) -> bool {
        let (types, field) = (self.types(), self.types().field(field));
        let is_last = field.in_union || types.fields(record).iter().all(|other| other.offset <= field.offset);
        match (self.options.strict_flexible_arrays, types.kind(field.ty)) {
            (level @ 1.., Kind::Array(_, Length::Fixed(count))) => is_last && count < u64::from(3 - level),
            _ => is_last && !types.is_scalar(field.ty) || types.bytes(field.ty) == 0,
        }
    }

    /// Whether evaluating an expression, which the program does not do, has no effect and cannot fault.
    pub(super) fn is_harmless(&self, value: Expr) -> bool {
        let mut pending = vec![value];
        while let Some(expr) = pending.pop() {
            let ty = self.ty(expr);
            match self.unit[expr].kind {
                _ if ty.is_volatile() || ty.is_atomic() => return false,
                ExprKind::Load(_) if !self.types().is_integer(ty) && !self.types().is_pointer(ty) => return false,
                ExprKind::Constant(_) | ExprKind::Local(_) | ExprKind::Global(_) | ExprKind::String(_) => {}
                ExprKind::Builtin(Builtin::ObjectSize, _) => {}
                ExprKind::Load(object) if matches!(self.unit[object].kind, ExprKind::Local(_)) => pending.push(object),
                ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, left, right) => {
                    if self.unit.constant(right).is_none_or(|divisor| divisor == 0 || self.types().is_signed(ty)) {
                        return false;
                    }
                    pending.push(left);
                }
                ExprKind::Binary(_, left, right) => pending.extend([left, right]),
                ExprKind::Conditional(condition, then, otherwise) => pending.extend([condition, then, otherwise]),
                ExprKind::Convert { operand, .. }
                | ExprKind::Unary(_, operand)
                | ExprKind::Decay(operand)
                | ExprKind::AddressOf(operand)
                | ExprKind::Dereference(operand)
                | ExprKind::Member(operand, _) => pending.push(operand),
                _ => return false,
            }
        }
        true
    }
}
