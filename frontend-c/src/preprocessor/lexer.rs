//! Cuts a file's bytes into preprocessing tokens.
//!
//! The text has no line splices and ends in a newline and zeros (see [`Text`]), so scanning needs no test for the
//! end. A word is scanned and hashed eight bytes at a time, and a keyword is an identifier like any other here.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::options::{Options, Standard};
use crate::source::{Position, Text};
use crate::symbol::{Digest, Symbol, Symbols};
use crate::token::{SPELLINGS, Token, TokenKind};

/// What a byte can start.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Space,
    Punctuator,
    Zero,
    Other,
    Quote,
    Slash,
    Newline,
}

const fn class_of(byte: u8) -> Class {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => Class::Letter,
        b'0'..=b'9' => Class::Digit,
        b' ' | b'\t' | b'\r' | 0x0b | 0x0c => Class::Space,
        b'\n' => Class::Newline,
        b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b'?' | b'~' | b'.' => Class::Punctuator,
        b'+' | b'-' | b'*' | b'%' | b'&' | b'|' | b'^' | b'!' | b'<' | b'>' | b'=' | b':' | b'#' => Class::Punctuator,
        b'/' => Class::Slash,
        b'"' | b'\'' => Class::Quote,
        0 => Class::Zero,
        _ => Class::Other,
    }
}

static CLASSES: [Class; 256] = {
    let mut table = [Class::Other; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = class_of(byte as u8);
        byte += 1;
    }
    table
};

/// The bytes that can come second in a token that starts as a punctuator does. A digit makes `.5`.
const SECOND_BYTES: &[u8] = b"=<>+-&|#:%.0";

/// For each byte, one more than its place in [`SECOND_BYTES`], or zero.
static COLUMNS: [u8; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < SECOND_BYTES.len() + 9 {
        let place = if index < SECOND_BYTES.len() { index } else { SECOND_BYTES.len() - 1 };
        table[SECOND_BYTES[place] as usize + index - place] = place as u8 + 1;
        index += 1;
    }
    table
};

/// The kind, symbol and length of the punctuator that two bytes start, by the first and the column of the second.
/// The length is zero where they do not settle it.
static PAIRS: [[(TokenKind, u8, u8); 16]; 128] = {
    let mut table = [[(TokenKind::Other, 0, 0); 16]; 128];
    // By rising length, so that longer spellings win.
    let mut step = 0;
    while step < 4 * SPELLINGS.len() {
        let (index, length) = (step % SPELLINGS.len(), step / SPELLINGS.len() + 1);
        let (text, kind) = (SPELLINGS[index].text.as_bytes(), SPELLINGS[index].kind);
        if text.len() == length && !kind.is_keyword() {
            let entry = (kind, index as u8, if length > 2 { 0 } else { length as u8 });
            match text {
                [first, second, ..] => table[*first as usize][COLUMNS[*second as usize] as usize] = entry,
                _ => table[text[0] as usize] = [entry; 16],
            }
        }
        step += 1;
    }
    table[b'.' as usize][SECOND_BYTES.len()].2 = 0;
    table
};

#[inline(always)]
fn class(byte: u8) -> Class {
    CLASSES[byte as usize]
}

/// Whether an ASCII `byte` can be part of an identifier.
#[inline(always)]
pub fn is_word_byte(byte: u8) -> bool {
    matches!(class(byte), Class::Letter | Class::Digit)
}

/// A token's kind and spelling, and the offset of its end.
type Scanned = (TokenKind, Symbol, usize);

type Comments = VecDeque<(Position, usize)>;

#[cold]
fn keep_comment(comments: &mut Comments, start: Position, bytes: &[u8], at: usize) {
    comments.extend(comment_end(bytes, at).map(|end| (Position(start.0 + at as u32), end - at)));
}

/// A place in one inclusion of a file.
pub struct Lexer {
    text: Arc<Text>,
    /// The position of the text's first byte.
    start: Position,
    at: usize,
    /// The flags that the next token has so far.
    flags: u8,
    /// A newline is a [`TokenKind::LineEnd`], and is not passed until [`Lexer::end_directive`].
    pub in_directive: bool,
    /// Digit separators and `u8'x'`, which no GNU C program can tell from their absence.
    pub c23_literals: bool,
    /// Strict C89, where `//*` is a division before a comment.
    c89_comments: bool,
    /// Where a comment that runs to the end of the file began.
    pub unclosed_comment: Option<Position>,
    /// Under `-C`, the start and length of each comment that has been passed outside a directive.
    pub comments: Option<Box<Comments>>,
}

