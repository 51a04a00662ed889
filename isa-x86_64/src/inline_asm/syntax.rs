//! AT&T syntax: prefixes, register names and addresses.

use crate::encode::{Base, Mem, Reg, Size};
use luffer_codegen::assembly::{Assembled, evaluate, is_name};

#[derive(Clone, Copy, Debug)]
pub(super) enum Argument<'a> {
    Register(Reg, Size),
    /// `%ah` to `%bh`, by their numbers in an instruction without a REX prefix.
    HighByte(Reg),
    Vector(Reg),
    Immediate(i64),
    Memory(Mem),
    /// A bare number, which is an absolute address.
    Number(i64),
    Name(&'a str),
}

#[derive(Default)]
pub(super) struct Line<'a> {
    pub prefixes: Vec<u8>,
    pub mnemonic: String,
    /// Sources first, as they are written.
    pub arguments: Vec<Argument<'a>>,
}

const LOW_NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// A register's name, without its percent sign.
pub(crate) fn register_name(register: Reg, size: Size) -> String {
    match (LOW_NAMES.get(usize::from(register.0)), size) {
        _ if register.is_vector() => format!("xmm{}", register.0 - 16),
        (None, _) => format!("r{}{}", register.0, ["b", "w", "d", ""][size as usize]),
        (Some(name), Size::Byte) => format!("{}l", name.trim_end_matches('x')),
        (Some(name), _) => format!("{}{name}", ["", "", "e", "r"][size as usize]),
    }
}

pub(super) fn register_named(name: &str) -> Option<Argument<'static>> {
    let name = name.to_ascii_lowercase();
    if let Some(index) = ["ah", "ch", "dh", "bh"].iter().position(|high| *high == name) {
        return Some(Argument::HighByte(Reg(4 + index as u8)));
    }
    if let Some(number) = name.strip_prefix("xmm") {
        return number.parse().ok().filter(|&number| number < 16).map(|number| Argument::Vector(Reg::xmm(number)));
    }
    let mut all = [Size::Quad, Size::Long, Size::Word, Size::Byte]
        .into_iter()
        .flat_map(|size| (0..16).map(move |number| (Reg(number), size)));
    all.find(|&(register, size)| register_name(register, size) == name)
        .map(|(register, size)| Argument::Register(register, size))
}

fn prefix(word: &str) -> Option<u8> {
    Some(match word {
        "lock" => 0xf0,
        "rep" | "repe" | "repz" | "xrelease" => 0xf3,
        "repne" | "repnz" | "xacquire" => 0xf2,
        "data16" => 0x66,
        "ds" | "notrack" => 0x3e,
        "cs" => 0x2e,
        "fs" => 0x64,
        "gs" => 0x65,
        _ => return None,
    })
}

impl<'a> Line<'a> {
    pub(super) fn parse(text: &'a str) -> Assembled<Self> {
        let (mut line, mut rest) = (Line::default(), text);
        while line.mnemonic.is_empty() && !rest.is_empty() {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let word = word.to_ascii_lowercase();
            match prefix(&word) {
                Some(byte) => line.prefixes.push(byte),
                None => line.mnemonic = word,
            }
            rest = after.trim_start();
        }
        let mut depth = 0;
        let separates = |character: char| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth == 0
        };
        for argument in rest.split(separates).filter(|_| !rest.is_empty()) {
            let argument = line.argument(argument.trim().trim_start_matches('*'))?;
            line.arguments.push(argument);
        }
        Ok(line)
    }

    fn argument(&mut self, mut text: &'a str) -> Assembled<Argument<'a>> {
        if let Some((segment, address)) = text.strip_prefix('%').and_then(|text| text.split_once(':')) {
            self.prefixes
                .push(prefix(segment.trim()).filter(|_| segment.ends_with('s')).ok_or("expected a segment register")?);
            text = address.trim();
        }
        if let Some(name) = text.strip_prefix('%') {
            return register_named(name).ok_or_else(|| format!("the register `%{name}` is not supported"));
        }
        if let Some(number) = text.strip_prefix('$') {
            return evaluate(number).map(Argument::Immediate);
        }
        match text.strip_suffix(')').and_then(|text| text.rsplit_once('(')) {
            Some((displacement, inside)) if inside.trim_start().starts_with(['%', ',']) => {
                address(displacement, inside).map(Argument::Memory)
            }
            _ if text.is_empty() => Ok(Argument::Name(text)),
            _ => evaluate(text)
                .map(Argument::Number)
                .or_else(|cause| if is_name(text) { Ok(Argument::Name(text)) } else { Err(cause) }),
        }
    }
}

/// `4+(%rax)` is how a template adds to a memory operand.
fn address(displacement: &str, inside: &str) -> Assembled<Mem> {
    let displacement = displacement.trim().trim_end_matches('+');
    let displacement = if displacement.is_empty() { 0 } else { evaluate(displacement)? };
    let register = |text: Option<&str>| match text.map(str::trim).filter(|text| !text.is_empty()) {
        None => Ok(None),
        Some(text) => match text.strip_prefix('%').and_then(register_named) {
            Some(Argument::Register(register, Size::Quad)) => Ok(Some(register)),
            _ => Err(format!("`{text}` is not supported in an address")),
        },
    };
    let mut parts = inside.splitn(3, ',');
    let (base, index, scale) =
        (register(parts.next())?, register(parts.next())?, parts.next().map_or(Ok(1), evaluate)?);
    if !matches!(scale, 1 | 2 | 4 | 8) || index == Some(Reg::RSP) {
        return Err("this index cannot be encoded".into());
    }
    let displacement = displacement.try_into().map_err(|_| "the displacement does not fit 32 bits")?;
    Ok(Mem { base: base.map_or(Base::None, Base::Reg), index, scale: scale.ilog2() as u8, displacement })
}
