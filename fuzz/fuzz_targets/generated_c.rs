//! Generated C: every level against clang.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::GeneratedC.fuzz(bytes));
