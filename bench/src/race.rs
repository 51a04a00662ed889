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

/// Seconds to compile and to run, and bytes of code; or ratios of those.
#[derive(Clone, Copy)]
pub struct Costs {
    pub compile: f64,
    pub run: f64,
    pub size: f64,
}

impl Costs {
    pub fn over(self, under: Self) -> Self {
        Self { compile: self.compile / under.compile, run: self.run / under.run, size: self.size / under.size }
    }
}

/// The costs of some contenders on some programs. The first contender is the one that the table compares with.
pub struct Race {
    pub title: &'static str,
    pub contenders: Vec<String>,
    /// The command that links for each, at first `cc`.
    pub linkers: Vec<PathBuf>,
    /// What every build is linked with.
    pub libraries: Vec<PathBuf>,
    /// For each program, its name and the costs of each contender that can build it.
    pub programs: Vec<(String, Vec<Option<Costs>>)>,
}

pub fn link(linker: &Path, files: &[PathBuf], executable: &Path) -> Result<()> {
    // With a flag first, `luffer` is `luffer cc`.
    run(Command::new(linker).arg("-o").arg(executable).args(files).args(["-lm", "-lpthread"])).map(drop)
}

/// The size of the `.text` sections of those files that are objects.
fn code_bytes(files: &[PathBuf]) -> Result<u64> {
    let mut total = 0;
    for object in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "o")) {
        let listing = run(Command::new("size").arg("-A").arg(object))?.output;
        for line in String::from_utf8_lossy(&listing).lines().filter(|line| line.starts_with(".text")) {
            total += line.split_whitespace().nth(1).context("`size` lists no size")?.parse::<u64>()?;
        }
    }
    Ok(total)
}

impl Race {
    pub fn new(title: &'static str, contenders: impl IntoIterator<Item = String>) -> Self {
        let contenders: Vec<String> = contenders.into_iter().collect();
        Self {
            title,
            linkers: vec!["cc".into(); contenders.len()],
            contenders,
            libraries: Vec::new(),
            programs: Vec::new(),
        }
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
        let mut sizes = vec![0; self.contenders.len()];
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
                    sizes[contender] = code_bytes(&files)?;
                    files.extend_from_slice(&self.libraries);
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
        let costs = |contender: usize| {
            Some(Costs { compile: best[contender].iter().sum(), run: runs[contender]?, size: sizes[contender] as f64 })
        };
        self.programs.push((program.name.clone(), (0..self.contenders.len()).map(costs).collect()));
        Ok(())
    }

    /// One contender's costs over another's, for each program that both can build.
    pub fn ratios(&self, over: usize, under: usize) -> impl Iterator<Item = (&str, Costs)> {
        self.programs.iter().filter_map(move |(name, costs)| Some((name.as_str(), costs[over]?.over(costs[under]?))))
    }

    /// The geometric mean of those ratios.
    pub fn mean(&self, over: usize, under: usize) -> Option<Costs> {
        let count = self.ratios(over, under).count() as f64;
        let mean =
            |of: fn(Costs) -> f64| self.ratios(over, under).map(|(_, ratio)| of(ratio).powf(1.0 / count)).product();
        (count > 0.0).then(|| Costs {
            compile: mean(|costs| costs.compile),
            run: mean(|costs| costs.run),
            size: mean(|costs| costs.size),
        })
    }

    pub fn write(&self, explanation: &str, report: &mut Report) {
        let programs = self.programs.iter().map(|(name, _)| format!("{name}: compile, run"));
        let heads = ["".into()].into_iter().chain(programs).chain(["compile speed".into(), "run time".into()]);
        let row = |(contender, name): (usize, &String)| {
            let spell = |times: Costs| format!("{}, {}", time(times.compile), time(times.run));
            let times = self.programs.iter().map(|(_, times)| times[contender].map_or("refused".into(), spell));
            let spell = |mean: Costs| [1.0 / mean.compile, mean.run].map(|ratio| format!("{ratio:.2}x"));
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
        let times = |compile, run| Some(Costs { compile, run, size: 1.0 });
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
    fn code_is_every_text_section_and_no_data() {
        let scratch = tempfile::tempdir().unwrap();
        let files = ["a.s", "a.o"].map(|name| scratch.path().join(name));
        std::fs::write(&files[0], ".text\n.zero 5\n.section .text.cold\n.zero 7\n.data\n.zero 100\n").unwrap();
        run(Command::new("cc").arg("-c").arg(&files[0]).arg("-o").arg(&files[1])).unwrap();
        assert_eq!(code_bytes(&files).unwrap(), 12);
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
