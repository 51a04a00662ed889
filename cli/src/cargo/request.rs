//! What a command line of rustc asks for.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::failure::{Result, failure};
use crate::input;

/// Options of code generation that only LLVM's passes or back end obey.
const REFUSED: [&str; 6] =
    ["instrument-coverage", "llvm-args", "passes", "profile-generate", "profile-use", "split-debuginfo"];
/// The values that switch such an option off.
const OFF: [&str; 4] = ["n", "no", "off", "false"];

/// The words of the command line, with each `--name=value` and `-Cname` taken apart.
pub struct Request(Vec<String>);

impl Request {
    pub fn read(arguments: &[OsString]) -> Result<Self> {
        let mut words = Vec::new();
        for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
            match argument.strip_prefix('@') {
                Some(path) => {
                    words.extend(String::from_utf8_lossy(&input::read(path.as_ref())?).lines().map(String::from))
                }
                None => words.push(argument.into_owned()),
            }
        }
        let apart = |word: &str| match (word.strip_prefix("-C"), word.split_once('=')) {
            _ if word == "-O" => vec!["-C".into(), "opt-level=3".into()],
            (Some(option), _) if !option.is_empty() => vec!["-C".into(), option.into()],
            (_, Some((name, value))) if name.starts_with("--") => vec![name.replace("--codegen", "-C"), value.into()],
            _ => vec![if word == "--codegen" { "-C" } else { word }.into()],
        };
        Ok(Self(words.iter().flat_map(|word| apart(word)).collect()))
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.0.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    fn lists(&self, flag: &str, item: &str) -> bool {
        self.values(flag).flat_map(|list| list.split(',')).any(|entry| entry.split('=').next() == Some(item))
    }

    /// The last value of a `-C` option, which is the one that rustc takes.
    pub fn option(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(|(found, _)| found.replace('_', "-") == name).map(|(_, value)| value).last()
    }

    /// Whether this is cargo's request for a crate's code. Questions, checks and build scripts' trials are not.
    pub fn wants_code(&self) -> bool {
        self.lists("--emit", "link") && self.lists("--emit", "dep-info") && self.file("", "").is_some()
    }

    /// Refuses what would be lost without LLVM.
    pub fn check(&self) -> Result<()> {
        if let Some(name) = REFUSED.iter().find(|name| self.option(name).is_some_and(|value| !OFF.contains(&value))) {
            return Err(failure!("rustc's option '-C{name}' is not supported"));
        }
        match ["asm", "obj"].iter().find(|kind| self.lists("--emit", kind)) {
            Some(kind) => Err(failure!("rustc's option '--emit={kind}' is not supported")),
            None => Ok(()),
        }
    }

    fn file(&self, prefix: &str, extension: &str) -> Option<PathBuf> {
        let (folder, name) = (self.values("--out-dir").last()?, self.values("--crate-name").last()?);
        let suffix = self.option("extra-filename").unwrap_or_default();
        Some(PathBuf::from(folder).join(format!("{prefix}{name}{suffix}.{extension}")))
    }

    /// The archives that rustc writes.
    pub fn archives(&self) -> impl Iterator<Item = PathBuf> {
        let kinds = [(&["lib", "rlib"][..], "rlib"), (&["staticlib"], "a")].into_iter();
        let wanted = kinds.filter(|(names, _)| names.iter().any(|name| self.lists("--crate-type", name)));
        wanted.filter_map(|(_, extension)| self.file("lib", extension))
    }

    /// The list of what the crate depends on, by which cargo knows when to compile it again.
    pub fn dependency_list(&self) -> Option<PathBuf> {
        self.file("", "d")
    }
}
