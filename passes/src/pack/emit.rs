//! Gives each vector of a graph its place, prices the whole against the scalars that it frees, and writes it.

use super::graph::{Id, Kind, Node, Planner};
use super::stretch::{Order, Position, Stretch, address};
use super::{Lanes, is_lanewise};
use crate::Cursor;
use crate::analysis::UseCounts;
use hashbrown::HashMap;
use luffer_ir::{Bits, Family, Function, Inst, InstData, Opcode, Type, Value};

/// The most pairs of nodes that are joined in one plan, and the most nodes that are compared for one pair.
const MOST_JOINS: usize = 12;
const MOST_COMPARED: u32 = 16;

/// The nodes that some roots need, each after its inputs, with the first position at which it can be made.
struct Schedule {
    steps: Vec<(Id, Position)>,
    cost: u32,
}

impl Schedule {
    /// `None` unless each root is ready by its position.
    fn new(planner: &Planner<'_>, roots: &[(Id, Position)]) -> Option<Self> {
        let (mut schedule, mut ready) = (Self { steps: Vec::new(), cost: 0 }, vec![None; planner.nodes.len()]);
        let is_in_time =
            |&(root, due): &(Id, Position)| schedule.add(planner, root, &mut ready).is_some_and(|at| at <= due);
        roots.iter().all(is_in_time).then_some(schedule)
    }

    fn add(&mut self, planner: &Planner<'_>, id: Id, ready: &mut [Option<Position>]) -> Option<Position> {
        if ready[id].is_none() {
            let node = &planner.nodes[id];
            let after = |&value: &Value| planner.stretch.source(planner.function, value).map_or(0, |(_, at)| at + 1);
            let own = match &node.kind {
                Kind::Gather => node.values.iter().map(after).max()?,
                Kind::Load(_, _, loads) => planner.positions(loads).min()?,
                Kind::Operation(_, last) => *last,
                Kind::Shuffle(_) | Kind::Carried => 0,
            };
            let at = node.inputs.iter().try_fold(own, |at, &input| Some(at.max(self.add(planner, input, ready)?)))?;
            self.cost += planner.cost(node)?;
            self.steps.push((id, at));
            ready[id] = Some(at);
        }
        ready[id]
    }

    /// Joins nodes for as long as that makes it cheaper.
    fn improve(mut self, planner: &mut Planner<'_>, roots: &[(Id, Position)]) -> Self {
        for _ in 0..MOST_JOINS {
            let is_operation = |&id: &Id| matches!(planner.nodes[id].kind, Kind::Operation(..));
            let operations: Vec<Id> = self.steps.iter().map(|step| step.0).filter(is_operation).collect();
            let pairs = operations.iter().flat_map(|&low| operations.iter().map(move |&high| (low, high)));
            let alike =
                pairs.filter_map(|(low, high)| Some((planner.likeness(low, high, &mut { MOST_COMPARED })?, low, high)));
            // Of equal pairs, the lowest in memory leaves the rest in pairs too.
            let key = |&(size, low, _): &(u32, Id, Id)| (size, std::cmp::Reverse(first_offset(planner, low)));
            let Some((_, low, high)) = alike.max_by_key(key) else { break };
            let mut joined = planner.clone();
            match joined.join(low, high).and_then(|()| Self::new(&joined, roots)) {
                Some(better) if better.cost < self.cost => (self, *planner) = (better, joined),
                _ => break,
            }
        }
        self
    }
}

fn first_offset(planner: &Planner<'_>, id: Id) -> Option<i64> {
    match planner.nodes[id].kind {
        Kind::Load(_, offset, _) => Some(offset),
        _ => planner.nodes[id].inputs.iter().find_map(|&input| first_offset(planner, input)),
    }
}

/// A graph that is ready to be written.
pub(super) struct Plan {
    nodes: Vec<Node>,
    steps: Vec<(Id, Position)>,
    roots: Vec<(Id, Position)>,
    /// The stores of each root, in the order of its lanes. A loop's sums have none.
    groups: Vec<Lanes<Inst>>,
    order: Order,
    /// How many uses each scalar gains or loses.
    changes: HashMap<Value, i32>,
    /// What it saves in each run, in simple instructions.
    pub(super) saved: i32,
}

impl Plan {
    pub(super) fn of_stores(
        planner: Planner<'_>,
        uses: &UseCounts,
        roots: Vec<Id>,
        groups: Vec<Lanes<Inst>>,
    ) -> Option<Self> {
        let due = |(&root, group): (&Id, &Lanes<Inst>)| Some((root, planner.positions(group).max()?));
        let roots = roots.iter().zip(&groups).map(due).collect::<Option<_>>()?;
        let (function, stores) = (planner.function, || groups.iter().flatten());
        let freed = stores().map(|&store| (function.operands(store)[1], 1)).collect();
        let saved = (stores().count() - groups.len()) as i32;
        Self::new(planner, uses, roots, freed).map(|plan| Self { saved: plan.saved + saved, groups, ..plan })
    }

    /// A plan for the next values of a loop's parameters, if no scalar is left that needs those parameters.
    pub(super) fn of_carried(planner: Planner<'_>, uses: &UseCounts, root: Id, parameters: &[Value]) -> Option<Self> {
        let freed = planner.nodes[root].values.iter().map(|&next| (next, uses.of(next))).collect();
        let end = planner.stretch.insts.len() as Position - 1;
        let plan = Self::new(planner, uses, vec![(root, end)], freed)?;
        let is_unused = |parameter: &Value| plan.changes.get(parameter) == Some(&-(uses.of(*parameter) as i32));
        parameters.iter().all(is_unused).then_some(plan)
    }

