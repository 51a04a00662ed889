//! AT&T syntax: prefixes, register names, addresses, and AVX-512's decorations.

use crate::encode::{Base, Mem, Reg, Size};
use luffer_codegen::assembly::{Assembled, evaluate, is_expression};

#[derive(Clone, Copy, Debug)]
pub(super) enum Argument<'a> {
    Register(Reg, Size),
    /// `%ah` to `%bh`, by their numbers in an instruction without a REX prefix.
    HighByte(Reg),
    /// `%xmm0` to `%xmm15`.
    Vector(Reg),
    /// Any other register, by its number in its bank.
    Banked(Bank, u8),
    Immediate(i64),
    Memory(Mem),
    /// An address whose index is this vector register.
    #[cfg_attr(not(feature = "all-instructions"), expect(dead_code))]
    Scattered(Mem, Bank, u8),
    /// A bare number, which is an absolute address.
    Number(i64),
    /// A bare expression that names a label or symbol.
    Name(&'a str),
}

/// An immediate or a displacement that is not known yet, or counts from `%rip`.
#[derive(Clone, Copy)]
pub(super) struct Unknown<'a> {
    /// The index of its argument.
    pub argument: usize,
    /// It may have a mark such as `@plt`.
    pub expression: &'a str,
    pub is_relative: bool,
}

/// Registers that share a name but for their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bank {
    Xmm,
    Ymm,
    Zmm,
    Mask,
    Mmx,
    Stack,
    Segment,
    Control,
    Debug,
}

/// Each bank's name and size.
const BANKS: [(Bank, &str, u8); 7] = [
    (Bank::Xmm, "xmm", 32),
    (Bank::Ymm, "ymm", 32),
    (Bank::Zmm, "zmm", 32),
    (Bank::Mask, "k", 8),
    (Bank::Mmx, "mm", 8),
    (Bank::Control, "cr", 16),
    (Bank::Debug, "dr", 8),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Vex,
    Evex,
}

/// How one instruction rounds. With each of these, it raises no floating-point exception.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Current,
    Nearest,
    Down,
    Up,
    TowardZero,
}

/// What a line has in braces.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Decorations {
    pub encoding: Option<Encoding>,
    pub mask: Option<u8>,
    pub zeroes: bool,
    /// How many lanes the one in memory fills.
    pub broadcast: Option<usize>,
    pub rounding: Option<Rounding>,
}

impl Decorations {
    pub fn needs_evex(&self) -> bool {
        self.mask.is_some() || self.broadcast.is_some() || self.rounding.is_some()
    }

    /// Notes the decorations that end an operand, and returns the rest of it.
    fn take<'a>(&mut self, mut text: &'a str, is_destination: bool) -> Assembled<&'a str> {
        while let Some((before, inside)) = text.strip_suffix('}').and_then(|text| text.rsplit_once('{')) {
            let mut round = |rounding| self.rounding = Some(rounding);
            match inside.trim().to_ascii_lowercase().as_str() {
                "sae" => round(Rounding::Current),
                "rn-sae" => round(Rounding::Nearest),
                "rd-sae" => round(Rounding::Down),
                "ru-sae" => round(Rounding::Up),
                "rz-sae" => round(Rounding::TowardZero),
                "z" if is_destination => self.zeroes = true,
                other if let Some(Ok(lanes @ 2..=32)) = other.strip_prefix("1to").map(str::parse) => {
                    self.broadcast = Some(lanes);
                }
                other => match other.strip_prefix('%').and_then(register_named) {
                    Some(Argument::Banked(Bank::Mask, number @ 1..)) if is_destination => self.mask = Some(number),
                    _ => return Err(format!("`{{{inside}}}` cannot stand here")),
                },
            }
            text = before.trim_end();
        }
        if self.zeroes && self.mask.is_none() { Err("`{z}` needs a mask".into()) } else { Ok(text) }
    }
}

#[derive(Default)]
pub(super) struct Line<'a> {
    pub decorations: Decorations,
    pub prefixes: Vec<u8>,
    pub mnemonic: String,
    /// Sources first, as they are written.
    pub arguments: Vec<Argument<'a>>,
    pub unknowns: Vec<Unknown<'a>>,
    /// An argument has a star.
    pub is_indirect: bool,
    /// A displacement fits 32 bits only without a sign.
    wraps: bool,
}

