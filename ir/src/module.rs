//! A module: the types, symbols and function bodies that are compiled together.

use crate::builder::{Builder, Workspace};
use crate::debug::DebugTable;
use crate::stamps::{Counters, Stamps};
use crate::{
    Attributes, BuildError, Constant, Data, FileId, Function, Global, HandleMap, I8, Linkage, Signature, SignatureId,
    Symbol, SymbolData, SymbolKind, TargetError, TargetInfo, Type, Types,
};
use hashbrown::HashMap;

/// A function that runs before or after `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Initializer {
    /// The function to call.
    pub function: Symbol,
    /// Lower constructors run earlier, and lower destructors later. The default is 65535.
    pub priority: u16,
}

/// A unit of compilation.
#[derive(Clone, Default)]
pub struct Module {
    /// Names the module in messages and in an object's symbol table.
    pub name: String,
    /// Its structs, unions and arrays.
    pub types: Types,
    /// Functions that run before `main`.
    pub constructors: Vec<Initializer>,
    /// Its functions may read and set the pinned register. Those of other modules only pass it on to their callees.
    pub pins_register: bool,
    /// It comes from C or LLVM's IR. In an object it then uses the pinned register freely, as other compilers' code does.
    pub is_host_code: bool,
    /// The defences that each of its functions has, besides its own.
    pub hardening: crate::Hardening,
    /// The language that debuggers take it for, as a `DW_LANG` code. Without one, that is C.
    pub debug_language: Option<u16>,
    /// Functions that run at exit.
    pub destructors: Vec<Initializer>,
    /// Assembly outside functions, for the target's GNU as. It starts in `.text`. See [`Module::add_assembly`].
    pub assembly: String,
    pub(crate) has_raw_edits: bool,
    pub(crate) workspace: Workspace,
    pub(crate) debug: DebugTable,
    symbols: HandleMap<Symbol, SymbolData>,
    bodies: HandleMap<Symbol, Option<Box<Function>>>,
    symbol_stamps: Stamps,
    by_name: HashMap<Box<str>, Symbol>,
    removed_by_name: HashMap<Box<str>, Symbol>,
    strings: HashMap<Box<[u8]>, Symbol>,
    signatures: HandleMap<SignatureId, Signature>,
    signature_stamps: Stamps,
    by_signature: HashMap<Signature, SignatureId>,
    files: HandleMap<FileId, Box<str>>,
    by_path: HashMap<Box<str>, FileId>,
}

/// A copy, so that what consumes a module can also borrow one.
impl From<&Module> for Module {
    fn from(module: &Module) -> Self {
        module.clone()
    }
}

/// Building.
impl Module {
    /// An empty module.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The machine that it is for. One with none compiles for any.
    pub fn target(&self) -> Option<&TargetInfo> {
        self.types.target.as_ref()
    }

    /// Says which machine it is for, unless it is for another already.
    pub fn set_target(&mut self, target: TargetInfo) -> Result<(), TargetError> {
        self.check_target(&target)?;
        self.types.target = Some(target);
        Ok(())
    }

    /// Refuses a target that is not the module's own, if it has one.
    pub fn check_target(&self, target: &TargetInfo) -> Result<(), TargetError> {
        let message = match self.target().filter(|&own| own != target) {
            Some(own) if own.name != target.name => {
                format!("`{}` is for {}, not for {}", self.name, own.name, target.name)
            }
            Some(own) => format!("`{}` has the data model `{own}`, not `{target}`", self.name),
            None => match target.check() {
                Ok(()) => return Ok(()),
                Err(message) => message,
            },
        };
        Err(TargetError { message })
    }

    /// Defines a function, whose body `build` writes. On an error the function stays a declaration.
    #[track_caller]
    pub fn define(
        &mut self,
        name: &str,
        signature: Signature,
        build: impl FnOnce(&Builder),
    ) -> Result<Symbol, BuildError> {
        let symbol = self.declare(name, signature)?;
        self.define_declared(symbol, build)?;
        Ok(symbol)
    }

