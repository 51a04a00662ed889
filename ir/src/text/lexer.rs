//! Reads the pieces of the text form on demand: words, names, numbers, strings and punctuation.

use super::is_word_byte;
use std::borrow::Cow;

/// An error's byte offset and message.
pub(super) type Parsed<T> = Result<T, (usize, String)>;

/// A position in the text. It always rests on a token, a line's end or the text's end.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    pub(super) offset: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        let mut lexer = Self { text, offset: 0 };
        lexer.advance(0);
        lexer.skip_blank_lines();
        lexer
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.offset..]
    }

    fn span(&self, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !accepts(byte)).unwrap_or(rest.len())]
    }

    fn advance(&mut self, length: usize) {
        self.offset += length;
        self.offset += self.span(|byte| byte != b'\n' && byte.is_ascii_whitespace()).len();
        if self.peek() == Some(b';') {
            self.offset += self.span(|byte| byte != b'\n').len();
        }
    }

    fn skip_blank_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    pub(super) fn at_line_end(&self) -> bool {
        matches!(self.peek(), None | Some(b'\n'))
    }

    pub(super) fn end_line(&mut self) -> Parsed<()> {
        if !self.at_line_end() {
            return self.expected("the end of the line");
        }
        self.skip_blank_lines();
        Ok(())
    }

    /// No string spans lines, so this needs no lexing.
    pub(super) fn skip_line(&mut self) {
        self.offset += self.span(|byte| byte != b'\n').len();
        self.skip_blank_lines();
    }

    pub(super) fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match (self.peek(), self.peek_word()) {
            (None, _) => "the end of the file".into(),
            (Some(b'\n'), _) => "the end of the line".into(),
            (Some(byte), "") => format!("`{}`", byte.escape_ascii()),
            (_, word) => format!("`{word:.40}`"),
        };
        Err((self.offset, format!("expected {what}, found {found}")))
    }

    pub(super) fn eat(&mut self, punctuation: &str) -> bool {
        let is_there = self.rest().starts_with(punctuation.as_bytes());
        if is_there {
            self.advance(punctuation.len());
        }
        is_there
    }

    pub(super) fn expect(&mut self, punctuation: &str) -> Parsed<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(&format!("`{punctuation}`")) }
    }

    /// The word here, or an empty string.
    pub(super) fn peek_word(&self) -> &'a str {
        str::from_utf8(self.span(is_word_byte)).expect("words are ASCII")
    }

    /// Takes the word here if `meaning` knows it.
    pub(super) fn eat_named<T>(&mut self, meaning: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = if word.is_empty() { None } else { meaning(word) };
        found.inspect(|_| self.advance(word.len()))
    }

    pub(super) fn named<T>(&mut self, what: &str, meaning: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.eat_named(meaning).map_or_else(|| self.expected(what), Ok)
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.eat_named(|found| (found == word).then_some(())).is_some()
    }

    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    pub(super) fn word(&mut self, what: &str) -> Parsed<&'a str> {
        self.named(what, Some)
    }

    /// A sign and a magnitude, in decimal or after `0x`.
    pub(super) fn sign_and_magnitude(&mut self) -> Parsed<(bool, u128)> {
        let is_negative = self.eat("-");
        let digits = str::from_utf8(self.span(|byte| byte.is_ascii_alphanumeric())).expect("digits are ASCII");
        let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u128::from_str_radix(hex, 16));
        let Ok(magnitude) = magnitude else { return self.expected("a number of at most 128 bits") };
        self.advance(digits.len());
        Ok((is_negative, magnitude))
    }

    pub(super) fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let start = self.offset;
        let (is_negative, magnitude) = self.sign_and_magnitude()?;
        let value = i128::try_from(magnitude).ok().map(|magnitude| if is_negative { -magnitude } else { magnitude });
        value.and_then(|value| T::try_from(value).ok()).ok_or((start, "this number is out of range".into()))
    }

    /// A decimal float as Rust reads one.
    pub(super) fn float<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let spelling = self.span(|byte| is_word_byte(byte) || matches!(byte, b'+' | b'-'));
        let value = str::from_utf8(spelling).ok().and_then(|spelling| spelling.parse().ok());
        value.inspect(|_| self.advance(spelling.len())).map_or_else(|| self.expected("a float"), Ok)
    }

    /// An optional `+ N` or `- N`.
    pub(super) fn addend(&mut self) -> Parsed<i64> {
        if self.eat("+") || self.peek() == Some(b'-') { self.number() } else { Ok(0) }
    }

    pub(super) fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if self.peek() != Some(b'"') {
            return self.expected("a string");
        }
        self.offset += 1;
        let mut bytes = Vec::new();
        loop {
            let plain = self.span(|byte| !matches!(byte, b'"' | b'\\' | b'\n'));
            bytes.extend_from_slice(plain);
            self.offset += plain.len();
            if self.peek() != Some(b'\\') {
                return self.expect("\"").map(|()| bytes);
            }
            let digit = |index: usize| self.rest().get(index).and_then(|&byte| char::from(byte).to_digit(16));
            let (high, low) =
                digit(1).zip(digit(2)).ok_or((self.offset, "expected two hexadecimal digits after `\\`".into()))?;
            bytes.push((high * 16 + low) as u8);
            self.offset += 3;
        }
    }

    pub(super) fn string(&mut self) -> Parsed<String> {
        let start = self.offset;
        String::from_utf8(self.bytes()?).map_err(|_| (start, "expected a string in UTF-8".into()))
    }

    /// A symbol's name: `@` and a word or a string.
    pub(super) fn symbol_name(&mut self) -> Parsed<Cow<'a, str>> {
        self.expect("@")?;
        if self.peek() == Some(b'"') { self.string().map(Cow::Owned) } else { self.word("a name").map(Cow::Borrowed) }
    }

    /// Items between brackets, separated by commas.
    pub(super) fn list(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
    }
}
