//! The preprocessor's own outputs: `-E`, `-dM` and `-dump-tokens`.

use std::io::Write;

use super::definition::{Form, Macro, OPTIONAL, PARAMETER, PASTE, STRINGIFY};
use super::lexer::is_word_byte;
use super::{Preprocessor, quote};
use crate::source::{Place, Position, Sources};
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

/// The most blank lines that are printed instead of a line marker.
const MOST_BLANK_LINES: u32 = 8;

/// Writes text, keeping track of the line that a reader of it will think it is on.
struct Printer {
    text: Vec<u8>,
    line_markers: bool,
    place: Option<Place>,
}

impl Printer {
    fn is_at_line_start(&self) -> bool {
        self.text.last().is_none_or(|&byte| byte == b'\n')
    }

    fn end_line(&mut self) {
        if !self.is_at_line_start() {
            self.text.push(b'\n');
            self.place = self.place.map(|place| Place { line: place.line.saturating_add(1), ..place });
        }
    }

    fn marker(&mut self, sources: &Sources, place: Place, flag: &str) {
        self.end_line();
        self.place = Some(place);
        if self.line_markers {
            _ = write!(self.text, "# {} ", place.line);
            quote(sources.name(place.file).as_bytes(), &mut self.text);
            _ = writeln!(self.text, "{flag}{}", if place.system { " 3" } else { "" });
        }
    }

    /// Starts the line of `position`, and returns its column.
    fn go_to(&mut self, sources: &Sources, position: Position) -> u32 {
        self.end_line();
        let Some(place) = sources.place(position) else { return 1 };
        let same_file = self.place.filter(|now| now.file == place.file && now.system == place.system);
        match same_file.and_then(|now| place.line.checked_sub(now.line)) {
            Some(gap @ 0..=MOST_BLANK_LINES) if self.line_markers => {
                self.text.extend((0..gap).map(|_| b'\n'));
                self.place = Some(place);
            }
            _ => self.marker(sources, place, ""),
        }
        place.column
    }
}

/// Whether a token of kind `left` that ends in `last` could run into one that starts with `first`.
fn could_merge(left: TokenKind, last: u8, first: u8) -> bool {
    let is_wordy = |byte: u8| is_word_byte(byte) || !byte.is_ascii() || byte == b'\\';
    match left {
        TokenKind::Identifier | TokenKind::Other => is_wordy(first) || matches!(first, b'"' | b'\''),
        TokenKind::Number => {
            is_wordy(first) || b".'".contains(&first) || (b"+-".contains(&first) && b"eEpP".contains(&last))
        }
        _ => match (last, first) {
            (b'.', b'.' | b'0'..=b'9') | (b'/', b'*') | (b'-' | b'%' | b':', b'>') | (b'<' | b'%', b':') => true,
            (b'<' | b':', b'%') => true,
            (_, b'=') => b"+-*/%&|^<>=!".contains(&last),
            _ => last == first && b"+-&|<>#/".contains(&last),
        },
    }
}

impl Preprocessor {
    /// Reads the whole translation unit and returns it as C, with or without line markers (`-E` and `-E -P`).
    pub fn print(&mut self, line_markers: bool) -> Vec<u8> {
        let mut printer = Printer { text: Vec::new(), line_markers, place: None };
        let mut previous = TokenKind::End;
        loop {
            let token = self.expanded();
            let (sources, symbols) = (&self.session.sources, &self.session.symbols);
            for (position, flag) in self.includes.file_changes.drain(..) {
                if let Some(place) = sources.place(position) {
                    printer.marker(sources, place, flag);
                }
            }
            if token.kind == TokenKind::End || self.session.diagnostics.is_full() {
                printer.end_line();
                return printer.text;
            }
            let spelling = symbols.bytes(token.symbol);
            if token.kind == TokenKind::Pragma {
                printer.go_to(sources, token.position);
                printer.text.extend_from_slice(b"#pragma ");
                printer.text.extend_from_slice(spelling);
                printer.end_line();
                continue;
            }
            if token.flags & Token::LINE_START != 0 || printer.is_at_line_start() {
                let column = printer.go_to(sources, token.position);
                let indent = if token.flags & Token::LINE_START != 0 { column - 1 } else { 0 };
                printer.text.extend((0..indent.max((token.kind == TokenKind::Hash).into())).map(|_| b' '));
            } else if token.flags & Token::SPACE_BEFORE != 0
                || printer.text.last().is_some_and(|&last| could_merge(previous, last, spelling[0]))
            {
                printer.text.push(b' ');
            }
            printer.text.extend_from_slice(spelling);
            previous = token.kind;
        }
    }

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

    fn definition_text(&self, name: Symbol, definition: &Macro) -> Vec<u8> {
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
