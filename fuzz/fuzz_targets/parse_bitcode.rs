//! Arbitrary bytes as LLVM's bitcode.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::ParseBitcode.fuzz(bytes));
