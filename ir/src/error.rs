//! The error for misuse of a module or its builder.

use std::fmt;
use std::panic::Location;

/// A call that would have made invalid IR.
#[derive(Clone, PartialEq, Eq)]
pub struct BuildError {
    /// The function that was being built, if any.
    pub function: Option<String>,
    /// The operation that was misused.
    pub operation: &'static str,
    /// What was expected and what was found.
    pub message: String,
    /// The line of Rust that made the call.
    pub caller: &'static Location<'static>,
}

impl std::error::Error for BuildError {}

impl BuildError {
    #[track_caller]
    pub(crate) fn new(operation: &'static str, message: String) -> Self {
        Self { function: None, operation, message, caller: Location::caller() }
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.caller)?;
        if let Some(function) = &self.function {
            write!(f, "in function `{function}`: ")?;
        }
        write!(f, "`{}`: {}", self.operation, self.message)
    }
}

// `unwrap` and `main` show an error through `Debug`, so it reads as well as `Display`.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
