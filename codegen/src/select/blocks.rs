//! The forward walk over blocks: their declarations, their edges and their terminators.

use super::calls::{Callee, Caller, Operands};
use super::operations::Operations;
use super::plan::Plan;
use super::rules::GuardStep;
use super::state::{BlockState, Ending, Selection};
use super::values::InstOf;
use crate::convention::CallingConvention;
use crate::{Edge, Effects, Emitter, Operand, Sink, Size, kind_of};
use luffer_ir::family::Terminator;
use luffer_ir::{BOOL, Block, Family, I128, Inst, Location, Odds, Value};
use smallvec::SmallVec;

/// A whole selector. Each of its rules ends the block by [`leave`](Self::leave).
pub trait Blocks<'a>: Operations<'a> {
    /// Takes edge 0 if the test holds, and edge 1 if not.
    fn branch(&mut self, test: Self::Test);

    /// Selects a `switch`.
    fn switch(&mut self, inst: Inst);

    /// Jumps to a label's address.
    fn indirect_jump(&mut self, address: Value);

    /// Traps with this code.
    fn trap(&mut self, code: u32);

    /// Marks a place that is never reached.
    fn unreachable(&mut self);

    /// Ends the block with an instruction that takes one of its edges, or has none.
    #[inline]
    fn leave(&mut self, inst: InstOf<'a, Self>, operands: &[Operand], effects: Effects) {
        self.leave_weighted(inst, operands, effects, None);
    }

    /// Emits the whole function.
    fn select_function(&mut self, plan: &Plan) {
        if self.frame.summary.has_aggregates {
            self.find_aggregates();
        }
        self.declare(plan);
        self.fill_blocks(&plan.schedule);
    }
}

impl<E: Emitter> Selection<'_, E> {
    fn declared(&self, block: Block) -> crate::Block {
        let state = self.buffers.blocks[self.cfg.position(block)];
        state.declared.expect("an edge that is emitted leads to a declared block")
    }

    /// Whether every way to a block is from an earlier one that ends in a sibling call instead.
    fn is_bypassed(&self, block: Block) -> bool {
        let ending = |from: Block| self.buffers.blocks.get(self.cfg.position(from)).map(|from| from.ending);
        self.cfg.predecessors(block).iter().all(|edge| ending(edge.block) == Some(Ending::SiblingCall))
    }
}

trait ForwardWalk<'a>: Blocks<'a> {
    /// Declares the blocks and, if the sink needs them, the edges and the values that cross blocks.
    fn declare(&mut self, plan: &Plan) {
        let (cfg, function, frame) = (self.cfg, self.function, self.frame.summary);
        let mut any_sibling_call = false;
        for (position, (&block, &cold)) in cfg.order().iter().zip(plan.cold.iter().rev()).enumerate() {
            let is_needed = !any_sibling_call || !self.is_bypassed(block);
            self.buffers.arguments.clear();
            if position > 0 {
                function.parameters(block).iter().for_each(|&parameter| self.push_parameter(parameter));
            }
            let Selection { sink, buffers, .. } = &mut **self;
            let declared = is_needed.then(|| sink.declare_block(&buffers.arguments, cold && position > 0));
            let ending = self.ending(block);
            any_sibling_call |= ending == Ending::SiblingCall;
            self.buffers.blocks.push(BlockState { declared, ending });
        }
        for statement in &self.frame.assembly {
            self.sink.declare_registers(statement.named_registers() & Self::Convention::CALLEE_SAVED);
        }
        if frame.returns_twice {
            self.sink.declare_returns_twice();
        }
        if self.sink.needs_outline() {
            self.declare_outline(plan);
        }
    }

    #[inline]
    fn ending(&self, block: Block) -> Ending {
        if self.sink.needs_outline() {
            Ending::Terminator
        } else if self.frame.summary.allows_sibling_calls && self.is_sibling_call(block) {
            Ending::SiblingCall
        } else if self.is_unwind_edge(block) {
            Ending::UnwindEdge
        } else {
            Ending::Terminator
        }
    }

    fn push_parameter(&mut self, parameter: Value) {
        match self.function.type_of(parameter) {
            I128 => self.push_argument(parameter),
            ty => {
                let vreg = self.fresh(kind_of(ty));
                if ty == BOOL {
                    self.written(vreg, Size::Long, 1);
                }
                self.bind(parameter, vreg);
                self.buffers.arguments.push(vreg);
            }
        }
    }

    #[inline]
    fn push_argument(&mut self, value: Value) {
        if self.function.type_of(value) == I128 {
            let pair = self.pair(value);
            self.buffers.arguments.extend([pair.low, pair.high]);
        } else {
            let mut vreg = self.reg(value);
            if self.function.type_of(value) == BOOL {
                // Nearly every `bool` is extended already, so parameters promise to be.
                vreg = self.extended(false, Size::Byte, Size::Long, vreg);
            }
            self.buffers.arguments.push(vreg);
        }
    }

    fn declare_outline(&mut self, plan: &Plan) {
        for &block in self.cfg.order() {
            for edge in self.function.edges(block) {
                let (from, to) = (self.declared(block), self.declared(edge.target));
                self.sink.declare_edge(from, to);
            }
        }
        for &(value, home, user) in &plan.crossings {
            let (home, user) = (self.declared(home), self.declared(user));
            if self.function.type_of(value) == I128 {
                let pair = self.pair(value);
                self.sink.declare_use(pair.low, home, user);
                self.sink.declare_use(pair.high, home, user);
            } else {
                let vreg = self.result(value);
                self.sink.declare_use(vreg, home, user);
            }
        }
    }

