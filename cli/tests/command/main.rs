//! Tests of the `luffer` command, as shell scripts in a scratch directory with `luffer` on the path.

mod aarch64;
mod assembly;
mod builds;
// An emulator has no cargo to run.
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
mod cargo;
mod cc;
mod debugging;
mod explain;
mod hardening;
mod interpret;
#[cfg(target_arch = "x86_64")]
mod intrinsics;
mod linker;
mod manual;
mod meaning;
mod plugins;
mod profiles;
// Under an emulator the libraries cannot look for leaks. One of these tests covers AArch64.
#[cfg(target_arch = "x86_64")]
mod sanitizers;
mod stages;
mod tools;
mod written_assembly;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const LUFFER: &str = env!("CARGO_BIN_EXE_luffer");

/// A program of two files and a header, which prints `42`.
const PROGRAM: [(&str, &str); 3] = [
    ("twice.h", "int twice(int);\n"),
    ("twice.c", "#include \"twice.h\"\nint twice(int x) { return 2 * x; }\n"),
    ("main.c", "#include <stdio.h>\n#include \"twice.h\"\nint main(void) { printf(\"%d\\n\", twice(21)); }\n"),
];

/// How `objdump` spells a call.
const CALL: &str = if cfg!(target_arch = "x86_64") { "call" } else { "bl" };

/// A directory, and what each script in it starts with.
struct Scratch(tempfile::TempDir, &'static str);

impl Scratch {
    /// A directory that holds [`PROGRAM`] and `files`.
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap(), "");
        PROGRAM.iter().chain(files).for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    /// The same, where `luffer` compiles for x86-64 on any host.
    fn for_x86(files: &[(&str, &str)]) -> Self {
        let start = "luffer() { verb=$1; shift; command luffer $verb --target=x86_64-linux-gnu \"$@\"; }\n";
        Self(Self::with(files).0, start)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn shell(&self, script: &str) -> Command {
        let path = format!("{}:{}", Path::new(LUFFER).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command
            .args(["-ec", &[self.1, script].concat()])
            .current_dir(self.0.path())
            .env("PATH", path)
            .stdin(Stdio::null());
        command
    }

    /// The exit status, the output and the error output of a script.
    fn outcome(&self, script: &str) -> (Option<i32>, String, String) {
        let output = self.shell(script).output().unwrap();
        let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        (output.status.code(), printed, said)
    }

    /// What a script that must succeed prints.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let (status, printed, said) = self.outcome(script);
        assert_eq!(status, Some(0), "{script}\n{printed}{said}");
        printed
    }

    /// Checks that each script prints what is paired with it.
    #[track_caller]
    fn expect(&self, cases: &[(&str, &str)]) {
        for (script, printed) in cases {
            assert_eq!(self.run(script).trim_end(), *printed, "{script}");
        }
    }

    /// Checks that each script ends with status 1 and an error that has the words paired with it.
    #[track_caller]
    fn expect_refusals(&self, cases: &[(&str, &str)]) {
        for (script, words) in cases {
            let (status, _, said) = self.outcome(script);
            assert!(
                status == Some(1) && said.contains("error") && said.contains(words),
                "{script}: {status:?}\n{said}"
            );
        }
    }
}
