//! The code buffer: labels, branch relaxation, alignment, jump tables and constants.
//!
//! Code is first written as a *draft*, in which every branch takes its two-byte form and alignment takes one
//! byte. Those are the *gaps*. [`Assembler::finish`] grows the branches that do not reach, copies the draft out
//! around the gaps, and returns a [`Layout`] that turns offsets in the draft into final ones. Growing one branch
//! can push another out of reach, so after a few rounds the doubtful ones all grow, which keeps the work linear.

use super::Condition;
use hashbrown::HashMap;
use luffer_codegen::Access;

/// A place in the function's code or in the data after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// A 32-bit field that the linker must fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SymbolUse {
    /// Where the field is in the draft.
    pub offset: u32,
    /// What it is to hold.
    pub access: Access,
    /// The symbol's number.
    pub symbol: u32,
    /// What to add, which allows for the distance from the field to the end of the instruction.
    pub addend: i32,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// The offset in the draft.
    offset: u32,
    /// How many gaps come before it.
    gaps: u32,
}

#[derive(Clone, Copy)]
enum Filling {
    Branch {
        condition: Option<Condition>,
        target: Label,
        long: bool,
    },
    Padding {
        alignment: u8,
        at_most: u8,
    },
    /// The `length` bytes of the draft that start at `from`, which were written late and belong here.
    Deferred {
        from: u32,
        length: u32,
    },
}

#[derive(Clone, Copy)]
struct Gap {
    offset: u32,
    filling: Filling,
}

impl Gap {
    fn draft_length(&self) -> u32 {
        if matches!(self.filling, Filling::Branch { .. }) { 2 } else { 1 }
    }

    /// The final length, if the gap starts at `address`.
    fn length(&self, address: u32) -> u32 {
        match self.filling {
            Filling::Branch { long: false, .. } => 2,
            Filling::Branch { condition, .. } => 5 + u32::from(condition.is_some()),
            Filling::Padding { alignment, at_most } => {
                let padding = address.wrapping_neg() & (u32::from(alignment) - 1);
                if padding <= at_most.into() { padding } else { 0 }
            }
            Filling::Deferred { length, .. } => length,
        }
    }
}

/// A 32-bit field that holds `target + addend - origin`.
struct LabelUse {
    field: Place,
    target: Label,
    /// The field itself if there is none.
    origin: Option<Label>,
    addend: i32,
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

/// Rounds of relaxation after which a branch stays short only if nothing could push it out of reach.
const EXACT_ROUNDS: usize = 6;

/// Encodes one function at a time, keeping its buffers from each to the next.
#[derive(Default)]
pub struct Assembler {
    /// The draft and the room after it.
    draft: Vec<u8>,
    length: usize,
    labels: Vec<Place>,
    gaps: Vec<Gap>,
    /// How far the code after the first `n` gaps has moved from its place in the draft, modulo 2^32.
    shifts: Vec<u32>,
    label_uses: Vec<LabelUse>,
    symbol_uses: Vec<SymbolUse>,
    /// Each constant's label, size and bits, in order of first use.
    constants: Vec<(Label, u8, u128)>,
    constant_labels: HashMap<(u8, u128), Label>,
    /// The entries of all jump tables: the table's label and the entry's target.
    table_entries: Vec<(Label, Label)>,
    /// The offset in the draft at which deferred code starts, and with it the end of the code proper.
    deferred_start: Option<u32>,
}

impl Assembler {
    /// Starts a function, with the labels below `labels` made but not yet bound.
    pub fn reset(&mut self, labels: usize) {
        self.length = 0;
        self.labels.clear();
        self.labels.resize(labels, Place::default());
        self.gaps.clear();
        self.label_uses.clear();
        self.symbol_uses.clear();
        // Clearing the whole map would cost its capacity, which one huge function can make large.
        for (_, size, bits) in self.constants.drain(..) {
            self.constant_labels.remove(&(size, bits));
        }
        self.table_entries.clear();
        self.deferred_start = None;
    }

    /// The offset in the draft of the next byte.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.length as u32
    }

