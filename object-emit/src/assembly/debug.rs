//! DWARF's sections as directives. The assembler makes the table of lines from `.file` and `.loc`.

use super::names::quoted;
use super::{Writer, put};
use crate::dwarf::{self, Destination, DwarfSection};
use crate::elf::NO_FLAGS;
use crate::{ObjectError, ObjectOptions};
use gimli::SectionId;
use gimli::write::RelocationTarget;
use hashbrown::HashMap;
use luffer_codegen::CompiledModule;
use luffer_ir::Symbol;
use object::elf;

impl Writer<'_> {
    /// Numbers the source files, and notes the places in the code that the sections need labels for.
    pub(super) fn start_debugging(
        &mut self,
        compiled: &CompiledModule,
        options: &ObjectOptions,
    ) -> Result<Vec<(SectionId, DwarfSection)>, ObjectError> {
        let is_placed = dwarf::can_relocate(self.module, self.names.format);
        let destination = Destination { options, is_assembly: true, is_placed: &is_placed };
        let mut sections = dwarf::write(self.module, compiled, destination)?;
        if sections.is_empty() {
            return Ok(sections);
        }
        let path = |path: &str| quoted(dwarf::mapped_path(path, options).as_bytes());
        put!(self, "\t.file 0 {} {}", quoted(dwarf::directory(options).as_bytes()), path(&self.module.name));
        let mut numbers: HashMap<_, _> = HashMap::from([(path(&self.module.name), 0)]);
        for name in self.module.files().values().iter().map(|name| path(name)) {
            let next = numbers.len();
            let number = *numbers.entry(name).or_insert_with_key(|name| {
                put!(self, "\t.file {next} {name}");
                next
            });
            self.file_numbers.push(number);
        }
        for (id, section) in &mut sections {
            if *id == SectionId::DebugLine {
                *section = DwarfSection::default();
            }
            section.relocations.sort_by_key(|relocation| relocation.offset);
            for relocation in &section.relocations {
                if let RelocationTarget::Symbol(symbol) = relocation.target {
                    self.debug_offsets[Symbol(symbol as u32)].push(relocation.addend as u32);
                }
            }
        }
        Ok(sections)
    }

    pub(super) fn debug_section(&mut self, id: SectionId, section: &DwarfSection) {
        let (prefix, bytes, mut written) = (self.names.prefix.clone(), section.bytes.slice(), 0);
        self.enter(id.name(), elf::SHT_PROGBITS, NO_FLAGS);
        put!(self, "{prefix}{}:", id.name());
        for relocation in &section.relocations {
            self.bytes_of(bytes, written, relocation.offset as u64);
            let target = match relocation.target {
                RelocationTarget::Section(other) => format!("{prefix}{}+{}", other.name(), relocation.addend),
                RelocationTarget::Symbol(symbol) => self.debug_address(Symbol(symbol as u32), relocation.addend),
            };
            put!(self, "\t.{} {target}", if relocation.size == 8 { "quad" } else { "long" });
            written = relocation.offset as u64 + u64::from(relocation.size);
        }
        self.bytes_of(bytes, written, bytes.len() as u64);
    }

    fn debug_address(&mut self, symbol: Symbol, offset: i64) -> String {
        let stem = format!("{}{}_", self.names.prefix, symbol.index());
        match self.module.symbol(symbol).global() {
            Some(global) if global.thread_local => self.names.format.thread_offset_text(&self.names.used(symbol)),
            Some(_) => self.names.used(symbol),
            None if self.placement.places[symbol].is_some_and(|place| place.size == offset as u64) => stem + "end",
            None => format!("{stem}{offset:x}"),
        }
    }
}
