//! What work costs: CPU time (user and system) in this process, and time and memory of a command.

use anyhow::{Context, Result, ensure};
use std::process::Command;
use std::time::Instant;

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// What `work` gives, and the CPU seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = cpu_seconds();
    work().map(|result| (result, cpu_seconds() - start))
}

/// A command that has succeeded.
pub struct Finished {
    pub output: Vec<u8>,
    pub cpu_seconds: f64,
    pub clock_seconds: f64,
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Result<Finished> {
    let children = || {
        // SAFETY: the struct is plain numbers, so zeros are valid, and the call only writes to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum::<f64>()
    };
    let (before, start) = (children(), Instant::now());
    let ended = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let (clock_seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), children() - before);
    ensure!(ended.status.success(), "{command:?}: {}\n{}", ended.status, String::from_utf8_lossy(&ended.stderr));
    Ok(Finished { output: ended.stdout, cpu_seconds, clock_seconds })
}

/// The most memory that a command, which must succeed, has resident.
pub fn peak_mebibytes(command: &mut Command) -> Result<f64> {
    let child = command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let mut status = 0;
    // SAFETY: the struct is plain numbers, so zeros are valid, and the call only writes to it and to `status`.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    ensure!(waited > 0 && status == 0, "{command:?} failed");
    Ok(usage.ru_maxrss as f64 / 1024.0)
}
