//! DWARF 5 for a compiled module: one unit, with its lines, types, globals and functions.
//!
//! The sections come out with every address as a relocation against one of the module's symbols, so objects,
//! assembly text and the JIT's records share them. This file has the unit, the types and the globals.

mod functions;
pub(crate) mod lines;
mod places;

use crate::{ObjectError, ObjectOptions};
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, Expression, LineProgram, LineString, Range, RangeList,
    RelocateWriter, RelocationTarget, Sections, UnitEntryId,
};
use gimli::{DwAt, DwTag, Encoding, Format, LittleEndian, SectionId};
use hashbrown::HashMap;
use luffer_codegen::{CompiledModule, ObjectFormat};
use luffer_ir::{DebugId, DebugItem, DebugKind, FileId, HandleMap, Linkage, Module, Symbol};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 5, address_size: 8 };

/// A section that gimli writes.
#[derive(Clone)]
pub(crate) struct DwarfSection {
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<gimli::write::Relocation>,
}

impl Default for DwarfSection {
    fn default() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for DwarfSection {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

/// What the sections are for.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub options: &'a ObjectOptions,
    /// An assembler will lay the code out again, so no distance is known. It also makes the table of lines, in which
    /// the module's own name is file 0 and other paths follow in their order.
    pub is_assembly: bool,
    /// Whether a definition has an address.
    pub is_placed: &'a dyn Fn(Symbol) -> bool,
}

/// Whether an object's debugging information can hold a definition's address.
pub(crate) fn can_relocate<'a>(module: &'a Module, format: &dyn ObjectFormat) -> impl Fn(Symbol) -> bool + use<'a> {
    let has_thread_offsets = format.thread_offset_relocation().is_some();
    move |symbol| has_thread_offsets || !module.is_thread_local(symbol)
}

/// Whether there is anything to tell a debugger.
pub(crate) fn is_wanted(module: &Module, compiled: &CompiledModule) -> bool {
    !module.debug_items().is_empty() || compiled.functions.iter().any(|function| !function.lines.is_empty())
}

/// A path as debuggers are told it.
pub(crate) fn mapped_path(path: &str, options: &ObjectOptions) -> String {
    let mut maps = options.debug_prefix_map.iter().rev();
    let mapped = maps.find_map(|(old, new)| Some(format!("{new}{}", path.strip_prefix(old)?)));
    mapped.as_deref().unwrap_or(path).replace('\0', "")
}

/// The directory that relative paths start from.
pub(crate) fn directory(options: &ObjectOptions) -> String {
    mapped_path(&std::env::current_dir().unwrap_or(".".into()).to_string_lossy(), options)
}

/// The sections that are not empty. A relocation's symbol is the index of one of the module's; for a thread-local it
/// wants the offset in its module's block.
pub(crate) fn write(
    module: &Module,
    compiled: &CompiledModule,
    destination: Destination<'_>,
) -> Result<Vec<(SectionId, DwarfSection)>, ObjectError> {
    if !is_wanted(module, compiled) {
        return Ok(Vec::new());
    }
    let mut writer = Writer::new(module, destination);
    module.debug_items().keys().for_each(|id| writer.add_item(id));
    writer.add_globals();
    let mut ranges = Vec::new();
    for function in compiled.functions.iter().filter(|function| (destination.is_placed)(function.symbol)) {
        if function.code_length > 0 {
            writer.add_lines(function);
            writer.add_function(function);
            ranges.push(writer.range(function.symbol, 0..function.code_length));
        }
    }
    if !ranges.is_empty() {
        let list = AttributeValue::RangeListRef(writer.dwarf.unit.ranges.add(RangeList(ranges)));
        writer.set(writer.root(), gimli::DW_AT_ranges, list);
    }
    writer.finish().map_err(|error| ObjectError::new(&module.name, error))
}

fn address(symbol: Symbol, offset: u32) -> Address {
    Address::Symbol { symbol: symbol.index(), addend: offset.into() }
}

/// What is known of one of the module's items.
#[derive(Clone, Copy, Default)]
struct Known {
    /// For a type, its entry and its size in bytes.
    entry: Option<UnitEntryId>,
    bytes: u64,
    /// The function that it is, or is in.
    function: Option<DebugId>,
    /// The global that holds a variable.
    global: Option<Symbol>,
}

