//! Numbers, characters and strings, decoded from their spellings.
//!
//! Source is bytes. A narrow string keeps its bytes as they are; a wide one reads them as UTF-8.

use luffer_ir::F80;
use num_bigint::BigUint;
use rustc_apfloat::ieee::{Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, Round};

use super::{Parsed, Parser, warnings};
use crate::ast::{Expr, ExprKind};
use crate::token::{Token, TokenKind as T};
use crate::types::{Length, MOST_PRECISE_BITS, Type};

/// The value of a numeric constant.
struct Number {
    bits: u128,
    ty: Type,
    is_imaginary: bool,
}

/// The value of up to nine decimal digits, which always make an `int`.
#[inline]
fn small_decimal(spelling: &[u8]) -> Option<u32> {
    let is_short = matches!(spelling, [_] | [b'1'..=b'9', ..]) && spelling.len() <= 9;
    let append = |value: u32, digit: &u8| digit.is_ascii_digit().then(|| value * 10 + u32::from(digit - b'0'));
    if is_short { spelling.iter().try_fold(0, append) } else { None }
}

/// The value of an integer constant, however it is spelled.
pub(super) fn integer_value(spelling: &str) -> Option<u128> {
    let number = decode_number(spelling.as_bytes(), F80).ok().filter(|number| !number.is_imaginary)?;
    (number.ty.index() < Type::FLOAT16.index()).then_some(number.bits)
}

/// The base of a number, and the length of the prefix that says so.
fn radix_of(spelling: &[u8]) -> (u32, usize) {
    match spelling {
        [b'0', b'x' | b'X', _, ..] => (16, 2),
        [b'0', b'b' | b'B', _, ..] => (2, 2),
        [b'0', ..] => (8, 0),
        _ => (10, 0),
    }
}

/// What comes before the suffix of a `_BitInt` constant, and whether that is signed.
fn strip_precise_suffix(spelling: &[u8]) -> Option<(&[u8], bool)> {
    let (rest, is_signed) = match spelling {
        [rest @ .., b'u' | b'U'] => (rest, false),
        _ => (spelling, true),
    };
    Some(match rest.strip_suffix(b"wb").or(rest.strip_suffix(b"WB"))? {
        [rest @ .., b'u' | b'U'] if is_signed => (rest, false),
        rest => (rest, is_signed),
    })
}

/// The value of a `_BitInt` constant, and the fewest bits that hold it.
fn decode_precise(spelling: &[u8], is_signed: bool) -> Result<(BigUint, u32), String> {
    let (radix, prefix) = radix_of(spelling);
    let digits = spelling[prefix..].iter().filter(|&&byte| byte != b'\'').map(|&byte| char::from(byte).to_digit(radix));
    let digits: Option<Vec<u8>> = digits.map(|digit| Some(digit? as u8)).collect();
    let digits = digits.ok_or_else(|| format!("this is not an integer in base {radix}"))?;
    let significant = &digits[digits.iter().take_while(|&&digit| digit == 0).count()..];
    let value = (significant.len() <= MOST_PRECISE_BITS as usize).then(|| BigUint::from_radix_be(significant, radix));
    let sized = value.flatten().map(|value| (value.bits().max(1) as u32 + u32::from(is_signed), value));
    let (width, value) =
        sized.filter(|it| it.0 <= MOST_PRECISE_BITS).ok_or("this integer is too large for any type")?;
    Ok((value, width))
}

fn decode_number(spelling: &[u8], long_double: luffer_ir::Type) -> Result<Number, String> {
    if spelling.contains(&b'\'') {
        return decode_number(&spelling.iter().copied().filter(|&byte| byte != b'\'').collect::<Vec<_>>(), long_double);
    }
    let (radix, prefix) = radix_of(spelling);
    let is_digit = |byte: &u8| byte.is_ascii_digit() || radix == 16 && byte.is_ascii_hexdigit();
    let (digits, suffix) =
        spelling[prefix..].split_at(spelling[prefix..].iter().take_while(|byte| is_digit(byte)).count());
    match (suffix.first(), radix) {
        (Some(b'.' | b'e' | b'E'), 8 | 10) | (Some(b'.' | b'p' | b'P'), 16) => {
            decode_float(spelling, radix == 16, long_double)
        }
        _ if digits.is_empty() => Err("this number has no digits".into()),
        _ => decode_integer(digits, radix, suffix),
    }
}

