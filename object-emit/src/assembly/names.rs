//! How symbols and strings are spelled in assembly.
//!
//! An odd name goes in quotes. GNU as still misreads some of those in an instruction, such as one with a comma, so
//! operands reach it through a plain stand-in, which `.weakref` ties to it. An internal symbol that no assembler
//! could name is simply called by its stand-in.

use crate::ObjectError;
use crate::elf::File;
use crate::unwind::CLEANUP_PERSONALITY;
use luffer_codegen::{CompiledModule, ObjectFormat, Referent};
use luffer_ir::{HandleMap, Linkage, Module, Symbol, SymbolKind};

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Itself,
    ThroughStandIn,
    Renamed,
}

/// The sections that the assembler, or the writer, may add to those of the definitions.
const OTHER_SECTIONS: [&str; 9] = [
    ".text",
    ".data",
    ".bss",
    ".data.rel.ro",
    ".eh_frame",
    ".gcc_except_table",
    ".init_array",
    ".fini_array",
    ".comment",
];

pub(super) struct Spellings<'a> {
    module: &'a Module,
    /// Starts the writer's own labels, and none of the module's names.
    pub prefix: String,
    pub format: &'static dyn ObjectFormat,
    manners: HandleMap<Symbol, Manner>,
    used: HandleMap<Symbol, bool>,
}

impl<'a> Spellings<'a> {
    pub fn new(
        module: &'a Module,
        compiled: &CompiledModule,
        file: &File<'_>,
        format: &'static dyn ObjectFormat,
    ) -> Result<Self, ObjectError> {
        let underscores = |name: &str| Some(name.strip_prefix(".L")?.bytes().take_while(|&byte| byte == b'_').count());
        let longest = module.symbols().filter_map(|(_, data)| underscores(data.name())).max().unwrap_or(0);
        let prefix = format!(".L{}", "_".repeat(longest + 1));
        let groups = module.symbols().filter_map(|(_, data)| data.group.as_deref());
        let groups = groups.chain(file.groups.iter().map(|group| &*group.name)).map(|name| (name, "group"));
        let mut names = file.sections.iter().map(|section| (section.name.as_str(), "section")).chain(groups);
        if let Some((name, what)) = names.find(|(name, _)| name.contains(['\n', '"', '\\'])) {
            return Err(ObjectError::new(
                &name.escape_debug().to_string(),
                format!("assembly cannot name this {what}"),
            ));
        }
        let taken: hashbrown::HashSet<&str> =
            file.sections.iter().map(|it| it.name.as_str()).chain(OTHER_SECTIONS).collect();
        // An internal symbol must not capture the calls that the back end makes to a library function of its name.
        let thread_address = format.thread_address_function();
        let fields = compiled.functions.iter().flat_map(|function| &function.relocations);
        let helpers =
            fields.filter_map(|field| if let Referent::Helper(name) = field.referent { Some(name) } else { None });
        let helpers: hashbrown::HashSet<&str> = helpers.chain([CLEANUP_PERSONALITY, thread_address]).collect();
        let mut manners = HandleMap::filled(module.symbol_count(), Manner::Itself);
        for (symbol, data) in module.symbols() {
            let name = data.name();
            let is_impossible = name.contains('\n') || name == "." || taken.contains(name);
            let is_awkward = name.contains([',', '@', '"', '\\', ';', '#', '%', '\r']);
            let is_own = data.linkage == Linkage::Internal || matches!(data.kind, SymbolKind::Label(_));
            manners[symbol] = if is_own && (is_impossible || is_awkward || helpers.contains(name)) {
                Manner::Renamed
            } else if is_impossible {
                return Err(ObjectError::new(&name.escape_debug().to_string(), "assembly cannot spell this name"));
            } else if is_awkward {
                Manner::ThroughStandIn
            } else {
                Manner::Itself
            };
        }
        Ok(Self { module, prefix, format, manners, used: HandleMap::filled(module.symbol_count(), false) })
    }

    fn stand_in(&self, symbol: Symbol) -> String {
        format!("{}symbol{}", self.prefix, symbol.index())
    }

    /// The name as a label or in a directive about it.
    pub fn declared(&self, symbol: Symbol) -> String {
        if self.manners[symbol] == Manner::Renamed {
            self.stand_in(symbol)
        } else {
            spelled(self.module.symbol(symbol).name())
        }
    }

    /// The name in an operand.
    pub fn used(&mut self, symbol: Symbol) -> String {
        self.used[symbol] = true;
        if self.has_stand_in(symbol) { self.stand_in(symbol) } else { self.declared(symbol) }
    }

    pub fn referent(&mut self, referent: Referent) -> String {
        match referent {
            Referent::Symbol(symbol) => self.used(symbol),
            Referent::Helper(name) => name.into(),
            Referent::ThreadAddress => self.format.thread_address_function().into(),
        }
    }

    pub fn is_used(&self, symbol: Symbol) -> bool {
        self.used[symbol]
    }

    pub fn has_stand_in(&self, symbol: Symbol) -> bool {
        self.manners[symbol] == Manner::ThroughStandIn
    }

    /// The line that ties a stand-in to its symbol, if one was used.
    pub fn stand_in_directive(&self, symbol: Symbol) -> Option<String> {
        (self.used[symbol] && self.has_stand_in(symbol))
            .then(|| format!("\t.weakref {}, {}\n", self.stand_in(symbol), self.declared(symbol)))
    }
}

/// The name of a symbol or section, in quotes unless it is plain. Only quotes and backslashes have escapes here.
pub(super) fn spelled(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    let is_number = name.strip_prefix('.').unwrap_or(name).starts_with(|first: char| first.is_ascii_digit());
    if is_plain && !is_number {
        name.into()
    } else {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
    }
}

/// A string of any bytes.
pub(super) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte as char]),
            b'\n' => text += "\\n",
            b' '..=b'~' => text.push(byte as char),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}
