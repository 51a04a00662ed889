//! Encodes vector and mask instructions, each with the shortest of the prefixes that can say it: SSE's, VEX or EVEX.

use super::instructions::{address_rex, based_address};
use super::opcode::*;
use super::{Assembler, Base, Immediate, Mem, Reg, Rm, Size};

/// How much of the vector registers an instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Length {
    /// 16 bytes, or one scalar.
    Xmm,
    /// 32 bytes.
    Ymm,
    /// 64 bytes.
    Zmm,
}

impl Length {
    /// The least that holds this many bytes.
    #[inline]
    pub const fn holding(bytes: u32) -> Length {
        match bytes {
            ..=16 => Length::Xmm,
            17..=32 => Length::Ymm,
            _ => Length::Zmm,
        }
    }

    /// 16, 32 or 64.
    #[inline]
    pub const fn bytes(self) -> u32 {
        16 << self as u32
    }
}

/// What becomes of the lanes that a mask register leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Masking {
    /// They stay as they were. In a mask register they are cleared.
    Merge,
    /// They are cleared.
    Zero,
}

/// All that a vector instruction has besides its opcode.
#[derive(Clone, Copy, Debug)]
pub struct VectorOperands {
    /// The length.
    pub length: Length,
    /// ModRM's `reg`, or none for the opcode's digit.
    pub reg: Option<Reg>,
    /// `vvvv`. SSE has no such field, so there it must be the register that is overwritten.
    pub extra: Option<Reg>,
    /// ModRM's `r/m`.
    pub rm: Rm,
    /// `rm` is one lane in memory, which serves for all.
    pub broadcasts: bool,
    /// The mask register that chooses lanes, which is not `k0`.
    pub mask: Option<(Reg, Masking)>,
    /// The immediate.
    pub immediate: Immediate,
}

impl VectorOperands {
    /// `reg` and `rm`, and nothing else.
    #[inline]
    pub fn new(length: Length, reg: Reg, rm: impl Into<Rm>) -> VectorOperands {
        let (reg, rm, immediate) = (Some(reg), rm.into(), Immediate::NONE);
        VectorOperands { length, reg, extra: None, rm, broadcasts: false, mask: None, immediate }
    }

    fn needs_evex(&self) -> bool {
        let last = match self.rm {
            Rm::Reg(register) => Some(register),
            Rm::Mem(address) => address.index,
        };
        let registers = [self.reg, self.extra, last].map(|register| register.map_or(0, |register| register.0));
        self.length == Length::Zmm || self.broadcasts || self.mask.is_some() || registers.iter().any(|&it| it >= 32)
    }
}

/// The field of VEX and EVEX that stands for a mandatory prefix.
fn implied_prefix(opcode: Opcode) -> u8 {
    match opcode.prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    }
}

impl Assembler {
    /// Any vector or mask instruction.
    pub fn vector(&mut self, opcode: Opcode, operands: &VectorOperands) {
        let VectorOperands { length, extra, rm, immediate, .. } = *operands;
        let reg = operands.reg.unwrap_or(Reg(opcode.flags & 7));
        if self.has_avx {
            let is_evex = opcode.has_evex() && (opcode.needs_evex() || operands.needs_evex());
            return self.with_vector_prefix(opcode, reg, operands, is_evex);
        }
        debug_assert!(length == Length::Xmm && !opcode.needs_evex() && !operands.needs_evex());
        debug_assert!(extra.is_none_or(|extra| extra == reg || Rm::Reg(extra) == rm), "SSE overwrites an input");
        self.binary_immediate(opcode, reg, rm, immediate);
    }

    /// A vector instruction with the operands `reg` and `rm`.
    #[inline]
    pub fn vector_unary(&mut self, opcode: Opcode, length: Length, reg: Reg, rm: impl Into<Rm>) {
        self.vector(opcode, &VectorOperands::new(length, reg, rm));
    }

    /// A vector instruction that combines `a` and `b`. Without AVX, `to` must be `a`.
    #[inline]
    pub fn vector_binary(&mut self, opcode: Opcode, length: Length, to: Reg, a: Reg, b: impl Into<Rm>) {
        self.vector(opcode, &VectorOperands { extra: Some(a), ..VectorOperands::new(length, to, b) });
    }

    /// An instruction on general registers with a VEX prefix, whose `vvvv` field names `extra`.
    pub fn vex(&mut self, opcode: Opcode, reg: Reg, extra: Reg, rm: impl Into<Rm>) {
        let operands = VectorOperands { extra: Some(extra), ..VectorOperands::new(Length::Xmm, reg, rm) };
        self.with_vector_prefix(opcode, reg, &operands, false);
    }

