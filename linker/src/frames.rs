//! `.eh_frame` without the entries of dropped code, and the sorted index of it that unwinders search.

use crate::error::{LinkError, Result};
use crate::program::{Home, Program, READ_ONLY, Relocation, Section, SectionId, Symbol};
use object::elf;
use std::ops::Range;

/// How far into a function's entry its address is.
const ADDRESS_OFFSET: usize = 8;

/// A common entry (CIE), or a function's (FDE).
pub(crate) struct Record {
    bytes: Range<usize>,
    /// Indices into the section's relocations. A function's address is the first.
    pub relocations: Range<usize>,
    /// For a function's entry, the index of its common one.
    pub common: Option<usize>,
}

/// A function's entry in the output.
pub(crate) struct Frame {
    pub section: SectionId,
    /// The relocation of the function's address.
    pub address: Relocation,
}

impl Frame {
    pub fn offset(&self) -> u64 {
        self.address.offset - ADDRESS_OFFSET as u64
    }
}

pub(crate) fn is_table(section: &Section<'_>) -> bool {
    section.name == b".eh_frame" && section.is_loaded()
}

/// Splits a table into its records, and sorts its relocations. An entry for no function is left out.
pub(crate) fn records(program: &mut Program<'_>, id: SectionId) -> Result<Vec<Record>> {
    let section = &mut program.sections[id];
    section.relocations.sort_by_key(|relocation| relocation.offset);
    split(section).ok_or_else(|| LinkError::input(&program.files[section.file], "its unwind table is damaged"))
}

fn split(section: &Section<'_>) -> Option<Vec<Record>> {
    let word = |at: usize| Some(u32::from_le_bytes(*section.bytes.get(at..)?.first_chunk()?) as usize);
    let before = |at: usize| section.relocations.partition_point(|relocation| relocation.offset < at as u64);
    let (mut records, mut start) = (Vec::<Record>::new(), 0);
    while start < section.bytes.len() && word(start)? != 0 {
        let end = Some(start + 4 + word(start)?).filter(|&end| end <= section.bytes.len() && end >= start + 8)?;
        let common = match word(start + 4)? {
            0 => None,
            back => {
                let found = records.binary_search_by_key(&(start + 4).checked_sub(back)?, |it| it.bytes.start);
                Some(found.ok().filter(|&index| records[index].common.is_none())?)
            }
        };
        let relocations = before(start)..before(end);
        let first = section.relocations[relocations.clone()].first();
        if common.is_none() || first.is_some_and(|it| it.offset == (start + ADDRESS_OFFSET) as u64) {
            records.push(Record { bytes: start..end, relocations, common });
        }
        start = end;
    }
    Some(records)
}

/// Rewrites each table with only the entries that are needed, ends the last, and lists the functions.
pub(crate) fn gather(program: &mut Program<'_>) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    for id in 0..program.sections.len() {
        if is_table(&program.sections[id]) {
            let records = records(program, id)?;
            let (bytes, relocations) = compact(program, id, &records, &mut frames);
            // Padding between tables would read as their end.
            let old = std::mem::take(&mut program.sections[id]);
            program.sections[id] = Section { relocations, alignment: 4, ..old.holding(bytes) };
        }
    }
    program.add_section(Section::new(".eh_frame", elf::SHT_PROGBITS, READ_ONLY, 4, 4));
    Ok(frames)
}

fn compact(
    program: &Program<'_>,
    id: SectionId,
    records: &[Record],
    frames: &mut Vec<Frame>,
) -> (Vec<u8>, Vec<Relocation>) {
    let section = &program.sections[id];
    let (mut bytes, mut relocations) = (Vec::with_capacity(section.bytes.len()), Vec::new());
    let mut copy = |record: &Record, common: Option<usize>| {
        let start = bytes.len();
        bytes.extend_from_slice(&section.bytes[record.bytes.clone()]);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        let (length, back) = (bytes.len() - start - 4, common.map_or(0, |common| start + 4 - common));
        bytes[start..][..8].copy_from_slice([length, back].map(|it| (it as u32).to_le_bytes()).as_flattened());
        let shift =
            |it: &Relocation| Relocation { offset: it.offset - record.bytes.start as u64 + start as u64, ..*it };
        relocations.extend(section.relocations[record.relocations.clone()].iter().map(shift));
        start
    };
    // A common entry is copied when it is first used, since it may name a personality routine that is dropped too.
    let mut starts = vec![None; records.len()];
    for record in records {
        let Some(common) = record.common else { continue };
        let address = section.relocations[record.relocations.start];
        if !program.is_dropped(address.symbol) {
            let common = *starts[common].get_or_insert_with(|| copy(&records[common], None));
            let offset = (copy(record, Some(common)) + ADDRESS_OFFSET) as u64;
            frames.push(Frame { section: id, address: Relocation { offset, ..address } });
        }
    }
    (bytes, relocations)
}

/// Adds a table for a section of the linker's own code, as one function.
pub(crate) fn describe(program: &mut Program<'_>, code: SectionId, instructions: &[u8]) -> Frame {
    let record = |parts: &[&[u8]]| {
        let mut body = parts.concat();
        body.resize(body.len().next_multiple_of(4), 0);
        [&(body.len() as u32).to_le_bytes(), &*body].concat()
    };
    let first = record(&[&[0; 4], b"\x01zR\0", program.machine.common_frame]);
    let [back, size] = [first.len() as u32 + 4, program.sections[code].size as u32].map(u32::to_le_bytes);
    let second = record(&[&back, &[0; 4], &size, &[0], instructions]);
    let symbol = program.add_local(Symbol { home: Home::Section(code), kind: elf::STT_SECTION, ..Symbol::default() });
    let offset = (first.len() + ADDRESS_OFFSET) as u64;
    let address = Relocation { offset, kind: program.machine.distance, symbol, addend: 0 };
    let table = Section::new(".eh_frame", elf::SHT_PROGBITS, READ_ONLY, 4, 0).holding([first, second].concat());
    // It may be added after the zero that ends them all.
    Frame { section: program.add_section(Section { relocations: vec![address], priority: 0, ..table }), address }
}

pub(crate) fn index_size(frames: &[Frame]) -> u64 {
    12 + 8 * frames.len() as u64
}

/// `.eh_frame_hdr`, for the address `own`. `entries` pairs each function's address with that of its entry.
pub(crate) fn index(own: u64, table: u64, mut entries: Vec<(u64, u64)>) -> Result<Vec<u8>> {
    // The version, and the forms of the table's address, the count and the entries: 32 bits from here, 32 bits, and
    // 32 bits from the index's start.
    let mut bytes = vec![1, 0x1b, 0x03, 0x3b];
    let distance = |to: u64, from: u64| {
        let too_far = |_| LinkError::Unsupported("code is more than 2 GiB from its unwind table".into());
        i32::try_from(to.wrapping_sub(from) as i64).map(i32::to_le_bytes).map_err(too_far)
    };
    bytes.extend(distance(table, own + 4)?);
    bytes.extend((entries.len() as u32).to_le_bytes());
    entries.sort_unstable();
    for (function, entry) in entries {
        bytes.extend([distance(function, own)?, distance(entry, own)?].as_flattened());
    }
    Ok(bytes)
}
