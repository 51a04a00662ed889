//! What can go wrong in the JIT.

use std::{fmt, io};

/// An error of the compiler behind an [`Engine`](crate::Engine).
pub type CompileError = Box<dyn std::error::Error + Send + Sync>;

/// Why the JIT refused. It is as it was before the attempt.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum JitError {
    /// The module is not valid, or could not be compiled.
    #[error(transparent)]
    Compile(CompileError),
    /// No module, host symbol or library defines what the code refers to.
    #[error("undefined {} `{}` in module `{module}`", if names.len() == 1 { "symbol" } else { "symbols" }, names.join("`, `"))]
    Unresolved {
        /// The module that refers to them.
        module: String,
        /// The symbols.
        names: Vec<String>,
    },
    /// There is nothing with this name.
    #[error("`{0}` is not defined here (the optimiser may remove an internal symbol unless it is marked `keep`)")]
    NotFound(String),
    /// A symbol is not what a declaration, a redefinition or a typed handle takes it for.
    #[error("`{name}` is {found}, not {expected}")]
    Mismatch {
        /// The symbol.
        name: String,
        /// What it was taken for.
        expected: String,
        /// What it is.
        found: String,
    },
    /// `load` and `define` met at one name, so that some callers would follow a redefinition and others would not.
    #[error("`{0}` cannot come from both `load` and `define`")]
    Conflict(String),
    /// Loading the module would run its code, which only an `unsafe` function may do.
    #[error("module `{0}` has constructors or destructors, so it needs `load_and_initialize`")]
    HasInitializers(String),
    /// A field is too small for the distance to a symbol.
    #[error("a reference to `{0}` does not fit its field")]
    OutOfReach(String),
    /// The engine's address range has no room.
    #[error("no room for {wanted} more bytes in the JIT's {capacity} bytes of address space")]
    OutOfSpace {
        /// The size of the request.
        wanted: u64,
        /// The size of the range.
        capacity: usize,
    },
    /// The operating system refused memory or a file.
    #[error("cannot {action}: {cause}")]
    System {
        /// What was tried.
        action: String,
        /// The answer.
        cause: io::Error,
    },
    /// A shared library could not be opened.
    #[error("cannot open the library `{name}`: {cause}")]
    Library {
        /// The name that was given.
        name: String,
        /// What the dynamic loader said.
        cause: String,
    },
}

impl JitError {
    /// The failure of the last system call.
    pub(crate) fn last_system_call(action: impl FnOnce() -> String) -> Self {
        let cause = io::Error::last_os_error();
        Self::System { action: action(), cause }
    }

    pub(crate) fn compile(error: impl Into<CompileError>) -> Self {
        Self::Compile(error.into())
    }
}

// `unwrap` and `main` show an error through `Debug`.
impl fmt::Debug for JitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
