//! Gives every gap of a draft its final length, and copies the code out around them.
//!
//! Branches start short, and those that do not reach grow. Growing one can push another out of reach, so after a few
//! rounds the doubtful ones all grow, which keeps the work linear.

use super::buffer::{Buffer, Constant, Filling, Gap, LabelUse, Place, UNBOUND, WideConstant};
use super::encoding::{Encoding, Label};
use luffer_ir::sort_by_number;
use std::ops::Range;

/// Rounds of relaxation after which a branch stays short only if nothing could push it out of reach.
const EXACT_ROUNDS: usize = 6;
/// The bytes of an entry of a jump table.
const ENTRY: usize = 4;

impl<E: Encoding> Gap<E> {
    /// The final length, if the gap starts at `address`.
    fn length(&self, address: u32) -> u32 {
        match self.filling {
            Filling::Branch { is_long: false, .. } => E::SHORT_BRANCH,
            Filling::Branch { is_long: true, condition, .. } => E::long_branch(condition),
            Filling::Padding { power, at_most, .. } => {
                let padding = address.wrapping_neg() & ((1 << power) - 1);
                if padding <= at_most { padding } else { 0 }
            }
            Filling::Mark { is_needed } => u32::from(is_needed) * E::MARK.len() as u32,
            Filling::Deferred { length, .. } => length,
        }
    }

    /// The most that its final length can be.
    fn longest(&self) -> u32 {
        match self.filling {
            Filling::Branch { .. } => E::LONGEST_BRANCH,
            Filling::Padding { at_most, .. } => at_most,
            Filling::Mark { .. } | Filling::Deferred { .. } => self.length(0),
        }
    }
}

impl<E: Encoding> Buffer<E> {
    /// Lays the function out in `code`, which must start at a multiple of every alignment asked for, and of 16.
    pub fn finish(&mut self, code: &mut Vec<u8>) -> Layout<'_, E> {
        self.bind_end_of_data();
        if self.marks_targets {
            self.settle_marks();
        }
        self.relax();
        code.clear();
        code.reserve(self.offset().wrapping_add(self.shifts[self.gaps.len()]) as usize);
        self.copy_out(code);
        let code_length = code.len() as u32;
        self.append_constants(code);
        self.append_jump_tables(code);
        for &LabelUse { place, field, target, addend } in &self.label_uses {
            let at = self.address(place);
            let distance = self.address_of(target).wrapping_sub(at).wrapping_add_signed(addend);
            E::patch(&mut code[at as usize..], field, distance as i32);
        }
        Layout { buffer: self, cursor: 0, code_length }
    }

    /// The marks of the function that was laid out last, with their final offsets.
    pub(crate) fn marks(&self, code_length: u32) -> Vec<(u32, crate::Mark)> {
        let mut layout = Layout { buffer: self, cursor: 0, code_length };
        self.records.marks.iter().map(|&(offset, mark)| (layout.offset(offset), mark)).collect()
    }

    #[inline]
    fn address(&self, place: Place) -> u32 {
        place.offset.wrapping_add(self.shifts[place.gaps as usize])
    }

    #[inline]
    fn address_of(&self, label: Label) -> u32 {
        debug_assert_ne!(self.labels[label.0 as usize].offset, UNBOUND.offset, "{label:?} is never bound");
        self.address(self.labels[label.0 as usize])
    }

    fn relax(&mut self) {
        for round in 0.. {
            // One round assumes the worst of every gap, so that what it leaves short is sure to reach.
            let is_pessimistic = round == EXACT_ROUNDS;
            self.measure(is_pessimistic);
            if !self.grow_branches() && !is_pessimistic {
                return;
            }
        }
    }

    fn measure(&mut self, is_pessimistic: bool) {
        self.shifts.clear();
        self.shifts.push(0);
        let mut shift = 0u32;
        self.shifts.extend(self.gaps.iter().map(|gap| {
            let length = if is_pessimistic { gap.longest() } else { gap.length(gap.offset.wrapping_add(shift)) };
            shift = shift.wrapping_add(length).wrapping_sub(gap.draft_length());
            shift
        }));
    }

    fn grow_branches(&mut self) -> bool {
        let mut grew = false;
        for (gap, shift) in self.gaps.iter_mut().zip(&self.shifts) {
            if let Filling::Branch { condition, target, is_long: is_long @ false } = &mut gap.filling {
                let target = self.labels[target.0 as usize];
                let target = target.offset.wrapping_add(self.shifts[target.gaps as usize]);
                *is_long = !E::reaches(*condition, target.wrapping_sub(gap.offset.wrapping_add(*shift)) as i32);
                grew |= *is_long;
            }
        }
        grew
    }

    fn copy_out(&self, code: &mut Vec<u8>) {
        let mut copied = 0;
        for gap in &self.gaps {
            code.extend_from_slice(&self.draft[copied..gap.offset as usize]);
            copied = (gap.offset + gap.draft_length()) as usize;
            let start = code.len() as u32;
            match gap.filling {
                Filling::Branch { condition, target, is_long } => {
                    E::write_branch(code, condition, is_long, self.address_of(target).wrapping_sub(start) as i32);
                }
                Filling::Padding { filler: Some(byte), .. } => code.resize((start + gap.length(start)) as usize, byte),
                Filling::Padding { .. } => E::pad(code, gap.length(start) as usize),
                Filling::Mark { .. } => code.extend_from_slice(&E::MARK[..gap.length(start) as usize]),
                Filling::Deferred { from, length } => {
                    code.extend_from_slice(&self.draft[from as usize..][..length as usize]);
                }
            }
            debug_assert_eq!(code.len() as u32 - start, gap.length(start), "a gap is not as long as it was measured");
        }
        code.extend_from_slice(&self.draft[copied..self.deferred_start.unwrap_or(self.offset()) as usize]);
    }

    /// The widest go first, so that only the first needs padding.
    fn append_constants(&mut self, code: &mut Vec<u8>) {
        sort_by_number(&mut self.wide_constants, |constant| -(constant.bytes.len() as i64));
        for WideConstant { label, bytes } in &self.wide_constants {
            self.labels[label.0 as usize] = start_data::<E>(code, bytes.len());
            code.extend_from_slice(bytes);
        }
        sort_by_number(&mut self.constants, |constant| -i64::from(constant.size));
        for &Constant { label, size, bits } in &self.constants {
            self.labels[label.0 as usize] = start_data::<E>(code, size.into());
            code.extend_from_slice(&bits.to_le_bytes()[..size.into()]);
        }
    }

    fn append_jump_tables(&mut self, code: &mut Vec<u8>) {
        for entries in self.table_entries.chunk_by(|a, b| a.0 == b.0) {
            let table = start_data::<E>(code, ENTRY);
            self.labels[entries[0].0.0 as usize] = table;
            for &(_, target) in entries {
                code.extend_from_slice(&self.address_of(target).wrapping_sub(table.offset).to_le_bytes());
            }
        }
    }
}

