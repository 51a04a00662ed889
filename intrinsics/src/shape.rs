//! What the letters of a row stand for, at one width and with one entry of its list of lanes.

use luffer_ir::{F32, F64, I32, I64, Type};

use crate::{Immediate, Operand};

/// One kind of lane, such as `epu8`, `ss` or `f32x4`.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    /// How it is written in a name.
    pub spelling: &'static str,
    /// What says its type, which is the spelling unless a colon parts them.
    kind: &'static str,
}

impl Lane {
    fn parse(text: &'static str) -> Self {
        let (spelling, kind) = text.split_once(':').unwrap_or((text, text));
        Self { spelling, kind }
    }

    /// The numbers in its name: the bits of a lane, and how many lanes make a group.
    fn number(self, index: usize) -> Option<u32> {
        self.kind.trim_start_matches(char::is_alphabetic).split('x').nth(index)?.parse().ok()
    }

    fn ty(self, width: u32) -> Type {
        match (self.kind, self.number(0)) {
            ("ps" | "ss", _) => F32,
            ("pd" | "sd", _) => F64,
            (kind, Some(bits)) if kind.starts_with('f') => [F32, F64][bits as usize / 64],
            (_, Some(bits)) => Type::int_with_bits(bits).expect("the table names lanes of the IR"),
            (_, None) => [I32, I64][usize::from(width > 64)],
        }
    }

    fn is_signed(self) -> bool {
        !["epu", "u", "mask"].iter().any(|start| self.kind.starts_with(start))
    }

    fn is_scalar(self) -> bool {
        matches!(self.kind, "ss" | "sd")
    }

    /// How an instruction's name ends for it.
    fn mnemonic(self) -> &'static str {
        self.number(0).map_or(self.kind, |bits| ["b", "w", "d", "q"][(bits / 8).ilog2() as usize])
    }
}

/// An entry of a row's list of lanes: `first`, `first>second`, and either with `=mnemonic`.
#[derive(Clone, Copy)]
pub(crate) struct Variant {
    pub first: Lane,
    pub second: Option<Lane>,
    mnemonic: Option<&'static str>,
}

impl Variant {
    pub fn parse(text: &'static str) -> Self {
        let (lanes, mnemonic) = text.split_once('=').map_or((text, None), |(lanes, rest)| (lanes, Some(rest)));
        let (first, second) = lanes.split_once('>').map_or((lanes, None), |(first, rest)| (first, Some(rest)));
        Self { first: Lane::parse(first), second: second.map(Lane::parse), mnemonic }
    }

    pub fn mnemonic(self) -> &'static str {
        self.mnemonic.unwrap_or_else(|| self.first.mnemonic())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub variant: Variant,
    /// What the part of the name in braces stands for.
    pub choice: &'static str,
    pub width: u32,
}

fn vector(lane: Type, bits: u32) -> Type {
    Type::vector(lane, bits / lane.bits()).expect("the table names vectors of the IR")
}

impl Shape {
    pub fn lane(self) -> Type {
        self.variant.first.ty(self.width)
    }

    /// The second kind of lane, or else integers as wide as the first.
    pub fn second_lane(self) -> Type {
        let integer = || Type::int_with_bits(self.lane().bits()).unwrap_or(I32);
        self.variant.second.map_or_else(integer, |lane| lane.ty(self.width))
    }

    pub fn widest_lane(self) -> u32 {
        self.lane().bits().max(self.second_lane().bits())
    }

    pub fn lanes(self) -> u32 {
        self.width / self.lane().bits()
    }

    pub fn is_signed(self) -> bool {
        self.variant.first.is_signed()
    }

    /// Whether it works on the first lane alone.
    pub fn is_scalar(self) -> bool {
        self.variant.first.is_scalar() || self.variant.second.is_some_and(Lane::is_scalar)
    }

    /// How many lanes it works on.
    pub fn count(self) -> u32 {
        if self.is_scalar() { 1 } else { self.width / self.widest_lane() }
    }

    /// The lanes of the result that a mask governs.
    pub fn governed(self, result: &str) -> u32 {
        match self.operand(result) {
            Some(Operand::Vector(ty)) if !self.is_scalar() && result != "u" => ty.lanes(),
            _ => self.count(),
        }
    }

    pub fn mask(lanes: u32) -> Operand {
        Operand::Mask(Type::int_with_bits(lanes.max(8)).unwrap_or(I64))
    }

    /// Text with `@`, `^` and `?` filled in.
    pub fn spell(self, text: &str) -> String {
        let second = self.variant.second.map_or("", Lane::mnemonic);
        text.replace('@', self.variant.mnemonic()).replace('^', second).replace('?', self.choice)
    }

    /// What a word of a signature stands for.
    pub fn operand(self, word: &str) -> Option<Operand> {
        let scalar = |lane: Lane| {
            let ty = lane.ty(self.width);
            if lane.is_signed() { Operand::Number(ty) } else { Operand::Unsigned(ty) }
        };
        let counted = |lane: Type| Operand::Vector(vector(lane, (self.count() * lane.bits()).max(128)));
        let of_bits = |bits| Operand::Vector(vector(self.lane(), bits));
        let group = || self.variant.first.number(1).unwrap_or(1);
        let below = |limit| Operand::Immediate(Immediate::Below(limit));
        Some(match word {
            "v" => of_bits(self.width),
            "h" => of_bits(self.width / 2),
            "x" => of_bits(128),
            "y" => of_bits(256),
            "g" => of_bits(group() * self.lane().bits()),
            "w" => Operand::Vector(vector(self.second_lane(), self.width)),
            "t" => counted(self.lane()),
            "u" => counted(self.second_lane()),
            "s" => scalar(self.variant.first),
            "o" => scalar(self.variant.second?),
            "k" => Self::mask(self.count()),
            "p" => Operand::Pointer,
            "#" => Operand::Immediate(Immediate::Byte),
            "#s" => Operand::Immediate(Immediate::Scale),
            "#r" => Operand::Immediate(Immediate::Rounding),
            "#e" => Operand::Immediate(Immediate::Exceptions),
            "#n" => below(self.lanes()),
            "#b" => below(1 << self.lanes()),
            "#g" => below(self.lanes() / group()),
            "f32" => Operand::Number(F32),
            "f64" => Operand::Number(F64),
            _ => {
                let (kind, number) = word.split_at_checked(1)?;
                match (kind, number.parse().ok()?) {
                    ("#", limit) => below(limit),
                    ("i", bits) => Operand::Number(Type::int_with_bits(bits)?),
                    (_, bits) => Operand::Unsigned(Type::int_with_bits(bits)?),
                }
            }
        })
    }
}
