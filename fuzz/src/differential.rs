//! Runs one module in every way that there is, and compares what happens.
//!
//! The module's function `entry` takes nothing and gives an `i64`. What happens is its result or its trap, and the
//! bytes that it leaves in the global `memory`, if there is one.

use crate::tools::Folder;
use crate::{Finding, compile_c};
use luffer::interpreter::{ErrorKind, Interpreter};
use luffer::ir::{Function, FunctionText};
use luffer::passes::Observer;
use luffer::{Checks, Compiler, Cpu, Jit, JitOptions, Level, Module, Options, Pipeline, Strategy, TrapCode};
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Far more instructions than a generated program runs.
const FUEL: u64 = 20_000_000;

/// What running a module does.
#[derive(PartialEq, Eq)]
pub struct Behaviour {
    pub(crate) result: Result<u64, TrapCode>,
    memory: Vec<u8>,
}

impl Behaviour {
    pub(crate) fn expect(&self, found: Result<Behaviour, Finding>, place: &str) -> Result<(), Finding> {
        let found = found.map_err(|error| format!("{place} fails\n{error}"))?;
        if found.result != self.result {
            return Err(format!("{place} is wrong\nit gives {:x?}, and not {:x?}", found.result, self.result).into());
        }
        match self.memory.iter().zip(&found.memory).position(|(expected, found)| expected != found) {
            Some(offset) => Err(format!("{place} is wrong\n`memory` differs at offset {offset}").into()),
            None => Ok(()),
        }
    }
}

/// The verifier, after each pass.
struct Verifier;

impl Observer for Verifier {
    fn after(&mut self, _pass: &str, module: &Module, function: Option<&Function>) -> Result<(), String> {
        let verified =
            function.map_or_else(|| luffer::ir::verify(module), |body| luffer::ir::verify_function(module, body));
        verified.map_err(|error| format!("\n{error}"))
    }
}

/// Notes which passes change a module, as a measure of how much of the optimiser a generator reaches.
#[derive(Default)]
struct Changes {
    before: String,
    passes: BTreeSet<String>,
}

impl Changes {
    fn text(module: &Module, function: Option<&Function>) -> String {
        function.map_or_else(|| module.to_string(), |function| FunctionText::new(module, function).to_string())
    }
}

impl Observer for Changes {
    fn before(&mut self, _pass: &str, module: &Module, function: Option<&Function>) -> bool {
        self.before = Self::text(module, function);
        true
    }

    fn after(&mut self, pass: &str, module: &Module, function: Option<&Function>) -> Result<(), String> {
        self.passes.extend((self.before != Self::text(module, function)).then(|| pass.into()));
        Ok(())
    }
}

/// The names of the passes of `-O2` that change a module.
pub fn effective_passes(mut module: Module) -> Result<BTreeSet<String>, Finding> {
    let mut changes = Changes::default();
    Compiler::new(Level::O2)?.optimize_observed(&mut module, &mut changes)?;
    Ok(changes.passes)
}

/// The module after a level's passes, each of which must leave it valid.
pub(crate) fn optimized(module: &Module, level: Level) -> Result<Module, luffer::Error> {
    let mut module = module.clone();
    Compiler::new(level)?.optimize_observed(&mut module, &mut Verifier)?;
    Ok(module)
}

/// The size of the global `memory`, or zero.
fn memory_size(module: &Module) -> usize {
    let global = module.lookup("memory").and_then(|symbol| module.symbol(symbol).global());
    global.map_or(0, |global| module.types.size(global.ty) as usize)
}

/// The module joined with the functions of the C library that generated C calls, if it calls any.
fn with_library(module: &Module) -> Result<Option<Module>, Finding> {
    static LIBRARY: LazyLock<Module> =
        LazyLock::new(|| compile_c(crate::c::library::DEFINITIONS.as_bytes()).expect("the definitions are valid C"));
    let is_needed = LIBRARY.symbols().any(|(_, data)| module.lookup(data.name()).is_some());
    Ok(is_needed.then(|| luffer::ir::link(&module.name, vec![module.clone(), LIBRARY.clone()])).transpose()?)
}

