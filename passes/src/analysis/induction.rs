//! What holds of a counter in every round of its loop: it stays on one side of its start, and of the end that it walks to.

use super::Facts;
use luffer_ir::{Block, Cfg, Condition, Dominators, Flags, Function, Module, Opcode, Predecessor, Value};

/// How many blocks above a place are searched for the tests that guard it.
const GUARD_DISTANCE: usize = 8;
/// How many parameters of a header are looked at.
const MOST_PARAMETERS: usize = 12;

/// The comparison that holds when a block's branch takes this edge.
pub(crate) fn comparison_on_edge(function: &Function, edge: Predecessor) -> Option<(Condition, Value, Value)> {
    let branch = function.data(function.terminator(edge.block));
    let tested = (branch.opcode == Opcode::Branch).then(|| function.resolve(branch.operand(0)))?;
    let data = Some(function.data(function.defining_inst(tested)?)).filter(|data| data.opcode == Opcode::Compare)?;
    let condition = if edge.edge == 0 { data.condition() } else { data.condition().inverse() };
    Some((condition, function.resolve(data.operand(0)), function.resolve(data.operand(1))))
}

/// Some edges that every way to a block takes, the nearest first, and none from above `top`.
pub(crate) fn edges_above(
    cfg: &Cfg,
    dominators: &Dominators,
    block: Block,
    top: Block,
) -> impl Iterator<Item = Predecessor> {
    let blocks = std::iter::successors(Some(block), |&block| dominators.parent(block));
    blocks.take(GUARD_DISTANCE).take_while(move |&block| block != top).filter_map(|block| {
        match cfg.predecessors(block) {
            &[only] => Some(only),
            _ => None,
        }
    })
}

impl Facts {
    /// Adds the bounds of a header's counters. `entrance` is the one way into its loop, and `latch` the one way back.
    pub(crate) fn assume_counters(
        &mut self,
        function: &Function,
        module: &Module,
        (cfg, dominators): (&Cfg, &Dominators),
        [entrance, latch]: [Predecessor; 2],
    ) {
        let header = function.edges(entrance.block)[entrance.edge as usize].target;
        let [starts, nexts] = [entrance, latch].map(|edge| function.edge_arguments(edge.block, edge.edge as usize));
        for ((&counter, &start), &next) in
            function.parameters(header).iter().zip(starts).zip(nexts).take(MOST_PARAMETERS)
        {
            let Some(sum) = function.defining_inst(function.resolve(next)).map(|inst| function.data(inst)) else {
                continue;
            };
            if sum.opcode != Opcode::Add || function.resolve(sum.operand(0)) != counter {
                continue;
            }
            let Some(step) = function.signed_constant(sum.operand(1)) else { continue };
            let start = function.resolve(start);
            let onward = |condition: Condition| if step < 0 { condition.swapped() } else { condition };
            if sum.flags().has(Flags::NO_SIGNED_WRAP) {
                self.relate(function, counter, onward(Condition::SignedGreaterOrEqual), start);
                continue;
            }
            // A single step cannot wrap if each round has found the counter short of something.
            let passed = std::iter::once(latch).chain(edges_above(cfg, dominators, latch.block, header));
            let tests =
                passed.filter(|_| step.unsigned_abs() == 1).filter_map(|edge| comparison_on_edge(function, edge));
            for (condition, a, b) in tests.filter(|&(_, a, b)| a == counter || b == counter) {
                let (condition, end) = if a == counter { (condition, b) } else { (condition.swapped(), a) };
                let is_fixed = || {
                    function
                        .defining_block(end)
                        .is_none_or(|block| block != header && dominators.dominates(block, header))
                };
                let short_of = onward(Condition::UnsignedLessOrEqual);
                if condition.unsigned() == onward(Condition::UnsignedLess) {
                    self.relate(function, counter, condition.inverse(), start);
                    break;
                } else if condition == Condition::NotEqual
                    && is_fixed()
                    && self.decide(function, module, short_of, (start, end)) == Some(true)
                {
                    self.relate(function, counter, short_of.swapped(), start);
                    self.relate(function, counter, short_of, end);
                    break;
                }
            }
        }
    }
}
