//! `pads`: makes a plain call of each `try_call` that has nothing to do for an exception.
//!
//! **Needs** promoted slots, to see what a pad does. **Guarantees** that no `try_call` is left whose callee cannot
//! unwind, or whose cleanup only resumes, and that a function with no `try_call` has no exception table.
//! **Costs** one walk, and a few steps along each unwind edge.

use crate::unwinding::{Outcome, ends_block, may_unwind, remake_call};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{CallClause, Cfg, Function, Inst, Module, Opcode};

/// How many blocks, and instructions in each, a cleanup that does nothing may take.
const MOST_BLOCKS: usize = 8;
const MOST_INSTRUCTIONS: usize = 64;

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Pads {
    calls: Vec<Inst>,
}

impl FunctionPass for Pads {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        self.calls.clear();
        if (0..function.inst_count() as u32).any(|inst| function.opcode(Inst(inst)) == Opcode::TryCall) {
            let cfg = context.analysis::<Cfg>(function);
            let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
            self.calls.extend(insts.filter(|&inst| function.opcode(inst) == Opcode::TryCall));
        }
        let before = self.calls.len();
        // Later calls go first: one in a pad may be all that the pad does.
        self.calls.reverse();
        self.calls.retain(|&call| {
            let is_needed = may_unwind(function, context, call) && !only_resumes(function, context.module, call);
            if !is_needed {
                make_plain(function, call);
            }
            is_needed
        });
        if self.calls.is_empty() {
            function.exceptions = None;
        }
        Preserved::Nothing.when(self.calls.len() < before)
    }
}

/// Whether a call's unwind edge leads to a `resume` of its exception, with no effect on the way.
fn only_resumes(function: &Function, module: &Module, call: Inst) -> bool {
    if function.clauses(call) != [CallClause::Cleanup] || !ends_block(function, call) {
        return false;
    }
    let (mut edge, mut exception) = (function.edges(function.block_of(call))[0], Outcome::of(function, call).exception);
    for _ in 0..MOST_BLOCKS {
        let mut arguments = function.list(edge.arguments).iter();
        if let Some(index) = arguments.position(|&argument| function.resolve(argument) == exception) {
            exception = function.parameters(edge.target)[index];
        }
        let has_effect =
            |&inst: &Inst| !function.data(inst).is_removable() && function.opcode(inst) != Opcode::LifetimeEnd;
        let Some(first) = function.insts(edge.target).take(MOST_INSTRUCTIONS).find(has_effect) else { return false };
        if function.opcode(first) != Opcode::Jump {
            return function.is_resume(module, first) && function.resolve(function.operands(first)[1]) == exception;
        }
        edge = function.edges(edge.target)[0];
    }
    false
}

fn make_plain(function: &mut Function, call: Inst) {
    let (block, Outcome { has_unwound, exception, selector }) = (function.block_of(call), Outcome::of(function, call));
    if ends_block(function, call) {
        function.set_jump(block, function.edges(block)[1]);
    }
    remake_call(function, call, Opcode::Call, 0);
    for value in [has_unwound, exception, selector] {
        let zero = function.constant(function.type_of(value), 0);
        function.replace(value, zero);
    }
}
