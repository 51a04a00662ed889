//! The preprocessor's lists: `-dM` and `-dump-tokens`.

use std::io::Write;

use super::Preprocessor;
use super::definition::{Form, Macro, OPTIONAL, PARAMETER, PASTE, STRINGIFY};
use crate::source::Place;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

impl Preprocessor {
    /// Reads the rest of the translation unit for its effects alone: on diagnostics, macros and dependencies.
    pub fn skip_to_end(&mut self) {
        while self.expanded().kind != TokenKind::End && !self.session.diagnostics.is_full() {}
    }

    /// Reads the whole translation unit and returns a `#define` for each macro defined at its end, sorted (`-dM`).
    pub fn print_macros(&mut self) -> Vec<u8> {
        self.skip_to_end();
        let written = self.macros.defined().filter(|(_, definition)| !matches!(definition.form, Form::Builtin(_)));
        let mut lines: Vec<Vec<u8>> =
            written.map(|(name, definition)| self.definition_text(name, definition)).collect();
        lines.sort();
        lines.concat()
    }

    pub(super) fn definition_text(&self, name: Symbol, definition: &Macro) -> Vec<u8> {
        let symbols = &self.session.symbols;
        let parameters = self.macros.parameters(definition);
        let mut text = [b"#define ", symbols.bytes(name)].concat();
        if matches!(definition.form, Form::Function | Form::Variadic) {
            let shown =
                parameters.iter().map(|it| if it.kind == TokenKind::Ellipsis { Symbol::EMPTY } else { it.symbol });
            let list = shown.map(|symbol| symbols.text(symbol)).collect::<Vec<_>>().join(",");
            _ = write!(text, "({list}{})", if definition.form == Form::Variadic { "..." } else { "" });
        }
        text.push(b' ');
        self.write_body(self.macros.body(definition), parameters, &mut text);
        text.push(b'\n');
        text
    }

    fn write_body(&self, mut body: &[Token], parameters: &[Token], text: &mut Vec<u8>) {
        while let Some(item) = body.split_off_first() {
            let mark = |flag: u8, mark: &'static str| if item.flags & flag != 0 { mark } else { "" };
            _ = write!(text, "{}{}", mark(Token::SPACE_BEFORE, " "), mark(STRINGIFY, "#"));
            if item.flags & OPTIONAL != 0 {
                text.extend_from_slice(b"__VA_OPT__(");
                self.write_body(body.split_off(..item.symbol.index()).unwrap_or_default(), parameters, text);
                text.push(b')');
            } else {
                let named = if item.flags & PARAMETER != 0 { &parameters[item.symbol.index()] } else { item };
                text.extend_from_slice(self.session.symbols.bytes(named.symbol));
            }
            text.extend_from_slice(mark(PASTE, " ##").as_bytes());
        }
    }

    /// Reads the whole translation unit and returns a line for each token: its kind, its spelling and its place.
    pub fn print_tokens(&mut self) -> Vec<u8> {
        let mut text = Vec::new();
        loop {
            let token = self.next();
            let kind = match token.kind {
                TokenKind::End => return text,
                TokenKind::Identifier => "identifier",
                TokenKind::Number => "number",
                TokenKind::Character => "character",
                TokenKind::String => "string",
                TokenKind::Pragma => "pragma",
                TokenKind::LineEnd => "pragma-end",
                kind if kind.is_keyword() => "keyword",
                _ => "punctuator",
            };
            _ = write!(text, "{kind:<10} '");
            text.extend_from_slice(self.session.symbols.bytes(token.symbol));
            if let Some(Place { file, line, column, .. }) = self.session.sources.place(token.position) {
                _ = writeln!(text, "' {}:{line}:{column}", self.session.sources.name(file));
            }
        }
    }
}
