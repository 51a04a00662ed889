//! Plans the vector form of some like scalar computations, from their results back to their loads.

use super::stretch::{Order, Position, Stretch, address, is_plain_access};
use super::{Lanes, is_lanewise};
use crate::Context;
use crate::analysis::Base;
use crate::scalar::raises_flag;
use luffer_ir::{Flags, Function, Inst, InstData, Opcode, Type, Value};
use smallvec::SmallVec;

/// How deep a computation is followed, and the most vectors of one plan.
const MOST_DEPTH: u32 = 24;
const MOST_NODES: usize = 256;

/// An index into [`Planner::nodes`].
pub(super) type Id = usize;

#[derive(Clone)]
pub(super) enum Kind {
    /// From constants, from one scalar, or lane by lane.
    Gather,
    /// The bytes from an offset on. It stands for these loads, and takes the place of the first.
    Load(Base, i64, Vec<Inst>),
    /// One operation on its inputs, in the place of the last of the scalars'.
    Operation(InstData, Position),
    /// These lanes of its one or two inputs.
    Shuffle(Lanes<u8>),
    /// The loop's new parameter.
    Carried,
}

/// How one vector is made.
#[derive(Clone)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) inputs: SmallVec<[Id; 3]>,
    /// The scalars that it holds, unless it is only a step towards another.
    pub(super) values: Lanes<Value>,
}

