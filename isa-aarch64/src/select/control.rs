//! Rules for terminators, calls and the frame.

use super::Selector;
use super::build::{Draft, Test};
use super::memory::Address;
use crate::abi::{Aapcs64, SAVED_INTEGERS};
use crate::encode::opcode::ADD_IMMEDIATE;
use crate::encode::{D, Reg};
use crate::frame::PINNED;
use crate::inst::{CLASSES, Form, Inst, TAIL_CALLEE};
use luffer_codegen::assembly::Statement;
use luffer_codegen::convention::CallingConvention;
use luffer_codegen::select::*;
use luffer_codegen::{Class, Effects, Kind, Operand, PReg, Size, VReg, size_of};
use luffer_ir::family::FrameOperation;
use luffer_ir::{Definition, I8X16, I64, PTR, TrapCode, Value};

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
    type Convention = Aapcs64;

    const RETURN: Inst = Inst::of(Form::Return);

    #[inline]
    fn call_instruction(&mut self, kind: CallKind, callee: Value, operands: &mut Operands) -> Inst {
        let is_tail = matches!(kind, CallKind::Tail { .. });
        self.calls |= !is_tail;
        if let Definition::Symbol(symbol, 0) = self.function.definition(callee) {
            return Inst { word: symbol.0, ..Inst::of(Form::Call { kind, is_direct: true }) };
        }
        let callee = Operand::read(self.reg(callee));
        operands.push(if is_tail { callee.fixed(TAIL_CALLEE.allocated()) } else { callee });
        Inst::of(Form::Call { kind, is_direct: false })
    }

    fn routine_instruction(&mut self, routine: luffer_ir::Routine) -> Inst {
        self.calls = true;
        Inst::of(Form::CallRoutine(routine))
    }

    fn save_argument_registers(&mut self, received: &Received) {
        let area = self.frame.save_area.expect("a function that saves its arguments has the room");
        let (area, fixed) = (Address::in_frame(Area::Locals, area), self.fixed_arguments());
        for (index, &register) in (0..).zip(Aapcs64::INTEGER_ARGUMENTS).skip(fixed.integers.into()) {
            self.store_register(I64, area.offset(8 * index), received.get(register));
        }
        for (index, &register) in (0..).zip(Aapcs64::VECTOR_ARGUMENTS).skip(fixed.vectors.into()) {
            self.store_register(I8X16, area.offset(SAVED_INTEGERS + 16 * index), received.get(register));
        }
    }
}

impl<'a> Assembly<'a> for Selector<'a, '_> {
    fn statements(&self) -> &'a [Statement] {
        &self.frame.assembly
    }

    fn statement_instruction(index: usize) -> Inst {
        Inst { word: index as u32, ..Inst::of(Form::Assembly) }
    }

    fn class_of(register: PReg) -> Class {
        CLASSES.of(register)
    }

    fn move_to_mask(&mut self, _: Size, _: VReg) -> VReg {
        unreachable!("there are no mask registers")
    }

    fn move_from_mask(&mut self, _: Size, _: VReg) -> VReg {
        unreachable!("there are no mask registers")
    }
}

impl Selector<'_, '_> {
    pub(super) fn use_frame(&mut self, operation: FrameOperation, inst: luffer_ir::Inst) {
        let (function, data) = (self.function, self.function.data(inst));
        let result = match operation {
            FrameOperation::Alloca => {
                let (to, size) = (self.fresh(Kind::Int64), self.reg(data.operand(0)));
                let operands = [Operand::def(to), Operand::read(size)];
                self.emit_with(Inst::of(Form::Alloca(data.immediate())), &operands, Effects::FRAME);
                to
            }
            FrameOperation::StackSave => self.read_register(Reg::SP, Effects::FRAME),
            FrameOperation::FrameAddress => self.read_register(Reg::FP, Effects::FRAME),
            FrameOperation::ReturnAddress => {
                let record = self.read_register(Reg::FP, Effects::FRAME);
                self.load_register(FRESH, PTR, Address::at(record).offset(8))
            }
            FrameOperation::Pinned => self.read_register(PINNED, Effects::NONE),
            FrameOperation::StackRestore => return self.write_register(Reg::SP, data.operand(0)),
            FrameOperation::SetPinned => return self.write_register(PINNED, data.operand(0)),
            FrameOperation::Roots => {
                let offset = self.memory(data.operand(0), 0).place.offset;
                return self.emit_with(Inst::of(Form::Roots(offset)), &[], Effects::FRAME);
            }
            FrameOperation::LifetimeStart | FrameOperation::LifetimeEnd => unreachable!("the plan schedules no marker"),
        };
        self.bind(function.result(inst), result);
    }

    /// A copy of a register that no allocator hands out.
    fn read_register(&mut self, register: Reg, effects: Effects) -> VReg {
        let to = self.fresh(Kind::Int64);
        let draft = Draft::new(ADD_IMMEDIATE | register.n()).d(to);
        self.emit_with(draft.inst, draft.operands(), effects);
        to
    }

    fn write_register(&mut self, register: Reg, value: Value) {
        let draft = Draft::new(ADD_IMMEDIATE | register.d()).n(self.reg(value));
        self.emit_with(draft.inst, draft.operands(), Effects::FRAME);
    }
}
