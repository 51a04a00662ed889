//! `.eh_frame` for an object, whose pointers are distances that the linker fills in.

use super::Pointers;
use super::entries::Entries;
use crate::elf::SymbolId;
use gimli::{DW_EH_PE_pcrel, DW_EH_PE_sdata4};
use luffer_codegen::{FrameRecord, InstructionSet};

const DISTANCE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;

/// A symbol, and a number of bytes past it.
type Target = (SymbolId, i64);

#[derive(Default)]
pub(crate) struct UnwindTable {
    entries: Entries,
    /// Each CIE's offset, by its pointer to a personality routine.
    common_entries: hashbrown::HashMap<Option<SymbolId>, usize>,
    /// The offset of each distance of four bytes, and where it leads.
    pub distances: Vec<(usize, Target)>,
}

impl UnwindTable {
    /// `handling` is the pointer to the personality routine, and the table of call sites.
    pub fn add(
        &mut self,
        instruction_set: &dyn InstructionSet,
        start: Target,
        length: u32,
        records: &[FrameRecord],
        handling: Option<(SymbolId, Target)>,
    ) {
        let personality = handling.map(|(pointer, _)| pointer);
        let common = self.common_entries.get(&personality).copied();
        let common = common.unwrap_or_else(|| self.add_common_entry(instruction_set, personality));
        let entry = self.entries.start_entry(common);
        self.distance(start);
        self.entries.bytes(&length.max(1).to_le_bytes());
        self.entries.0.push(if handling.is_some() { 4 } else { 0 });
        handling.into_iter().for_each(|(_, call_sites)| self.distance(call_sites));
        self.entries.records(records, length);
        self.entries.end_record(entry);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.entries.0
    }

    fn add_common_entry(&mut self, instruction_set: &dyn InstructionSet, personality: Option<SymbolId>) -> usize {
        let start =
            self.entries.start_common_entry(instruction_set, if personality.is_some() { b"zLPR" } else { b"zR" });
        // The data starts with its length, and then follows the letters.
        if let Some(pointer) = personality {
            self.entries.bytes(&[7, DISTANCE, Pointers::Relative.encoding().0]);
            self.distance((pointer, 0));
        } else {
            self.entries.bytes(&[1]);
        }
        self.entries.bytes(&[DISTANCE]);
        self.entries.end_common_entry(instruction_set, start);
        self.common_entries.insert(personality, start);
        start
    }

    fn distance(&mut self, target: Target) {
        self.distances.push((self.entries.0.len(), target));
        self.entries.bytes(&[0; 4]);
    }
}
