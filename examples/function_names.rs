//! A plug-in whose pass prints each function's name.
//!
//! `cargo build --features plugins --example function_names`, then
//! `luffer opt --load target/debug/examples/libfunction_names.so FILE`.

use luffer::ir::Function;
use luffer::passes::{Context, ExtensionPoint, FunctionPass, Pass, Preserved};

struct Names;

impl FunctionPass for Names {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        eprintln!("{}", context.module.symbol(function.symbol).name());
        Preserved::Everything
    }
}

luffer::export_passes![(ExtensionPoint::Start, Pass::function("names", "prints each function's name", || Names))];
