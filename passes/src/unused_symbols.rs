//! Removes the internal symbols that nothing refers to, and the bodies of inline-only functions that nothing calls.
//!
//! **Needs** nothing. **Guarantees** that every internal symbol that is left can be reached from an external one, one
//! marked `keep`, a constructor or a destructor. **Costs** one walk over the code.

use crate::analysis::Mentions;
use crate::{ModulePass, Options, PassFailure};
use luffer_ir::{HandleMap, Linkage, Module, Symbol, SymbolKind};

/// The `unused-symbols` pass.
#[derive(Default)]
pub(crate) struct UnusedSymbols {
    is_used: HandleMap<Symbol, bool>,
    waiting: Vec<Symbol>,
    mentions: Mentions,
}

impl ModulePass for UnusedSymbols {
    fn run(&mut self, module: &mut Module, options: &Options<'_>) -> Result<(), PassFailure> {
        let is_optional = |data: &luffer_ir::SymbolData| {
            matches!(data.linkage, Linkage::Internal | Linkage::InlineOnly) && !data.keep
        };
        if !module.symbols().any(|(_, data)| is_optional(data)) {
            return Ok(());
        }
        let Self { is_used, waiting, mentions } = self;
        waiting.extend(module.bodies().map(|body| body.symbol));
        mentions.compute(module, waiting, options.threads);
        waiting.clear();
        is_used.reset(module.symbol_count(), false);
        let mut mark = |symbol: Symbol, waiting: &mut Vec<Symbol>| {
            if !std::mem::replace(&mut is_used[symbol], true) {
                waiting.push(symbol);
            }
        };
        module.symbols().filter(|(_, data)| !is_optional(data)).for_each(|(symbol, _)| mark(symbol, waiting));
        module.constructors.iter().chain(&module.destructors).for_each(|each| mark(each.function, waiting));
        while let Some(symbol) = waiting.pop() {
            match &module.symbol(symbol).kind {
                SymbolKind::Alias(target) | SymbolKind::Label(target) => mark(*target, waiting),
                SymbolKind::Global(global) => {
                    for address in global.data.iter().flat_map(|data| &data.addresses) {
                        [address.symbol].into_iter().chain(address.minus).for_each(|each| mark(each, waiting));
                    }
                }
                _ => {}
            }
            let Some(body) = module.body(symbol) else { continue };
            body.labels.iter().for_each(|&label| mark(label, waiting));
            mentions.of(symbol).iter().for_each(|mention| mark(mention.symbol, waiting));
        }
        self.is_used.iter().filter(|&(_, &is_used)| !is_used).for_each(|(symbol, _)| module.remove(symbol));
        Ok(())
    }
}
