//! Everything about loading that needs no lock: deciding what each symbol is to other modules, and compiling.

use crate::checks::Checks;
use crate::engine::Shared;
use crate::interface::{Interface, Kind};
use crate::tiers::{self, Source, labels};
use crate::{JitError, Strategy, os};
use luffer_codegen::{CompiledModule, Host, Referent};
use luffer_ir::{
    Convention, F80, Function, HandleMap, I32, I128, Initializer, Linkage, Module, Parameter, Signature, SignatureId,
    Symbol, SymbolData, SymbolKind,
};
use luffer_object_emit::Exceptions;
use std::sync::Arc;

/// Whether a module's names can be defined again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Load,
    Define,
}

/// What a symbol is to other modules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing.
    Private,
    /// A declaration that nothing refers to.
    Unused,
    /// A declaration that something must define, unless it is weak.
    Import,
    /// A declaration that only a body which may never be compiled refers to.
    OptionalImport,
    /// A definition that they can use.
    Export,
    /// The same, unless one of them has defined it already.
    Weak,
}

pub(super) struct Prepared<'a> {
    pub mode: Mode,
    host: &'static dyn Host,
    /// The optimised module. If it is lazy, most of its functions are only declared.
    pub module: &'a Module,
    pub compiled: CompiledModule,
    pub helpers: Vec<(Referent, usize)>,
    /// What the engine gives its checks, and what the runtime's helpers get of a process that is hidden.
    pub for_helpers: Vec<(Symbol, usize)>,
    pub roles: HandleMap<Symbol, Role>,
    /// The signature that each external function was given with. Passes may put an equivalent in its place.
    signatures: HandleMap<Symbol, Option<SignatureId>>,
    /// For a lazy module, the whole of it, and the functions that were not compiled.
    pub source: Option<Arc<Source>>,
    pub deferred: Vec<Symbol>,
}

/// The symbols whose addresses a body has among its constants, or in its exception table.
pub(crate) fn mentioned_symbols(function: &Function) -> impl Iterator<Item = Symbol> {
    function.symbols().chain(function.exceptions.iter().flat_map(|table| table.symbols()))
}

/// Makes constructors and destructors of the functions that globals list in the sections where a linker would find them.
pub(crate) fn adopt_initializer_sections(module: &mut Module) {
    let (mut constructors, mut destructors) = (Vec::new(), Vec::new());
    for (_, data) in module.symbols() {
        let Some((section, contents)) = data.section.as_deref().zip(data.global().and_then(|it| it.data.as_ref()))
        else {
            continue;
        };
        let numbered = section.rsplit_once('.').and_then(|(name, number)| Some((name, number.parse().ok()?)));
        let (list, priority) = match numbered.unwrap_or((section, u16::MAX)) {
            (".preinit_array", _) => (&mut constructors, 0),
            (".init_array", priority) => (&mut constructors, priority),
            (".fini_array", priority) => (&mut destructors, priority),
            _ => continue,
        };
        list.extend(contents.addresses.iter().map(|address| Initializer { function: address.symbol, priority }));
    }
    module.constructors.append(&mut constructors);
    module.destructors.append(&mut destructors);
}

fn role(data: &SymbolData) -> Role {
    match data.linkage {
        _ if !data.is_defined() => Role::Unused,
        Linkage::Internal => Role::Private,
        Linkage::Weak | Linkage::Common | Linkage::OneDefinition => Role::Weak,
        Linkage::External | Linkage::InlineOnly => Role::Export,
    }
}

fn all_symbols(module: &Module) -> impl Iterator<Item = &SymbolData> {
    (0..module.symbol_count() as u32).map(|index| module.symbol(Symbol(index)))
}

