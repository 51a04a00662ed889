//! Rules for terminators.

use super::Selector;
use super::build::{Draft, Test};
use crate::encode::Size;
use crate::inst::{Form, Then};
use luffer_codegen::select::*;
use luffer_codegen::{Effects, Kind, Operand, size_of};
use luffer_ir::{Inst, Value};

impl<'a> Blocks<'a> for Selector<'a, '_> {
    #[inline]
    fn branch(&mut self, test: Test) {
        self.leave_by(&test.draft.then(Then::Branch(test.condition)));
    }

    fn switch(&mut self, inst: Inst) {
        let value = self.function.operands(inst)[0];
        let size = size_of(self.function.type_of(value));
        let value = self.source(value, size);
        let value = self.extend(false, size, size.widened(), value);
        let scratch = [(); 2].map(|()| Operand::temp(self.fresh(Kind::Int64)));
        let draft = Draft::sized(
            Form::Switch { is_extended: self.is_extended(false, value, size, Size::Quad) },
            size.widened(),
        );
        let draft = draft.read(value).with(scratch[0]).with(scratch[1]).immediate(inst.0 as i32);
        self.leave(draft.inst, draft.operands(), Effects { unique: true, ..draft.effects() });
    }

    fn indirect_jump(&mut self, address: Value) {
        let address = self.source(address, Size::Quad);
        self.leave_by(&Draft::of(Form::IndirectJump).rm(address));
    }

    fn trap(&mut self, code: u32) {
        self.leave_by(&Draft::of(Form::Trap).immediate(code as i32));
    }

    fn unreachable(&mut self) {
        self.leave_by(&Draft::of(Form::Unreachable));
    }
}

impl Selector<'_, '_> {
    fn leave_by(&mut self, draft: &Draft) {
        self.leave(draft.inst, draft.operands(), draft.effects());
    }
}
