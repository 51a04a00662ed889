//! What watching a program gains: a profile ahead of time, and tiers in the JIT.

use crate::Settings;
use crate::clock::run;
use crate::programs::Program;
use crate::report::{Goal, Report, time};
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;

/// How long a program is made to run in the race against tiers.
const LENGTHENED_SECONDS: f64 = 10.0;

fn own_source(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// The least that each contender takes, over rounds in which they take turns.
pub fn best<const N: usize>(settings: &Settings, mut seconds: impl FnMut(usize) -> Result<f64>) -> Result<[f64; N]> {
    let mut best = [f64::INFINITY; N];
    for _ in 0..settings.rounds {
        for (contender, best) in best.iter_mut().enumerate() {
            *best = best.min(seconds(contender)?);
        }
    }
    Ok(best)
}

/// The seconds that a command takes by the clock, if it prints what it should.
fn by_the_clock(command: &mut Command, expected: &str) -> Result<f64> {
    let finished = run(command)?;
    ensure!(finished.output == expected.as_bytes(), "{command:?} should print\n{expected}");
    Ok(finished.clock_seconds)
}

fn ratio(over: f64, under: f64) -> String {
    format!("{:.2}x", over / under)
}

pub fn ahead_of_time(settings: &Settings, programs: &[Program], luffer: &Path, report: &mut Report) -> Result<()> {
    let (mut rows, mut product) = (Vec::new(), 1.0);
    for program in programs {
        eprintln!("{}: training", program.name);
        let scratch = tempfile::tempdir()?;
        let builds = ["clang", "luffer"].map(|name| scratch.path().join(name));
        let by_luffer = |flag| {
            let mut command = program.compile_all(luffer, &["cc", "-O2", "-flto", flag]);
            run(command.arg(format!("-fprofile-dir={}", scratch.path().display())).arg("-o").arg(&builds[1]))
        };
        run(program.compile_all(settings.llvm("clang"), &["-O2"]).arg("-o").arg(&builds[0]))?;
        by_luffer("-fprofile-generate")?;
        program.run(&builds[1])?;
        by_luffer("-fprofile-use")?;
        let [theirs, ours] = best(settings, |contender| program.run(&builds[contender]))?;
        product *= ours / theirs;
        rows.push(vec![program.name.clone(), time(theirs), ratio(ours, theirs)]);
    }
    rows.push(vec!["**geometric mean**".into(), String::new(), ratio(product.powf(1.0 / programs.len() as f64), 1.0)]);
    report.paragraph("## With a profile\n\nEach program is trained on the run that is timed.");
    report.table(&["program", "`clang -O2` runs in", "`-O2 -flto -fprofile-use`"], &rows);
    Ok(())
}

pub fn in_tiers(settings: &Settings, programs: &[Program], luffer: &Path, report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for program in programs {
        eprintln!("{}: in tiers", program.name);
        let (mut program, scratch) = (program.clone(), tempfile::tempdir()?);
        program.defines.push("main=workload".into());
        program.sources.push(own_source("repeat.c"));
        let built = scratch.path().join("clang");
        run(program.compile_all(settings.llvm("clang"), &["-O2"]).arg("-o").arg(&built))?;
        let repeated = |flags: Option<&[&str]>, times: usize| {
            let mut command = flags.map_or_else(|| Command::new(&built), |flags| program.compile_all(luffer, flags));
            command.args(flags.map(|_| "--")).args(&program.arguments).arg(times.to_string());
            by_the_clock(&mut command, &program.prints.repeat(times))
        };
        let times = (LENGTHENED_SECONDS / repeated(None, 1)?).ceil() as usize;
        let [theirs, ours] =
            best(settings, |contender| repeated([None, Some(&["run", "--tiered"][..])][contender], times))?;
        // With no run of the workload, what is left is the time to compile.
        let polls: [&[&str]; 2] = [&["run"], &["run", "--time-limit=1000"]];
        let [plain, polled] =
            best(
                settings,
                |contender| Ok(repeated(Some(polls[contender]), 5)? - repeated(Some(polls[contender]), 0)?),
            )?;
        report.goal(
            format!("tiers from source, of clang's build ({})", program.name),
            ours / theirs,
            Goal::AtMost(1.0),
        );
        rows.push(vec![
            program.name.clone(),
            times.to_string(),
            time(theirs),
            ratio(ours, theirs),
            ratio(polled, plain),
        ]);
    }
    report.paragraph(
        "## In tiers\n\nTimes are by the clock. Tiers start from source, and clang's build was made beforehand.",
    );
    let heads =
        ["program", "runs in one process", "`clang -O2`", "`luffer run --tiered`", "interruptible code, against plain"];
    report.table(&heads, &rows);
    Ok(())
}

pub fn one_hot_loop(settings: &Settings, luffer: &Path, report: &mut Report) -> Result<()> {
    let command = |flag| {
        let mut command = Command::new(luffer);
        command.args(["run", flag]).arg(own_source("one_loop.c"));
        command
    };
    let expected = String::from_utf8(run(&mut command("-O0"))?.output)?;
    let [eager, tiered] =
        best(settings, |contender| by_the_clock(&mut command(["-O2", "--tiered"][contender]), &expected))?;
    report.goal(format!("one hot loop in tiers, of `-O2`'s {}", time(eager)), tiered / eager, Goal::AtMost(1.3));
    Ok(())
}
