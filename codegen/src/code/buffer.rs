//! The first writing of a function's code.
//!
//! Code is first written as a *draft*, in which every branch takes its short form and alignment takes one byte.
//! Those are the *gaps*: their final lengths are known only when all the code is.

use super::encoding::{Encoding, Label};
use super::records::{Catch, Records};
use crate::compiled::{FrameRecord, FrameRule, Relocation, StackMap, TrapRecord};
use crate::sink;
use hashbrown::HashMap;
use luffer_ir::{Location, TrapCode};
use std::ops::DerefMut;

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// The offset in the draft.
    pub offset: u32,
    /// How many gaps come before it.
    pub gaps: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Filling<Condition> {
    Branch {
        condition: Option<Condition>,
        target: Label,
        is_long: bool,
    },
    Padding {
        /// The logarithm of the alignment.
        power: u8,
        /// What to pad with, if not with no-ops.
        filler: Option<u8>,
        at_most: u32,
    },
    /// Where [`Encoding::MARK`] goes, if an indirect jump turns out to lead here.
    Mark {
        is_needed: bool,
    },
    /// The `length` bytes of the draft that start at `from`, which were written late and belong here.
    Deferred {
        from: u32,
        length: u32,
    },
}

pub(super) struct Gap<E: Encoding> {
    pub offset: u32,
    pub filling: Filling<E::Condition>,
}

impl<E: Encoding> Gap<E> {
    /// It is never 0, so that the offset of what follows a gap differs from that of what precedes it.
    pub fn draft_length(&self) -> u32 {
        if matches!(self.filling, Filling::Branch { .. }) { E::SHORT_BRANCH } else { 1 }
    }
}

/// A field that holds its distance from `target + addend`.
pub(super) struct LabelUse<Field> {
    pub place: Place,
    pub field: Field,
    pub target: Label,
    pub addend: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub label: Label,
    pub size: u8,
    pub bits: u128,
}

/// A constant of 32 or 64 bytes. Those are rare, so that the others need not be as large.
pub(super) struct WideConstant {
    pub label: Label,
    pub bytes: Box<[u8]>,
}

/// The code of one function at a time. It keeps its memory from each to the next.
pub struct Buffer<E: Encoding> {
    /// The draft and the room after it.
    pub(super) draft: Vec<u8>,
    length: usize,
    /// Where each label is, once it is bound.
    pub(super) labels: Vec<Place>,
    /// The label for each of the allocator's, once it is named.
    allocator_labels: Vec<Label>,
    pub(super) gaps: Vec<Gap<E>>,
    /// How far the code after the first `n` gaps has moved from its place in the draft, modulo 2^32.
    pub(super) shifts: Vec<u32>,
    pub(super) label_uses: Vec<LabelUse<E::Field>>,
    /// In order of first use.
    pub(super) constants: Vec<Constant>,
    constant_labels: HashMap<(u8, u128), Label>,
    pub(super) wide_constants: Vec<WideConstant>,
    wide_constant_labels: HashMap<Box<[u8]>, Label>,
    /// The entries of all jump tables: the table's label and the entry's target.
    pub(super) table_entries: Vec<(Label, Label)>,
    /// The offset in the draft at which deferred code starts, and with it the end of the code proper.
    pub(super) deferred_start: Option<u32>,
    end_of_data: Option<Label>,
    /// Where the last call of this block ends.
    call_end: Option<u32>,
    /// Whether the targets of indirect jumps are marked, and whether `longjmp` may make one of a call's return.
    pub(super) marks_targets: bool,
    marks_returns: bool,
    /// The largest alignment that was asked for.
    pub(super) alignment: u32,
    pub(super) records: Records,
}

/// A target's own [`Buffer`], wrapped so that it can have methods for the target's instructions.
pub trait Assembler: Encoding + Default + DerefMut<Target = Buffer<Self>> {}

impl<A: Encoding + Default + DerefMut<Target = Buffer<A>>> Assembler for A {}

const UNMADE: Label = Label(u32::MAX);
pub(super) const UNBOUND: Place = Place { offset: u32::MAX, gaps: 0 };

