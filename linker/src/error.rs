//! How a link fails.

use std::fmt;
use std::path::PathBuf;

pub(crate) type Result<T, E = LinkError> = std::result::Result<T, E>;

/// Why a link failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum LinkError {
    /// Nothing defines these symbols. Each is listed once, with its first use.
    Undefined(Vec<Reference>),
    /// Two objects define one symbol.
    Duplicate {
        /// Its name.
        symbol: String,
        /// The objects.
        files: [String; 2],
    },
    /// An input is missing or damaged, or asks for what cannot be done.
    Input {
        /// Its name.
        file: String,
        /// The cause.
        message: String,
    },
    /// The link as a whole is beyond this linker.
    Unsupported(String),
    /// The output could not be written.
    Output(PathBuf, std::io::Error),
}

/// A use of a symbol that is not defined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference {
    /// The symbol's name.
    pub symbol: String,
    /// The function or global that uses it, or else the section.
    pub user: String,
    /// The module or object that holds the user.
    pub file: String,
    /// A shared library that has the symbol, but is not among the inputs that follow the user.
    pub library: Option<String>,
}

impl LinkError {
    pub(crate) fn input(file: impl ToString, message: impl ToString) -> Self {
        Self::Input { file: file.to_string(), message: message.to_string() }
    }
}

impl std::error::Error for LinkError {}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 20;
        match self {
            Self::Undefined(references) => {
                let lines: Vec<_> = references.iter().take(MOST_SHOWN).map(Reference::to_string).collect();
                f.write_str(&lines.join("\n"))?;
                match references.len() - lines.len() {
                    0 => Ok(()),
                    rest => write!(f, "\n{rest} more symbols are undefined"),
                }
            }
            Self::Duplicate { symbol, files: [first, second] } => {
                write!(f, "multiple definitions of `{symbol}`, in '{first}' and in '{second}'")
            }
            Self::Input { file, message } => write!(f, "cannot link '{file}': {message}"),
            Self::Unsupported(message) => write!(f, "cannot link: {message}"),
            Self::Output(path, error) => write!(f, "cannot write '{}': {}", path.display(), error.kind()),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { symbol, user, file, library } = self;
        write!(f, "undefined reference to `{symbol}` from `{user}` in '{file}'")?;
        library.iter().try_for_each(|library| write!(f, "; '{library}' has it, and must be named after its user"))
    }
}

/// What is wrong with a file whose name the caller knows.
pub(crate) enum Fault {
    Message(String),
    Whole(LinkError),
}

impl Fault {
    pub fn of(self, file: &str) -> LinkError {
        match self {
            Self::Message(message) => LinkError::input(file, message),
            Self::Whole(error) => error,
        }
    }
}

impl From<object::Error> for Fault {
    fn from(error: object::Error) -> Self {
        Self::Message(format!("it is damaged ({error})"))
    }
}

impl From<LinkError> for Fault {
    fn from(error: LinkError) -> Self {
        Self::Whole(error)
    }
}

/// A [`Fault`] with a formatted message.
macro_rules! fault {
    ($($arguments:tt)*) => { $crate::error::Fault::Message(format!($($arguments)*)) };
}
pub(crate) use fault;
