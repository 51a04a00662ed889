//! Finding, reading, entering and leaving files.
//!
//! A path is tried once and a file read once. A file that has an include guard or `#pragma once` is not even
//! entered a second time.

use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;

use super::layout::Echo;
use super::lexer::Lexer;
use super::predefined::{built_in_header, built_in_path};
use super::{Preprocessor, between_quotes, is_end, spell};
use crate::options::{Options, Standard};
use crate::source::{Position, Text};
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};

/// How deeply `#include` may nest.
pub const INCLUDE_DEPTH_LIMIT: usize = 200;
/// How many times one translation unit may enter a file, in all.
pub const INCLUDE_COUNT_LIMIT: usize = 100_000;
/// How many bytes one source file may have.
pub const FILE_SIZE_LIMIT: u64 = 1 << 30;

/// Up to this size a file is read by one call, not three, at the cost of clearing the buffer first.
const ONE_READ_LIMIT: u64 = 1 << 18;

/// A file that a translation unit read, or under `-MG` would have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    /// The path by which it was opened.
    pub path: PathBuf,
    /// Whether it is a system header.
    pub system: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IncludeForm {
    Plain,
    /// `#include_next`.
    Next,
    /// `#import`.
    Once,
}

/// The operand of `#include`.
pub struct HeaderName {
    pub path: PathBuf,
    pub angled: bool,
}

struct Directory {
    /// `None` for the headers built into the compiler.
    path: Option<PathBuf>,
    system: bool,
    /// Whether each folder that has been asked about is missing from it.
    missing: HashMap<OsString, bool>,
}

impl Directory {
    fn new(path: Option<PathBuf>, system: bool) -> Self {
        Self { path, system, missing: HashMap::new() }
    }

    /// Most of the C library's headers are in `bits`, and one question saves looking for each in every directory.
    fn lacks(&mut self, folder: &OsStr) -> bool {
        let Some(path) = &self.path else { return false };
        self.missing.get(folder).copied().unwrap_or_else(|| {
            let is_missing = matches!(path.join(folder).try_exists(), Ok(false));
            *self.missing.entry(folder.into()).or_insert(is_missing)
        })
    }
}

struct File {
    text: Arc<Text>,
    guard: Option<Symbol>,
    once: bool,
}

/// A header, and how the search came to it.
pub struct Found {
    file: usize,
    path: PathBuf,
    on_disk: bool,
    system: bool,
    /// Where `#include_next` goes on from.
    next_directory: Option<usize>,
}

/// A file being read.
struct OpenFile {
    found: Found,
    first_token: Position,
    outer_conditionals: usize,
    /// The includer's lexer, to go on with afterwards.
    outer_lexer: Lexer,
}

#[derive(Default)]
pub struct Includes {
    directories: Vec<Directory>,
    /// Where the search for `<name>` starts.
    first_angled: usize,
    files: Vec<File>,
    by_path: HashMap<OsString, Option<usize>>,
    /// By device and inode, so that `#pragma once` sees through links and `..`.
    by_identity: HashMap<Identity, usize>,
    stack: Vec<OpenFile>,
    entered: usize,
    forced_read: usize,
    /// The level of the file whose end is the end of the input.
    outermost: usize,
    dependencies: Vec<Dependency>,
}

impl Includes {
    pub fn new(options: &Options) -> Self {
        let root = options.sysroot.as_deref().unwrap_or(Path::new("/"));
        let mut system: Vec<Option<PathBuf>> = options.system_directories.iter().cloned().map(Some).collect();
        system.extend(options.built_in_headers.unwrap_or(!options.no_standard_includes).then_some(None));
        if !options.no_standard_includes {
            system.extend(options.target.include_directories.iter().map(|path| Some(root.join(path))));
        }
        system.extend(options.late_directories.iter().cloned().map(Some));

        // A directory is searched once, and `-I` does not move a system directory: `#include_next` relies on both.
        let user = |path: &PathBuf| Directory::new(Some(path.clone()), false);
        let is_system = |path: &&PathBuf| system.iter().flatten().any(|other| other == *path);
        let mut angled: Vec<Directory> =
            options.include_directories.iter().filter(|it| !is_system(it)).map(user).collect();
        angled.extend(system.into_iter().map(|path| Directory::new(path, true)));
        let mut seen = hashbrown::HashSet::new();
        angled.retain(|directory| seen.insert(directory.path.clone()));
        let directories = options.quote_directories.iter().map(user).chain(angled).collect();
        Self { directories, first_angled: options.quote_directories.len(), ..Self::default() }
    }

    /// How many conditionals were open when the current file was entered.
    pub fn outer_conditionals(&self) -> usize {
        self.stack.last().map_or(0, |open| open.outer_conditionals)
    }