impl<E: Encoding> Default for Buffer<E> {
    fn default() -> Self {
        Buffer {
            draft: Vec::new(),
            length: 0,
            labels: Vec::new(),
            allocator_labels: Vec::new(),
            gaps: Vec::new(),
            shifts: Vec::new(),
            label_uses: Vec::new(),
            constants: Vec::new(),
            constant_labels: HashMap::new(),
            wide_constants: Vec::new(),
            wide_constant_labels: HashMap::new(),
            table_entries: Vec::new(),
            deferred_start: None,
            end_of_data: None,
            call_end: None,
            marks_targets: false,
            marks_returns: false,
            alignment: 1,
            records: Records::default(),
        }
    }
}

/// Bytes.
impl<E: Encoding> Buffer<E> {
    /// Starts a function, with the labels below `labels` made but not yet bound.
    pub fn reset(&mut self, labels: usize) {
        (self.length, self.deferred_start, self.end_of_data, self.alignment) = (0, None, None, 1);
        (self.call_end, self.marks_targets, self.marks_returns) = (None, false, false);
        self.labels.clear();
        self.labels.resize(labels, UNBOUND);
        self.allocator_labels.clear();
        self.gaps.clear();
        self.label_uses.clear();
        // Clearing the whole map would cost its capacity, which one huge function can make large.
        for Constant { size, bits, .. } in self.constants.drain(..) {
            self.constant_labels.remove(&(size, bits));
        }
        for WideConstant { bytes, .. } in self.wide_constants.drain(..) {
            self.wide_constant_labels.remove(&bytes);
        }
        self.table_entries.clear();
        self.records.clear();
    }

