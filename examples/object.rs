//! The module of the `printf` example, written to an ELF object and linked by the system's `cc`.

use luffer::{Compiler, Level};
use std::process::Command;

/// The program, and the example that runs it in memory.
#[path = "printf.rs"]
pub mod printf;

/// Runs the example.
pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (object, program) = (folder.path().join("root.o"), folder.path().join("root"));
    std::fs::write(&object, Compiler::new(Level::O2)?.object(&mut printf::program()?)?)?;

    assert!(Command::new("cc").arg(&object).arg("-o").arg(&program).status()?.success());
    assert_eq!(Command::new(program).output()?.stdout, b"root 1.41421\n");
    Ok(())
}
