//! The small object that tells a debugger about code which is already in memory.

use crate::ObjectError;
use crate::elf::{File, Home, Symbol};
use crate::unwind::{LoadedCode, table_in_memory};
use luffer_codegen::{CompiledModule, Platform};
use luffer_ir::{HandleMap, Module};
use object::elf;
use std::ops::Range;

/// Describes a loaded module: its functions' names and frames, and its globals' names.
///
/// `text` holds all the code. `addresses` has each function and global that was placed with this module.
pub fn write_debugger_object(
    module: &Module,
    compiled: &CompiledModule,
    platform: &dyn Platform,
    text: Range<u64>,
    addresses: &HandleMap<luffer_ir::Symbol, Option<u64>>,
) -> Result<Vec<u8>, ObjectError> {
    let mut file = File::default();
    let section = file.add_section(".text", elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
    file.sections[section].address = text.start;
    file.sections[section].zeros = text.end - text.start;

    let mut code = Vec::new();
    for function in &compiled.functions {
        let Some(start) = addresses[function.symbol] else { continue };
        let name = module.symbol(function.symbol).name();
        let symbol = Symbol::local(name, elf::STT_FUNC, Home::Section(section), start - text.start);
        file.add_symbol(Symbol { binding: elf::STB_GLOBAL, size: function.code_length.into(), ..symbol });
        code.push(LoadedCode { start, length: function.code_length, frame: &function.frame, call_sites: None });
    }
    for (symbol, data) in module.symbols().filter(|(_, data)| !data.name().starts_with(".L")) {
        if let (Some(global), Some(address)) = (data.global(), addresses[symbol]) {
            let symbol = Symbol::local(data.name(), elf::STT_OBJECT, Home::Special(elf::SHN_ABS), address);
            file.add_symbol(Symbol { binding: elf::STB_GLOBAL, size: module.types.size(global.ty), ..symbol });
        }
    }
    let frames = file.add_section(".eh_frame", elf::SHT_PROGBITS, 0);
    file.sections[frames].append(&table_in_memory(platform, 0, code), 8);
    file.write(platform.elf_machine()).map_err(|error| ObjectError::new(&module.name, error))
}
