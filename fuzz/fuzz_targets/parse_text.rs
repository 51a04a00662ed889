//! Arbitrary bytes as IR text.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::ParseText.fuzz(bytes));
