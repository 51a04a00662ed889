//! Types as C spells them, for messages and the dump of the tree.

use super::{Kind, Length, Prototype, Qualifiers, Type, Types};
use crate::symbol::{Spellings, Symbol};

/// Typedefs can make a type's spelling exponentially long, so it is cut off at about this many bytes.
const LONGEST: usize = 400;

#[rustfmt::skip]
const NAMES: [&str; 21] = [
    "void", "_Bool", "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned int", "long",
    "unsigned long", "long long", "unsigned long long", "__int128", "unsigned __int128", "_Float16", "float",
    "double", "long double", "__float128", "nullptr_t",
];

fn qualifier_words(ty: Type) -> String {
    let all = [
        (Qualifiers::CONST, "const "),
        (Qualifiers::VOLATILE, "volatile "),
        (Qualifiers::RESTRICT, "restrict "),
        (Qualifiers::ATOMIC, "_Atomic "),
    ];
    all.into_iter().filter(|&(qualifier, _)| ty.qualifiers().contains(qualifier)).map(|(_, word)| word).collect()
}

impl Types {
    /// The type as a type name.
    pub fn display(&self, ty: Type, symbols: &Spellings) -> String {
        self.spell(ty, symbols, LONGEST)
    }

    fn spell(&self, mut ty: Type, symbols: &Spellings, room: usize) -> String {
        let mut declarator = String::new();
        loop {
            if declarator.len() >= room {
                return format!("...{declarator}");
            }
            if declarator.starts_with('*') && matches!(self.kind(ty), Kind::Array(..) | Kind::Function(_)) {
                declarator = format!("({declarator})");
            }
            (declarator, ty) = match self.kind(ty) {
                Kind::Pointer(pointee) => (format!("*{}{declarator}", qualifier_words(ty)).trim_end().into(), pointee),
                Kind::Array(element, Length::Fixed(count)) => (format!("{declarator}[{count}]"), element),
                Kind::Array(element, Length::Unknown) => (declarator + "[]", element),
                Kind::Array(element, Length::Variable(_)) => (declarator + "[*]", element),
                Kind::Function(id) => {
                    let signature = &self.signatures[id.index()];
                    let room = room / signature.parameters.len().max(2);
                    let mut parameters: Vec<_> =
                        signature.parameters.iter().map(|&ty| self.spell(ty, symbols, room)).collect();
                    match signature.prototype {
                        Prototype::Variadic => parameters.push("...".into()),
                        Prototype::Fixed if parameters.is_empty() => parameters.push("void".into()),
                        _ => {}
                    }
                    let is_windows = signature.convention == luffer_ir::Convention::Windows;
                    let convention = if is_windows { " __attribute__((ms_abi))" } else { "" };
                    (format!("{declarator}({}){convention}", parameters.join(", ")), signature.result)
                }
                _ => {
                    let space = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
                    return format!("{}{}{space}{declarator}", qualifier_words(ty), self.specifier(ty, symbols));
                }
            };
        }
    }

    /// For a record or an enumeration, its tag if it has one.
    pub fn tag(&self, ty: Type) -> Option<Option<Symbol>> {
        let enumeration = self.enumeration_tags.binary_search_by_key(&ty.index(), |(ty, _)| ty.index());
        self.record(ty).map(|record| record.tag).or(enumeration.ok().map(|index| self.enumeration_tags[index].1))
    }

    fn specifier(&self, ty: Type, symbols: &Spellings) -> String {
        let tagged =
            |keyword, tag: Option<_>| format!("{keyword} {}", tag.map_or("(unnamed)".into(), |tag| symbols.text(tag)));
        let ty = self.base(ty);
        match self.kind(ty) {
            Kind::Complex(part) => format!("_Complex {}", NAMES[part.index()]),
            Kind::Vector(lane, _) => {
                format!("{} __attribute__((vector_size({})))", NAMES[lane.index()], self.bytes(ty))
            }
            Kind::Integer(_) if let Some(width) = self.precise_width(ty) => {
                format!("{}_BitInt({width})", if self.is_signed(ty) { "" } else { "unsigned " })
            }
            Kind::Record(id) => {
                let record = &self.records[id.index()];
                tagged(if record.is_union { "union" } else { "struct" }, record.tag)
            }
            _ => self.tag(ty).map_or_else(|| NAMES[ty.index()].into(), |tag| tagged("enum", tag)),
        }
    }
}
