//! Adds what people have written in assembly to an object: its sections, symbols and fields, and symbols' versions.
//!
//! A name means a label of the same statement, or else what the text outside functions defines, or a symbol of the
//! module, or the one label of any statement that has it. Any other is left to the linker.

use super::Linker;
use crate::ObjectError;
use crate::elf::{self as file, Home, Relocation, SectionId, SymbolId};
use crate::placement::{Place, section_kind};
use hashbrown::{HashMap, HashSet};
use luffer_codegen::assembly::{
    Address, Definition, Field, Named, Program, Section, Shape, Value, Version, require_module_assembly, value_of,
};
use luffer_codegen::{Access, CompiledModule, FrameRecord, Target};
use luffer_ir::{Linkage, Module, Symbol, Visibility};
use object::elf;
use std::cell::Cell;

/// How many names one may go through to reach its value.
const MAX_LOOKUPS: u32 = 256;
const UNDEFINED: Home = Home::Special(elf::SHN_UNDEF);

type Outcome<T = ()> = Result<T, String>;
type Labels<'p> = HashMap<&'p str, Option<(SectionId, u64)>>;

/// What is left for later steps.
#[derive(Default)]
pub(crate) struct Assembled {
    /// The code that `.cfi` directives describe.
    pub procedures: Vec<(Place, Vec<FrameRecord>)>,
    versions: Vec<Version>,
}

/// What names mean.
struct Scope<'p> {
    module: &'p Module,
    named: HashMap<&'p str, &'p Named>,
    /// Where each piece of the program starts.
    pieces: Vec<(SectionId, u64)>,
    /// The labels in functions. One that several statements have has no place.
    labels: Labels<'p>,
    places: Vec<Option<Place>>,
}

impl<'p> Scope<'p> {
    fn meaning(&self, name: &'p str, own: &Labels<'p>, lookups: &Cell<u32>) -> Option<Value<'p>> {
        lookups.set(lookups.get().checked_sub(1)?);
        let (named, symbol) = (self.named.get(name), self.module.lookup(name));
        let data = symbol.map(|symbol| self.module.symbol(symbol)).filter(|data| data.is_defined());
        let linkage = named.and_then(|it| it.linkage).or(data.map(|it| it.linkage)).unwrap_or(Linkage::Internal);
        let place = match named.and_then(|it| it.definition.as_ref()) {
            _ if let Some(&place) = own.get(name) => return Some(Value::address(name, place, true)),
            Some(&Definition::Label(piece, offset)) => Some((self.pieces[piece].0, self.pieces[piece].1 + offset)),
            Some(Definition::Equal(text)) => {
                let value = value_of(text, &|name| self.meaning(name, &Labels::new(), lookups))?;
                let place = value.plus.and_then(|it| it.place).filter(|_| value.minus.is_none());
                let Some((section, offset)) = place else { return Some(value) };
                Some((section, offset.wrapping_add_signed(value.number)))
            }
            Some(Definition::Common(..)) => None,
            None if data.is_some() => symbol.and_then(|it| self.places[it.index()]).map(|it| (it.section, it.offset)),
            None => self.labels.get(name).copied().flatten(),
        };
        Some(Value::address(name, place, linkage == Linkage::Internal && place.is_some()))
    }

    fn value(&self, text: &'p str, own: &Labels<'p>) -> Outcome<Value<'p>> {
        let lookups = Cell::new(MAX_LOOKUPS);
        let value = value_of(text, &|name| self.meaning(name, own, &lookups));
        value.ok_or_else(|| format!("`{text}` has no value that a linker could compute"))
    }
}

