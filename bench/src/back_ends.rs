//! Back ends on the same functions. In each race, every contender starts from one IR, and making that is not timed.

use crate::Settings;
use crate::clock::{run, timed};
use crate::cranelift::{self, Cranelift, Effort, MODEL};
use crate::programs::Program;
use crate::race::{Compiled, Race};
use crate::report::{Goal, Report};
use anyhow::Result;
use luffer::{Compiler, Cpu, Level, Module, Options, Pipeline};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The IR that a race starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Optimized,
    Promoted,
    ClangO2,
    ClangO0,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    Llc(&'static str),
    Cranelift(Effort),
    BackEnd(Level),
    WithPasses,
}

/// What a front end on `cranelift-frontend` has to do for itself.
const PROMOTION: &str = "always-inline,aggregates,slots,unused-symbols";

impl Contender {
    fn name(self) -> String {
        match self {
            Self::Llc(level) => format!("llc `{level}`"),
            Self::Cranelift(effort) => effort.name().into(),
            Self::BackEnd(Level::O0) => "Luffer `-O0`".into(),
            Self::BackEnd(level) => format!("Luffer `-{level:?}`, back end alone"),
            Self::WithPasses => "Luffer `-O2`, with passes".into(),
        }
    }
}

impl Start {
    fn contenders(self) -> &'static [Contender] {
        use Contender::*;
        match self {
            Self::Optimized => &[Cranelift(Effort::Speed), Cranelift(Effort::None), BackEnd(Level::O2)],
            Self::Promoted => &[
                Cranelift(Effort::Speed),
                Cranelift(Effort::None),
                Cranelift(Effort::SinglePass),
                WithPasses,
                BackEnd(Level::O0),
            ],
            Self::ClangO2 => {
                &[Llc("-O2"), Llc("-O0"), Cranelift(Effort::Speed), WithPasses, BackEnd(Level::O2), BackEnd(Level::O0)]
            }
            Self::ClangO0 => &[Llc("-O0"), BackEnd(Level::O0)],
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Optimized => "Back ends on Luffer's optimised IR",
            Self::Promoted => "Back ends on unoptimised IR",
            Self::ClangO2 => "Back ends on the IR of clang -O2",
            Self::ClangO0 => "Back ends on the IR of clang -O0",
        }
    }

    fn explanation(self) -> &'static str {
        match self {
            Self::Optimized => {
                "All start from the output of Luffer's `-O2` passes, and stop at machine code in memory."
            }
            Self::Promoted => {
                "All start from Luffer's C front end, with locals promoted to SSA values and `always_inline` obeyed, \
                 and stop at machine code in memory."
            }
            Self::ClangO2 => {
                "All start from clang's IR, optimised but not vectorised, less the time to parse it. llc and Luffer \
                 compile every function and write an object; Cranelift's time leaves out the object."
            }
            Self::ClangO0 => "Both start from clang's unoptimised IR, less the time to parse it, and write an object.",
        }
    }

    fn clang_flags(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Optimized | Self::Promoted => None,
            Self::ClangO2 => Some(&["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-S", "-emit-llvm"]),
            Self::ClangO0 => Some(&["-O0", "-S", "-emit-llvm"]),
        }
    }

    /// clang's IR names the baseline processor. Otherwise Cranelift is at its best with all of this one.
    fn cpu(self) -> Cpu {
        if self.clang_flags().is_some() { Cpu::Baseline } else { Cpu::Host }
    }

    fn compiler(self, level: Level, pipeline: Option<Pipeline>) -> Result<Compiler> {
        Ok(Compiler::new(Options { pipeline, cpu: self.cpu(), relocation_model: MODEL, ..level.into() })?)
    }

    fn add_goals(self, race: &Race, report: &mut Report) {
        let position = |wanted| self.contenders().iter().position(|&contender| contender == wanted);
        let ratios = |over, under| position(over).zip(position(under)).into_iter().flat_map(|(a, b)| race.ratios(a, b));
        let mut goal = |what: &str, program: &str, ratio, bound| {
            report.goal(format!("{what} ({program})"), ratio, Goal::AtLeast(bound));
        };
        let level = if self == Self::ClangO0 { "-O0" } else { "-O2" };
        for (program, ratio) in ratios(Contender::Llc("-O0"), Contender::BackEnd(Level::O0)) {
            goal(
                &format!("`-O0` back end's speed over llc `-O0`, on clang `{level}`'s IR"),
                program,
                ratio.compile,
                10.0,
            );
        }
        if self.clang_flags().is_some() {
            return;
        }
        for (program, ratio) in ratios(Contender::Cranelift(Effort::Speed), Contender::BackEnd(Level::O2)) {
            goal("`-O2` back end's speed over Cranelift `speed`", program, ratio.compile, 3.0);
        }
        for (program, ratio) in ratios(Contender::Cranelift(Effort::Speed), Contender::WithPasses) {
            goal("`-O2` with passes: compile speed over Cranelift `speed`", program, ratio.compile, 1.0);
            goal("`-O2` with passes: its code's speed over Cranelift's", program, ratio.run, 1.15);
        }
    }
}