    pub fn is_first_token(&self, position: Position) -> bool {
        self.stack.last().is_some_and(|open| open.first_token == position)
    }

    /// Records that the current file is empty whenever `guard` is defined.
    pub fn set_guard(&mut self, guard: Symbol) {
        if let Some(open) = self.stack.last() {
            self.files[open.found.file].guard = Some(guard);
        }
    }

    /// Obeys `#pragma once`.
    pub fn set_once(&mut self) {
        if let Some(open) = self.stack.last() {
            self.files[open.found.file].once = true;
        }
    }

    /// Makes the current file, and those that it includes from its own directory, system headers.
    pub fn set_system(&mut self) {
        if let Some(open) = self.stack.last_mut() {
            open.found.system = true;
        }
    }

    /// How many files include the current one.
    pub fn level(&self) -> usize {
        self.stack.len().saturating_sub(1)
    }

    pub fn main_path(&self) -> &Path {
        self.stack.first().map_or(Path::new(""), |open| &open.found.path)
    }

    pub fn current_directory(&self) -> &Path {
        self.stack.last().and_then(|open| open.found.path.parent()).unwrap_or(Path::new(""))
    }

    pub fn add_dependency(&mut self, path: PathBuf, system: bool) {
        self.dependencies.push(Dependency { path, system });
    }

    fn add_file(&mut self, text: Arc<Text>) -> usize {
        self.files.push(File { text, guard: None, once: false });
        self.files.len() - 1
    }

    /// The file at `path`, or `None` if there is none.
    fn load(&mut self, path: &Path, options: &Options) -> io::Result<Option<usize>> {
        if let Some(&known) = self.by_path.get(path.as_os_str()) {
            return Ok(known);
        }
        let file = match options.streams.open(path, FILE_SIZE_LIMIT + 1)? {
            None => None,
            Some((opened, metadata)) => Some(match self.by_identity.get(&identity(path, &metadata)) {
                Some(&known) => known,
                None => {
                    let file = self.add_file(prepare(read_limited(opened, metadata.len())?, options));
                    self.by_identity.insert(identity(path, &metadata), file);
                    file
                }
            }),
        };
        self.by_path.insert(path.into(), file);
        Ok(file)
    }

    /// Searches for a header: beside the current file if its name is in quotes, and then along the directories.
    fn find(&mut self, name: &HeaderName, next: bool, options: &Options) -> Result<Option<Found>, String> {
        let current = self.stack.last().map(|open| &open.found);
        let resume = current.and_then(|found| found.next_directory).filter(|_| next);
        let in_system = current.is_some_and(|found| found.system);
        if name.path.is_absolute() || (!name.angled && resume.is_none() && current.is_none_or(|found| found.on_disk)) {
            let path = self.current_directory().join(&name.path);
            let found = self.try_path(path, in_system, 0, options)?;
            if found.is_some() || name.path.is_absolute() {
                return Ok(found);
            }
        }
        self.search(&name.path, resume.unwrap_or(if name.angled { self.first_angled } else { 0 }), options)
    }

