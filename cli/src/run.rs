//! `luffer run`: compiles a program in memory and runs it in this process.

#![expect(unsafe_code, reason = "running the user's program is what the user asked for")]

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use luffer::interpreter::{Interpreter, JitHost};
use luffer::profile::Profile;
use luffer::{Compiler, Jit, JitOptions, Module, Pipeline, RelocationModel, Strategy};

use crate::failure::{Result, failure, say};
use crate::pipeline::Settings;
use crate::tools::OptimizeFlags;
use crate::{input, sections};

/// Under `--tiered`, the calls and rounds of loops that make a function worth optimising.
const HOT: u32 = 1000;

#[derive(clap::Args)]
pub struct Run {
    /// The modules of the program
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The program's arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
    /// Use the shared library libNAME
    #[arg(short = 'l', value_name = "NAME")]
    libraries: Vec<String>,
    /// Search DIRECTORY for libraries
    #[arg(short = 'L', value_name = "DIRECTORY")]
    library_directories: Vec<PathBuf>,
    /// Interpret the program, and stop at its first memory error or other undefined behaviour
    #[arg(long, group = "engine")]
    interpret: bool,
    /// Compile each function at its first call
    #[arg(long, group = "engine")]
    lazy: bool,
    /// Compile each function at -O0 at its first call, and optimise those that grow hot
    #[arg(long, group = "engine")]
    tiered: bool,
    /// When the program exits, write what --tiered has counted to FILE
    #[arg(long, value_name = "FILE", requires = "tiered")]
    save_profile: Option<PathBuf>,
    /// Optimise with the counts that --save-profile wrote
    #[arg(long, value_name = "FILE", conflicts_with = "interpret")]
    use_profile: Option<PathBuf>,
    /// Interrupt the program once it has run this long, and say where it was
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "interpret")]
    time_limit: Option<Duration>,
    /// Write jit-PID.dump to DIRECTORY, for `perf inject --jit`
    #[arg(long, value_name = "DIRECTORY")]
    perf: Option<PathBuf>,
    #[command(flatten)]
    flags: OptimizeFlags,
}

impl Run {
    /// Ends the process with the program's status, unless the program cannot be started.
    pub fn run(mut self) -> Result<()> {
        let mut settings = self.flags.settings()?;
        settings.code.relocation_model = RelocationModel::Jit;
        // The JIT refuses what it cannot do, by name.
        settings.code.sanitizers = settings.c.sanitizers.clone();
        if self.interpret && !settings.c.sanitizers.is_empty() {
            return Err(failure!("'-fsanitize' is not supported with '--interpret', which makes its own checks"));
        }
        if self.interpret {
            settings.set_level("0")?;
            settings.c.locations = true;
        }
        let mut module = input::read_program(&self.files, &settings)?;
        if !module.lookup("main").is_some_and(|main| module.symbol(main).is_defined()) {
            return Err(failure!("the program in '{}' defines no 'main'", input::name(&self.files[0]).display()));
        }
        sections::define_bounds(&mut module)?;
        if self.interpret && settings.passes.are_named() {
            settings.optimize(&mut Compiler::new(settings.code_options()?)?, &mut module)?;
        }
        self.arguments.insert(0, self.files[0].clone().into());
        restore_default_signals();
        if self.interpret { self.interpret(&module) } else { self.compile_and_run(module, &settings) }
    }

    fn add_libraries(&self, jit: &Jit) -> Result<()> {
        for name in &self.libraries {
            // SAFETY: the user answers for the program and its libraries, as when running an executable.
            unsafe { jit.add_library_named(name, &self.library_directories) }?;
        }
        Ok(())
    }

