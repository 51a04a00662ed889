//! Luffer's program generators, and the checks that judge Luffer by what they generate.
//!
//! A [`Target`] turns a fuzzer's bytes or a seed into a case, and checks that case. `cargo fuzz`, the `luffer-fuzz`
//! command and the tests all go through it.

pub mod c;
mod choices;
pub mod convention;
pub mod differential;
pub mod ir;
pub mod loops;
mod options;
mod parsers;
mod profiles;
pub mod runtime;
mod sanitized;
mod tools;
pub mod variables;
mod written;

pub use choices::bytes_from_seed;
pub use tools::clang;

use luffer::Module;
use luffer::c::{Goal, Options, translate};

/// The cases run in this process, so they are for its processor: x86-64, or else AArch64.
const IS_X86: bool = cfg!(target_arch = "x86_64");

/// What is wrong, and in which configuration. The first line tells one kind of fault from another.
pub type Finding = Box<dyn std::error::Error>;

/// A kind of case, with its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Target {
    /// Generated IR: the interpreter against every level.
    GeneratedIr,
    /// Generated C: the interpreter and every level against clang.
    GeneratedC,
    /// Generated array loops in C, judged in the same way.
    GeneratedLoops,
    /// Generated loops, nests and unrolled blocks in C, on arrays between guard pages: each processor level against `-O0`.
    Loops,
    /// Generated programs with a collector, exceptions and all else that a runtime uses: the JIT against a model.
    Runtime,
    /// Generated signatures: calls both ways with clang and gcc.
    Convention,
    /// Generated IR, C and loops with sanitisers: no alarm, and the interpreter's result.
    Sanitized,
    /// The same programs, written as LLVM IR and compiled by clang: against the interpreter.
    WrittenLlvm,
    /// Generated C under gdb: each variable that it shows against the interpreter.
    Variables,
    /// Arbitrary bytes as C.
    ParseC,
    /// Arbitrary bytes as IR text.
    ParseText,
    /// Arbitrary bytes as binary IR.
    ParseBinary,
    /// Arbitrary bytes as LLVM's IR.
    ParseLlvm,
    /// Arbitrary bytes as LLVM's bitcode.
    ParseBitcode,
}

impl Target {
    /// The case for a fuzzer's bytes, as the contents of a file.
    pub fn case(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::GeneratedIr => ir::generate(bytes).to_string().into(),
            Self::GeneratedC => c::generate(bytes).into(),
            Self::GeneratedLoops => c::kernels::generate(bytes).into(),
            Self::Loops => loops::generate(bytes).into(),
            Self::Runtime => bytes[..bytes.len().min(runtime::CASE_SIZE)].into(),
            Self::Variables => variables::generate(bytes).into(),
            Self::Convention => convention::generate(bytes).into(),
            Self::Sanitized | Self::WrittenLlvm => sanitized::generate(bytes).into(),
            Self::ParseC | Self::ParseText | Self::ParseLlvm | Self::ParseBitcode => bytes.into(),
            Self::ParseBinary => parsers::with_checksum(bytes.into()),
        }
    }

    /// The case for a seed. For a parser it is a valid file with a few random edits.
    pub fn seeded_case(self, seed: u64) -> Vec<u8> {
        let bytes = bytes_from_seed(seed);
        self.case(&if self.is_parser() { parsers::damaged_file(self, &bytes) } else { bytes })
    }

    /// Whether a fuzzer's bytes are the case itself, and not the choices of a generator.
    pub fn is_parser(self) -> bool {
        matches!(self, Self::ParseC | Self::ParseText | Self::ParseBinary | Self::ParseLlvm | Self::ParseBitcode)
    }

    /// How the name of a case's file ends.
    pub fn extension(self) -> &'static str {
        match self {
            Self::GeneratedIr | Self::ParseText => "lir",
            Self::GeneratedC
            | Self::GeneratedLoops
            | Self::Loops
            | Self::Convention
            | Self::Variables
            | Self::ParseC => "c",
            Self::Runtime => "bytes",
            Self::Sanitized | Self::WrittenLlvm => "txt",
            Self::ParseBinary => "lirb",
            Self::ParseLlvm => "ll",
            Self::ParseBitcode => "bc",
        }
    }

    /// Checks a case. Those that are judged by other compilers use `compilers`, of which the first is the reference.
    /// A fault can also show as a panic, a crash or a hang.
    pub fn check(self, case: &[u8], compilers: &[&str]) -> Result<(), Finding> {
        match self {
            Self::GeneratedIr => {
                let module = luffer::ir::parse("case.lir", case)?;
                let expected = differential::check_module(&module)?;
                sanitized::check_promises(&module, &expected)?;
                profiles::check(&module, &expected)
            }
            Self::GeneratedC | Self::GeneratedLoops => differential::check_c(case, compilers[0]),
            Self::Loops => loops::check(str::from_utf8(case)?),
            Self::Runtime => runtime::check(case),
            Self::Variables => variables::check(str::from_utf8(case)?).map(drop),
            Self::Convention => convention::check(str::from_utf8(case)?, compilers),
            Self::Sanitized => sanitized::check(case),
            Self::WrittenLlvm => written::check(case, compilers[0]),
            Self::ParseC => compile_c(case).map_or(Ok(()), parsers::check_accepted),
            Self::ParseLlvm | Self::ParseBitcode => {
                luffer::llvm::parse("case.ll", case).map_or(Ok(()), parsers::check_accepted)
            }
            Self::ParseText => luffer::ir::parse("case.lir", case).map_or(Ok(()), parsers::check_accepted),
            Self::ParseBinary => luffer::ir::from_binary("case.lirb", case).map_or(Ok(()), parsers::check_accepted),
        }
    }

    /// The body of a `cargo fuzz` target.
    ///
    /// # Panics
    ///
    /// On a finding, which is how libFuzzer learns of one.
    pub fn fuzz(self, bytes: &[u8]) {
        if let Err(finding) = self.check(&self.case(bytes), &[&clang(), "gcc"]) {
            panic!("{finding}");
        }
    }
}

/// The IR of a C file, or its errors.
pub fn compile_c(source: &[u8]) -> Result<Module, Finding> {
    compile_c_with(source, Default::default())
}

fn compile_c_with(source: &[u8], sanitizers: luffer::sanitizers::Options) -> Result<Module, Finding> {
    let options =
        Options { sanitizers, optimize: true, strict_aliasing: true, no_warnings: true, ..Options::default() };
    let output = translate(&options, "case.c".as_ref(), source.into(), Goal::Module);
    output.module.filter(|_| output.succeeded).ok_or_else(|| output.diagnostics.into())
}