    /// Emits the schedule, which lists each block's instructions up to its terminator, all backwards.
    fn fill_blocks(&mut self, schedule: &[Inst]) {
        let (function, mut schedule) = (self.function, schedule.iter().rev().copied());
        for (position, &block) in self.cfg.order().iter().enumerate() {
            let (BlockState { declared, ending }, terminator) =
                (self.buffers.blocks[position], function.terminator(block));
            if let Some(declared) = declared {
                self.block = block;
                self.sink.start_block(declared);
                if position == 0 {
                    self.sink.set_source(Location::NONE.0);
                    self.entry();
                    self.guard_frame(GuardStep::Write);
                }
                let last = if ending == Ending::Terminator { Some(terminator) } else { function.previous(terminator) };
                for inst in schedule.by_ref() {
                    self.sink.set_source(function.location(inst).0);
                    if Some(inst) == last {
                        self.end_block(ending, inst);
                        break;
                    }
                    self.instruction(inst);
                }
            }
            if declared.is_none() || ending != Ending::Terminator {
                let replaced = schedule.next();
                debug_assert_eq!(replaced, Some(terminator));
            }
        }
    }

    #[inline]
    fn guard_frame(&mut self, step: GuardStep) {
        if self.frame.guard.is_some() {
            self.needs.calls = true;
            let scratch = self.fresh(crate::Kind::Int64);
            self.guard(step, scratch);
        }
    }

    fn end_block(&mut self, ending: Ending, inst: Inst) {
        let data = self.function.data(inst);
        match (ending, data.opcode.family()) {
            (Ending::Terminator, Family::Terminator(terminator)) => self.terminator(terminator, inst),
            (Ending::Terminator, _) => unreachable!("a block ends in a terminator"),
            (Ending::SiblingCall, _) => self.tail_call(data),
            (Ending::UnwindEdge, _) => {
                let mut operands = Operands::new();
                let call = self.call_with_unwind_edge(inst, data, &mut operands);
                // Exceptions are rare, whatever has become of the weights of the branch.
                self.leave_weighted(
                    call,
                    &operands,
                    Effects::call(Self::Convention::CALLER_SAVED),
                    Some(Odds::UNWINDING),
                );
            }
        }
    }

    #[inline]
    fn terminator(&mut self, terminator: Terminator, inst: Inst) {
        let (function, data) = (self.function, self.function.data(inst));
        if matches!(terminator, Terminator::Return | Terminator::TailCall) {
            self.guard_frame(GuardStep::Check);
        }
        match terminator {
            Terminator::Return => self.return_values(function.operands_of(data)),
            Terminator::TailCall => self.tail_call(data),
            Terminator::Jump => {
                let edge = function.edges(self.block)[0];
                self.buffers.arguments.clear();
                function.list(edge.arguments).iter().for_each(|&argument| self.push_argument(argument));
                let (target, Selection { sink, buffers, .. }) = (self.declared(edge.target), &mut **self);
                sink.jump(target, &buffers.arguments);
            }
            Terminator::Branch => {
                self.emit_steps();
                let test = self.test(data.operand(0));
                self.branch(test);
            }
            Terminator::Switch => self.switch(inst),
            Terminator::IndirectJump => self.indirect_jump(data.operand(0)),
            Terminator::Trap => self.trap(data.immediate()),
            Terminator::Unreachable => self.unreachable(),
        }
    }

    /// Emits the loop steps that wait for the end of the block, so that a test does not absorb them in vain.
    fn emit_steps(&mut self) {
        if self.sink.needs_outline() {
            return;
        }
        let function = self.function;
        for &argument in function.edges(self.block).iter().flat_map(|edge| function.list(edge.arguments)) {
            if self.values[argument].deferred {
                self.reg(argument);
            }
        }
    }

    fn leave_weighted(&mut self, inst: InstOf<'a, Self>, operands: &[Operand], effects: Effects, odds: Option<Odds>) {
        let (function, edges) = (self.function, self.function.edges(self.block));
        let weight = |index: usize| odds.map_or(edges[index].weight, |odds| [odds.taken, odds.other][index]);
        // Most branches pass nothing.
        if let [first, second] = edges
            && first.arguments.is_empty()
            && second.arguments.is_empty()
        {
            let edge = |index: usize| Edge {
                target: self.declared(edges[index].target),
                arguments: &[],
                weight: weight(index),
            };
            let edges = [edge(0), edge(1)];
            return self.sink.terminator(inst, operands, effects, &edges);
        }
        let mut spans = SmallVec::<[_; 4]>::new();
        self.buffers.arguments.clear();
        for edge in edges {
            let start = self.buffers.arguments.len();
            function.list(edge.arguments).iter().for_each(|&argument| self.push_argument(argument));
            spans.push((self.declared(edge.target), start..self.buffers.arguments.len()));
        }
        let Selection { sink, buffers, .. } = &mut **self;
        let mut outgoing = SmallVec::<[Edge<'_>; 4]>::new();
        for (target, span) in spans {
            outgoing.push(Edge { target, arguments: &buffers.arguments[span], weight: weight(outgoing.len()) });
        }
        sink.terminator(inst, operands, effects, &outgoing);
    }
}

impl<'a, S: Blocks<'a>> ForwardWalk<'a> for S {}
