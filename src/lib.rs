//! Luffer, a code generator for people who implement languages.
//!
//! Describe a program in a [`Module`], writing each function with a [`Builder`]. Then a [`Jit`] runs it in this
//! process, or a [`Compiler`] turns it into an ELF object or an executable. The README starts with a whole example.
#![deny(unsafe_code)]

mod compiler;
pub mod engine;
mod error;
#[cfg(feature = "explain")]
mod explain;
#[cfg(feature = "interpreter")]
pub mod interpreter;
pub mod ir;
mod jit;
#[cfg(feature = "linker")]
pub mod linker;
mod options;
pub mod passes;
#[cfg(feature = "plugins")]
pub mod plugin;
pub mod profile;
#[cfg(feature = "reduce")]
mod reduce;
mod roots;
#[cfg(feature = "sanitizers")]
pub mod sanitizers;
mod target;
pub mod unwind;

pub use compiler::Compiler;
pub use error::Error;
pub use jit::Jit;
pub use options::{Checks, Cpu, Options};
#[cfg(feature = "reduce")]
pub use reduce::reduce;
pub use roots::Roots;

pub use luffer_codegen::RelocationModel;
pub use luffer_ir::builder::{Access, Block, Builder, Callee, Cases, Clause, Local, Returned, Target, Value, Variable};
pub use luffer_ir::{
    AtomicOperation, BOOL, BuildError, Condition, Constant, Convention, DebugId, DebugItem, DebugKind, F32, F32X4, F64,
    F64X2, F80, F128, Flags, FloatCondition, I8, I8X16, I16, I16X8, I32, I32X4, I64, I64X2, I128, Inlining, Linkage,
    Module, Ordering, PTR, Parameter, Signature, Symbol, TrapCode, Type, Visibility,
};
pub use luffer_ir::{
    F32X2, F32X8, F32X16, F64X4, F64X8, FloatFreedom, I8X8, I8X32, I8X64, I16X4, I16X16, I16X32, I32X2, I32X8, I32X16,
    I64X4, I64X8, Opcode,
};
pub use luffer_jit::{
    Callable, Code, DynamicFunction, Engine, Entered, Form, Frame, Function, FunctionPointer, JitError, JitOptions,
    Passable, Results, Returns, Scalar, SourcePlace, Strategy, SymbolName, Trap, Usage, Version, passable,
};
pub use luffer_object_emit::{Exceptions, ObjectError};
pub use luffer_passes::{Level, Pipeline};
pub use target_lexicon::Triple;

pub use luffer_codegen as codegen;
#[cfg(feature = "c")]
pub use luffer_frontend_c as c;
#[cfg(feature = "llvm")]
pub use luffer_frontend_llvm as llvm;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/calculator.md")]
struct Calculator;

#[cfg(doctest)]
#[doc = include_str!("../docs/debugging.md")]
struct Debugging;

#[cfg(doctest)]
#[doc = include_str!("../docs/hardening.md")]
struct HardeningManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/vectors.md")]
struct Vectors;

#[cfg(doctest)]
#[doc = include_str!("../docs/runtimes.md")]
struct Runtimes;

#[cfg(doctest)]
#[doc = include_str!("../docs/profiles.md")]
struct Profiles;

#[cfg(doctest)]
#[doc = include_str!("../docs/passes.md")]
struct Passes;
