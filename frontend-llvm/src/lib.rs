//! Reads LLVM IR, as text or as bitcode, for Linux on x86-64 or AArch64, from LLVM 8 to 22, through Luffer's public builder.
//!
//! The text is split into tokens once. A first walk finds where everything is defined, since LLVM lets any name be
//! used before its definition; later walks translate straight from the tokens. `docs/llvm.md` lists what is read.
#![forbid(unsafe_code)]

mod aapcs;
mod attributes;
mod bitcode;
mod constants;
mod descriptions;
mod function;
mod metadata;
mod module;
mod prototype;
mod special;
mod target;
mod tokens;
mod types;

pub use bitcode::is_bitcode;

use luffer_ir::{Module, ParseError, TargetInfo};

/// Translates a module of either form. `file` names it in errors. One with no triple is for Linux on the host's kind of processor.
pub fn parse(file: &str, text: impl AsRef<[u8]>) -> Result<Module, ParseError> {
    parse_for(&TargetInfo::default(), file, text)
}

/// As [`parse`], but a module with no triple is for `target`.
pub fn parse_for(target: &TargetInfo, file: &str, text: impl AsRef<[u8]>) -> Result<Module, ParseError> {
    let Some(target) = target::Target::of_triple(&target.name) else {
        return Err(ParseError::new(file, b"", 0, format!("the target `{}` is not supported", target.name)));
    };
    let translate = |text| module::translate(file, target, tokens::Cursor::new(&tokens::split(text)?));
    let bytes = text.as_ref();
    if !is_bitcode(bytes) {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        return translate(text).map_err(|(offset, message)| ParseError::new(file, text, offset, message));
    }
    let text = bitcode::to_text(bytes).map_err(|message| ParseError::without_lines(file, b"", 0, message))?;
    translate(text.as_bytes()).map_err(|(offset, message)| {
        let place = enclosing_function(&text[..offset]).map(|name| format!("in the function `{name}`: "));
        ParseError::without_lines(file, text.as_bytes(), offset, place.unwrap_or_default() + &message)
    })
}

/// The name of the function whose body is open at the end of some of the text for bitcode.
fn enclosing_function(text: &str) -> Option<&str> {
    let header = text.lines().rev().take_while(|&line| line != "}").find(|line| line.starts_with("define"))?;
    Some(header.split_once('@')?.1.split_once('(')?.0.trim_matches('"'))
}
