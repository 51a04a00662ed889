//! Puts a program in its file, whole or not at all.

use crate::LinkError;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Writes an executable file aside and then puts it in place, so a failure leaves the old one as it was.
pub fn write_program(path: &Path, bytes: &[u8]) -> Result<(), LinkError> {
    let written = match fs::canonicalize(path) {
        // A device or a pipe cannot be replaced.
        Ok(real) if !real.is_file() => fs::write(path, bytes),
        Ok(real) => replace(&real, bytes),
        Err(_) => replace(path, bytes),
    };
    written.map_err(|error| LinkError::Output(path.into(), error))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o777));
    let mut file = builder.prefix(".luffer-").tempfile_in(path.parent().unwrap_or(Path::new("")))?;
    file.write_all(bytes)?;
    // A child that another thread is starting holds the file open too, and until it lets go the program cannot run.
    // It shares this lock, so the next one waits for it.
    let is_locked = file.as_file().lock().is_ok();
    let aside = file.into_temp_path();
    if is_locked {
        File::open(&aside)?.lock_shared()?;
    }
    Ok(aside.persist(path)?)
}
