//! Luffer against `clang -O2`, program by program, with a table for each language.
//!
//! C is compiled from source. Rust and C++ start from the LLVM IR that their own front ends hand to LLVM's passes.

use crate::Settings;
use crate::clock::run;
use crate::compilers::Contender;
use crate::programs::{Language, Program};
use crate::race::{Costs, Race};
use crate::report::{Report, time};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The contenders' numbers.
const CLANG_O2: usize = 0;
const LUFFER_O2: usize = 1;
const LUFFER_O0: usize = 2;
const CLANG_O0: usize = 3;

const RUST_FLAGS: &[&str] =
    &["--edition=2024", "-Copt-level=2", "-Ccodegen-units=1", "-Cno-prepopulate-passes", "--emit=llvm-ir"];
const CPP_FLAGS: &[&str] = &["-std=c++17", "-O2", "-DNDEBUG", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"];

pub fn measure(settings: &Settings, programs: &[Program], luffer: &Path, report: &mut Report) -> Result<()> {
    for language in Language::ALL {
        let programs: Vec<&Program> = programs.iter().filter(|program| program.language == language).collect();
        if !programs.is_empty() {
            write(&race(settings, language, &programs, luffer)?, language, report)?;
        }
    }
    Ok(())
}

fn race(settings: &Settings, language: Language, programs: &[&Program], luffer: &Path) -> Result<Race> {
    let by_clang = |level| Contender::new("clang", settings.llvm("clang"), &[level]);
    let subcommand = if language == Language::C { "cc" } else { "compile" };
    let by_luffer = |level| Contender::new("Luffer", luffer, &[subcommand, level]);
    let contenders = [by_clang("-O2"), by_luffer("-O2"), by_luffer("-O0"), by_clang("-O0")];
    let mut race = Race::new("Against clang -O2", contenders.iter().map(|contender| contender.name.clone()));
    if language == Language::Cpp {
        race.linkers.fill(settings.llvm("clang++").into());
    }
    let scratch = tempfile::tempdir()?;
    if language == Language::Rust {
        race.libraries.push(rust_library(scratch.path())?);
    }
    for program in programs {
        let input = |(number, source): (usize, &PathBuf)| {
            let file = scratch.path().join(format!("{number}.ll"));
            let mut front_end = match language {
                Language::C => return Ok(source.clone()),
                Language::Cpp => program.compile(settings.llvm("clang++"), CPP_FLAGS, source),
                Language::Rust => rustc(RUST_FLAGS, source),
            };
            run(front_end.arg("-o").arg(&file)).map(|_| file)
        };
        let inputs = program.sources.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
        race.add(program, settings.rounds.into(), |contender, source, stem| {
            contenders[contender].timed(program, &inputs[source], stem)
        })?;
    }
    Ok(race)
}

fn rustc(flags: &[&str], source: &Path) -> Command {
    let mut command = Command::new("rustc");
    command.args(flags).arg(source);
    command
}

/// The archive of an empty crate, which holds the standard library and the glue for its allocator.
fn rust_library(folder: &Path) -> Result<PathBuf> {
    let [source, archive] = ["empty.rs", "empty.a"].map(|name| folder.join(name));
    std::fs::write(&source, "")?;
    run(rustc(&["--crate-type=staticlib"], &source).arg("-o").arg(&archive)).map(|_| archive)
}

/// Compile speed, run time and code size.
fn spell(ratio: Costs) -> [String; 3] {
    [format!("{:.1}x", 1.0 / ratio.compile), format!("{:.2}x", ratio.run), format!("{:.2}x", ratio.size)]
}

fn cells(optimised: Costs, unoptimised: Costs) -> impl Iterator<Item = String> {
    spell(optimised).into_iter().chain(spell(unoptimised).into_iter().take(2))
}

fn write(race: &Race, language: Language, report: &mut Report) -> Result<()> {
    let refused = "a program is marked as refused by clang or by Luffer";
    let mut rows: Vec<Vec<String>> = Vec::new();
    for (name, costs) in &race.programs {
        let [clang, optimised, unoptimised] = [CLANG_O2, LUFFER_O2, LUFFER_O0].map(|contender| costs[contender]);
        let ((clang, optimised), unoptimised) = clang.zip(optimised).zip(unoptimised).context(refused)?;
        let ratios = cells(optimised.over(clang), unoptimised.over(clang));
        rows.push([name.clone(), time(clang.compile)].into_iter().chain(ratios).collect());
    }
    let mean = |contender| race.mean(contender, CLANG_O2).context(refused);
    let means = cells(mean(LUFFER_O2)?, mean(LUFFER_O0)?).map(|cell| format!("**{cell}**"));
    rows.push(["**geometric mean**".into(), String::new()].into_iter().chain(means).collect());

    report.paragraph(&format!("## {}: {}", race.title, language.name()));
    let heads = ["program", "clang compiles in", "`-O2`: compile speed", "run time", "code size"];
    report.table(&[&heads[..], &["`-O0`: compile speed", "run time"]].concat(), &rows);
    let [speed, run_time, _] = spell(mean(CLANG_O0)?);
    report.paragraph(&format!(
        "In the same run, `clang -O0` has a compile speed of {speed} and a run time of {run_time}."
    ));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_has_a_row_of_ratios_to_clang() {
        let row = |costs: [(f64, f64, f64); 4]| costs.map(|(compile, run, size)| Some(Costs { compile, run, size }));
        let mut race = Race::new("Title", ["", "", "", ""].map(String::from));
        race.programs.push(("a".into(), row([(8., 1., 100.), (1., 2., 50.), (0.5, 3., 1.), (4., 5., 1.)]).into()));
        race.programs.push(("b".into(), row([(2., 2., 100.), (1., 1., 800.), (0.5, 6., 1.), (1., 10., 1.)]).into()));
        let mut report = Report::default();
        write(&race, Language::Cpp, &mut report).unwrap();
        let text = report.finish();
        assert!(text.starts_with("## Title: C++\n"), "{text}");
        assert!(text.contains("| a | 8.00 s | 8.0x | 2.00x | 0.50x | 16.0x | 3.00x |\n"), "{text}");
        assert!(text.contains("mean** |  | **4.0x** | **1.00x** | **2.00x** | **8.0x** | **3.00x** |\n"), "{text}");
        assert!(text.contains("a compile speed of 2.0x and a run time of 5.00x"), "{text}");
    }
}
