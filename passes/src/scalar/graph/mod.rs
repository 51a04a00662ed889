//! `simplify-cfg`: removes blocks and branches that do nothing. `if-convert` also merges what arms have in common,
//! and turns small diamonds into `select`s and chains of tests into switches. `lower-cfg` then splits conditions too.
//!
//! **Needs** `dce`, or unused instructions keep blocks alive. **Guarantees** that edges bypass empty blocks, that a
//! block with one incoming jump is merged into its source, and that no branch has a choice without a difference.
//! **Costs** a count of uses, a backward walk over the blocks and a forward one.

mod chains;
mod common;
mod conditions;
mod diamonds;
mod masks;

pub(super) use conditions::is_half_of_range_test;

use crate::analysis::UseCounts;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Costs, Edge, Function, HandleMap, InstData, Opcode, Value, ValueList};

/// How many empty blocks an edge bypasses at once. Their own edges were shortened first, so few are needed.
const MOST_HOPS: usize = 4;
/// How many arguments may be copied in all to bypass a block that several edges reach.
const MOST_COPIED_ARGUMENTS: usize = 64;
/// The backward walk merges only blocks this short, since it would move a chain's tail once for each link.
const SHORT_BLOCK: usize = 12;

/// How far the pass goes.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Reach {
    #[default]
    Tidy,
    Convert,
    Lower,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct SimplifyCfg {
    reach: Reach,
    /// Whether a comparison of floats may raise a flag that the function cares about.
    traps_on_floats: bool,
    /// Upper bounds, kept up to date, on each block's incoming edges and each value's uses.
    incoming: HandleMap<Block, u32>,
    uses: UseCounts,
    unreached: Vec<Block>,
    values: Vec<Value>,
    links: Vec<chains::Link>,
    changed: bool,
}

impl FunctionPass for SimplifyCfg {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let cfg = context.analysis::<Cfg>(function);
        if cfg.order().len() == 1 {
            return Preserved::Everything;
        }
        self.uses.count(function, &cfg);
        self.incoming.reset(function.block_count(), 0);
        cfg.order().iter().for_each(|&block| self.incoming[block] = cfg.predecessors(block).len() as u32);
        self.incoming[Block::ENTRY] = 1;
        self.changed = false;
        self.traps_on_floats = super::raises_flag(function, context, Opcode::FloatCompare);
        if self.reach >= Reach::Convert {
            cfg.order().iter().for_each(|&block| self.sink_common_stores(function, &cfg, block));
        }
        for &block in cfg.order().iter().rev() {
            if self.incoming[block] > 0 {
                self.simplify_block(function, context.costs(), block);
            }
        }
        for &block in cfg.order() {
            while self.incoming[block] > 0 && self.merge_successor(function, block, usize::MAX) {}
            if self.incoming[block] > 0 && self.reach >= Reach::Convert {
                self.make_switch(function, block);
                if function.opcode(function.terminator(block)) == Opcode::Switch {
                    self.shift_negative_cases(function, function.terminator(block));
                }
                while self.reach == Reach::Lower && self.split_condition(function, block) {}
            }
        }
        Preserved::Nothing.when(self.changed)
    }
}

impl SimplifyCfg {
    /// The variant that also makes `select`s.
    pub(crate) fn making_selects() -> Self {
        Self { reach: Reach::Convert, ..Self::default() }
    }

    /// The variant that also leaves branches as the machine likes them.
    pub(crate) fn lowering() -> Self {
        Self { reach: Reach::Lower, ..Self::default() }
    }

    fn simplify_block(&mut self, function: &mut Function, costs: &dyn Costs, block: Block) {
        function.resolve_operands(function.terminator(block));
        (0..function.edges(block).len()).for_each(|edge| self.bypass_empty_blocks(function, block, edge));
        if function.opcode(function.terminator(block)) == Opcode::Switch {
            self.simplify_switch(function, block);
        }
        if function.opcode(function.terminator(block)) == Opcode::Branch {
            let is_done = self.simplify_branch(function, block)
                || self.merge_range_tests(function, block)
                || self.merge_mask_tests(function, block);
            if !is_done && self.reach >= Reach::Convert {
                for index in 0..2 {
                    let Edge { target, arguments, .. } = function.edges(block)[index];
                    if self.incoming[target] == 1 && !arguments.is_empty() {
                        self.changed |= self.bind_parameters(function, block, index);
                    }
                }
                self.hoist_common(function, block);
                self.convert_diamond(function, costs, block);
            }
        }
        self.merge_successor(function, block, SHORT_BLOCK);
    }

    fn bypass_empty_blocks(&mut self, function: &mut Function, block: Block, index: usize) {
        for _ in 0..MOST_HOPS {
            let edge = function.edges(block)[index];
            let first = function.first_inst(edge.target).expect("a reachable block has a terminator");
            if function.opcode(first) != Opcode::Jump {
                return;
            }
            function.resolve_operands(first);
            let onward = function.edges(edge.target)[0];
            let copies = (self.incoming[edge.target] as usize - 1) * onward.arguments.len();
            if onward.target == edge.target
                || copies > MOST_COPIED_ARGUMENTS
                || !self.only_passes_on(function, edge.target)
            {
                return;
            }
            let (parameters, given) = (function.parameters(edge.target), function.list(edge.arguments));
            self.values.clear();
            self.values.extend(function.list(onward.arguments).iter().map(|&value| {
                parameters.iter().position(|&parameter| parameter == value).map_or(value, |position| given[position])
            }));
            self.values.iter().for_each(|&value| self.uses.add(value, 1));
            given.iter().for_each(|&value| self.uses.remove(value));
            function.redirect_edge(block, index, onward.target, &self.values);
            self.incoming[onward.target] += 1;
            self.release(function, edge.target);
        }
    }

