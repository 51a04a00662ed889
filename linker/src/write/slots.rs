//! The global offset table, and the relocations that are left for the loader.

use super::exports::Exports;
use super::{Form, RESERVED_SLOTS, Tables, Writer, add_table};
use crate::machine::Slot;
use crate::needs::Needs;
use crate::program::{Home, NO_SYMBOL, Program, READ_ONLY, SectionId, SymbolId};
use object::elf::{self, RelocationType};
use object::write::elf::Rel;

/// What a relocation tells the loader of its symbol. These are in the order that it is to apply them: resolvers come
/// last, so that what they use is ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Told {
    Address,
    Name,
    ModuleOffset,
    Resolver,
}

struct Fixup {
    place: (SectionId, u64),
    kind: RelocationType,
    told: Told,
    symbol: SymbolId,
    addend: i64,
}

pub(super) struct Fixups {
    /// Those of `.rela.dyn` and of `.rela.plt`, each with its section.
    lists: [(SectionId, Vec<Fixup>); 2],
}

struct Planner<'p, 'a> {
    program: &'p Program<'a>,
    needs: &'p Needs,
    fixups: Vec<Fixup>,
}

impl Planner<'_, '_> {
    fn add(&mut self, place: (SectionId, u64), kind: RelocationType, told: Told, symbol: SymbolId) {
        self.fixups.push(Fixup { place, kind, told, symbol, addend: 0 });
    }

    /// `by_name` is the kind for a symbol that the loader must look up.
    fn add_pointer(&mut self, place: (SectionId, u64), by_name: RelocationType, id: SymbolId, addend: i64) {
        let (symbol, kinds) = (&self.program.symbols[id], &self.program.machine.loader);
        let (kind, told) = match () {
            () if symbol.is_replaceable => (by_name, Told::Name),
            () if symbol.is_indirect() && !self.needs.stands_in.contains(&id) => (kinds.indirect, Told::Resolver),
            () if self.program.is_movable() && !symbol.is_absolute() => (kinds.relative, Told::Address),
            () => return,
        };
        self.fixups.push(Fixup { place, kind, told, symbol: id, addend });
    }

    fn add_slot(&mut self, place: (SectionId, u64), id: SymbolId, slot: Slot) {
        let (kinds, is_replaceable) = (&self.program.machine.loader, self.program.symbols[id].is_replaceable);
        let told = if is_replaceable { Told::Name } else { Told::ModuleOffset };
        match slot {
            Slot::Address => self.add_pointer(place, kinds.slot, id, 0),
            Slot::ThreadOffset if !is_replaceable && !self.program.is_shared() => {}
            Slot::ThreadOffset => self.add(place, kinds.thread_offset, told, id),
            Slot::ModuleAndOffset if is_replaceable => {
                self.add(place, kinds.module, told, id);
                self.add((place.0, place.1 + 8), kinds.module_offset, told, id);
            }
            Slot::ModuleAndOffset | Slot::Module => self.add(place, kinds.module, told, NO_SYMBOL),
            Slot::Descriptor => self.add(place, kinds.descriptor, told, id),
        }
    }
}

impl Fixups {
    pub fn new(program: &mut Program<'_>, needs: &Needs, tables: &Tables) -> Self {
        let kinds = &program.machine.loader;
        let mut planner = Planner { program, needs, fixups: Vec::new() };
        for &(section, pointer) in &needs.pointers {
            planner.add_pointer((section, pointer.offset), kinds.pointer, pointer.symbol, pointer.addend);
        }
        for (offset, symbol, slot) in slots(needs) {
            planner.add_slot((tables.slots, offset), symbol, slot);
        }
        for &symbol in &needs.copies {
            let Home::Section(copy) = program.symbols[symbol].home else { unreachable!("a copy has a section") };
            planner.add((copy, 0), kinds.copy, Told::Name, symbol);
        }
        let mut others = std::mem::take(&mut planner.fixups);
        others.sort_by_key(|fixup| fixup.told);
        for (slot, &symbol) in (RESERVED_SLOTS..).zip(&needs.stubs) {
            let is_indirect = program.symbols[symbol].is_indirect();
            let (kind, told) = if is_indirect { (kinds.indirect, Told::Resolver) } else { (kinds.call, Told::Name) };
            planner.add((tables.stub_slots, 8 * slot), kind, told, symbol);
        }
        // A resolver may call through a stub, which works only once the loader has been through that list.
        if !needs.stubs.is_empty() {
            planner.fixups.extend(others.drain(others.partition_point(|fixup| fixup.told < Told::Resolver)..));
        }
        let form = Form(elf::SHT_RELA, READ_ONLY, 8, 24);
        let lists = [(".rela.dyn", others), (".rela.plt", planner.fixups)];
        Self { lists: lists.map(|(name, list)| (add_table(program, name, form, list.len() as u64), list)) }
    }

    /// How many at the start only add the address that the output is loaded at.
    pub fn relative_count(&self) -> usize {
        self.lists[0].1.partition_point(|fixup| fixup.told == Told::Address)
    }

    pub fn write(&self, writer: &Writer<'_, '_>, exports: &Exports<'_>, image: &mut [u8]) {
        for (section, list) in &self.lists {
            let mut bytes = writer.bytes_of(*section, image);
            for &Fixup { place: (section, offset), kind, told, symbol, addend } in list {
                let (r_sym, value) = match told {
                    Told::Address => (0, writer.address_of(symbol)),
                    Told::Name => (exports.number_of(symbol), 0),
                    Told::ModuleOffset => (0, writer.module_offset(symbol)),
                    Told::Resolver => (0, writer.place_of(symbol)),
                };
                let (r_offset, r_addend) = (writer.start_of(section) + offset, addend.wrapping_add_unsigned(value));
                writer.encoder.relocation(&mut bytes, true, &Rel { r_offset, r_sym, r_type: kind, r_addend });
            }
        }
    }
}

/// Each slot, with its offset.
fn slots(needs: &Needs) -> impl Iterator<Item = (u64, SymbolId, Slot)> {
    needs.slots.iter().filter_map(|&(symbol, slot)| Some((needs.slot_offset(symbol, slot)?, symbol, slot)))
}

impl Writer<'_, '_> {
    /// Writes what is known of each slot now.
    pub(super) fn write_slots(&self, image: &mut [u8]) {
        let mut set = |table, offset: u64, value: u64| {
            self.bytes_of(table, image)[offset as usize..][..8].copy_from_slice(&value.to_le_bytes());
        };
        let Tables { slots: table, stub_slots, stubs, .. } = self.tables;
        let dynamic = self.layout.find(b".dynamic").map_or(0, |section| section.address);
        set(if self.start_of(table) == self.table_base { table } else { stub_slots }, 0, dynamic);
        for (offset, symbol, slot) in slots(self.needs).filter(|it| !self.program.symbols[it.1].is_replaceable) {
            match slot {
                Slot::Address => set(table, offset, self.address_of(symbol)),
                Slot::ThreadOffset if !self.program.is_shared() => {
                    set(table, offset, self.module_offset(symbol).wrapping_add_signed(self.thread_block));
                }
                Slot::ModuleAndOffset => set(table, offset + 8, self.module_offset(symbol)),
                Slot::ThreadOffset | Slot::Module | Slot::Descriptor => {}
            }
        }
        for number in 0..self.needs.stubs.len() {
            let binder = self.stubs.unbound.map_or(self.start_of(stubs), |offset| self.stub_entry(number) + offset);
            set(stub_slots, 8 * (RESERVED_SLOTS + number as u64), binder);
        }
    }
}
