//! Whole compilers, as commands: from C to an object, and what the largest file costs by the clock and in memory.

use crate::Settings;
use crate::clock::{peak_mebibytes, run};
use crate::programs::{Program, cargo};
use crate::race::{Compiled, Race};
use crate::report::{Goal, Report, time};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Builds the `luffer` command of this checkout, and gives its path.
pub fn build_luffer() -> Result<PathBuf> {
    let mut build = cargo();
    build.args(["build", "--release", "--package=luffer-cli", "--message-format=json-render-diagnostics"]);
    let messages = run(build.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit()))?.output;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>().flatten();
    let mut executables = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    executables.find(|path| path.ends_with("luffer")).context("cargo built no `luffer`")
}

pub struct Contender {
    pub name: String,
    command: PathBuf,
    flags: Vec<&'static str>,
}

impl Contender {
    pub fn new(name: &str, command: impl Into<PathBuf>, flags: &[&'static str]) -> Self {
        let shown: Vec<&str> = flags.iter().copied().filter(|&flag| flag != "cc" && flag != "compile").collect();
        let name = if shown.is_empty() { name.into() } else { format!("{name} `{}`", shown.join(" ")) };
        Self { name, command: command.into(), flags: flags.into() }
    }

    fn compile(&self, program: &Program, source: &Path, object: &Path) -> Command {
        let mut command = program.compile(&self.command, &self.flags, source);
        // `luffer compile` never links, and has no `-c`.
        command.args((!self.flags.contains(&"compile")).then_some("-c")).arg("-o").arg(object);
        command
    }

    /// Compiles a source to an object that is named after `stem`.
    pub fn timed(&self, program: &Program, source: &Path, stem: &Path) -> Result<Compiled> {
        let object = stem.with_extension("o");
        let seconds = run(&mut self.compile(program, source, &object))?.cpu_seconds;
        Ok(Compiled { files: vec![object], seconds })
    }
}

pub fn race(settings: &Settings, programs: &[Program], luffer: &Path, report: &mut Report) -> Result<Race> {
    let mut contenders = Vec::new();
    contenders.extend(["-O2", "-O1", "-O0"].map(|level| Contender::new("clang", settings.llvm("clang"), &[level])));
    contenders.extend(["-O2", "-O1", "-O0"].map(|level| Contender::new("gcc", "gcc", &[level])));
    contenders.push(Contender::new("tcc", "tcc", &[]));
    contenders.extend(["-O2", "-O1", "-O0"].map(|level| Contender::new("Luffer", luffer, &["cc", level])));
    let mut race = Race::new("Whole compilers", contenders.iter().map(|contender| contender.name.clone()));
    race.linkers = contenders.iter().map(|contender| contender.command.clone()).collect();
    for program in programs {
        race.add(program, settings.rounds.into(), |contender, source, stem| {
            contenders[contender].timed(program, &program.sources[source], stem)
        })?;
    }
    race.write("Each source goes from C to an object, by a command of its own.", report);
    Ok(race)
}

/// Compiles the largest source of all on one thread and on two.
///
/// Linux counts a parent's peak memory towards its child's, so this must run while this process is still small.
pub fn largest_file(settings: &Settings, programs: &[Program], luffer: &Path, report: &mut Report) -> Result<()> {
    let sources = programs.iter().flat_map(|program| program.sources.iter().map(move |source| (program, source)));
    let largest = sources.max_by_key(|(_, source)| source.metadata().map_or(0, |metadata| metadata.len()));
    let (program, source) = largest.context("there are no programs")?;
    let file = source.file_name().unwrap_or_default().display();
    let scratch = tempfile::tempdir()?;
    let [one_object, two_object, other_object] = ["1.o", "2.o", "3.o"].map(|name| scratch.path().join(name));
    let [one, two] = ["1", "2"].map(|count| Contender::new("Luffer", luffer, &["cc", "-O2", "--threads", count]));
    let clang = Contender::new("clang", settings.llvm("clang"), &["-O2"]);

    let mut best = [(f64::INFINITY, f64::INFINITY); 2];
    eprintln!("{file}: compiling on one thread and on two");
    for _ in 0..3 * usize::from(settings.rounds) {
        for ((contender, object), best) in [(&one, &one_object), (&two, &two_object)].into_iter().zip(&mut best) {
            let finished = run(&mut contender.compile(program, source, object))?;
            *best = (best.0.min(finished.clock_seconds), best.1.min(finished.cpu_seconds));
        }
    }
    ensure!(std::fs::read(one_object)? == std::fs::read(two_object)?, "two threads write other bytes than one");

    let (mut rows, mut peaks) = (Vec::new(), Vec::new());
    for (contender, best) in [(&one, Some(best[0])), (&two, Some(best[1])), (&clang, None)] {
        eprintln!("{file}: the memory of {}", contender.name);
        let peak = peak_mebibytes(&mut contender.compile(program, source, &other_object))?;
        let [clock, cpu] = best.map(|(clock, cpu)| [clock, cpu].map(time)).unwrap_or_default();
        rows.push(vec![contender.name.clone(), clock, cpu, format!("{peak:.0} MiB")]);
        peaks.push(peak);
    }
    report.paragraph(&format!("## Threads and memory\n\nThe largest source, `{file}`."));
    report.table(&["", "by the clock", "CPU time", "peak memory"], &rows);
    report.goal(format!("two threads against one, by the clock ({file})"), best[0].0 / best[1].0, Goal::AtLeast(1.5));
    report.goal(format!("peak memory at `-O2`, of clang's ({file})"), peaks[0] / peaks[2], Goal::AtMost(1.0));
    Ok(())
}