/// One source, made ready for every contender.
pub struct Unit {
    start: Start,
    /// Unique in the program.
    tag: String,
    /// clang's text, and the whole of it as a module.
    llvm: Option<(PathBuf, Module)>,
    divided: cranelift::Divided,
    /// The object of the functions that Cranelift cannot express.
    rest: PathBuf,
}

fn write(stem: &Path, extension: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    let path = stem.with_extension(extension);
    std::fs::write(&path, contents)?;
    Ok(path)
}

impl Unit {
    pub fn new(settings: &Settings, start: Start, program: &Program, number: usize, folder: &Path) -> Result<Self> {
        let (source, tag) = (&program.sources[number], format!("unit{number}"));
        let (stem, mut llvm) = (folder.join(&tag), None);
        let mut module = match start.clang_flags() {
            Some(flags) => {
                let text = run(program.compile(settings.llvm("clang"), flags, source).args(["-o", "-"]))?.output;
                let file = write(&stem, "ll", &text)?;
                let module = luffer::llvm::parse(&file.to_string_lossy(), text)?;
                llvm.insert((file, module)).1.clone()
            }
            None => program.module(source)?,
        };
        match start {
            // Cranelift's vectors have 128 bits, so the passes must make no wider ones.
            Start::Optimized => {
                Compiler::new(Options { cpu: Cpu::Level2, relocation_model: MODEL, ..Level::O2.into() })?
                    .optimize(&mut module)?
            }
            Start::Promoted => {
                start.compiler(Level::O2, Some(Pipeline::from_names(PROMOTION, &[])?))?.optimize(&mut module)?;
            }
            Start::ClangO2 | Start::ClangO0 => {}
        }
        let mut divided = cranelift::divide(&module, &tag)?;
        let passes = (start != Start::Promoted).then(Pipeline::default);
        let rest = write(&stem, "o", start.compiler(Level::O2, passes)?.object(&mut divided.rest)?)?;
        Ok(Self { start, tag, llvm, divided, rest })
    }

    fn by_llc(&self, settings: &Settings, level: &str, stem: &Path) -> Result<Compiled> {
        let (file, object) = (self.llvm.iter().map(|(file, _)| file), stem.with_extension("o"));
        let flags = [level, "-disable-verify", "-relocation-model=pic", "-filetype=obj", "-o"];
        let seconds = run(Command::new(settings.llvm("llc")).args(flags).arg(&object).args(file))?.cpu_seconds;
        Ok(Compiled { files: vec![object], seconds })
    }

    /// The best time in which LLVM starts and parses, and does no more.
    fn parsing_seconds(&self, settings: &Settings) -> Result<f64> {
        let Some((file, _)) = &self.llvm else { return Ok(0.0) };
        let mut parse = Command::new(settings.llvm("opt"));
        parse.args(["-disable-verify", "-disable-output"]).arg(file);
        (0..settings.rounds).try_fold(f64::INFINITY, |best, _| Ok(best.min(run(&mut parse)?.cpu_seconds)))
    }

    pub fn by_cranelift(&self, cranelift: &mut Cranelift, stem: &Path) -> Result<Compiled> {
        let (output, seconds) = cranelift.compile(&self.divided.shared, &self.tag)?;
        let (code, data) = (write(stem, "o", output.code)?, write(stem, "data.o", output.data)?);
        Ok(Compiled { files: vec![code, data, write(stem, "s", output.stubs)?, self.rest.clone()], seconds })
    }

