//! Pads each global with a red zone, and lists them for the library, which poisons those zones at the start.

use crate::editor::Record;
use crate::{Outcome, Sanitizers};
use luffer_ir::{I8, Linkage, Module, Symbol, SymbolKind};

/// The library needs each global to start and, with its red zone, to end at a multiple of this.
const UNIT: u64 = 32;
const LARGEST_RED_ZONE: u64 = 1 << 18;

/// Gives the table and its length, unless it would be empty.
pub(super) fn add_red_zones(module: &mut Module, symbols: &[Symbol]) -> Outcome<Option<(Symbol, usize)>> {
    let (mut table, mut count) = (Record::default(), 0);
    for &symbol in symbols {
        let Some(size) = size_if_free_to_grow(module, symbol) else { continue };
        let padded = (size + (size / 4).clamp(UNIT / 2, LARGEST_RED_ZONE)).next_multiple_of(UNIT);
        let (ty, alignment) = (module.types.array_of(I8, padded)?, module.alignment(symbol).max(UNIT as u32));
        let data = module.symbol_mut(symbol);
        data.alignment = Some(alignment);
        data.global_mut().into_iter().for_each(|global| global.ty = ty);
        describe(module, symbol, [size, padded], &mut table)?;
        count += 1;
    }
    Ok(if count == 0 { None } else { Some((table.define(module)?, count)) })
}

/// A linker may pick another module's copy of a weak or grouped one, and those in a named section often form a table.
fn size_if_free_to_grow(module: &Module, symbol: Symbol) -> Option<u64> {
    let data = module.symbol(symbol);
    let global = data.global().filter(|global| !global.thread_local)?;
    let is_only_copy = matches!(data.linkage, Linkage::External | Linkage::Internal) && data.group.is_none();
    (is_only_copy && data.section.as_deref().is_none_or(|name| name == ".data")).then(|| module.types.size(global.ty))
}

/// Adds the library's eight words for a global.
fn describe(module: &mut Module, symbol: Symbol, [size, padded]: [u64; 2], table: &mut Record) -> Outcome<()> {
    let data = module.symbol(symbol);
    let item = data.debug.map(|id| &module.debug_items()[id]).filter(|item| !item.name.is_empty());
    let name = match item {
        Some(item) => item.name.to_string(),
        None if data.name().starts_with(".Lstring") => "<string literal>".into(),
        None => data.name().into(),
    };
    let source = item.and_then(|item| item.source).map(|(file, line)| (module.files()[file].to_string(), line));
    // By its own name, the loader might find another library's global, or the executable's copy of this one.
    let own = module.add_unique(".Lsanitizer", SymbolKind::Alias(symbol));
    module.symbol_mut(own).no_sanitize = Sanitizers::ADDRESS;
    let [name, unit] = [name, module.name.clone()].map(|text| module.string(text));
    // The zeros say that no constructor initialises it, and that it has no mark to find a second definition by.
    table.address(own).word(size).word(padded).address(name).address(unit).word(0);
    match source {
        Some((file, line)) => table.address(Record::default().place(module.string(file), line, 0).define(module)?),
        None => table.word(0),
    };
    table.word(0);
    Ok(())
}
