//! Turns a module's symbols and references into ELF symbols and relocations.
//!
//! A declaration enters the symbol table only if something refers to it. A reference to a `.L` symbol goes through
//! its section's symbol, and one that stays within a section is settled here.

mod written;

use crate::dwarf::{self, Destination, DwarfSection};
use crate::elf::{self as file, Home, NO_FLAGS, Relocation, SectionId, SymbolId};
use crate::placement::{Place, Placement, RELOCATED_CONSTANTS, initializer_section, is_common};
use crate::unwind::{self, CallSiteTable, Pointers, UnwindTable};
use crate::{ObjectError, ObjectOptions, properties};
use gimli::write::RelocationTarget;
use hashbrown::HashMap;
use luffer_codegen::{
    Access, CompiledFunction, CompiledModule, InstructionSet, ObjectFormat, Referent, Relocation as CodeRelocation,
    Target,
};
use luffer_ir::{DataAddress, HandleMap, Linkage, Module, Symbol, SymbolData, SymbolKind, Visibility};
use object::elf;

pub(crate) struct Linker<'a> {
    module: &'a Module,
    instruction_set: &'static dyn InstructionSet,
    format: &'static dyn ObjectFormat,
    placement: Placement<'a>,
    symbols: HandleMap<Symbol, Option<SymbolId>>,
    /// The symbols that the module lacks: those of library functions, and those that only assembly has.
    helpers: HashMap<String, SymbolId>,
}

/// Fills a field with a difference of labels. Returns false if it fits neither as signed nor as unsigned.
pub fn write_difference(field: &mut [u8], value: i64) -> bool {
    field.copy_from_slice(&value.to_le_bytes()[..field.len()]);
    (-(1 << (8 * field.len() - 1))..1 << (8 * field.len())).contains(&i128::from(value))
}

fn is_anonymous(data: &SymbolData) -> bool {
    let is_nameless = data.name().starts_with(".L") || matches!(data.kind, SymbolKind::Label(_));
    data.linkage == Linkage::Internal && is_nameless && !data.is_resolver()
}

impl<'a> Linker<'a> {
    /// Gives every named definition its symbol.
    pub fn new(module: &'a Module, target: &dyn Target, mut placement: Placement<'a>) -> Result<Self, ObjectError> {
        let name = module.name.replace('\0', "");
        placement.file.add_symbol(file::Symbol::local(name, elf::STT_FILE, Home::Special(elf::SHN_ABS), 0));
        let symbols = HandleMap::filled(module.symbol_count(), None);
        let (instruction_set, format) = (target.instruction_set(), target.object_format());
        let mut linker = Self { module, instruction_set, format, placement, symbols, helpers: HashMap::new() };
        for (symbol, data) in module.symbols() {
            if data.is_defined() && !is_anonymous(data) {
                linker.symbol(symbol)?;
            }
        }
        Ok(linker)
    }

    fn error(&self, symbol: Symbol, message: impl ToString) -> ObjectError {
        ObjectError::new(self.module.symbol(symbol).name(), message)
    }

    fn place(&self, symbol: Symbol) -> Result<Place, ObjectError> {
        let cause = match self.module.symbol(symbol).kind {
            SymbolKind::Alias(target) if is_common(self.module.symbol(target)) => "it is an alias of a common global",
            _ => "its code was not compiled",
        };
        self.placement.places[symbol].ok_or_else(|| self.error(symbol, cause))
    }

