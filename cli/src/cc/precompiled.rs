//! Precompiled headers. Reading a header is quick, so the "compiled" one is a line that includes the real one.

use std::path::Path;

use crate::failure::{Result, failure};

/// The content of the precompiled form of `header`, which `-include-pch` reads as text.
pub fn stand_in(header: &Path) -> Result<Vec<u8>> {
    if header == crate::output::standard_stream() {
        return Ok(b"#error a header from standard input cannot be precompiled\n".into());
    }
    let path = std::path::absolute(header)?.into_os_string().into_encoded_bytes();
    let is_free = |&&[_, close]: &&[u8; 2]| !path.iter().any(|&byte| byte == close || matches!(byte, b'\n' | b'\r'));
    let &[open, close] = [*b"\"\"", *b"<>"]
        .iter()
        .find(is_free)
        .ok_or_else(|| failure!("no #include can name '{}', so it cannot be precompiled", header.display()))?;
    Ok([b"#include ", &[open][..], &path, &[close, b'\n']].concat())
}
