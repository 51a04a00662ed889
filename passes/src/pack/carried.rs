//! Packs the parameters of a loop of one block that are updated alike, from neighbouring memory, into one vector.
//!
//! Each lane keeps its own order of operations, so float sums stay exact.

use super::emit::{Plan, gather};
use super::graph::Planner;
use super::stretch::{Stretch, address};
use super::{Lanes, is_lanewise, widths};
use crate::Context;
use crate::analysis::UseCounts;
use crate::loops::split_edge;
use luffer_ir::{Block, Cfg, F32, F64, Function, I32, Inst, InstData, Opcode, Predecessor, Type, Value};

/// The most parameters and instructions of a loop that is looked at.
const MOST_PARAMETERS: usize = 24;
const MOST_INSTS: usize = 400;
/// How many operations back from a parameter's next value a load is looked for.
const LOAD_DEPTH: u32 = 2;

/// A parameter, and its value in the next round.
#[derive(Clone, Copy)]
struct Carried {
    parameter: Value,
    next: Value,
}

type Group = (Lanes<Carried>, Plan);

/// False if nothing was packed.
pub(super) fn pack_loop(function: &mut Function, context: &Context<'_>, cfg: &Cfg, block: Block) -> bool {
    let &[entry, latch] = cfg.predecessors(block) else { return false };
    if latch.block != block || function.opcode(function.terminator(block)) != Opcode::Branch {
        return false;
    }
    let Some((mut stretch, groups)) = find_groups(function, context, cfg, latch) else { return false };
    let (again, leave) = (latch.edge as usize, latch.edge as usize ^ 1);
    // An earlier loop's exit may have been split since, and then its new block is the way in.
    let way_in = function.edges(entry.block)[entry.edge as usize].target;
    let preheader = if way_in == block { split_edge(function, entry.block, entry.edge as usize) } else { way_in };
    let (exit, mut extractions) = (split_edge(function, block, leave), Vec::new());
    stretch.entry = Some(function.terminator(preheader));
    for (group, plan) in groups {
        let ty = function.type_of(group[0].parameter);
        let vector = Type::vector(ty, group.len() as u32).expect("a group fills a vector");
        let position =
            |each: &Carried| function.parameters(block).iter().position(|&parameter| parameter == each.parameter);
        let starts: Lanes<Value> =
            group.iter().filter_map(position).map(|index| function.edge_arguments(preheader, 0)[index]).collect();
        let start = gather(function, &starts, vector, function.terminator(preheader));
        let parameter = function.add_parameter(block, vector);
        let next = plan.emit(function, &mut stretch, &mut UseCounts::default(), Some(parameter));
        function.append_edge_arguments(preheader, 0, &[start]);
        function.append_edge_arguments(block, again, &[next]);
        for (lane, each) in (0..).zip(group) {
            let data = InstData::new(Opcode::ExtractLane, &[next]).with_detail(lane);
            extractions.push((each, function.emit_before(function.terminator(exit), data, ty)));
        }
    }
    // The scalars are left to `dce`: they now only carry themselves.
    for (Carried { parameter, next }, extracted) in extractions {
        let index = function.parameters(block).iter().position(|&each| each == parameter).expect("it is still there");
        let carried = function.edges(block)[again].arguments;
        function.list_mut(carried)[index] = parameter;
        function.remove(function.defining_inst(next).expect("a plan's root is a result"));
        function.replace(next, extracted);
    }
    true
}

/// The groups that pay, if there are any. A parameter of one is used only by its plan, and its next value only by the
/// edges and after them.
fn find_groups(
    function: &Function,
    context: &Context<'_>,
    cfg: &Cfg,
    latch: Predecessor,
) -> Option<(Stretch, Vec<Group>)> {
    let (block, mut groups) = (latch.block, Vec::new());
    let pairs = function.parameters(block).iter().zip(function.edge_arguments(block, latch.edge as usize));
    let is_computed = |each: &Carried| {
        matches!(function.type_of(each.next), F32 | F64 | I32)
            && function
                .defining_inst(each.next)
                .is_some_and(|inst| is_lanewise(function.opcode(inst)) && function.block_of(inst) == block)
    };
    let computed =
        pairs.take(MOST_PARAMETERS).map(|(&parameter, &next)| Carried { parameter, next }).filter(is_computed);
    let floats = computed.clone().filter(|each| function.type_of(each.next) == F64).count();
    if (floats < 2 && computed.clone().count() < 4) || function.insts(block).nth(MOST_INSTS).is_some() {
        return None;
    }
    let insts = Stretch::starting_at(function, function.first_inst(block)?);
    let stretch = (insts.last() == Some(&function.terminator(block))).then(|| Stretch::new(function, cfg, insts))?;
    let uses = context.analysis::<UseCounts>(function);
    let is_private = |each: &Carried| {
        let inside = function.insts(block).flat_map(|inst| function.operands(inst));
        let inside = inside.chain(function.edge_arguments(block, latch.edge as usize));
        inside.filter(|&&used| used == each.next).count() == 1
    };
    // Sorted by the lowest address that each reads, neighbours come together.
    let with_address = |each: Carried| {
        let mut loads = Lanes::new();
        own_loads(function, &uses, each.next, LOAD_DEPTH, &mut loads);
        let ty = function.type_of(each.next);
        Some(((ty.bits(), ty.is_float(), loads.iter().map(|&load| address(function, load)).min()?), each))
    };
    let mut candidates: Vec<_> = computed.filter(is_private).filter_map(with_address).collect();
    candidates.sort_by_key(|candidate| candidate.0);
    let candidates: Vec<Carried> = candidates.into_iter().map(|candidate| candidate.1).collect();
    let mut rest = &candidates[..];
    while let Some(first) = rest.first() {
        let plan = |lanes: usize| {
            let parameters: Lanes<Value> = rest[..lanes].iter().map(|each| each.parameter).collect();
            let mut planner = Planner::new(function, context, &stretch, &parameters);
            let root = planner.plan(rest[..lanes].iter().map(|each| each.next).collect(), 0)?;
            let plan = Plan::of_carried(planner, &uses, root, &parameters).filter(|plan| plan.saved >= lanes as i32)?;
            Some((Lanes::from_slice(&rest[..lanes]), plan))
        };
        let group = widths(context, function.type_of(first.next), rest.len()).find_map(plan);
        rest = &rest[group.as_ref().map_or(1, |group| group.0.len())..];
        groups.extend(group);
    }
    (!groups.is_empty()).then_some((stretch, groups))
}

/// Adds the loads that a value is computed from, and that nothing else uses.
fn own_loads(function: &Function, uses: &UseCounts, value: Value, depth: u32, loads: &mut Lanes<Inst>) {
    let Some(inst) = function.defining_inst(value) else { return };
    match function.opcode(inst) {
        Opcode::Load if uses.of(value) == 1 => loads.push(inst),
        opcode if depth > 0 && is_lanewise(opcode) => {
            function.operands(inst).iter().for_each(|&operand| own_loads(function, uses, operand, depth - 1, loads));
        }
        _ => {}
    }
}
