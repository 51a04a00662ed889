//! From the typed tree to IR, through the public builder.
//!
//! Lowering starts from what the unit exports and follows references, so a function or object that nothing uses costs
//! nothing beyond its parsing, and a declaration that nothing uses never reaches the module. This file decides what
//! each name is in the module; the others lower one function.

mod abi;
mod assembly;
mod atomic;
mod bit_precise;
mod builtin;
mod call;
mod complex;
mod condition;
mod debug;
mod emulated;
mod exits;
mod expression;
mod filling;
mod half;
mod initializer;
mod library;
mod machine;
mod place;
mod reversed;
mod sanitize;
mod statement;
mod tuning;
mod unwinding;
mod vector;

use std::borrow::Cow;
use std::collections::VecDeque;

use hashbrown::HashMap;
use luffer_ir::builder::{Block, Builder, Value};
use luffer_ir::{self as ir, BuildError, Module, SymbolKind};

use crate::ast::{Base, Definition, Expr, Flags, Function, Global, GlobalId, Image, Linkage, StringId, Unit};
use crate::options::Options;
use crate::session::Session;
use crate::source::Position;
use crate::types::{Type, Types};

/// Lowers a unit that has no errors. What only this stage can find wrong is returned with its place.
pub(crate) fn lower(
    unit: &Unit,
    session: &Session,
    options: &Options,
    name: &str,
) -> Result<Module, (Position, String)> {
    let mut module = Module::new(name);
    module.is_host_code = true;
    module.hardening = options.hardening.of_control_flow();
    module.set_target(options.target.info.clone()).expect("a new module takes any target of the table");
    let mut shared = Shared {
        unit,
        session,
        options,
        definitions: HashMap::new(),
        by_symbol_name: HashMap::new(),
        symbols: vec![None; unit.globals.len()],
        expansions: vec![None; unit.globals.len()],
        strings: vec![None; unit.strings.len()],
        labels: vec![Default::default(); unit.labels.len()],
        locals: vec![None; unit.locals.len()],
        abi: abi::Cache::new(unit.types.count()),
        files: Vec::new(),
        descriptions: Default::default(),
        queue: VecDeque::new(),
        spine: Vec::new(),
        pads: vec![None; unit.guards.len()],
        unfilled_pads: Vec::new(),
        wrappers: HashMap::new(),
        wraps: false,
        checking: Default::default(),
        pins_floats: false,
        position: Position::NONE,
        error: None,
    };
    shared.find_definitions();
    shared.start_describing();
    let mut images = Vec::new();
    for root in (0..unit.globals.len()).map(GlobalId::new).filter(|&global| is_root(&unit[global])) {
        shared.symbol(&mut module, root);
    }
    let assembly = shared.outside_assembly();
    shared.declare_names_in(&mut module, &assembly);
    while let Some((global, symbol)) = shared.queue.pop_front().filter(|_| shared.error.is_none()) {
        shared.position = unit[global].position;
        match &unit[global].definition {
            _ if unit[global].flags.has(Flags::CHOSEN_BY_LOADER) => {
                shared.define_by_loader(&mut module, global, symbol)
            }
            Definition::Function(function) => shared.define_function(&mut module, global, symbol, function),
            Definition::Data(image) => {
                // The symbol of a label exists only once its function is lowered, so the data is made last.
                image.addresses.values().for_each(|(address, _)| _ = shared.base_symbol(&mut module, address.base));
                images.push((symbol, image));
            }
            _ => {}
        }
    }
    for (symbol, image) in images {
        let data = shared.data(&mut module, image);
        module.symbol_mut(symbol).global_mut().map(|global| global.data.insert(data));
    }
    if !assembly.is_empty() {
        module.add_assembly(&assembly);
    }
    if options.locations && shared.error.is_none() {
        shared.finish_describing(&mut module);
    }
    if shared.error.is_none() {
        shared.finish_checking(&mut module);
    }
    match shared.error {
        Some(error) => Err(error),
        None if unit.types.has_wide() => bit_precise::with_routines(module, options).map_err(|it| (Position::NONE, it)),
        None => Ok(module),
    }
}

