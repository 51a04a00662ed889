//! Reads gcc's command line, which no general parser can: order matters, and values join their flags in many ways.

use bstr::ByteSlice;
use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Parser;
use luffer::c::MacroOption;
use luffer::c::flags::Verdict;

use super::dependencies::{self, Dependencies};
use super::{aliases, dialect, flags, sanitize};
use crate::failure::{Result, failure};
use crate::pipeline::{PassFlags, Settings};

/// Where to stop. If several are asked for, the earliest wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Preprocess,
    Tokens,
    Tree,
    Check,
    Assembly,
    Object,
    #[default]
    Program,
}

/// What an input file holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    /// C that is never linked. Precompiling it only checks it, since its users read the text again.
    Header,
    Preprocessed,
    Ir,
    Assembly,
    AssemblyWithMacros,
    /// An object, a library or a script for the linker.
    Linkable,
}

impl Language {
    fn named(name: &str) -> Result<Option<Self>> {
        Ok(Some(match name {
            "none" => return Ok(None),
            "c" => Self::C,
            "c-header" => Self::Header,
            "cpp-output" => Self::Preprocessed,
            "ir" => Self::Ir,
            "assembler" => Self::Assembly,
            "assembler-with-cpp" => Self::AssemblyWithMacros,
            _ => return Err(failure!("the language of '-x {name}' is not supported")),
        }))
    }

    fn of_file(path: &Path) -> Result<Self> {
        Ok(match path.extension().and_then(OsStr::to_str).unwrap_or("") {
            _ if path == crate::output::standard_stream() => Self::C,
            "c" => Self::C,
            "h" => Self::Header,
            "i" => Self::Preprocessed,
            "lir" | "lirb" | "ll" | "bc" => Self::Ir,
            "s" => Self::Assembly,
            "S" | "sx" => Self::AssemblyWithMacros,
            "cc" | "cpp" | "cxx" | "c++" | "C" | "ii" | "hpp" | "m" | "mm" => {
                return Err(failure!("'{}' is not C, and no other language is supported", path.display()));
            }
            _ => Self::Linkable,
        })
    }
}

/// Files and linker flags, whose order matters.
pub enum Item {
    File(PathBuf, Language),
    Linker(OsString),
}

/// A request for a fact, which is answered instead of compiling.
#[derive(Clone, Copy)]
pub enum Question {
    Help,
    Version,
    VersionNumber,
    Machine,
    /// One for the system's compiler.
    System,
}

/// Where `-save-temps` puts its files.
#[derive(Clone, Copy, PartialEq)]
pub enum Saved {
    InWorkingDirectory,
    BesideOutput,
}

/// Everything that a command line asks for.
#[derive(Default)]
pub struct Invocation {
    pub stage: Stage,
    pub items: Vec<Item>,
    pub output: Option<PathBuf>,
    pub settings: Settings,
    pub dependencies: Dependencies,
    pub question: Option<Question>,
    /// The flags that the system's compiler needs in order to assemble.
    pub assembler_flags: Vec<OsString>,
    /// `-emit-ir` or `-emit-llvm`, and whether it is the second.
    pub emit_ir: bool,
    pub emit_llvm: bool,
    /// `-flto`.
    pub link_time_optimization: bool,
    pub profiling: super::profile::Profiling,
    /// There was an `-O` option.
    pub level_given: bool,
    /// `-P`.
    pub no_line_markers: bool,
    /// `-dM`.
    pub print_macros: bool,
    pub save_temporaries: Option<Saved>,
    /// `-v`.
    pub verbose: bool,
    /// `-###`.
    pub dry_run: bool,
}

