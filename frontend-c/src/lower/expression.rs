//! Expressions, for their values or only for their effects.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, Flags};
use luffer_sanitizers::AccessKind;

use super::Lowering;
use super::place::{Memory, Place, Storage};
use crate::ast::{BinaryOp, Builtin, Expr, ExprKind, UnaryOp};
use crate::constant::{comparison, opcode};
use crate::types::{Kind, Type};

/// A value with its type.
pub(super) type Operand = (Value, Type);

impl Lowering<'_, '_> {
    #[inline]
    pub(super) fn value(&mut self, expr: Expr) -> Value {
        // Most operands are variables.
        if let ExprKind::Load(object) = self.unit[expr].kind
            && let ExprKind::Local(local) = self.unit[object].kind
            && let Some(Storage::Variable(variable)) = self.shared.locals[local.index()]
        {
            return self.b.get(variable);
        }
        self.compute(expr)
    }

    fn compute(&mut self, expr: Expr) -> Value {
        use ExprKind::*;
        let (b, ty) = (self.b, self.ty(expr));
        match self.unit[expr].kind {
            Constant(bits) => b.bits(self.value_type(ty), bits.into()),
            WideConstant(bits) => b.bits(self.value_type(ty), self.unit[bits]),
            Load(object) => {
                let place = self.place(object);
                self.checked_load(object, place)
            }
            Decay(_)
            | AddressOf(_)
            | Local(_)
            | Global(_)
            | String(_)
            | Literal(..)
            | Dereference(_)
            | Member(..)
            | Part { .. } => {
                let object = if let Decay(object) | AddressOf(object) = self.unit[expr].kind { object } else { expr };
                let memory = self.memory(object);
                self.address(memory)
            }
            LabelAddress(label) => {
                self.shared.labels[label.index()].symbol.map_or(self.nothing, |symbol| b.address(symbol))
            }
            Convert { operand, .. } if self.types.is_void(ty) => {
                self.effect(operand);
                self.nothing
            }
            Convert { operand, .. } if self.value_type(ty) == ir::BOOL => self.truth(operand),
            Convert { .. } | Binary(..) => self.chain(expr),
            Unary(UnaryOp::Not, _) | And(..) | Or(..) => b.convert_unsigned(self.truth(expr), ir::I32),
            Unary(op, operand) => {
                let value = self.value(operand);
                let checked = (op == UnaryOp::Negate).then(|| self.checked_negation(expr, (value, ty))).flatten();
                checked.unwrap_or_else(|| self.unary(op, (value, ty)))
            }
            Splat(lane) => {
                let lane = self.value(lane);
                self.splat(lane, ty)
            }
            MakeComplex(real, imaginary) => {
                let parts = (self.value(real), self.value(imaginary));
                self.make_complex(parts, ty)
            }
            Comma(first, second) => {
                self.effect(first);
                self.value(second)
            }
            Conditional(condition, then, otherwise) => self.conditional(condition, then, otherwise, ty),
            OrElse(first, second) => self.or_else(first, second, ty),
            Assign(target, value) => self.assign(target, value, true),
            Update { .. } => self.update(expr, true),
            Call(callee, arguments) => self.call(callee, self.unit.arguments(arguments), ty, None),
            Builtin(question @ (self::Builtin::IsConstant | self::Builtin::ObjectSize), arguments) => {
                // The program does not evaluate the operand, so its arithmetic promises nothing.
                let wraps = std::mem::replace(&mut self.shared.wraps, true);
                let checking = std::mem::take(&mut self.shared.checking);
                let answer = self.builtin(question, self.unit.arguments(arguments), ty, self.unit[expr].position);
                (self.shared.wraps, self.shared.checking) = (wraps, checking);
                answer
            }
            Builtin(builtin, arguments) => {
                self.builtin(builtin, self.unit.arguments(arguments), ty, self.unit[expr].position)
            }
            Statements(block) => self.statement_expression(block),
            VariableSize(array) => self.size_of(array),
        }
    }

