//! How generated code asks the JIT for a collector's roots.

/// The JIT's function `(ptr) -> (i64)`. Given [`STATE_SIZE`] bytes that start with a zero word, each call gives the
/// address of one frame's references, and then zero or [`LOST`].
pub const NEXT: &str = "luffer.next_roots";
/// The bytes that a walk keeps between calls.
pub const STATE_SIZE: u64 = 384;
/// The walk met a frame that it cannot pass.
pub const LOST: isize = -1;
