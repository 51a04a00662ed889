//! The type rules of the operators. Each function checks its operands, converts them, and folds constants.

use super::{Failed, Parsed, Parser, warnings};
use crate::ast::{BinaryOp, Expr, ExprKind, UnaryOp};
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::{FieldId, Kind, Qualifiers, Type, Types};

fn needs_integers(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Remainder | ShiftLeft | ShiftRight | BitAnd | BitOr | BitXor)
}

/// The operands of a binary operator, once checked.
struct Operands {
    /// What the left one is to be converted to.
    left: Type,
    /// The right one, converted.
    right: Expr,
    result: Type,
}

impl Parser<'_> {
    /// Applies a binary operator to two values.
    pub(super) fn binary(&mut self, op: BinaryOp, left: Expr, right: Expr, position: Position) -> Parsed<Expr> {
        let Operands { left: ty, right, result } = self.operands(op, left, right, position)?;
        let left = self.convert_operand(left, ty);
        if ty != Type::INT && self.has_half_parts(ty) {
            return self.half_binary(op, left, right, result, position);
        }
        if let (Some(a), Some(b)) = (self.unit.constant(left), self.unit.constant(right))
            && !self.rounds_at_run_time(result)
            && let Some(bits) = self.types().fold_binary(op, (ty, a), (self.ty(right), b))
        {
            return Ok(self.constant(bits, result, self.unit[left].position));
        }
        Ok(self.node(ExprKind::Binary(op, left, right), result, position))
    }

    /// As [`Self::convert`], but a scalar becomes a vector by filling its lanes.
    #[inline]
    pub(super) fn convert_operand(&mut self, value: Expr, to: Type) -> Expr {
        if self.ty(value) == to || !self.types().is_vector(to) || self.types().is_vector(self.ty(value)) {
            return self.convert(value, to);
        }
        let lane = self.convert(value, self.types().component(to));
        self.node(ExprKind::Splat(lane), to, self.unit[value].position)
    }

    #[inline]
    fn operands(&mut self, op: BinaryOp, left: Expr, right: Expr, position: Position) -> Parsed<Operands> {
        let (types, a, b) = (self.types(), self.ty(left), self.ty(right));
        let is_valid = if needs_integers(op) {
            types.is_integer(a) && types.is_integer(b)
        } else {
            types.is_real(a) && types.is_real(b)
        };
        if !is_valid {
            return self.other_operands(op, left, right, position);
        }
        let promoted = self.promoted_type(left);
        let ty = if op.is_shift() { promoted } else { types.common_real(promoted, self.promoted_type(right)) };
        Ok(Operands {
            left: ty,
            right: self.convert(right, ty),
            result: if op.is_comparison() { Type::INT } else { ty },
        })
    }

    /// The rules for pointers, complex numbers and vectors.
    fn other_operands(&mut self, op: BinaryOp, left: Expr, right: Expr, position: Position) -> Parsed<Operands> {
        use BinaryOp::*;
        let (types, a, b) = (self.types(), self.ty(left).unqualified(), self.ty(right));
        let is_equality = matches!(op, Equal | NotEqual);
        match (types.kind(a), types.kind(b)) {
            (Kind::Pointer(pointee), Kind::Integer(_) | Kind::Bool) if matches!(op, Add | Subtract) => {
                self.require_stride(pointee, position)?;
                Ok(Operands { left: a, right: self.convert(right, Type::LONG), result: a })
            }
            (Kind::Integer(_) | Kind::Bool, Kind::Pointer(pointee)) if op == Add => {
                self.require_stride(pointee, position)?;
                Ok(Operands { left: Type::LONG, right, result: b })
            }
            (Kind::Pointer(first), Kind::Pointer(second)) if op == Subtract => {
                let (first, second) =
                    (self.unit.types.strip_qualifiers(first), self.unit.types.strip_qualifiers(second));
                if !self.types().compatible(first, second) {
                    return Err(self.invalid_operands(op, left, right, position));
                }
                self.require_stride(first, position)?;
                Ok(Operands { left: a, right, result: Type::LONG })
            }
            _ if op.is_comparison() && (types.is_pointer(a) || types.is_pointer(b)) => {
                let ty = if types.is_pointer(a) { a } else { b };
                self.check_comparable(op, left, right, position)?;
                let right = if self.types().is_pointer(b) { right } else { self.convert(right, ty) };
                Ok(Operands { left: ty, right, result: Type::INT })
            }
            (Kind::Vector(..), _) | (_, Kind::Vector(..)) => self.vector_operands(op, left, right, position),
            _ if types.is_arithmetic(a)
                && types.is_arithmetic(b)
                && (is_equality || !op.is_comparison() && !needs_integers(op)) =>
            {
                let common =
                    self.unit.types.common(a, b).ok_or_else(|| self.invalid_operands(op, left, right, position))?;
                // A real operand stays real, so that no imaginary zero meets an infinity or loses its sign.
                let types = self.types();
                let stays_real = |ty| !types.is_complex(ty) && !is_equality && types.is_float(types.component(common));
                let [a, b] = [a, b].map(|ty| if stays_real(ty) { types.component(common) } else { common });
                Ok(Operands {
                    left: a,
                    right: self.convert(right, b),
                    result: if is_equality { Type::INT } else { common },
                })
            }
            _ => Err(self.invalid_operands(op, left, right, position)),
        }
    }

    fn vector_operands(&mut self, op: BinaryOp, left: Expr, right: Expr, position: Position) -> Parsed<Operands> {
        let (types, a, b) = (self.types(), self.ty(left), self.ty(right));
        let (vector, other) = if types.is_vector(a) { (types.base(a), b) } else { (types.base(b), a) };
        let lane = types.component(vector);
        let fits = match types.kind(other) {
            Kind::Vector(other_lane, _) => {
                types.size(other) == types.size(vector)
                    && (!op.is_shift() || types.size(other_lane) == types.size(lane))
            }
            _ => types.is_integer(other) || types.is_float(other) && types.is_float(lane),
        };
        if !fits || needs_integers(op) && !types.is_integer(lane) {
            return Err(self.invalid_operands(op, left, right, position));
        }
        let result = match (types.kind(vector), Types::integer_of_size(types.bytes(lane), true)) {
            (Kind::Vector(_, count), Some(mask)) if op.is_comparison() => self.unit.types.vector(mask, count),
            _ => vector,
        };
        Ok(Operands { left: vector, right: self.convert_operand(right, vector), result })
    }

    fn check_comparable(&mut self, op: BinaryOp, left: Expr, right: Expr, position: Position) -> Parsed<()> {
        let (a, b) = (self.ty(left), self.ty(right));
        let (warning, what) = match (self.types().pointee(a), self.types().pointee(b)) {
            _ if [a, b].iter().any(|&ty| !self.types().is_pointer(ty) && !self.types().is_integer(ty)) => {
                return Err(self.invalid_operands(op, left, right, position));
            }
            _ if a == b || self.is_null_pointer(left) || self.is_null_pointer(right) => return Ok(()),
            (Some(a), Some(b)) if self.common_pointee(a, b).is_some() => return Ok(()),
            (Some(_), Some(_)) => (warnings::COMPARE_DISTINCT_POINTER_TYPES, "pointers to different types"),
            _ => (warnings::POINTER_INTEGER_COMPARE, "a pointer and an integer"),
        };
        self.warn(warning, position, format!("comparison of {what}: {} and {}", self.show(a), self.show(b)));
        Ok(())
    }

    /// What a pointer that can hold either of two pointers points to.
    fn common_pointee(&mut self, a: Type, b: Type) -> Option<Type> {
        let types = &mut self.unit.types;
        let qualifiers = types.innermost(a).qualifiers() | types.innermost(b).qualifiers();
        let (a, b) = (types.strip_qualifiers(a), types.strip_qualifiers(b));
        let common = if types.is_void(a) || types.is_void(b) {
            Type::VOID
        } else {
            types.compatible(a, b).then(|| types.composite(a, b))?
        };
        Some(types.qualify(common, qualifiers))
    }

    #[inline]
    fn require_stride(&mut self, pointee: Type, position: Position) -> Parsed<()> {
        if self.types().stride(pointee).is_some() || self.types().has_variable_size(pointee) {
            return Ok(());
        }
        Err(self.error(position, format!("arithmetic on a pointer to the incomplete type {}", self.show(pointee))))
    }

    #[cold]
    fn invalid_operands(&mut self, op: BinaryOp, left: Expr, right: Expr, position: Position) -> Failed {
        let (a, b) = (self.show(self.ty(left)), self.show(self.ty(right)));
        self.error(position, format!("'{}' cannot be applied to {a} and {b}", op.spelling()))
    }

    fn truth(&self, value: Expr) -> Option<bool> {
        self.unit.constant(value).map(|bits| self.types().is_true(self.ty(value), bits))
    }

    pub(super) fn logical(&mut self, is_and: bool, left: Expr, right: Expr, position: Position) -> Parsed<Expr> {
        let (left, right) = (self.condition(left)?, self.condition(right)?);
        let known = self.truth(left).and_then(|first| if first == is_and { self.truth(right) } else { Some(first) });
        Ok(match known {
            Some(result) => self.int(result.into(), position),
            None => self.node(
                if is_and { ExprKind::And(left, right) } else { ExprKind::Or(left, right) },
                Type::INT,
                position,
            ),
        })
    }

    /// `condition ? then : otherwise`, where the arms are values and `then` may be left out.
    pub(super) fn choose(
        &mut self,
        condition: Expr,
        then: Option<Expr>,
        otherwise: Expr,
        position: Position,
    ) -> Parsed<Expr> {
        let condition = self.condition(condition)?;
        let first = then.unwrap_or(condition);
        let ty = self.conditional_type(first, otherwise, position)?;
        let otherwise = self.convert(otherwise, ty);
        let kind = match (self.truth(condition), then) {
            (Some(truth), _) => {
                let chosen = if truth { self.convert(first, ty) } else { otherwise };
                // The result is no bit-field, though the arm may be.
                return Ok(if self.bit_field(chosen).is_some() {
                    self.node(ExprKind::Convert { operand: chosen, explicit: false }, ty, position)
                } else {
                    chosen
                });
            }
            (None, Some(then)) => ExprKind::Conditional(condition, self.convert(then, ty), otherwise),
            (None, None) => ExprKind::OrElse(condition, otherwise),
        };
        Ok(self.node(kind, ty, position))
    }

    fn conditional_type(&mut self, first: Expr, second: Expr, position: Position) -> Parsed<Type> {
        let (types, a, b) = (self.types(), self.ty(first), self.ty(second));
        let (ty, what) = match (types.kind(a), types.kind(b)) {
            _ if types.is_arithmetic(a) && types.is_arithmetic(b) => {
                let (a, b) = (self.promoted_type(first), self.promoted_type(second));
                let common = self.unit.types.common(a, b);
                return common.ok_or_else(|| self.error(position, "a '_BitInt' cannot be part of a complex number"));
            }
            _ if types.base(a) == types.base(b) => return Ok(a),
            (Kind::Void, _) | (_, Kind::Void) => return Ok(Type::VOID),
            (Kind::Vector(..), Kind::Vector(..)) if types.size(a) == types.size(b) => return Ok(a),
            (Kind::Pointer(_), _) if self.is_null_pointer(second) => return Ok(a),
            (_, Kind::Pointer(_)) if self.is_null_pointer(first) => return Ok(b),
            (Kind::Pointer(a), Kind::Pointer(b)) => match self.common_pointee(a, b) {
                Some(pointee) => return Ok(self.unit.types.pointer(pointee)),
                None => (Type::VOID_POINTER, warnings::INCOMPATIBLE_POINTER_TYPES),
            },
            (Kind::Pointer(_), Kind::Integer(_) | Kind::Bool) => (a, warnings::INT_CONVERSION),
            (Kind::Integer(_) | Kind::Bool, Kind::Pointer(_)) => (b, warnings::INT_CONVERSION),
            _ => {
                return Err(self.error(
                    position,
                    format!("the arms of '?:' have the incompatible types {} and {}", self.show(a), self.show(b)),
                ));
            }
        };
        self.warn(
            what,
            position,
            format!("the arms of '?:' have the different types {} and {}", self.show(a), self.show(b)),
        );
        Ok(ty)
    }

    #[inline]
    pub(super) fn require_modifiable(&mut self, target: Expr) -> Parsed<()> {
        let (types, ty) = (self.types(), self.ty(target));
        let message = match types.kind(ty) {
            _ if !self.unit.is_lvalue(target) => {
                "cannot assign to this expression, which is a value of type % and not an object"
            }
            Kind::Array(..) | Kind::Function(_) => "cannot assign to something of type %",
            _ if ty.is_const() => "cannot assign to an object of the constant type %",
            _ if types.size(ty).is_none() => "cannot assign to an object of the incomplete type %",
            Kind::Record(_) if types.contains_const(ty) => "cannot assign to %, which has a constant member",
            _ => return Ok(()),
        };
        Err(self.bad_type(target, message))
    }

    pub(super) fn assign(&mut self, target: Expr, value: Expr, position: Position) -> Parsed<Expr> {
        self.require_modifiable(target)?;
        let ty = self.ty(target).unqualified();
        let value = self.assignable(value, ty, "assignment")?;
        Ok(self.node(ExprKind::Assign(target, value), ty, position))
    }

    /// `target op= operand`.
    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        target: Expr,
        operand: Expr,
        yields_old: bool,
        position: Position,
    ) -> Parsed<Expr> {
        self.require_modifiable(target)?;
        let ty = self.ty(target).unqualified();
        let Operands { left: via, right, result } = self.operands(op, target, operand, position)?;
        if !(self.types().is_arithmetic(ty) && self.types().is_arithmetic(result)
            || self.types().base(ty) == self.types().base(result))
        {
            return Err(self.invalid_operands(op, target, operand, position));
        }
        let (via, right) = match self.has_half_parts(via) {
            true => (self.widened_type(via), self.widened(right)),
            false => (via, right),
        };
        Ok(self.node(ExprKind::Update { op, yields_old, target, operand: right, via }, ty, position))
    }

    pub(super) fn increment(
        &mut self,
        operator: T,
        target: Expr,
        yields_old: bool,
        position: Position,
    ) -> Parsed<Expr> {
        let one = self.int(1, position);
        self.update(
            if operator == T::PlusPlus { BinaryOp::Add } else { BinaryOp::Subtract },
            target,
            one,
            yields_old,
            position,
        )
    }

    pub(super) fn prefix(&mut self, operator: T, operand: Expr, position: Position) -> Parsed<Expr> {
        match operator {
            T::Extension => return Ok(operand),
            T::Ampersand => return self.address_of(operand, position),
            T::PlusPlus | T::MinusMinus => return self.increment(operator, operand, false, position),
            T::Real | T::Imag => return self.complex_part(operand, operator == T::Imag, position),
            _ => {}
        }
        let value = self.rvalue(operand)?;
        let (types, ty) = (self.types(), self.ty(value));
        let is_number = types.is_arithmetic(ty) || types.is_vector(ty);
        match operator {
            T::Star => self.dereference(value, position),
            T::Bang if types.is_scalar(ty) => Ok(self.unary_node(UnaryOp::Not, value, Type::INT, position)),
            T::Plus if is_number => Ok(self.promote(value)),
            T::Minus | T::Tilde
                if is_number
                    && (operator == T::Minus || types.is_complex(ty) || types.is_integer(types.component(ty))) =>
            {
                let value = self.promote(value);
                let op = if operator == T::Minus { UnaryOp::Negate } else { UnaryOp::Complement };
                if let Some(unrounded) = self.unrounded(value) {
                    let result = self.unary_node(op, unrounded, self.ty(unrounded), position);
                    return Ok(self.rounded(result, self.ty(value)));
                }
                Ok(self.unary_node(op, value, self.ty(value), position))
            }
            _ => Err(self.error(position, format!("'{}' cannot be applied to {}", operator.describe(), self.show(ty)))),
        }
    }

    fn unary_node(&mut self, op: UnaryOp, operand: Expr, ty: Type, position: Position) -> Expr {
        match self.unit.constant(operand) {
            Some(bits) => self.constant(self.types().fold_unary(op, self.ty(operand), bits), ty, position),
            None => self.node(ExprKind::Unary(op, operand), ty, position),
        }
    }

    pub(super) fn complex_part(&mut self, operand: Expr, imaginary: bool, position: Position) -> Parsed<Expr> {
        let ty = self.ty(operand);
        if let Kind::Complex(part) = self.types().kind(ty) {
            let ty = part.with(ty.qualifiers().without(Qualifiers::ATOMIC));
            return Ok(self.node(ExprKind::Part { operand, imaginary }, ty, position));
        }
        if !self.types().is_real(ty) {
            return Err(self.bad_type(operand, "% has no real and imaginary parts"));
        }
        if !imaginary {
            return Ok(operand);
        }
        let (value, zero) = (self.rvalue(operand)?, self.zero(ty, position));
        Ok(if self.unit.constant(value).is_some() { zero } else { self.comma(value, zero) })
    }

    pub(super) fn dereference(&mut self, pointer: Expr, position: Position) -> Parsed<Expr> {
        match self.types().pointee(self.ty(pointer)) {
            Some(pointee) => Ok(self.node(ExprKind::Dereference(pointer), pointee, position)),
            None => Err(self.error(
                position,
                format!("cannot dereference {}, which is not a pointer", self.show(self.ty(pointer))),
            )),
        }
    }

    pub(super) fn address_of(&mut self, object: Expr, position: Position) -> Parsed<Expr> {
        if !self.unit.is_lvalue(object) {
            return Err(self.bad_type(object, "cannot take the address of a value of type % that is not an object"));
        }
        self.require_one_function(object)?;
        if self.bit_field(object).is_some() {
            return Err(self.error(position, "cannot take the address of a bit-field"));
        }
        if self.unit.is_reversed(object)
            && self.types().bytes(self.ty(object)) > 1
            && self.types().is_scalar(self.ty(object))
        {
            return Err(self.error(position, "cannot take the address of a big-endian number"));
        }
        if let ExprKind::Local(local) | ExprKind::Literal(local, _) = self.unit[object].kind {
            self.unit[local].address_taken = true;
        }
        let ty = self.unit.types.pointer(self.ty(object));
        Ok(match self.unit.fixed_address(object) {
            Some(address) => self.constant(address.into(), ty, position),
            None => self.node(ExprKind::AddressOf(object), ty, position),
        })
    }

    pub(super) fn subscript(&mut self, base: Expr, index: Expr, position: Position) -> Parsed<Expr> {
        let ty = self.ty(base);
        let pointer = if let Kind::Vector(lane, _) = self.types().kind(ty) {
            let vector = self.materialize(base)?;
            let lane = lane.with(ty.qualifiers());
            let (address, ty) = (self.address_of(vector, position)?, self.unit.types.pointer(lane));
            self.convert(address, ty)
        } else {
            self.rvalue(base)?
        };
        if !self.types().is_pointer(self.ty(pointer)) && !self.types().is_pointer(self.ty(index)) {
            return Err(self.bad_type(pointer, "cannot index %, which is neither an array nor a pointer"));
        }
        let address = self.binary(BinaryOp::Add, pointer, index, position)?;
        self.dereference(address, position)
    }

    /// The member with a name, or the anonymous member that holds it.
    #[inline]
    pub(super) fn find_member(&mut self, record: Type, name: Token) -> Parsed<FieldId> {
        self.types().member(record, name.symbol).ok_or_else(|| self.no_member(record, name))
    }

    #[cold]
    fn no_member(&mut self, record: Type, name: Token) -> Failed {
        let reason = match self.types().kind(record) {
            _ if self.damaged_records.contains(&self.types().base(record)) => return Failed,
            Kind::Record(_) if self.types().is_complete(record) => "",
            Kind::Record(_) => ": it is incomplete",
            Kind::Pointer(_) => ": it is a pointer, so use '->'",
            _ => ": it is not a structure or union",
        };
        let mut candidates = Vec::new();
        self.types().each_member_name(record, &mut |name| candidates.push(name));
        let message = format!("{} has no member '{}'{reason}", self.show(record), self.text(name.symbol));
        self.misspelt(name.position, message, name.symbol, candidates)
    }

    pub(super) fn member(&mut self, mut base: Expr, name: Token, through_pointer: bool) -> Parsed<Expr> {
        if through_pointer {
            let pointer = self.rvalue(base)?;
            base = self.dereference(pointer, name.position)?;
        }
        if let Kind::Vector(_, count) = self.types().kind(self.ty(base)) {
            return self.named_lanes(base, name, count);
        }
        loop {
            let record = self.ty(base);
            let id = self.find_member(record, name)?;
            let field = *self.types().field(id);
            if self.advices.has_deprecated_members && self.scopes.may_be_deprecated(name.symbol) {
                self.note_use(super::advice::Subject::Member(self.types().base(record), name.symbol), name);
            }
            let ty = self.unit.types.qualify(field.ty, record.qualifiers().without(Qualifiers::ATOMIC));
            base = self.node(ExprKind::Member(base, id), ty, name.position);
            if field.name.is_some() {
                return Ok(base);
            }
        }
    }
}
