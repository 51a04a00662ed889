//! The names that may follow `-W`, and which of them stand for others.
//!
//! Builds choose their flags as they do for clang, so every name that clang takes is known, whether or not Luffer has a
//! check for it. Any other is reported, which is how a configure script finds that gcc's own are of no use here.

use super::Warning;

pub(crate) const UNKNOWN_OPTION: Warning = Warning::on("unknown-warning-option");

const KNOWN: &str = include_str!("known.txt");
/// Those that Luffer has and clang does not.
const OWN: [&str; 6] = [
    "coverage-mismatch",
    "discarded-qualifiers",
    "everything",
    "missing-hardening",
    "missing-profile",
    "pragma-messages",
];
/// Those that take any value after an `=`.
const WITH_VALUE: [&str; 5] =
    ["frame-larger-than", "larger-than", "large-by-value-copy", "system-headers-in-module", "undef-prefix"];

/// Whether a name, with any `=LEVEL`, is that of a warning or a group.
pub(crate) fn is_known(name: &str) -> bool {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    let is_whole = |at: usize| is_edge(KNOWN.as_bytes()[..at].last()) && is_edge(KNOWN.as_bytes().get(at + name.len()));
    OWN.contains(&name)
        || name.split_once('=').is_some_and(|(stem, _)| WITH_VALUE.contains(&stem))
        || !name.is_empty() && memchr::memmem::find_iter(KNOWN.as_bytes(), name).any(is_whole)
}

/// Whether what follows the `-W` of a flag means something.
pub(super) fn is_known_flag(flag: &str) -> bool {
    let flag = flag.strip_prefix("no-").unwrap_or(flag);
    matches!(flag, "error" | "fatal-errors" | "format=0" | "rewrite-macros")
        || flag.starts_with("larger-than-")
        || is_known(["error=", "error-", "fatal-errors="].iter().find_map(|it| flag.strip_prefix(it)).unwrap_or(flag))
}

/// Whether `name` is another name of a warning, or that of a small group that holds it.
pub(super) fn covers(name: &str, warning: &str) -> bool {
    match name {
        "unused" | "format" | "implicit" => warning.starts_with(name),
        "#pragma-messages" => warning == "pragma-messages",
        "#warnings" => warning == "cpp",
        "deprecated" => warning == "deprecated-declarations",
        "incompatible-pointer-types-discards-qualifiers" => warning == "discarded-qualifiers",
        "uninitialized" => warning == "sometimes-uninitialized",
        "unknown-attributes" => warning == "attributes",
        "unused-value" => warning == "unused-result",
        _ => false,
    }
}