impl Invocation {
    /// Reads the words that follow `luffer cc`.
    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let mut reader = Reader { words: words.into(), ..Reader::default() };
        reader.invocation.settings = Settings::from_environment()?;
        // The target says what the `-m` flags mean, wherever it stands.
        let mut ahead = Reader { words: reader.words.clone(), ..Reader::default() };
        while let Some(word) = ahead.words.pop_front().filter(|word| word != "--") {
            ahead.taken = vec![word];
            ahead.target()?.map_or(Ok(()), |triple| reader.invocation.settings.set_target(&triple))?;
        }
        while let Some(word) = reader.words.pop_front() {
            reader.read(word)?;
        }
        reader.finish()
    }

    /// The input files, in order.
    pub fn files(&self) -> impl Iterator<Item = (&Path, Language)> {
        self.items.iter().filter_map(|item| match item {
            Item::File(path, language) => Some((path.as_path(), *language)),
            Item::Linker(_) => None,
        })
    }

    /// Whether a flag for the link step satisfies `test`.
    pub fn has_linker_flag(&self, test: impl Fn(&str) -> bool) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Linker(flag) if test(&flag.to_string_lossy())))
    }
}

#[derive(Default)]
struct Reader {
    invocation: Invocation,
    words: VecDeque<OsString>,
    /// The word being read, and the next one if that was its value.
    taken: Vec<OsString>,
    /// What `-x` last said.
    language: Option<Language>,
    /// What `-iprefix` last said.
    include_prefix: Option<OsString>,
    /// Flags in the style of the other commands, such as `--print-after=NAME`.
    pass_flags: Vec<OsString>,
    /// The flags that are not obeyed, and that no later one has overruled.
    refused: Vec<String>,
    /// An option for the assembler that C cannot do without.
    needs_assembler: Option<String>,
    /// The last of `-fPIC`, `-fPIE` and their kin.
    position_independence: Option<String>,
    threads: bool,
    /// Whether a flag has asked for no debugging information.
    declines_debugging: bool,
}

impl Reader {
    fn read(&mut self, word: OsString) -> Result<()> {
        let word = aliases::usual_form(word, &mut self.words)?;
        let flag = word.to_string_lossy().into_owned();
        if !flag.starts_with('-') || flag == "-" {
            let language = self.language.map_or_else(|| Language::of_file(word.as_ref()), Ok)?;
            self.invocation.items.push(Item::File(word.into(), language));
            return Ok(());
        }
        self.declines_debugging |= flags::is_in("-g0 -ggdb0", &flag);
        if self.invocation.profiling.obey(&word) || self.invocation.settings.c.sanitizers.obey(&flag) {
            return Ok(());
        }
        self.taken = vec![word];
        self.invocation.level_given |= flag.starts_with("-O");
        let verdict = self.invocation.settings.c.obey(&flag);
        if verdict == Verdict::Accepted
            || self.driver_flag(&flag)?
            || dialect::obey(&flag, &mut self.invocation.settings)?
            || flags::is_harmless(&flag)
        {
            self.refused.retain(|earlier| !flags::overrules(&flag, earlier));
            return Ok(());
        }
        if self.preprocessor_flag(&flag)? || self.dependency_flag(&flag)? {
            self.taken.clear();
        } else if self.assembler_flag(&flag)? {
            self.invocation.assembler_flags.append(&mut self.taken);
        } else if self.linker_flag(&flag)? {
            self.invocation.items.extend(self.taken.drain(..).map(Item::Linker));
        } else if let Some(warning) = flag.strip_prefix("-W") {
            self.invocation.settings.c.warnings.push(if warning.is_empty() { "extra" } else { warning }.into());
        } else if flags::is_in("-fPIC -fpic -fPIE -fpie -fno-PIC -fno-pic -fno-PIE -fno-pie", &flag) {
            self.position_independence = Some(flag);
        } else if flags::is_in("-f* -m*", &flag) {
            self.refused.push(flag);
        } else if !self.pass_flag(&flag)? {
            return Err(failure!("the option '{flag}' is not supported"));
        }
        Ok(())
    }