impl Lexer {
    pub fn new(text: Arc<Text>, start: Position, options: &Options) -> Self {
        let c23_literals = !options.strict || options.standard >= Standard::C23;
        Self {
            text,
            start,
            at: 0,
            flags: Token::LINE_START,
            in_directive: false,
            c23_literals,
            c89_comments: options.strict && options.standard == Standard::C89,
            unclosed_comment: None,
            comments: None,
        }
    }

    /// A lexer for text that is in no file, whose tokens' positions mean nothing.
    pub fn of_fragment(text: &[u8], options: &Options) -> Self {
        Self::new(Arc::new(Text::new(text.to_vec())), Position::NONE, options)
    }

    /// Where the lexer stands.
    pub fn position(&self) -> Position {
        Position(self.start.0 + self.at.min(self.text.content().len()) as u32)
    }

    /// Whether the slash at `at` starts a comment.
    #[inline(always)]
    fn starts_comment(&self, bytes: &[u8], at: usize) -> bool {
        bytes[at + 1] == b'*' || (bytes[at + 1] == b'/' && !(self.c89_comments && bytes[at + 2] == b'*'))
    }

    /// The next token.
    #[inline(always)]
    pub fn next(&mut self, symbols: &mut Symbols) -> Token {
        let mut only = Token::new(TokenKind::End, Symbol::EMPTY, Position::NONE);
        self.read_while(symbols, |token| {
            only = token;
            false
        });
        only
    }

    /// Hands tokens to `take` until it returns false.
    #[inline(always)]
    pub fn read_while(&mut self, symbols: &mut Symbols, mut take: impl FnMut(Token) -> bool) {
        let bytes = self.text.padded();
        let (mut at, mut flags) = (self.at, self.flags);
        self.at = loop {
            let (kind, symbol, end) = loop {
                // Whether a space comes next is too hard to predict for a branch.
                let spaces = leading_spaces(bytes, at);
                flags |= u8::from(spaces > 0) * Token::SPACE_BEFORE;
                at += spaces;
                match class(bytes[at]) {
                    Class::Letter => break word(bytes, at, symbols, self.c23_literals),
                    Class::Digit => break number(bytes, at, symbols, self.c23_literals),
                    Class::Space => {
                        flags |= Token::SPACE_BEFORE;
                        at += 1;
                    }
                    Class::Newline if self.in_directive => break (TokenKind::LineEnd, Symbol::EMPTY, at),
                    Class::Newline => {
                        flags = Token::LINE_START;
                        at += 1;
                    }
                    Class::Slash if self.starts_comment(bytes, at) => {
                        flags |= Token::SPACE_BEFORE;
                        if let Some(comments) = self.comments.as_mut().filter(|_| !self.in_directive) {
                            keep_comment(comments, self.start, bytes, at);
                        }
                        at = comment_end(bytes, at).unwrap_or_else(|| {
                            self.unclosed_comment = Some(Position(self.start.0 + at as u32));
                            bytes.len() - Text::PADDING
                        });
                    }
                    Class::Punctuator | Class::Slash => break punctuator(bytes, at, symbols, self.c23_literals),
                    Class::Zero if at > bytes.len() - Text::PADDING => {
                        at -= 1;
                        break (TokenKind::End, Symbol::EMPTY, at);
                    }
                    Class::Zero => {
                        flags |= Token::SPACE_BEFORE;
                        at += 1;
                    }
                    _ => break scan(bytes, at, symbols, self.c23_literals),
                }
            };
            if !take(Token { kind, flags, symbol, position: Position(self.start.0 + at as u32) }) {
                break end;
            }
            (at, flags) = (end, 0);
        };
        self.flags = 0;
    }

    /// Goes back to before `token`, the last that was read.
    pub fn unread(&mut self, token: Token) {
        (self.at, self.flags) = ((token.position.0 - self.start.0) as usize, token.flags);
    }

