//! The stack walk of a moving collector: a few functions, written in IR.
//!
//! A function's stack map lies just before its table of call sites, so whatever reads unwind tables finds it with no
//! search, in objects, shared libraries and the JIT alike. The JIT reads them itself, and offers that under a name
//! that is weak here. Elsewhere the system's unwinder does.

use luffer_ir::builder::{Builder, Value};
use luffer_ir::{BuildError, I8, I32, I64, Linkage, Module, PTR, Signature, Symbol, TrapCode};
use luffer_object_emit::unwind::{STACK_MAP_MARK, STACK_MAP_SIZE};
use luffer_object_emit::{call_library, helper, root_walk};

/// What a walk by the system's unwinder keeps, as offsets.
const VISITOR: i64 = 0;
const CONTEXT: i64 = 8;
const PINNED: i64 = 16;
/// Where the last frame that was shown goes on.
const LAST: i64 = 24;

/// Finds the [references](Builder::reference) that the frames on the current stack still need.
#[derive(Clone, Copy, Debug)]
pub struct Roots {
    walk: Symbol,
}

impl Roots {
    /// Adds the internal functions of the walk to a module, unless it has them already. It sets
    /// [`Module::pins_register`], so that a visitor gets the pinned register of whatever began the walk.
    #[track_caller]
    pub fn new(module: &mut Module) -> Result<Self, BuildError> {
        let next = module.declare(root_walk::NEXT, Signature::new([PTR], [I64]))?;
        module.symbol_mut(next).linkage = Linkage::Weak;
        let frame = helper(module, "luffer.visit_frame", Signature::new([PTR, PTR], [I32]), visit_frame)?;
        let exits = crate::target::context_exits(module);
        let walk = helper(module, "luffer.visit_roots", Signature::new([PTR, PTR], []), |b| {
            b.if_else(b.eq(b.address(next), b.null()), || walk_by_unwinder(b, frame, &exits), || walk_by_jit(b, next));
            b.ret([]);
        })?;
        Ok(Self { walk })
    }

    /// Calls `visitor(root, context)`, a function `(ptr, ptr)` at this address, with the address of each reference.
    /// What it stores there is what the frame goes on with. The walk passes through the host's frames. If it meets
    /// one that it cannot pass, it traps with [`TrapCode::INCOMPLETE_WALK`].
    #[track_caller]
    pub fn visit(&self, b: &Builder, visitor: Value, context: Value) {
        b.call(self.walk, [visitor, context]);
    }
}

/// Shows the visitor each reference of one frame, which follow their count.
fn visit_each(b: &Builder, roots: Value, visitor: Value, context: Value) {
    b.for_range(b.int(I64, 0), b.load(I64, roots), |index| {
        b.call_indirect(visitor, Signature::new([PTR, PTR], []), [b.element(PTR, b.offset(roots, 8), index), context]);
    });
}

fn walk_by_jit(b: &Builder, next: Symbol) {
    let walk = b.slot_bytes(root_walk::STATE_SIZE, 8);
    b.store(walk, b.int(I64, 0));
    b.loop_forever(|| {
        let roots = b.call(next, [walk]);
        b.if_then(b.eq(roots, b.int(I64, 0)), || b.break_loop());
        b.trap_if(b.eq(roots, b.int(I64, root_walk::LOST as i64)), TrapCode::INCOMPLETE_WALK);
        visit_each(b, b.convert(roots, PTR), b.param(0), b.param(1));
    });
}