    /// The ELF symbol for one of the module's.
    fn symbol(&mut self, symbol: Symbol) -> Result<SymbolId, ObjectError> {
        if let Some(known) = self.symbols[symbol] {
            return Ok(known);
        }
        let (module, data) = (self.module, self.module.symbol(symbol));
        let (home, value, size) = match data.global() {
            _ if !data.is_defined() => (Home::Special(elf::SHN_UNDEF), 0, 0),
            Some(global) if is_common(data) => {
                (Home::Special(elf::SHN_COMMON), module.alignment(symbol).into(), module.types.size(global.ty))
            }
            _ => self.place(symbol).map(|place| (Home::Section(place.section), place.offset, place.size))?,
        };
        let kind = match module.symbol(module.resolve_alias(symbol)).kind {
            _ if module.is_thread_local(symbol) => elf::STT_TLS,
            _ if module.symbol(module.resolve_alias(symbol)).is_resolver() => elf::STT_GNU_IFUNC,
            SymbolKind::Function { .. } if data.is_defined() => elf::STT_FUNC,
            SymbolKind::Global(_) if data.is_defined() => elf::STT_OBJECT,
            _ => elf::STT_NOTYPE,
        };
        let binding = match data.linkage {
            Linkage::Internal => elf::STB_LOCAL,
            _ if data.is_replaceable() && !is_common(data) => elf::STB_WEAK,
            _ => elf::STB_GLOBAL,
        };
        let visibility = match data.visibility {
            Visibility::Hidden if binding != elf::STB_LOCAL => elf::STV_HIDDEN,
            Visibility::Protected if binding != elf::STB_LOCAL => elf::STV_PROTECTED,
            _ => elf::STV_DEFAULT,
        };
        let entry = file::Symbol { name: data.name().into(), home, binding, kind, visibility, value, size };
        Ok(*self.symbols[symbol].insert(self.placement.file.add_symbol(entry)))
    }

    /// The symbol for a library function. The module's external symbol of that name is the same function.
    fn helper(&mut self, name: &'static str) -> Result<SymbolId, ObjectError> {
        if let Some(own) = self.module.lookup(name).filter(|&own| self.module.symbol(own).linkage != Linkage::Internal)
        {
            return self.symbol(own);
        }
        let file = &mut self.placement.file;
        Ok(*self.helpers.entry_ref(name).or_insert_with(|| file.add_symbol(file::Symbol::undefined(name))))
    }

    /// An ELF symbol, and how far past it `symbol` is.
    fn reference(&mut self, symbol: Symbol) -> Result<(SymbolId, i64), ObjectError> {
        if is_anonymous(self.module.symbol(symbol)) {
            let place = self.place(symbol)?;
            // Linkers move the pieces of a merged section apart, and find a thread-local only by its own symbol.
            if !self.placement.file.sections[place.section].flags.intersects(elf::SHF_MERGE | elf::SHF_TLS) {
                return Ok((self.placement.file.section_symbol(place.section), place.offset as i64));
            }
        }
        Ok((self.symbol(symbol)?, 0))
    }

    fn referent(&mut self, referent: Referent) -> Result<(SymbolId, i64), ObjectError> {
        match referent {
            Referent::Symbol(symbol) => self.reference(symbol),
            Referent::Helper(name) => Ok((self.helper(name)?, 0)),
            Referent::ThreadAddress => Ok((self.helper(self.format.thread_address_function())?, 0)),
        }
    }

    pub fn relocate_code(&mut self, compiled: &CompiledModule) -> Result<(), ObjectError> {
        // The section of the last function, if that ended in instructions.
        let mut in_code = None;
        for function in &compiled.functions {
            let place = self.place(function.symbol)?;
            if let Some([code, data]) = self.format.mapping_symbols() {
                let has_data = function.bytes.len() > function.code_length as usize;
                let marks = [(in_code != Some(place.section), code, 0), (has_data, data, function.code_length)];
                for (_, name, offset) in marks.into_iter().filter(|mark| mark.0) {
                    let (home, offset) = (Home::Section(place.section), place.offset + u64::from(offset));
                    self.placement.file.add_symbol(file::Symbol::local(name, elf::STT_NOTYPE, home, offset));
                }
                in_code = Some(place.section).filter(|_| !has_data);
            }
            for relocation in &function.relocations {
                let offset = place.offset + u64::from(relocation.offset);
                let is_plain = matches!(relocation.access, Access::Direct | Access::Call);
                let (symbol, past) = match relocation.referent {
                    Referent::Symbol(symbol) if !is_plain => (self.symbol(symbol)?, 0),
                    Referent::Symbol(symbol) if self.settle(place.section, offset, symbol, relocation) => continue,
                    referent => self.referent(referent)?,
                };
                let kind = self.format.code_relocation(relocation.kind);
                let entry = Relocation { offset, kind, symbol, addend: relocation.addend.wrapping_add(past) };
                self.placement.file.sections[place.section].relocations.push(entry);
            }
        }
        Ok(())
    }

