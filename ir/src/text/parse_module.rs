//! Reads a module in two walks: the first declares every type and symbol, so the second may refer to any of them.

use super::lexer::{Lexer, Parsed};
use super::parse_function::parse_body;
use super::{ParseError, TEXT_VERSION, parse_debug};
use crate::verify::{verify_initializer, verify_symbol};
use crate::{
    Attributes, BuildError, Convention, Data, DataAddress, Extension, Field, Global, Initializer, Inlining, Linkage,
    MemoryUse, Module, Parameter, ResultParameter, Signature, SignatureId, Symbol, SymbolKind, TargetInfo, TlsModel,
    Type, VaMember, Visibility, migrate,
};
use hashbrown::HashMap;

/// Reads and verifies a module in the text form. `file` names it in errors.
pub fn parse(file: &str, text: impl AsRef<[u8]>) -> Result<Module, ParseError> {
    let text = text.as_ref();
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut parser = ModuleParser { module: Module::new(file), version: 0, types: HashMap::new(), later: Vec::new() };
    match parser.read(Lexer::new(text)) {
        Ok(()) => Ok(parser.module),
        Err((offset, message)) => Err(ParseError::new(file, text, offset, message)),
    }
}

/// The part of a declaration that may name later symbols.
enum Later {
    Body(Symbol),
    Data(Symbol),
    Target(Symbol),
    Initializer { is_constructor: bool },
}

pub(super) struct ModuleParser<'a> {
    pub(super) module: Module,
    pub(super) version: u32,
    types: HashMap<&'a str, Type>,
    later: Vec<(Later, Lexer<'a>)>,
}

fn located<T>(offset: usize, result: Result<T, BuildError>) -> Parsed<T> {
    result.map_err(|error| (offset, error.message))
}

