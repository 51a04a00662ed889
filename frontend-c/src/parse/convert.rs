//! Conversions: of objects to values, by promotion, as if by assignment, and by cast.

use super::{Failed, Parsed, Parser, warnings};
use crate::ast::{Expr, ExprKind, Initializer, Item, Local, LocalId};
use crate::source::Position;
use crate::types::{Bits, Kind, Qualifiers, Type};

impl Parser<'_> {
    /// The value of an expression: an object is read, and an array or a function becomes a pointer.
    #[inline]
    pub(super) fn rvalue(&mut self, expr: Expr) -> Parsed<Expr> {
        use ExprKind::*;
        match self.unit[expr].kind {
            Local(_) | Global(_) | String(_) | Literal(..) | Dereference(_) | Member(..) | Part { .. } => {
                self.read(expr)
            }
            _ => Ok(expr),
        }
    }

    #[inline(never)]
    fn read(&mut self, object: Expr) -> Parsed<Expr> {
        let (ty, position) = (self.ty(object), self.unit[object].position);
        if ty == ty.unqualified() && self.types().value_type(ty).is_some() && self.types().size(ty).is_some() {
            return Ok(self.node(ExprKind::Load(object), ty, position));
        }
        self.read_any(object, ty, position)
    }

    #[inline(never)]
    fn read_any(&mut self, object: Expr, ty: Type, position: Position) -> Parsed<Expr> {
        let pointee = match self.types().kind(ty) {
            Kind::Array(element, _) => element,
            Kind::Function(_) => {
                self.require_one_function(object)?;
                ty
            }
            Kind::Record(_) | Kind::Integer(_) if self.types().size(ty).is_none() => {
                return Err(self.bad_type(object, "cannot use a value of the incomplete type %"));
            }
            _ => {
                let known = match self.unit[object].kind {
                    _ if !ty.is_const() => None,
                    ExprKind::Local(local) => self.unit[local].constant.and_then(|value| self.unit.constant(value)),
                    ExprKind::Global(_) => self.unit.read_scalar(object),
                    _ => None,
                };
                self.folded_reads += u32::from(known.is_some() && !self.is_constexpr(object));
                return Ok(match known {
                    Some(bits) => self.constant(bits, ty.unqualified(), position),
                    None => self.node(ExprKind::Load(object), ty.unqualified(), position),
                });
            }
        };
        let pointer = self.unit.types.pointer(pointee);
        Ok(match self.unit.fixed_address(object) {
            Some(address) => self.constant(address.into(), pointer, position),
            None => self.node(ExprKind::Decay(object), pointer, position),
        })
    }

    fn is_constexpr(&self, object: Expr) -> bool {
        match self.unit[object].kind {
            ExprKind::Local(local) => self.unit[local].is_constexpr,
            ExprKind::Global(global) => self.unit[global].flags.has(crate::ast::Flags::CONSTEXPR),
            _ => false,
        }
    }

    /// Parses an arm of `?:`. A `void *` that is zero only by a `const` variable's value is no null pointer constant,
    /// which decides the type of the whole.
    pub(super) fn conditional_arm(&mut self, parse: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let before = self.folded_reads;
        let operand = parse(self)?;
        let operand = self.rvalue(operand)?;
        if self.folded_reads == before || self.ty(operand) != Type::VOID_POINTER {
            return Ok(operand);
        }
        Ok(self.node(ExprKind::Convert { operand, explicit: true }, Type::VOID_POINTER, self.unit[operand].position))
    }

    /// Converts a value to a type that it is known to be convertible to.
    #[inline]
    pub(super) fn convert(&mut self, value: Expr, to: Type) -> Expr {
        let to = to.unqualified();
        if self.ty(value) == to { value } else { self.conversion(value, to, false) }
    }

    fn conversion(&mut self, operand: Expr, to: Type, explicit: bool) -> Expr {
        let position = self.unit[operand].position;
        let (from, constant) = (self.ty(operand), self.unit.constant(operand));
        let is_exact = |bits| self.types().fold_conversion(to, from, bits) == constant;
        let folded = constant.and_then(|bits| self.types().fold_conversion(from, to, bits));
        match folded.filter(|&bits| !self.rounds_at_run_time(to) || is_exact(bits)) {
            Some(bits) => self.constant(bits, to, position),
            None => self.node(ExprKind::Convert { operand, explicit }, to, position),
        }
    }

    /// The bit-field that an expression names, or whose value it is.
    #[inline]
    pub(super) fn bit_field(&self, mut expr: Expr) -> Option<Bits> {
        use ExprKind::*;
        loop {
            expr = match self.unit[expr].kind {
                Member(_, field) => return self.types().field(field).bits,
                Load(inner) | Assign(inner, _) | Comma(_, inner) | Update { target: inner, yields_old: false, .. } => {
                    inner
                }
                _ => return None,
            };
        }
    }

    /// The type of an expression after the integer promotions.
    #[inline]
    pub(super) fn promoted_type(&self, expr: Expr) -> Type {
        let ty = self.ty(expr);
        if ty == Type::INT {
            return ty;
        }
        match self.bit_field(expr).map(|bits| bits.width) {
            Some(_) if self.types().precise_width(ty).is_some() => self.types().base(ty),
            Some(32) if !self.types().is_signed(ty) => Type::UNSIGNED,
            Some(..=32) => Type::INT,
            _ => self.types().promote(ty),
        }
    }

    pub(super) fn promote(&mut self, value: Expr) -> Expr {
        self.convert(value, self.promoted_type(value))
    }

    /// The value of an expression that is to be compared with zero.
    pub(super) fn condition(&mut self, expr: Expr) -> Parsed<Expr> {
        let value = self.rvalue(expr)?;
        if self.types().is_scalar(self.ty(value)) {
            Ok(value)
        } else {
            Err(self.bad_type(value, "a condition must be a number or a pointer, not %"))
        }
    }

    pub(super) fn is_null_pointer(&self, value: Expr) -> bool {
        let ty = self.ty(value);
        ty == Type::NULL_POINTER
            || self.unit.constant(value) == Some(0) && (ty == Type::VOID_POINTER || self.types().is_integer(ty))
    }

    /// Converts a value as assignment does. `context` names the construct, for messages.
    #[inline]
    pub(super) fn assignable(&mut self, value: Expr, to: Type, context: &str) -> Parsed<Expr> {
        if self.ty(value) == to.unqualified() {
            Ok(value)
        } else {
            self.assignment_conversion(value, to.unqualified(), context)
        }
    }

    fn assignment_conversion(&mut self, value: Expr, to: Type, context: &str) -> Parsed<Expr> {
        let (types, from) = (self.types(), self.ty(value));
        let warning = match (types.kind(to), types.kind(from)) {
            _ if types.is_arithmetic(to) && types.is_arithmetic(from) => None,
            (Kind::Pointer(_) | Kind::NullPointer, _) if self.is_null_pointer(value) => None,
            (Kind::Pointer(to), Kind::Pointer(from)) => self.pointer_mismatch(to, from),
            (Kind::Bool, Kind::Pointer(_) | Kind::NullPointer) => None,
            (Kind::Pointer(_), Kind::Integer(_) | Kind::Bool) => {
                Some((warnings::INT_CONVERSION, "makes a pointer from an integer"))
            }
            (Kind::Integer(_), Kind::Pointer(_)) => Some((warnings::INT_CONVERSION, "makes an integer from a pointer")),
            (Kind::Record(a), Kind::Record(b)) if a == b => return Ok(value),
            _ if types.is_extended_vector(to) && types.is_real(from) => return Ok(self.convert_operand(value, to)),
            (Kind::Vector(..), Kind::Vector(..)) if types.size(to) == types.size(from) => None,
            _ => return Err(self.mismatch(value, to, context)),
        };
        if let Some((warning, what)) = warning {
            let message = format!("{context} {what}: {} to {}", self.show(from), self.show(to));
            self.warn(warning, self.unit[value].position, message);
        }
        Ok(self.conversion(value, to, false))
    }

    #[cold]
    fn mismatch(&mut self, value: Expr, to: Type, context: &str) -> Failed {
        let message = format!("{context} cannot convert {} to {}", self.show(self.ty(value)), self.show(to));
        self.error(self.unit[value].position, message)
    }

    /// What is wrong, if anything, with taking a pointer to `from` as a pointer to `to`.
    fn pointer_mismatch(&mut self, to: Type, from: Type) -> Option<(crate::diagnostic::Warning, &'static str)> {
        let (bare_to, bare_from) = (self.unit.types.strip_qualifiers(to), self.unit.types.strip_qualifiers(from));
        let types = self.types();
        if !types.is_void(to) && !types.is_void(from) && !types.compatible(bare_to, bare_from) {
            let is_char = |ty| types.size(ty) == Some(1);
            let differ_in_sign = types.is_integer(to)
                && types.is_integer(from)
                && types.size(to) == types.size(from)
                && (is_char(to) || types.is_signed(to) != types.is_signed(from));
            return Some(match differ_in_sign {
                true => (warnings::POINTER_SIGN, "changes the sign of what a pointer points to"),
                false => (warnings::INCOMPATIBLE_POINTER_TYPES, "converts between incompatible pointer types"),
            });
        }
        let kept = types.innermost(to).qualifiers() | Qualifiers::RESTRICT | Qualifiers::ATOMIC;
        (!kept.contains(types.innermost(from).qualifiers()))
            .then_some((warnings::DISCARDED_QUALIFIERS, "discards a qualifier"))
    }

    pub(super) fn cast(&mut self, operand: Expr, to: Type, position: Position) -> Parsed<Expr> {
        let value = self.rvalue(operand)?;
        let (types, from, to) = (self.types(), self.ty(value), to.unqualified());
        let is_valid = match (types.kind(to), types.kind(from)) {
            (Kind::Void, _) => true,
            (Kind::Record(a), Kind::Record(b)) if a == b => true,
            _ if types.is_extended_vector(to) && types.is_real(from) => return Ok(self.convert_operand(value, to)),
            (Kind::Record(_), _) => {
                let mut members = types.fields(to).iter().filter(|field| field.in_union && field.bits.is_none());
                match members.find(|field| types.compatible_unqualified(field.ty, from)) {
                    Some(field) => return self.union_holding(value, field.ty, to),
                    None => false,
                }
            }
            (Kind::Vector(..), Kind::Vector(..) | Kind::Integer(_)) | (Kind::Integer(_), Kind::Vector(..)) => {
                types.size(to) == types.size(from) && !types.is_emulated(to) && !types.is_emulated(from)
            }
            (Kind::NullPointer, _) => self.is_null_pointer(value),
            (Kind::Pointer(_), _) => types.is_pointer(from) || types.is_integer(from),
            (_, Kind::Pointer(_) | Kind::NullPointer) => types.is_integer(to),
            _ => types.is_arithmetic(to) && types.is_arithmetic(from) && types.size(to).is_some(),
        };
        if !is_valid {
            return Err(self.error(position, format!("cannot cast {} to {}", self.show(from), self.show(to))));
        }
        Ok(self.conversion(value, to, true))
    }

    /// A value of a union type whose member of type `member` holds `value`.
    pub(super) fn union_holding(&mut self, value: Expr, member: Type, union: Type) -> Parsed<Expr> {
        let item = Item { value: Some(self.convert(value, member)), ..Item::at(0, member) };
        let object = self.unnamed_object(union, Initializer::Items(vec![item]), self.unit[value].position);
        self.rvalue(object)
    }

    pub(super) fn unnamed_object(&mut self, ty: Type, initializer: Initializer, position: Position) -> Expr {
        let kind = ExprKind::Literal(self.unit.add(Local::new(None, ty, position)), self.unit.add(initializer));
        self.node(kind, ty, position)
    }

    /// The expression if it names an object, or else a temporary one that holds its value.
    pub(super) fn materialize(&mut self, expr: Expr) -> Parsed<Expr> {
        if self.unit.is_lvalue(expr) {
            return Ok(expr);
        }
        let value = self.rvalue(expr)?;
        if !self.types().is_complete(self.ty(value)) {
            return Err(self.bad_type(value, "cannot use a value of the incomplete type %"));
        }
        Ok(self.unnamed_object(self.ty(value), Initializer::Value(value), self.unit[value].position))
    }

    /// A hidden local, and the expression that assigns a value to it.
    pub(super) fn temporary(&mut self, value: Expr) -> (LocalId, Expr) {
        let (ty, position) = (self.ty(value), self.unit[value].position);
        let local = self.unit.add(Local::new(None, ty, position));
        let target = self.node(ExprKind::Local(local), ty, position);
        (local, self.node(ExprKind::Assign(target, value), ty, position))
    }

    pub(super) fn read_local(&mut self, local: LocalId) -> Expr {
        let Local { ty, position, .. } = self.unit[local];
        let object = self.node(ExprKind::Local(local), ty, position);
        self.node(ExprKind::Load(object), ty, position)
    }

    /// An expression for a value that can be used many times, once what is added to `setup` has been evaluated.
    pub(super) fn shared(&mut self, value: Expr, setup: &mut Vec<Expr>) -> Expr {
        if self.unit.constant(value).is_some() {
            return value;
        }
        let (local, assignment) = self.temporary(value);
        setup.push(assignment);
        self.read_local(local)
    }

    pub(super) fn comma(&mut self, first: Expr, second: Expr) -> Expr {
        self.node(ExprKind::Comma(first, second), self.ty(second), self.unit[first].position)
    }

    /// Evaluates `setup` in order, then `value`.
    pub(super) fn sequence(&mut self, setup: &[Expr], value: Expr) -> Expr {
        setup.iter().copied().chain([value]).reduce(|first, second| self.comma(first, second)).unwrap_or(value)
    }
}
