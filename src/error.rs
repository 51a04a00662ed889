//! The one error type of the embedding interface.

use std::fmt;

/// Anything that can go wrong between a module and its running code.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder or the module was misused.
    #[error(transparent)]
    Build(#[from] luffer_ir::BuildError),
    /// A text is not a valid module.
    #[error(transparent)]
    Parse(#[from] luffer_ir::ParseError),
    /// A module is not valid.
    #[error(transparent)]
    Verify(#[from] luffer_ir::VerifyError),
    /// A pipeline could not be made or finished.
    #[error(transparent)]
    Pass(#[from] luffer_passes::PassError),
    /// A function is past a limit, or its inline assembly is wrong.
    #[error(transparent)]
    Codegen(#[from] luffer_codegen::CodegenError),
    /// A module cannot be written as an object.
    #[error(transparent)]
    Object(#[from] luffer_object_emit::ObjectError),
    /// The JIT could not load a module or find a symbol.
    #[error(transparent)]
    Jit(#[from] luffer_jit::JitError),
    /// Generated code trapped.
    #[error(transparent)]
    Trap(#[from] luffer_jit::Trap),
    /// A plug-in could not be loaded.
    #[error("cannot load the plug-in `{}`: {message}", path.display())]
    Plugin {
        /// Its file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        message: String,
    },
    /// The module does not define the function that was asked for.
    #[error("the module defines no function `{0}`")]
    NoSuchFunction(String),
    /// There is no back end for this machine.
    #[error("the target `{0}` is not supported; Luffer generates code for x86-64 Linux")]
    UnsupportedTarget(String),
}

// `unwrap` and `main` show an error through `Debug`, so it reads as well as `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
