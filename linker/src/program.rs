//! All the sections and symbols of a link, in two flat lists, and the rules by which a name gets its meaning.

use crate::error::{LinkError, Result};
use crate::machine::{Machine, Rule, Slot, Target};
use crate::marks::Mark;
use crate::read::{Export, Library};
use crate::{LinkOptions, Product, Symbolic};
use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use object::elf;
use std::borrow::Cow;

/// An index into [`Program::sections`].
pub(crate) type SectionId = usize;
/// An index into [`Program::symbols`].
pub(crate) type SymbolId = usize;
/// An index into [`Program::files`].
pub(crate) type FileId = usize;

/// The file of what the linker itself adds.
pub(crate) const OWN_FILE: FileId = 0;
/// The absolute symbol zero, for a relocation that names none.
pub(crate) const NO_SYMBOL: SymbolId = 0;

pub(crate) const READ_ONLY: elf::SectionFlags = elf::SHF_ALLOC;
pub(crate) const WRITABLE: elf::SectionFlags = elf::SHF_ALLOC.with(elf::SHF_WRITE);
pub(crate) const CODE: elf::SectionFlags = elf::SHF_ALLOC.with(elf::SHF_EXECINSTR);

#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: u64,
    pub kind: elf::RelocationType,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Default)]
pub(crate) struct Section<'a> {
    /// That of the output section that it joins.
    pub name: &'a [u8],
    /// Lower ones come first there.
    pub priority: u32,
    pub file: FileId,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub alignment: u64,
    pub entry_size: u64,
    /// Whatever lies between the end of `bytes` and this is zero.
    pub size: u64,
    pub bytes: Cow<'a, [u8]>,
    pub relocations: Vec<Relocation>,
    pub is_dropped: bool,
    /// Where the layout put it: the number of the output section, the address, and the offset in the file.
    pub output: u32,
    pub address: u64,
    pub offset: u64,
}

impl<'a> Section<'a> {
    /// One of the linker's own, which holds zeros.
    pub fn new(name: &'a str, kind: elf::SectionType, flags: elf::SectionFlags, alignment: u64, size: u64) -> Self {
        Self { name: name.as_bytes(), priority: u32::MAX, kind, flags, alignment, size, ..Self::default() }
    }

    pub fn holding(self, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let bytes = bytes.into();
        Self { size: bytes.len() as u64, bytes, ..self }
    }

    pub fn is_loaded(&self) -> bool {
        !self.is_dropped && self.flags.contains(elf::SHF_ALLOC)
    }
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Home {
    #[default]
    Undefined,
    /// In a shared library, which [`Symbol::import`] names.
    Library,
    /// In zeros that are yet to be allocated. The value is their alignment.
    Common,
    Absolute,
    Section(SectionId),
    /// At a place that the layout will choose.
    Mark(Mark),
}

#[derive(Clone, Default)]
pub(crate) struct Symbol<'a> {
    pub name: &'a [u8],
    /// What followed `@` or `@@` in the name.
    pub version: Option<&'a [u8]>,
    pub is_default_version: bool,
    /// The file that defines it, or else the first that names it.
    pub file: FileId,
    pub home: Home,
    pub value: u64,
    pub size: u64,
    pub kind: elf::SymbolType,
    /// Without a definition here, it is weak only if all references are.
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    /// The library that defines it, or whose definition was copied.
    pub import: Option<(usize, Export<'a>)>,
    pub is_exported: bool,
    /// Only the loader knows its address.
    pub is_replaceable: bool,
    /// Loaded code or data refers to it.
    pub is_used: bool,
}

impl<'a> Symbol<'a> {
    pub fn reference(name: &'a [u8]) -> Self {
        Self { name, binding: elf::STB_GLOBAL, ..Self::default() }
    }

    /// Whether the output defines it.
    pub fn is_defined(&self) -> bool {
        !matches!(self.home, Home::Undefined | Home::Library)
    }

    pub fn is_missing(&self) -> bool {
        self.home == Home::Undefined && self.binding != elf::STB_WEAK
    }

