//! Joins modules into one, resolving names as a system linker would.

use crate::{
    DebugId, FileId, Function, HandleMap, Initializer, Inst, Linkage, Module, Payload, Shape, SignatureId, Symbol,
    SymbolData, SymbolKind, TargetInfo, TlsModel, Type, Visibility,
};
use hashbrown::HashMap;

/// Two modules that disagree about a symbol, or about their target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkError {
    /// The symbol's name, or the target's.
    pub symbol: String,
    /// The name of the earlier module.
    pub first: String,
    /// The name of the later module.
    pub second: String,
    problem: &'static str,
}

impl std::error::Error for LinkError {}

impl std::fmt::Display for LinkError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { symbol, problem, first, second } = self;
        write!(f, "`{symbol}` {problem} `{first}` and `{second}`")
    }
}

/// Joins verified modules into one with this name.
///
/// A name means its strongest definition: a plain one, then the largest common one, then the first weak one.
/// Of the groups that share a name, the first counts.
/// Internal symbols are renamed where they clash. Calls keep their own signatures, so declarations may differ,
/// but not in how they pass an aggregate.
pub fn link(name: &str, mut modules: Vec<Module>) -> Result<Module, LinkError> {
    let target = common_target(&modules)?;
    yield_repeated_groups(&mut modules);
    crate::assembly::separate_private_names(&mut modules);
    let resolutions = resolve(&modules)?;
    let mut output = Module::new(name);
    output.types.target = target;
    output.pins_register = modules.iter().any(|module| module.pins_register);
    output.is_host_code = modules.iter().all(|module| module.is_host_code);
    output.hardening = crate::hardening::join(&mut modules);
    // There is one unit of DWARF, and C's syntax is the one that serves a mixture.
    let described = modules.iter().filter(|module| module.debug_language.is_some() || !module.debug_items().is_empty());
    output.debug_language = described.map(|it| it.debug_language).reduce(|a, b| a.filter(|_| a == b)).flatten();
    // External names go in first, so that no internal symbol takes one.
    for resolution in &resolutions {
        let name = modules[resolution.module].symbol(resolution.symbol).name();
        output.add_symbol(name, SymbolKind::Removed).expect("a verified name, resolved once");
    }
    for (index, module) in modules.iter_mut().enumerate() {
        Mover::new(module, &mut output).move_all(index, &resolutions);
    }
    for module in modules.iter().filter(|module| !module.assembly.is_empty()) {
        output.assembly += if output.assembly.is_empty() { "" } else { ".text\n" };
        output.add_assembly(&module.assembly);
    }
    // A statement may name what only another module declares.
    let templates = output.bodies().flat_map(|body| &body.assembly).map(|it| it.template.as_str());
    let templates = templates.collect::<Vec<_>>().join("\n");
    output.keep_names_in(&templates);
    Ok(output)
}

/// A group that an earlier module has too gives way to it: its definitions are weak, and its constructors do not run.
fn yield_repeated_groups(modules: &mut [Module]) {
    let mut owners = HashMap::<Box<str>, usize>::new();
    for (index, module) in modules.iter_mut().enumerate() {
        let mut is_repeated = HandleMap::filled(module.symbol_count(), false);
        for (symbol, data) in module.symbols().filter(|(_, data)| data.is_defined()) {
            is_repeated[symbol] =
                data.group.clone().is_some_and(|group| *owners.entry(group).or_insert(index) != index);
        }
        for symbol in is_repeated.keys() {
            if is_repeated[symbol] && module.symbol(symbol).linkage == Linkage::External {
                module.symbol_mut(symbol).linkage = Linkage::Weak;
            }
        }
        module.constructors.retain(|each| !is_repeated[each.function]);
        module.destructors.retain(|each| !is_repeated[each.function]);
    }
}

