//! What a round of a vector loop costs.

use super::super::plan::Plan;
use super::super::stages::Stage;
use super::values::Emitter;
use super::{Site, Values, first_state};
use crate::loops::new_block;
use hashbrown::HashSet;
use luffer_ir::{Block, Costs, Family, Function, I64, Inst, Opcode, Value};

/// Writes a round in blocks that nothing reaches, adds it up, and removes it. `None` if the target lacks something.
pub(in super::super) fn price_round(
    function: &mut Function,
    costs: &dyn Costs,
    plan: &Plan,
    stage: Stage,
) -> Option<u32> {
    let [setup, body] = [(); 2].map(|()| new_block(function, plan.shape.counted.header));
    let starts: Values = plan.memory.streams.iter().map(|stream| stream.address.base).collect();
    let (round, state) = (function.add_parameter(body, I64), first_state(function, plan));
    let (site, left) = (Site { costs, plan, starts: &starts }, stage.is_masked.then_some(round));
    let mut emitter = Emitter::new(function, site, stage, [setup, body], round, left);
    let [_, mut used] = emitter.write_round(&state);
    used.extend(plan.exit.map(|exit| emitter.any(exit)));
    let is_possible = emitter.is_possible;
    sweep(function, body, &used);
    let cost = function.insts(body).map(|inst| price(function, costs, inst)).sum::<Option<u32>>();
    for block in [setup, body] {
        while let Some(inst) = function.previous(function.terminator(block)) {
            function.remove(inst);
        }
    }
    cost.filter(|_| is_possible)
}

/// Removes what leads to no store, no edge and nothing in `used`. Masked loads go too, which `dce` would keep.
pub(super) fn sweep(function: &mut Function, block: Block, used: &[Value]) {
    let mut live: HashSet<Value> = used.iter().copied().collect();
    let mut next = function.last_inst(block);
    while let Some(inst) = next {
        next = function.previous(inst);
        if function.results(inst).next().is_some_and(|result| !live.contains(&result)) {
            function.remove(inst);
        } else {
            function.for_each_use(inst, |value| _ = live.insert(value));
        }
    }
}

fn price(function: &Function, costs: &dyn Costs, inst: Inst) -> Option<u32> {
    let data = function.data(inst);
    let result = function.results(inst).next().map(|result| function.type_of(result));
    let operand = |index: usize| function.type_of(data.operand(index));
    let from = match data.opcode {
        Opcode::Unreachable | Opcode::PtrAdd => return Some(0),
        Opcode::Load | Opcode::LoadAhead | Opcode::MaskedLoad | Opcode::Splat => result?,
        Opcode::Store | Opcode::MaskedStore | Opcode::Gather | Opcode::Blend | Opcode::Compress => operand(1),
        _ => operand(0),
    };
    let is_uniform = |value: Value| {
        function.uniform_constant(value).is_some()
            || function.defining_inst(value).is_some_and(|inst| function.opcode(inst) == Opcode::Splat)
    };
    match data.opcode.family() {
        // An address scales its index for nothing, and a register has its low bits.
        Family::Shift(_) | Family::Resize(_) if !from.is_vector() => Some(0),
        _ if !from.is_vector() || data.opcode == Opcode::LoadAhead => Some(1),
        Family::Resize(_) if costs.has_mask_registers() && function.is_mask(data.operand(0)) => Some(0),
        Family::Shift(_) if !is_uniform(data.operand(1)) => costs.varying_shift_cost(data.opcode, from),
        _ if data.opcode == Opcode::Shuffle => Some(costs.shuffle_cost(from, function.shuffle_lanes(data, result?))),
        _ => costs.vector_cost(data, from, result.unwrap_or(from)),
    }
}
