//! `.eh_frame` for code that is in this process, whose pointers are all absolute.

use super::entries::Entries;
use gimli::DW_EH_PE_absptr;
use luffer_codegen::{FrameRecord, InstructionSet};

impl Entries {
    /// Adds a CIE, and gives its offset. With a personality routine, its entries have call sites.
    fn common_entry(&mut self, instruction_set: &dyn InstructionSet, personality: Option<u64>) -> usize {
        let start = self.start_common_entry(instruction_set, if personality.is_some() { b"zLP" } else { b"" });
        if let Some(personality) = personality {
            self.bytes(&[10, DW_EH_PE_absptr.0, DW_EH_PE_absptr.0]);
            self.bytes(&personality.to_le_bytes());
        }
        self.end_common_entry(instruction_set, start);
        start
    }

    /// Adds an FDE.
    fn entry(&mut self, common: usize, code: LoadedCode<'_>) {
        let start = self.start_entry(common);
        self.bytes(&code.start.to_le_bytes());
        self.bytes(&u64::from(code.length.max(1)).to_le_bytes());
        if let Some(call_sites) = code.call_sites {
            self.bytes(&[8]);
            self.bytes(&call_sites.to_le_bytes());
        }
        self.records(code.frame, code.length);
        self.end_record(start);
    }
}

/// A stretch of code in this process.
#[derive(Clone, Copy, Debug)]
pub struct LoadedCode<'a> {
    /// Its first byte's address.
    pub start: u64,
    /// Its length in bytes.
    pub length: u32,
    /// How its frame changes.
    pub frame: &'a [FrameRecord],
    /// The address of its [`CallSiteTable`](super::CallSiteTable), if it has one.
    pub call_sites: Option<u64>,
}

/// A table for libgcc's `__register_frame`, with its terminator. `personality` is the address of the routine for
/// code that has call sites.
pub fn table_in_memory<'a>(
    instruction_set: &dyn InstructionSet,
    personality: u64,
    code: impl IntoIterator<Item = LoadedCode<'a>>,
) -> Vec<u8> {
    let (mut table, mut common_entries) = (Entries::default(), [None; 2]);
    for each in code {
        let personality = each.call_sites.map(|_| personality);
        let common = common_entries[usize::from(personality.is_some())]
            .get_or_insert_with(|| table.common_entry(instruction_set, personality));
        table.entry(*common, each);
    }
    table.0.extend([0; 4]);
    table.0
}

/// The rules for one slot of a [`SlotTable`], encoded.
pub struct SlotRules {
    table: Entries,
}

impl SlotRules {
    /// These rules, whose offsets count from the slot's start.
    pub fn new(frame: &[FrameRecord]) -> Self {
        let mut table = Entries::default();
        table.records(frame, u32::MAX);
        Self { table }
    }

    /// How many bytes of a slot's entry they need.
    pub fn size(&self) -> usize {
        self.table.0.len()
    }
}

/// The length of the CIE or FDE that starts `bytes`.
fn record_length(bytes: &[u8]) -> usize {
    4 + u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as usize
}

/// The offset of each FDE in a table that ends with its terminator.
pub fn entry_offsets(table: &[u8]) -> impl Iterator<Item = u32> {
    let records = std::iter::successors(Some(0), |&offset| Some(offset + record_length(&table[offset..])));
    let records = records.take_while(|&offset| offset + 4 < table.len());
    records.filter(|&offset| table[offset + 4..offset + 8] != [0; 4]).map(|offset| offset as u32)
}

/// The address of the code that an FDE of such a table describes, from its first bytes.
pub fn entry_start(head: &[u8; 16]) -> u64 {
    (u128::from_le_bytes(*head) >> 64) as u64
}

/// The stack map, if these bytes before a table of call sites are one.
pub fn read_stack_map(bytes: &[u8; super::STACK_MAP_SIZE]) -> Option<luffer_codegen::StackMap> {
    let [mark, place] = [0, 1].map(|index| i64::from_le_bytes(bytes.as_chunks().0[index]));
    let map = luffer_codegen::StackMap { register: place as u16, offset: (place >> 32) as i32 };
    (mark == super::STACK_MAP_MARK).then_some(map)
}

/// A table for `__register_frame` with one entry for each of a run of equal slots of code.
///
/// An unwinder indexes only where entries are and what they cover, and neither ever changes. So a slot can take new
/// code, and its entry new rules, while the table stays registered and other threads unwind through other slots.
pub struct SlotTable {
    bytes: Vec<u8>,
    first_entry: usize,
    entry_size: usize,
}

