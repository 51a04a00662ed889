//! `thread`: sends an edge straight on where the branch that it leads to is already decided on that edge.
//!
//! **Needs** `dce`, so that blocks are as short as they seem. **Guarantees** no new way into a loop. The block that is
//! bypassed is copied, less its branch, once for each way on, so only short ones are. **Costs** a look at each edge to
//! such a block, and if values of a copied block are used below it, one repair of SSA for all of them.

use super::facts::Facts;
use super::graph::is_half_of_range_test;
use super::raises_flag;
use crate::loops::duplicate::Duplicator;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::evaluate::evaluate;
use luffer_ir::{
    Block, Cfg, Definition, Dominators, Edge, Effect, Flags, Function, HandleMap, Inst, Opcode, Order, Predecessor,
    Value,
};
use smallvec::SmallVec;

/// How many instructions a copied block may have, besides its test and its terminator.
const MOST_COPIED: usize = 4;
const MOST_PARAMETERS: usize = 32;
/// How many branches back from an edge are asked what they know.
const MOST_STEPS_BACK: usize = 4;
/// How many blocks in a row, down the dominator tree, may be copied.
const LONGEST_RUN: usize = 12;

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Thread {
    spares_ranges: bool,
    facts: Facts,
    /// Each edge that is sent on: the block that it led to, the index of that block's edge to take, and the edge.
    routes: Vec<(Block, u32, Predecessor)>,
    /// How many copied blocks end with each, in a row down the dominator tree.
    runs: HandleMap<Block, usize>,
    duplicator: Duplicator,
}

impl FunctionPass for Thread {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let cfg = context.analysis::<Cfg>(function);
        self.routes.clear();
        for &block in cfg.order().iter().filter(|&&block| is_candidate(function, &cfg, block)) {
            self.find_routes(function, context, &cfg, block);
        }
        if self.routes.is_empty() {
            return Preserved::Everything;
        }
        if self.routes.len() > LONGEST_RUN {
            self.cut_runs(function, &context.analysis::<Dominators>(function));
        }
        // Later blocks go first, so that a copy takes over edges that are already sent on.
        let mut routes = std::mem::take(&mut self.routes);
        routes.order_by(|&(block, way, _)| (std::cmp::Reverse(cfg.position(block)), way));
        drop(cfg);
        for of_block in routes.chunk_by(|a, b| a.0 == b.0) {
            self.duplicator.start_region(function, &[of_block[0].0]);
            for group in of_block.chunk_by(|a, b| a.1 == b.1) {
                let copy = self.copy_block(function, group[0].0, group[0].1 as usize);
                group.iter().for_each(|(.., edge)| function.edges_mut(edge.block)[edge.edge as usize].target = copy);
            }
        }
        self.routes = routes;
        self.duplicator.repair(function, context)
    }
}

fn is_candidate(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let can_be_copied = |inst: Inst| function.opcode(inst).effect() != Effect::Barrier;
    let predecessors = cfg.predecessors(block);
    predecessors.len() > 1
        && matches!(function.opcode(function.terminator(block)), Opcode::Branch | Opcode::Switch)
        && function.insts(block).nth(MOST_COPIED + 2).is_none()
        && function.parameters(block).len() <= MOST_PARAMETERS
        && predecessors.iter().all(|edge| cfg.position(edge.block) < cfg.position(block))
        && function.insts(block).all(can_be_copied)
}

/// A block's values as they would be after one of its incoming edges.
struct Arrival<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    facts: &'a Facts,
    block: Block,
    arguments: &'a [Value],
}

