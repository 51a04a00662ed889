//! Spelling, and the limit on how much text a file may stand for.

use super::Read;
use std::fmt::{self, Display};

/// Appends formatted text to a `String`.
macro_rules! put {
    ($out:expr, $($arguments:tt)*) => {{
        _ = std::fmt::Write::write_fmt(&mut $out, format_args!($($arguments)*));
    }};
}
pub(super) use put;

/// Bitcode shares types and constants that text repeats, so a small file could ask for any amount.
pub(super) struct Budget(std::cell::Cell<usize>);

impl Budget {
    const LEAST: usize = 64 << 20;
    const PER_BYTE: usize = 256;

    pub fn for_file_of(size: usize) -> Self {
        Self(size.saturating_mul(Self::PER_BYTE).saturating_add(Self::LEAST).into())
    }

    /// Appends a piece that the file did not have to spell out.
    #[inline]
    pub fn append(&self, out: &mut String, piece: &str) -> Read<()> {
        let refuse = || format!("as text it passes the limit of 64 MiB and {} times its size", Self::PER_BYTE);
        self.0.set(self.0.get().checked_sub(piece.len() + 1).ok_or_else(refuse)?);
        out.push_str(piece);
        Ok(())
    }
}

/// Bytes in quotes.
pub(super) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        f.write_str("\"")?;
        for run in self.0.split_inclusive(|byte| !is_plain(byte)) {
            let odd = run.last().filter(|last| !is_plain(last));
            f.write_str(str::from_utf8(&run[..run.len() - usize::from(odd.is_some())]).expect("it is ASCII"))?;
            odd.map_or(Ok(()), |byte| write!(f, "\\{byte:02X}"))?;
        }
        f.write_str("\"")
    }
}

/// A name after its sigil.
pub(super) struct Name<'a>(pub &'a [u8]);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = self.0.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'));
        match str::from_utf8(self.0) {
            Ok(name) if is_plain && name.starts_with(|first: char| !first.is_ascii_digit()) => f.write_str(name),
            _ => Quoted(self.0).fmt(f),
        }
    }
}

/// The word that a number picks from a list.
pub(super) fn pick(words: &[&'static str], number: u64, what: &str) -> Read<&'static str> {
    entry(words, number, what).copied()
}

/// The entry that a number of the file picks from a table.
#[inline]
pub(super) fn entry<'a, T>(table: &'a [T], number: u64, what: &str) -> Read<&'a T> {
    table.get(number as usize).ok_or_else(|| format!("there is no {what} {number}"))
}

/// Appends the word of each bit that is set, from the lowest.
pub(super) fn flags(out: &mut String, words: &[&str], bits: u64) {
    words.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0).for_each(|(_, word)| out.push_str(word));
}

/// Appends `, align N` for the logarithm plus one.
pub(super) fn alignment(out: &mut String, code: u64) -> Read<()> {
    match code {
        0 => {}
        1..=33 => put!(*out, ", align {}", 1u64 << (code - 1)),
        _ => return Err(format!("there is no alignment {code}")),
    }
    Ok(())
}

/// An integer of any width in decimal, with a sign. Words that are left out are zero.
pub(super) fn wide_integer(mut words: Vec<u64>, bits: u64) -> Read<String> {
    /// The work is quadratic, and the translation takes nothing as wide.
    const MOST_BITS: u64 = 1 << 16;
    const DIGITS: u128 = 10u128.pow(19);
    if !(1..=MOST_BITS).contains(&bits) {
        return Err(format!("a constant of {bits} bits is not supported"));
    }
    words.resize(bits.div_ceil(64) as usize, 0);
    let (top, spare) = (words.len() - 1, bits.wrapping_neg() % 64);
    words[top] = ((words[top] << spare) as i64 >> spare) as u64;
    let (is_negative, mut carry) = ((words[top] as i64) < 0, true);
    for word in words.iter_mut().filter(|_| is_negative) {
        (*word, carry) = (!*word).overflowing_add(carry.into());
    }
    let mut groups = Vec::new();
    while words.last().is_some() {
        let mut rest = 0;
        for word in words.iter_mut().rev() {
            let both = rest << 64 | u128::from(*word);
            (*word, rest) = ((both / DIGITS) as u64, both % DIGITS);
        }
        groups.push(rest);
        words.truncate(words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1));
    }
    let mut text = format!("{}{}", if is_negative { "-" } else { "" }, groups.pop().unwrap_or(0));
    groups.iter().rev().for_each(|group| put!(text, "{group:019}"));
    Ok(text)
}
