//! Finds where each variable is at each byte of the code, for debuggers.
//!
//! Selection and allocation know nothing of variables. Each instruction has a source location, whose
//! [snapshot](luffer_ir::Bindings) says which value each variable has. Either allocator leaves a [`Trace`] of what its
//! code does to registers and slots, from which [`facts`] proves where each value is on every path. [`places`] joins
//! the two at each *point* of the trace, and [`ranges`] follows the points to where the emitter has put them.
//!
//! None of this runs for a function that describes no variable.

mod facts;
mod places;
mod ranges;
mod trace;

pub(crate) use places::Surroundings;
pub use ranges::{Mark, Place, PlaceId, PlaceRecord, VariablePlaces};
pub(crate) use trace::Trace;

/// Where the parts of a finished frame are, each as a register's DWARF number and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FramePlaces {
    /// The spill area.
    pub spills: (u16, i32),
    /// [`Area::Locals`](crate::select::Area::Locals).
    pub locals: (u16, i32),
}

/// Follows a function's variables through its trace. `marks` have their offsets in the finished code.
pub(crate) fn locate(
    trace: &Trace,
    surroundings: &Surroundings<'_>,
    marks: &[(u32, Mark)],
    code_length: u32,
    is_single_pass: bool,
) -> VariablePlaces {
    ranges::assemble(trace, places::find(trace, surroundings), marks, code_length, is_single_pass)
}