fn common_target(modules: &[Module]) -> Result<Option<TargetInfo>, LinkError> {
    let mut bound = modules.iter().filter_map(|module| Some((module, module.target()?)));
    let Some((first, target)) = bound.next() else { return Ok(None) };
    let Some((second, other)) = bound.find(|&(_, other)| other != target) else { return Ok(Some(target.clone())) };
    let problem =
        if other.name == target.name { "has different data models in" } else { "is the target of only one of" };
    Err(LinkError { symbol: target.name.to_string(), first: first.name.clone(), second: second.name.clone(), problem })
}

/// What all modules together say of one external name.
struct Resolution {
    module: usize,
    symbol: Symbol,
    visibility: Visibility,
    alignment: u32,
    tls_model: TlsModel,
    call_error: Option<Box<str>>,
    /// Some module says that it is not the C library's function of this name.
    no_builtins: bool,
}

/// Orders the claims to a name. Of equal ones, the first wins.
fn strength(module: &Module, data: &SymbolData) -> (u8, u64) {
    match (data.linkage, data.is_defined()) {
        (Linkage::Weak, false) => (0, 0),
        (Linkage::InlineOnly, _) => (2, 0),
        (_, false) => (1, 0),
        (Linkage::Weak | Linkage::OneDefinition, true) => (3, 0),
        (Linkage::Common, true) => (4, data.global().map_or(0, |global| module.types.size(global.ty))),
        (_, true) => STRONGEST,
    }
}

const STRONGEST: (u8, u64) = (5, 0);

fn resolve(modules: &[Module]) -> Result<Vec<Resolution>, LinkError> {
    let (mut resolutions, mut by_name) = (Vec::new(), HashMap::new());
    for (index, module) in modules.iter().enumerate() {
        for (symbol, data) in module.symbols().filter(|(_, data)| data.linkage != Linkage::Internal) {
            let claim = Resolution {
                module: index,
                symbol,
                visibility: data.visibility,
                alignment: module.alignment(symbol),
                tls_model: data.tls_model,
                call_error: data.call_error.clone(),
                no_builtins: data.attributes().no_builtins,
            };
            match *by_name.entry(data.name()).or_insert(resolutions.len()) {
                position if position == resolutions.len() => resolutions.push(claim),
                position => resolutions[position].meet(claim, modules)?,
            }
        }
    }
    Ok(resolutions)
}

impl Resolution {
    fn meet(&mut self, claim: Resolution, modules: &[Module]) -> Result<(), LinkError> {
        let (first, second) = (&modules[self.module], &modules[claim.module]);
        let (old, new) = (strength(first, first.symbol(self.symbol)), strength(second, second.symbol(claim.symbol)));
        let clash = |problem| {
            let symbol = first.symbol(self.symbol).name().into();
            Err(LinkError { symbol, first: first.name.clone(), second: second.name.clone(), problem })
        };
        if (old, new) == (STRONGEST, STRONGEST) {
            return clash("is defined in both");
        }
        if signature_of(first, self.symbol).is_some() != signature_of(second, claim.symbol).is_some() {
            return clash("is a function in only one of");
        }
        if first.is_thread_local(self.symbol) != second.is_thread_local(claim.symbol) {
            return clash("is thread-local in only one of");
        }
        if let (Some(ours), Some(theirs)) = (signature_of(first, self.symbol), signature_of(second, claim.symbol))
            && crate::passing::disagree((first, ours), (second, theirs))
        {
            return clash("passes an aggregate differently in");
        }
        if self.visibility == Visibility::Default || claim.visibility == Visibility::Hidden {
            self.visibility = claim.visibility;
        }
        self.alignment = self.alignment.max(claim.alignment);
        self.tls_model = self.tls_model.max(claim.tls_model);
        self.call_error = self.call_error.take().or(claim.call_error);
        self.no_builtins |= claim.no_builtins;
        if new > old {
            (self.module, self.symbol) = (claim.module, claim.symbol);
        }
        Ok(())
    }
}

fn signature_of(module: &Module, symbol: Symbol) -> Option<&crate::Signature> {
    module.symbol(module.resolve_alias(symbol)).signature().map(|id| module.signature(id))
}