/// What the interpreter says that a module does, with `fresh` in the memory that it has not written.
pub(crate) fn interpret(module: &Module, fresh: u8) -> Result<Behaviour, Finding> {
    let whole = with_library(module)?;
    let module = whole.as_ref().unwrap_or(module);
    let interpreter = if module.bodies().any(|function| !function.assembly.is_empty()) {
        // SAFETY: a generated program asks nothing of the host but to run assembly that touches no memory.
        unsafe { Interpreter::with_host(module, Box::new(luffer::interpreter::JitHost::new()?)) }?
    } else {
        Interpreter::new(module)?
    };
    interpreter.set_fuel(FUEL);
    interpreter.set_fresh_byte(fresh);
    let result = match interpreter.call(module.lookup("entry").ok_or("there is no `entry`")?, &[]) {
        Ok(results) => Ok(*results.first().ok_or("`entry` gives nothing")? as u64),
        Err(error) => match error.kind {
            ErrorKind::Trap(code) if code != TrapCode::MEMORY_FAULT && code != TrapCode::STACK_OVERFLOW => Err(code),
            _ => return Err(error.into()),
        },
    };
    let address = module.lookup("memory").and_then(|symbol| interpreter.address(symbol));
    Ok(Behaviour { result, memory: interpreter.read(address.unwrap_or(0), memory_size(module))? })
}

/// What a module does as machine code, with the allocator of a level, its checker on, and no passes.
pub(crate) fn execute(module: &Module, options: Options) -> Result<Behaviour, Finding> {
    let pipeline = Some(Pipeline::from_names("none", &[])?);
    run(&Jit::new(Options { pipeline, check: Some(Checks::ALL), ..options })?, module)
}

/// What a module does when its functions and loops are optimised while it runs, each after a few counts.
fn execute_in_tiers(module: &Module) -> Result<Behaviour, Finding> {
    // Any number will do that differs between programs and stays the same for one.
    let threshold = module.bodies().map(Function::inst_count).sum::<usize>() as u32 % 8;
    let options = JitOptions { background: false, ..Strategy::Tiered { threshold }.into() };
    let jit = Jit::with(Options { check: Some(Checks::ALL), ..Level::O2.into() }, options)?;
    let behaviour = run(&jit, module)?;
    if jit.usage().left_quick == 0 { Ok(behaviour) } else { Err("hot code cannot be optimised".into()) }
}

fn run(jit: &Jit, module: &Module) -> Result<Behaviour, Finding> {
    let code = jit.load(module)?;
    // SAFETY: the interpreter has run the same program and found no undefined behaviour.
    let result = unsafe { code.get::<extern "C" fn() -> u64>("entry")?.try_call(()) }.map_err(|trap| trap.code);
    let memory = match memory_size(module) {
        0 => Vec::new(),
        // SAFETY: the global has this size, and `code` keeps it alive.
        size => unsafe { std::slice::from_raw_parts(code.address("memory")?.cast::<u8>(), size) }.to_vec(),
    };
    Ok(Behaviour { result, memory })
}

/// Checks each level's passes, and each allocator before and after them, against the interpreter.
pub fn check_module(module: &Module) -> Result<Behaviour, Finding> {
    let invalid = |error| format!("the program is not valid\n{error}");
    let expected = interpret(module, 0xaa).map_err(invalid)?;
    // A reduced program may have come to read what it never wrote.
    expected.expect(interpret(module, 0x55), "a second run").map_err(invalid)?;
    expected.expect(execute(module, Level::O2.into()), "the -O2 back end without passes")?;
    let middling = if crate::IS_X86 { Cpu::Level2 } else { Cpu::Baseline };
    for (level, cpu) in [(Level::O0, Cpu::Baseline), (Level::O1, middling), (Level::O2, Cpu::Host)] {
        let module = optimized(module, level)?;
        expected.expect(interpret(&module, 0xaa), &format!("the IR after the passes of -{level:?}"))?;
        let options = Options { cpu, frame_pointers: level == Level::O1, ..level.into() };
        expected.expect(execute(&module, options), &format!("the machine code of -{level:?}"))?;
    }
    expected.expect(execute_in_tiers(module), "the tiered JIT")?;
    Ok(expected)
}

/// Checks a generated C program's IR and its executable, and then its result against another compiler's.
pub(crate) fn check_c(source: &[u8], compiler: &str) -> Result<(), Finding> {
    let ours = check_module(&compile_c(source)?)?.result.map_err(|code| format!("the program traps: {code}"))?;
    if !crate::c::types::can_judge(compiler, source) {
        return Ok(());
    }
    let folder = Folder::new()?;
    let level = if source.len().is_multiple_of(2) { Level::O0 } else { Level::O2 };
    folder.link(&mut compile_c(&[b"#define MAIN\n", source].concat())?, level)?;
    let linked: u64 = folder.run_program()?.trim().parse()?;
    if linked != ours {
        return Err(format!("the executable of -{level:?} differs from the IR\n{linked:x} and {ours:x}").into());
    }
    folder.write("case.c", source)?;
    folder.run(compiler, &["-w", "-DMAIN", "case.c", "-o", "program"])?;
    let theirs: u64 = folder.run_program()?.trim().parse()?;
    if ours == theirs {
        Ok(())
    } else {
        Err(format!("the front end differs from {compiler}\n{ours:x} and {theirs:x}").into())
    }
}
