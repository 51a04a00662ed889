//! Encodes vector instructions by their [`Layout`].

use super::{Emitter, register};
use crate::encode::opcode::*;
use crate::encode::{Immediate, Length, Masking, Reg, Rm, Size, VectorOperands};
use crate::inst::{Decoration, Inst, Layout};
use luffer_codegen::Location;

/// How far the forms of a fused multiply-add lie from the one named 132.
const FORM_213: u8 = 0x10;
const FORM_231: u8 = 0x20;

impl Emitter<'_> {
    pub(super) fn vector(&mut self, layout: Layout, inst: &Inst, at: &[Location]) {
        let (mut opcode, length, first) = (inst.opcode, inst.length, register(at[0]));
        // What prepares the result goes before `rm` is resolved, since that notes where a fault may come.
        match layout {
            Layout::Merge if self.merges_with_zero(inst, at) => self.asm.zero(first),
            Layout::Fused if !at[1..].contains(&at[0]) => self.asm.move_bytes(length.bytes(), first, register(at[1])),
            Layout::Gather => self.prepare_gather(inst, at),
            _ => {}
        }
        let mut operands = VectorOperands::new(length, first, self.rm(&inst.place, at));
        if opcode.takes_immediate() {
            operands.immediate = Immediate::byte(inst.immediate);
        }
        match inst.decoration {
            Decoration::None => {}
            Decoration::Broadcast => operands.broadcasts = true,
            Decoration::Masked(masking) => operands.mask = Some((register(at[at.len() - 1]), masking)),
        }
        match layout {
            Layout::Unary => {}
            Layout::Binary => operands.extra = Some(register(at[1])),
            Layout::Ternary => operands.extra = Some(register(at[2])),
            Layout::Shift => (operands.reg, operands.extra) = (None, Some(first)),
            Layout::Merge => {
                operands.extra = Some(match operands.rm {
                    Rm::Reg(input) if input.is_vector() => input,
                    _ => first,
                });
            }
            Layout::Blend => {
                let selector = register(at[at.len() - 1]).0 - Reg::xmm(0).0;
                (operands.extra, operands.immediate) =
                    (Some(register(at[1])), Immediate::byte(i32::from(selector) << 4));
            }
            Layout::Fused => {
                let (addend, a) = (register(at[1]), register(at[2]));
                (opcode, operands.extra, operands.rm) = match operands.rm {
                    b if first == a && first != addend => (opcode, Some(addend), b),
                    b if b == first.into() && first != addend => (opcode, Some(addend), a.into()),
                    b => (opcode.plus(FORM_231), Some(a), b),
                };
            }
            Layout::FusedWithAddend => (opcode, operands.extra) = (opcode.plus(FORM_213), Some(register(at[2]))),
            Layout::Gather => match register(at[1]) {
                mask if mask.is_mask() => operands.mask = Some((mask, Masking::Merge)),
                mask => operands.extra = Some(mask),
            },
        }
        self.asm.vector(opcode, &operands);
    }

    /// Whether an instruction that writes only the low lane would wait for what its result's register held before.
    fn merges_with_zero(&self, inst: &Inst, at: &[Location]) -> bool {
        match at.get(1).filter(|_| inst.place.anchor == crate::inst::Anchor::Operand) {
            Some(&input @ Location::Reg(_)) => input != at[0] && !(self.asm.has_avx && register(input).is_vector()),
            _ => true,
        }
    }

    /// A gather keeps the lanes that are off, and destroys its mask.
    fn prepare_gather(&mut self, inst: &Inst, at: &[Location]) {
        let (to, scratch, has_mask) = (register(at[0]), register(at[1]), inst.place.first > 2);
        self.asm.zero(to);
        if has_mask {
            self.asm.move_bytes(if scratch.is_mask() { 8 } else { inst.length.bytes() }, scratch, register(at[2]));
        } else if scratch.is_mask() {
            self.asm.vector_binary(KXNORW.for_masks(Size::Word), Length::Ymm, scratch, Reg::mask(0), Reg::mask(0));
        } else {
            self.asm.ones(inst.length, scratch);
        }
    }
}
