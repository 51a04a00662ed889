//! What a language's runtime relies on where features meet, through the public interface.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each runs IR that is written out beside it")]

mod collector;
mod growth;
mod handles;
mod pinned;

use luffer::{I64, Level, Signature};

const LEVELS: [Level; 3] = [Level::O0, Level::O1, Level::O2];

type Unary = extern "C" fn(i64) -> i64;

fn unary() -> Signature {
    Signature::new([I64], [I64])
}