    /// If the word being read starts with `name`, its value: the rest of the word, or else the next one.
    fn value(&mut self, name: &str) -> Result<Option<OsString>> {
        let Some(rest) = self.taken[0].as_encoded_bytes().strip_prefix(name.as_bytes()) else { return Ok(None) };
        match rest {
            [] => {
                let next = self.words.pop_front().ok_or_else(|| failure!("'{name}' needs a value"))?;
                self.taken.push(next.clone());
                Ok(Some(next))
            }
            [b'=', value @ ..] if name.starts_with("--") => Ok(Some(value.to_os_str_lossy().into())),
            _ if name.starts_with("--") => Ok(None),
            _ => Ok(Some(rest.to_os_str_lossy().into())),
        }
    }

    fn text_value(&mut self, name: &str) -> Result<Option<String>> {
        let as_text = |value: OsString| value.into_string().map_err(|_| failure!("the value of '{name}' is not UTF-8"));
        self.value(name)?.map(as_text).transpose()
    }

    fn target(&mut self) -> Result<Option<String>> {
        Ok(self.text_value("--target")?.or(self.text_value("-target")?))
    }

    fn stop_at(&mut self, stage: Stage) {
        self.invocation.stage = self.invocation.stage.min(stage);
    }

    /// Flags that choose what is done, and where it goes.
    fn driver_flag(&mut self, flag: &str) -> Result<bool> {
        let invocation = &mut self.invocation;
        match flag {
            "-E" => self.stop_at(Stage::Preprocess),
            "-dump-tokens" => self.stop_at(Stage::Tokens),
            "-dump-ast" => self.stop_at(Stage::Tree),
            "-fsyntax-only" => self.stop_at(Stage::Check),
            "-S" => self.stop_at(Stage::Assembly),
            "-c" => self.stop_at(Stage::Object),
            "-emit-ir" | "-emit-llvm" => (invocation.emit_ir, invocation.emit_llvm) = (true, flag == "-emit-llvm"),
            "-P" => invocation.no_line_markers = true,
            "-C" => invocation.settings.c.keep_comments = true,
            "-H" => invocation.settings.c.trace_includes = true,
            "-dD" => invocation.settings.c.keep_definitions = true,
            "-nostdlibinc" => {
                invocation.settings.c.no_standard_includes = true;
                invocation.settings.c.built_in_headers.get_or_insert(true);
            }
            "-nobuiltininc" | "-ibuiltininc" => invocation.settings.c.built_in_headers = Some(flag == "-ibuiltininc"),
            "-dM" => invocation.print_macros = true,
            "-save-temps" | "--save-temps" | "-save-temps=obj" => {
                invocation.save_temporaries = Some(Saved::BesideOutput)
            }
            "-save-temps=cwd" => invocation.save_temporaries = Some(Saved::InWorkingDirectory),
            "-v" | "--verbose" => invocation.verbose = true,
            "-###" => invocation.dry_run = true,
            "--help" | "-h" => invocation.question = Some(Question::Help),
            "--version" => invocation.question = Some(Question::Version),
            "-dumpversion" | "-dumpfullversion" => invocation.question = Some(Question::VersionNumber),
            "-dumpmachine" | "-print-target-triple" | "-print-effective-triple" => {
                invocation.question = Some(Question::Machine)
            }
            "-fno-lto" => invocation.link_time_optimization = false,
            _ if flags::is_in("-flto -flto=*", flag) => invocation.link_time_optimization = true,
            _ if flags::is_in(flags::SYSTEM_QUESTIONS, flag) && !flags::is_in(PassFlags::WITH_VALUE, flag) => {
                invocation.question = Some(Question::System);
            }
            "-fdiagnostics-color" | "-fdiagnostics-color=always" | "-fcolor-diagnostics" => {
                invocation.settings.c.color = true;
            }
            "-fno-diagnostics-color" | "-fdiagnostics-color=never" | "-fno-color-diagnostics" => {
                invocation.settings.c.color = false;
            }
            "--" => {
                for path in self.words.drain(..) {
                    let language = self.language.map_or_else(|| Language::of_file(path.as_ref()), Ok)?;
                    invocation.items.push(Item::File(path.into(), language));
                }
            }
            _ => return self.driver_flag_with_value(),
        }
        Ok(true)
    }

