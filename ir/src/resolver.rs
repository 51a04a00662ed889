//! Functions whose code is chosen as the program is loaded: ELF's `ifunc`.

use crate::builder::Callee;
use crate::{Attributes, BuildError, I64, Module, PTR, Signature, Symbol, SymbolKind};

impl Module {
    /// Defines the declared `function` as whichever one `chooser` returns the address of. The loader calls that once.
    ///
    /// The symbol becomes a [resolver](Attributes::resolver), with a resolver's signature. So a call names its own, by
    /// [`Callee::Address`].
    pub fn define_by_loader(&mut self, function: Symbol, chooser: Symbol) -> Result<(), BuildError> {
        // Some loaders pass two words about the processor.
        let signature = self.intern_signature(Signature::new([I64, PTR], [PTR]))?;
        if self.contains(function)
            && let kind @ SymbolKind::Function { defined: false, .. } = &mut self.symbol_mut(function).kind
        {
            let attributes = Attributes { resolver: true, no_counters: true, ..Attributes::default() };
            *kind = SymbolKind::Function { signature, attributes, defined: false };
        }
        self.define_declared(function, |b| {
            b.ret([b.call(Callee::Address(b.address(chooser), signature), [b.param(0), b.param(1)])]);
        })
    }

    /// A resolver, which only an object can hold.
    pub fn first_resolver(&self) -> Option<Symbol> {
        self.symbols().find(|(_, data)| data.is_resolver()).map(|(symbol, _)| symbol)
    }
}
