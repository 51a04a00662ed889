//! Writes compiled modules as ELF objects, and the tables that unwinders and debuggers read.
//!
//! [`write_object`] is the way in. The JIT shares [`unwind`] and describes its code with [`write_debugger_object`].
#![forbid(unsafe_code)]

#[cfg(feature = "assembly")]
mod assembly;
mod debugger;
mod dwarf;
mod elf;
mod exceptions;
mod link;
mod placement;
mod properties;
pub mod root_walk;
pub mod unwind;

#[cfg(feature = "assembly")]
pub use assembly::write_assembly;
pub use debugger::write_debugger_object;
pub use exceptions::{Exceptions, call_library, helper};
pub use link::write_difference;

use luffer_codegen::{CompiledModule, Target};
use luffer_ir::Module;

/// How to arrange an object.
#[derive(Clone, Debug, Default)]
pub struct ObjectOptions {
    /// Each function has a section of its own, which a linker can drop.
    pub function_sections: bool,
    /// Each global has a section of its own.
    pub data_sections: bool,
    /// Prefixes to replace in the paths that debuggers are told, as old and new. The last match wins.
    pub debug_prefix_map: Vec<(String, String)>,
}

/// Why a module cannot be an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectError {
    /// The symbol at fault, or else the module.
    pub name: String,
    /// The cause.
    pub message: String,
}

impl std::error::Error for ObjectError {}

impl std::fmt::Display for ObjectError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, message } = self;
        write!(f, "cannot write `{name}` to an object: {message}")
    }
}

impl ObjectError {
    fn new(name: &str, message: impl ToString) -> Self {
        Self { name: name.into(), message: message.to_string() }
    }
}

/// Writes a relocatable ELF object with a module's data and code, and an `.eh_frame` that describes every function.
/// It has DWARF 5 if the module has source locations or debug items.
pub fn write_object(
    module: &Module,
    compiled: &CompiledModule,
    target: &dyn Target,
    options: &ObjectOptions,
) -> Result<Vec<u8>, ObjectError> {
    let placement = placement::place(module, compiled, target, options)?;
    let mut linker = link::Linker::new(module, target, placement)?;
    let assembled = linker.add_assembly(compiled, target)?;
    linker.relocate_code(compiled)?;
    linker.relocate_data()?;
    linker.add_initializers()?;
    linker.add_unwind_tables(compiled, &assembled)?;
    linker.add_debugging(compiled, options)?;
    linker.add_versions(&assembled)?;
    linker.finish()
}
