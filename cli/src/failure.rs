//! How a command fails.

use std::fmt::Display;
use std::io::Write;

/// Why a command stops with exit status 1.
#[derive(Debug)]
pub enum Failure {
    /// What went wrong, still to be shown.
    Message(String),
    /// Diagnostics, or another program, have said all there is to say.
    Reported,
}

/// The result of a step of a command.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Message(error.to_string())
    }
}

impl Failure {
    /// Shows the failure on standard error.
    pub fn report(self) {
        if let Self::Message(message) = self {
            say(format_args!("luffer: error: {message}\n"));
        }
    }
}

/// A failure with a formatted message.
macro_rules! failure {
    ($($arguments:tt)*) => { $crate::failure::Failure::Message(format!($($arguments)*)) };
}
pub(crate) use failure;

/// Writes to standard error in one piece, so that the messages of a parallel build do not interleave. A closed
/// stream is no reason to fail.
pub fn say(text: impl Display) {
    _ = std::io::stderr().write_all(text.to_string().as_bytes());
}

/// Does `job` for every item, also after one has failed, so that one run shows all the errors.
pub fn try_all<T>(items: impl IntoIterator<Item = T>, mut job: impl FnMut(T) -> Result<()>) -> Result<()> {
    let failures = items.into_iter().filter_map(|item| job(item).err()).map(Failure::report).count();
    if failures == 0 { Ok(()) } else { Err(Failure::Reported) }
}
