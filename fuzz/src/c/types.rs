//! C's arithmetic types with their conversions, and random structs and unions.

use crate::choices::Choices;
use std::fmt::Write;

/// An arithmetic type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub name: &'static str,
    /// The width of an integer. Floats have larger numbers, in the order of their precision.
    pub bits: u32,
    pub is_signed: bool,
}

const fn scalar(name: &'static str, bits: u32, is_signed: bool) -> Scalar {
    Scalar { name, bits, is_signed }
}

pub(crate) const BOOL: Scalar = scalar("_Bool", 1, false);
pub(crate) const INT: Scalar = scalar("int", 32, true);
pub(crate) const FLOATS: [Scalar; 5] = [
    scalar("float", 200, true),
    scalar("double", 201, true),
    scalar("long double", 202, true),
    scalar(if cfg!(target_arch = "x86_64") { "__float128" } else { "long double" }, 203, true),
    HALF,
];
pub(crate) const HALF: Scalar = scalar("_Float16", 199, true);
/// Widths in each size of register, in two, and in memory.
const BIT_PRECISE: [Scalar; 12] = [
    scalar("_BitInt(3)", 3, true),
    scalar("unsigned _BitInt(7)", 7, false),
    scalar("_BitInt(17)", 17, true),
    scalar("unsigned _BitInt(11)", 11, false),
    scalar("_BitInt(37)", 37, true),
    scalar("unsigned _BitInt(37)", 37, false),
    scalar("_BitInt(100)", 100, true),
    scalar("unsigned _BitInt(100)", 100, false),
    scalar("_BitInt(129)", 129, true),
    scalar("unsigned _BitInt(129)", 129, false),
    scalar("_BitInt(193)", 193, true),
    scalar("unsigned _BitInt(193)", 193, false),
];

/// Whether a compiler can judge a source. gcc has `_BitInt` only from version 14.
pub(crate) fn can_judge(compiler: &str, source: &[u8]) -> bool {
    !compiler.ends_with("gcc") || !source.windows(7).any(|word| word == b"_BitInt")
}
pub(crate) const INTEGERS: [Scalar; 14] = [
    INT,
    scalar("unsigned", 32, false),
    scalar("long", 64, true),
    scalar("unsigned long", 64, false),
    scalar("char", 8, std::ffi::c_char::MIN != 0),
    scalar("signed char", 8, true),
    scalar("unsigned char", 8, false),
    scalar("short", 16, true),
    scalar("unsigned short", 16, false),
    scalar("long long", 64, true),
    scalar("unsigned long long", 64, false),
    BOOL,
    scalar("__int128", 128, true),
    scalar("unsigned __int128", 128, false),
];

impl Scalar {
    pub fn is_float(self) -> bool {
        self.bits >= HALF.bits
    }

    pub fn is_bit_precise(self) -> bool {
        BIT_PRECISE.contains(&self)
    }

    /// The type that an expression casts this one to, if that is not promoted as other narrow types are.
    pub fn widened(self) -> Option<Self> {
        if self == HALF { Some(FLOATS[0]) } else { (self.is_bit_precise() && self.bits < 32).then_some(INT) }
    }

    pub fn promoted(self) -> Self {
        if self.bits < 32 { INT } else { self }
    }

    pub fn unsigned(self) -> Self {
        INTEGERS.into_iter().chain(BIT_PRECISE).find(|each| each.bits == self.bits && !each.is_signed).unwrap_or(self)
    }

    /// The usual arithmetic conversions, but for telling `long` from `long long`.
    pub fn common(self, other: Self) -> Self {
        std::cmp::max_by_key(self.promoted(), other.promoted(), |ty| (ty.bits, !ty.is_signed))
    }

    /// A constant of this type.
    pub fn constant(self, choices: &mut Choices<'_>) -> String {
        if self.is_float() {
            let value = Some(choices.float()).filter(|value| value.abs() < 1e30).unwrap_or(0.25);
            return format!("({}){value:e}{}", self.name, choices.pick(&["", "L"]));
        }
        match choices.integer(self.bits.min(128)) {
            bits if self.bits > 128 => {
                format!(
                    "({})(({}){bits:#x}uwb << {})",
                    self.name,
                    self.unsigned().name,
                    choices.pick(&[0, 1, self.bits - 128])
                )
            }
            bits if bits >> 64 == 0 => format!("({}){bits:#x}", self.name),
            bits => format!("({})((unsigned __int128){:#x} << 64 | {:#x})", self.name, bits >> 64, bits as u64),
        }
    }
}

