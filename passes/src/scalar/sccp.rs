//! `sccp`: Wegman and Zadeck's sparse conditional constant propagation, extended to parameters that are copies.
//!
//! It assumes that no edge is taken and no value varies until shown otherwise, so it sees through loops, where
//! `simplify` cannot. **Needs** nothing. **Guarantees** that such values are replaced and their branches are jumps.
//! **Costs** a look at each block and, if a loop carries what may be a constant, the use lists and a few visits of each
//! instruction, with a budget.

use crate::analysis::Uses;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::evaluate::evaluate;
use luffer_ir::{Block, Cfg, Flags, Function, HandleMap, Inst, Opcode, Value};

/// A value that nothing has reached yet. Any other state is the value that it equals: itself, if it varies.
const UNSEEN: Value = Value(u32::MAX);
/// How many operands and arguments may be read, for each value of the function, before the pass gives up.
const WORK_PER_VALUE: usize = 64;

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Sccp {
    states: HandleMap<Value, Value>,
    is_reached: HandleMap<Block, bool>,
    is_queued: HandleMap<Inst, bool>,
    /// Values whose users must look again, terminators that must, and blocks that are yet to be visited.
    lowered: Vec<Value>,
    terminators: Vec<Inst>,
    blocks: Vec<Block>,
    is_visited: HandleMap<Block, bool>,
    work: usize,
    kept: Vec<bool>,
}

impl FunctionPass for Sccp {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let cfg = context.analysis::<Cfg>(function);
        let is_hopeful = cfg.order().iter().any(|&block| may_stay_constant(function, &cfg, block));
        // It cannot tell which float operations would raise a flag.
        if !is_hopeful
            || context.attributes(function.symbol).trapping_math
            || !self.solve(function, &context.analysis::<Uses>(function))
        {
            return Preserved::Everything;
        }
        let reached = |this: &Self, block: &Block| this.is_reached[*block];
        let mut preserved = Preserved::Everything;
        for block in cfg.order() {
            if reached(self, block) {
                preserved = preserved.and(Preserved::Graph.when(self.replace_values(function, &cfg, *block)));
            }
        }
        for &block in cfg.order().iter().filter(|block| reached(self, block)) {
            if let Some(edge) = self.only_edge(function, function.terminator(block)) {
                function.set_jump(block, function.edges(block)[edge]);
                preserved = Preserved::Nothing;
            }
        }
        preserved
    }
}

/// Whether a block heads a cycle, with a parameter that starts as a constant and is not computed anew in each round.
/// Other functions seldom have a constant that `simplify` misses.
fn may_stay_constant(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let &[first, .., last] = cfg.predecessors(block) else { return false };
    let [starts, rounds] = [first, last].map(|edge| function.edge_arguments(edge.block, edge.edge as usize));
    let is_chosen =
        |value: Value| function.defining_inst(value).is_none_or(|inst| function.opcode(inst) == Opcode::Select);
    cfg.position(last.block) >= cfg.position(block)
        && starts.iter().zip(rounds).any(|(&start, &round)| function.is_constant(start) && is_chosen(round))
}

impl Sccp {
    /// False if the budget ran out.
    fn solve(&mut self, function: &mut Function, uses: &Uses) -> bool {
        self.states.reset(function.value_count(), UNSEEN);
        self.is_reached.reset(function.block_count(), false);
        self.is_visited.reset(function.block_count(), false);
        self.is_queued.reset(function.inst_count(), false);
        function.parameters(Block::ENTRY).iter().for_each(|&parameter| self.states[parameter] = parameter);
        (self.is_reached[Block::ENTRY], self.work) = (true, 0);
        self.lowered.clear();
        self.terminators.clear();
        self.blocks.clear();
        self.blocks.push(Block::ENTRY);
        let budget = WORK_PER_VALUE * (function.value_count() + function.inst_count());
        while self.work < budget {
            if let Some(value) = self.lowered.pop() {
                for &user in uses.of(value) {
                    if self.is_visited[function.block_of(user)] {
                        self.visit(function, user);
                    }
                }
            } else if let Some(terminator) = self.terminators.pop() {
                self.follow_edges(function, terminator);
            } else if let Some(block) = self.blocks.pop() {
                self.is_visited[block] = true;
                let mut cursor = function.first_inst(block);
                while let Some(inst) = cursor {
                    self.visit(function, inst);
                    cursor = function.next(inst);
                }
            } else {
                return true;
            }
        }
        false
    }