    fn driver_flag_with_value(&mut self) -> Result<bool> {
        if let Some(path) = self.value("-o")? {
            self.invocation.output = Some(path.into());
        } else if let Some(name) = self.text_value("-x")? {
            self.language = Language::named(&name)?;
        } else if self.taken[0] == "-Xclang" {
            self.clang_flag()?;
        } else if let Some(path) = self.value("-include-pch")? {
            self.invocation.settings.c.forced_includes.insert(0, path.into());
        } else if let Some(prefix) = self.value("-iprefix")? {
            self.include_prefix = Some(prefix);
        } else if let Some(rest) = self.value("-iwithprefixbefore")? {
            self.add_prefixed_directory("-I", &rest)?;
        } else if let Some(rest) = self.value("-iwithprefix")? {
            self.add_prefixed_directory("-idirafter", &rest)?;
        } else if self.target()?.is_some() {
            // It has been obeyed already.
        } else if let Some(list) = self.value("-Wp,")? {
            let parts =
                list.as_encoded_bytes().split(|&byte| byte == b',').map(|part| part.to_os_str_lossy().into_owned());
            let mut parts: Vec<OsString> = parts.collect();
            // Passed this way, `-MD` takes the file's name.
            if parts.len() > 1 && (parts[0] == "-MD" || parts[0] == "-MMD") {
                parts.insert(1, "-MF".into());
            }
            parts.into_iter().rev().for_each(|part| self.words.push_front(part));
        } else if let Some(parameter) = self.text_value("--param")? {
            self.invocation.settings.c.obey(&format!("--param={parameter}"));
        } else {
            return Ok(self.taken[0] == "-Xpreprocessor");
        }
        Ok(true)
    }

    /// With no `-iprefix`, the prefix is the compiler's own directory, where `include` has its headers.
    fn add_prefixed_directory(&mut self, flag: &str, rest: &OsStr) -> Result<()> {
        match &self.include_prefix {
            Some(prefix) => self.words.push_front(OsString::from_iter([flag.as_ref(), prefix.as_os_str(), rest])),
            None if rest == "include" => self.invocation.settings.c.built_in_headers = Some(true),
            None => return Err(failure!("'{}' needs an '-iprefix' before it", self.taken[0].display())),
        }
        Ok(())
    }

    /// The flags for clang's own front end with which CMake makes and uses a precompiled header.
    fn clang_flag(&mut self) -> Result<()> {
        let flag = self.value("-Xclang")?.unwrap_or_default();
        match flag.to_str() {
            Some("-emit-pch" | "-fno-pch-timestamp") => {}
            Some("-fcolor-diagnostics") => self.invocation.settings.c.color = true,
            Some(name @ ("-include" | "-include-pch")) if self.words.front().is_some_and(|word| word == "-Xclang") => {
                let path = self.words.drain(..self.words.len().min(2)).nth(1).filter(|_| name == "-include");
                self.invocation.settings.c.forced_includes.extend(path.map(PathBuf::from));
            }
            _ => return Err(failure!("the option '-Xclang {}' is not supported", flag.display())),
        }
        Ok(())
    }