impl Linker<'_> {
    fn assembly_error(&self, cause: String) -> ObjectError {
        ObjectError::new(&self.module.name, format!("in assembly: {cause}"))
    }

    /// Must come before any reference is resolved, since assembly may define what the module only declares.
    pub fn add_assembly(&mut self, compiled: &CompiledModule, target: &dyn Target) -> Result<Assembled, ObjectError> {
        let annexes = || compiled.functions.iter().flat_map(|function| &function.annexes);
        let is_wanted = |name: &str| self.module.lookup(name).is_some_and(|it| !self.module.symbol(it).is_defined());
        let stays_inside = |annex: &luffer_codegen::assembly::Annex| {
            annex.outside.is_empty() && annex.fields.is_empty() && !annex.labels.iter().any(|it| is_wanted(&it.0))
        };
        if self.module.assembly.is_empty() && annexes().all(stays_inside) {
            return Ok(Assembled::default());
        }
        let assembled = require_module_assembly().and_then(|()| {
            let text = [&self.module.assembly, "\n.text\n"].into_iter().chain(annexes().map(|it| it.outside.as_str()));
            self.add_program(target.assemble(&text.collect::<String>())?, compiled, target.instruction_set().padding())
        });
        assembled.map_err(|cause| self.assembly_error(cause))
    }

    fn add_program(&mut self, mut program: Program, compiled: &CompiledModule, padding: u8) -> Outcome<Assembled> {
        let mut order: Vec<usize> = (0..program.sections.len()).collect();
        order.sort_by_key(|&index| program.sections[index].header.piece);
        let (mut pieces, mut procedures) = (vec![(0, 0); order.len()], Vec::new());
        for index in order {
            let (section, start) = self.add_piece(&program.sections[index], padding);
            pieces[index] = (section, start);
            procedures.extend(program.sections[index].procedures.drain(..).map(|it| {
                (Place { section, offset: start + u64::from(it.code.start), size: it.code.len() as u64 }, it.frame)
            }));
        }
        let (mut labels, mut statements) = (Labels::new(), Vec::new());
        for function in &compiled.functions {
            let Place { section, offset, .. } = self.placement.places[function.symbol].expect("it has been placed");
            for annex in &function.annexes {
                let own =
                    annex.labels.iter().map(|(name, at)| (name.as_str(), Some((section, offset + u64::from(*at)))));
                own.clone()
                    .for_each(|(name, place)| _ = labels.entry(name).and_modify(|it| *it = None).or_insert(place));
                statements.push((annex, own.collect::<Labels<'_>>(), (section, offset)));
            }
        }
        let named = program.symbols.iter().map(|named| (named.name.as_str(), named)).collect();
        let scope =
            Scope { module: self.module, named, pieces, labels, places: self.placement.places.values().to_vec() };
        for (name, _) in statements.iter().flat_map(|(annex, ..)| &annex.labels) {
            self.add_statement_label(name, &scope)?;
        }
        program.symbols.iter().try_for_each(|named| self.add_named(named, &scope))?;
        for (section, &start) in program.sections.iter().zip(&scope.pieces) {
            section.fields.iter().try_for_each(|field| self.add_field(field, start, &scope, &Labels::new()))?;
        }
        for (annex, own, start) in &statements {
            annex.fields.iter().try_for_each(|field| self.add_field(field, *start, &scope, own))?;
        }
        Ok(Assembled { procedures, versions: std::mem::take(&mut program.versions) })
    }

    /// Appends a piece to its section, and gives where it starts.
    fn add_piece(&mut self, piece: &Section, padding: u8) -> (SectionId, u64) {
        let header = &piece.header;
        let letters = [
            ('a', elf::SHF_ALLOC),
            ('w', elf::SHF_WRITE),
            ('x', elf::SHF_EXECINSTR),
            ('T', elf::SHF_TLS),
            ('R', elf::SHF_GNU_RETAIN),
            ('e', elf::SHF_EXCLUDE),
        ];
        let flags =
            letters.iter().filter(|row| header.flags.contains(row.0)).fold(file::NO_FLAGS, |all, row| all | row.1);
        let kind = match header.kind.as_str() {
            "" => section_kind(&header.name),
            "progbits" | "unwind" => elf::SHT_PROGBITS,
            "nobits" => elf::SHT_NOBITS,
            other => section_kind(&format!(".{other}")),
        };
        let id = self.placement.section_for_assembly(header.group.as_deref(), &header.name, kind, flags);
        let section = &mut self.placement.file.sections[id];
        let (start, is_code) = (section.size().next_multiple_of(piece.alignment.into()), header.flags.contains('x'));
        section.alignment = section.alignment.max(piece.alignment.into());
        if kind == elf::SHT_NOBITS {
            section.zeros = start + piece.zeros;
        } else {
            section.bytes.resize(start as usize, if is_code { padding } else { 0 });
            section.bytes.extend_from_slice(&piece.bytes);
        }
        if let Some([code, _]) = self.format.mapping_symbols().filter(|_| is_code && !piece.bytes.is_empty()) {
            self.placement.file.add_symbol(file::Symbol::local(code, elf::STT_NOTYPE, Home::Section(id), start));
        }
        (id, start)
    }

    /// The ELF symbol with this name, which is undefined if it is new.
    fn symbol_named(&mut self, name: &str) -> Outcome<SymbolId> {
        if let Some(symbol) = self.module.lookup(name) {
            return self.symbol(symbol).map_err(|error| error.message);
        }
        let (file, undefined) = (&mut self.placement.file, file::Symbol::undefined(""));
        let made = || file.add_symbol(file::Symbol { name: name.to_owned().into(), ..undefined });
        Ok(*self.helpers.entry_ref(name).or_insert_with(made))
    }

    /// Defines a symbol, which is local unless it has been said to be weak.
    fn define(&mut self, name: &str, home: Home, value: u64) -> Outcome<SymbolId> {
        let id = self.symbol_named(name)?;
        let symbol = &mut self.placement.file.symbols[id];
        if symbol.home != UNDEFINED {
            return Err(format!("`{name}` is defined twice"));
        }
        (symbol.home, symbol.value) = (home, value);
        symbol.binding = if symbol.binding == elf::STB_WEAK { elf::STB_WEAK } else { elf::STB_LOCAL };
        if matches!(home, Home::Section(it) if self.placement.file.sections[it].flags.contains(elf::SHF_TLS)) {
            symbol.kind = elf::STT_TLS;
        }
        Ok(id)
    }

    /// A label in a function is a symbol if something outside its statement asks for one.
    fn add_statement_label(&mut self, name: &str, scope: &Scope<'_>) -> Outcome {
        let is_declared = self.module.lookup(name).is_some_and(|it| !self.module.symbol(it).is_defined());
        match scope.labels[name] {
            _ if !is_declared && !scope.named.contains_key(name) => Ok(()),
            Some((section, offset)) => self.define(name, Home::Section(section), offset).map(drop),
            None => Err(several_copies(name)),
        }
    }

    fn add_named<'p>(&mut self, named: &'p Named, scope: &Scope<'p>) -> Outcome {
        let name = named.name.as_str();
        let is_anonymous = name.starts_with(".L") && named.linkage.is_none() && self.module.lookup(name).is_none();
        let value = || scope.meaning(name, &Labels::new(), &Cell::new(MAX_LOOKUPS));
        let id = match (&named.definition, value()) {
            _ if is_anonymous => return Ok(()),
            (None, _) => self.symbol_named(name)?,
            (&Some(Definition::Common(size, alignment)), _) => {
                let id = self.define(name, Home::Special(elf::SHN_COMMON), alignment.into())?;
                let symbol = &mut self.placement.file.symbols[id];
                (symbol.binding, symbol.kind, symbol.size) = (elf::STB_GLOBAL, elf::STT_OBJECT, size);
                id
            }
            (_, Some(Value { plus: Some(Address { place: Some((section, offset)), .. }), minus: None, .. })) => {
                self.define(name, Home::Section(section), offset)?
            }
            (_, Some(Value { plus: None, minus: None, number })) => {
                self.define(name, Home::Special(elf::SHN_ABS), number as u64)?
            }
            // Another name for what is defined elsewhere.
            (_, Some(Value { plus: Some(other), minus: None, number: 0 })) if named.linkage.is_none() => {
                let other = self.symbol_named(other.name)?;
                self.module.lookup(name).inspect(|&declared| self.symbols[declared] = Some(other));
                return Ok(());
            }
            _ => return Err(format!("`{name}` is set to what no symbol can be")),
        };
        self.describe(id, named, scope)
    }

    fn describe<'p>(&mut self, id: SymbolId, named: &'p Named, scope: &Scope<'p>) -> Outcome {
        // An alias has the type and size of what it names.
        if let Some(Definition::Equal(other)) = &named.definition
            && let Some(original) = self.existing_symbol(other).map(|it| self.placement.file.symbols[it].clone())
        {
            let symbol = &mut self.placement.file.symbols[id];
            (symbol.kind, symbol.size) = (original.kind, original.size);
        }
        let symbol = &mut self.placement.file.symbols[id];
        symbol.binding = match named.linkage {
            Some(Linkage::Weak) => elf::STB_WEAK,
            Some(Linkage::External) if symbol.binding != elf::STB_WEAK => elf::STB_GLOBAL,
            Some(Linkage::Internal) if symbol.home != UNDEFINED => elf::STB_LOCAL,
            _ => symbol.binding,
        };
        symbol.visibility = match named.visibility {
            Some(Visibility::Hidden) => elf::STV_HIDDEN,
            Some(Visibility::Protected) => elf::STV_PROTECTED,
            _ => symbol.visibility,
        };
        symbol.kind = named.kind.filter(|_| symbol.kind != elf::STT_TLS).map_or(symbol.kind, elf::SymbolType);
        if let Some(text) = &named.size {
            let size = scope.value(text, &Labels::new())?.constant();
            symbol.size = size.ok_or_else(|| format!("the size of `{}` is not a number", named.name))? as u64;
        }
        Ok(())
    }

    fn existing_symbol(&self, name: &str) -> Option<SymbolId> {
        self.module.lookup(name).and_then(|symbol| self.symbols[symbol]).or_else(|| self.helpers.get(name).copied())
    }

    /// `start` is where the field's function or piece is.
    fn add_field<'p>(
        &mut self,
        field: &'p Field,
        start: (SectionId, u64),
        scope: &Scope<'p>,
        own: &Labels<'p>,
    ) -> Outcome {
        let (section, offset) = (start.0, start.1 + u64::from(field.offset));
        let mut value = scope.value(&field.expression, own)?;
        value.number = value.number.wrapping_add(field.addend);
        let bytes = &mut self.placement.file.sections[section].bytes[offset as usize..];
        if field.fill(value, (section, offset), bytes, self.instruction_set)? {
            return Ok(());
        }
        let unfit = || format!("no relocation can fill this field with `{}`", field.expression);
        let (kind, addend) = match (field.shape, value.minus.map(|it| it.place)) {
            (Shape::Number { bytes: 4, is_signed: true }, None) => (self.format.signed_relocation(), 0),
            (Shape::Number { bytes: bytes @ 4.., .. }, None) => (self.format.data_relocation(bytes, false), 0),
            (Shape::Number { bytes: bytes @ 4.., .. }, Some(Some((home, from)))) if home == section => {
                (self.format.data_relocation(bytes, true), offset.wrapping_sub(from) as i64)
            }
            (Shape::Code(kind, _) | Shape::ThreadLocal(kind), None) => (self.format.code_relocation(kind), 0),
            _ => return Err(unfit()),
        };
        let (symbol, past) = self.target(value.plus.ok_or_else(unfit)?, field.shape, scope)?;
        let addend = value.number.wrapping_add(addend).wrapping_add(past);
        self.placement.file.sections[section].relocations.push(Relocation { offset, kind, symbol, addend });
        Ok(())
    }

    /// The symbol that a relocation names, and how far past it the address is.
    fn target(&mut self, address: Address<'_>, shape: Shape, scope: &Scope<'_>) -> Outcome<(SymbolId, i64)> {
        let Address { name, place, is_local } = address;
        let is_plain = matches!(shape, Shape::Number { .. } | Shape::Code(_, Access::Direct | Access::Call));
        let is_own = |symbol: Symbol| self.module.symbol(symbol).is_defined() && !scope.labels.contains_key(name);
        let id = match place {
            None if scope.labels.contains_key(name) => return Err(several_copies(name)),
            None if name.starts_with(".L") => return Err(format!("the label `{name}` is not defined")),
            // It may be in a section that the linker merges.
            _ if self.module.lookup(name).is_some_and(is_own) || !is_local => self.symbol_named(name)?,
            Some(_) if let Some(id) = self.existing_symbol(name).filter(|_| !scope.labels.contains_key(name)) => id,
            Some((section, offset)) if is_plain => {
                return Ok((self.placement.file.section_symbol(section), offset as i64));
            }
            Some((section, offset)) => {
                let symbol = file::Symbol::local(name.to_owned(), elf::STT_NOTYPE, Home::Section(section), offset);
                self.placement.file.add_symbol(symbol)
            }
            None => unreachable!("a local address has a place"),
        };
        if matches!(shape, Shape::ThreadLocal(_)) {
            self.placement.file.symbols[id].kind = elf::STT_TLS;
        }
        Ok((id, 0))
    }

    /// A definition gets its versioned name beside its own, and a reference gets it in place of its own.
    pub fn add_versions(&mut self, assembled: &Assembled) -> Result<(), ObjectError> {
        // A version may be given twice, as by a directive and an attribute, and is still one definition.
        let mut seen = HashSet::new();
        let distinct = assembled.versions.iter().filter(|it| seen.insert((&it.name, &it.versioned)));
        for Version { name, versioned, replaces } in distinct {
            let Some(id) = self.existing_symbol(name) else { continue };
            let symbol = self.placement.file.symbols[id].clone();
            let is_defined = symbol.home != UNDEFINED;
            let versioned = versioned.replace("@@@", if is_defined { "@@" } else { "@" });
            if !is_defined && versioned.contains("@@") {
                return Err(self.assembly_error(format!("`{name}` must be defined to be the default `{versioned}`")));
            } else if is_defined && !replaces {
                self.placement.file.add_symbol(file::Symbol { name: versioned.into(), ..symbol });
            } else {
                self.placement.file.symbols[id].name = versioned.into();
            }
        }
        Ok(())
    }
}

fn several_copies(name: &str) -> String {
    format!("the label `{name}` is used outside its statement, of which there are several copies")
}
