//! Luffer's typed SSA IR: its data structures, the checked [`builder`], and what each operation means.
//!
//! A [`Module`] holds types, symbols and [`Function`] bodies. `docs/ir.md` specifies the language.
#![forbid(unsafe_code)]

pub mod assembly;
#[cfg(feature = "stored")]
mod binary;
mod bindings;
mod bits;
mod budget;
pub mod builder;
mod cfg;
mod condition;
mod costs;
mod cursor;
mod data;
mod debug;
mod dominators;
mod error;
pub mod evaluate;
pub mod expand;
mod extract;
mod features;
mod frequencies;
mod function;
mod handle;
mod hardening;
mod instruction;
mod link;
mod lives;
mod loops;
#[cfg(feature = "stored")]
mod migrate;
mod module;
mod observed;
mod odds;
mod opcode;
mod passing;
mod resolver;
mod routine;
mod sanitizers;
mod signature;
mod sorting;
mod ssa;
mod stamps;
mod symbol;
mod target;
mod text;
mod types;
mod typing;
mod use_order;
mod verify;

#[cfg(feature = "stored")]
pub use binary::{BINARY_MAGIC, BINARY_VERSION, BinaryError, from_binary, to_binary};
pub use bindings::{
    Assignment, Bindings, Computation, DEEPEST_TERM, Note, NoteId, Reaching, Renaming, Rewrite, Subject,
};
pub use bits::Bits;
pub use cfg::{Cfg, Predecessor};
pub use condition::{AtomicOperation, Condition, FloatCondition, Ordering};
pub use costs::{Costs, FloatChoice, NeutralCosts};
pub use cursor::Cursor;
pub use data::{Constant, Data, DataAddress};
pub use debug::{DebugId, DebugItem, DebugKind, Holding, Home, HomeMemory};
pub use dominators::Dominators;
pub use error::BuildError;
pub use evaluate::evaluate_wide;
pub use extract::{Extract, extract};
pub use features::{Feature, FeatureChoice, Features, UnknownFeature};
pub use frequencies::{ColdBlocks, FlowGraph, Frequencies};
pub use function::{
    AssemblyOperand, AssemblyRole, CallClause, Case, Definition, Edge, ExceptionTable, Function, InlineAssembly,
    InlinedFrom, SlotData, SourceLocation, ValueList, Values,
};
pub use handle::{Block, FileId, Handle, HandleMap, Inst, Location, Loop, SignatureId, Slot, Symbol, Value};
pub use hardening::{ClearedRegisters, Hardening, StackFill, StackProtector};
pub use instruction::{Flags, FloatFreedom, InstData, TrapCode};
pub use link::{LinkError, link};
pub use loops::Loops;
pub use module::{Initializer, Module};
pub use observed::{CallTarget, Observed};
pub use odds::Odds;
pub use opcode::{Effect, Family, Opcode, OpcodeInfo, Payload, TypeRule, family};
pub use routine::Routine;
pub use sanitizers::Sanitizers;
pub use signature::{Convention, Extension, Parameter, Piece, Pieces, RegisterPassing, Signature, SignaturePieces};
pub use sorting::sort_by_number;
pub use ssa::SsaBuilder;
pub use symbol::{
    Attributes, Global, Inlining, Linkage, MemoryUse, ResultParameter, SymbolData, SymbolKind, TlsModel, Visibility,
};
pub use target::{TargetError, TargetInfo, VaMember};
#[cfg(feature = "stored")]
pub use text::parse;
pub use text::{FunctionText, Line, ParseError, TEXT_VERSION};
pub use types::*;
pub use typing::{call_results, check_instruction};
pub(crate) use use_order::UseOrder;
pub use verify::{VerifyError, verify, verify_function, verify_symbols};