/// Aligns the end of the finished code. A place after no gaps has the same offset in the draft and in the code.
fn start_data<E: Encoding>(code: &mut Vec<u8>, alignment: usize) -> Place {
    code.resize(code.len().next_multiple_of(alignment), E::FILLER);
    Place { offset: code.len() as u32, gaps: 0 }
}

/// Where everything in the draft ended up.
pub struct Layout<'a, E: Encoding> {
    pub(super) buffer: &'a Buffer<E>,
    /// How many gaps came before the offset last asked for.
    cursor: usize,
    /// The length of the code, without the data after it.
    pub code_length: u32,
}

impl<E: Encoding> Layout<'_, E> {
    /// The final offset of an offset in the draft. Quickest when offsets are asked for in order.
    #[inline]
    pub fn offset(&mut self, draft_offset: u32) -> u32 {
        let gaps = &self.buffer.gaps;
        if self.cursor > 0 && gaps[self.cursor - 1].offset >= draft_offset {
            self.cursor = gaps.partition_point(|gap| gap.offset < draft_offset);
        }
        while gaps.get(self.cursor).is_some_and(|gap| gap.offset < draft_offset) {
            self.cursor += 1;
        }
        draft_offset.wrapping_add(self.buffer.shifts[self.cursor])
    }

    /// The final offset of a label.
    pub fn label(&self, label: Label) -> u32 {
        self.buffer.address_of(label)
    }

    /// The bytes of each jump table.
    pub fn jump_tables(&self) -> impl Iterator<Item = Range<u32>> {
        self.buffer.table_entries.chunk_by(|a, b| a.0 == b.0).map(|entries| {
            let start = self.label(entries[0].0);
            start..start + (ENTRY * entries.len()) as u32
        })
    }
}