    /// Whether a block's parameters have no uses but as arguments of its jump.
    fn only_passes_on(&self, function: &Function, block: Block) -> bool {
        let (parameters, arguments) = (function.parameters(block), function.edge_arguments(block, 0));
        let passed = |parameter: Value| arguments.iter().filter(|&&argument| argument == parameter).count();
        parameters.len() <= MOST_COPIED_ARGUMENTS
            && parameters.iter().all(|&parameter| passed(parameter) == self.uses.of(parameter) as usize)
    }

    /// One more edge like this one.
    fn copy_edge(&mut self, function: &mut Function, edge: Edge) -> Edge {
        function.list(edge.arguments).iter().for_each(|&value| self.uses.add(function.resolve(value), 1));
        self.incoming[edge.target] += 1;
        Edge { arguments: function.copy_list(edge.arguments, &[]), ..edge }
    }

    /// The edges of one branch in place of a block's and of the one that its edge `onward` leads to, which leaves by
    /// its edge `shared` as the first does by its other. They keep the order of the first. The second block is released.
    fn join_branches(&mut self, function: &mut Function, block: Block, onward: usize, shared: usize) -> [Edge; 2] {
        let (next, exit) = (function.edges(block)[onward].target, function.edges(block)[1 - onward]);
        let odds = function.odds(block, onward).in_series(function.odds(next, 1 - shared));
        let staying = Edge { weight: odds.taken, ..function.edges(next)[1 - shared] };
        let mut edges = [self.copy_edge(function, staying), Edge { weight: odds.other, ..exit }];
        self.release(function, next);
        edges.swap(0, onward);
        edges
    }

    /// Notes that an edge to this block is gone, and with the last one, the block's own edges.
    fn release(&mut self, function: &Function, target: Block) {
        self.changed = true;
        self.unreached.push(target);
        while let Some(block) = self.unreached.pop() {
            debug_assert!(self.incoming[block] > 0, "an edge is released once");
            self.incoming[block] -= 1;
            if self.incoming[block] == 0 {
                function.edges(block).iter().for_each(|edge| {
                    function.list(edge.arguments).iter().for_each(|&value| self.uses.remove(function.resolve(value)));
                    self.unreached.push(edge.target);
                });
            }
        }
    }

    /// Ends a block with a jump along one of its edges.
    fn keep_edge(&mut self, function: &mut Function, block: Block, kept: usize) {
        for index in (0..function.edges(block).len()).filter(|&index| index != kept) {
            self.release(function, function.edges(block)[index].target);
        }
        function.set_jump(block, function.edges(block)[kept]);
        self.changed = true;
    }

    fn simplify_branch(&mut self, function: &mut Function, block: Block) -> bool {
        let branch = function.terminator(block);
        let mut test = function.data(branch).operand(0);
        if let Some(inverted) = function.defining_inst(test).filter(|&inst| function.opcode(inst) == Opcode::Not) {
            test = function.resolve(function.data(inverted).operand(0));
            *function.data_mut(branch) = InstData::new(Opcode::Branch, &[test]);
            function.edges_mut(block).swap(0, 1);
            self.uses.add(test, 1);
            self.changed = true;
        }
        let (yes, no) = (function.edges(block)[0], function.edges(block)[1]);
        let kept = match function.unsigned_constant(test) {
            Some(bits) => usize::from(bits == 0),
            None if is_same_edge(function, yes, no) || is_dead_end(function, no.target) => 0,
            None if is_dead_end(function, yes.target) => 1,
            None => return false,
        };
        self.keep_edge(function, block, kept);
        true
    }

    fn merge_successor(&mut self, function: &mut Function, block: Block, longest: usize) -> bool {
        let jump = function.terminator(block);
        if function.opcode(jump) != Opcode::Jump {
            return false;
        }
        let target = function.edges(block)[0].target;
        let is_long = || longest != usize::MAX && function.insts(target).nth(longest).is_some();
        if self.incoming[target] != 1 || is_long() || !self.bind_parameters(function, block, 0) {
            return false;
        }
        function.remove(jump);
        function.move_tail(function.first_inst(target).expect("a reachable block has a terminator"), block);
        (self.incoming[target], self.changed) = (0, true);
        true
    }

    /// Replaces the parameters of an edge's target by its arguments. The edge must be the only way in.
    fn bind_parameters(&mut self, function: &mut Function, block: Block, edge: usize) -> bool {
        let Edge { target, arguments, .. } = function.edges(block)[edge];
        // In a cycle that is no longer reached, a block may get its own parameter.
        let own = |&argument: &Value| {
            function.definition(function.resolve(argument)) == luffer_ir::Definition::Parameter(target)
        };
        if target == block || function.list(arguments).iter().any(own) {
            return false;
        }
        for index in 0..arguments.len() {
            let (parameter, argument) = (function.parameters(target)[index], function.list(arguments)[index]);
            self.uses.add(function.resolve(argument), self.uses.of(parameter));
            self.uses.remove(function.resolve(argument));
            function.replace(parameter, argument);
        }
        function.retain_parameters(target, |_| false);
        function.edges_mut(block)[edge].arguments = ValueList::EMPTY;
        true
    }
}

fn is_same_edge(function: &Function, first: Edge, second: Edge) -> bool {
    let arguments = |edge: Edge| function.list(edge.arguments).iter().map(|&value| function.resolve(value));
    first.target == second.target && arguments(first).eq(arguments(second))
}

/// Whether a block promises at once that it is never reached.
fn is_dead_end(function: &Function, block: Block) -> bool {
    function.first_inst(block).is_some_and(|inst| function.opcode(inst) == Opcode::Unreachable)
}
