//! What the rest of Luffer asks of an instruction set.
//!
//! A [`Target`] compiles functions. Its [`InstructionSet`], [`ObjectFormat`] and [`Host`] have the numbers and the
//! scraps of machine code that the object writer and the JIT need, so that neither knows an instruction or a register.

use crate::{Access, CompiledFunction, Disassembler, Host, InstructionSet, ObjectFormat};
use luffer_ir::{Attributes, Function, Linkage, Module, RegisterPassing, Symbol, SymbolKind, TlsModel, Visibility};

/// Where code is going to live, which decides how it reaches symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    /// In an executable, position independent or not.
    Executable,
    /// In an executable or a shared library.
    #[default]
    Shared,
    /// In the JIT's memory.
    Jit,
}

impl RelocationModel {
    /// How code takes the address of a symbol that is not thread-local. Calls always use [`Access::Call`].
    pub fn address_access(self, module: &Module, symbol: Symbol) -> Access {
        let is_chosen_late = || module.symbol(module.resolve_alias(symbol)).is_resolver();
        if self.is_near(module, symbol) && !is_chosen_late() { Access::Direct } else { Access::Got }
    }

    /// How code finds a thread-local.
    pub fn thread_access(self, module: &Module, symbol: Symbol) -> Access {
        match (self, module.symbol(symbol).tls_model) {
            // The JIT places thread-locals itself, and a descriptor finds the host's wherever they are.
            (Self::Jit, _) => Access::ThreadDescriptor,
            (_, TlsModel::LocalExec) | (Self::Executable, TlsModel::LocalDynamic) => Access::ThreadOffset,
            (Self::Executable, _) if self.is_near(module, symbol) => Access::ThreadOffset,
            (Self::Executable, _) | (_, TlsModel::InitialExec) => Access::ThreadOffsetInGot,
            (Self::Shared, TlsModel::Automatic | TlsModel::LocalDynamic) => Access::ThreadDescriptor,
        }
    }

    /// Whether the symbol is sure to end up in the same image as the code.
    fn is_near(self, module: &Module, symbol: Symbol) -> bool {
        let data = module.symbol(symbol);
        if data.linkage == Linkage::Internal || matches!(data.kind, SymbolKind::Label(_)) {
            return true;
        }
        let hidden = data.visibility == Visibility::Hidden;
        match self {
            Self::Jit => data.is_defined(),
            _ if !data.is_defined() => hidden && data.linkage != Linkage::Weak,
            Self::Executable => true,
            // An executable may hold the copy of a protected global, or the canonical address of a protected function.
            Self::Shared => hidden,
        }
    }
}

/// Which register allocator runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Allocator {
    /// Assigns registers and encodes on the spot, for `-O0`.
    Spot,
    /// Looks at the whole function first.
    #[default]
    Global,
}

/// How to compile a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodegenOptions {
    /// Which register allocator runs.
    pub allocator: Allocator,
    /// Where the code is going to live.
    pub relocation_model: RelocationModel,
    /// Every frame is linked to its caller's through the frame pointer.
    pub frame_pointers: bool,
    /// The allocation is proved right. A debug build proves the global allocator's in any case.
    pub checks_allocation: bool,
    /// Nothing calls the function through a pointer, so its entry needs no [mark](luffer_ir::Hardening::marks_targets).
    pub is_only_called: bool,
}

impl CodegenOptions {
    /// These options, with what a function's attributes ask for.
    pub fn for_function(self, attributes: Attributes) -> Self {
        Self {
            allocator: if attributes.unoptimized { Allocator::Spot } else { self.allocator },
            frame_pointers: self.frame_pointers || attributes.frame_pointer,
            ..self
        }
    }
}

/// Why a verified function could not be compiled: it is past a limit, or its assembly text is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodegenError {
    /// The function's name.
    pub function: String,
    /// The cause, with the source location if there is one.
    pub message: String,
}

impl std::error::Error for CodegenError {}

impl std::fmt::Display for CodegenError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { function, message } = self;
        write!(f, "in function `{function}`: {message}")
    }
}

impl CodegenError {
    /// An error in `function`.
    pub fn new(module: &Module, function: &Function, message: impl Into<String>) -> Self {
        Self { function: module.symbol(function.symbol).name().into(), message: message.into() }
    }

    /// An error at one of its instructions.
    pub fn at(module: &Module, function: &Function, inst: luffer_ir::Inst, message: String) -> Self {
        match function.locations.get(function.location(inst)).and_then(|at| Some((module.files().get(at.file)?, at))) {
            Some((file, at)) => Self::new(module, function, format!("{file}:{}:{}: {message}", at.line, at.column)),
            None => Self::new(module, function, message),
        }
    }
}

/// An instruction set, with its calling convention and the features that code may use.
pub trait Target: RegisterPassing + Send + Sync {
    /// The processor's features, before a function's attributes change them.
    fn features(&self) -> luffer_ir::Features {
        luffer_ir::Features::default()
    }

    /// The features that its processors may have. A function that is to use any other is refused.
    fn possible_features(&self) -> luffer_ir::Features {
        luffer_ir::Features::ALL
    }

    /// What steers the passes.
    fn costs(&self) -> &dyn luffer_ir::Costs {
        &luffer_ir::NeutralCosts
    }

    /// A compiler for one thread.
    fn function_compiler(&self) -> Box<dyn FunctionCompiler>;

    /// What loaders and unwinders need to know of its code.
    fn instruction_set(&self) -> &'static dyn InstructionSet;

    /// What the object writer needs to know.
    fn object_format(&self) -> &'static dyn ObjectFormat;

    /// What lists its code as assembly text, if anything does.
    fn disassembler(&self) -> Option<Disassembler> {
        None
    }

    /// Assembles text that stands outside functions.
    fn assemble(&self, _text: &str) -> Result<crate::assembly::Program, String> {
        Err(format!("{} has no assembler", self.info().name))
    }

    /// What the JIT needs to know. A target that only writes objects has none.
    fn host(&self) -> Option<&'static dyn Host> {
        None
    }
}

/// Compiles one function after another, and keeps its buffers from each to the next.
pub trait FunctionCompiler: Send {
    /// Compiles a verified function of `module`, which need not hold it at the moment.
    fn compile(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
    ) -> Result<CompiledFunction, CodegenError>;

    /// The copy of a function that selection sees, if that differs from the function.
    fn legalize(&self, module: &Module, function: &Function) -> Result<Option<Function>, CodegenError>;

    /// Compiles a function as [`legalize`](Self::legalize) has left it, and says what was decided on the way.
    fn explain(
        &mut self,
        module: &Module,
        function: &Function,
        options: &CodegenOptions,
    ) -> Result<Explanation, CodegenError>;
}

/// A compiled function, with the decisions that people like to see.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The code.
    pub code: CompiledFunction,
    /// The instructions that were selected on their own, in order. The rest are absorbed by their users, or unused.
    pub roots: Vec<luffer_ir::Inst>,
    /// The registers and slots that each value is written to or read from. Only the global allocator keeps them.
    pub places: Option<Vec<(luffer_ir::Value, Vec<String>)>>,
}
