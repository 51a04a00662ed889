//! Command lines as text: reading `@file` arguments, and quoting words for a shell.

use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};

use crate::failure::{Result, failure};

/// How many response files one command may read, which stops one that names itself.
const RESPONSE_FILE_LIMIT: usize = 1000;

/// Replaces each `@file` by the words in that file, which may name further files.
pub fn expand_response_files(mut words: Vec<OsString>) -> Result<Vec<OsString>> {
    let (mut expanded, mut files_read) = (Vec::new(), 0);
    words.reverse();
    while let Some(word) = words.pop() {
        let Some(path) = word.as_encoded_bytes().strip_prefix(b"@").map(ByteSlice::to_os_str_lossy) else {
            expanded.push(word);
            continue;
        };
        files_read += 1;
        if files_read > RESPONSE_FILE_LIMIT {
            return Err(failure!("'{}' exceeds the limit of {RESPONSE_FILE_LIMIT} response files", word.display()));
        }
        let text = crate::input::read(path.as_ref())?;
        words.extend(split(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)).into_iter().rev());
    }
    Ok(expanded)
}

/// Puts the words of each `--config FILE` before all others, as clang does, so that the command line overrules them.
pub fn expand_configurations(words: Vec<OsString>) -> Result<Vec<OsString>> {
    let (mut configured, mut given, mut words) = (Vec::new(), Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        let path = match word.as_encoded_bytes().strip_prefix(b"--config") {
            Some([]) => words.next().ok_or_else(|| failure!("'--config' needs a value"))?,
            Some([b'=', path @ ..]) => path.to_os_str_lossy().into_owned(),
            _ => {
                given.push(word);
                continue;
            }
        };
        let text = crate::input::read(path.as_ref())?;
        let lines = text.lines_with_terminator().filter(|line| !line.trim_ascii_start().starts_with(b"#"));
        configured.extend(split(&bstr::concat(lines).replace("\\\n", "")));
    }
    Ok([expand_response_files(configured)?, given].concat())
}

/// Splits by gcc's rules, which are not a shell's: a backslash escapes anywhere, and nothing is a comment.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(|word| word.to_os_str_lossy().into_owned()).collect()
}

/// The text of a response file that holds `words`.
pub fn response_file(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_encoded_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

/// `word` as a shell would need it.
pub fn shell_quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "+,-./:=@_".contains(it));
    if is_plain { word.into_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn response_files_round_trip() {
        let words = split(b"-a\r\n 'b c'\"d'\" \"\" e\\ f '\\'' #g");
        assert_eq!(words, ["-a", "b cd'", "", "e f", "'", "#g"]);
        assert_eq!(split(&response_file(&words)), words);
    }
}