/// Moves one module into the output, translating every handle.
struct Mover<'a> {
    input: &'a mut Module,
    output: &'a mut Module,
    aggregates: Vec<Type>,
    signatures: HandleMap<SignatureId, SignatureId>,
    files: HandleMap<FileId, FileId>,
    /// How many debug items the output had before this module's.
    earlier_items: u32,
    /// What a use of each symbol means, and where its own definition goes, if anywhere.
    uses: HandleMap<Symbol, Symbol>,
    homes: HandleMap<Symbol, Option<Symbol>>,
}

impl<'a> Mover<'a> {
    fn new(input: &'a mut Module, output: &'a mut Module) -> Self {
        let mut aggregates = Vec::new();
        for (_, aggregate) in input.types.iter() {
            let ty = match &aggregate.shape {
                Shape::Array { element, length } => output.types.array_of(translate(&aggregates, *element), *length),
                Shape::Struct(fields) => {
                    let fields =
                        fields.iter().map(|field| crate::Field { ty: translate(&aggregates, field.ty), ..*field });
                    output.types.explicit_struct(fields, aggregate.size, aggregate.alignment)
                }
            };
            aggregates.push(ty.expect("the type was valid in its own module"));
        }
        let signatures = input.signatures().values().iter().cloned().map(|mut signature| {
            signature
                .parameters
                .iter_mut()
                .chain(&mut signature.results)
                .for_each(|each| each.ty = translate(&aggregates, each.ty));
            output.intern_signature(signature).expect("the signature was valid in its own module")
        });
        let signatures = signatures.collect();
        let files = input.files().values().iter().map(|path| output.intern_file(path)).collect();
        let earlier_items = output.debug_items().len() as u32;
        for id in input.debug_items().keys() {
            output.import_debug_item(input, id, |id| DebugId(earlier_items + id.0));
        }
        Self {
            input,
            output,
            aggregates,
            signatures,
            files,
            earlier_items,
            uses: HandleMap::default(),
            homes: HandleMap::default(),
        }
    }

    fn move_all(mut self, index: usize, resolutions: &[Resolution]) {
        self.place_symbols(index, resolutions);
        for symbol in self.homes.keys() {
            let Some(home) = self.homes[symbol] else { continue };
            self.move_symbol(symbol, home, resolutions.get(home.index()));
            if let Some(mut body) = self.input.take_body(symbol) {
                translate_body(&mut body, home, &mut self);
                self.output.set_checked_body(body);
                self.output.has_raw_edits |= self.input.has_raw_edits;
            }
        }
        let translate = |each: &Initializer| Initializer { function: self.uses[each.function], ..*each };
        self.output.constructors.extend(self.input.constructors.iter().map(translate));
        self.output.destructors.extend(self.input.destructors.iter().map(translate));
    }

    fn place_symbols(&mut self, index: usize, resolutions: &[Resolution]) {
        for symbol in (0..self.input.symbol_count() as u32).map(Symbol) {
            let data = self.input.symbol(symbol);
            let (used, is_own) = if data.kind == SymbolKind::Removed {
                (self.output.symbol_named(data.name()), false)
            } else if data.linkage == Linkage::Internal {
                (add_internal(self.output, data.name()), true)
            } else {
                let used = self.output.lookup(data.name()).expect("every external name was added");
                (used, resolutions[used.index()].module == index)
            };
            self.uses.push(used);
            self.homes.push(is_own.then_some(used));
        }
        // An alias or a label belongs to the definition beside it, which stays, unnamed, even if another wins.
        for (symbol, data) in self.input.symbols() {
            if let SymbolKind::Alias(owner) | SymbolKind::Label(owner) = data.kind
                && self.homes[symbol].is_some()
                && self.homes[owner].is_none()
            {
                self.homes[owner] = Some(add_internal(self.output, self.input.symbol(owner).name()));
            }
        }
    }