pub(super) fn prepare<'a>(shared: &Shared, module: &'a mut Module, mode: Mode) -> Result<Prepared<'a>, JitError> {
    shared.check_target(module)?;
    if let Some(resolver) = module.first_resolver() {
        let name = module.symbol(resolver).name();
        return Err(JitError::Compile(format!("`{name}` is an `ifunc`, which only an object can hold").into()));
    }
    if !module.assembly.trim().is_empty() {
        let message = format!("`{}` has assembly outside functions, which only an object can hold", module.name);
        return Err(JitError::compile(message));
    }
    if let Some(profile) = shared.backend.profile() {
        let _mode = os::DefaultFloatMode::enter();
        profile.apply(module);
    }
    // With the process hidden, no name can be the C library's.
    let hides_process = !shared.options.process_symbols;
    let is_provided =
        |name: &str| hides_process || shared.host.is_added(name) || shared.state.lock().find(name).is_some();
    let mut for_helpers = if hides_process { crate::host::needed_by_helpers(module) } else { Vec::new() };
    os::add_startup_code(module, is_provided)?;
    for symbol in (0..module.symbol_count() as u32).map(Symbol) {
        // A function that the embedder provides is not the C library's, whatever its name.
        let data = module.symbol(symbol);
        if data.signature().is_some() && !data.is_defined() && is_provided(data.name()) {
            module.symbol_mut(symbol).attributes_mut().into_iter().for_each(|it| it.no_builtins = true);
        }
    }
    let checks = Arc::new(Checks::plan(shared, module, mode));
    let mut roles: HandleMap<Symbol, Role> = all_symbols(module).map(role).collect();
    let given_signature = |data: &SymbolData| match data.kind {
        _ if data.linkage == Linkage::Internal => None,
        SymbolKind::Alias(target) => module.symbol(target).signature(),
        _ => data.signature(),
    };
    let signatures = all_symbols(module).map(given_signature).collect();
    for symbol in roles.keys().filter(|&symbol| mode == Mode::Define && roles[symbol] == Role::Export) {
        // Passes then neither inline a function nor conclude anything from its body.
        if module.symbol(module.resolve_alias(symbol)).signature().is_some() {
            module.symbol_mut(symbol).linkage = Linkage::Weak;
        }
    }

    let is_lazy = shared.options.strategy != Strategy::Eager;
    let (source, deferred) = is_lazy.then(|| defer(shared, module, &mut roles, checks.clone())).unzip();
    let deferred = deferred.unwrap_or_default();
    for (symbol, address) in checks.add(shared, module, Some)? {
        roles.grow(module.symbol_count(), Role::Unused);
        roles[symbol] = Role::Import;
        for_helpers.push((symbol, address));
    }
    let has_work = source.is_none() || module.bodies().next().is_some();
    let compiled = if has_work { shared.compile(module, false)? } else { CompiledModule::default() };

    if module.symbol_count() < roles.len() {
        return Err(JitError::compile("a pass replaced the module with one that has fewer symbols"));
    }
    for data in all_symbols(module).skip(roles.len()) {
        roles.push(if data.is_defined() { Role::Private } else { Role::Unused });
    }
    for_each_referent(module, &compiled, |symbol| want(&mut roles, symbol, Role::Import));
    let helpers = super::resolve_helpers(module, &compiled)?;
    Ok(Prepared {
        mode,
        host: shared.platform.host,
        module,
        compiled,
        helpers,
        for_helpers,
        roles,
        signatures,
        source,
        deferred,
    })
}

/// Leaves only the part of a lazy module that is loaded at once. Gives the whole, and the functions left out.
fn defer(
    shared: &Shared,
    module: &mut Module,
    roles: &mut HandleMap<Symbol, Role>,
    checks: Arc<Checks>,
) -> (Arc<Source>, Vec<Symbol>) {
    for body in module.bodies() {
        let wanted = if module.symbol(body.symbol).is_defined() { Role::Import } else { Role::OptionalImport };
        for symbol in mentioned_symbols(body).filter(|&symbol| module.contains(symbol)) {
            let is_optional = module.symbol(symbol).linkage == Linkage::InlineOnly;
            want(roles, symbol, if is_optional { Role::OptionalImport } else { wanted });
        }
    }
    let is_tiered = matches!(shared.options.strategy, Strategy::Tiered { .. });
    let (rest, deferred, numbers) = split(module, is_tiered);
    (Arc::new(Source::new(std::mem::replace(module, rest), checks, numbers, is_tiered)), deferred)
}

