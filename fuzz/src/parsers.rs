//! The readers on arbitrary bytes: an error or a module, never a panic or a hang.

use crate::choices::Choices;
use crate::differential::optimized;
use crate::{Finding, Target};
use luffer::ir::{TargetInfo, from_binary, parse, to_binary, verify};
use luffer::{Checks, Compiler, Error, Level, Module, Options};
use std::path::{Path, PathBuf};

/// What edits insert, besides pieces of the file itself.
const WORDS: &str = "0 1 -1 255 2147483647 4294967295 9223372036854775807 0x4000000000000000 1e999 ( ) { } [ ] , ; : * & = \
    # ## ... \" ' \\ /* . -> ? void int long double char struct union enum typedef static extern const sizeof typeof \
    _Atomic _Complex _Alignas _Generic __int128 __attribute__ auto constexpr case goto return bool i8 i64 i128 f80 ptr \
    i8x16 null tail weak internal thread_local";

/// A module that a reader accepted must be valid, come back from both forms as it is, and compile or be refused.
pub(crate) fn check_accepted(module: Module) -> Result<(), Finding> {
    verify(&module)?;
    let text = module.to_string();
    if parse("printed.lir", text.as_bytes())?.to_string() != text {
        return Err("the text form does not come back as it was".into());
    }
    if from_binary("written.lirb", &to_binary(&module))?.to_string() != text {
        return Err("the binary form does not come back as it was".into());
    }
    // The compiler refuses a module for another target.
    for level in [Level::O0, Level::O2].into_iter().filter(|_| module.check_target(&TargetInfo::default()).is_ok()) {
        match Compiler::new(Options { check: Some(Checks::ALL), ..level.into() })?.generate(&optimized(&module, level)?)
        {
            Ok(_) | Err(Error::Codegen(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Repairs the checksum of binary IR, without which no edit would get past the header.
pub(crate) fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some((header, rest)) = bytes.split_at_mut_checked(16) {
        header[12..].copy_from_slice(&crc32fast::hash(rest).to_le_bytes());
    }
    bytes
}

/// One of the project's test files or a generated one, with a few edits.
pub(crate) fn damaged_file(target: Target, bytes: &[u8]) -> Vec<u8> {
    let (own, rest) = bytes.split_at(bytes.len().min(256));
    let choices = &mut Choices::new(own);
    let extension = if target == Target::ParseBinary { "lir" } else { target.extension() };
    let files = test_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests"), extension);
    let stored = (!files.is_empty()
        && (matches!(target, Target::ParseLlvm | Target::ParseBitcode) || !choices.one_in(4)))
    .then(|| std::fs::read(choices.pick(&files)).ok())
    .flatten();
    let generator = if target == Target::ParseC { Target::GeneratedC } else { Target::GeneratedIr };
    let mut file = stored.unwrap_or_else(|| generator.case(&rest[..rest.len().min(1500)]));
    if target == Target::ParseBinary {
        file = parse("case.lir", &file).map(|module| to_binary(&module)).unwrap_or_default();
    }
    for _ in 0..choices.pick(&[1, 1, 1, 2, 3, 8]) {
        match choices.below(8 * file.len() + 1) {
            // A change of length would only ever break the outermost block.
            bit if target == Target::ParseBitcode && bit < 8 * file.len() => file[bit / 8] ^= 1 << (bit % 8),
            _ => edit(&mut file, choices, target != Target::ParseBinary),
        }
    }
    file
}

fn test_files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let is_wanted = |path: &Path| path.extension().is_some_and(|found| found == extension);
    paths
        .into_iter()
        .flat_map(|path| if is_wanted(&path) { vec![path] } else { test_files(&path, extension) })
        .collect()
}

/// Replaces a byte, or in text a word, a sign or a line.
fn edit(file: &mut Vec<u8>, choices: &mut Choices<'_>, is_text: bool) {
    let by_line = is_text && choices.one_in(5);
    let joins =
        |byte: &u8| if by_line { *byte != b'\n' } else { is_text && (byte.is_ascii_alphanumeric() || *byte == b'_') };
    let mut piece = || {
        let at = choices.below(file.len() + 1);
        let (start, end) = (
            at - file[..at].iter().rev().take_while(|byte| joins(byte)).count(),
            at + file[at..].iter().take_while(|byte| joins(byte)).count(),
        );
        start..end.max(start + 1).min(file.len())
    };
    let (place, other) = (piece(), piece());
    let replacement: Vec<u8> = match choices.below(12) {
        0..=3 => file[other].into(),
        4 => [&file[place.clone()], b" ", &file[other]].concat(),
        5 | 6 => Vec::new(),
        7 if choices.one_in(4) => return file.truncate(place.start),
        8.. if is_text => choices.pick(&WORDS.split(' ').collect::<Vec<_>>()).into(),
        _ => vec![choices.integer(8) as u8],
    };
    file.splice(place, replacement);
}
