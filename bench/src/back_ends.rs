//! Back ends on the same LLVM IR. On clang's optimised IR, the gap to `llc -O2` is what Luffer's back end loses.

use crate::Result;
use crate::clock::{run, timed};
use luffer::{Compiler, Level, Options, Pipeline};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct BackEnds {
    /// The program's .ll files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// What ends the names of LLVM's commands
    #[arg(long, default_value = "-22", allow_hyphen_values = true)]
    suffix: String,
    /// Timed runs of each program; the fastest counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The program's arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy)]
enum Contender {
    Llc(&'static str),
    BackEnd(Level),
    WithPasses,
}

const CONTENDERS: [(&str, Contender); 5] = [
    ("`llc -O2`", Contender::Llc("-O2")),
    ("`llc -O0`", Contender::Llc("-O0")),
    ("Luffer `-O2`, back end alone", Contender::BackEnd(Level::O2)),
    ("Luffer `-O2`, with passes", Contender::WithPasses),
    ("Luffer `-O0`", Contender::BackEnd(Level::O0)),
];

struct Build {
    program: PathBuf,
    compile_seconds: f64,
    run_seconds: f64,
}

impl BackEnds {
    pub fn run(&self) -> Result<()> {
        let (scratch, mut builds) = (tempfile::tempdir()?, Vec::new());
        for (index, (name, contender)) in CONTENDERS.into_iter().enumerate() {
            eprintln!("compiling with {name}");
            builds.push(self.build(contender, &scratch.path().join(index.to_string()))?);
        }
        self.run_in_turn(&mut builds)?;
        println!("| back end | compile time, less parsing | run time | against `llc -O2` |\n| --- | --- | --- | --- |");
        for ((name, _), build) in CONTENDERS.iter().zip(&builds) {
            let ratio = build.run_seconds / builds[0].run_seconds;
            println!("| {name} | {:.3} s | {:.2} s | {ratio:.2}x |", build.compile_seconds, build.run_seconds);
        }
        Ok(())
    }

    fn build(&self, contender: Contender, program: &Path) -> Result<Build> {
        let objects: Vec<PathBuf> =
            (0..self.files.len()).map(|index| program.with_extension(format!("{index}.o"))).collect();
        let compile_seconds = self
            .files
            .iter()
            .zip(&objects)
            .map(|(file, object)| self.compile(contender, file, object))
            .sum::<Result<f64>>()?;
        run(Command::new("cc").args(objects).args(["-lm", "-pthread", "-o"]).arg(program))?;
        Ok(Build { program: program.into(), compile_seconds, run_seconds: f64::INFINITY })
    }

    /// The seconds from a parsed module to an object.
    fn compile(&self, contender: Contender, file: &Path, object: &Path) -> Result<f64> {
        let options = match contender {
            Contender::Llc(level) => {
                let tool = |name: &str| Command::new(format!("{name}{}", self.suffix));
                let flags = [level, "-disable-verify", "-relocation-model=pic", "-filetype=obj", "-o"];
                let whole = run(tool("llc").args(flags).arg(object).arg(file))?.1;
                // This starts LLVM and parses, and does no more.
                return Ok(whole - run(tool("opt").args(["-disable-verify", "-disable-output"]).arg(file))?.1);
            }
            Contender::BackEnd(level) => Options { pipeline: Some(Pipeline::default()), ..level.into() },
            Contender::WithPasses => Level::O2.into(),
        };
        let mut module = luffer::llvm::parse(&file.to_string_lossy(), std::fs::read(file)?)?;
        Ok(timed(|| Ok(std::fs::write(object, Compiler::new(options)?.object(&mut module)?)?))?.1)
    }

    /// One after another in each round, so that a noisy minute costs them all alike.
    fn run_in_turn(&self, builds: &mut [Build]) -> Result<()> {
        let mut expected = None;
        for round in 1..=self.rounds {
            eprintln!("round {round} of {}", self.rounds);
            for (build, (name, _)) in builds.iter_mut().zip(CONTENDERS) {
                let (printed, seconds) = run(Command::new(&build.program).args(&self.arguments))?;
                if *expected.get_or_insert_with(|| printed.clone()) != printed {
                    return Err(
                        format!("the program from {name} prints something else than that from `llc -O2`").into()
                    );
                }
                build.run_seconds = build.run_seconds.min(seconds);
            }
        }
        Ok(())
    }
}
