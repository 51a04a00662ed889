//! Writes a compiled module as text for GNU as and clang.
//!
//! Definitions go in the sections that the object would have. Every distance is left to the assembler, in code, jump
//! tables and call-site tables alike, so the text can be edited. Frames become `.cfi` directives, and source
//! locations `.loc`.

mod code;
mod debug;
mod names;
mod written;

use crate::elf::NO_FLAGS;
use crate::placement::{self, Placement, RELOCATED_CONSTANTS, is_common};
use crate::{ObjectError, ObjectOptions, properties};
use luffer_codegen::{CompiledModule, Target};
use luffer_ir::{Data, FileId, HandleMap, Linkage, Module, Symbol, SymbolKind, Visibility};
use names::{Spellings, quoted};
use object::elf;

/// Appends a formatted line to a [`Writer`].
macro_rules! put {
    ($writer:expr, $($arguments:tt)*) => {{
        let line = format!($($arguments)*);
        $writer.text.extend([line.as_str(), "\n"]);
    }};
}
use put;

/// How many bytes of data go on a line.
const BYTES_PER_LINE: usize = 64;

struct Writer<'a> {
    module: &'a Module,
    placement: Placement<'a>,
    names: Spellings<'a>,
    /// The aliases of each definition.
    aliases: HandleMap<Symbol, Vec<Symbol>>,
    /// The label symbols of each function.
    labels: HandleMap<Symbol, Vec<Symbol>>,
    /// The offsets in each function that debugging information refers to.
    debug_offsets: HandleMap<Symbol, Vec<u32>>,
    /// What `.file` and `.loc` call each source file.
    file_numbers: HandleMap<FileId, usize>,
    text: String,
    /// The directive that chose the current section.
    section: String,
    /// What call-site tables reach through a pointer, with the number in each pointer's label.
    pointers: hashbrown::HashMap<String, usize>,
    /// The labels that inline assembly has defined so far.
    written_labels: hashbrown::HashSet<String>,
}

/// Assembly text that assembles to an object which behaves as that of [`write_object`](crate::write_object).
pub fn write_assembly(
    module: &Module,
    compiled: &CompiledModule,
    target: &dyn Target,
    options: &ObjectOptions,
) -> Result<String, ObjectError> {
    let unlisted = || ObjectError::new(&module.name, format!("{} has no assembly text", target.info().name));
    let disassemble = target.disassembler().ok_or_else(unlisted)?;
    let placement = placement::place(module, compiled, target, options)?;
    let names = Spellings::new(module, compiled, &placement.file, target.object_format())?;
    let [mut aliases, mut labels] = [(); 2].map(|()| HandleMap::filled(module.symbol_count(), Vec::new()));
    for (symbol, data) in module.symbols() {
        match data.kind {
            SymbolKind::Alias(_) => aliases[module.resolve_alias(symbol)].push(symbol),
            SymbolKind::Label(function) => labels[function].push(symbol),
            _ => {}
        }
    }
    let (file_numbers, text, section, pointers, written_labels) = Default::default();
    let debug_offsets = HandleMap::filled(module.symbol_count(), Vec::new());
    let mut writer = Writer {
        module,
        placement,
        names,
        aliases,
        labels,
        debug_offsets,
        file_numbers,
        text,
        section,
        pointers,
        written_labels,
    };
    put!(writer, "\t.file {}", quoted(module.name.replace('\0', "").as_bytes()));
    writer.outside_functions(&module.assembly);
    let debugging = writer.start_debugging(compiled, options)?;
    for function in &compiled.functions {
        writer.function(function, disassemble, target.instruction_set().padding());
    }
    for annex in compiled.functions.iter().flat_map(|function| &function.annexes) {
        writer.outside_functions(&annex.outside);
    }
    for (symbol, data) in module.symbols() {
        match data.global().and_then(|global| Some((module.types.size(global.ty), global.data.as_ref()?))) {
            Some((size, _)) if is_common(data) => writer.common(symbol, size)?,
            Some((size, contents)) => writer.global(symbol, size, contents),
            None => {}
        }
    }
    writer.initializers();
    debugging.iter().for_each(|(id, section)| writer.debug_section(*id, section));
    Ok(writer.finish())
}