    /// Fills a field whose referent is internal and in the same section, and says whether it did.
    fn settle(&mut self, section: SectionId, field: u64, symbol: Symbol, relocation: &CodeRelocation) -> bool {
        let is_fixed = self.module.symbol(symbol).linkage == Linkage::Internal
            && !self.module.symbol(self.module.resolve_alias(symbol)).is_resolver();
        match self.placement.places[symbol] {
            // The linker has yet to choose the section's address.
            Some(place)
                if place.section == section && is_fixed && self.instruction_set.is_distance(relocation.kind) =>
            {
                let bytes = &mut self.placement.file.sections[section].bytes[field as usize..];
                self.instruction_set.patch(
                    relocation.kind,
                    bytes,
                    field,
                    place.offset.wrapping_add_signed(relocation.addend),
                )
            }
            _ => false,
        }
    }

    pub fn relocate_data(&mut self) -> Result<(), ObjectError> {
        for (owner, data) in self.module.symbols() {
            for address in data.global().and_then(|global| global.data.as_ref()).map_or(&[][..], |it| &it.addresses) {
                self.relocate_address(owner, address)?;
            }
        }
        Ok(())
    }

    fn relocate_address(&mut self, owner: Symbol, address: &DataAddress) -> Result<(), ObjectError> {
        let place = self.place(owner)?;
        let offset = place.offset + address.offset;
        let Some(minus) = address.minus else {
            let (symbol, past) = self.reference(address.symbol)?;
            self.add_pointer(place.section, offset, symbol, address.addend.wrapping_add(past));
            return Ok(());
        };
        if minus == owner {
            let ((symbol, past), kind) =
                (self.reference(address.symbol)?, self.format.data_relocation(address.size, true));
            let addend = address.addend.wrapping_add(past).wrapping_add(address.offset as i64);
            self.placement.file.sections[place.section].relocations.push(Relocation { offset, kind, symbol, addend });
            return Ok(());
        }
        let difference = self.place(address.symbol)?.offset as i64 - self.place(minus)?.offset as i64;
        let field = &mut self.placement.file.sections[place.section].bytes[offset as usize..][..address.size.into()];
        let fits = write_difference(field, difference.wrapping_add(address.addend));
        if fits { Ok(()) } else { Err(self.error(owner, "a difference of labels does not fit its field")) }
    }

    fn add_pointer(&mut self, section: SectionId, offset: u64, symbol: SymbolId, addend: i64) {
        let kind = self.format.data_relocation(8, false);
        self.placement.file.sections[section].relocations.push(Relocation { offset, kind, symbol, addend });
    }

    /// Appends a pointer to a section, and returns where it is.
    fn append_pointer(&mut self, section: SectionId, (symbol, addend): (SymbolId, i64)) -> u64 {
        let offset = self.placement.file.sections[section].append(&[0; 8], 8);
        self.add_pointer(section, offset, symbol, addend);
        offset
    }

    fn section(&mut self, name: &str, flags: elf::SectionFlags) -> Result<SectionId, ObjectError> {
        self.section_in(None, name, flags)
    }

    fn section_in(
        &mut self,
        group: Option<&'a str>,
        name: &str,
        flags: elf::SectionFlags,
    ) -> Result<SectionId, ObjectError> {
        self.placement.section_in(group, name, flags).map_err(|message| ObjectError::new(&self.module.name, message))
    }

