//! `luffer cc`: a C compiler with gcc's command line.

mod aliases;
mod arguments;
mod assembly;
mod dependencies;
mod dialect;
mod flags;
mod identity;
mod link;
mod link_plan;
mod lto;
mod own_linker;
mod precompiled;
mod profile;
mod sanitize;
mod survey;
mod system;
pub mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use luffer::c::preprocessor::{Dependency, Preprocessor, search_directories};
use luffer::c::{FEATURES, Goal};

use crate::failure::{Failure, Result, failure, say, try_all};
use crate::input;
use crate::output::{self, standard_stream};
use crate::pipeline::{Product, Settings};
use arguments::{Invocation, Language, Question, Saved, Stage};
use words::shell_quoted;

const HELP: &str = include_str!("help.txt");

/// Runs `luffer cc` with the words that follow it.
pub fn main(words: Vec<OsString>) -> Result<()> {
    if system::is_reentered() {
        return system::run(Default::default(), &words);
    }
    let invocation = Invocation::parse(words::expand_configurations(words::expand_response_files(words.clone())?)?)?;
    let machine = invocation.settings.c.target.triple;
    let version = identity::banner(machine);
    if let Some(question) = invocation.question {
        let answer = match question {
            Question::Help => HELP.to_owned(),
            Question::Version => version,
            Question::VersionNumber => format!("{}\n", identity::CLANG_VERSION),
            Question::Machine => format!("{machine}\n"),
            Question::System => return system::run(invocation.settings.c.target, &without_target(words)),
        };
        return output::write(standard_stream(), answer.as_bytes());
    }
    if invocation.verbose {
        say(version + &search_list(&invocation.settings.c));
    }
    let links_libraries = invocation.stage == Stage::Program
        && invocation.has_linker_flag(|flag| flags::is_in("-l* -Wl,* -Xlinker", flag));
    if invocation.files().next().is_none() && !links_libraries {
        return if invocation.verbose { Ok(()) } else { Err(failure!("no input files")) };
    }
    if invocation.stage == Stage::Program { link::build_program(&invocation) } else { translate_each(&invocation) }
}

/// The directories of headers, in gcc's words, which build systems read.
fn search_list(options: &luffer::c::Options) -> String {
    let lines = |paths: &[PathBuf]| paths.iter().map(|path| format!(" {}\n", path.display())).collect::<String>();
    let (quoted, angled) = (lines(&options.quote_directories), lines(&search_directories(options)));
    format!(
        "#include \"...\" search starts here:\n{quoted}#include <...> search starts here:\n{angled}End of search list.\n"
    )
}

/// Takes each input to a stage short of linking.
fn translate_each(invocation: &Invocation) -> Result<()> {
    try_all(invocation.files(), |(source, language)| {
        if language == Language::Linkable {
            std::fs::metadata(source).map_err(|error| input::cannot_read(source, &error))?;
            say(format_args!("luffer: warning: '{}' is unused, since nothing is linked\n", source.display()));
            return Ok(());
        }
        let default = match (invocation.stage, invocation.emit_ir) {
            (Stage::Assembly, true) if invocation.emit_llvm => named_after(source, "ll"),
            (Stage::Assembly, true) => named_after(source, "lir"),
            (Stage::Assembly, false) => named_after(source, "s"),
            (Stage::Object, true) => named_after(source, "lirb"),
            (Stage::Object, false) if language == Language::Header => source.with_added_extension("gch"),
            (Stage::Object, false) => named_after(source, "o"),
            _ => standard_stream().into(),
        };
        let unit = Unit { invocation, source, language };
        let target = invocation.output.as_deref().unwrap_or(&default);
        output::check_distinct(target, [source])?;
        unit.translate(target)
    })
}

/// A file in the working directory with the stem of `source`.
fn named_after(source: &Path, extension: &str) -> PathBuf {
    PathBuf::from(source.file_stem().unwrap_or_default()).with_added_extension(extension)
}

/// Under `-###` or `-v`, shows a step. Returns whether it is to be taken.
fn announce(invocation: &Invocation, step: impl FnOnce() -> String) -> bool {
    if invocation.dry_run || invocation.verbose {
        say(format_args!("{}\n", step()));
    }
    !invocation.dry_run
}

/// gcc has no `--target`: each is for one.
fn without_target(words: Vec<OsString>) -> Vec<OsString> {
    let mut is_value = false;
    let stays = |word: &OsString| {
        let was_value = std::mem::replace(&mut is_value, word == "--target" || word == "-target");
        !was_value && !is_value && !word.as_encoded_bytes().starts_with(b"--target=")
    };
    words.into_iter().filter(stays).collect()
}

