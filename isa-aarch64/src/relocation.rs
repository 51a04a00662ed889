//! The kinds of field that a linker fills, numbered as ELF numbers them for AArch64.

use luffer_codegen::{ObjectFormat, RelocationKind};

/// The shape of a field, and what ELF puts in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(crate) enum Field {
    /// `adrp`, of a symbol.
    Page = 275,
    /// The rest of its address, in an `add` or in an access of 1 to 16 bytes.
    Low = 277,
    Low8 = 278,
    Low16 = 284,
    Low32 = 285,
    Low64 = 286,
    Low128 = 299,
    /// Distances in `ldr` of a constant, `adr`, `tbz`, and the other conditional branches. Only assembly has these.
    Literal = 273,
    Near = 274,
    BitBranch = 279,
    Branch = 280,
    Jump = 282,
    Call = 283,
    GotPage = 311,
    GotLow = 312,
    ThreadOffsetPage = 541,
    ThreadOffsetLow = 542,
    /// The two `add`s of an offset from the thread pointer.
    ThreadHigh = 549,
    ThreadLow = 551,
    DescriptorPage = 562,
    DescriptorLoad = 563,
    DescriptorLow = 564,
    /// Marks the call, and fills nothing.
    DescriptorCall = 569,
}

impl Field {
    /// The low bits of an address in an access, by the logarithm of its size.
    pub const ACCESSES: [Field; 5] = [Field::Low8, Field::Low16, Field::Low32, Field::Low64, Field::Low128];

    pub fn of(kind: RelocationKind) -> Field {
        use Field::*;
        let others = [Page, Low, Jump, Call, GotPage, GotLow, ThreadOffsetPage, ThreadOffsetLow, ThreadHigh, ThreadLow];
        let descriptors = [DescriptorPage, DescriptorLoad, DescriptorLow, DescriptorCall];
        let mut all =
            others.into_iter().chain(Self::ACCESSES).chain(descriptors).chain([Literal, Near, BitBranch, Branch]);
        all.find(|&field| field as u16 == kind.0).expect("the relocation is one of this target's")
    }

    /// What it holds for `value` in an instruction at `place`: a number, its width, and where it starts in the word.
    fn contents(self, place: u64, value: u64) -> Option<(u64, u32, u32)> {
        use Field::*;
        let signed = |number: i64, bits: u32| matches!(number >> (bits - 1), 0 | -1).then_some(number as u64);
        let low = |scale: u32| (value.trailing_zeros() >= scale).then_some(((value & 0xfff) >> scale, 12, 10));
        let distance = value.wrapping_sub(place) as i64;
        let words = |bits, start| Some((signed(distance >> 2, bits).filter(|_| distance % 4 == 0)?, bits, start));
        match self {
            Page | GotPage | ThreadOffsetPage | DescriptorPage => {
                Some((signed((value >> 12).wrapping_sub(place >> 12) as i64, 21)?, 21, 0))
            }
            Jump | Call => words(26, 0),
            Literal | Branch => words(19, 5),
            BitBranch => words(14, 5),
            Near => Some((signed(distance, 21)?, 21, 0)),
            Low | Low8 | ThreadLow | DescriptorLow => low(0),
            Low16 => low(1),
            Low32 => low(2),
            Low64 | GotLow | ThreadOffsetLow | DescriptorLoad => low(3),
            Low128 => low(4),
            ThreadHigh => (value >> 24 == 0).then_some((value >> 12, 12, 10)),
            DescriptorCall => Some((0, 0, 0)),
        }
    }

    /// The word with this field filled, if the value fits.
    pub fn filled(self, word: u32, place: u64, value: u64) -> Option<u32> {
        let (number, width, start) = self.contents(place, value)?;
        // `adrp` keeps its lowest two bits apart from the rest.
        let spread = |bits: u32| if width == 21 { (bits & 3) << 29 | (bits >> 2) << 5 } else { bits << start };
        let mask = (1 << width) - 1;
        Some(word & !spread(mask) | spread(number as u32 & mask))
    }
}

impl From<Field> for RelocationKind {
    fn from(field: Field) -> Self {
        RelocationKind(field as u16)
    }
}

/// ELF for AArch64.
pub(crate) struct Elf;

impl ObjectFormat for Elf {
    fn machine(&self) -> u16 {
        183 // EM_AARCH64
    }

    fn code_relocation(&self, kind: RelocationKind) -> u32 {
        kind.0.into()
    }

    fn data_relocation(&self, size: u8, relative: bool) -> u32 {
        const ABS64: u32 = 257;
        const PREL64: u32 = 260;
        // Each is followed by its form of 32 bits.
        (if relative { PREL64 } else { ABS64 }) + u32::from(size == 4)
    }

    /// Linkers look only in what these mark as code for the sequences that some cores get wrong.
    fn mapping_symbols(&self) -> Option<[&'static str; 2]> {
        Some(["$x", "$d"])
    }

    fn thread_address_function(&self) -> &'static str {
        "__tls_get_addr"
    }
}
