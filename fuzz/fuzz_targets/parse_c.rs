//! Arbitrary bytes as C.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::ParseC.fuzz(bytes));
