//! The integer expressions of `#if`, computed in 64 bits by precedence climbing.

use super::{Preprocessor, between_quotes, is_end};
use crate::diagnostic::Warning;
use crate::options::Standard;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

/// How deeply the operators and parentheses of one `#if` may nest.
pub const EXPRESSION_DEPTH_LIMIT: u32 = 1024;

const UNDEFINED: Warning = Warning::off("undef");
const TRUE: Symbol = Symbol::known("true");

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    unsigned: bool,
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self { bits: holds.into(), unsigned: false }
    }
}

impl Value {
    /// The value as a mathematical integer.
    fn exact(self) -> i128 {
        if self.unsigned { self.bits.into() } else { (self.bits as i64).into() }
    }
}

/// How tightly a binary operator binds; zero for any other token.
fn precedence(kind: TokenKind) -> u8 {
    use TokenKind::*;
    match kind {
        Star | Slash | Percent => 12,
        Plus | Minus => 11,
        ShiftLeft | ShiftRight => 10,
        Less | Greater | LessEqual | GreaterEqual => 9,
        EqualEqual | BangEqual => 8,
        Ampersand => 7,
        Caret => 6,
        Pipe => 5,
        AmpersandAmpersand => 4,
        PipePipe => 3,
        Question => CONDITIONAL,
        Comma => LOOSEST,
        _ => 0,
    }
}

const LOOSEST: u8 = 1;
const CONDITIONAL: u8 = 2;
const UNARY: u8 = 13;

/// `None` for a division by zero.
fn apply(operator: TokenKind, left: Value, right: Value) -> Option<Value> {
    use TokenKind::*;
    let unsigned = left.unsigned || right.unsigned;
    let (a, b) = (Value { unsigned, ..left }.exact(), Value { unsigned, ..right }.exact());
    let result = match operator {
        Star => a.wrapping_mul(b),
        Slash => a.checked_div(b)?,
        Percent => a.checked_rem(b)?,
        Plus => a + b,
        Minus => a - b,
        Ampersand => a & b,
        Caret => a ^ b,
        Pipe => a | b,
        ShiftLeft | ShiftRight => {
            let leftwards = if operator == ShiftLeft { right.exact() } else { -right.exact() }.clamp(-64, 64);
            let shifted = if leftwards >= 0 { left.exact() << leftwards } else { left.exact() >> -leftwards };
            return Some(Value { bits: shifted as u64, ..left });
        }
        Less => return Some((a < b).into()),
        Greater => return Some((a > b).into()),
        LessEqual => return Some((a <= b).into()),
        GreaterEqual => return Some((a >= b).into()),
        EqualEqual => return Some((a == b).into()),
        BangEqual => return Some((a != b).into()),
        AmpersandAmpersand => return Some((a != 0 && b != 0).into()),
        PipePipe => return Some((a != 0 || b != 0).into()),
        _ => return Some(right),
    };
    Some(Value { bits: result as u64, unsigned })
}

/// Reads one expression. Its methods return `None` once they have reported an error.
struct Evaluator<'a> {
    preprocessor: &'a mut Preprocessor,
    token: Token,
    depth: u32,
    /// How many tokens have been read, and the operand of the last `defined`: enough to spot `!defined GUARD`.
    count: usize,
    last_tested: Option<Symbol>,
}

impl Preprocessor {
    fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator { token: self.expanded(), preprocessor: self, depth: 0, count: 0, last_tested: None }
    }

    /// Whether the rest of the line is true, and the macro if the line is `!defined MACRO`.
    pub(super) fn condition(&mut self) -> (bool, Option<Symbol>) {
        let starts_negated = self.lexer.peek() == b'!';
        let expansions = self.session.sources.expansion_count();
        let mut evaluator = self.evaluator();
        let mut value = evaluator.expression(LOOSEST, true);
        let Evaluator { token, count, last_tested, .. } = evaluator;
        if value.is_some() && !is_end(token) {
            self.expected("an operator", token);
            value = None;
        }
        self.pending.clear();
        let is_guard = starts_negated && count == 2 && self.session.sources.expansion_count() == expansions;
        (value.is_some_and(|value| value.bits != 0), last_tested.filter(|_| is_guard))
    }

    /// Reads an expression and the `)` after it.
    pub(super) fn parenthesised_value(&mut self) -> Option<i128> {
        let mut evaluator = self.evaluator();
        let value = evaluator.expression(LOOSEST, true)?;
        let close = evaluator.token;
        self.require(close, TokenKind::RightParen).then_some(value.exact())
    }
}

