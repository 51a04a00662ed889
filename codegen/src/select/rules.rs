//! The rules that a target writes: one for each family of the table of operations, at the types that are left once
//! `i128`, calls and copies are seen to. A rule matches its family with no wildcard, so a new member fails the build.
//!
//! A rule that gives a register may have defined [`result`](super::Selection::result) or any other; the caller binds
//! it. A rule that gives nothing binds its own results.

use super::state::Pair;
use crate::{Effects, Size, VReg};
use luffer_ir::family::{
    Atomic, BitOperation, Comparison, Division, FloatBinary, FloatExtreme, FloatSign, FloatUnary, Fused, HighProduct,
    IntegerBinary, IntegerCompound, IntegerUnary, LaneOperation, MaskedAccess, Narrowing, Pairwise, Resize, Rounding,
    Shift, ToFloat, ToInteger,
};
use luffer_ir::{Inst, InstData, Symbol, Type, Value};

/// Rules for what fits one general register.
pub trait IntegerRules {
    /// Also selects `ptradd`, as an addition.
    fn integer_binary(&mut self, operation: IntegerBinary, data: &InstData, result: Value) -> VReg;

    /// Negates or inverts.
    fn integer_unary(&mut self, operation: IntegerUnary, data: &InstData, result: Value) -> VReg;

    /// Divides, and traps as the operation says.
    fn division(&mut self, operation: Division, data: &InstData, result: Value) -> VReg;

    /// The high half of a product.
    fn high_product(&mut self, signed: bool, data: &InstData, result: Value) -> VReg;

    /// Shifts or rotates.
    fn integer_shift(&mut self, shift: Shift, data: &InstData, result: Value) -> VReg;

    /// Selects `zext` or `sext` to `size`. The result may be an `i128`, of which this is the low half.
    fn extension(&mut self, signed: bool, operand: Value, result: Value, size: Size) -> VReg;

    /// A `cmp` as a value, if there is a better way than to test and set.
    fn comparison_without_test(&mut self, _data: &InstData, _result: Value) -> Option<VReg> {
        None
    }

    /// Selects a compound operation of any type. Only those that the target says it has come here.
    fn integer_compound(&mut self, operation: IntegerCompound, _data: &InstData, _result: Value) -> VReg {
        unreachable!("{operation:?} has no rule, so it is expanded before selection")
    }
}

/// Rules for floats and their vectors.
pub trait FloatRules {
    /// Arithmetic on two.
    fn float_binary(&mut self, operation: FloatBinary, data: &InstData, result: Value) -> VReg;

    /// Arithmetic on one.
    fn float_unary(&mut self, operation: FloatUnary, data: &InstData, result: Value) -> VReg;

    /// Changes the sign bit.
    fn float_sign(&mut self, operation: FloatSign, data: &InstData, ty: Type) -> VReg;

    /// Rounds to a whole number.
    fn rounding(&mut self, operation: Rounding, data: &InstData) -> VReg;

    /// The lesser or the greater of two.
    fn float_extreme(&mut self, operation: FloatExtreme, data: &InstData) -> VReg;

    /// Two steps, rounded once.
    fn fused(&mut self, operation: Fused, data: &InstData) -> VReg;
}

/// Rules for conversions at every type, `i128` and vectors included.
pub trait ConversionRules {
    /// Rounds to `ty`.
    fn round_to_float(&mut self, operation: ToFloat, data: &InstData, ty: Type) -> VReg;

    /// Drops the fraction.
    fn float_to_integer(&mut self, operation: ToInteger, data: &InstData, result: Value);

    /// Defines `result` as what a `load` of another type reads, for a `bitcast` that the plan left it to.
    fn load_as(&mut self, load: &InstData, result: Value);

    /// An `i128` as a vector.
    fn join_halves(&mut self, halves: Pair) -> VReg;

    /// A vector as an `i128`.
    fn split_halves(&mut self, vector: VReg) -> Pair;
}

/// Rules for vectors. Only what the target says that it has comes here.
pub trait VectorRules {
    /// Combines integer lanes.
    fn vector_binary(&mut self, operation: IntegerBinary, data: &InstData, result: Value) -> VReg;