fn want(roles: &mut HandleMap<Symbol, Role>, symbol: Symbol, role: Role) {
    if matches!(roles[symbol], Role::Unused | Role::OptionalImport) {
        roles[symbol] = role;
    }
}

fn for_each_referent(module: &Module, compiled: &CompiledModule, mut visit: impl FnMut(Symbol)) {
    for relocation in compiled.functions.iter().flat_map(|function| &function.relocations) {
        if let Referent::Symbol(symbol) = relocation.referent {
            visit(symbol);
        }
    }
    compiled
        .functions
        .iter()
        .filter_map(|function| function.exceptions.as_ref())
        .flat_map(|table| table.symbols())
        .for_each(&mut visit);
    let contents = module.symbols().filter_map(|(_, data)| data.global()?.data.as_ref());
    contents.flat_map(|data| &data.addresses).for_each(|address| visit(address.symbol));
    module.constructors.iter().chain(&module.destructors).for_each(|initializer| visit(initializer.function));
}

/// The part of a lazy module that is loaded at once, the functions that are left out of it, and their labels.
///
/// That part is the data, and the functions that something names by more than an entry's address: those with labels
/// that are not [numbered](labels), an alias or an alignment, and the personality routine. It also has what may run in a signal handler, where nothing
/// can be compiled. Its symbols are external, since code that the passes do not see uses them.
fn split(module: &mut Module, is_tiered: bool) -> (Module, Vec<Symbol>, labels::Numbers) {
    let is_pinned = |body: &&Function| {
        let data = module.symbol(body.symbol);
        let has_addresses = !body.labels.is_empty() && !is_tiered;
        data.is_defined()
            && (has_addresses || module.alignment(body.symbol) > 16 || data.name() == Exceptions::PERSONALITY)
    };
    let mut pinned: Vec<Symbol> = module.bodies().filter(is_pinned).map(|body| body.symbol).collect();
    pinned.extend(labels::needing_addresses(module));
    pinned.extend(run_by_signals(module));
    // Compiling on the way in would destroy registers that such a function must keep.
    let is_windows = |body: &&Function| module.signature(body.signature).convention == Convention::Windows;
    pinned.extend(
        module.bodies().filter(is_windows).map(|body| body.symbol).filter(|&it| module.symbol(it).is_defined()),
    );
    let aliases = module.symbols().filter(|(_, data)| matches!(data.kind, SymbolKind::Alias(_)));
    pinned
        .extend(aliases.map(|(alias, _)| module.resolve_alias(alias)).filter(|&target| module.body(target).is_some()));
    let labelled = module.bodies().filter(|body| !body.labels.is_empty() && !module.symbol(body.symbol).is_defined());
    let mut copied: Vec<Symbol> =
        labelled.map(|body| body.symbol).chain(tiers::inlinable(module, &pinned, &[], false)).collect();
    pinned.sort_unstable();
    copied.sort_unstable();
    let is_numbered = |function| module.symbol(function).is_defined() && pinned.binary_search(&function).is_err();
    let numbers = labels::Numbers::new(module.bodies().filter(|body| is_numbered(body.symbol)));
    numbers.write_into_data(module);

    let functions: Vec<Symbol> = module.bodies().map(|body| body.symbol).collect();
    let bodies: Vec<_> = functions.iter().filter_map(|&symbol| module.take_body(symbol)).collect();
    let (mut rest, mut deferred) = (module.clone(), Vec::new());
    numbers.labels().for_each(|label| rest.remove(label));
    for symbol in (0..rest.symbol_count() as u32).map(Symbol) {
        let data = rest.symbol_mut(symbol);
        if data.linkage == Linkage::Internal && !matches!(data.kind, SymbolKind::Label(_)) {
            data.linkage = Linkage::External;
        } else if data.linkage == Linkage::OneDefinition {
            // It must stay though nothing here uses it, and may be left with no body.
            data.linkage = Linkage::Weak;
        }
    }
    for body in bodies {
        let symbol = body.symbol;
        let (is_pinned, is_copied) = (pinned.binary_search(&symbol).is_ok(), copied.binary_search(&symbol).is_ok());
        deferred.extend((!is_pinned && module.symbol(symbol).is_defined()).then_some(symbol));
        if is_pinned || is_copied {
            rest.set_body(body.clone());
        } else if let SymbolKind::Function { defined, .. } = &mut rest.symbol_mut(symbol).kind {
            *defined = false;
        }
        if is_copied {
            rest.symbol_mut(symbol).linkage = Linkage::InlineOnly;
        }
        module.set_body(body);
    }
    (rest, deferred, numbers)
}

