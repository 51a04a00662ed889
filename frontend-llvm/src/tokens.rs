//! Splits LLVM IR into tokens, and reads them through a cursor that can be copied to come back later.

use std::borrow::Cow;
use std::ops::Range;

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
    pub(crate) kind: Kind,
    pub(crate) starts_line: bool,
    /// Its byte if it is punctuation or a word of one letter, and otherwise zero.
    pub(crate) mark: u8,
}

impl Token {
    #[inline]
    pub(crate) fn length(&self) -> usize {
        (self.end - self.start) as usize
    }
}

/// Where a token's text is, for a holder that cannot borrow it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span(u32, u32);

const IS_NAME_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$' | b'+' | b'\\');
        byte += 1;
    }
    table
};

/// By its mark, how many brackets a token opens.
const NESTING: [i8; 256] = {
    let mut table = [0; 256];
    (table[b'(' as usize], table[b'[' as usize], table[b'{' as usize], table[b'<' as usize]) = (1, 1, 1, 1);
    (table[b')' as usize], table[b']' as usize], table[b'}' as usize], table[b'>' as usize]) = (-1, -1, -1, -1);
    table
};

/// A generous guess at how many bytes of text there are for each token, so that their list seldom has to move.
const BYTES_PER_TOKEN: usize = 4;

#[inline]
fn end_of_name(text: &[u8], mut end: usize) -> usize {
    while end < text.len() && IS_NAME_BYTE[usize::from(text[end])] {
        end += 1;
    }
    end
}

/// A file's text and its tokens, the last of which is [`Kind::End`].
pub(crate) struct Source<'a> {
    text: &'a [u8],
    tokens: Vec<Token>,
}

pub(crate) fn split(text: &[u8]) -> Parsed<Source<'_>> {
    if text.len() >= u32::MAX as usize {
        return Err((0, "the file is larger than the limit of 4 GiB".into()));
    }
    let (mut tokens, mut offset, mut starts_line) = (Vec::with_capacity(text.len() / BYTES_PER_TOKEN), 0, true);
    let token = |kind, range: Range<usize>, mark, starts_line| Token {
        start: range.start as u32,
        end: range.end as u32,
        kind,
        starts_line,
        mark,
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
                tokens.push(token(Kind::Label, start..end_of_name(text, start), 0, std::mem::take(&mut starts_line)));
            }
            offset = memchr::memchr(b'\n', &text[offset..]).map_or(text.len(), |length| offset + length);
        } else {
            let (kind, range, end) = token_at(text, offset, byte)?;
            let is_marked = end == offset + 1 && matches!(kind, Kind::Word | Kind::Punctuation);
            tokens.push(token(kind, range, if is_marked { byte } else { 0 }, std::mem::take(&mut starts_line)));
            offset = end + usize::from(text.get(end) == Some(&b' '));
        }
    }
    tokens.push(token(Kind::End, text.len()..text.len(), 0, true));
    Ok(Source { text, tokens })
}

/// The kind of the token that starts with this byte, the range of its text, and where it ends.
#[inline]
fn token_at(text: &[u8], offset: usize, first: u8) -> Parsed<(Kind, Range<usize>, usize)> {
    let (kind, start) = match first {
        b'%' => (Kind::Local, offset + 1),
        b'@' => (Kind::Global, offset + 1),
        b'!' => (Kind::Metadata, offset + 1),
        b'#' => (Kind::Group, offset + 1),
        b'$' => (Kind::Comdat, offset + 1),
        b'"' => (Kind::String, offset),
        _ if IS_NAME_BYTE[usize::from(first)] => (Kind::Word, offset),
        _ if first.is_ascii_punctuation() => return Ok((Kind::Punctuation, offset..offset + 1, offset + 1)),
        _ => return Err((offset, format!("unexpected byte `{}`", first.escape_ascii()))),
    };
    let (range, end) = if text.get(start) == Some(&b'"') {
        let length = memchr::memchr(b'"', &text[start + 1..]);
        let close = start + 1 + length.ok_or_else(|| (offset, "this string has no closing quote".into()))?;
        (start + 1..close, close + 1)
    } else {
        let end = end_of_name(text, start);
        (start..end, end)
    };
    let is_label = text.get(end) == Some(&b':') && matches!(kind, Kind::Word | Kind::String);
    Ok(if is_label { (Kind::Label, range, end + 1) } else { (kind, range, end) })
}

