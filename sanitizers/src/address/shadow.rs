//! Where the shadow of an address is, and writing a known pattern there.

use crate::Outcome;
use crate::editor::Editor;
use luffer_ir::{Cursor, I8, I16, I32, I64, Inst, Opcode, PTR, Value};

/// The bytes that one byte of shadow stands for.
pub(super) const GRANULE: u64 = 8;
/// A longer run of equal shadow bytes is written by the library.
const LONGEST_INLINE: u64 = 64;

/// The library's mapping: the shadow of an address is at this offset plus the number of its granule.
#[derive(Clone, Copy)]
pub(super) struct Shadow(i64);

/// Equal bytes of shadow, for the granules from `start` to before `end`.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub start: u64,
    pub end: u64,
    pub value: u8,
}

impl Shadow {
    pub fn of(target: &str) -> Option<Self> {
        match target {
            "x86_64-linux" => Some(Self(0x7fff_8000)),
            "aarch64-linux" => Some(Self(1 << 36)),
            _ => None,
        }
    }

    /// The shadow byte of an address, which is an `i64`.
    pub fn load(self, cursor: &mut Cursor<'_>, address: Value) -> Value {
        let granule = cursor.binary_with(Opcode::UnsignedShiftRight, address, GRANULE.ilog2().into());
        match i32::try_from(self.0) {
            Ok(offset) => {
                let base = cursor.reinterpret(granule, PTR);
                cursor.load(I8, base, offset as u32)
            }
            Err(_) => {
                let origin = cursor.function.constant(PTR, self.0 as u128);
                let byte = cursor.offset(origin, granule);
                cursor.load(I8, byte, 0)
            }
        }
    }

    /// Writes runs, which follow one another, in the shadow of what `base` points to. If `is_clean`, that is all zeros.
    pub fn write(
        self,
        editor: &mut Editor<'_>,
        before: Inst,
        base: Value,
        runs: &[Run],
        is_clean: bool,
    ) -> Outcome<()> {
        let mut cursor = editor.before(before);
        let address = cursor.reinterpret(base, I64);
        let granule = cursor.binary_with(Opcode::UnsignedShiftRight, address, GRANULE.ilog2().into());
        let origin = cursor.binary_with(Opcode::Add, granule, self.0);
        let origin = cursor.reinterpret(origin, PTR);
        let is_long = |run: &Run| run.end - run.start > LONGEST_INLINE;
        debug_assert!(runs.windows(2).all(|pair| pair[0].end == pair[1].start));
        for stretch in runs.chunk_by(|first, second| !is_long(first) && !is_long(second)) {
            let first = stretch[0];
            if !is_long(&first) {
                let bytes: Vec<u8> = stretch.iter().flat_map(|run| (run.start..run.end).map(|_| run.value)).collect();
                store_bytes(&mut editor.before(before), origin, first.start, &bytes, is_clean);
            } else if !is_clean || first.value != 0 {
                let start = editor.before(before).binary_with(Opcode::PtrAdd, origin, first.start as i64);
                let arguments = [start, editor.word(first.end - first.start)];
                editor.call(before, &format!("__asan_set_shadow_{:02x}", first.value), &arguments, &[])?;
            }
        }
        Ok(())
    }
}

fn store_bytes(cursor: &mut Cursor<'_>, origin: Value, mut offset: u64, mut bytes: &[u8], is_clean: bool) {
    while let Some(ty) = [I64, I32, I16, I8].into_iter().find(|ty| ty.bytes() as usize <= bytes.len()) {
        let (piece, rest) = bytes.split_at(ty.bytes() as usize);
        let bits = piece.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        if bits != 0 || !is_clean {
            let value = cursor.function.constant(ty, bits);
            // The back end refuses a frame long before its shadow is too large for an offset.
            cursor.store(origin, offset as u32, value);
        }
        (bytes, offset) = (rest, offset + piece.len() as u64);
    }
}
