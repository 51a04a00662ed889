//! `luffer cargo`: runs cargo with Luffer as the code generator. `docs/rust.md` is its manual.
//!
//! This program takes three parts. It starts cargo, which calls it by the name [`WRAPPER`] in the place of rustc, which
//! calls it by the name [`LINKER`].

mod backend;
pub mod linker;
mod request;
pub mod wrapper;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use bstr::ByteSlice;

use crate::failure::{Failure, Result, failure};
use crate::temporary::Temporary;

/// The name by which this program wraps rustc.
pub const WRAPPER: &str = "luffer-rustc";
/// The name by which it is rustc's linker.
pub const LINKER: &str = "luffer-linker";
/// Tells builds of Luffer apart, so that cargo compiles again what another one has compiled.
const IDENTITY_VARIABLE: &str = "LUFFER_IDENTITY";
/// The folder that holds the two names.
const TOOLS_VARIABLE: &str = "LUFFER_TOOLS";

/// Runs cargo with these arguments, and gives how it ended.
pub fn main(mut arguments: Vec<OsString>) -> Result<ExitStatus> {
    let mut cargo = Command::new("cargo");
    let target = target_folder(&mut arguments)?.map(|folder| folder.join("luffer"));
    // `cargo install` needs no project.
    let mut scratch = None;
    let tools = match &target {
        Some(target) => target.join(".tools"),
        None => scratch.insert(Temporary::directory()?).path().into(),
    };
    let program = env::current_exe()?;
    name_tools(&program, &tools).map_err(|error| failure!("cannot write in '{}': {error}", tools.display()))?;
    let file = program.metadata()?;
    let age = file.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    cargo.envs(target.map(|target| ("CARGO_TARGET_DIR", target)));
    cargo.env(IDENTITY_VARIABLE, format!("{}-{}", file.len(), age.as_nanos()));
    cargo.env("RUSTC_WRAPPER", tools.join(WRAPPER)).env(TOOLS_VARIABLE, tools);
    // rustdoc would ask our libraries for the bitcode that they no longer have.
    let custom = find_option(&arguments, "--profile").map(|(name, _)| name.to_string_lossy().replace('-', "_"));
    for profile in ["dev", "release", "test", "bench"].into_iter().chain(custom.as_deref()) {
        cargo.env(format!("CARGO_PROFILE_{}_LTO", profile.to_uppercase()), "off");
    }
    run(cargo.args(arguments))
}

fn run(command: &mut Command) -> Result<ExitStatus> {
    command.status().map_err(|error| cannot_run(command, &error))
}

fn cannot_run(command: &Command, error: &std::io::Error) -> Failure {
    failure!("cannot run '{}': {error}", command.get_program().display())
}

/// The value of one of cargo's options, and the positions of its words.
fn find_option(arguments: &[OsString], name: &str) -> Option<(OsString, std::ops::Range<usize>)> {
    arguments.iter().take_while(|word| *word != "--").enumerate().find_map(|(at, word)| {
        match word.as_encoded_bytes().strip_prefix(name.as_bytes())? {
            [] => Some((arguments.get(at + 1)?.clone(), at..at + 2)),
            [b'=', value @ ..] => Some((value.to_os_str_lossy().into_owned(), at..at + 1)),
            _ => None,
        }
    })
}

/// The folder that is named for cargo's products, or else the workspace's. A flag that names it is taken out.
fn target_folder(arguments: &mut Vec<OsString>) -> Result<Option<PathBuf>> {
    let flagged = find_option(arguments, "--target-dir").map(|(folder, words)| {
        arguments.drain(words);
        folder
    });
    let named = flagged.or_else(|| env::var_os("CARGO_TARGET_DIR")).or_else(|| env::var_os("CARGO_BUILD_TARGET_DIR"));
    if let Some(folder) = named {
        return Ok(Some(std::path::absolute(folder)?));
    }
    let mut locate = Command::new("cargo");
    locate.args(arguments.first().filter(|first| first.as_encoded_bytes().starts_with(b"+")));
    locate.args(["locate-project", "--workspace", "--message-format=plain"]).stderr(Stdio::null());
    locate.args(find_option(arguments, "--manifest-path").into_iter().flat_map(|(_, words)| &arguments[words]));
    let output = locate.output().map_err(|error| cannot_run(&locate, &error))?;
    Ok(output.status.success().then(|| output.stdout.trim_ascii_end().to_path_lossy().with_file_name("target")))
}

/// Gives `program` both its other names. Another build may be using them, so each is replaced in one step.
fn name_tools(program: &Path, folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for link in [WRAPPER, LINKER].map(|name| folder.join(name)) {
        if !link.read_link().is_ok_and(|known| known == program) {
            let aside = Temporary::directory_beside(&link)?;
            make_link(program, &aside.path().join("link"))?;
            std::fs::rename(aside.path().join("link"), link)?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn make_link(original: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

#[cfg(not(unix))]
fn make_link(_: &Path, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
