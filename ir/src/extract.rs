//! Copies a few functions out of a module, at a cost that depends on them alone, so that they compile by themselves.

use crate::link::{Translation, translate_body};
use crate::{
    DebugId, ExceptionTable, Field, FileId, Function, Global, Linkage, Module, Shape, SignatureId, Symbol, SymbolKind,
    Type,
};
use hashbrown::HashMap;

/// The largest constant whose contents are copied, so that loads from it still fold.
const MAX_COPIED_CONSTANT: usize = 4096;

/// Part of a module, as a module of its own.
pub struct Extract {
    /// The copy. Every symbol in it is external, and means the original's.
    pub module: Module,
    /// Each symbol of the copy, with the original's.
    pub origins: Vec<(Symbol, Symbol)>,
}

/// Makes a module of copies of a verified module's functions. The first is the root, and the first origin. The others
/// are inline-only, and have no labels.
///
/// What they name is declared, except that small constants keep their contents.
pub fn extract(module: &Module, copies: Vec<Function>) -> Extract {
    let mut output = Extract { module: Module::new(&module.name), origins: Vec::new() };
    output.module.hardening = module.hardening;
    (output.module.pins_register, output.module.is_host_code) = (module.pins_register, module.is_host_code);
    output.module.debug_language = module.debug_language;
    output.module.types.target = module.target().cloned();
    let mut copier =
        Copier { input: module, output, symbols: HashMap::new(), types: HashMap::new(), items: HashMap::new() };
    for (index, mut body) in copies.into_iter().map(Box::new).enumerate() {
        let (original, home) = (module.symbol(body.symbol), copier.symbol(body.symbol));
        translate_body(&mut body, home, &mut copier);
        for &label in &body.labels {
            let label = copier.output.module.symbol_mut(label);
            (label.kind, label.linkage) = (SymbolKind::Label(home), Linkage::Internal);
        }
        copier.output.module.set_body(body);
        let debug = original.debug.map(|id| copier.debug(id));
        let copied = copier.output.module.symbol_mut(home);
        copied.attributes_mut().into_iter().for_each(|attributes| *attributes = original.attributes());
        copied.debug = debug;
        if index > 0 {
            copied.linkage = Linkage::InlineOnly;
        }
    }
    // It changes what a `try_call` with no clauses means.
    module.lookup(ExceptionTable::MODULE_PERSONALITY).inspect(|&routine| _ = copier.symbol(routine));
    copier.output
}

/// Its tables are hashed because a vector would cost as much as the whole module.
struct Copier<'a> {
    input: &'a Module,
    output: Extract,
    symbols: HashMap<Symbol, Symbol>,
    types: HashMap<Type, Type>,
    items: HashMap<DebugId, DebugId>,
}

impl Copier<'_> {
    fn declaration(&mut self, symbol: Symbol) -> SymbolKind {
        let data = self.input.symbol(self.input.resolve_alias(symbol));
        match &data.kind {
            &SymbolKind::Function { signature, mut attributes, defined } => {
                // The module's own `strlen` must not be taken for the library's, now that it has no body.
                attributes.no_builtins |= defined;
                SymbolKind::Function { signature: self.signature(signature), attributes, defined: false }
            }
            SymbolKind::Global(global) => {
                let is_fixed = global.read_only && !data.may_differ() && !self.input.symbol(symbol).may_differ();
                let contents = global.data.as_ref();
                let contents =
                    contents.filter(|it| is_fixed && it.addresses.is_empty() && it.bytes.len() <= MAX_COPIED_CONSTANT);
                SymbolKind::Global(Global { ty: self.ty(global.ty), data: contents.cloned(), ..*global })
            }
            // Another function's label is only an address.
            SymbolKind::Label(_) => {
                SymbolKind::Global(Global { ty: crate::I8, read_only: true, thread_local: false, data: None })
            }
            SymbolKind::Alias(_) | SymbolKind::Removed => SymbolKind::Removed,
        }
    }
}

impl Translation for Copier<'_> {
    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        if let Some(&known) = self.symbols.get(&symbol) {
            return known;
        }
        let (data, kind) = (self.input.symbol(symbol), self.declaration(symbol));
        let output = &mut self.output.module;
        // Only a removed symbol can share its name with another.
        let copy =
            output.add_symbol(data.name(), kind.clone()).unwrap_or_else(|_| output.add_unique(data.name(), kind));
        let copied = output.symbol_mut(copy);
        (copied.alignment, copied.call_error) = (data.alignment, data.call_error.clone());
        // An alias may have the same address as another symbol, which a weak symbol is allowed too.
        let is_weak = data.is_replaceable() || matches!(data.kind, SymbolKind::Alias(_) | SymbolKind::Label(_));
        copied.linkage = if is_weak { Linkage::Weak } else { Linkage::External };
        self.output.origins.push((copy, symbol));
        *self.symbols.entry(symbol).or_insert(copy)
    }

    fn signature(&mut self, signature: SignatureId) -> SignatureId {
        let mut signature = self.input.signature(signature).clone();
        signature.parameters.iter_mut().chain(&mut signature.results).for_each(|each| each.ty = self.ty(each.ty));
        self.output.module.intern_signature(signature).expect("the signature was valid in its own module")
    }

    fn file(&mut self, file: FileId) -> FileId {
        self.output.module.intern_file(&self.input.files()[file])
    }

    fn debug(&mut self, id: DebugId) -> DebugId {
        self.output.module.import_debug(self.input, id, &mut self.items)
    }

    /// Recurses no deeper than [`MAX_TYPE_DEPTH`](crate::MAX_TYPE_DEPTH).
    fn ty(&mut self, ty: Type) -> Type {
        let Some(aggregate) = self.input.types.aggregate(ty) else { return ty };
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let copy = match aggregate.shape {
            Shape::Array { element, length } => {
                let element = self.ty(element);
                self.output.module.types.array_of(element, length)
            }
            Shape::Struct(ref fields) => {
                let fields: Vec<_> = fields.iter().map(|field| Field { ty: self.ty(field.ty), ..*field }).collect();
                self.output.module.types.explicit_struct(fields, aggregate.size, aggregate.alignment)
            }
        };
        *self.types.entry(ty).or_insert(copy.expect("the type was valid in its own module"))
    }
}
