//! The two ways to run a program: piece by piece in the JIT, or as an executable.

use super::runtime::{MESSAGES, Runtime, Settings};
use super::syntax::{Expression, Form, parse};
use super::translate;
use luffer::{Code, Compiler, Function, Jit, Level, Module, Trap, Version};
use std::io::{self, BufRead, IsTerminal, Write};
use std::path::Path;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Carries out a command line.
pub fn command(arguments: &[String]) -> Outcome {
    let settings = Settings { is_hosted: true, stress: false, output: 1 };
    let read = |file: &str| -> Outcome<_> {
        let text = std::fs::read_to_string(file).map_err(|error| format!("{file}: error: {error}"))?;
        Ok(parse(&text, 1).map_err(|error| format!("{file}:{error}"))?)
    };
    match arguments {
        [] => {
            let prompt = if io::stdin().is_terminal() { "> " } else { "" };
            Session::new(Level::O2, settings)?.repl(io::stdin().lock(), prompt, io::stderr())
        }
        [file] => Session::new(Level::O2, settings)?.run(file, &read(file)?),
        [file, flag, output] if flag == "-o" => build(file, &read(file)?, Level::O2, settings, output.as_ref()),
        _ => Err("usage: tutorial [FILE [-o EXECUTABLE]]".into()),
    }
}

/// A JIT with the runtime in it, and the definitions so far.
pub struct Session {
    pub jit: Jit,
    settings: Settings,
    release: Function<extern "C" fn()>,
    /// The modules whose functions a closure may point to.
    kept: Vec<Version>,
}

impl Session {
    pub fn new(level: Level, settings: Settings) -> Outcome<Self> {
        let (jit, mut module) = (Jit::new(level)?, Module::new("runtime"));
        Runtime::define(&mut module, settings)?;
        let runtime: Code = jit.load(module)?;
        // A handle to one function keeps its whole module loaded.
        Ok(Self { release: runtime.get("sprig.release")?, jit, settings, kept: Vec::new() })
    }

    pub fn run(&mut self, file: &str, program: &[Expression]) -> Outcome {
        let mut module = Module::new(file);
        let runtime = Runtime::declare(&mut module, self.settings)?;
        let has_functions = translate::program(&mut module, runtime, "sprig.run", file, program)?;
        let version = self.jit.define(module)?;
        let run = version.get::<extern "C" fn() -> i32>("sprig.run")?;
        self.kept.extend(has_functions.then_some(version));
        // SAFETY: translated code checks each value before it uses it.
        unsafe { run.try_call(()) }.map_err(describe)?;
        Ok(())
    }

    /// Runs each entry once its lists are closed, and prints the value of all but definitions.
    pub fn repl(&mut self, input: impl BufRead, prompt: &str, mut messages: impl Write) -> Outcome {
        let (mut entry, mut first_line) = (String::new(), 1);
        write!(messages, "{prompt}")?;
        for (number, line) in (1..).zip(input.lines()) {
            entry += &(line? + "\n");
            let outcome = match parse(&entry, first_line) {
                Err(error) if error.is_unfinished => continue,
                Err(error) => Err(format!("repl:{error}").into()),
                Ok(program) => self.run("repl", &program.into_iter().map(echo).collect::<Vec<_>>()),
            };
            outcome.or_else(|error| writeln!(messages, "{error}"))?;
            (entry, first_line) = (String::new(), number + 1);
            write!(messages, "{prompt}")?;
        }
        parse(&entry, first_line).map(drop).map_err(|error| format!("repl:{error}").into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: it frees the heap, which nothing uses after this.
        unsafe { self.release.call(()) }
    }
}

fn echo(expression: Expression) -> Expression {
    match expression.form {
        Form::Define(..) => expression,
        _ => Expression { place: expression.place, form: Form::Primitive("print", vec![expression]) },
    }
}

fn describe(trap: Trap) -> String {
    let place = trap.location.map(|place| format!("{place}: ")).unwrap_or_default();
    let message = MESSAGES.get(trap.code.0 as usize).map_or(trap.code.to_string(), |message| message.to_string());
    format!("{place}error: {message}")
}

/// Compiles a program and the runtime, as one module, to an executable.
pub fn build(file: &str, program: &[Expression], level: Level, settings: Settings, output: &Path) -> Outcome {
    let mut module = Module::new(file);
    let runtime = Runtime::define(&mut module, Settings { is_hosted: false, ..settings })?;
    translate::program(&mut module, runtime, "main", file, program)?;
    Ok(Compiler::new(level)?.executable([&mut module], output)?)
}
