//! Removes the symbols that nothing refers to, where no other module can need this one's definition.
//!
//! **Needs** nothing. **Guarantees** that every internal, inline-only or one-definition symbol that is left can be
//! reached from another kind, one marked `keep`, a constructor or a destructor. A group stays whole, since a linker may
//! take it in place of another object's. **Costs** one walk over the code.

use crate::analysis::Mentions;
use crate::{ModulePass, Options, PassFailure};
use hashbrown::HashMap;
use luffer_ir::{HandleMap, Linkage, Module, Symbol, SymbolKind};
use smallvec::SmallVec;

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
            matches!(data.linkage, Linkage::Internal | Linkage::InlineOnly | Linkage::OneDefinition)
                && !(data.keep || data.retain)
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
        let mut groups = HashMap::<&str, SmallVec<[Symbol; 2]>>::new();
        for (symbol, data) in module.symbols() {
            data.group.iter().for_each(|group| groups.entry(group).or_default().push(symbol));
        }
        while let Some(symbol) = waiting.pop() {
            let members = module.symbol(symbol).group.as_deref().and_then(|group| groups.remove(group));
            members.into_iter().flatten().for_each(|member| mark(member, waiting));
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
        drop(groups);
        self.is_used.iter().filter(|&(_, &is_used)| !is_used).for_each(|(symbol, _)| module.remove(symbol));
        Ok(())
    }
}
