//! `dce`: removes the instructions and block parameters that no effect depends on.
//!
//! **Needs** nothing. **Guarantees** that every value left is used, through some chain, by an effect or a branch; dead
//! cycles go too, and so do unused overflow flags. **Costs** one backward walk. Only what a back edge needs is visited a second time.

use crate::analysis::call_memory_use;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Definition, Function, HandleMap, Inst, MemoryUse, Opcode, Value};

/// What the backward walk knows of a value.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Live,
    /// The walk passed its definition before finding a use. One may still come round a loop.
    DoubtfulResult,
    DoubtfulParameter {
        index: u32,
    },
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct DeadCode {
    states: HandleMap<Value, State>,
    revived: Vec<(Value, State)>,
    doubtful_insts: Vec<Inst>,
    /// The operations that also say whether they overflowed.
    flagged_insts: Vec<Inst>,
    doubtful_blocks: Vec<Block>,
    kept: Vec<bool>,
}

impl FunctionPass for DeadCode {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let cfg = context.analysis::<Cfg>(function);
        self.states.reset(function.value_count(), State::Unseen);
        for &block in cfg.order().iter().rev() {
            function.insts_backward(block).for_each(|inst| self.visit(function, context, inst));
            self.visit_parameters(function, &cfg, block);
        }
        while let Some((value, state)) = self.revived.pop() {
            match (function.definition(value), state) {
                (Definition::Result(inst), _) => function.operands(inst).iter().for_each(|&operand| self.mark(operand)),
                (Definition::Parameter(block), State::DoubtfulParameter { index }) => {
                    self.mark_arguments(function, &cfg, block, index as usize)
                }
                _ => unreachable!("only results and parameters are doubted"),
            }
        }
        Preserved::Graph.when(self.sweep(function, &cfg))
    }
}

impl DeadCode {
    #[inline]
    fn mark(&mut self, value: Value) {
        let state = std::mem::replace(&mut self.states[value], State::Live);
        if !matches!(state, State::Unseen | State::Live) {
            self.revived.push((value, state));
        }
    }

    #[inline]
    fn is_used(&self, function: &Function, inst: Inst) -> bool {
        function.results(inst).any(|result| self.states[result] == State::Live)
    }

    #[inline]
    fn visit(&mut self, function: &Function, context: &Context<'_>, inst: Inst) {
        let data = function.data(inst);
        let is_removable = || {
            data.is_removable()
                || (data.opcode == Opcode::Call && call_memory_use(function, context, inst) != MemoryUse::Any)
        };
        if data.opcode.without_overflow().is_some() {
            self.flagged_insts.push(inst);
        }
        if self.is_used(function, inst) || !is_removable() {
            function.operands(inst).iter().for_each(|&operand| self.mark(operand));
        } else {
            function.results(inst).for_each(|result| self.states[result] = State::DoubtfulResult);
            self.doubtful_insts.push(inst);
        }
    }

    fn visit_parameters(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        for (index, &parameter) in function.parameters(block).iter().enumerate() {
            if self.states[parameter] == State::Live {
                self.mark_arguments(function, cfg, block, index);
            } else if block != Block::ENTRY {
                self.states[parameter] = State::DoubtfulParameter { index: index as u32 };
                if self.doubtful_blocks.last() != Some(&block) {
                    self.doubtful_blocks.push(block);
                }
            }
        }
    }

    fn mark_arguments(&mut self, function: &Function, cfg: &Cfg, block: Block, index: usize) {
        for edge in cfg.predecessors(block) {
            self.mark(function.edge_arguments(edge.block, edge.edge as usize)[index]);
        }
    }

    fn sweep(&mut self, function: &mut Function, cfg: &Cfg) -> bool {
        let mut changed = false;
        while let Some(inst) = self.doubtful_insts.pop() {
            if !self.is_used(function, inst) {
                function.remove(inst);
                changed = true;
            }
        }
        while let Some(inst) = self.flagged_insts.pop() {
            let (mut data, result) = (*function.data(inst), function.result(inst));
            if let Some((plain, _)) = data.opcode.without_overflow()
                && function.is_placed(inst)
                && self.states[Value(result.0 + 1)] != State::Live
            {
                data.opcode = plain;
                let value = function.emit_before(inst, data, function.type_of(result));
                function.replace(result, value);
                function.remove(inst);
                changed = true;
            }
        }
        while let Some(block) = self.doubtful_blocks.pop() {
            self.kept.clear();
            self.kept.extend(function.parameters(block).iter().map(|&parameter| self.states[parameter] == State::Live));
            if self.kept.contains(&false) {
                super::retain_parameters(function, cfg, block, &self.kept);
                changed = true;
            }
        }
        changed
    }
}
