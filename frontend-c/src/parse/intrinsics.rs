//! Calls of the x86 intrinsics, and the built-in functions that ask about the processor.
//!
//! The headers declare no intrinsic. A name that nothing has declared is looked up in their table instead, once one of
//! them has been read.

use luffer_intrinsics::{Intrinsic, Operand, Question};
use luffer_ir::{self as ir};

use super::scope::Meaning;
use super::{Parsed, Parser};
use crate::ast::{Builtin, Expr};
use crate::source::Position;
use crate::target::Architecture;
use crate::token::Token;
use crate::types::{Qualifiers, Type, Types};

/// The type that the headers declare to say that they have been read.
const MARK: &str = "__luffer_intrinsics";
/// The intrinsics whose names start so need no header.
pub(super) const BUILT_IN: &str = "__builtin_ia32_";

impl Parser<'_> {
    /// The number in the unit of the intrinsic that an undeclared name stands for, if it does.
    pub(super) fn target_intrinsic_named(&mut self, name: Token) -> Parsed<Option<u16>> {
        if !self.spelling(name.symbol).starts_with(b"_") || self.options.target.architecture != Architecture::X86 {
            return Ok(None);
        }
        let (text, mark) = (self.text(name.symbol), self.intern(MARK));
        if !text.starts_with(BUILT_IN) && !matches!(self.scopes.meaning(mark), Meaning::Typedef(_)) {
            return Ok(None);
        }
        let Some(intrinsic) = Intrinsic::named(&text) else {
            // An implicit declaration would only fail at the link, and a configure script would take it for a yes.
            let is_reserved = ["_mm_", "_mm256_", "_mm512_"].iter().any(|start| text.starts_with(start));
            return if is_reserved {
                Err(self.unsupported(name.position, &format!("the intrinsic '{text}'")))
            } else {
                Ok(None)
            };
        };
        self.unit.intrinsics.push(intrinsic);
        Ok(Some(u16::try_from(self.unit.intrinsics.len() - 1).expect("each name is looked up once")))
    }

    pub(super) fn target_intrinsic(&mut self, number: u16, arguments: &[Expr], position: Position) -> Parsed<Expr> {
        let Intrinsic { ref parameters, result, .. } = self.unit.intrinsics[usize::from(number)];
        let (parameters, mut converted) = (parameters.clone(), Vec::new());
        if arguments.len() != parameters.len() {
            let amount = if arguments.len() < parameters.len() { "few" } else { "many" };
            let message = format!("too {amount} arguments: expected {}, found {}", parameters.len(), arguments.len());
            return Err(self.error(position, message));
        }
        for (&argument, parameter) in arguments.iter().zip(parameters) {
            let ty = self.operand_type(parameter);
            let value = self.argument(argument, ty)?;
            let known = matches!(parameter, Operand::Immediate(_)).then(|| self.unit.evaluate_integer(value)).flatten();
            converted.push(known.map_or(value, |known| self.int(known as i32, position)));
        }
        let ty = result.map_or(Type::VOID, |result| self.operand_type(result));
        Ok(self.builtin(Builtin::Target(number), &converted, ty, position))
    }

    fn operand_type(&mut self, operand: Operand) -> Type {
        let number = |ty: ir::Type, is_signed| match ty {
            ir::F32 => Type::FLOAT,
            ir::F64 => Type::DOUBLE,
            ir::I64 if is_signed => Type::LONG_LONG,
            ir::I64 => Type::LONG_LONG.to_unsigned(),
            _ => Types::integer_of_size(ty.bytes().into(), is_signed).unwrap_or(Type::INT),
        };
        match operand {
            Operand::Number(ty) => number(ty, true),
            Operand::Unsigned(ty) | Operand::Mask(ty) => number(ty, false),
            Operand::Immediate(_) => Type::INT,
            Operand::Pointer => self.unit.types.pointer(Type::VOID.with(Qualifiers::CONST | Qualifiers::VOLATILE)),
            Operand::Vector(ty) => {
                let integer = if ty.bytes() == 8 { ir::I32 } else { ir::I64 };
                let lane = if ty.lane().is_float() { ty.lane() } else { integer };
                self.unit.types.vector(number(lane, true), ty.bytes() / lane.bytes())
            }
        }
    }

    /// `__builtin_cpu_supports`, or `__builtin_cpu_is`.
    pub(super) fn ask_processor(&mut self, about_maker: bool, name: Expr, position: Position) -> Parsed<Expr> {
        if self.options.target.architecture != Architecture::X86 {
            return Err(self.unsupported(position, &format!("asking the processor on {}", self.options.target.triple)));
        }
        let Some(name) = self.unit.string_behind(name).map(|name| String::from_utf8_lossy(name).into_owned()) else {
            return Err(self.error(position, "this argument must be a string literal"));
        };
        let (question, what) = if about_maker {
            (Question::is_made_by(&name), "processor")
        } else {
            (Question::supports(&name), "feature")
        };
        let question =
            question.ok_or_else(|| self.unsupported(position, &format!("asking for the {what} '{name}'")))?;
        self.unit.questions.push(question);
        let number = self.int(self.unit.questions.len() as i32 - 1, position);
        Ok(self.builtin(Builtin::AskProcessor, &[number], Type::INT, position))
    }
}
