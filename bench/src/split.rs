//! Cuts a module in two, so that different compilers can make the parts and the linker can join them again.

use luffer::ir::{Cfg, Definition, HandleMap, SymbolKind};
use luffer::{Linkage, Module, Symbol, Visibility};

/// The symbol that decides where this one goes: an alias stays with its target, and a label with its function.
fn owner(module: &Module, symbol: Symbol) -> Symbol {
    match module.symbol(symbol).kind {
        SymbolKind::Alias(owner) | SymbolKind::Label(owner) => owner,
        _ => symbol,
    }
}

/// The symbols that a definition mentions.
pub fn mentions(module: &Module, symbol: Symbol) -> Vec<Symbol> {
    let data = module.symbol(symbol).global().and_then(|global| global.data.as_ref());
    let mut found: Vec<Symbol> = data.iter().flat_map(|data| &data.addresses).map(|address| address.symbol).collect();
    if let Some(body) = module.body(symbol) {
        for inst in Cfg::new(body).order().iter().flat_map(|&block| body.insts(block)) {
            body.for_each_use(inst, |value| {
                if let Definition::Symbol(mentioned, _) = body.definition(value) {
                    found.push(mentioned);
                }
            });
        }
    }
    found
}

/// Gives the part without the `chosen` functions and globals, and the part with only them. Handles stay valid in
/// both. An internal symbol that the other part needs becomes hidden, and takes `tag`, which is unique to the module.
pub fn split(module: &Module, chosen: impl Fn(Symbol) -> bool, tag: &str) -> (Module, Module) {
    let mut is_chosen = HandleMap::filled(module.symbol_count(), false);
    module.symbols().for_each(|(symbol, _)| is_chosen[symbol] = chosen(owner(module, symbol)));

    let mut whole = module.clone();
    for (user, _) in module.symbols() {
        for symbol in mentions(module, user).into_iter().filter(|&symbol| is_chosen[symbol] != is_chosen[user]) {
            expose(&mut whole, symbol, tag);
        }
    }
    (part(whole.clone(), |symbol| !is_chosen[symbol]), part(whole, |symbol| is_chosen[symbol]))
}

fn expose(module: &mut Module, symbol: Symbol, tag: &str) {
    let data = module.symbol_mut(symbol);
    // Its own part may have no use for it, and would drop it.
    data.keep |= data.linkage == Linkage::OneDefinition;
    if data.linkage == Linkage::Internal && !matches!(data.kind, SymbolKind::Label(_)) {
        (data.linkage, data.visibility) = (Linkage::External, Visibility::Hidden);
        let name = format!("{}.{tag}", data.name().trim_start_matches('.'));
        assert!(module.rename(symbol, &name), "C cannot spell {name}");
    }
}

/// Leaves only a declaration of what does not stay, or nothing if it is internal.
fn part(mut module: Module, stays: impl Fn(Symbol) -> bool) -> Module {
    module.constructors.retain(|each| stays(each.function));
    module.destructors.retain(|each| stays(each.function));
    let leaving: Vec<(Symbol, SymbolKind)> = module
        .symbols()
        .filter(|&(symbol, data)| !stays(symbol) && (data.is_defined() || data.linkage == Linkage::InlineOnly))
        .map(|(symbol, _)| (symbol, module.symbol(module.resolve_alias(symbol)).kind.clone()))
        .collect();
    for (symbol, mut kind) in leaving {
        if module.symbol(symbol).linkage == Linkage::Internal {
            module.remove(symbol);
            continue;
        }
        match &mut kind {
            SymbolKind::Function { defined, .. } => *defined = false,
            SymbolKind::Global(global) => global.data = None,
            _ => {}
        }
        module.take_body(symbol);
        let data = module.symbol_mut(symbol);
        (data.kind, data.linkage, data.keep, data.debug) = (kind, Linkage::External, false, None);
        (data.retain, data.group) = (false, None);
    }
    module
}
