//! A target from outside Luffer, made with what the crate exports.

use luffer::codegen::convention::SignaturePieces;
use luffer::codegen::{FunctionCompiler, InstructionSet, ObjectFormat, Target};
use luffer::ir::{RegisterPassing, TargetInfo, Types};
use luffer::{Compiler, Error, I64, Level, Module, Options, Signature};
use std::sync::Arc;

/// The x86-64 back end under another name, with only what a target must have.
struct Renamed(Arc<dyn Target>);

impl RegisterPassing for Renamed {
    fn info(&self) -> TargetInfo {
        TargetInfo { name: "renamed".into(), ..self.0.info() }
    }

    fn pieces(&self, types: &Types, signature: &Signature) -> SignaturePieces {
        self.0.pieces(types, signature)
    }
}

impl Target for Renamed {
    fn function_compiler(&self) -> Box<dyn FunctionCompiler> {
        self.0.function_compiler()
    }

    fn instruction_set(&self) -> &'static dyn InstructionSet {
        self.0.instruction_set()
    }

    fn object_format(&self) -> &'static dyn ObjectFormat {
        self.0.object_format()
    }
}

/// A compiler for x86-64, and one for the renamed target.
fn compilers() -> (Compiler, Compiler) {
    let options = Options { triple: "x86_64-unknown-linux-gnu".parse().unwrap(), ..Options::default() };
    let built_in = Compiler::new(options).unwrap();
    let renamed = Compiler::with_target(Arc::new(Renamed(built_in.target().clone())), Level::O2);
    (built_in, renamed)
}

fn twice() -> Module {
    let mut module = Module::new("demo");
    module.define("twice", Signature::new([I64], [I64]), |b| b.ret([b.add(b.param(0), b.param(0))])).unwrap();
    module
}

#[test]
fn it_writes_objects_and_binds_the_module() {
    let ((mut built_in, mut renamed), mut module) = (compilers(), twice());
    assert_eq!(renamed.object(&mut module).unwrap(), built_in.object(&mut twice()).unwrap());
    for error in [built_in.generate(&module).err(), built_in.optimize(&mut module).err()] {
        assert!(
            matches!(error, Some(Error::Target(it)) if it.message == "`demo` is for renamed, not for x86_64-linux")
        );
    }
}

#[test]
fn its_code_is_not_listed_by_another_targets_disassembler() {
    let ((built_in, mut renamed), module) = (compilers(), twice());
    let compiled = renamed.generate(&module).unwrap();
    assert!(built_in.write_assembly(&module, &compiled).unwrap().contains("ret"));
    let error = renamed.write_assembly(&module, &compiled).unwrap_err();
    assert!(error.to_string().ends_with("renamed has no assembly text"), "{error}");
}
