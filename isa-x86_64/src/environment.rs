//! What stays fixed while one function is compiled.

use crate::Features;
use luffer_codegen::{Access, Allocator, CodegenError, CodegenOptions};
use luffer_ir::{Function, Module, Signature, Symbol};

pub(crate) struct Environment<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub features: Features,
    pub options: CodegenOptions,
}

impl<'a> Environment<'a> {
    #[inline]
    pub fn signature(&self) -> &'a Signature {
        self.module.signature(self.function.signature)
    }

    /// Whether code is encoded as it is selected, before the frame's size is known.
    pub fn is_single_pass(&self) -> bool {
        self.options.allocator == Allocator::Spot
    }

    /// Whether a symbol is reached relative to the instruction pointer, and not through the GOT.
    #[inline]
    pub fn is_direct(&self, symbol: Symbol) -> bool {
        self.options.relocation_model.address_access(self.module, symbol) == Access::Direct
    }

    /// An error with the instruction's place in the source, if it has one.
    pub fn error_at(&self, inst: luffer_ir::Inst, message: String) -> CodegenError {
        CodegenError::at(self.module, self.function, inst, message)
    }

    pub fn error(&self, message: impl Into<String>) -> CodegenError {
        CodegenError::new(self.module, self.function, message)
    }
}
