//! Each target on a few seeds, and the generators' own properties.

use luffer::ir::{Cfg, Opcode};
use luffer::{Compiler, Options, Pipeline};
use luffer_fuzz::{Target, bytes_from_seed, clang, differential, ir};
use std::collections::BTreeSet;

fn check_seeds(target: Target, count: u64, compilers: &[&str]) {
    for seed in 0..count {
        if let Err(finding) = target.check(&target.seeded_case(seed), compilers) {
            panic!("{target:?}, seed {seed}: {finding}");
        }
    }
}

#[test]
fn generated_ir_does_the_same_at_every_level() {
    check_seeds(Target::GeneratedIr, 20, &[]);
}

#[test]
fn runtimes_do_what_the_model_says() {
    check_seeds(Target::Runtime, 40, &[]);
}

#[test]
fn generated_c_does_what_gcc_makes_it_do() {
    check_seeds(Target::GeneratedC, 4, &["gcc"]);
}

#[test]
fn generated_loops_do_what_gcc_makes_them_do() {
    check_seeds(Target::GeneratedLoops, 2, &["gcc"]);
}

#[test]
fn generated_loops_reach_the_vectoriser() {
    let is_vectorised = |seed: u64| {
        let mut module = luffer_fuzz::compile_c(&Target::GeneratedLoops.seeded_case(seed)).unwrap();
        luffer::Compiler::new(luffer::Level::O2).unwrap().optimize(&mut module).unwrap();
        module.bodies().any(|body| {
            module.symbol(body.symbol).name().starts_with("kernel")
                && luffer::ir::FunctionText::new(&module, body).to_string().contains("shuffle")
        })
    };
    assert!((0..10).any(is_vectorised));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn sanitisers_raise_no_alarm() {
    check_seeds(Target::Sanitized, 4, &[]);
}

#[test]
#[ignore = "tools: needs clang"]
fn what_is_written_as_llvm_ir_means_the_same() {
    check_seeds(Target::WrittenLlvm, 4, &[&luffer_fuzz::clang()]);
}

#[test]
fn calls_to_and_from_gcc_work() {
    check_seeds(Target::Convention, 2, &["gcc"]);
}

#[test]
fn damaged_files_are_refused_or_compiled() {
    for target in [Target::ParseC, Target::ParseText, Target::ParseBinary, Target::ParseLlvm, Target::ParseBitcode] {
        check_seeds(target, 30, &[]);
    }
}

#[test]
#[ignore = "needs clang-22"]
fn tools_clang_agrees() {
    check_seeds(Target::GeneratedC, 8, &[&clang()]);
    check_seeds(Target::Convention, 4, &[&clang(), "gcc"]);
}

#[test]
#[ignore = "needs gdb, gdb-multiarch and qemu"]
fn tools_gdb_shows_what_the_interpreter_has() {
    let check = |seed| luffer_fuzz::variables::check(&luffer_fuzz::variables::generate(&bytes_from_seed(seed)));
    let shown: usize = (0..16).map(|seed| check(seed).unwrap_or_else(|finding| panic!("seed {seed}: {finding}"))).sum();
    assert!(shown > 4000, "only {shown} values were shown");
}

#[test]
fn no_bytes_are_too_few_for_a_generator() {
    for length in [0, 1, 40, 300] {
        let bytes = &bytes_from_seed(1)[..length];
        differential::check_module(&ir::generate(bytes)).unwrap();
        differential::check_module(&luffer_fuzz::compile_c(&Target::GeneratedC.case(bytes)).unwrap()).unwrap();
        luffer_fuzz::compile_c(&Target::Convention.case(bytes)).unwrap();
    }
}

fn opcodes(module: &luffer::Module) -> Vec<Opcode> {
    let of_body = |function: &luffer::ir::Function| -> Vec<Opcode> {
        Cfg::new(function)
            .order()
            .iter()
            .flat_map(|&block| function.insts(block))
            .map(|inst| function.opcode(inst))
            .collect()
    };
    module.bodies().flat_map(of_body).collect()
}

#[test]
fn generated_ir_has_every_operation_that_can_be_judged() {
    let mut missing: BTreeSet<Opcode> = Opcode::ALL.iter().copied().collect();
    for opcode in (0..300).flat_map(|seed| opcodes(&ir::generate(&bytes_from_seed(seed)))) {
        missing.remove(&opcode);
    }
    // Only the inliner makes `restrict`.
    let has_restrict = |seed| {
        let (mut module, pipeline) =
            (ir::generate(&bytes_from_seed(seed)), Pipeline::from_names("inline,effects", &[]).ok());
        Compiler::new(Options { pipeline, ..Options::default() }).unwrap().optimize(&mut module).unwrap();
        opcodes(&module).contains(&Opcode::Restrict)
    };
    assert!((0..300).any(has_restrict));
    missing.remove(&Opcode::Restrict);
    // Only the vectoriser makes `load_ahead`, and only the back end `routine`.
    missing.retain(|&opcode| opcode != Opcode::LoadAhead && opcode != Opcode::Routine);
    // The answers of `is_constant` and `object_size` may differ between levels, so no oracle can judge them.
    assert_eq!(missing, [Opcode::IsConstant, Opcode::ObjectSize].into());
}

#[test]
fn reduction_leaves_only_what_the_test_needs() {
    let has_product = |module: &luffer::Module| opcodes(module).contains(&Opcode::Mul);
    for module in (0..5).map(|seed| ir::generate(&bytes_from_seed(seed))).filter(has_product) {
        let reduced = luffer::reduce(module, has_product);
        assert!(opcodes(&reduced).len() <= 4 && has_product(&reduced), "{reduced}");
    }
}
