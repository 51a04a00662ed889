//! Holds the instructions that vector operations become, one for one.

use iced_x86::{Decoder, DecoderOptions};
use luffer_codegen::{CodegenOptions, Target};
use luffer_isa_x86_64::{Feature, Features, X86_64};

const CASES: &str = include_str!("sequences.txt");

fn features(name: &str) -> Features {
    match name {
        "v1" => Features::BASELINE,
        "v2" => Features::LEVEL_2,
        "v3" => Features::LEVEL_3,
        "v4" => Features::LEVEL_4,
        "v4+" => Features::LEVEL_4.with(Feature::Avx512vbmi).with(Feature::Avx512vpopcntdq),
        _ => panic!("no processor is called {name}"),
    }
}

/// A function with these parameters and instructions, which returns its last value if that is named `%r`.
fn source(parameters: &str, body: &[&str]) -> String {
    let types =
        Vec::from_iter(parameters.split(", ").map(|parameter| parameter.split_once(": ").unwrap().1)).join(", ");
    let result = body.last().unwrap().strip_prefix("%r: ").map(|rest| rest.split_once(' ').unwrap().0);
    let (results, returned) = result.map_or((String::new(), ""), |ty| (format!("-> ({ty})"), "%r"));
    format!(
        "luffer 2\nfunction @f ({types}) {results} {{\nentry({parameters}):\n{}\nreturn {returned}\n}}\n",
        body.join("\n")
    )
}

/// The mnemonics of a function, but for its ending and its copies between registers. A `{k}` marks a mask, and a `*` a
/// memory operand.
fn mnemonics(source: &str, features: Features) -> String {
    use iced_x86::{Mnemonic::*, OpKind, Register};
    let module = luffer_ir::parse("case.lir", source.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
    let (mut compiler, body) = (X86_64 { features }.function_compiler(), module.bodies().next().unwrap());
    let code = compiler.compile(&module, body, &CodegenOptions::default()).unwrap();
    let mut decoder = Decoder::new(64, &code.bytes[..code.code_length as usize], DecoderOptions::NONE);
    let names =
        decoder.iter().filter(|it| !matches!(it.mnemonic(), Ret | Vzeroupper | Movaps | Vmovaps | Nop)).map(|it| {
            let mask = if it.op_mask() == Register::None { "" } else { "{k}" };
            let memory = if it.op_kinds().any(|kind| kind == OpKind::Memory) { "*" } else { "" };
            format!("{:?}{mask}{memory}", it.mnemonic()).to_lowercase()
        });
    Vec::from_iter(names).join(" ")
}

#[test]
fn vector_operations_take_these_instructions() {
    let mut differences = String::new();
    for case in CASES.split("\n\n").filter(|case| !case.starts_with('#')) {
        let (expectations, lines): (Vec<_>, Vec<_>) = case.lines().partition(|line| line.starts_with("  v"));
        assert!(!expectations.is_empty(), "{case}");
        let source = source(lines[0], &lines[1..]);
        for (level, expected) in expectations.iter().map(|line| line.trim().split_once(':').unwrap()) {
            let found = mnemonics(&source, features(level));
            if found != expected.trim() {
                differences += &format!("{}\n  {level}: {found}\n", lines.last().unwrap());
            }
        }
    }
    assert!(differences.is_empty(), "these differ:\n{differences}");
}
