//! Runs Luffer's IR directly, and checks what the machine would not. It is the oracle for every other stage.
//!
//! It stops at an access out of bounds, a use after free or after return, a write to read-only data or a broken
//! promise, with the source line and a backtrace. The program's memory is real host memory, so with a [`Host`] it
//! shares that memory with libc, which it calls and is called back by.
//!
//! ```
//! use luffer_interpreter::{ErrorKind, Interpreter};
//! use luffer_ir::{I32, Module, Signature, TrapCode};
//!
//! let mut module = Module::new("demo");
//! let divide = module.define("divide", Signature::new([I32, I32], [I32]), |b| {
//!     b.ret([b.div(b.param(0), b.param(1))]);
//! })?;
//! let interpreter = Interpreter::new(&module)?;
//! assert_eq!(interpreter.call(divide, &[42, 6])?, [7]);
//! assert_eq!(interpreter.call(divide, &[42, 0]).unwrap_err().kind, ErrorKind::Trap(TrapCode::DIVISION_BY_ZERO));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod calls;
mod error;
mod host;
mod library;
mod lock;
mod machine;
mod memory;
mod program;
mod system;
mod thunks;
mod vectors;

pub use error::{Error, ErrorKind, Place};
pub use host::Host;

use luffer_ir::{I32, Module, PTR, Symbol};
use machine::Machine;
use memory::Kind;
use program::Program;
use thunks::cell_count;

/// A verified module, with its globals in memory.
pub struct Interpreter<'module> {
    /// Boxed, because the host's callbacks hold its address.
    program: Box<Program<'module>>,
}

impl<'module> Interpreter<'module> {
    /// An interpreter that keeps the program to its own memory. Of libc there is only what the interpreter does
    /// itself: `malloc` and its family, `setjmp`, `longjmp`, `atexit` and `exit`.
    pub fn new(module: &'module Module) -> Result<Self, Error> {
        Ok(Self { program: Program::link(module, None)? })
    }

    /// An interpreter whose program may call the host's functions and touch the host's memory.
    ///
    /// # Safety
    ///
    /// `host` must do as [`Host`] says. The program can then do whatever compiled code can, so it must use the host's
    /// functions and memory rightly, and the host must be done with the program's before the interpreter is dropped.
    pub unsafe fn with_host(module: &'module Module, host: Box<dyn Host + 'module>) -> Result<Self, Error> {
        Ok(Self { program: Program::link(module, Some(host))? })
    }

    /// Stops the program with [`ErrorKind::OutOfFuel`] after this many more instructions. There is no limit at first.
    pub fn set_fuel(&self, instructions: u64) {
        self.program.lock().fuel = instructions;
    }

    /// Sets what new slots and small heap blocks hold, which is `0xaa` at first. A program whose result changes with
    /// it reads memory that it never wrote.
    pub fn set_fresh_byte(&self, byte: u8) {
        self.program.lock().fresh = byte;
    }

    /// Calls a function. Arguments and results are bits, as in [`luffer_ir::evaluate`], and follow
    /// [`Signature::argument_types`](luffer_ir::Signature::argument_types). A vector takes one for each 128 bits.
    pub fn call(&self, function: Symbol, arguments: &[u128]) -> Result<Vec<u128>, Error> {
        let module = self.program.module;
        let body = module.contains(function).then(|| module.body(module.resolve_alias(function))).flatten();
        let body = body.ok_or_else(|| Error::link(format!("{function} is not a function with a body")))?;
        let signature = module.signature(body.signature);
        let count = cell_count(signature.argument_types());
        if count != arguments.len() {
            let name = module.symbol(function).name();
            return Err(Error::link(format!("`{name}` takes {count} arguments, found {}", arguments.len())));
        }
        Machine::new(&self.program).run_for_host(body.symbol, arguments, None).map_err(|stop| stop.error)
    }

    /// The address of a global or function that the module defines or uses. A thread-local has none.
    pub fn address(&self, symbol: Symbol) -> Option<usize> {
        let address = self.program.addresses.get(symbol).filter(|_| self.program.module.contains(symbol));
        address.map(|&pointer| pointer as usize).filter(|&address| address != 0)
    }

    /// A copy of the program's memory, which is checked as its own reads are.
    pub fn read(&self, address: usize, size: usize) -> Result<Vec<u8>, Error> {
        let mut machine = Machine::new(&self.program);
        machine.bytes(address as u128, size as u64).map(|bytes| bytes.to_vec()).map_err(|stop| stop.error)
    }

    /// Runs the module's constructors.
    pub fn run_constructors(&self) -> Result<(), Error> {
        self.construct(&[])
    }

    /// Runs the constructors, `main`, the `atexit` handlers and the destructors, and gives the exit status.
    /// The first argument is the program's name.
    pub fn run_main(&self, arguments: &[impl AsRef<[u8]>]) -> Result<i32, Error> {
        let module = self.program.module;
        let main = module.lookup("main").map(|main| module.resolve_alias(main));
        let main = main.filter(|&main| module.body(main).is_some()).ok_or_else(|| Error::link("there is no `main`"))?;
        let arguments = self.main_arguments(arguments).map_err(|stop| stop.error)?;
        let outcome = self.construct(&arguments).and_then(|()| {
            let mut machine = Machine::new(&self.program);
            let results = machine.run_for_host(main, &arguments, None).map_err(|stop| stop.error)?;
            machine.run_exit_handlers().map_err(|stop| stop.error)?;
            Ok(results.first().map_or(0, |&status| I32.sign_extend(status) as i32))
        });
        match outcome {
            Err(Error { kind: ErrorKind::Exit(status), .. }) => Ok(status),
            outcome => outcome,
        }
    }

    fn construct(&self, arguments: &[u128]) -> Result<(), Error> {
        let module = self.program.module;
        let mut constructors = module.constructors.clone();
        constructors.sort_by_key(|constructor| constructor.priority);
        for constructor in constructors {
            let function = self.program.addresses[constructor.function];
            Machine::new(&self.program).run_handler(function, arguments).map_err(|stop| stop.error)?;
        }
        Ok(())
    }

    /// `argc`, `argv` and `envp`.
    fn main_arguments(&self, arguments: &[impl AsRef<[u8]>]) -> error::Outcome<[u128; 3]> {
        let mut machine = Machine::new(&self.program);
        let count = arguments.len() as u64;
        let vector = machine.state.memory.allocate(Kind::Arguments, 8 * (count + 1), 8, 0)?;
        for (index, argument) in arguments.iter().map(AsRef::as_ref).enumerate() {
            let text = machine.state.memory.allocate(Kind::Arguments, argument.len() as u64 + 1, 1, 0)?;
            machine.bytes_mut(text, argument.len() as u64)?.copy_from_slice(argument);
            machine.store(vector + 8 * index as u128, PTR, text)?;
        }
        let environment = match self.program.resolve("environ") {
            Some(variable) => machine.load(variable.into(), PTR)?,
            None => vector + 8 * u128::from(count),
        };
        Ok([count.into(), vector, environment])
    }
}
