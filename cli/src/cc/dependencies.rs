//! The `-M` family: a make rule that names the headers which a source file read.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use luffer::c::preprocessor::Dependency;

/// What the `-M` options ask for.
#[derive(Default)]
pub struct Dependencies {
    /// A rule is wanted at all.
    pub wanted: bool,
    /// The rule is the only output (`-M`, `-MM`), rather than a second one (`-MD`, `-MMD`).
    pub instead: bool,
    /// System headers are left out.
    pub user_only: bool,
    /// Each header gets an empty rule too, so that make survives its removal (`-MP`).
    pub phony: bool,
    /// Where the rule goes (`-MF`).
    pub file: Option<PathBuf>,
    /// The targets, already escaped (`-MT`, `-MQ`).
    pub targets: Vec<Vec<u8>>,
}

impl Dependencies {
    /// The rule for `source`. Its target is `object` unless the options name others.
    pub fn rule(&self, object: &Path, source: &Path, read: &[Dependency]) -> Vec<u8> {
        let shown = read.iter().filter(|header| !(header.system && self.user_only));
        let headers: Vec<_> =
            shown.map(|header| escaped(header.path.strip_prefix(".").unwrap_or(&header.path))).collect();
        let mut text = if self.targets.is_empty() { escaped(object) } else { self.targets.join(&b' ') };
        text.push(b':');
        if source != crate::output::standard_stream() {
            text.push(b' ');
            text.extend(escaped(source));
        }
        for header in &headers {
            text.extend(b" \\\n ");
            text.extend(header);
        }
        text.push(b'\n');
        for header in headers.iter().filter(|_| self.phony) {
            text.extend(header);
            text.extend(b":\n");
        }
        text
    }
}

/// A file's name as make needs it.
pub fn escaped(name: impl AsRef<OsStr>) -> Vec<u8> {
    let mut text = Vec::new();
    for &byte in name.as_ref().as_encoded_bytes() {
        match byte {
            b'$' => text.push(b'$'),
            b' ' | b'\t' | b'#' => {
                let backslashes = text.iter().rev().take_while(|&&earlier| earlier == b'\\').count();
                text.extend(std::iter::repeat_n(b'\\', backslashes + 1));
            }
            _ => {}
        }
        text.push(byte);
    }
    text
}
