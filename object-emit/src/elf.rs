//! A relocatable ELF file as lists of sections and symbols, and how it becomes bytes.

use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};
use std::borrow::Cow;

/// An index into [`File::sections`].
pub(crate) type SectionId = usize;
/// An index into [`File::symbols`].
pub(crate) type SymbolId = usize;
/// An index into [`File::groups`].
pub(crate) type GroupId = usize;

/// Those of a section that is not loaded.
pub(crate) const NO_FLAGS: elf::SectionFlags = elf::SectionFlags(0);

/// Linkers honour a section's alignment wherever it lies in the file, so more padding than this would be waste.
const MAX_FILE_ALIGNMENT: u64 = 16;

pub(crate) struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Default)]
pub(crate) struct Section {
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub alignment: u64,
    pub bytes: Vec<u8>,
    /// The size of a `SHT_NOBITS` section, which has no bytes.
    pub zeros: u64,
    pub relocations: Vec<Relocation>,
    pub group: Option<GroupId>,
    /// The symbol for its start, once something needs one.
    symbol: Option<SymbolId>,
}

impl Section {
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    /// Appends bytes at a multiple of `alignment`, and returns where they start.
    pub fn append(&mut self, bytes: &[u8], alignment: u64) -> u64 {
        self.alignment = self.alignment.max(alignment);
        let start = self.size().next_multiple_of(alignment);
        self.bytes.resize(start as usize, 0);
        self.bytes.extend_from_slice(bytes);
        start
    }
}

/// Where a symbol is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    Section(SectionId),
    /// One of the `SHN_` numbers.
    Special(elf::SymbolSection),
}

#[derive(Clone)]
pub(crate) struct Symbol<'a> {
    pub name: Cow<'a, str>,
    pub home: Home,
    pub binding: elf::SymbolBind,
    pub kind: elf::SymbolType,
    pub visibility: elf::SymbolVisibility,
    pub value: u64,
    pub size: u64,
}

impl<'a> Symbol<'a> {
    pub fn local(name: impl Into<Cow<'a, str>>, kind: elf::SymbolType, home: Home, value: u64) -> Self {
        Self { name: name.into(), home, binding: elf::STB_LOCAL, kind, visibility: elf::STV_DEFAULT, value, size: 0 }
    }

    pub fn undefined(name: &'a str) -> Self {
        Self { binding: elf::STB_GLOBAL, ..Self::local(name, elf::STT_NOTYPE, Home::Special(elf::SHN_UNDEF), 0) }
    }
}

/// Sections that a linker takes only from the first object that has a group of this name.
pub(crate) struct Group<'a> {
    pub name: Cow<'a, str>,
    pub members: Vec<SectionId>,
    /// The symbol that carries the name. Each group needs one before the file is written.
    pub signature: Option<SymbolId>,
}

#[derive(Default)]
pub(crate) struct File<'a> {
    pub groups: Vec<Group<'a>>,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol<'a>>,
}

impl<'a> File<'a> {
    pub fn add_section(
        &mut self,
        name: impl Into<String>,
        kind: elf::SectionType,
        flags: elf::SectionFlags,
    ) -> SectionId {
        self.sections.push(Section { name: name.into(), kind, flags, alignment: 1, ..Section::default() });
        self.sections.len() - 1
    }

    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> SymbolId {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// The symbol for a section's start.
    pub fn section_symbol(&mut self, section: SectionId) -> SymbolId {
        let known = self.sections[section].symbol;
        let symbol =
            known.unwrap_or_else(|| self.add_symbol(Symbol::local("", elf::STT_SECTION, Home::Section(section), 0)));
        *self.sections[section].symbol.insert(symbol)
    }

    pub fn write(&self, machine: u16) -> object::write::Result<Vec<u8>> {
        let relocation_name =
            |section: &Section| (!section.relocations.is_empty()).then(|| format!(".rela{}", section.name));
        let relocation_names: Vec<_> = self.sections.iter().map(relocation_name).collect();
        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);

        writer.reserve_file_header();
        // A group's header must come before those of its members, which include their relocations.
        let relocation_count = |group: &Group<'_>| group.members.iter().flat_map(|&id| &relocation_names[id]).count();
        let group_name = (!self.groups.is_empty()).then(|| writer.add_section_name(b".group"));
        let mut group_plans = Vec::with_capacity(self.groups.len());
        for group in &self.groups {
            let count = group.members.len() + relocation_count(group);
            writer.reserve_section_index();
            group_plans.push((writer.reserve_comdat(count), count));
        }
        let mut plans = Vec::with_capacity(self.sections.len());
        for (section, relocation_name) in self.sections.iter().zip(&relocation_names) {
            let index = writer.reserve_section_index();
            let offset = writer.reserve(section.bytes.len() as u64, section.alignment.min(MAX_FILE_ALIGNMENT));
            let relocations = relocation_name.as_ref().map(|name| {
                writer.reserve_section_index();
                (writer.add_section_name(name.as_bytes()), writer.reserve_relocations(section.relocations.len(), true))
            });
            plans.push((index, writer.add_section_name(section.name.as_bytes()), offset, relocations));
        }
        let section_index = |symbol: &Symbol<'_>| -> Option<SectionIndex> {
            if let Home::Section(section) = symbol.home { Some(plans[section].0) } else { None }
        };