    /// Lowers an expression whose value is not used.
    pub(super) fn effect(&mut self, expr: Expr) {
        use ExprKind::*;
        match self.unit[expr].kind {
            Assign(target, value) => _ = self.assign(target, value, false),
            Update { .. } => _ = self.update(expr, false),
            Constant(_) | WideConstant(_) => {}
            Convert { operand, .. } => self.effect(operand),
            Load(object) if !self.types.contains_volatile(self.ty(object)) && !self.ty(object).is_atomic() => {
                _ = self.place(object)
            }
            Comma(..) => {
                let (start, first) =
                    self.descend(expr, |kind| if let Comma(left, _) = kind { Some(left) } else { None });
                self.effect(first);
                while let Some(Comma(_, right)) = self.ascend(start).map(|link| self.unit[link].kind) {
                    self.effect(right);
                }
            }
            Conditional(condition, then, otherwise) => self.conditional_effect(condition, Some(then), Some(otherwise)),
            And(condition, then) => self.conditional_effect(condition, Some(then), None),
            Or(condition, otherwise) => self.conditional_effect(condition, None, Some(otherwise)),
            Call(callee, _) => {
                self.value(expr);
                if matches!(self.unit[callee].kind, Global(function) if self.unit[function].flags.has(crate::ast::Flags::NO_RETURN))
                {
                    self.check_builtin(self::Builtin::Unreachable, &[], self.unit[expr].position);
                    self.b.unreachable();
                }
            }
            Builtin(self::Builtin::Expect, arguments) => self.effect(self.unit.arguments(arguments)[0]),
            _ => _ = self.value(expr),
        }
    }

    /// Stacks the nodes down a chain of left operands. Returns where they start, and the expression at the bottom.
    #[inline]
    pub(super) fn descend(&mut self, mut expr: Expr, left: impl Fn(ExprKind) -> Option<Expr>) -> (usize, Expr) {
        let start = self.shared.spine.len();
        while let Some(next) = left(self.unit[expr].kind) {
            self.shared.spine.push(expr);
            expr = next;
        }
        (start, expr)
    }

    /// The next node up the chain that [`Self::descend`] stacked from `start`.
    #[inline]
    pub(super) fn ascend(&mut self, start: usize) -> Option<Expr> {
        if self.shared.spine.len() > start { self.shared.spine.pop() } else { None }
    }

    /// Lowers binary operators and conversions without recursing on the left.
    fn chain(&mut self, expr: Expr) -> Value {
        let (start, first) = self.descend(expr, |kind| match kind {
            ExprKind::Binary(_, left, _) | ExprKind::Convert { operand: left, .. } => Some(left),
            _ => None,
        });
        let mut operand = (self.value(first), self.ty(first));
        while let Some(link) = self.ascend(start) {
            let ty = self.ty(link);
            let value = match self.unit[link].kind {
                ExprKind::Binary(op, left, right) if self.is_checking() => {
                    self.checked_link(link, op, operand, [left, right])
                }
                ExprKind::Binary(op, _, right) => {
                    let right = (self.value(right), self.ty(right));
                    self.signal_nans(link, op, operand, right.0);
                    self.binary(op, operand, right, ty)
                }
                _ => self.checked_conversion(self.unit[link].position, operand, ty),
            };
            operand = (value, ty);
        }
        operand.0
    }

