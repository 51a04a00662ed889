//! One function's unwind tables as perf wants them in a jitdump.

use super::entries::Entries;
use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4};
use luffer_codegen::{FrameRecord, InstructionSet};

/// The size of the `.eh_frame_hdr` that ends a [`table_after_code`].
pub const HEADER_SIZE: usize = 20;
const DISTANCE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;

/// An `.eh_frame` and then its `.eh_frame_hdr`, for where perf puts them: at the first multiple of 8 after the code.
pub fn table_after_code(instruction_set: &dyn InstructionSet, length: u32, frame: &[FrameRecord]) -> Vec<u8> {
    let (mut table, code) = (Entries::default(), -(length.next_multiple_of(8) as i32));
    let common = table.start_common_entry(instruction_set, b"zR");
    table.bytes(&[1, DISTANCE]);
    table.end_common_entry(instruction_set, common);
    let entry = table.start_entry(common);
    table.bytes(&(code - table.0.len() as i32).to_le_bytes());
    table.bytes(&length.max(1).to_le_bytes());
    table.bytes(&[0]);
    table.records(frame, length);
    table.end_record(entry);
    table.bytes(&[0; 4]);

    let header = table.0.len() as i32;
    table.bytes(&[1, DISTANCE, DW_EH_PE_udata4.0, DW_EH_PE_datarel.0 | DW_EH_PE_sdata4.0]);
    // Where `.eh_frame` is, and its one entry's code and place.
    [-header - 4, 1, code - header, entry as i32 - header].iter().for_each(|word| table.bytes(&word.to_le_bytes()));
    debug_assert_eq!(table.0.len(), header as usize + HEADER_SIZE);
    table.0
}

/// How many bytes past the end of the code such a table reaches.
pub fn room_after_code(length: u32, table: &[u8]) -> usize {
    (length.next_multiple_of(8) - length) as usize + table.len()
}
