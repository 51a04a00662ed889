//! The code of a function's defences. Marks and signatures are hints, which a processor without them passes over.

use super::Emitter;
use crate::abi::Aapcs64;
use crate::encode::opcode::*;
use crate::encode::{Branch, Reg};
use crate::frame::FrameLayout;
use crate::relocation::Field;
use luffer_codegen::convention::CallingConvention;
use luffer_codegen::select::GuardStep;
use luffer_codegen::{Access, FrameRule, Location, Referent, Size};
use luffer_ir::ClearedRegisters;

/// The C library's global that holds the guard's value.
const GUARD_VALUE: Referent = Referent::Helper("__stack_chk_guard");

impl Emitter<'_> {
    /// Even a function that is only called directly is marked, since a linker's veneer jumps to it by a register.
    pub(super) fn mark_entry(&mut self) {
        if self.environment.hardening.marks_targets {
            self.asm.mark_targets(self.plan.summary.returns_twice);
            self.asm.word(BTI_CALL);
        }
    }

    /// A jump may reach a function's mark only through `x16` or `x17`.
    pub(super) fn jump_to_function(&mut self, mut callee: Reg) {
        if self.asm.marks_targets() {
            self.asm.copy(Size::Quad, Reg::SCRATCH, callee);
            callee = Reg::SCRATCH;
        }
        self.asm.word(BR | callee.n());
    }

    /// Whether the return address is signed while it is in the frame.
    pub(super) fn signs_return(&self) -> bool {
        let mut saved = self.layout.saves.iter().flat_map(|save| save.each());
        self.environment.hardening.guards_returns && saved.any(|(register, _)| register == Reg::LR)
    }

    /// Signs or checks the return address, with the stack pointer as it was on entry.
    pub(super) fn flip_signing(&mut self, word: u32) {
        if self.signs_return() {
            self.asm.word(word);
            self.asm.frame_rule(FrameRule::FlipSigning);
        }
    }

    /// Checks the return address, where `entry` holds what the stack pointer was on entry.
    pub(super) fn authenticate_with(&mut self, entry: Reg) {
        if self.signs_return() {
            self.asm.copy(Size::Quad, Reg::SCRATCH, entry);
            self.asm.copy(Size::Quad, Reg::SECOND_SCRATCH, Reg::LR);
            self.asm.word(AUTIA1716);
            self.asm.copy(Size::Quad, Reg::LR, Reg::SECOND_SCRATCH);
            self.asm.frame_rule(FrameRule::FlipSigning);
        }
    }

    /// Takes the signature off a copy of the return address. The link register is saved, and so is free.
    pub(super) fn strip_signature(&mut self, to: Reg, from: Reg) {
        self.asm.copy(Size::Quad, Reg::LR, from);
        self.asm.word(XPACLRI);
        self.asm.copy(Size::Quad, to, Reg::LR);
    }

    pub(super) fn guard(&mut self, step: GuardStep, value: Reg) {
        let (load, store) = (Transfer::load(false, 8), Transfer::store(false, 8));
        self.asm.relocated(ADRP | value.d(), Field::GotPage, Access::Got, GUARD_VALUE, 0);
        self.asm.relocated(load.0 | value.d() | value.n(), Field::GotLow, Access::Got, GUARD_VALUE, 0);
        self.asm.word(load.0 | value.d() | value.n());
        let offset = self.layout.locals + self.plan.guard.expect("the frame has a guard");
        let access =
            self.asm.reach(if step == GuardStep::Write { store } else { load }, FrameLayout::base(self.plan), offset);
        if step == GuardStep::Write {
            self.asm.word(access | value.d());
            return self.asm.move_immediate(value, 0);
        }
        self.asm.word(access | Reg::SCRATCH.d());
        self.asm.word(wide(SUB) | Reg::SCRATCH.d() | Reg::SCRATCH.n() | value.m());
        self.asm.move_immediate(value, 0);
        self.asm.word(Branch::if_zero(Size::Quad, Reg::SCRATCH).by(8));
        self.call_referent(GuardStep::FAILURE);
    }

    /// Sets the registers that a call destroys to zero, but for those of `results`.
    #[cold]
    pub(super) fn clear_registers(&mut self, results: &[Location]) {
        let clears_vectors = self.environment.hardening.cleared_registers == ClearedRegisters::All;
        let free = Aapcs64::CALLER_SAVED.iter().filter(|&register| !results.contains(&Location::Reg(register)));
        for register in free.map(Reg::from).chain([Reg::SCRATCH, Reg::SECOND_SCRATCH]) {
            match register.is_vector() {
                false if register != Reg::LR => self.asm.move_immediate(register, 0),
                true if clears_vectors => self.make_vector(register, 0),
                _ => {}
            }
        }
    }
}