struct Writer<'a> {
    module: &'a Module,
    destination: Destination<'a>,
    dwarf: DwarfUnit,
    files: HandleMap<FileId, gimli::write::FileId>,
    known: HandleMap<DebugId, Known>,
    /// The entry that the inlined copies of a function share.
    origins: HashMap<(Symbol, Option<DebugId>), UnitEntryId>,
    /// Linking may leave internal globals that share a name. Only the functions of its own file see such a one.
    private_globals: HashMap<FileId, Vec<DebugId>>,
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, destination: Destination<'a>) -> Self {
        let (name, directory) = (mapped_path(&module.name, destination.options), directory(destination.options));
        let string = |text: &str| LineString::String(text.into());
        // gcc's symboliser puts a file's directory before its name even if that is absolute. An assembler splits paths itself.
        let split = |path: &str| match path.rsplit_once('/') {
            Some((folder, file)) if folder.starts_with('/') && !destination.is_assembly => {
                (Some(string(folder)), string(file))
            }
            _ => (None, string(path)),
        };
        let (folder, file) = split(&name);
        let mut lines = LineProgram::new(ENCODING, Default::default(), string(&directory), folder, file, None);
        let paths = module.files().values().iter().map(|path| split(&mapped_path(path, destination.options)));
        let add = |(folder, file): (Option<LineString>, LineString)| {
            let folder = folder.map(|folder| lines.add_directory(folder));
            lines.add_file(file, folder.unwrap_or(lines.default_directory()), None)
        };
        let files = paths.map(add).collect();
        let (mut dwarf, (known, origins, private_globals)) = (DwarfUnit::new(ENCODING), Default::default());
        dwarf.unit.line_program = lines;
        let mut writer = Self { module, destination, dwarf, files, known, origins, private_globals };
        let (root, language) = (writer.root(), module.debug_language.map_or(gimli::DW_LANG_C11, gimli::DwLang));
        writer.set_string(root, gimli::DW_AT_producer, concat!("Luffer ", env!("CARGO_PKG_VERSION")));
        writer.set(root, gimli::DW_AT_language, AttributeValue::Language(language));
        writer.set_string(root, gimli::DW_AT_name, &name);
        writer.set_string(root, gimli::DW_AT_comp_dir, &directory);
        writer.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        writer
    }

    fn finish(mut self) -> gimli::write::Result<Vec<(SectionId, DwarfSection)>> {
        let (mut sections, mut written) = (Sections::new(DwarfSection::default()), Vec::new());
        self.dwarf.write(&mut sections)?;
        sections.for_each_mut(|id, section| {
            self.mark_thread_locals(section);
            written.extend(Some((id, std::mem::take(section))).filter(|(_, it)| !it.bytes.slice().is_empty()));
            gimli::write::Result::Ok(())
        })?;
        Ok(written)
    }

    /// gimli relocates only addresses, but a debugger must not add the load address to a thread-local's offset.
    fn mark_thread_locals(&self, section: &mut DwarfSection) {
        for relocation in &section.relocations {
            if let RelocationTarget::Symbol(symbol) = relocation.target
                && self.module.is_thread_local(Symbol(symbol as u32))
            {
                gimli::write::Writer::write_u8_at(&mut section.bytes, relocation.offset - 1, gimli::DW_OP_const8u.0)
                    .expect("an operation comes before its operand");
            }
        }
    }

    fn root(&self) -> UnitEntryId {
        self.dwarf.unit.root()
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    fn set_string(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let value = match self.destination.is_assembly {
            true => AttributeValue::String(text.into()),
            false => AttributeValue::StringRef(self.dwarf.strings.add(text)),
        };
        self.set(entry, name, value);
    }

    fn set_file(&mut self, entry: UnitEntryId, name: DwAt, file: FileId) {
        self.set(entry, name, AttributeValue::FileIndex(Some(self.files[file])));
    }

    fn set_type(&mut self, entry: UnitEntryId, ty: Option<DebugId>) {
        if let Some(ty) = ty.and_then(|ty| self.known[ty].entry) {
            self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(ty));
        }
    }

    fn range(&self, function: Symbol, code: std::ops::Range<u32>) -> Range {
        let begin = address(function, code.start);
        match self.destination.is_assembly {
            true => Range::StartEnd { begin, end: address(function, code.end) },
            false => Range::StartLength { begin, length: code.len() as u64 },
        }
    }

    /// An entry with an item's name, type and place in the source.
    fn declare(&mut self, parent: UnitEntryId, item: &DebugItem) -> UnitEntryId {
        let entry = self.dwarf.unit.add(parent, tag(item.kind));
        if !item.name.is_empty() {
            self.set_string(entry, gimli::DW_AT_name, &item.name);
        }
        if let Some((file, line)) = item.source {
            self.set_file(entry, gimli::DW_AT_decl_file, file);
            self.set_number(entry, gimli::DW_AT_decl_line, line);
        }
        self.set_type(entry, item.ty);
        if matches!(item.kind, DebugKind::Function | DebugKind::Signature) {
            self.set(entry, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
        }
        entry
    }

    /// Takes the next item, and writes it if it is a type or a part of one.
    fn add_item(&mut self, id: DebugId) {
        let item = &self.module.debug_items()[id];
        let parent = item.parent.map(|parent| self.known[parent]).unwrap_or_default();
        let mut known = Known { function: parent.function, ..Known::default() };
        if item.kind == DebugKind::Function {
            known.function = Some(id);
        } else if item.kind.is_type() || parent.entry.is_some() {
            let entry = self.declare(parent.entry.unwrap_or(self.root()), item);
            (known.entry, known.bytes) = (Some(entry), self.complete_type(entry, item));
        }
        self.known.push(known);
    }

    /// Adds what is particular to an item's kind, and gives its size in bytes.
    fn complete_type(&mut self, entry: UnitEntryId, item: &DebugItem) -> u64 {
        use DebugKind::*;
        let inner = item.ty.map_or(0, |ty| self.known[ty].bytes);
        match (item.kind, item.size) {
            (Array | Vector, count) => {
                let bounds = self.dwarf.unit.add(entry, gimli::DW_TAG_subrange_type);
                count.inspect(|&count| self.set_number(bounds, gimli::DW_AT_count, count));
                if item.kind == Vector {
                    self.set(entry, gimli::DW_AT_GNU_vector, AttributeValue::FlagPresent);
                }
                return inner.saturating_mul(count.unwrap_or(0));
            }
            (Pointer, _) => {
                self.set_number(entry, gimli::DW_AT_byte_size, ENCODING.address_size);
                return ENCODING.address_size.into();
            }
            (Member, Some(bits)) => {
                self.set_number(entry, gimli::DW_AT_bit_size, bits);
                self.set_number(entry, gimli::DW_AT_data_bit_offset, item.value as u64);
            }
            (Member, None) => self.set_number(entry, gimli::DW_AT_data_member_location, item.value as u64 / 8),
            (Enumerator, _) => self.set(entry, gimli::DW_AT_const_value, AttributeValue::Sdata(item.value)),
            (Struct | Union | Enum, None) => self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent),
            (Bool | Signed | Unsigned | Float | Complex | Struct | Union | Enum, Some(bytes)) => {
                self.set_number(entry, gimli::DW_AT_byte_size, bytes);
                if let Some(encoding) = encoding(item.kind, bytes) {
                    self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding));
                }
                return bytes;
            }
            _ => {}
        }
        inner
    }

    /// Notes where each global is, and writes those that belong to no function.
    fn add_globals(&mut self) {
        let (module, mut outer, mut claims) = (self.module, Vec::new(), HashMap::<&str, u32>::new());
        for (symbol, data) in module.symbols().filter(|(_, data)| data.global().is_some() && data.is_defined()) {
            let Some(id) = data.debug else { continue };
            let item = &module.debug_items()[id];
            self.known[id].global = (self.destination.is_placed)(symbol).then_some(symbol);
            if item.parent.is_none() {
                *claims.entry(&item.name).or_default() += 1;
                outer.push((id, item, data.linkage == Linkage::Internal));
            }
        }
        for (id, item, is_internal) in outer {
            match item.source.filter(|_| is_internal && claims[&*item.name] > 1) {
                Some((file, _)) => self.private_globals.entry(file).or_default().push(id),
                None => {
                    let entry = self.add_variable(self.root(), id);
                    self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(!is_internal));
                }
            }
        }
    }

    /// A variable or parameter, with its location if it is in a global.
    fn add_variable(&mut self, parent: UnitEntryId, id: DebugId) -> UnitEntryId {
        let entry = self.declare(parent, &self.module.debug_items()[id]);
        if let Some(symbol) = self.known[id].global {
            let mut location = Expression::new();
            location.op_addr(address(symbol, 0));
            if self.module.is_thread_local(symbol) {
                location.op(gimli::DW_OP_form_tls_address);
            }
            self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
        }
        entry
    }
}

