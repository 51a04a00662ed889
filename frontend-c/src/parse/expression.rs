//! The grammar of expressions. The rules for their types are in `operators`, `convert` and `call`.

use super::scope::Meaning;
use super::{Failed, Parsed, Parser, warnings};
use crate::ast::{BinaryOp, Expr, ExprKind, Flags};
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::{Length, Qualifiers, Type};

/// How tightly a binary operator binds, from 1, and which it is unless it is `&&` or `||`.
#[inline]
fn binary_operator(kind: T) -> (u8, Option<BinaryOp>) {
    match kind {
        T::Star => (10, Some(BinaryOp::Multiply)),
        T::Slash => (10, Some(BinaryOp::Divide)),
        T::Percent => (10, Some(BinaryOp::Remainder)),
        T::Plus => (9, Some(BinaryOp::Add)),
        T::Minus => (9, Some(BinaryOp::Subtract)),
        T::ShiftLeft => (8, Some(BinaryOp::ShiftLeft)),
        T::ShiftRight => (8, Some(BinaryOp::ShiftRight)),
        T::Less => (7, Some(BinaryOp::Less)),
        T::LessEqual => (7, Some(BinaryOp::LessEqual)),
        T::Greater => (7, Some(BinaryOp::Greater)),
        T::GreaterEqual => (7, Some(BinaryOp::GreaterEqual)),
        T::EqualEqual => (6, Some(BinaryOp::Equal)),
        T::BangEqual => (6, Some(BinaryOp::NotEqual)),
        T::Ampersand => (5, Some(BinaryOp::BitAnd)),
        T::Caret => (4, Some(BinaryOp::BitXor)),
        T::Pipe => (3, Some(BinaryOp::BitOr)),
        T::AmpersandAmpersand => (2, None),
        T::PipePipe => (1, None),
        _ => (0, None),
    }
}

#[inline]
fn compound_assignment(kind: T) -> Option<BinaryOp> {
    match kind {
        T::StarEqual => Some(BinaryOp::Multiply),
        T::SlashEqual => Some(BinaryOp::Divide),
        T::PercentEqual => Some(BinaryOp::Remainder),
        T::PlusEqual => Some(BinaryOp::Add),
        T::MinusEqual => Some(BinaryOp::Subtract),
        T::ShiftLeftEqual => Some(BinaryOp::ShiftLeft),
        T::ShiftRightEqual => Some(BinaryOp::ShiftRight),
        T::AmpersandEqual => Some(BinaryOp::BitAnd),
        T::CaretEqual => Some(BinaryOp::BitXor),
        T::PipeEqual => Some(BinaryOp::BitOr),
        _ => None,
    }
}