fn is_defined(global: &Global) -> bool {
    !global.flags.has(Flags::WEAK_REFERENCE)
        && (!matches!(global.definition, Definition::Absent) || global.alias().is_some())
}

fn is_second_name(global: &Global) -> bool {
    global.alias().is_some() && !global.flags.has(Flags::CHOSEN_BY_LOADER)
}

fn is_root(global: &Global) -> bool {
    let runs_itself = global.extras.as_ref().is_some_and(|extras| extras.constructor.or(extras.destructor).is_some());
    let is_exported = global.linkage == Linkage::External;
    is_defined(global)
        && !global.flags.has(Flags::INLINE_ONLY)
        && (is_exported || runs_itself || global.flags.has(Flags::KEEP))
}

/// What lasts from one function to the next. The tables are indexed by the tree's handles.
struct Shared<'a> {
    unit: &'a Unit,
    session: &'a Session,
    options: &'a Options,
    /// What defines each symbol name. Assembly names and aliases let several declarations mean one symbol.
    definitions: HashMap<Cow<'a, str>, GlobalId>,
    /// A declaration of each symbol name, once assembly has asked for one.
    by_symbol_name: HashMap<Cow<'a, str>, GlobalId>,
    symbols: Vec<Option<ir::Symbol>>,
    /// The private copy of each wrapper that has been called.
    wrappers: HashMap<GlobalId, ir::Symbol>,
    expansions: Vec<Option<library::Meaning>>,
    strings: Vec<Option<ir::Symbol>>,
    labels: Vec<statement::LabelState>,
    locals: Vec<Option<place::Storage>>,
    abi: abi::Cache,
    files: Vec<Option<ir::FileId>>,
    descriptions: debug::Descriptions,
    /// The definitions that have symbols and are still to be lowered.
    queue: VecDeque<(GlobalId, ir::Symbol)>,
    /// The chains of left operands being lowered.
    spine: Vec<Expr>,
    /// The landing pad of each cleanup, and those that are still empty.
    pads: Vec<Option<Block>>,
    unfilled_pads: Vec<unwinding::Pad>,
    /// Whether signed arithmetic wraps, in the function being lowered.
    wraps: bool,
    checking: sanitize::Checking,
    /// Whether floating operations must run where they are written.
    pins_floats: bool,
    /// The definition being lowered, and the first error.
    position: Position,
    error: Option<(Position, String)>,
}

/// The lowering of one function.
///
/// Every expression yields one [`Value`]. For a structure, a complex number or a vector that the IR has no type for,
/// that is the address of its bytes, which the user of the value must not change. For `void` it is any value.
struct Lowering<'a, 'unit> {
    b: &'a Builder,
    shared: &'a mut Shared<'unit>,
    unit: &'unit Unit,
    types: &'unit Types,
    function: &'unit Function,
    options: &'a Options,
    /// Whether passes will run on it.
    is_optimized: bool,
    result: Type,
    exits: exits::Exits,
    /// The slots whose lives have started in the blocks that are open, and the first that a `goto` ends.
    alive: Vec<Value>,
    alive_floor: usize,
    /// The value of the statement expression being lowered.
    yielded: Value,
    nothing: Value,
    refers_to_itself: bool,
    /// Whether it names a function that `-fno-builtin-NAME` does.
    names_withheld: bool,
}

/// A block that is made only if something goes to it.
type Join = Option<Block>;

impl<'a> Shared<'a> {
    fn fail(&mut self, position: Position, message: String) {
        self.error.get_or_insert((position, message));
    }

