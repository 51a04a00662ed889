//! Sanitisers: code that makes a program check itself as it runs. `docs/sanitisers.md` is the manual.
//!
//! ```text
//! module -> prepare -> passes -> finish -> back end
//! ```
//!
//! [`prepare`] checks the IR's promises before any pass relies on them, and marks the symbols that are to get the
//! rest. [`finish`] adds coverage and the checks of addresses to what the passes have left of those. A front end that
//! knows more than the IR says, such as the lengths of arrays, makes its own checks with a [`Checker`].
#![forbid(unsafe_code)]

mod address;
mod checker;
mod coverage;
mod editor;
mod options;
mod promises;
mod report;

pub use checker::{AccessKind, Checker, Number};
pub use luffer_ir::Sanitizers;
pub use options::Options;
pub use report::Site;

use luffer_ir::{Module, Symbol};

/// Why a module cannot get its checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SanitizerError {
    /// What is wrong.
    pub message: String,
}

impl std::error::Error for SanitizerError {}

impl std::fmt::Display for SanitizerError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<luffer_ir::BuildError> for SanitizerError {
    fn from(error: luffer_ir::BuildError) -> Self {
        Self { message: format!("cannot add a sanitiser's code: {}", error.message) }
    }
}

type Outcome<T> = Result<T, SanitizerError>;

/// Applies the options to a module that no pass has changed yet. Doing so again changes nothing.
pub fn prepare(module: &mut Module, options: &Options) -> Result<(), SanitizerError> {
    options.check()?;
    if !options.is_empty() {
        apply(module, options)?;
    }
    for symbol in symbols_where(module, |module, symbol| module.symbol(symbol).sanitize.has(Sanitizers::ADDRESS)) {
        address::note_names(module, symbol);
    }
    Ok(())
}

fn apply(module: &mut Module, options: &Options) -> Outcome<()> {
    exempt_resolvers(module);
    for symbol in symbols_where(module, |module, symbol| module.body(symbol).is_some()) {
        promises::check(module, symbol, options)?;
    }
    let late = options.after_passes();
    let is_ours = |module: &Module, symbol| {
        module.body(symbol).is_some() || module.symbol(symbol).global().is_some_and(|global| global.data.is_some())
    };
    for symbol in symbols_where(module, is_ours) {
        let data = module.symbol_mut(symbol);
        let exempt = data.no_sanitize;
        let mut wanted = if data.global().is_some() { late & Sanitizers::ADDRESS } else { late }.without(exempt);
        if !wanted.has(Sanitizers::ADDRESS) {
            wanted = wanted.without(Sanitizers::ADDRESS_RECOVERY);
        }
        data.sanitize |= wanted;
        if let Some(attributes) = data.attributes_mut() {
            // A fuzzer learns what `memcmp` and its kin compare only if they are called.
            attributes.no_builtins |= wanted.has(Sanitizers::TRACE_COMPARISONS);
        }
    }
    Ok(())
}

/// The loader runs a resolver, and what that calls, before there is any shadow or any hook is ready.
fn exempt_resolvers(module: &mut Module) {
    let late = Sanitizers::ADDRESS | Sanitizers::COVERAGE;
    let mut waiting = symbols_where(module, |module, symbol| module.symbol(symbol).is_resolver());
    let mut is_seen = luffer_ir::HandleMap::filled(module.symbol_count(), false);
    while let Some(symbol) = waiting.pop() {
        let Some(body) = module.body(symbol).filter(|_| !std::mem::replace(&mut is_seen[symbol], true)) else {
            continue;
        };
        let insts = body.all_blocks().flat_map(|block| body.insts(block));
        waiting.extend(insts.filter(|&inst| body.opcode(inst).is_call()).filter_map(|call| body.direct_callee(call)));
        module.symbol_mut(symbol).no_sanitize |= late;
    }
}

/// Gives each symbol what its `sanitize` still asks for. With `keeps_variables`, it costs a store for each local that
/// moves between red zones, so that a debugger still finds it.
pub fn finish(module: &mut Module, keeps_variables: bool) -> Result<(), SanitizerError> {
    let marked = symbols_where(module, |module, symbol| !module.symbol(symbol).sanitize.is_empty());
    if marked.is_empty() {
        return Ok(());
    }
    let asking = |module: &Module, kind| -> Vec<Symbol> {
        let asks = |&symbol: &Symbol| module.symbol(symbol).is_defined() && module.symbol(symbol).sanitize.has(kind);
        marked.iter().copied().filter(asks).collect()
    };
    coverage::add(module, &asking(module, Sanitizers::COVERAGE))?;
    address::add(module, &asking(module, Sanitizers::ADDRESS), keeps_variables)?;
    for symbol in marked {
        let data = module.symbol_mut(symbol);
        data.no_sanitize |= std::mem::take(&mut data.sanitize);
        data.attributes_mut().into_iter().for_each(|attributes| attributes.memory = luffer_ir::MemoryUse::Any);
    }
    Ok(())
}

fn symbols_where(module: &Module, test: impl Fn(&Module, Symbol) -> bool) -> Vec<Symbol> {
    module.symbols().map(|(symbol, _)| symbol).filter(|&symbol| test(module, symbol)).collect()
}
