//! Pragmas, from `#pragma` and `_Pragma` alike.
//!
//! The preprocessor obeys its own at once. Any other travels on as one token whose spelling is the whole pragma, so
//! that it can pass through macro arguments and be printed by `-E`. At the very end, those that the parser wants
//! are unfolded into their tokens and the rest are dropped.

use super::lexer::Lexer;
use super::{Preprocessor, between_quotes, is_end, spell};
use crate::diagnostic::{Severity, Warning, names};
use crate::session::Session;
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

const MESSAGE: Warning = Warning::on("pragma-messages");
const UNKNOWN: Warning = Warning::all("unknown-pragmas");

/// Whether a pragma that starts with these words needs no action.
#[rustfmt::skip]
fn is_hint(words: &[&str; 4]) -> bool {
    matches!(
        words,
        // Advice about loops.
        ["unroll" | "nounroll", ..] | ["GCC", "unroll" | "nounroll" | "ivdep" | "novector", ..] | ["clang", "loop", ..]
        // For readers, editors and diagnostics.
        | ["" | "region" | "endregion" | "mark", ..]
        | ["GCC" | "clang", "poison" | "dependency", ..]
        | ["clang", "assume_nonnull" | "deprecated" | "final" | "restrict_expansion" | "unsafe_buffer_usage", ..]
        // Liberties that Luffer does not take, and requests for what it always does.
        | ["STDC", "CX_LIMITED_RANGE", ..]
        | ["STDC", "FENV_ACCESS" | "FLOAT_CONST_DECIMAL64", "OFF" | "DEFAULT", _]
        | ["STDC", "FENV_ROUND", "FE_DYNAMIC", _]
        | ["float_control", "(", "push" | "pop", _] | ["ms_struct", "off" | "reset", ..] | ["scalar_storage_order", "default" | "little", ..]
        // Even `comment(lib)`, which gcc never heeds, nor clang with GNU ld. A library that is needed is named again for them.
        | ["comment", ..]
    )
}

impl Preprocessor {
    fn pragma_tokens(&mut self, text: &[u8], position: Position) -> Vec<Token> {
        let mut lexer = Lexer::of_fragment(text, &self.options);
        let tokens = std::iter::repeat_with(|| lexer.next(&mut self.session.symbols));
        let in_place = |token: Token| Token { flags: token.flags & Token::SPACE_BEFORE, position, ..token };
        tokens.take_while(|&token| !is_end(token)).map(in_place).collect()
    }

    /// The first few words of a pragma, which tell what it is. A string stands for its content.
    fn pragma_words(&self, tokens: &[Token]) -> [String; 4] {
        std::array::from_fn(|index| {
            let Some(token) = tokens.get(index) else { return String::new() };
            let spelling = self.session.symbols.bytes(token.symbol);
            let word = if token.kind == TokenKind::String { between_quotes(spelling) } else { spelling };
            String::from_utf8_lossy(word).into_owned()
        })
    }

    /// Obeys the pragma `text`, or makes it the next token.
    pub(super) fn pragma(&mut self, text: &[u8], position: Position) {
        let mut tokens = self.pragma_tokens(text, position);
        let words = self.pragma_words(&tokens);
        match words.each_ref().map(String::as_str) {
            ["once", ..] => return self.includes.set_once(),
            ["push_macro", "(", name, ")"] => {
                let name = self.session.symbols.intern(name);
                let id = self.macros.id(name);
                return self.macros.saved.entry(name).or_default().push(id);
            }
            ["pop_macro", "(", name, ")"] => {
                let name = self.session.symbols.intern(name);
                if let Some(id) = self.macros.saved.get_mut(&name).and_then(Vec::pop) {
                    self.macros.bind(name, id);
                }
                return;
            }
            ["GCC" | "clang", "system_header", ..] => return self.become_system_header(),
            ["GCC", "error", message, _] => {
                self.session.error(position, message);
                return;
            }
            ["GCC", "warning", message, _] => {
                self.session.warn(MESSAGE, position, message);
                return;
            }
            ["pack" | "redefine_extname" | "message", ..] => {
                let operands = self.expand_alone(&tokens[1..], tokens[0]);
                tokens.truncate(1);
                tokens.extend(operands);
            }
            _ => {}
        }
        let mut text = Vec::new();
        spell(&tokens, &self.session.symbols, &mut text);
        // The spelling could be a macro's name.
        let flags = Token::NO_EXPAND;
        self.pending.push(Token {
            kind: TokenKind::Pragma,
            flags,
            symbol: self.session.symbols.intern(text),
            position,
        });
    }

