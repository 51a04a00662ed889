//! The instruction that stands for a statement of inline assembly.

use super::Selector;
use crate::inst::{Form, Inst, encoded};
use luffer_codegen::PReg;
use luffer_codegen::assembly::Statement;
use luffer_codegen::select::Assembly;

impl<'a> Assembly<'a> for Selector<'a, '_> {
    fn statements(&self) -> &'a [Statement] {
        &self.frame.assembly
    }

    fn statement_instruction(index: usize) -> Inst {
        Inst { immediate: index as i32, ..Inst::of(Form::InlineAssembly) }
    }

    fn is_vector_register(register: PReg) -> bool {
        encoded(register).is_vector()
    }
}
