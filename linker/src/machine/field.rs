//! The shapes of the fields that relocations fill.

/// Which values a field can hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Range {
    Signed,
    Unsigned,
    Either,
    /// The field takes its bits of any value.
    Any,
}

impl Range {
    fn holds(self, value: i64, bits: u32) -> bool {
        let (is_signed, is_unsigned) = (matches!(value >> (bits - 1), 0 | -1), value as u128 >> bits == 0);
        match self {
            Self::Signed => is_signed,
            Self::Unsigned => is_unsigned,
            Self::Either => is_signed || is_unsigned,
            Self::Any => true,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Field {
    Nothing,
    Bytes(usize, Range),
    /// `width` bits from bit `at` of a 32-bit instruction, for the value less its low `shift` bits.
    Bits {
        at: u32,
        width: u32,
        shift: u32,
        range: Range,
    },
    /// The same, where those low bits must be zero.
    Scaled {
        at: u32,
        width: u32,
        shift: u32,
        range: Range,
    },
    /// The offset within a page, in an `add` or an access of `1 << shift` bytes. It is the same wherever the output is.
    Low {
        shift: u32,
    },
    /// The 21 bits of `adr` and `adrp`, whose lowest two lie apart.
    Split {
        shift: u32,
        range: Range,
    },
}

impl Field {
    /// Fills the field at the start of `bytes`. `None` if the value does not fit it, or it does not fit them.
    pub fn fill(self, bytes: &mut [u8], value: u64) -> Option<()> {
        let mut insert = |at: u32, width: u32, number: u64| {
            let (word, mask) = (bytes.first_chunk_mut()?, ((1 << width) - 1) << at);
            *word = (u32::from_le_bytes(*word) & !mask | (number as u32) << at & mask).to_le_bytes();
            Some(())
        };
        let checked = |width, shift: u32, range: Range| {
            range.holds(value as i64 >> shift, width).then_some((value as i64 >> shift) as u64)
        };
        match self {
            Self::Nothing => Some(()),
            Self::Bytes(size, range) => {
                let value = checked(8 * size as u32, 0, range)?;
                bytes.get_mut(..size).map(|field| field.copy_from_slice(&value.to_le_bytes()[..size]))
            }
            Self::Scaled { shift, .. } | Self::Low { shift } if value.trailing_zeros() < shift => None,
            Self::Bits { at, width, shift, range } | Self::Scaled { at, width, shift, range } => {
                insert(at, width, checked(width, shift, range)?)
            }
            Self::Low { shift } => insert(10, 12, (value & 0xfff) >> shift),
            Self::Split { shift, range } => {
                let number = checked(21, shift, range)?;
                insert(29, 2, number).and(insert(5, 19, number >> 2))
            }
        }
    }
}