/// A number that has only digits, if it is short enough to be sure to fit.
#[inline]
pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    let add = |number: u64, digit: &u8| digit.is_ascii_digit().then(|| 10 * number + u64::from(digit - b'0'));
    (1..=19).contains(&digits.len()).then(|| digits.iter().try_fold(0, add))?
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
    source: &'a Source<'a>,
    /// The token here, and its index.
    token: Token,
    index: u32,
    depth: u16,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(source: &'a Source<'a>) -> Self {
        Self { source, token: source.tokens[0], index: 0, depth: 0 }
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.token.kind
    }

    #[inline]
    pub(crate) fn text(&self) -> &'a [u8] {
        self.text_at(self.span())
    }

    #[inline]
    pub(crate) fn span(&self) -> Span {
        Span(self.token.start, self.token.end)
    }

    #[inline]
    pub(crate) fn text_at(&self, span: Span) -> &'a [u8] {
        &self.source.text[span.0 as usize..span.1 as usize]
    }

    /// Whether the whole file has these bytes anywhere.
    pub(crate) fn file_contains(&self, bytes: &[u8]) -> bool {
        memchr::memmem::find(self.source.text, bytes).is_some()
    }

    #[inline]
    pub(crate) fn starts_line(&self) -> bool {
        self.token.starts_line
    }

    /// The punctuation or the word of one letter here, or zero.
    #[inline]
    pub(crate) fn mark(&self) -> u8 {
        self.token.mark
    }

    /// The word or punctuation here, or no bytes.
    #[inline]
    pub(crate) fn word_bytes(&self) -> &'a [u8] {
        if matches!(self.kind(), Kind::Word | Kind::Punctuation) { self.text() } else { b"" }
    }

    pub(crate) fn word(&self) -> &'a str {
        str::from_utf8(self.word_bytes()).expect("words are ASCII")
    }

    #[inline(always)]
    pub(crate) fn is(&self, word: &str) -> bool {
        match *word.as_bytes() {
            [mark] => self.token.mark == mark,
            _ => self.token.length() == word.len() && self.kind() == Kind::Word && self.text() == word.as_bytes(),
        }
    }

    /// Moves on, unless this is the end.
    #[inline]
    pub(crate) fn step(&mut self) {
        self.move_to(self.index as usize + 1);
    }

    #[inline]
    fn move_to(&mut self, index: usize) {
        if let Some(&token) = self.source.tokens.get(index) {
            (self.token, self.index) = (token, index as u32);
        }
    }

    /// Moves on, and gives the text that was here.
    #[inline]
    pub(crate) fn advance(&mut self) -> &'a [u8] {
        let text = self.text();
        self.step();
        text
    }

    /// Moves to the first token from here on that is wanted, or else to the end.
    #[inline]
    pub(crate) fn seek(&mut self, is_wanted: impl FnMut(&Token) -> bool) {
        let rest = &self.source.tokens[self.index as usize..];
        let distance = rest.iter().position(is_wanted);
        self.move_to(self.index as usize + distance.unwrap_or(rest.len() - 1));
    }

    /// A cursor one token back, unless this is the first.
    pub(crate) fn behind(mut self) -> Self {
        self.move_to(self.index.saturating_sub(1) as usize);
        self
    }

    /// A cursor one token on.
    #[inline]
    pub(crate) fn ahead(mut self) -> Self {
        self.step();
        self
    }

    #[cold]
    pub(crate) fn error<T>(&self, message: impl Into<String>) -> Parsed<T> {
        let has_prefix = !matches!(self.kind(), Kind::Word | Kind::Punctuation | Kind::Label | Kind::End);
        Err((self.token.start as usize - usize::from(has_prefix), message.into()))
    }

    #[cold]
    pub(crate) fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.kind() {
            Kind::End => self.error(format!("expected {what}, found the end of the file")),
            _ => self.error(format!("expected {what}, found `{:.40}`", String::from_utf8_lossy(self.text()))),
        }
    }

    pub(crate) fn unsupported<T>(&self, construct: impl std::fmt::Display) -> Parsed<T> {
        self.error(format!("{construct} is not supported"))
    }

    #[inline(always)]
    pub(crate) fn eat(&mut self, word: &str) -> bool {
        let is_there = self.is(word);
        if is_there {
            self.step();
        }
        is_there
    }

    #[inline(always)]
    pub(crate) fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { self.lacks(word) }
    }

    #[cold]
    fn lacks(&self, word: &str) -> Parsed<()> {
        self.expected(&format!("`{word}`"))
    }

    /// Takes a comma and this word, if both are next.
    #[inline]
    pub(crate) fn eat_after_comma(&mut self, word: &str) -> bool {
        self.is(",") && self.ahead().is(word) && self.eat(",") && self.eat(word)
    }

    #[inline]
    pub(crate) fn take(&mut self, kind: Kind, what: &str) -> Parsed<&'a [u8]> {
        if self.kind() == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    pub(crate) fn number<T: std::str::FromStr + TryFrom<u64>>(&mut self) -> Parsed<T> {
        let number = decimal(self.word_bytes()).map_or_else(|| self.word().parse().ok(), |short| short.try_into().ok());
        let Some(number) = number else { return self.expected("a number in range") };
        self.step();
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
        self.seek(|token| {
            depth += i32::from(NESTING[usize::from(token.mark)]);
            depth <= 0
        });
        if self.kind() == Kind::End {
            return start.error("the file ends before this does");
        }
        self.step();
        Ok(())
    }

    /// Skips items up to the next one that starts a line.
    pub(crate) fn skip_line(&mut self) -> Parsed<()> {
        while !self.starts_line() {
            self.skip_item()?;
        }
        Ok(())
    }

    /// Whether another item of a list follows. It takes the comma between two, or the closing bracket.
    #[inline]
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
