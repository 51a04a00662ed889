//! Generated array loops in C: every level against clang.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::GeneratedLoops.fuzz(bytes));
