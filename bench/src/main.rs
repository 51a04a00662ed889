//! Measures Luffer beside other compilers, in one run. `docs/performance.md` has the figures.

mod back_ends;
mod clock;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures Luffer beside other compilers, in CPU time.
#[derive(Parser)]
enum Command {
    /// Compile one program's LLVM IR with llc and with Luffer, and run each result
    BackEnds(back_ends::BackEnds),
}

fn main() -> std::process::ExitCode {
    let Command::BackEnds(command) = Command::parse();
    command
        .run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(std::process::ExitCode::FAILURE, |()| std::process::ExitCode::SUCCESS)
}
