//! Inspecting, editing, storing and linking IR. The crate's root has what building it takes.
//!
//! The handles here, such as [`Value`] and [`Block`], are bare indices into a [`Function`]. Those of the same names
//! in the root also know their builder.

pub use luffer_ir::{builder, evaluate, expand};

// Modules and their symbols.
pub use luffer_ir::{
    Attributes, BuildError, Constant, Data, DataAddress, Global, Initializer, Inlining, Linkage, MemoryUse, Module,
    ResultParameter, Sanitizers, Symbol, SymbolData, SymbolKind, TargetError, TargetInfo, TlsModel, VaMember,
    Visibility,
};

// Defences against wrong programs.
pub use luffer_ir::{ClearedRegisters, Hardening, StackFill, StackProtector};

// Types and signatures.
pub use luffer_ir::{
    Aggregate, BOOL, Convention, Extension, F32, F32X4, F64, F64X2, F80, F128, Field, I8, I8X16, I16, I16X8, I32,
    I32X4, I64, I64X2, I128, MAX_ALIGNMENT, MAX_TYPE_DEPTH, MAX_TYPE_SIZE, PTR, Parameter, RegisterPassing, Shape,
    Signature, SignatureId, Type, Types,
};

pub use luffer_ir::{
    F32X2, F32X8, F32X16, F64X4, F64X8, I8X8, I8X32, I8X64, I16X4, I16X16, I16X32, I32X2, I32X8, I32X16, I64X4, I64X8,
};

// The body of a function.
pub use luffer_ir::{
    AssemblyOperand, AssemblyRole, AtomicOperation, Bits, Block, CallClause, Case, Condition, Cursor, Definition, Edge,
    ExceptionTable, Flags, FloatCondition, FloatFreedom, Function, Handle, HandleMap, InlineAssembly, Inst, InstData,
    Ordering, Slot, SlotData, TrapCode, Value, ValueList, Values,
};

// The table of operations.
pub use luffer_ir::{Effect, Family, Opcode, OpcodeInfo, Payload, Routine, TypeRule, family};

// Control flow.
pub use luffer_ir::{
    CallTarget, Cfg, ColdBlocks, Dominators, FlowGraph, Frequencies, Loop, Loops, Observed, Odds, Predecessor,
};

// The features of processors.
pub use luffer_ir::{Feature, FeatureChoice, Features, UnknownFeature};

// What a target tells the passes.
pub use luffer_ir::{Costs, FloatChoice, NeutralCosts};

// Debug information.
pub use luffer_ir::{
    Bindings, DebugId, DebugItem, DebugKind, FileId, Holding, Home, HomeMemory, InlinedFrom, Location, SourceLocation,
};

// Checking, linking and the stored forms.
#[cfg(feature = "stored")]
pub use luffer_ir::{BINARY_MAGIC, BINARY_VERSION, BinaryError, from_binary, parse, to_binary};
pub use luffer_ir::{
    FunctionText, Line, LinkError, ParseError, TEXT_VERSION, VerifyError, check_instruction, link, verify,
    verify_function,
};
