//! The built-in functions that take a value of many types, and are rewritten into operators on it.

use super::{Parsed, Parser};
use crate::ast::BinaryOp::{self, *};
use crate::ast::{Builtin, Expr, ExprKind};
use crate::constant::FloatFormat;
use crate::source::Position;
use crate::token::TokenKind as T;
use crate::types::{Qualifiers, Type, Types};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Generic {
    /// `clzg` and its kin, whose second argument is the answer for zero.
    Count(Builtin),
    ByteSwap,
    /// `addc` and `subc`.
    WithCarry(BinaryOp, Type),
    AlignDown,
    AlignUp,
    IsAligned,
    Load,
    Store,
    /// Yields its first argument.
    First,
    /// Yields any value of its argument's type.
    Arbitrary,
    /// Whether a float is in one of the [`class`]es of a mask, which is an argument if it is not here.
    IsInClasses(Option<u16>),
    CopySign(Type),
}

/// The bits of the mask of `__builtin_isfpclass`. From infinity to zero they are negative, and then the mirror of that.
mod class {
    pub const SIGNALING: u16 = 1;
    pub const QUIET: u16 = 2;
    pub const SUBNORMAL: u16 = 0x90;
    pub const ZERO: u16 = 0x60;
    pub const ALL: u16 = 0x3ff;
}

/// The function with a name, which is given without `__builtin_`.
pub(super) fn named(name: &[u8]) -> Option<Generic> {
    Some(match name {
        b"clzg" => Generic::Count(Builtin::LeadingZeros),
        b"ctzg" => Generic::Count(Builtin::TrailingZeros),
        b"popcountg" => Generic::Count(Builtin::PopulationCount),
        b"bswapg" => Generic::ByteSwap,
        b"align_down" => Generic::AlignDown,
        b"align_up" => Generic::AlignUp,
        b"is_aligned" => Generic::IsAligned,
        b"nontemporal_load" => Generic::Load,
        b"nontemporal_store" => Generic::Store,
        b"annotation" | b"launder" | b"preserve_access_index" => Generic::First,
        b"nondeterministic_value" => Generic::Arbitrary,
        b"isfpclass" => Generic::IsInClasses(None),
        b"issignaling" => Generic::IsInClasses(Some(class::SIGNALING)),
        b"issubnormal" => Generic::IsInClasses(Some(class::SUBNORMAL)),
        b"iszero" => Generic::IsInClasses(Some(class::ZERO)),
        b"copysignf16" => Generic::CopySign(Type::FLOAT16),
        b"copysignq" => Generic::CopySign(Type::FLOAT128),
        _ => {
            let (op, suffix) = name
                .strip_prefix(b"addc")
                .map(|it| (Add, it))
                .or(name.strip_prefix(b"subc").map(|it| (Subtract, it)))?;
            let ty = match suffix {
                b"b" => Type::SIGNED_CHAR,
                b"s" => Type::SHORT,
                b"" => Type::INT,
                b"l" => Type::LONG,
                b"ll" => Type::LONG_LONG,
                _ => return None,
            };
            Generic::WithCarry(op, ty.to_unsigned())
        }
    })
}

