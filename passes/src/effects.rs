//! Infers a function's attributes from its body, for the passes over its callers.
//!
//! **Needs** nothing. **Guarantees** `no_return` where no path returns, `no_unwind` where no exception gets past a
//! call, `no_escape`, `no_compare` and `read_only` of pointer parameters, and `reads_only` or `no_memory` where the
//! function writes nothing but its own slots, cannot trap, and has no cycle, since those two also promise that it
//! returns. Nothing is said of a replaceable function. **Costs** a walk over the instructions if there is a pointer
//! parameter, and two that stop at the first write and the first call that may unwind.

use crate::analysis::Origins;
use crate::unwinding::may_unwind;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Attributes, Block, Cfg, Definition, Effect, Flags, Function, Inst, MemoryUse, Opcode, PTR, Value};

/// How many `ptradd`s are followed to find an address's object.
const MOST_STEPS: usize = 6;

/// The `effects` pass.
#[derive(Default)]
pub(crate) struct Effects {
    origins: Origins,
}

impl FunctionPass for Effects {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if !context.is_replaceable(function.symbol) {
            let (cfg, mut attributes) = (context.analysis::<Cfg>(function), context.attributes(function.symbol));
            let returns =
                |&block| matches!(function.opcode(function.terminator(block)), Opcode::Return | Opcode::TailCall);
            if cfg.order().iter().any(returns) {
                let mut found = memory_use(function, context, &cfg).unwrap_or_default();
                // The copy that the linker picks may still make a load that this one has lost.
                if context.module.symbol(function.symbol).is_replaceable() {
                    found = found.min(MemoryUse::Read);
                }
                attributes.memory = attributes.memory.max(found);
            } else {
                attributes.no_return = true;
            }
            let mut insts = cfg.order().iter().flat_map(|&block| function.insts(block));
            attributes.no_unwind =
                attributes.no_unwind || !insts.any(|inst| lets_exception_out(function, context, inst));
            self.infer_parameters(function, context, &mut attributes);
            context.set_attributes(attributes);
        }
        Preserved::Everything
    }
}

impl Effects {
    fn infer_parameters(&mut self, function: &Function, context: &Context<'_>, attributes: &mut Attributes) {
        let parameters = function.parameters(Block::ENTRY).iter().copied().enumerate().take(64);
        let pointers = parameters.filter(|&(_, parameter)| function.type_of(parameter) == PTR);
        let all: u64 = pointers.clone().map(|(index, _)| 1 << index).sum();
        if all != 0 {
            self.origins.find(function, context, pointers, true);
            let lent = all & !self.origins.escaped & !(self.origins.returned & !attributes.result_parameter_set());
            attributes.no_escape_parameters |= lent;
            attributes.read_only_parameters |= lent & !self.origins.written;
            attributes.no_compare_parameters |= lent & !self.origins.compared;
        }
    }
}

/// An unwinder looks past a cleanup for a handler, even if that cleanup never resumes.
fn lets_exception_out(function: &Function, context: &Context<'_>, inst: Inst) -> bool {
    function.opcode(inst).is_call()
        && function.direct_callee(inst) != Some(function.symbol)
        && may_unwind(function, context, inst)
        && !(function.opcode(inst) == Opcode::TryCall && function.catches_all(function.clauses(inst)))
}

/// The strongest promise that the body keeps, if there is one.
fn memory_use(function: &Function, context: &Context<'_>, cfg: &Cfg) -> Option<MemoryUse> {
    // A call that only overruns its own slots must stay, to be caught.
    if cfg.has_cycle() || (!function.slots.is_empty() && context.checks_addresses()) {
        return None;
    }
    let signature = context.module.signature(function.signature);
    let takes_aggregate = signature.parameters.iter().any(|parameter| parameter.ty.is_aggregate());
    let mut memory = if takes_aggregate { MemoryUse::Read } else { MemoryUse::None };
    for &block in cfg.order() {
        for inst in function.insts(block) {
            memory = memory.min(memory_use_of(function, context, inst));
            if memory == MemoryUse::Any {
                return None;
            }
        }
    }
    Some(memory)
}

fn memory_use_of(function: &Function, context: &Context<'_>, inst: Inst) -> MemoryUse {
    let data = function.data(inst);
    let is_own = |index: usize| is_own_slot(function, data.operand(index));
    let reading = |index: usize| if is_own(index) { MemoryUse::None } else { MemoryUse::Read };
    match data.opcode {
        _ if data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP | Flags::RETURNS_TWICE) => MemoryUse::Any,
        Opcode::Call | Opcode::TailCall => {
            let signature = context.module.signature(data.signature());
            let Some(callee) = function.direct_callee(inst).filter(|_| signature.aggregate_result().is_none()) else {
                return MemoryUse::Any;
            };
            let memory = context.attributes(callee).memory;
            let copies_argument = signature.parameters.iter().any(|parameter| parameter.ty.is_aggregate());
            if copies_argument { memory.min(MemoryUse::Read) } else { memory }
        }
        _ if data.may_trap() => MemoryUse::Any,
        Opcode::Load => reading(0),
        Opcode::Copy if is_own(0) => reading(1),
        Opcode::Store | Opcode::Fill | Opcode::LifetimeStart | Opcode::LifetimeEnd if is_own(0) => MemoryUse::None,
        opcode if matches!(opcode.effect(), Effect::Pure | Effect::Opaque | Effect::Trap | Effect::Terminator) => {
            MemoryUse::None
        }
        _ => MemoryUse::Any,
    }
}

fn is_own_slot(function: &Function, mut address: Value) -> bool {
    for _ in 0..MOST_STEPS {
        match function.definition(address) {
            Definition::Slot(..) => return true,
            Definition::Result(inst) if function.opcode(inst) == Opcode::PtrAdd => address = function.operands(inst)[0],
            _ => return false,
        }
    }
    false
}
