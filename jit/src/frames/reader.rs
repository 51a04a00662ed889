//! The numbers and pointers of `.eh_frame`, read straight from memory.

use luffer_object_emit::unwind::constants::*;

/// A place in a table.
#[derive(Clone, Copy)]
pub(super) struct Reader(usize);

impl Reader {
    /// # Safety
    /// The address is in a well-formed table that outlives the reader, and is read only as its format says.
    pub unsafe fn new(address: usize) -> Self {
        Self(address)
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn skip(&mut self, bytes: usize) {
        self.0 += bytes;
    }

    /// An integer of fixed size.
    pub fn get<T: Copy + Into<i128>>(&mut self) -> T {
        self.0 += size_of::<T>();
        // SAFETY: as the reader's maker promised.
        unsafe { ((self.0 - size_of::<T>()) as *const T).read_unaligned() }
    }

    /// A LEB128 number, and how many bits it has.
    fn variable(&mut self) -> (usize, u32) {
        let (mut value, mut bits) = (0, 0);
        loop {
            let byte = self.get::<u8>();
            value |= usize::from(byte & 0x7f).unbounded_shl(bits);
            bits += 7;
            if byte < 0x80 {
                return (value, bits);
            }
        }
    }

    pub fn unsigned(&mut self) -> usize {
        self.variable().0
    }

    pub fn signed(&mut self) -> isize {
        let (value, bits) = self.variable();
        let unused = usize::BITS.saturating_sub(bits);
        (value << unused) as isize >> unused
    }

    /// A number in the format that an encoding names.
    pub fn number(&mut self, encoding: DwEhPe) -> Option<usize> {
        Some(match encoding.format() {
            DW_EH_PE_absptr | DW_EH_PE_udata8 | DW_EH_PE_sdata8 => self.get::<u64>() as usize,
            DW_EH_PE_uleb128 => self.unsigned(),
            DW_EH_PE_sleb128 => self.signed() as usize,
            DW_EH_PE_udata2 => self.get::<u16>().into(),
            DW_EH_PE_sdata2 => self.get::<i16>() as usize,
            DW_EH_PE_udata4 => self.get::<u32>() as usize,
            DW_EH_PE_sdata4 => self.get::<i32>() as usize,
            _ => return None,
        })
    }

    /// An address, or zero for none.
    pub fn pointer(&mut self, encoding: DwEhPe) -> Option<usize> {
        if encoding.is_absent() {
            return Some(0);
        }
        let (field, number) = (self.0, self.number(encoding)?);
        let address = match encoding.application() {
            _ if number == 0 => return Some(0),
            DW_EH_PE_absptr => number,
            DW_EH_PE_pcrel => field.wrapping_add(number),
            _ => return None,
        };
        Some(if encoding.is_indirect() { Self(address).get::<u64>() as usize } else { address })
    }

    pub fn encoding(&mut self) -> DwEhPe {
        DwEhPe(self.get())
    }
}
