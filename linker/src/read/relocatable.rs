//! Adds an object's sections, symbols and relocations to the program.

use super::{Elf, header};
use crate::Strip;
use crate::error::{Fault, Result, fault};
use crate::layout::{self, LARGEST_ALIGNMENT, LARGEST_SIZE};
use crate::machine::Machine;
use crate::program::{Home, NO_SYMBOL, Program, Relocation, Section, SectionId, Symbol, SymbolId};
use bstr::ByteSlice;
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

/// The linker makes these itself, or they need the start files that it does without.
const REFUSED_SECTIONS: [&str; 12] = [
    ".init",
    ".fini",
    ".ctors",
    ".dtors",
    ".interp",
    ".dynamic",
    ".got",
    ".plt",
    ".eh_frame_hdr",
    ".note.gnu.build-id",
    ".gnu.warning",
    ".gnu.linkonce",
];

struct Object<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
}

/// Gives the object's symbols.
pub(super) fn add<'a>(program: &mut Program<'a>, name: String, bytes: &'a [u8]) -> Result<Vec<SymbolId>> {
    program.files.push(name);
    let added = Object::parse(bytes, program.machine).and_then(|object| object.add_to(program));
    added.map_err(|fault| fault.of(&program.files[program.files.len() - 1]))
}

/// Whether an object has a variable of this name that is neither common nor weak.
pub(super) fn defines_data(bytes: &[u8], name: &[u8], machine: &Machine) -> Result<bool, Fault> {
    let symbols = Object::parse(bytes, machine)?.symbols;
    let is_data = |it: &&elf::Sym64<LE>| {
        it.st_bind() == elf::STB_GLOBAL && it.st_type() != elf::STT_FUNC && !it.is_undefined(LE) && !it.is_common(LE)
    };
    Ok(symbols.iter().filter(is_data).any(|symbol| symbols.symbol_name(LE, symbol) == Ok(name)))
}

fn checked_alignment(alignment: u64, size: u64) -> Result<u64, Fault> {
    let is_sound = alignment.max(1).is_power_of_two() && alignment <= LARGEST_ALIGNMENT && size <= LARGEST_SIZE;
    is_sound.then_some(alignment.max(1)).ok_or_else(|| fault!("nothing can have {size} bytes aligned to {alignment}"))
}

impl<'a> Object<'a> {
    fn parse(bytes: &'a [u8], machine: &Machine) -> Result<Self, Fault> {
        let header = header(bytes, machine)?;
        if header.e_type(LE) != elf::ET_REL {
            return Err(fault!("it is not a relocatable object"));
        }
        let sections = header.sections(LE, bytes)?;
        Ok(Self { bytes, sections, symbols: sections.symbols(LE, bytes, elf::SHT_SYMTAB)? })
    }

    fn add_to(&self, program: &mut Program<'a>) -> Result<Vec<SymbolId>, Fault> {
        if program.options.own_objects_only && !self.is_own()? {
            return Err(fault!("Luffer did not make it"));
        }
        // Every section has an entry, even if it is dropped, so that an index needs only this added.
        let first = program.sections.len();
        let mut protections = 0;
        for header in self.sections.iter() {
            let name = self.sections.section_name(LE, header)?;
            if name == b".note.gnu.property" {
                protections |= self.protections(header, program.machine)?;
            }
            let section = self.section(name, header, program.options.strip)?;
            program.add_section(Section { file: program.files.len() - 1, ..section });
        }
        program.protections = Some(program.protections.unwrap_or(protections) & protections);
        self.drop_repeated_groups(program, first)?;
        let symbols = self.symbols.enumerate().map(|(index, symbol)| self.add_symbol(program, first, index, symbol));
        let symbols: Vec<SymbolId> = symbols.collect::<Result<_, _>>()?;
        self.sections
            .iter()
            .try_for_each(|header| self.add_relocations(header, &mut program.sections[first..], &symbols))?;
        Ok(symbols)
    }

    fn is_own(&self) -> Result<bool, Fault> {
        let Some((_, comment)) = self.sections.section_by_name(LE, b".comment") else { return Ok(false) };
        let mut makers = comment.data(LE, self.bytes)?.split_str("\0").filter(|maker| !maker.is_empty()).peekable();
        Ok(makers.peek().is_some() && makers.all(|maker| maker.starts_with(b"Luffer ")))
    }

    fn protections(&self, header: &elf::SectionHeader64<LE>, machine: &Machine) -> Result<u32, Fault> {
        let mut bits = 0;
        for note in header.notes(LE, self.bytes)?.into_iter().flatten() {
            for property in note?.gnu_properties(LE).into_iter().flatten() {
                let property = property?;
                if property.pr_type() == machine.protections_property {
                    bits |= property.data_u32(LE)?;
                }
            }
        }
        Ok(bits)
    }

