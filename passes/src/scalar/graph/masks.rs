//! Turns two branches that test different bits of one value into one.

use super::{SimplifyCfg, is_same_edge};
use luffer_ir::{BOOL, Block, Condition, Edge, Function, InstData, Opcode, Value};

/// Says that the bits of `value` under `mask` are `bits`.
#[derive(Clone, Copy)]
struct Pattern {
    value: Value,
    mask: u64,
    bits: u64,
}

/// The pattern that holds exactly when a block's branch takes this edge.
fn pattern_on(function: &Function, block: Block, edge: usize) -> Option<Pattern> {
    let definition = |value: Value, opcode: Opcode| {
        Some(function.data(function.defining_inst(function.resolve(value))?)).filter(|data| data.opcode == opcode)
    };
    let branch = Some(function.data(function.terminator(block))).filter(|data| data.opcode == Opcode::Branch)?;
    let compare = definition(branch.operand(0), Opcode::Compare).filter(|data| data.condition().is_equality())?;
    let masked = definition(compare.operand(0), Opcode::And)?;
    let (mask, bits) =
        (function.unsigned_constant(masked.operand(1))?, function.unsigned_constant(compare.operand(1))?);
    let pattern =
        Some(Pattern { value: function.resolve(masked.operand(0)), mask, bits }).filter(|_| bits & !mask == 0)?;
    if (compare.condition() == Condition::Equal) == (edge == 0) {
        Some(pattern)
    } else {
        mask.is_power_of_two().then_some(Pattern { bits: bits ^ mask, ..pattern })
    }
}

impl SimplifyCfg {
    /// `if (x & 4 && !(x & 16))` and its kin: a second block that only tests the same value, and shares an exit.
    pub(super) fn merge_mask_tests(&mut self, function: &mut Function, block: Block) -> bool {
        for (onward, leaving) in [(0, 1), (1, 0)] {
            let (next, exit) = (function.edges(block)[onward].target, function.edges(block)[leaving]);
            if let Some(shared) =
                function.edges(next).iter().take(2).position(|&edge| is_same_edge(function, edge, exit))
                && next != block
                && let Some(first) = pattern_on(function, block, onward)
                && let Some(second) = pattern_on(function, next, 1 - shared)
                && (first.value == second.value && first.mask & second.mask == 0)
                && self.only_computes(function, next, [Opcode::Compare, Opcode::And])
            {
                let edges = self.join_branches(function, block, onward, shared);
                let both = Pattern { mask: first.mask | second.mask, bits: first.bits | second.bits, ..first };
                self.branch_on_pattern(function, block, both, [Condition::Equal, Condition::NotEqual][onward], edges);
                return true;
            }
        }
        false
    }

    fn branch_on_pattern(
        &mut self,
        function: &mut Function,
        block: Block,
        pattern: Pattern,
        condition: Condition,
        edges: [Edge; 2],
    ) {
        let (terminator, ty) = (function.terminator(block), function.type_of(pattern.value));
        self.discard_test(function, terminator);
        let [mask, bits] = [pattern.mask, pattern.bits].map(|number| function.constant(ty, number.into()));
        let masked = function.emit_before(terminator, InstData::new(Opcode::And, &[pattern.value, mask]), ty);
        let test = function.emit_before(terminator, InstData::compare(condition, masked, bits), BOOL);
        [pattern.value, masked, test].into_iter().for_each(|value| self.uses.add(value, 1));
        function.set_terminator(block, InstData::new(Opcode::Branch, &[test]), &edges);
    }
}
