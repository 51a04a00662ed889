//! Arbitrary bytes as LLVM's IR.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::ParseLlvm.fuzz(bytes));