    /// Whether other ELF files may know of it.
    pub fn is_visible(&self) -> bool {
        self.binding != elf::STB_LOCAL && matches!(self.visibility, elf::STV_DEFAULT | elf::STV_PROTECTED)
    }

    /// Whether a shared library may be the one to define it.
    pub fn can_be_imported(&self) -> bool {
        self.visibility == elf::STV_DEFAULT
    }

    /// Whether a common symbol is a library's variable, with its first value, as `int optind;` is.
    pub fn yields_to(&self, export: &Export<'_>) -> bool {
        self.can_be_imported() && export.kind == elf::STT_OBJECT && !export.is_weak && export.size >= self.size
    }

    /// Whether its address is the same wherever the output is loaded. That of a missing weak symbol is zero.
    pub fn is_absolute(&self) -> bool {
        matches!(self.home, Home::Absolute | Home::Undefined)
    }

    /// Whether a resolver in the output chooses its code.
    pub fn is_indirect(&self) -> bool {
        self.kind == elf::STT_GNU_IFUNC && self.is_defined() && !self.is_replaceable
    }

    pub fn shown(&self) -> String {
        let name = self.name.as_bstr();
        self.version.map_or_else(|| name.to_string(), |version| format!("{name}@{}", version.as_bstr()))
    }

    /// Of two definitions, the stronger wins.
    fn strength(&self) -> u8 {
        match self.home {
            Home::Undefined | Home::Library => 0,
            Home::Common => 2,
            _ if self.binding == elf::STB_GLOBAL => 3,
            _ => 1,
        }
    }
}

pub(crate) fn stricter(first: elf::SymbolVisibility, second: elf::SymbolVisibility) -> elf::SymbolVisibility {
    [first, second].into_iter().filter(|&it| it != elf::STV_DEFAULT).min().unwrap_or(elf::STV_DEFAULT)
}

/// A name, and its version unless that is the default.
pub(crate) type Key<'a> = (&'a [u8], Option<&'a [u8]>);

/// The key and the version of `name`, `name@VERSION` or `name@@VERSION`.
pub(crate) fn split_version(name: &[u8]) -> (Key<'_>, Option<&[u8]>) {
    match name.find_byte(b'@').map(|at| (&name[..at], &name[at + 1..])) {
        Some((name, [] | [b'@'])) => ((name, None), None),
        Some((name, [b'@', version @ ..])) => ((name, None), Some(version)),
        Some((name, version)) => ((name, Some(version)), Some(version)),
        None => ((name, None), None),
    }
}

pub(crate) struct Program<'a> {
    pub machine: &'static Machine,
    pub options: &'a LinkOptions,
    /// The names of the objects.
    pub files: Vec<String>,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub globals: HashMap<Key<'a>, SymbolId>,
    /// Every global that is undefined, among some that were.
    pub undefined: Vec<SymbolId>,
    /// The signatures of the one-definition groups so far.
    pub groups: HashSet<&'a [u8]>,
    pub libraries: Vec<Library<'a>>,
    /// The libraries that the output names, in order.
    pub needed: Vec<usize>,
    /// The protections of control flow that every object has, as the bits of their note.
    pub protections: Option<u32>,
}

impl<'a> Program<'a> {
    pub fn new(machine: &'static Machine, options: &'a LinkOptions) -> Self {
        Self {
            machine,
            options,
            files: vec!["the start code".into()],
            sections: Vec::new(),
            symbols: vec![Symbol { home: Home::Absolute, ..Symbol::default() }],
            globals: HashMap::new(),
            undefined: Vec::new(),
            groups: HashSet::new(),
            libraries: Vec::new(),
            needed: Vec::new(),
            protections: None,
        }
    }

    pub fn is_shared(&self) -> bool {
        self.options.product == Product::SharedLibrary
    }

    pub fn is_movable(&self) -> bool {
        self.options.product != Product::FixedExecutable
    }

    /// Whether an indirect branch must land on an instruction that allows it.
    pub fn checks_branches(&self) -> bool {
        // IBT and BTI are both the lowest bit.
        self.protections.is_some_and(|bits| bits & 1 != 0)
    }