    /// Gives a declared function the body that `build` writes.
    #[track_caller]
    pub fn define_declared(&mut self, symbol: Symbol, build: impl FnOnce(&Builder)) -> Result<(), BuildError> {
        Builder::build(self, symbol, None, build)
    }

    /// Changes a function's body through the builder. `edit` also gets the body as it was, to look through, and starts
    /// with [`Builder::insert_before`], [`Builder::replace`] or [`Builder::remove`]. On an error the body stays as it
    /// was, though symbols that the edit declared remain.
    #[track_caller]
    pub fn edit(&mut self, symbol: Symbol, edit: impl FnOnce(&Builder, &Function)) -> Result<(), BuildError> {
        let Some(old) = self.contains(symbol).then(|| self.body(symbol).cloned()).flatten() else {
            return Err(BuildError::new("edit", format!("{symbol} has no body in this module")));
        };
        Builder::build(self, symbol, Some(&old), |b| edit(b, &old))
    }

    /// Declares a function that is defined later, in another module or in the host.
    /// Declaring it again with the same signature gives the same symbol.
    #[track_caller]
    pub fn declare(&mut self, name: &str, signature: Signature) -> Result<Symbol, BuildError> {
        let signature = self.intern_signature(signature)?;
        match self.lookup(name) {
            Some(symbol) if self.symbols[symbol].signature() == Some(signature) => Ok(symbol),
            _ => self.add_symbol(
                name,
                SymbolKind::Function { signature, attributes: Attributes::default(), defined: false },
            ),
        }
    }

    /// Changes the features of one function's processor by a list such as `"+avx2,-bmi2"` or `"x86-64-v3"`: see
    /// [`FeatureChoice`](crate::FeatureChoice). It may then use features that the rest of the module does not.
    #[track_caller]
    pub fn set_features(&mut self, function: Symbol, list: &str) -> Result<(), BuildError> {
        let data = self.contains(function).then(|| self.symbol_mut(function));
        let Some(attributes) = data.and_then(SymbolData::attributes_mut) else {
            return Err(BuildError::new("set_features", format!("{function} is no function of this module")));
        };
        match attributes.features.change(list) {
            Ok(features) => attributes.features = features,
            Err(unknown) => return Err(BuildError::new("set_features", unknown.to_string())),
        }
        Ok(())
    }

    /// Defines a writable global.
    #[track_caller]
    pub fn global(&mut self, name: &str, ty: Type, value: impl Into<Constant>) -> Result<Symbol, BuildError> {
        self.define_global("global", name, ty, value.into(), |_| ())
    }

    /// Defines a read-only global.
    #[track_caller]
    pub fn constant(&mut self, name: &str, ty: Type, value: impl Into<Constant>) -> Result<Symbol, BuildError> {
        self.define_global("constant", name, ty, value.into(), |global| global.read_only = true)
    }

    /// Defines a global of which each thread has its own.
    #[track_caller]
    pub fn thread_local(&mut self, name: &str, ty: Type, value: impl Into<Constant>) -> Result<Symbol, BuildError> {
        self.define_global("thread_local", name, ty, value.into(), |global| global.thread_local = true)
    }

    /// Declares a global that is defined later, in another module or in the host.
    /// Declaring it again with the same type gives the same symbol.
    #[track_caller]
    pub fn declare_global(&mut self, name: &str, ty: Type) -> Result<Symbol, BuildError> {
        if let Err(message) = self.types.check(ty) {
            return Err(BuildError::new("declare_global", message));
        }
        match self.lookup(name) {
            Some(symbol) if self.symbols[symbol].global().is_some_and(|global| global.ty == ty) => Ok(symbol),
            _ => self
                .add_symbol(name, SymbolKind::Global(Global { ty, read_only: false, thread_local: false, data: None })),
        }
    }

