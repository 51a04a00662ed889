//! Tests of the x86-64 target that need no pass and no front end.

mod encoder;
mod expressions;
mod frames;
mod sequences;
mod vector_encoder;

use luffer_codegen::{CodegenOptions, CompiledModule, Target};
use luffer_ir::Module;
use luffer_isa_x86_64::X86_64;
use std::fs::{self, File};
use std::process::{Command, Output};

/// Compiles a module, links it with a C program, and runs that on `input`.
fn run(module: &Module, target: X86_64, options: CodegenOptions, driver: &str, input: &[u8]) -> Output {
    let mut compiler = target.function_compiler();
    let functions = module.bodies().map(|body| compiler.compile(module, body, &options).unwrap()).collect();
    let compiled = CompiledModule { functions };
    let object = luffer_object_emit::write_object(module, &compiled, &target, &Default::default());
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("code.o"), object.unwrap()).unwrap();
    fs::write(path("driver.c"), driver).unwrap();
    fs::write(path("input"), input).unwrap();
    assert!(Command::new("cc").args(["driver.c", "code.o", "-lm"]).current_dir(&folder).status().unwrap().success());
    Command::new(path("a.out")).stdin(File::open(path("input")).unwrap()).output().unwrap()
}
