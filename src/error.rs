//! The one error type of the embedding interface.

use std::fmt;

/// Anything that can go wrong between a module and its running code.
#[non_exhaustive]
pub enum Error {
    /// The builder or the module was misused.
    Build(luffer_ir::BuildError),
    /// A text is not a valid module.
    Parse(luffer_ir::ParseError),
    /// A module is not valid.
    Verify(luffer_ir::VerifyError),
    /// A module is for another target.
    Target(luffer_ir::TargetError),
    /// A list of processor features names an unknown one.
    Feature(luffer_ir::UnknownFeature),
    /// A pipeline could not be made or finished.
    Pass(luffer_passes::PassError),
    /// A profile is damaged, or could not be read or written.
    Profile(crate::profile::ProfileError),
    /// A sanitiser is unknown, or cannot work here. The text names it.
    Sanitizer(String),
    /// A function is past a limit, or its inline assembly is wrong.
    Codegen(luffer_codegen::CodegenError),
    /// A module cannot be written as an object.
    Object(luffer_object_emit::ObjectError),
    /// Modules cannot be an executable or a shared library.
    #[cfg(feature = "linker")]
    Link(luffer_linker::LinkError),
    /// A module has something that LLVM's IR cannot say.
    #[cfg(feature = "emit-llvm")]
    Llvm(luffer_llvm_emit::LlvmError),
    /// The JIT could not load a module or find a symbol.
    Jit(luffer_jit::JitError),
    /// Generated code trapped.
    Trap(luffer_jit::Trap),
    /// A plug-in could not be loaded.
    Plugin {
        /// Its file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        message: String,
    },
    /// The module does not define the function that was asked for.
    NoSuchFunction(String),
    /// There is no back end for this machine.
    UnsupportedTarget(String),
    /// A JIT was asked for code for this machine, which is not its host.
    ForeignTarget(String),
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if let Self::Jit(error) = self { error.source() } else { None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Build(error) => error.fmt(f),
            Self::Parse(error) => error.fmt(f),
            Self::Verify(error) => error.fmt(f),
            Self::Target(error) => error.fmt(f),
            Self::Feature(error) => error.fmt(f),
            Self::Pass(error) => error.fmt(f),
            Self::Profile(error) => error.fmt(f),
            Self::Sanitizer(message) => f.write_str(message),
            Self::Codegen(error) => error.fmt(f),
            Self::Object(error) => error.fmt(f),
            #[cfg(feature = "linker")]
            Self::Link(error) => error.fmt(f),
            #[cfg(feature = "emit-llvm")]
            Self::Llvm(error) => error.fmt(f),
            Self::Jit(error) => error.fmt(f),
            Self::Trap(error) => error.fmt(f),
            Self::Plugin { path, message } => write!(f, "cannot load the plug-in `{}`: {message}", path.display()),
            Self::NoSuchFunction(name) => write!(f, "the module defines no function `{name}`"),
            Self::ForeignTarget(triple) => {
                write!(f, "code for `{triple}` cannot run in this process, which is for `{}`", crate::Triple::host())
            }
            Self::UnsupportedTarget(triple) => {
                write!(
                    f,
                    "the target `{triple}` is not supported; Luffer generates code for x86-64 Linux and, with the feature `aarch64`, for AArch64 Linux"
                )
            }
        }
    }
}

// `unwrap` and `main` show an error through `Debug`, so it reads as well as `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "sanitizers")]
impl From<luffer_sanitizers::SanitizerError> for Error {
    fn from(cause: luffer_sanitizers::SanitizerError) -> Self {
        Self::Sanitizer(cause.message)
    }
}

macro_rules! conversions {
    ($($variant:ident($cause:ty),)*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::$variant(cause)
            }
        }
    )*};
}

conversions! {
    Build(luffer_ir::BuildError),
    Parse(luffer_ir::ParseError),
    Verify(luffer_ir::VerifyError),
    Target(luffer_ir::TargetError),
    Feature(luffer_ir::UnknownFeature),
    Pass(luffer_passes::PassError),
    Profile(crate::profile::ProfileError),
    Codegen(luffer_codegen::CodegenError),
    Object(luffer_object_emit::ObjectError),
    Jit(luffer_jit::JitError),
    Trap(luffer_jit::Trap),
}

#[cfg(feature = "linker")]
conversions! {
    Link(luffer_linker::LinkError),
}
