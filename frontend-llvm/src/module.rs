//! The top level of a module: finding every definition, declaring the symbols, then filling in bodies and data.

use crate::attributes::{Groups, Passed, Prototype, Words};
use crate::metadata::Metadata;
use crate::tokens::{Cursor, Kind, Parsed, unescape};
use crate::types::{Place, Shape, TypeId, Types};
use hashbrown::HashMap;
use luffer_ir::{
    Data, FileId, Global, I8, Initializer, Linkage, Module, Signature, Symbol, SymbolKind, verify_symbols,
};

/// What is known of the whole module while its pieces are translated.
#[derive(Default)]
pub(crate) struct Context<'a> {
    pub(crate) types: Types<'a>,
    pub(crate) groups: Groups<'a>,
    pub(crate) metadata: Metadata<'a>,
    pub(crate) files: HashMap<&'a [u8], FileId>,
    pub(crate) symbols: HashMap<&'a [u8], Symbol>,
    /// By function and block, each `blockaddress` of the module, with its label once the function has made it.
    pub(crate) labels: HashMap<(&'a [u8], &'a [u8]), Option<Symbol>>,
}

/// A `define` or `declare`, up to its body.
pub(crate) struct Header<'a> {
    pub(crate) name: Cursor<'a>,
    pub(crate) prototype: Prototype,
    /// Each parameter's name, unless it is left to be numbered.
    pub(crate) parameter_names: Vec<Option<&'a [u8]>>,
    pub(crate) personality: Option<Cursor<'a>>,
    /// At the `{`.
    pub(crate) body: Option<Cursor<'a>>,
    words: Words,
    section: Option<String>,
}

