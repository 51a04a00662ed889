//! Reads every relocation of what is loaded, to learn which slots, stubs and copies the output needs, and which
//! references cannot be met.

use crate::error::{LinkError, Reference, Result};
use crate::layout::{LARGEST_ALIGNMENT, LARGEST_SIZE};
use crate::machine::{Base, Field, Relaxation, Rule, Slot, Target};
use crate::program::{Home, NO_SYMBOL, Program, Relocation, Section, SectionId, Symbol, SymbolId, WRITABLE};
use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use object::elf;

/// With less than this loaded, all of it is within the reach of 32 bits.
const SMALL_PROGRAM: u64 = 3 << 29;

#[derive(Default)]
pub(crate) struct Needs {
    /// What the global offset table holds, in order, and where.
    pub slots: Vec<(SymbolId, Slot)>,
    slot_offsets: HashMap<(SymbolId, Slot), u64>,
    pub table_size: u64,
    /// The functions that are called through a stub, with those that have resolvers last.
    pub stubs: Vec<SymbolId>,
    pub stub_numbers: HashMap<SymbolId, usize>,
    /// The functions whose stub is their address for the whole process, since code takes it directly.
    pub stands_in: HashSet<SymbolId>,
    /// The variables of libraries that move into the executable, for the same reason.
    pub copies: Vec<SymbolId>,
    /// The pointers in data, which the loader may have to fill.
    pub pointers: Vec<(SectionId, Relocation)>,
}

fn slot_key(symbol: SymbolId, slot: Slot) -> (SymbolId, Slot) {
    (if slot == Slot::Module { NO_SYMBOL } else { symbol }, slot)
}

pub(crate) fn find(program: &mut Program<'_>) -> Result<Needs> {
    relax(program);
    // The table starts with the address of the dynamic section.
    let (mut needs, mut undefined) = (Needs { table_size: 8, ..Needs::default() }, Vec::new());
    let mut is_used = vec![false; program.symbols.len()];
    for (id, section) in program.sections.iter().enumerate().filter(|(_, section)| section.is_loaded()) {
        for &relocation in &section.relocations {
            let symbol = &program.symbols[relocation.symbol];
            let is_first_use = !std::mem::replace(&mut is_used[relocation.symbol], true);
            let may_wait = program.is_shared() && program.options.allows_undefined && symbol.version.is_none();
            if symbol.is_missing() && !(may_wait && symbol.is_replaceable) {
                undefined.extend(is_first_use.then_some((id, relocation)));
            } else if let Err(cause) = needs.add(program, id, relocation) {
                return Err(refusal(program, id, relocation, cause));
            }
        }
    }
    if !undefined.is_empty() {
        let users = Users::of(program);
        let references = undefined.into_iter().map(|(section, relocation)| users.reference(section, relocation));
        return Err(LinkError::Undefined(references.collect()));
    }
    program.symbols.iter_mut().zip(is_used).for_each(|(symbol, is_used)| symbol.is_used = is_used);
    needs.copy_variables(program)?;
    needs.stubs.sort_by_key(|&symbol| program.symbols[symbol].is_indirect());
    needs.stub_numbers.extend(needs.stubs.iter().enumerate().map(|(number, &symbol)| (symbol, number)));
    Ok(needs)
}

fn relax(program: &mut Program<'_>) {
    let loaded = program.sections.iter().filter(|section| section.is_loaded());
    let is_small = loaded.fold(0_u64, |sum, it| sum.saturating_add(it.size + it.alignment)) < SMALL_PROGRAM;
    let is_executable = !program.is_shared();
    let is_near = |id: SymbolId| {
        let symbol = &program.symbols[id];
        is_small && !symbol.is_replaceable && !symbol.is_absolute() && !symbol.is_indirect()
    };
    let known = Relaxation { is_executable, is_near: &is_near };
    for section in program.sections.iter_mut().filter(|it| it.is_loaded() && it.flags.contains(elf::SHF_EXECINSTR)) {
        (program.machine.relax)(section, &known);
    }
}

