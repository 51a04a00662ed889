//! Rules for the stack and the registers that no allocator hands out.

use super::Selector;
use super::build::{Draft, Source};
use crate::encode::Reg;
use crate::frame::PINNED;
use crate::inst::{Anchor, Form};
use luffer_codegen::select::*;
use luffer_codegen::{Effects, Kind, Operand, VReg};
use luffer_ir::family::FrameOperation;
use luffer_ir::{Inst, PTR, Value};

impl Selector<'_, '_> {
    pub(super) fn use_frame(&mut self, operation: FrameOperation, inst: Inst) {
        let (function, data) = (self.function, self.function.data(inst));
        let result = match operation {
            FrameOperation::Alloca => {
                let (to, size, scratch) = (self.fresh(Kind::Int64), self.reg(data.operand(0)), self.fresh(Kind::Int64));
                let draft = Draft::of(Form::Alloca).with(Operand::def_early(to)).with(Operand::temp(scratch));
                self.emit_framed(draft.read(size).immediate(data.immediate() as i32));
                to
            }
            FrameOperation::StackSave => self.read_register(Reg::RSP),
            FrameOperation::FrameAddress => self.read_register(Reg::RBP),
            FrameOperation::ReturnAddress => self.load_register(FRESH, PTR, Source::frame(Anchor::Incoming, -8)),
            FrameOperation::Pinned => {
                let to = self.result(function.result(inst));
                return self.emit(Draft::of(Form::ReadRegister(PINNED)).def(to));
            }
            FrameOperation::StackRestore => return self.write_register(Reg::RSP, data.operand(0)),
            FrameOperation::SetPinned => return self.write_register(PINNED, data.operand(0)),
            FrameOperation::Roots => {
                let slot = self.memory(data.operand(0), 0);
                return self.emit(Draft::of(Form::Roots).rm(slot));
            }
            FrameOperation::LifetimeStart | FrameOperation::LifetimeEnd => unreachable!("the plan schedules no marker"),
        };
        self.bind(function.result(inst), result);
    }

    fn read_register(&mut self, register: Reg) -> VReg {
        let to = self.fresh(Kind::Int64);
        self.emit_framed(Draft::of(Form::ReadRegister(register)).def(to));
        to
    }

    fn write_register(&mut self, register: Reg, value: Value) {
        let value = self.reg(value);
        self.emit_framed(Draft::of(Form::WriteRegister(register)).read(value));
    }

    fn emit_framed(&mut self, draft: Draft) {
        self.emit_with(draft.inst, draft.operands(), Effects::FRAME);
    }
}
