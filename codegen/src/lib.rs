//! What Luffer's targets share. A target is its selection rules, a calling convention and an encoder, which it gives
//! to a [`Driver`] as [`Stages`]. `docs/back-end.md` has more.
#![forbid(unsafe_code)]

pub mod assembly;
mod checker;
pub mod code;
mod compiled;
pub mod convention;
mod driver;
mod environment;
mod features;
mod flow;
pub mod frame;
mod global;
mod layout;
mod listing;
mod local;
mod machine;
mod moves;
mod operand;
mod platform;
mod pool;
mod register;
pub mod select;
mod sink;
mod size;
mod slots;
mod spot;
pub mod switch;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod variables;
mod wraps;

pub use compiled::{
    Access, CompiledFunction, CompiledModule, FrameRecord, FrameRule, LandingPad, LineRecord, Referent, Relocation,
    RelocationKind, StackMap, TrapRecord, VariableRecord,
};
pub use driver::{Driver, Stages};
pub use environment::Environment;
pub use features::check_calls;
pub use frame::FramePlan;
pub use listing::{Disassembler, Names, Statement};
pub use machine::MachineFunction;
pub use operand::{Constraint, Effects, Operand, Role};
pub use platform::{FrameRegisters, Host, InstructionSet, ObjectFormat, Reach, Routine, SignalFrame};
pub use pool::Pool;
pub use register::{Class, Classes, Kind, Location, PReg, PartlySaved, RegSet, Registers, VReg};
pub use sink::{Block, Edge, Emitter, Entry, Frame, Label, Sink, Site};
pub use size::{Size, is_scalar_integer, kind_of, size_of};
pub use slots::Slots;
pub use spot::SpotSink;
pub use target::{Allocator, CodegenError, CodegenOptions, Explanation, FunctionCompiler, RelocationModel, Target};
pub use variables::{FramePlaces, Mark, Place, PlaceId, PlaceRecord, VariablePlaces};
