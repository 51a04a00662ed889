//! Splits LLVM IR into tokens, and reads them through a cursor that can be copied to come back later.

use std::borrow::Cow;

/// An error's byte offset and message.
pub(crate) type Parsed<T> = Result<T, (usize, String)>;

/// How deeply types and constants may nest.
const MAX_DEPTH: u16 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, a type's name or a number.
    Word,
    Local,
    Global,
    Metadata,
    /// `#0`, and debug records such as `#dbg_value`.
    Group,
    Comdat,
    String,
    /// Anything followed by a colon.
    Label,
    Punctuation,
    End,
}

/// The range is that of the text without its sigil, quotes or colon.
#[derive(Clone, Copy)]
pub(crate) struct Token {
    start: u32,
    end: u32,
    kind: Kind,
    starts_line: bool,
}

/// Where a token's text is, for a holder that cannot borrow it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span(u32, u32);

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$' | b'+' | b'\\')
}

fn end_of(text: &[u8], start: usize, accepts: impl Fn(u8) -> bool) -> usize {
    text[start..].iter().position(|&byte| !accepts(byte)).map_or(text.len(), |length| start + length)
}

pub(crate) fn split(text: &[u8]) -> Parsed<Vec<Token>> {
    if text.len() > u32::MAX as usize {
        return Err((0, "the file is larger than the limit of 4 GiB".into()));
    }
    let (mut tokens, mut offset, mut starts_line) = (Vec::new(), 0, true);
    let mut push = |kind: Kind, range: std::ops::Range<usize>, starts_line: &mut bool| {
        tokens.push(Token {
            start: range.start as u32,
            end: range.end as u32,
            kind,
            starts_line: std::mem::take(starts_line),
        });
    };
    while let Some(&byte) = text.get(offset) {
        if byte.is_ascii_whitespace() {
            starts_line |= byte == b'\n';
            offset += 1;
        } else if byte == b';' {
            // LLVM 8 names a numbered block only in a comment.
            const OLD_LABEL: &[u8] = b"; <label>:";
            if starts_line && text[offset..].starts_with(OLD_LABEL) {
                let start = offset + OLD_LABEL.len();
                push(Kind::Label, start..end_of(text, start, |byte| byte.is_ascii_digit()), &mut starts_line);
            }
            offset = end_of(text, offset, |byte| byte != b'\n');
        } else {
            let (kind, range, end) = token_at(text, offset)?;
            push(kind, range, &mut starts_line);
            offset = end;
        }
    }
    push(Kind::End, offset..offset, &mut true);
    Ok(tokens)
}

/// A token's kind, the range of its text, and where it ends.
fn token_at(text: &[u8], offset: usize) -> Parsed<(Kind, std::ops::Range<usize>, usize)> {
    let (kind, start) = match text[offset] {
        b'%' => (Kind::Local, offset + 1),
        b'@' => (Kind::Global, offset + 1),
        b'!' => (Kind::Metadata, offset + 1),
        b'#' => (Kind::Group, offset + 1),
        b'$' => (Kind::Comdat, offset + 1),
        b'"' => (Kind::String, offset),
        byte if is_name_byte(byte) => (Kind::Word, offset),
        byte if byte.is_ascii_punctuation() => return Ok((Kind::Punctuation, offset..offset + 1, offset + 1)),
        byte => return Err((offset, format!("unexpected byte `{}`", byte.escape_ascii()))),
    };
    let (range, end) = if text.get(start) == Some(&b'"') {
        let close = end_of(text, start + 1, |byte| byte != b'"');
        text.get(close).ok_or((offset, "this string has no closing quote".into()))?;
        (start + 1..close, close + 1)
    } else {
        let end = end_of(text, start, is_name_byte);
        (start..end, end)
    };
    let is_label = matches!(kind, Kind::Word | Kind::String) && text.get(end) == Some(&b':');
    Ok(if is_label { (Kind::Label, range, end + 1) } else { (kind, range, end) })
}

