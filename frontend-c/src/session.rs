//! The state that every phase of one translation unit shares: its files, its spellings and its diagnostics.

use crate::diagnostic::{Diagnostic, Diagnostics, Warning};
use crate::options::Options;
use crate::source::{Position, Sources};
use crate::symbol::Symbols;

/// The files, spellings and diagnostics of one translation unit.
pub struct Session {
    /// Every file read and every macro expansion, which give [`Position`]s their meaning.
    pub sources: Sources,
    /// The spellings of tokens.
    pub symbols: Symbols,
    /// The errors and warnings so far.
    pub diagnostics: Diagnostics,
    /// Under `-H`, a line for each header that has been entered.
    pub(crate) include_trace: String,
}

impl Session {
    /// A session with no files yet.
    pub fn new(options: &Options) -> Self {
        let diagnostics = Diagnostics::new(options);
        Self { sources: Sources::default(), symbols: Symbols::new(), diagnostics, include_trace: String::new() }
    }

    /// Reports an error, and returns it so that notes can be added.
    #[cold]
    pub fn error(&mut self, position: Position, message: impl Into<String>) -> &mut Diagnostic {
        self.diagnostics.error(position, message.into())
    }

    /// Reports a warning, unless it is switched off or lies in a system header.
    #[cold]
    pub fn warn(&mut self, warning: Warning, position: Position, message: impl Into<String>) -> &mut Diagnostic {
        self.diagnostics.warn(&self.sources, warning, position, message.into())
    }

    /// The text of every diagnostic so far, with ANSI colours if `color`.
    pub fn render_diagnostics(&self, color: bool) -> String {
        self.include_trace.clone() + &self.diagnostics.render(&self.sources, &self.symbols, color)
    }
}
