//! The text form, `.lir`. `docs/formats.md` specifies it.

#[cfg(feature = "stored")]
mod lexer;
#[cfg(feature = "stored")]
mod parse_debug;
#[cfg(feature = "stored")]
mod parse_function;
#[cfg(feature = "stored")]
mod parse_module;
mod print_function;
mod print_module;

#[cfg(feature = "stored")]
pub use parse_module::parse;
pub use print_function::{FunctionText, Line};

/// The version that this release writes, and the newest that it reads.
pub const TEXT_VERSION: u32 = 2;

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

/// Why a text is not a valid module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The name that the text was given under.
    pub file: String,
    /// The line, from 1. It is 0 for a file that has none.
    pub line: usize,
    /// The column in bytes, from 1.
    pub column: usize,
    /// What is wrong there.
    pub message: String,
    excerpt: String,
}

impl std::error::Error for ParseError {}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { file, line, column, message, excerpt } = self;
        match line {
            0 if excerpt.trim() == "^" => write!(f, "{file}: error: {message}"),
            0 => write!(f, "{file}: error: {message}\n{excerpt}"),
            _ => write!(f, "{file}:{line}:{column}: error: {message}\n{excerpt}"),
        }
    }
}

impl ParseError {
    /// The error in a binary file. It quotes the place in a text that was made from that, if there is one.
    pub fn without_lines(file: &str, text: &[u8], offset: usize, message: String) -> Self {
        Self { line: 0, column: 0, ..Self::new(file, text, offset, message) }
    }

    /// The error at a byte offset of a text, which it quotes.
    pub fn new(file: &str, text: &[u8], offset: usize, message: String) -> Self {
        const CONTEXT: usize = 100;
        let is_newline = |&byte: &u8| byte == b'\n';
        let start = text[..offset].iter().rposition(is_newline).map_or(0, |newline| newline + 1);
        let length = text[offset..].iter().position(is_newline).unwrap_or(text.len() - offset);
        let before = String::from_utf8_lossy(&text[start.max(offset.saturating_sub(CONTEXT))..offset]);
        let after = String::from_utf8_lossy(&text[offset..offset + length.min(CONTEXT)]);
        let shown = format!("{before}{}", after.trim_end()).replace(char::is_control, " ");
        Self {
            file: file.into(),
            line: text[..start].iter().filter(|byte| is_newline(byte)).count() + 1,
            column: offset - start + 1,
            message,
            excerpt: format!("{shown}\n{:>width$}", '^', width = before.chars().count() + 1),
        }
    }
}