    fn section(&self, name: &'a [u8], header: &elf::SectionHeader64<LE>, strip: Strip) -> Result<Section<'a>, Fault> {
        let (flags, size) = (header.sh_flags(LE), header.sh_size(LE));
        let kind = if name == b".eh_frame" { elf::SHT_PROGBITS } else { header.sh_type(LE) };
        let has_content = matches!(kind, elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_NOTE)
            || matches!(kind, elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY);
        let is_stack_note = name == b".note.GNU-stack";
        if is_stack_note && flags.contains(elf::SHF_EXECINSTR) {
            return Err(fault!("it asks for an executable stack"));
        }
        if is_stack_note
            || name == b".note.gnu.property"
            || flags.contains(elf::SHF_EXCLUDE)
            || !has_content && !flags.contains(elf::SHF_ALLOC)
            || strip >= Strip::Debugging && name.starts_with(b".debug_") && !flags.contains(elf::SHF_ALLOC)
        {
            return Ok(Section { name, is_dropped: true, ..Section::default() });
        }
        let is_refused = REFUSED_SECTIONS.iter().any(|refused| layout::is_under(name, refused));
        if is_refused || !has_content || flags.contains(elf::SHF_COMPRESSED) {
            return Err(fault!("its section `{}` is not supported", name.as_bstr()));
        }
        let (name, priority) = layout::destination(name);
        let (alignment, entry_size) = (checked_alignment(header.sh_addralign(LE), size)?, header.sh_entsize(LE));
        let bytes = header.data(LE, self.bytes)?.into();
        Ok(Section { name, priority, kind, flags, alignment, entry_size, size, bytes, ..Section::default() })
    }

    fn drop_repeated_groups(&self, program: &mut Program<'a>, first: SectionId) -> Result<(), Fault> {
        for header in self.sections.iter() {
            let Some((flags, members)) = header.group(LE, self.bytes)? else { continue };
            let symbol = self.symbols.symbol(SymbolIndex(header.sh_info(LE) as usize))?;
            let signature = if symbol.st_type() == elf::STT_SECTION {
                self.sections.section_name(LE, self.sections.section(SectionIndex(symbol.st_shndx(LE).0.into()))?)?
            } else {
                self.symbols.symbol_name(LE, symbol)?
            };
            if flags.contains(elf::GRP_COMDAT) && !program.groups.insert(signature) {
                for member in members.iter().map(|member| member.get(LE) as usize) {
                    self.sections.section(SectionIndex(member))?;
                    program.sections[first + member].is_dropped = true;
                }
            }
        }
        Ok(())
    }

    fn add_symbol(
        &self,
        program: &mut Program<'a>,
        first: SectionId,
        index: SymbolIndex,
        raw: &elf::Sym64<LE>,
    ) -> Result<SymbolId, Fault> {
        if index.0 == 0 {
            return Ok(NO_SYMBOL);
        }
        let mut symbol = Symbol {
            name: self.symbols.symbol_name(LE, raw)?,
            file: program.files.len() - 1,
            value: raw.st_value(LE),
            size: raw.st_size(LE),
            kind: raw.st_type(),
            binding: raw.st_bind(),
            visibility: raw.st_visibility(),
            ..Symbol::default()
        };
        symbol.home = match self.symbols.symbol_section(LE, raw, index)? {
            Some(section) => self.sections.section(section).map(|_| Home::Section(first + section.0))?,
            None if raw.is_absolute(LE) => Home::Absolute,
            None if raw.is_undefined(LE) => Home::Undefined,
            None if raw.is_common(LE) && !raw.is_local() && symbol.kind != elf::STT_TLS => {
                symbol.value = checked_alignment(symbol.value, symbol.size)?;
                Home::Common
            }
            None => return Err(fault!("the section of `{}` is not supported", symbol.shown())),
        };
        if raw.is_local() {
            return Ok(program.add_local(symbol));
        }
        // The group that was kept defines it.
        if matches!(symbol.home, Home::Section(section) if program.sections[section].is_dropped) {
            (symbol.home, symbol.value, symbol.size) = (Home::Undefined, 0, 0);
        }
        if symbol.is_defined() && matches!(symbol.name, b"_init" | b"_fini") {
            return Err(fault!("`{}` is not supported; use a constructor or a destructor", symbol.shown()));
        }
        Ok(program.add_global(symbol)?)
    }

    fn add_relocations(
        &self,
        header: &elf::SectionHeader64<LE>,
        sections: &mut [Section<'a>],
        symbols: &[SymbolId],
    ) -> Result<(), Fault> {
        let damaged = || fault!("it is damaged (a relocation is out of bounds)");
        if matches!(header.sh_type(LE), elf::SHT_REL | elf::SHT_CREL) {
            return Err(fault!("its form of relocations is not supported"));
        }
        let Some((entries, _)) = header.rela(LE, self.bytes)? else { return Ok(()) };
        let section = sections.get_mut(header.sh_info(LE) as usize).ok_or_else(damaged)?;
        if section.is_dropped {
            return Ok(());
        }
        section.relocations.reserve(entries.len());
        for entry in entries {
            let (offset, kind, addend) = (entry.r_offset(LE), entry.r_type(LE, false), entry.r_addend(LE));
            // The kind zero has no field, so it may be at the very end.
            let is_within = offset < section.bytes.len() as u64 + u64::from(kind.0 == 0);
            let symbol = *symbols.get(entry.r_sym(LE, false) as usize).filter(|_| is_within).ok_or_else(damaged)?;
            section.relocations.push(Relocation { offset, kind, symbol, addend });
        }
        Ok(())
    }
}