    pub(super) fn convert(&self, (value, from): Operand, to: Type) -> Value {
        let (b, types) = (self.b, self.types);
        match (types.value_type(from), types.value_type(to)) {
            _ if types.is_emulated(from) || types.is_emulated(to) => self.convert_emulated((value, from), to),
            (Some(source), Some(target)) if source == target => value,
            (Some(source), Some(target)) if source.is_vector() || target.is_vector() => b.bitcast(value, target),
            (Some(source), Some(target)) => {
                let is_signed = types.is_signed(if source.is_float() { to } else { from });
                let convert =
                    |value| if is_signed { b.convert(value, target) } else { b.convert_unsigned(value, target) };
                if self.shared.pins_floats
                    && (source.is_float() || target.is_float())
                    && ![source, target].contains(&ir::BOOL)
                {
                    return self.pin(convert(self.pin(value)));
                }
                let result = convert(value);
                if source.is_float() && target.is_int() { b.promise(result, Flags::IN_RANGE) } else { result }
            }
            _ if types.is_void(to) || types.is_record(to) => value,
            _ if types.is_complex(from) || types.is_complex(to) => self.convert_complex((value, from), to),
            // What is left is a vector's bytes taken as another type.
            (Some(_), _) => self.spill(value, from),
            (None, _) => self.read(Memory::at(value, 0, to)),
        }
    }

    pub(super) fn unary(&self, op: UnaryOp, (value, ty): Operand) -> Value {
        match self.types.value_type(ty) {
            _ if self.types.is_emulated(ty) => self.emulated_unary(op, (value, ty)),
            _ if self.types.is_vector(ty) && self.types.is_half(self.types.component(ty)) => {
                self.map_lanes(ty, |index| self.emulated_unary(op, (self.lane((value, ty), index), Type::FLOAT16)))
            }
            Some(_) if op == UnaryOp::Complement => self.b.not(value),
            Some(_) => self.no_wrap(self.b.neg(value), ty),
            None if self.types.is_complex(ty) => self.negate_complex(op, (value, ty)),
            None => self.map_lanes(ty, |index| {
                let lane = self.lane((value, ty), index);
                if op == UnaryOp::Complement { self.b.not(lane) } else { self.b.neg(lane) }
            }),
        }
    }

    #[inline]
    fn no_wrap(&self, result: Value, ty: Type) -> Value {
        if self.types.is_signed(ty) && !self.shared.wraps {
            self.b.promise(result, Flags::NO_SIGNED_WRAP)
        } else {
            result
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Operand, right: Operand, result: Type) -> Value {
        match (self.types.kind(left.1), self.types.kind(right.1)) {
            (Kind::Vector(..), _) => self.vector_binary(op, left, right.0, result),
            _ if op.is_comparison() => self.b.convert_unsigned(self.compare(op, left, right.0), ir::I32),
            (Kind::Complex(_), _) | (_, Kind::Complex(_)) => self.complex_binary(op, left, right, result),
            (Kind::Pointer(pointee), Kind::Pointer(_)) => self.distance(left.0, right.0, pointee),
            (Kind::Pointer(pointee), _) => self.index(left.0, right.0, pointee, op == BinaryOp::Subtract),
            (_, Kind::Pointer(pointee)) => self.index(right.0, left.0, pointee, false),
            _ if self.types.is_emulated(result) => self.emulated_arithmetic(op, left, right.0),
            _ => {
                let value = self.arithmetic(op, left, right.0);
                if matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply) {
                    self.no_wrap(value, result)
                } else {
                    value
                }
            }
        }
    }

    /// One operation on numbers, or on vectors of them, that wraps.
    #[inline]
    pub(super) fn arithmetic(&self, op: BinaryOp, (left, ty): Operand, right: Value) -> Value {
        if self.types.is_emulated(ty) {
            return self.emulated_arithmetic(op, (left, ty), right);
        }
        let is_float = self.types.is_float(ty);
        let opcode = opcode(op, is_float, self.types.is_signed(ty));
        if is_float && self.shared.pins_floats {
            return self.pin(self.b.apply(opcode, &[self.pin(left), self.pin(right)]));
        }
        let value = self.b.apply(opcode, &[left, right]);
        if matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && !is_float {
            self.b.promise(value, Flags::NO_TRAP)
        } else {
            value
        }
    }

