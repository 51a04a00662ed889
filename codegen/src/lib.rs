//! What Luffer's targets share: machine functions, register allocation and compiled code.

mod operand;
mod register;
mod sink;

pub use operand::{Constraint, Effects, Operand, Role};
pub use register::{Class, Kind, Location, PReg, RegSet, Registers, VReg};
pub use sink::{Block, Edge, Emitter, Entry, Frame, Label, Sink, Site};