    fn become_system_header(&mut self) {
        let here = self.lexer.position();
        if let Some(place) = self.session.sources.place(here).filter(|_| self.includes.level() > 0) {
            self.includes.set_system();
            self.session.sources.mark_line(here, place.line, place.file, true);
            self.echo_position("");
        }
    }

    /// If the parser wants the pragma `folded`, makes its tokens the next ones. Otherwise deals with it, and is false.
    #[cold]
    pub(super) fn unfold_pragma(&mut self, folded: Token) -> bool {
        let (text, position) = (self.session.symbols.bytes(folded.symbol).to_vec(), folded.position);
        let tokens = self.pragma_tokens(&text, position);
        let words = self.pragma_words(&tokens);
        let Session { diagnostics, sources, .. } = &mut self.session;
        match words.each_ref().map(String::as_str) {
            ["pack" | "weak" | "redefine_extname", ..]
            | ["GCC", "visibility" | "optimize" | "target" | "push_options" | "pop_options" | "reset_options", ..]
            | ["clang", "optimize" | "attribute", ..]
            | ["clang", "fp", "contract" | "reassociate" | "reciprocal", _]
            | ["float_control", "(", "precise", _]
            | ["STDC", "FP_CONTRACT", ..]
            | ["STDC", "FENV_ACCESS", "ON", ""] => {
                self.pending.push(Token::new(TokenKind::LineEnd, Symbol::EMPTY, position));
                self.pending.extend(tokens.iter().rev().map(|&token| Token { flags: Token::NO_EXPAND, ..token }));
                return true;
            }
            ["GCC" | "clang", "diagnostic", "push", _] => diagnostics.push_severities(),
            ["GCC" | "clang", "diagnostic", "pop", _] => diagnostics.pop_severities(sources, position),
            ["GCC" | "clang", "diagnostic", action, flag] => {
                let severity = match action {
                    "ignored" => Severity::Ignored,
                    "warning" => Severity::Warning,
                    _ => Severity::Error,
                };
                let name = flag.trim_start_matches("-W");
                diagnostics.set_severity(sources, position, name, severity);
                if !names::is_known(name) {
                    let message = format!("unknown warning group '{flag}', ignored");
                    diagnostics.warn(sources, names::UNKNOWN_OPTION, position, message);
                }
            }
            ["message", ..] => {
                let strings = tokens.iter().filter(|token| token.kind == TokenKind::String);
                let parts: Vec<_> =
                    strings.map(|token| between_quotes(self.session.symbols.bytes(token.symbol))).collect();
                let message = format!("#pragma message: {}", String::from_utf8_lossy(&parts.concat()));
                self.session.diagnostics.remark(MESSAGE, position, message);
            }
            ref words if is_hint(words) => {}
            [name @ ("GCC" | "clang" | "STDC"), second, ..] => {
                self.session.error(position, format!("#pragma {name} {second} is not supported"));
            }
            [name @ ("align" | "float_control" | "ms_struct" | "options" | "scalar_storage_order"), ..] => {
                self.session.error(position, format!("#pragma {name} is not supported"));
            }
            // Neither gcc nor clang gives the rest a meaning, and C says to ignore them.
            [name, ..] => _ = self.session.warn(UNKNOWN, position, format!("unknown pragma '{name}' is ignored")),
        }
        false
    }
}