impl SlotTable {
    /// Where an entry has the address of its call sites: after its length, its CIE, its range and one length byte.
    const CALL_SITES: usize = 25;
    const RULES: usize = Self::CALL_SITES + 8;

    /// A table for `count` slots of `size` bytes from `start`, each with room for `capacity` bytes of rules.
    pub fn new(
        instruction_set: &dyn InstructionSet,
        personality: u64,
        start: u64,
        size: u32,
        count: usize,
        capacity: usize,
    ) -> Self {
        let model = LoadedCode { start, length: size, frame: &[], call_sites: Some(0) };
        let mut bytes = table_in_memory(instruction_set, personality, [model]);
        let (first_entry, entry_size) = (record_length(&bytes), (Self::RULES + capacity).next_multiple_of(8));
        bytes.truncate(first_entry);
        bytes.reserve_exact(count * entry_size + 4);
        for index in 0..count as u64 {
            let end = bytes.len() + entry_size;
            bytes.extend((entry_size as u32 - 4).to_le_bytes());
            bytes.extend((bytes.len() as u32).to_le_bytes());
            bytes.extend((start + index * u64::from(size)).to_le_bytes());
            bytes.extend(u64::from(size).to_le_bytes());
            bytes.push(8);
            // A zero is no call sites, and a rule that does nothing.
            bytes.resize(end, 0);
        }
        bytes.extend([0; 4]);
        Self { bytes, first_entry, entry_size }
    }

    /// The table. It stays at one address.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Describes the code that a slot now holds. The rules must fit the table's capacity.
    pub fn describe(&mut self, slot: usize, rules: &SlotRules, call_sites: Option<u64>) {
        let entry = &mut self.bytes[self.first_entry + slot * self.entry_size..][..self.entry_size];
        entry[Self::CALL_SITES..Self::RULES].copy_from_slice(&call_sites.unwrap_or(0).to_le_bytes());
        let (used, unused) = entry[Self::RULES..].split_at_mut(rules.size());
        used.copy_from_slice(&rules.table.0);
        unused.fill(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unwind::entries::DATA_ALIGNMENT;
    use gimli::Register;
    use gimli::write::{
        self, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    };
    use luffer_codegen::FrameRule::{self, *};

    fn instruction(rule: FrameRule) -> CallFrameInstruction {
        match rule {
            FrameRule::Address(register, offset) => CallFrameInstruction::Cfa(Register(register), offset),
            FrameRule::AddressOffset(offset) => CallFrameInstruction::CfaOffset(offset),
            FrameRule::Saved(register, offset) => CallFrameInstruction::Offset(Register(register), offset),
            FrameRule::Restored(register) => CallFrameInstruction::Restore(Register(register)),
            FrameRule::Remember => CallFrameInstruction::RememberState,
            FrameRule::Recall => CallFrameInstruction::RestoreState,
            FrameRule::FlipSigning => CallFrameInstruction::NegateRaState,
            FrameRule::Escape(_) => unreachable!("only objects have it"),
        }
    }

    #[test]
    fn rules_are_encoded_as_gimli_encodes_them() {
        let rules = [
            Address(6, 16),
            Address(200, -24),
            AddressOffset(1000),
            AddressOffset(-8),
            Saved(3, -1024),
            Saved(3, 16),
            Saved(64, -8),
            Restored(63),
            Restored(64),
            Remember,
            Recall,
        ];
        let offsets = [0, 0, 0x3f, 0x7f, 0x17e, 0x27e, 0x1_027d, 0x2_027d, 0x2_027e, 0x2_027e, 0x2_027f];
        let frame: Vec<_> = offsets.into_iter().zip(rules).map(|(offset, rule)| FrameRecord { offset, rule }).collect();
        let code = LoadedCode { start: 0x1234, length: 0x3_0000, frame: &frame, call_sites: None };

        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
        let (mut table, mut expected) = (FrameTable::default(), EhFrame(EndianVec::new(gimli::LittleEndian)));
        let common = table.add_cie(CommonInformationEntry::new(encoding, 1, DATA_ALIGNMENT, gimli::Register(16)));
        let mut entry = FrameDescriptionEntry::new(write::Address::Constant(code.start), code.length);
        frame.iter().for_each(|record| entry.add_instruction(record.offset, instruction(record.rule)));
        table.add_fde(common, entry);
        table.write_eh_frame(&mut expected).unwrap();

        let mut found = Entries(expected.slice()[..record_length(expected.slice())].to_vec());
        found.entry(0, code);
        assert_eq!(found.0, expected.slice());
    }
}