    fn search(&mut self, name: &Path, first_directory: usize, options: &Options) -> Result<Option<Found>, String> {
        let bytes = name.as_os_str().as_encoded_bytes();
        let folder = bytes.iter().position(|&byte| byte == b'/').map(|end| bytes[..end].to_os_str_lossy());
        for index in first_directory..self.directories.len() {
            if folder.as_ref().is_some_and(|folder| self.directories[index].lacks(folder)) {
                continue;
            }
            let Directory { path, system, .. } = &self.directories[index];
            let found = match path {
                Some(directory) => self.try_path(directory.join(name), *system, index + 1, options)?,
                // Ours only wraps the library's, for `_FORTIFY_SOURCE`, and programs ask whether there is one.
                None if bytes == b"sys/cdefs.h" => {
                    let is_wanted = options.optimize && self.search(name, index + 1, options)?.is_some();
                    is_wanted.then(|| self.try_built_in(name, index + 1, options)).flatten()
                }
                None => self.try_built_in(name, index + 1, options),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn try_path(
        &mut self,
        path: PathBuf,
        system: bool,
        next_directory: usize,
        options: &Options,
    ) -> Result<Option<Found>, String> {
        let file = self.load(&path, options).map_err(|error| format!("cannot read '{}': {error}", path.display()))?;
        Ok(file.map(|file| Found { file, path, on_disk: true, system, next_directory: Some(next_directory) }))
    }

    fn try_built_in(&mut self, name: &Path, next_directory: usize, options: &Options) -> Option<Found> {
        let bytes = built_in_header(options.target, name.to_str()?)?;
        let path = built_in_path(name);
        let known = self.by_path.get(path.as_os_str()).copied().flatten();
        let file = known.unwrap_or_else(|| self.add_file(prepare(bytes.to_vec(), options)));
        self.by_path.insert(path.clone().into(), Some(file));
        Some(Found { file, path, on_disk: false, system: true, next_directory: Some(next_directory) })
    }
}

/// The directories that `#include <...>` searches, in order. The built-in headers come before the standard ones.
pub fn search_directories(options: &Options) -> Vec<PathBuf> {
    let Includes { directories, first_angled, .. } = Includes::new(options);
    directories.into_iter().skip(first_angled).filter_map(|directory| directory.path).collect()
}

/// Reads a source file, with room to spare so that [`Preprocessor::new`] need not copy it.
///
/// # Errors
/// Those of the file system, and one for a file past [`FILE_SIZE_LIMIT`].
pub fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let length = file.metadata()?.len();
    read_limited(file, length)
}

fn read_limited(mut file: impl Read, expected_length: u64) -> io::Result<Vec<u8>> {
    if expected_length <= FILE_SIZE_LIMIT {
        let mut bytes = Vec::with_capacity(expected_length as usize + Text::PADDING);
        if (1..=ONE_READ_LIMIT).contains(&expected_length) {
            bytes.resize(expected_length as usize + 1, 0);
            let count = file.read(&mut bytes)?;
            bytes.truncate(count);
            if count as u64 == expected_length {
                return Ok(bytes);
            }
        }
        file.take(FILE_SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 <= FILE_SIZE_LIMIT {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(format!("it is larger than the limit of {FILE_SIZE_LIMIT} bytes")))
}

/// The text of a file, as the lexer wants it.
pub fn prepare(mut bytes: Vec<u8>, options: &Options) -> Arc<Text> {
    if !options.preprocessed && (options.trigraphs || (options.strict && options.standard < Standard::C23)) {
        replace_trigraphs(&mut bytes);
    }
    Arc::new(Text::new(bytes))
}

fn replace_trigraphs(bytes: &mut Vec<u8>) {
    let (mut read, mut written) = (0, 0);
    while read < bytes.len() {
        let trigraph = match bytes[read..] {
            [b'?', b'?', last, ..] => b"=/'()!<>-".iter().position(|&byte| byte == last),
            _ => None,
        };
        bytes[written] = trigraph.map_or(bytes[read], |index| b"#\\^[]|{}~"[index]);
        read += if trigraph.is_some() { 3 } else { 1 };
        written += 1;
    }
    bytes.truncate(written);
}

impl Preprocessor {
    /// The files read so far other than the main one, each once, in the order in which they were first read.
    pub fn dependencies(&self) -> Vec<Dependency> {
        let mut seen = hashbrown::HashSet::new();
        self.includes.dependencies.iter().filter(|it| seen.insert(it.path.as_os_str())).cloned().collect()
    }

    pub(super) fn enter_main_file(&mut self, path: &Path, text: Arc<Text>) {
        let file = self.includes.add_file(text);
        let found = Found { file, path: path.into(), on_disk: true, system: false, next_directory: None };
        self.enter(found, Position::NONE);
    }

    /// Starts to read text that is in no file.
    pub(super) fn enter_text(&mut self, name: &str, bytes: Vec<u8>, from: Position) {
        let file = self.includes.add_file(Arc::new(Text::new(bytes)));
        self.enter(Found { file, path: name.into(), on_disk: false, system: false, next_directory: None }, from);
    }

    fn enter(&mut self, found: Found, from: Position) {
        if self.includes.stack.len() > INCLUDE_DEPTH_LIMIT {
            return self.fatal(from, format!("#include is nested past the limit of {INCLUDE_DEPTH_LIMIT}"));
        }
        self.includes.entered += 1;
        if self.includes.entered > INCLUDE_COUNT_LIMIT {
            return self.fatal(from, format!("files are included past the limit of {INCLUDE_COUNT_LIMIT} times"));
        }
        let text = self.includes.files[found.file].text.clone();
        let name = self.session.sources.intern_name(&found.path.to_string_lossy());
        let Some(start) = self.session.sources.add_file(name, text.clone(), from, found.system) else {
            return self.fatal(from, "the translation unit is larger than the limit of 2 GiB".into());
        };
        self.echo(Echo::Marker { from, to: start, flag: if from == Position::NONE { "" } else { " 1" } });
        let mut lexer = Lexer::new(text, start, &self.options);
        lexer.comments = (self.options.keep_comments && found.on_disk).then(Box::default);
        lexer.peek();
        let (first_token, outer_conditionals) = (lexer.position(), self.conditionals.len());
        let outer_lexer = std::mem::replace(&mut self.lexer, lexer);
        self.includes.stack.push(OpenFile { found, first_token, outer_conditionals, outer_lexer });
    }

    /// Goes back to the includer of the file that has just ended. False if there is none.
    #[inline(never)]
    pub(super) fn leave_file(&mut self) -> bool {
        let resumed = self.close_file();
        if resumed {
            self.enter_forced_include();
        }
        resumed
    }

    pub(super) fn close_file(&mut self) -> bool {
        if let Some(position) = self.lexer.unclosed_comment.take() {
            self.session.error(position, "unterminated comment");
        }
        self.report_open_conditionals();
        if self.includes.level() == self.includes.outermost || self.session.diagnostics.is_full() {
            return false;
        }
        let Some(open) = self.includes.stack.pop() else { return false };
        self.echo_comments_before(self.lexer.position());
        self.lexer = open.outer_lexer;
        self.echo_position(" 2");
        true
    }

    /// Before the main file's first line, starts on the next file of `-include`, if one is left.
    pub(super) fn enter_forced_include(&mut self) {
        while self.includes.level() == 0
            && !self.options.preprocessed
            && let Some(path) = self.options.forced_includes.get(self.includes.forced_read).cloned()
        {
            self.includes.forced_read += 1;
            self.enter_from_command_line(path);
        }
    }

    /// Reads the files of `-imacros`, and drops their tokens.
    pub(super) fn read_macro_files(&mut self) {
        for path in std::mem::take(&mut self.options.macro_files) {
            self.enter_from_command_line(path);
            if self.includes.level() > 0 {
                self.includes.outermost = 1;
                while self.expanded().kind != TokenKind::End {}
                self.includes.outermost = 0;
                self.close_file();
            }
        }
    }

    /// The working directory comes first, and the main file's does not count.
    fn enter_from_command_line(&mut self, path: PathBuf) {
        let found = match self.includes.try_path(path.clone(), false, 0, &self.options) {
            Ok(None) => self.includes.search(&path, 0, &self.options),
            found => found,
        };
        self.enter_header(found, path, self.lexer.position(), false);
    }

    /// Obeys `#include`, `#include_next` or `#import`.
    pub(super) fn include(&mut self, directive: Token, form: IncludeForm) {
        let Some(name) = self.header_name() else { return };
        self.expect_line_end();
        self.end_directive();
        let found = self.includes.find(&name, form == IncludeForm::Next, &self.options);
        self.enter_header(found, name.path, directive.position, form == IncludeForm::Once);
    }

    fn enter_header(&mut self, found: Result<Option<Found>, String>, name: PathBuf, from: Position, once: bool) {
        match found {
            Err(message) => self.fatal(from, message),
            Ok(None) if self.options.allow_missing_headers => self.includes.add_dependency(name, false),
            Ok(None) => self.fatal(from, format!("cannot find the header '{}'", name.display())),
            Ok(Some(found)) => {
                if found.on_disk {
                    self.includes.add_dependency(found.path.clone(), found.system);
                }
                let file = &mut self.includes.files[found.file];
                let is_spent = file.once || file.guard.is_some_and(|guard| self.macros.is_defined(guard));
                file.once |= once;
                if !is_spent {
                    if self.options.trace_includes {
                        let dots = ".".repeat(self.includes.level() + 1);
                        self.session.include_trace += &format!("{dots} {}\n", found.path.display());
                    }
                    self.enter(found, from);
                }
            }
        }
    }

    /// Whether `#include`, or `#include_next`, would find the header.
    pub(super) fn has_header(&mut self, name: &HeaderName, next: bool) -> bool {
        !matches!(self.includes.find(name, next, &self.options), Ok(None))
    }

    /// Reads `"name"` or `<name>`, as written or as the expansion of macros.
    pub(super) fn header_name(&mut self) -> Option<HeaderName> {
        let named = |bytes: &[u8], angled| Some(HeaderName { path: bytes.to_path_lossy().into(), angled });
        if self.pending.is_empty()
            && let Some(written) = self.lexer.header_name()
        {
            return named(&written[1..written.len() - 1], written[0] == b'<');
        }
        let first = self.expanded();
        if first.kind == TokenKind::String {
            return named(between_quotes(self.session.symbols.bytes(first.symbol)), false);
        }
        if first.kind != TokenKind::Less {
            self.expected("\"FILE\" or <FILE>", first);
            return None;
        }
        let (mut tokens, mut text) = (Vec::new(), Vec::new());
        loop {
            match self.expanded() {
                token if token.kind == TokenKind::Greater => break,
                token if is_end(token) => {
                    self.expected("'>'", token);
                    return None;
                }
                token => tokens.push(token),
            }
        }
        spell(&tokens, &self.session.symbols, &mut text);
        named(&text, true)
    }
}

/// What all paths to one file have in common.
#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(unix)]
fn identity(_: &Path, metadata: &std::fs::Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(not(unix))]
fn identity(path: &Path, _: &std::fs::Metadata) -> Identity {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
