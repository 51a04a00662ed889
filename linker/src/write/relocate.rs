//! Fills the fields that relocations name, and the stubs.

use super::{RESERVED_SLOTS, Writer};
use crate::error::{LinkError, Result};
use crate::machine::{Base, Operand, Rule, Target, Template};
use crate::needs::{UNKNOWN_KIND, refusal};
use crate::program::{Home, Relocation, Section, SymbolId};

impl Writer<'_, '_> {
    /// Where a symbol's own definition is: for a function with a resolver, that is the resolver. Zero if it has none.
    pub(super) fn place_of(&self, id: SymbolId) -> u64 {
        let symbol = &self.program.symbols[id];
        match symbol.home {
            Home::Section(section) => self.start_of(section).wrapping_add(symbol.value),
            Home::Absolute => symbol.value,
            _ => 0,
        }
    }

    /// The address that the program sees, as far as it is known now.
    pub(super) fn address_of(&self, id: SymbolId) -> u64 {
        if self.needs.stands_in.contains(&id) { self.callee(id) } else { self.place_of(id) }
    }

    fn callee(&self, id: SymbolId) -> u64 {
        let Some(&number) = self.needs.stub_numbers.get(&id) else { return self.place_of(id) };
        match &self.stubs.second {
            Some(second) => self.start_of(self.tables.second_stubs) + (number * second.0.len()) as u64,
            None => self.stub_entry(number),
        }
    }

    pub(super) fn stub_entry(&self, number: usize) -> u64 {
        self.start_of(self.tables.stubs) + (self.stubs.header.0.len() + number * self.stubs.entry.0.len()) as u64
    }

    /// A thread-local's distance from the first in the output.
    pub(super) fn module_offset(&self, id: SymbolId) -> u64 {
        if self.program.symbols[id].is_absolute() { 0 } else { self.place_of(id).wrapping_sub(self.thread_start) }
    }

    pub(super) fn relocate(&self, image: &mut [u8]) -> Result<()> {
        for (id, section) in self.program.sections.iter().enumerate() {
            if section.is_dropped || section.bytes.is_empty() {
                continue;
            }
            let bytes = self.bytes_of(id, image);
            for &relocation in &section.relocations {
                self.apply(section, relocation, bytes)
                    .map_err(|cause| refusal(&self.program, id, relocation, cause))?;
            }
        }
        Ok(())
    }

    fn apply(&self, section: &Section<'_>, relocation: Relocation, bytes: &mut [u8]) -> Result<(), &'static str> {
        let Relocation { offset, kind, symbol, addend } = relocation;
        let rule = (self.program.machine.rule)(kind).ok_or(UNKNOWN_KIND)?;
        let value = match rule.0 {
            // Debuggers pass over what is at zero. In the old lists of ranges, two zeros would end the list.
            _ if self.program.is_dropped(symbol) => {
                let nowhere = matches!(section.name, b".debug_ranges" | b".debug_loc").into();
                return rule.2.fill(&mut bytes[offset as usize..], nowhere).ok_or(OUT_OF_REACH);
            }
            Target::Symbol if !section.is_loaded() => self.place_of(symbol),
            Target::Symbol => self.address_of(symbol),
            Target::Call => self.callee(symbol),
            Target::Slot(slot) => {
                self.start_of(self.tables.slots) + self.needs.slot_offset(symbol, slot).ok_or("it is not loaded")?
            }
            Target::ThreadOffset => self.module_offset(symbol).wrapping_add_signed(self.thread_block),
            Target::ModuleOffset => self.module_offset(symbol),
            Target::Size => self.program.symbols[symbol].size,
            Target::Table => self.table_base,
        };
        let (field, place) = (&mut bytes[offset as usize..], section.address + offset);
        self.fill(rule, field, place, value.wrapping_add_signed(addend)).ok_or(OUT_OF_REACH)
    }

    /// Fills the field at the start of `bytes`, whose address is `place`.
    pub(super) fn fill(&self, Rule(_, base, field): Rule, bytes: &mut [u8], place: u64, value: u64) -> Option<()> {
        let page = |address: u64| address & !0xfff;
        let (value, base) = match base {
            Base::Zero => (value, 0),
            Base::Place => (value, place),
            Base::Page => (page(value), page(place)),
            Base::Table => (value, self.table_base),
            Base::TablePage => (value, page(self.table_base)),
        };
        field.fill(bytes, value.wrapping_sub(base))
    }

    pub(super) fn write_stubs(&self, image: &mut [u8]) -> Result<()> {
        let (header, table) = (self.start_of(self.tables.stubs), self.start_of(self.tables.stub_slots));
        // All code is in one segment.
        let to_file = self.program.sections[self.tables.stubs].offset.wrapping_sub(header);
        let mut write = |Template(code, fields): &Template, address: u64, slot: u64, number: usize| {
            let bytes = &mut image[address.wrapping_add(to_file) as usize..][..code.len()];
            bytes.copy_from_slice(code);
            fields.iter().try_for_each(|&(offset, kind, operand, addend)| {
                let value = match operand {
                    Operand::Slot => slot,
                    Operand::Number => number as u64,
                    Operand::Header => header,
                };
                let rule = (self.program.machine.rule)(kind)?;
                self.fill(rule, &mut bytes[offset..], address + offset as u64, value.wrapping_add_signed(addend))
            })
        };
        let written = self.needs.stubs.iter().enumerate().try_for_each(|(number, &symbol)| {
            let slot = table + 8 * (RESERVED_SLOTS + number as u64);
            if number == 0 {
                write(&self.stubs.header, header, table, 0)?;
            }
            write(&self.stubs.entry, self.stub_entry(number), slot, number)?;
            self.stubs.second.iter().try_for_each(|second| write(second, self.callee(symbol), slot, number))
        });
        written.ok_or_else(|| LinkError::Unsupported("code is too far from the table of functions".into()))
    }
}

const OUT_OF_REACH: &str = "the value is out of its reach, or is not aligned for it";
