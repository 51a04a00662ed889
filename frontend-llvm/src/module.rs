//! The top level of a module: finding every definition, declaring the symbols, then filling in bodies and data.

use crate::aapcs::Placer;
use crate::attributes::{Fact, Groups, Words, hints};
use crate::descriptions::{Describer, Descriptions};
use crate::metadata::Metadata;
use crate::prototype::{LEAST_REGISTER_BITS, Lowered, Passed, Prototype};
use crate::target::Target;
use crate::tokens::{Cursor, Kind, Parsed, unescape};
use crate::types::{Place, Shape, TypeId, Types};
use hashbrown::HashMap;
use luffer_ir::{
    Attributes, Cfg, Convention, Data, Global, I8, Linkage, Module, Signature, Symbol, SymbolKind, Visibility,
    verify_symbols,
};

/// Ends the name of a `tailcc` function that other modules see. LLVM's pops other bytes than Luffer's, so they must not
/// link with each other.
const TAIL_SUFFIX: &str = ".tailcc";

/// What is known of the whole module while its pieces are translated.
#[derive(Default)]
pub(crate) struct Context<'a> {
    pub(crate) types: Types<'a>,
    pub(crate) groups: Groups<'a>,
    pub(crate) metadata: Metadata<'a>,
    pub(crate) descriptions: Descriptions<'a>,
    pub(crate) symbols: HashMap<&'a [u8], Symbol>,
    pub(crate) signatures: HashMap<Prototype, Lowered>,
    /// What calls take from each function's declaration, by its symbol's index.
    pub(crate) declarations: Vec<Option<Declaration>>,
    /// By function and block, each `blockaddress` of the module, with its label once the function has made it.
    pub(crate) labels: HashMap<(&'a [u8], &'a [u8]), Option<Symbol>>,
    /// Kept from one function to the next, for its buffers.
    pub(crate) graph: Cfg,
    /// Each comdat, and whether a linker keeps only one of its name.
    comdats: HashMap<&'a [u8], bool>,
    /// The module's flags say that another definition may replace any that is not `dso_local`.
    pub(crate) has_interposition: bool,
    /// They say that the stack is aligned to less than 16 bytes.
    pub(crate) has_loose_stack: bool,
    /// The defences that they ask of every function.
    pub(crate) hardening: luffer_ir::Hardening,
    /// The lines of `module asm`.
    assembly: Vec<String>,
}

pub(crate) struct Declaration {
    pub(crate) prototype: Prototype,
    /// The attributes after the parameters.
    pub(crate) words: Words,
    pub(crate) is_internal: bool,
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
    /// The attributes after the parameters.
    pub(crate) words: Words,
    /// Those before the result's type, which include the linkage.
    before: Words,
    placing: Placing,
    /// The promises of the parameters.
    no_alias_parameters: u64,
    read_only_parameters: u64,
    no_escape_parameters: u64,
    no_compare_parameters: u64,
    result_parameter: Option<luffer_ir::ResultParameter>,
}

/// Where in an object a symbol goes.
#[derive(Default)]
struct Placing {
    section: Option<Box<str>>,
    group: Option<Box<str>>,
}

