//! Writes output files whole or not at all.
//!
//! A file is written aside in its own directory and then put in place, so a full disk or a kill leaves
//! the old file as it was. Devices and pipes cannot be replaced, and are written directly.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result, failure};
use crate::temporary::{self, Temporary};

/// The name that stands for standard input or standard output.
pub fn standard_stream() -> &'static Path {
    Path::new("-")
}

/// Writes `bytes` to `path`, or to standard output if that is `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

/// Writes a file that may be run. As with other linkers, `-` is an ordinary name.
pub fn write_program(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(if path == standard_stream() { Path::new("./-") } else { path }, bytes, 0o777)
}

fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let written = if path == standard_stream() {
        let mut stream = io::stdout().lock();
        stream.write_all(bytes).and_then(|()| stream.flush())
    } else if let Some(target) = replaceable(path) {
        temporary::replace(&target, bytes, mode)
    } else {
        fs::OpenOptions::new().append(true).open(path).and_then(|mut file| file.write_all(bytes))
    };
    written.map_err(|error| cannot_write(path, &error))
}

/// Has `produce`, which runs another program, write the file that is to be at `path`.
pub fn write_through(path: &Path, produce: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let Some(target) = replaceable(path).filter(|_| path != standard_stream()) else { return produce(path) };
    let aside = Temporary::directory_beside(&target).map_err(|error| cannot_write(path, &error))?;
    let file = aside.path().join(target.file_name().unwrap_or("output".as_ref()));
    produce(&file)?;
    // A linker that is asked for its version succeeds, and writes nothing.
    if !file.exists() {
        return Ok(());
    }
    fs::rename(&file, &target).map_err(|error| cannot_write(path, &error))
}

/// Refuses an output that would destroy one of the inputs.
pub fn check_distinct<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    // Comparing opens both, which would wait at a pipe.
    let is_output = |input: &&Path| input.is_file() && same_file::is_same_file(input, output).unwrap_or(false);
    match output.is_file().then(|| inputs.into_iter().find(is_output)).flatten() {
        Some(input) => Err(failure!("the output would overwrite the input '{}'", input.display())),
        None => Ok(()),
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    // The reader of a pipe has seen enough.
    if error.kind() == io::ErrorKind::BrokenPipe {
        return Failure::Reported;
    }
    failure!("cannot write '{}': {}", path.display(), error.kind())
}

/// The ordinary file, present or not, that `path` leads to. `/dev/stdout` is none, wherever it leads.
fn replaceable(path: &Path) -> Option<PathBuf> {
    match fs::symlink_metadata(path) {
        Ok(link) if link.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc")) => None,
        Ok(link) if link.is_symlink() => fs::canonicalize(path).map_or(Some(path.into()), |real| replaceable(&real)),
        Ok(other) if !other.is_file() => None,
        _ => Some(path.into()),
    }
}
