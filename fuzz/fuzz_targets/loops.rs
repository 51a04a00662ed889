//! Generated loops and nests between guard pages: each processor level against `-O0`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::Loops.fuzz(bytes));