    /// The offset in the draft of the next byte.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.length as u32
    }

    /// The draft so far.
    #[inline]
    pub fn written(&self) -> &[u8] {
        &self.draft[..self.length]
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

    /// Lends `room` bytes to `write`, which says how many of them to append.
    #[inline(always)]
    pub fn write_within(&mut self, room: usize, write: impl FnOnce(&mut [u8]) -> usize) {
        let length = write(self.room(room));
        debug_assert!(length <= room);
        self.length += length;
    }

    /// Changes bytes of the draft that have been written.
    pub fn rewrite(&mut self, offset: u32, bytes: &[u8]) {
        self.draft[..self.length][offset as usize..][..bytes.len()].copy_from_slice(bytes);
        if !self.records.marks.is_empty() {
            self.records.marks.push((offset, crate::Mark::REWRITTEN));
        }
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

    /// Pads with no-ops to a multiple of `alignment`, unless that takes more than `at_most` bytes.
    pub fn align(&mut self, alignment: u8, at_most: u8) {
        self.align_with(alignment.into(), at_most.into(), None);
    }

    /// The same with this filler, if there is one.
    pub(crate) fn align_with(&mut self, alignment: u32, at_most: u32, filler: Option<u8>) {
        debug_assert!(alignment.is_power_of_two());
        self.alignment = self.alignment.max(alignment);
        self.gap(Filling::Padding { power: alignment.ilog2() as u8, filler, at_most });
    }

    pub(crate) fn alignment(&self) -> u32 {
        self.alignment
    }

    /// Leaves a hole for code that can only be written at the end, and returns its number for [`Self::fill_hole`].
    pub fn hole(&mut self) -> u32 {
        self.gap(Filling::Deferred { from: 0, length: 0 });
        self.gaps.len() as u32 - 1
    }

    /// Moves all that was written since the offset `from` into a hole. It must make no labels, gaps or records, and
    /// nothing but other holes' code may be written afterwards.
    pub fn fill_hole(&mut self, hole: u32, from: u32) {
        debug_assert!(self.gaps.last().is_some_and(|gap| gap.offset < from), "deferred code has a gap");
        self.deferred_start.get_or_insert(from);
        self.gaps[hole as usize].filling = Filling::Deferred { from, length: self.offset() - from };
    }

    #[inline(never)]
    fn gap(&mut self, filling: Filling<E::Condition>) {
        let gap = Gap { offset: self.offset(), filling };
        self.put(0, gap.draft_length() as usize);
        self.gaps.push(gap);
    }
}

/// Labels, and what names them.
impl<E: Encoding> Buffer<E> {
    /// Makes a label, to be bound later.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    pub(crate) fn label_count(&self) -> usize {
        self.labels.len()
    }

    /// The label that stands for one of the allocator's.
    #[inline]
    pub fn label(&mut self, label: sink::Label) -> Label {
        /// The allocator's labels are dense, so the table grows by several at a time.
        const SPARE: usize = 16;
        let index = label.0 as usize;
        if index >= self.allocator_labels.len() {
            self.allocator_labels.resize(index + SPARE, UNMADE);
        }
        if self.allocator_labels[index] == UNMADE {
            self.allocator_labels[index] = self.new_label();
        }
        self.allocator_labels[index]
    }

    /// The label that the instruction at `site` may fall into.
    #[inline]
    pub fn label_after(&mut self, site: &sink::Site<'_>) -> Option<Label> {
        site.next.map(|next| self.label(next))
    }

    /// Puts `label` at the next byte.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        debug_assert_eq!(self.labels[label.0 as usize].offset, UNBOUND.offset, "{label:?} is bound twice");
        self.labels[label.0 as usize] = self.here();
    }

    /// Puts one of the allocator's labels at the next byte.
    #[inline]
    pub fn start_block(&mut self, label: sink::Label) {
        let label = self.label(label);
        self.bind(label);
        self.call_end = None;
    }

    /// Jumps to one of the allocator's labels.
    pub fn jump_to_block(&mut self, label: sink::Label) {
        let label = self.label(label);
        self.jump(label);
    }

    /// Says that a call has just been written.
    #[inline]
    pub fn end_call(&mut self) {
        if self.marks_returns {
            self.bytes(E::MARK);
        }
        self.call_end = Some(self.offset());
    }

    /// Whether only a return from that call leads here. If it never returns, nothing need follow it: unwinders look
    /// before a return address.
    pub fn follows_call(&self) -> bool {
        self.call_end == Some(self.offset())
    }

    /// Makes a label at the next byte.
    pub fn label_here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    #[inline]
    fn here(&self) -> Place {
        Place { offset: self.offset(), gaps: self.gaps.len() as u32 }
    }

    /// Jumps to `target`.
    pub fn jump(&mut self, target: Label) {
        self.gap(Filling::Branch { condition: None, target, is_long: false });
    }

    /// Jumps to `target` if the condition holds.
    pub fn jump_if(&mut self, condition: E::Condition, target: Label) {
        self.gap(Filling::Branch { condition: Some(condition), target, is_long: false });
    }

    /// Jumps to `target`, unless it comes next.
    pub fn leave_for(&mut self, target: Label, next: Option<Label>) {
        if Some(target) != next {
            self.jump(target);
        }
    }

    /// Jumps one way or the other, falling through to `next` if that is one of them.
    pub fn branch(&mut self, condition: E::Condition, taken: Label, otherwise: Label, next: Option<Label>) {
        if Some(taken) == next {
            self.jump_if(E::negated(condition), otherwise);
        } else {
            self.jump_if(condition, taken);
            self.leave_for(otherwise, next);
        }
    }

    /// Takes edge 0 of the terminator at `site` if the condition holds, and edge 1 if not.
    pub fn take_edge(&mut self, condition: E::Condition, site: &sink::Site<'_>) {
        let (taken, otherwise) = (self.label(site.targets[0]), self.label(site.targets[1]));
        let next = self.label_after(site);
        self.branch(condition, taken, otherwise, next);
    }

    /// The label of a constant of 4, 8 or 16 bytes, aligned to its size.
    pub fn constant(&mut self, size: u8, bits: u128) -> Label {
        debug_assert!(matches!(size, 4 | 8 | 16));
        if let Some(&label) = self.constant_labels.get(&(size, bits)) {
            return label;
        }
        let label = self.new_label();
        self.constant_labels.insert((size, bits), label);
        self.constants.push(Constant { label, size, bits });
        label
    }

    /// The label of a constant of 4 to 64 bytes, aligned to its size, which is a power of two.
    pub fn constant_bytes(&mut self, bytes: &[u8]) -> Label {
        if bytes.len() <= 16 {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            return self.constant(bytes.len() as u8, bits);
        }
        debug_assert!(matches!(bytes.len(), 32 | 64));
        if let Some(&label) = self.wide_constant_labels.get(bytes) {
            return label;
        }
        let label = self.new_label();
        self.alignment = self.alignment.max(bytes.len() as u32);
        self.wide_constant_labels.insert(bytes.into(), label);
        self.wide_constants.push(WideConstant { label, bytes: bytes.into() });
        label
    }

    /// The label of a table that holds each target's distance from the table, in 32 bits. It must not be empty.
    pub fn jump_table(&mut self, targets: impl IntoIterator<Item = Label>) -> Label {
        let table = self.new_label();
        self.table_entries.extend(targets.into_iter().map(|target| (table, target)));
        debug_assert!(self.table_entries.last().is_some_and(|entry| entry.0 == table), "a jump table is empty");
        table
    }

    /// A label that is no nearer than the end of the constants and jump tables. An instruction that names one of those
    /// and has a limited reach is written as a branch to this, so that it grows if it must.
    pub fn end_of_data(&mut self) -> Label {
        let label = self.end_of_data.unwrap_or_else(|| self.new_label());
        *self.end_of_data.insert(label)
    }

    /// Binds that label, once all the code is written.
    pub(super) fn bind_end_of_data(&mut self) {
        const PADDING: usize = 64;
        let Some(label) = self.end_of_data else { return };
        let size = PADDING + 64 * self.wide_constants.len() + 16 * self.constants.len() + 4 * self.table_entries.len();
        self.labels[label.0 as usize] = Place { offset: self.offset() + size as u32, ..self.here() };
    }

    /// Says that the next bytes are a field that holds its distance from `target + addend`.
    pub fn refer(&mut self, field: E::Field, target: Label, addend: i32) {
        self.label_uses.push(LabelUse { place: self.here(), field, target, addend });
    }
}