    fn with_vector_prefix(&mut self, opcode: Opcode, reg: Reg, operands: &VectorOperands, is_evex: bool) {
        let VectorOperands { length, rm, broadcasts, mask, immediate, .. } = *operands;
        let extra = operands.extra.unwrap_or(Reg(0));
        // A register in `rm` lends its fifth bit to X, and a vector index takes that of `vvvv`.
        let (rm_bits, highest_index) = match &rm {
            Rm::Reg(rm) => (rm.highest() << 1 | rm.high(), 0),
            Rm::Mem(address) => (address_rex(address), address.index.map_or(0, Reg::highest)),
        };
        let (rex, middle) = (reg.high() << 2 | rm_bits, (!extra.0 & 15) << 3 | implied_prefix(opcode));
        if let Rm::Mem(Mem { base: Base::Thread, .. }) = rm {
            self.bytes(&[0x64]);
        }
        let mut unit = 0;
        if is_evex {
            let masking = mask.map_or(0, |(mask, masking)| u8::from(masking == Masking::Zero) << 7 | mask.low());
            let highest_extra = extra.highest() | highest_index;
            self.bytes(&[
                0x62,
                !(rex << 1 | reg.highest()) << 4 | opcode.escape(),
                u8::from(opcode.is_evex_wide()) << 7 | middle | 4,
                masking | (length as u8) << 5 | u8::from(broadcasts) << 4 | (highest_extra ^ 1) << 3,
                opcode.byte,
            ]);
            let lane = opcode.broadcast_size().filter(|_| broadcasts);
            debug_assert_eq!(lane.is_some(), broadcasts);
            unit = lane.map_or(opcode.memory_bytes(length), Size::bytes).ilog2();
        } else {
            let is_high = matches!(rm, Rm::Reg(rm) if rm.highest() != 0);
            debug_assert!(reg.highest() | extra.highest() | highest_index == 0 && !is_high, "{opcode:?} has no EVEX");
            debug_assert!(length < Length::Zmm && mask.is_none() && !broadcasts, "{opcode:?} has no EVEX");
            let (wide, last) = (u8::from(opcode.has(Opcode::WIDE)), middle | (length as u8) << 2);
            if opcode.escape() == 1 && wide == 0 && rex & 3 == 0 {
                self.bytes(&[0xc5, (!rex & 4) << 5 | last, opcode.byte]);
            } else {
                self.bytes(&[0xc4, !rex << 5 | opcode.escape(), wide << 7 | last, opcode.byte]);
            }
        }
        match rm {
            Rm::Reg(rm) => self.bytes(&[0xc0 | reg.low() << 3 | rm.low()]),
            Rm::Mem(address @ Mem { base: Base::Reg(base), .. }) => {
                self.write(|out| based_address(out, reg, base, &address, unit))
            }
            Rm::Mem(address) => self.baseless_address(reg, &address, immediate.bytes),
        }
        self.put(immediate.value as u64, immediate.bytes.into());
    }

    /// Moves 4, 8, 16, 32 or 64 bytes between vector registers, or between one and memory of any alignment. A mask
    /// register moves whole.
    pub fn move_bytes(&mut self, bytes: u32, to: impl Into<Rm>, from: impl Into<Rm>) {
        let (register, other, stores) = match (to.into(), from.into()) {
            (Rm::Reg(to), from) => (to, from, false),
            (to, Rm::Reg(from)) => (from, to, true),
            _ => unreachable!("no instruction moves from memory to memory"),
        };
        let load = match other {
            _ if register.is_mask() => KMOVW.for_masks(Size::Quad),
            Rm::Reg(_) => MOVAPS,
            Rm::Mem(_) if bytes < 16 => MOVUPS.scalar(bytes == 8),
            Rm::Mem(_) => MOVUPS,
        };
        self.vector_unary(load.plus(stores.into()), Length::holding(bytes), register, other);
    }

    /// Sets every bit of a vector register.
    pub fn ones(&mut self, length: Length, to: Reg) {
        let operands = VectorOperands { extra: Some(to), ..VectorOperands::new(length, to, to) };
        if operands.needs_evex() {
            self.vector(VPTERNLOGD, &VectorOperands { immediate: Immediate::byte(0xff), ..operands });
        } else {
            self.vector(PCMPEQD, &operands);
        }
    }

    /// `vzeroupper`.
    pub fn zero_upper(&mut self) {
        self.bytes(&[0xc5, 0xf8, 0x77]);
    }
}
