//! The GNU assembler's expressions.

use super::Assembled;
use super::lines::{character, name_length, unquoted};

/// How deeply brackets and signs may nest.
const MAX_DEPTH: u32 = 64;

/// Whether a number fits a field, as signed or as unsigned.
pub fn fits(number: i64, bits: u32) -> bool {
    bits >= 64 || (-(1 << (bits - 1))..1 << bits).contains(&number)
}

/// The address of a label or symbol.
#[derive(Clone, Copy, Debug)]
pub struct Address<'a> {
    /// What it is called.
    pub name: &'a str,
    /// The number of its section and its offset there, if those are known.
    pub place: Option<(usize, u64)>,
    /// No other object sees the name, so no linker can give it another meaning.
    pub is_local: bool,
}

/// A number, plus an address, less another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value<'a> {
    /// The address that is added.
    pub plus: Option<Address<'a>>,
    /// The one that is taken away.
    pub minus: Option<Address<'a>>,
    /// The rest.
    pub number: i64,
}

impl<'a> Value<'a> {
    /// Just a number.
    pub fn number(number: i64) -> Self {
        Value { number, ..Value::default() }
    }

    /// Just an address.
    pub fn address(name: &'a str, place: Option<(usize, u64)>, is_local: bool) -> Self {
        Value { plus: Some(Address { name, place, is_local }), ..Value::default() }
    }

    /// The number, if there is no address in it.
    pub fn constant(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.number)
    }

    fn negated(self) -> Self {
        Value { plus: self.minus, minus: self.plus, number: self.number.wrapping_neg() }
    }

    /// Addresses in one section cancel.
    fn added(self, other: Self) -> Option<Self> {
        let (mut added, mut taken) = ([self.plus, other.plus], [self.minus, other.minus]);
        let mut number = self.number.wrapping_add(other.number);
        for plus in &mut added {
            for minus in &mut taken {
                if let Some(((section, to), (other, from))) = plus.zip(*minus).and_then(|(a, b)| a.place.zip(b.place))
                    && section == other
                {
                    (*plus, *minus, number) = (None, None, number.wrapping_add(to.wrapping_sub(from) as i64));
                }
            }
        }
        let only = |[first, second]: [Option<Address<'a>>; 2]| first.zip(second).is_none().then(|| first.or(second));
        Some(Value { plus: only(added)?, minus: only(taken)?, number })
    }
}

/// The value of an expression of numbers.
pub fn evaluate(text: &str) -> Assembled<i64> {
    value_of(text, &|_| None).and_then(Value::constant).ok_or_else(|| format!("`{}` is not a number", text.trim()))
}

/// Whether the text has the form of an expression, whatever its names mean.
pub fn is_expression(text: &str) -> bool {
    value_of(text, &|_| Some(Value::number(1))).is_some()
}

/// The value of an expression, given what each name means.
pub fn value_of<'a>(text: &'a str, meaning: &dyn Fn(&'a str) -> Option<Value<'a>>) -> Option<Value<'a>> {
    let mut parser = Parser { rest: text, meaning };
    parser.operations(0, 0).filter(|_| parser.rest.trim().is_empty())
}

/// Each operator with its precedence, which is not C's. One comes before those that it starts with.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 20] = [
    ("||", 0), ("&&", 1), ("<<", 5), (">>", 5), ("==", 2), ("!=", 2), ("<>", 2), ("<=", 2), (">=", 2), ("<", 2), (">", 2),
    ("+", 3), ("-", 3), ("|", 4), ("&", 4), ("^", 4), ("!", 4), ("*", 5), ("/", 5), ("%", 5),
];

struct Parser<'a, 'm> {
    rest: &'a str,
    meaning: &'m dyn Fn(&'a str) -> Option<Value<'a>>,
}

impl<'a> Parser<'a, '_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    fn operations(&mut self, lowest: u8, depth: u32) -> Option<Value<'a>> {
        let mut left = self.term(depth)?;
        loop {
            let rest = self.rest.trim_start();
            let next = (!rest.is_empty()).then(|| OPERATORS.iter().find(|row| rest.starts_with(row.0))).flatten();
            let Some(&(operator, level)) = next.filter(|row| row.1 >= lowest) else { return Some(left) };
            self.rest = &rest[operator.len()..];
            let right = self.operations(level + 1, depth)?;
            left = match operator {
                "+" => left.added(right)?,
                "-" => left.added(right.negated())?,
                _ => Value::number(apply(operator, left.constant()?, right.constant()?)?),
            };
        }
    }

    fn term(&mut self, depth: u32) -> Option<Value<'a>> {
        let text = self.rest.trim_start();
        let first = text.bytes().next().filter(|_| depth < MAX_DEPTH)?;
        if b"+-~!(".contains(&first) {
            self.rest = &text[1..];
        }
        match first {
            b'+' => self.term(depth + 1),
            b'-' => self.term(depth + 1).map(Value::negated),
            b'~' => Some(Value::number(!self.term(depth + 1)?.constant()?)),
            b'!' => Some(Value::number((self.term(depth + 1)?.constant()? == 0).into())),
            b'(' => self.operations(0, depth + 1).filter(|_| self.eat(")")),
            b'\'' => {
                let (byte, length) = character(text)?;
                self.rest = text.get(length..)?;
                Some(Value::number(byte.into()))
            }
            _ => {
                let word;
                (word, self.rest) = text.split_at(name_length(text));
                match first {
                    _ if word.is_empty() => None,
                    b'0'..=b'9' => number(word).map(Value::number),
                    _ => (self.meaning)(unquoted(word)),
                }
            }
        }
    }
}

fn number(word: &str) -> Option<i64> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}

fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    // A comparison that holds is all ones.
    let all = |holds: bool| -i64::from(holds);
    Some(match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "==" => all(left == right),
        "!=" | "<>" => all(left != right),
        "<" => all(left < right),
        ">" => all(left > right),
        "<=" => all(left <= right),
        ">=" => all(left >= right),
        "|" => left | right,
        "&" => left & right,
        "^" => left ^ right,
        "!" => left | !right,
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        "%" => left.checked_rem(right)?,
        "<<" => left.checked_shl(right.try_into().ok()?)?,
        _ => (left as u64).checked_shr(right.try_into().ok()?)? as i64,
    })
}
