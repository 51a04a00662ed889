//! Gives each definition a section and an offset in it, and copies its bytes there.

use crate::elf::{File, Group, GroupId, SectionId};
use crate::{ObjectError, ObjectOptions};
use hashbrown::HashMap;
use luffer_codegen::{CompiledFunction, CompiledModule, Target};
use luffer_ir::{Data, Global, HandleMap, Linkage, MAX_TYPE_SIZE, Module, Symbol, SymbolData, SymbolKind};
use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_TLS, SHF_WRITE};
use std::borrow::Cow;

/// Code reaches no further than this, and a section with contents must fit in memory.
const MAX_SECTION_BYTES: u64 = 1 << 31;

/// A usual section's name and flags.
pub(crate) type Class = (&'static str, elf::SectionFlags);

const TEXT: Class = (".text", SHF_ALLOC.with(SHF_EXECINSTR));
const COLD_TEXT: Class = (".text.unlikely", SHF_ALLOC.with(SHF_EXECINSTR));
const DATA: Class = (".data", SHF_ALLOC.with(SHF_WRITE));
const ZEROS: Class = (".bss", SHF_ALLOC.with(SHF_WRITE));
const CONSTANTS: Class = (".rodata", SHF_ALLOC);
const STRINGS: Class = (".rodata.str1.1", SHF_ALLOC.with(SHF_MERGE).with(SHF_STRINGS));
/// The loader writes these, and then protects them.
pub(crate) const RELOCATED_CONSTANTS: Class = (".data.rel.ro", SHF_ALLOC.with(SHF_WRITE));
const THREAD_DATA: Class = (".tdata", SHF_ALLOC.with(SHF_WRITE).with(SHF_TLS));
const THREAD_ZEROS: Class = (".tbss", SHF_ALLOC.with(SHF_WRITE).with(SHF_TLS));

/// Where a definition is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub section: SectionId,
    pub offset: u64,
    pub size: u64,
}

/// A file with its sections filled, and no symbols or relocations yet.
pub(crate) struct Placement<'a> {
    pub file: File<'a>,
    /// Functions, labels and globals that are not common. An alias has its target's place.
    pub places: HandleMap<Symbol, Option<Place>>,
    /// The name of the group that each definition's sections go in.
    groups: HandleMap<Symbol, Option<&'a str>>,
    group_ids: HashMap<Cow<'a, str>, GroupId>,
    by_name: HashMap<(String, Option<GroupId>), SectionId>,
}

pub(crate) fn place<'a>(
    module: &'a Module,
    compiled: &CompiledModule,
    target: &dyn Target,
    options: &ObjectOptions,
) -> Result<Placement<'a>, ObjectError> {
    let places = HandleMap::filled(module.symbol_count(), None);
    let (file, group_ids, by_name) = Default::default();
    let mut placement = Placement { file, places, groups: choose_groups(module), group_ids, by_name };
    for function in &compiled.functions {
        let name = module.symbol(function.symbol).name();
        let placed =
            placement.add_function(module, function, target.instruction_set().padding(), options.function_sections);
        placed.map_err(|message| ObjectError::new(name, message))?;
    }
    for (symbol, data) in module.symbols() {
        if let Some(global @ Global { data: Some(contents), .. }) = data.global()
            && !is_common(data)
        {
            let placed = placement.add_global(module, symbol, global, contents, options.data_sections);
            placed.map_err(|message| ObjectError::new(data.name(), message))?;
        }
    }
    for (symbol, data) in module.symbols() {
        match data.kind {
            SymbolKind::Alias(target) => placement.places[symbol] = placement.places[target],
            SymbolKind::Label(function) if placement.places[symbol].is_none() => {
                placement.places[symbol] = placement.places[function];
            }
            _ => {}
        }
    }
    Ok(placement)
}

/// Nothing may refer to a section that a linker has dropped, except by a name that the group it kept also defines. So
/// what is reached in any other way stays out of groups, at the price of a few dead bytes.
fn choose_groups(module: &Module) -> HandleMap<Symbol, Option<&str>> {
    let mut groups = HandleMap::filled(module.symbol_count(), None);
    for (symbol, data) in module.symbols().filter(|(_, data)| data.linkage != Linkage::Internal) {
        groups[symbol] = data.group.as_deref().or((data.linkage == Linkage::OneDefinition).then(|| data.name()));
    }
    for (_, data) in module.symbols() {
        match data.kind {
            SymbolKind::Label(function) if module.symbol(function).is_replaceable() => groups[function] = None,
            SymbolKind::Alias(target)
                if module.symbol(target).is_replaceable()
                    && (data.linkage == Linkage::Internal || module.symbol(target).group.is_none()) =>
            {
                groups[target] = None;
            }
            _ => {}
        }
    }
    groups
}

