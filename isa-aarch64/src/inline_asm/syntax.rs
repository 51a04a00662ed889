//! Reads an instruction's operands.

use super::position;
use crate::encode::opcode::{Extend, Shift};
use crate::encode::{Condition, Reg};
use luffer_codegen::Size;
use luffer_codegen::assembly::{Assembled, evaluate, is_expression};

/// What stands between two commas. An address is its parts in a row, so `[x1, #8]!` is `Open(x1)`, `Number(8)`,
/// `Close` and `Steps`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Argument<'a> {
    /// `w0` to `x30`, `wzr` or `xzr`.
    General(Reg, Size),
    /// `wsp` or `sp`.
    Stack(Size),
    /// `b0` to `q31`, with the logarithm of its size.
    Scalar(Reg, u32),
    /// `v0`, and what follows its dot.
    Vector(Reg, &'a str),
    Number(i64),
    Shifted(Shift, i64),
    Extended(Extend, Option<i64>),
    /// The start of an address, with its base.
    Open(Reg),
    Close,
    Steps,
    /// `:lo12:` of an operand.
    LowBits(Reg),
    /// What stands between the colons of a mark such as `:lo12:`, and the expression after it.
    Marked(&'a str, &'a str),
    /// The expression after `=`.
    Literal(&'a str),
    /// An expression with a label or symbol, a condition, or an option.
    Name(&'a str),
}

impl Argument<'_> {
    /// The register, for a field in which 31 is the stack pointer.
    pub fn or_stack(self) -> Option<(Reg, Size)> {
        match self {
            Argument::General(register, size) if register != Reg::ZR => Some((register, size)),
            Argument::Stack(size) => Some((Reg::SP, size)),
            _ => None,
        }
    }
}

pub(super) fn condition(name: &str) -> Option<Condition> {
    let number = position("eq ne hs lo mi pl vs vc hi ls ge lt gt le", name).or(position("- - cs cc", name));
    number.map(|number| Condition(number as u8))
}

pub(super) fn register(text: &str) -> Option<Argument<'_>> {
    let (name, lanes) = text.split_once('.').unwrap_or((text, ""));
    let name = name.to_ascii_lowercase();
    let (letter, number) = match name.as_str() {
        _ if !lanes.is_empty() && !name.starts_with('v') => return None,
        "sp" => return Some(Argument::Stack(Size::Quad)),
        "wsp" => return Some(Argument::Stack(Size::Long)),
        "xzr" => return Some(Argument::General(Reg::ZR, Size::Quad)),
        "wzr" => return Some(Argument::General(Reg::ZR, Size::Long)),
        "ip0" => ("x", "16"),
        "ip1" => ("x", "17"),
        "fp" => ("x", "29"),
        "lr" => ("x", "30"),
        name => name.split_at_checked(1)?,
    };
    Some(match (letter, number.parse().ok().filter(|_| !number.starts_with('+'))?) {
        ("x", number @ ..31) => Argument::General(Reg::x(number), Size::Quad),
        ("w", number @ ..31) => Argument::General(Reg::x(number), Size::Long),
        ("v", number @ ..32) => Argument::Vector(Reg::v(number), lanes),
        (_, number @ ..32) => Argument::Scalar(Reg::v(number), position("b h s d q", letter)?),
        _ => return None,
    })
}

pub(super) fn arguments(text: &str) -> Assembled<Vec<Argument<'_>>> {
    let mut arguments = Vec::new();
    for piece in text.split(',').map(str::trim).filter(|_| !text.trim().is_empty()) {
        let (piece, steps) = piece.strip_suffix('!').map_or((piece, false), |rest| (rest.trim_end(), true));
        let closed = piece.strip_suffix(']').filter(|rest| !rest.trim_start_matches('[').contains('['));
        let piece = closed.unwrap_or(piece).trim_end();
        arguments.push(match piece.strip_prefix('[').map(|base| register(base.trim_start())?.or_stack()) {
            Some(Some((base, Size::Quad))) => Argument::Open(base),
            Some(_) => return Err(format!("`{piece}` does not start an address")),
            None => argument(piece)?,
        });
        arguments.extend(closed.map(|_| Argument::Close).into_iter().chain(steps.then_some(Argument::Steps)));
    }
    Ok(arguments)
}

fn argument(text: &str) -> Assembled<Argument<'_>> {
    let number = |text: &str| evaluate(text.trim_start().trim_start_matches('#'));
    let (word, rest) = text.split_at(text.find([' ', '\t', '#']).unwrap_or(text.len()));
    let low_bits = text.trim_start_matches('#').strip_prefix(":lo12:").and_then(register);
    Ok(if let Some(register) = register(text) {
        register
    } else if let Some(Argument::General(address, Size::Quad)) = low_bits {
        Argument::LowBits(address)
    } else if let Some((mark, rest)) = text.trim_start_matches('#').strip_prefix(':').and_then(|it| it.split_once(':'))
    {
        Argument::Marked(mark, rest)
    } else if let Some(rest) = text.strip_prefix('=') {
        Argument::Literal(rest)
    } else if let Some(index) = position("lsl lsr asr ror", word) {
        Argument::Shifted([Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror][index as usize], number(rest)?)
    } else if let Some(index) = position("uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx", word) {
        let extend = Extend { signed: index >= 4, from: Size::within(1 << (index % 4)) };
        Argument::Extended(extend, (!rest.is_empty()).then(|| number(rest)).transpose()?)
    } else {
        number(text)
            .map(Argument::Number)
            .or_else(|error| is_expression(text).then_some(Argument::Name(text)).ok_or(error))?
    })
}
