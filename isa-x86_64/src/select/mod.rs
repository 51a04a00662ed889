//! The rules of instruction selection. The walks that apply them are in [`luffer_codegen::select`].

mod address;
mod assembly;
mod basics;
mod build;
mod call;
mod condition;
mod control;
mod convert;
mod float;
mod frame;
mod integer;
mod memory;
mod rules;
mod tiles;
mod variadic;
pub(crate) mod vector;
mod wide;

pub(crate) use tiles::Tiler;

pub(crate) use rules::{Legal, vector_bits};

use crate::Features;
use crate::emit::Emitter;
use crate::frame::{FramePlan, Needs};
use crate::pool::Pool;
use luffer_codegen::Environment;
use luffer_codegen::select::*;
use luffer_ir::Cfg;
use std::ops::{Deref, DerefMut};

/// Emits a planned function to `sink`, and says what it turned out to need of the frame.
pub(crate) fn select<'a>(
    environment: &'a Environment<'a>,
    features: Features,
    cfg: &'a Cfg,
    plan: &mut Plan,
    (frame, pool): (&'a FramePlan, &'a Pool),
    buffers: &mut Buffers,
    sink: Output<'a, Emitter<'_>>,
) -> Needs {
    let mut selector = Selector {
        shared: Selection::new(environment, cfg, plan, frame.summary, buffers, sink),
        features,
        frame,
        cfg,
        pool,
        vectors: vector::State::default(),
        last_division: None,
        last_product: None,
        needs: Needs::default(),
    };
    selector.select_function(plan);
    selector.shared.finish(plan, buffers);
    selector.needs
}

struct Selector<'a, 'b> {
    shared: Selection<'a, Emitter<'b>>,
    features: Features,
    frame: &'a FramePlan,
    cfg: &'a Cfg,
    pool: &'a Pool,
    vectors: vector::State,
    last_division: Option<integer::Twins>,
    last_product: Option<integer::Twins>,
    needs: Needs,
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
