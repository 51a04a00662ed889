//! Vectorises straight-line code: neighbouring stores of like computations become one vector store.
//!
//! **Needs** `dce` afterwards. **Guarantees** the same bits in each lane. Stores move down to the last of their group
//! and loads up to the first of theirs, past nothing that may touch their bytes or trap. A group is taken only if it
//! saves instructions. **Costs** a walk over the function, and a bounded search for each store that starts a group.

use crate::analysis::{Aliases, Place, UseCounts};
use crate::cursor::Cursor;
use crate::loops::may_stop;
use crate::scalar::raises_flag;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Cfg, Definition, F32, F64, Flags, Function, I32, Inst, InstData, Opcode, Type, Value};
use smallvec::SmallVec;

/// How far apart, in instructions, the members of a group may lie, and how deep a computation is followed.
const REACH: usize = 48;
const MOST_DEPTH: u32 = 6;

type Lanes<T> = SmallVec<[T; 8]>;

/// How the vector of some scalars is made.
enum Tree {
    /// From constants, from one scalar, or lane by lane.
    Gather(Lanes<Value>),
    /// By the load of the first lane, widened, and moved before the given instruction.
    Load(InstData, Inst),
    Operation(Opcode, Vec<Tree>),
}

/// The `pack` pass.
#[derive(Default)]
pub(crate) struct Pack {
    stores: Vec<Inst>,
}

impl FunctionPass for Pack {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        function.homes.clear();
        for &block in context.analysis::<Cfg>(function).order() {
            self.stores.extend(function.insts(block).filter(|&inst| stores_computation(function, inst)));
        }
        let mut changed = false;
        for first in self.stores.drain(..) {
            changed |= pack(function, context, first).is_some();
        }
        Preserved::Graph.when(changed)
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

/// The address of a load or store, as a pointer and an offset. The start of a slot or symbol stands for a constant.
fn address(function: &Function, access: Inst) -> (Definition, u32, i64) {
    let data = function.data(access);
    let offset = i64::from(data.offset());
    match function.definition(data.operand(0)) {
        Definition::Slot(slot, start) => (Definition::Slot(slot, 0), 0, start.wrapping_add(offset)),
        Definition::Symbol(symbol, start) => (Definition::Symbol(symbol, 0), 0, start.wrapping_add(offset)),
        other => (other, data.operand(0).0, offset),
    }
}

/// Whether `other` is a plain access like `first`, this many bytes further on.
fn follows(function: &Function, first: Inst, other: Inst, distance: u32) -> bool {
    let data = function.data(other);
    data.opcode == function.opcode(first) && !data.flags.has(Flags::VOLATILE | Flags::MAY_TRAP) && {
        let (base, number, offset) = address(function, first);
        address(function, other) == (base, number, offset.wrapping_add(distance.into()))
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
    let mut planner = Planner { function, context, aliases: &aliases, uses: &uses, saved: stores.len() as i32 - 1 };
    let tree = planner.plan(stores.iter().map(|&store| stored(store)).collect(), 0);
    if planner.saved < stores.len() as i32 {
        return None;
    }
    let (last, data) = (*span.last()?, *function.data(first));
    let value = emit(function, &tree, vector, last);
    Cursor::before(function, last).inst(InstData::store(data.operand(0), data.offset(), value), &[]);
    stores.iter().for_each(|&store| function.remove(store));
    Some(())
}

struct Planner<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    aliases: &'a Aliases,
    uses: &'a UseCounts,
    /// The instructions that the plan saves so far.
    saved: i32,
}

impl Planner<'_> {
    fn plan(&mut self, values: Lanes<Value>, depth: u32) -> Tree {
        let (function, lanes) = (self.function, values.len() as i32);
        if let Some(tree) = self.widen(&values, depth) {
            self.saved += lanes - 1;
            return tree;
        }
        if !values.iter().all(|&value| function.is_constant(value)) {
            self.saved -= if values.iter().all(|&value| value == values[0]) { 1 } else { lanes };
        }
        Tree::Gather(values)
    }

    /// One vector instruction in place of the scalars', which nothing else may need.
    fn widen(&mut self, values: &[Value], depth: u32) -> Option<Tree> {
        let function = self.function;
        let only_source = |&value: &Value| function.defining_inst(value).filter(|_| self.uses.of(value) == 1);
        let insts: Lanes<Inst> = values.iter().map(only_source).collect::<Option<_>>()?;
        let opcode = function.opcode(insts[0]);
        if opcode == Opcode::Load {
            return self.widen_loads(&insts);
        }
        let is_alike =
            |&inst: &Inst| function.opcode(inst) == opcode && function.block_of(inst) == function.block_of(insts[0]);
        if depth == MOST_DEPTH
            || !is_lanewise(opcode)
            || raises_flag(function, self.context, opcode)
            || !insts.iter().all(is_alike)
        {
            return None;
        }
        // Lanes may have their operands in either order, so each is turned to look like the first.
        let kind = |inst: Inst, index: usize| {
            let operand = function.operands(inst)[index];
            let source = function.defining_inst(operand);
            source.map(|source| {
                (
                    function.opcode(source),
                    (function.opcode(source) == Opcode::Load).then(|| address(function, source).1),
                )
            })
        };
        let is_turned = |inst: Inst| {
            opcode.is_commutative() && kind(inst, 0) != kind(insts[0], 0) && kind(inst, 1) == kind(insts[0], 0)
        };
        let operands = |index: usize| {
            insts.iter().map(|&inst| function.operands(inst)[index ^ usize::from(is_turned(inst))]).collect()
        };
        Some(Tree::Operation(
            opcode,
            (0..opcode.operand_count().into()).map(|index| self.plan(operands(index), depth + 1)).collect(),
        ))
    }

    fn widen_loads(&self, loads: &[Inst]) -> Option<Tree> {
        let function = self.function;
        let size = function.type_of(function.result(loads[0])).bytes();
        let are_neighbours = (0..).zip(loads).all(|(lane, &load)| follows(function, loads[0], load, lane * size));
        let span = span(function, loads).filter(|_| are_neighbours)?;
        for (position, &load) in span.iter().enumerate().filter(|(_, inst)| loads.contains(inst)) {
            let place = self.aliases.place(function, load);
            let is_in_the_way =
                |&inst: &Inst| may_stop(function, inst) || self.aliases.may_write(function, self.context, inst, &place);
            if span[..position].iter().any(is_in_the_way) {
                return None;
            }
        }
        let data = function.data(loads[0]);
        Some(Tree::Load(InstData::load(data.operand(0), data.offset()), span[0]))
    }
}

fn emit(function: &mut Function, tree: &Tree, vector: Type, before: Inst) -> Value {
    match tree {
        Tree::Load(data, earliest) => function.emit_before(*earliest, *data, vector),
        Tree::Operation(opcode, operands) => {
            let operands: Lanes<Value> =
                operands.iter().map(|operand| emit(function, operand, vector, before)).collect();
            function.emit_before(before, InstData::new(*opcode, &operands), vector)
        }
        Tree::Gather(values) => {
            let mut cursor = Cursor::before(function, before);
            let first = cursor.unary(Opcode::Splat, values[0], vector);
            (0..).zip(values).filter(|&(_, &value)| value != values[0]).fold(first, |gathered, (lane, &value)| {
                cursor.value(InstData::new(Opcode::InsertLane, &[gathered, value]).with_detail(lane), vector)
            })
        }
    }
}