    fn preprocessor_flag(&mut self, flag: &str) -> Result<bool> {
        type Field = fn(&mut luffer::c::Options) -> &mut Vec<PathBuf>;
        const PATH_LISTS: [(&str, Field); 7] = [
            ("-I", |c| &mut c.include_directories),
            ("-iquote", |c| &mut c.quote_directories),
            ("-isystem", |c| &mut c.system_directories),
            ("-idirafter", |c| &mut c.late_directories),
            ("--embed-dir", |c| &mut c.embed_directories),
            ("-imacros", |c| &mut c.macro_files),
            ("-include", |c| &mut c.forced_includes),
        ];
        if flag == "-I-" {
            return Err(failure!("the option '{flag}' is not supported"));
        }
        for (name, field) in PATH_LISTS {
            if let Some(path) = self.value(name)? {
                field(&mut self.invocation.settings.c).push(path.into());
                return Ok(true);
            }
        }
        if let Some(definition) = self.text_value("-D")? {
            self.invocation.settings.c.macros.push(MacroOption::Define(definition));
        } else if let Some(name) = self.text_value("-U")? {
            self.invocation.settings.c.macros.push(MacroOption::Undefine(name));
        } else if let Some(root) = self.value("-isysroot")? {
            self.invocation.settings.c.sysroot = Some(root.into());
        } else if let Some(root) = self.value("--sysroot")? {
            self.invocation.settings.c.sysroot = Some(root.into());
            self.invocation.items.extend(self.taken.iter().cloned().map(Item::Linker));
        } else if flag == "-nostdinc" {
            self.invocation.settings.c.no_standard_includes = true;
        } else if flag == "-undef" {
            self.invocation.settings.c.only_standard_macros = true;
        } else if flag == "-pthread" {
            self.threads = true;
            self.invocation.items.push(Item::Linker(flag.into()));
        } else {
            return dialect::map_prefix(flag, &mut self.invocation.settings);
        }
        Ok(true)
    }

