//! Reads the flags of a link, as gcc and then GNU ld would, for Luffer's own linker. One that is not listed is refused.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use luffer::linker::{Input, LinkOptions, Mode, Product, Strip, Symbolic};

use super::flags;

/// gcc's flags that ask for what holds anyway.
const ALREADY_SO: &str = "-shared-libgcc -fuse-ld=luffer";

/// The same of the linker's flags, without their dashes, and of the keywords of `-z`.
const ALREADY_SO_FOR_LINKER: &str = "
    O0 O1 O2 O3 build-id eh-frame-hdr hash-style=gnu sort-common no-copy-dt-needed-entries no-add-needed
    no-undefined-version warn-execstack warn-rwx-segments
";
const ALREADY_SO_KEYWORDS: &str = "relro noexecstack text combreloc";

/// An object that was compiled just now, and which argument it is.
pub struct Compiled {
    pub position: usize,
    pub source: PathBuf,
    pub bytes: Vec<u8>,
}

/// The value of an environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A word for the linker, after gcc has passed it on.
enum Word {
    Text(OsString),
    Object(Input),
}

/// A link, as its command line is read.
#[derive(Default)]
pub struct Plan {
    pub inputs: Vec<Input>,
    pub options: LinkOptions,
    pub has_fatal_warnings: bool,
    words: VecDeque<Word>,
    mode: Mode,
    saved_modes: Vec<Mode>,
    /// Where among the inputs the open group starts.
    group: Option<usize>,
}

impl Plan {
    /// The error is the first word that is not obeyed.
    pub fn read(arguments: &[OsString], compiled: &[Compiled]) -> Result<Self, OsString> {
        let options = LinkOptions {
            implies_mathematics: false,
            allows_undefined: true,
            own_objects_only: true,
            ..LinkOptions::default()
        };
        let mut plan = Self { options, ..Self::default() };
        plan.pass_on(arguments, compiled)?;
        while let Some(word) = plan.words.pop_front() {
            match word {
                Word::Object(object) => plan.inputs.push(object),
                Word::Text(text) => plan.obey(&text).ok_or(text)?,
            }
        }
        // These would also hold for the libraries that gcc adds.
        let unclosed = [
            (plan.group.is_some(), "--start-group"),
            (plan.mode.only_archives, "-Bstatic"),
            (plan.mode.whole_archives, "--whole-archive"),
        ];
        if let Some((_, flag)) = unclosed.into_iter().find(|(is_open, _)| *is_open) {
            return Err(flag.into());
        }
        let options = &mut plan.options;
        let directories = |name| variable(name).map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
        options.run_paths.extend(variable("LD_RUN_PATH").filter(|_| options.run_paths.is_empty()));
        options.library_directories.extend(directories("LIBRARY_PATH").into_iter().flatten());
        options.dependency_directories.extend(directories("LD_LIBRARY_PATH").into_iter().flatten());
        // A library's versions come from a version script.
        options.makes_versions = options.product != Product::SharedLibrary;
        Ok(plan)
    }

    /// Does gcc's part: obeys its own flags, and hands the rest to the linker.
    fn pass_on(&mut self, arguments: &[OsString], compiled: &[Compiled]) -> Result<(), OsString> {
        let (mut arguments, mut compiled) = (arguments.iter().enumerate(), compiled.iter().peekable());
        // gcc puts its `-L` before those of `-Wl`, and `-pthread` after the inputs.
        let mut uses_threads = false;
        while let Some((position, word)) = arguments.next() {
            if let Some(Compiled { source, bytes, .. }) = compiled.next_if(|object| object.position == position) {
                let name = source.display().to_string();
                self.words.push_back(Word::Object(Input::Object { name, bytes: bytes.clone() }));
                continue;
            }
            let mut value = |joined: &[u8]| match joined {
                [] => arguments.next().map(|(_, next)| next.clone()).ok_or_else(|| word.clone()),
                _ => Ok(joined.to_os_str_lossy().into()),
            };
            let is_shared = self.options.product == Product::SharedLibrary;
            match word.as_encoded_bytes() {
                b"-shared" => self.options.product = Product::SharedLibrary,
                b"-pie" if !is_shared => self.options.product = Product::Executable,
                b"-no-pie" if !is_shared => self.options.product = Product::FixedExecutable,
                b"-rdynamic" => self.options.exports_everything = true,
                b"-s" => self.options.strip = Strip::Symbols,
                b"-pthread" => uses_threads = true,
                b"-Xlinker" => self.words.push_back(Word::Text(value(&[])?)),
                [b'-', b'W', b'l', b',', list @ ..] => {
                    self.words.extend(list.split_str(",").map(|part| Word::Text(part.to_os_str_lossy().into())));
                }
                [b'-', b'L', path @ ..] if !path.starts_with(b"=") => {
                    self.options.library_directories.push(value(path)?.into())
                }
                [b'-', letter @ (b'l' | b'u' | b'z'), joined @ ..] => {
                    self.words.extend([format!("-{}", char::from(*letter)).into(), value(joined)?].map(Word::Text));
                }
                _ if flags::is_in(ALREADY_SO, &word.to_string_lossy()) => {}
                [b'-', ..] => return Err(word.clone()),
                _ => self.words.push_back(Word::Text(word.clone())),
            }
        }
        self.words.extend(uses_threads.then(|| Word::Text("-lpthread".into())));
        Ok(())
    }

