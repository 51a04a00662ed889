//! Calls: their arguments, and the conversions that a prototype, or the lack of one, gives them.

use smallvec::SmallVec;

use super::{Parsed, Parser};
use crate::ast::{Expr, ExprKind, Flags, List};
use crate::source::Position;
use crate::token::TokenKind as T;
use crate::types::{Prototype, Type};

pub(super) type Arguments = SmallVec<[Expr; 8]>;

impl Parser<'_> {
    /// Parses a list of values in parentheses.
    pub(super) fn arguments(&mut self) -> Parsed<Arguments> {
        self.expect(T::LeftParen)?;
        let mut arguments = Arguments::new();
        if !self.at(T::RightParen) {
            while arguments.is_empty() || self.eat(T::Comma) {
                arguments.push(self.value()?);
            }
        }
        self.expect(T::RightParen)?;
        Ok(arguments)
    }

    pub(super) fn argument_list(&mut self, arguments: &[Expr]) -> List {
        let start = self.unit.argument_lists.len() as u32;
        self.unit.argument_lists.extend_from_slice(arguments);
        List { start, count: arguments.len() as u32 }
    }

    pub(super) fn call(&mut self, callee: Expr, arguments: &mut [Expr], position: Position) -> Parsed<Expr> {
        self.call_with(callee, arguments, position, true)
    }

    /// With `may_choose`, the callee stands for every function of its name.
    fn call_with(
        &mut self,
        callee: Expr,
        arguments: &mut [Expr],
        position: Position,
        may_choose: bool,
    ) -> Parsed<Expr> {
        let function = match self.unit[callee].kind {
            ExprKind::Global(global) if self.types().is_function(self.ty(callee)) => Some(global),
            _ => None,
        };
        if let Some(global) = function.filter(|&global| self.unit[global].flags.has(Flags::OVERLOADED))
            && let Some(name) = self.unit[global].name.filter(|_| may_choose)
        {
            let chosen = self.resolve_overload(name, arguments, position)?;
            return self.call_with(chosen, arguments, position, false);
        }
        let callee = if function.is_some() { callee } else { self.rvalue(callee)? };
        let Some(signature) = self.types().signature(self.ty(callee)) else {
            return Err(self.bad_type(callee, "cannot call %, which is not a function"));
        };
        let (result, prototype) = (signature.result, signature.prototype);
        let (count, ty) = (signature.parameters.len(), self.ty(callee));
        if arguments.len() < count || arguments.len() > count && prototype == Prototype::Fixed {
            let amount = if arguments.len() < count { "few" } else { "many" };
            let message = format!("too {amount} arguments: expected {count}, found {}", arguments.len());
            let declared = function.map_or(Position::NONE, |function| self.unit[function].position);
            return Err(self.error_with_note(position, message, declared, "the function is declared here"));
        }
        if !self.types().is_void(result) && self.types().size(result).is_none() {
            return Err(self.error(position, format!("the function returns the incomplete type {}", self.show(result))));
        }
        for (index, argument) in arguments.iter_mut().enumerate() {
            let parameter = self.types().signature(ty).and_then(|signature| signature.parameters.get(index).copied());
            *argument = self.pass(*argument, parameter)?;
        }
        if let Some(function) = function {
            if self.unit.built_in_callees.contains(&callee)
                && let Some(bits) = self.fold_library_call(function, arguments, result)
            {
                return Ok(self.constant(bits, result, position));
            }
            self.function.calls_returns_twice |= self.unit[function].flags.has(Flags::RETURNS_TWICE);
            if self.unit[function].flags.has(Flags::ALLOCA) {
                self.note_alloca();
            }
            if prototype == Prototype::Variadic {
                self.check_format(function, arguments);
            }
        }
        if self.options.exceptions
            && let Some(cleanup) = self.unit.cleanup(self.function.jumps.guard)
            && !function.is_some_and(|function| self.unit[function].flags.has(Flags::NO_THROW | Flags::RETURNS_TWICE))
        {
            self.unit.cleanups_at.insert(callee, cleanup);
        }
        let list = self.argument_list(arguments);
        Ok(self.node(ExprKind::Call(callee, list), result, position))
    }

    /// Converts an argument to its parameter's type, or promotes it if there is no parameter.
    fn pass(&mut self, argument: Expr, parameter: Option<Type>) -> Parsed<Expr> {
        let (types, ty) = (self.types(), self.ty(argument));
        if types.size(parameter.unwrap_or(ty)).is_none() {
            let message =
                format!("cannot pass an argument of the incomplete type {}", self.show(parameter.unwrap_or(ty)));
            return Err(self.error(self.unit[argument].position, message));
        }
        let Some(parameter) = parameter else {
            return Ok(self.convert(argument, types.promote_argument(self.promoted_type(argument))));
        };
        if parameter == ty && !types.is_record(ty) {
            return Ok(argument);
        }
        let takes = |member: Type| {
            types.compatible_unqualified(member, ty)
                || types.is_pointer(member) && (types.is_pointer(ty) || self.is_null_pointer(argument))
        };
        match types.transparent_members(parameter).iter().find(|field| takes(field.ty)) {
            Some(field) => self.union_holding(argument, field.ty, parameter),
            None => self.assignable(argument, parameter, "passing an argument"),
        }
    }
}
