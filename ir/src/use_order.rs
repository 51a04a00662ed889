//! The rule of SSA: every use comes after its definition, on every path. The builder and the verifier share the check.

use crate::{Block, Cfg, Definition, Dominators, Function, HandleMap, Inst, Value};

/// Scratch memory for the check.
#[derive(Default)]
pub(crate) struct UseOrder {
    is_passed: HandleMap<Inst, bool>,
}

impl UseOrder {
    /// The first reachable instruction that uses a value too early, with that value.
    pub(crate) fn first_violation(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        dominators: &Dominators,
    ) -> Option<(Inst, Value)> {
        self.is_passed.reset(function.inst_count(), false);
        for &block in cfg.order() {
            for inst in function.insts(block) {
                let mut violation = None;
                function.for_each_use(inst, |value| {
                    if !self.is_available(function, dominators, value, block) {
                        violation = Some((inst, value));
                    }
                });
                if violation.is_some() {
                    return violation;
                }
                self.is_passed[inst] = true;
            }
        }
        None
    }

    #[inline]
    fn is_available(&self, function: &Function, dominators: &Dominators, value: Value, block: Block) -> bool {
        match function.definition(value) {
            Definition::Result(inst) => self.is_passed[inst] && dominators.dominates(function.block_of(inst), block),
            Definition::Parameter(owner) => dominators.dominates(owner, block),
            Definition::Alias(_) | Definition::Placeholder => false,
            _ => true,
        }
    }
}
