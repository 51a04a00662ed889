//! Writes words to a buffer, and the short sequences that stand for an instruction whose number does not fit.

use super::opcode::*;
use super::{Condition, Reg, immediate};
use crate::relocation::Field;
use luffer_codegen::code::{Buffer, Encoding, Label};
use luffer_codegen::{Access, Referent, Relocation, Size};

/// An instruction that names a label within a limited reach, with its distance zero: a conditional branch, `adr`, or
/// a load of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Branch(pub u32);

impl Branch {
    const ON_FLAGS: u32 = 0x5400_0000;
    const ON_ZERO: u32 = 0x3400_0000;
    const ON_BIT: u32 = 0x3600_0000;
    const LITERAL: u32 = 0x1c00_0000;

    #[inline]
    pub const fn on(condition: Condition) -> Branch {
        Branch(Self::ON_FLAGS | condition.0 as u32)
    }

    /// `cbz`.
    #[inline]
    pub const fn if_zero(size: Size, register: Reg) -> Branch {
        Branch(sized(Self::ON_ZERO, size) | register.d())
    }

    /// `tbz`.
    #[inline]
    pub const fn if_clear(bit: u32, register: Reg) -> Branch {
        Branch(Self::ON_BIT | (bit >> 5) << 31 | (bit & 31) << 19 | register.d())
    }

    #[inline]
    pub const fn negated(self) -> Branch {
        Branch(self.0 ^ if self.0 >> 24 == Self::ON_FLAGS >> 24 { 1 } else { 1 << 24 })
    }

    /// The word that goes this many bytes on.
    #[inline]
    pub const fn by(self, distance: i32) -> u32 {
        self.0 | ((distance >> 2) as u32 & ((1 << self.distance_bits()) - 1)) << 5
    }

    #[inline]
    const fn distance_bits(self) -> u32 {
        if self.0 & 0x7e00_0000 == Self::ON_BIT { 14 } else { 19 }
    }

    #[inline]
    const fn names_data(self) -> bool {
        self.0 & 0x9f00_0000 == ADR || self.0 & 0x3f00_0000 == Self::LITERAL
    }

    /// What stands for a reference to data that is out of reach: its distance in `x17`, added to the sequence's own
    /// address, and then the instruction's work.
    fn far_reference(self) -> [u32; 4] {
        let (here, distance) = (Reg::SCRATCH, Reg::SECOND_SCRATCH);
        let last = match self.0 & 0x9f00_0000 {
            ADR => wide(ADD),
            _ => Transfer::load(true, 4 << (self.0 >> 30)).indexed(Extend::NONE, false),
        };
        let high = MOVK | 1 << 21 | distance.d();
        [ADR | here.d(), MOVZ | distance.d(), high, last | self.0 & 31 | here.n() | distance.m()]
    }

    /// The distance and the last word of such a sequence, if the words start with one.
    #[cfg(feature = "listing")]
    pub fn read_far_reference(words: &[u32]) -> Option<(i32, u32)> {
        const NUMBER: u32 = 0xffff << 5;
        let &[here, low, high, last] = words.first_chunk()?;
        let is_one = [here, low & !NUMBER, high & !NUMBER] == Branch(ADR).far_reference()[..3];
        is_one.then_some((((low & NUMBER) >> 5 | (high & NUMBER) << 11) as i32, last))
    }
}

/// The code of one function.
#[derive(Default)]
pub(crate) struct Assembler {
    buffer: Buffer<Assembler>,
}

luffer_codegen::wraps!(Assembler { buffer: Buffer<Assembler> });

fn append(code: &mut Vec<u8>, word: u32) {
    code.extend_from_slice(&word.to_le_bytes());
}

fn jump_by(distance: i32) -> u32 {
    B | (distance >> 2) as u32 & 0x3ff_ffff
}

impl Encoding for Assembler {
    type Condition = Branch;
    /// Only [`Assembler::name_data`] makes one.
    type Field = ();

    const SHORT_BRANCH: u32 = 4;
    const LONGEST_BRANCH: u32 = 16;
    const FILLER: u8 = 0;
    const MARK: &'static [u8] = &BTI_JUMP.to_le_bytes();

    fn negated(branch: Branch) -> Branch {
        branch.negated()
    }

    fn long_branch(branch: Option<Branch>) -> u32 {
        branch.map_or(4, |branch| if branch.names_data() { 16 } else { 8 })
    }

    #[inline]
    fn reaches(branch: Option<Branch>, distance: i32) -> bool {
        branch.is_none_or(|branch| matches!(distance >> (branch.distance_bits() + 1), 0 | -1))
    }

