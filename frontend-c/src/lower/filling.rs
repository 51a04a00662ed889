//! `-ftrivial-auto-var-init`: a local with no initialiser gets its bytes each time that its declaration is reached.

use luffer_ir as ir;
use luffer_ir::builder::Value;

use super::Lowering;
use super::place::{Memory, Place};
use crate::ast::LocalId;
use crate::types::Type;

impl Lowering<'_, '_> {
    /// Fills a local if that is asked for, and says whether it was.
    #[inline]
    pub(super) fn fill_local(&mut self, local: LocalId) -> bool {
        let is_asked = self.options.hardening.stack_fill != ir::StackFill::None && !self.unit[local].is_unfilled;
        if is_asked {
            self.fill_object(local);
        }
        is_asked
    }

    #[cold]
    fn fill_object(&mut self, local: LocalId) {
        let (ty, size) = (self.unit[local].ty, self.size_of(self.unit[local].ty));
        match self.local_place(local) {
            Place::Memory(memory) => _ = self.filled(self.address(memory), size),
            // No pattern is a valid `bool`.
            Place::Variable(variable)
                if self.options.hardening.stack_fill == ir::StackFill::Zeros || ty.unqualified() == Type::BOOL =>
            {
                self.b.set(variable, self.b.bits(self.value_type(ty), 0));
            }
            Place::Variable(variable) => {
                let bytes = self.filled(self.temporary(ty), size);
                self.b.set(variable, self.read(Memory::at(bytes, 0, ty)));
            }
        }
    }

    /// The address of new memory, once that is filled.
    pub(super) fn filled(&self, address: Value, size: Value) -> Value {
        if let Some(byte) = self.options.hardening.stack_fill.byte() {
            self.b.fill(address, self.size(byte.into()), size);
        }
        address
    }
}
