//! Makes the internal globals that nothing can write read-only, so that loads from them fold.
//!
//! **Needs** nothing, but sees more once slots are promoted. **Guarantees** that a global changes only if its address
//! goes nowhere but, through `ptradd`, to plain loads, comparisons and the sources of copies. **Costs** one walk over
//! the module, if it has such a candidate.

use crate::{ModulePass, Options, PassFailure};
use luffer_ir::{Cfg, Definition, Flags, Function, HandleMap, Linkage, Module, Opcode, Symbol, SymbolKind, Value};

/// The largest zeroed global that changes. Read-only zeros take space in the file, unlike writable ones.
const LARGEST_ZEROED: u64 = 256;

/// The `constant-globals` pass.
#[derive(Default)]
pub(crate) struct ConstantGlobals {
    is_candidate: HandleMap<Symbol, bool>,
    /// The candidate that each result of `ptradd` points into.
    origins: HandleMap<Value, Option<Symbol>>,
    cfg: Cfg,
}

impl ModulePass for ConstantGlobals {
    fn run(&mut self, module: &mut Module, _: &Options<'_>) -> Result<(), PassFailure> {
        self.is_candidate.reset(module.symbol_count(), false);
        for (symbol, data) in module.symbols() {
            let is_private = data.linkage == Linkage::Internal && !data.keep && data.section.is_none();
            self.is_candidate[symbol] = is_private
                && data.global().is_some_and(|global| {
                    let written = global.data.as_ref().map_or(0, |data| data.bytes.len() + 8 * data.addresses.len());
                    let is_dense = module.types.size(global.ty) <= LARGEST_ZEROED + 2 * written as u64;
                    !global.read_only && !global.thread_local && is_dense
                });
        }
        for (_, data) in module.symbols() {
            match &data.kind {
                SymbolKind::Alias(target) => self.is_candidate[*target] = false,
                SymbolKind::Global(global) => {
                    for address in global.data.iter().flat_map(|data| &data.addresses) {
                        self.is_candidate[address.symbol] = false;
                    }
                }
                _ => {}
            }
        }
        if !self.is_candidate.values().contains(&true) {
            return Ok(());
        }
        module.bodies().for_each(|body| self.strike_out_written(body));
        for (symbol, _) in self.is_candidate.iter().filter(|&(_, &is_candidate)| is_candidate) {
            if let Some(global) = module.symbol_mut(symbol).global_mut() {
                global.read_only = true;
            }
        }
        Ok(())
    }
}

impl ConstantGlobals {
    fn strike_out_written(&mut self, function: &Function) {
        let Self { is_candidate, origins, cfg } = self;
        if !function.symbols().any(|symbol| is_candidate.get(symbol) == Some(&true)) {
            return;
        }
        cfg.compute(function);
        origins.reset(function.value_count(), None);
        for inst in cfg.order().iter().flat_map(|&block| function.insts(block)) {
            let (data, mut index) = (function.data(inst), 0);
            function.for_each_use(inst, |value| {
                let origin = match function.definition(value) {
                    Definition::Symbol(symbol, _) => Some(symbol),
                    _ => origins[value],
                };
                match (origin, data.opcode, index) {
                    (None, ..) | (_, Opcode::Compare, _) => {}
                    (_, Opcode::Load, 0) | (_, Opcode::Copy, 1) if !data.flags().has(Flags::VOLATILE) => {}
                    (_, Opcode::PtrAdd, 0) => origins[function.result(inst)] = origin,
                    (Some(symbol), ..) => is_candidate[symbol] = false,
                }
                index += 1;
            });
        }
    }
}
