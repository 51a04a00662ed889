//! `luffer cargo` against cargo: the time to build a Rust program for release, and the time that it then takes.

use crate::Settings;
use crate::clock::run;
use crate::profiles::best;
use crate::programs::{self, cargo};
use crate::report::{Goal, Report, time};
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;

/// Searches that exercise literals, classes, alternatives and Unicode.
const PATTERNS: [&str; 4] =
    [r"sqlite3\w+\(", r"(?i)cursor|vdbe|btree", r"\b\p{Lu}\w+\s+\*\w+", r"\w{5}\s+\w{5}\s+\w{5}"];
/// How often ripgrep reads the text for each pattern.
const READINGS: usize = 10;

/// A program's name, the arguments of `cargo install` that find it, and those of each run.
struct Project<'a> {
    binary: &'a str,
    source: &'a [&'a str],
    runs: Vec<Vec<&'a str>>,
}

pub fn measure(settings: &Settings, luffer: &Path, report: &mut Report) -> Result<()> {
    let sqlite = programs::load(&settings.manifest, &["sqlite".into()])?.remove(0);
    let text = &*sqlite.sources[0].to_string_lossy();
    let search = |pattern| [&["-j1", "--count-matches", pattern][..], &[text; READINGS]].concat();
    let projects = [
        Project { binary: "rg", source: &["ripgrep@15.2.0"], runs: PATTERNS.map(search).into() },
        Project {
            binary: "luffer",
            source: &["--path", concat!(env!("CARGO_MANIFEST_DIR"), "/../cli")],
            runs: vec![vec!["cc", "-O2", "-c", text, "-o", "-"]],
        },
    ];
    let rows = projects.iter().map(|project| race(settings, project, luffer, report)).collect::<Result<Vec<_>>>()?;
    report.paragraph(
        "## Rust\n\nEach is built once, from nothing, with `lto = false`, and then works on SQLite's source.",
    );
    report.table(&["program", "cargo builds in", "`luffer cargo`", "cargo's build runs in", "Luffer's"], &rows);
    Ok(())
}

fn race(settings: &Settings, project: &Project<'_>, luffer: &Path, report: &mut Report) -> Result<Vec<String>> {
    let (scratch, name) = (tempfile::tempdir()?, project.binary);
    let folder = |contender: usize| scratch.path().join(contender.to_string());
    let mut builds = Vec::new();
    for (contender, mut command) in [cargo(), Command::new(luffer)].into_iter().enumerate() {
        eprintln!("{name}: building with {}", command.get_program().display());
        command.args((contender == 1).then_some("cargo")).args(["install", "--locked"]).args(project.source);
        command.arg("--root").arg(folder(contender)).arg("--target-dir").arg(folder(contender).join("target"));
        builds.push(run(command.env("CARGO_PROFILE_RELEASE_LTO", "false"))?.cpu_seconds);
    }
    let mut outputs = vec![None; project.runs.len()];
    let [theirs, ours] = best(settings, |contender| {
        let mut seconds = 0.0;
        for (arguments, expected) in project.runs.iter().zip(&mut outputs) {
            let finished = run(Command::new(folder(contender).join("bin").join(name)).args(arguments))?;
            ensure!(*expected.get_or_insert(finished.output.clone()) == finished.output, "the builds of {name} differ");
            seconds += finished.cpu_seconds;
        }
        Ok(seconds)
    })?;
    let ratios = [builds[1] / builds[0], ours / theirs];
    report.goal(format!("`luffer cargo`, of cargo's time to build ({name})"), ratios[0], Goal::AtMost(0.65));
    report.goal(format!("`luffer cargo`, of the run time of cargo's build ({name})"), ratios[1], Goal::AtMost(1.15));
    let [build_ratio, run_ratio] = ratios.map(|ratio| format!("{ratio:.2}x"));
    Ok(vec![name.into(), time(builds[0]), build_ratio, time(theirs), run_ratio])
}