impl<'a> ModuleParser<'a> {
    fn read(&mut self, mut lexer: Lexer<'a>) -> Parsed<()> {
        self.version = read_version(&mut lexer)?;
        let mut starts = Vec::new();
        while lexer.peek().is_some() {
            let start = lexer.offset;
            self.declaration(&mut lexer)?;
            starts.resize(self.module.symbol_count(), start);
        }
        // Bodies come last, since their checks look at aliases.
        let (bodies, others): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.later).into_iter().partition(|(later, _)| matches!(later, Later::Body(_)));
        others.into_iter().chain(bodies).try_for_each(|(later, mut lexer)| self.finish(later, &mut lexer))?;
        if self.version == 1 {
            migrate::from_version_1(&mut self.module);
        }
        let check = |(symbol, _): (Symbol, _)| {
            verify_symbol(&self.module, symbol).map_err(|message| (starts[symbol.index()], message))
        };
        self.module.symbols().try_for_each(check)
    }

    fn declaration(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        const WORDS: &[&str] = &[
            "module",
            "assembly",
            "language",
            "target",
            "pins_register",
            "host_code",
            "hardening",
            "type",
            "debug",
            "function",
            "global",
            "alias",
            "label",
            "constructor",
            "destructor",
        ];
        match lexer.named("a declaration", |word| WORDS.contains(&word).then_some(word))? {
            "module" => self.module.name = lexer.string()?,
            "target" => {
                let offset = lexer.offset;
                self.module.set_target(target(lexer)?).map_err(|error| (offset, error.message))?;
            }
            "pins_register" => self.module.pins_register = true,
            "hardening" => self.module.hardening = hardening(lexer)?,
            "assembly" => self.module.assembly += &lexer.string()?,
            "host_code" => self.module.is_host_code = true,
            "language" => self.module.debug_language = Some(lexer.number()?),
            "type" => self.type_definition(lexer)?,
            "debug" => parse_debug::read_item(lexer, &mut self.module)?,
            word @ ("constructor" | "destructor") => {
                self.postpone(Later::Initializer { is_constructor: word == "constructor" }, lexer);
                return Ok(());
            }
            word => return self.symbol_declaration(word, lexer),
        }
        lexer.end_line()
    }

    fn postpone(&mut self, later: Later, lexer: &mut Lexer<'a>) {
        self.later.push((later, *lexer));
        lexer.skip_line();
    }

    fn symbol_declaration(&mut self, word: &str, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let (start, name) = (lexer.offset, lexer.symbol_name()?);
        let unresolved = Symbol(self.module.symbol_count() as u32);
        let kind = match word {
            "function" => SymbolKind::Function {
                signature: self.signature(lexer)?,
                attributes: Attributes::default(),
                defined: false,
            },
            "global" => {
                SymbolKind::Global(Global { ty: self.ty(lexer)?, read_only: false, thread_local: false, data: None })
            }
            "alias" => SymbolKind::Alias(unresolved),
            _ => SymbolKind::Label(unresolved),
        };
        let symbol = located(start, self.module.add_symbol(&name, kind))?;
        if matches!(word, "alias" | "label") {
            self.postpone(Later::Target(symbol), lexer);
            return Ok(());
        }
        while self.property(symbol, lexer)? {}
        if word == "global" && lexer.eat("=") {
            self.postpone(Later::Data(symbol), lexer);
            return Ok(());
        }
        if word == "function" && lexer.eat("{") {
            self.later.push((Later::Body(symbol), *lexer));
            while !lexer.eat("}") {
                lexer.peek().ok_or((start, "this function has no closing `}`".into()))?;
                lexer.skip_line();
            }
        }
        lexer.end_line()
    }

    /// Takes one property or attribute, if one is next.
    fn property(&mut self, symbol: Symbol, lexer: &mut Lexer<'a>) -> Parsed<bool> {
        let (data, start) = (self.module.symbol_mut(symbol), lexer.offset);
        if let Some(linkage) = lexer.eat_named(Linkage::from_name) {
            data.linkage = linkage;
        } else if let Some(visibility) = lexer.eat_named(Visibility::from_name) {
            data.visibility = visibility;
        } else if let Some(id) = parse_debug::reference(lexer, "debug")? {
            data.debug = Some(id);
        } else if lexer.eat_word("align") {
            data.alignment = Some(lexer.number()?);
        } else if lexer.eat_word("section") {
            data.section = Some(lexer.string()?.into());
        } else if lexer.eat_word("group") {
            data.group = Some(lexer.string()?.into());
        } else if lexer.eat_word("call_error") {
            data.call_error = Some(lexer.string()?.into());
        } else if lexer.eat_word("sanitize") {
            data.sanitize = lexer.string()?.parse().map_err(|message| (start, message))?;
        } else if lexer.eat_word("no_sanitize") {
            data.no_sanitize = lexer.string()?.parse().map_err(|message| (start, message))?;
        } else if let Some(model) = lexer.eat_named(TlsModel::from_name) {
            data.tls_model = model;
        } else if let Some(attributes) = data.attributes_mut() {
            attribute(attributes, lexer)?;
        } else if let Some(global) = data.global_mut() {
            global.read_only |= lexer.eat_word("read_only");
            global.thread_local |= lexer.eat_word("thread_local");
        }
        data.keep |= lexer.eat_word("keep");
        data.retain |= lexer.eat_word("retain");
        Ok(lexer.offset != start)
    }

    fn finish(&mut self, later: Later, lexer: &mut Lexer<'a>) -> Parsed<()> {
        match later {
            Later::Body(symbol) => parse_body(self, symbol, lexer)?,
            Later::Data(symbol) => {
                let data = self.data(lexer)?;
                self.module.symbol_mut(symbol).global_mut().expect("only globals have data").data = Some(data);
            }
            Later::Target(symbol) => {
                lexer.expect_word("of")?;
                let (target, data) = (self.symbol(lexer)?, self.module.symbol_mut(symbol));
                if let SymbolKind::Label(_) = data.kind {
                    (data.kind, data.linkage) = (SymbolKind::Label(target), Linkage::Internal);
                } else {
                    data.kind = SymbolKind::Alias(target);
                    while self.property(symbol, lexer)? {}
                }
            }
            Later::Initializer { is_constructor } => {
                let (start, function) = (lexer.offset, self.symbol(lexer)?);
                let priority = if lexer.eat_word("priority") { lexer.number()? } else { u16::MAX };
                verify_initializer(&self.module, function).map_err(|message| (start, message))?;
                let list = if is_constructor { &mut self.module.constructors } else { &mut self.module.destructors };
                list.push(Initializer { function, priority });
            }
        }
        lexer.end_line()
    }

    fn data(&self, lexer: &mut Lexer<'a>) -> Parsed<Data> {
        let mut data = Data { bytes: lexer.bytes()?, addresses: Vec::new() };
        while lexer.eat(",") {
            let mut address = DataAddress::pointer(0, self.symbol(lexer)?, lexer.addend()?);
            if lexer.eat_word("minus") {
                address.minus = Some(self.symbol(lexer)?);
                lexer.expect_word("size")?;
                address.size = lexer.number()?;
            }
            lexer.expect_word("at")?;
            data.addresses.push(DataAddress { offset: lexer.number()?, ..address });
        }
        Ok(data)
    }

    fn type_definition(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let (start, name) = (lexer.offset, lexer.word("a type's name")?);
        lexer.expect("=")?;
        let ty = if lexer.eat("[") {
            let element = self.ty(lexer)?;
            let length = lexer.expect(",").and_then(|()| lexer.number())?;
            lexer.expect("]")?;
            self.module.types.array_of(element, length)
        } else {
            self.struct_definition(lexer)?
        };
        if Type::from_name(name).is_some() || self.types.insert(name, located(start, ty)?).is_some() {
            return Err((start, format!("the type `{name}` is already defined")));
        }
        Ok(())
    }

    /// Either every field has an offset and a size follows, or none has and the layout is C's.
    fn struct_definition(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Result<Type, BuildError>> {
        let (mut members, mut fields) = (Vec::new(), Vec::new());
        lexer.list("{", "}", |lexer| {
            let ty = self.ty(lexer)?;
            if !fields.is_empty() || (members.is_empty() && lexer.peek_word() == "at") {
                lexer.expect_word("at")?;
                fields.push(Field { ty, offset: lexer.number()? });
            }
            members.push(ty);
            Ok(())
        })?;
        if fields.is_empty() && (!members.is_empty() || lexer.at_line_end()) {
            return Ok(self.module.types.struct_of(members));
        }
        let size = lexer.expect_word("size").and_then(|()| lexer.number())?;
        let alignment = lexer.expect_word("align").and_then(|()| lexer.number())?;
        Ok(self.module.types.explicit_struct(fields, size, alignment))
    }

    pub(super) fn ty(&self, lexer: &mut Lexer<'a>) -> Parsed<Type> {
        lexer.named("a type", |name| Type::from_name(name).or_else(|| self.types.get(name).copied()))
    }

    pub(super) fn symbol(&self, lexer: &mut Lexer<'a>) -> Parsed<Symbol> {
        let (start, name) = (lexer.offset, lexer.symbol_name()?);
        self.module.lookup(&name).ok_or_else(|| (start, format!("`@{name}` is not declared")))
    }

    pub(super) fn signature(&mut self, lexer: &mut Lexer<'a>) -> Parsed<SignatureId> {
        let (start, convention) = (lexer.offset, lexer.eat_named(Convention::from_name).unwrap_or_default());
        let mut signature = Signature::default().with_convention(convention);
        let parameter = |lexer: &mut Lexer<'a>| -> Parsed<Parameter> {
            Ok(Parameter {
                ty: self.ty(lexer)?,
                extension: lexer.eat_named(Extension::from_name).unwrap_or(Extension::None),
            })
        };
        lexer.list("(", ")", |lexer| {
            if !signature.is_variadic() && lexer.eat_word("...") {
                signature.fixed_parameters = Some(signature.parameters.len() as u32);
                return Ok(());
            }
            parameter(lexer).map(|parameter| signature.parameters.push(parameter))
        })?;
        if lexer.eat("->") {
            lexer.list("(", ")", |lexer| parameter(lexer).map(|result| signature.results.push(result)))?;
        }
        located(start, self.module.intern_signature(signature))
    }
}