        let (mut order, globals): (Vec<SymbolId>, Vec<SymbolId>) =
            (0..self.symbols.len()).partition(|&symbol| self.symbols[symbol].binding == elf::STB_LOCAL);
        let first_global = order.len() as u32 + 1;
        order.extend(globals);
        let mut numbers = vec![(0, None); self.symbols.len()];
        writer.reserve_null_symbol_index();
        for &id in &order {
            let symbol = &self.symbols[id];
            let name = (!symbol.name.is_empty()).then(|| writer.add_string(symbol.name.as_bytes()));
            numbers[id] = (writer.reserve_symbol_index(section_index(symbol)).0, name);
        }
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        // GNU ld reads this flag only in a file that is marked as GNU's.
        let retains = self.sections.iter().any(|section| section.flags.contains(elf::SHF_GNU_RETAIN));
        let has_resolver = self.symbols.iter().any(|symbol| symbol.kind == elf::STT_GNU_IFUNC);
        writer.write_file_header(&FileHeader {
            os_abi: if retains || has_resolver { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::Machine(machine),
            e_entry: 0,
            e_flags: elf::FileFlags::default(),
        })?;
        for group in &self.groups {
            writer.write_comdat_header();
            for &(index, .., relocations) in group.members.iter().map(|&member| &plans[member]) {
                writer.write_comdat_entry(index);
                relocations.inspect(|_| writer.write_comdat_entry(SectionIndex(index.0 + 1)));
            }
        }
        for (section, &(_, _, offset, relocations)) in self.sections.iter().zip(&plans) {
            writer.pad_until(offset);
            writer.write(&section.bytes);
            relocations.inspect(|&(_, offset)| writer.pad_until(offset));
            for &Relocation { offset, kind, symbol, addend } in &section.relocations {
                let entry = Rel {
                    r_offset: offset,
                    r_sym: numbers[symbol].0,
                    r_type: elf::RelocationType(kind),
                    r_addend: addend,
                };
                writer.write_relocation(true, &entry);
            }
        }
        writer.write_null_symbol();
        for &id in &order {
            let symbol = &self.symbols[id];
            writer.write_symbol(&Sym {
                st_name: writer.string_offset(numbers[id].1),
                section: section_index(symbol).map(|index| index.0),
                st_info: elf::SymbolInfo::new(symbol.binding, symbol.kind),
                st_other: symbol.visibility.into(),
                st_shndx: if let Home::Special(number) = symbol.home { number } else { elf::SHN_UNDEF },
                st_value: symbol.value,
                st_size: symbol.size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (group, (offset, count)) in self.groups.iter().zip(group_plans) {
            let (name, signature) = group_name.zip(group.signature).expect("a group has a name and a signature");
            writer.write_comdat_section_header(name, symbol_table, SymbolIndex(numbers[signature].0), offset, count);
        }
        for (section, &(index, name, offset, relocations)) in self.sections.iter().zip(&plans) {
            writer.write_section_header(&section.header(writer.section_name_offset(Some(name)), offset));
            if let Some((name, offset)) = relocations {
                let name = writer.section_name_offset(Some(name));
                writer.write_section_header(&section.relocation_header(name, offset, index, symbol_table));
            }
        }
        writer.write_symtab_section_header(first_global);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }
}

impl Section {
    fn group_flag(&self) -> elf::SectionFlags {
        self.group.map(|_| elf::SHF_GROUP).unwrap_or_default()
    }

    fn relocation_header(&self, name: u32, offset: u64, own: SectionIndex, symbols: SectionIndex) -> SectionHeader {
        let entry_size = size_of::<elf::Rela64<Endianness>>() as u64;
        SectionHeader {
            sh_name: name,
            sh_type: elf::SHT_RELA,
            sh_flags: elf::SHF_INFO_LINK | self.group_flag(),
            sh_addr: 0,
            sh_offset: offset,
            sh_size: self.relocations.len() as u64 * entry_size,
            sh_link: symbols.0,
            sh_info: own.0,
            sh_addralign: 8,
            sh_entsize: entry_size,
        }
    }

    fn header(&self, name: u32, offset: u64) -> SectionHeader {
        let entry_size = match self.kind {
            elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => 8,
            _ => u64::from(self.flags.contains(elf::SHF_STRINGS)),
        };
        SectionHeader {
            sh_name: name,
            sh_type: self.kind,
            sh_flags: self.flags | self.group_flag(),
            sh_addr: self.address,
            sh_offset: offset,
            sh_size: self.size(),
            sh_link: 0,
            sh_info: 0,
            sh_addralign: self.alignment,
            sh_entsize: entry_size,
        }
    }
}
