//! The `luffer-fuzz` command: runs a target on seeds, without instrumentation, and replays and reduces what it finds.
//! Checks run in a child process, so a crash or a hang is a finding like any other.

use clap::Parser;
use luffer_fuzz::differential::effective_passes;
use luffer_fuzz::{Finding, Target, clang};
use std::io::{Read, Write};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// The seconds of processor time after which a check has hung. AArch64 may be emulated.
const TIME_LIMIT: u64 = if cfg!(target_arch = "aarch64") { 100 } else { 10 };
/// The most cases that one process checks. An emulator translates the whole compiler anew for each process.
const BATCH: u64 = 500;
/// What a child writes for each case that passes.
const PASSED: char = '\0';

/// Looks for faults in Luffer.
#[derive(Parser)]
enum Command {
    /// Checks the cases of consecutive seeds, and saves each that fails
    Run {
        target: Target,
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// How long to go on
        #[arg(long, default_value_t = 60)]
        seconds: u64,
        /// Stop after this many findings
        #[arg(long, default_value_t = 10)]
        findings: u32,
        /// Where to save them
        #[arg(long, default_value = "fuzz/findings")]
        out: PathBuf,
    },
    /// Checks one saved case
    Check { target: Target, file: PathBuf },
    /// Prints the smallest case found that fails as this one does
    Reduce { target: Target, file: PathBuf },
    /// Prints the case for an input that `cargo fuzz` saved
    Show { target: Target, input: PathBuf },
    /// Prints how many generated modules each pass changes
    Reach {
        #[arg(default_value_t = 200)]
        modules: u64,
    },
    /// Writes seeded inputs for `cargo fuzz` to start from
    Corpus { target: Target, folder: PathBuf },
}

