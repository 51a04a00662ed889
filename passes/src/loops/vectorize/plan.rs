//! All that is found out about a loop before any of it is written.

use super::carried::{Filling, Roles};
use super::dependences::Dependences;
use super::gathering::{Contest, Intake, Total};
use super::graph::{Graph, Id, Kind};
use super::memory::{Access, Form, Memory};
use super::reader::Reader;
use super::shape::Shape;
use super::stages::is_saving;
use super::widths::Widths;
use crate::Context;
use crate::analysis::{ColdBlocks, UseCounts};
use crate::loops::Nest;
use crate::loops::bypass::used_outside;
use luffer_ir::{Costs, Function, Loop, Opcode, PTR, Value};

/// The most choices of one loop.
const MOST_CHOICES: usize = 4;
/// What a scalar round pays for each branch within it.
const BRANCH_COST: u32 = 2;

/// A parameter that is no counter.
#[derive(Clone, Copy)]
pub(super) struct Carried {
    pub(super) start: Value,
    pub(super) next: Value,
}

/// The nodes in it have their final widths.
pub(super) struct Plan {
    pub(super) shape: Shape,
    pub(super) graph: Graph,
    pub(super) memory: Memory,
    pub(super) dependences: Dependences,
    pub(super) carried: Vec<Carried>,
    pub(super) state: State,
    /// The mask of the rounds that leave early, in a search.
    pub(super) exit: Option<Id>,
    /// The bits of the narrowest and the widest lanes.
    pub(super) narrowest: u32,
    pub(super) widest: u32,
    pub(super) scalar_cost: u32,
    /// Whether the first lane has the last round, as suits accesses that all move down.
    pub(super) is_descending: bool,
    /// Whether vectors may take the last round too, and so give all that is used after the loop.
    pub(super) may_finish: bool,
}

/// What goes from round to round.
pub(super) struct State {
    pub(super) previous: Vec<(usize, Id)>,
    pub(super) totals: Vec<Total>,
    pub(super) contests: Vec<Contest>,
    pub(super) fillings: Vec<Filling>,
}

impl Plan {
    /// With `are_rounds_apart`, no round touches what another one writes.
    pub(super) fn make(
        function: &Function,
        context: &Context<'_>,
        nest: &Nest,
        this: Loop,
        are_rounds_apart: bool,
    ) -> Option<Self> {
        let (mut shape, costs) = (Shape::find(function, context, nest, this)?, context.costs());
        let mut memory = Memory::default();
        memory.assume_unit_steps(function, nest, &mut shape);
        let counted = &shape.counted;
        let only_counts = function.parameters(counted.header).len() == shape.counters().count();
        (only_counts || shape.exits.is_empty()).then_some(())?;
        let mut reader = Reader::new(function, costs, nest, &shape);
        memory.read(&mut reader)?;
        let carried: Vec<Carried> = (0..reader.carried.len())
            .map(|number| Carried { start: reader.start_of(number), next: reader.next_of(number) })
            .collect();
        let nexts: Vec<Id> = carried.iter().map(|each| reader.node(each.next)).collect::<Option<_>>()?;
        let exit = exit_test(&mut reader, &memory)?;
        let branches = shape.blocks.iter().map(|each| function.edges(each.0).len() as u32 - 1).sum::<u32>() - 1;
        let scalar_cost = reader.scalar_cost + memory.accesses.len() as u32 + BRANCH_COST * branches + 1;
        // What follows takes analyses of the whole function, so the hopeless go first.
        is_saving(memory.least_cost(costs), (scalar_cost * costs.vector_bits()).into()).then_some(())?;
        let mut graph = reader.graph;
        let roles = Roles::find(&mut graph, &nexts, &memory.accesses)?;
        // Lanes read past an exit, and in the gaps between a group's members.
        (!context.checks_addresses() || (shape.exits.is_empty() && !memory.reads_gaps())).then_some(())?;
        let is_spare_needed = check_roles(function, (&graph, &memory), &carried, &roles)? || memory.needs_spare_round();
        roles.previous.iter().for_each(|&(_, next)| hoist_loads(&graph, &mut memory, next, &mut Vec::new()));

        if context.analysis::<ColdBlocks>(function).contains(counted.header) {
            return None;
        }
        let is_in_loop = |block| nest.loops.contains(this, block);
        let dependences = Dependences::find(function, context, (&memory, &graph), &is_in_loop, are_rounds_apart)?;
        let is_given = |&value: &Value| {
            let is_next = |number: usize| carried[number].next == value && roles.known & 1 << number == 0;
            counted.is_counting(function, value)
                || shape.steppings.iter().any(|each| each.next == value)
                || (0..carried.len()).any(is_next)
        };
        let may_finish = exit.is_none()
            && !is_spare_needed
            && used_outside(function, nest.loops.blocks(this), &context.analysis::<UseCounts>(function))
                .iter()
                .all(is_given);
        let mut strides = memory.streams.iter().map(|stream| stream.stride).filter(|&stride| stride != 0).peekable();
        let is_ordered = exit.is_some() || !roles.previous.is_empty() || !roles.fillings.is_empty();
        let is_descending = !is_ordered && strides.peek().is_some() && strides.all(|stride| stride < 0);

        let mut widths = Widths::new(&mut graph, costs);
        settle_memory(&mut widths, &mut memory, &roles.fillings);
        let state = State::new(&mut widths, roles, carried.len(), shape.counters().count());
        let exit = exit.map(|exit| widths.whole(exit));
        let Widths { narrowest, widest, .. } = widths;
        (narrowest <= widest).then_some(Self {
            shape,
            graph,
            memory,
            dependences,
            carried,
            state,
            exit,
            narrowest,
            widest,
            scalar_cost,
            is_descending,
            may_finish,
        })
    }

