//! Finds the entry for code that no engine made.

use super::Entry;
use super::reader::Reader;
use crate::os;
use luffer_object_emit::unwind::constants::{DW_EH_PE_datarel, DW_EH_PE_sdata4};

/// # Safety
/// The code at the address stays loaded as long as the result is used.
pub(super) unsafe fn entry_at(address: usize) -> Option<Entry> {
    // SAFETY: the loader gives a header that is loaded with the code, and either search gives an FDE.
    unsafe {
        let listed = os::find_header(address).and_then(|header| search(header, address));
        // Only the system's unwinder knows other JITs' code. It may take a lock, which a child must not inherit.
        let record = listed.or_else(|| crate::lock::without_fork(|| os::find_entry(address)))?;
        Entry::covering(record, address)
    }
}

/// The last FDE that starts at or before an address, from the sorted table of an `.eh_frame_hdr`.
unsafe fn search(header: usize, address: usize) -> Option<usize> {
    // SAFETY: the caller gives a header.
    let mut reader = unsafe { Reader::new(header) };
    let (version, [section, count, rows]) = (reader.get::<u8>(), [(); 3].map(|()| reader.encoding()));
    (version == 1 && rows == DW_EH_PE_datarel | DW_EH_PE_sdata4).then_some(())?;
    let (_, count) = (reader.number(section)?, reader.number(count)?);
    let table = Some(reader.address() as *const [i32; 2]).filter(|table| table.is_aligned())?;
    // SAFETY: that many rows follow, each with the distances from the header to some code and to its FDE.
    let rows = unsafe { std::slice::from_raw_parts(table, count) };
    let at = |distance: i32| header.wrapping_add_signed(distance as isize);
    rows[..rows.partition_point(|row| at(row[0]) <= address)].last().map(|row| at(row[1]))
}
