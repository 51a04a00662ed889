//! The tables that an unwinder reads: `.eh_frame`, and each function's table of call sites (its LSDA).

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    Result, Writer,
};
use gimli::{DW_EH_PE_absptr, DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128};
use gimli::{Encoding, Format, LittleEndian, Register};
use luffer_codegen::{FrameRecord, FrameRule, LandingPad, Platform};
use luffer_ir::ExceptionTable;

/// libgcc's personality routine for C, which enters every landing pad as a cleanup.
pub const CLEANUP_PERSONALITY: &str = "__gcc_personality_v0";

/// How far before a table of call sites its function's stack map starts.
pub const STACK_MAP_SIZE: usize = 24;
/// Tells a stack map from whatever lies before another table.
pub(crate) const STACK_MAP_MARK: i64 = i64::from_le_bytes(*b"\x89LufRoot");

/// The bytes before a table of call sites: none, or the mark, the register and the offset of a stack map, and a word
/// that the JIT uses.
pub fn stack_map_bytes(map: Option<luffer_codegen::StackMap>) -> Vec<u8> {
    let words =
        |map: luffer_codegen::StackMap| [STACK_MAP_MARK, i64::from(map.offset) << 32 | i64::from(map.register), 0];
    map.into_iter().flat_map(words).flat_map(i64::to_le_bytes).collect()
}

/// How a table names code and symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointers {
    /// By distances, and other symbols through a pointer, so that the loader has nothing to write.
    Relative,
    /// By addresses.
    Absolute,
}

impl Pointers {
    /// How a personality routine or a type is named.
    fn encoding(self) -> gimli::DwEhPe {
        if self == Self::Relative { DW_EH_PE_indirect | DW_EH_PE_pcrel | DW_EH_PE_sdata4 } else { DW_EH_PE_absptr }
    }
}

/// The contents of an `.eh_frame` section.
pub(crate) struct UnwindTable {
    table: FrameTable,
    /// The common entry for code without call sites, which the others are made from.
    common: CommonInformationEntry,
    pointers: Pointers,
}

impl UnwindTable {
    pub fn new(platform: &dyn Platform, pointers: Pointers) -> Self {
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
        let mut common =
            CommonInformationEntry::new(encoding, 1, -8, Register(platform.frame_registers().return_address));
        platform.entry_rules().iter().for_each(|&rule| common.add_instruction(instruction(rule)));

        if pointers == Pointers::Relative {
            common.fde_address_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
        }
        Self { table: FrameTable::default(), common, pointers }
    }

    /// `handling` is the personality routine and the table of call sites.
    pub fn add(&mut self, start: Address, length: u32, records: &[FrameRecord], handling: Option<(Address, Address)>) {
        let mut entry = FrameDescriptionEntry::new(start, length.max(1));
        for record in records.iter().take_while(|record| record.offset < length) {
            entry.add_instruction(record.offset, instruction(record.rule));
        }
        let mut common = self.common.clone();
        if let Some((personality, call_sites)) = handling {
            common.personality = Some((self.pointers.encoding(), personality));
            (common.lsda_encoding, entry.lsda) = (Some(common.fde_address_encoding), Some(call_sites));
        }
        let common = self.table.add_cie(common);
        self.table.add_fde(common, entry);
    }

    pub fn write<W: Writer>(&self, writer: W) -> Result<W> {
        let mut section = EhFrame(writer);
        self.table.write_eh_frame(&mut section)?;
        Ok(section.0)
    }
}

fn instruction(rule: FrameRule) -> CallFrameInstruction {
    match rule {
        FrameRule::Address(register, offset) => CallFrameInstruction::Cfa(Register(register), offset),
        FrameRule::AddressOffset(offset) => CallFrameInstruction::CfaOffset(offset),
        FrameRule::Saved(register, offset) => CallFrameInstruction::Offset(Register(register), offset),
        FrameRule::Restored(register) => CallFrameInstruction::Restore(Register(register)),
        FrameRule::Remember => CallFrameInstruction::RememberState,
        FrameRule::Recall => CallFrameInstruction::RestoreState,
    }
}

/// The language-specific data that takes a personality routine from each call to its landing pad.
pub struct CallSiteTable {
    /// The table, with zeros for the types.
    pub bytes: Vec<u8>,
    /// Where each type goes, as the [`Pointers`] say.
    pub types: Vec<(usize, luffer_ir::Symbol)>,
}

impl CallSiteTable {
    /// The table of these pads. Without `exceptions`, it is for [`CLEANUP_PERSONALITY`].
    pub fn new(pads: &[LandingPad], exceptions: Option<&ExceptionTable>, pointers: Pointers) -> Self {
        Self::write(pads, exceptions, pointers).expect("a vector takes any number")
    }