    /// Passes a value through empty assembly. An operation between two of these is neither folded, moved nor dropped.
    #[cold]
    pub(super) fn pin(&self, value: Value) -> Value {
        let operands = vec![ir::AssemblyOperand { role: ir::AssemblyRole::InputOutput, constraint: "X".into() }];
        let empty = ir::InlineAssembly { template: String::new(), operands, clobbers: Vec::new() };
        self.b.inline_assembly(empty, &[value], &[self.b.type_of(value)])[0]
    }

    /// A `bool`, or for vectors whose lanes have the operand's type, a mask.
    pub(super) fn compare(&self, op: BinaryOp, (left, ty): Operand, right: Value) -> Value {
        let (integer, float) = comparison(op, self.types.is_signed(ty));
        match self.types.kind(ty) {
            _ if self.types.is_emulated(ty) => self.compare_emulated(op, (left, ty), right),
            Kind::Float(_) => self.b.compare_float(float, left, right),
            Kind::Complex(_) => self.compare_complex(op, (left, ty), right),
            _ => self.b.compare(integer, left, right),
        }
    }

    fn index(&mut self, pointer: Value, index: Value, pointee: Type, goes_back: bool) -> Value {
        let b = self.b;
        let bytes = match (self.types.stride(pointee), b.constant_bits(index)) {
            (Some(stride), Some(index)) => {
                let bytes = (index as i64).wrapping_mul(stride as i64);
                return b.offset(pointer, if goes_back { bytes.wrapping_neg() } else { bytes });
            }
            (Some(1), _) => index,
            (Some(stride), _) if stride.is_power_of_two() => b.shift_left(index, self.size(stride.ilog2().into())),
            _ => b.mul(index, self.size_of(pointee)),
        };
        b.add_bytes(pointer, if goes_back { b.neg(bytes) } else { bytes })
    }

    fn distance(&mut self, left: Value, right: Value, pointee: Type) -> Value {
        let b = self.b;
        let bytes = b.sub(b.convert(left, ir::I64), b.convert(right, ir::I64));
        let Some(stride) = self.types.stride(pointee) else { return b.div(bytes, self.size_of(pointee)) };
        if stride <= 1 {
            return bytes;
        }
        // The division is exact, so it is a shift and a multiplication by the inverse of the odd factor.
        let (twos, odd) = (stride.trailing_zeros(), stride >> stride.trailing_zeros());
        let shifted = if twos == 0 { bytes } else { b.shift_right(bytes, self.size(twos.into())) };
        let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
        if odd == 1 { shifted } else { b.mul(shifted, self.size(inverse)) }
    }

    fn assign(&mut self, target: Expr, value: Expr, is_used: bool) -> Value {
        let value = self.value(value);
        let place = self.place_for(target, AccessKind::Store);
        let result = if is_used { self.stored_value(place, value, self.ty(target)) } else { value };
        self.store(place, value);
        result
    }

    fn update(&mut self, expr: Expr, is_used: bool) -> Value {
        let ExprKind::Update { op, yields_old, target, operand, via } = self.unit[expr].kind else {
            return self.nothing;
        };
        let (ty, operand) = (self.ty(expr), self.right_operand(op, operand));
        let result = if self.types.is_complex(operand.1) { operand.1 } else { via };
        let position = self.unit[expr].position;
        let combine = |this: &mut Self, old| {
            let combined = this.checked_binary(position, op, (this.convert((old, ty), via), via), operand, result);
            this.checked_conversion(position, (combined, result), ty)
        };
        let place = self.place(target);
        if let Place::Memory(memory) = place
            && memory.ty.is_atomic()
        {
            return self.atomic_assignment(self.address(memory), ty, (op, operand), yields_old, combine);
        }
        let old = self.load(place);
        let new = combine(self, old);
        let value = match (is_used, yields_old) {
            (false, _) => new,
            (true, true) => self.snapshot(old, ty),
            (true, false) => self.stored_value(place, new, ty),
        };
        self.store(place, new);
        value
    }
}
