//! The built-in functions on bits, on overflow, and on floating and complex numbers.

use super::library::floating_forms;
use super::{Parsed, Parser};
use crate::ast::BinaryOp::{self, *};
use crate::ast::{Builtin, Expr, ExprKind};
use crate::constant::FloatFormat;
use crate::source::Position;
use crate::token::TokenKind as T;
use crate::types::{MOST_PRECISE_BITS, Type, Types};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numeric {
    Bits(BitFunction, Type),
    /// With the operands' type, unless the function is generic.
    Overflow(BinaryOp, Option<Type>),
    /// `__builtin_add_overflow_p` and the like, which store nothing.
    WouldOverflow(BinaryOp),
    Infinity(Type),
    Nan {
        ty: Type,
        is_quiet: bool,
    },
    Absolute(Type),
    Class(Class),
    Classify,
    /// A comparison that is false for a NaN. `NotEqual` stands for `islessgreater`.
    Ordered(BinaryOp),
    Unordered,
    MakeComplex,
    /// `creal`, `cimag` or `conj`, by the operator that does the same.
    Complex(T, Type),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BitFunction {
    Direct(Builtin),
    Parity,
    FirstSet,
    RedundantSignBits,
    Reverse,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Nan,
    Infinite,
    SignedInfinite,
    Finite,
    Normal,
    Negative,
}

impl Numeric {
    /// Names are looked up for no target, and this one may call binary128 `long double`.
    fn with_quad(mut self, quad: Type) -> Self {
        if let Self::Infinity(ty) | Self::Nan { ty, .. } | Self::Absolute(ty) | Self::Complex(_, ty) = &mut self
            && *ty == Type::FLOAT128
        {
            *ty = quad;
        }
        self
    }
}

/// The function with a name, which is given without `__builtin_`.
pub(super) fn named(name: &[u8]) -> Option<Numeric> {
    let unlisted = [(&b"f16"[..], Type::FLOAT16), (b"q", Type::FLOAT128)];
    let unlisted = unlisted.into_iter().filter_map(|(suffix, ty)| Some((name.strip_suffix(suffix)?, ty)));
    let floating = floating_forms(name).chain(unlisted).find_map(|(stem, ty)| floating_named(stem, ty));
    let widths = [(&b""[..], Type::INT), (b"l", Type::LONG), (b"ll", Type::LONG_LONG), (b"imax", Type::LONG)];
    let (stem, is_overflow) = name.strip_suffix(b"_overflow").map_or((name, false), |stem| (stem, true));
    let mut forms = widths.into_iter().filter_map(|(suffix, ty)| Some((stem.strip_suffix(suffix)?, ty)));
    let integer =
        forms.find_map(|(stem, ty)| if is_overflow { overflow_named(stem, ty) } else { counting_named(stem, ty) });
    let would_overflow = || name.strip_suffix(b"_overflow_p").and_then(checked_operator).map(Numeric::WouldOverflow);
    let short = matches!(name, b"clzs" | b"ctzs").then(|| counting_named(&name[..3], Type::SHORT)).flatten();
    floating.or(integer).or(short).or_else(would_overflow).or_else(|| sized_named(name))
}

fn floating_named(stem: &[u8], ty: Type) -> Option<Numeric> {
    Some(match stem {
        b"inf" | b"huge_val" => Numeric::Infinity(ty),
        b"nan" | b"nans" => Numeric::Nan { ty, is_quiet: stem == b"nan" },
        b"fabs" => Numeric::Absolute(ty),
        b"isnan" => Numeric::Class(Class::Nan),
        b"isinf" => Numeric::Class(Class::Infinite),
        b"isinf_sign" => Numeric::Class(Class::SignedInfinite),
        b"isfinite" | b"finite" => Numeric::Class(Class::Finite),
        b"isnormal" => Numeric::Class(Class::Normal),
        b"signbit" => Numeric::Class(Class::Negative),
        b"fpclassify" => Numeric::Classify,
        b"isgreater" => Numeric::Ordered(Greater),
        b"isgreaterequal" => Numeric::Ordered(GreaterEqual),
        b"isless" => Numeric::Ordered(Less),
        b"islessequal" => Numeric::Ordered(LessEqual),
        b"islessgreater" => Numeric::Ordered(NotEqual),
        b"isunordered" => Numeric::Unordered,
        b"complex" => Numeric::MakeComplex,
        b"creal" => Numeric::Complex(T::Real, ty),
        b"cimag" => Numeric::Complex(T::Imag, ty),
        b"conj" => Numeric::Complex(T::Tilde, ty),
        _ => return None,
    })
}

fn checked_operator(name: &[u8]) -> Option<BinaryOp> {
    [(&b"add"[..], Add), (b"sub", Subtract), (b"mul", Multiply)].into_iter().find(|row| row.0 == name).map(|row| row.1)
}

fn overflow_named(stem: &[u8], ty: Type) -> Option<Numeric> {
    let generic = checked_operator(stem).filter(|_| ty == Type::INT).map(|op| Numeric::Overflow(op, None));
    generic.or_else(|| match stem {
        [b's', op @ ..] => Some(Numeric::Overflow(checked_operator(op)?, Some(ty))),
        [b'u', op @ ..] => Some(Numeric::Overflow(checked_operator(op)?, Some(ty.to_unsigned()))),
        _ => None,
    })
}

fn counting_named(stem: &[u8], ty: Type) -> Option<Numeric> {
    let function = match stem {
        b"clz" => BitFunction::Direct(Builtin::LeadingZeros),
        b"ctz" => BitFunction::Direct(Builtin::TrailingZeros),
        b"popcount" => BitFunction::Direct(Builtin::PopulationCount),
        b"parity" => BitFunction::Parity,
        b"ffs" => return Some(Numeric::Bits(BitFunction::FirstSet, ty)),
        b"clrsb" => return Some(Numeric::Bits(BitFunction::RedundantSignBits, ty)),
        _ => return None,
    };
    Some(Numeric::Bits(function, ty.to_unsigned()))
}

fn sized_named(name: &[u8]) -> Option<Numeric> {
    let (stem, bits) = name.split_at(name.iter().position(u8::is_ascii_digit)?);
    let bits: u64 = str::from_utf8(bits).ok()?.parse().ok().filter(|bits| bits % 8 == 0)?;
    let builtin = match stem {
        b"bswap" if bits > 8 => Builtin::ByteSwap,
        b"bitreverse" if bits <= 64 => {
            return Some(Numeric::Bits(BitFunction::Reverse, Types::integer_of_size(bits / 8, false)?));
        }
        b"rotateleft" if bits <= 64 => Builtin::RotateLeft,
        b"rotateright" if bits <= 64 => Builtin::RotateRight,
        _ => return None,
    };
    Some(Numeric::Bits(BitFunction::Direct(builtin), Types::integer_of_size(bits / 8, false)?))
}

impl Parser<'_> {
    /// `None` if the arguments do not suit the function.
    pub(super) fn numeric(&mut self, which: Numeric, arguments: &[Expr], at: Position) -> Parsed<Option<Expr>> {
        let (which, mut setup) = (which.with_quad(self.types().quad()), Vec::new());
        let all = |parser: &Self, test: fn(&Types, Type) -> bool| {
            arguments.iter().all(|&value| test(parser.types(), parser.ty(value)))
        };
        let value = match (which, arguments) {
            (Numeric::Bits(function, ty), _) => {
                let rotates = matches!(function, BitFunction::Direct(Builtin::RotateLeft | Builtin::RotateRight));
                if arguments.len() != 1 + usize::from(rotates) {
                    return Ok(None);
                }
                let operands: Vec<Expr> =
                    arguments.iter().map(|&value| self.argument(value, ty)).collect::<Parsed<_>>()?;
                self.bit_function(function, &operands, &mut setup, at)?
            }
            (Numeric::Overflow(op, Some(ty)), &[a, b, result]) => {
                let pointer = self.unit.types.pointer(ty);
                let arguments = [self.argument(a, ty)?, self.argument(b, ty)?, self.argument(result, pointer)?];
                self.builtin(Builtin::Overflow(op), &arguments, Type::BOOL, at)
            }
            (Numeric::Overflow(op, None), &[a, b, result]) => return self.checked(op, a, b, result, at),
            (Numeric::WouldOverflow(op), &[a, b, model]) if all(self, Types::is_integer) => {
                return self.would_overflow(op, [a, b, model], at);
            }
            (Numeric::Infinity(ty), []) => self.constant(FloatFormat::of(self.types(), ty).infinity(), ty, at),
            (Numeric::Nan { ty, is_quiet }, &[text]) => {
                let Some(payload) = self.nan_payload(text) else { return Ok(None) };
                self.constant(FloatFormat::of(self.types(), ty).nan(payload, is_quiet), ty, at)
            }
            (Numeric::Absolute(ty), &[value]) => self.argument(value, ty).map(|value| self.absolute(value, at))?,
            (Numeric::Class(class), &[value]) if all(self, Types::is_float) => {
                let value = self.shared(value, &mut setup);
                self.is_in_class(class, value, at)?
            }
            (Numeric::Classify, &[nan, infinite, normal, subnormal, zero, value])
                if self.types().is_float(self.ty(value)) =>
            {
                let value = self.shared(value, &mut setup);
                let mut result = self.choose(value, Some(subnormal), zero, at)?;
                for (class, answer) in [(Class::Normal, normal), (Class::Infinite, infinite), (Class::Nan, nan)] {
                    let test = self.is_in_class(class, value, at)?;
                    result = self.choose(test, Some(answer), result, at)?;
                }
                result
            }
            (Numeric::Unordered, &[a, b])
                if all(self, Types::is_float) && self.unit.constant(a).and(self.unit.constant(b)).is_none() =>
            {
                let ty = self.types().common_real(self.types().common_real(self.ty(a), self.ty(b)), Type::FLOAT);
                let operands = [self.convert(a, ty), self.convert(b, ty)];
                self.builtin(Builtin::Unordered, &operands, Type::INT, at)
            }
            (Numeric::Ordered(NotEqual) | Numeric::Unordered, &[a, b]) if all(self, Types::is_real) => {
                let (a, b) = (self.shared(a, &mut setup), self.shared(b, &mut setup));
                let tests = if which == Numeric::Unordered {
                    [(NotEqual, a, a), (NotEqual, b, b)]
                } else {
                    [(Less, a, b), (Greater, a, b)]
                };
                let [first, second] = tests.map(|(op, left, right)| self.binary(op, left, right, at));
                self.logical(false, first?, second?, at)?
            }
            (Numeric::Ordered(op), &[a, b]) if all(self, Types::is_real) => self.binary(op, a, b, at)?,
            (Numeric::MakeComplex, &[real, imaginary]) if all(self, Types::is_float) => {
                let part = self.types().common_real(self.ty(real), self.ty(imaginary));
                let (kind, ty) = (
                    ExprKind::MakeComplex(self.convert(real, part), self.convert(imaginary, part)),
                    self.unit.types.complex(part),
                );
                self.node(kind, ty, at)
            }
            (Numeric::Complex(operator, part), &[value]) => {
                let ty = self.unit.types.complex(part);
                let value = self.argument(value, ty)?;
                self.prefix(operator, value, at).and_then(|result| self.rvalue(result))?
            }
            _ => return Ok(None),
        };
        Ok(Some(self.sequence(&setup, value)))
    }

    pub(super) fn checked(
        &mut self,
        op: BinaryOp,
        a: Expr,
        b: Expr,
        result: Expr,
        at: Position,
    ) -> Parsed<Option<Expr>> {
        let types = self.types();
        let Some(stored) =
            types.pointee(self.ty(result)).filter(|&ty| !ty.is_const() && types.standard(ty) != Type::BOOL)
        else {
            return Ok(None);
        };
        let are_integers =
            [self.ty(a), self.ty(b), stored].iter().all(|&ty| types.is_integer(ty) && types.is_complete(ty));
        if are_integers && [self.ty(a), self.ty(b), stored].iter().any(|&ty| types.is_emulated(ty)) {
            return self.checked_exactly(op, [a, b], result, at).map(Some);
        }
        // An operand that the result's type can hold is converted to it, since the operation is then one instruction.
        let [a, b] = [a, b].map(|value| {
            let (types, ty) = (self.types(), self.ty(value));
            let fits = match self.unit.evaluate_integer(value) {
                Some(number) => types.can_hold(stored, number) && types.bytes(ty) < 16,
                None if types.is_signed(ty) == types.is_signed(stored) => types.bytes(ty) <= types.bytes(stored),
                None => types.is_signed(stored) && types.bytes(ty) < types.bytes(stored),
            };
            if fits && are_integers { self.convert(value, stored) } else { value }
        });
        Ok(are_integers.then(|| self.builtin(Builtin::Overflow(op), &[a, b, result], Type::BOOL, at)))
    }

    /// Computes in a `_BitInt` that holds every result, and compares that with what is stored.
    fn checked_exactly(&mut self, op: BinaryOp, operands: [Expr; 2], result: Expr, at: Position) -> Parsed<Expr> {
        let [first, second] = operands.map(|value| self.types().bits(self.ty(value)));
        let object = self.dereference(result, at)?;
        let width = if op == Multiply { first + second } else { first.max(second) + 1 };
        let width = width.max(self.types().bits(self.ty(object))) + 1;
        if width > MOST_PRECISE_BITS {
            return Err(self.unsupported(at, &format!("checking a result of more than {MOST_PRECISE_BITS} bits")));
        }
        let (ty, mut setup) = (self.unit.types.bit_precise(width, true), Vec::new());
        let [a, b] = operands.map(|value| self.convert(value, ty));
        let exact = self.binary(op, a, b, at)?;
        let exact = self.shared(exact, &mut setup);
        let stored = self.assign(object, exact, at)?;
        let differs = self.binary(NotEqual, stored, exact, at)?;
        let differs = self.convert(differs, Type::BOOL);
        Ok(self.sequence(&setup, differs))
    }

    fn bit_function(
        &mut self,
        function: BitFunction,
        operands: &[Expr],
        setup: &mut Vec<Expr>,
        at: Position,
    ) -> Parsed<Expr> {
        let (value, ty) = (operands[0], self.ty(operands[0]));
        match function {
            BitFunction::Direct(builtin) => Ok(self.bit_operation(builtin, operands, at)),
            BitFunction::Parity => {
                let count = self.bit_operation(Builtin::PopulationCount, operands, at);
                self.with_int(BitAnd, count, 1, at)
            }
            BitFunction::Reverse => {
                // Reverse the bytes, then swap the nibbles, the pairs and the bits in each.
                let mut value = if self.types().bytes(ty) > 1 {
                    self.bit_operation(Builtin::ByteSwap, operands, at)
                } else {
                    value
                };
                for distance in [4, 2, 1] {
                    let mask = self.constant(self.types().truncate(ty, u128::MAX / ((1 << distance) + 1)), ty, at);
                    let whole = self.shared(value, setup);
                    let (low, high) =
                        (self.binary(BitAnd, whole, mask, at)?, self.with_int(ShiftRight, whole, distance, at)?);
                    let (low, high) =
                        (self.with_int(ShiftLeft, low, distance, at)?, self.binary(BitAnd, high, mask, at)?);
                    value = self.binary(BitOr, low, high, at)?;
                }
                Ok(self.convert(value, ty))
            }
            BitFunction::FirstSet => {
                let value = self.shared(value, setup);
                let zeros = self.bit_operation(Builtin::TrailingZeros, &[value], at);
                let (place, none) = (self.with_int(Add, zeros, 1, at)?, self.int(0, at));
                self.choose(value, Some(place), none, at)
            }
            BitFunction::RedundantSignBits => {
                // clz((x ^ sign) << 1 | 1)
                let value = self.shared(value, setup);
                let sign = self.with_int(ShiftRight, value, self.types().bits(ty) as i32 - 1, at)?;
                let flipped = self.binary(BitXor, value, sign, at)?;
                let flipped = self.convert(flipped, ty.to_unsigned());
                let shifted = self.with_int(ShiftLeft, flipped, 1, at)?;
                let marked = self.with_int(BitOr, shifted, 1, at)?;
                Ok(self.bit_operation(Builtin::LeadingZeros, &[marked], at))
            }
        }
    }

    pub(super) fn bit_operation(&mut self, builtin: Builtin, operands: &[Expr], at: Position) -> Expr {
        let ty = self.ty(operands[0]);
        let constants: Option<Vec<u128>> = operands.iter().map(|&operand| self.unit.constant(operand)).collect();
        let result = match constants.and_then(|constants| self.types().fold_builtin(builtin, ty, &constants)) {
            Some(bits) => self.constant(bits, ty, at),
            None => self.builtin(builtin, operands, ty, at),
        };
        let counts = matches!(builtin, Builtin::LeadingZeros | Builtin::TrailingZeros | Builtin::PopulationCount);
        if counts { self.convert(result, Type::INT) } else { result }
    }

    pub(super) fn absolute(&mut self, value: Expr, at: Position) -> Expr {
        let ty = self.types().base(self.ty(value));
        match self.unit.constant(value) {
            Some(bits) => self.constant(bits & !FloatFormat::of(self.types(), ty).sign(), ty, at),
            None => self.builtin(Builtin::FloatAbsolute, &[value], ty, at),
        }
    }

    /// Tests a floating value that can be used many times.
    fn is_in_class(&mut self, class: Class, value: Expr, at: Position) -> Parsed<Expr> {
        let ty = self.types().base(self.ty(value));
        let format = FloatFormat::of(self.types(), ty);
        let (magnitude, infinity) = (self.absolute(value, at), self.constant(format.infinity(), ty, at));
        match class {
            Class::Nan => self.binary(NotEqual, value, value, at),
            Class::Infinite => self.binary(GreaterEqual, magnitude, infinity, at),
            Class::Finite => self.binary(Less, magnitude, infinity, at),
            Class::SignedInfinite => {
                let negative = self.constant(format.infinity() | format.sign(), ty, at);
                let (above, below) =
                    (self.binary(GreaterEqual, value, infinity, at)?, self.binary(LessEqual, value, negative, at)?);
                self.binary(Subtract, above, below, at)
            }
            Class::Normal => {
                let least = self.constant(format.smallest_normal(), ty, at);
                let (finite, large) =
                    (self.binary(Less, magnitude, infinity, at)?, self.binary(GreaterEqual, magnitude, least, at)?);
                self.logical(true, finite, large, at)
            }
            Class::Negative => Ok(self.is_negative(value, at)),
        }
    }

    /// Whether the sign bit of a float is set.
    pub(super) fn is_negative(&mut self, value: Expr, at: Position) -> Expr {
        let sign = FloatFormat::of(self.types(), self.ty(value)).sign();
        match self.unit.number(value) {
            Some(bits) => self.int((bits & sign != 0).into(), at),
            None => self.builtin(Builtin::SignBit, &[value], Type::INT, at),
        }
    }

    fn nan_payload(&self, argument: Expr) -> Option<u128> {
        let text = str::from_utf8(self.unit.string_behind(argument)?).ok()?;
        match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u128::from_str_radix(digits, 16).ok(),
            None if text.is_empty() => Some(0),
            None => u128::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
        }
    }
}