    fn move_symbol(&mut self, symbol: Symbol, home: Symbol, resolution: Option<&Resolution>) {
        let mut data = self.input.symbol(symbol).clone();
        match &mut data.kind {
            SymbolKind::Function { signature, .. } => *signature = self.signatures[*signature],
            SymbolKind::Global(global) => {
                global.ty = translate(&self.aggregates, global.ty);
                for address in global.data.iter_mut().flat_map(|data| &mut data.addresses) {
                    (address.symbol, address.minus) = (
                        self.uses[address.symbol],
                        address.minus.map(|minus| if minus == symbol { home } else { self.uses[minus] }),
                    );
                }
            }
            SymbolKind::Alias(owner) | SymbolKind::Label(owner) => {
                *owner = self.homes[*owner].expect("an owner has a home")
            }
            SymbolKind::Removed => {}
        }
        match resolution {
            Some(resolution) if resolution.alignment > self.input.alignment(symbol) && data.is_defined() => {
                (data.visibility, data.alignment) = (resolution.visibility, Some(resolution.alignment));
            }
            Some(resolution) => data.visibility = resolution.visibility,
            None => data.linkage = Linkage::Internal,
        }
        if let Some(resolution) = resolution {
            (data.tls_model, data.call_error) = (resolution.tls_model, resolution.call_error.clone());
            if let SymbolKind::Function { attributes, defined: false, .. } = &mut data.kind {
                attributes.no_builtins = resolution.no_builtins;
            }
        }
        data.debug = data.debug.map(|id| self.debug(id));
        data.name = self.output.symbol(home).name().into();
        *self.output.symbol_mut(home) = data;
    }
}

impl Translation for Mover<'_> {
    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        self.uses[symbol]
    }

    fn signature(&mut self, signature: SignatureId) -> SignatureId {
        self.signatures[signature]
    }

    fn file(&mut self, file: FileId) -> FileId {
        self.files[file]
    }

    fn debug(&mut self, id: DebugId) -> DebugId {
        DebugId(self.earlier_items + id.0)
    }

    fn ty(&mut self, ty: Type) -> Type {
        translate(&self.aggregates, ty)
    }
}

/// What one module's handles are in another.
pub(crate) trait Translation {
    fn symbol(&mut self, symbol: Symbol) -> Symbol;
    fn signature(&mut self, signature: SignatureId) -> SignatureId;
    fn file(&mut self, file: FileId) -> FileId;
    fn debug(&mut self, id: DebugId) -> DebugId;
    fn ty(&mut self, ty: Type) -> Type;
}

/// Makes a body the definition of `home` in another module.
pub(crate) fn translate_body(body: &mut Function, home: Symbol, to: &mut impl Translation) {
    (body.symbol, body.signature) = (home, to.signature(body.signature));
    body.map_symbols(|symbol| to.symbol(symbol));
    body.labels.iter_mut().for_each(|label| *label = to.symbol(*label));
    if let Some(table) = &mut body.exceptions {
        table.personality = to.symbol(table.personality);
        table.types.iter_mut().flatten().for_each(|ty| *ty = to.symbol(*ty));
    }
    for source in body.locations.values_mut() {
        source.file = to.file(source.file);
        source.scope = source.scope.map(|id| to.debug(id));
        source.inlined.iter_mut().for_each(|inlined| inlined.function = to.symbol(inlined.function));
    }
    for inst in (0..body.inst_count() as u32).map(Inst) {
        let data = body.data_mut(inst);
        match data.opcode.info().payload {
            Payload::Signature => *data = data.with_immediate(to.signature(data.signature()).0),
            Payload::Type => *data = data.with_immediate(to.ty(data.aggregate_type()).0),
            _ => {}
        }
    }
}

fn translate(aggregates: &[Type], ty: Type) -> Type {
    ty.aggregate_index().map_or(ty, |index| aggregates[index])
}

/// Reserves a symbol with this name, or with a number added if the name is taken.
fn add_internal(output: &mut Module, name: &str) -> Symbol {
    output.add_symbol(name, SymbolKind::Removed).unwrap_or_else(|_| output.add_unique(name, SymbolKind::Removed))
}
