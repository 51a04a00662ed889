//! Calls from the program to the host, and from the host back.
//!
//! A stop inside a callback, whether an error, a `longjmp` or an `exit`, has the host's frames between it and the
//! machine that made the call. It passes them by unwinding, as a panic would.

use crate::error::{ErrorKind, Escape, Outcome, Stop, broken_promise, escape};
use crate::lock;
use crate::machine::{Machine, Values};
use crate::program::{Program, Target};
use crate::thunks::{Thunk, cell_count};
use luffer_ir::{Function, Inst, Module, PTR, SignatureId, Symbol, Type, Types};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// What the interpreter needs of the process around it.
pub trait Host: Sync {
    /// The address of a function or variable that the module only declares. For a thread-local, this thread's.
    fn resolve(&self, name: &str) -> Option<usize>;

    /// Compiles a module that needs no symbol of the host's, and gives the addresses of these functions of it.
    /// The code lasts as long as the host, and an unwinder can pass through it.
    fn load(&self, module: Module, functions: &[Symbol]) -> Result<Vec<usize>, String>;

    /// The alignment of an argument that its code passes on the stack, or `None` if the address of a copy goes there.
    fn stack_alignment(&self, types: &Types, ty: Type) -> Option<u32> {
        Some(types.alignment(ty))
    }
}

/// The payload of the unwinding that carries [`ESCAPING`].
struct Escaping;

thread_local! {
    /// The calls of the host that this thread is inside.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The stop that is on its way out of a callback.
    static ESCAPING: Cell<Option<Box<Stop>>> = const { Cell::new(None) };
    /// A signal handler, with the signal's number, that arrived in the middle of an instruction.
    static SIGNAL: Cell<Option<(Symbol, u32)>> = const { Cell::new(None) };
}

