//! The library functions whose calls become operations, or cheaper calls.

use luffer_ir::builder::{Callee, Value};
use luffer_ir::{self as ir, F32, F64, F80, Flags, I32, I64, PTR};
use smallvec::SmallVec;

use super::Lowering;
use super::condition::Fork;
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
    SquareRoot,
    Square,
    /// `floor` and its kin, whose `float` forms give the same for a `float`.
    Round,
    Length,
    CompareMemory,
    CompareStrings,
    ComparePrefixes,
}

/// What a function's name means to the library, and whether a call that lacks `__builtin_` means that too.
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
        let applies = expansion != Expansion::None
            && (is_the_librarys || self.unit.built_in_callees.contains(&callee))
            && arguments.iter().all(|&argument| self.types.value_type(self.ty(argument)).is_some())
            && (expansion != Expansion::Square || arguments.last().is_some_and(|&exponent| self.is_two(exponent)));
        if applies { expansion } else { Expansion::None }
    }

    fn meaning(&mut self, function: GlobalId) -> Meaning {
        let (name, options) = (self.shared.symbol_name(function), self.shared.options);
        let expansion = match &*name {
            "alloca" => Expansion::Alloca,
            "memcpy" => Expansion::Copy(Flags::NO_ALIAS),
            "memmove" => Expansion::Copy(Flags::NONE),
            "memset" => Expansion::Fill,
            "abs" | "labs" | "llabs" | "imaxabs" | "fabs" | "fabsf" | "fabsl" => Expansion::Absolute,
            "copysign" | "copysignf" | "copysignl" => Expansion::CopySign,
            "sqrt" | "sqrtf" if !self.shared.pins_floats => Expansion::SquareRoot,
            "pow" | "powf" if !self.shared.pins_floats => Expansion::Square,
            "floor" | "ceil" | "trunc" | "round" if options.optimize => Expansion::Round,
            "strlen" => Expansion::Length,
            "memcmp" | "bcmp" => Expansion::CompareMemory,
            "strcmp" => Expansion::CompareStrings,
            "strncmp" => Expansion::ComparePrefixes,
            _ => Expansion::None,
        };
        let is_the_librarys = match expansion {
            Expansion::None => false,
            _ if self.unit[function].linkage != Linkage::External => false,
            Expansion::Absolute | Expansion::CopySign | Expansion::SquareRoot | Expansion::Round => {
                !options.freestanding && !options.no_builtins
            }
            // Copies and fills may become calls of these again, which must not recurse.
            _ if self.shared.definitions.contains_key(&name) => false,
            Expansion::Alloca => true,
            _ => !options.freestanding && !options.no_builtins,
        };
        *self.shared.expansions[function.index()].insert(Meaning { expansion, is_the_librarys })
    }

    /// The expansions that depend on how the argument is written.
    pub(super) fn expand_unevaluated(
        &mut self,
        expansion: Expansion,
        callee: Expr,
        arguments: &[Expr],
        result: Type,
    ) -> Option<Value> {
        let (unit, &[argument]) = (self.unit, arguments) else { return None };
        match (expansion, unit[argument].kind, unit[callee].kind) {
            (Expansion::Length, ..) if self.types.is_integer(result) => {
                Some(self.b.bits(self.value_type(result), unit.string_behind(argument)?.len() as u128))
            }
            (Expansion::Round, ExprKind::Convert { operand, .. }, ExprKind::Global(function))
                if [self.ty(operand), self.ty(argument), result] == [Type::FLOAT, Type::DOUBLE, Type::DOUBLE] =>
            {
                self.round_as_float(function, operand)
            }
            _ => None,
        }
    }

    /// `floor(x)` for a `float` is `floorf(x)`, which saves the conversions.
    fn round_as_float(&mut self, function: GlobalId, operand: Expr) -> Option<Value> {
        let name = format!("{}f", self.shared.symbol_name(function));
        // A program's own `floorf` may well be written in terms of `floor`. A weak one stands in for the library's.
        let is_own = |name: &str| {
            self.shared.definitions.get(name).is_some_and(|&own| {
                !self.unit[own].flags.has(crate::ast::Flags::WEAK)
                    || self.shared.symbols[own.index()] == Some(self.b.function())
            })
        };
        if is_own(&name) || is_own(&name[..name.len() - 1]) || self.shared.options.freestanding {
            return None;
        }
        let operand = self.value(operand);
        let rounded = self.call_runtime(&name, &[(operand, Type::FLOAT)], Type::FLOAT);
        self.b.with_module(|module| {
            let declared = module.lookup(&name).filter(|_| !self.shared.definitions.contains_key(&*name));
            let attributes = declared.and_then(|symbol| module.symbol_mut(symbol).attributes_mut());
            attributes.into_iter().for_each(|attributes| attributes.memory = ir::MemoryUse::None);
        });
        Some(self.convert((rounded, Type::FLOAT), Type::DOUBLE))
    }

    pub(super) fn expand(&self, expansion: Expansion, values: &[Value], result: Type) -> Option<Value> {
        if expansion == Expansion::None {
            return None;
        }
        let (b, result) = (self.b, self.types.value_type(result)?);
        let types: SmallVec<[ir::Type; 3]> = values.iter().map(|&value| b.type_of(value)).collect();
        match (expansion, result, &types[..]) {
            (Expansion::Alloca, PTR, [I32 | I64]) => return Some(b.alloca(values[0], 16)),
            (Expansion::Copy(flags), PTR, [PTR, PTR, I32 | I64]) => {
                b.copy_bytes(values[0], values[1], values[2], flags)
            }
            (Expansion::Fill, PTR, [PTR, I32, I32 | I64]) => b.fill(values[0], values[1], values[2]),
            (Expansion::Absolute, F32 | F64 | F80, &[ty]) if ty == result => return Some(b.abs(values[0])),
            (Expansion::Absolute, I32 | I64, &[ty]) if ty == result => {
                return Some(b.select(b.lt(values[0], b.int(ty, 0)), b.neg(values[0]), values[0]));
            }
            (Expansion::CopySign, F32 | F64 | F80, _) if types[..] == [result; 2] => {
                return Some(b.copy_sign(values[0], values[1]));
            }
            (Expansion::SquareRoot, F32 | F64, &[ty]) if ty == result && self.shared.options.no_math_errno => {
                return Some(b.sqrt(values[0]));
            }
            _ => return None,
        }
        Some(values[0])
    }

    pub(super) fn keeps_float_type(&self, operand: Value, result: Type) -> bool {
        matches!(self.value_type(result), ty @ (F32 | F64) if ty == self.b.type_of(operand))
    }

    fn is_two(&self, exponent: Expr) -> bool {
        let two = [(Type::DOUBLE, 2f64.to_bits().into()), (Type::FLOAT, 2f32.to_bits().into())];
        self.unit.constant(exponent).is_some_and(|bits| two.contains(&(self.ty(exponent).unqualified(), bits)))
    }

    /// Only a square that may have overflowed or underflowed needs the library, to set `errno`.
    pub(super) fn square(&self, library: Callee, operands @ [base, _]: [Value; 2]) -> Value {
        let (b, ty) = (self.b, self.b.type_of(base));
        let square = b.mul(base, base);
        if self.shared.options.no_math_errno {
            return square;
        }
        let (large_enough, extreme, (join, [result])) = (b.block(), b.block(), b.block_with([ty]));
        let (usual, least) = (b.block(), if ty == F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE });
        self.branch_on(b.lt(square, b.float(ty, least)), Fork::new(extreme, large_enough).expecting(false));
        b.switch_to(large_enough);
        self.branch_on(b.lt(square, b.float(ty, f64::INFINITY)), Fork::new(usual, extreme).expecting(true));
        b.switch_to(usual);
        b.jump(join.with([square]));
        b.switch_to(extreme);
        b.jump(join.with([b.call(library, operands)]));
        b.switch_to(join);
        result
    }

    /// Only a negative operand needs the library, to set `errno`.
    pub(super) fn square_root(&self, library: Callee, operand: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(operand));
        let (negative, other, (join, [root])) = (b.block(), b.block(), b.block_with([ty]));
        self.branch_on(b.lt(operand, b.float(ty, 0.0)), Fork::new(negative, other).expecting(false));
        b.switch_to(other);
        b.jump(join.with([b.sqrt(operand)]));
        b.switch_to(negative);
        b.jump(join.with([b.call(library, [operand])]));
        b.switch_to(join);
        root
    }
}
