//! The library functions that are C's spelling of one of the IR's operations, at every level and without a library.
//! Calls of the others are left to the `library` pass.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, F32, F64, F80, F128, Flags, I32, I64, PTR};
use smallvec::SmallVec;

use super::Lowering;
use crate::ast::{Expr, ExprKind, GlobalId, Linkage};
use crate::types::Type;

/// What a call of a function is replaced by, if its types are the library's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expansion {
    None,
    Alloca,
    Copy(Flags),
    Fill,
    Absolute,
    CopySign,
    /// These two are operations only where they need not set `errno`.
    SquareRoot,
    Power,
}

/// What a function's name means to the library, and whether a call that lacks `__builtin_` may mean that too.
#[derive(Clone, Copy)]
pub(super) struct Meaning {
    expansion: Expansion,
    is_the_librarys: bool,
}

impl Lowering<'_, '_> {
    #[inline]
    pub(super) fn expansion(&mut self, callee: Expr, arguments: &[Expr]) -> Expansion {
        let ExprKind::Global(function) = self.unit[callee].kind else { return Expansion::None };
        let Meaning { expansion, is_the_librarys } =
            self.shared.expansions[function.index()].unwrap_or_else(|| self.meaning(function));
        let knows_library = expansion == Expansion::Alloca || !(self.options.freestanding || self.options.no_builtins);
        let applies = expansion != Expansion::None
            && (is_the_librarys && knows_library || self.unit.built_in_callees.contains(&callee))
            && arguments.iter().all(|&argument| self.types.value_type(self.ty(argument)).is_some())
            && !arguments.iter().any(|&argument| self.types.is_emulated(self.ty(argument)))
            && !self.is_withheld(function, callee);
        if applies { expansion } else { Expansion::None }
    }

    /// Whether `-fno-builtin-NAME` names a callee that is not spelled with `__builtin_`.
    fn is_withheld(&self, function: GlobalId, callee: Expr) -> bool {
        self.is_not_built_in(function) && !self.unit.built_in_callees.contains(&callee)
    }

    #[inline]
    pub(super) fn is_not_built_in(&self, function: GlobalId) -> bool {
        self.options.not_built_in.iter().any(|name| *name == self.shared.symbol_name(function))
    }

    fn meaning(&mut self, function: GlobalId) -> Meaning {
        let name = self.shared.symbol_name(function);
        let expansion = match &*name {
            "alloca" => Expansion::Alloca,
            "memcpy" => Expansion::Copy(Flags::NO_ALIAS),
            "memmove" => Expansion::Copy(Flags::NONE),
            "memset" => Expansion::Fill,
            "abs" | "labs" | "llabs" | "imaxabs" | "fabs" | "fabsf" | "fabsl" | "fabsf128" => Expansion::Absolute,
            "copysign" | "copysignf" | "copysignl" | "copysignf128" => Expansion::CopySign,
            "sqrt" | "sqrtf" => Expansion::SquareRoot,
            "pow" | "powf" => Expansion::Power,
            _ => Expansion::None,
        };
        let is_the_librarys = match expansion {
            Expansion::None => false,
            _ if self.unit[function].linkage != Linkage::External => false,
            Expansion::Absolute | Expansion::CopySign | Expansion::SquareRoot => true,
            // Copies and fills may become calls of these again, which must not recurse. A wrapper checks their size.
            _ => !self.shared.definitions.contains_key(&name) && !self.shared.is_wrapper(&self.unit[function]),
        };
        *self.shared.expansions[function.index()].insert(Meaning { expansion, is_the_librarys })
    }

    pub(super) fn expand(&self, expansion: Expansion, values: &[Value], result: Type) -> Option<Value> {
        if expansion == Expansion::None {
            return None;
        }
        let (b, result) = (self.b, self.types.value_type(result)?);
        let types: SmallVec<[ir::Type; 3]> = values.iter().map(|&value| b.type_of(value)).collect();
        let is_plain_arithmetic = self.options.no_math_errno && !self.shared.pins_floats;
        match (expansion, result, &types[..]) {
            (Expansion::Alloca, PTR, [I32 | I64]) => return Some(b.alloca(values[0], 16)),
            (Expansion::Copy(flags), PTR, [PTR, PTR, I32 | I64]) => {
                b.copy_bytes(values[0], values[1], values[2], flags)
            }
            (Expansion::Fill, PTR, [PTR, I32, I32 | I64]) => b.fill(values[0], values[1], values[2]),
            (Expansion::Absolute, F32 | F64 | F80 | F128, &[ty]) if ty == result => return Some(b.abs(values[0])),
            (Expansion::Absolute, I32 | I64, &[ty]) if ty == result => {
                return Some(b.select(b.lt(values[0], b.int(ty, 0)), b.neg(values[0]), values[0]));
            }
            (Expansion::CopySign, F32 | F64 | F80 | F128, _) if types[..] == [result; 2] => {
                return Some(b.copy_sign(values[0], values[1]));
            }
            (Expansion::SquareRoot, F32 | F64, &[ty]) if ty == result && is_plain_arithmetic => {
                return Some(b.sqrt(values[0]));
            }
            (Expansion::Power, F32 | F64, _) if types[..] == [result; 2] && is_plain_arithmetic => {
                let is_square = b.constant_bits(values[1]) == b.constant_bits(b.float(result, 2.0));
                return is_square.then(|| b.mul(values[0], values[0]));
            }
            _ => return None,
        }
        Some(values[0])
    }
}
