//! A module's lists of symbols, bodies and signatures.
//!
//! A JIT's user makes and drops a module for each small function, and would spend a tenth of the time allocating. So
//! a small module leaves its memory to the thread's next one.

use crate::outlined::Release;
use crate::stamps::Stamps;
use crate::{Function, HandleMap, Signature, SignatureId, Symbol, SymbolData};
use std::cell::Cell;

/// The most symbols and signatures of a module whose lists are kept.
const FEW: usize = 8;
/// The most bytes in a body that is kept. This bounds the room that is wasted in a module that lives on.
const SMALL_BODY_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Lists {
    pub symbols: HandleMap<Symbol, SymbolData>,
    pub bodies: HandleMap<Symbol, Option<Box<Function>>>,
    pub signatures: HandleMap<SignatureId, Signature>,
    pub symbol_stamps: Stamps,
    pub signature_stamps: Stamps,
}

thread_local! {
    static SPARE_LISTS: Cell<Option<Lists>> = const { Cell::new(None) };
    static SPARE_BODY: Cell<Option<Box<Function>>> = const { Cell::new(None) };
}

impl Lists {
    /// Empty lists, with the memory of the last small module if there was one.
    pub fn reused() -> Self {
        SPARE_LISTS.try_with(Cell::take).ok().flatten().unwrap_or_default()
    }
}

impl Release for Lists {
    fn release(mut self) {
        if !(1..=FEW).contains(&self.symbols.len()) || self.signatures.len() > FEW {
            return;
        }
        if let Some(body) = self.bodies.values_mut().iter_mut().find_map(Option::take).filter(|body| is_small(body)) {
            _ = SPARE_BODY.try_with(|spare| spare.set(Some(body)));
        }
        self.symbols.clear();
        self.bodies.clear();
        self.signatures.clear();
        self.symbol_stamps.clear();
        self.signature_stamps.clear();
        _ = SPARE_LISTS.try_with(|spare| spare.set(Some(self)));
    }
}

fn is_small(body: &Function) -> bool {
    body.reserved_bytes() <= SMALL_BODY_BYTES
}

/// A body to keep, with the contents of a builder's `draft`. The draft is left with memory for the next function.
pub(crate) fn body_from(draft: &mut Box<Function>) -> Box<Function> {
    match is_small(draft).then(|| SPARE_BODY.try_with(Cell::take).ok()?).flatten() {
        Some(spare) => std::mem::replace(draft, spare),
        // The copy has no spare capacity.
        None => draft.clone(),
    }
}