/// Has the system's compiler write `target`.
fn delegate(invocation: &Invocation, mut arguments: Vec<OsString>, target: &Path, in_place: bool) -> Result<()> {
    let machine = invocation.settings.c.target;
    arguments.extend(["-o".into(), target.into()]);
    let shown = || {
        let program = system::find(machine).unwrap_or_else(|_| "cc".into());
        arguments.iter().fold(shell_quoted(program), |line, word| line + " " + &shell_quoted(word))
    };
    if !announce(invocation, shown) {
        return Ok(());
    }
    if in_place {
        return system::run(machine, &arguments);
    }
    output::write_through(target, |temporary| {
        arguments.pop();
        arguments.push(temporary.into());
        system::run(machine, &arguments)
    })
}

/// One source file of an invocation.
struct Unit<'a> {
    invocation: &'a Invocation,
    source: &'a Path,
    language: Language,
}

impl Unit<'_> {
    fn is_assembly(&self) -> bool {
        matches!(self.language, Language::Assembly | Language::AssemblyWithMacros)
    }

    fn settings(&self) -> Settings {
        let mut settings = self.invocation.settings.clone();
        settings.c.preprocessed |= self.language == Language::Preprocessed;
        settings
    }

    /// Takes the file to the invocation's stage, or to an object if that is a program.
    fn translate(&self, target: &Path) -> Result<()> {
        let stage = self.invocation.stage;
        if self.is_assembly() {
            return self.assemble(target);
        }
        if self.language == Language::Ir && stage < Stage::Check {
            return Err(failure!("'{}' is IR, which has no tokens or syntax tree", self.source.display()));
        }
        if !announce(self.invocation, || self.describe(target)) {
            return Ok(());
        }
        let settings = self.settings();
        let bytes = match stage {
            Stage::Preprocess | Stage::Tokens => self.preprocess(&settings)?,
            Stage::Tree => settings.translate_c(self.source, Goal::Tree)?.tree.map(String::into_bytes),
            Stage::Check => self.module(&settings).map(|_| None)?,
            Stage::Object if self.language == Language::Header && !self.invocation.emit_ir => {
                self.module(&settings)?;
                precompiled::stand_in(self.source).map(Some)?
            }
            _ => Some(self.compile(&settings)?),
        };
        bytes.map_or(Ok(()), |bytes| output::write(target, &bytes))
    }

    fn compile(&self, settings: &Settings) -> Result<Vec<u8>> {
        let mut module = self.module(settings)?;
        if self.invocation.stage > Stage::Assembly && !self.invocation.emit_ir {
            // What the passes were asked to show is shown once.
            let unwatched = || Settings { passes: settings.passes.unwatched(), ..settings.clone() };
            self.save("s", || unwatched().produce(&mut module.clone(), Product::Assembly))?;
        }
        let bytes = match (self.invocation.stage, self.invocation.emit_ir) {
            _ if self.invocation.emit_llvm => settings.produce(&mut module, Product::Llvm),
            (Stage::Assembly, true) => settings.produce(&mut module, Product::Text),
            (Stage::Assembly, false) => settings.produce(&mut module, Product::Assembly),
            (_, true) => settings.produce(&mut module, Product::Binary),
            _ if self.invocation.link_time_optimization => lto::object_with_ir(settings, &mut module),
            _ => settings.produce(&mut module, Product::Object),
        };
        let bytes = bytes.map_err(|failure| self.placed_failure(settings).unwrap_or(failure));
        if self.invocation.items.len() == 1 {
            // The process is about to end, which frees a large module much faster.
            std::mem::forget(module);
        }
        if let (Ok(object), Stage::Program) = (&bytes, self.invocation.stage) {
            self.save("o", || Ok(object.clone()))?;
        }
        bytes
    }

    /// The back end knows where in the source a fault is only under `-g`, which changes no code. So this compiles again.
    fn placed_failure(&self, settings: &Settings) -> Option<Failure> {
        let can_learn_more = self.language != Language::Ir && !settings.c.locations && self.source.is_file();
        let mut settings =
            can_learn_more.then(|| Settings { passes: settings.passes.unwatched(), ..settings.clone() })?;
        (settings.c.locations, settings.c.no_warnings) = (true, true);
        let output =
            luffer::c::translate(&settings.c, input::name(self.source), input::read(self.source).ok()?, Goal::Module);
        settings.produce(&mut output.module?, Product::Object).err()
    }

    /// Under `-save-temps`, writes what `make` gives to a file with the source's stem.
    fn save(&self, extension: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let Some(place) = self.invocation.save_temporaries else { return Ok(()) };
        let output =
            self.invocation.output.as_deref().filter(|path| place == Saved::BesideOutput && !path.starts_with("/dev"));
        let path = output.and_then(Path::parent).unwrap_or(Path::new("")).join(named_after(self.source, extension));
        output::check_distinct(&path, self.invocation.files().map(|(input, _)| input))?;
        output::write(&path, &make()?)
    }

    /// The phases of [`Self::translate`].
    fn describe(&self, target: &Path) -> String {
        let Invocation { stage, emit_ir, ref settings, .. } = *self.invocation;
        let is_c = self.language != Language::Ir;
        let optimise = format!("optimise -{:?}", settings.code.level);
        let phases = [
            (!is_c, "read IR"),
            (is_c, "preprocess"),
            (is_c && stage >= Stage::Tree, "parse and check"),
            (is_c && stage >= Stage::Check, "lower to IR"),
            (stage >= Stage::Assembly, &optimise),
            (stage >= Stage::Assembly && !emit_ir, "generate code"),
        ];
        let phases: Vec<&str> = phases.into_iter().filter_map(|(runs, name)| runs.then_some(name)).collect();
        let result = if stage == Stage::Check { String::new() } else { format!(" -> {}", shell_quoted(target)) };
        format!("# {}: {}{result}", shell_quoted(self.source), phases.join(", "))
    }

    /// The output of `-E` or `-dump-tokens`. There is none under `-M`.
    fn preprocess(&self, settings: &Settings) -> Result<Option<Vec<u8>>> {
        let invocation = self.invocation;
        let mut preprocessor =
            Preprocessor::new(&settings.c, input::name(self.source), input::read(self.source)?, FEATURES);
        let text = if invocation.dependencies.instead {
            preprocessor.skip_to_end();
            None
        } else if invocation.stage == Stage::Tokens {
            Some(preprocessor.print_tokens())
        } else if invocation.print_macros {
            Some(preprocessor.print_macros())
        } else {
            Some(preprocessor.print(!invocation.no_line_markers))
        };
        say(preprocessor.session.render_diagnostics(settings.c.color));
        if preprocessor.session.diagnostics.has_errors() {
            return Err(Failure::Reported);
        }
        self.write_dependencies(&preprocessor.dependencies())?;
        Ok(text)
    }

    fn module(&self, settings: &Settings) -> Result<luffer::Module> {
        let mut module = self.read_module(settings)?;
        if self.invocation.stage > Stage::Check {
            self.invocation.profiling.prepare(&mut module, self.source, &settings.c)?;
        }
        Ok(module)
    }

    fn read_module(&self, settings: &Settings) -> Result<luffer::Module> {
        if self.language == Language::Ir {
            let mut module = input::read_ir(self.source, settings)?;
            settings.restrict(&mut module);
            settings.sanitize(&mut module)?;
            return Ok(module);
        }
        let text = input::read(self.source)?;
        if self.language == Language::C {
            let name = input::name(self.source);
            self.save("i", || Ok(Preprocessor::new(&settings.c, name, text.clone(), FEATURES).print(true)))?;
        }
        let output = settings.translate_c_text(self.source, text, Goal::Module)?;
        self.write_dependencies(&output.dependencies)?;
        output.module.ok_or(Failure::Reported)
    }

    /// The rule's default target and the file that it goes in, by gcc's rules.
    fn dependency_names(&self) -> (PathBuf, PathBuf) {
        let Invocation { stage, output, dependencies, .. } = self.invocation;
        let output = output.as_deref().filter(|&path| path != standard_stream());
        let object =
            output.filter(|_| *stage > Stage::Preprocess).map_or_else(|| named_after(self.source, "o"), Path::to_owned);
        let default = match output {
            _ if dependencies.instead => output.unwrap_or(standard_stream()).to_owned(),
            Some(output) => output.with_extension("d"),
            None => named_after(self.source, "d"),
        };
        (object, dependencies.file.clone().unwrap_or(default))
    }

    fn write_dependencies(&self, read: &[Dependency]) -> Result<()> {
        if !self.invocation.dependencies.wanted || self.language == Language::Preprocessed {
            return Ok(());
        }
        let (object, file) = self.dependency_names();
        output::check_distinct(&file, [self.source])?;
        output::write(&file, &self.invocation.dependencies.rule(&object, self.source, read))
    }
}