/// Takes GNU's `i` or `j` from either end of a suffix.
fn strip_imaginary(suffix: &[u8]) -> (&[u8], bool) {
    match suffix {
        [b'i' | b'j' | b'I' | b'J', rest @ ..] | [rest @ .., b'i' | b'j' | b'I' | b'J'] => (rest, true),
        _ => (suffix, false),
    }
}

fn bad_suffix(suffix: &[u8]) -> String {
    format!("the suffix '{}' on a number is not supported", String::from_utf8_lossy(suffix))
}

fn decode_integer(digits: &[u8], radix: u32, suffix: &[u8]) -> Result<Number, String> {
    let mut value = 0u64;
    for &byte in digits {
        let digit = char::from(byte)
            .to_digit(radix)
            .ok_or_else(|| format!("'{}' is not a digit in base {radix}", char::from(byte)))?;
        let next = value.checked_mul(radix.into()).and_then(|value| value.checked_add(digit.into()));
        value = next.ok_or("this integer is too large for any type")?;
    }
    let (letters, is_imaginary) = strip_imaginary(suffix);
    let (length, is_unsigned) = match letters {
        [b'u' | b'U', rest @ ..] | [rest @ .., b'u' | b'U'] => (rest, true),
        _ => (letters, false),
    };
    let wide = if length.len() == 2 { Type::LONG_LONG } else { Type::LONG };
    let ty = match length {
        b"" if !is_unsigned && value <= i32::MAX as u64 => Type::INT,
        b"" if (is_unsigned || radix != 10) && value <= u32::MAX.into() => Type::UNSIGNED,
        b"" | b"l" | b"L" | b"ll" | b"LL" if is_unsigned || value > i64::MAX as u64 => wide.to_unsigned(),
        b"" | b"l" | b"L" | b"ll" | b"LL" => wide,
        _ => return Err(bad_suffix(suffix)),
    };
    Ok(Number { bits: value.into(), ty, is_imaginary })
}

fn decode_float(spelling: &[u8], is_hexadecimal: bool, long_double: luffer_ir::Type) -> Result<Number, String> {
    fn exact<F: Float>(text: &str) -> Option<u128> {
        F::from_str_r(text, Round::NearestTiesToEven).ok().map(|parsed| parsed.value.to_bits())
    }
    let in_mantissa = |byte: &u8| {
        byte.is_ascii_digit() || *byte == b'.' || is_hexadecimal && (byte.is_ascii_hexdigit() || b"xX".contains(byte))
    };
    let mut end = spelling.iter().take_while(|byte| in_mantissa(byte)).count();
    if matches!(spelling.get(end), Some(b'e' | b'E' | b'p' | b'P')) {
        end += 1 + usize::from(matches!(spelling.get(end + 1), Some(b'+' | b'-')));
        end += spelling[end..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    }
    let (suffix, is_imaginary) = strip_imaginary(&spelling[end..]);
    let text = str::from_utf8(&spelling[..end]).unwrap_or_default();
    let decimal = text.parse::<f64>().ok();
    let ty = match suffix {
        b"" | [b'f' | b'F', b'6', b'4'] | [b'f' | b'F', b'3', b'2', b'x'] => Type::DOUBLE,
        [b'f' | b'F'] | [b'f' | b'F', b'3', b'2'] => Type::FLOAT,
        [b'l' | b'L'] | [b'f' | b'F', b'6', b'4', b'x'] => Type::LONG_DOUBLE,
        [b'w' | b'W'] if long_double == F80 => Type::LONG_DOUBLE,
        [b'q' | b'Q'] | [b'f' | b'F', b'1', b'2', b'8'] if long_double == F80 => Type::FLOAT128,
        [b'q' | b'Q'] | [b'f' | b'F', b'1', b'2', b'8'] => Type::LONG_DOUBLE,
        [b'f' | b'F', b'1', b'6'] => Type::FLOAT16,
        _ => return Err(bad_suffix(&spelling[end..])),
    };
    let bits = match ty {
        _ if !is_hexadecimal && decimal.is_none() => None,
        Type::DOUBLE if is_hexadecimal => exact::<Double>(text),
        Type::DOUBLE => decimal.map(|value| value.to_bits().into()),
        Type::FLOAT if is_hexadecimal => exact::<Single>(text),
        Type::FLOAT => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        Type::FLOAT16 => exact::<Half>(text),
        Type::LONG_DOUBLE if long_double == F80 => exact::<X87DoubleExtended>(text),
        _ => exact::<Quad>(text),
    };
    Ok(Number { bits: bits.ok_or("this floating constant is malformed")?, ty, is_imaginary })
}

/// Splits a quoted literal into its prefix and its content.
fn unquote(spelling: &[u8]) -> (&[u8], &[u8]) {
    let quote = spelling.iter().position(|byte| b"\"'".contains(byte)).unwrap_or(0);
    (&spelling[..quote], spelling.get(quote + 1..spelling.len() - 1).unwrap_or_default())
}

/// Appends a character in UTF-8, UTF-16 or UTF-32, by the width of a code unit.
fn encode(character: char, width: usize, output: &mut Vec<u8>) {
    match width {
        1 => output.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        2 => output.extend(character.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_le_bytes())),
        _ => output.extend(u32::from(character).to_le_bytes()),
    }
}

