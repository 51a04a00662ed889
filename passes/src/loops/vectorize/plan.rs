//! Decides whether a loop is vectorised, and in how many lanes.

use super::memory::{Access, Dependences};
use super::reduction::{Reduction, find_reductions};
use super::widths::{Step, Walk};
use crate::Context;
use crate::analysis::{Aliases, ColdBlocks, UseCounts};
use crate::loops::bypass::live_out;
use crate::loops::counting::Counted;
use crate::loops::{Nest, copyable_size};
use crate::scalar::raises_flag;
use luffer_ir::{Costs, Function, Value};

/// The largest loop that is looked at.
const LARGEST_LOOP: u32 = 120;
/// A group of rounds that costs no more than this is doubled, up to [`MOST_DOUBLED_LANES`].
const DOUBLING_COST: u32 = 16;
const MOST_DOUBLED_LANES: u32 = 8;
/// The bits of the IR's vectors.
pub(crate) const VECTOR_BITS: u32 = 128;

/// All that is needed to vectorise one loop.
pub(super) struct Plan {
    pub(super) counted: Counted,
    pub(super) reductions: Vec<Reduction>,
    /// Both in the loop's order.
    pub(super) steps: Vec<Step>,
    pub(super) accesses: Vec<Access>,
    pub(super) dependences: Dependences,
    /// The rounds that run at once.
    pub(super) lanes: u32,
    /// 1 if the first access moves up, and -1 if it moves down.
    pub(super) direction: i64,
    /// Whether all that is used after the loop is a counter or the result of a reduction.
    pub(super) may_finish: bool,
}

impl Plan {
    pub(super) fn make(
        counted: Counted,
        function: &mut Function,
        context: &Context<'_>,
        nest: &Nest,
        are_apart: bool,
    ) -> Option<Self> {
        copyable_size(function, context, function.insts(counted.header), LARGEST_LOOP)?;
        if function.insts(counted.header).any(|inst| raises_flag(function, context, function.opcode(inst))) {
            return None;
        }
        let reductions = find_reductions(function, &counted)?;
        let (Walk { accesses, narrowest, .. }, steps) = Walk::run(function, nest, &counted, &reductions)?;
        let direction =
            accesses.iter().map(|access| access.pace.signum()).find(|&direction| direction != 0).unwrap_or(1);
        let mut lanes = VECTOR_BITS / narrowest;
        let mut cost = total_cost(function, context.costs(), &steps, lanes)?;
        for access in &accesses {
            cost += rearranging_cost(context.costs(), access, direction)? * lanes * 8 * access.size / VECTOR_BITS;
        }
        // The scalar loop also pays for its counter and test in each round.
        if 4 * (cost + 2) > 3 * lanes * (steps.len() as u32 + 1)
            || context.analysis::<ColdBlocks>(function).contains(counted.header)
        {
            return None;
        }

        let dependences = Dependences::find(
            function,
            &context.analysis::<Aliases>(function),
            if are_apart { &[] } else { &accesses },
        )?;
        let is_known =
            |&value: &Value| counted.is_counting(function, value) || reductions.iter().any(|each| value == each.next);
        let may_finish = live_out(function, &counted, &context.analysis::<UseCounts>(function)).iter().all(is_known)
            // A load that skips elements reads those up to the next round's too, so there must be one.
            && accesses.iter().all(|access| access.pace <= 1);
        let rounds = counted.constant_rounds(function).map_or(u64::MAX, |rounds| rounds - u64::from(!may_finish));
        let most_lanes = dependences.most_lanes.min(rounds);
        if cost <= DOUBLING_COST && 2 * lanes <= MOST_DOUBLED_LANES && u64::from(2 * lanes) <= most_lanes {
            lanes *= 2;
        }
        (u64::from(lanes) <= most_lanes).then_some(Self {
            counted,
            reductions,
            steps,
            accesses,
            dependences,
            lanes,
            direction,
            may_finish,
        })
    }
}

/// What it costs to put one vector of an access in the order of the rounds. `None` if there is no good way.
fn rearranging_cost(costs: &dyn Costs, access: &Access, direction: i64) -> Option<u32> {
    let lane_bits = 8 * access.size;
    let reversing = if access.pace.signum() == -direction { costs.reversing_lanes(lane_bits)? } else { 0 };
    let skipped = access.pace.max(1) as u32 - 1;
    Some(reversing + skipped * (1 + costs.picking_lanes(lane_bits)))
}

/// What a group of rounds costs, in simple vector instructions. `None` if something has no good vector form.
fn total_cost(function: &Function, costs: &dyn Costs, steps: &[Step], lanes: u32) -> Option<u32> {
    let vectors = |width: u32| lanes * width / VECTOR_BITS;
    let mut cost = 0;
    for step in steps {
        let each = costs.vector_operation(function.data(step.inst), step.width)?;
        cost += each * vectors(step.width);
        for operand in function.operands(step.inst).iter().filter_map(|&operand| function.defining_inst(operand)) {
            if let Some(source) = steps.iter().find(|source| source.inst == operand) {
                // Each halving or doubling takes an instruction for each vector on its wider side.
                cost += 2 * vectors(source.width).abs_diff(vectors(step.width));
            }
        }
    }
    Some(cost)
}
