//! The code of a function's defences.

use super::Emitter;
use crate::abi::{CALLER_SAVED, HIGH_VECTORS, K0, MASKS};
use crate::encode::Size::Quad;
use crate::encode::{Alu, Assembler, Base, Condition, Length, Mem, Reg, opcode};
use crate::inst::encoded;
use luffer_codegen::code::Encoding;
use luffer_codegen::select::GuardStep;
use luffer_codegen::{Location, PReg, RegSet};
use luffer_ir::ClearedRegisters;

/// Where glibc and musl keep the guard's value, from the thread pointer.
const GUARD_VALUE: i32 = 0x28;

impl Emitter<'_> {
    pub(super) fn mark_entry(&mut self) {
        if self.environment.hardening.marks_targets {
            self.asm.mark_targets(self.plan.summary.returns_twice);
            if !self.environment.options.is_only_called {
                self.asm.bytes(Assembler::MARK);
            }
        }
    }

    pub(super) fn guard(&mut self, step: GuardStep, scratch: Reg) {
        let guard = self.layout.locals.offset(self.plan.guard.expect("the frame has a guard"));
        self.asm.binary(opcode::LOAD.wide(), scratch, Mem::new(Base::Thread, GUARD_VALUE));
        if step == GuardStep::Write {
            self.asm.binary(opcode::STORE.wide(), scratch, guard);
            return self.asm.zero(scratch);
        }
        let intact = self.asm.new_label();
        self.asm.binary(Alu::Sub.load(Quad), scratch, guard);
        self.asm.jump_if(Condition::Equal, intact);
        self.asm.call_symbol(GuardStep::FAILURE);
        self.asm.bind(intact);
    }

    /// Sets the registers that a call destroys to zero, but for those of `results`.
    #[cold]
    pub(super) fn clear_registers(&mut self, results: &[Location]) {
        let clears_vectors = self.environment.hardening.cleared_registers == ClearedRegisters::All;
        let absent = if self.environment.features.has_avx512() { RegSet::EMPTY } else { HIGH_VECTORS | K0 | MASKS };
        let is_free = |&register: &PReg| !results.contains(&Location::Reg(register));
        for register in (CALLER_SAVED - absent).iter().filter(is_free) {
            match encoded(register) {
                vector if !vector.is_general() && !clears_vectors => {}
                mask if (K0 | MASKS).contains(register) => {
                    self.asm.vector_binary(opcode::KXORW, Length::Ymm, mask, mask, mask)
                }
                other => self.asm.zero(other),
            }
        }
    }
}
