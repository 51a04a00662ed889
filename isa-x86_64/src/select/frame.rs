//! Rules for the stack and the registers that no allocator hands out.

use super::Selector;
use super::build::{Draft, Source};
use crate::encode::Reg;
use crate::frame::PINNED;
use crate::inst::{Anchor, Form, Inst};
use luffer_codegen::select::*;
use luffer_codegen::{Effects, Kind, Operand, VReg};
use luffer_ir::{PTR, Value};

impl FrameRules for Selector<'_, '_> {
    fn alloca(&mut self, size: Value, alignment: u32) -> VReg {
        let (to, size, scratch) = (self.fresh(Kind::Int64), self.reg(size), self.fresh(Kind::Int64));
        let draft = Draft::of(Form::Alloca).with(Operand::def_early(to)).with(Operand::temp(scratch));
        let draft = draft.read(size).immediate(alignment as i32);
        self.emit_with(draft.inst, draft.operands(), Effects::FRAME);
        to
    }

    fn read_reserved(&mut self, to: VReg, register: Reserved, effects: Effects) {
        self.emit_with(Inst::of(Form::ReadRegister(reserved(register))), &[Operand::def(to)], effects);
    }

    fn write_reserved(&mut self, register: Reserved, from: VReg) {
        self.emit_with(Inst::of(Form::WriteRegister(reserved(register))), &[Operand::read(from)], Effects::FRAME);
    }

    fn return_address(&mut self) -> VReg {
        self.load_register(FRESH, PTR, Source::frame(Anchor::Incoming, -8))
    }

    fn roots(&mut self, slot: Value) {
        let slot = self.memory(slot, 0);
        self.emit(Draft::of(Form::Roots).rm(slot));
    }

    fn guard(&mut self, step: GuardStep, scratch: VReg) {
        self.emit_with(Inst::of(Form::Guard(step)), &[Operand::temp(scratch)], Effects::FRAME);
    }
}

fn reserved(register: Reserved) -> Reg {
    match register {
        Reserved::Stack => Reg::RSP,
        Reserved::Frame => Reg::RBP,
        Reserved::Pinned => PINNED,
    }
}