/// The section of `array` for constructors or destructors of this priority.
pub(crate) fn initializer_section(array: &str, priority: u16) -> String {
    const DEFAULT_PRIORITY: u16 = u16::MAX;
    if priority == DEFAULT_PRIORITY { array.into() } else { format!("{array}.{priority:05}") }
}

/// Whether the linker allocates it. ELF has no such thread-locals, and none in a named section, so those are weak.
pub(crate) fn is_common(data: &SymbolData) -> bool {
    data.linkage == Linkage::Common && data.section.is_none() && data.global().is_some_and(|it| !it.thread_local)
}

impl<'a> Placement<'a> {
    /// The name of the group that a definition's sections go in.
    pub fn group_of(&self, symbol: Symbol) -> Option<&'a str> {
        self.groups[symbol]
    }

    /// The section with this name and group, which gains any of the flags that it lacks.
    pub fn section_in(
        &mut self,
        group: Option<&'a str>,
        name: &str,
        flags: elf::SectionFlags,
    ) -> Result<SectionId, String> {
        let group = group.map(|name| self.group(name.into()));
        let id = match self.by_name.get(&(name.into(), group)) {
            Some(&id) => id,
            None => self.add_section(group, name, section_kind(name), flags),
        };
        let known = &mut self.file.sections[id].flags;
        let is_writable_code = (*known | flags).contains(SHF_WRITE | SHF_EXECINSTR);
        if is_writable_code || *known & (SHF_TLS | SHF_MERGE) != flags & (SHF_TLS | SHF_MERGE) {
            return Err(format!("the section `{name}` already holds something of another kind"));
        }
        *known |= flags;
        Ok(id)
    }

    fn group(&mut self, name: Cow<'a, str>) -> GroupId {
        *self.group_ids.entry(name.clone()).or_insert_with(|| {
            self.file.groups.push(Group { name, members: Vec::new(), signature: None });
            self.file.groups.len() - 1
        })
    }

    fn add_section(
        &mut self,
        group: Option<GroupId>,
        name: &str,
        kind: elf::SectionType,
        flags: elf::SectionFlags,
    ) -> SectionId {
        let id = self.file.add_section(name, kind, flags);
        self.file.sections[id].group = group;
        group.inspect(|&group| self.file.groups[group].members.push(id));
        self.by_name.entry((name.into(), group)).or_insert(id);
        id
    }

    /// The section that assembly asks for. Unless one of its name is of the same sort, it is a new one.
    pub fn section_for_assembly(
        &mut self,
        group: Option<&str>,
        name: &str,
        kind: elf::SectionType,
        flags: elf::SectionFlags,
    ) -> SectionId {
        let group = group.map(|name| self.group(name.to_owned().into()));
        let is_alike = |section: &crate::elf::Section| {
            section.kind == kind
                && (flags == section.flags || flags == crate::elf::NO_FLAGS && !section.flags.contains(SHF_MERGE))
        };
        let known = self.by_name.get(&(name.into(), group)).copied().filter(|&id| is_alike(&self.file.sections[id]));
        known.unwrap_or_else(|| self.add_section(group, name, kind, flags))
    }

    fn section_for(
        &mut self,
        module: &Module,
        symbol: Symbol,
        (name, flags): Class,
        alone: bool,
    ) -> Result<SectionId, String> {
        let (data, group) = (module.symbol(symbol), self.groups[symbol]);
        // The linker keeps or drops whole sections.
        let (flags, alone) = if data.retain { (flags | elf::SHF_GNU_RETAIN, true) } else { (flags, alone) };
        match &data.section {
            Some(name) => self.section_in(group, name, flags),
            // The second dot keeps a global called `rel.ro` out of `.data.rel.ro`.
            None if alone && data.name().contains('.') => {
                self.section_in(group, &format!("{name}..{}", data.name()), flags)
            }
            None if alone => self.section_in(group, &format!("{name}.{}", data.name()), flags),
            None => self.section_in(group, name, flags),
        }
    }

    fn add_function(
        &mut self,
        module: &Module,
        function: &CompiledFunction,
        padding: u8,
        alone: bool,
    ) -> Result<(), String> {
        let class = if module.symbol(function.symbol).attributes().cold { COLD_TEXT } else { TEXT };
        let section = self.section_for(module, function.symbol, class, alone)?;
        let alignment = function.alignment.max(module.alignment(function.symbol));
        // Even a function with no code has an address of its own.
        let size = function.bytes.len().max(1) as u64;
        let offset = self.reserve(section, size, alignment, padding)?;
        self.write(section, offset, &function.bytes)?;
        self.places[function.symbol] = Some(Place { section, offset, size: function.code_length.into() });
        for &(label, at) in &function.labels {
            self.places[label] = Some(Place { section, offset: offset + u64::from(at), size: 0 });
        }
        Ok(())
    }

    fn add_global(
        &mut self,
        module: &Module,
        symbol: Symbol,
        global: &Global,
        contents: &Data,
        alone: bool,
    ) -> Result<(), String> {
        let (data, size, alignment) = (module.symbol(symbol), module.types.size(global.ty), module.alignment(symbol));
        let is_zero = contents.is_zero();
        let class = match global {
            Global { thread_local: true, .. } if is_zero => THREAD_ZEROS,
            Global { thread_local: true, .. } => THREAD_DATA,
            Global { read_only: false, .. } if is_zero => ZEROS,
            Global { read_only: false, .. } => DATA,
            _ if !contents.addresses.is_empty() => RELOCATED_CONSTANTS,
            _ if alignment == 1 && is_string_literal(data, &contents.bytes, size) => STRINGS,
            _ => CONSTANTS,
        };
        let section = self.section_for(module, symbol, class, alone && class != STRINGS)?;
        let offset = self.reserve(section, size, alignment, 0)?;
        self.places[symbol] = Some(Place { section, offset, size });
        if is_zero { Ok(()) } else { self.write(section, offset, &contents.bytes) }
    }

    fn reserve(&mut self, section: SectionId, size: u64, alignment: u32, padding: u8) -> Result<u64, String> {
        let section = &mut self.file.sections[section];
        let offset = section.size().next_multiple_of(alignment.into());
        let limit = if section.kind == elf::SHT_NOBITS { MAX_TYPE_SIZE } else { MAX_SECTION_BYTES };
        if offset + size > limit {
            return Err(format!("the section `{}` would pass its limit of {limit} bytes", section.name));
        }
        section.alignment = section.alignment.max(alignment.into());
        match section.kind {
            elf::SHT_NOBITS => section.zeros = offset + size,
            _ => section.bytes.resize((offset + size) as usize, padding),
        }
        Ok(offset)
    }

    fn write(&mut self, section: SectionId, offset: u64, bytes: &[u8]) -> Result<(), String> {
        let section = &mut self.file.sections[section];
        if section.kind == elf::SHT_NOBITS {
            return Err(format!("the section `{}` holds only zeros", section.name));
        }
        section.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

/// Whether a constant is one of [`Module::string`]'s, with its only NUL at the end, so that linkers may merge it.
fn is_string_literal(data: &SymbolData, bytes: &[u8], size: u64) -> bool {
    let text = bytes.strip_suffix(&[0]).unwrap_or(bytes);
    let is_anonymous = data.linkage == Linkage::Internal && data.name().starts_with(".Lstring");
    is_anonymous && data.section.is_none() && text.len() as u64 + 1 == size && !text.contains(&0)
}

/// The type that linkers expect of a section with this name.
pub(crate) fn section_kind(name: &str) -> elf::SectionType {
    const KINDS: [(&str, elf::SectionType); 6] = [
        (".bss", elf::SHT_NOBITS),
        (".tbss", elf::SHT_NOBITS),
        (".init_array", elf::SHT_INIT_ARRAY),
        (".fini_array", elf::SHT_FINI_ARRAY),
        (".preinit_array", elf::SHT_PREINIT_ARRAY),
        (".note", elf::SHT_NOTE),
    ];
    let is_under = |prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    KINDS.iter().find(|(prefix, _)| is_under(prefix)).map_or(elf::SHT_PROGBITS, |&(_, kind)| kind)
}
