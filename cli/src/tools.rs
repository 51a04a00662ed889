//! The commands that take modules from file to file: `compile`, `opt`, `as`, `dis`, `link` and `verify`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::failure::{Result, failure, try_all};
use crate::input::{self, SourceFlags};
use crate::output::{self, standard_stream};
use crate::pipeline::{PassFlags, Product, Settings};

/// The options of the commands that optimise.
#[derive(clap::Args)]
pub struct OptimizeFlags {
    /// How hard to optimise: 0, 1 or 2
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "level")]
    level: String,
    /// Make the code check itself, as in -fsanitize=address,undefined, -fsanitize-trap or -fsanitize-coverage=LIST
    #[arg(short = 'f', value_name = "sanitize=LIST")]
    sanitizing: Vec<String>,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    passes: PassFlags,
}

impl OptimizeFlags {
    /// The settings that these flags make.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings { passes: self.passes.clone(), ..self.source.settings()? };
        settings.set_level(&self.level)?;
        if let Some(flag) = self.sanitizing.iter().find(|flag| !settings.c.sanitizers.obey(&format!("-f{flag}"))) {
            return Err(failure!("the option '-f{flag}' is not supported"));
        }
        settings.settle_sanitizers(false)?;
        Ok(settings)
    }
}

/// IR is written as binary to a `.lirb` file, as LLVM's to a `.ll` file, and as text anywhere else.
fn form_for(path: &Path) -> Product {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("lirb") => Product::Binary,
        Some("ll") => Product::Llvm,
        _ => Product::Text,
    }
}

#[derive(clap::Args)]
pub struct Compile {
    /// The module
    file: PathBuf,
    /// Where the result goes; - is standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    /// Write assembly instead of an object
    #[arg(short = 'S')]
    assembly: bool,
    #[command(flatten)]
    flags: OptimizeFlags,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        output::check_distinct(&self.output, [self.file.as_path()])?;
        let mut settings = self.flags.settings()?;
        let mut module = input::read_module(&self.file, &settings)?;
        settings.follow(&module)?;
        let product = match form_for(&self.output) {
            Product::Llvm => Product::Llvm,
            _ if self.assembly => Product::Assembly,
            _ => Product::Object,
        };
        output::write(&self.output, &settings.produce(&mut module, product)?)
    }
}

/// IR may be rewritten in place, but C would be lost.
fn check_keeps_c<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    output::check_distinct(output, inputs.into_iter().map(PathBuf::as_path).filter(|path| input::is_foreign(path)))
}

#[derive(clap::Args)]
pub struct Optimize {
    /// The module
    #[arg(required_unless_present = "list_passes")]
    file: Option<PathBuf>,
    /// Where the result goes, as binary if the name ends in .lirb
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// List the passes, and do nothing else
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    flags: OptimizeFlags,
}

impl Optimize {
    pub fn run(self) -> Result<()> {
        let Some(file) = self.file.filter(|_| !self.list_passes) else {
            let mut text = String::new();
            let loaded = self.flags.passes.loaded()?.into_iter().map(|(_, pass)| pass);
            for pass in luffer::passes::built_in_passes().into_iter().chain(loaded) {
                _ = writeln!(text, "{:<20}{}", pass.name, pass.summary);
            }
            return output::write(standard_stream(), text.as_bytes());
        };
        check_keeps_c(&self.output, [&file])?;
        let mut settings = self.flags.settings()?;
        let mut module = input::read_module(&file, &settings)?;
        settings.follow(&module)?;
        output::write(&self.output, &settings.produce(&mut module, form_for(&self.output))?)
    }
}

#[derive(clap::Args)]
pub struct Assemble {
    /// The module
    file: PathBuf,
    /// Where the binary goes; - is standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    source: SourceFlags,
}

impl Assemble {
    pub fn run(self) -> Result<()> {
        output::check_distinct(&self.output, [self.file.as_path()])?;
        output::write(&self.output, &luffer::ir::to_binary(&input::read_module(&self.file, &self.source.settings()?)?))
    }
}

#[derive(clap::Args)]
pub struct Disassemble {
    /// The module
    file: PathBuf,
    /// Where the text goes
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    source: SourceFlags,
}

impl Disassemble {
    pub fn run(self) -> Result<()> {
        output::check_distinct(&self.output, [self.file.as_path()])?;
        output::write(&self.output, input::read_module(&self.file, &self.source.settings()?)?.to_string().as_bytes())
    }
}

#[derive(clap::Args)]
pub struct Link {
    /// The modules
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where the result goes, as binary if the name ends in .lirb; - is standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    source: SourceFlags,
}

impl Link {
    pub fn run(self) -> Result<()> {
        check_keeps_c(&self.output, &self.files)?;
        let mut settings = self.source.settings()?;
        let module = input::read_program(&self.files, &settings)?;
        let bytes = match form_for(&self.output) {
            Product::Binary => luffer::ir::to_binary(&module),
            Product::Llvm => {
                settings.follow(&module)?;
                luffer::Compiler::new(settings.code_options()?)?.write_llvm(&module)?.into()
            }
            _ => module.to_string().into(),
        };
        output::write(&self.output, &bytes)
    }
}

#[derive(clap::Args)]
pub struct Verify {
    /// The modules
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceFlags,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let settings = self.source.settings()?;
        try_all(&self.files, |file| {
            let (module, named) = (input::read_module(file, &settings)?, &settings.c.target.info);
            if settings.has_target && module.target().is_some_and(|own| own.name != named.name) {
                module.check_target(named)?;
            }
            Ok(luffer::ir::verify(&module)?)
        })
    }
}