/// Appends the code units, each of `width` bytes, that the content of a literal stands for.
fn decode_text(mut content: &[u8], width: usize, output: &mut Vec<u8>) -> Result<(), &'static str> {
    loop {
        let (plain, escape) = content.split_at(content.iter().position(|&byte| byte == b'\\').unwrap_or(content.len()));
        if width == 1 {
            output.extend_from_slice(plain);
        } else {
            let text = str::from_utf8(plain).map_err(|_| "a wide literal must be valid UTF-8")?;
            text.chars().for_each(|character| encode(character, width, output));
        }
        let [_, letter, rest @ ..] = escape else { return Ok(()) };
        let (digits, radix, most) = match letter {
            b'0'..=b'7' => (&escape[1..], 8, 3),
            b'x' => (rest, 16, usize::MAX),
            b'u' => (rest, 16, 4),
            b'U' => (rest, 16, 8),
            _ => {
                let simple = b"abefnrtvE"
                    .iter()
                    .position(|known| known == letter)
                    .map(|at| b"\x07\x08\x1b\x0c\n\r\t\x0b\x1b"[at]);
                output.extend_from_slice(&u32::from(simple.unwrap_or(*letter)).to_le_bytes()[..width]);
                content = rest;
                continue;
            }
        };
        let values = digits.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (count, value) = values.fold((0, 0u64), |(count, value), digit| {
            (count + 1, value.saturating_mul(radix.into()).saturating_add(digit.into()))
        });
        if matches!(letter, b'u' | b'U') {
            let character = char::from_u32(value as u32).filter(|_| count == most);
            encode(character.ok_or("this universal character name is not valid")?, width, output);
        } else if count == 0 || value >> (8 * width) != 0 {
            return Err("this escape sequence has no digits, or is out of range");
        } else {
            output.extend_from_slice(&value.to_le_bytes()[..width]);
        }
        content = &digits[count..];
    }
}