    /// Passes spaces and comments, and newlines too outside a directive. Returns the byte that follows them.
    pub fn peek(&mut self) -> u8 {
        let bytes = self.text.padded();
        loop {
            match bytes[self.at] {
                b'\n' if self.in_directive || self.at == bytes.len() - Text::PADDING => return b'\n',
                b'\n' => (self.at, self.flags) = (self.at + 1, Token::LINE_START),
                b'/' if self.starts_comment(bytes, self.at) => match comment_end(bytes, self.at) {
                    Some(end) => {
                        if let Some(comments) = self.comments.as_mut().filter(|_| !self.in_directive) {
                            keep_comment(comments, self.start, bytes, self.at);
                        }
                        (self.at, self.flags) = (end, self.flags | Token::SPACE_BEFORE);
                    }
                    None => return b'/',
                },
                byte if matches!(class(byte), Class::Space | Class::Zero) => {
                    (self.at, self.flags) = (self.at + 1, self.flags | Token::SPACE_BEFORE);
                }
                byte => return byte,
            }
        }
    }

    /// The byte where the lexer stands.
    pub fn current_byte(&self) -> u8 {
        self.text.padded()[self.at]
    }

    /// Whether only spaces and comments are left.
    pub fn is_finished(&mut self) -> bool {
        self.peek() == b'\n'
    }

    /// Reads `<name>` or `"name"`, in which neither backslashes nor comments count, with its delimiters.
    pub fn header_name(&mut self) -> Option<&[u8]> {
        let close = match self.peek() {
            b'<' => b'>',
            b'"' => b'"',
            _ => return None,
        };
        let rest = &self.text.padded()[self.at..];
        let length = memchr::memchr2(close, b'\n', &rest[1..]).filter(|&at| rest[at + 1] == close)? + 2;
        (self.at, self.flags) = (self.at + length, 0);
        Some(&rest[..length])
    }

    /// Passes what is left of a directive's line, and its newline.
    pub fn end_directive(&mut self) {
        self.skip_line();
        self.in_directive = false;
        (self.at, self.flags) = ((self.at + 1).min(self.text.content().len()), Token::LINE_START);
    }

    /// Moves to the newline that ends this line, making no tokens.
    fn skip_line(&mut self) {
        let bytes = self.text.padded();
        let mut at = self.at;
        self.at = loop {
            at = next_break_or_quote_or_slash(bytes, at);
            match class(bytes[at]) {
                Class::Newline => break at,
                Class::Slash if self.starts_comment(bytes, at) => {
                    at = comment_end(bytes, at).unwrap_or_else(|| {
                        self.unclosed_comment = Some(Position(self.start.0 + at as u32));
                        bytes.len() - Text::PADDING
                    });
                }
                Class::Quote if self.c23_literals && is_digit_separator(bytes, self.at, at) => at += 1,
                Class::Quote => at = literal_end(bytes, at).unwrap_or_else(|newline| newline),
                _ => at += 1,
            }
        };
    }

    /// From within a directive, skips lines until one starts with `#`, and enters that directive. False at the end.
    pub fn skip_to_directive(&mut self) -> bool {
        self.in_directive = true;
        loop {
            self.skip_line();
            if self.at == self.text.content().len() {
                return false;
            }
            self.at += 1;
            let bytes = self.text.padded();
            self.at += leading_spaces(bytes, self.at);
            if class(bytes[self.at]) == Class::Letter {
                continue;
            }
            let length = match (self.peek(), self.text.padded()[self.at + 1]) {
                (b'#', _) => 1,
                (b'%', b':') => 2,
                _ => continue,
            };
            self.at += length;
            return true;
        }
    }

    pub fn skip_to_end(&mut self) {
        self.at = self.text.content().len();
    }
}

/// Scans the one token that starts at `at`, where there is neither a space nor a comment.
pub fn scan(bytes: &[u8], at: usize, symbols: &mut Symbols, c23_literals: bool) -> Scanned {
    match class(bytes[at]) {
        Class::Letter => word(bytes, at, symbols, c23_literals),
        Class::Digit => number(bytes, at, symbols, c23_literals),
        Class::Punctuator | Class::Slash => punctuator(bytes, at, symbols, c23_literals),
        Class::Quote => literal(bytes, at, at, symbols),
        _ if extended_character(&bytes[at..]).is_some_and(|(first, _)| unicode_ident::is_xid_start(first)) => {
            extended_word(bytes, at, symbols)
        }
        _ => {
            let end = at + first_character(&bytes[at..]).map_or(1, char::len_utf8);
            (TokenKind::Other, symbols.intern(&bytes[at..end]), end)
        }
    }
}

