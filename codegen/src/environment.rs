//! What stays fixed while one function is compiled.

use crate::{Access, Allocator, CodegenError, CodegenOptions};
use luffer_ir::{Features, Function, Hardening, Module, Signature, Symbol};

/// A function, with its module and the options that it is compiled under.
pub struct Environment<'a> {
    /// The module, which need not hold the function at the moment.
    pub module: &'a Module,
    /// The function.
    pub function: &'a Function,
    /// The options, with what the function's attributes ask for.
    pub options: CodegenOptions,
    /// The extensions that the function may use.
    pub features: Features,
    /// Its defences.
    pub hardening: Hardening,
}

impl<'a> Environment<'a> {
    /// `options` and `features` are those of a function whose attributes ask for nothing.
    pub(crate) fn new(module: &'a Module, function: &'a Function, options: CodegenOptions, features: Features) -> Self {
        let attributes = module.symbol(function.symbol).attributes();
        let (options, features) = (options.for_function(attributes), attributes.features.apply(features));
        Environment { module, function, options, features, hardening: module.hardening.with(attributes.hardening) }
    }

    /// The function's signature.
    #[inline]
    pub fn signature(&self) -> &'a Signature {
        self.module.signature(self.function.signature)
    }

    /// Whether code is encoded as it is selected, before the frame's size is known.
    #[inline]
    pub fn is_single_pass(&self) -> bool {
        self.options.allocator == Allocator::Spot
    }

    /// Whether a symbol is reached relative to the code, and not through the GOT.
    #[inline]
    pub fn is_direct(&self, symbol: Symbol) -> bool {
        self.options.relocation_model.address_access(self.module, symbol) == Access::Direct
    }

    /// An error with the instruction's place in the source, if it has one.
    pub fn error_at(&self, inst: luffer_ir::Inst, message: String) -> CodegenError {
        CodegenError::at(self.module, self.function, inst, message)
    }

    /// An error in the function as a whole.
    pub fn error(&self, message: impl Into<String>) -> CodegenError {
        CodegenError::new(self.module, self.function, message)
    }
}
