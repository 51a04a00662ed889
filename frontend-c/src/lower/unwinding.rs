//! Under `-fexceptions`, the landing pads that run `cleanup` functions while the stack unwinds.
//!
//! Each cleanup has at most one pad, which makes its call and goes on to the pad of the next one out. The last resumes
//! the unwinding. So the code grows with the cleanups, however many calls lie in their scopes.

use luffer_ir::builder::{Block, Callee, Value};
use luffer_ir::{I32, PTR};

use super::Lowering;
use super::place::Memory;
use crate::ast::{Exit, GuardId};
use crate::types::Type;

/// A landing pad, with its parameters: the exception and a selector.
pub(super) struct Pad {
    cleanup: GuardId,
    block: Block,
    parameters: [Value; 2],
}

impl Lowering<'_, '_> {
    /// A call in the scope of `cleanup`.
    #[cold]
    pub(super) fn call_with_cleanup(
        &mut self,
        callee: Callee,
        values: &[Value],
        result: Type,
        destination: Option<Value>,
        cleanup: GuardId,
    ) -> Value {
        let results = self.b.try_call(callee, values, self.landing_pad(cleanup));
        let value = self.returned(&results, result);
        destination.inspect(|&destination| self.write(Memory::at(destination, 0, result), value)).unwrap_or(value)
    }

    fn landing_pad(&mut self, cleanup: GuardId) -> Block {
        *self.shared.pads[cleanup.index()].get_or_insert_with(|| {
            let (block, parameters) = self.b.block_with([PTR, I32]);
            self.shared.unfilled_pads.push(Pad { cleanup, block, parameters });
            block
        })
    }

    pub(super) fn fill_landing_pads(&mut self) {
        while let Some(Pad { cleanup, block, parameters }) = self.shared.unfilled_pads.pop() {
            self.b.switch_to(block);
            if let Exit::Call(call) = self.unit[cleanup].exit {
                self.effect(call);
            }
            match self.unit[cleanup].outer_cleanup {
                Some(outer) => self.b.jump(self.landing_pad(outer).with(parameters)),
                None => {
                    self.call_runtime("_Unwind_Resume", &[(parameters[0], Type::VOID_POINTER)], Type::VOID);
                    self.b.unreachable();
                }
            }
        }
    }
}