    pub fn add_initializers(&mut self) -> Result<(), ObjectError> {
        for (name, list) in [(".init_array", &self.module.constructors), (".fini_array", &self.module.destructors)] {
            for initializer in list {
                let name = initializer_section(name, initializer.priority);
                let group = self.module.symbol(initializer.function).group.as_deref();
                let section = self.section_in(group, &name, elf::SHF_ALLOC | elf::SHF_WRITE)?;
                let function = self.reference(initializer.function)?;
                self.append_pointer(section, function);
            }
        }
        Ok(())
    }

    pub fn add_unwind_tables(
        &mut self,
        compiled: &CompiledModule,
        assembled: &written::Assembled,
    ) -> Result<(), ObjectError> {
        if compiled.functions.is_empty() && assembled.procedures.is_empty() {
            return Ok(());
        }
        let (mut table, mut pointers) = (UnwindTable::default(), HashMap::new());
        for function in &compiled.functions {
            let handling =
                function.has_call_sites().then(|| self.add_call_sites(function, &mut pointers)).transpose()?;
            let place = self.place(function.symbol)?;
            table.add(
                self.instruction_set,
                self.address(place.section, place.offset),
                function.code_length,
                &luffer_codegen::assembly::frame_with_annexes(function, self.instruction_set.entry_rules()),
                handling,
            );
        }
        for (place, frame) in &assembled.procedures {
            table.add(self.instruction_set, self.address(place.section, place.offset), place.size as u32, frame, None);
        }
        let section = self.section(".eh_frame", elf::SHF_ALLOC)?;
        let (section, kind) = (&mut self.placement.file.sections[section], self.format.data_relocation(4, true));
        let start = section.append(table.bytes(), 8);
        let relocation =
            |(offset, (symbol, addend))| Relocation { offset: start + offset as u64, kind, symbol, addend };
        section.relocations.extend(table.distances.into_iter().map(relocation));
        Ok(())
    }

    /// Gives the pointer to the function's personality routine, and its table.
    fn add_call_sites(
        &mut self,
        function: &CompiledFunction,
        pointers: &mut HashMap<(SymbolId, i64), SymbolId>,
    ) -> Result<(SymbolId, (SymbolId, i64)), ObjectError> {
        let table = CallSiteTable::new(&function.landing_pads, function.exceptions.as_deref(), Pointers::Relative);
        let section = self.section_in(self.placement.group_of(function.symbol), ".gcc_except_table", elf::SHF_ALLOC)?;
        self.placement.file.sections[section].append(&unwind::stack_map_bytes(function.stack_map), 1);
        let start = self.placement.file.sections[section].append(&table.bytes, 1);
        for (offset, ty) in table.types {
            let (kind, ty) = (self.format.data_relocation(4, true), self.reference(ty)?);
            let relocation =
                Relocation { offset: start + offset as u64, kind, symbol: self.pointer_to(ty, pointers)?, addend: 0 };
            self.placement.file.sections[section].relocations.push(relocation);
        }
        let routine = self.referent(unwind::call_sites::personality(self.module, function))?;
        Ok((self.pointer_to(routine, pointers)?, self.address(section, start)))
    }

    /// The one pointer to something that may be in another library.
    fn pointer_to(
        &mut self,
        target: (SymbolId, i64),
        pointers: &mut HashMap<(SymbolId, i64), SymbolId>,
    ) -> Result<SymbolId, ObjectError> {
        let section = self.section(RELOCATED_CONSTANTS.0, RELOCATED_CONSTANTS.1)?;
        Ok(*pointers.entry(target).or_insert_with(|| {
            let offset = self.append_pointer(section, target);
            self.placement.file.add_symbol(file::Symbol::local(
                "DW.ref",
                elf::STT_OBJECT,
                Home::Section(section),
                offset,
            ))
        }))
    }

    fn debug_section(&mut self, id: gimli::SectionId) -> Result<SectionId, ObjectError> {
        self.section(
            id.name(),
            if id == gimli::SectionId::DebugStr { elf::SHF_MERGE | elf::SHF_STRINGS } else { NO_FLAGS },
        )
    }

