//! Rules for terminators, calls and the frame.

use super::Selector;
use super::build::{Draft, Test};
use super::memory::Address;
use crate::encode::opcode::ADD_IMMEDIATE;
use crate::encode::{D, Reg};
use crate::frame::PINNED;
use crate::inst::{CLASSES, Form, Inst, TAIL_CALLEE};
use luffer_codegen::select::*;
use luffer_codegen::{Classes, Effects, Kind, Operand, Size, VReg, size_of};
use luffer_ir::{Definition, PTR, TrapCode, Value};

impl<'a> Blocks<'a> for Selector<'a, '_> {
    #[inline]
    fn branch(&mut self, test: Test) {
        let draft = match test.shortcut {
            Some(branch) => Draft::of(Form::BranchOnRegister, branch.0).field(D, test.draft.operands()[0]),
            None => {
                let mut last = self.all_but_last(&test);
                last.inst.form = Form::Branch(test.condition);
                last
            }
        };
        self.leave(draft.inst, draft.operands(), Effects::NONE);
    }

    fn switch(&mut self, inst: luffer_ir::Inst) {
        let value = self.function.operands(inst)[0];
        let is_wide = size_of(self.function.type_of(value)) == Size::Quad;
        let operands = [Operand::read(self.widened_value(false, value)), Operand::temp(self.fresh(Kind::Int64))];
        let inst = Inst { word: inst.0, ..Inst::of(Form::Switch { is_wide }) };
        self.leave(inst, &operands, Effects { unique: true, ..Effects::NONE });
    }

    fn indirect_jump(&mut self, address: Value) {
        let address = self.reg(address);
        self.leave(Inst::of(Form::IndirectJump), &[Operand::read(address)], Effects::NONE);
    }

    fn trap(&mut self, code: u32) {
        self.leave(Inst::of(Form::Trap(TrapCode(code))), &[], Effects::NONE);
    }

    fn unreachable(&mut self) {
        self.leave(Inst::of(Form::Unreachable), &[], Effects::NONE);
    }
}

impl<'a> Calls<'a> for Selector<'a, '_> {
    const RETURN: Inst = Inst::of(Form::Return);

    #[inline]
    fn call_instruction(&mut self, kind: CallKind, callee: Value, operands: &mut Operands) -> Inst {
        let is_tail = matches!(kind, CallKind::Tail { .. });
        if let Definition::Symbol(symbol, 0) = self.function.definition(callee) {
            return Inst { word: symbol.0, ..Inst::of(Form::Call { kind, is_direct: true }) };
        }
        let callee = Operand::read(self.reg(callee));
        operands.push(if is_tail { callee.fixed(TAIL_CALLEE.allocated()) } else { callee });
        Inst::of(Form::Call { kind, is_direct: false })
    }

    fn routine_instruction(routine: luffer_ir::Routine) -> Inst {
        Inst::of(Form::CallRoutine(routine))
    }
}

impl<'a> Assembly<'a> for Selector<'a, '_> {
    const CLASSES: Classes = CLASSES;

    fn statement_instruction(index: usize) -> Inst {
        Inst { word: index as u32, ..Inst::of(Form::Assembly) }
    }
}

impl FrameRules for Selector<'_, '_> {
    fn alloca(&mut self, size: Value, alignment: u32) -> VReg {
        let (to, size) = (self.fresh(Kind::Int64), self.reg(size));
        self.emit_with(Inst::of(Form::Alloca(alignment)), &[Operand::def(to), Operand::read(size)], Effects::FRAME);
        to
    }

    fn read_reserved(&mut self, to: VReg, register: Reserved, effects: Effects) {
        let draft = Draft::new(ADD_IMMEDIATE | reserved(register).n()).d(to);
        self.emit_with(draft.inst, draft.operands(), effects);
    }

    fn write_reserved(&mut self, register: Reserved, from: VReg) {
        let draft = Draft::new(ADD_IMMEDIATE | reserved(register).d()).n(from);
        self.emit_with(draft.inst, draft.operands(), Effects::FRAME);
    }

    fn return_address(&mut self) -> VReg {
        let record = self.fresh(Kind::Int64);
        self.read_reserved(record, Reserved::Frame, Effects::FRAME);
        let address = self.load_register(FRESH, PTR, Address::at(record).offset(8));
        if !self.environment.hardening.guards_returns {
            return address;
        }
        let plain = self.fresh(Kind::Int64);
        self.emit_with(Inst::of(Form::StripSignature), &[Operand::def(plain), Operand::read(address)], Effects::FRAME);
        plain
    }

    fn roots(&mut self, slot: Value) {
        let offset = self.memory(slot, 0).place.offset;
        self.emit_with(Inst::of(Form::Roots(offset)), &[], Effects::FRAME);
    }

    fn guard(&mut self, step: GuardStep, scratch: VReg) {
        self.emit_with(Inst::of(Form::Guard(step)), &[Operand::temp(scratch)], Effects::FRAME);
    }
}

fn reserved(register: Reserved) -> Reg {
    match register {
        Reserved::Stack => Reg::SP,
        Reserved::Frame => Reg::FP,
        Reserved::Pinned => PINNED,
    }
}
