//! The binary form, `.lirb`. `docs/formats.md` specifies it.

mod bindings;
mod read;
mod write;

pub use read::from_binary;
pub use write::to_binary;

/// The first bytes of every file. A transfer that changes line ends or high bits spoils them.
pub const BINARY_MAGIC: &[u8; 8] = b"\x89LIRB\r\n\x1a";
/// The version that this release writes, and the newest that it reads.
pub const BINARY_VERSION: u32 = 2;

/// The magic number, the version and the checksum of all that follows.
const HEADER_SIZE: usize = 16;

/// What starts a symbol's record.
mod kind {
    pub(super) const FUNCTION: u8 = 0;
    pub(super) const GLOBAL: u8 = 1;
    pub(super) const ALIAS: u8 = 2;
    pub(super) const LABEL: u8 = 3;
    pub(super) const REMOVED: u8 = 4;
}

/// What starts a member of a `va_list`.
mod member {
    pub(super) const NEXT: u8 = 0;
    pub(super) const SAVED: u8 = 1;
    pub(super) const COUNTER: u8 = 2;
}

/// What starts a clause.
mod clause {
    pub(super) const CATCH: u8 = 0;
    pub(super) const FILTER: u8 = 1;
    pub(super) const CLEANUP: u8 = 2;
}

/// The low two bits of an operand.
mod operand {
    pub(super) const VALUE: u64 = 0;
    pub(super) const CONSTANT: u64 = 1;
    pub(super) const SYMBOL: u64 = 2;
    pub(super) const SLOT: u64 = 3;
}

/// Why some bytes are not a valid module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BinaryError {
    /// The name given to [`from_binary`].
    pub file: String,
    /// How far reading had come.
    pub offset: usize,
    /// What is wrong.
    pub message: String,
}

impl std::error::Error for BinaryError {}

impl std::fmt::Display for BinaryError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { file, offset, message } = self;
        write!(f, "{file}: error: at byte {offset}: {message}")
    }
}
