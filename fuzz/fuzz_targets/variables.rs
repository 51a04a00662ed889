//! Generated C under gdb: each variable that it shows against the interpreter.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| luffer_fuzz::Target::Variables.fuzz(bytes));
