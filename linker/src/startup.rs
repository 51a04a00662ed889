//! What other linkers take from start files and from the static part of the C library.

use crate::error::Result;
use crate::machine::Routine;
use crate::program::{CODE, Home, Program, Relocation, Section, Symbol, SymbolId, WRITABLE};
use object::elf;

/// Its address stands for the output, among all that are loaded.
const HANDLE: &str = "__dso_handle";

/// Room for a pointer.
const NULL: &[u8] = &[0; 8];

/// Functions that pass their arguments to the C library: the name, the callee, and where the handle goes among them.
const FORWARDERS: [(&str, &str, Forwarding); 5] = [
    ("atexit", "__cxa_atexit", Forwarding { zero: Some(1), handle: 2 }),
    ("at_quick_exit", "__cxa_at_quick_exit", Forwarding { zero: None, handle: 1 }),
    ("pthread_atfork", "__register_atfork", Forwarding { zero: None, handle: 3 }),
    ("__pthread_atfork", "__register_atfork", Forwarding { zero: None, handle: 3 }),
    ("__stack_chk_fail_local", "__stack_chk_fail", Forwarding { zero: None, handle: 0 }),
];

/// The numbers of the arguments that are added.
#[derive(Clone, Copy)]
pub(crate) struct Forwarding {
    pub zero: Option<u8>,
    pub handle: u8,
}

/// Adds what comes before the inputs: the entry, the handle, and the destructor that runs the handle's `atexit`s.
pub(crate) fn add_first(program: &mut Program<'_>) -> Result<()> {
    let machine = program.machine;
    if !program.is_shared() {
        let entry = add_routine(program, "_start", (machine.start)(), ["main", "__libc_start_main"])?;
        program.add_global(entry)?;
    }
    let data = program.add_section(Section::new(".data", elf::SHT_PROGBITS, WRITABLE, 8, 0).holding(NULL));
    let handle = Symbol { home: Home::Section(data), size: 8, kind: elf::STT_OBJECT, ..hidden(HANDLE) };
    let handle = program.add_global(handle)?;
    program.sections[data].relocations.push(pointer_to(machine.loader.pointer, handle));

    let routine = (machine.forward)(Forwarding { zero: None, handle: 0 });
    let finalize = add_routine(program, "__luffer_finalize", routine, [HANDLE, "__cxa_finalize"])?;
    let finalize = program.add_local(Symbol { binding: elf::STB_LOCAL, ..finalize });
    let relocations = vec![pointer_to(machine.loader.pointer, finalize)];
    program.add_section(Section {
        relocations,
        ..Section::new(".fini_array", elf::SHT_FINI_ARRAY, WRITABLE, 8, 0).holding(NULL)
    });
    program.add_section(Section::new(".bss", elf::SHT_NOBITS, WRITABLE, 1, 0));

    let comment = Section::new(".comment", elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS, 1, 0);
    let text = concat!("Luffer linker ", env!("CARGO_PKG_VERSION"), "\0");
    program.add_section(Section { entry_size: 1, ..comment.holding(text.as_bytes()) });
    Ok(())
}

/// Adds the forwarders that something uses and nothing defines.
pub(crate) fn add_missing(program: &mut Program<'_>) -> Result<()> {
    for (name, callee, forwarding) in FORWARDERS {
        if program.lookup(name).is_some_and(|id| program.symbols[id].is_missing()) {
            let symbol = add_routine(program, name, (program.machine.forward)(forwarding), [HANDLE, callee])?;
            program.add_global(Symbol { visibility: elf::STV_HIDDEN, ..symbol })?;
        }
    }
    Ok(())
}

fn hidden(name: &str) -> Symbol<'_> {
    Symbol { visibility: elf::STV_HIDDEN, ..Symbol::reference(name.as_bytes()) }
}

fn pointer_to(kind: elf::RelocationType, symbol: SymbolId) -> Relocation {
    Relocation { offset: 0, kind, symbol, addend: 0 }
}

/// Adds the code and the unwind entry of a routine, whose relocations count in `uses`. Gives its symbol.
fn add_routine<'a>(
    program: &mut Program<'a>,
    name: &'a str,
    routine: Routine,
    uses: [&'a str; 2],
) -> Result<Symbol<'a>> {
    let Routine { code, mut relocations, frame } = routine;
    for relocation in &mut relocations {
        relocation.symbol = program.add_global(Symbol::reference(uses[relocation.symbol].as_bytes()))?;
    }
    let size = code.len() as u64;
    let code = Section { relocations, ..Section::new(".text", elf::SHT_PROGBITS, CODE, 16, 0).holding(code) };
    let code = program.add_section(code);
    program.mark_code(code);
    crate::frames::describe(program, code, frame);
    let home = Home::Section(code);
    Ok(Symbol { home, size, kind: elf::STT_FUNC, ..Symbol::reference(name.as_bytes()) })
}