impl Evaluator<'_> {
    fn advance(&mut self) {
        self.count += 1;
        self.token = self.preprocessor.expanded();
    }

    fn pass(&mut self, kind: TokenKind) -> Option<()> {
        self.preprocessor.require(self.token, kind).then(|| self.advance())
    }

    fn fail(&mut self, token: Token, message: String) -> Option<Value> {
        self.preprocessor.session.error(token.position, message);
        None
    }

    /// Reads operators that bind at least as tightly as `loosest`. An operand that is not `live` may divide by zero.
    fn expression(&mut self, loosest: u8, live: bool) -> Option<Value> {
        if self.depth == EXPRESSION_DEPTH_LIMIT {
            return self
                .fail(self.token, format!("the condition is nested past the limit of {EXPRESSION_DEPTH_LIMIT}"));
        }
        self.depth += 1;
        let mut left = self.operand(live)?;
        while precedence(self.token.kind) >= loosest {
            let (operator, holds) = (self.token, left.bits != 0);
            self.advance();
            if operator.kind == TokenKind::Question {
                let then = self.expression(LOOSEST, live && holds)?;
                self.pass(TokenKind::Colon)?;
                let otherwise = self.expression(CONDITIONAL, live && !holds)?;
                left = Value { unsigned: then.unsigned || otherwise.unsigned, ..if holds { then } else { otherwise } };
                continue;
            }
            let decided = operator.kind == if holds { TokenKind::PipePipe } else { TokenKind::AmpersandAmpersand };
            let right = self.expression(precedence(operator.kind) + 1, live && !decided)?;
            left = match apply(operator.kind, left, right) {
                Some(result) => result,
                None if live => return self.fail(operator, "division by zero in a condition".into()),
                None => Value { bits: 0, unsigned: left.unsigned || right.unsigned },
            };
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self, live: bool) -> Option<Value> {
        let token = self.token;
        match token.kind {
            TokenKind::LeftParen => {
                self.advance();
                let value = self.expression(LOOSEST, live)?;
                self.pass(TokenKind::RightParen).map(|()| value)
            }
            TokenKind::Plus | TokenKind::Minus | TokenKind::Tilde | TokenKind::Bang => {
                self.advance();
                let value = self.expression(UNARY, live)?;
                Some(match token.kind {
                    TokenKind::Plus => value,
                    TokenKind::Minus => Value { bits: value.bits.wrapping_neg(), ..value },
                    TokenKind::Tilde => Value { bits: !value.bits, ..value },
                    _ => (value.bits == 0).into(),
                })
            }
            _ => self.primary(live).inspect(|_| self.advance()),
        }
    }

    fn primary(&mut self, live: bool) -> Option<Value> {
        let token = self.token;
        let Preprocessor { session, options, .. } = &mut *self.preprocessor;
        let spelling = session.symbols.bytes(token.symbol);
        let value = match token.kind {
            TokenKind::Number => integer(spelling),
            TokenKind::Character => character(spelling, options),
            TokenKind::Identifier if token.symbol == Symbol::DEFINED => return self.defined(),
            TokenKind::Identifier if options.standard >= Standard::C23 && matches!(spelling, b"true" | b"false") => {
                Some((token.symbol == TRUE).into())
            }
            TokenKind::Identifier => {
                if live && session.diagnostics.is_enabled(UNDEFINED) {
                    let message = format!("'{}' is not defined, and counts as 0", session.symbols.text(token.symbol));
                    session.warn(UNDEFINED, token.position, message);
                }
                Some(false.into())
            }
            _ => {
                self.preprocessor.expected("a value", token);
                return None;
            }
        };
        value.or_else(|| {
            let spelling = self.preprocessor.session.symbols.text(token.symbol);
            self.fail(token, format!("{spelling} is not an integer constant of at most 64 bits"))
        })
    }

    fn defined(&mut self) -> Option<Value> {
        let preprocessor = &mut *self.preprocessor;
        let first = preprocessor.unexpanded();
        let name = if first.kind == TokenKind::LeftParen { preprocessor.unexpanded() } else { first };
        if name.kind != TokenKind::Identifier {
            preprocessor.expected("a macro name", name);
            return None;
        }
        if first.kind == TokenKind::LeftParen {
            let close = preprocessor.unexpanded();
            preprocessor.require(close, TokenKind::RightParen).then_some(())?;
        }
        self.last_tested = Some(name.symbol);
        Some(preprocessor.macros.is_defined(name.symbol).into())
    }
}