    /// Appends bytes as they are.
    #[inline(never)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.length += bytes.len();
    }

    /// Appends the low `length` bytes of `bytes`.
    #[inline(always)]
    pub fn put(&mut self, bytes: u64, length: usize) {
        self.room(8).copy_from_slice(&bytes.to_le_bytes());
        self.length += length;
    }

    /// Appends up to 16 bytes, with one check for room.
    #[inline(always)]
    pub(super) fn write(&mut self, write: impl FnOnce(&mut Cursor<'_>)) {
        let mut cursor = Cursor { room: self.room(Cursor::ROOM), length: 0 };
        write(&mut cursor);
        self.length += cursor.length;
    }

    /// The next `length` bytes of the draft.
    #[inline(always)]
    fn room(&mut self, length: usize) -> &mut [u8] {
        let room = self.length..self.length + length;
        if self.draft.get(room.clone()).is_some() { &mut self.draft[room] } else { self.grow(length) }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, length: usize) -> &mut [u8] {
        self.draft.resize(2 * (self.length + length), 0);
        &mut self.draft[self.length..][..length]
    }

    /// Makes a label, to be bound later.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(Place::default());
        Label(self.labels.len() as u32 - 1)
    }

    /// Puts `label` at the next byte.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.here();
    }

    /// Makes a label at the next byte.
    pub fn label_here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// `jmp target`.
    pub fn jump(&mut self, target: Label) {
        self.gap(Filling::Branch { condition: None, target, long: false });
    }

    /// `jcc target`.
    pub fn jump_if(&mut self, condition: Condition, target: Label) {
        self.gap(Filling::Branch { condition: Some(condition), target, long: false });
    }

    /// `jcc` to a nearby earlier offset in the draft, with no branch or padding in between. It needs no label.
    pub fn jump_back_if(&mut self, condition: Condition, target: u32) {
        let distance = target.wrapping_sub(self.offset() + 2);
        self.bytes(&[0x70 + condition as u8, distance as u8]);
    }

    /// Pads with no-ops to a multiple of `alignment`, unless that takes more than `at_most` bytes.
    pub fn align(&mut self, alignment: u8, at_most: u8) {
        self.gap(Filling::Padding { alignment, at_most });
    }

    /// Leaves a hole for code that can only be written at the end, and returns its number for [`Self::fill_hole`].
    pub fn hole(&mut self) -> u32 {
        self.gap(Filling::Deferred { from: 0, length: 0 });
        self.gaps.len() as u32 - 1
    }

    /// Moves all that was written since the offset `from` into a hole. It must use no labels or symbols, and
    /// nothing but other holes' code may be written afterwards.
    pub fn fill_hole(&mut self, hole: u32, from: u32) {
        self.deferred_start.get_or_insert(from);
        self.gaps[hole as usize].filling = Filling::Deferred { from, length: self.offset() - from };
    }

    /// The label of a constant of 4, 8 or 16 bytes, aligned to its size.
    pub fn constant(&mut self, size: u8, bits: u128) -> Label {
        if let Some(&label) = self.constant_labels.get(&(size, bits)) {
            return label;
        }
        let label = self.new_label();
        self.constant_labels.insert((size, bits), label);
        self.constants.push((label, size, bits));
        label
    }

    /// The label of a table that holds each target's distance from the table, in 32 bits. It must not be empty.
    pub fn jump_table(&mut self, targets: impl IntoIterator<Item = Label>) -> Label {
        let table = self.new_label();
        self.table_entries.extend(targets.into_iter().map(|target| (table, target)));
        table
    }

    /// Appends a 32-bit field that holds `target + addend`, less the field's own address.
    #[inline(never)]
    pub fn label_field(&mut self, target: Label, addend: i32) {
        self.label_uses.push(LabelUse { field: self.here(), target, origin: None, addend });
        self.put(0, 4);
    }

    /// Appends a 32-bit field for the linker to fill.
    #[inline(never)]
    pub fn symbol_field(&mut self, access: Access, symbol: u32, addend: i32) {
        self.symbol_uses.push(SymbolUse { offset: self.offset(), access, symbol, addend });
        self.put(0, 4);
    }

    #[inline]
    fn here(&self) -> Place {
        Place { offset: self.offset(), gaps: self.gaps.len() as u32 }
    }

    #[inline(never)]
    fn gap(&mut self, filling: Filling) {
        let gap = Gap { offset: self.offset(), filling };
        self.put(0, gap.draft_length() as usize);
        self.gaps.push(gap);
    }

    #[inline]
    fn address(&self, place: Place) -> u32 {
        place.offset.wrapping_add(self.shifts[place.gaps as usize])
    }

    /// Lays the function out in `code`, which must start at a multiple of every alignment asked for, and of 16.
    pub fn finish(&mut self, code: &mut Vec<u8>) -> Layout<'_> {
        self.relax();
        code.clear();
        code.reserve(self.offset().wrapping_add(self.shifts[self.gaps.len()]) as usize);
        self.copy_out(code);
        let code_length = code.len() as u32;
        self.append_data(code);
        for LabelUse { field, target, origin, addend } in &self.label_uses {
            let field = self.address(*field);
            let origin = origin.map_or(field, |origin| self.address(self.labels[origin.0 as usize]));
            let value = self.address(self.labels[target.0 as usize]).wrapping_sub(origin).wrapping_add_signed(*addend);
            code[field as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        Layout { assembler: self, cursor: 0, code_length }
    }

    fn relax(&mut self) {
        for round in 0.. {
            // The last round assumes the worst of every gap, so that what it leaves short is sure to reach.
            let pessimistic = round == EXACT_ROUNDS;
            self.measure(pessimistic);
            if !self.grow_branches() && !pessimistic {
                return;
            }
        }
    }

    fn measure(&mut self, pessimistic: bool) {
        self.shifts.clear();
        self.shifts.push(0);
        let mut shift = 0u32;
        self.shifts.extend(self.gaps.iter().map(|gap| {
            let length = match gap.filling {
                Filling::Branch { .. } if pessimistic => 6,
                Filling::Padding { at_most, .. } if pessimistic => at_most.into(),
                _ => gap.length(gap.offset.wrapping_add(shift)),
            };
            shift = shift.wrapping_add(length).wrapping_sub(gap.draft_length());
            shift
        }));
    }

    fn grow_branches(&mut self) -> bool {
        let mut grew = false;
        for (gap, shift) in self.gaps.iter_mut().zip(&self.shifts) {
            if let Filling::Branch { target, long: long @ false, .. } = &mut gap.filling {
                let target = self.labels[target.0 as usize];
                let target = target.offset.wrapping_add(self.shifts[target.gaps as usize]);
                let distance = target.wrapping_sub(gap.offset.wrapping_add(*shift) + 2) as i32;
                *long = i8::try_from(distance).is_err();
                grew |= *long;
            }
        }
        grew
    }

    fn copy_out(&self, code: &mut Vec<u8>) {
        let mut copied = 0;
        for gap in &self.gaps {
            code.extend_from_slice(&self.draft[copied..gap.offset as usize]);
            copied = (gap.offset + gap.draft_length()) as usize;
            let length = gap.length(code.len() as u32);
            match gap.filling {
                Filling::Branch { condition, target, long } => {
                    let end = code.len() as u32 + length;
                    let distance = self.address(self.labels[target.0 as usize]).wrapping_sub(end);
                    let [a, b, c, d] = distance.to_le_bytes();
                    match (condition, long) {
                        (None, false) => code.extend_from_slice(&[0xeb, a]),
                        (None, true) => code.extend_from_slice(&[0xe9, a, b, c, d]),
                        (Some(condition), false) => code.extend_from_slice(&[0x70 + condition as u8, a]),
                        (Some(condition), true) => code.extend_from_slice(&[0x0f, 0x80 + condition as u8, a, b, c, d]),
                    }
                }
                Filling::Padding { .. } => pad(code, length as usize),
                Filling::Deferred { from, .. } => {
                    code.extend_from_slice(&self.draft[from as usize..][..length as usize])
                }
            }
        }
        code.extend_from_slice(&self.draft[copied..self.deferred_start.unwrap_or(self.offset()) as usize]);
    }

    /// Appends constants, widest first so that only the first needs padding, and then jump tables.
    fn append_data(&mut self, code: &mut Vec<u8>) {
        const BREAKPOINT: u8 = 0xcc;
        // A place after no gaps has the same offset in the draft and in the code.
        let end = |code: &Vec<u8>| Place { offset: code.len() as u32, gaps: 0 };
        self.constants.sort_by_key(|&(_, size, _)| std::cmp::Reverse(size));
        for &(label, size, bits) in &self.constants {
            code.resize(code.len().next_multiple_of(size.into()), BREAKPOINT);
            self.labels[label.0 as usize] = end(code);
            code.extend_from_slice(&bits.to_le_bytes()[..size.into()]);
        }
        for entries in self.table_entries.chunk_by(|a, b| a.0 == b.0) {
            code.resize(code.len().next_multiple_of(4), BREAKPOINT);
            self.labels[entries[0].0.0 as usize] = end(code);
            for &(table, target) in entries {
                self.label_uses.push(LabelUse { field: end(code), target, origin: Some(table), addend: 0 });
                code.extend_from_slice(&[0; 4]);
            }
        }
    }
}