/// What is left to do for a symbol once all are declared.
enum Later<'a> {
    Alias(Symbol, Cursor<'a>),
    Body(Symbol, Box<Header<'a>>),
    Data(Symbol, TypeId, Cursor<'a>),
    /// One of the `llvm.` arrays, with a cursor at its name and one at its value.
    Special(Cursor<'a>, TypeId, Cursor<'a>),
}

pub(crate) fn translate(file: &str, cursor: Cursor<'_>) -> Parsed<Module> {
    let (mut context, mut module, mut later) = (Context::default(), Module::new(file), Vec::new());
    let mut places = HashMap::new();
    for start in context.survey(cursor)? {
        let count = module.symbol_count();
        later.extend(if start.kind() == Kind::Global {
            context.declare_global(&mut module, start)?
        } else {
            context.declare_function(&mut module, start)?
        });
        places.extend(
            (module.symbol_count() > count).then(|| (module.symbol(Symbol(count as u32)).name().to_owned(), start)),
        );
    }
    // Bodies use aliases, and data uses the labels that bodies make.
    let stage = |later: &Later<'_>| {
        matches!(later, Later::Body(..)) as u8 + 2 * matches!(later, Later::Data(..) | Later::Special(..)) as u8
    };
    later.sort_by_key(stage);
    let (aliases, rest) = later.split_at(later.partition_point(|later| stage(later) == 0));
    aliases.iter().try_for_each(|later| context.finish(&mut module, later))?;
    shorten_alias_chains(&mut module);
    rest.iter().try_for_each(|later| context.finish(&mut module, later))?;
    verify_symbols(&module).or_else(|error| places.get(&error.symbol).unwrap_or(&cursor).error(error.message))?;
    Ok(module)
}

/// LLVM allows an alias of an alias. A cycle stays, for the verifier to refuse.
fn shorten_alias_chains(module: &mut Module) {
    let symbols: Vec<Symbol> = module
        .symbols()
        .filter(|(_, data)| matches!(data.kind, SymbolKind::Alias(_)))
        .map(|(symbol, _)| symbol)
        .collect();
    for _ in 0..usize::BITS - symbols.len().leading_zeros() {
        for &symbol in &symbols {
            module.symbol_mut(symbol).kind = SymbolKind::Alias(module.resolve_alias(module.resolve_alias(symbol)));
        }
    }
}

impl<'a> Context<'a> {
    /// Reads types, attribute groups and the target, notes metadata and block addresses, and gives where each
    /// function and global starts.
    fn survey(&mut self, mut cursor: Cursor<'a>) -> Parsed<Vec<Cursor<'a>>> {
        self.find_block_addresses(cursor);
        let mut symbols = Vec::new();
        while cursor.kind() != Kind::End {
            let (start, name) = (cursor, cursor.advance());
            match (start.kind(), start.word()) {
                (Kind::Global, _) | (_, "define" | "declare") => symbols.push(start),
                (Kind::Local, _) => cursor
                    .expect("=")
                    .and_then(|()| cursor.expect("type"))
                    .and_then(|()| self.types.define(name, &mut cursor))?,
                (Kind::Metadata, _) => cursor.expect("=").map(|()| self.metadata.define(name, cursor))?,
                (_, "attributes") => self.attribute_group(cursor)?,
                (_, "target") => self.target(cursor)?,
                // This names a symbol without using it, as libstdc++'s headers do.
                (_, "module") if cursor.ahead().text().starts_with(b".globl ") || cursor.ahead().text().is_empty() => {}
                (_, "module") => return start.unsupported("`module asm`"),
                // A body whose brace has a line of its own, a comdat, and the summary for ThinLTO.
                (_, "{") => cursor = start,
                (Kind::Comdat, _) | (_, "source_filename" | "uselistorder" | "uselistorder_bb" | "^") => {}
                _ => return start.expected("a definition"),
            }
            if start.is("{") {
                cursor.skip_item()?;
            }
            cursor.skip_line()?;
        }
        Ok(symbols)
    }

    fn find_block_addresses(&mut self, mut cursor: Cursor<'a>) {
        while cursor.kind() != Kind::End {
            if cursor.advance() == b"blockaddress" && cursor.is("(") {
                let function = cursor.ahead();
                self.labels.insert((function.text(), function.ahead().ahead().text()), None);
            }
        }
    }

    fn attribute_group(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        let (name, mut words) = (cursor.take(Kind::Group, "a group's number")?, Words::default());
        cursor.expect("=").and_then(|()| cursor.expect("{"))?;
        while !cursor.is("}") {
            words.read(&mut cursor, &mut self.types, &self.groups, None)?;
            // Skips what only looks like the start of a value or a type.
            if !cursor.is("}") {
                cursor.skip_item()?;
            }
        }
        self.groups.insert(name, words.function);
        Ok(())
    }

    fn target(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        let is_triple = cursor.advance() == b"triple";
        cursor.expect("=")?;
        let (start, text) = (cursor, cursor.string()?);
        if !is_triple {
            self.types.has_old_i128_alignment = !text.is_empty() && !text.contains("i128:128");
        } else if !(text.is_empty()
            || text.starts_with("x86_64-") && !["x32", "windows", "apple"].iter().any(|other| text.contains(other)))
        {
            return start.unsupported(format_args!("the target `{text}`"));
        }
        Ok(())
    }

    pub(crate) fn symbol(&self, cursor: &mut Cursor<'a>) -> Parsed<Symbol> {
        let (start, name) = (*cursor, cursor.take(Kind::Global, "a global's name")?);
        self.symbols
            .get(name)
            .copied()
            .map_or_else(|| start.error(format!("`@{}` is not declared", name.escape_ascii())), Ok)
    }

    /// Reads `blockaddress(@function, %block)`.
    pub(crate) fn block_address(&self, cursor: &mut Cursor<'a>) -> Parsed<Symbol> {
        let start = *cursor;
        cursor.advance();
        let function = cursor.expect("(").and_then(|()| cursor.take(Kind::Global, "a function"))?;
        let block = cursor.expect(",").and_then(|()| cursor.take(Kind::Local, "a block"))?;
        cursor.expect(")")?;
        let label = self.labels.get(&(function, block)).copied().flatten();
        label.map_or_else(|| start.unsupported("the address of an unknown block, or of one in a later function,"), Ok)
    }

    fn add_symbol(&mut self, module: &mut Module, name: Cursor<'a>, kind: SymbolKind, words: &Words) -> Parsed<Symbol> {
        let bytes = unescape(name.text());
        // A leading 1 tells LLVM not to mangle the name, which ELF never does.
        let Ok(text) = str::from_utf8(bytes.strip_prefix(b"\x01").unwrap_or(&bytes)) else {
            return name.unsupported("a name that is not UTF-8");
        };
        let text = if words.is_private { format!(".L{text}") } else { text.into() };
        let symbol = module.add_symbol(&text, kind).or_else(|error| name.error(error.message))?;
        let data = module.symbol_mut(symbol);
        (data.linkage, data.visibility, data.alignment) = (words.linkage, words.visibility, words.alignment);
        if self.symbols.insert(name.text(), symbol).is_some() {
            name.error("this name is already defined")
        } else {
            Ok(symbol)
        }
    }

    fn declare_global(&mut self, module: &mut Module, name: Cursor<'a>) -> Parsed<Option<Later<'a>>> {
        let (mut cursor, mut words) = (name.ahead(), Words::default());
        cursor.expect("=").and_then(|()| words.read(&mut cursor, &mut self.types, &self.groups, None))?;
        let keyword = cursor;
        cursor.advance();
        match keyword.word() {
            "global" | "constant" => {}
            "alias" => {
                self.types.read(&mut cursor).and_then(|_| cursor.expect(","))?;
                let symbol =
                    self.add_symbol(module, name, SymbolKind::Alias(Symbol(module.symbol_count() as u32)), &words)?;
                return Ok(Some(Later::Alias(symbol, cursor)));
            }
            "ifunc" => return keyword.unsupported("`ifunc`"),
            _ => return keyword.expected("`global`, `constant` or `alias`"),
        }
        let ty = self.types.read(&mut cursor)?;
        if name.text().starts_with(b"llvm.") {
            return Ok(Some(Later::Special(name, ty, cursor)));
        }
        if words.linkage == Linkage::InlineOnly {
            (words.linkage, words.is_declaration) = (Linkage::External, true);
        }
        // A declaration may have an opaque type.
        let layout = self.types.layout(ty).map(|layout| (layout.size, layout.alignment as u32));
        let (size, alignment) = if words.is_declaration { layout.unwrap_or((0, 1)) } else { layout.at(&name)? };
        let (value, mut section) = (cursor, None);
        words.alignment = Some(alignment);
        while !cursor.starts_line() {
            if cursor.eat_after_comma("align") {
                words.alignment = Some(cursor.number()?);
            } else if cursor.eat_after_comma("section") {
                section = Some(cursor.string()?.into());
            } else {
                cursor.skip_item()?;
            }
        }
        let bytes = module.types.array_of(I8, size).or_else(|error| name.error(error.message))?;
        let global =
            Global { ty: bytes, read_only: keyword.is("constant"), thread_local: words.thread_local, data: None };
        let symbol = self.add_symbol(module, name, SymbolKind::Global(global), &words)?;
        module.symbol_mut(symbol).section = section;
        Ok((!words.is_declaration).then_some(Later::Data(symbol, ty, value)))
    }

    fn declare_function(&mut self, module: &mut Module, start: Cursor<'a>) -> Parsed<Option<Later<'a>>> {
        let mut name = start;
        while !matches!(name.kind(), Kind::Global | Kind::End) {
            name.advance();
        }
        if name.text().starts_with(b"llvm.") {
            return Ok(None);
        }
        let mut header = self.header(start)?;
        let (signature, no_alias_parameters) = match header.prototype.lower(&mut self.types, module) {
            // Headers declare much that is never called, and every call brings its own signature.
            Err(_) if header.body.is_none() => (Signature::default(), 0),
            lowered => lowered.at(&header.name)?,
        };
        let signature = module.intern_signature(signature).or_else(|error| header.name.error(error.message))?;
        let attributes = luffer_ir::Attributes { no_alias_parameters, sibling_calls: true, ..header.words.function };
        let words = Words { alignment: header.words.alignment, ..header.prototype.result.words };
        let symbol = self.add_symbol(
            module,
            header.name,
            SymbolKind::Function { signature, attributes, defined: false },
            &words,
        )?;
        module.symbol_mut(symbol).section = header.section.take().map(Into::into);
        Ok(header.body.is_some().then(|| Later::Body(symbol, Box::new(header))))
    }

    fn header(&mut self, start: Cursor<'a>) -> Parsed<Header<'a>> {
        let (mut cursor, mut before) = (start.ahead(), Words::default());
        while cursor.kind() == Kind::Metadata {
            cursor.advance();
        }
        before.read(&mut cursor, &mut self.types, &self.groups, None)?;
        let result = Passed { ty: self.types.read(&mut cursor)?, words: before };
        let prototype = Prototype { result, parameters: Vec::new(), fixed_parameters: None };
        let (words, parameter_names) = (Words::default(), Vec::new());
        let mut header =
            Header { name: cursor, prototype, parameter_names, personality: None, body: None, words, section: None };
        cursor.take(Kind::Global, "the function's name").and_then(|_| cursor.expect("("))?;
        while cursor.continues(")", header.parameter_names.is_empty())? {
            if cursor.eat("...") {
                header.prototype.fixed_parameters = Some(header.parameter_names.len() as u32);
                cursor.expect(")")?;
                break;
            }
            header.prototype.parameters.push(Passed::read(&mut cursor, &mut self.types, &self.groups)?);
            header.parameter_names.push((cursor.kind() == Kind::Local).then(|| cursor.advance()));
        }
        self.header_end(&mut cursor, &mut header)?;
        if start.is("define") {
            header.body = Some(if cursor.is("{") { cursor } else { cursor.expected("the function's body")? });
        }
        Ok(header)
    }

    fn header_end(&mut self, cursor: &mut Cursor<'a>, header: &mut Header<'a>) -> Parsed<()> {
        loop {
            header.words.read(cursor, &mut self.types, &self.groups, None)?;
            if cursor.starts_line() || cursor.is("{") {
                return Ok(());
            } else if cursor.eat("section") {
                header.section = Some(cursor.string()?);
            } else if cursor.eat("personality") {
                header.personality = Some(*cursor);
                self.types.read(cursor)?;
                if cursor.advance() == b"bitcast" {
                    cursor.skip_item()?;
                }
            } else {
                cursor.take(Kind::Metadata, "an attribute or the body")?;
            }
        }
    }

    fn finish(&mut self, module: &mut Module, later: &Later<'a>) -> Parsed<()> {
        match *later {
            Later::Body(symbol, ref header) => crate::function::translate(self, module, symbol, header)?,
            Later::Alias(symbol, mut cursor) => {
                let (start, pointer) = (cursor, self.types.intern(Shape::Pointer));
                // A constant expression here comes without its type.
                let target = if crate::function::is_operation(cursor.word()) {
                    self.fold(&mut cursor, pointer)?
                } else {
                    self.fold_typed(&mut cursor)?
                };
                let Some(target) = target.plus.filter(|_| target.number == 0) else {
                    return start.unsupported("an alias of anything but a symbol's start");
                };
                module.symbol_mut(symbol).kind = SymbolKind::Alias(target);
            }
            Later::Data(symbol, ty, mut cursor) => {
                let mut data = Data::default();
                self.initialize(&mut cursor, ty, 0, &mut data)?;
                module.symbol_mut(symbol).global_mut().expect("only globals have data").data = Some(data);
            }
            Later::Special(name, ty, value) => self.special_array(module, name, ty, value)?,
        }
        Ok(())
    }

    fn special_array(
        &mut self,
        module: &mut Module,
        name: Cursor<'a>,
        ty: TypeId,
        mut value: Cursor<'a>,
    ) -> Parsed<()> {
        let mut data = Data::default();
        let list = match name.text() {
            b"llvm.global_ctors" => &mut module.constructors,
            b"llvm.global_dtors" => &mut module.destructors,
            b"llvm.used" | b"llvm.compiler.used" => {
                self.initialize(&mut value, ty, 0, &mut data)?;
                data.addresses.iter().for_each(|address| module.symbol_mut(address.symbol).keep = true);
                return Ok(());
            }
            b"llvm.global.annotations" | b"llvm.embedded.module" | b"llvm.cmdline" => return Ok(()),
            other => return name.unsupported(format_args!("`@{}`", other.escape_ascii())),
        };
        // Each entry is a priority, a function and, in newer files, the data that it initialises.
        self.initialize(&mut value, ty, 0, &mut data)?;
        let stride = self.types.member(ty, 1).at(&name)?.1.max(1);
        for address in data.addresses.iter().filter(|address| address.offset % stride == 8) {
            let byte = |index: u64| data.bytes.get((address.offset - 8 + index) as usize).copied().unwrap_or(0);
            let priority = u32::from_le_bytes([0, 1, 2, 3].map(byte)).try_into().unwrap_or(u16::MAX);
            list.push(Initializer { function: address.symbol, priority });
        }
        Ok(())
    }
}
