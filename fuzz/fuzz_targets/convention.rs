//! Generated signatures: calls both ways with clang and gcc.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::Convention.fuzz(bytes));
