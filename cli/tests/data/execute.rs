//! Runs a test's program in the interpreter, in the JIT and as a linked object.

use crate::{TestFile, luffer, output_of};
use libtest_mimic::Failed;
use std::env::consts::ARCH;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns whether the file is a program.
pub(crate) fn run_everywhere(file: &TestFile) -> Result<bool, Failed> {
    let (scratch, mut source) = (tempfile::tempdir()?, file.path.clone());
    if file.values_of("run").next().is_some() {
        source = scratch.path().join("with-main.lir");
        std::fs::write(&source, file.text.clone() + &main_of_assertions(file)?)?;
    } else if !file.has_main() {
        return Ok(false);
    }
    let needs_linking = file.path.with_extension("peer.c").exists() || !file.flags().is_empty();
    for (way, mode) in [("interpreter", "--interpret"), ("jit", "-O0"), ("jit", "-O1"), ("jit", "-O2")] {
        if !needs_linking && !file.values_of("skip").any(|text| text.starts_with(&format!("{way}, because "))) {
            run(file, ARCH, luffer(["run", mode]).arg(&source))?;
        }
    }
    for level in ["-O0", "-O2"] {
        let program = scratch.path().join(format!("program{level}"));
        for program in link(file, &source, &[level], "gcc", &program)? {
            run(file, ARCH, &mut Command::new(program))?;
        }
    }
    Ok(true)
}

/// Runs a C program that is compiled for AArch64.
pub(crate) fn run_under_qemu(file: &TestFile) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    for level in ["-O0", "-O2"] {
        let program = scratch.path().join(format!("program{level}"));
        for program in
            link(file, &file.path, &[level, "--target=aarch64-linux-gnu"], "aarch64-linux-gnu-gcc", &program)?
        {
            run(file, "aarch64", Command::new("qemu-aarch64").args(["-L", "/usr/aarch64-linux-gnu"]).arg(program))?;
        }
    }
    Ok(())
}

fn run(file: &TestFile, architecture: &str, command: &mut Command) -> Result<(), Failed> {
    let read = |extension: &str| std::fs::read_to_string(file.path.with_extension(extension));
    match (output_of(command)?, read(&format!("{architecture}-expected")).or_else(|_| read("expected"))) {
        (printed, Ok(expected)) if printed != expected => Err(format!("{command:?} printed\n{printed}").into()),
        _ => Ok(()),
    }
}

/// Gives the program that the system links, and the one that Luffer does unless the test has a peer or linker flags.
fn link(file: &TestFile, source: &Path, flags: &[&str], linker: &str, program: &Path) -> Result<Vec<PathBuf>, Failed> {
    let (object, peer) = (program.with_extension("o"), file.path.with_extension("peer.c"));
    let compile = if file.has_extension("c") { &["cc", "-c"][..] } else { &["compile"] };
    output_of(luffer(compile.iter().copied()).args(flags).args(file.flags()).arg(source).arg("-o").arg(&object))?;
    let mut programs = vec![program.to_owned()];
    if !peer.exists() && !file.flags().iter().any(|flag| flag.starts_with("-Wl,")) {
        let own = programs.push_mut(program.with_extension("own"));
        output_of(luffer(["cc", "-fuse-ld=luffer"]).args(flags).arg(&object).args(["-lm", "-latomic", "-o"]).arg(own))?;
    }
    let mut linker = Command::new(linker);
    linker
        .args(["-O2", "-w", "-Wl,--fatal-warnings", "-o"])
        .arg(program)
        .arg(object)
        .args(file.flags().into_iter().filter(|flag| flag.starts_with("-Wl,")))
        .args(peer.exists().then_some(peer));
    output_of(linker.args(["-lm", "-latomic", "-pthread"])).map(|_| programs)
}

/// A `main` that returns the number, from 1, of the first `run` line that does not hold.
fn main_of_assertions(file: &TestFile) -> Result<String, Failed> {
    let mut main = String::from("\nfunction @main () -> (i32) {\nstart:\n");
    for (number, assertion) in (1..).zip(file.values_of("run")) {
        let (call, results) = assertion.split_once(" == ").ok_or("a `run` line needs ` == `")?;
        let results: Vec<(String, &str, &str)> = results
            .split(", ")
            .zip(0..)
            .map(|(constant, index)| (format!("r{number}.{index}"), type_of(constant), constant))
            .collect();
        let definitions: Vec<String> = results.iter().map(|(name, ty, _)| format!("%{name}: {ty}")).collect();
        writeln!(main, "{} = call {call}", definitions.join(", "))?;
        for (name, ty, constant) in results {
            write_comparison(&mut main, &name, ty, constant)?;
            writeln!(
                main,
                "branch %{name}.same, {name}.right, {name}.wrong\n{name}.wrong:\nreturn i32 {number}\n{name}.right:"
            )?;
        }
    }
    Ok(main + "return i32 0\n}\n")
}

fn type_of(constant: &str) -> &str {
    match constant.split_once(' ') {
        _ if constant == "null" || constant.starts_with('@') => "ptr",
        Some((ty, _)) => ty,
        None => "bool",
    }
}

/// Defines `%NAME.same`. Floats and vectors compare by their bits, except `f80`, which has no integer of its width.
fn write_comparison(main: &mut String, name: &str, ty: &str, constant: &str) -> std::fmt::Result {
    let bits = match ty {
        "f80" => return writeln!(main, "%{name}.same: bool = fcmp eq %{name}, {constant}"),
        "f32" => "i32",
        "f64" => "i64",
        _ if ty.contains('x') => "i128",
        _ => return writeln!(main, "%{name}.same: bool = cmp eq %{name}, {constant}"),
    };
    writeln!(main, "%{name}.found: {bits} = bitcast %{name}\n%{name}.wanted: {bits} = bitcast {constant}")?;
    writeln!(main, "%{name}.same: bool = cmp eq %{name}.found, %{name}.wanted")
}