    /// An internal constant that holds `text` and a NUL. Equal strings share one.
    pub fn string(&mut self, text: impl AsRef<[u8]>) -> Symbol {
        let text = text.as_ref();
        if let Some(&symbol) = self.strings.get(text)
            && self.symbols[symbol].kind != SymbolKind::Removed
        {
            return symbol;
        }
        let ty = self.types.array_of(I8, text.len() as u64 + 1).expect("a slice is smaller than the largest type");
        let data = Some(Data { bytes: text.into(), addresses: Vec::new() });
        let symbol =
            self.add_unique(".Lstring", SymbolKind::Global(Global { ty, read_only: true, thread_local: false, data }));
        self.strings.insert(text.into(), symbol);
        symbol
    }

    /// Adds an external symbol of any kind. Its name must be new, not empty, and free of NULs.
    #[track_caller]
    pub fn add_symbol(&mut self, name: &str, kind: SymbolKind) -> Result<Symbol, BuildError> {
        if name.is_empty() || name.contains('\0') {
            return Err(BuildError::new("declare", format!("expected a name without NULs, found {name:?}")));
        }
        if let Some(symbol) = self.lookup(name) {
            let earlier = match &self.symbols[symbol].kind {
                SymbolKind::Function { signature, .. } => format!("a function {}", self.signatures[*signature]),
                SymbolKind::Global(global) => format!("a global of {}", global.ty),
                _ => "an alias or label".into(),
            };
            return Err(BuildError::new("declare", format!("`{name}` is already {earlier}")));
        }
        Ok(self.push_symbol(name.into(), true, kind, Linkage::External))
    }

    /// Adds an internal symbol, named by `prefix`, a dot and a number that makes it unique.
    pub fn add_unique(&mut self, prefix: &str, kind: SymbolKind) -> Symbol {
        let name = self.unique_name(prefix);
        self.push_symbol(name.into(), true, kind, Linkage::Internal)
    }

    /// A name that no symbol has: `prefix`, a dot and a number.
    pub fn unique_name(&self, prefix: &str) -> String {
        let mut names = (self.symbols.len()..).map(|number| format!("{prefix}.{number}"));
        names.find(|name| self.lookup(name).is_none()).expect("the numbers outlast the symbols")
    }

    /// The handle of a signature, which is checked first.
    #[track_caller]
    pub fn intern_signature(&mut self, signature: Signature) -> Result<SignatureId, BuildError> {
        if let Some(&id) = self.by_signature.get(&signature) {
            return Ok(id);
        }
        if let Err(message) = signature.check(&self.types) {
            return Err(BuildError::new("signature", message));
        }
        static COUNTERS: Counters = Counters::new();
        self.signature_stamps.add(&COUNTERS);
        let id = self.signatures.push(signature.clone());
        self.by_signature.insert(signature, id);
        Ok(id)
    }

    /// A signature's handle, marked as this module's.
    pub(crate) fn stamped_signature(&self, id: SignatureId) -> SignatureId {
        SignatureId(self.signature_stamps.get(id.index()))
    }

    /// A signature's handle as instructions hold it, unless it is not this module's.
    pub(crate) fn own_signature(&self, id: SignatureId) -> Option<SignatureId> {
        self.signature_stamps.accepts(id.0).then_some(id.bare())
    }

    /// The handle of a source file, for locations.
    pub fn intern_file(&mut self, path: &str) -> FileId {
        let Self { files, by_path, .. } = self;
        if let Some(&file) = by_path.get(path) {
            return file;
        }
        let file = files.push(path.into());
        by_path.insert(path.into(), file);
        file
    }

