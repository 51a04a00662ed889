//! Reads an entry of `.eh_frame` (an FDE, with its CIE), and the table of call sites that it names.

use super::reader::Reader;
use luffer_object_emit::unwind::constants::{DW_EH_PE_absptr, DW_EH_PE_omit, DwEhPe};
use std::ops::Range;

/// The description of a stretch of code.
pub(crate) struct Entry {
    pub start: usize,
    /// The address of its table of call sites, or zero.
    pub call_sites: usize,
    /// It is where a signal handler returns to, so its caller was interrupted.
    pub is_signal_frame: bool,
    /// Where its CIE's instructions are, and its own.
    pub(super) instructions: [Range<usize>; 2],
    pub(super) code_alignment: usize,
    pub(super) data_alignment: isize,
    pub(super) return_address: usize,
}

/// Reads a record's length, and gives its end. No linker for a 64-bit target writes the long form.
fn record_end(reader: &mut Reader) -> Option<usize> {
    let length = reader.get::<u32>();
    (length != 0 && length != u32::MAX).then(|| reader.address() + length as usize)
}

impl Entry {
    /// The entry of a signal's frame with these rules, which count in words and have no addresses.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "aarch64")), allow(dead_code, reason = "tables have it"))]
    pub fn of_signal_frame(rules: &'static [u8]) -> Self {
        let start = rules.as_ptr() as usize;
        Self {
            start: 0,
            call_sites: 0,
            is_signal_frame: true,
            instructions: [start..start + rules.len(), 0..0],
            code_alignment: 1,
            data_alignment: 8,
            return_address: crate::platform::frame_registers().program_counter.into(),
        }
    }

    /// The entry at `record`, if it covers an address and is of a known form.
    ///
    /// # Safety
    /// There is an FDE there, which outlives the result.
    pub(super) unsafe fn covering(record: usize, address: usize) -> Option<Self> {
        // SAFETY: as the caller promises.
        let mut own = unsafe { Reader::new(record) };
        let own_end = record_end(&mut own)?;
        // SAFETY: an FDE says how far back its CIE is.
        let mut common = unsafe { Reader::new(own.address() - own.get::<u32>() as usize) };
        let common_end = record_end(&mut common)?;
        common.skip(4);
        let (version, mut letters) = (common.get::<u8>(), common);
        while common.get::<u8>() != 0 {}
        // Version 4 has the sizes of an address and a segment here.
        common.skip(if version >= 4 { 2 } else { 0 });
        let (code_alignment, data_alignment) = (common.unsigned(), common.signed());
        let return_address = if version == 1 { common.get::<u8>().into() } else { common.unsigned() };

        let (mut addresses, mut tables, mut is_signal_frame) = (DW_EH_PE_absptr, DW_EH_PE_omit, false);
        let (mut data, mut has_data) = (common, false);
        loop {
            match letters.get::<u8>() {
                0 => break,
                b'z' => {
                    let length = common.unsigned();
                    (data, has_data) = (common, true);
                    common.skip(length);
                }
                b'R' => addresses = data.encoding(),
                b'L' => tables = data.encoding(),
                b'P' => _ = Some(data.encoding()).and_then(|encoding| data.number(encoding))?,
                b'S' => is_signal_frame = true,
                // AArch64's: the key that signs return addresses, and a tagged stack.
                b'B' | b'G' => {}
                _ => return None,
            }
        }

        let (start, length) = (own.pointer(addresses)?, own.number(addresses)?);
        let data_length = if has_data { own.unsigned() } else { 0 };
        let instructions = [common.address()..common_end, own.address() + data_length..own_end];
        let call_sites = own.pointer(tables)?;
        let entry =
            Self { start, call_sites, is_signal_frame, instructions, code_alignment, data_alignment, return_address };
        (address.wrapping_sub(start) < length).then_some(entry)
    }
}

/// Where the call at an address unwinds to, in code that starts at `start`.
///
/// # Safety
/// That code's table of call sites is at `table`.
pub(crate) unsafe fn landing_pad(table: usize, start: usize, call: usize) -> Option<usize> {
    // SAFETY: as the caller promises.
    let mut reader = unsafe { Reader::new(table) };
    let base = Some(reader.encoding()).and_then(|encoding| reader.pointer(encoding))?;
    if !reader.encoding().is_absent() {
        // The distance to the types.
        reader.unsigned();
    }
    let (encoding, length): (DwEhPe, _) = (reader.encoding(), reader.unsigned());
    let end = reader.address() + length;
    while reader.address() < end {
        let (site, size, pad) = (reader.number(encoding)?, reader.number(encoding)?, reader.number(encoding)?);
        // The action.
        reader.unsigned();
        if (call - start).wrapping_sub(site) < size {
            return (pad != 0).then_some(pad + if base == 0 { start } else { base });
        }
    }
    None
}
