//! Tells when two addresses are a constant apart, without an analysis.

use luffer_ir::{Definition, Function, Slot, Symbol, Value};

/// What an address counts from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Base {
    Slot(Slot),
    Symbol(Symbol),
    Value(Value),
}

impl Base {
    /// A value as a base and an offset. Only the address constants have an offset of their own.
    #[inline]
    pub(crate) fn of(function: &Function, value: Value) -> (Self, i64) {
        match function.definition(value) {
            Definition::Slot(slot, offset) => (Self::Slot(slot), offset),
            Definition::Symbol(symbol, offset) => (Self::Symbol(symbol), offset),
            _ => (Self::Value(value), 0),
        }
    }
}