    /// `freed` has the uses that the roots take over.
    fn new(
        mut planner: Planner<'_>,
        uses: &UseCounts,
        roots: Vec<(Id, Position)>,
        mut freed: Vec<(Value, u32)>,
    ) -> Option<Self> {
        let Planner { function, context, stretch, .. } = planner;
        let schedule = Schedule::new(&planner, &roots)?;
        let (mut changes, mut saved) = (HashMap::<Value, i32>::new(), 0);
        let gathers =
            schedule.steps.iter().map(|step| &planner.nodes[step.0]).filter(|it| matches!(it.kind, Kind::Gather));
        gathers.flat_map(|node| &node.values).for_each(|&value| *changes.entry(value).or_default() += 1);
        while let Some((value, count)) = freed.pop() {
            let change = changes.entry(value).or_default();
            *change -= count as i32;
            if let Some((inst, _)) = stretch.source(function, value).filter(|_| *change == -(uses.of(value) as i32)) {
                let opcode = function.opcode(inst);
                let reads = |operand: Value| function.defining_inst(operand).map(|it| function.opcode(it));
                saved += match opcode.family() {
                    _ if opcode == Opcode::Load => 1,
                    // A scalar load extends for free.
                    Family::Resize(_) if reads(function.operands(inst)[0]) == Some(Opcode::Load) => 0,
                    _ if matches!(opcode, Opcode::FloatDiv | Opcode::Sqrt) => {
                        context.costs().time(function, inst).into()
                    }
                    _ => context.costs().size(function, inst) as i32,
                };
                if is_lanewise(opcode) || matches!(opcode.family(), Family::Comparison(_)) {
                    freed.extend(function.operands(inst).iter().map(|&operand| (operand, 1)));
                }
            }
        }
        let is_hopeful = saved > schedule.cost as i32;
        let Schedule { steps, cost } = if is_hopeful { schedule.improve(&mut planner, &roots) } else { schedule };
        let Planner { nodes, order, .. } = planner;
        Some(Self { nodes, steps, roots, groups: Vec::new(), order, changes, saved: saved - cost as i32 })
    }

    /// The stores that it replaces, which the caller removes.
    pub(super) fn stores(&self) -> impl Iterator<Item = Inst> {
        self.groups.iter().flatten().copied()
    }

    /// Writes it, and gives the first root's vector. `parameter` is the loop's new one.
    pub(super) fn emit(
        self,
        function: &mut Function,
        stretch: &mut Stretch,
        uses: &mut UseCounts,
        parameter: Option<Value>,
    ) -> Value {
        // Gathers and shuffles wait for their first user.
        let mut places = vec![Position::MAX; self.nodes.len()];
        self.roots.iter().for_each(|&(root, due)| places[root] = places[root].min(due));
        for &(id, ready) in self.steps.iter().rev() {
            if matches!(self.nodes[id].kind, Kind::Load(..) | Kind::Operation(..)) {
                places[id] = ready;
            }
            self.nodes[id].inputs.iter().for_each(|&input| places[input] = places[input].min(places[id]));
        }
        let mut vectors = vec![None; self.nodes.len()];
        for &(id, _) in &self.steps {
            let (node, before) = (&self.nodes[id], stretch.insts[places[id] as usize]);
            let inputs: Lanes<Value> =
                node.inputs.iter().map(|&input| vectors[input].expect("it comes first")).collect();
            vectors[id] = Some(match &node.kind {
                Kind::Carried => parameter.expect("only a loop carries values"),
                Kind::Gather => {
                    let entry =
                        stretch.entry.filter(|_| node.values.iter().all(|&it| stretch.is_invariant(function, it)));
                    gather(function, &node.values, node.ty, entry.unwrap_or(before))
                }
                Kind::Load(_, start, _) => {
                    let first = function.data(before);
                    let offset = first.offset() + (start - address(function, before).1) as i32;
                    function.emit_before(before, InstData::load(first.operand(0), offset), node.ty)
                }
                &Kind::Operation(mut data, _) => {
                    inputs.iter().enumerate().for_each(|(index, &input)| data.set_operand(index, input));
                    function.emit_before(before, data, node.ty)
                }
                Kind::Shuffle(lanes) => Cursor::before(function, before).shuffle(inputs[0], inputs[1], lanes),
            });
        }
        let vector = |root: Id| vectors[root].expect("a root is a step");
        for (&(root, due), group) in self.roots.iter().zip(&self.groups) {
            let first = function.data(group[0]);
            let store = InstData::store(first.operand(0), first.offset(), vector(root));
            Cursor::before(function, stretch.insts[due as usize]).inst(store, &[]);
        }
        for (&value, &change) in &self.changes {
            uses.add(value, change.max(0) as u32);
            (change..0).for_each(|_| uses.remove(value));
        }
        stretch.accesses = self.order.0;
        vector(self.roots[0].0)
    }
}

/// Makes a vector of these scalars: from the constants among them, or else from the first, lane by lane.
pub(super) fn gather(function: &mut Function, values: &[Value], vector: Type, before: Inst) -> Value {
    let constants: Lanes<Option<u128>> = values.iter().map(|&value| function.constant_bits(value)).collect();
    let has_constants = constants.iter().any(Option::is_some);
    let mut gathered = match has_constants {
        true => function.vector_constant(vector, &Bits::from_lanes(vector, constants.iter().map(|it| it.unwrap_or(0)))),
        false => Cursor::before(function, before).unary(Opcode::Splat, values[0], vector),
    };
    for ((lane, &value), constant) in (0..).zip(values).zip(constants) {
        if if has_constants { constant.is_none() } else { value != values[0] } {
            let data = InstData::new(Opcode::InsertLane, &[gathered, value]).with_detail(lane);
            gathered = function.emit_before(before, data, vector);
        }
    }
    gathered
}