impl Parser<'_> {
    pub(super) fn number(&mut self, token: Token) -> Parsed<Expr> {
        let position = token.position;
        if let Some(value) = small_decimal(self.spelling(token.symbol)) {
            return Ok(self.node(ExprKind::Constant(value.into()), Type::INT, position));
        }
        if let Some((digits, is_signed)) = strip_precise_suffix(self.spelling(token.symbol)) {
            let (value, width) = decode_precise(digits, is_signed).map_err(|message| self.error(position, message))?;
            let ty = self.unit.types.bit_precise(width, is_signed);
            return Ok(self.precise_constant(&value, ty, position));
        }
        let number = decode_number(self.spelling(token.symbol), self.options.target.info.long_double)
            .map_err(|message| self.error(position, message))?;
        let value = self.constant(number.bits, number.ty, position);
        if !number.is_imaginary {
            return Ok(value);
        }
        let (zero, ty) = (self.constant(0, number.ty, position), self.unit.types.complex(number.ty));
        Ok(self.node(ExprKind::MakeComplex(zero, value), ty, position))
    }

    /// A constant that is too wide for a node is read from a string of its bytes.
    fn precise_constant(&mut self, value: &BigUint, ty: Type, position: crate::source::Position) -> Expr {
        if let Some(bits) = u128::try_from(value).ok().filter(|_| !self.types().is_wide(ty)) {
            return self.constant(bits, ty, position);
        }
        let mut bytes = value.to_bytes_le();
        bytes.resize(self.types().bytes(ty) as usize + 1, 0);
        let string = self.unit.add(bytes.into_boxed_slice());
        let object = self.node(ExprKind::String(string), ty, position);
        self.node(ExprKind::Load(object), ty, position)
    }

    fn code_unit_type(&self, token: Token) -> Type {
        match unquote(self.spelling(token.symbol)).0 {
            b"L" => self.options.wide_char(),
            b"u" => Type::UNSIGNED_SHORT,
            b"U" => Type::UNSIGNED,
            b"u8" if self.is_c23() => Type::UNSIGNED_CHAR,
            _ => Type::CHAR,
        }
    }

    fn decode(&mut self, token: Token, unit: Type, output: &mut Vec<u8>) -> Parsed<()> {
        let content = unquote(self.spelling(token.symbol)).1;
        decode_text(content, self.types().bytes(unit) as usize, output)
            .map_err(|message| self.error(token.position, message))
    }

    pub(super) fn character(&mut self) -> Parsed<Expr> {
        let token = self.advance();
        let (unit, mut bytes) = (self.code_unit_type(token), Vec::new());
        self.decode(token, unit, &mut bytes)?;
        if bytes.len() as u64 == self.types().bytes(unit) {
            let value = self.constant(
                bytes.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte)),
                unit,
                token.position,
            );
            return Ok(if unit == Type::CHAR { self.convert(value, Type::INT) } else { value });
        }
        if bytes.is_empty() || unit != Type::CHAR {
            return Err(self.error(token.position, "a character constant must hold one code unit"));
        }
        self.warn(warnings::MULTICHAR, token.position, "a character constant with several characters");
        Ok(self.int(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte)), token.position))
    }

    /// Joins adjacent string literals, and returns their code units without a terminator.
    fn string_units(&mut self) -> Parsed<(Vec<u8>, Type)> {
        let mut pieces = smallvec::SmallVec::<[Token; 4]>::new();
        let mut unit = Type::CHAR;
        while pieces.is_empty() || self.at(T::String) {
            let piece = self.expect(T::String)?;
            match self.code_unit_type(piece) {
                Type::CHAR => {}
                other if unit == Type::CHAR || unit == other => unit = other,
                _ => return Err(self.error(piece.position, "cannot join string literals with different prefixes")),
            }
            pieces.push(piece);
        }
        let mut bytes = Vec::with_capacity(self.spelling(pieces[0].symbol).len() - 1);
        for piece in pieces {
            self.decode(piece, unit, &mut bytes)?;
        }
        Ok((bytes, unit))
    }

    pub(super) fn string_literal(&mut self) -> Parsed<Expr> {
        let position = self.token.position;
        let (bytes, unit) = self.string_units()?;
        Ok(self.string_object(bytes, unit, position))
    }

    /// A string literal with the given code units, to which a terminator is added.
    pub(super) fn string_object(&mut self, mut bytes: Vec<u8>, unit: Type, position: crate::source::Position) -> Expr {
        let width = self.types().bytes(unit);
        bytes.resize(bytes.len() + width as usize, 0);
        let ty = self.unit.types.array(unit, Length::Fixed(bytes.len() as u64 / width));
        let string = self.unit.add(bytes.into_boxed_slice());
        self.node(ExprKind::String(string), ty, position)
    }

    /// Parses a string literal that is a name or a message rather than data.
    pub(super) fn string_text(&mut self) -> Parsed<String> {
        Ok(String::from_utf8_lossy(&self.string_units()?.0).into_owned())
    }
}