impl Parser<'_> {
    /// An assignment expression, as a value.
    pub(super) fn value(&mut self) -> Parsed<Expr> {
        let expr = self.assignment()?;
        self.rvalue(expr)
    }

    /// A comma expression, as a value.
    pub(super) fn full_value(&mut self) -> Parsed<Expr> {
        let expr = self.expression()?;
        self.rvalue(expr)
    }

    /// The value and type of an integer constant expression.
    pub(super) fn integer_constant(&mut self) -> Parsed<(i128, Type)> {
        let position = self.token.position;
        let expr = self.conditional()?;
        let expr = self.rvalue(expr)?;
        let value = self.unit.evaluate_integer(expr).ok_or_else(|| {
            let is_too_wide = self.types().is_wide(self.ty(expr)) && self.unit.is_number(expr);
            let message =
                if is_too_wide { "this constant must fit in 128 bits" } else { "expected an integer constant" };
            self.error(position, message)
        })?;
        Ok((value, self.ty(expr)))
    }

    /// An integer constant expression that must not be negative.
    pub(super) fn count(&mut self) -> Parsed<u64> {
        let position = self.token.position;
        let (value, _) = self.integer_constant()?;
        u64::try_from(value).map_err(|_| self.error(position, format!("the value {value} is out of range here")))
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let mut left = self.assignment()?;
        while self.eat(T::Comma) {
            let (first, second) = (self.rvalue(left)?, self.value()?);
            self.check_discarded(first);
            left = self.comma(first, second);
        }
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Parsed<Expr> {
        let target = self.conditional()?;
        let op = compound_assignment(self.token.kind);
        if op.is_none() && !self.at(T::Equal) {
            return Ok(target);
        }
        let position = self.advance().position;
        let value = self.nested(Self::value)?;
        match op {
            Some(op) => self.update(op, target, value, false, position),
            None => self.assign(target, value, position),
        }
    }

    #[inline]
    fn conditional(&mut self) -> Parsed<Expr> {
        let first = self.unary()?;
        let condition = if binary_operator(self.token.kind).0 > 0 { self.binary_chain(first, 1)? } else { first };
        if self.at(T::Question) { self.nested(|parser| parser.conditional_arms(condition)) } else { Ok(condition) }
    }

    fn conditional_arms(&mut self, condition: Expr) -> Parsed<Expr> {
        let position = self.advance().position;
        let then = if self.at(T::Colon) { None } else { Some(self.conditional_arm(Self::full_value)?) };
        self.expect(T::Colon)?;
        let otherwise = self.conditional_arm(Self::conditional)?;
        self.choose(condition, then, otherwise, position)
    }

    /// Parses the operators after `left` that bind at least as tightly as `weakest`.
    fn binary_chain(&mut self, mut left: Expr, weakest: u8) -> Parsed<Expr> {
        loop {
            let (strength, op) = binary_operator(self.token.kind);
            if strength < weakest {
                return Ok(left);
            }
            let operator = self.advance();
            left = self.rvalue(left)?;
            let mut right = self.unary()?;
            if binary_operator(self.token.kind).0 > strength {
                right = self.nested(|parser| parser.binary_chain(right, strength + 1))?;
            }
            let right = self.rvalue(right)?;
            left = match op {
                Some(op) => self.binary(op, left, right, operator.position)?,
                None => self.logical(operator.kind == T::AmpersandAmpersand, left, right, operator.position)?,
            };
        }
    }

    /// A unary or cast expression.
    #[inline]
    fn unary(&mut self) -> Parsed<Expr> {
        let primary = match self.token.kind {
            T::Identifier => {
                let name = self.advance();
                self.identifier(name)?
            }
            T::Number => {
                let number = self.advance();
                self.number(number)?
            }
            _ => return self.nested(Self::compound_unary),
        };
        self.postfix(primary)
    }

    fn compound_unary(&mut self) -> Parsed<Expr> {
        let Token { kind, position, .. } = self.token;
        let primary = match kind {
            T::LeftParen => return self.after_parenthesis(false),
            T::Ampersand
            | T::Star
            | T::Plus
            | T::Minus
            | T::Tilde
            | T::Bang
            | T::PlusPlus
            | T::MinusMinus
            | T::Real
            | T::Imag
            | T::Extension => {
                self.advance();
                let operand = self.unary()?;
                return self.prefix(kind, operand, position);
            }
            T::AmpersandAmpersand => return self.label_address(),
            T::Sizeof | T::Alignof => return self.size_or_alignment(),
            T::String => self.string_literal()?,
            T::Character => self.character()?,
            T::Generic => self.generic_selection()?,
            T::True | T::False | T::Nullptr => {
                self.advance();
                self.constant(
                    (kind == T::True).into(),
                    if kind == T::Nullptr { Type::NULL_POINTER } else { Type::BOOL },
                    position,
                )
            }
            _ => return Err(self.expected("an expression")),
        };
        self.postfix(primary)
    }

    fn label_address(&mut self) -> Parsed<Expr> {
        let position = self.advance().position;
        let label = self.label_use()?;
        self.unit[label].address_taken_in = self.function.current.map(|(function, _)| function);
        Ok(self.node(ExprKind::LabelAddress(label), Type::VOID_POINTER, position))
    }

    /// Parses what starts with `(`. For `sizeof`, a type alone is taken as an object of that type.
    fn after_parenthesis(&mut self, type_suffices: bool) -> Parsed<Expr> {
        let position = self.advance().position;
        if !self.starts_type(self.token) {
            if matches!(self.token.kind, T::Static | T::Constexpr | T::Register | T::ThreadLocal) {
                let object = self.stored_compound_literal(position)?;
                return self.postfix(object);
            }
            let inner = if self.at(T::LeftBrace) { self.statement_expression()? } else { self.expression()? };
            self.expect(T::RightParen)?;
            return self.postfix(inner);
        }
        let lengths = self.lengths.len();
        let ty = self.type_name()?;
        self.expect(T::RightParen)?;
        if !self.at(T::LeftBrace) && !type_suffices {
            let operand = self.unary()?;
            let value = self.cast(operand, ty, position)?;
            return Ok(self.after_lengths(lengths, value));
        }
        let object = if self.at(T::LeftBrace) {
            self.compound_literal(ty, None, position)?
        } else {
            let pointer = self.unit.types.pointer(ty);
            let null = self.constant(0, pointer, position);
            self.node(ExprKind::Dereference(null), ty, position)
        };
        if self.lengths.len() == lengths {
            return self.postfix(object);
        }
        let address = self.address_of(object, position)?;
        let address = self.after_lengths(lengths, address);
        let object = self.dereference(address, position)?;
        self.postfix(object)
    }

    /// Puts the array lengths noted since `start` before a value.
    pub(super) fn after_lengths(&mut self, start: usize, value: Expr) -> Expr {
        if self.lengths.len() == start {
            return value;
        }
        let lengths = self.lengths.split_off(start);
        self.sequence(&lengths, value)
    }

    fn size_or_alignment(&mut self) -> Parsed<Expr> {
        let Token { kind, position, .. } = self.advance();
        let was_static = std::mem::take(&mut self.in_static_initializer);
        let operand = if self.at(T::LeftParen) { self.after_parenthesis(true)? } else { self.unary()? };
        self.in_static_initializer = was_static;
        let ty = self.ty(operand);
        if self.bit_field(operand).is_some() && self.unit.is_lvalue(operand) {
            return Err(self.error(position, format!("'{}' cannot be applied to a bit-field", kind.describe())));
        }
        if kind == T::Sizeof && self.types().has_variable_size(ty) {
            let (address, size) = (self.rvalue(operand)?, self.node(ExprKind::VariableSize(ty), Type::SIZE, position));
            return Ok(self.comma(address, size));
        }
        let measured = if kind == T::Sizeof { ty } else { self.types().innermost(ty) };
        let Some(size) = self.types().stride(measured) else {
            return Err(self.error(
                position,
                format!("'{}' cannot be applied to the incomplete type {}", kind.describe(), self.show(ty)),
            ));
        };
        let value = if kind == T::Sizeof { size } else { self.alignment_of(operand).into() };
        Ok(self.constant(value.into(), Type::SIZE, position))
    }

    fn alignment_of(&self, operand: Expr) -> u32 {
        let asked = match self.unit[operand].kind {
            ExprKind::Local(local) => self.unit[local].align,
            ExprKind::Global(global) => self.unit[global].align,
            ExprKind::Member(_, field) => self.types().field(field).align,
            _ => 0,
        };
        if asked == 0 { self.types().align(self.ty(operand)) } else { asked }
    }

    #[inline]
    fn postfix(&mut self, operand: Expr) -> Parsed<Expr> {
        let is_postfix =
            matches!(self.token.kind, T::LeftBracket | T::LeftParen | T::Dot | T::Arrow | T::PlusPlus | T::MinusMinus);
        if is_postfix { self.postfix_chain(operand) } else { Ok(operand) }
    }

    fn postfix_chain(&mut self, mut operand: Expr) -> Parsed<Expr> {
        let depth = self.depth;
        loop {
            self.descend()?;
            let Token { kind, position, .. } = self.token;
            operand = match kind {
                T::LeftBracket => {
                    self.advance();
                    let index = self.full_value()?;
                    self.expect(T::RightBracket)?;
                    self.subscript(operand, index, position)?
                }
                T::LeftParen => {
                    let mut arguments = self.arguments()?;
                    self.call(operand, &mut arguments, self.unit[operand].position)?
                }
                T::Dot | T::Arrow => {
                    self.advance();
                    let name = self.expect(T::Identifier)?;
                    self.member(operand, name, kind == T::Arrow)?
                }
                T::PlusPlus | T::MinusMinus => {
                    self.advance();
                    self.increment(kind, operand, true, position)?
                }
                _ => break,
            };
        }
        self.depth = depth;
        Ok(operand)
    }

    #[inline]
    pub(super) fn identifier(&mut self, name: Token) -> Parsed<Expr> {
        self.note_name(name);
        let (kind, ty) = match self.scopes.meaning(name.symbol) {
            Meaning::Local(local) => {
                self.unit[local].used = true;
                (ExprKind::Local(local), self.unit[local].ty)
            }
            Meaning::Global(global) => {
                self.unit[global].flags |= Flags::REFERENCED;
                (ExprKind::Global(global), self.unit[global].ty)
            }
            _ => return self.name_of_no_object(name),
        };
        Ok(self.node(kind, ty, name.position))
    }

    #[inline(never)]
    fn name_of_no_object(&mut self, name: Token) -> Parsed<Expr> {
        match self.scopes.meaning(name.symbol) {
            Meaning::Enumerator(value, ty) => Ok(self.constant(self.unit[value], ty, name.position)),
            Meaning::Intrinsic(intrinsic) => self.nested(|parser| parser.intrinsic(intrinsic, name)),
            Meaning::Typedef(_) => Err(self
                .error(name.position, format!("expected an expression, but '{}' is a type", self.text(name.symbol)))),
            Meaning::Broken => Err(Failed),
            _ => self.undeclared(name),
        }
    }

    #[cold]
    fn undeclared(&mut self, name: Token) -> Parsed<Expr> {
        let Token { symbol, position, .. } = name;
        if matches!(self.spelling(symbol), b"__func__" | b"__FUNCTION__" | b"__PRETTY_FUNCTION__") {
            return Ok(self.function_name(position));
        }
        let intrinsic = match self.own_intrinsic_named(self.spelling(symbol)) {
            None => self.target_intrinsic_named(name)?.map(super::builtins::Intrinsic::Target),
            known => known,
        };
        if let Some(intrinsic) = intrinsic {
            self.scopes.redefine(symbol, Meaning::Intrinsic(intrinsic));
            return self.identifier(name);
        }
        if let Some(library_name) = self.text(symbol).strip_prefix("__builtin_") {
            let function = self.library_function(library_name, position);
            return function.ok_or_else(|| {
                self.unsupported(position, &format!("the built-in function '__builtin_{library_name}'"))
            });
        }
        if self.at(T::LeftParen) && !self.is_c23() {
            let message = format!("call to the undeclared function '{}'", self.text(symbol));
            let help = self
                .may_suggest()
                .then(|| self.nearest(symbol, self.scopes.visible().map(|(symbol, _)| symbol)))
                .flatten();
            self.source.with_session(|session| {
                let warning = session.warn(warnings::IMPLICIT_FUNCTION_DECLARATION, position, message);
                help.map(|help| _ = warning.help(help))
            });
            let global = self.implicit_function(symbol, position);
            self.scopes.declare(symbol, Meaning::Global(global));
            return self.identifier(name);
        }
        let candidates = self.scopes.visible().map(|(symbol, _)| symbol).collect();
        self.scopes.declare(symbol, Meaning::Broken);
        Err(self.misspelt(position, format!("use of the undeclared name '{}'", self.text(symbol)), symbol, candidates))
    }

    pub(super) fn function_name(&mut self, position: Position) -> Expr {
        let symbol = self.function.current.and_then(|(function, _)| self.unit[function].name);
        let string = self.function.name.filter(|_| symbol.is_some()).unwrap_or_else(|| {
            let bytes: Box<[u8]> = [symbol.map_or(&[][..], |symbol| self.spelling(symbol)), &[0]].concat().into();
            self.unit.add(bytes)
        });
        self.function.name = Some(string);
        let length = Length::Fixed(self.unit[string].len() as u64);
        let ty = self.unit.types.array(Type::CHAR.with(Qualifiers::CONST), length);
        self.node(ExprKind::String(string), ty, position)
    }

    fn generic_selection(&mut self) -> Parsed<Expr> {
        let position = self.advance().position;
        self.expect(T::LeftParen)?;
        let ty =
            if self.starts_type(self.token) { self.type_name()? } else { self.value().map(|value| self.ty(value))? };
        let (mut chosen, mut default) = (None, None);
        while self.eat(T::Comma) {
            let position = self.token.position;
            let association = if self.eat(T::Default) { None } else { Some(self.type_name()?) };
            self.expect(T::Colon)?;
            let expr = self.assignment()?;
            let slot = match association {
                None => &mut default,
                Some(association) if self.types().compatible(association, ty) => &mut chosen,
                Some(_) => continue,
            };
            if slot.replace(expr).is_some() {
                return Err(self.error(position, "an earlier association of this '_Generic' matches the same type"));
            }
        }
        self.expect(T::RightParen)?;
        chosen
            .or(default)
            .ok_or_else(|| self.error(position, format!("no association of this '_Generic' matches {}", self.show(ty))))
    }
}
