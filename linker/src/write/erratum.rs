//! Avoids erratum 843419 of the Cortex-A53, as gcc has its linker do.
//!
//! When `adrp` is one of the last two instructions of a page and an access follows it, a second access through its
//! register, one or two instructions later, may use the wrong address. That one moves to a veneer after all other code.

use super::{Form, Writer, add_table};
use crate::error::{LinkError, Result};
use crate::program::{CODE, Program, Section, SectionId};
use object::elf;

/// The moved instruction, and a jump back.
const VENEER_SIZE: usize = 8;
const JUMP: [u8; 4] = 0x1400_0000_u32.to_le_bytes();

pub(super) struct Veneers {
    section: SectionId,
    /// The section and offset of each instruction that moves.
    sites: Vec<(SectionId, usize)>,
}

impl Veneers {
    /// Adds room for them if any are needed. The layout must then be made again, which moves no code.
    pub fn new(program: &mut Program<'_>) -> Option<Self> {
        let is_code = |section: &Section<'_>| section.is_loaded() && section.flags.contains(elf::SHF_EXECINSTR);
        let sections = program.sections.iter().enumerate().filter(|_| program.machine.number == elf::EM_AARCH64);
        let mut sites = Vec::new();
        for (id, section) in sections.filter(|(_, section)| is_code(section)) {
            // A relocation tells an `adrp` from data that looks like one.
            let offsets = section.relocations.iter().map(|relocation| relocation.offset);
            for start in offsets.filter(|offset| (section.address + offset) & 0xfff >= 0xff8).map(|it| it as usize) {
                sites.extend(victim(&section.bytes[start..]).map(|index| (id, start + 4 * index)));
            }
        }
        let (form, size) = (Form(elf::SHT_PROGBITS, CODE, 4, 0), (VENEER_SIZE * sites.len()) as u64);
        (size > 0).then(|| Self { section: add_table(program, ".veneers", form, size), sites })
    }

    pub fn write(&self, writer: &Writer<'_, '_>, image: &mut [u8]) -> Result<()> {
        let jump = |from: u64, to: u64| {
            let mut word = JUMP;
            let filled = (writer.program.machine.rule)(elf::R_AARCH64_JUMP26)
                .and_then(|it| writer.fill(it, &mut word, from, to));
            filled.map(|()| word).ok_or_else(|| LinkError::Unsupported("there is more than 128 MiB of code".into()))
        };
        for (&(section, offset), own) in self.sites.iter().zip((0..).step_by(VENEER_SIZE)) {
            let (site, veneer) = (writer.start_of(section) + offset as u64, writer.start_of(self.section) + own as u64);
            let mut moved = jump(site, veneer)?;
            moved.swap_with_slice(&mut writer.bytes_of(section, image)[offset..][..4]);
            let words = [moved, jump(veneer + 4, site + 4)?];
            writer.bytes_of(self.section, image)[own..][..VENEER_SIZE].copy_from_slice(words.as_flattened());
        }
        Ok(())
    }
}

/// The number of the instruction that may go wrong, if `code` starts with the sequence.
fn victim(code: &[u8]) -> Option<usize> {
    let word = |index: usize| code.get(4 * index..)?.first_chunk().copied().map(u32::from_le_bytes);
    let page = word(0).filter(|first| first & 0x9f00_0000 == 0x9000_0000)? & 31;
    word(1).filter(|second| second & 0x0a00_0000 == 0x0800_0000)?;
    // An access with an unsigned offset from that register.
    let uses_page = |word: u32| word & 0x3b00_0000 == 0x3900_0000 && word >> 5 & 31 == page;
    let is_branch = |word: u32| word & 0x1c00_0000 == 0x1400_0000 && word >> 24 != 0xd5;
    if uses_page(word(2)?) { Some(2) } else { (!is_branch(word(2)?) && uses_page(word(3)?)).then_some(3) }
}
