//! The GNU assembler's constant expressions.

use super::Assembled;

/// How deeply brackets and signs may nest in a number.
const MAX_DEPTH: u32 = 64;

/// Whether a number fits a field, as signed or as unsigned.
pub fn fits(number: i64, bits: u32) -> bool {
    bits >= 64 || (-(1 << (bits - 1))..1 << bits).contains(&number)
}

/// The value of an expression of numbers.
pub fn evaluate(text: &str) -> Assembled<i64> {
    let mut rest = text;
    let value = operations(&mut rest, 0, 0).filter(|_| rest.trim().is_empty());
    value.ok_or_else(|| format!("`{}` is not a number; pass a symbol as an operand", text.trim()))
}

/// The assembler's three levels of precedence, lowest first. They are not C's.
const OPERATORS: [&[&str]; 3] = [&["+", "-"], &["|", "&", "^"], &["*", "/", "<<", ">>"]];

fn eat(rest: &mut &str, token: &str) -> bool {
    rest.trim_start().strip_prefix(token).map(|after| *rest = after).is_some()
}

fn operations(rest: &mut &str, level: usize, depth: u32) -> Option<i64> {
    let Some(operators) = OPERATORS.get(level) else { return term(rest, depth) };
    let mut left = operations(rest, level + 1, depth)?;
    while let Some(operator) = operators.iter().find(|operator| eat(rest, operator)) {
        let right = operations(rest, level + 1, depth)?;
        left = match *operator {
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "|" => left | right,
            "&" => left & right,
            "^" => left ^ right,
            "*" => left.wrapping_mul(right),
            "/" => left.checked_div(right)?,
            "<<" => left.checked_shl(right.try_into().ok()?)?,
            _ => (left as u64).checked_shr(right.try_into().ok()?)? as i64,
        };
    }
    Some(left)
}

fn term(rest: &mut &str, depth: u32) -> Option<i64> {
    if depth == MAX_DEPTH {
        return None;
    } else if eat(rest, "-") {
        return term(rest, depth + 1).map(i64::wrapping_neg);
    } else if eat(rest, "~") {
        return term(rest, depth + 1).map(|value| !value);
    } else if eat(rest, "(") {
        return operations(rest, 0, depth + 1).filter(|_| eat(rest, ")"));
    }
    let text = rest.trim_start();
    let (word, after) =
        text.split_at(text.find(|character: char| !character.is_ascii_alphanumeric()).unwrap_or(text.len()));
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    *rest = after;
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}