#[inline(always)]
fn punctuator(bytes: &[u8], at: usize, symbols: &mut Symbols, c23_literals: bool) -> Scanned {
    match PAIRS[usize::from(bytes[at] % 128)][usize::from(COLUMNS[usize::from(bytes[at + 1])] % 16)] {
        (.., 0) => long_punctuator(bytes, at, symbols, c23_literals),
        (kind, symbol, length) => (kind, Symbol::from_index(symbol.into()), at + usize::from(length)),
    }
}

/// What [`PAIRS`] leaves open.
#[inline(never)]
fn long_punctuator(bytes: &[u8], at: usize, symbols: &mut Symbols, c23_literals: bool) -> Scanned {
    macro_rules! longest {
        ($($text:literal)*) => {$(
            if bytes[at..].starts_with($text.as_bytes()) {
                const SYMBOL: Symbol = Symbol::known($text);
                return (const { SPELLINGS[SYMBOL.index()].kind }, SYMBOL, at + $text.len());
            }
        )*};
    }
    if !bytes[at + 1].is_ascii_digit() {
        longest!("<<=" ">>=" "<<" ">>" "..." "." "%:%:" "%:");
    }
    number(bytes, at, symbols, c23_literals)
}

/// One in each byte.
const ONES: u64 = u64::MAX / 0xff;

#[inline(always)]
fn eight_bytes(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap_or_default())
}

/// How many of the eight bytes from `at` are spaces, up to the first that is none.
#[inline(always)]
fn leading_spaces(bytes: &[u8], at: usize) -> usize {
    (eight_bytes(bytes, at) ^ (ONES * u64::from(b' '))).trailing_zeros() as usize / 8
}

