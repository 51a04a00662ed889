//! The symbols that stand for places in the output, such as `_end` and `__start_NAME`.

use crate::error::Result;
use crate::layout::Layout;
use crate::program::{Home, Program, Section, SectionId, Symbol, stricter};
use hashbrown::HashMap;
use object::elf;
use std::cell::OnceCell;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Header,
    EndOfCode,
    EndOfData,
    End,
    /// A bound of the output section that this one joins.
    Start(SectionId),
    Stop(SectionId),
    /// The start of a table that the linker has yet to make.
    Table(&'static str),
}

/// An executable has these for its libraries and plug-ins, though it may not use them itself.
const OFFERED: [&[u8]; 5] = [b"_end", b"_edata", b"__bss_start", b"__data_start", b"data_start"];

/// Defines those that an object or a library refers to and no object defines.
pub(crate) fn define(program: &mut Program<'_>) -> Result<()> {
    let loaded = OnceCell::new();
    for name in wanted_outside(program) {
        let is_offered = meaning(program, &loaded, name).is_some_and(|(_, visibility)| visibility != elf::STV_HIDDEN);
        if is_offered && program.find_export((name, None)).is_none_or(|(_, it)| it.kind == elf::STT_NOTYPE) {
            program.add_global(Symbol::reference(name))?;
        }
    }
    for id in 0..program.symbols.len() {
        let symbol = &program.symbols[id];
        if !symbol.is_defined()
            && symbol.version.is_none()
            && let Some((mark, visibility)) = meaning(program, &loaded, symbol.name)
        {
            let symbol = &mut program.symbols[id];
            (symbol.home, symbol.import, symbol.kind) = (Home::Mark(mark), None, elf::STT_NOTYPE);
            (symbol.binding, symbol.visibility) = (elf::STB_GLOBAL, stricter(symbol.visibility, visibility));
        }
    }
    Ok(())
}

/// The names that other ELF files may look for in the output.
fn wanted_outside<'a>(program: &Program<'a>) -> Vec<&'a [u8]> {
    let imports = program.libraries.iter().filter(|it| it.is_loaded).flat_map(|it| &it.imports);
    let unversioned = imports.filter(|import| import.key.1.is_none()).map(|import| import.key.0);
    let is_sought = |&name: &&[u8]| program.options.exports_everything || program.find_export((name, None)).is_some();
    unversioned.chain(OFFERED.into_iter().filter(|_| !program.is_shared()).filter(is_sought)).collect()
}

/// The place that a name stands for, and who may see it. `loaded` keeps a section of each name.
fn meaning<'a>(
    program: &Program<'a>,
    loaded: &OnceCell<HashMap<&'a [u8], SectionId>>,
    name: &[u8],
) -> Option<(Mark, elf::SymbolVisibility)> {
    let named = |name: &[u8]| {
        let all = program.sections.iter().enumerate().filter(|(_, section)| section.is_loaded());
        loaded.get_or_init(|| all.map(|(id, it)| (it.name, id)).collect()).get(name).copied()
    };
    let (public, hidden) = (|mark| (mark, elf::STV_DEFAULT), |mark| (mark, elf::STV_HIDDEN));
    // The bounds of an array that is absent need only be equal.
    let array = |name: &[u8], bound: fn(SectionId) -> Mark| hidden(named(name).map_or(Mark::Header, bound));
    Some(match name {
        // To a library, these are ordinary names, for which the program's definitions come first.
        b"etext" | b"_etext" | b"__etext" => public(Mark::EndOfCode),
        b"edata" | b"_edata" | b"__bss_start" => public(Mark::EndOfData),
        b"end" | b"_end" => public(Mark::End),
        b"__executable_start" if !program.is_shared() => public(Mark::Header),
        b"data_start" | b"__data_start" if !program.is_shared() => public(Mark::Table(".data")),
        b"__ehdr_start" => hidden(Mark::Header),
        b"_GLOBAL_OFFSET_TABLE_" => hidden(Mark::Table(program.machine.table_base)),
        b"_DYNAMIC" => hidden(Mark::Table(".dynamic")),
        b"__GNU_EH_FRAME_HDR" => hidden(Mark::Table(".eh_frame_hdr")),
        b"__preinit_array_start" => array(b".preinit_array", Mark::Start),
        b"__preinit_array_end" => array(b".preinit_array", Mark::Stop),
        b"__init_array_start" => array(b".init_array", Mark::Start),
        b"__init_array_end" => array(b".init_array", Mark::Stop),
        b"__fini_array_start" => array(b".fini_array", Mark::Start),
        b"__fini_array_end" => array(b".fini_array", Mark::Stop),
        _ => {
            let after = |prefix: &[u8]| name.strip_prefix(prefix).filter(|it| is_identifier(it)).and_then(named);
            (after(b"__start_").map(Mark::Start).or(after(b"__stop_").map(Mark::Stop))?, elf::STV_PROTECTED)
        }
    })
}

fn is_identifier(name: &[u8]) -> bool {
    name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Makes each mark a symbol in a section.
pub(crate) fn place(program: &mut Program<'_>, layout: &Layout<'_>) {
    let sections = &program.sections;
    let last = |test: fn(&Section<'_>) -> bool| {
        let mut members = layout.outputs.iter().flat_map(|output| &output.members).rev();
        let id = members.find(|&&id| sections[id].is_loaded() && test(&sections[id]));
        id.map(|&id| (id, sections[id].size))
    };
    // A bound that only dropped code uses may outlive its section.
    let members = |of: SectionId| Some(&layout.find(sections[of].name)?.members);
    for symbol in &mut program.symbols {
        let Home::Mark(mark) = symbol.home else { continue };
        let place = match mark {
            Mark::Header => None,
            Mark::EndOfCode => last(|it| it.flags.contains(elf::SHF_EXECINSTR)),
            Mark::EndOfData => last(|it| it.kind != elf::SHT_NOBITS),
            Mark::End => last(|_| true),
            Mark::Start(of) => members(of).map(|members| (members[0], 0)),
            Mark::Stop(of) => members(of).and_then(|members| members.last()).map(|&id| (id, sections[id].size)),
            Mark::Table(name) => layout.find(name.as_bytes()).map(|output| (output.members[0], 0)),
        };
        let first = layout.outputs[0].members[0];
        let (section, offset) = place.unwrap_or((first, layout.base.wrapping_sub(sections[first].address)));
        (symbol.home, symbol.value) = (Home::Section(section), offset);
        // The output's own references are bound by now, and ELF checkers dislike a protected export.
        symbol.visibility = if symbol.is_visible() { elf::STV_DEFAULT } else { symbol.visibility };
    }
}