    /// The value of a result, or else `fallback` once the error is noted.
    fn checked<R>(&mut self, result: Result<R, BuildError>, fallback: R) -> R {
        result.map_err(|error| self.fail(self.position, error.message)).unwrap_or(fallback)
    }

    fn symbol_name(&self, global: GlobalId) -> Cow<'a, str> {
        let global = &self.unit[global];
        let given = global.extras.as_ref().and_then(|extras| {
            extras
                .alias
                .as_deref()
                .filter(|_| global.flags.has(Flags::WEAK_REFERENCE))
                .or(extras.assembly_name.as_deref())
        });
        given.map(Cow::from).or(global.name.map(|name| self.session.symbols.text(name))).unwrap_or(".Lliteral".into())
    }

    fn find_definitions(&mut self) {
        for (index, global) in self.unit.globals.iter().enumerate() {
            if is_defined(global) && global.linkage != Linkage::None && !self.is_wrapper(global) {
                let name = self.symbol_name(GlobalId::new(index));
                if self.definitions.insert(name.clone(), GlobalId::new(index)).is_some() {
                    self.fail(global.position, format!("the symbol '{name}' is defined twice"));
                }
            }
        }
    }

    /// Whether a function only stands in for the library's at direct calls, as those of `_FORTIFY_SOURCE` do. Its body
    /// is a function of its own, so that its name means the library's everywhere else, also within that body.
    fn is_wrapper(&self, global: &Global) -> bool {
        let has_all =
            [Flags::INLINE_ONLY, Flags::ALWAYS_INLINE, Flags::ARTIFICIAL].iter().all(|&it| global.flags.has(it));
        has_all
            && self.options.optimize
            && matches!(&global.definition, Definition::Function(function) if !self.has_label_addresses(function))
    }

    fn has_label_addresses(&self, function: &Function) -> bool {
        self.unit.labels[function.labels.clone()].iter().any(|label| label.address_taken_in.is_some())
    }

    fn wrapper_symbol(&mut self, module: &mut Module, id: GlobalId) -> ir::Symbol {
        if let Some(&symbol) = self.wrappers.get(&id) {
            return symbol;
        }
        let kind = self.function_kind(module, &self.unit[id], true);
        let symbol = module.add_unique(&format!("{}.inline", self.symbol_name(id)), kind);
        module.symbol_mut(symbol).linkage = ir::Linkage::Internal;
        module.symbol_mut(symbol).no_sanitize = self.exemptions(&self.unit[id]);
        self.queue.push_back((id, symbol));
        self.wrappers.insert(id, symbol);
        symbol
    }

    /// The symbol of a global, declared and queued for definition on its first use.
    fn symbol(&mut self, module: &mut Module, id: GlobalId) -> ir::Symbol {
        if let Some(symbol) = self.symbols[id.index()] {
            return symbol;
        }
        let (global, name) = (&self.unit[id], self.symbol_name(id));
        let is_declaration = !is_defined(global) || self.is_wrapper(global);
        let definer = self.definitions.get(&name).filter(|_| is_declaration);
        let symbol = match (definer, module.lookup(&name)) {
            (Some(&definer), _) => self.symbol(module, definer),
            (None, Some(symbol)) if is_declaration => {
                if !global.flags.has(Flags::WEAK | Flags::WEAK_REFERENCE) {
                    module.symbol_mut(symbol).linkage = ir::Linkage::External;
                }
                symbol
            }
            _ => self.declare(module, id, &name),
        };
        self.symbols[id.index()] = Some(symbol);
        symbol
    }

    /// The symbol of a function that generated code calls.
    fn runtime_symbol(&mut self, module: &mut Module, name: &str, signature: ir::SignatureId) -> ir::Symbol {
        match self.definitions.get(name) {
            Some(&definer) => self.symbol(module, definer),
            None => module.lookup(name).unwrap_or_else(|| {
                self.add_symbol(
                    module,
                    name,
                    SymbolKind::Function { signature, attributes: Default::default(), defined: false },
                )
            }),
        }
    }

    fn add_symbol(&mut self, module: &mut Module, name: &str, kind: SymbolKind) -> ir::Symbol {
        module.add_symbol(name, kind.clone()).unwrap_or_else(|error| {
            self.fail(self.position, error.message);
            module.add_unique("invalid", kind)
        })
    }

    fn declare(&mut self, module: &mut Module, id: GlobalId, name: &str) -> ir::Symbol {
        let global = &self.unit[id];
        let is_alias = is_defined(global) && is_second_name(global);
        let is_function = self.unit.types.is_function(global.ty);
        let is_worth_inlining =
            (self.options.optimize || global.flags.has(Flags::ALWAYS_INLINE)) && !self.is_wrapper(global);
        let has_definition = is_defined(global) && (is_worth_inlining || !global.flags.has(Flags::INLINE_ONLY));
        let kind = match self.alias_target(id).filter(|_| is_alias) {
            Some(target) => SymbolKind::Alias(self.symbol(module, target)),
            None if is_function => self.function_kind(module, global, has_definition),
            None => self.data_kind(module, global),
        };
        if is_alias && !matches!(kind, SymbolKind::Alias(_)) {
            self.fail(global.position, format!("the alias '{name}' must name something that this unit defines"));
        }
        let symbol = if global.linkage == Linkage::None {
            module.add_unique(name, kind)
        } else {
            self.add_symbol(module, name, kind)
        };
        let extras = global.extras.as_deref();
        let data = module.symbol_mut(symbol);
        data.linkage = self.linkage(global, has_definition);
        let is_ours = has_definition && !global.flags.has(Flags::INLINE_ONLY);
        if data.linkage != ir::Linkage::Internal {
            let default = if is_ours { self.options.visibility } else { ir::Visibility::Default };
            data.visibility = extras.and_then(|extras| extras.visibility).unwrap_or(default);
        }
        if has_definition {
            data.no_sanitize = self.exemptions(global);
        }
        data.keep = is_ours && global.flags.has(Flags::KEEP);
        data.retain = is_ours && global.flags.has(Flags::RETAIN);
        data.call_error = extras.and_then(|extras| extras.call_error.as_deref()).filter(|_| is_function).map(Box::from);
        if global.flags.has(Flags::THREAD_LOCAL) {
            data.tls_model = extras.and_then(|extras| extras.tls_model).unwrap_or(self.options.tls_model);
        }
        if is_alias {
            return symbol;
        }
        data.section = extras.and_then(|extras| extras.section.as_deref()).filter(|_| is_ours).map(Box::from);
        if let (Definition::Data(_), Some(ir::Global { read_only: false, thread_local, .. })) =
            (&global.definition, data.global().filter(|_| self.options.stores_zeros && data.section.is_none()))
        {
            data.section = Some(if *thread_local { ".tdata" } else { ".data" }.into());
        }
        data.alignment = if is_function {
            let least = is_ours.then(|| self.options_of(global).function_alignment).flatten();
            Some(global.align).filter(|&align| align > 1).max(least)
        } else {
            Some(self.data_alignment(global))
        };
        if has_definition {
            self.queue.push_back((id, symbol));
        }
        if let Some(extras) = extras.filter(|_| is_ours && is_function) {
            let entry = |priority| ir::Initializer { function: symbol, priority };
            module.constructors.extend(extras.constructor.map(entry));
            module.destructors.extend(extras.destructor.map(entry));
        }
        symbol
    }

    /// The definition at the end of a chain of aliases.
    fn alias_target(&self, alias: GlobalId) -> Option<GlobalId> {
        let target = |link: GlobalId| self.unit[link].alias().filter(|_| is_second_name(&self.unit[link]));
        let chain = std::iter::successors(Some(alias), |&link| self.definitions.get(target(link)?).copied());
        let is_real =
            |&link: &GlobalId| !is_second_name(&self.unit[link]) && !self.unit[link].flags.has(Flags::INLINE_ONLY);
        chain.take(self.definitions.len() + 1).find(is_real)
    }

    fn define_by_loader(&mut self, module: &mut Module, function: GlobalId, symbol: ir::Symbol) {
        let (types, global) = (&self.unit.types, &self.unit[function]);
        let chooser = global.alias().and_then(|name| self.definitions.get(name)).copied().filter(|&it| it != function);
        let gives_pointer =
            |&it: &GlobalId| types.signature(self.unit[it].ty).is_some_and(|it| types.is_pointer(it.result));
        let Some(chooser) = chooser.filter(gives_pointer).filter(|_| types.is_function(global.ty)) else {
            let message = "'ifunc' is for a function, and must name one of this unit that returns a pointer";
            return self.fail(global.position, message.into());
        };
        let chooser = self.symbol(module, chooser);
        self.checked(module.define_by_loader(symbol, chooser), ());
    }

    fn linkage(&self, global: &Global, has_definition: bool) -> ir::Linkage {
        let wants_common = global.flags.has(Flags::COMMON) || self.options.common;
        let has_section =
            global.extras.as_ref().is_some_and(|extras| extras.section.is_some() || extras.alias.is_some());
        let may_be_common = matches!(global.definition, Definition::Tentative)
            && !has_section
            && !self.unit.types.contains_const(global.ty);
        if has_definition && global.linkage != Linkage::External {
            ir::Linkage::Internal
        } else if has_definition && global.flags.has(Flags::INLINE_ONLY) {
            ir::Linkage::InlineOnly
        } else if global.flags.has(Flags::WEAK | Flags::WEAK_REFERENCE) {
            ir::Linkage::Weak
        } else if wants_common && may_be_common && !global.flags.has(Flags::NO_COMMON | Flags::THREAD_LOCAL) {
            ir::Linkage::Common
        } else {
            ir::Linkage::External
        }
    }

    fn function_kind(&mut self, module: &mut Module, global: &Global, has_body: bool) -> SymbolKind {
        let signature = self.own_signature(module, global);
        let (flags, described) = (global.flags, module.signature(signature));
        let inlining = [
            (Flags::NO_INLINE, ir::Inlining::Never),
            (Flags::ALWAYS_INLINE, ir::Inlining::Always),
            (Flags::INLINE, ir::Inlining::Hint),
        ];
        // An aggregate is passed through memory, whatever the function promises.
        let passes_memory = described.is_variadic()
            || described.parameters.iter().chain(&described.results).any(|each| each.ty.is_aggregate());
        let may_promise =
            !passes_memory && !described.results.is_empty() && !flags.has(Flags::NO_RETURN | Flags::RETURNS_TWICE);
        let memory = [(Flags::NO_MEMORY, ir::MemoryUse::None), (Flags::ONLY_READS, ir::MemoryUse::Read)];
        let mut attributes = ir::Attributes {
            inlining: inlining.into_iter().find(|row| flags.has(row.0)).map(|row| row.1).unwrap_or_default(),
            memory: memory.into_iter().find(|row| may_promise && flags.has(row.0)).map(|row| row.1).unwrap_or_default(),
            no_return: flags.has(Flags::NO_RETURN),
            returns_twice: flags.has(Flags::RETURNS_TWICE),
            cold: flags.has(Flags::COLD),
            no_unwind: flags.has(Flags::NO_THROW),
            opaque: flags.has(Flags::OPAQUE),
            no_counters: flags.has(Flags::NO_COUNTERS),
            ..Default::default()
        };
        if !has_body && attributes.inlining == ir::Inlining::Always {
            attributes.inlining = ir::Inlining::Auto;
        }
        if let (Definition::Function(function), true) = (&global.definition, has_body) {
            attributes.sibling_calls = true;
            attributes.trapping_math = self.unit.accesses_float_environment;
            self.options_of(global).restrict(&mut attributes);
            // Each declaration does its own filling, which an attribute can turn off.
            attributes.hardening.stack_fill = ir::StackFill::None;
            // A function that is always inlined is optimised, or not, with its caller.
            attributes.unoptimized &= attributes.inlining != ir::Inlining::Always;
            let alignment = described.aggregate_result().map(|ty| module.types.alignment(ty));
            attributes.result_parameter = alignment.map(|alignment| ir::ResultParameter { index: 0, alignment });
            let bits = usize::from(described.aggregate_result().is_some())..64;
            for (&(local, _), bit) in function.parameters.iter().zip(bits) {
                let ty = self.unit[local].ty;
                attributes.no_alias_parameters |= u64::from(ty.is_restrict() && self.unit.types.is_pointer(ty)) << bit;
            }
        }
        SymbolKind::Function { signature, attributes, defined: false }
    }

    fn data_kind(&mut self, module: &mut Module, global: &Global) -> SymbolKind {
        let types = &self.unit.types;
        let extent = if let Definition::Data(image) = &global.definition { image.extent } else { 0 };
        let ty =
            types.value_type(global.ty).unwrap_or_else(|| self.byte_array(module, types.bytes(global.ty).max(extent)));
        let element = types.innermost(global.ty);
        SymbolKind::Global(ir::Global {
            ty,
            read_only: element.is_const() && !element.is_atomic() && !types.contains_volatile(element),
            thread_local: global.flags.has(Flags::THREAD_LOCAL),
            data: is_defined(global).then(ir::Data::default),
        })
    }

    fn byte_array(&mut self, module: &mut Module, size: u64) -> ir::Type {
        self.checked(module.types.array_of(ir::I8, size), ir::I8)
    }

    fn data_alignment(&self, global: &Global) -> u32 {
        let types = &self.unit.types;
        // The ABI gives a large array 16 bytes. Objects in a named section often form a table, so they get no padding.
        let has_section = global.extras.as_ref().is_some_and(|extras| extras.section.is_some());
        let is_large_array =
            types.is_array(global.ty) && types.bytes(global.ty) >= 16 && is_defined(global) && !has_section;
        if global.align > 0 { global.align } else { types.align(global.ty).max(if is_large_array { 16 } else { 1 }) }
    }

    fn string_symbol(&mut self, module: &mut Module, string: StringId) -> ir::Symbol {
        let bytes = &self.unit[string];
        *self.strings[string.index()].get_or_insert_with(|| {
            let symbol = module.string(&bytes[..bytes.len() - 1]);
            // The terminator of a wide string tells how wide it may be.
            let width = [4, 2]
                .into_iter()
                .find(|&width| bytes.len().is_multiple_of(width) && bytes.ends_with(&[0; 4][..width]));
            module.symbol_mut(symbol).alignment = width.map(|width| width as u32);
            symbol
        })
    }

    fn base_symbol(&mut self, module: &mut Module, base: Base) -> Option<ir::Symbol> {
        match base {
            Base::Global(global) => Some(self.symbol(module, global)),
            Base::String(string) => Some(self.string_symbol(module, string)),
            Base::Label(label) => {
                self.symbol(module, self.unit[label].address_taken_in?);
                self.labels[label.index()].symbol
            }
        }
    }

    fn data(&mut self, module: &mut Module, image: &Image) -> ir::Data {
        let addresses = image.addresses.iter().filter_map(|(&offset, &(address, size))| {
            let minus = address.minus.and_then(|label| self.labels[label.index()].symbol);
            Some(ir::DataAddress {
                offset,
                symbol: self.base_symbol(module, address.base)?,
                addend: address.offset,
                minus,
                size,
            })
        });
        ir::Data { addresses: addresses.collect(), bytes: image.bytes.clone() }
    }

    fn define_function(&mut self, module: &mut Module, global: GlobalId, symbol: ir::Symbol, function: &'a Function) {
        let (unit, types) = (self.unit, &self.unit.types);
        let result = types.signature(unit[global].ty).map_or(Type::VOID, |signature| signature.result);
        let (mut refers_to_itself, mut names_withheld) = (false, false);
        let options = self.options_of(&unit[global]);
        self.wraps = options.wrapping;
        self.start_checking(global, options.traps_overflow);
        self.pins_floats = options.float_environment || unit.accesses_float_environment;
        let is_optimized = options.optimize && !module.symbol(symbol).attributes().unoptimized;
        let freedom = self.float_freedom(&options);
        unit.prefetch(function);
        let outcome = module.define_declared(symbol, |b| {
            if freedom != ir::FloatFreedom::NONE {
                b.set_float_freedom(freedom);
            }
            let nothing = b.null();
            let (alive, yielded) = (Vec::new(), nothing);
            let mut lowering = Lowering {
                b,
                shared: self,
                unit,
                types,
                function,
                options: &options,
                is_optimized,
                result,
                exits: Default::default(),
                alive,
                alive_floor: 0,
                yielded,
                nothing,
                refers_to_itself,
                names_withheld,
            };
            lowering.body(global);
            (refers_to_itself, names_withheld) = (lowering.refers_to_itself, lowering.names_withheld);
        });
        if let Err(error) = outcome {
            self.fail(self.position, format!("cannot compile this function: {error}"));
        }
        if let Some(attributes) = module.symbol_mut(symbol).attributes_mut() {
            attributes.no_builtins |= names_withheld;
        }
        // The C library's inline functions call the real one by their own name, which is no recursion.
        if refers_to_itself && unit[global].flags.has(Flags::INLINE_ONLY) && !self.has_label_addresses(function) {
            module.take_body(symbol);
            module.symbol_mut(symbol).linkage = ir::Linkage::External;
            module.symbol_mut(symbol).kind = self.function_kind(module, &unit[global], false);
        }
    }
}

