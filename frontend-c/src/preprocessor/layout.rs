//! The text of `-E`, laid out as gcc's is: builds run it over linker scripts, tables and lists, and grep the result.
//!
//! A line starts in the column of the source line's first token. All that a macro gives stays on the line of its name.
//! Two tokens are apart only if they were in the source, or if they came from different places and would read as one.

use std::io::Write;

use super::lexer::is_word_byte;
use super::predefined::is_built_in_path;
use super::{Preprocessor, quote};
use crate::session::Session;
use crate::source::{Place, Position, Sources};
use crate::token::{Token, TokenKind};

/// The most blank lines that are printed instead of a line marker.
const MOST_BLANK_LINES: u32 = 8;

/// What the text shows besides tokens.
pub enum Echo {
    /// Reading goes on at `to`, by the `#include` at `from` if there is one.
    Marker { from: Position, to: Position, flag: &'static str },
    /// A comment and its length, under `-C`.
    Comment(Position, usize),
    /// A whole line, under `-dD`.
    Directive(Position, Vec<u8>),
}

/// Writes text, keeping track of the line that a reader of it will think it is on.
struct Printer {
    text: Vec<u8>,
    line_markers: bool,
    /// What follows a macro's arguments stays on the line of its name, since a new line would be a new statement.
    is_assembly: bool,
    place: Option<Place>,
    previous: Option<Token>,
}

impl Printer {
    fn is_at_line_start(&self) -> bool {
        self.text.last().is_none_or(|&byte| byte == b'\n')
    }

    fn is_on_line_of(&self, sources: &Sources, position: Position) -> bool {
        let line = |place: Place| (place.file, place.line);
        !self.is_at_line_start() && self.place.map(line) == sources.place(position).map(line)
    }

    fn pass_lines(&mut self, count: usize) {
        self.place = self.place.map(|place| Place { line: place.line.saturating_add(count as u32), ..place });
    }

    fn end_line(&mut self) {
        if !self.is_at_line_start() {
            self.text.push(b'\n');
            self.pass_lines(1);
        }
    }

    fn marker(&mut self, sources: &Sources, place: Place, flag: &str) {
        self.end_line();
        self.place = Some(place);
        if self.line_markers {
            // Tools that make rules from markers take any other name for a file's.
            let name = Some(sources.name(place.file)).filter(|name| !is_built_in_path(name)).unwrap_or("<built-in>");
            _ = write!(self.text, "# {} ", place.line);
            quote(name.as_bytes(), &mut self.text);
            _ = writeln!(self.text, "{flag}{}", if place.system { " 3 4" } else { "" });
        }
    }

    /// Starts the line of `position`, and returns how many columns come before it.
    fn go_to(&mut self, sources: &Sources, position: Position) -> usize {
        self.end_line();
        let Some(place) = sources.place(position) else { return 0 };
        let same_file = self.place.filter(|now| now.file == place.file && now.system == place.system);
        match same_file.and_then(|now| place.line.checked_sub(now.line)) {
            Some(gap @ 0..=MOST_BLANK_LINES) if self.line_markers => {
                self.text.extend((0..gap).map(|_| b'\n'));
                self.place = Some(place);
            }
            _ => self.marker(sources, place, ""),
        }
        place.column as usize - 1
    }

    fn write_after(&mut self, spaces: usize, text: &[u8]) {
        self.text.resize(self.text.len() + spaces, b' ');
        self.text.extend_from_slice(text);
    }

    fn echo(&mut self, sources: &Sources, echo: Echo) {
        match echo {
            Echo::Marker { from, to, flag } => {
                self.go_to(sources, from);
                sources.place(to).into_iter().for_each(|place| self.marker(sources, place, flag));
            }
            Echo::Comment(position, length) => {
                let comment = &sources.text_from(position)[..length];
                let spaces = if self.is_on_line_of(sources, position) { 1 } else { self.go_to(sources, position) };
                self.write_after(spaces, comment);
                self.pass_lines(memchr::memchr_iter(b'\n', comment).count());
                if comment.starts_with(b"//") {
                    self.end_line();
                }
            }
            Echo::Directive(position, line) => {
                self.go_to(sources, position);
                self.text.extend(line);
                self.pass_lines(1);
            }
        }
        self.previous = None;
    }