/// One number inside an object.
#[derive(Clone)]
pub(crate) struct Leaf {
    /// What follows the object's name to reach it.
    pub path: String,
    pub ty: Scalar,
    /// The width of a bit-field.
    pub width: Option<u32>,
    /// A pointer may be made to it.
    pub is_addressable: bool,
}

impl Leaf {
    pub fn whole(ty: Scalar) -> Self {
        Self { path: String::new(), ty, width: None, is_addressable: true }
    }

    pub fn inside(&self, prefix: &str) -> Self {
        Self { path: format!("{prefix}{}", self.path), ..self.clone() }
    }
}

/// A struct or union. Of a union, the leaves are those of one member.
#[derive(Clone)]
pub(crate) struct Record {
    pub name: String,
    pub leaves: Vec<Leaf>,
}

impl Record {
    /// Appends the definition of a new record, whose members may be of these types.
    pub fn define(text: &mut String, choices: &mut Choices<'_>, scalars: &[Scalar], earlier: &[Record]) -> Self {
        let (is_union, is_packed) = (choices.one_in(6), choices.one_in(8));
        let name = format!("{} r{}", if is_union { "union" } else { "struct" }, earlier.len());
        let small: Vec<&Record> = earlier.iter().filter(|record| record.leaves.len() <= 4).collect();
        let (mut body, mut members) = (String::new(), Vec::new());
        for index in 0..choices.pick(&[1, 2, 2, 2, 3, 3, 4, 6]) {
            let (ty, name) = (choices.pick(scalars), format!("m{index}"));
            let leaf = Leaf::whole(ty).inside(&format!(".{name}"));
            let (declaration, leaves) = match choices.below(12) {
                6 | 7 if !small.is_empty() => {
                    let record = choices.pick(&small);
                    (
                        format!("{} {name}", record.name),
                        record.leaves.iter().map(|each| each.inside(&leaf.path)).collect(),
                    )
                }
                8 => {
                    let length = choices.between(1, 4);
                    let element = |index| Leaf::whole(ty).inside(&format!(".{name}[{index}]"));
                    (format!("{} {name}[{length}]", ty.name), (0..length).map(element).collect())
                }
                9 | 10 if ty.bits <= 64 => {
                    let width = choices.between(1, ty.bits.into()) as u32;
                    let padding = choices.pick(&["", "", "", "; int : 0", "; int : 3"]);
                    let leaf = Leaf { width: Some(width), is_addressable: false, ..leaf };
                    (format!("{} {name} : {width}{padding}", ty.name), vec![leaf])
                }
                11 if choices.one_in(3) => {
                    (format!("{} {name} __attribute__((aligned({})))", ty.name, choices.pick(&[8, 16, 32])), vec![leaf])
                }
                _ => (format!("{} {name}", ty.name), vec![leaf]),
            };
            let _ = write!(body, " {declaration};");
            members.push(leaves);
        }
        let _ = writeln!(text, "{name} {{{body} }}{};", if is_packed { " __attribute__((packed))" } else { "" });
        let mut leaves = if is_union { choices.pick(&members) } else { members.concat() };
        leaves.iter_mut().for_each(|leaf| leaf.is_addressable &= !is_packed && !is_union);
        Self { name, leaves }
    }

    /// A braced initialiser that names each leaf.
    pub fn initializer(&self, mut value: impl FnMut(&Leaf) -> String) -> String {
        let parts: Vec<String> = self.leaves.iter().map(|leaf| format!("{} = {}", leaf.path, value(leaf))).collect();
        format!("{{ {} }}", parts.join(", "))
    }
}

/// Some of the arithmetic types, each as often as it should be picked.
pub(crate) fn some_scalars(choices: &mut Choices<'_>) -> Vec<Scalar> {
    let mut scalars = vec![INT];
    scalars.extend(INTEGERS.into_iter().filter(|_| choices.one_in(2)));
    scalars.extend(FLOATS.into_iter().flat_map(|ty| vec![ty; choices.pick(&[0, 0, 1, 4])]));
    if choices.one_in(4) {
        // For AArch64, clang has none of more than 128 bits.
        let is_judged = |ty: &Scalar| ty.bits <= 128 || cfg!(target_arch = "x86_64");
        scalars.extend(BIT_PRECISE.into_iter().filter(|_| choices.one_in(2)).filter(is_judged));
    }
    scalars
}
