//! `luffer reduce`: shrinks a module while a command still succeeds on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use luffer::Module;

use crate::failure::{Result, failure};
use crate::input::{self, SourceFlags};
use crate::output::{self, standard_stream};
use crate::temporary::Temporary;

#[derive(clap::Args)]
pub struct Reduce {
    /// The module
    file: PathBuf,
    /// A shell command that succeeds on the modules to keep. The name of a .lir file is added as its last argument
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// Where the result goes, as binary if the name ends in .lirb. It holds the smallest module so far
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    source: SourceFlags,
}

impl Reduce {
    pub fn run(self) -> Result<()> {
        output::check_distinct(&self.output, [self.file.as_path()])?;
        let module = input::read_module(&self.file, &self.source.settings()?)?;
        let folder = Temporary::directory().map_err(|error| failure!("cannot make a temporary folder: {error}"))?;
        let candidate = folder.path().join("candidate.lir");
        if !passes(&self.test, &module, &candidate, Stdio::inherit())? {
            return Err(failure!("the test '{}' fails on '{}' itself", self.test, input::name(&self.file).display()));
        }
        // A reduction can take hours, so a file gets each step. A stream gets only the last.
        let is_file = self.output != standard_stream() && self.output.metadata().map_or(true, |data| data.is_file());
        let step = |module: &Module| {
            let is_kept = passes(&self.test, module, &candidate, Stdio::null())?;
            if is_kept && is_file { write(module, &self.output).map(|()| true) } else { Ok(is_kept) }
        };
        let mut outcome = Ok(false);
        let reduced = luffer::reduce(module, |module| {
            if outcome.is_ok() {
                outcome = step(module);
            }
            matches!(outcome, Ok(true))
        });
        outcome.and_then(|_| write(&reduced, &self.output))
    }
}

fn write(module: &Module, path: &Path) -> Result<()> {
    let is_binary = path.extension().is_some_and(|extension| extension == "lirb");
    output::write(path, &if is_binary { luffer::ir::to_binary(module) } else { module.to_string().into() })
}

fn passes(test: &str, module: &Module, candidate: &Path, messages: Stdio) -> Result<bool> {
    write(module, candidate)?;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{} \"$1\"", test.trim_end()), "sh"]).arg(candidate);
    let status = shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages).status();
    Ok(status.map_err(|error| failure!("cannot run the test: {error}"))?.success())
}
