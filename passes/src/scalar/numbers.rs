//! The computations that dominate a place, for value numbering.

use super::scoped::ScopedTable;
use luffer_ir::{Function, Handle, HandleMap, Inst, InstData, Value};

/// Something whose result depends only on its operands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Computation {
    Operation(InstData),
    /// A call that uses no memory. Its operands are in the function's pool, so it stands for itself.
    Call(Inst),
    /// A `pure_asm`, likewise.
    Assembly(Inst),
}

#[derive(Default)]
pub(super) struct Numbers {
    /// Each computation with its first result.
    pub(super) table: ScopedTable<(Computation, Value)>,
    /// Whether a value has been an operand in the table. Most searches that fail end here, which spares a large
    /// function a cache miss for each.
    was_operand: HandleMap<Value, bool>,
}

impl Numbers {
    pub(super) fn reset(&mut self, function: &Function) {
        self.table.reset(function.inst_count());
        self.was_operand.reset(function.value_count(), false);
    }

    /// Whether the table surely has no computation with these operands.
    #[inline]
    pub(super) fn has_new_operand(&self, operands: &[Value]) -> bool {
        operands.iter().any(|&operand| self.was_operand.get(operand) != Some(&true))
    }

    #[inline]
    pub(super) fn note_operands(&mut self, operands: &[Value]) {
        for &operand in operands {
            self.was_operand.grow(operand.to_index() + 1, false);
            self.was_operand[operand] = true;
        }
    }
}