    /// Negates or inverts integer lanes.
    fn vector_unary(&mut self, operation: IntegerUnary, data: &InstData, result: Value) -> VReg;

    /// The high halves of the lanes' products.
    fn vector_high_product(&mut self, operation: HighProduct, data: &InstData) -> VReg;

    /// Shifts or rotates each lane by its own count.
    fn vector_shift(&mut self, shift: Shift, data: &InstData) -> VReg;

    /// Counts or reorders each lane's bits.
    fn vector_bits(&mut self, operation: BitOperation, data: &InstData) -> VReg;

    /// All ones in each lane where the comparison holds.
    fn vector_comparison(&mut self, operation: Comparison, data: &InstData, result: Value) -> VReg;

    /// Extends or truncates the low lanes.
    fn vector_resize(&mut self, operation: Resize, data: &InstData, result: Value) -> VReg;

    /// Selects a `blend`.
    fn blend(&mut self, data: &InstData) -> VReg;

    /// Moves lanes.
    fn lane_operation(&mut self, operation: LaneOperation, data: &InstData, result: Value) -> VReg;

    /// Makes one vector of two, with saturation.
    fn narrowing(&mut self, operation: Narrowing, data: &InstData, result: Value) -> VReg;

    /// Combines neighbouring lanes.
    fn pairwise(&mut self, operation: Pairwise, data: &InstData) -> VReg;

    /// Combines all the lanes.
    fn reduction(&mut self, operation: luffer_ir::family::Reduction, _data: &InstData) -> VReg {
        unreachable!("{operation:?} has no rule, so it is expanded before selection")
    }

    /// Reads or writes some of a vector's lanes, and records a fault that is a trap.
    fn masked_access(&mut self, operation: MaskedAccess, inst: Inst);
}

/// Rules for memory.
pub trait MachineRules {
    /// Selects a `load`, by [`Accesses::load`](super::Accesses::load), and records a fault that is a trap.
    fn load_instruction(&mut self, data: &InstData, result: Value);

    /// Selects a `store` in the same way.
    fn store_instruction(&mut self, data: &InstData);

    /// Selects a `prefetch`.
    fn prefetch(&mut self, pointer: Value);

    /// Selects an atomic access or a fence.
    fn atomic(&mut self, operation: Atomic, inst: Inst);

    /// This thread's address of a symbol.
    fn thread_address(&mut self, symbol: Symbol) -> VReg;
}

/// A register that no allocator hands out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reserved {
    /// The stack pointer.
    Stack,
    /// The frame pointer.
    Frame,
    /// The register that a module may pin.
    Pinned,
}

/// What is done with a stack protector's guard. Neither leaves its value in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GuardStep {
    /// It is put in the frame.
    Write,
    /// [`GuardStep::FAILURE`] is called if it has changed.
    Check,
}

impl GuardStep {
    /// The C library's function that ends the program.
    pub const FAILURE: crate::Referent = crate::Referent::Helper("__stack_chk_fail");
}

/// Rules for the stack and the reserved registers.
pub trait FrameRules {
    /// Takes `size` bytes of stack, and gives their address.
    fn alloca(&mut self, size: Value, alignment: u32) -> VReg;

    /// Copies a reserved register to `to`, by an instruction with these effects.
    fn read_reserved(&mut self, to: VReg, register: Reserved, effects: Effects);

    /// Sets a reserved register, once the frame is set up.
    fn write_reserved(&mut self, register: Reserved, from: VReg);

    /// Where the function will return to.
    fn return_address(&mut self) -> VReg;

    /// Records the slot in which a collector finds the frame's references.
    fn roots(&mut self, slot: Value);

    /// Writes or checks a stack protector's [guard](crate::FramePlan::guard). It may destroy the register `scratch`.
    fn guard(&mut self, step: GuardStep, scratch: VReg);
}

/// Rules for a `va_list`, whose layout is the target's own.
pub trait VariadicRules {
    /// Points a list at the first variadic argument.
    fn va_start(&mut self, list: Value);

    /// Defines the results of `inst` as the next argument. Several are the parts of a wide vector.
    fn va_arg(&mut self, list: Value, inst: Inst);

    /// Selects a `va_arg` that copies an aggregate to memory.
    fn va_arg_aggregate(&mut self, data: &InstData);
}
