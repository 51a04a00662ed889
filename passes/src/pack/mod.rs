//! Vectorises straight-line code: neighbouring stores of like computations become one vector store, and like sums
//! that a loop carries become one vector.
//!
//! **Needs** `dce` afterwards. **Guarantees** the same bits in each lane. Stores move down to the last of their group
//! and loads up to the first of theirs, past nothing that may touch their bytes or trap. A group is taken only if it
//! saves instructions. **Costs** a walk over the function, and a bounded search for each store that starts a group.

mod carried;
mod tree;

use crate::Cursor;
use crate::analysis::{Aliases, Base, Place, UseCounts};
use crate::loops::{VECTOR_BITS, may_stop};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Cfg, F32, F64, Flags, Function, I32, Inst, InstData, Opcode, Type};
use smallvec::SmallVec;
use tree::{Emitter, Planner};

/// How far apart, in instructions, the members of a group may lie.
const REACH: usize = 48;

type Lanes<T> = SmallVec<[T; 8]>;

/// The `pack` pass.
#[derive(Default)]
pub(crate) struct Pack {
    stores: Vec<Inst>,
}

impl FunctionPass for Pack {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        function.homes.clear();
        if context.costs().vector_bits() < VECTOR_BITS {
            return Preserved::Everything;
        }
        let cfg = context.analysis::<Cfg>(function);
        for &block in cfg.order() {
            self.stores.extend(function.insts(block).filter(|&inst| stores_computation(function, inst)));
        }
        let mut changed = false;
        for first in self.stores.drain(..) {
            changed |= pack(function, context, first).is_some();
        }
        let mut preserved = Preserved::Graph.when(changed);
        context.invalidate(preserved);
        for &block in cfg.order().iter().filter(|_| cfg.has_cycle()) {
            preserved = preserved.and(Preserved::Nothing.when(carried::pack_loop(function, context, &cfg, block)));
        }
        preserved
    }
}

fn is_lanewise(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        FloatAdd | FloatSub | FloatMul | FloatDiv | FloatNeg | FloatAbs | Sqrt | Add | Sub | And | Or | Xor
    )
}

fn stores_computation(function: &Function, inst: Inst) -> bool {
    let data = function.data(inst);
    data.opcode == Opcode::Store
        && matches!(function.type_of(data.operand(1)), F32 | F64 | I32)
        && function.defining_inst(data.operand(1)).is_some_and(|source| is_lanewise(function.opcode(source)))
}

/// The address of a load or store.
fn address(function: &Function, access: Inst) -> (Base, i64) {
    let data = function.data(access);
    let (base, start) = Base::of(function, data.operand(0));
    (base, start.wrapping_add(data.offset().into()))
}

/// Whether `other` is a plain access like `first`, this many bytes further on.
fn follows(function: &Function, first: Inst, other: Inst, distance: u32) -> bool {
    let data = function.data(other);
    data.opcode == function.opcode(first) && !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP) && {
        let (base, offset) = address(function, first);
        address(function, other) == (base, offset.wrapping_add(distance.into()))
    }
}

/// The instructions within reach of one, in order.
fn around(function: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    let start = std::iter::successors(Some(inst), |&inst| function.previous(inst)).take(REACH).last();
    std::iter::successors(start, |&inst| function.next(inst)).take(2 * REACH)
}

/// The instructions from the earliest of a group to its latest, if all are within reach.
fn span(function: &Function, group: &[Inst]) -> Option<Vec<Inst>> {
    let mut span: Vec<Inst> = around(function, group[0]).skip_while(|inst| !group.contains(inst)).collect();
    span.truncate(span.iter().rposition(|inst| group.contains(inst))? + 1);
    group.iter().all(|inst| span.contains(inst)).then_some(span)
}

/// Vectorises the group whose lowest store is `first`, if there is one and it pays.
fn pack(function: &mut Function, context: &Context<'_>, first: Inst) -> Option<()> {
    let stored = |store: Inst| function.operands(store)[1];
    let ty = function.is_placed(first).then(|| function.type_of(stored(first)))?;
    let vector = Type::vector_of(ty)?;
    let neighbour = |lane: u32| {
        around(function, first)
            .find(|&other| follows(function, first, other, lane * ty.bytes()) && function.type_of(stored(other)) == ty)
    };
    let mut stores: Lanes<Inst> = (1..vector.lanes()).map(neighbour).collect::<Option<_>>()?;
    stores.insert(0, first);
    let span = span(function, &stores).filter(|_| follows(function, first, first, 0))?;

    let (aliases, uses) = (context.analysis::<Aliases>(function), context.analysis::<UseCounts>(function));
    for (position, &store) in span.iter().enumerate().filter(|(_, inst)| stores.contains(inst)) {
        // A store of another class may give the same bytes a new type, so none is moved past it.
        let place = Place { class: 0, ..aliases.place(function, store) };
        let is_in_the_way = |&inst: &Inst| {
            may_stop(function, inst)
                || aliases.may_read(function, context, inst, &place)
                || aliases.may_write(function, context, inst, &place)
        };
        if span[position + 1..].iter().any(is_in_the_way) {
            return None;
        }
    }
    let mut planner =
        Planner { function, context, aliases: &aliases, uses: &uses, carried: &[], saved: stores.len() as i32 - 1 };
    let tree = planner.plan(stores.iter().map(|&store| stored(store)).collect(), 0);
    if planner.saved < stores.len() as i32 {
        return None;
    }
    let (last, data) = (*span.last()?, *function.data(first));
    let value = Emitter::default().emit(function, &tree, vector, last);
    Cursor::before(function, last).inst(InstData::store(data.operand(0), data.offset(), value), &[]);
    stores.iter().for_each(|&store| function.remove(store));
    Some(())
}
