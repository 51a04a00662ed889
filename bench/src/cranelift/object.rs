//! Writes Cranelift's machine code as an ELF object, under the names of Luffer's symbols.

use super::translate::{STUB, SYMBOL};
use anyhow::{Context as _, Result};
use cranelift_codegen::ir::Signature;
use cranelift_codegen::{Context, isa::OwnedTargetIsa};
use cranelift_module::{FuncId, Linkage, Module as _, ModuleReloc, ModuleRelocTarget, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use luffer::{Module, Symbol, Visibility};
use std::collections::BTreeSet;

pub struct Writer<'a> {
    module: &'a Module,
    object: ObjectModule,
    /// The variadic functions that are called through a stub.
    stubbed: BTreeSet<&'a str>,
}

impl<'a> Writer<'a> {
    pub fn new(isa: OwnedTargetIsa, module: &'a Module) -> Result<Self> {
        let object = ObjectModule::new(ObjectBuilder::new(isa, module.name.as_str(), default_libcall_names())?);
        Ok(Self { module, object, stubbed: BTreeSet::new() })
    }

    /// Each call carries its own signature, so the object needs none.
    fn declare(&mut self, name: &str, linkage: Linkage) -> Result<FuncId> {
        Ok(self.object.declare_function(name, linkage, &Signature::new(self.object.isa().default_call_conv()))?)
    }

    fn function(&mut self, symbol: Symbol) -> Result<FuncId> {
        let data = self.module.symbol(symbol);
        let linkage = match (data.linkage, data.visibility) {
            _ if !data.is_defined() => Linkage::Import,
            (luffer::Linkage::Internal, _) => Linkage::Local,
            (luffer::Linkage::Weak | luffer::Linkage::OneDefinition, _) => Linkage::Preemptible,
            (_, Visibility::Hidden) => Linkage::Hidden,
            _ => Linkage::Export,
        };
        self.declare(data.name(), linkage)
    }

    fn target(&mut self, namespace: u32, symbol: Symbol) -> Result<ModuleRelocTarget> {
        let data = self.module.symbol(symbol);
        Ok(match data.global() {
            Some(global) => self.object.declare_data(data.name(), Linkage::Import, true, global.thread_local)?.into(),
            None if namespace == SYMBOL => self.function(symbol)?.into(),
            None => {
                debug_assert_eq!(namespace, STUB);
                self.stubbed.insert(data.name());
                self.declare(&format!("{}.variadic", data.name()), Linkage::Import)?.into()
            }
        })
    }

    /// Adds the function that the context has just compiled.
    pub fn add(&mut self, symbol: Symbol, context: &Context) -> Result<()> {
        let (id, code) = (self.function(symbol)?, context.compiled_code().context("nothing was compiled")?);
        let mut relocations = Vec::new();
        for relocation in code.buffer.relocs() {
            let mut relocation = ModuleReloc::from_mach_reloc(relocation, &context.func, id);
            if let ModuleRelocTarget::User { namespace, index } = relocation.name {
                relocation.name = self.target(namespace, Symbol(index))?;
            }
            relocations.push(relocation);
        }
        let alignment = code.buffer.alignment.max(16).max(self.module.alignment(symbol));
        Ok(self.object.define_function_bytes(id, alignment.into(), code.code_buffer(), &relocations)?)
    }

    /// The object, and the assembly text of its stubs. A variadic callee reads in `al` how many vector registers may
    /// hold arguments, which Cranelift cannot set.
    pub fn finish(self) -> Result<(Vec<u8>, String)> {
        let stub = |name: &&str| {
            let stub = format!("{name}.variadic");
            format!(".weak {stub:?}\n{stub:?}:\n\tmov $8, %eax\n\tjmp {name:?}\n")
        };
        let stubs: String = self.stubbed.iter().map(stub).collect();
        Ok((self.object.finish().emit()?, stubs + ".section .note.GNU-stack, \"\", @progbits\n"))
    }
}
