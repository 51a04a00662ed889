//! A plug-in whose pass makes a program count its calls, and print the total when it ends.
//!
//! `cargo build --features plugins --example count_calls`, then
//! `luffer run --load target/debug/examples/libcount_calls.so FILE`.

use luffer::ir::{Cfg, Initializer};
use luffer::passes::{ExtensionPoint, ModulePass, Options, Pass, PassFailure};
use luffer::{AtomicOperation, I32, I64, Linkage, Module, Ordering, PTR, Signature, Symbol};

struct CountCalls;

impl ModulePass for CountCalls {
    fn run(&mut self, module: &mut Module, _: &Options<'_>) -> Result<(), PassFailure> {
        let counter = module.global("count_calls.total", I64, 0)?;
        for function in module.bodies().map(|body| body.symbol).collect::<Vec<Symbol>>() {
            module.edit(function, |b, body| {
                let cfg = Cfg::new(body);
                for call in
                    cfg.order().iter().flat_map(|&block| body.insts(block)).filter(|&inst| body.opcode(inst).is_call())
                {
                    b.insert_before(call);
                    b.atomic_update(AtomicOperation::Add, b.address(counter), b.int(I64, 1), Ordering::Relaxed);
                }
            })?;
        }
        let report = module.define("count_calls.report", Signature::new([], []), |b| {
            let printf = b.declare("printf", Signature::new([PTR], [I32]).variadic());
            b.call(printf, [b.string("%ld calls\n"), b.load(I64, b.address(counter))]);
            b.ret([]);
        })?;
        for symbol in [counter, report] {
            module.symbol_mut(symbol).linkage = Linkage::Internal;
        }
        module.destructors.push(Initializer { function: report, priority: u16::MAX });
        Ok(())
    }
}

luffer::export_passes![(ExtensionPoint::Start, Pass::module("count-calls", "counts calls at run time", || CountCalls))];
