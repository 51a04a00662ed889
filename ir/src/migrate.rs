//! Brings a module that an earlier version stored up to today's meaning. Both readers call it.

use crate::{Module, Symbol};

/// Says outright what version 1 implied.
pub(crate) fn from_version_1(module: &mut Module) {
    for symbol in (0..module.symbol_count() as u32).map(Symbol) {
        let has_body = module.body(symbol).is_some();
        let data = module.symbol_mut(symbol);
        data.retain = data.keep;
        if let Some(attributes) = data.attributes_mut() {
            attributes.sibling_calls = has_body;
        }
    }
}
