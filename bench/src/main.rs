//! Measures Luffer beside other compilers, in one run. `README.md` says how, and what each contender is given.

mod against_clang;
mod back_ends;
mod clock;
mod compilers;
mod cranelift;
mod latency;
mod plot;
mod profiles;
mod programs;
mod race;
mod report;
mod rust;
mod split;

use anyhow::{Context, Result, ensure};
use back_ends::Start;
use clap::{Parser, ValueEnum};
use programs::Language;
use report::Report;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// What can be measured, in the order in which it is.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Two threads against one by the clock, and peak memory against clang's
    Threads,
    /// From the builder's first call to a callable pointer, against Cranelift
    Latency,
    /// Back ends on Luffer's IR, against Cranelift
    Cranelift,
    /// Back ends on clang's optimised IR, against llc and Cranelift
    LlcO2,
    /// Back ends on clang's unoptimised IR, against llc -O0
    LlcO0,
    /// Whole compilers, against clang, gcc and tcc
    Compilers,
    /// Each program against clang -O2, in C, Rust and C++
    Clang,
    /// Each program with a profile and -flto, against clang -O2
    Profiles,
    /// Ten seconds of each program from source, in tiers, against what clang -O2 built beforehand, by the clock
    Tiers,
    /// `luffer cargo` against cargo, on ripgrep and on Luffer
    Rust,
}

/// Measures Luffer beside other compilers, and writes a report and a plot.
#[derive(Parser)]
struct Settings {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// Programs of the manifest, or `c`, `rust`, `c++` or `all`
    #[arg(long, value_delimiter = ',', default_value = "sqlite,lua")]
    programs: Vec<String>,
    /// The file that describes the programs
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/programs.toml"))]
    manifest: PathBuf,
    /// How often each thing is timed; the best counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The folder for report.md and plot.svg
    #[arg(long, default_value = "target/bench")]
    output: PathBuf,
    /// The `luffer` command [default: cargo builds it]
    #[arg(long)]
    luffer: Option<PathBuf>,
    /// What ends the names of clang, llc and opt
    #[arg(long, default_value = "-22", allow_hyphen_values = true)]
    llvm_suffix: String,
}

impl Settings {
    fn wants(&self, part: Part) -> bool {
        self.parts.is_empty() || self.parts.contains(&part)
    }

    fn llvm(&self, tool: &str) -> String {
        format!("{tool}{}", self.llvm_suffix)
    }

    /// The versions of what the parts need. Asking first finds a missing tool before minutes have been spent.
    fn versions(&self) -> Result<Vec<String>> {
        use Part::*;
        let tools: [(String, &str, &[Part]); 6] = [
            (self.llvm("clang"), "-dumpversion", &[Threads, LlcO2, LlcO0, Compilers, Clang, Profiles, Tiers]),
            ("rustc".into(), "--version", &[Clang, Rust]),
            (self.llvm("llc"), "--version", &[LlcO2, LlcO0]),
            (self.llvm("opt"), "--version", &[LlcO2, LlcO0]),
            ("gcc".into(), "-dumpfullversion", &[Compilers]),
            ("tcc".into(), "-v", &[Compilers]),
        ];
        let mut versions = vec![format!("Cranelift {}", cranelift_codegen::VERSION)];
        for (tool, flag, _) in tools.iter().filter(|(.., parts)| parts.iter().any(|&part| self.wants(part))) {
            let output = clock::run(Command::new(tool).arg(flag)).context("install it, or name other parts")?.output;
            let output = String::from_utf8_lossy(&output);
            let number = output.split_whitespace().find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
            versions.push(format!("`{tool}` {}", number.unwrap_or_default()));
        }
        Ok(versions)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.output.join(name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("wrote {}", path.display());
        Ok(())
    }
}

fn machine() -> Result<String> {
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    Ok(format!("{} cores of {}", std::thread::available_parallelism()?, model.unwrap_or("an unnamed processor")))
}

fn measure(settings: &Settings) -> Result<()> {
    let (versions, output) = (settings.versions()?.join(", "), &settings.output);
    std::fs::create_dir_all(output).with_context(|| format!("cannot make {}", output.display()))?;
    let all_programs = if settings.parts == [Part::Latency] {
        Vec::new()
    } else {
        programs::load(&settings.manifest, &settings.programs)?
    };
    let programs: Vec<_> = all_programs.iter().filter(|program| program.language == Language::C).cloned().collect();
    let needs_c =
        settings.parts.is_empty() || settings.parts.iter().any(|part| !matches!(part, Part::Latency | Part::Clang));
    ensure!(!needs_c || !programs.is_empty(), "only the part `clang` takes Rust and C++: name it, or a C program");
    let luffer = || settings.luffer.clone().map_or_else(compilers::build_luffer, Ok);
    let (mut report, mut plotted) = (Report::default(), Vec::new());
    report.paragraph(&format!(
        "# Luffer beside other compilers\n\nOn {}, with {versions}. Times are CPU time, the best of {} rounds. Compile \
         speed and run time are geometric means, against a table's first row.",
        machine()?,
        settings.rounds
    ));
    if settings.wants(Part::Threads) {
        compilers::largest_file(settings, &programs, &luffer()?, &mut report)?;
    }
    if settings.wants(Part::Latency) {
        latency::measure(settings.rounds.into(), &mut report)?;
    }
    if settings.wants(Part::Cranelift) {
        back_ends::race(settings, Start::Optimized, &programs, &mut report)?;
        back_ends::race(settings, Start::Promoted, &programs, &mut report)?;
    }
    if settings.wants(Part::LlcO2) {
        plotted.push(back_ends::race(settings, Start::ClangO2, &programs, &mut report)?);
    }
    if settings.wants(Part::LlcO0) {
        back_ends::race(settings, Start::ClangO0, &programs, &mut report)?;
    }
    if settings.wants(Part::Compilers) {
        plotted.insert(0, compilers::race(settings, &programs, &luffer()?, &mut report)?);
    }
    if settings.wants(Part::Clang) {
        against_clang::measure(settings, &all_programs, &luffer()?, &mut report)?;
    }
    if settings.wants(Part::Profiles) {
        profiles::ahead_of_time(settings, &programs, &luffer()?, &mut report)?;
    }
    if settings.wants(Part::Tiers) {
        profiles::in_tiers(settings, &programs, &luffer()?, &mut report)?;
        profiles::one_hot_loop(settings, &luffer()?, &mut report)?;
    }
    if settings.wants(Part::Rust) {
        rust::measure(settings, &luffer()?, &mut report)?;
    }
    settings.write("report.md", &report.finish())?;
    if plotted.is_empty() { Ok(()) } else { settings.write("plot.svg", &plot::svg(&plotted)?) }
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    if cfg!(debug_assertions) {
        eprintln!("warning: a debug build verifies all code and its times mean nothing; use --release");
    }
    measure(&settings)
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
