//! What a builder can add to its module while it writes a function.

use super::{Builder, Fallback, Value};
use crate::{BuildError, Constant, FileId, Module, Signature, SignatureId, Symbol, Type};

impl Fallback for SignatureId {
    fn fallback() -> Self {
        SignatureId(u32::MAX)
    }
}

/// Declarations. Each does what the method of the same name on [`Module`] or [`Types`](crate::Types) does.
impl Builder {
    /// Lends the module, for anything that the builder has no method for, such as defining another function.
    /// It runs even after an error has stuck.
    ///
    /// # Panics
    ///
    /// If it is called inside itself. Any other use of this builder inside `work` is the builder's error.
    pub fn with_module<R>(&self, work: impl FnOnce(&mut Module) -> R) -> R {
        work(&mut self.state.borrow_mut().module)
    }

    /// Declares a function, which may be the one being built.
    #[track_caller]
    pub fn declare(&self, name: &str, signature: Signature) -> Symbol {
        self.in_module("declare", |module| module.declare(name, signature))
    }

    /// Declares a global that is defined elsewhere.
    #[track_caller]
    pub fn declare_global(&self, name: &str, ty: Type) -> Symbol {
        self.in_module("declare_global", |module| module.declare_global(name, ty))
    }

    /// Defines a writable global.
    #[track_caller]
    pub fn global(&self, name: &str, ty: Type, value: impl Into<Constant>) -> Symbol {
        let value = value.into();
        self.in_module("global", |module| module.global(name, ty, value))
    }

    /// Defines a read-only global.
    #[track_caller]
    pub fn constant(&self, name: &str, ty: Type, value: impl Into<Constant>) -> Symbol {
        let value = value.into();
        self.in_module("constant", |module| module.constant(name, ty, value))
    }

    /// The address of a constant that holds `text` and a NUL.
    #[track_caller]
    pub fn string(&self, text: impl AsRef<[u8]>) -> Value {
        let text = text.as_ref();
        self.address(self.in_module("string", |module| Ok(module.string(text))))
    }

    /// A struct laid out as C would.
    #[track_caller]
    pub fn struct_of(&self, members: impl AsRef<[Type]>) -> Type {
        self.in_module("struct_of", |module| module.types.struct_of(members.as_ref().iter().copied()))
    }

    /// A union laid out as C would.
    #[track_caller]
    pub fn union_of(&self, members: impl AsRef<[Type]>) -> Type {
        self.in_module("union_of", |module| module.types.union_of(members.as_ref().iter().copied()))
    }

    /// An array of `length` elements.
    #[track_caller]
    pub fn array_of(&self, element: Type, length: u64) -> Type {
        self.in_module("array_of", |module| module.types.array_of(element, length))
    }

    /// The type of C's `va_list`.
    #[track_caller]
    pub fn va_list(&self) -> Type {
        self.in_module("va_list", |module| Ok(module.types.va_list()))
    }

    /// A type's size in bytes, as an `i64` constant.
    #[track_caller]
    pub fn size_of(&self, ty: Type) -> Value {
        self.run("size_of", |state| {
            state.module.types.check(ty)?;
            state.constant(crate::I64, state.module.types.size(ty).into())
        })
    }

    /// The handle of a signature, for [`Callee::Address`](super::Callee::Address).
    #[track_caller]
    pub fn signature(&self, signature: Signature) -> SignatureId {
        self.in_module("signature", |module| module.intern_signature(signature).map(|id| module.stamped_signature(id)))
    }

    /// The handle of a source file, for [`Builder::at`].
    #[track_caller]
    pub fn file(&self, path: &str) -> FileId {
        self.in_module("file", |module| Ok(module.intern_file(path)))
    }

    #[track_caller]
    fn in_module<R: Fallback>(&self, name: &'static str, work: impl FnOnce(&mut Module) -> Result<R, BuildError>) -> R {
        self.run(name, |state| work(&mut state.module).map_err(|error| error.message))
    }
}
