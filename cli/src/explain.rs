//! `luffer explain`: one function through every stage, as a page of HTML.

use std::path::{Path, PathBuf};

use luffer::Compiler;

use crate::failure::Result;
use crate::tools::OptimizeFlags;
use crate::{input, output};

#[derive(clap::Args)]
pub struct Explain {
    /// The module
    file: PathBuf,
    /// The function to show
    #[arg(long, value_name = "NAME")]
    function: String,
    /// Where the page goes; - is standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    flags: OptimizeFlags,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        output::check_distinct(&self.output, [self.file.as_path()])?;
        let mut settings = self.flags.settings()?;
        settings.c.locations = true;
        let mut module = input::read_module(&self.file, &settings)?;
        settings.follow(&module)?;
        // The path comes from the module, which may name a device or a pipe.
        let read_source = |path: &str| {
            let bytes = Path::new(path).is_file().then(|| std::fs::read(path).ok()).flatten()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let page = Compiler::new(settings.code_options()?)?.explain(&mut module, &self.function, read_source)?;
        output::write(&self.output, page.as_bytes())
    }
}