    fn interpret(self, module: &Module) -> Result<()> {
        let host = JitHost::new()?;
        self.add_libraries(host.jit())?;
        let arguments: Vec<&[u8]> = self.arguments.iter().map(|argument| argument.as_encoded_bytes()).collect();
        // SAFETY: the user answers for the program. The process ends before the interpreter is dropped, since libc's
        // buffers and the program's other threads may still use its memory.
        let interpreter = unsafe { Interpreter::with_host(module, Box::new(host)) };
        let status =
            interpreter.as_ref().map_err(Clone::clone).and_then(|interpreter| interpreter.run_main(&arguments));
        std::process::exit(status.unwrap_or_else(|error| {
            // SAFETY: a null stream means all of them. What the program printed comes before its error.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            say(format!("{error}\n"));
            1
        }))
    }

    fn compile_and_run(self, mut module: Module, settings: &Settings) -> Result<()> {
        let mut options = settings.code_options()?;
        let given = self.use_profile.as_ref().map(Profile::load).transpose().map_err(luffer::Error::from)?;
        for name in given.iter().flat_map(|profile| profile.apply(&mut module).changed) {
            say(format!("luffer: warning: '{name}' has changed since its profile was made, which is not used\n"));
        }
        // A plug-in runs once over the whole program, however lazily that is then compiled.
        if settings.passes.watch() || settings.passes.are_named() {
            settings.optimize(&mut Compiler::new(options.clone())?, &mut module)?;
            options.pipeline = Some(Pipeline::from_names("none", &[])?);
        }
        let strategy = match (self.lazy, self.tiered) {
            (true, _) => Strategy::Lazy,
            (_, true) => Strategy::Tiered { threshold: HOT },
            _ => Strategy::Eager,
        };
        let jit_options = JitOptions {
            strategy,
            debugger: settings.c.locations,
            perf_directory: self.perf.clone(),
            // Nothing catches traps here, and the program's stacks may be as small as it likes.
            host_stack_kib: 0,
            interruptible: self.time_limit.is_some(),
            ..JitOptions::default()
        };
        let jit = Jit::with(options, jit_options)?;
        if !settings.c.sanitizers.reporting().is_empty() {
            // SAFETY: it is gcc's own library, whose constructors only read its options.
            unsafe { jit.add_library("libubsan.so.1") }?;
        }
        self.add_libraries(&jit)?;
        if let Some(path) = &self.save_profile {
            save_profile_at_exit(&jit, given.unwrap_or_default(), std::path::absolute(path)?);
        }
        if let Some(limit) = self.time_limit {
            std::process::exit(run_within(limit, &jit, module, &self.arguments)?);
        }
        // SAFETY: the user answers for the program. The JIT is never dropped, so exit handlers can run its code.
        std::process::exit(unsafe { jit.run_program(module, &self.arguments) }?)
    }
}

/// Adds the JIT's counts to those that it was given. The program may end by `exit`, so only a handler is sure to run.
/// That of a child of `fork` does nothing.
fn save_profile_at_exit(jit: &Jit, given: Profile, path: PathBuf) {
    static SAVED: OnceLock<(u32, Jit, Profile, PathBuf)> = OnceLock::new();
    extern "C" fn save() {
        let Some((_, jit, given, path)) = SAVED.get().filter(|saved| saved.0 == std::process::id()) else { return };
        let mut profile = jit.profile();
        profile.add(given);
        profile.save(path).unwrap_or_else(|error| say(format!("luffer: error: {error}\n")));
    }
    SAVED.get_or_init(|| (std::process::id(), jit.clone(), given, path));
    // SAFETY: the handler uses only what lasts as long as the process.
    unsafe { libc::atexit(save) };
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds")
}

/// Gives the program's status, or reports its trap.
fn run_within(limit: Duration, jit: &Jit, module: Module, arguments: &[OsString]) -> Result<i32> {
    // SAFETY: the user answers for the program. The JIT is never dropped, so exit handlers can run its code.
    Ok(unsafe { jit.run_program_within(module, arguments, limit) }?.unwrap_or_else(|trap| {
        // SAFETY: a null stream means all of them. What the program printed comes before its error.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        say(format!("luffer: error: {trap:?}\n"));
        1
    }))
}

/// Undoes what Rust's start-up did to signals, so that the program dies as it would on its own.
fn restore_default_signals() {
    #[cfg(unix)]
    for signal in [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}