    pub fn add_debugging(&mut self, compiled: &CompiledModule, options: &ObjectOptions) -> Result<(), ObjectError> {
        let is_placed = dwarf::can_relocate(self.module, self.format);
        let destination = Destination { options, is_assembly: false, is_placed: &is_placed };
        for (id, mut written) in dwarf::write(self.module, compiled, destination)? {
            let section = self.debug_section(id)?;
            for relocation in std::mem::take(&mut written.relocations) {
                match relocation.target {
                    RelocationTarget::Symbol(symbol) => self.add_debug_address(
                        section,
                        relocation.offset as u64,
                        Symbol(symbol as u32),
                        relocation.addend,
                    )?,
                    RelocationTarget::Section(_) => written.relocations.push(relocation),
                }
            }
            self.append_dwarf(section, written)?;
        }
        Ok(())
    }

    /// A function's entry is about this very code, even if the linker picks another definition of its name.
    fn add_debug_address(
        &mut self,
        section: SectionId,
        offset: u64,
        of: Symbol,
        addend: i64,
    ) -> Result<(), ObjectError> {
        let (symbol, past) = match self.module.symbol(of).global() {
            Some(_) => self.reference(of)?,
            None => self.place(of).map(|at| (self.placement.file.section_symbol(at.section), at.offset as i64))?,
        };
        let kind = match self.module.is_thread_local(of) {
            true => self.format.thread_offset_relocation().expect("debuggers are told only what can be relocated"),
            false => self.format.data_relocation(8, false),
        };
        self.placement.file.sections[section].relocations.push(Relocation {
            offset,
            kind,
            symbol,
            addend: addend + past,
        });
        Ok(())
    }

    /// A place in a section, as gimli names it.
    fn address(&mut self, section: SectionId, offset: u64) -> (SymbolId, i64) {
        (self.placement.file.section_symbol(section), offset as i64)
    }

    /// Appends what gimli wrote, where a relocation's symbol is a [`SymbolId`], to a section.
    fn append_dwarf(&mut self, section: SectionId, written: DwarfSection) -> Result<(), ObjectError> {
        let start = self.placement.file.sections[section].append(written.bytes.slice(), 1);
        for relocation in written.relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(symbol) => symbol,
                RelocationTarget::Section(other) => {
                    let other = self.debug_section(other)?;
                    self.placement.file.section_symbol(other)
                }
            };
            let kind = self.format.data_relocation(relocation.size, false);
            let entry =
                Relocation { offset: start + relocation.offset as u64, kind, symbol, addend: relocation.addend };
            self.placement.file.sections[section].relocations.push(entry);
        }
        Ok(())
    }

    /// A group's name is that of a symbol: the module's own if it has one, and otherwise one made for it.
    fn name_groups(&mut self) {
        let file = &mut self.placement.file;
        for index in 0..file.groups.len() {
            let (name, first) = (file.groups[index].name.clone(), file.groups[index].members[0]);
            let own = self.module.lookup(&name).and_then(|it| self.symbols[it]).or(self.helpers.get(&*name).copied());
            let made = || file.add_symbol(file::Symbol::local(name, elf::STT_NOTYPE, Home::Section(first), 0));
            file.groups[index].signature = Some(own.unwrap_or_else(made));
        }
    }

    pub fn finish(mut self) -> Result<Vec<u8>, ObjectError> {
        self.name_groups();
        let file = &mut self.placement.file;
        if let Some(words) = properties::note(self.module, self.format) {
            let note = file.add_section(properties::SECTION, elf::SHT_NOTE, elf::SHF_ALLOC);
            file.sections[note].append(words.map(u32::to_le_bytes).as_flattened(), properties::ALIGNMENT);
        }
        // Without this, GNU ld makes the stack executable.
        file.add_section(".note.GNU-stack", elf::SHT_PROGBITS, NO_FLAGS);
        let comment = file.add_section(".comment", elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS);
        file.sections[comment].append(concat!("\0Luffer ", env!("CARGO_PKG_VERSION"), "\0").as_bytes(), 1);
        file.write(self.format.machine()).map_err(|error| ObjectError::new(&self.module.name, error))
    }
}