    /// Writes a token that `site` in a file gave. `first` is the first token of that line, if nothing has come of it yet.
    fn token(&mut self, session: &Session, token: Token, site: Position, first: Option<Position>) {
        let (sources, spelling) = (&session.sources, session.symbols.bytes(token.symbol));
        if token.kind == TokenKind::Pragma {
            self.go_to(sources, site);
            self.text.extend_from_slice(b"#pragma ");
            self.text.extend_from_slice(spelling);
            return self.end_line();
        }
        let is_spaced = token.flags & Token::SPACE_BEFORE != 0;
        let spaces = match (first, self.previous) {
            (_, None) if self.is_on_line_of(sources, site) => 1,
            (Some(first), _) if first == site => self.go_to(sources, first),
            (Some(first), _) => self.go_to(sources, first).max(is_spaced.into()),
            _ if self.is_at_line_start() => {
                self.go_to(sources, site);
                is_spaced.into()
            }
            (_, Some(previous)) if !is_spaced && !needs_space(session, previous, token) => 0,
            // Such as `$` and the backslash, which join names in the assembler's own macros.
            (_, Some(previous))
                if !is_spaced && self.is_assembly && [previous.kind, token.kind].contains(&TokenKind::Other) =>
            {
                0
            }
            _ if self.line_markers && !self.is_assembly && !self.is_on_line_of(sources, site) => {
                self.go_to(sources, site).max(1)
            }
            _ => 1,
        };
        // In the first column, this would start a directive.
        let least = token.kind == TokenKind::Hash && self.is_at_line_start();
        self.write_after(spaces.max(least.into()), spelling);
        self.previous = Some(token);
    }
}

/// Whether two tokens could run together, and did not stand side by side in the source.
fn needs_space(Session { sources, symbols, .. }: &Session, left: Token, right: Token) -> bool {
    let (before, after) = (symbols.bytes(left.symbol), symbols.bytes(right.symbol));
    let were_neighbours = || {
        left.position.0 as usize + before.len() == right.position.0 as usize
            && sources.text_from(left.position).strip_prefix(before).is_some_and(|rest| rest.starts_with(after))
    };
    before.last().is_some_and(|&last| could_merge(left.kind, last, after[0])) && !were_neighbours()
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
        let mut printer =
            Printer { text: Vec::new(), line_markers, is_assembly: self.options.assembly, place: None, previous: None };
        let mut site = Position::NONE;
        loop {
            let mut first = None;
            let token = self.expanded_watching(|outermost| {
                site = outermost.position;
                first = (outermost.flags & Token::LINE_START != 0).then_some(site).or(first);
            });
            let is_last = token.kind == TokenKind::End || self.session.diagnostics.is_full();
            self.echo_comments_before(if is_last { self.lexer.position() } else { site });
            self.echoes.drain(..).for_each(|echo| printer.echo(&self.session.sources, echo));
            if is_last {
                printer.end_line();
                return printer.text;
            }
            printer.token(&self.session, token, site, first);
        }
    }

    /// Has `echo` shown after all that has been read.
    pub(super) fn echo(&mut self, echo: Echo) {
        self.echo_comments_before(self.lexer.position());
        self.echoes.push(echo);
    }

    /// Has a marker say where the lexer stands.
    pub(super) fn echo_position(&mut self, flag: &'static str) {
        self.echoes.push(Echo::Marker { from: Position::NONE, to: self.lexer.position(), flag });
    }

    pub(super) fn echo_comments_before(&mut self, end: Position) {
        while let Some((position, length)) =
            self.lexer.comments.as_mut().and_then(|comments| comments.pop_front_if(|comment| comment.0.0 < end.0))
        {
            self.echoes.push(Echo::Comment(position, length));
        }
    }

    /// Leaves out of the text what `read` reads, unless its definitions are wanted.
    pub(super) fn unechoed(&mut self, read: impl FnOnce(&mut Self)) {
        self.echo_comments_before(self.lexer.position());
        let kept = self.echoes.len();
        read(self);
        if !self.options.keep_definitions {
            self.echoes.truncate(kept);
        }
    }
}
