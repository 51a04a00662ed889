//! Arbitrary bytes as binary IR.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::ParseBinary.fuzz(bytes));