fn encoding(kind: DebugKind, bytes: u64) -> Option<gimli::DwAte> {
    Some(match (kind, bytes) {
        (DebugKind::Bool, _) => gimli::DW_ATE_boolean,
        (DebugKind::Signed, 1) => gimli::DW_ATE_signed_char,
        (DebugKind::Signed, _) => gimli::DW_ATE_signed,
        (DebugKind::Unsigned, 1) => gimli::DW_ATE_unsigned_char,
        (DebugKind::Unsigned, _) => gimli::DW_ATE_unsigned,
        (DebugKind::Float, _) => gimli::DW_ATE_float,
        (DebugKind::Complex, _) => gimli::DW_ATE_complex_float,
        _ => return None,
    })
}

fn tag(kind: DebugKind) -> DwTag {
    use DebugKind::*;
    match kind {
        Bool | Signed | Unsigned | Float | Complex => gimli::DW_TAG_base_type,
        Pointer => gimli::DW_TAG_pointer_type,
        Array | Vector => gimli::DW_TAG_array_type,
        Struct => gimli::DW_TAG_structure_type,
        Union => gimli::DW_TAG_union_type,
        Enum => gimli::DW_TAG_enumeration_type,
        Typedef => gimli::DW_TAG_typedef,
        Const => gimli::DW_TAG_const_type,
        Volatile => gimli::DW_TAG_volatile_type,
        Signature => gimli::DW_TAG_subroutine_type,
        Member => gimli::DW_TAG_member,
        Enumerator => gimli::DW_TAG_enumerator,
        Function => gimli::DW_TAG_subprogram,
        Scope => gimli::DW_TAG_lexical_block,
        Parameter => gimli::DW_TAG_formal_parameter,
        Variadic => gimli::DW_TAG_unspecified_parameters,
        Variable => gimli::DW_TAG_variable,
    }
}
