//! Cranelift as a contender: Luffer's IR is translated to Cranelift's, compiled and written as an object.
//!
//! Only `Context::compile` is timed. Data is not code generation, so Luffer writes it into an object of its own.

mod arithmetic;
mod calls;
mod control;
mod memory;
mod object;
mod settings;
#[cfg(test)]
mod tests;
mod translate;

use crate::clock::timed;
use crate::split::{mentions, split};
use anyhow::{Result, anyhow};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::{Context, control::ControlPlane};
use luffer::ir::{Function, HandleMap, SymbolKind};
use luffer::{Compiler, Cpu, Module, Options, RelocationModel, Symbol};
pub use settings::Effort;
use translate::{Environment, Inexpressible, label_number, translate};

/// Both sides compile for a position-independent executable.
pub const MODEL: RelocationModel = RelocationModel::Executable;

/// A module, divided by what Cranelift can express.
pub struct Divided {
    /// The functions that both sides compile, and the data.
    pub shared: Module,
    /// The functions that Luffer compiles for both sides.
    pub rest: Module,
    /// Their names, each with the reason.
    pub left_out: Vec<(String, Inexpressible)>,
}

fn emitted(module: &Module) -> impl Iterator<Item = &Function> {
    module.bodies().filter(|function| module.symbol(function.symbol).is_defined())
}

pub fn function_count(module: &Module) -> usize {
    emitted(module).count()
}

/// Divides a module. The `tag` is unique to it in its program.
pub fn divide(module: &Module, tag: &str) -> Result<Divided> {
    let cranelift = Cranelift::new(Effort::None, Cpu::Baseline)?;
    let environment = cranelift.environment(module);
    let mut reasons = HandleMap::filled(module.symbol_count(), None);
    for function in emitted(module) {
        reasons[function.symbol] = translate(&environment, function).err();
    }
    let mut tie = |symbol: Symbol, reason| {
        if module.body(symbol).is_some() {
            reasons[symbol] = Some(reason);
        }
    };
    module.constructors.iter().chain(&module.destructors).for_each(|each| tie(each.function, "a constructor"));
    for (symbol, data) in module.symbols() {
        match data.kind {
            SymbolKind::Alias(target) => tie(target, "an alias"),
            _ if data.section.is_some() => tie(symbol, "a named section"),
            _ => {}
        }
    }
    // A table of labels goes with their function.
    let is_left_label =
        |symbol| matches!(module.symbol(symbol).kind, SymbolKind::Label(function) if reasons[function].is_some());
    let is_left = |symbol| reasons[symbol].is_some() || mentions(module, symbol).into_iter().any(is_left_label);
    let (shared, rest) = split(module, is_left, tag);
    let named = reasons.iter().filter_map(|(symbol, &reason)| Some((module.symbol(symbol).name().into(), reason?)));
    Ok(Divided { shared, rest, left_out: named.collect() })
}

/// Files for the system's `cc` to link.
pub struct Output {
    pub code: Vec<u8>,
    pub data: Vec<u8>,
    /// Assembly text.
    pub stubs: String,
}

/// Cranelift, with a context that is reused from one function to the next.
pub struct Cranelift {
    isa: OwnedTargetIsa,
    context: Context,
    luffer: Compiler,
}

impl Cranelift {
    pub fn new(effort: Effort, cpu: Cpu) -> Result<Self> {
        let luffer = Compiler::new(Options { relocation_model: MODEL, ..Options::default() })?;
        Ok(Self { isa: effort.isa(cpu, MODEL)?, context: Context::new(), luffer })
    }

    fn environment<'a>(&'a self, module: &'a Module) -> Environment<'a> {
        Environment { module, passing: &**self.luffer.target(), config: self.isa.frontend_config() }
    }

    /// Compiles the shared part of a module, and gives the seconds that Cranelift took.
    pub fn compile(&mut self, shared: &Module, tag: &str) -> Result<(Output, f64)> {
        let (data, code) = split(&numbered_labels(shared), |symbol| shared.body(symbol).is_some(), tag);
        let (mut writer, mut seconds) = (object::Writer::new(self.isa.clone(), &code)?, 0.0);
        for function in emitted(&code) {
            let name = code.symbol(function.symbol).name();
            // Translating each function just before its turn leaves it in the cache, as a front end would.
            let translated = translate(&self.environment(&code), function).map_err(|why| anyhow!("{name}: {why}"))?;
            self.context.clear();
            self.context.func = translated;
            let compile = || match self.context.compile(&*self.isa, &mut ControlPlane::default()) {
                Ok(_) => Ok(()),
                Err(error) => Err(anyhow!("Cranelift refuses {name}: {:?}", error.inner)),
            };
            seconds += timed(compile)?.1;
            writer.add(function.symbol, &self.context)?;
        }
        let (code, stubs) = writer.finish()?;
        let compiled = self.luffer.generate(&data)?;
        Ok((Output { code, data: self.luffer.write_object(&data, &compiled)?, stubs }, seconds))
    }
}

/// A copy in which globals hold the numbers of labels, in place of their addresses.
fn numbered_labels(module: &Module) -> Module {
    let mut copy = module.clone();
    for (symbol, _) in module.symbols() {
        let Some(data) = copy.symbol_mut(symbol).global_mut().and_then(|global| global.data.as_mut()) else { continue };
        data.addresses.retain(|address| {
            let Some(number) = label_number(module, address.symbol) else { return true };
            let base = address.minus.and_then(|minus| label_number(module, minus)).unwrap_or(0);
            let (start, size) = (address.offset as usize, usize::from(address.size));
            data.bytes.resize(data.bytes.len().max(start + size), 0);
            data.bytes[start..start + size].copy_from_slice(&(number - base + address.addend).to_le_bytes()[..size]);
            false
        });
    }
    copy
}
