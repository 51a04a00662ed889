//! Generated IR: the interpreter against every level.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::GeneratedIr.fuzz(bytes));
