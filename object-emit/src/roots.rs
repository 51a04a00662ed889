//! The stack walk of a moving collector: a few functions, written in IR, on top of the system's unwinder.
//!
//! A function's stack map lies just before its table of call sites, so the unwinder finds it with no search, in
//! objects, shared libraries and the JIT alike.

use crate::exceptions::{call_library, helper};
use crate::unwind::{STACK_MAP_MARK, STACK_MAP_SIZE};
use luffer_ir::builder::{Builder, Value};
use luffer_ir::{BuildError, I32, I64, Module, PTR, Signature, Symbol};

/// Finds the [references](Builder::reference) that the frames on this thread's stack still need.
#[derive(Clone, Copy, Debug)]
pub struct Roots {
    walk: Symbol,
}

impl Roots {
    /// Adds the internal functions of the walk to a module, unless it has them already. It sets
    /// [`Module::pins_register`], so that a visitor gets the pinned register of whatever began the walk.
    #[track_caller]
    pub fn new(module: &mut Module) -> Result<Self, BuildError> {
        let frame = helper(module, "luffer.visit_frame", Signature::new([PTR, PTR], [I32]), visit_frame)?;
        let walk = helper(module, "luffer.visit_roots", Signature::new([PTR, PTR], []), |b| {
            let request = b.slot(b.array_of(PTR, 3));
            b.store(request, b.param(0));
            b.store(b.offset(request, 8), b.param(1));
            b.store(b.offset(request, 16), b.pinned());
            call_library(b, "_Unwind_Backtrace", &[b.address(frame), request], &[I32]);
            b.ret([]);
        })?;
        Ok(Self { walk })
    }

    /// Calls `visitor(root, context)`, a function `(ptr, ptr)` at this address, with the address of each reference.
    /// What it stores there is what the frame goes on with. The walk passes through the host's frames.
    #[track_caller]
    pub fn visit(&self, b: &Builder, visitor: Value, context: Value) {
        b.call(self.walk, [visitor, context]);
    }
}

fn visit_frame(b: &Builder) {
    let (frame, request, go_on) = (b.param(0), b.param(1), b.int(I32, 0));
    let table = call_library(b, "_Unwind_GetLanguageSpecificData", &[frame], &[PTR]);
    b.if_then(b.eq(table, b.null()), || b.ret([go_on]));
    let map = b.offset(table, -(STACK_MAP_SIZE as i64));
    b.if_then(b.ne(b.load(I64, map), b.int(I64, STACK_MAP_MARK)), || b.ret([go_on]));
    // The unwinder is host code, which uses the pinned register for its own ends.
    b.set_pinned(b.load(PTR, b.offset(request, 16)));
    let base = call_library(b, "_Unwind_GetGR", &[frame, b.load(I32, b.offset(map, 8))], &[PTR]);
    let roots = b.add_bytes(base, b.load(I32, b.offset(map, 12)));
    b.for_range(b.int(I64, 0), b.load(I64, roots), |index| {
        let arguments = [b.element(PTR, b.offset(roots, 8), index), b.load(PTR, b.offset(request, 8))];
        b.call_indirect(b.load(PTR, request), Signature::new([PTR, PTR], []), arguments);
    });
    b.ret([go_on]);
}