    /// The fewest lanes in which every value is a vector.
    pub(super) fn fewest_lanes(&self) -> u32 {
        let accumulators = self.state.totals.iter().flat_map(|total| &total.accumulators);
        let of_sums = accumulators.map(|accumulator| match accumulator.intake {
            Intake::Distances(_) => 16,
            Intake::Dot(..) => 8,
            Intake::Plain(_) | Intake::Count(_) => 2,
        });
        of_sums.fold((64 / self.narrowest).max(2), u32::max)
    }

    /// Whether lanes of 32 bits count rounds, so that there must not be more than those hold.
    pub(super) fn counts_in_lanes(&self) -> bool {
        let mut accumulators = self.state.totals.iter().flat_map(|total| &total.accumulators);
        !self.state.contests.is_empty() || accumulators.any(|each| matches!(each.intake, Intake::Count(_)))
    }

    /// Whether the rounds that are left over can run under a mask.
    pub(super) fn suits_masks(&self, costs: &dyn Costs) -> bool {
        // What the last round hands on would be in a lane that is not known.
        costs.has_mask_registers() && (self.may_finish || self.state.previous.is_empty())
    }
}

impl State {
    fn new(widths: &mut Widths<'_>, roles: Roles, carried_count: usize, counter_count: usize) -> Self {
        let first_numbers = (carried_count..).step_by(Contest::NUMBERS);
        let contests = roles.choices.iter().zip(first_numbers);
        Self {
            contests: contests.map(|(choice, first)| Contest::new(widths, choice, first, counter_count)).collect(),
            previous: roles.previous.iter().map(|&(number, next)| (number, widths.whole(next))).collect(),
            totals: roles.reductions.into_iter().map(|reduction| Total::new(widths, reduction)).collect(),
            fillings: roles.fillings,
        }
    }
}

/// Whether a round leaves early: a `bool`, or nothing if none can. `None` if lanes cannot tell safely.
fn exit_test(reader: &mut Reader<'_>, memory: &Memory) -> Option<Option<Id>> {
    let (shape, mut any) = (reader.shape, None);
    for &exit in &shape.exits {
        let leaves = reader.edge_guard(exit)??;
        any = Some(any.map_or(leaves, |other| reader.graph.binary(Opcode::Or, other, leaves)));
    }
    // Lanes read ahead of the exit, as far as the page goes that the first of them is sure to read.
    let is_safe = |(number, access): (usize, &Access)| {
        let is_contiguous = access.form == Form::Fixed || memory.stride_of(number).abs() == access.size();
        is_contiguous && shape.is_certain(reader.function.block_of(access.inst))
    };
    (any.is_none() || memory.accesses.iter().enumerate().all(is_safe)).then_some(any)
}

/// `None` if something needs a parameter whose value lanes do not have. True if the loop itself must make a last round.
fn check_roles(
    function: &Function,
    (graph, memory): (&Graph, &Memory),
    carried: &[Carried],
    roles: &Roles,
) -> Option<bool> {
    let is_pointer = |number: usize| function.type_of(carried[number].start) == PTR;
    let is_filled = |number: usize| roles.fillings.iter().any(|filling| filling.number == number);
    let mut is_spare_needed = false;
    for access in &memory.accesses {
        let inputs = [access.guard, access.value, access.index()];
        inputs.iter().flatten().all(|&input| graph[input].carried & !roles.known == 0).then_some(())?;
        if let Form::Packed(place) = access.form {
            let filling = roles.fillings.iter().find(|filling| filling.number == place)?;
            let is_dense = filling.step == if is_pointer(place) { access.size() } else { 1 };
            (is_dense && access.guard.is_none_or(|guard| guard == filling.test)).then_some(())?;
            // What a round stores and does not count, the next one stores over.
            is_spare_needed |= access.guard.is_none();
        }
    }
    let are_numbers = (0..carried.len()).all(|number| is_filled(number) || !is_pointer(number));
    (are_numbers && roles.choices.len() <= MOST_CHOICES).then_some(is_spare_needed)
}

/// A lane needs what the lane before it hands on, maybe before the stores that precede the loads of that.
fn hoist_loads(graph: &Graph, memory: &mut Memory, id: Id, seen: &mut Vec<Id>) {
    if seen.contains(&id) {
        return;
    }
    seen.push(id);
    graph.operands(id).iter().for_each(|&operand| hoist_loads(graph, memory, operand, seen));
    if let Kind::Load(number) = graph[id].kind {
        memory.hoist(number);
        let access = &memory.accesses[number];
        [access.guard, access.index()].into_iter().flatten().for_each(|input| hoist_loads(graph, memory, input, seen));
    }
}

/// Gives the nodes of the accesses their final widths.
fn settle_memory(widths: &mut Widths<'_>, memory: &mut Memory, fillings: &[Filling]) {
    for access in memory.accesses.iter_mut().filter(|access| !matches!(access.form, Form::Grouped(_))) {
        if let Some(filling) = fillings.iter().find(|filling| access.form == Form::Packed(filling.number)) {
            access.guard = Some(filling.test);
        }
        access.guard = access.guard.map(|guard| widths.at(guard, access.ty.bits()));
        access.value = access.value.map(|value| widths.whole(value));
        if let Form::Indexed { index, .. } = &mut access.form {
            *index = widths.whole(*index);
        }
    }
    for group in &mut memory.groups {
        for member in group.members.iter_mut().flatten() {
            member.guard = member.guard.map(|guard| widths.at(guard, memory.accesses[group.first].ty.bits()));
            member.value = member.value.map(|value| widths.whole(value));
        }
    }
}