impl Writer<'_> {
    fn enter(&mut self, name: &str, kind: elf::SectionType, flags: elf::SectionFlags) {
        self.enter_in(None, name, kind, flags);
    }

    fn enter_in(&mut self, group: Option<&str>, name: &str, kind: elf::SectionType, flags: elf::SectionFlags) {
        let flags = flags | group.map_or(NO_FLAGS, |_| elf::SHF_GROUP);
        let letters = [
            (elf::SHF_ALLOC, 'a'),
            (elf::SHF_WRITE, 'w'),
            (elf::SHF_EXECINSTR, 'x'),
            (elf::SHF_MERGE, 'M'),
            (elf::SHF_STRINGS, 'S'),
            (elf::SHF_TLS, 'T'),
            (elf::SHF_GROUP, 'G'),
            (elf::SHF_GNU_RETAIN, 'R'),
        ];
        let letters: String =
            letters.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, letter)| letter).collect();
        let kind = match kind {
            elf::SHT_NOBITS => "nobits",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            elf::SHT_PREINIT_ARRAY => "preinit_array",
            elf::SHT_NOTE => "note",
            _ => "progbits",
        };
        let entry_size = if flags.contains(elf::SHF_MERGE) { ", 1" } else { "" };
        let group = group.map(|group| format!(", {}, comdat", names::spelled(group))).unwrap_or_default();
        let directive = format!("\t.section {}, \"{letters}\", @{kind}{entry_size}{group}", names::spelled(name));
        self.text.push('\n');
        if directive != self.section {
            put!(self, "{directive}");
            self.section = directive;
        }
    }

    /// A definition and then its aliases.
    fn names_of(&self, symbol: Symbol) -> Vec<Symbol> {
        std::iter::once(symbol).chain(self.aliases[symbol].iter().copied()).collect()
    }

    /// Starts a definition of the ELF type `kind`, under all its names.
    fn define(&mut self, symbol: Symbol, kind: &str, alignment: u32) {
        if let Some(place) = self.placement.places[symbol] {
            let section = &self.placement.file.sections[place.section];
            self.enter_in(self.placement.group_of(symbol), &section.name.clone(), section.kind, section.flags);
        }
        if alignment > 1 {
            put!(self, "\t.p2align {}", alignment.ilog2());
        }
        for each in self.names_of(symbol) {
            let name = self.names.declared(each);
            self.bind(each);
            put!(self, "\t.type {name}, @{kind}\n{name}:");
        }
    }

    fn set_size(&mut self, symbol: Symbol, size: &str) {
        for each in self.names_of(symbol) {
            put!(self, "\t.size {}, {size}", self.names.declared(each));
        }
    }

    /// States a symbol's binding and visibility.
    fn bind(&mut self, symbol: Symbol) {
        let (data, name) = (self.module.symbol(symbol), self.names.declared(symbol));
        if data.linkage == Linkage::Internal {
            return;
        }
        put!(self, "\t.{} {name}", if data.is_replaceable() && !is_common(data) { "weak" } else { "globl" });
        match data.visibility {
            Visibility::Default => {}
            Visibility::Hidden => put!(self, "\t.hidden {name}"),
            Visibility::Protected => put!(self, "\t.protected {name}"),
        }
    }

    fn common(&mut self, symbol: Symbol, size: u64) -> Result<(), ObjectError> {
        if let Some(&alias) = self.aliases[symbol].first() {
            return Err(ObjectError::new(self.module.symbol(alias).name(), "it is an alias of a common global"));
        }
        self.bind(symbol);
        put!(self, "\t.comm {}, {size}, {}", self.names.declared(symbol), self.module.alignment(symbol));
        Ok(())
    }

    fn global(&mut self, symbol: Symbol, size: u64, contents: &Data) {
        self.define(symbol, "object", self.module.alignment(symbol));
        let mut written = 0;
        for address in &contents.addresses {
            self.bytes_of(&contents.bytes, written, address.offset);
            let (minus, addend) = match address.minus {
                None => (String::new(), address.addend),
                Some(minus) if minus == symbol => ("-.".into(), address.addend.wrapping_add(address.offset as i64)),
                Some(minus) => (format!("-{}", self.names.used(minus)), address.addend),
            };
            let addend = if addend == 0 { String::new() } else { format!("{addend:+}") };
            let directive = ["byte", "short", "long", "quad"][address.size.ilog2() as usize];
            put!(self, "\t.{directive} {}{minus}{addend}", self.names.used(address.symbol));
            written = address.offset + u64::from(address.size);
        }
        self.bytes_of(&contents.bytes, written, size);
        self.set_size(symbol, &size.to_string());
    }

    /// Writes the part from `start` to `end` of `bytes`, which go on as zeros.
    fn bytes_of(&mut self, bytes: &[u8], start: u64, end: u64) {
        let given = &bytes[bytes.len().min(start as usize)..bytes.len().min(end as usize)];
        let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        let is_text = given.iter().all(|&byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        for line in given.chunks(if is_text { BYTES_PER_LINE } else { BYTES_PER_LINE / 4 }) {
            if is_text {
                put!(self, "\t.ascii {}", quoted(line));
            } else {
                put!(self, "\t.byte {}", line.iter().map(u8::to_string).collect::<Vec<_>>().join(", "));
            }
        }
        let zeros = end - start - given.len() as u64;
        if zeros > 0 {
            put!(self, "\t.zero {zeros}");
        }
    }

    fn initializers(&mut self) {
        let Module { constructors, destructors, .. } = self.module;
        for (array, kind, list) in
            [(".init_array", elf::SHT_INIT_ARRAY, constructors), (".fini_array", elf::SHT_FINI_ARRAY, destructors)]
        {
            for initializer in list {
                self.enter_in(
                    self.module.symbol(initializer.function).group.as_deref(),
                    &placement::initializer_section(array, initializer.priority),
                    kind,
                    elf::SHF_ALLOC | elf::SHF_WRITE,
                );
                put!(self, "\t.p2align 3\n\t.quad {}", self.names.used(initializer.function));
            }
        }
    }

    /// The label of the one pointer to `target`.
    fn pointer_to(&mut self, target: String) -> String {
        let next = self.pointers.len();
        format!("{}pointer{}", self.names.prefix, self.pointers.entry(target).or_insert(next))
    }

    fn finish(mut self) -> String {
        let mut pointers: Vec<_> = self.pointers.drain().map(|(target, number)| (number, target)).collect();
        pointers.sort();
        for (number, target) in pointers {
            self.enter(RELOCATED_CONSTANTS.0, elf::SHT_PROGBITS, RELOCATED_CONSTANTS.1);
            put!(self, "\t.p2align 3\n{}pointer{number}:\n\t.quad {target}", self.names.prefix);
        }
        // As in the object, a declaration is mentioned only if something refers to it.
        let mut stand_ins = String::new();
        for (symbol, data) in self.module.symbols() {
            stand_ins.extend(self.names.stand_in_directive(symbol));
            let is_ordinary = !data.is_replaceable() && data.visibility == Visibility::Default;
            if self.names.is_used(symbol) && !data.is_defined() && (!is_ordinary || self.names.has_stand_in(symbol)) {
                self.bind(symbol);
            }
        }
        if let Some(words) = properties::note(self.module, self.names.format) {
            self.enter(properties::SECTION, elf::SHT_NOTE, elf::SHF_ALLOC);
            let words = words.map(|word| format!("{word:#x}")).join(", ");
            put!(self, "\t.p2align {}\n\t.long {words}", properties::ALIGNMENT.ilog2());
        }
        // Without this, GNU ld makes the stack executable.
        self.enter(".note.GNU-stack", elf::SHT_PROGBITS, NO_FLAGS);
        put!(self, "\t.ident \"Luffer {}\"", env!("CARGO_PKG_VERSION"));
        stand_ins + &self.text
    }
}
