//! Drops the loaded sections that nothing reaches.

use crate::error::Result;
use crate::frames;
use crate::marks::Mark;
use crate::program::{Home, OWN_FILE, Program, Section, SectionId, SymbolId};
use hashbrown::HashMap;
use object::elf;

/// Whether the loader or a tool finds a section without a symbol.
fn is_root(section: &Section<'_>) -> bool {
    section.file == OWN_FILE
        || section.kind == elf::SHT_NOTE
        || section.flags.intersects(elf::SHF_GNU_RETAIN | elf::SHF_LINK_ORDER)
        || matches!(section.name, b".init_array" | b".fini_array" | b".preinit_array")
}

pub(crate) fn drop_sections(program: &mut Program<'_>) -> Result<()> {
    let handlers = handlers(program)?;
    let mut by_name = HashMap::<&[u8], Vec<SectionId>>::new();
    let mut is_reached = vec![false; program.sections.len()];
    let mut sections = Vec::new();
    for (id, section) in program.sections.iter().enumerate() {
        // Tables about code do not keep it.
        is_reached[id] = !section.is_loaded() || frames::is_table(section);
        by_name.entry(section.name).or_default().push(id);
        sections.extend(is_root(section).then_some(id));
    }
    let mut symbols: Vec<SymbolId> = (0..program.symbols.len()).filter(|&id| program.symbols[id].is_exported).collect();
    symbols.extend(program.options.wanted.iter().filter_map(|name| program.lookup(name)));
    while !symbols.is_empty() || !sections.is_empty() {
        for symbol in symbols.drain(..) {
            match program.symbols[symbol].home {
                Home::Section(section) => sections.push(section),
                Home::Mark(Mark::Start(of) | Mark::Stop(of)) => {
                    sections.extend(by_name.remove(program.sections[of].name).into_iter().flatten());
                }
                _ => {}
            }
        }
        for id in sections.drain(..).filter(|&id| !std::mem::replace(&mut is_reached[id], true)) {
            symbols.extend(program.sections[id].relocations.iter().map(|relocation| relocation.symbol));
            symbols.extend(handlers.get(&id).into_iter().flatten());
        }
    }
    program.sections.iter_mut().zip(is_reached).for_each(|(section, is_reached)| section.is_dropped |= !is_reached);
    Ok(())
}

/// For each section of code, the personality routines and call-site tables that its unwind entries name.
fn handlers(program: &mut Program<'_>) -> Result<HashMap<SectionId, Vec<SymbolId>>> {
    let mut handlers = HashMap::<_, Vec<_>>::new();
    for id in 0..program.sections.len() {
        let records = if frames::is_table(&program.sections[id]) { frames::records(program, id)? } else { continue };
        let named = |record: &frames::Record| &program.sections[id].relocations[record.relocations.clone()];
        for record in &records {
            if let (Some(common), [address, rest @ ..]) = (record.common, named(record))
                && let Home::Section(code) = program.symbols[address.symbol].home
            {
                let others = rest.iter().chain(named(&records[common]));
                handlers.entry(code).or_default().extend(others.map(|relocation| relocation.symbol));
            }
        }
    }
    Ok(handlers)
}
