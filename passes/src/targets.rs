//! Which functions may be called through a pointer.

use luffer_ir::{Cfg, Definition, HandleMap, Linkage, Module, Symbol, SymbolKind};

/// The functions whose address the module gives away, or that other modules can name.
pub fn possible_targets(module: &Module) -> HandleMap<Symbol, bool> {
    let mut is_taken = HandleMap::filled(module.symbol_count(), false);
    for (symbol, data) in module.symbols() {
        is_taken[symbol] |= data.linkage != Linkage::Internal;
        match &data.kind {
            SymbolKind::Alias(target) => is_taken[*target] = true,
            SymbolKind::Global(global) => {
                global.data.iter().flat_map(|data| &data.addresses).for_each(|it| is_taken[it.symbol] = true);
            }
            _ => {}
        }
    }
    for function in module.bodies() {
        for inst in Cfg::new(function).order().iter().flat_map(|&block| function.insts(block)) {
            let mut is_callee = function.opcode(inst).is_call();
            function.for_each_use(inst, |value| {
                if let (false, Definition::Symbol(symbol, _)) =
                    (std::mem::take(&mut is_callee), function.definition(value))
                {
                    is_taken[symbol] = true;
                }
            });
        }
    }
    module.symbols().for_each(|(symbol, data)| is_taken[symbol] &= data.is_defined());
    is_taken
}