/// The offset of the first byte from `at` on that can end a line, or start a comment or a literal.
#[inline(always)]
fn next_break_or_quote_or_slash(bytes: &[u8], mut at: usize) -> usize {
    // The lowest top bit that is set marks the first match; borrows may set higher ones.
    let equal = |chunk: u64, byte: u8| {
        let differences = chunk ^ (ONES * u64::from(byte));
        differences.wrapping_sub(ONES) & !differences
    };
    loop {
        let chunk = eight_bytes(bytes, at);
        // An apostrophe differs from a slash in one bit.
        let found = (equal(chunk, b'\n') | equal(chunk, b'"') | equal(chunk | (ONES * 8), b'/')) & (ONES * 0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
}

/// The word bytes among the eight from `at`, up to the first that is none, and their count.
#[inline(always)]
fn word_chunk(bytes: &[u8], at: usize) -> (u64, usize) {
    let chunk = eight_bytes(bytes, at);
    let ascii = chunk & (ONES * 0x7f);
    // The top bit of each byte says whether it lies in the range; no sum carries into the next byte.
    let within =
        |of: u64, low: u8, high: u8| (of + ONES * u64::from(0x80 - low)) ^ (of + ONES * u64::from(0x7f - high));
    let letters = within(ascii | (ONES * 0x20), b'a', b'z');
    let wordy = letters | within(ascii, b'0', b'9') | within(ascii, b'_', b'_') | within(ascii, b'$', b'$');
    let stops = (!wordy | chunk) & (ONES * 0x80);
    let before_stop = ((stops & stops.wrapping_neg()) >> 7).wrapping_sub(1);
    (chunk & before_stop, stops.trailing_zeros() as usize / 8)
}

/// The end of the run of word bytes from `start`, and its digest.
#[inline(always)]
fn word_bytes(bytes: &[u8], start: usize) -> (usize, Digest) {
    let (head, mut length) = word_chunk(bytes, start);
    let (mut end, mut digest) = (start + length, Digest::new(head));
    while length == 8 {
        let chunk;
        (chunk, length) = word_chunk(bytes, end);
        (end, digest) = (end + length, digest.push(chunk));
    }
    (end, digest)
}

/// An identifier, or a literal with a prefix.
#[inline(always)]
fn word(bytes: &[u8], start: usize, symbols: &mut Symbols, c23_literals: bool) -> Scanned {
    let (end, digest) = word_bytes(bytes, start);
    let spelling = &bytes[start..end];
    match class(bytes[end]) {
        Class::Quote if matches!(spelling, b"L" | b"u" | b"U") => literal(bytes, start, end, symbols),
        Class::Quote if spelling == b"u8" && (c23_literals || bytes[end] == b'"') => {
            literal(bytes, start, end, symbols)
        }
        Class::Other => extended_word(bytes, start, symbols),
        _ => (TokenKind::Identifier, symbols.intern_digested(spelling, digest), end),
    }
}

/// An identifier that may have UTF-8 or universal character names in it. Both are interned as UTF-8.
#[cold]
fn extended_word(bytes: &[u8], mut at: usize, symbols: &mut Symbols) -> Scanned {
    let mut name = String::new();
    loop {
        let (character, length) = match extended_character(&bytes[at..]) {
            Some(found) if unicode_ident::is_xid_continue(found.0) => found,
            _ if is_word_byte(bytes[at]) => (bytes[at] as char, 1),
            _ => return (TokenKind::Identifier, symbols.intern(name), at),
        };
        name.push(character);
        at += length;
    }
}

fn first_character(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

/// The character outside ASCII that `bytes` starts with, and the length of its spelling.
fn extended_character(bytes: &[u8]) -> Option<(char, usize)> {
    let found = match bytes {
        [b'\\', letter @ (b'u' | b'U'), rest @ ..] => {
            let digits = rest.get(..if *letter == b'u' { 4 } else { 8 })?;
            let code = digits.iter().try_fold(0, |code, &digit| Some(code << 4 | (digit as char).to_digit(16)?))?;
            (char::from_u32(code)?, digits.len() + 2)
        }
        _ => first_character(bytes).map(|character| (character, character.len_utf8()))?,
    };
    (!found.0.is_ascii()).then_some(found)
}

fn number(bytes: &[u8], start: usize, symbols: &mut Symbols, separators: bool) -> Scanned {
    let (end, digest) = word_bytes(bytes, start);
    if !matches!(bytes[end], b'.' | b'\'' | b'+' | b'-') {
        return (TokenKind::Number, symbols.intern_digested(&bytes[start..end], digest), end);
    }
    let mut end = start + 1;
    loop {
        end += match bytes[end] {
            b'e' | b'E' | b'p' | b'P' if matches!(bytes[end + 1], b'+' | b'-') => 2,
            b'\'' if separators && is_word_byte(bytes[end + 1]) => 2,
            byte if is_word_byte(byte) || byte == b'.' => 1,
            _ => return (TokenKind::Number, symbols.intern(&bytes[start..end]), end),
        };
    }
}

/// Whether the quote at `at` lies inside a number that starts at `from` or later.
fn is_digit_separator(bytes: &[u8], from: usize, at: usize) -> bool {
    let word = bytes[from..at].iter().rev().take_while(|&&byte| is_word_byte(byte)).count();
    let continues_number = word > 0 && (bytes[at - word].is_ascii_digit() || bytes[..at - word].ends_with(b"'"));
    bytes[at] == b'\'' && continues_number && is_word_byte(bytes[at + 1])
}

/// A string literal or character constant. One that is not closed takes the rest of its line, as a stray token.
fn literal(bytes: &[u8], start: usize, quote: usize, symbols: &mut Symbols) -> Scanned {
    let (kind, end) = match literal_end(bytes, quote) {
        Ok(end) if bytes[quote] == b'"' => (TokenKind::String, end),
        Ok(end) => (TokenKind::Character, end),
        Err(newline) => (TokenKind::Other, start + bytes[start..newline].trim_ascii_end().len()),
    };
    (kind, symbols.intern(&bytes[start..end]), end)
}

/// The offset past the closing quote, or else that of the newline.
fn literal_end(bytes: &[u8], quote: usize) -> Result<usize, usize> {
    let mut at = quote + 1;
    loop {
        at += match bytes[at] {
            b'\n' => return Err(at),
            b'\\' if bytes[at + 1] != b'\n' => 2,
            byte if byte == bytes[quote] => return Ok(at + 1),
            _ => 1,
        };
    }
}

/// The offset past the comment that starts at `at`, or of its newline. `None` if it is never closed.
fn comment_end(bytes: &[u8], at: usize) -> Option<usize> {
    if bytes[at + 1] == b'/' {
        return memchr::memchr(b'\n', &bytes[at..]).map(|length| at + length);
    }
    // Slashes are rarer in comments than stars are.
    let from = at + 3;
    memchr::memchr_iter(b'/', &bytes[from..]).map(|step| from + step + 1).find(|&end| bytes[end - 2] == b'*')
}