impl Machine<'_> {
    pub fn call_host(&mut self, address: u64, id: SignatureId, arguments: &[u128]) -> Outcome<Values> {
        let (types, signature) = (&self.program.module.types, self.program.module.signature(id));
        let is_data = !matches!(self.state.memory.object(address.into()), Ok(None));
        if is_data || self.state.memory.check(address.into(), 1, false).is_err() {
            return Err(broken_promise(format_args!("a call of {address:#x}, where there is no function")));
        }
        let (destination, passed) = arguments.split_at(arguments.len() - signature.parameters.len());
        if let Some(ty) = signature.aggregate_result() {
            self.check(destination[0], types.size(ty), true)?;
        }
        for (parameter, &argument) in signature.parameters.iter().zip(passed).filter(|(each, _)| each.ty.is_aggregate())
        {
            self.check(argument, types.size(parameter.ty), false)?;
        }
        let mut cells = self.export_all(signature.argument_types().zip(arguments.iter().copied()));
        let (count, catches) = (cell_count(signature.value_results()), self.catching_frame().is_some());
        cells.resize(cells.len().max(count + 3), 0);
        self.run_thunk(if catches { Thunk::TryCall(id) } else { Thunk::Call(id) }, address, &mut cells)?;
        if catches && cells[count] & 1 != 0 {
            let exception = Escape::Exception(cells[count + 1] & PTR.mask(), (cells[count + 2] as u32).into());
            return Err(escape(exception, "an exception that nothing catches"));
        }
        Ok(self.import_all(signature.value_results(), &cells))
    }

    pub fn inline_assembly(&mut self, function: &Function, inst: Inst) -> Outcome {
        let (operands, types) = (function.operands(inst), function.results(inst).map(|value| function.type_of(value)));
        let typed = operands.iter().map(|&value| function.type_of(value)).zip(self.get_all(operands));
        let mut cells = self.export_all(typed);
        cells.resize(cells.len().max(cell_count(types.clone())), 0);
        self.run_thunk(Thunk::Assembly(function.symbol, inst), 0, &mut cells)?;
        let results = self.import_all(types, &cells);
        self.finish(&results);
        Ok(())
    }

    /// The address of a thunk, which is compiled on first use.
    pub fn thunk(&mut self, thunk: Thunk) -> Outcome<usize> {
        if let Some(&address) = self.state.thunks.get(&thunk) {
            return Ok(address);
        }
        let address = self.program.make_thunk(thunk)?;
        self.state.thunks.insert(thunk, address);
        Ok(address)
    }

    /// Runs a thunk that is not an entry. `cells` has room for all that it takes and gives.
    pub fn run_thunk(&mut self, thunk: Thunk, callee: u64, cells: &mut [u128]) -> Outcome {
        type Code = unsafe extern "C-unwind" fn(u64, *mut u128);
        // SAFETY: the host compiled the thunk with this signature.
        let code = unsafe { std::mem::transmute::<usize, Code>(self.thunk(thunk)?) };
        self.run_pending_signal()?;
        DEPTH.set(DEPTH.get() + 1);
        // SAFETY: the caller of `Interpreter::with_host` answers for what the program asks of the host.
        let outcome =
            self.state.released(|| catch_unwind(AssertUnwindSafe(|| unsafe { code(callee, cells.as_mut_ptr()) })));
        DEPTH.set(DEPTH.get() - 1);
        match (ESCAPING.take(), outcome) {
            (Some(stop), _) => Err(stop),
            (None, Err(panic)) => resume_unwind(panic),
            (None, Ok(())) => Ok(()),
        }
    }

    /// Lets other threads and signal handlers run.
    pub fn give_turn(&mut self) -> Outcome {
        if self.program.host.is_some() {
            let has_threads = self.state.has_threads;
            self.state.released(|| has_threads.then(std::thread::yield_now));
        }
        self.run_pending_signal()
    }

    fn run_pending_signal(&mut self) -> Outcome {
        let Some((handler, signal)) = SIGNAL.take() else { return Ok(()) };
        self.run_handler(self.program.addresses[handler], &[signal.into()])
    }

    fn run_callback(&mut self, function: Symbol, arguments: &[u128], list: usize) -> Outcome<Vec<u128>> {
        self.state.has_threads |= DEPTH.get() == 0;
        let module = self.program.module;
        match (
            self.program.targets.get(&(self.program.addresses[function] as u64)),
            module.symbol(function).signature(),
        ) {
            (Some(&Target::Library(symbol, routine)), Some(id)) => {
                let arguments = self.import_all(module.signature(id).argument_types(), arguments);
                Ok(self.call_library(symbol, routine, id, &arguments)?.to_vec())
            }
            _ => self.run_for_host(function, arguments, (list != 0).then_some(list as u128)),
        }
    }
}

/// Whether the running code was called by host code that the program called, so that it has frames further out.
pub(crate) fn is_in_callback() -> bool {
    DEPTH.get() > 0
}

/// What an entry thunk calls. `list` is its `va_list`, or null.
///
/// # Safety
///
/// `cells` holds the function's arguments, and has room for its results and for at least one cell.
pub(crate) unsafe extern "C-unwind" fn callback(program: &Program<'_>, function: u32, cells: *mut u128, list: usize) {
    let (function, module) = (Symbol(function), program.module);
    let Some(signature) = module.symbol(function).signature().map(|id| module.signature(id)) else { return };
    let count = cell_count(signature.argument_types());
    // SAFETY: as the caller promises.
    let cells =
        unsafe { std::slice::from_raw_parts_mut(cells, count.max(cell_count(signature.value_results())).max(1)) };
    if lock::is_held() {
        return SIGNAL.set(Some((function, cells[0] as u32)));
    }
    let outcome = Machine::new(program).run_callback(function, &cells[..count], list);
    match outcome {
        Ok(results) => cells.iter_mut().zip(results).for_each(|(cell, result)| *cell = result),
        Err(stop) if DEPTH.get() > 0 => {
            ESCAPING.set(Some(stop));
            resume_unwind(Box::new(Escaping));
        }
        Err(stop) => match (stop.escape, stop.error.kind) {
            (Some(Escape::ThreadExit(result)), _) => cells[0] = result,
            // Nothing of the interpreter is further out on this thread, so the stop can only end the process.
            (_, ErrorKind::Exit(status)) => std::process::exit(status),
            _ => {
                eprintln!("{}", stop.error);
                std::process::exit(1);
            }
        },
    }
}