    fn by_luffer(&self, compiler: &mut Compiler, with_passes: bool, stem: &Path) -> Result<Compiled> {
        let mut module = self.llvm.as_ref().map_or(&self.divided.shared, |(_, whole)| whole).clone();
        let (code, seconds) = timed(|| {
            if with_passes {
                compiler.optimize(&mut module)?;
            }
            Ok(compiler.generate(&module)?)
        })?;
        let (object, writing) = timed(|| write(stem, "o", compiler.write_object(&module, &code)?))?;
        Ok(match self.start.clang_flags() {
            Some(_) => Compiled { files: vec![object], seconds: seconds + writing },
            None => Compiled { files: vec![object, self.rest.clone()], seconds },
        })
    }

    /// The functions that Cranelift cannot express, each with the reason.
    pub fn left_out(&self) -> &[(String, &'static str)] {
        &self.divided.left_out
    }
}

/// A contender's context, which it keeps from one source to the next.
enum Engine {
    Llc(&'static str),
    Cranelift(Box<Cranelift>),
    Luffer { compiler: Box<Compiler>, with_passes: bool },
}

impl Engine {
    fn new(start: Start, contender: Contender) -> Result<Self> {
        let luffer =
            |level, with_passes| Ok(Self::Luffer { compiler: start.compiler(level, None)?.into(), with_passes });
        match contender {
            Contender::Llc(level) => Ok(Self::Llc(level)),
            Contender::Cranelift(effort) => Ok(Self::Cranelift(Cranelift::new(effort, start.cpu())?.into())),
            Contender::BackEnd(level) => luffer(level, false),
            Contender::WithPasses => luffer(Level::O2, true),
        }
    }
}

pub fn race(settings: &Settings, start: Start, programs: &[Program], report: &mut Report) -> Result<Race> {
    let mut race = Race::new(start.title(), start.contenders().iter().map(|contender| contender.name()));
    let mut notes = Vec::new();
    for program in programs {
        eprintln!("{}, {}: making the IR", start.title(), program.name);
        let scratch = tempfile::tempdir()?;
        let units =
            (0..program.sources.len()).map(|number| Unit::new(settings, start, program, number, scratch.path()));
        let units = units.collect::<Result<Vec<_>>>()?;
        let parsing = units.iter().map(|unit| unit.parsing_seconds(settings)).collect::<Result<Vec<_>>>()?;
        let engines = start.contenders().iter().map(|&contender| Engine::new(start, contender));
        let mut engines = engines.collect::<Result<Vec<_>>>()?;
        race.add(program, settings.rounds.into(), |contender, source, stem| match &mut engines[contender] {
            Engine::Llc(level) => {
                let whole = units[source].by_llc(settings, level, stem)?;
                Ok(Compiled { seconds: (whole.seconds - parsing[source]).max(0.0), ..whole })
            }
            Engine::Cranelift(cranelift) => units[source].by_cranelift(cranelift, stem),
            Engine::Luffer { compiler, with_passes } => units[source].by_luffer(compiler, *with_passes, stem),
        })?;
        notes.push(left_out(program, &units));
    }
    race.write(start.explanation(), report);
    if start != Start::ClangO0 {
        let sides = if start == Start::ClangO2 { "Cranelift's time" } else { "all these times" };
        report.paragraph(&format!("What Cranelift cannot express is compiled by Luffer, and left out of {sides}:"));
        report.paragraph(&notes.join("\n"));
    }
    start.add_goals(&race, report);
    Ok(race)
}

fn left_out(program: &Program, units: &[Unit]) -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for (name, reason) in units.iter().flat_map(Unit::left_out) {
        by_reason.entry(reason).or_default().push(format!("`{name}`"));
    }
    let count: usize = by_reason.values().map(Vec::len).sum();
    let total = count + units.iter().map(|unit| cranelift::function_count(&unit.divided.shared)).sum::<usize>();
    let lists: String =
        by_reason.iter().map(|(reason, names)| format!("\n  - {reason}: {}", names.join(", "))).collect();
    format!("- {}: {count} of {total} functions{lists}", program.name)
}