/// Marks, without which a processor that checks them refuses an indirect jump.
impl<E: Encoding> Buffer<E> {
    /// Has every target of an indirect jump in this function marked.
    pub fn mark_targets(&mut self, calls_return_twice: bool) {
        (self.marks_targets, self.marks_returns) = (true, calls_return_twice);
    }

    /// Whether that has been asked for.
    #[inline]
    pub fn marks_targets(&self) -> bool {
        self.marks_targets
    }

    /// Leaves room for a mark at the label that has just been bound. Each block and each landing pad needs this.
    #[inline]
    pub fn allow_mark(&mut self) {
        if self.marks_targets {
            self.gap(Filling::Mark { is_needed: false });
        }
    }

    pub(super) fn settle_marks(&mut self) {
        let entries = self.table_entries.iter().filter(|_| E::MARKS_TABLE_ENTRIES).map(|entry| entry.1);
        let pads = self.records.catches.iter().map(|catch| catch.pad);
        for label in self.records.addresses.iter().copied().chain(pads).chain(entries) {
            let place = self.labels[label.0 as usize];
            let gap = &mut self.gaps[place.gaps as usize];
            assert!(gap.offset == place.offset && matches!(gap.filling, Filling::Mark { .. }), "no room for a mark");
            gap.filling = Filling::Mark { is_needed: true };
        }
    }
}

/// Records. Each is about the next byte.
impl<E: Encoding> Buffer<E> {
    /// Adds a field for a linker to fill, whose offset is in the draft.
    #[inline]
    pub fn relocate(&mut self, relocation: Relocation) {
        self.records.relocations.push(relocation);
    }

    /// Adds what a statement of inline assembly has left.
    pub(crate) fn add_annex(&mut self, annex: crate::assembly::Draft) {
        self.records.annexes.push(annex);
    }

    /// Gives the code that follows a source location.
    #[inline]
    pub fn set_source(&mut self, source: u32) {
        if source != self.records.source.0 {
            self.records.start_line(self.offset(), Location(source));
        }
    }

    /// Notes a mark that an allocator gives, for debuggers.
    pub fn mark(&mut self, mark: crate::Mark) {
        self.records.marks.push((self.offset(), mark));
    }

    /// Says that a fault of the next instruction is this trap.
    pub fn may_trap(&mut self, code: TrapCode) {
        self.records.traps.push(TrapRecord { offset: self.offset(), code });
    }

    /// Changes how an unwinder finds the caller's frame, from the next instruction on.
    #[inline(never)]
    pub fn frame_rule(&mut self, rule: FrameRule) {
        self.records.frame.push(FrameRecord { offset: self.offset(), rule });
    }

    /// Says that the call just written unwinds to `pad`, with this action of the function's exception table.
    pub fn unwinds_to(&mut self, pad: Label, action: u16) {
        self.records.catches.push(Catch { return_offset: self.offset(), pad, action });
    }

    /// Says where the frame keeps its collector's references.
    pub fn set_stack_map(&mut self, map: StackMap) {
        self.records.stack_map = Some(map);
    }

    /// Takes the targets of an indirect jump for the addresses of the function's label symbols. Every copy of that
    /// jump has the same targets, so the first decides.
    pub fn set_block_addresses(&mut self, targets: &[sink::Label]) {
        if self.records.addresses.is_empty() {
            for &target in targets {
                let label = self.label(target);
                self.records.addresses.push(label);
            }
        }
    }
}
