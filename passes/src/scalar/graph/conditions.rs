//! Turns a switch with one real choice into a branch, and two branches that test one value for a range into one.

use super::{SimplifyCfg, is_dead_end, is_same_edge};
use crate::scalar::interval::Interval;
use crate::scalar::three_way::ThreeWay;
use luffer_ir::{BOOL, Block, Cfg, Edge, Function, Inst, InstData, Opcode, Value};
use smallvec::SmallVec;

/// The value that a block's branch compares with a constant, and those of its values that take edge 0.
pub(super) fn tested_interval(function: &Function, block: Block) -> Option<(Value, Interval)> {
    let branch = function.data(function.terminator(block));
    let test = if branch.opcode == Opcode::Branch { function.resolve(branch.operand(0)) } else { return None };
    let compare = Some(function.data(function.defining_inst(test)?)).filter(|data| data.opcode == Opcode::Compare)?;
    let (x, k) = (function.resolve(compare.operand(0)), function.signed_constant(compare.operand(1))?);
    let (value, interval) = Interval::of_comparison(function, compare.condition(), x, k)?;
    function.type_of(x).is_int().then_some((function.resolve(value), interval))
}

/// Whether `block` and its neighbour test one value in turn and both may go to `exit`, so that they may become one.
pub(in crate::scalar) fn is_half_of_range_test(function: &Function, cfg: &Cfg, block: Block, exit: Block) -> bool {
    let tested = |block: Block| {
        let may_exit = function.edges(block).iter().take(2).any(|edge| edge.target == exit);
        may_exit.then(|| tested_interval(function, block)).flatten().map(|(value, _)| value)
    };
    let is_second_half = |second: Block| {
        matches!(cfg.predecessors(second), [first] if function.insts(second).nth(2).is_none()
            && tested(second).is_some_and(|value| tested(first.block) == Some(value)))
    };
    is_second_half(block) || function.edges(block).iter().take(2).any(|edge| is_second_half(edge.target))
}

impl SimplifyCfg {
    pub(super) fn simplify_switch(&mut self, function: &mut Function, block: Block) {
        let switch = function.terminator(block);
        let (value, edges) = (function.data(switch).operand(0), function.edges(block));
        if let Some(bits) = function.unsigned_constant(value) {
            return self.keep_edge(function, block, function.switch_edge(switch, bits));
        }
        if let Some(order) = ThreeWay::of_value(function, value) {
            return self.branch_three_ways(function, block, order);
        }
        // Where no other value can come, the second of two cases needs no test.
        if let [_, last] = function.cases(switch)
            && is_dead_end(function, edges[0].target)
        {
            let (dead, onward) = (edges[0].target, edges[last.edge as usize]);
            function.edges_mut(block)[0] = Edge { weight: 0, ..self.copy_edge(function, onward) };
            self.release(function, dead);
        }
        let edges = function.edges(block);
        let mut cases =
            function.cases(switch).iter().filter(|case| !is_same_edge(function, edges[case.edge as usize], edges[0]));
        let Some(first) = cases.next() else { return self.keep_edge(function, block, 0) };
        let chosen = first.edge as usize;
        let joins = |high: u64, case: &luffer_ir::Case| {
            (case.low == high + 1 && is_same_edge(function, edges[case.edge as usize], edges[chosen]))
                .then_some(case.high)
        };
        let Some(high) = cases.try_fold(first.high, joins) else { return };
        let Some(interval) = Interval::between(first.low, high, function.type_of(value).mask() as u64) else {
            return self.keep_edge(function, block, chosen);
        };
        let kept = [edges[chosen], edges[0]]
            .map(|kept| kept.standing_for(edges.iter().filter(|&&edge| is_same_edge(function, edge, kept))));
        for index in (1..edges.len()).filter(|&index| index != chosen) {
            self.release(function, function.edges(block)[index].target);
        }
        self.branch_on_interval(function, block, value, interval, kept);
    }

    /// Makes two branches of a switch on the outcome of a three-way comparison.
    fn branch_three_ways(&mut self, function: &mut Function, block: Block, order: ThreeWay) {
        let switch = function.terminator(block);
        let mask = function.type_of(function.data(switch).operand(0)).mask() as u64;
        let old: SmallVec<[Edge; 4]> = function.edges(block).into();
        let taken = [mask, 0, 1].map(|outcome| function.switch_edge(switch, outcome));
        // Outcomes that share an edge share its weight.
        let sharers = |edge: usize| taken.iter().filter(|&&other| other == edge).count() as u32;
        let ways = taken.map(|edge| Edge { weight: old[edge].weight.div_ceil(sharers(edge)), ..old[edge] });
        let [less, equal, greater] = ways.map(|edge| self.copy_edge(function, edge));
        // Equality is tested last, unless the other two go one way.
        let (outcome, first, rest) = match () {
            () if is_same_edge(function, less, greater) => (0, equal, [greater, less]),
            () if is_same_edge(function, less, equal) => (1, greater, [equal, less]),
            () => (-1, less, [equal, greater]),
        };
        let second = function.add_block();
        self.incoming.push(1);
        let end = function.set_terminator(second, InstData::new(Opcode::Unreachable, &[]), &[]);
        function.set_location(end, function.location(switch));
        let onward = Edge::to(second).standing_for(&rest);
        for (block, outcome, edges) in [(second, 0, rest), (block, outcome, [first, onward])] {
            let comparison = order.comparison(|each| each == outcome).expect("one outcome is neither all nor none");
            let test = function.emit_before(function.terminator(block), comparison, BOOL);
            [test, comparison.operand(0), comparison.operand(1)].into_iter().for_each(|value| self.uses.add(value, 1));
            function.set_terminator(block, InstData::new(Opcode::Branch, &[test]), &edges);
        }
        old.iter().for_each(|edge| self.release(function, edge.target));
        self.simplify_branch(function, second);
    }

