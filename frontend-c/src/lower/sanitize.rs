//! `-fsanitize=`: says what C forbids at each operation, and leaves the checks themselves to a [`Checker`].

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, Module, Opcode};
use luffer_sanitizers::{AccessKind, Checker, Number, Sanitizers, Site};

use super::expression::Operand;
use super::library::Expansion;
use super::place::{Memory, Place};
use super::{Lowering, Shared};
use crate::ast::{BinaryOp, Builtin, Expr, ExprKind, Global, GlobalId, LocalId};
use crate::constant::opcode;
use crate::options::Standard;
use crate::parse::Annotations;
use crate::source::Position;
use crate::types::{Kind, Length, Type};

/// What is checked in the function being lowered.
#[derive(Clone, Copy, Default)]
pub(super) struct Checking {
    enabled: Sanitizers,
    has_nonnull_result: bool,
    /// Only `-ftrapv` asks for the check of overflow.
    is_for_trapv: bool,
}

fn annotations(global: &Global) -> Annotations {
    global.extras.as_ref().map(|extras| extras.sanitizing).unwrap_or_default()
}

impl Shared<'_> {
    /// The sanitisers that must leave a definition's IR alone: those that it is exempt from, and those that lowering obeys.
    pub(super) fn exemptions(&self, global: &Global) -> Sanitizers {
        let is_checked_here =
            self.unit.types.is_function(global.ty) && self.options.sanitizers.enabled.has(Sanitizers::CHECKS);
        annotations(global).exempt | if is_checked_here { Sanitizers::UNDEFINED } else { Sanitizers::NONE }
    }

    pub(super) fn start_checking(&mut self, function: GlobalId, traps_overflow: bool) {
        let Annotations { exempt, has_nonnull_result, .. } = annotations(&self.unit[function]);
        let mut enabled =
            (self.options.sanitizers.enabled & (Sanitizers::CHECKS | Sanitizers::ADDRESS)).without(exempt);
        if self.wraps || self.options.standard == Standard::C89 {
            enabled = enabled.without(Sanitizers::SHIFT_BASE);
        }
        let is_for_trapv = traps_overflow && !enabled.has(Sanitizers::SIGNED_OVERFLOW);
        if is_for_trapv {
            enabled |= Sanitizers::SIGNED_OVERFLOW;
        }
        self.checking = Checking { enabled, has_nonnull_result, is_for_trapv };
    }

    /// Marks the module's definitions for what is added after the passes.
    pub(super) fn finish_checking(&mut self, module: &mut Module) {
        if let Err(error) = luffer_sanitizers::prepare(module, &self.options.sanitizers) {
            self.fail(Position::NONE, error.message);
        }
    }
}