/// In a module that installs signal handlers: the functions that could be one, and all that those refer to.
fn run_by_signals(module: &Module) -> Vec<Symbol> {
    if os::SIGNAL_INSTALLERS.iter().all(|name| module.lookup(name).is_none()) {
        return Vec::new();
    }
    let (escapes, mut is_reached) = (super::escapes::escaping(module), HandleMap::filled(module.symbol_count(), false));
    let is_handler = |signature: &Signature| match &signature.parameters[..] {
        [] => signature.results.is_empty(),
        [number] | [number, _, _] => number.ty == I32 && signature.results.is_empty(),
        _ => false,
    };
    let signature = |symbol| module.symbol(module.resolve_alias(symbol)).signature().map(|id| module.signature(id));
    let mut waiting: Vec<Symbol> =
        escapes.keys().filter(|&symbol| escapes[symbol] && signature(symbol).is_some_and(is_handler)).collect();
    while let Some(symbol) = waiting.pop().map(|symbol| module.resolve_alias(symbol)) {
        if !std::mem::replace(&mut is_reached[symbol], true) {
            let contents = module.symbol(symbol).global().and_then(|global| global.data.as_ref());
            waiting.extend(contents.iter().flat_map(|data| &data.addresses).map(|address| address.symbol));
            waiting
                .extend(module.body(symbol).into_iter().flat_map(mentioned_symbols).filter(|&it| module.contains(it)));
        }
    }
    let functions = module.bodies().map(|body| body.symbol);
    functions.filter(|&symbol| is_reached[symbol] && module.symbol(symbol).is_defined()).collect()
}

impl Prepared<'_> {
    /// The module with all its bodies.
    pub fn whole(&self) -> &Module {
        self.source.as_ref().map_or(self.module, |source| &source.module)
    }

    /// Whether a tail call in it might move a return address, to make room for arguments on the stack.
    pub fn moves_return_addresses(&self) -> bool {
        // A wide vector has a register only with some features.
        let may_lack_register = |it: &Parameter| it.ty.is_aggregate() || it.ty.is_vector() && it.ty.bits() > 128;
        let needs_stack = |signature: &Signature| {
            // Results that go to memory take a register for their address.
            let has_address = signature.results.len() > 1 || signature.results.iter().any(may_lack_register);
            signature.parameters.len() + usize::from(has_address) > self.host.register_arguments()
                || signature.parameters.iter().any(|it| may_lack_register(it) || it.ty == F80 || it.ty == I128)
        };
        self.whole().signatures().values().iter().any(|it| it.convention == Convention::Tail && needs_stack(it))
    }

    /// The module that says most about a symbol.
    pub fn describing(&self, symbol: Symbol) -> &Module {
        let source = self.source.as_ref().map(|source| &source.module);
        source.filter(|source| symbol.index() < source.symbol_count()).unwrap_or(self.module)
    }

    pub fn data(&self, symbol: Symbol) -> &SymbolData {
        self.describing(symbol).symbol(symbol)
    }

    /// What a function or global is.
    pub fn kind(&self, symbol: Symbol) -> Option<Kind> {
        let module = self.describing(symbol);
        match &module.symbol(module.resolve_alias(symbol)).kind {
            SymbolKind::Function { signature, attributes, .. } => {
                let given = self.signatures.get(symbol).copied().flatten().unwrap_or(*signature);
                let interface = Interface::new(self.host, &module.types, module.signature(given));
                Some(Kind::Function(Arc::new(interface.with_features(attributes.features))))
            }
            SymbolKind::Global(global) => {
                let size = module.types.size(global.ty);
                Some(Kind::Global { size, read_only: global.read_only, thread_local: global.thread_local })
            }
            _ => None,
        }
    }
}