    #[track_caller]
    fn define_global(
        &mut self,
        operation: &'static str,
        name: &str,
        ty: Type,
        value: Constant,
        adjust: fn(&mut Global),
    ) -> Result<Symbol, BuildError> {
        let data = match value.to_data(&self.types, ty) {
            Ok(data) => data,
            Err(message) => return Err(BuildError::new(operation, format!("`{name}`: {message}"))),
        };
        if let Some(address) = data.addresses.iter().find(|address| !self.contains(address.symbol)) {
            return Err(BuildError::new(operation, format!("`{name}`: {} is not in this module", address.symbol)));
        }
        let symbol = self.declare_global(name, ty)?;
        match self.symbols[symbol].global_mut() {
            Some(global) if global.data.is_none() => {
                global.data = Some(data);
                adjust(global);
                Ok(symbol)
            }
            _ => Err(BuildError::new(operation, format!("`{name}` is already defined"))),
        }
    }

    fn push_symbol(&mut self, name: Box<str>, holds_name: bool, kind: SymbolKind, linkage: Linkage) -> Symbol {
        let data = SymbolData::new(name, holds_name, kind, linkage);
        self.bodies.push(None);
        self.symbols.push(data);
        static COUNTERS: Counters = Counters::new();
        let symbol = Symbol(self.symbol_stamps.add(&COUNTERS));
        self.list(symbol);
        symbol
    }

    /// Enters a symbol in the table of names.
    fn list(&mut self, symbol: Symbol) {
        if self.symbols[symbol].holds_name {
            let (name, symbol) = (self.symbols[symbol].name.clone(), self.stamped(symbol));
            self.by_name.insert(name, symbol);
        }
    }

    fn unlist(&mut self, symbol: Symbol) {
        if std::mem::take(&mut self.symbols[symbol].holds_name) {
            self.by_name.remove(&self.symbols[symbol].name);
        }
    }
}

/// Reading and changing.
impl Module {
    /// The symbol with this name.
    pub fn lookup(&self, name: &str) -> Option<Symbol> {
        self.by_name.get(name).copied()
    }

    /// A symbol with this name for a source location to refer to: a removed one, if no other has the name.
    pub fn symbol_named(&mut self, name: &str) -> Symbol {
        let known = self.lookup(name).or_else(|| self.removed_by_name.get(name).copied());
        known.unwrap_or_else(|| self.add_removed(name))
    }

    pub(crate) fn add_removed(&mut self, name: &str) -> Symbol {
        let symbol = self.push_symbol(name.into(), false, SymbolKind::Removed, Linkage::Internal);
        self.removed_by_name.insert(name.into(), symbol);
        symbol
    }

    /// One more than the highest symbol's index, for sizing side tables.
    #[inline]
    pub fn symbol_count(&self) -> usize {
        self.symbols.len()
    }

    /// Whether the handle is this module's, and names a symbol that has not been removed. The methods that take a
    /// handle and return no `Result` panic on one of another module, as on an index out of range.
    #[inline]
    pub fn contains(&self, symbol: Symbol) -> bool {
        self.symbol_stamps.accepts(symbol.0) && !matches!(self.symbols[symbol].kind, SymbolKind::Removed)
    }

    /// The handle that this module gave for the symbol with this one's index.
    #[inline]
    pub fn stamped(&self, symbol: Symbol) -> Symbol {
        Symbol(self.symbol_stamps.get(symbol.index()))
    }

    #[inline]
    fn own(&self, symbol: Symbol) -> Symbol {
        #[cold]
        fn foreign(symbol: Symbol) -> ! {
            panic!("{symbol} is not in this module")
        }
        if self.symbol_stamps.accepts(symbol.0) { symbol } else { foreign(symbol) }
    }

    /// A symbol's name and properties.
    #[inline]
    pub fn symbol(&self, symbol: Symbol) -> &SymbolData {
        &self.symbols[self.own(symbol)]
    }

    /// A symbol's properties, to be changed.
    #[inline]
    pub fn symbol_mut(&mut self, symbol: Symbol) -> &mut SymbolData {
        let symbol = self.own(symbol);
        &mut self.symbols[symbol]
    }

