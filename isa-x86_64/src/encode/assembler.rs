//! The shared code buffer, with x86's branches, padding and 32-bit fields.

use super::Condition;
use luffer_codegen::code::{Buffer, Encoding, Label};
use luffer_codegen::{Access, Referent, Relocation};

/// A [`Buffer`] with methods that encode x86's instructions.
#[derive(Default)]
pub struct Assembler {
    buffer: Buffer<Assembler>,
    /// Vector instructions take their VEX or EVEX forms. Some processors stall where those mix with SSE's.
    pub has_avx: bool,
}

luffer_codegen::wraps!(Assembler { buffer: Buffer<Assembler> });

impl Encoding for Assembler {
    type Condition = Condition;
    /// Every field has 32 bits.
    type Field = ();

    const SHORT_BRANCH: u32 = 2;
    const LONGEST_BRANCH: u32 = 6;
    /// `int3`.
    const FILLER: u8 = 0xcc;
    /// `endbr64`
    const MARK: &'static [u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const MARKS_TABLE_ENTRIES: bool = false;

    fn negated(condition: Condition) -> Condition {
        condition.negated()
    }

    fn long_branch(condition: Option<Condition>) -> u32 {
        5 + u32::from(condition.is_some())
    }

    fn reaches(_: Option<Condition>, distance: i32) -> bool {
        i8::try_from(distance.wrapping_sub(2)).is_ok()
    }

    #[inline]
    fn write_branch(code: &mut Vec<u8>, condition: Option<Condition>, is_long: bool, distance: i32) {
        let length = if is_long { Self::long_branch(condition) } else { Self::SHORT_BRANCH };
        let [a, b, c, d] = (distance - length as i32).to_le_bytes();
        match (condition, is_long) {
            (None, false) => code.extend_from_slice(&[0xeb, a]),
            (None, true) => code.extend_from_slice(&[0xe9, a, b, c, d]),
            (Some(condition), false) => code.extend_from_slice(&[0x70 + condition as u8, a]),
            (Some(condition), true) => code.extend_from_slice(&[0x0f, 0x80 + condition as u8, a, b, c, d]),
        }
    }

    /// Takes the longest no-ops that processors decode quickly.
    fn pad(code: &mut Vec<u8>, mut length: usize) {
        const NO_OPS: [&[u8]; 10] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0x00],
            &[0x0f, 0x1f, 0x44, 0x00, 0x00],
            &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
            &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
            &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
            &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
            &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        ];
        while length > 0 {
            let no_op = NO_OPS[length.min(NO_OPS.len()) - 1];
            code.extend_from_slice(no_op);
            length -= no_op.len();
        }
    }

    fn patch(code: &mut [u8], (): (), distance: i32) {
        code[..4].copy_from_slice(&distance.to_le_bytes());
    }
}

/// Writes the bytes of one instruction. The masks let the compiler drop its bounds checks.
pub(super) struct Cursor<'a> {
    room: &'a mut [u8],
    length: usize,
}

impl Cursor<'_> {
    const ROOM: usize = 24;

    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.push_if(true, byte);
    }

    #[inline(always)]
    pub fn push_if(&mut self, is_wanted: bool, byte: u8) {
        self.room[self.length & 15] = byte;
        self.length += usize::from(is_wanted);
    }

    #[inline(always)]
    pub fn put(&mut self, bytes: u64, length: usize) {
        self.room[self.length & 15..][..8].copy_from_slice(&bytes.to_le_bytes());
        self.length += length;
    }
}

impl Assembler {
    /// Appends up to 16 bytes, with one check for room.
    #[inline(always)]
    pub(super) fn write(&mut self, write: impl FnOnce(&mut Cursor<'_>)) {
        self.write_within(Cursor::ROOM, |room| {
            let mut cursor = Cursor { room, length: 0 };
            write(&mut cursor);
            cursor.length
        });
    }

    /// `jcc` to a nearby earlier offset in the draft, with no branch or padding in between. It needs no label.
    pub fn jump_back_if(&mut self, condition: Condition, target: u32) {
        let distance = target.wrapping_sub(self.offset() + 2);
        self.bytes(&[0x70 + condition as u8, distance as u8]);
    }

    /// Appends a 32-bit field that holds `target + addend`, less the field's own address.
    #[inline(never)]
    pub fn label_field(&mut self, target: Label, addend: i32) {
        self.refer((), target, addend);
        self.put(0, 4);
    }

    /// Appends a 32-bit field for the linker to fill. The addend allows for the distance to the instruction's end.
    #[inline(never)]
    pub fn symbol_field(&mut self, access: Access, referent: Referent, addend: i32) {
        let offset = self.offset();
        let kind = crate::relocation::kind(access, self.written());
        self.relocate(Relocation { offset, kind, access, referent, addend: addend.into() });
        self.put(0, 4);
    }
}