impl Arrival<'_> {
    /// What a parameter gets, or else the value itself.
    fn incoming(&self, value: Value) -> Value {
        let mut parameters = self.function.parameters(self.block).iter();
        parameters.position(|&parameter| parameter == value).map_or(value, |index| self.arguments[index])
    }

    /// A value's bits, if they are certain. The depth is bounded by the block's length.
    fn bits(&self, value: Value) -> Option<u128> {
        let (function, value) = (self.function, self.incoming(value));
        let known = function.constant_bits(value).or_else(|| self.facts.bits(value).map(u128::from));
        let (None, Definition::Result(inst)) = (known, function.definition(value)) else { return known };
        let (data, operands) = (function.data(inst), function.operands(inst));
        if data.opcode == Opcode::Compare && function.type_of(operands[0]).bits() <= 64 {
            let pair = (self.incoming(operands[0]), self.incoming(operands[1]));
            if let Some(holds) = self.facts.decide(function, self.context.module, data.condition(), pair) {
                return Some(holds.into());
            }
        }
        if function.block_of(inst) != self.block || !data.is_pure() || value != function.result(inst) {
            return None;
        }
        if raises_flag(function, self.context, data.opcode) {
            return None;
        }
        let bits = operands.iter().map(|&operand| self.bits(operand)).collect::<Option<SmallVec<[u128; 3]>>>()?;
        let data = data.with_flags(Flags::NONE);
        Some(evaluate(&data, function.type_of(operands[0]), function.type_of(value), &bits).ok()?[0])
    }
}

impl Thread {
    /// The variant that goes before `if-convert`, and leaves it the pairs of tests that it can merge.
    pub(crate) fn early() -> Self {
        Self { spares_ranges: true, ..Self::default() }
    }

    fn find_routes(&mut self, function: &Function, context: &Context<'_>, cfg: &Cfg, block: Block) {
        let terminator = function.terminator(block);
        let data = function.data(terminator);
        for &edge in cfg.predecessors(block) {
            let only_way_in =
                |edge: &Predecessor| if let &[only] = cfg.predecessors(edge.block) { Some(only) } else { None };
            let path: SmallVec<[Predecessor; MOST_STEPS_BACK]> =
                std::iter::successors(Some(edge), only_way_in).take(MOST_STEPS_BACK).collect();
            path.iter().rev().for_each(|&step| self.facts.assume_edge(function, step));
            let arguments = function.edge_arguments(edge.block, edge.edge as usize);
            let bits = Arrival { function, context, facts: &self.facts, block, arguments }.bits(data.operand(0));
            self.facts.truncate(0);
            let way = match (data.opcode, bits) {
                (_, None) => continue,
                // Sending one half on would part it from the other.
                _ if self.spares_ranges && is_half_of_range_test(function, cfg, edge.block, block) => continue,
                (Opcode::Branch, Some(bits)) => u32::from(bits == 0),
                (_, Some(bits)) => function.switch_edge(terminator, bits as u64) as u32,
            };
            self.routes.push((block, way, edge));
        }
    }

    /// A copied block no longer dominates what follows, so the values from above it meet anew at each join below, down
    /// to a block that stays whole. Leaving one whole now and then keeps the new parameters linear.
    fn cut_runs(&mut self, function: &Function, dominators: &Dominators) {
        self.runs.reset(function.block_count(), 0);
        self.routes.retain(|&(block, ..)| {
            let above = dominators.parent(block).map_or(0, |parent| self.runs[parent]);
            self.runs[block] = if above < LONGEST_RUN { above + 1 } else { 0 };
            self.runs[block] > 0
        });
    }

    /// A copy of a block that ends in a jump along one of its edges.
    fn copy_block(&mut self, function: &mut Function, block: Block, way: usize) -> Block {
        let (copy, terminator, duplicator) = (function.add_block(), function.terminator(block), &mut self.duplicator);
        for index in 0..function.parameters(block).len() {
            let original = function.parameters(block)[index];
            let parameter = function.add_parameter(copy, function.type_of(original));
            duplicator.substitute(original, parameter);
            duplicator.redefine(original, copy, parameter);
        }
        let body: SmallVec<[Inst; 8]> = function.insts(block).filter(|&inst| inst != terminator).collect();
        for inst in body {
            let new = duplicator.copy_inst(function, inst);
            function.append(copy, new);
            function.results(inst).for_each(|result| duplicator.redefine(result, copy, duplicator.value(result)));
        }
        let onward = function.edges(block)[way];
        let arguments = function.copy_list(onward.arguments, &[]);
        let jump = function.set_jump(copy, Edge { arguments, ..onward });
        function.set_location(jump, function.location(terminator));
        function.map_uses(jump, |_, value| duplicator.value(value));
        copy
    }
}
