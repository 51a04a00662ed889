//! What every comparison does: contenders build each program, the builds run in turn, and the times make a table.

use crate::clock::run;
use crate::programs::Program;
use crate::report::{Report, time};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A build that takes longer is not repeated: it is steady enough, and nobody wants to wait.
const LONGEST_REPEATED: f64 = 5.0;

/// What a contender made of one source.
pub struct Compiled {
    /// Objects and assembly files.
    pub files: Vec<PathBuf>,
    pub seconds: f64,
}

#[derive(Clone, Copy)]
pub struct Times {
    pub compile: f64,
    pub run: f64,
}

/// The times of some contenders on some programs. The first contender is the one that the table compares with.
pub struct Race {
    pub title: &'static str,
    pub contenders: Vec<String>,
    /// The command that links for each, at first `cc`.
    pub linkers: Vec<PathBuf>,
    /// For each program, its name and the times of each contender that can build it.
    pub programs: Vec<(String, Vec<Option<Times>>)>,
}

pub fn link(linker: &Path, files: &[PathBuf], executable: &Path) -> Result<()> {
    // With a flag first, `luffer` is `luffer cc`.
    run(Command::new(linker).arg("-o").arg(executable).args(files).args(["-lm", "-lpthread"])).map(drop)
}

impl Race {
    pub fn new(title: &'static str, contenders: impl IntoIterator<Item = String>) -> Self {
        let contenders: Vec<String> = contenders.into_iter().collect();
        Self { title, linkers: vec!["cc".into(); contenders.len()], contenders, programs: Vec::new() }
    }

    /// Measures a program. `compile` takes the numbers of a contender and a source, and a path to name its files by.
    ///
    /// The best round counts. Contenders take turns in each, so that a noisy minute costs them all alike.
    pub fn add(
        &mut self,
        program: &Program,
        rounds: usize,
        mut compile: impl FnMut(usize, usize, &Path) -> Result<Compiled>,
    ) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let executable = |contender: usize| scratch.path().join(contender.to_string());
        let refuses = |name: &str| program.refused_by.iter().any(|refuser| name.starts_with(refuser));
        let entrants: Vec<_> = self.contenders.iter().enumerate().filter(|(_, name)| !refuses(name)).collect();
        let mut best = vec![vec![f64::INFINITY; program.sources.len()]; self.contenders.len()];
        let mut runs = vec![None::<f64>; self.contenders.len()];
        for round in 1..=rounds {
            for &(contender, name) in &entrants {
                if round > 1 && best[contender].iter().sum::<f64>() > LONGEST_REPEATED {
                    continue;
                }
                eprintln!("{}, {}: compiling with {name}, round {round} of {rounds}", self.title, program.name);
                let mut files = Vec::new();
                for (source, best) in best[contender].iter_mut().enumerate() {
                    let compiled = compile(contender, source, &scratch.path().join(format!("{contender}-{source}")))?;
                    *best = best.min(compiled.seconds);
                    files.extend(compiled.files);
                }
                if round == 1 {
                    link(&self.linkers[contender], &files, &executable(contender))?;
                }
            }
        }
        for round in 1..=rounds {
            eprintln!("{}, {}: running, round {round} of {rounds}", self.title, program.name);
            for &(contender, name) in &entrants {
                let seconds = program.run(&executable(contender)).with_context(|| format!("the build by {name}"))?;
                runs[contender] = Some(runs[contender].map_or(seconds, |best| best.min(seconds)));
            }
        }
        let times = best.iter().zip(runs).map(|(best, run)| Some(Times { compile: best.iter().sum(), run: run? }));
        self.programs.push((program.name.clone(), times.collect()));
        Ok(())
    }

    /// One contender's times over another's, for each program that both can build.
    pub fn ratios(&self, over: usize, under: usize) -> impl Iterator<Item = (&str, Times)> {
        self.programs.iter().filter_map(move |(name, times)| {
            let (over, under) = (times[over]?, times[under]?);
            Some((name.as_str(), Times { compile: over.compile / under.compile, run: over.run / under.run }))
        })
    }

    /// The geometric mean of those ratios.
    pub fn mean(&self, over: usize, under: usize) -> Option<Times> {
        let count = self.ratios(over, under).count() as f64;
        let mean =
            |of: fn(Times) -> f64| self.ratios(over, under).map(|(_, ratio)| of(ratio).powf(1.0 / count)).product();
        (count > 0.0).then(|| Times { compile: mean(|times| times.compile), run: mean(|times| times.run) })
    }

    pub fn write(&self, explanation: &str, report: &mut Report) {
        let programs = self.programs.iter().map(|(name, _)| format!("{name}: compile, run"));
        let heads = ["".into()].into_iter().chain(programs).chain(["compile speed".into(), "run time".into()]);
        let row = |(contender, name): (usize, &String)| {
            let spell = |times: Times| format!("{}, {}", time(times.compile), time(times.run));
            let times = self.programs.iter().map(|(_, times)| times[contender].map_or("refused".into(), spell));
            let spell = |mean: Times| [1.0 / mean.compile, mean.run].map(|ratio| format!("{ratio:.2}x"));
            [name.clone()]
                .into_iter()
                .chain(times)
                .chain(self.mean(contender, 0).map(spell).unwrap_or_default())
                .collect()
        };
        report.paragraph(&format!("## {}\n\n{explanation}", self.title));
        report.table(&heads.collect::<Vec<_>>(), &self.contenders.iter().enumerate().map(row).collect::<Vec<_>>());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_leave_out_what_a_contender_refuses() {
        let times = |compile, run| Some(Times { compile, run });
        let mut race = Race::new("Title", ["first", "second", "third"].map(String::from));
        race.programs.push(("a".into(), vec![times(8.0, 1.0), times(4.0, 2.0), times(0.5, 3.0)]));
        race.programs.push(("b".into(), vec![times(0.016, 1.0), times(0.002, 0.5), None]));
        let mut report = Report::default();
        race.write("Words.", &mut report);
        let text = report.finish();
        assert!(text.contains("| second | 4.00 s, 2.00 s | 2.00 ms, 500 ms | 4.00x | 1.00x |\n"), "{text}");
        assert!(text.contains("| third | 500 ms, 3.00 s | refused | 16.00x | 3.00x |\n"), "{text}");
    }

    #[test]
    fn a_wrong_result_is_an_error() {
        let program = Program { sources: vec![PathBuf::new()], prints: "42\n".into(), ..Program::default() };
        let mut race = Race::new("Title", ["right", "wrong"].map(String::from));
        let outcome = race.add(&program, 1, |contender, _, stem| {
            let file = stem.with_extension("c");
            let number = 42 + contender;
            std::fs::write(&file, format!("int puts(const char *); int main() {{ puts(\"{number}\"); }}"))?;
            Ok(Compiled { files: vec![file], seconds: 1.0 })
        });
        assert_eq!(format!("{:#}", outcome.unwrap_err()), "the build by wrong:  should print\n42\nbut prints\n43\n");
    }
}
