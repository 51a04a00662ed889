//! `ms_abi`: function types with the convention of Windows, and the plain pointer that is their `va_list`.

use luffer_ir::Convention;

use super::{Parsed, Parser};
use crate::ast::{Expr, ExprKind};
use crate::source::Position;
use crate::target::Architecture;
use crate::types::{Kind, Signature, Type};

impl Parser<'_> {
    /// Gives the convention to the function that a type is, or leads to through pointers and arrays.
    pub(super) fn with_windows_convention(&mut self, ty: Type, position: Position) -> Parsed<Type> {
        if self.options.target.architecture != Architecture::X86 {
            return Err(self.unsupported(position, "the attribute 'ms_abi' on this target"));
        }
        match (self.types().kind(ty), self.types().signature(ty)) {
            (Kind::Function(_), Some(signature)) => {
                let signature = Signature { convention: Convention::Windows, ..signature.clone() };
                Ok(self.unit.types.function(signature))
            }
            (Kind::Pointer(pointee), _) => {
                let pointee = self.with_windows_convention(pointee, position)?;
                Ok(self.unit.types.pointer(pointee).with(ty.qualifiers()))
            }
            (Kind::Array(element, length), _) => {
                let element = self.with_windows_convention(element, position)?;
                Ok(self.unit.types.array(element, length))
            }
            _ => Err(self.error(position, format!("'ms_abi' is for functions, and not for {}", self.show(ty)))),
        }
    }

    /// The address of a `__builtin_ms_va_list`, if the value was read from one.
    pub(super) fn windows_list_address(&mut self, value: Expr) -> Parsed<Option<Expr>> {
        let is_list = self.options.target.architecture == Architecture::X86
            && self.types().pointee(self.ty(value)) == Some(Type::CHAR);
        match self.unit[value].kind {
            ExprKind::Load(object) if is_list => {
                let object = self.materialize(object)?;
                self.address_of(object, self.unit[value].position).map(Some)
            }
            _ => Ok(None),
        }
    }
}
