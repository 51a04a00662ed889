//! CPU time, user and system, of work in this process and in its children.

use crate::Result;
use std::process::Command;

fn seconds_so_far() -> f64 {
    let of = |who: libc::c_int| {
        // SAFETY: the struct is plain numbers, so zeros are valid, and the call only writes to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum::<f64>()
    };
    of(libc::RUSAGE_SELF) + of(libc::RUSAGE_CHILDREN)
}

/// What `work` gives, and the seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = seconds_so_far();
    work().map(|result| (result, seconds_so_far() - start))
}

/// What a command that must succeed prints, and the seconds that it took.
pub fn run(command: &mut Command) -> Result<(Vec<u8>, f64)> {
    timed(|| match command.output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => {
            Err(format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into())
        }
        Err(cause) => Err(format!("{command:?}: {cause}").into()),
    })
}