    fn write(pads: &[LandingPad], exceptions: Option<&ExceptionTable>, pointers: Pointers) -> Result<Self> {
        let [mut table, mut body] = [(); 2].map(|()| EndianVec::new(LittleEndian));
        let sites = Self::sites(pads, exceptions.is_some())?;
        body.write_u8(DW_EH_PE_uleb128.0)?;
        body.write_uleb128(sites.len() as u64)?;
        body.write(&sites)?;
        // Pads count from the start of the code.
        table.write_u8(DW_EH_PE_omit.0)?;
        let Some(exceptions) = exceptions else {
            return Ok(Self { bytes: [table.slice(), &[DW_EH_PE_omit.0], body.slice()].concat(), types: Vec::new() });
        };
        let size = if pointers == Pointers::Relative { 4 } else { 8 };
        body.write(&exceptions.actions)?;
        body.write(&vec![0; size * exceptions.types.len()])?;
        table.write_u8(pointers.encoding().0)?;
        table.write_uleb128(body.len() as u64)?;
        // Types count backwards from where the filters start.
        let places = (1..).map(|number| table.len() + body.len() - number * size);
        let types = exceptions.types.iter().zip(places).filter_map(|(&ty, place)| Some((place, ty?))).collect();
        Ok(Self { bytes: [table.slice(), body.slice(), &exceptions.filters].concat(), types })
    }

    /// A site is a call's last byte. C++'s routine ends the program at a call that no site covers.
    fn sites(pads: &[LandingPad], covers_gaps: bool) -> Result<Vec<u8>> {
        let (mut sites, mut end) = (EndianVec::new(LittleEndian), 0);
        let mut write = |fields: [u32; 4]| fields.into_iter().try_for_each(|field| sites.write_uleb128(field.into()));
        for pad in pads {
            if covers_gaps {
                write([end, pad.return_offset - 1 - end, 0, 0])?;
            }
            write([pad.return_offset - 1, 1, pad.pad_offset, pad.action.into()])?;
            end = pad.return_offset;
        }
        if covers_gaps {
            write([end, i32::MAX as u32 - end, 0, 0])?;
        }
        Ok(sites.into_vec())
    }
}

/// Whether a [`CallSiteTable`] has a landing pad for the call that returns to this offset.
pub fn has_landing_pad(table: impl Iterator<Item = u8>, return_offset: u64) -> bool {
    fn number(bytes: &mut impl Iterator<Item = u8>) -> Option<u64> {
        let mut value = 0;
        for (index, byte) in bytes.enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
    let mut bytes = table.skip(1);
    // Only the routine that a table with types names knows what it catches.
    if bytes.next() != Some(DW_EH_PE_omit.0) {
        return false;
    }
    bytes.next();
    let length = number(&mut bytes).unwrap_or(0);
    let mut sites = bytes.take(length as usize);
    std::iter::from_fn(|| number(&mut sites)).step_by(4).any(|start| start + 1 == return_offset)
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
    /// The address of its [`CallSiteTable`], if it has one.
    pub call_sites: Option<u64>,
}

/// A table for libgcc's `__register_frame`, with its terminator. `personality` is the address of the routine for
/// code that has call sites.
pub fn table_in_memory<'a>(
    platform: &dyn Platform,
    personality: u64,
    code: impl IntoIterator<Item = LoadedCode<'a>>,
) -> Vec<u8> {
    let mut table = UnwindTable::new(platform, Pointers::Absolute);
    for each in code {
        table.add(
            Address::Constant(each.start),
            each.length,
            each.frame,
            each.call_sites.map(|sites| (Address::Constant(personality), Address::Constant(sites))),
        );
    }
    let mut bytes = table.write(EndianVec::new(LittleEndian)).expect("registers are saved in whole words").into_vec();
    bytes.extend([0; 4]);
    bytes
}

/// The rules for one slot of a [`SlotTable`], encoded.
pub struct SlotRules(Vec<u8>);

impl SlotRules {
    /// The rules of code that starts at the slot's first byte.
    pub fn new(platform: &dyn Platform, frame: &[FrameRecord]) -> Self {
        let code = LoadedCode { start: 0, length: u32::MAX, frame, call_sites: Some(0) };
        let mut table = table_in_memory(platform, 0, [code]);
        table.truncate(table.len() - 4);
        table.drain(..record_length(&table) + SlotTable::RULES);
        Self(table)
    }

    /// How many bytes of a slot's entry they need.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

/// The length of the CIE or FDE that starts `bytes`.
fn record_length(bytes: &[u8]) -> usize {
    4 + u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as usize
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
        platform: &dyn Platform,
        personality: u64,
        start: u64,
        size: u32,
        count: usize,
        capacity: usize,
    ) -> Self {
        let model = LoadedCode { start, length: size, frame: &[], call_sites: Some(0) };
        let mut bytes = table_in_memory(platform, personality, [model]);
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
        used.copy_from_slice(&rules.0);
        unused.fill(0);
    }
}
