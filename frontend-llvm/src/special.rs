//! What a module says through names that start with `llvm.`: constructors, symbols to keep, and the module's flags.

use crate::attributes::hints;
use crate::module::Context;
use crate::tokens::{Cursor, Parsed};
use crate::types::{Place, TypeId};
use luffer_ir::builder::Callee;
use luffer_ir::{Data, Initializer, Linkage, Module, Symbol};

impl<'a> Context<'a> {
    pub(crate) fn read_named_metadata(&mut self) -> Parsed<()> {
        for (name, list) in self.metadata.named_lists() {
            let mut entries = self.metadata.operands(list);
            if name == b"llvm.module.flags" {
                entries.collect::<Vec<_>>().into_iter().try_for_each(|flag| self.read_flag(flag))?;
            } else if !hints::is_named_metadata(name) && entries.next().is_some() {
                return list.unsupported(format_args!("the metadata `!{}`", name.escape_ascii()));
            }
        }
        Ok(())
    }

    /// A flag is how to merge it, its name and its value.
    fn read_flag(&mut self, flag: Cursor<'a>) -> Parsed<()> {
        let operands: Vec<_> = self.metadata.operands(flag).collect();
        let [_, key, value] = operands[..] else { return flag.error("a module flag must have three operands") };
        match (&*String::from_utf8_lossy(key.text()), value.ahead().number().ok()) {
            ("SemanticInterposition", Some(value)) => self.has_interposition = value != 0,
            ("override-stack-alignment", Some(bytes @ ..=16)) => self.has_loose_stack = (1..16).contains(&bytes),
            ("cf-protection-branch" | "branch-target-enforcement", Some(value)) => {
                self.hardening.marks_targets |= value != 0
            }
            ("cf-protection-return" | "sign-return-address", Some(value)) => {
                self.hardening.guards_returns |= value != 0
            }
            (name, value) if hints::is_module_flag(name, value) => {}
            (name, _) => return key.unsupported(format_args!("the module flag `{name}`")),
        }
        Ok(())
    }

    /// One of the `llvm.` arrays, with a cursor at its name and one at its value.
    pub(crate) fn special_array(
        &mut self,
        module: &mut Module,
        name: Cursor<'a>,
        ty: TypeId,
        mut value: Cursor<'a>,
    ) -> Parsed<()> {
        let mut data = Data::default();
        match name.text() {
            b"llvm.global_ctors" | b"llvm.global_dtors" => {
                self.initialize(&mut value, ty, 0, &mut data)?;
                let list = initializers(module, &data, self.types.member(ty, 1).at(&name)?.1.max(1)).at(&name)?;
                if name.text().ends_with(b"ctors") { module.constructors = list } else { module.destructors = list }
            }
            b"llvm.used" | b"llvm.compiler.used" => {
                self.initialize(&mut value, ty, 0, &mut data)?;
                for address in &data.addresses {
                    let symbol = module.symbol_mut(address.symbol);
                    (symbol.keep, symbol.retain) = (true, symbol.retain || name.text() == b"llvm.used");
                }
            }
            // Notes for tools that read IR.
            b"llvm.global.annotations" | b"llvm.embedded.module" | b"llvm.cmdline" => {}
            other => return name.unsupported(format_args!("`@{}`", other.escape_ascii())),
        }
        Ok(())
    }
}

/// Each entry is a priority, a function and perhaps a key: a symbol without whose definition the function must not run.
fn initializers(module: &mut Module, data: &Data, stride: u64) -> Result<Vec<Initializer>, String> {
    let mut list = Vec::new();
    for (index, address) in data.addresses.iter().enumerate().filter(|(_, address)| address.offset % stride == 8) {
        let byte = |index: u64| data.bytes.get((address.offset - 8 + index) as usize).copied().unwrap_or(0);
        let priority = u32::from_le_bytes([0, 1, 2, 3].map(byte)).try_into().unwrap_or(u16::MAX);
        let key = data.addresses.get(index + 1).filter(|key| key.offset == address.offset + 8);
        let group = match key.map(|key| module.symbol_mut(key.symbol)) {
            Some(key) if !key.is_defined() => continue,
            Some(key) if key.linkage != Linkage::Internal => Some(key.group.clone().unwrap_or(key.name().into())),
            _ => None,
        };
        if let Some(key) = key {
            module.symbol_mut(key.symbol).keep = true;
        }
        list.push(Initializer { function: in_group(module, address.symbol, group)?, priority });
    }
    Ok(list)
}

/// A constructor is listed in its function's group. This gives the function, or if it is in another, one that calls it.
fn in_group(module: &mut Module, function: Symbol, group: Option<Box<str>>) -> Result<Symbol, String> {
    let signature = module.symbol(module.resolve_alias(function)).signature();
    let Some(id) = signature.filter(|_| module.symbol(function).group != group) else { return Ok(function) };
    let (name, signature) = (format!("luffer.initializer.{}", module.symbol_count()), module.signature(id).clone());
    let count = signature.parameters.len();
    let caller = module.define(&name, signature, |b| {
        let arguments: Vec<_> = (0..count).map(|index| b.param(index)).collect();
        b.ret(&b.call_all(Callee::Address(b.address(function), id), arguments)[..]);
    });
    let caller = caller.map_err(|error| error.message)?;
    let data = module.symbol_mut(caller);
    (data.linkage, data.group) = (Linkage::Internal, group);
    Ok(caller)
}
