//! Stops generated programs in gdb, and holds each variable that it shows to what the interpreter logs.
//!
//! A frame at a line must show a state that the interpreter has there: all its variables at once, and from that very
//! stretch of the run, which a volatile counter tells. The same programs must have the same code without `-g`, and
//! come back whole from the stored forms.

mod generate;

pub use generate::generate;

use crate::tools::Folder;
use crate::{Finding, IS_X86};
use luffer::c::{Goal, translate};
use luffer::interpreter::Interpreter;
use luffer::{Compiler, Level, Module, Options};
use std::collections::BTreeMap;
use std::process::Command;

/// The variables at one time.
struct State {
    line: u64,
    tick: u64,
    values: BTreeMap<String, u64>,
}

impl State {
    /// One that has not been declared yet may be shown as anything.
    fn allows(&self, shown: &State) -> bool {
        shown.values.iter().all(|(name, value)| self.values.get(name).is_none_or(|own| own == value))
    }
}

/// What the first line of a case asks for.
struct Setting {
    level: Level,
    is_foreign: bool,
    /// Lines may share their code, which gdb takes for one of them.
    shares_tails: bool,
}

impl Setting {
    fn of(source: &str) -> Self {
        let has = |word| source.lines().next().is_some_and(|line| line.contains(word));
        let level =
            [("O0", Level::O0), ("O1", Level::O1)].into_iter().find(|it| has(it.0)).map_or(Level::O2, |it| it.1);
        Self { level, is_foreign: IS_X86 && has("aarch64"), shares_tails: has("shared") }
    }

    fn compiler(&self) -> Result<Compiler, Finding> {
        let mut options = Options::from(self.level);
        if self.is_foreign {
            options.triple = "aarch64-linux-gnu".parse().map_err(|_| "the triple is unknown")?;
        }
        Ok(Compiler::new(options)?)
    }

    fn module(&self, source: &str, is_described: bool) -> Result<Module, Finding> {
        let optimize = self.level != Level::O0;
        let mut options = luffer::c::Options { optimize, wrapping: true, no_warnings: true, ..Default::default() };
        options.locations = is_described;
        if self.is_foreign {
            options.target = luffer::c::target::Target::for_architecture("aarch64").ok_or("the target is unknown")?;
        }
        let output = translate(&options, "case.c".as_ref(), source.into(), Goal::Module);
        output.module.filter(|_| output.succeeded).ok_or_else(|| output.diagnostics.into())
    }
}

/// Checks a case, and says how many values gdb has shown.
pub fn check(source: &str) -> Result<usize, Finding> {
    let (setting, folder) = (Setting::of(source), Folder::new()?);
    let (mut compiler, mut module) = (setting.compiler()?, setting.module(source, true)?);
    check_code(&mut compiler, module.clone(), setting.module(source, false)?)?;
    module.is_host_code = setting.shares_tails;
    folder.write("case.o", compiler.object(&mut module)?)?;
    let (states, mut count) = (interpret(source)?, 0);
    for (pc, shown) in stops(source, &setting, &folder)? {
        let of_line =
            Vec::from_iter(states.iter().filter(|state| state.line == shown.line && state.tick <= shown.tick));
        // A call in progress, or an instruction that has been delayed, is of the line's last stretch.
        let earlier = of_line.iter().map(|state| state.tick).filter(|&tick| tick < shown.tick).max().unwrap_or(0);
        let is_right = of_line.iter().any(|state| state.tick >= earlier && state.allows(&shown))
            || setting.shares_tails && states.iter().any(|state| is_right_elsewhere(state, &shown));
        if !(is_right || shown.values.is_empty()) {
            let State { line, tick, values } = &shown;
            let last = of_line.last().map(|state| &state.values);
            let place = format!("at line {line}, address {pc} and tick {tick}");
            return Err(
                format!("gdb shows a wrong value\n{place}: {values:?}\nand the interpreter last had {last:?}").into()
            );
        }
        count += shown.values.len();
    }
    Ok(count)
}

fn is_right_elsewhere(state: &State, shown: &State) -> bool {
    state.tick <= shown.tick && shown.values.keys().any(|name| state.values.contains_key(name)) && state.allows(shown)
}

