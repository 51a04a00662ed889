//! Runs other compilers, and the programs that they make, in a temporary folder.

use crate::Finding;
use std::ffi::OsStr;
use std::process::Command;

/// The reference compiler: `$CLANG`, or else `clang-22`.
pub fn clang() -> String {
    std::env::var("CLANG").unwrap_or_else(|_| "clang-22".into())
}

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Result<Self, Finding> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self) -> &std::path::Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Finding> {
        Ok(std::fs::write(self.0.path().join(name), contents)?)
    }

    /// The standard output of a command that must succeed.
    pub fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<String, Finding> {
        let name = program.as_ref().display();
        let output = Command::new(&program).args(arguments).current_dir(self.0.path()).output();
        let output = output.map_err(|error| format!("cannot run {name}: {error}"))?;
        if !output.status.success() {
            return Err(
                format!("{name} failed, with {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into()
            );
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Makes the file `program` with Luffer's linker.
    pub fn link(&self, module: &mut luffer::Module, level: luffer::Level) -> Result<(), Finding> {
        Ok(luffer::Compiler::new(level)?.executable([module], self.0.path().join("program"))?)
    }

    /// Runs the file `program`.
    pub fn run_program(&self) -> Result<String, Finding> {
        self.run(self.0.path().join("program"), &[])
    }
}
