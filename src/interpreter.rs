//! The checking interpreter, and the host that lets its programs use libc.
//!
//! ```
//! use luffer::interpreter::{Interpreter, JitHost};
//! use luffer::{I32, Module, PTR, Signature};
//!
//! let mut module = Module::new("demo");
//! module.define("main", Signature::new([], [I32]), |b| {
//!     b.ret([b.call(b.declare("atoi", Signature::new([PTR], [I32])), [b.string("42")])]);
//! })?;
//! // SAFETY: the program calls `atoi` rightly.
//! let interpreter = unsafe { Interpreter::with_host(&module, Box::new(JitHost::new()?)) }?;
//! assert_eq!(interpreter.run_main(&["demo"])?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use luffer_interpreter::{Error, ErrorKind, Host, Interpreter, Place};

use crate::{Jit, JitError, Level, Module, Symbol};
use luffer_ir::{Type, Types};

/// Finds this process's symbols, and compiles the interpreter's ways to and from them, with a JIT of its own.
pub struct JitHost(Jit, &'static dyn luffer_codegen::Host);

impl JitHost {
    /// A host with the process's symbols, libc's and libm's among them.
    pub fn new() -> Result<Self, crate::Error> {
        let jit = Jit::new(Level::O0)?;
        Ok(Self(jit, crate::target::choose(&Level::O0.into())?.host().ok_or(JitError::UnsupportedHost)?))
    }

    /// The JIT, to which further symbols and libraries can be added.
    pub fn jit(&self) -> &Jit {
        &self.0
    }
}

impl Host for JitHost {
    fn resolve(&self, name: &str) -> Option<usize> {
        self.0.address(name).ok().map(|address| address as usize)
    }

    fn load(&self, module: Module, functions: &[Symbol]) -> Result<Vec<usize>, String> {
        let code = self.0.load(module).map_err(|error| error.to_string())?;
        let addresses = functions.iter().map(|&function| code.address(function).map(|address| address as usize));
        let addresses = addresses.collect::<Result<_, _>>().map_err(|error| error.to_string());
        code.keep();
        addresses
    }

    fn stack_alignment(&self, types: &Types, ty: Type) -> Option<u32> {
        self.1.stack_alignment(types, ty)
    }
}