impl<'a, 'unit: 'a> Lowering<'a, 'unit> {
    #[inline]
    pub(super) fn is_checking(&self) -> bool {
        !self.shared.checking.enabled.is_empty()
    }

    /// Whether locals get lifetimes even in code that is not optimised.
    pub(super) fn checks_scopes(&self) -> Option<bool> {
        self.shared.checking.enabled.has(Sanitizers::ADDRESS).then_some(!self.options.sanitizers.ignores_scopes)
    }

    fn checker(&self, position: Position) -> Checker<'a> {
        let (sources, options) = (&self.shared.session.sources, &self.shared.options.sanitizers);
        let site = sources.place(position).map_or(Site { file: "<unknown>", line: 0, column: 0 }, |place| Site {
            file: sources.name(place.file),
            line: place.line,
            column: place.column,
        });
        let Checking { enabled, is_for_trapv, .. } = self.shared.checking;
        let trapping = options.trapping | if is_for_trapv { Sanitizers::SIGNED_OVERFLOW } else { Sanitizers::NONE };
        Checker { b: self.b, options, enabled, trapping, site }
    }

    fn spelling(&self, ty: Type) -> String {
        self.types.display(ty.unqualified(), &self.shared.session.symbols)
    }

    fn number<'n>(&self, (value, ty): Operand, name: &'n str) -> Number<'n> {
        Number { value, name, is_signed: self.types.is_signed(ty) }
    }

    /// Whether a type is an integer that fills its value.
    fn is_whole_integer(&self, ty: Type) -> bool {
        self.types.is_integer(ty)
            && self.types.value_type(ty).is_some_and(|it| it.is_int() && it.bits() == self.types.bits(ty))
    }

    fn is_plain_float(&self, ty: Type) -> bool {
        self.types.is_float(ty) && self.types.value_type(ty).is_some_and(|it| it.is_float())
    }

    fn checks_overflow(&self, ty: Type) -> bool {
        self.shared.checking.enabled.has(Sanitizers::SIGNED_OVERFLOW)
            && !self.shared.wraps
            && self.is_whole_integer(ty)
            && self.types.is_signed(ty)
    }

    /// Lowers a binary operator, whose left operand has been.
    #[cold]
    pub(super) fn checked_link(&mut self, link: Expr, op: BinaryOp, left: Operand, operands: [Expr; 2]) -> Value {
        let (ty, position) = (self.ty(link), self.unit[link].position);
        let right = self.right_operand(op, operands[1]);
        self.signal_nans(link, op, left, right.0);
        for (pointer, index) in [(operands[0], right.0), (operands[1], left.0)] {
            if let (BinaryOp::Add, ExprKind::Decay(array)) = (op, self.unit[pointer].kind) {
                self.check_index(position, array, index, true);
            }
        }
        self.checked_binary(position, op, left, right, ty)
    }

    /// The right operand for [`Self::checked_binary`]. A shift's count has been converted to the type of the base, which
    /// could hide its size or its sign, so it is taken as it was written.
    #[inline]
    pub(super) fn right_operand(&mut self, op: BinaryOp, mut right: Expr) -> Operand {
        if self.is_checking()
            && op.is_shift()
            && let ExprKind::Convert { operand, explicit: false } = self.unit[right].kind
            && [operand, right].iter().all(|&it| self.is_whole_integer(self.ty(it)))
            && self.types.bits(self.ty(operand)) >= self.types.bits(self.ty(right))
        {
            right = operand;
        }
        (self.value(right), self.ty(right))
    }

    /// As [`Self::binary`], with the checks that are on.
    pub(super) fn checked_binary(
        &mut self,
        position: Position,
        op: BinaryOp,
        left: Operand,
        mut right: Operand,
        result: Type,
    ) -> Value {
        use BinaryOp::*;
        if !self.is_checking() || op.is_comparison() {
            return self.binary(op, left, right, result);
        }
        let (mut checker, name) = (self.checker(position), self.spelling(left.1));
        let number = self.number(left, &name);
        match op {
            Add | Subtract if self.types.is_pointer(result) => {
                let (pointer, count) = if self.types.is_pointer(left.1) { (left, right) } else { (right, left) };
                let size = self.size_of(self.types.pointee(pointer.1).unwrap_or(Type::VOID));
                checker.pointer_step(pointer.0, count.0, if op == Add { size } else { self.b.neg(size) });
            }
            Add | Subtract | Multiply if self.checks_overflow(left.1) && self.checks_overflow(result) => {
                return checker.arithmetic(opcode(op, false, true), number, right.0);
            }
            Add | Subtract | Multiply
                if self.types.carrier(left.1) != left.1 && self.checks_overflow(self.types.carrier(left.1)) =>
            {
                let narrow = |result| self.wrap(result, left.1);
                return checker.narrow_arithmetic(opcode(op, false, true), number, right.0, narrow);
            }
            Divide | Remainder
                if left.1 == right.1 && (self.is_whole_integer(left.1) || self.is_plain_float(left.1)) =>
            {
                checker.division(number, right.0);
                if !self.types.is_float(left.1)
                    && checker.enabled.has(Sanitizers::DIVISION_BY_ZERO | Sanitizers::SIGNED_OVERFLOW)
                {
                    // With no promise, a division that has been reported traps on every target.
                    return self.b.apply(opcode(op, false, number.is_signed), &[left.0, right.0]);
                }
            }
            ShiftLeft | ShiftRight if self.is_whole_integer(left.1) => {
                let count_name = self.spelling(right.1);
                let count = self.number(right, &count_name);
                if op == ShiftRight || !number.is_signed {
                    checker.enabled = checker.enabled.without(Sanitizers::SHIFT_BASE);
                }
                checker.shift_count(number, count);
                checker.shift_base(number, count, false);
                right = (self.convert(right, left.1), left.1);
            }
            _ => {}
        }
        self.binary(op, left, right, result)
    }

    /// The negation of a signed integer, if that is to be checked.
    #[inline]
    pub(super) fn checked_negation(&self, expr: Expr, operand: Operand) -> Option<Value> {
        self.checks_overflow(operand.1).then(|| {
            self.checker(self.unit[expr].position).negation(self.number(operand, &self.spelling(operand.1)));
            self.b.neg(operand.0)
        })
    }

    /// As [`Self::convert`], with the checks that are on.
    #[inline]
    pub(super) fn checked_conversion(&self, position: Position, operand: Operand, to: Type) -> Value {
        if self.shared.checking.enabled.has(Sanitizers::FLOAT_CAST)
            && self.is_plain_float(operand.1)
            && self.is_whole_integer(to)
        {
            let (from_name, to_name) = (self.spelling(operand.1), self.spelling(to));
            let float = self.number(operand, &from_name);
            self.checker(position).float_cast(float, self.value_type(to), &to_name, self.types.is_signed(to));
        }
        self.convert(operand, to)
    }

    /// Where an object is that is about to be read or written.
    #[cold]
    pub(super) fn checked_memory(&mut self, object: Expr, kind: AccessKind) -> Memory {
        let memory = self.checked_part(object, kind);
        // A report of a wrong address gives the access's own line, and not its statement's.
        self.locate(self.unit[object].position);
        memory
    }

    fn checked_part(&mut self, object: Expr, kind: AccessKind) -> Memory {
        let (ty, position) = (self.ty(object), self.unit[object].position);
        let pointer = match self.unit[object].kind {
            ExprKind::Member(base, field) => {
                let (outer, field) = (self.checked_part(base, AccessKind::Member), self.types.field(field));
                return Memory {
                    offset: outer.offset.wrapping_add(field.offset as i64),
                    ty,
                    bits: field.bits,
                    ..outer
                };
            }
            ExprKind::Dereference(pointer) => pointer,
            _ => return self.memory(object),
        };
        if let ExprKind::Decay(whole) | ExprKind::AddressOf(whole) = self.unit[pointer].kind {
            return Memory { ty, ..self.checked_part(whole, kind) };
        }
        if let Some((decayed, array, index)) = self.subscript(pointer) {
            let whole = self.checked_part(array, kind);
            let (start, index) = ((self.address(whole), self.ty(decayed)), (self.value(index), self.ty(index)));
            self.check_index(position, array, index.0, false);
            return Memory::at(self.binary(BinaryOp::Add, start, index, start.1), 0, ty);
        }
        let (address, checker, name) = (self.value(pointer), self.checker(position), self.spelling(ty));
        if self.types.is_complete(self.types.innermost(ty)) {
            checker.access(address, kind, &name, self.types.align(ty));
            // A program may give a union, or a struct with a tail, less room than its type has.
            if self.is_optimized && self.types.is_scalar(ty) {
                checker.room(address, kind, &name, self.types.bytes(ty));
            }
        }
        Memory::at(address, 0, ty)
    }

    /// If a pointer is an array plus an index: the decayed array, the array and the index.
    fn subscript(&self, pointer: Expr) -> Option<(Expr, Expr, Expr)> {
        let ExprKind::Binary(BinaryOp::Add, left, right) = self.unit[pointer].kind else { return None };
        [(left, right), (right, left)].into_iter().find_map(|(decayed, index)| match self.unit[decayed].kind {
            ExprKind::Decay(array) if self.types.is_array(self.ty(array)) => Some((decayed, array, index)),
            _ => None,
        })
    }

    fn check_index(&mut self, position: Position, array: Expr, index: Value, may_be_end: bool) {
        if !self.shared.checking.enabled.has(Sanitizers::BOUNDS) || self.may_be_longer(array) {
            return;
        }
        let limit = match self.types.kind(self.ty(array)) {
            Kind::Array(_, Length::Fixed(length @ 1..)) => self.size(length + u64::from(may_be_end)),
            Kind::Array(_, Length::Variable(local)) => self.b.add(self.length_in(local), self.size(may_be_end.into())),
            _ => return,
        };
        self.checker(position).index(index, limit, &self.spelling(self.ty(array)));
    }

    fn length_in(&mut self, local: LocalId) -> Value {
        let place = self.local_place(local);
        self.load(place)
    }

    /// Whether an array ends a record that is reached through a pointer. Old code gives such a one any length.
    fn may_be_longer(&self, array: Expr) -> bool {
        let mut part = array;
        while let ExprKind::Member(outer, field) = self.unit[part].kind {
            let record = self.ty(outer);
            let is_last = self.types.field_number(record, field) + 1 == self.types.fields(record).len();
            if !is_last && !self.types.record(record).is_some_and(|record| record.is_union) {
                return false;
            }
            part = outer;
        }
        part != array && matches!(self.unit[part].kind, ExprKind::Dereference(_))
    }

    /// As [`Self::load`], for the place of this object.
    #[inline]
    pub(super) fn checked_load(&mut self, object: Expr, place: Place) -> Value {
        if self.shared.checking.enabled.has(Sanitizers::BOOL)
            && let Place::Memory(memory @ Memory { bits: None, .. }) = place
            && self.types.value_type(memory.ty) == Some(ir::BOOL)
            && !memory.ty.is_atomic()
        {
            let byte = self.read(Memory { ty: Type::UNSIGNED_CHAR.with(memory.ty.qualifiers()), ..memory });
            return self.checker(self.unit[object].position).boolean(byte, &self.spelling(memory.ty));
        }
        self.load(place)
    }

    /// Checks the lengths of a variable-length array that is being declared.
    pub(super) fn check_lengths(&mut self, array: LocalId) {
        let mut ty = self.unit[array].ty;
        while let (Kind::Array(element, length), true) = (self.types.kind(ty), self.is_checking()) {
            if let Length::Variable(local) = length {
                let length = self.length_in(local);
                self.checker(self.unit[array].position).length(length);
            }
            ty = element;
        }
    }

    #[inline]
    pub(super) fn check_builtin(&self, builtin: Builtin, values: &[Value], position: Position) {
        match builtin {
            _ if !self.is_checking() => {}
            Builtin::Unreachable => self.checker(position).unreachable(),
            // The operand of a wide `_BitInt` is its address.
            _ if values.first().is_some_and(|&value| !self.b.type_of(value).is_int()) => {}
            Builtin::LeadingZeros => self.checker(position).zero_count(Opcode::LeadingZeros, values[0]),
            Builtin::TrailingZeros => self.checker(position).zero_count(Opcode::TrailingZeros, values[0]),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn check_arguments(&self, callee: Expr, arguments: &[Expr], values: &[Value]) {
        let (ExprKind::Global(function), true) = (self.unit[callee].kind, self.is_checking()) else { return };
        let nonnull = annotations(&self.unit[function]).nonnull;
        // With no list, the attribute is about the declared parameters.
        let declared = self.types.signature(self.ty(callee)).map_or(0, |signature| signature.parameters.len());
        let count = if nonnull == u64::MAX { declared } else { arguments.len() };
        for (index, (&argument, &value)) in (0..u64::BITS).zip(arguments.iter().zip(values).take(count)) {
            if nonnull >> index & 1 != 0 && self.types.is_pointer(self.ty(argument)) {
                self.checker(self.unit[argument].position).argument(value, index + 1);
            }
        }
    }

    /// Checks the operands of a library function that becomes an operation.
    #[inline]
    pub(super) fn check_expansion(&self, expansion: Expansion, callee: Expr, values: &[Value], result: Type) {
        let (position, has_type) = (self.unit[callee].position, |value, ty| self.b.type_of(value) == ty);
        match (expansion, values) {
            _ if !self.is_checking() => {}
            (Expansion::Copy(ir::Flags::NO_ALIAS), &[to, from, size])
                if has_type(to, ir::PTR) && has_type(from, ir::PTR) && has_type(size, ir::I64) =>
            {
                self.checker(position).overlap(to, from, size)
            }
            (Expansion::Absolute, &[value])
                if self.checks_overflow(result) && has_type(value, self.value_type(result)) =>
            {
                self.checker(position).negation(self.number((value, result), &self.spelling(result)))
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn check_result(&self, value: Option<Expr>, results: &[Value]) {
        if let (true, Some(value), &[result]) = (self.shared.checking.has_nonnull_result, value, results)
            && self.types.is_pointer(self.result)
        {
            self.checker(self.unit[value].position).result(result);
        }
    }
}