/// Appends `length` bytes of the longest no-ops that processors decode quickly.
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

/// Where everything in the draft ended up.
pub struct Layout<'a> {
    assembler: &'a Assembler,
    /// How many gaps came before the offset last asked for.
    cursor: usize,
    /// The length of the code, without the data after it.
    pub code_length: u32,
}

impl<'a> Layout<'a> {
    /// The final offset of an offset in the draft. Quickest when offsets are asked for in order.
    #[inline]
    pub fn offset(&mut self, draft_offset: u32) -> u32 {
        let gaps = &self.assembler.gaps;
        if self.cursor > 0 && gaps[self.cursor - 1].offset >= draft_offset {
            self.cursor = gaps.partition_point(|gap| gap.offset < draft_offset);
        }
        while gaps.get(self.cursor).is_some_and(|gap| gap.offset < draft_offset) {
            self.cursor += 1;
        }
        draft_offset.wrapping_add(self.assembler.shifts[self.cursor])
    }

    /// The final offset of a label.
    pub fn label(&self, label: Label) -> u32 {
        self.assembler.address(self.assembler.labels[label.0 as usize])
    }

    /// The bytes of each jump table.
    pub fn jump_tables(&self) -> impl Iterator<Item = std::ops::Range<u32>> {
        self.assembler.table_entries.chunk_by(|a, b| a.0 == b.0).map(|entries| {
            let start = self.label(entries[0].0);
            start..start + 4 * entries.len() as u32
        })
    }

    /// The fields for the linker to fill, in order.
    pub fn symbol_uses(&self) -> &'a [SymbolUse] {
        &self.assembler.symbol_uses
    }
}
