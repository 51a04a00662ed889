//! Sprig, the small Lisp of `docs/tutorial.md`: a REPL on the JIT, and a compiler to executables.

mod driver;
mod runtime;
mod syntax;
mod translate;

use std::process::ExitCode;

fn main() -> ExitCode {
    let Err(error) = driver::command(&std::env::args().skip(1).collect::<Vec<_>>()) else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}