impl Needs {
    pub fn slot_offset(&self, symbol: SymbolId, slot: Slot) -> Option<u64> {
        self.slot_offsets.get(&slot_key(symbol, slot)).copied()
    }

    fn add(&mut self, program: &Program<'_>, section: SectionId, relocation: Relocation) -> Result<(), &'static str> {
        let (id, symbol) = (relocation.symbol, &program.symbols[relocation.symbol]);
        let rule @ Rule(target, base, field) = (program.machine.rule)(relocation.kind).ok_or(UNKNOWN_KIND)?;
        if field == Field::Nothing {
            return Ok(());
        }
        check_kind(program, id, target)?;
        let is_writable = program.sections[section].flags.contains(elf::SHF_WRITE);
        match target {
            Target::Symbol if rule.is_pointer() && is_writable => {
                // The loader cannot add to what a resolver gives.
                if symbol.is_indirect() && relocation.addend != 0 {
                    self.stands_in.insert(id);
                    self.add_stub(id);
                }
                self.pointers.push((section, relocation));
            }
            Target::Symbol => return self.add_direct(program, id, base, field),
            Target::Call if symbol.is_replaceable || symbol.is_indirect() => self.add_stub(id),
            // On AArch64, the addend would be part of what the slot holds.
            Target::Slot(_) if relocation.addend != 0 && !matches!(field, Field::Bytes(..)) => {
                return Err("a slot of the global offset table cannot have an addend");
            }
            Target::Slot(slot) => self.add_slot(id, slot),
            Target::ThreadOffset if program.is_shared() => return Err(NEEDS_PIC),
            Target::ThreadOffset | Target::ModuleOffset | Target::Size if symbol.home == Home::Library => {
                return Err("it takes what is in a shared library to be in the output");
            }
            _ => {}
        }
        Ok(())
    }

    /// An address that must be known now.
    fn add_direct(
        &mut self,
        program: &Program<'_>,
        id: SymbolId,
        base: Base,
        field: Field,
    ) -> Result<(), &'static str> {
        let symbol = &program.symbols[id];
        let is_fixed = symbol.is_absolute() && !symbol.is_replaceable;
        let suits = matches!(field, Field::Low { .. }) || is_fixed == (base == Base::Zero);
        if program.is_movable() && !suits || symbol.is_replaceable && (program.is_shared() || symbol.is_absolute()) {
            return Err(NEEDS_PIC);
        }
        if symbol.is_indirect() || symbol.is_replaceable && symbol.kind == elf::STT_FUNC {
            self.stands_in.insert(id);
            self.add_stub(id);
        } else if symbol.is_replaceable {
            self.copies.push(id);
        }
        Ok(())
    }

    fn add_stub(&mut self, symbol: SymbolId) {
        if self.stub_numbers.insert(symbol, 0).is_none() {
            self.stubs.push(symbol);
        }
    }

    fn add_slot(&mut self, symbol: SymbolId, slot: Slot) {
        let key = slot_key(symbol, slot);
        if self.slot_offsets.try_insert(key, self.table_size).is_ok() {
            self.slots.push(key);
            self.table_size += if matches!(slot, Slot::Address | Slot::ThreadOffset) { 8 } else { 16 };
        }
    }

    /// Gives each a place, where all its names then lead, in every library.
    fn copy_variables(&mut self, program: &mut Program<'_>) -> Result<()> {
        for id in std::mem::take(&mut self.copies) {
            let symbol = &program.symbols[id];
            let Some((library, export)) = symbol.import.filter(|_| symbol.home == Home::Library) else { continue };
            let can_move = export.other.visibility() == elf::STV_DEFAULT && (1..=LARGEST_SIZE).contains(&export.size);
            let (alignment, is_constant) =
                program.libraries[library].placement(export).filter(|_| can_move).ok_or_else(|| {
                    let message = format!("`{}` cannot be copied from its library; compile with -fPIC", symbol.shown());
                    LinkError::input(&program.files[symbol.file], message)
                })?;
            let (name, kind) =
                if is_constant { (".data.rel.ro", elf::SHT_PROGBITS) } else { (".bss", elf::SHT_NOBITS) };
            let copy = Section::new(name, kind, WRITABLE, alignment.min(LARGEST_ALIGNMENT), export.size);
            let home = Home::Section(program.add_section(copy));
            let mut names = vec![(id, export)];
            for (name, export) in program.libraries[library].aliases(export) {
                let weak = Symbol { binding: elf::STB_WEAK, ..Symbol::reference(name) };
                names.push((program.add_global(weak)?, export));
            }
            for (id, export) in names {
                let symbol = &mut program.symbols[id];
                if symbol.home == Home::Library && symbol.import.is_some_and(|(from, _)| from == library) {
                    (symbol.home, symbol.size, symbol.is_exported, symbol.is_replaceable) =
                        (home, export.size, true, false);
                }
            }
            self.copies.push(id);
        }
        Ok(())
    }
}