    fn obey(&mut self, word: &OsStr) -> Option<()> {
        let flag = match word.as_encoded_bytes() {
            [] | [b'@', ..] => return None,
            [b'-', b'-', flag @ ..] | [b'-', flag @ ..] => flag,
            _ => {
                self.inputs.push(Input::File(word.into()));
                return Some(());
            }
        };
        let text = flag.to_str_lossy();
        if flags::is_in(ALREADY_SO_FOR_LINKER, &text)
            || self.switch(&text).is_some()
            || self.change_mode(&text).is_some()
        {
            return Some(());
        }
        let is_short = !word.as_encoded_bytes().starts_with(b"--");
        let (name, value) = match flag {
            [letter @ (b'l' | b'L'), joined @ ..] if is_short && !joined.is_empty() => (&[*letter][..], Some(joined)),
            _ => flag.split_once_str("=").map_or((flag, None), |(name, value)| (name, Some(value))),
        };
        let value = match value {
            Some(value) => value.to_os_str_lossy().into(),
            None if let Word::Text(next) = self.words.pop_front()? => next,
            None => return None,
        };
        self.set(name, value)
    }

    /// Obeys a flag that has no value.
    fn switch(&mut self, name: &str) -> Option<()> {
        let options = &mut self.options;
        match name {
            "E" | "export-dynamic" | "no-export-dynamic" => options.exports_everything = !name.starts_with("no-"),
            "no-undefined" => options.allows_undefined = false,
            "allow-shlib-undefined" => options.allows_undefined_in_libraries = true,
            "gc-sections" | "no-gc-sections" => options.drops_unused_sections = !name.starts_with("no-"),
            "enable-new-dtags" | "disable-new-dtags" => options.inherits_run_paths = name.starts_with("disable"),
            "fatal-warnings" | "no-fatal-warnings" => self.has_fatal_warnings = !name.starts_with("no-"),
            "Bsymbolic" => options.symbolic = Symbolic::Everything,
            "Bsymbolic-functions" => options.symbolic = Symbolic::Functions,
            "s" | "strip-all" => options.strip = Strip::Symbols,
            "S" | "strip-debug" => options.strip = Strip::Debugging,
            "(" | "start-group" if self.group.is_none() => self.group = Some(self.inputs.len()),
            ")" | "end-group" => {
                let members = self.inputs.split_off(self.group.take()?);
                self.inputs.push(Input::Group(members));
            }
            _ => return None,
        }
        Some(())
    }

    /// Obeys a flag about the libraries that follow.
    fn change_mode(&mut self, name: &str) -> Option<()> {
        match name {
            "as-needed" | "no-as-needed" => self.mode.keeps_unused_libraries = name.starts_with("no-"),
            "whole-archive" | "no-whole-archive" => self.mode.whole_archives = !name.starts_with("no-"),
            "Bstatic" | "Bdynamic" => self.mode.only_archives = name == "Bstatic",
            "push-state" => self.saved_modes.push(self.mode),
            "pop-state" => self.mode = self.saved_modes.pop()?,
            _ => return None,
        }
        self.inputs.push(Input::Mode(self.mode));
        Some(())
    }

    /// Obeys a flag that has a value.
    fn set(&mut self, name: &[u8], value: OsString) -> Option<()> {
        let options = &mut self.options;
        match name {
            b"l" | b"library" => self.inputs.push(Input::Library(value)),
            b"L" | b"library-path" if !value.as_encoded_bytes().starts_with(b"=") => {
                options.library_directories.push(value.into())
            }
            b"u" | b"undefined" => options.wanted.push(value.into_string().ok()?),
            b"h" | b"soname" => options.soname = Some(value),
            b"rpath" => options.run_paths.push(value),
            b"R" if Path::new(&value).is_dir() => options.run_paths.push(value),
            b"rpath-link" => options.dependency_directories.extend(std::env::split_paths(&value)),
            b"dynamic-linker" => options.interpreter = Some(value),
            b"z" => match value.to_str()? {
                keyword @ ("now" | "lazy") => options.binds_now = keyword == "now",
                keyword @ ("defs" | "undefs") => options.allows_undefined = keyword == "undefs",
                "nodelete" => options.stays_loaded = true,
                keyword => flags::is_in(ALREADY_SO_KEYWORDS, keyword).then_some(())?,
            },
            _ => return None,
        }
        Some(())
    }
}