    fn dependency_flag(&mut self, flag: &str) -> Result<bool> {
        let wish = &mut self.invocation.dependencies;
        match flag {
            "-M" | "-MM" | "-MD" | "-MMD" => {
                (wish.wanted, wish.user_only) = (true, flag.starts_with("-MM"));
                if !flag.ends_with('D') {
                    wish.instead = true;
                    self.stop_at(Stage::Preprocess);
                }
            }
            "-MP" => wish.phony = true,
            "-MG" => self.invocation.settings.c.allow_missing_headers = true,
            _ => {
                if let Some(path) = self.value("-MF")? {
                    self.invocation.dependencies.file = Some(path.into());
                } else if let Some(target) = self.value("-MT")? {
                    self.invocation.dependencies.targets.push(target.into_encoded_bytes());
                } else if let Some(target) = self.value("-MQ")? {
                    self.invocation.dependencies.targets.push(dependencies::escaped(target));
                } else {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn assembler_flag(&mut self, flag: &str) -> Result<bool> {
        let list = match flag.strip_prefix("-Wa,") {
            Some(list) => list.to_owned(),
            None if let Some(option) = self.text_value("-Xassembler")? => option,
            None => return Ok(false),
        };
        let needed = list.split(',').find(|option| !flags::is_harmless_without_assembler(option));
        self.needs_assembler = self.needs_assembler.take().or(needed.map(String::from));
        Ok(true)
    }

    fn linker_flag(&mut self, flag: &str) -> Result<bool> {
        if flag.starts_with("-fuse-ld=") {
            let is_choice = |word: &OsString| word.as_encoded_bytes().starts_with(b"-fuse-ld=");
            self.invocation.items.retain(|earlier| !matches!(earlier, Item::Linker(word) if is_choice(word)));
        }
        if flags::is_in(flags::LINKING, flag) {
            return Ok(true);
        }
        // A longer flag that starts with `-e` names no entry point.
        let takes_it = |name: &&str| if *name == "-e" { flag == "-e" } else { flag.starts_with(*name) };
        match flags::LINKING_WITH_VALUE.into_iter().find(takes_it) {
            Some(name) => Ok(self.value(name)?.is_some()),
            None => Ok(false),
        }
    }

    fn pass_flag(&mut self, flag: &str) -> Result<bool> {
        if flags::is_in(PassFlags::WITH_VALUE, flag) {
            self.value(flag.split('=').next().unwrap_or(flag))?;
        } else if !flags::is_in(PassFlags::WITHOUT_VALUE, flag) {
            return Ok(false);
        }
        self.pass_flags.append(&mut self.taken);
        Ok(true)
    }

    /// Settles what depends on several flags.
    fn finish(mut self) -> Result<Invocation> {
        if let Some(flag) = self.refused.first() {
            return Err(failure!("the option '{flag}' is not supported"));
        }
        let invocation = &mut self.invocation;
        if invocation.files().map(|(_, language)| language == Language::Header).reduce(|all, each| all && each)
            == Some(true)
        {
            invocation.stage = invocation.stage.min(Stage::Object);
        }
        let names_llvm = invocation.output.as_deref().and_then(Path::extension).is_some_and(|it| it == "ll");
        invocation.emit_llvm |= names_llvm && invocation.stage >= Stage::Assembly;
        if invocation.emit_llvm {
            // There is only the text form.
            (invocation.emit_ir, invocation.stage) = (true, invocation.stage.min(Stage::Assembly));
        }
        if invocation.emit_ir && invocation.stage == Stage::Program {
            return Err(failure!("'-emit-ir' needs '-S' for text or '-c' for binary"));
        }
        if invocation.settings.c.allow_missing_headers && !invocation.dependencies.instead {
            return Err(failure!("'-MG' needs '-M' or '-MM'"));
        }
        let several = invocation.files().filter(|(_, language)| *language != Language::Linkable).count() > 1;
        if several && invocation.output.is_some() && !matches!(invocation.stage, Stage::Program | Stage::Check) {
            return Err(failure!("'-o' names one output, but there are several inputs"));
        }
        if !self.pass_flags.is_empty() {
            invocation.settings.passes = PassFlags::parse_from(["luffer cc".into()].into_iter().chain(self.pass_flags));
        }
        let compiles = invocation.files().any(|(_, language)| matches!(language, Language::C | Language::Preprocessed));
        if let Some(option) = self.needs_assembler.filter(|_| compiles && invocation.stage >= Stage::Object) {
            return Err(failure!("the assembler's option '{option}' is not supported for C"));
        }
        invocation.settings.code.cpu = luffer::Cpu::Chosen(invocation.settings.c.processor.features());
        if invocation.link_time_optimization && invocation.stage == Stage::Object {
            // The link may be at another level, and for other processors.
            let c = &mut invocation.settings.c;
            c.unoptimized = invocation.level_given && !c.optimize;
            c.processor.model.get_or_insert_default();
        }
        let is_shared = invocation.has_linker_flag(|flag| flag == "-shared");
        invocation.settings.settle_sanitizers(self.declines_debugging)?;
        if invocation.stage == Stage::Program
            && invocation.question.is_none()
            && !invocation.has_linker_flag(|flag| flag == "-r")
        {
            let c = &invocation.settings.c;
            invocation
                .items
                .extend(sanitize::linker_flags(&c.sanitizers, c.target, is_shared)?.into_iter().map(Item::Linker));
        }
        dialect::set_position_independence(self.position_independence.as_deref(), is_shared, &mut invocation.settings);
        let c = &mut invocation.settings.c;
        aliases::resolve_sysroot(c);
        let directories = |name| {
            std::env::var_os(name).filter(|list| !list.is_empty()).map(|list| std::env::split_paths(&list).collect())
        };
        c.include_directories.append(&mut directories("CPATH").unwrap_or_default());
        c.system_directories.append(&mut directories("C_INCLUDE_PATH").unwrap_or_default());
        if c.standard > luffer::c::Standard::C89 && c.warnings.iter().any(|warning| warning == "error=pedantic") {
            c.warnings.insert(0, "error=implicit".into());
        }
        if self.threads {
            c.macros.insert(0, MacroOption::Define("_REENTRANT".into()));
        }
        Ok(self.invocation)
    }
}
