//! Which way a block's branch goes after one of the edges that lead to it, by all that is known on that edge.

use super::Facts;
use super::facts::NEAR;
use crate::Context;
use crate::scalar::raises_flag;
use luffer_ir::evaluate::evaluate;
use luffer_ir::{BOOL, Block, Cfg, Dominators, Flags, Function, HandleMap, Inst, Opcode, PTR, Predecessor, Value};
use smallvec::SmallVec;

/// How many definitions deep a test is followed.
const DEPTH: u32 = 6;

/// A walk down the dominator tree that gathers facts. Using it again reuses the memory.
#[derive(Default)]
pub(crate) struct Arrivals {
    facts: Facts,
    /// For each depth in the tree, how many facts there were above it.
    scopes: Vec<usize>,
    /// How many edges give each parameter a pointer that is not null.
    not_null: HandleMap<Value, u32>,
}

impl Arrivals {
    /// Calls `visit` with each edge that leads to a wanted block. Accesses show that pointers are not null, but they
    /// are read only if a test `may_be_of_null`.
    pub(crate) fn walk(
        &mut self,
        function: &Function,
        context: &Context<'_>,
        may_be_of_null: bool,
        is_wanted: impl Fn(Block) -> bool,
        mut visit: impl FnMut(Predecessor, &Arrival<'_>),
    ) {
        let (cfg, dominators) = (context.analysis::<Cfg>(function), context.analysis::<Dominators>(function));
        let follows_pointers = may_be_of_null && !context.options.keep_null_checks;
        self.not_null.reset(if follows_pointers { function.value_count() } else { 0 }, 0);
        self.scopes.clear();
        self.facts.truncate(0);
        for &block in dominators.preorder() {
            let depth = dominators.depth(block) as usize;
            self.facts.truncate(self.scopes.get(depth).copied().unwrap_or(self.facts.len()));
            self.scopes.truncate(depth);
            self.scopes.push(self.facts.len());
            if let [first, rest @ ..] = cfg.predecessors(block)
                && rest.iter().all(|edge| dominators.dominates(block, edge.block))
            {
                self.facts.assume_edge(function, *first);
            }
            if follows_pointers {
                self.assume_pointers(function, &cfg, block);
            }
            for (index, edge) in (0..).zip(function.edges(block)) {
                let (is_wanted, arguments) = (is_wanted(edge.target), function.list(edge.arguments));
                if !is_wanted && (!follows_pointers || arguments.is_empty()) {
                    continue;
                }
                let (length, way_in) = (self.facts.len(), Predecessor { block, edge: index });
                self.facts.assume_edge(function, way_in);
                if is_wanted {
                    let (facts, block) = (&self.facts, edge.target);
                    visit(way_in, &Arrival { function, context, facts, block, arguments, previous: None });
                }
                for (&parameter, &argument) in function.parameters(edge.target).iter().zip(arguments) {
                    if follows_pointers && function.type_of(argument) == PTR {
                        self.not_null[parameter] +=
                            u32::from(self.facts.is_not_null(function, context.module, argument));
                    }
                }
                self.facts.truncate(length);
            }
        }
    }

    fn assume_pointers(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        for &parameter in function.parameters(block).iter().filter(|_| block != Block::ENTRY) {
            if self.not_null[parameter] as usize == cfg.predecessors(block).len() {
                self.facts.assume_not_null(parameter);
            }
        }
        for data in function.insts(block).map(|inst| function.data(inst)) {
            if matches!(data.opcode, Opcode::Load | Opcode::Store)
                && !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP)
            {
                self.facts.assume_access(data.operand(0), data.offset());
            }
        }
    }
}

/// The `branch` or `switch` that ends a block, if the way in could decide it: what it tests is not read or called for
/// in the block. With it comes whether that may be a pointer's being null.
pub(crate) fn open_test(function: &Function, block: Block) -> Option<bool> {
    let end = function.data(function.terminator(block));
    let mut value = matches!(end.opcode, Opcode::Branch | Opcode::Switch).then(|| end.operand(0))?;
    let mut is_of_pointer = false;
    for _ in 0..DEPTH {
        let Some(inst) = function.defining_inst(value).filter(|&inst| function.block_of(inst) == block) else { break };
        let data = Some(function.data(inst)).filter(|data| data.is_pure())?;
        value = data.operand(0);
        is_of_pointer |=
            data.opcode == Opcode::Compare && function.type_of(value) == PTR && function.is_constant(data.operand(1));
    }
    Some(is_of_pointer)
}

