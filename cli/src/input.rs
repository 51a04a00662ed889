//! Reads input files, and makes modules of them.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use luffer::Module;
use luffer::c::preprocessor::read_source;
use luffer::c::{Goal, MacroOption};

use crate::bitcode;
use crate::failure::{Failure, Result, failure, say, try_all};
use crate::output::standard_stream;
use crate::pipeline::Settings;

/// The options that the commands other than `cc` take for C.
#[derive(clap::Args)]
#[command(next_help_heading = "Options for C")]
pub struct SourceFlags {
    /// Search DIRECTORY for headers
    #[arg(short = 'I', value_name = "DIRECTORY")]
    include_directories: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=BODY]")]
    defined: Vec<String>,
    /// Remove a macro, after every -D
    #[arg(short = 'U', value_name = "NAME")]
    undefined: Vec<String>,
    /// Switch a warning on or off, as in -Wall, -Wno-unused or -Werror
    #[arg(short = 'W', value_name = "WARNING")]
    warnings: Vec<String>,
    /// Show no warnings
    #[arg(short = 'w', overrides_with = "no_warnings")]
    no_warnings: bool,
    /// The dialect, such as gnu17 or c23
    #[arg(long, value_name = "STANDARD")]
    std: Option<String>,
    /// The machine to compile for, such as aarch64-linux-gnu
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Keep each instruction's place in the source
    #[arg(short = 'g')]
    locations: bool,
}

impl SourceFlags {
    /// The default settings with these flags.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::from_environment()?;
        if let Some(name) = &self.std {
            settings.set_standard(name)?;
        }
        if let Some(triple) = &self.target {
            settings.set_target(triple)?;
        }
        let c = &mut settings.c;
        c.include_directories = self.include_directories.clone();
        c.macros.extend(self.defined.iter().cloned().map(MacroOption::Define));
        c.macros.extend(self.undefined.iter().cloned().map(MacroOption::Undefine));
        (c.warnings, c.no_warnings, c.locations) = (self.warnings.clone(), self.no_warnings, self.locations);
        Ok(settings)
    }
}

/// What messages call the input at `path`.
pub fn name(path: &Path) -> &Path {
    if path == standard_stream() { Path::new("<stdin>") } else { path }
}

/// The bytes of a file, or of standard input if `path` is `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = if path == standard_stream() {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        read_source(path)
    };
    read.map_err(|error| cannot_read(path, &error))
}

/// The failure to read `path`.
pub fn cannot_read(path: &Path, error: &io::Error) -> Failure {
    failure!("cannot read '{}': {error}", name(path).display())
}

/// A file's extension, in lower case.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether the file is in a language other than Luffer's IR.
pub fn is_foreign(path: &Path) -> bool {
    matches!(extension(path).as_str(), "c" | "i" | "ll" | "bc")
}

/// The module in a file of any kind: C by its extension, and otherwise IR.
pub fn read_module(path: &Path, settings: &Settings) -> Result<Module> {
    match extension(path).as_str() {
        extension @ ("c" | "i") => {
            let mut settings = settings.clone();
            settings.c.preprocessed = extension == "i";
            settings.translate_c(path, Goal::Module)?.module.ok_or(Failure::Reported)
        }
        _ => {
            let mut module = read_ir(path, settings)?;
            settings.sanitize(&mut module).map(|()| module)
        }
    }
}

/// The one module that several files make.
pub fn read_program(paths: &[PathBuf], settings: &Settings) -> Result<Module> {
    let mut modules = Vec::new();
    try_all(paths, |path| read_module(path, settings).map(|module| modules.push(module)))?;
    link(modules)
}

/// Joins modules, under the first one's name.
pub fn link(mut modules: Vec<Module>) -> Result<Module> {
    if modules.len() == 1 {
        return Ok(modules.swap_remove(0));
    }
    let name = modules.first().map(|first| first.name.clone()).unwrap_or_default();
    Ok(luffer::ir::link(&name, modules)?)
}

/// The module in a file of IR.
pub fn read_ir(path: &Path, settings: &Settings) -> Result<Module> {
    decode_ir(path, &read(path)?, settings)
}

/// The module in `bytes`, which came from `path` and are IR as text or binary, or LLVM's, bare or in an archive or object.
pub fn decode_ir(path: &Path, bytes: &[u8], settings: &Settings) -> Result<Module> {
    if bitcode::is_container(bytes) {
        return link(bitcode::read_each(name(path), bytes, |path, bytes| decode_ir(path, bytes, settings))?);
    }
    let name = name(path).to_string_lossy().into_owned();
    let is_binary = bytes.starts_with(&luffer::ir::BINARY_MAGIC[..]) || name.ends_with(".lirb");
    let decoded = if is_binary {
        luffer::ir::from_binary(&name, bytes).map_err(|error| error.to_string())
    } else if name.ends_with(".ll") || name.ends_with(".bc") || luffer::llvm::is_bitcode(bytes) {
        luffer::llvm::parse_for(&settings.c.target.info, &name, bytes).map_err(|error| error.to_string())
    } else {
        luffer::ir::parse(&name, bytes).map_err(|error| error.to_string())
    };
    // These errors name their file, and say that they are errors.
    decoded.map_err(|message| {
        say(message + "\n");
        Failure::Reported
    })
}