impl Lowering<'_, '_> {
    fn global_address(&mut self, global: GlobalId) -> Value {
        let symbol = self.shared.symbols[global.index()]
            .unwrap_or_else(|| self.b.with_module(|module| self.shared.symbol(module, global)));
        self.refers_to_itself |= symbol == self.b.function();
        self.names_withheld |= self.is_not_built_in(global);
        self.b.address(symbol)
    }

    /// The address that a direct call of a function goes to.
    fn callee_address(&mut self, callee: Expr, function: GlobalId) -> Value {
        let is_wrapped = self.shared.is_wrapper(&self.unit[function])
            && !self.unit.built_in_callees.contains(&callee)
            && self.shared.wrappers.get(&function) != Some(&self.b.function());
        if !is_wrapped {
            return self.global_address(function);
        }
        self.names_withheld |= self.is_not_built_in(function);
        self.b.address(self.b.with_module(|module| self.shared.wrapper_symbol(module, function)))
    }

    fn string_address(&mut self, string: StringId) -> Value {
        self.b.address(self.b.with_module(|module| self.shared.string_symbol(module, string)))
    }

    /// Gives what follows a place in the source, if places are wanted.
    #[inline]
    fn locate(&mut self, position: Position) {
        if self.shared.options.locations
            && let Some((file, line, column)) = self.b.with_module(|module| self.shared.place(module, position))
        {
            self.b.at(file, line, column);
        }
    }

    #[inline]
    fn ty(&self, expr: Expr) -> Type {
        self.unit[expr].ty
    }

    /// The type of the value that stands for a C type.
    #[inline]
    fn value_type(&self, ty: Type) -> ir::Type {
        self.types.value_type(ty).unwrap_or(ir::PTR)
    }

    fn size(&self, bytes: u64) -> Value {
        self.b.bits(ir::I64, bytes.into())
    }
}