    /// Every symbol that has not been removed, in the order of creation.
    pub fn symbols(&self) -> impl Iterator<Item = (Symbol, &SymbolData)> {
        let present = self.symbols.iter().filter(|(_, data)| !matches!(data.kind, SymbolKind::Removed));
        present.map(|(symbol, data)| (self.stamped(symbol), data))
    }

    /// Gives a symbol a name that no other has. Returns false, and changes nothing, if one does.
    pub fn rename(&mut self, symbol: Symbol, name: &str) -> bool {
        let symbol = self.own(symbol);
        if self.lookup(name).is_some_and(|other| other != symbol) {
            return false;
        }
        self.unlist(symbol);
        (self.symbols[symbol].name, self.symbols[symbol].holds_name) = (name.into(), true);
        self.list(symbol);
        true
    }

    /// Removes a symbol that nothing but source locations refers to any more. Its name becomes free for another.
    pub fn remove(&mut self, symbol: Symbol) {
        self.unlist(self.own(symbol));
        self.symbols[symbol].kind = SymbolKind::Removed;
        self.bodies[symbol] = None;
    }

    /// What an alias names. Any other symbol names itself.
    #[inline]
    pub fn resolve_alias(&self, symbol: Symbol) -> Symbol {
        match self.symbol(symbol).kind {
            SymbolKind::Alias(target) => target.bare(),
            _ => symbol,
        }
    }

    /// Whether the symbol is a thread-local global or an alias of one.
    #[inline]
    pub fn is_thread_local(&self, symbol: Symbol) -> bool {
        self.symbols[self.resolve_alias(symbol)].global().is_some_and(|global| global.thread_local)
    }

    /// The alignment that a symbol's address is known to have.
    pub fn alignment(&self, symbol: Symbol) -> u32 {
        let data = &self.symbols[self.resolve_alias(symbol)];
        data.alignment.or(data.global().map(|global| self.types.alignment(global.ty))).unwrap_or(1)
    }

    /// A function's body, unless it is only declared or has been taken.
    #[inline]
    pub fn body(&self, symbol: Symbol) -> Option<&Function> {
        self.bodies[self.own(symbol)].as_deref()
    }

    /// A function's body, to be changed.
    #[inline]
    pub fn body_mut(&mut self, symbol: Symbol) -> Option<&mut Function> {
        let symbol = self.own(symbol);
        self.has_raw_edits = true;
        self.bodies[symbol].as_deref_mut()
    }

    /// Whether [`Module::body_mut`] or [`Module::set_body`] may have left a body that nothing has checked.
    pub fn has_raw_edits(&self) -> bool {
        self.has_raw_edits
    }

    /// Every body, in the order of the symbols.
    pub fn bodies(&self) -> impl Iterator<Item = &Function> {
        self.bodies.values().iter().filter_map(Option::as_deref)
    }

    /// Takes a body out, so that it can be changed while the module is read. [`Module::set_body`] puts it back.
    pub fn take_body(&mut self, symbol: Symbol) -> Option<Box<Function>> {
        let symbol = self.own(symbol);
        self.bodies[symbol].take()
    }

    /// Makes `body` the definition of its symbol, with its signature.
    pub fn set_body(&mut self, body: Box<Function>) {
        self.has_raw_edits = true;
        self.set_checked_body(body);
    }

    pub(crate) fn set_checked_body(&mut self, body: Box<Function>) {
        let symbol = self.own(body.symbol);
        let attributes = self.symbols[symbol].attributes();
        self.symbols[symbol].kind = SymbolKind::Function { signature: body.signature, attributes, defined: true };
        self.bodies[symbol] = Some(body);
    }

    /// An interned signature.
    #[inline]
    pub fn signature(&self, id: SignatureId) -> &Signature {
        &self.signatures[id]
    }

    /// Every interned signature.
    pub fn signatures(&self) -> &HandleMap<SignatureId, Signature> {
        &self.signatures
    }

    /// The path of every source file.
    pub fn files(&self) -> &HandleMap<FileId, Box<str>> {
        &self.files
    }
}