/// An unwinder stops at a frame with no table just as it does at the stack's first. After the first, libgcc shows one
/// more frame, which goes on at zero. LLVM's does not, so then the last frame's own entry must say that it is the first.
fn walk_by_unwinder(b: &Builder, visit_frame: Symbol, context_exits: &[(i64, &[u8])]) {
    let request = b.slot(b.array_of(PTR, 4));
    for (offset, value) in [(VISITOR, b.param(0)), (CONTEXT, b.param(1)), (PINNED, b.pinned()), (LAST, request)] {
        b.store(b.offset(request, offset), value);
    }
    call_library(b, "_Unwind_Backtrace", &[b.address(visit_frame), request], &[I32]);
    let last = b.load(PTR, b.offset(request, LAST));
    b.if_then(b.ne(last, b.null()), || {
        b.if_then(ends_context(b, last, request, context_exits), || b.ret([]));
        let entry = call_library(b, "_Unwind_Find_FDE", &[b.offset(last, -1), request], &[PTR]);
        b.trap_if(b.eq(entry, b.null()), TrapCode::INCOMPLETE_WALK);
        let common = b.add_bytes(b.offset(entry, 4), b.neg(b.load(I32, b.offset(entry, 4))));
        // That is where a CIE with the letters `zR` has its number for the return address.
        let column = b.load(I8, b.offset(common, 14));
        let is_first = b.or(ends_with_undefined(b, entry, column), ends_with_undefined(b, common, column));
        b.trap_if(b.not(is_first), TrapCode::INCOMPLETE_WALK);
    });
}

/// Whether a return address is the one that `makecontext` gives its function. `bases` has room for three pointers.
fn ends_context(b: &Builder, address: Value, bases: Value, exits: &[(i64, &[u8])]) -> Value {
    let (entry, ends) = (call_library(b, "_Unwind_Find_FDE", &[address, bases], &[PTR]), b.variable(b.bool(false)));
    // It is the start of a routine, and not the end of a call.
    b.if_then(b.and(b.ne(entry, b.null()), b.eq(b.load(PTR, b.offset(bases, 16)), address)), || {
        let is_there =
            |(offset, &byte): (i64, &u8)| b.eq(b.load(I8, b.offset(address, offset)), b.int(I8, byte.into()));
        for &(start, exit) in exits {
            let is_exit = (start..).zip(exit).map(is_there).fold(b.bool(true), |all, next| b.and(all, next));
            b.set(ends, b.or(b.get(ends), is_exit));
        }
    });
    b.get(ends)
}

/// Whether the last instruction of an FDE or CIE, before its padding, makes a column undefined.
fn ends_with_undefined(b: &Builder, record: Value, column: Value) -> Value {
    let end = b.variable(b.add_bytes(b.offset(record, 4), b.load(I32, record)));
    let back = |distance: i64| b.load(I8, b.offset(b.get(end), -distance));
    let is = |distance, operation: gimli::DwCfa| b.eq(back(distance), b.int(I8, operation.0.into()));
    b.while_loop(|| is(1, gimli::DW_CFA_nop), || b.set(end, b.offset(b.get(end), -1)));
    // The operands of a `def_cfa` can be the same two bytes.
    b.and(b.and(b.eq(back(1), column), is(2, gimli::DW_CFA_undefined)), b.not(is(3, gimli::DW_CFA_def_cfa)))
}

fn visit_frame(b: &Builder) {
    let (frame, request, go_on) = (b.param(0), b.param(1), b.int(I32, 0));
    let (field, is_interrupted) = (|offset| b.load(PTR, b.offset(request, offset)), b.slot(I32));
    b.store(b.offset(request, LAST), call_library(b, "_Unwind_GetIPInfo", &[frame, is_interrupted], &[PTR]));
    let table = call_library(b, "_Unwind_GetLanguageSpecificData", &[frame], &[PTR]);
    b.if_then(b.eq(table, b.null()), || b.ret([go_on]));
    let map = b.offset(table, -(STACK_MAP_SIZE as i64));
    b.if_then(b.ne(b.load(I64, map), b.int(I64, STACK_MAP_MARK)), || b.ret([go_on]));
    // Between calls, references are in registers.
    b.trap_if(b.ne(b.load(I32, is_interrupted), b.int(I32, 0)), TrapCode::INCOMPLETE_WALK);
    // The unwinder is host code, which uses the pinned register for its own ends.
    b.set_pinned(field(PINNED));
    let base = call_library(b, "_Unwind_GetGR", &[frame, b.load(I32, b.offset(map, 8))], &[PTR]);
    visit_each(b, b.add_bytes(base, b.load(I32, b.offset(map, 12))), field(VISITOR), field(CONTEXT));
    b.ret([go_on]);
}