    pub fn add_section(&mut self, section: Section<'a>) -> SectionId {
        self.sections.push(section);
        self.sections.len() - 1
    }

    pub fn add_local(&mut self, symbol: Symbol<'a>) -> SymbolId {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// Tells disassemblers that a section of the linker's own holds instructions.
    pub fn mark_code(&mut self, section: SectionId) {
        let marker =
            |name: &'a str| Symbol { name: name.as_bytes(), home: Home::Section(section), ..Symbol::default() };
        self.symbols.extend(self.machine.code_marker.map(marker));
    }

    pub fn lookup(&self, name: &'a str) -> Option<SymbolId> {
        self.globals.get(&(name.as_bytes(), None)).copied()
    }

    /// Adds a definition of a global, or a reference to it.
    pub fn add_global(&mut self, mut new: Symbol<'a>) -> Result<SymbolId> {
        let (key, version) = split_version(new.name);
        (new.name, new.version, new.is_default_version) = (key.0, version, key.1.is_none());
        let id = *self.globals.entry(key).or_insert(self.symbols.len());
        if id < self.symbols.len() {
            return self.join(id, new).map(|()| id);
        }
        self.symbols.push(new);
        if !self.symbols[id].is_defined() {
            // A library that is needed already serves later objects too.
            match self.find_export(key).filter(|_| self.symbols[id].can_be_imported()) {
                Some(found) => self.import(id, found),
                None => self.undefined.push(id),
            }
        }
        Ok(id)
    }

    fn join(&mut self, id: SymbolId, new: Symbol<'a>) -> Result<()> {
        let old = &mut self.symbols[id];
        let visibility = stricter(old.visibility, new.visibility);
        if !old.is_defined() && !new.is_defined() {
            old.binding = if old.binding == elf::STB_WEAK { new.binding } else { old.binding };
        } else if old.home == Home::Common && new.home == Home::Common {
            (old.size, old.value) = (old.size.max(new.size), old.value.max(new.value));
        } else if (old.home, old.value) == (new.home, new.value) {
            // `.symver name, name@@VERSION` leaves both names.
            old.version = old.version.or(new.version);
        } else if old.strength() < new.strength() {
            *old = new;
        } else if new.strength() == 3 {
            let files = [old.file, new.file].map(|file| self.files[file].clone());
            return Err(LinkError::Duplicate { symbol: old.shown(), files });
        }
        old.visibility = visibility;
        if old.home == Home::Library && !old.can_be_imported() {
            (old.home, old.import) = (Home::Undefined, None);
            self.undefined.push(id);
        }
        Ok(())
    }

    /// The first definition among the needed libraries.
    pub fn find_export(&self, key: Key<'_>) -> Option<(usize, Export<'a>)> {
        self.needed.iter().find_map(|&library| Some((library, self.libraries[library].find(key)?)))
    }

    pub fn import(&mut self, id: SymbolId, (library, export): (usize, Export<'a>)) {
        let symbol = &mut self.symbols[id];
        symbol.kind = if export.kind == elf::STT_GNU_IFUNC { elf::STT_FUNC } else { export.kind };
        (symbol.home, symbol.import, symbol.value, symbol.size) = (Home::Library, Some((library, export)), 0, 0);
    }

    /// Once all is read: allocates common symbols, and decides what is exported and what the loader may replace.
    pub fn settle_symbols(&mut self) -> Result<()> {
        self.join_default_versions();
        let libraries = || self.libraries.iter().filter(|library| library.is_loaded);
        let imports: HashSet<&[u8]> = libraries().flat_map(|it| &it.imports).map(|import| import.key.0).collect();
        for id in 0..self.symbols.len() {
            if self.symbols[id].binding == elf::STB_LOCAL {
                continue;
            }
            if self.symbols[id].home == Home::Common {
                self.allocate_common(id);
            }
            let symbol = &self.symbols[id];
            if symbol.is_defined() && symbol.version.is_some() && !self.options.makes_versions {
                let message = format!("nothing declares the version of `{}`", symbol.shown());
                return Err(LinkError::input(&self.files[symbol.file], message));
            }
            // A library must see the program's definition of a name that it uses, or that it also defines.
            let is_known = |it: &Library<'_>| it.is_loaded && it.find((symbol.name, None)).is_some();
            let is_exported = symbol.is_defined()
                && symbol.is_visible()
                && (self.is_shared()
                    || self.options.exports_everything
                    || imports.contains(symbol.name)
                    || self.libraries.iter().any(is_known));
            let is_replaceable = self.is_replaceable(symbol);
            let symbol = &mut self.symbols[id];
            (symbol.is_exported, symbol.is_replaceable) = (is_exported, is_replaceable);
        }
        if !self.is_movable() {
            self.fix_absent_symbols();
        }
        Ok(())
    }

    /// The loader may yet find a weak symbol that is absent, unless code that cannot move has its address built in.
    fn fix_absent_symbols(&mut self) {
        for section in self.sections.iter().filter(|section| section.is_loaded()) {
            for relocation in &section.relocations {
                let symbol = &mut self.symbols[relocation.symbol];
                if symbol.home == Home::Undefined {
                    symbol.is_replaceable &= match (self.machine.rule)(relocation.kind) {
                        Some(Rule(Target::Call | Target::Slot(Slot::Address), ..)) => true,
                        Some(rule) => rule.is_pointer() && section.flags.contains(elf::SHF_WRITE),
                        None => false,
                    };
                }
            }
        }
    }

    fn is_replaceable(&self, symbol: &Symbol<'_>) -> bool {
        symbol.visibility == elf::STV_DEFAULT
            && match (symbol.home, self.options.symbolic) {
                (Home::Library | Home::Undefined, _) => true,
                (_, Symbolic::Nothing) => self.is_shared(),
                (_, Symbolic::Functions) => self.is_shared() && matches!(symbol.kind, elf::STT_OBJECT | elf::STT_TLS),
                (_, Symbolic::Everything) => false,
            }
    }

    /// A reference to `name@VERSION` is one to the output's own `name@@VERSION`.
    fn join_default_versions(&mut self) {
        let references = self.symbols.iter().enumerate().filter(|(_, it)| it.version.is_some() && !it.is_defined());
        let definition = |(id, reference): (SymbolId, &Symbol<'a>)| {
            let own = *self.globals.get(&(reference.name, None))?;
            (self.symbols[own].is_defined() && self.symbols[own].version == reference.version).then_some((id, own))
        };
        let renamed: HashMap<SymbolId, SymbolId> = references.filter_map(definition).collect();
        if !renamed.is_empty() {
            for relocation in self.sections.iter_mut().flat_map(|section| &mut section.relocations) {
                relocation.symbol = renamed.get(&relocation.symbol).copied().unwrap_or(relocation.symbol);
            }
        }
    }

    fn allocate_common(&mut self, id: SymbolId) {
        let Symbol { name, value: alignment, size, file, .. } = self.symbols[id];
        match self.find_export((name, None)) {
            Some(found) if self.symbols[id].yields_to(&found.1) => self.import(id, found),
            _ => {
                let zeros = Section { file, ..Section::new(".bss", elf::SHT_NOBITS, WRITABLE, alignment, size) };
                let home = Home::Section(self.add_section(zeros));
                let symbol = &mut self.symbols[id];
                (symbol.home, symbol.value, symbol.kind) = (home, 0, elf::STT_OBJECT);
            }
        }
    }

    /// Whether a symbol lies in a section that is left out.
    pub fn is_dropped(&self, id: SymbolId) -> bool {
        matches!(self.symbols[id].home, Home::Section(section) if self.sections[section].is_dropped)
    }

    /// What libraries say of the symbols that are used.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |symbol: &Symbol<'_>| {
            let text = self.libraries[symbol.import?.0].warning(symbol.name)?;
            Some(format!("'{}' uses `{}`: {}", self.files[symbol.file], symbol.shown(), text.as_bstr()))
        };
        self.symbols.iter().filter(|symbol| symbol.is_used).filter_map(warning).collect()
    }
}
