//! The `luffer` command. `docs/cli.md` is its manual.

#![deny(unsafe_code)]

mod bitcode;
mod cargo;
mod cc;
mod explain;
mod failure;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod input;
mod output;
mod pipeline;
mod reduce;
mod run;
mod sections;
mod temporary;
mod tools;

use std::ffi::OsString;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use clap::Parser;

/// A fast optimising code generator, and a C compiler built on it.
#[derive(Parser)]
#[command(
    name = "luffer",
    version,
    after_help = "A FILE is C (.c), IR as text (.lir) or binary (.lirb), or - for IR on standard input."
)]
enum Command {
    /// Compile and link C, with gcc's command line
    #[command(disable_help_flag = true)]
    Cc {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run cargo, with Luffer generating the code
    #[command(disable_help_flag = true)]
    Cargo {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Compile a program in memory, and run it
    Run(run::Run),
    /// Compile to an object, or to assembly
    Compile(tools::Compile),
    /// Optimise, from IR to IR
    Opt(tools::Optimize),
    /// Turn IR text into binary IR
    As(tools::Assemble),
    /// Turn binary IR into IR text
    Dis(tools::Disassemble),
    /// Join modules into one
    Link(tools::Link),
    /// Check that a module is valid
    Verify(tools::Verify),
    /// Show one function through every stage, as a page of HTML
    Explain(explain::Explain),
    /// Shrink a module while a command still succeeds on it
    Reduce(reduce::Reduce),
}

/// `cc` bypasses clap, which would cost time at each start and would swallow a `--`. A link to the program that is
/// named `cc` or `luffer-cc` is that command too, for tools that want a compiler of one word. So is a command line
/// that starts with a flag, since Rust's `cc` crate probes with only the first word of `$CC`.
fn parse_command() -> Command {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let program = words.first().and_then(|first| Path::new(first).file_name());
    let is_gcc_flag = |word: &OsString| {
        word.as_encoded_bytes().starts_with(b"-") && !["-h", "--help", "-V", "--version"].iter().any(|own| word == own)
    };
    if program.is_some_and(|name| name == "cc" || name == "luffer-cc") || words.get(1).is_some_and(is_gcc_flag) {
        Command::Cc { arguments: words.split_off(1) }
    } else if words.get(1).is_some_and(|word| word == "cc") {
        Command::Cc { arguments: words.split_off(2) }
    } else {
        Command::parse_from(words)
    }
}

/// Takes a part in a build by cargo, if the program's name or first word asks for one. Like `cc`, it bypasses clap.
fn take_part_in_cargo() -> Option<failure::Result<ExitStatus>> {
    let mut words = std::env::args_os();
    let part = match Path::new(&words.next()?).file_name()?.to_str()? {
        cargo::WRAPPER => cargo::wrapper::main,
        cargo::LINKER => cargo::linker::main,
        "cc" | "luffer-cc" => return None,
        _ if words.next()? == "cargo" => cargo::main,
        _ => return None,
    };
    tune_heap();
    Some(part(words.collect()))
}

/// Ends as another program did. A shell counts a signal from 128.
fn end_like(outcome: failure::Result<ExitStatus>) -> ExitCode {
    let Ok(status) = outcome.map_err(failure::Failure::report) else { return ExitCode::FAILURE };
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}

fn tune_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::tune();
}

fn main() -> ExitCode {
    if let Some(outcome) = take_part_in_cargo() {
        return end_like(outcome);
    }
    let command = parse_command();
    if !matches!(command, Command::Run(_)) {
        tune_heap();
    }
    let outcome = match command {
        Command::Cc { arguments } => cc::main(arguments),
        Command::Cargo { arguments } => return end_like(cargo::main(arguments)),
        Command::Run(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Opt(command) => command.run(),
        Command::As(command) => command.run(),
        Command::Dis(command) => command.run(),
        Command::Link(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Reduce(command) => command.run(),
    };
    outcome.map_err(failure::Failure::report).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