#[derive(Clone)]
pub(super) struct Planner<'a> {
    pub(super) function: &'a Function,
    pub(super) context: &'a Context<'a>,
    pub(super) stretch: &'a Stretch,
    /// The parameters of a loop that are to become one.
    carried: &'a [Value],
    pub(super) nodes: Vec<Node>,
    pub(super) order: Order,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        function: &'a Function,
        context: &'a Context<'a>,
        stretch: &'a Stretch,
        carried: &'a [Value],
    ) -> Self {
        Self { function, context, stretch, carried, nodes: Vec::new(), order: Order(stretch.accesses.clone()) }
    }

    pub(super) fn positions(&self, insts: &[Inst]) -> impl Iterator<Item = Position> {
        insts.iter().map(|&inst| self.stretch.position(inst).expect("it is in the stretch"))
    }

    /// Moves some accesses to one position, if all may go.
    fn move_all(&mut self, accesses: &[Inst], to: Position) -> Option<()> {
        let may_move = |(&inst, from)| from == to || self.order.may_move(self.function, self.context, inst, [from, to]);
        accesses.iter().zip(self.positions(accesses)).all(may_move).then_some(())?;
        accesses.iter().for_each(|&inst| self.order.note_move(inst, to));
        Some(())
    }

    /// Moves some stores down to the last of them.
    pub(super) fn sink(&mut self, stores: &[Inst]) -> Option<()> {
        let last = self.positions(stores).max()?;
        self.move_all(stores, last)
    }

    /// Moves some loads up to the first of them.
    pub(super) fn raise(&mut self, loads: &[Inst]) -> Option<()> {
        let first = self.positions(loads).min()?;
        self.move_all(loads, first)
    }

    pub(super) fn add(&mut self, kind: Kind, ty: Type, inputs: &[Id]) -> Id {
        self.nodes.push(Node { kind, ty, inputs: inputs.into(), values: Lanes::new() });
        self.nodes.len() - 1
    }

    /// The type of a vector of so many such scalars, if the target has it.
    pub(super) fn vector(&self, lane: Type, count: usize) -> Option<Type> {
        Type::vector(lane, count as u32)
            .filter(|ty| !lane.is_vector() && ty.bits() <= self.context.costs().vector_bits())
    }

    /// The node that holds these scalars. `None` if no vector can.
    pub(super) fn plan(&mut self, values: Lanes<Value>, depth: u32) -> Option<Id> {
        if let Some(known) = self.nodes.iter().position(|node| node.values == values) {
            return Some(known);
        }
        let lane = self.function.type_of(values[0]);
        let ty =
            self.vector(lane, values.len()).filter(|_| values.iter().all(|&it| self.function.type_of(it) == lane))?;
        let found = match () {
            () if values[..] == *self.carried => Some(self.add(Kind::Carried, ty, &[])),
            () if depth == MOST_DEPTH || self.nodes.len() > MOST_NODES || is_uniform(&values) => None,
            () => self.pick(&values, ty).or_else(|| self.widen(&values, ty, depth)),
        };
        let found = found.unwrap_or_else(|| self.add(Kind::Gather, ty, &[]));
        // A whole window of memory is found again as a window.
        if !matches!(self.nodes[found].kind, Kind::Load(..)) {
            self.nodes[found].values = values;
        }
        Some(found)
    }

    /// A shuffle of one or two vectors that have been computed.
    fn pick(&mut self, values: &[Value], ty: Type) -> Option<Id> {
        let holder = |value: &Value| {
            self.nodes.iter().position(|node| matches!(node.kind, Kind::Operation(..)) && node.values.contains(value))
        };
        let first = holder(&values[0])?;
        let second =
            values.iter().find(|value| !self.nodes[first].values.contains(value)).map_or(Some(first), holder)?;
        let both = || self.nodes[first].values.iter().chain(&self.nodes[second].values);
        let lane = |value: &Value| both().position(|held| held == value).map(|lane| lane as u8);
        let lanes = values.iter().map(lane).collect::<Option<_>>()?;
        (self.nodes[first].ty == self.nodes[second].ty).then(|| self.add(Kind::Shuffle(lanes), ty, &[first, second]))
    }

    /// Vector instructions in place of the scalars'.
    fn widen(&mut self, values: &[Value], ty: Type, depth: u32) -> Option<Id> {
        use Opcode::*;
        let function = self.function;
        let source = |&value: &Value| self.stretch.source(function, value).map(|(inst, _)| inst);
        let insts: Lanes<Inst> = values.iter().map(source).collect::<Option<_>>()?;
        let opcode = function.opcode(insts[0]);
        let other = insts.iter().map(|&inst| function.opcode(inst)).find(|&other| other != opcode);
        match (opcode, other) {
            (Load, None) => return self.widen_loads(&insts, ty),
            _ if !is_lanewise(opcode) || raises_flag(function, self.context, opcode) => return None,
            (_, None) => {}
            (Add, Some(Sub)) | (Sub, Some(Add)) | (FloatAdd, Some(FloatSub)) | (FloatSub, Some(FloatAdd)) => {
                insts.iter().all(|&inst| [Some(opcode), other].contains(&Some(function.opcode(inst)))).then_some(())?;
            }
            _ => return None,
        }
        let mut inputs = SmallVec::<[Id; 3]>::new();
        for operands in self.operands(&insts) {
            inputs.push(match (opcode, inputs.len()) {
                (Select, 0) => self.mask(&operands, ty, depth + 1)?,
                _ => self.plan(operands, depth + 1)?,
            });
        }
        let is_scattered = |&input: &Id| self.is_scattered(&self.nodes[input]);
        if inputs.len() > 1 && inputs.iter().all(is_scattered) {
            return None;
        }
        let first = self.operation(if opcode == Select { Blend } else { opcode }, &insts, ty, &inputs)?;
        let Some(other) = other else { return Some(first) };
        // Both run on every lane.
        let second = self.operation(other, &insts, ty, &inputs)?;
        let lanes =
            (0..).zip(&insts).map(|(lane, &it)| lane + insts.len() as u8 * u8::from(function.opcode(it) == other));
        Some(self.add(Kind::Shuffle(lanes.collect()), ty, &[first, second]))
    }

    /// Whether it is made lane by lane, each time.
    pub(super) fn is_scattered(&self, node: &Node) -> bool {
        matches!(node.kind, Kind::Gather) && !is_uniform(&node.values) && !self.is_fixed(node)
    }

    /// Whether its scalars are constants, or may be gathered before a loop.
    fn is_fixed(&self, node: &Node) -> bool {
        node.values.iter().all(|&it| self.function.is_constant(it) || self.stretch.is_invariant(self.function, it))
    }

    /// A node of one operation, if the target has it.
    fn operation(&mut self, opcode: Opcode, insts: &[Inst], ty: Type, inputs: &[Id]) -> Option<Id> {
        let (function, original) = (self.function, self.function.data(insts[0]));
        let is_in_range = insts.iter().all(|&inst| function.data(inst).flags().has(Flags::IN_RANGE));
        let data = InstData::new(opcode, function.operands(insts[0]))
            .with_flags(if is_in_range { Flags::IN_RANGE } else { Flags::NONE })
            .with_detail(if matches!(opcode, Opcode::Compare | Opcode::FloatCompare) { original.detail } else { 0 });
        let last = self.positions(insts).max()?;
        let node = self.add(Kind::Operation(data, last), ty, inputs);
        self.cost(&self.nodes[node]).map(|_| node)
    }

    /// The scalars of each operand. Lanes may have theirs in either order, so each is turned to look like the first.
    fn operands(&self, insts: &[Inst]) -> Vec<Lanes<Value>> {
        let function = self.function;
        let kind = |inst: Inst, index: usize| {
            let mut source = function.defining_inst(function.operands(inst)[index])?;
            let opcode = function.opcode(source);
            if opcode.operand_count() == 1 && opcode != Opcode::Load {
                source = function.defining_inst(function.operands(source)[0]).unwrap_or(source);
            }
            Some((opcode, (function.opcode(source) == Opcode::Load).then(|| address(function, source).0)))
        };
        // A lane that cannot turn sets the pattern.
        let pattern = insts.iter().copied().find(|&it| !function.opcode(it).is_commutative()).unwrap_or(insts[0]);
        let likeness = |inst: Inst, turn: usize| -> u32 {
            let is_same = |side: usize| function.operands(inst)[side ^ turn] == function.operands(pattern)[side];
            (0..2)
                .map(|side| u32::from(is_same(side)) + u32::from(kind(inst, side ^ turn) == kind(pattern, side)))
                .sum()
        };
        let is_turned = |inst: Inst| {
            let opcode = function.opcode(inst);
            opcode.is_commutative() && opcode.operand_count() == 2 && likeness(inst, 1) > likeness(inst, 0)
        };
        let turns: Lanes<usize> = insts.iter().map(|&inst| is_turned(inst).into()).collect();
        let operand = |index| insts.iter().zip(&turns).map(|(&it, turn)| function.operands(it)[index ^ turn]).collect();
        (0..function.operands(insts[0]).len()).map(operand).collect()
    }

    /// The mask for a choice between vectors of type `ty`, from like comparisons of lanes as wide.
    fn mask(&mut self, conditions: &[Value], ty: Type, depth: u32) -> Option<Id> {
        let function = self.function;
        let source = |&value: &Value| self.stretch.source(function, value).map(|(inst, _)| inst);
        let insts: Lanes<Inst> = conditions.iter().map(source).collect::<Option<_>>()?;
        let first = function.data(insts[0]);
        let is_alike =
            |&inst: &Inst| (function.opcode(inst), function.data(inst).detail) == (first.opcode, first.detail);
        let is_comparison = matches!(first.opcode, Opcode::Compare | Opcode::FloatCompare);
        (is_comparison && insts.iter().all(is_alike) && !raises_flag(function, self.context, first.opcode))
            .then_some(())?;
        let side = |index: usize| insts.iter().map(|&inst| function.operands(inst)[index]).collect();
        let inputs = [self.plan(side(0), depth)?, self.plan(side(1), depth)?];
        (self.nodes[inputs[0]].ty.comparison() == ty.comparison()).then_some(())?;
        self.operation(first.opcode, &insts, ty.comparison(), &inputs)
    }

    /// One load, or a shuffle of one or two windows of memory.
    fn widen_loads(&mut self, loads: &[Inst], ty: Type) -> Option<Id> {
        let (function, size) = (self.function, i64::from(ty.lane().bytes()));
        let (base, first) = address(function, loads[0]);
        let offset = |&load: &Inst| {
            let (own, offset) = address(function, load);
            (own == base && is_plain_access(function, load) && (offset - first) % size == 0).then_some(offset)
        };
        let offsets: Lanes<i64> = loads.iter().map(offset).collect::<Option<_>>()?;
        if (0..).zip(&offsets).all(|(lane, &offset)| offset == first + lane * size) {
            return self.window(base, first, ty, loads);
        }
        let (start, end) = (*offsets.iter().min()?, offsets.iter().max()? + size);
        let needed = ((end - start) / size) as usize;
        let count = needed.next_power_of_two().clamp((16 / size) as usize, loads.len().max((16 / size) as usize));
        let (whole, length) = (self.vector(ty.lane(), count)?, count as i64 * size);
        let low =
            self.stretch.window(base, (start, end.min(start + length)), length).filter(|_| needed <= 2 * count)?;
        let rest = offsets.iter().copied().filter(|&offset| offset + size > low + length).min();
        let high = rest.map_or(Some(low), |rest| self.stretch.window(base, (rest, end), length))?;
        ((start - low) % size == 0 && (high - low) % size == 0).then_some(())?;
        let mut inputs = [0; 2];
        for (input, is_high) in inputs.iter_mut().zip([false, rest.is_some()]) {
            let own = loads.iter().zip(&offsets).filter(|(_, offset)| (**offset >= low + length) == is_high);
            let own: Lanes<Inst> = own.map(|(&load, _)| load).collect();
            *input = self.window(base, if is_high { high } else { low }, whole, &own)?;
        }
        let lane =
            |&offset: &i64| (if offset < low + length { offset - low } else { offset - high + length } / size) as u8;
        Some(self.add(Kind::Shuffle(offsets.iter().map(lane).collect()), ty, &inputs))
    }

    /// The load of a vector, which stands for these loads too.
    fn window(&mut self, base: Base, start: i64, ty: Type, loads: &[Inst]) -> Option<Id> {
        for known in 0..self.nodes.len() {
            if let Node { kind: Kind::Load(own, offset, members), ty: own_type, .. } = &self.nodes[known]
                && (*own, *offset, *own_type) == (base, start, ty)
            {
                let all: Vec<_> =
                    members.iter().chain(loads.iter().filter(|it| !members.contains(it))).copied().collect();
                if all.len() == members.len() || self.raise(&all).is_some() {
                    self.nodes[known].kind = Kind::Load(base, start, all);
                    return Some(known);
                }
            }
        }
        self.raise(loads).map(|()| self.add(Kind::Load(base, start, loads.to_vec()), ty, &[]))
    }

    /// What a node costs in each run of the stretch. `None` if the target has no good way.
    pub(super) fn cost(&self, node: &Node) -> Option<u32> {
        let (costs, input) = (self.context.costs(), |index: usize| &self.nodes[node.inputs[index]]);
        match &node.kind {
            Kind::Carried => Some(0),
            Kind::Load(..) => Some(1),
            // Lanes are put into 128 bits at a time.
            Kind::Gather if self.is_scattered(node) => Some(node.ty.lanes() + node.ty.bits() / 256),
            Kind::Gather => Some((!self.is_fixed(node)).into()),
            Kind::Shuffle(lanes) => Some(costs.shuffle_cost(input(0).ty, lanes)),
            Kind::Operation(data, _) => match data.opcode.family() {
                luffer_ir::Family::Shift(_)
                    if !matches!(input(1).kind, Kind::Gather) || !is_uniform(&input(1).values) =>
                {
                    costs.varying_shift_cost(data.opcode, node.ty)
                }
                _ => costs.vector_cost(data, input(node.inputs.len() - 1).ty, node.ty),
            },
        }
    }
}

pub(super) fn is_uniform(values: &[Value]) -> bool {
    values.iter().all(|&value| value == values[0])
}