    /// What a value that has been reached equals.
    #[inline]
    fn state(&self, value: Value) -> Value {
        self.states.get(value).copied().filter(|&state| state != UNSEEN).unwrap_or(value)
    }

    /// Notes that a value may equal `other`.
    #[inline]
    fn meet(&mut self, value: Value, other: Value) {
        let old = self.states[value];
        if old == UNSEEN {
            self.states[value] = other;
        } else if old != other && old != value {
            self.states[value] = value;
            self.lowered.push(value);
        }
    }

    #[inline]
    fn visit(&mut self, function: &mut Function, inst: Inst) {
        if function.opcode(inst).is_terminator() {
            if !std::mem::replace(&mut self.is_queued[inst], true) {
                self.terminators.push(inst);
            }
        } else if let Some(known) = self.fold(function, inst) {
            self.meet(function.result(inst), known);
        } else {
            function.results(inst).for_each(|result| self.meet(result, result));
        }
    }

    fn fold(&self, function: &mut Function, inst: Inst) -> Option<Value> {
        let (data, mut bits) = (*function.data(inst), [0; 3]);
        if !data.is_pure() || function.results(inst).len() != 1 {
            return None;
        }
        bits[0] = function.constant_bits(self.state(data.operand(0)))?;
        if data.opcode == Opcode::Select {
            return Some(self.state(data.operand(if bits[0] != 0 { 1 } else { 2 })));
        }
        for (index, &operand) in function.operands(inst).iter().enumerate().skip(1) {
            bits[index] = function.constant_bits(self.state(operand))?;
        }
        let (from, to) = (function.type_of(data.operand(0)), function.type_of(function.result(inst)));
        Some(function.constant(to, evaluate(&data.with_flags(Flags::NONE), from, to, &bits).ok()?[0]))
    }

    /// The edge that a branch or switch on a constant takes.
    fn only_edge(&self, function: &Function, terminator: Inst) -> Option<usize> {
        let bits = || function.unsigned_constant(self.state(function.data(terminator).operand(0)));
        match function.opcode(terminator) {
            Opcode::Branch => Some(usize::from(bits()? == 0)),
            Opcode::Switch => Some(function.switch_edge(terminator, bits()?)),
            _ => None,
        }
    }

    fn follow_edges(&mut self, function: &Function, terminator: Inst) {
        self.is_queued[terminator] = false;
        let edges = function.edges(function.block_of(terminator));
        for edge in self.only_edge(function, terminator).map_or(edges, |only| &edges[only..=only]) {
            self.work += 1 + edge.arguments.len();
            for (&parameter, &argument) in function.parameters(edge.target).iter().zip(function.list(edge.arguments)) {
                self.meet(parameter, self.state(argument));
            }
            if !std::mem::replace(&mut self.is_reached[edge.target], true) {
                self.blocks.push(edge.target);
            }
        }
    }

    fn replace_values(&mut self, function: &mut Function, cfg: &Cfg, block: Block) -> bool {
        self.kept.clear();
        for index in 0..function.parameters(block).len() {
            let parameter = function.parameters(block)[index];
            self.kept.push(self.state(parameter) == parameter);
            if !self.kept[index] {
                function.replace(parameter, self.state(parameter));
            }
        }
        let mut changed = self.kept.contains(&false);
        if changed {
            super::retain_parameters(function, cfg, block, &self.kept);
        }
        let mut cursor = function.first_inst(block);
        while let Some(inst) = cursor {
            cursor = function.next(inst);
            if let Some(result) = function.results(inst).next().filter(|&result| self.state(result) != result) {
                function.replace(result, self.state(result));
                function.remove(inst);
                changed = true;
            }
        }
        changed
    }
}
