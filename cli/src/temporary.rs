//! Temporary files, which go away when the command ends, fails or is interrupted.
//!
//! On Linux, a file that only Luffer writes has no name until it is whole. One that another program must open lies in a
//! directory of its own, so a linker that outlives us cannot make it again.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{Builder, TempDir};

const PREFIX: &str = ".luffer-";

/// The directories that exist. They are kept here so that an interruption can remove them.
static DIRECTORIES: Mutex<Vec<TempDir>> = Mutex::new(Vec::new());

fn directories() -> MutexGuard<'static, Vec<TempDir>> {
    DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A new directory, which is removed when this is dropped.
pub struct Temporary(PathBuf);

impl Temporary {
    /// One among the system's temporary files.
    pub fn directory() -> io::Result<Self> {
        Self::directory_in(&std::env::temp_dir())
    }

    /// One from which a file can be moved to `path` in one step.
    pub fn directory_beside(path: &Path) -> io::Result<Self> {
        Self::directory_in(directory_of(path))
    }

    fn directory_in(parent: &Path) -> io::Result<Self> {
        let (mut builder, mut all) = (Builder::new(), directories());
        builder.prefix(PREFIX);
        #[cfg(unix)]
        {
            interruption::watch()?;
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        }
        Ok(Self(all.push_mut(builder.tempdir_in(parent)?).path().into()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        directories().retain(|directory| directory.path() != self.0);
    }
}

/// Makes `bytes` the content of the ordinary file `path`, in one step. On Unix it has `mode`, less the umask.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    // Some file systems have no unnamed files, and some containers no `/proc`.
    #[cfg(target_os = "linux")]
    if unnamed::replace(path, bytes, mode).is_ok() {
        return Ok(());
    }
    let aside = Temporary::directory_beside(path)?;
    let file = aside.path().join("output");
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    #[cfg(not(unix))]
    let _ = mode;
    io::Write::write_all(&mut options.write(true).create_new(true).open(&file)?, bytes)?;
    fs::rename(&file, path)
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "only `sigaction` tells whether a signal is ignored")]
mod interruption {
    use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
    use std::sync::atomic::{AtomicBool, Ordering};

    /// From now on, a signal that asks the process to end first removes the directories.
    pub fn watch() -> std::io::Result<()> {
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if IS_WATCHING.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let wanted = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = signal_hook::iterator::Signals::new(wanted)?;
        let wait = move || {
            for signal in &mut signals {
                // The lock is held to the end, so that no other directory is made.
                let mut directories = super::directories();
                directories.clear();
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        };
        std::thread::Builder::new().spawn(wait).map(drop)
    }

    /// As under `nohup`.
    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: zeros are a valid action, which the call only fills.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no linkat that follows links")]
mod unnamed {
    use std::ffi::CString;
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
        let directory = super::directory_of(path);
        let mut file = File::options().write(true).mode(mode).custom_flags(libc::O_TMPFILE).open(directory)?;
        file.write_all(bytes)?;
        // A link cannot take the place of an old file.
        link(&file, path).or_else(|_| {
            let named = tempfile::Builder::new().prefix(super::PREFIX).make_in(directory, |name| link(&file, name))?;
            Ok(named.persist(path)?)
        })
    }

    fn link(file: &File, name: &Path) -> io::Result<()> {
        let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let to = CString::new(name.as_os_str().as_encoded_bytes())?;
        // SAFETY: both strings end in a NUL, and outlive the call.
        let status = unsafe {
            libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
