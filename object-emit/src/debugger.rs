//! The small object that tells a debugger about code which is already in memory.

use crate::dwarf::{self, Destination};
use crate::elf::{File, Home, NO_FLAGS, Symbol};
use crate::unwind::{LoadedCode, table_in_memory};
use crate::{ObjectError, ObjectOptions};
use gimli::write::RelocationTarget;
use luffer_codegen::{CompiledModule, InstructionSet, ObjectFormat};
use luffer_ir::{HandleMap, Module};
use object::elf;
use std::ops::Range;

/// Describes a loaded module: its functions' names and frames, its globals' names, and DWARF as in an object.
///
/// `text` holds all the code. `addresses` has each function and global that was placed with this module.
pub fn write_debugger_object(
    module: &Module,
    compiled: &CompiledModule,
    instruction_set: &dyn InstructionSet,
    format: &dyn ObjectFormat,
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
    add_globals(&mut file, module, addresses);
    let frames = file.add_section(".eh_frame", elf::SHT_PROGBITS, NO_FLAGS);
    file.sections[frames].append(&table_in_memory(instruction_set, 0, code), 8);
    let is_placed = |symbol| addresses[symbol].is_some() && !module.is_thread_local(symbol);
    let destination = Destination { options: &ObjectOptions::default(), is_assembly: false, is_placed: &is_placed };
    for (id, written) in dwarf::write(module, compiled, destination)? {
        let mut bytes = written.bytes.into_vec();
        for field in written.relocations {
            let base = match field.target {
                RelocationTarget::Symbol(symbol) => addresses.values()[symbol].unwrap_or(0),
                RelocationTarget::Section(_) => 0,
            };
            let (value, size) = (base.wrapping_add_signed(field.addend), usize::from(field.size));
            bytes[field.offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        let section = file.add_section(id.name(), elf::SHT_PROGBITS, NO_FLAGS);
        file.sections[section].bytes = bytes;
    }
    file.write(format.machine()).map_err(|error| ObjectError::new(&module.name, error))
}

/// gdb takes a symbol for data only if it is in a data section, so each run of neighbouring globals gets one.
fn add_globals<'a>(file: &mut File<'a>, module: &'a Module, addresses: &HandleMap<luffer_ir::Symbol, Option<u64>>) {
    const LARGEST_GAP: u64 = 64;
    let named = module.symbols().filter(|(_, data)| !data.name().starts_with(".L"));
    let mut globals: Vec<_> = named
        .filter_map(|(symbol, data)| Some((addresses[symbol]?, module.types.size(data.global()?.ty), data.name())))
        .collect();
    globals.sort_unstable();
    for run in globals.chunk_by(|first, second| second.0 <= first.0 + first.1 + LARGEST_GAP) {
        let (section, start) = (file.add_section(".bss", elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE), run[0].0);
        file.sections[section].address = start;
        for &(address, size, name) in run {
            file.sections[section].zeros = address + size - start;
            let symbol = Symbol::local(name, elf::STT_OBJECT, Home::Section(section), address - start);
            file.add_symbol(Symbol { binding: elf::STB_GLOBAL, size, ..symbol });
        }
    }
}
