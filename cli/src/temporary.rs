//! Temporary files and directories that go away however the process ends, even by `SIGKILL`.
//!
//! A file that only Luffer writes has no name until it is whole. One that another program must open needs a name, so a
//! shell waits beside us on a pipe, and removes it if the pipe closes without a word. The programs that we start hold
//! the pipe open too, so a linker that outlives us cannot make the file again.

#![expect(unsafe_code, reason = "the standard library has no linkat that follows links, and no inheritable pipe")]

use std::ffi::CString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// A path that is removed when this is dropped, or when the process dies.
pub struct Temporary {
    path: PathBuf,
    _sweeper: Sweeper,
}

impl Temporary {
    /// A new, empty file in `directory`.
    pub fn file_in(directory: &Path) -> io::Result<Self> {
        Self::made_in(directory, |path| File::create_new(path).map(drop))
    }

    /// A new directory of our own, among the system's temporary files.
    pub fn directory() -> io::Result<Self> {
        Self::made_in(&std::env::temp_dir(), |path| fs::DirBuilder::new().mode(0o700).create(path))
    }

    fn made_in(directory: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<Self> {
        let (sweeper, path) = under_fresh_name(directory, |path| {
            let sweeper = Sweeper::of(path);
            make(path).map(|()| sweeper)
        })?;
        Ok(Self { path, _sweeper: sweeper })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
    }
}

/// Calls `make` with random names in `directory` until one is free.
fn under_fresh_name<T>(directory: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, PathBuf)> {
    let made = tempfile::Builder::new().prefix(".luffer-").make_in(directory, make)?;
    made.keep().map_err(|failed| failed.error)
}

/// The shell that removes a path unless this is dropped first. Where there is no shell, nothing does.
struct Sweeper(Option<Child>);

impl Sweeper {
    fn of(path: &Path) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r word || command -p rm -rf -- "$0""#]).arg(path);
        // In a group of its own, it is spared when the whole build is interrupted.
        let child =
            shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        if let Some(pipe) = child.as_ref().and_then(|child| child.stdin.as_ref()) {
            // SAFETY: the descriptor is open, and only its close-on-exec flag changes.
            unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFD, 0) };
        }
        Self(child)
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.stdin.take().map(|mut pipe| pipe.write_all(b"\n"));
            _ = child.wait();
        }
    }
}

/// Makes `bytes` the content of the ordinary file `path`, in one step.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = directory_of(path);
    if let Ok(mut file) = OpenOptions::new().write(true).custom_flags(libc::O_TMPFILE).open(directory) {
        file.write_all(bytes)?;
        if link(&file, path).is_ok() {
            return Ok(());
        }
        // A link cannot take the place of an old file.
        if let Ok(((), name)) = under_fresh_name(directory, |name| link(&file, name)) {
            return fs::rename(&name, path).inspect_err(|_| _ = fs::remove_file(&name));
        }
    }
    // Some file systems have no unnamed files, and some containers no `/proc`.
    let temporary = Temporary::file_in(directory)?;
    fs::write(temporary.path(), bytes)?;
    fs::rename(temporary.path(), path)
}

/// The directory that holds `path`.
pub fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Gives an unnamed file a name that is free.
fn link(file: &File, name: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let to = CString::new(name.as_os_str().as_bytes())?;
    // SAFETY: both strings end in a NUL, and outlive the call.
    let status =
        unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
