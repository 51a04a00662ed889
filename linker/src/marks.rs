//! The symbols that stand for places in the output, such as `_end` and `__start_NAME`.

use crate::layout::Layout;
use crate::program::{Home, Program, Section, SectionId};
use hashbrown::HashMap;
use object::elf;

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

/// Defines those that something refers to and no object defines.
pub(crate) fn define(program: &mut Program<'_>) {
    let mut loaded: Option<HashMap<&[u8], SectionId>> = None;
    for symbol in program.symbols.iter_mut().filter(|it| !it.is_defined() && it.version.is_none()) {
        let mut named = |name: &[u8]| {
            let all = program.sections.iter().enumerate().filter(|(_, section)| section.is_loaded());
            loaded.get_or_insert_with(|| all.map(|(id, it)| (it.name, id)).collect()).get(name).copied()
        };
        // The bounds of an array that is absent need only be equal.
        let mut array = |name: &[u8], bound: fn(SectionId) -> Mark| named(name).map_or(Mark::Header, bound);
        let mut visibility = elf::STV_HIDDEN;
        let mark = match symbol.name {
            b"__ehdr_start" | b"__executable_start" => Mark::Header,
            b"etext" | b"_etext" | b"__etext" => Mark::EndOfCode,
            b"edata" | b"_edata" | b"__bss_start" => Mark::EndOfData,
            b"end" | b"_end" => Mark::End,
            b"data_start" | b"__data_start" if program.options.product != crate::Product::SharedLibrary => {
                Mark::Table(".data")
            }
            b"_GLOBAL_OFFSET_TABLE_" => Mark::Table(program.machine.table_base),
            b"_DYNAMIC" => Mark::Table(".dynamic"),
            b"__GNU_EH_FRAME_HDR" => Mark::Table(".eh_frame_hdr"),
            b"__preinit_array_start" => array(b".preinit_array", Mark::Start),
            b"__preinit_array_end" => array(b".preinit_array", Mark::Stop),
            b"__init_array_start" => array(b".init_array", Mark::Start),
            b"__init_array_end" => array(b".init_array", Mark::Stop),
            b"__fini_array_start" => array(b".fini_array", Mark::Start),
            b"__fini_array_end" => array(b".fini_array", Mark::Stop),
            name => {
                let mut after =
                    |prefix: &[u8]| name.strip_prefix(prefix).filter(|it| is_identifier(it)).and_then(&mut named);
                let Some(bound) = after(b"__start_").map(Mark::Start).or(after(b"__stop_").map(Mark::Stop)) else {
                    continue;
                };
                visibility = if symbol.is_visible() { elf::STV_PROTECTED } else { elf::STV_HIDDEN };
                bound
            }
        };
        (symbol.home, symbol.import, symbol.kind) = (Home::Mark(mark), None, elf::STT_NOTYPE);
        (symbol.binding, symbol.visibility) = (elf::STB_GLOBAL, visibility);
    }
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
