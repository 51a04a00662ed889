//! Instruction selection: covers each block's dependence graph with tiles, and emits them to a [`Sink`](crate::Sink).
//!
//! A backward walk ([`Plan`]) decides which instructions their users absorb. A forward walk ([`Blocks`]) visits the
//! rest in order, and the target's rules emit them. The same rules serve every level: only the sink differs. Rules
//! never make blocks; what needs a loop or a branch is one pseudo-instruction.
//!
//! A target's selector wraps a [`Selection`] and implements the traits below, each of which builds on earlier ones.
//! It writes their required methods, which choose instructions. The provided methods are what all targets share.
//!
//! | trait | the target gives | it gets |
//! | --- | --- | --- |
//! | [`Tiles`] | what each instruction may absorb | the plan |
//! | [`Values`] | a convention, and each kind of constant | the register of any value, on demand |
//! | [`Integers`] | arithmetic and tests on registers | the means for the rest |
//! | [`Pairs`] | carries, full products, funnel shifts | `i128` |
//! | [`Accesses`] | address modes, loads and stores of registers | those of any value; copies and fills |
//! | [`Calls`] | the instructions that call and return | arguments, results and unwind edges |
//! | [`Assembly`] | the instruction for a statement | its operands |
//! | [`Operations`] | a rule for each family of operations | the choice of a rule |
//! | [`Blocks`] | branches | the forward walk |

mod accesses;
mod assembly;
mod blocks;
mod calls;
mod integers;
mod operations;
mod output;
mod pairs;
mod plan;
mod rules;
mod state;
mod sums;
mod values;

pub use accesses::{Accesses, Bulk, Memory};
pub use assembly::Assembly;
pub use blocks::Blocks;
pub(crate) use calls::own_parameters;
pub use calls::{CallKind, Calls, Operands};
pub use integers::{Count, Integers};
pub use operations::Operations;
pub use output::Output;
pub use pairs::Pairs;
pub use plan::{Folds, NOTHING, Plan, Tiles, ValueState, Walk};
pub use rules::{
    ConversionRules, FloatRules, FrameRules, GuardStep, IntegerRules, MachineRules, Reserved, VariadicRules,
    VectorRules,
};
pub(crate) use state::Buffers;
pub use state::{Area, FRESH, Facts, FrameSummary, Pair, Selection, integer_condition, is_near, ordered_operands};
pub use sums::{AddressModes, Sum, scale_of};
pub use values::Values;
