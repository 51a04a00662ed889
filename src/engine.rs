//! What an [`Engine`](crate::Engine) asks of its compilers, for a JIT with a target of your own.

pub use luffer_jit::{Backend, Compile, CompileError, Platform};
