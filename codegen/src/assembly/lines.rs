//! Cuts text into statements, and those into labels, words, arguments and strings.

use super::{Assembled, Syntax};
use luffer_ir::assembly::{is_name_byte, string_length};

/// The statements of a text that are not empty, without comments or surrounding space.
pub(super) fn statements<S: Syntax>(mut text: &str) -> Vec<String> {
    let (mut all, mut current) = (Vec::new(), String::new());
    loop {
        let plain = text.find(['\n', ';', '"', '\'', '/', '#']).unwrap_or(text.len());
        current += &text[..plain];
        text = &text[plain..];
        let starts_comment = S::LINE_COMMENTS.iter().any(|start| text.starts_with(start));
        let length = match text.bytes().next() {
            _ if starts_comment || text.starts_with('#') && current.trim().is_empty() => {
                text = &text[text.find('\n').unwrap_or(text.len())..];
                continue;
            }
            _ if let Some(comment) = text.strip_prefix("/*") => {
                text = comment.split_once("*/").map_or("", |(_, after)| after);
                continue;
            }
            None | Some(b'\n' | b';') => {
                all.extend(Some(current.trim()).filter(|it| !it.is_empty()).map(str::to_owned));
                current.clear();
                let Some(rest) = text.get(1..) else { return all };
                text = rest;
                continue;
            }
            Some(b'"') => string_length(text),
            Some(b'\'') => character(text).map_or(1, |(_, length)| length),
            Some(_) => 1,
        };
        current += &text[..length];
        text = &text[length..];
    }
}

/// The length of the name that starts the text, which may be in quotes.
pub(super) fn name_length(text: &str) -> usize {
    if text.starts_with('"') { string_length(text) } else { text.bytes().take_while(|&it| is_name_byte(it)).count() }
}

pub(super) fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// A symbol's name, in quotes unless it is plain.
pub(super) fn spelled(name: &str) -> String {
    let is_plain = name.bytes().all(is_name_byte) && !name.starts_with(|it: char| it.is_ascii_digit() || it == '$');
    if is_plain { name.into() } else { format!("\"{name}\"") }
}

/// The label that starts a statement, and what follows its colon.
pub(super) fn split_label(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(name_length(text));
    Some((unquoted(name), rest.trim_start().strip_prefix(':')?.trim_start())).filter(|_| !name.is_empty())
}

/// The first word of a statement, and the rest.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(name_length(text));
    (word, rest.trim_start())
}

/// The pieces between the commas that are in no string or brackets.
pub(super) fn arguments(text: &str) -> Vec<&str> {
    split_outside(text, |byte, _| byte == b',')
}

/// The pieces between the bytes that `separates`, given their offsets, and that are in no string or brackets.
pub(super) fn split_outside(text: &str, separates: impl Fn(u8, usize) -> bool) -> Vec<&str> {
    let (mut pieces, mut start, mut at, mut depth) = (Vec::new(), 0, 0, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => at += string_length(&text[at..]) - 1,
            b'\'' => at += character(&text[at..]).map_or(0, |(_, length)| length - 1),
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth -= 1,
            _ if depth == 0 && separates(byte, at) => {
                pieces.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    pieces.extend((!text.trim().is_empty()).then(|| text[start..].trim()));
    pieces
}

/// The byte that the start of a string's contents stands for, and how many it takes.
fn unescaped(bytes: &[u8]) -> Option<(u8, usize)> {
    let digits = |from: usize, radix: u32, most: usize| {
        let digits = bytes[from..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        digits.fold((0u8, from), |(sum, end), digit| (sum.wrapping_mul(radix as u8).wrapping_add(digit as u8), end + 1))
    };
    Some(match *bytes {
        [] | [b'\\'] => return None,
        [b'\\', b'0'..=b'7', ..] => digits(1, 8, 3),
        [b'\\', b'x' | b'X', ..] => digits(2, 16, usize::MAX),
        [b'\\', letter, ..] => (b"btnvfr".iter().position(|&it| it == letter).map_or(letter, |at| 8 + at as u8), 2),
        [byte, ..] => (byte, 1),
    })
}

/// The value and length of the `'c` or `'c'` that starts the text.
pub(super) fn character(text: &str) -> Option<(u8, usize)> {
    let (byte, length) = unescaped(&text.as_bytes()[1..]).filter(|_| !text[1..].starts_with('\n'))?;
    Some((byte, 1 + length + usize::from(text.get(1 + length..)?.starts_with('\''))))
}

/// The bytes of a string, or of several in a row.
pub(super) fn string(mut text: &str) -> Assembled<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let (first, rest) = text.split_at(if text.starts_with('"') { string_length(text) } else { 0 });
        let inside = first.get(1..).and_then(|it| it.strip_suffix('"')).ok_or("expected a string")?;
        let mut inside = inside.as_bytes();
        while let Some((byte, length)) = unescaped(inside) {
            bytes.push(byte);
            inside = &inside[length..];
        }
        text = rest.trim_start();
        if text.is_empty() {
            return Ok(bytes);
        }
    }
}