/// Replaces `\\` and `\XX`.
pub(crate) fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return Cow::Borrowed(text);
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some(&first) = rest.first() {
        let (byte, length) = match (first, rest.get(1).and_then(digit), rest.get(2).and_then(digit)) {
            (b'\\', Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
            (b'\\', ..) if rest.get(1) == Some(&b'\\') => (b'\\', 2),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Cow::Owned(bytes)
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a [u8],
    /// What is left. It always ends in the `End` token.
    tokens: &'a [Token],
    depth: u16,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a [u8], tokens: &'a [Token]) -> Self {
        Self { text, tokens, depth: 0 }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.tokens[0].kind
    }

    pub(crate) fn text(&self) -> &'a [u8] {
        &self.text[self.tokens[0].start as usize..self.tokens[0].end as usize]
    }

    pub(crate) fn span(&self) -> Span {
        Span(self.tokens[0].start, self.tokens[0].end)
    }

    pub(crate) fn text_at(&self, span: Span) -> &'a [u8] {
        &self.text[span.0 as usize..span.1 as usize]
    }

    pub(crate) fn starts_line(&self) -> bool {
        self.tokens[0].starts_line
    }

    /// The word or punctuation here, or an empty string.
    pub(crate) fn word(&self) -> &'a str {
        if matches!(self.kind(), Kind::Word | Kind::Punctuation) {
            str::from_utf8(self.text()).expect("words are ASCII")
        } else {
            ""
        }
    }

    pub(crate) fn is(&self, word: &str) -> bool {
        self.text() == word.as_bytes() && matches!(self.kind(), Kind::Word | Kind::Punctuation)
    }

    /// Moves on, and gives the text that was here.
    pub(crate) fn advance(&mut self) -> &'a [u8] {
        let text = self.text();
        if self.tokens.len() > 1 {
            self.tokens = &self.tokens[1..];
        }
        text
    }

    /// A cursor one token on.
    pub(crate) fn ahead(mut self) -> Self {
        self.advance();
        self
    }

    pub(crate) fn error<T>(&self, message: impl Into<String>) -> Parsed<T> {
        let has_prefix = !matches!(self.kind(), Kind::Word | Kind::Punctuation | Kind::Label | Kind::End);
        Err((self.tokens[0].start as usize - usize::from(has_prefix), message.into()))
    }

    pub(crate) fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.kind() {
            Kind::End => self.error(format!("expected {what}, found the end of the file")),
            _ => self.error(format!("expected {what}, found `{:.40}`", String::from_utf8_lossy(self.text()))),
        }
    }

    pub(crate) fn unsupported<T>(&self, construct: impl std::fmt::Display) -> Parsed<T> {
        self.error(format!("{construct} is not supported"))
    }

    pub(crate) fn eat(&mut self, word: &str) -> bool {
        let is_there = self.is(word);
        if is_there {
            self.advance();
        }
        is_there
    }

    pub(crate) fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    /// Takes a comma and this word, if both are next.
    pub(crate) fn eat_after_comma(&mut self, word: &str) -> bool {
        self.is(",") && self.ahead().is(word) && self.eat(",") && self.eat(word)
    }

    pub(crate) fn take(&mut self, kind: Kind, what: &str) -> Parsed<&'a [u8]> {
        if self.kind() == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    pub(crate) fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let Ok(number) = self.word().parse() else { return self.expected("a number in range") };
        self.advance();
        Ok(number)
    }

    pub(crate) fn string(&mut self) -> Parsed<String> {
        let start = *self;
        let bytes = unescape(self.take(Kind::String, "a string")?);
        String::from_utf8(bytes.into()).or_else(|_| start.unsupported("a string here that is not UTF-8"))
    }

    /// Skips one token, or if it opens a bracket, all up to the closing one.
    pub(crate) fn skip_item(&mut self) -> Parsed<()> {
        let (start, mut depth) = (*self, 0);
        loop {
            match (self.kind(), self.advance()) {
                (Kind::End, _) => return start.error("the file ends before this does"),
                (Kind::Punctuation, b"(" | b"[" | b"{" | b"<") => depth += 1,
                (Kind::Punctuation, b")" | b"]" | b"}" | b">") => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return Ok(());
            }
        }
    }

    /// Skips items up to the next one that starts a line.
    pub(crate) fn skip_line(&mut self) -> Parsed<()> {
        while !self.starts_line() {
            self.skip_item()?;
        }
        Ok(())
    }

    /// Whether another item of a list follows. It takes the comma between two, or the closing bracket.
    pub(crate) fn continues(&mut self, close: &str, is_first: bool) -> Parsed<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if is_first { Ok(true) } else { self.expect(",").map(|()| true) }
    }

    /// Reads something that may hold more of its kind.
    pub(crate) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return self.error(format!("this nests deeper than the limit of {MAX_DEPTH}"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
