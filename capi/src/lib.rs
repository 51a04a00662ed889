//! Luffer from C. `docs/c-api.md` is the manual, and `include/luffer.h` is generated from these files.
//!
//! # Invariants
//!
//! - **A handle is a number**, which is never reused or dereferenced, so a null, stale or mistyped one is refused.
//! - **Only C can make the types that hold its pointers**, and it promises that they are valid during the call.
//! - **No panic leaves.** Whatever can panic runs under `error::catching`.

mod arguments;
mod arithmetic;
mod builder;
mod calls;
mod constants;
mod control;
mod debug;
mod error;
mod handles;
mod jit;
mod memory;
mod module;
mod output;
mod vectors;

pub use {
    arguments::*, arithmetic::*, builder::*, calls::*, constants::*, control::*, debug::*, error::*, handles::*,
    jit::*, memory::*, module::*, output::*, vectors::*,
};