fn main() -> Result<ExitCode, Finding> {
    match Command::parse() {
        Command::Run { target, from, seconds, findings, out } => return run(target, from, seconds, findings, &out),
        Command::Check { target, file } => {
            if let Some(finding) = isolated(target, &std::fs::read(file)?, TIME_LIMIT)? {
                println!("{finding}");
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Reduce { target, file } => std::io::stdout().write_all(&reduce(target, std::fs::read(file)?)?)?,
        Command::Show { target: Target::Runtime, input } => {
            println!("{}", luffer_fuzz::runtime::describe(&std::fs::read(input)?))
        }
        Command::Show { target, input } => std::io::stdout().write_all(&target.case(&std::fs::read(input)?))?,
        Command::Reach { modules } => {
            let generate = |seed| luffer_fuzz::ir::generate(&luffer_fuzz::bytes_from_seed(seed));
            let changes: Vec<_> = (0..modules).map(generate).map(effective_passes).collect::<Result<_, _>>()?;
            for pass in luffer::passes::built_in_passes() {
                println!("{:>6} {}", changes.iter().filter(|passes| passes.contains(&*pass.name)).count(), pass.name);
            }
        }
        Command::Corpus { target, folder } => {
            std::fs::create_dir_all(&folder)?;
            for seed in 0..200 {
                let input = if target.is_parser() {
                    target.seeded_case(seed)
                } else {
                    luffer_fuzz::bytes_from_seed(seed)[..4096].into()
                };
                std::fs::write(folder.join(seed.to_string()), input)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run(target: Target, from: u64, seconds: u64, most_findings: u32, out: &Path) -> Result<ExitCode, Finding> {
    let (start, mut seed, mut findings) = (Instant::now(), from, 0);
    while start.elapsed().as_secs() < seconds && findings < most_findings {
        let seeds = (seed..seed + BATCH).take_while(|_| start.elapsed().as_secs() < seconds);
        let (passed, finding) = first_finding(target, seeds.map(|seed| target.seeded_case(seed)), TIME_LIMIT)?;
        seed += passed;
        if let Some(finding) = finding {
            let file = out.join(format!("{seed}.{}", target.extension()));
            std::fs::create_dir_all(out)?;
            std::fs::write(&file, target.seeded_case(seed))?;
            println!(
                "{}: {}",
                file.display(),
                finding.lines().take(if target == Target::Runtime { 2 } else { 3 }).collect::<Vec<_>>().join("\n    ")
            );
            (findings, seed) = (findings + 1, seed + 1);
        }
    }
    println!("{findings} findings in {} cases, in {:.1?}", seed - from, start.elapsed());
    Ok(if findings == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Generated programs shrink as IR, which keeps them valid. Other cases lose ever shorter runs of bytes.
fn reduce(target: Target, mut case: Vec<u8>) -> Result<Vec<u8>, Finding> {
    if matches!(target, Target::GeneratedC | Target::GeneratedLoops) {
        return reduce(Target::GeneratedIr, luffer_fuzz::compile_c(&case)?.to_string().into());
    }
    if target == Target::Loops {
        // Each kernel stands alone, with its calls.
        let parts = luffer_fuzz::loops::parts(str::from_utf8(&case)?);
        let fails = |part: &String| isolated(target, part.as_bytes(), TIME_LIMIT).is_ok_and(|it| it.is_some());
        return Ok(parts.into_iter().find(fails).map_or(case, String::into_bytes));
    }
    let heading = |case: &[u8]| Some(isolated(target, case, TIME_LIMIT / 5).ok()??.lines().next()?.to_string());
    let original = Some(heading(&case).ok_or("the case does not fail")?);
    if target == Target::GeneratedIr {
        let module = luffer::ir::parse("case.lir", &case)?;
        return Ok(luffer::reduce(module, |module| heading(module.to_string().as_bytes()) == original)
            .to_string()
            .into());
    }
    let mut size = case.len() / 2;
    while size > 0 {
        for start in (0..case.len()).step_by(size.div_ceil(2)).rev() {
            let shorter = [&case[..start.min(case.len())], &case[(start + size).min(case.len())..]].concat();
            if heading(&shorter) == original {
                case = shorter;
            }
        }
        size = size * 2 / 3;
    }
    Ok(case)
}

fn isolated(target: Target, case: &[u8], seconds: u64) -> std::io::Result<Option<String>> {
    Ok(first_finding(target, [case.to_vec()].into_iter(), seconds)?.1)
}

/// How many cases pass, and what the next finds, in a child process with limits on its memory and on each case's time.
fn first_finding(
    target: Target,
    cases: impl Iterator<Item = Vec<u8>>,
    seconds: u64,
) -> std::io::Result<(u64, Option<String>)> {
    let (mut reader, mut writer) = std::io::pipe()?;
    // SAFETY: this process has one thread.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let panics = writer.try_clone()?;
        static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
        std::panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.store(true, Relaxed);
            let _ = writeln!(&panics, "{panic}");
        }));
        // AddressSanitizer reserves terabytes that it never touches.
        let most_data = if target == Target::Sanitized { libc::RLIM_INFINITY } else { 2 << 30 };
        for (resource, limit) in [(libc::RLIMIT_DATA, most_data), (libc::RLIMIT_CORE, 0)] {
            // SAFETY: the limit is valid for the call.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
        }
        let check_all = || {
            for case in cases {
                allow_processor_time(seconds);
                match target.check(&case, &[&clang(), "gcc"]) {
                    Err(finding) => return drop(writeln!(writer, "{finding}")),
                    // Another thread has panicked, or the panic was caught.
                    Ok(()) if HAS_PANICKED.load(Relaxed) => return,
                    Ok(()) => drop(write!(writer, "{PASSED}")),
                }
            }
        };
        let _ = std::panic::catch_unwind(AssertUnwindSafe(check_all));
        // SAFETY: the child has nothing of its own to clean up, and must not flush the parent's buffers.
        unsafe { libc::_exit(0) };
    }
    drop(writer);
    let (mut written, mut status) = (String::new(), 0);
    reader.read_to_string(&mut written)?;
    let mut finding = written.trim_start_matches(PASSED).to_string();
    let passed = (written.len() - finding.len()) as u64;
    // SAFETY: `status` is valid for the call.
    if child < 0 || unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        return Err(std::io::Error::last_os_error());
    }
    match libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status)) {
        Some(libc::SIGKILL | libc::SIGXCPU) => finding += "it hangs",
        Some(signal) => finding += &format!("it crashes with signal {signal}"),
        None => {}
    }
    Ok((passed, Some(finding.trim_end().to_string()).filter(|finding| !finding.is_empty())))
}

/// Has the process ended if it takes this many seconds more. Programs that it starts have the same limit.
fn allow_processor_time(seconds: u64) {
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both pointers are valid for their calls.
    unsafe {
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used);
        let limit = libc::rlimit { rlim_cur: used.tv_sec as u64 + 1 + seconds, rlim_max: libc::RLIM_INFINITY };
        libc::setrlimit(libc::RLIMIT_CPU, &limit);
    }
}
