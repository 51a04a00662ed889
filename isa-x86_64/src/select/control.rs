//! The forward walk over blocks, and the rules for terminators.

use super::build::Draft;
use super::{Plan, Selector, kind_of, size_of};
use crate::encode::Size;
use crate::inst::{Form, Inst, Then};
use luffer_codegen::{Edge, Effects, Kind, Operand, Sink, VReg};
use luffer_ir::{BOOL, Block, I128, InstData, Opcode, Value};
use smallvec::SmallVec;

/// The weights of a call's unwind edge and of its return.
const UNWIND_WEIGHTS: [u32; 2] = [1, 1 << 20];

/// What the forward walk knows of a block.
#[derive(Clone, Copy)]
pub(super) struct BlockState {
    /// The sink's block. There is none for a return that only sibling calls led to.
    declared: Option<luffer_codegen::Block>,
    /// Its last call is a jump, and takes the place of its terminator.
    has_sibling_call: bool,
    /// Its last call is a `try_call` whose landing pad takes the place of its branch.
    has_unwind_edge: bool,
}

impl Selector<'_, '_> {
    fn declared(&self, block: Block) -> luffer_codegen::Block {
        self.blocks[self.cfg.position(block)].declared.expect("an edge that is emitted leads to a declared block")
    }

    /// Declares the blocks and, if the sink needs them, the edges and the values that cross blocks.
    pub(super) fn declare(&mut self, plan: &Plan) {
        let (cfg, function) = (self.cfg, self.function);
        let siblings = !self.sink.needs_outline() && self.frame.allows_sibling_calls;
        let mut any_sibling_call = false;
        self.blocks.clear();
        for (position, (&block, &cold)) in cfg.order().iter().zip(plan.cold.iter().rev()).enumerate() {
            let is_replaced =
                |from: Block| self.blocks.get(cfg.position(from)).is_some_and(|from| from.has_sibling_call);
            let is_needed = !any_sibling_call || !cfg.predecessors(block).iter().all(|edge| is_replaced(edge.block));
            self.arguments.clear();
            if position > 0 {
                function.parameters(block).iter().for_each(|&parameter| self.push_parameter(parameter));
            }
            let declared = is_needed.then(|| self.sink.declare_block(&self.arguments, cold && position > 0));
            let has_sibling_call = siblings && self.is_sibling_call(block);
            any_sibling_call |= has_sibling_call;
            self.blocks.push(BlockState {
                declared,
                has_sibling_call,
                has_unwind_edge: !self.sink.needs_outline() && self.is_unwind_edge(block),
            });
        }
        for statement in &self.frame.assembly {
            self.sink.declare_registers(statement.named_registers() & crate::abi::CALLEE_SAVED);
        }
        if self.frame.returns_twice {
            self.sink.declare_returns_twice();
        }
        if self.sink.needs_outline() {
            self.declare_outline(plan);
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
                self.arguments.push(vreg);
            }
        }
    }

    #[inline]
    fn push_argument(&mut self, value: Value) {
        if self.function.type_of(value) == I128 {
            let pair = self.pair(value);
            self.arguments.extend([pair.low, pair.high]);
        } else {
            let mut vreg = self.reg(value);
            if self.function.type_of(value) == BOOL {
                // Nearly every `bool` is extended already, so parameters promise to be.
                vreg = self.extend(false, Size::Byte, Size::Long, vreg);
            }
            self.arguments.push(vreg);
        }
    }

    fn declare_outline(&mut self, plan: &Plan) {
        for &block in self.cfg.order() {
            for edge in self.function.edges(block) {
                self.sink.declare_edge(self.declared(block), self.declared(edge.target));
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
    pub(super) fn fill_blocks(&mut self, schedule: &[luffer_ir::Inst]) {
        let (function, mut schedule) = (self.function, schedule.iter().rev().copied());
        for (position, &block) in self.cfg.order().iter().enumerate() {
            let (state, terminator) = (self.blocks[position], function.terminator(block));
            let Some(declared) = state.declared else {
                schedule.next();
                continue;
            };
            self.block = block;
            self.sink.start_block(declared);
            if position == 0 {
                self.sink.set_source(luffer_ir::Location::NONE.0);
                self.entry();
            }
            let ends_in_call = state.has_sibling_call || state.has_unwind_edge;
            let last = if ends_in_call { function.previous(terminator) } else { Some(terminator) };
            for inst in schedule.by_ref() {
                self.sink.set_source(function.location(inst).0);
                if Some(inst) == last {
                    self.terminator(inst, function.data(inst));
                    break;
                }
                self.instruction(inst);
            }
            if ends_in_call {
                schedule.next();
            }
        }
    }

    fn terminator(&mut self, inst: luffer_ir::Inst, data: &InstData) {
        let (draft, unique) = match data.opcode {
            Opcode::Return => return self.return_values(self.function.operands_of(data)),
            Opcode::Call | Opcode::TailCall => return self.tail_call(data),
            Opcode::TryCall => return self.call_with_unwind_edge(inst, data),
            Opcode::Jump => {
                let edge = self.function.edges(self.block)[0];
                self.arguments.clear();
                self.function.list(edge.arguments).iter().for_each(|&argument| self.push_argument(argument));
                let target = self.declared(edge.target);
                return self.sink.jump(target, &self.arguments);
            }
            Opcode::Branch => {
                self.emit_steps();
                let test = self.test(data.operand(0));
                (test.draft.then(Then::Branch(test.condition)), false)
            }
            Opcode::Switch => {
                let size = size_of(self.function.type_of(data.operand(0)));
                let value = self.source(data.operand(0), size);
                let value = self.extend(false, size, size.widened(), value);
                let scratch = [(); 2].map(|()| Operand::temp(self.fresh(Kind::Int64)));
                let draft =
                    Draft::sized(Form::Switch(self.is_extended(false, value, size, Size::Quad)), size.widened())
                        .read(value)
                        .with(scratch[0])
                        .with(scratch[1]);
                (draft.immediate(inst.0 as i32), true)
            }
            Opcode::IndirectJump => (Draft::of(Form::IndirectJump).rm(self.source(data.operand(0), Size::Quad)), false),
            Opcode::Trap => (Draft::of(Form::Trap).immediate(data.immediate() as i32), false),
            _ => (Draft::of(Form::Unreachable), false),
        };
        self.leave(draft.inst, draft.operands(), Effects { unique, ..draft.effects() });
    }

    /// Emits the loop steps that wait for the end of the block, so that a test does not absorb them in vain.
    fn emit_steps(&mut self) {
        if self.sink.needs_outline() {
            return;
        }
        for edge in self.function.edges(self.block) {
            for &argument in self.function.list(edge.arguments) {
                if self.values[argument].deferred {
                    self.reg(argument);
                }
            }
        }
    }

    /// Ends the block with an instruction that takes one of its edges.
    pub(super) fn leave(&mut self, inst: Inst, operands: &[Operand], effects: Effects) {
        let edges = self.function.edges(self.block);
        // Exceptions are rare, whatever has become of the weights.
        let weight = |index: usize| {
            if inst.form == Form::CallWithUnwindEdge { UNWIND_WEIGHTS[index] } else { edges[index].weight }
        };
        if let [first, second] = edges
            && first.arguments.is_empty()
            && second.arguments.is_empty()
        {
            let edges = [0, 1].map(|index| Edge {
                target: self.declared(edges[index].target),
                arguments: &[],
                weight: weight(index),
            });
            return self.sink.terminator(inst, operands, effects, &edges);
        }
        let mut ends = SmallVec::<[usize; 4]>::new();
        self.arguments.clear();
        for edge in edges {
            self.function.list(edge.arguments).iter().for_each(|&argument| self.push_argument(argument));
            ends.push(self.arguments.len());
        }
        let mut start = 0;
        let mut outgoing = SmallVec::<[Edge<'_>; 4]>::new();
        for (edge, end) in edges.iter().zip(ends) {
            let arguments: &[VReg] = &self.arguments[start..end];
            outgoing.push(Edge { target: self.declared(edge.target), arguments, weight: weight(outgoing.len()) });
            start = end;
        }
        self.sink.terminator(inst, operands, effects, &outgoing);
    }
}