impl Parser<'_> {
    /// `None` if the arguments do not suit the function.
    pub(super) fn generic(&mut self, which: Generic, arguments: &[Expr], at: Position) -> Parsed<Option<Expr>> {
        let Some(&first) = arguments.first() else { return Ok(None) };
        let (types, ty, mut setup) = (self.types(), self.ty(first), Vec::new());
        let is_integer = types.is_integer(ty) && types.standard(ty) != Type::BOOL;
        let value = match (which, &arguments[1..]) {
            (Generic::Count(count), rest @ ([] | [_])) if is_integer && !types.is_signed(ty) => {
                let value = self.shared(first, &mut setup);
                let counted = self.count_bits(count, value, at)?;
                let Some(&for_zero) = rest.first() else { return Ok(Some(self.sequence(&setup, counted))) };
                let for_zero = self.argument(for_zero, Type::INT)?;
                let for_zero = self.shared(for_zero, &mut setup);
                self.choose(value, Some(counted), for_zero, at)?
            }
            (Generic::ByteSwap, []) if is_integer && !types.is_emulated(ty) => match types.bytes(ty) {
                1 => first,
                _ => self.bit_operation(Builtin::ByteSwap, &[first], at),
            },
            (Generic::WithCarry(op, ty), &[second, carry_in, carry_out]) => {
                self.with_carry(op, ty, [first, second, carry_in, carry_out], &mut setup, at)?
            }
            (Generic::AlignDown | Generic::AlignUp | Generic::IsAligned, &[alignment])
                if (is_integer || types.pointee(ty).is_some()) && types.is_integer(self.ty(alignment)) =>
            {
                self.aligned(which, first, alignment, &mut setup, at)?
            }
            (Generic::Load, []) => self.dereference(first, at).and_then(|object| self.rvalue(object))?,
            (Generic::Store, &[pointer]) => {
                let stored = self.dereference(pointer, at).and_then(|object| self.assign(object, first, at))?;
                self.convert(stored, Type::VOID)
            }
            (Generic::First, [] | [_]) => first,
            (Generic::Arbitrary, []) if types.is_scalar(ty) || types.is_vector(ty) => {
                let object = self.unnamed_object(ty, crate::ast::Initializer::Items(Vec::new()), at);
                self.rvalue(object)?
            }
            (Generic::IsInClasses(mask), rest) if types.is_float(ty) && rest.len() == usize::from(mask.is_none()) => {
                let mask = mask.map_or_else(|| self.constant_argument(rest[0]), |mask| Ok(mask.into()))?;
                let Some(mask) = u16::try_from(mask).ok().filter(|&mask| mask <= class::ALL) else { return Ok(None) };
                let value = self.shared(first, &mut setup);
                self.is_in_classes(value, mask, at)?
            }
            (Generic::CopySign(ty), &[sign]) => {
                let ty = if ty == Type::FLOAT128 { types.quad() } else { ty };
                let [value, sign] = [self.argument(first, ty)?, self.argument(sign, ty)?];
                let magnitude = self.absolute(value, at);
                let magnitude = self.shared(magnitude, &mut setup);
                let (is_negative, negated) = (self.is_negative(sign, at), self.prefix(T::Minus, magnitude, at)?);
                self.choose(is_negative, Some(negated), magnitude, at)?
            }
            _ => return Ok(None),
        };
        Ok(Some(self.sequence(&setup, value)))
    }

    /// Counts bits of an unsigned integer of any width.
    pub(super) fn count_bits(&mut self, count: Builtin, value: Expr, at: Position) -> Parsed<Expr> {
        let (types, ty) = (self.types(), self.ty(value));
        let Some(carrier) = Types::integer_of_size(types.bytes(ty), false) else {
            return Ok(self.builtin(count, &[value], Type::INT, at));
        };
        let spare = if count == Builtin::LeadingZeros { types.bits(carrier) - types.bits(ty) } else { 0 };
        let value = self.convert(value, carrier);
        let counted = self.bit_operation(count, &[value], at);
        if spare == 0 { Ok(counted) } else { self.with_int(Subtract, counted, spare as i32, at) }
    }

    fn with_carry(
        &mut self,
        op: BinaryOp,
        ty: Type,
        [left, right, carry_in, carry_out]: [Expr; 4],
        setup: &mut Vec<Expr>,
        at: Position,
    ) -> Parsed<Expr> {
        let (left, pointer) = (self.argument(left, ty)?, self.unit.types.pointer(ty));
        let (local, assignment) = self.temporary(left);
        setup.push(assignment);
        let mut step = |operand| {
            let result = self.node(ExprKind::Local(local), ty, at);
            let operands = [self.read_local(local), self.argument(operand, ty)?, self.address_of(result, at)?];
            let carry = self.builtin(Builtin::Overflow(op), &operands, Type::BOOL, at);
            Ok(self.shared(carry, setup))
        };
        let (first, second) = (step(right)?, step(carry_in)?);
        let (carry, carry_out) = (self.binary(BitOr, first, second, at)?, self.argument(carry_out, pointer)?);
        setup.push(self.dereference(carry_out, at).and_then(|object| self.assign(object, carry, at))?);
        Ok(self.read_local(local))
    }

    /// A pointer is moved, and not made anew from a number, so that it keeps to its object.
    fn aligned(
        &mut self,
        which: Generic,
        value: Expr,
        alignment: Expr,
        setup: &mut Vec<Expr>,
        at: Position,
    ) -> Parsed<Expr> {
        if self.unit.evaluate_integer(alignment).is_some_and(|bytes| bytes <= 0 || bytes.count_ones() != 1) {
            return Err(self.error(self.unit[alignment].position, "an alignment must be a power of two"));
        }
        let (ty, value) = (self.ty(value), self.shared(value, setup));
        let is_pointer = self.types().is_pointer(ty);
        let mut number = if is_pointer { self.convert(value, Type::SIZE) } else { value };
        if which == Generic::AlignUp {
            number = self.prefix(T::Tilde, number, at)?;
            number = self.with_int(Add, number, 1, at)?;
        }
        let alignment = self.convert(alignment, self.promoted_type(number));
        let mask = self.with_int(Subtract, alignment, 1, at)?;
        let distance = self.binary(BitAnd, number, mask, at)?;
        if which == Generic::IsAligned {
            return self.prefix(T::Bang, distance, at).map(|truth| self.convert(truth, Type::BOOL));
        }
        let start = if is_pointer { self.convert(value, Type::CHAR_POINTER) } else { value };
        let moved = self.binary(if which == Generic::AlignUp { Add } else { Subtract }, start, distance, at)?;
        Ok(self.convert(moved, ty))
    }

    /// Finds the bit of a float's class, and tests the mask for it.
    fn is_in_classes(&mut self, value: Expr, mask: u16, at: Position) -> Parsed<Expr> {
        let ty = self.types().base(self.ty(value));
        let (format, magnitude) = (FloatFormat::of(self.types(), ty), self.absolute(value, at));
        let (is_negative, start) = (self.is_negative(value, at), self.unit.expressions.len());
        let answer = |this: &mut Self, condition, bits: [u16; 2]| {
            let [then, otherwise] = bits.map(|bit| this.int((mask & bit != 0).into(), at));
            this.choose(condition, Some(then), otherwise, at)
        };
        let is_quiet = self.has_bit(value, format.quiet(), at)?;
        let mut result = answer(self, is_quiet, [class::QUIET, class::SIGNALING])?;
        let bounds =
            [(LessEqual, format.infinity()), (Less, format.infinity()), (Less, format.smallest_normal()), (Equal, 0)];
        for (step, (op, bound)) in bounds.into_iter().enumerate() {
            let bound = self.constant(bound, ty, at);
            let (is_within, then) =
                (self.binary(op, magnitude, bound, at)?, answer(self, is_negative, [4 << step, 0x200 >> step])?);
            result = self.choose(is_within, Some(then), result, at)?;
        }
        self.unit.quiet_comparisons.push(start..self.unit.expressions.len());
        Ok(result)
    }

    /// Tests one bit of a float.
    fn has_bit(&mut self, value: Expr, bit: u128, at: Position) -> Parsed<Expr> {
        if let Some(bits) = self.unit.number(value) {
            return Ok(self.int((bits & bit != 0).into(), at));
        }
        let (object, bytes) = (self.materialize(value)?, self.unit.types.pointer(Type::CHAR.with(Qualifiers::CONST)));
        let (address, index) = (self.address_of(object, at)?, self.int(bit.ilog2() as i32 / 8, at));
        let address = self.convert(address, bytes);
        let byte = self.subscript(address, index, at).and_then(|byte| self.rvalue(byte))?;
        self.with_int(BitAnd, byte, 1 << (bit.ilog2() % 8), at)
    }

    /// Parses the arguments of `__builtin_bit_cast`.
    pub(super) fn bit_cast(&mut self, at: Position) -> Parsed<Expr> {
        let ty = self.type_name()?.unqualified();
        self.expect(T::Comma)?;
        let value = self.assignment()?;
        let (types, from) = (self.types(), self.ty(value));
        if types.size(ty).is_none() || types.size(ty) != types.size(from) || types.is_array(ty) {
            return Err(self.error(at, format!("cannot take the bits of {} as {}", self.show(from), self.show(ty))));
        }
        let (object, aliasing) = (self.materialize(value)?, self.unit.types.variant(ty, Some(1), true));
        let (address, pointer) = (self.address_of(object, at)?, self.unit.types.pointer(aliasing));
        let address = self.convert(address, pointer);
        let value = self.dereference(address, at).and_then(|object| self.rvalue(object))?;
        Ok(self.convert(value, ty))
    }
}
