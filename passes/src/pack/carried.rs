//! Packs the parameters of a loop of one block that are updated alike, from neighbouring memory, into one vector.
//!
//! Each lane keeps its own order of operations, so float sums stay exact.

use super::tree::{Emitter, Planner, Tree, gather};
use super::{Lanes, address, is_lanewise};
use crate::Context;
use crate::analysis::{Aliases, UseCounts};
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

/// False if nothing was packed.
pub(super) fn pack_loop(function: &mut Function, context: &Context<'_>, cfg: &Cfg, block: Block) -> bool {
    let &[entry, latch] = cfg.predecessors(block) else { return false };
    if latch.block != block || function.opcode(function.terminator(block)) != Opcode::Branch {
        return false;
    }
    let groups = find_groups(function, context, latch);
    if groups.is_empty() {
        return false;
    }
    let (again, leave) = (latch.edge as usize, latch.edge as usize ^ 1);
    // An earlier loop's exit may have been split since, and then its new block is the way in.
    let way_in = function.edges(entry.block)[entry.edge as usize].target;
    let preheader = if way_in == block { split_edge(function, entry.block, entry.edge as usize) } else { way_in };
    let (exit, mut emitter) = (split_edge(function, block, leave), Emitter::default());
    let mut extractions = Vec::new();
    for (group, tree) in &groups {
        let ty = function.type_of(group[0].parameter);
        let vector = Type::vector_of(ty).expect("a group fills a vector");
        let position =
            |each: &Carried| function.parameters(block).iter().position(|&parameter| parameter == each.parameter);
        let positions: Lanes<usize> = group.iter().filter_map(position).collect();
        let starts: Lanes<Value> =
            positions.iter().map(|&index| function.edge_arguments(preheader, 0)[index]).collect();
        let start = gather(function, &starts, vector, function.terminator(preheader));
        emitter.around = Some((block, function.terminator(preheader), function.add_parameter(block, vector)));
        let next = emitter.emit(function, tree, vector, function.terminator(block));
        function.append_edge_arguments(preheader, 0, &[start]);
        function.append_edge_arguments(block, again, &[next]);
        for (lane, each) in (0..).zip(group) {
            let data = InstData::new(Opcode::ExtractLane, &[next]).with_detail(lane);
            extractions.push((*each, function.emit_before(function.terminator(exit), data, ty)));
        }
    }
    // The scalars are left to `dce`: they now only carry themselves.
    for (Carried { parameter, next }, extracted) in extractions {
        let index = function.parameters(block).iter().position(|&each| each == parameter).expect("it is still there");
        let carried = function.edges(block)[again].arguments;
        function.list_mut(carried)[index] = parameter;
        function.remove(function.defining_inst(next).expect("a tree's root is a result"));
        function.replace(next, extracted);
    }
    true
}

/// The groups that pay. A parameter of one is used only by its tree, and its next value only by the edges and after them.
fn find_groups(function: &Function, context: &Context<'_>, latch: Predecessor) -> Vec<(Lanes<Carried>, Tree)> {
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
        return groups;
    }
    let (aliases, uses) = (context.analysis::<Aliases>(function), context.analysis::<UseCounts>(function));
    let is_private = |each: &Carried| {
        let inside = function.insts(block).flat_map(|inst| function.operands(inst));
        let inside = inside.chain(function.edge_arguments(block, latch.edge as usize));
        uses.of(each.parameter) == 1 && inside.filter(|&&used| used == each.next).count() == 1
    };
    // Sorted by the lowest address that each reads, neighbours come together.
    let with_address = |each: Carried| {
        let mut loads = Lanes::new();
        own_loads(function, &uses, each.next, LOAD_DEPTH, &mut loads);
        let (base, offset) =
            loads.iter().map(|&load| address(function, load)).map(|(base, offset)| (base.value(), offset)).min()?;
        Some(((function.type_of(each.next), base, offset), each))
    };
    let mut candidates: Vec<_> = computed.filter(is_private).filter_map(with_address).collect();
    candidates.sort_by_key(|&((ty, base, offset), _)| (ty.bits(), ty.is_float(), base, offset));
    let mut rest = &candidates[..];
    while let Some(&((ty, ..), _)) = rest.first() {
        let lanes = (16 / ty.bytes()) as usize;
        let group: Lanes<Carried> = rest.iter().take(lanes).filter(|each| each.0.0 == ty).map(|each| each.1).collect();
        let carried: Lanes<Value> = group.iter().map(|each| each.parameter).collect();
        let mut planner = Planner { function, context, aliases: &aliases, uses: &uses, carried: &carried, saved: 0 };
        let tree = (group.len() == lanes).then(|| planner.plan(group.iter().map(|each| each.next).collect(), 0));
        let tree = tree.filter(|tree| tree.carried_leaves() == 1 && planner.saved >= lanes as i32);
        rest = &rest[if tree.is_some() { lanes } else { 1 }..];
        groups.extend(tree.map(|tree| (group, tree)));
    }
    groups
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