/// The prefix of an address whose registers have 32 bits.
pub(super) const SHORT_ADDRESS: u8 = 0x67;

const LOW_NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// A register's name, without its percent sign.
pub(crate) fn register_name(register: Reg, size: Size) -> String {
    match (LOW_NAMES.get(usize::from(register.0)), size) {
        _ if register.is_vector() => format!("xmm{}", register.0 - 16),
        _ if register.is_mask() => format!("k{}", register.0 - Reg::mask(0).0),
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
    let number = |digits: &str| digits.parse::<u8>().ok().filter(|_| !digits.starts_with('+'));
    if let Some(index) = ["es", "cs", "ss", "ds", "fs", "gs"].iter().position(|segment| *segment == name) {
        return Some(Argument::Banked(Bank::Segment, index as u8));
    } else if let Some(rest) = name.strip_prefix("st").map(str::trim) {
        let depth = if rest.is_empty() { 0 } else { number(rest.strip_prefix('(')?.strip_suffix(')')?.trim())? };
        return (depth < 8).then_some(Argument::Banked(Bank::Stack, depth));
    }
    for (bank, start, count) in BANKS {
        match name.strip_prefix(start).and_then(number) {
            Some(number @ ..16) if bank == Bank::Xmm => return Some(Argument::Vector(Reg::xmm(number))),
            Some(number) if number < count => return Some(Argument::Banked(bank, number)),
            _ => {}
        }
    }
    // This finds the one register that the name can mean, and its spellings then give the size.
    let core = name.trim_start_matches(['r', 'e']);
    let is_low = |low: &&str| core == *low || core.strip_suffix('l') == Some(low.trim_end_matches('x'));
    let low = LOW_NAMES.iter().position(is_low).map(|index| index as u8);
    let register = Reg(low.or_else(|| number(core.trim_end_matches(['b', 'w', 'd']))).filter(|&number| number < 16)?);
    let mut sizes = [Size::Quad, Size::Long, Size::Word, Size::Byte].into_iter();
    sizes.find(|&size| register_name(register, size) == name).map(|size| Argument::Register(register, size))
}

pub(super) fn prefix(word: &str) -> Option<u8> {
    Some(match word {
        "lock" => 0xf0,
        "rep" | "repe" | "repz" | "xrelease" => 0xf3,
        "repne" | "repnz" | "xacquire" | "bnd" => 0xf2,
        "addr32" => SHORT_ADDRESS,
        "rex64" | "rex.w" => 0x48,
        "es" => 0x26,
        "ss" => 0x36,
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
            let (word, after) =
                rest.split_at(rest.find(|it: char| it.is_whitespace() || "%$(*".contains(it)).unwrap_or(rest.len()));
            if word.is_empty() {
                return Err("expected an instruction".into());
            }
            let word = word.to_ascii_lowercase();
            match prefix(&word) {
                Some(byte) => line.prefixes.push(byte),
                None if word == "{vex}" || word == "{vex3}" => line.decorations.encoding = Some(Encoding::Vex),
                None if word == "{evex}" => line.decorations.encoding = Some(Encoding::Evex),
                None => line.mnemonic = word,
            }
            rest = after.trim_start();
        }
        let mut depth = 0;
        let separates = |character: char| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth == 0
        };
        let mut arguments = rest.split(separates).filter(|_| !rest.is_empty()).map(str::trim).peekable();
        while let Some(decorated) = arguments.next() {
            let text = line.decorations.take(decorated, arguments.peek().is_none())?;
            // A rounding stands alone.
            if !text.is_empty() || decorated.is_empty() {
                line.is_indirect |= text.starts_with('*');
                let argument = line.argument(text.trim_start_matches('*').trim_start())?;
                line.arguments.push(argument);
            }
        }
        // Only the low half of such a sum is used.
        let is_narrow =
            line.mnemonic.starts_with("lea") && line.arguments.last().and_then(Argument::size) < Some(Size::Quad);
        if line.wraps && !is_narrow && !line.prefixes.contains(&SHORT_ADDRESS) {
            return Err(TOO_FAR.into());
        }
        Ok(line)
    }

    fn argument(&mut self, mut text: &'a str) -> Assembled<Argument<'a>> {
        if let Some((segment, address)) = text.strip_prefix('%').and_then(|text| text.split_once(':')) {
            self.prefixes
                .push(prefix(segment.trim()).filter(|_| segment.ends_with('s')).ok_or("expected a segment register")?);
            text = address.trim();
        }
        // A port may be written as an address.
        if let Some(name) = text.strip_prefix('%').or((text == "(%dx)").then_some("dx")) {
            return register_named(name).ok_or_else(|| format!("the register `%{name}` is not supported"));
        }
        if let Some(number) = text.strip_prefix('$') {
            return self.number(number, false).map(Argument::Immediate);
        }
        match text.strip_suffix(')').and_then(|text| text.rsplit_once('(')) {
            Some((displacement, inside)) if inside.trim_start().starts_with(['%', ',']) => {
                self.address(displacement, inside)
            }
            _ => {
                evaluate(text).map(Argument::Number).or_else(|_| self.number(text, false).map(|_| Argument::Name(text)))
            }
        }
    }

    /// The value of an expression in the next argument, or zero if it is an unknown.
    fn number(&mut self, expression: &'a str, is_relative: bool) -> Assembled<i64> {
        match evaluate(expression) {
            Ok(value) if !is_relative => Ok(value),
            Err(cause) if !is_expression(&super::symbols::split_mark(expression).0) => Err(cause),
            _ => {
                self.unknowns.push(Unknown { argument: self.arguments.len(), expression, is_relative });
                Ok(0)
            }
        }
    }

    fn address_register(&mut self, text: Option<&str>, size: &mut Option<Size>) -> Assembled<Option<Reg>> {
        let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
        match text.strip_prefix('%').and_then(register_named) {
            Some(Argument::Register(register, own @ (Size::Long | Size::Quad))) if *size.get_or_insert(own) == own => {
                let is_first_short = own == Size::Long && !self.prefixes.contains(&SHORT_ADDRESS);
                self.prefixes.extend(is_first_short.then_some(SHORT_ADDRESS));
                Ok(Some(register))
            }
            _ => Err(format!("`{text}` is not supported in this address")),
        }
    }

    /// `4+(%rax)` is how a template adds to a memory operand.
    fn address(&mut self, displacement: &'a str, inside: &str) -> Assembled<Argument<'static>> {
        let is_relative = inside.trim().eq_ignore_ascii_case("%rip");
        let displacement = Some(displacement.trim().trim_end_matches('+')).filter(|it| !it.is_empty()).unwrap_or("0");
        let displacement = self.number(displacement, is_relative)?;
        if is_relative {
            // This has the same encoding, but for two bits.
            return Ok(Argument::Memory(Mem::at(Reg::RBP, 0)));
        }
        let (mut parts, mut size) = (inside.splitn(3, ','), None);
        let base = self.address_register(parts.next(), &mut size)?;
        let (index, scale) = (parts.next(), parts.next().filter(|it| !it.trim().is_empty()).map_or(Ok(1), evaluate)?);
        let (index, vector) = match index.and_then(|text| register_named(text.trim().strip_prefix('%')?)) {
            Some(Argument::Vector(vector)) => (None, Some((Bank::Xmm, vector.0 - Reg::xmm(0).0))),
            Some(Argument::Banked(bank, number)) => (None, Some((bank, number))),
            _ => (self.address_register(index, &mut size)?, None),
        };
        if !matches!(scale, 1 | 2 | 4 | 8) || index == Some(Reg::RSP) {
            return Err("this index cannot be encoded".into());
        } else if !luffer_codegen::assembly::fits(displacement, 32) {
            return Err(TOO_FAR.into());
        }
        self.wraps |= i32::try_from(displacement).is_err();
        let base = base.map_or(Base::None, Base::Reg);
        let address = Mem { base, index, scale: scale.ilog2() as u8, displacement: displacement as i32 };
        Ok(vector.map_or(Argument::Memory(address), |(bank, number)| Argument::Scattered(address, bank, number)))
    }
}

const TOO_FAR: &str = "the displacement does not fit 32 bits";
