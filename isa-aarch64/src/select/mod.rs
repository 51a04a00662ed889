//! The rules of instruction selection. The walks that apply them are in [`luffer_codegen::select`].

mod address;
mod atomic;
mod basics;
mod build;
mod condition;
mod control;
mod convert;
mod division;
mod fields;
mod float;
mod integer;
mod memory;
mod neighbours;
mod tiles;
mod variadic;
pub(crate) mod vector;
mod wide;

pub(crate) use tiles::Tiler;

use crate::emit::Emitter;
use crate::inst::Form;
use build::Draft;
use hashbrown::HashMap;
use luffer_codegen::select::*;
use luffer_codegen::{CodegenError, Environment, FramePlan, VReg};
use luffer_ir::expand::Rules;
use luffer_ir::family::Shift::{RotateLeft, RotateRight};
use luffer_ir::{Block, Cfg, F80, Family, Features, Function, InstData, Type, Value};
use std::ops::{Deref, DerefMut};

/// What there are rules for.
pub(crate) struct Legal;

impl Rules for Legal {
    #[inline]
    fn has_rule(&self, function: &Function, data: &InstData, result: Type) -> bool {
        match data.opcode.family() {
            _ if result.is_vector() || function.type_of(data.operand(0)).is_vector() => {
                vector::has_rule(function, data, result)
            }
            Family::IntegerCompound(_) | Family::MaskedAccess(_) => false,
            Family::Shift(RotateLeft | RotateRight) => result.bits() >= 32,
            _ => true,
        }
    }
}

/// Refuses a function with an `f80`.
pub(crate) fn check_types(environment: &Environment<'_>) -> Result<(), CodegenError> {
    let function = environment.function;
    match (0..function.value_count() as u32).any(|value| function.type_of(Value(value)) == F80) {
        true => Err(environment.error("AArch64 has no type f80")),
        false => Ok(()),
    }
}

/// Emits a planned function to `sink`, and says whether it makes a call.
pub(crate) fn select<'a>(
    environment: &'a Environment<'a>,
    features: Features,
    cfg: &'a Cfg,
    plan: &mut Plan,
    frame: &'a FramePlan,
    buffers: &mut Buffers,
    sink: Output<'a, Emitter<'_>>,
) -> bool {
    let mut selector = Selector {
        shared: Selection::new(environment, cfg, plan, frame.summary, buffers, sink),
        features,
        frame,
        calls: false,
        addresses: HashMap::new(),
        in_flags: None,
        chained: Vec::new(),
        last_quotient: None,
        waiting_store: None,
    };
    selector.select_function(plan);
    selector.shared.finish(plan, buffers);
    selector.calls
}

struct Selector<'a, 'b> {
    shared: Selection<'a, Emitter<'b>>,
    features: Features,
    frame: &'a FramePlan,
    calls: bool,
    /// The constants for symbols, their pages, and vectors.
    addresses: HashMap<Form, VReg>,
    /// The comparison that the flags still hold, and its block.
    in_flags: Option<(Block, Draft)>,
    /// The comparisons that come before the last of a [`Test`](build::Test).
    chained: Vec<Draft>,
    last_quotient: Option<division::Quotient>,
    /// A store that will be emitted with the next.
    waiting_store: Option<neighbours::Plain>,
}

impl<'a, 'b> Deref for Selector<'a, 'b> {
    type Target = Selection<'a, Emitter<'b>>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

impl DerefMut for Selector<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.shared
    }
}
