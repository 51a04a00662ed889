//! `library-effects`: tells a module what the C library's functions do.
//!
//! **Needs** nothing. **Guarantees** that each known declaration promises not to unwind, and to read only or touch no
//! memory where that is so; and that the functions which `library` may call instead are declared. A module with a
//! `no_builtins` function gets no promises, since that function would see them. **Costs** a look at each symbol.

use super::known::Known;
use crate::{ModulePass, Options, PassFailure};
use luffer_ir::{Module, Symbol};

pub(crate) struct LibraryEffects;

impl ModulePass for LibraryEffects {
    fn run(&mut self, module: &mut Module, _: &Options<'_>) -> Result<(), PassFailure> {
        let may_promise = !module.bodies().any(|body| module.symbol(body.symbol).attributes().no_builtins);
        // The symbols that are added on the way get their turn too.
        let mut symbol = Symbol(0);
        while symbol.index() < module.symbol_count() {
            if let Some(known) = Known::of(module.symbol(symbol)) {
                declare_substitute(module, symbol, known)?;
                let data = module.symbol(symbol);
                let fits = data.signature().is_some_and(|signature| known.fits(module.signature(signature)));
                if let Some(attributes) = module.symbol_mut(symbol).attributes_mut().filter(|_| fits && may_promise) {
                    (attributes.memory, attributes.no_unwind) = (attributes.memory.max(known.memory), true);
                }
            }
            symbol.0 += 1;
        }
        Ok(())
    }
}

fn declare_substitute(module: &mut Module, symbol: Symbol, known: Known) -> Result<(), PassFailure> {
    if let Some(name) = known.substitute(module.symbol(symbol).name()).filter(|name| module.lookup(name).is_none())
        && let Some(substitute) = Known::named(&name)
    {
        module.declare(&name, substitute.signature())?;
    }
    Ok(())
}