    #[inline]
    fn write_branch(code: &mut Vec<u8>, branch: Option<Branch>, is_long: bool, distance: i32) {
        match (branch, is_long) {
            (None, _) => append(code, jump_by(distance)),
            (Some(branch), false) => append(code, if branch.names_data() { branch.0 } else { branch.by(distance) }),
            (Some(branch), true) if branch.names_data() => {
                branch.far_reference().into_iter().for_each(|word| append(code, word));
            }
            (Some(branch), true) => {
                append(code, branch.negated().by(8));
                append(code, jump_by(distance - 4));
            }
        }
    }

    fn pad(code: &mut Vec<u8>, length: usize) {
        (0..length / 4).for_each(|_| append(code, NOP));
    }

    fn patch(code: &mut [u8], (): (), distance: i32) {
        let (words, _) = code.as_chunks_mut::<4>();
        if words[0] == (ADR | Reg::SCRATCH.d()).to_le_bytes() {
            for (word, half) in words[1..].iter_mut().zip([distance as u32 & 0xffff, distance as u32 >> 16]) {
                *word = (u32::from_le_bytes(*word) | half << 5).to_le_bytes();
            }
        } else {
            words[0] = Branch(u32::from_le_bytes(words[0])).by(distance).to_le_bytes();
        }
    }
}

impl Assembler {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.put(word.into(), 4);
    }

    /// Writes an instruction with a field for a linker.
    pub fn relocated(&mut self, word: u32, field: Field, access: Access, referent: Referent, addend: i32) {
        let offset = self.offset();
        self.relocate(Relocation { offset, kind: field.into(), access, referent, addend: addend.into() });
        self.word(word);
    }

    /// Copies 32 or 64 bits between general registers, neither of which is `sp`.
    #[inline]
    pub fn copy(&mut self, size: Size, to: Reg, from: Reg) {
        self.word(sized(ORR, size) | to.d() | Reg::ZR.n() | from.m());
    }

    pub fn move_immediate(&mut self, to: Reg, bits: u64) {
        if bits <= 0xffff {
            return self.word(MOVZ | (bits as u32) << 5 | to.d());
        }
        immediate::moves(bits).into_iter().for_each(|word| self.word(word | to.d()));
    }

    /// Sets `to`, in one step, to `from + addend`. Either may be `sp`. It may destroy `x17`.
    pub fn add_immediate(&mut self, to: Reg, from: Reg, addend: i64) {
        let word = immediate::arithmetic(wide(ADD), addend).unwrap_or_else(|| {
            debug_assert_ne!(from, Reg::SECOND_SCRATCH);
            self.move_immediate(Reg::SECOND_SCRATCH, addend.unsigned_abs());
            wide(if addend < 0 { SUB } else { ADD }) | Extend::NONE.by(0) | Reg::SECOND_SCRATCH.m()
        });
        self.word(word | to.d() | from.n());
    }

    /// The word, less its field D, that accesses `base + offset`. What it takes to get there is written first, and
    /// may destroy `x17`.
    #[inline]
    pub fn reach(&mut self, transfer: Transfer, base: Reg, offset: i32) -> u32 {
        transfer.at(offset).map_or_else(|| self.reach_far(transfer, base, offset), |word| word | base.n())
    }

    #[cold]
    fn reach_far(&mut self, transfer: Transfer, base: Reg, offset: i32) -> u32 {
        let scratch = Reg::SECOND_SCRATCH;
        let steps = [offset & !0xfff, offset].into_iter();
        let split = |step: i32| immediate::arithmetic(wide(ADD), step.into()).zip(transfer.at(offset - step));
        if let Some((add, access)) = steps.filter_map(split).next() {
            self.word(add | scratch.d() | base.n());
            return access | scratch.n();
        }
        self.move_immediate(scratch, (offset as u32).into());
        transfer.indexed(Extend { signed: true, from: Size::Long }, false) | base.n() | scratch.m()
    }

    /// Loads a constant of 4, 8 or 16 bytes into a vector register. It may destroy `x16` and `x17`.
    pub fn load_constant(&mut self, to: Reg, bytes: u8, bits: u128) {
        let constant = self.constant(bytes, bits);
        self.name_data(Branch(Branch::LITERAL | (bytes.ilog2() - 2) << 30 | to.d()), constant);
    }

    /// Puts the address of a jump table in `x17`. It may destroy `x16`.
    pub fn address_table(&mut self, table: Label) {
        self.name_data(Branch(ADR | Reg::SECOND_SCRATCH.d()), table);
    }

    /// The reference grows as a branch does, unless it reaches past all the data.
    fn name_data(&mut self, reference: Branch, data: Label) {
        self.refer((), data, 0);
        let end = self.end_of_data();
        self.jump_if(reference, end);
    }
}