fn integer(spelling: &[u8]) -> Option<Value> {
    let (radix, rest) = match spelling {
        [b'0', b'x' | b'X', rest @ ..] => (16, rest),
        [b'0', b'b' | b'B', rest @ ..] => (2, rest),
        [b'0', ..] => (8, spelling),
        _ => (10, spelling),
    };
    let length = rest.iter().take_while(|&&byte| (byte as char).is_digit(radix) || byte == b'\'').count();
    let (digits, suffix) = rest.split_at(length);
    let (unsigned, width) = match suffix {
        [b'u' | b'U', width @ ..] | [width @ .., b'u' | b'U'] => (true, width),
        _ => (false, suffix),
    };
    if digits.is_empty() || !matches!(width, b"" | b"l" | b"L" | b"ll" | b"LL" | b"wb" | b"WB") {
        return None;
    }
    let mut digits = digits.iter().filter_map(|&digit| (digit as char).to_digit(radix));
    let bits = digits.try_fold(0u64, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into()))?;
    Some(Value { bits, unsigned: unsigned || bits > i64::MAX as u64 })
}

fn character(spelling: &[u8], options: &crate::Options) -> Option<Value> {
    let units = unescape(between_quotes(spelling), spelling[0] != b'\'');
    let (value, unsigned) = match (spelling[0], units.as_slice()) {
        (_, []) => return None,
        (b'\'', &[unit]) if !options.char_is_signed() => ((unit as u8).into(), true),
        (b'\'', &[unit]) => ((unit as i8).into(), false),
        (b'\'', _) => (units.iter().fold(0, |sum, &unit| sum << 8 | i32::from(unit as u8)).into(), false),
        (b'L', &[.., unit]) if options.wide_char() == crate::types::Type::INT => ((unit as i32).into(), false),
        (_, &[.., unit]) => (i64::from(unit), true),
    };
    Some(Value { bits: value as u64, unsigned })
}

/// The values that the inside of a literal stands for: code points if `wide`, and otherwise bytes.
pub fn unescape(text: &[u8], wide: bool) -> Vec<u32> {
    let units: Vec<char> = if wide {
        String::from_utf8_lossy(text).chars().collect()
    } else {
        text.iter().map(|&byte| byte as char).collect()
    };
    let (mut rest, mut values) = (units.as_slice(), Vec::new());
    loop {
        let (radix, most, after) = match rest {
            [] => return values,
            ['\\', '0'..='7', ..] => (8, 3, &rest[1..]),
            ['\\', 'x', after @ ..] => (16, usize::MAX, after),
            ['\\', 'u', after @ ..] => (16, 4, after),
            ['\\', 'U', after @ ..] => (16, 8, after),
            ['\\', letter, after @ ..] => {
                let control = "abtnvfr".find(*letter).map(|at| at as u32 + 7);
                values.push(control.unwrap_or(if matches!(letter, 'e' | 'E') { 27 } else { *letter as u32 }));
                rest = after;
                continue;
            }
            [unit, after @ ..] => {
                values.push(*unit as u32);
                rest = after;
                continue;
            }
        };
        let digits = after.iter().take(most).map_while(|digit| digit.to_digit(radix));
        let (count, value) = digits.fold((0, 0u32), |(count, sum), digit| (count + 1, sum.wrapping_mul(radix) | digit));
        match char::from_u32(value).filter(|_| !wide && matches!(rest[1], 'u' | 'U')) {
            Some(character) => values.extend(character.to_string().bytes().map(u32::from)),
            None => values.push(value),
        }
        rest = &after[count..];
    }
}
