//! The other spellings that gcc and clang have for their flags.

use bstr::ByteSlice;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::failure::{Result, failure};

/// Flags with no value, each with its usual form.
const PLAIN: &[(&str, &str)] = &[
    ("--all-warnings", "-Wall"),
    ("--ansi", "-ansi"),
    ("--assemble", "-S"),
    ("--comments", "-C"),
    ("--compile", "-c"),
    ("--debug", "-g"),
    ("--dependencies", "-M"),
    ("--extra-warnings", "-Wextra"),
    ("--no-line-commands", "-P"),
    ("--no-standard-includes", "-nostdinc"),
    ("--no-standard-libraries", "-nostdlib"),
    ("--no-undefined", "-Wl,--no-undefined"),
    ("--no-warnings", "-w"),
    ("--optimize", "-O"),
    ("--pedantic-errors", "-pedantic-errors"),
    ("--pie", "-pie"),
    ("--pipe", "-pipe"),
    ("--preprocess", "-E"),
    ("--print-missing-file-dependencies", "-MG"),
    ("--shared", "-shared"),
    ("--static", "-static"),
    ("--static-pie", "-static-pie"),
    ("--trace-includes", "-H"),
    ("--trigraphs", "-ftrigraphs"),
    ("--user-dependencies", "-MM"),
    ("--write-dependencies", "-MD"),
    ("--write-user-dependencies", "-MMD"),
    ("-export-dynamic", "-rdynamic"),
    ("-ftime-report", "--time-passes"),
    ("-nopie", "-no-pie"),
    ("-pthreads", "-pthread"),
    ("-trigraphs", "-ftrigraphs"),
];

/// Flags whose value follows `=` or is the next word, each with what stands before the value in its usual form.
const WITH_VALUE: &[(&str, &str)] = &[
    ("--debug", "-g"),
    ("--define-macro", "-D"),
    ("--entry", "-Wl,--entry="),
    ("--force-link", "-u"),
    ("--imacros", "-imacros"),
    ("--include", "-include"),
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--language", "-x"),
    ("--library-directory", "-L"),
    ("--optimize", "-O"),
    ("--output", "-o"),
    ("--std", "-std="),
    ("--undefine-macro", "-U"),
    ("-ffile-compilation-dir", "-fdebug-compilation-dir="),
    ("-fdebug-compilation-dir", "-fdebug-compilation-dir="),
    ("-rpath", "-Wl,-rpath,"),
];

/// `word` as it is usually spelled, joined to the first of `rest` if that is its value.
pub fn usual_form(word: OsString, rest: &mut VecDeque<OsString>) -> Result<OsString> {
    let bytes = word.as_encoded_bytes();
    let (name, value) = bytes.split_once_str("=").map_or((bytes, None), |(name, value)| (name, Some(value)));
    let find = |table: &[(&str, &'static str)], name: &[u8]| Some(table.iter().find(|row| row.0.as_bytes() == name)?.1);
    if let Some(usual) = find(PLAIN, bytes) {
        return Ok(usual.into());
    }
    let Some(start) = find(WITH_VALUE, name) else { return Ok(word) };
    let value = value.map(|value| value.to_os_str_lossy().into_owned()).or_else(|| rest.pop_front());
    let value =
        value.filter(|value| !value.is_empty()).ok_or_else(|| failure!("'{}' needs a value", name.as_bstr()))?;
    Ok(OsString::from_iter([start.into(), value]))
}

/// At the start of a directory of headers, `=` and `$SYSROOT` stand for the system's root.
pub fn resolve_sysroot(c: &mut luffer::c::Options) {
    let root = c.sysroot.clone().unwrap_or_default().into_os_string();
    let lists =
        [&mut c.include_directories, &mut c.quote_directories, &mut c.system_directories, &mut c.late_directories];
    for directory in lists.into_iter().flatten() {
        let bytes = directory.as_os_str().as_encoded_bytes();
        if let Some(rest) = bytes.strip_prefix(b"=").or(bytes.strip_prefix(b"$SYSROOT")) {
            *directory = PathBuf::from(OsString::from_iter([&*root, &*rest.to_os_str_lossy()]));
        }
    }
}
