//! Plans and writes the vector form of some like scalar computations, from their results back to their loads.

use super::{Lanes, address, follows, is_lanewise, span};
use crate::Context;
use crate::Cursor;
use crate::analysis::{Aliases, UseCounts};
use crate::loops::may_stop;
use crate::scalar::raises_flag;
use luffer_ir::{Block, Function, Inst, InstData, Opcode, Type, Value};

/// How deep a computation is followed.
const MOST_DEPTH: u32 = 10;

/// How the vector of some scalars is made.
pub(super) enum Tree {
    /// From constants, from one scalar, or lane by lane.
    Gather(Lanes<Value>),
    /// By the load of the first lane, widened, and moved before the given instruction.
    Load(InstData, Inst),
    /// By one operation, in the place of the last of the scalars'.
    Operation(Opcode, Vec<Tree>, Inst),
    /// It is the loop's new parameter.
    Carried,
}

impl Tree {
    /// How many of its leaves are the loop's parameter.
    pub(super) fn carried_leaves(&self) -> usize {
        match self {
            Self::Operation(_, operands, _) => operands.iter().map(Self::carried_leaves).sum(),
            _ => matches!(self, Self::Carried).into(),
        }
    }
}

pub(super) struct Planner<'a> {
    pub(super) function: &'a Function,
    pub(super) context: &'a Context<'a>,
    pub(super) aliases: &'a Aliases,
    pub(super) uses: &'a UseCounts,
    /// The parameters of a loop that are to become one.
    pub(super) carried: &'a [Value],
    /// The instructions that the plan saves so far.
    pub(super) saved: i32,
}

impl Planner<'_> {
    pub(super) fn plan(&mut self, values: Lanes<Value>, depth: u32) -> Tree {
        let (function, lanes) = (self.function, values.len() as i32);
        if values[..] == *self.carried {
            return Tree::Carried;
        }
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
        // What a loop carries on may be used after it too.
        let is_root = depth == 0 && !self.carried.is_empty();
        let only_source =
            |&value: &Value| function.defining_inst(value).filter(|_| is_root || self.uses.of(value) == 1);
        let insts: Lanes<Inst> = values.iter().map(only_source).collect::<Option<_>>()?;
        // What comes before a loop is gathered at its entry, which is too late for an operation there.
        if self.carried.first().is_some_and(|&it| function.defining_block(it) != Some(function.block_of(insts[0]))) {
            return None;
        }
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
        let latest = *span(function, &insts)?.last()?;
        // Lanes may have their operands in either order, so each is turned to look like the first.
        let kind = |inst: Inst, index: usize| {
            let operand = function.operands(inst)[index];
            let source = function.defining_inst(operand);
            source.map(|source| {
                (
                    function.opcode(source),
                    (function.opcode(source) == Opcode::Load).then(|| address(function, source).0.value()),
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
            latest,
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

/// Writes the trees of one group, or of one loop.
#[derive(Default)]
pub(super) struct Emitter {
    /// The loop's block, the jump into it, and its new parameter.
    pub(super) around: Option<(Block, Inst, Value)>,
    /// The vectors that have been gathered.
    gathered: Vec<(Lanes<Value>, Value)>,
}

impl Emitter {
    /// The vector of a tree whose user is `before`.
    pub(super) fn emit(&mut self, function: &mut Function, tree: &Tree, vector: Type, before: Inst) -> Value {
        match tree {
            Tree::Carried => self.around.expect("only a loop carries values").2,
            Tree::Load(data, earliest) => function.emit_before(*earliest, *data, vector),
            Tree::Operation(opcode, operands, latest) => {
                let operands: Lanes<Value> =
                    operands.iter().map(|operand| self.emit(function, operand, vector, *latest)).collect();
                function.emit_before(*latest, InstData::new(*opcode, &operands), vector)
            }
            Tree::Gather(values) => self.gather_once(function, values, vector, before),
        }
    }

    /// Gathers invariants before the loop, and shares a splat of one of its results, which is made right after that.
    fn gather_once(&mut self, function: &mut Function, values: &Lanes<Value>, vector: Type, before: Inst) -> Value {
        let shared_place = self.around.and_then(|(block, entry, _)| match function.defining_inst(values[0]) {
            _ if values.iter().all(|&value| function.defining_block(value) != Some(block)) => Some(entry),
            Some(source) if values.iter().all(|&value| value == values[0]) => function.next(source),
            _ => None,
        });
        let Some(place) = shared_place else { return gather(function, values, vector, before) };
        self.gathered.iter().find(|known| known.0 == *values).map(|known| known.1).unwrap_or_else(|| {
            let made = gather(function, values, vector, place);
            self.gathered.push((values.clone(), made));
            made
        })
    }
}

/// Makes a vector of these scalars.
pub(super) fn gather(function: &mut Function, values: &[Value], vector: Type, before: Inst) -> Value {
    let mut cursor = Cursor::before(function, before);
    let first = cursor.unary(Opcode::Splat, values[0], vector);
    (0..).zip(values).filter(|&(_, &value)| value != values[0]).fold(first, |gathered, (lane, &value)| {
        cursor.value(InstData::new(Opcode::InsertLane, &[gathered, value]).with_detail(lane), vector)
    })
}
