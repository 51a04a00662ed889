//! A shared library, whose names are looked up through its own hash table.

use super::search::Found;
use super::{Elf, header};
use crate::error::{Fault, fault};
use crate::machine::Machine;
use crate::program::Key;
use bstr::ByteSlice;
use object::read::elf::{
    FileHeader, GnuHashTable, HashTable, SectionHeader, SectionTable, Sym, SymbolTable, VersionTable,
};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};
use std::path::PathBuf;

enum Index<'a> {
    Gnu(GnuHashTable<'a, Elf>),
    SystemV(HashTable<'a, Elf>),
}

/// A library's definition.
#[derive(Clone, Copy)]
pub(crate) struct Export<'a> {
    pub version: Option<&'a [u8]>,
    pub kind: elf::SymbolType,
    pub other: elf::SymbolOther,
    pub is_weak: bool,
    pub address: u64,
    pub size: u64,
    section: u16,
}

/// A name that a library uses and does not define.
pub(crate) struct Import<'a> {
    pub key: Key<'a>,
    pub is_weak: bool,
}

pub(crate) struct Library<'a> {
    pub path: PathBuf,
    /// What the output asks the loader for.
    pub name: Vec<u8>,
    pub dependencies: Vec<&'a [u8]>,
    pub run_path: &'a [u8],
    pub imports: Vec<Import<'a>>,
    /// The loader will load it, for the output or for another library.
    pub is_loaded: bool,
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    versions: VersionTable<'a, Elf>,
    index: Index<'a>,
    /// The names that a linker is to warn of, and the sections that say why.
    warnings: Vec<(&'a [u8], &'a [u8])>,
}

impl<'a> Library<'a> {
    pub(super) fn parse(Found { path, bytes, was_sought }: Found<'a>, machine: &Machine) -> Result<Self, Fault> {
        let sections = header(bytes, machine)?.sections(LE, bytes)?;
        let index = match sections.gnu_hash(LE, bytes)? {
            Some((table, _)) => Index::Gnu(table),
            None => Index::SystemV(sections.hash(LE, bytes)?.ok_or_else(|| fault!("it has no hash table"))?.0),
        };
        let name = path.file_name().filter(|_| was_sought).unwrap_or(path.as_os_str()).as_encoded_bytes().into();
        let (symbols, versions) = (sections.symbols(LE, bytes, elf::SHT_DYNSYM)?, sections.versions(LE, bytes)?);
        let (versions, (dependencies, run_path, imports, warnings, is_loaded)) =
            (versions.unwrap_or_default(), Default::default());
        let mut library = Self {
            path,
            name,
            dependencies,
            run_path,
            imports,
            is_loaded,
            sections,
            symbols,
            versions,
            index,
            warnings,
        };
        library.read_dynamic_section(bytes)?;
        library.read_imports()?;
        for section in sections.iter().filter(|it| !it.sh_flags(LE).contains(elf::SHF_ALLOC)) {
            if let Some(name) = sections.section_name(LE, section)?.strip_prefix(b".gnu.warning.") {
                library.warnings.push((name, section.data(LE, bytes)?));
            }
        }
        Ok(library)
    }

    fn read_dynamic_section(&mut self, bytes: &'a [u8]) -> Result<(), Fault> {
        let table = self.sections.dynamic_table(LE, bytes)?;
        for entry in table.iter() {
            match entry.tag {
                elf::DT_SONAME => self.name = table.string(entry)?.into(),
                elf::DT_NEEDED => self.dependencies.push(table.string(entry)?),
                elf::DT_RUNPATH | elf::DT_RPATH => self.run_path = table.string(entry)?,
                elf::DT_FLAGS_1 if entry.val & elf::DF_1_PIE.0 != 0 => return Err(fault!("it is an executable")),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_imports(&mut self) -> Result<(), Fault> {
        // GNU's table leaves them out, at the start. An empty one does not say how many they are.
        let count = match &self.index {
            Index::Gnu(table) if table.symbol_base() > 1 => table.symbol_base() as usize,
            _ => usize::MAX,
        };
        for (index, symbol) in self.symbols.enumerate().take(count) {
            if symbol.is_undefined(LE) && !symbol.is_local() {
                let key = (self.symbols.symbol_name(LE, symbol)?, self.version_of(index));
                self.imports.push(Import { key, is_weak: symbol.is_weak() });
            }
        }
        Ok(())
    }

    fn version_of(&self, index: SymbolIndex) -> Option<&'a [u8]> {
        Some(self.versions.version(self.versions.version_index(LE, index).index()).ok()??.name())
    }

    /// The definition of a name with this version, or with none asked for its default one.
    pub fn find(&self, (name, version): Key<'_>) -> Option<Export<'a>> {
        let lookup = |version| {
            let (index, symbol) = match &self.index {
                Index::Gnu(table) => table.find(LE, name, elf::gnu_hash(name), version, &self.symbols, &self.versions),
                Index::SystemV(table) => table.find(LE, name, elf::hash(name), version, &self.symbols, &self.versions),
            }?;
            self.export(index, symbol)
        };
        match lookup(None) {
            default if version.is_none() || default.is_some_and(|it| it.version == version) => default,
            _ => {
                let mut all = (2..).map_while(|index| self.versions.version(elf::VersionIndex(index)).ok()?);
                lookup(Some(all.find(|it| it.file().is_none() && Some(it.name()) == version)?))
            }
        }
    }

    fn export(&self, index: SymbolIndex, symbol: &elf::Sym64<LE>) -> Option<Export<'a>> {
        (!symbol.is_undefined(LE) && !symbol.is_local()).then(|| Export {
            version: self.version_of(index),
            kind: symbol.st_type(),
            other: symbol.st_other(),
            is_weak: symbol.is_weak(),
            address: symbol.st_value(LE),
            size: symbol.st_size(LE),
            section: symbol.st_shndx(LE).0,
        })
    }

    /// All the names of a variable, as `environ` is also `__environ`.
    pub fn aliases(&self, of: Export<'a>) -> Vec<(&'a [u8], Export<'a>)> {
        let is_same = |it: &elf::Sym64<LE>| (it.st_value(LE), it.st_shndx(LE).0) == (of.address, of.section);
        let is_default = |index| !self.versions.version_index(LE, index).is_hidden();
        let same = self.symbols.enumerate().filter(|&(index, symbol)| is_same(symbol) && is_default(index));
        same.filter_map(|(index, it)| Some((self.symbols.symbol_name(LE, it).ok()?, self.export(index, it)?))).collect()
    }

    /// The alignment that a variable may rely on, and whether it is constant.
    pub fn placement(&self, export: Export<'a>) -> Option<(u64, bool)> {
        let section = self.sections.section(SectionIndex(export.section.into())).ok()?;
        let alignment = 1 << (export.address | section.sh_addralign(LE).max(1)).trailing_zeros();
        let is_protected = self.sections.section_name(LE, section).ok()? == b".data.rel.ro";
        Some((alignment, is_protected || !section.sh_flags(LE).contains(elf::SHF_WRITE)))
    }

    pub fn warning(&self, name: &[u8]) -> Option<&'a [u8]> {
        self.warnings.iter().find(|(known, _)| *known == name)?.1.split_str("\0").next()
    }
}