fn check_code(compiler: &mut Compiler, mut described: Module, mut plain: Module) -> Result<(), Finding> {
    compiler.optimize(&mut described).and_then(|()| compiler.optimize(&mut plain))?;
    let text = described.to_string();
    let read = [
        luffer::ir::parse("case.lir", &text)?,
        luffer::ir::from_binary("case.lirb", &luffer::ir::to_binary(&described))?,
    ];
    if read.iter().any(|module| module.to_string() != text) {
        return Err("the variables do not come back from the stored forms".into());
    }
    let [with, without] = [compiler.generate(&described)?, compiler.generate(&plain)?];
    let is_same = with.functions.iter().map(|it| &it.bytes).eq(without.functions.iter().map(|it| &it.bytes));
    if is_same { Ok(()) } else { Err("`-g` changes the code".into()) }
}

fn interpret(source: &str) -> Result<Vec<State>, Finding> {
    let plain = Setting { level: Level::O0, is_foreign: false, shares_tails: true };
    let module = plain.module(&format!("#define ORACLE\n#line 1\n{source}"), false)?;
    let interpreter = Interpreter::new(&module)?;
    interpreter.run_main(&["case"])?;
    let words = |name, count: u64| -> Result<Vec<u64>, Finding> {
        let address = module.lookup(name).and_then(|symbol| interpreter.address(symbol)).ok_or("the log is missing")?;
        Ok(interpreter
            .read(address, 8 * count as usize)?
            .as_chunks()
            .0
            .iter()
            .map(|&it| u64::from_le_bytes(it))
            .collect())
    };
    let names = source.split("V(").filter_map(|rest| rest.split_once(')')?.0.split_once(", "));
    let names = BTreeMap::from_iter(names.filter_map(|(id, name)| Some((id.parse::<u64>().ok()?, name))));
    let mut states = Vec::<State>::new();
    for &[id, value] in words("journal", words("length", 1)?[0])?.as_chunks().0 {
        match (id, states.last_mut()) {
            (0, _) | (_, None) => states.push(State { line: value, tick: 0, values: BTreeMap::new() }),
            (1, Some(state)) => state.tick = value,
            (_, Some(state)) => _ = state.values.insert(names[&id].into(), value),
        }
    }
    Ok(states)
}

/// Links `case.o`, and gives what gdb shows of each frame at each stop, with its address.
fn stops(source: &str, setting: &Setting, folder: &Folder) -> Result<Vec<(String, State)>, Finding> {
    let (linker, debugger) =
        if setting.is_foreign { ("aarch64-linux-gnu-gcc", "gdb-multiarch") } else { ("gcc", "gdb") };
    folder.run(linker, &["-no-pie", "case.o", "-o", "program"])?;
    let first = source.lines().position(|line| line.contains(" f0(")).unwrap_or(0) + 1;
    let start = if setting.is_foreign { "continue" } else { "run" };
    folder.write("stops.py", format!("FIRST_LINE, START = {first}, '{start}'\n{}", include_str!("stops.py")))?;
    let mut arguments = vec!["-nx", "-batch", "-iex", "set auto-solib-add off", "-iex", "set startup-with-shell off"];
    arguments.extend([
        "-iex",
        "set breakpoint always-inserted on",
        "-iex",
        "set print frame-arguments none",
        "program",
    ]);
    let emulator = setting.is_foreign.then(|| emulate(folder)).transpose()?;
    arguments.extend(["-ex", "target remote socket"].into_iter().filter(|_| setting.is_foreign));
    let printed = folder.run(debugger, &[&arguments[..], &["-x", "stops.py"]].concat());
    if let Some(mut emulator) = emulator {
        emulator.kill().and_then(|()| emulator.wait())?;
    }
    let printed = printed?;
    if !printed.contains("\nfinished") {
        return Err(format!("gdb did not finish\n{printed}").into());
    }
    let lines = printed.lines().filter_map(|line| line.strip_prefix("stop "));
    lines.map(|line| read_stop(line).ok_or_else(|| format!("cannot read a stop\n{line}").into())).collect()
}

/// Starts the program under qemu, which waits for gdb on a socket in the folder.
fn emulate(folder: &Folder) -> Result<std::process::Child, Finding> {
    let arguments = ["-L", "/usr/aarch64-linux-gnu", "-g", "socket", "./program"];
    let mut emulator = Command::new("qemu-aarch64").args(arguments).current_dir(folder.path()).spawn()?;
    while !folder.path().join("socket").exists() && emulator.try_wait()?.is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Ok(emulator)
}

fn read_stop(line: &str) -> Option<(String, State)> {
    let mut words = line.split(' ');
    let (line, tick, pc) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?);
    let values =
        words.map(|word| word.split_once('=').and_then(|(name, value)| Some((name.into(), value.parse().ok()?))));
    Some((pc.into(), State { line, tick, values: values.collect::<Option<_>>()? }))
}
