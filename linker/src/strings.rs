//! Keeps one copy of each string that several objects have in sections that allow it.

use crate::program::{Home, Program, Section, SectionId};
use hashbrown::HashMap;
use object::elf;
use std::collections::BTreeMap;

/// Where each string of a section began, and where it begins now.
type Moves = Vec<(u64, u64)>;

fn moved(moves: &Moves, offset: u64) -> u64 {
    let (old, new) = moves[moves.partition_point(|&(old, _)| old as i64 <= offset as i64).max(1) - 1];
    offset.wrapping_sub(old).wrapping_add(new)
}

fn is_mergeable(section: &Section<'_>) -> bool {
    let is_plain = section.alignment == 1 && section.entry_size == 1 && section.relocations.is_empty();
    let is_marked =
        section.flags.contains(elf::SHF_MERGE | elf::SHF_STRINGS) && !section.flags.contains(elf::SHF_WRITE);
    is_marked && is_plain && !section.is_dropped && section.bytes.ends_with(&[0])
}

pub(crate) fn merge(program: &mut Program<'_>) {
    let mut families = BTreeMap::<_, Vec<SectionId>>::new();
    for (id, section) in program.sections.iter().enumerate().filter(|(_, section)| is_mergeable(section)) {
        families.entry((section.name, section.flags)).or_default().push(id);
    }
    let mut all_moves: Vec<Option<(SectionId, Moves)>> = vec![None; program.sections.len()];
    for members in families.into_values().filter(|members| members.len() > 1) {
        let (mut joined, mut known) = (Vec::new(), HashMap::new());
        for &member in &members {
            let (mut moves, mut old) = (Moves::new(), 0);
            for string in program.sections[member].bytes.split_inclusive(|&byte| byte == 0) {
                let new = *known.entry(string).or_insert_with(|| {
                    joined.extend_from_slice(string);
                    (joined.len() - string.len()) as u64
                });
                moves.push((old, new));
                old += string.len() as u64;
            }
            all_moves[member] = Some((members[0], moves));
        }
        drop(known);
        members[1..].iter().for_each(|&member| program.sections[member].is_dropped = true);
        let first = &mut program.sections[members[0]];
        *first = std::mem::take(first).holding(joined);
    }
    let moves_of = |home| if let Home::Section(section) = home { all_moves[section].as_ref() } else { None };
    // With a section's symbol, it is the addend that chooses the string.
    for relocation in program.sections.iter_mut().flat_map(|section| &mut section.relocations) {
        let symbol = &program.symbols[relocation.symbol];
        if let Some((_, moves)) = moves_of(symbol.home).filter(|_| symbol.kind == elf::STT_SECTION) {
            relocation.addend = moved(moves, relocation.addend as u64) as i64;
        }
    }
    for symbol in &mut program.symbols {
        if let Some((section, moves)) = moves_of(symbol.home) {
            symbol.value = if symbol.kind == elf::STT_SECTION { 0 } else { moved(moves, symbol.value) };
            symbol.home = Home::Section(*section);
        }
    }
}