    /// Cases on both sides of zero are far apart as unsigned numbers. This moves them together, to start at zero.
    pub(super) fn shift_negative_cases(&mut self, function: &mut Function, switch: Inst) {
        let (value, cases) = (function.data(switch).operand(0), function.cases(switch));
        let (ty, mask) = (function.type_of(value), function.type_of(value).mask() as u64);
        let negative = cases.partition_point(|case| case.high <= mask / 2);
        let (Some(lowest), Some(highest)) = (cases.get(negative), cases[..negative].last()) else { return };
        let (bias, count) = (lowest.low.wrapping_neg() & mask, cases.len() as u64);
        if count < 4 || highest.high.saturating_add(bias) > (count * 8).min(mask / 2) {
            return;
        }
        let sum = InstData::new(Opcode::Add, &[value, function.constant(ty, bias.into())]);
        let sum = function.emit_before(switch, sum, ty);
        function.data_mut(switch).set_operand(0, sum);
        self.uses.add(sum, 1);
        let table = function.data(switch).immediate() as usize;
        function.case_tables[table].rotate_left(negative);
        for case in &mut function.case_tables[table] {
            (case.low, case.high) = (case.low.wrapping_add(bias) & mask, case.high.wrapping_add(bias) & mask);
        }
        self.changed = true;
    }

    /// `if (x >= 3 && x <= 9)` and its kin: a second block that only tests the same value, and shares an exit.
    pub(super) fn merge_range_tests(&mut self, function: &mut Function, block: Block) -> bool {
        for (onward, leaving) in [(0, 1), (1, 0)] {
            let (next, exit) = (function.edges(block)[onward].target, function.edges(block)[leaving]);
            if next == block
                || !function.edges(next).iter().take(2).any(|edge| edge.target == exit.target)
                || !self.only_tests(function, next)
            {
                continue;
            }
            let Some((value, first)) = tested_interval(function, block) else { return false };
            let Some((_, second)) = tested_interval(function, next).filter(|(other, _)| *other == value) else {
                continue;
            };
            let edges = function.edges(next);
            let Some(shared) = edges.iter().position(|&edge| is_same_edge(function, edge, exit)) else { continue };
            let taking = |interval: Interval, edge: usize| if edge == 0 { interval } else { interval.inverse() };
            let Some(leaves) = taking(first, leaving).unite(taking(second, shared)) else { continue };
            let edges = self.join_branches(function, block, onward, shared);
            self.branch_on_interval(function, block, value, taking(leaves, leaving), edges);
            return true;
        }
        false
    }

    /// Whether a block has one way in, and computes nothing but what its branch alone uses.
    pub(super) fn only_tests(&self, function: &Function, block: Block) -> bool {
        self.only_computes(function, block, [Opcode::Compare, Opcode::Add])
    }

    /// The same, where the operations that it may have are these, last first.
    pub(super) fn only_computes(&self, function: &Function, block: Block, operations: [Opcode; 2]) -> bool {
        if self.incoming[block] != 1 || !function.parameters(block).is_empty() {
            return false;
        }
        let mut user = function.terminator(block);
        for expected in operations {
            let Some(inst) = function.previous(user) else { return true };
            let feeds = |result: Value| function.operands(user).first() == Some(&result) && self.uses.of(result) == 1;
            if function.opcode(inst) != expected || !feeds(function.result(inst)) {
                return false;
            }
            user = inst;
        }
        function.previous(user).is_none()
    }

    /// Ends a block with a branch that takes the first edge if the value is in the interval.
    fn branch_on_interval(
        &mut self,
        function: &mut Function,
        block: Block,
        value: Value,
        interval: Interval,
        edges: [Edge; 2],
    ) {
        let (terminator, ty) = (function.terminator(block), function.type_of(value));
        self.discard_test(function, terminator);
        let (bias, condition, bound) = interval.test();
        let (mut biased, bound) = (value, function.int(ty, bound));
        if bias != 0 {
            let sum = InstData::new(Opcode::Add, &[value, function.int(ty, bias)]);
            biased = function.emit_before(terminator, sum, ty);
            self.uses.add(biased, 1);
        }
        let test = function.emit_before(terminator, InstData::compare(condition, biased, bound), BOOL);
        self.uses.add(value, 1);
        self.uses.add(test, 1);
        function.set_terminator(block, InstData::new(Opcode::Branch, &[test]), &edges);
        self.changed = true;
    }

    /// Removes a branch's comparison if nothing else uses it, so that the block may be merged again.
    pub(super) fn discard_test(&mut self, function: &mut Function, terminator: Inst) {
        let test = function.data(terminator).operand(0);
        if function.opcode(terminator) == Opcode::Branch
            && self.uses.of(test) == 1
            && let Some(compare) = function.defining_inst(test)
        {
            function.remove(compare);
        }
    }
}
