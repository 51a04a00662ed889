//! What a language's runtime relies on where features meet, through the public interface.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each runs IR that is written out beside it")]

mod collector;
mod growth;
mod handles;
mod pinned;

use luffer::{Checks, I64, Jit, Level, Module, Options, Signature};

const LEVELS: [Level; 3] = [Level::O0, Level::O1, Level::O2];

type Unary = extern "C" fn(i64) -> i64;

/// Proving the allocation of a large function takes many seconds.
fn jit_for(module: &Module, level: Level) -> Jit {
    let check = module.bodies().all(|body| body.inst_count() < 1000).then_some(Checks::ALL);
    Jit::new(Options { check, ..level.into() }).unwrap()
}

fn unary() -> Signature {
    Signature::new([I64], [I64])
}
