//! Stands in for rustc: has it stop at unoptimised bitcode, and compiles that in the archives that it writes.

use std::env;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use super::linker::{LEVEL_VARIABLE, LINKER_VARIABLE};
use super::request::Request;
use super::{IDENTITY_VARIABLE, LINKER, TOOLS_VARIABLE, WRAPPER, backend, cannot_run, run};
use crate::failure::{Result, failure};
use crate::input;
use crate::output::{self, standard_stream};

const READABLE_LLVM: RangeInclusive<u32> = 8..=22;

/// Runs the rustc that the first argument names, and gives how it ended.
pub fn main(arguments: Vec<OsString>) -> Result<ExitStatus> {
    let (Some((program, arguments)), Some(tools), Ok(identity)) =
        (arguments.split_first(), env::var_os(TOOLS_VARIABLE), env::var(IDENTITY_VARIABLE))
    else {
        return Err(failure!("'{WRAPPER}' is for `luffer cargo` to run"));
    };
    let (request, mut rustc) = (Request::read(arguments)?, Command::new(program));
    rustc.args(arguments);
    if request.has("-vV") {
        return tell_version(&mut rustc);
    }
    if !request.wants_code() {
        return run(&mut rustc);
    }
    request.check()?;
    let level = request.option("opt-level").unwrap_or("0");
    rustc.args(["-Clto=off", "-Clinker-plugin-lto", "-Cno-prepopulate-passes"]);
    // Nothing inlines between modules later.
    rustc.args((level != "0").then_some("-Ccodegen-units=1"));
    rustc.arg(OsString::from_iter(["-Clinker=".as_ref(), Path::new(&tools).join(LINKER).as_os_str()]));
    rustc.env(LEVEL_VARIABLE, level).env(LINKER_VARIABLE, request.option("linker").unwrap_or("cc"));
    let status = run(&mut rustc)?;
    if status.success() {
        finish(&request, level, &identity)?;
    }
    Ok(status)
}

fn finish(request: &Request, level: &str, identity: &str) -> Result<()> {
    for path in request.archives() {
        backend::compiled(&path, level)?.map_or(Ok(()), |archive| output::write(&path, &archive))?;
    }
    let Some(list) = request.dependency_list() else { return Ok(()) };
    let line = format!("\n# env-dep:{IDENTITY_VARIABLE}={identity}\n");
    output::write(&list, &[input::read(&list)?, line.into()].concat())
}

/// Passes on rustc's version, which cargo asks for first, if its bitcode can be read.
fn tell_version(rustc: &mut Command) -> Result<ExitStatus> {
    let answer = rustc.stderr(Stdio::inherit()).output().map_err(|error| cannot_run(rustc, &error))?;
    let text = String::from_utf8_lossy(&answer.stdout);
    let version = text.lines().find_map(|line| line.strip_prefix("LLVM version: "));
    let major = version.and_then(|version| version.split('.').next()?.parse().ok());
    if answer.status.success() && !major.is_some_and(|major| READABLE_LLVM.contains(&major)) {
        let (found, first, last) = (version.unwrap_or("of no version"), READABLE_LLVM.start(), READABLE_LLVM.end());
        return Err(failure!("this rustc has LLVM {found}, and Luffer reads the bitcode of LLVM {first} to {last}"));
    }
    output::write(standard_stream(), &answer.stdout).map(|()| answer.status)
}