/// What a value of a block would be.
#[derive(Clone, Copy)]
enum Known {
    /// What this one is before the edge. On a way back to a header, that is its value in the round that has ended.
    Earlier(Value),
    Bits(u128),
    /// A pointer that is not null.
    NotNull,
}

/// A block's values as they would be after one of its incoming edges.
pub(crate) struct Arrival<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    facts: &'a Facts,
    pub(crate) block: Block,
    arguments: &'a [Value],
    /// The arrival at the block before, if the facts are those of an edge further back.
    previous: Option<&'a Arrival<'a>>,
}

impl Arrival<'_> {
    /// The arrival at the block that this one jumps to.
    pub(crate) fn onward(&self) -> Arrival<'_> {
        let jump = self.function.edges(self.block)[0];
        Arrival { block: jump.target, arguments: self.function.list(jump.arguments), previous: Some(self), ..*self }
    }

    /// The index of the edge that the block's `branch` or `switch` takes, if it is certain.
    pub(crate) fn way(&self) -> Option<u32> {
        let terminator = self.function.terminator(self.block);
        let bits = self.bits(self.known(self.function.data(terminator).operand(0), DEPTH)?)?;
        match self.function.opcode(terminator) {
            Opcode::Branch => Some(u32::from(bits == 0)),
            Opcode::Switch => Some(self.function.switch_edge(terminator, bits as u64) as u32),
            _ => None,
        }
    }

    fn known(&self, value: Value, depth: u32) -> Option<Known> {
        let before =
            |value: Value| self.previous.map_or(Some(Known::Earlier(value)), |previous| previous.known(value, depth));
        match self.function.defining_inst(value) {
            _ if self.function.defining_block(value) != Some(self.block) => before(value),
            Some(inst) if value == self.function.result(inst) => self.compute(inst, depth.checked_sub(1)?),
            Some(_) => None,
            None => {
                before(self.arguments[self.function.parameters(self.block).iter().position(|&each| each == value)?])
            }
        }
    }

    fn compute(&self, inst: Inst, depth: u32) -> Option<Known> {
        let (function, data) = (self.function, self.function.data(inst));
        if !data.is_pure() || raises_flag(function, self.context, data.opcode) {
            return None;
        }
        if data.opcode == Opcode::Select {
            let test = self.bits(self.known(data.operand(0), depth)?)?;
            return self.known(data.operand(if test != 0 { 1 } else { 2 }), depth);
        }
        let operands = function.operands(inst).iter().map(|&operand| self.known(operand, depth));
        let (operands, from) = (operands.collect::<Option<SmallVec<[Known; 3]>>>()?, function.type_of(data.operand(0)));
        if let (Opcode::Compare, &[Known::Earlier(a), Known::Earlier(b)]) = (data.opcode, &operands[..])
            && from.bits() <= 64
            && !from.is_vector()
        {
            return Some(Known::Bits(
                self.facts.decide(function, self.context.module, data.condition(), (a, b))?.into(),
            ));
        }
        match (data.opcode, &operands[..]) {
            (Opcode::PtrAdd, &[Known::Earlier(base), Known::Earlier(step)]) => {
                let is_short = function.signed_constant(step)?.unsigned_abs() < NEAR;
                return (is_short && self.facts.is_far_from_null(function, self.context.module, base))
                    .then_some(Known::NotNull);
            }
            (Opcode::Compare, &[Known::NotNull, null])
                if data.condition().is_equality() && self.bits(null) == Some(0) =>
            {
                return Some(Known::Bits(data.condition().holds(std::cmp::Ordering::Greater).into()));
            }
            _ => {}
        }
        let bits = operands.iter().map(|&operand| self.bits(operand)).collect::<Option<SmallVec<[u128; 3]>>>()?;
        let to = function.type_of(function.result(inst));
        Some(Known::Bits(evaluate(&data.with_flags(Flags::NONE), from, to, &bits).ok()?[0]))
    }

    fn bits(&self, known: Known) -> Option<u128> {
        let value = match known {
            Known::Bits(bits) => return Some(bits),
            Known::NotNull => return None,
            Known::Earlier(value) => self.facts.chosen(self.function, self.context.module, value),
        };
        let holds = || self.facts.holds(self.function, self.context.module, value).map(u128::from);
        let known = self.function.constant_bits(value).or_else(|| self.facts.bits(value).map(u128::from));
        known.or_else(|| (self.function.type_of(value) == BOOL).then(holds)?)
    }
}