pub(crate) const UNKNOWN_KIND: &str = "that kind is not supported";
const NEEDS_PIC: &str = "it cannot be used in this kind of output; compile with -fPIC";

fn check_kind(program: &Program<'_>, id: SymbolId, target: Target) -> Result<(), &'static str> {
    let is_thread_local = match program.symbols[id].home {
        _ if program.is_dropped(id) => return Err("its section has been dropped"),
        Home::Section(section) => program.sections[section].flags.contains(elf::SHF_TLS),
        Home::Undefined => return Ok(()),
        _ => program.symbols[id].kind == elf::STT_TLS,
    };
    match target {
        Target::Size | Target::Table => Ok(()),
        Target::Symbol | Target::Call | Target::Slot(Slot::Address) if is_thread_local => {
            Err("it is thread-local, and is not used so")
        }
        Target::Symbol | Target::Call | Target::Slot(Slot::Address) => Ok(()),
        _ if is_thread_local => Ok(()),
        _ => Err("it is used as a thread-local, and is none"),
    }
}

/// The error for a relocation that cannot be applied.
pub(crate) fn refusal(program: &Program<'_>, section: SectionId, relocation: Relocation, cause: &str) -> LinkError {
    let Reference { symbol, user, file, .. } = Users::of(program).reference(section, relocation);
    LinkError::input(file, format!("`{user}` refers to `{symbol}` by relocation {}, but {cause}", relocation.kind))
}

/// The named places of each section, for errors.
struct Users<'p, 'a> {
    program: &'p Program<'a>,
    /// Sorted by section and offset.
    places: Vec<(SectionId, u64, SymbolId)>,
}

impl<'p, 'a> Users<'p, 'a> {
    fn of(program: &'p Program<'a>) -> Self {
        let is_named = |it: &Symbol<'_>| !matches!(it.name, [] | [b'$', ..] | [b'.', b'L', ..]);
        let place = |(id, symbol): (SymbolId, &Symbol<'_>)| match symbol.home {
            Home::Section(section) if is_named(symbol) => Some((section, symbol.value, id)),
            _ => None,
        };
        let mut places: Vec<_> = program.symbols.iter().enumerate().filter_map(place).collect();
        places.sort_unstable();
        Self { program, places }
    }

    fn reference(&self, id: SectionId, relocation: Relocation) -> Reference {
        let Program { symbols, sections, libraries, files, .. } = self.program;
        let before = &self.places[..self.places.partition_point(|it| (it.0, it.1) <= (id, relocation.offset))];
        let user = before.last().filter(|it| it.0 == id).map(|it| &symbols[it.2]);
        let user = user.filter(|it| it.size == 0 || relocation.offset - it.value < it.size);
        let used = &symbols[relocation.symbol];
        let library = libraries.iter().find(|it| used.is_visible() && it.find((used.name, used.version)).is_some());
        Reference {
            symbol: match used.home {
                Home::Section(section) if used.name.is_empty() => sections[section].name.as_bstr().to_string(),
                _ => used.shown(),
            },
            user: user.map_or(sections[id].name, |user| user.name).as_bstr().to_string(),
            file: files[sections[id].file].clone(),
            library: library.map(|library| library.path.display().to_string()),
        }
    }
}