fn read_version(lexer: &mut Lexer<'_>) -> Parsed<u32> {
    if !lexer.eat_word("luffer") {
        return lexer.expected(&format!("the first line `luffer {TEXT_VERSION}`"));
    }
    let (start, version) = (lexer.offset, lexer.number::<u32>()?);
    if !(1..=TEXT_VERSION).contains(&version) {
        return Err((start, format!("the file has version {version}, and this release reads up to {TEXT_VERSION}")));
    }
    lexer.end_line().map(|()| version)
}

fn target(lexer: &mut Lexer<'_>) -> Parsed<TargetInfo> {
    let (name, mut members) = (lexer.string()?, Vec::new());
    lexer.expect_word("char")?;
    let sign =
        lexer.named("`signed` or `unsigned`", |word| ["unsigned", "signed"].iter().position(|&it| it == word))?;
    let [long, long_double] = ["long", "long_double"]
        .map(|word| lexer.expect_word(word).and_then(|()| lexer.named("a value type", Type::from_name)));
    let (long, long_double) = (long?, long_double?);
    lexer.expect_word("va_list")?;
    lexer.list("[", "]", |lexer| {
        let named =
            [("next", VaMember::Next), ("saved", VaMember::Saved)].into_iter().find(|(word, _)| lexer.eat_word(word));
        members.push(named.map_or_else(|| lexer.number().map(VaMember::Counter), |(_, member)| Ok(member))?);
        Ok(())
    })?;
    Ok(TargetInfo { name: name.into(), char_is_signed: sign == 1, long, long_double, va_list: members.into() })
}

fn attribute(attributes: &mut Attributes, lexer: &mut Lexer<'_>) -> Parsed<()> {
    attributes.inlining = lexer.eat_named(Inlining::from_name).unwrap_or(attributes.inlining);
    attributes.memory = lexer.eat_named(MemoryUse::from_name).unwrap_or(attributes.memory);
    attributes.switches().for_each(|(word, is_set)| *is_set |= lexer.eat_word(word));
    if lexer.eat_word("features") {
        let (start, list) = (lexer.offset, lexer.string()?);
        attributes.features = attributes.features.change(&list).map_err(|unknown| (start, unknown.to_string()))?;
    }
    if lexer.eat_word("hardened") {
        attributes.hardening = hardening(lexer)?;
    }
    if lexer.eat_word("result") {
        let (index, alignment) = (lexer.number()?, lexer.expect_word("align").and_then(|()| lexer.number())?);
        attributes.result_parameter = Some(ResultParameter { index, alignment });
    }
    for (word, parameters) in attributes.parameter_sets() {
        if lexer.eat_word(word) {
            let (start, index) = (lexer.offset, lexer.number()?);
            *parameters |= 1u64.checked_shl(index).ok_or((start, "expected an index below 64".into()))?;
        }
    }
    Ok(())
}

fn hardening(lexer: &mut Lexer<'_>) -> Parsed<crate::Hardening> {
    let start = lexer.offset;
    lexer.string()?.parse().map_err(|message| (start, message))
}
