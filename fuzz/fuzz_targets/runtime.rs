//! Generated programs that use all that a runtime does: the JIT against a model.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::Runtime.fuzz(bytes));