/// What is left to do for a symbol once all are declared.
enum Later<'a> {
    Alias(Symbol, Cursor<'a>),
    Resolver(Symbol, Cursor<'a>),
    Body(Symbol, Box<Header<'a>>),
    Data(Symbol, TypeId, Cursor<'a>),
    /// One of the `llvm.` arrays, with a cursor at its name and one at its value.
    Special(Cursor<'a>, TypeId, Cursor<'a>),
}

pub(crate) fn translate(file: &str, target: Target, cursor: Cursor<'_>) -> Parsed<Module> {
    let (mut context, mut module, mut later) = (Context::default(), Module::new(file), Vec::new());
    module.is_host_code = true;
    (context.types.target, context.metadata.target) = (target, target);
    let starts = context.survey(cursor)?;
    module.set_target(context.types.target.info()).expect("a new module takes any target of the table");
    context.read_named_metadata()?;
    module.hardening = context.hardening;
    let mut places = Vec::with_capacity(starts.len());
    for start in starts {
        later.extend(if start.kind() == Kind::Global {
            context.declare_global(&mut module, start)?
        } else {
            context.declare_function(&mut module, start)?
        });
        places.resize(module.symbol_count(), start);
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
    // Without assembly, a module can run in the JIT.
    if !context.assembly.iter().all(|line| is_idle_assembly(line.as_bytes())) {
        // To LLVM that is the default, and to GNU as it is not.
        let lines =
            context.assembly.iter().map(|it| if it.trim() == ".intel_syntax" { ".intel_syntax noprefix" } else { it });
        module.add_assembly(&lines.collect::<Vec<_>>().join("\n"));
    }
    let globals = rest
        .iter()
        .filter_map(|later| if let Later::Data(symbol, _, at) = later { Some((*symbol, *at)) } else { None });
    Describer { metadata: &context.metadata, made: &mut context.descriptions, module: &mut module }.finish(globals);
    verify_symbols(&module).or_else(|error| {
        let place = module.lookup(&error.symbol).and_then(|symbol| places.get(symbol.index()));
        place.unwrap_or(&cursor).error(error.message)
    })?;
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
    // An alias is in its target's comdat. An internal target stays out of an object's groups, so each object has the alias.
    for symbol in symbols {
        let target = module.symbol(module.resolve_alias(symbol));
        let (group, is_internal) = (target.group.clone(), target.linkage == Linkage::Internal);
        let alias = module.symbol_mut(symbol);
        if group.is_some() && is_internal && alias.linkage == Linkage::External {
            alias.linkage = Linkage::Weak;
        }
        alias.group = group;
    }
}

/// Whether module-level assembly is empty, or only names a symbol without using it, as that of libstdc++'s headers does.
fn is_idle_assembly(text: &[u8]) -> bool {
    let is_name = |name: &[u8]| name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    text.is_empty() || text.strip_prefix(b".globl ").is_some_and(is_name)
}

/// Reads `!kind !node` on a function or global.
fn skip_attachment(cursor: &mut Cursor<'_>) -> Parsed<()> {
    let (start, kind) = (*cursor, cursor.advance());
    if !hints::is_attachment(kind) {
        return start.unsupported(format_args!("the metadata `!{}`", kind.escape_ascii()));
    }
    // A node that is written in place has its brackets after its `!` or its name.
    cursor.take(Kind::Metadata, "a node").and_then(|name| {
        let is_in_place = !name.first().is_some_and(u8::is_ascii_digit);
        if is_in_place { cursor.skip_item() } else { Ok(()) }
    })
}

fn name_text(name: &Cursor<'_>) -> Parsed<String> {
    let bytes = unescape(name.text());
    // A leading 1 tells LLVM not to mangle the name, which ELF never does.
    let text = str::from_utf8(bytes.strip_prefix(b"\x01").unwrap_or(&bytes));
    text.map(String::from).or_else(|_| name.unsupported("a name that is not UTF-8"))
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
                (Kind::Comdat, _) => self.define_comdat(name, cursor)?,
                (_, "module") => {
                    cursor.expect("asm").and_then(|()| cursor.string()).map(|line| self.assembly.push(line))?
                }
                // A body whose brace has a line of its own, and the summary for ThinLTO.
                (_, "{") => cursor = start,
                (_, "source_filename" | "uselistorder" | "uselistorder_bb" | "^") => {}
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
        let has_any = cursor.file_contains(b"blockaddress");
        while has_any && cursor.kind() != Kind::End {
            if cursor.advance() == b"blockaddress" && cursor.is("(") {
                let function = cursor.ahead();
                self.labels.insert((function.text(), function.ahead().ahead().text()), None);
            }
        }
    }

    fn attribute_group(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        let (name, mut words) = (cursor.take(Kind::Group, "a group's number")?, Words::default());
        cursor.expect("=").and_then(|()| cursor.expect("{"))?;
        while words.read_one(&mut cursor, &mut self.types, &self.groups, None)? {}
        self.groups.insert(name, words);
        cursor.expect("}")
    }

    fn define_comdat(&mut self, name: &'a [u8], mut cursor: Cursor<'a>) -> Parsed<()> {
        cursor.expect("=").and_then(|()| cursor.expect("comdat"))?;
        match cursor.word() {
            kind @ ("any" | "nodeduplicate" | "noduplicates") => _ = self.comdats.insert(name, kind == "any"),
            kind => return cursor.unsupported(format_args!("a comdat of the kind `{kind}`")),
        }
        Ok(())
    }

    /// Reads what follows `comdat` on the symbol called `own`, and gives the group that it means.
    fn comdat(&self, cursor: &mut Cursor<'a>, own: Cursor<'a>) -> Parsed<Option<Box<str>>> {
        let mut name = own;
        if cursor.eat("(") {
            name = *cursor;
            cursor.take(Kind::Comdat, "a comdat").and_then(|_| cursor.expect(")"))?;
        }
        match self.comdats.get(name.text()) {
            Some(&merges) => merges.then(|| name_text(&name).map(Into::into)).transpose(),
            None => name.error(format!("the comdat `${}` is not defined", name.text().escape_ascii())),
        }
    }

    fn target(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        let is_triple = cursor.advance() == b"triple";
        cursor.expect("=")?;
        let (start, text) = (cursor, cursor.string()?);
        if !is_triple {
            if text.split('-').any(|part| part == "E" || part.starts_with("p:") && !part.starts_with("p:64")) {
                return start.unsupported("a data layout that is big-endian, or has pointers of other than 64 bits,");
            }
            self.types.has_old_i128_alignment = !text.is_empty() && !text.contains("i128:128");
        } else if let Some(target) = if text.is_empty() { Some(self.types.target) } else { Target::of_triple(&text) } {
            if target != self.types.target && !self.groups.is_empty() {
                return start.error("the target must come before the attribute groups");
            }
            (self.types.target, self.metadata.target) = (target, target);
        } else {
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

    fn add_symbol(
        &mut self,
        module: &mut Module,
        name: Cursor<'a>,
        kind: SymbolKind,
        words: &Words,
        placing: Placing,
    ) -> Parsed<Symbol> {
        let mut text = name_text(&name)?;
        if words.has(Fact::Private) {
            text.insert_str(0, ".L");
        } else if words.convention == Convention::Tail && words.linkage != Linkage::Internal {
            text += TAIL_SUFFIX;
        }
        let symbol = module.add_symbol(&text, kind).or_else(|error| name.error(error.message))?;
        let data = module.symbol_mut(symbol);
        (data.linkage, data.visibility, data.alignment) = (words.linkage, words.visibility, words.alignment);
        (data.section, data.group) = (placing.section, placing.group);
        data.keep = words.has(Fact::Kept) || words.has(Fact::ExternallyInitialized);
        data.no_sanitize = words.exemptions();
        data.tls_model = words.thread_local.unwrap_or_default();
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
                let itself = SymbolKind::Alias(Symbol(module.symbol_count() as u32));
                let symbol = self.add_symbol(module, name, itself, &words, Placing::default())?;
                return Ok(Some(Later::Alias(symbol, cursor)));
            }
            "ifunc" => {
                self.types.read(&mut cursor).and_then(|_| cursor.expect(","))?;
                let signature = module.intern_signature(Signature::default()).expect("it is valid");
                let kind = SymbolKind::Function { signature, attributes: Attributes::default(), defined: false };
                let symbol = self.add_symbol(module, name, kind, &words, Placing::default())?;
                return Ok(Some(Later::Resolver(symbol, cursor)));
            }
            _ => return keyword.expected("`global`, `constant` or `alias`"),
        }
        let ty = self.types.read(&mut cursor)?;
        if name.text().starts_with(b"llvm.") {
            return Ok(Some(Later::Special(name, ty, cursor)));
        }
        if words.linkage == Linkage::InlineOnly {
            words.linkage = Linkage::External;
            words.add(Fact::Declaration);
        }
        // A declaration may have an opaque type.
        let is_declaration = words.has(Fact::Declaration);
        let layout = self.types.layout(ty).map(|layout| (layout.size, layout.alignment as u32));
        let (size, alignment) = if is_declaration { layout.unwrap_or((0, 1)) } else { layout.at(&name)? };
        words.alignment = Some(alignment);
        let placing = self.global_end(cursor, name, &mut words)?;
        let bytes = module.types.array_of(I8, size).or_else(|error| name.error(error.message))?;
        // The first contents of a constant that something else fills in are no guide.
        let read_only = keyword.is("constant") && !words.has(Fact::ExternallyInitialized);
        let global = Global { ty: bytes, read_only, thread_local: words.thread_local.is_some(), data: None };
        let symbol = self.add_symbol(module, name, SymbolKind::Global(global), &words, placing)?;
        Ok((!is_declaration).then_some(Later::Data(symbol, ty, cursor)))
    }

    /// Skips a global's value, and reads what follows it.
    fn global_end(&mut self, mut cursor: Cursor<'a>, name: Cursor<'a>, words: &mut Words) -> Parsed<Placing> {
        let mut placing = Placing::default();
        while !(cursor.starts_line() || cursor.is(",") || cursor.kind() == Kind::Group) {
            cursor.skip_item()?;
        }
        while cursor.eat(",") || !cursor.starts_line() {
            if cursor.eat("align") {
                words.alignment = Some(cursor.number()?);
            } else if !self.read_placing(&mut cursor, name, &mut placing)?
                && !words.read_one(&mut cursor, &mut self.types, &self.groups, None)?
            {
                return cursor.expected("an attribute");
            }
        }
        Ok(placing)
    }

    /// Reads a section, a comdat or metadata of the symbol called `name`, and says whether there was one.
    fn read_placing(&self, cursor: &mut Cursor<'a>, name: Cursor<'a>, placing: &mut Placing) -> Parsed<bool> {
        if cursor.eat("section") {
            placing.section = Some(cursor.string()?.into());
        } else if cursor.eat("comdat") {
            placing.group = self.comdat(cursor, name)?;
        } else if cursor.kind() == Kind::Metadata {
            skip_attachment(cursor)?;
        } else {
            return Ok(false);
        }
        Ok(true)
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
        let is_internal = header.before.linkage == Linkage::Internal;
        let lowered = self.lower(&header.prototype, module);
        let signature = match lowered.clone() {
            // Headers declare much that is never called, and every call brings its own signature.
            Err(_) if header.body.is_none() => module.intern_signature(Signature::default()).expect("it is valid"),
            lowered => lowered.at(&name)?.signature,
        };
        if header.body.is_some() && !is_internal {
            lowered.at(&name)?.check_agreement(&header.words, &name)?;
            // LLVM's callers would count on it to keep more registers than it does.
            if header.before.has(Fact::ColdConvention) {
                return name.unsupported("a `coldcc` function that is not internal");
            }
        }
        let kind = SymbolKind::Function { signature, attributes: self.attributes(&header), defined: false };
        let mut words = header.before;
        words.alignment = header.words.alignment;
        // An exported `tailcc` function keeps its own name here and in debuggers, and other modules see an alias.
        let needs_alias =
            words.convention == Convention::Tail && words.linkage == Linkage::External && header.body.is_some();
        let own = if needs_alias { Words::internal(words.alignment) } else { words };
        let symbol = self.add_symbol(module, name, kind, &own, std::mem::take(&mut header.placing))?;
        if needs_alias {
            let alias = module.add_symbol(&(name_text(&name)? + TAIL_SUFFIX), SymbolKind::Alias(symbol));
            module.symbol_mut(alias.or_else(|error| name.error(error.message))?).visibility = words.visibility;
        }
        let message = |span| String::from_utf8_lossy(&unescape(name.text_at(span))).into();
        module.symbol_mut(symbol).no_sanitize = header.words.exemptions();
        module.symbol_mut(symbol).call_error = header.words.call_error.map(message);
        self.declarations.resize_with(symbol.index(), || None);
        self.declarations.push(Some(Declaration {
            prototype: header.prototype.clone(),
            words: header.words,
            is_internal,
        }));
        Ok(header.body.is_some().then(|| Later::Body(symbol, Box::new(header))))
    }

    fn attributes(&self, header: &Header<'a>) -> Attributes {
        let &Header { before, no_alias_parameters, read_only_parameters, no_escape_parameters, .. } = header;
        let is_exported = before.linkage == Linkage::External && before.visibility == Visibility::Default;
        let attributes = header.words.function_attributes();
        // The convention returns an `sret` parameter, which only `result_parameter` tells the passes.
        let is_returned = header.prototype.result_address(&self.types).is_some();
        let result_parameter = header.result_parameter.filter(|_| is_returned);
        Attributes {
            no_alias_parameters,
            read_only_parameters,
            no_escape_parameters,
            no_compare_parameters: header.no_compare_parameters,
            result_parameter,
            opaque: self.has_interposition && is_exported && header.body.is_some() && !before.has(Fact::Local),
            realign_stack: attributes.realign_stack || self.has_loose_stack,
            ..attributes
        }
    }

    /// How many IR parameters a wide vector takes depends on the attributes that follow, so then it is read twice.
    fn header(&mut self, start: Cursor<'a>) -> Parsed<Header<'a>> {
        let mut header = self.read_header(start, LEAST_REGISTER_BITS)?;
        let bits = header.words.processor.register_bits();
        if header.prototype.use_registers(bits, &mut self.types) { self.read_header(start, bits) } else { Ok(header) }
    }

    fn read_header(&mut self, start: Cursor<'a>, register_bits: u32) -> Parsed<Header<'a>> {
        let (mut cursor, mut before) = (start.ahead(), Words::default());
        while cursor.kind() == Kind::Metadata {
            skip_attachment(&mut cursor)?;
        }
        before.read(&mut cursor, &mut self.types, &self.groups, None)?;
        let mut prototype = Prototype::new(self.types.read(&mut cursor)?, &before, None);
        prototype.use_registers(register_bits, &mut self.types);
        let mut header = Header {
            name: cursor,
            prototype,
            parameter_names: Vec::new(),
            personality: None,
            body: None,
            words: Words::default(),
            before,
            placing: Placing::default(),
            no_alias_parameters: 0,
            read_only_parameters: 0,
            no_escape_parameters: 0,
            no_compare_parameters: 0,
            result_parameter: None,
        };
        cursor.take(Kind::Global, "the function's name").and_then(|_| cursor.expect("("))?;
        self.parameters(&mut cursor, &mut header, register_bits)?;
        self.header_end(&mut cursor, &mut header)?;
        if start.is("define") {
            header.body = Some(if cursor.is("{") { cursor } else { cursor.expected("the function's body")? });
        }
        Ok(header)
    }

    fn parameters(&mut self, cursor: &mut Cursor<'a>, header: &mut Header<'a>, register_bits: u32) -> Parsed<()> {
        // The bit of the next IR parameter. A type that cannot be passed is refused where that is tried.
        let (mut bit, mut placer) = (1u64, Placer::default());
        while cursor.continues(")", header.parameter_names.is_empty())? {
            if cursor.eat("...") {
                header.prototype.fixed_parameters = Some(header.parameter_names.len() as u32);
                return cursor.expect(")");
            }
            let (mut passed, words) = Passed::read_with_words(cursor, &mut self.types, &self.groups)?;
            passed.use_registers(register_bits, &mut self.types);
            if self.types.target == Target::Aarch64 {
                placer.place(&mut passed, &mut self.types);
            }
            if passed.by_value.is_none() && *self.types.shape(passed.ty) == Shape::Pointer {
                let is_read_only = words.has(Fact::ReadsOnly) || words.has(Fact::TouchesNothing);
                header.no_alias_parameters |= bit * u64::from(words.has(Fact::NoAlias));
                header.read_only_parameters |= bit * u64::from(is_read_only);
                let is_result =
                    [Fact::ResultAddress, Fact::NoAlias, Fact::DeadOnUnwind].iter().all(|&fact| words.has(fact));
                if is_result && bit == 1 {
                    header.result_parameter = Some(luffer_ir::ResultParameter {
                        index: 0,
                        alignment: words.alignment.filter(|it| it.is_power_of_two() && *it <= 4096).unwrap_or(1),
                    });
                }
                let is_returned_unseen = words.has(Fact::ResultAddress) && (!is_result || bit != 1);
                header.no_escape_parameters |= bit * u64::from(words.has(Fact::NoCapture) && !is_returned_unseen);
                header.no_compare_parameters |=
                    bit * u64::from(words.has(Fact::NoCapture) && !words.has(Fact::CapturesAddress));
            }
            bit = passed.carrier_count(&mut self.types).map_or(0, |count| bit.unbounded_shl(count as u32));
            header.prototype.parameters.push(passed);
            header.parameter_names.push((cursor.kind() == Kind::Local).then(|| cursor.advance()));
        }
        Ok(())
    }

    fn header_end(&mut self, cursor: &mut Cursor<'a>, header: &mut Header<'a>) -> Parsed<()> {
        loop {
            header.words.read(cursor, &mut self.types, &self.groups, None)?;
            if cursor.starts_line() || cursor.is("{") {
                return Ok(());
            } else if cursor.eat("personality") {
                header.personality = Some(*cursor);
                self.types.read(cursor)?;
                if cursor.advance() == b"bitcast" {
                    cursor.skip_item()?;
                }
            } else if !self.read_placing(cursor, header.name, &mut header.placing)? {
                return cursor.expected("an attribute or the body");
            }
        }
    }

    fn finish(&mut self, module: &mut Module, later: &Later<'a>) -> Parsed<()> {
        match *later {
            Later::Body(symbol, ref header) => crate::function::translate(self, module, symbol, header)?,
            Later::Alias(symbol, mut cursor) => {
                let (start, pointer) = (cursor, self.types.intern(Shape::Pointer));
                // A constant expression here comes without its type.
                let target = if crate::function::is_operation(cursor.word_bytes()) {
                    self.fold(&mut cursor, pointer)?
                } else {
                    self.fold_typed(&mut cursor)?
                };
                let Some(target) = target.plus.filter(|_| target.number == 0) else {
                    return start.unsupported("an alias of anything but a symbol's start");
                };
                module.symbol_mut(symbol).kind = SymbolKind::Alias(target);
            }
            Later::Resolver(symbol, mut cursor) => {
                let (start, chooser) = (cursor, self.fold_typed(&mut cursor)?);
                let Some(chooser) = chooser.plus.filter(|_| chooser.number == 0) else {
                    return start.error("an `ifunc` must name a function");
                };
                module.define_by_loader(symbol, chooser).or_else(|error| start.error(error.message))?;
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
}
