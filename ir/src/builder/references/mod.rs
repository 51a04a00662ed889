//! References of a moving collector, and the pinned register.
//!
//! When a function with references ends, each call in it is wrapped: the references that are live afterwards go into
//! the function's one slot of roots, and come back out. From then on they are plain stores and loads of an escaped slot,
//! so no pass needs to know that objects move.

mod addresses;
mod kinds;
mod liveness;
mod roots;

use super::editing::Cursor;
use super::{Builder, Value};
use crate::{self as ir, Cfg, Dominators, Function, I64, Inst, InstData, Module, Opcode, PTR, SsaBuilder};
use hashbrown::HashSet;
use kinds::Contents;

/// What language runtimes need.
impl Builder {
    /// Marks a `ptr` or `i64` as a reference that a collector may move during any call, and returns it.
    ///
    /// Mark each where it arises: a parameter, a call's result, a load. Variables, block parameters and `select` pass
    /// the mark on. A pointer that is computed from it, by [`Builder::field`] and its kin or by removing a tag, is made
    /// afresh at each use. One that has gone through a variable or `select` cannot be, so keeping it across a call is
    /// an error. A number that is computed from it keeps its value.
    #[track_caller]
    pub fn reference(&self, value: Value) -> Value {
        self.run("reference", |state| match state.type_of(value)? {
            _ if !matches!(state.cursor, Cursor::Building) => Err("an edit cannot add references".into()),
            PTR | I64 => {
                state.references.push(value.raw);
                state.keep_references = Some(&Lowering { build_ssa, keep_across_calls });
                Ok(value)
            }
            other => Err(format!("expected ptr or i64, found {other}")),
        })
    }

    /// The pointer in the pinned register. It sets [`Module::pins_register`](crate::Module::pins_register).
    #[track_caller]
    pub fn pinned(&self) -> Value {
        self.run("pinned", |state| {
            state.module.pins_register = true;
            state.emit_value(InstData::new(Opcode::Pinned, &[]), PTR)
        })
    }

    /// Puts a pointer in the pinned register, for this function and all that it calls. The old one comes back when
    /// this function returns, unwinds or makes a tail call, so the host may call it. It is never inlined.
    #[track_caller]
    pub fn set_pinned(&self, pointer: Value) {
        self.run("set_pinned", |state| {
            state.module.pins_register = true;
            state.emit(InstData::new(Opcode::SetPinned, &[state.value(pointer)?]), &[]).map(drop)
        });
    }
}

/// The two steps at the end of a function with references.
pub(super) struct Lowering {
    /// Builds SSA, and gives the addresses of the variables with references that it leaves in memory.
    pub build_ssa: fn(Unfinished<'_>) -> Vec<ir::Value>,
    /// Wraps the calls, given those addresses. An error is a call that an interior pointer is live across.
    pub keep_across_calls: fn(Unfinished<'_>, &Module, &[ir::Value]) -> Result<(), Inst>,
}

/// What they work on.
pub(super) struct Unfinished<'a> {
    pub function: &'a mut Function,
    pub marked: &'a [ir::Value],
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub ssa: &'a mut SsaBuilder,
}

/// With so few variables, SSA is linear anyway.
const FEW_VARIABLES: usize = 8;

fn build_ssa(Unfinished { function, marked, cfg, dominators, ssa }: Unfinished<'_>) -> Vec<ir::Value> {
    convert_offsets_from_null(function, cfg);
    if ssa.variable_count() <= FEW_VARIABLES {
        ssa.finish(function, cfg, dominators);
        return Vec::new();
    }
    let marked: Vec<_> = marked.iter().copied().filter(|&value| !function.is_constant(value)).collect();
    let contents = kinds::contents(function, cfg, ssa, &marked);
    let of = |variable: u32| contents[variable as usize];
    let cells = ssa.finish_within_budget(function, cfg, dominators, &|variable| of(variable) != Contents::Mixed);
    cells.into_iter().filter(|&(variable, _)| of(variable) == Contents::References).map(|(_, cell)| cell).collect()
}

/// An offset from null is a whole address.
fn convert_offsets_from_null(function: &mut Function, cfg: &Cfg) {
    let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
    let is_from_null = |&inst: &Inst| {
        function.opcode(inst) == Opcode::PtrAdd && function.constant_bits(function.operands(inst)[0]) == Some(0)
    };
    for inst in insts.filter(is_from_null).collect::<Vec<_>>() {
        *function.data_mut(inst) = InstData::new(Opcode::IntToPtr, &function.operands(inst)[1..]);
    }
}

fn keep_across_calls(unfinished: Unfinished<'_>, module: &Module, cells: &[ir::Value]) -> Result<(), Inst> {
    let Unfinished { function, marked, cfg, dominators, ssa } = unfinished;
    let marked = marked.iter().map(|&value| function.resolve(value)).filter(|&value| !function.is_constant(value));
    let marked: Vec<_> = marked.chain(loads_of(function, cfg, cells)).collect();
    let mut kinds = kinds::classify(function, cfg, &marked);
    addresses::derive_at_uses(function, module, cfg, &mut kinds);
    let live = liveness::find(function, cfg, &kinds)?;
    if !cells.is_empty() || !live.in_memory.is_empty() || live.calls.iter().any(|(_, roots)| !roots.is_empty()) {
        roots::wrap_calls(Unfinished { function, marked: &marked, cfg, dominators, ssa }, &live, cells);
        ssa.finish(function, cfg, dominators);
    }
    Ok(())
}

fn loads_of(function: &Function, cfg: &Cfg, cells: &[ir::Value]) -> impl Iterator<Item = ir::Value> {
    let cells: HashSet<ir::Value> = cells.iter().copied().collect();
    let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
    let loads =
        insts.filter(move |&inst| function.opcode(inst) == Opcode::Load && cells.contains(&function.operands(inst)[0]));
    loads.map(|load| function.result(load))
}
