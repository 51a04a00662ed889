//! The pseudo-instructions: calls, x87 operations, wide division and atomic loops.

use super::{Emitter, in_frame, register};
use crate::abi::UNWOUND;
use crate::encode::Size::{Long, Quad, Word};
use crate::encode::opcode::*;
use crate::encode::{Alu, Base, Condition, Immediate, Length, Mem, Reg, Shift, VectorOperands};
use crate::inline_asm::AtAndT;
use crate::inst::{Anchor, Form, Inst, X87, allocated};
use luffer_codegen::select::CallKind;
use luffer_codegen::{Access, Location, Referent, Site, StackMap};
use luffer_ir::{Symbol, TrapCode};

/// The x87 instructions that take no memory operand.
const FADDP: [u8; 2] = [0xde, 0xc1];
const FSUBP: [u8; 2] = [0xde, 0xe9];
const FMULP: [u8; 2] = [0xde, 0xc9];
const FDIVP: [u8; 2] = [0xde, 0xf9];
const FUCOMIP: [u8; 2] = [0xdf, 0xe9];
const FDROP: [u8; 2] = [0xdd, 0xd8];
const FLDZ: [u8; 2] = [0xd9, 0xee];

fn symbol(number: u32) -> Referent {
    Referent::Symbol(Symbol(number))
}

impl Emitter<'_> {
    pub(super) fn sequence(&mut self, inst: &Inst, site: &Site<'_>) {
        let at = site.locations;
        match inst.form {
            Form::Divide => {
                let (size, divisor) = (inst.opcode.size(), self.rm(&inst.place, at));
                if inst.opcode == IDIV.sized(size) {
                    self.asm.extend_accumulator(size);
                } else {
                    self.asm.zero(Reg::RDX);
                }
                self.asm.may_trap(TrapCode(inst.immediate as u32));
                self.asm.unary(inst.opcode, divisor);
            }
            Form::AddThreadOffset => {
                self.asm.unary(Alu::Add.immediate(Quad), register(at[0]));
                self.asm.symbol_field(Access::ThreadOffset, symbol(inst.immediate as u32), 0);
            }
            Form::ThreadAddress => {
                // Linkers rewrite exactly these 16 bytes, padding prefixes and all.
                self.asm.bytes(&[0x66]);
                self.asm.lea(Reg::RDI, Mem::new(Base::Symbol(Access::ThreadDescriptor, inst.immediate as u32), 0));
                self.asm.bytes(&[0x66, 0x66, 0x48]);
                self.asm.call_symbol(Referent::ThreadAddress);
            }
            Form::X87(operation) => self.x87(operation, at),
            Form::DivideWide => self.divide_wide(),
            Form::AtomicLoop(operation) => self.atomic_loop(operation, inst, at),
            Form::TouchPages { writes } => self.touch_pages(writes, at),
            Form::Fence => {
                // Any locked instruction is a full fence, and a quicker one than `mfence`.
                let byte_form = Opcode::new(0, 0, 0x83).with_digit(Alu::Or as u8).locked();
                self.asm.unary_immediate(byte_form, Mem::at(Reg::RSP, 0), Immediate::byte(0));
            }
            Form::Alloca => self.alloca(register(at[0]), register(at[1]), register(at[2]), inst.immediate),
            Form::InlineAssembly => self.inline_assembly(inst.immediate as usize, at),
            Form::ReadRegister(from) => self.asm.copy(Quad, register(at[0]), from),
            Form::WriteRegister(to) => self.asm.copy(Quad, to, register(at[0])),
            Form::Guard(step) => self.guard(step, register(at[0])),
            Form::Roots => {
                let (base, offset) = in_frame(self.memory(&inst.place, at));
                self.asm.set_stack_map(StackMap { register: base.dwarf_number(), offset });
            }
            Form::TryCall(stacked) => {
                self.try_call(inst, site, CallKind::Flagged { action: inst.action, popped: inst.immediate, stacked });
            }
            Form::CallThatStops => self.try_call(inst, site, CallKind::Stopping { action: inst.action }),
            Form::CallWithUnwindEdge => self.try_call(inst, site, CallKind::Branching { action: inst.action }),
            Form::CallBulk(function) => {
                self.asm.call_symbol(function.referent());
                self.asm.end_call();
            }
            Form::CallRoutine(routine) => self.asm.call_symbol(Referent::Helper(routine.name())),
            Form::TailCall => {
                self.leave_for_tail_call(inst.immediate);
                match inst.place.anchor {
                    Anchor::Symbol => self.asm.jump_symbol(symbol(inst.place.id)),
                    _ => self.asm.unary(JUMP, register(at[0])),
                }
            }
            Form::Switch { is_extended } => self.switch(inst, is_extended, site),
            Form::IndirectJump => {
                self.asm.set_block_addresses(site.targets);
                let target = self.rm(&inst.place, at);
                self.asm.unary(JUMP, target);
            }
            Form::Trap => self.trap(TrapCode(inst.immediate as u32)),
            Form::Unreachable if self.asm.follows_call() => {}
            Form::Unreachable => self.asm.undefined(),
            form => unreachable!("{form:?} is a single instruction"),
        }
    }

    fn inline_assembly(&mut self, index: usize, at: &[Location]) {
        self.plan.assembly[index].write::<AtAndT>(self.asm, at, |slot| {
            let place = slot.map_or(self.layout.scratch, |slot| self.layout.locals.offset(self.plan.slot(slot)));
            let (base, offset) = in_frame(place);
            (allocated(base), offset)
        });
    }

    fn call_only(&mut self, inst: &Inst, at: &[Location]) {
        if inst.place.anchor == Anchor::Symbol {
            self.asm.call_symbol(symbol(inst.place.id));
        } else {
            let callee = self.rm(&inst.place, at);
            self.asm.unary(CALL, callee);
        }
    }

    /// Takes back the stack that a callee popped.
    fn retake(&mut self, popped: i32) {
        if popped != 0 {
            self.asm.alu_immediate(Alu::Sub, Quad, Reg::RSP, popped);
        }
    }

    pub(super) fn call(&mut self, inst: &Inst, at: &[Location]) {
        self.call_only(inst, at);
        self.asm.end_call();
        self.retake(inst.immediate);
    }

    /// The landing pad is a second way of returning: it leaves everything as a return would, but for [`UNWOUND`].
    fn try_call(&mut self, inst: &Inst, site: &Site<'_>, kind: CallKind) {
        self.call_only(inst, site.locations);
        let popped = kind.finish(self.asm, site, |asm, unwound| match (kind, unwound) {
            (CallKind::Flagged { stacked, .. }, true) => {
                asm.move_immediate(UNWOUND, 1);
                (0..stacked).for_each(|_| asm.bytes(&FLDZ));
            }
            _ => asm.zero(UNWOUND),
        });
        self.retake(popped);
    }

    fn x87(&mut self, operation: X87, at: &[Location]) {
        let operand = |index: usize| register(at[index]);
        match operation {
            X87::Add => self.x87_binary(FADDP, at),
            X87::Sub => self.x87_binary(FSUBP, at),
            X87::Mul => self.x87_binary(FMULP, at),
            X87::Div => self.x87_binary(FDIVP, at),
            X87::Compare | X87::Equality => {
                self.x87_push(operand(1));
                self.x87_push(operand(0));
                self.asm.bytes(&FUCOMIP);
                self.asm.bytes(&FDROP);
            }
            X87::FromF32 => self.x87_widen(4, FLD32, at),
            X87::FromF64 => self.x87_widen(8, FLD64, at),
            X87::FromI64 => self.x87_widen(8, FILD64, at),
            X87::ToF32 => self.x87_narrow(FSTP32, 4, at),
            X87::ToF64 => self.x87_narrow(FSTP64, 8, at),
            X87::ToI64 => self.x87_truncate(operand(0), operand(1)),
            X87::Push => self.x87_push(operand(0)),
            X87::Pop => self.x87_pop(operand(0)),
        }
    }

    fn x87_binary(&mut self, operation: [u8; 2], at: &[Location]) {
        self.x87_push(register(at[1]));
        self.x87_push(register(at[2]));
        self.asm.bytes(&operation);
        self.x87_pop(register(at[0]));
    }

    fn x87_widen(&mut self, bytes: u32, load: Opcode, at: &[Location]) {
        match register(at[1]) {
            integer if integer.is_general() => self.asm.binary(STORE.wide(), integer, self.layout.scratch),
            float => self.asm.move_bytes(bytes, self.layout.scratch, float),
        }
        self.asm.unary(load, self.layout.scratch);
        self.x87_pop(register(at[0]));
    }

    fn x87_narrow(&mut self, store: Opcode, bytes: u32, at: &[Location]) {
        self.x87_push(register(at[1]));
        self.asm.unary(store, self.layout.scratch);
        self.asm.move_bytes(bytes, register(at[0]), self.layout.scratch);
    }

    fn x87_push(&mut self, value: Reg) {
        self.asm.move_bytes(16, self.layout.scratch, value);
        self.asm.unary(FLD80, self.layout.scratch);
    }

    /// Loads in the two parts that were stored, which the processor can forward.
    fn x87_pop(&mut self, to: Reg) {
        self.asm.unary(FSTP80, self.layout.scratch);
        self.asm.vector_unary(MOVQ, Length::Xmm, to, self.layout.scratch);
        let exponent = VectorOperands::new(Length::Xmm, to, self.layout.scratch.offset(8));
        self.asm.vector(PINSRW, &VectorOperands { extra: Some(to), immediate: Immediate::byte(4), ..exponent });
    }

    fn x87_truncate(&mut self, to: Reg, value: Reg) {
        const ROUND_TO_ZERO: i32 = 0xc00;
        let (saved, truncating) = (self.layout.scratch.offset(16), self.layout.scratch.offset(18));
        self.x87_push(value);
        self.asm.unary(FNSTCW, saved);
        self.asm.unary(FNSTCW, truncating);
        self.asm.alu_immediate(Alu::Or, Word, truncating, ROUND_TO_ZERO);
        self.asm.unary(FLDCW, truncating);
        self.asm.unary(FISTP64, self.layout.scratch);
        self.asm.unary(FLDCW, saved);
        self.asm.binary(LOAD.wide(), to, self.layout.scratch);
    }

    /// Divides `rsi:rdi` by `r9:r8` into `rdx:rax`, destroying the dividend, `rcx` and `r10`.
    fn divide_wide(&mut self) {
        let (low, high, divisor_low, divisor_high) = (Reg::RDI, Reg::RSI, Reg::R8, Reg::R9);
        let (rax, rcx, rdx, r10) = (Reg::RAX, Reg::RCX, Reg::RDX, Reg::R10);
        let (large, done) = (self.asm.new_label(), self.asm.new_label());
        self.asm.binary(TEST.wide(), divisor_high, divisor_high);
        self.asm.jump_if(Condition::NotEqual, large);

        // A divisor of one digit: long division, in two steps.
        self.asm.copy(Quad, rax, high);
        self.asm.zero(rdx);
        self.asm.may_trap(TrapCode::DIVISION_BY_ZERO);
        let asm = &mut *self.asm;
        asm.unary(DIV.wide(), divisor_low);
        asm.copy(Quad, rcx, rax);
        asm.copy(Quad, rax, low);
        asm.unary(DIV.wide(), divisor_low);
        asm.copy(Quad, rdx, rcx);
        asm.jump(done);

        // Half the dividend over the divisor's top 64 bits cannot overflow, and is right or one too large.
        asm.bind(large);
        asm.binary(BSR.wide(), rcx, divisor_high);
        asm.alu_immediate(Alu::Xor, Long, rcx, 63);
        asm.copy(Quad, r10, divisor_high);
        asm.binary(SHLD_CL.wide(), divisor_low, r10);
        asm.copy(Quad, rax, low);
        asm.copy(Quad, rdx, high);
        asm.binary_immediate(SHRD.wide(), rdx, rax, Immediate::byte(1));
        asm.shift_immediate(Shift::Right, Quad, rdx, 1);
        asm.unary(DIV.wide(), r10);
        asm.alu_immediate(Alu::Xor, Long, rcx, 63);
        asm.unary(Shift::Right.by_cl(Quad), rax);
        // Take one off, unless it is zero, and put it back if what remains holds the divisor.
        asm.alu_immediate(Alu::Sub, Quad, rax, 1);
        asm.alu_immediate(Alu::AddCarry, Quad, rax, 0);
        asm.copy(Quad, rcx, rax);
        asm.copy(Quad, r10, divisor_high);
        asm.binary(IMUL.wide(), r10, rax);
        asm.unary(MUL_WIDE.wide(), divisor_low);
        asm.binary(Alu::Add.load(Quad), rdx, r10);
        asm.binary(Alu::Sub.load(Quad), low, rax);
        asm.binary(Alu::SubBorrow.load(Quad), high, rdx);
        asm.binary(Alu::Compare.load(Quad), low, divisor_low);
        asm.binary(Alu::SubBorrow.load(Quad), high, divisor_high);
        asm.copy(Quad, rax, rcx);
        asm.alu_immediate(Alu::SubBorrow, Quad, rax, -1);
        asm.zero(rdx);
        asm.bind(done);
    }

    fn atomic_loop(&mut self, operation: Alu, inst: &Inst, at: &[Location]) {
        let (size, new, operand) = (inst.opcode.size(), register(at[1]), register(at[2]));
        let memory = self.rm(&inst.place, at);
        self.asm.binary(zero_extend(size), Reg::RAX, memory);
        let again = self.asm.label_here();
        self.asm.copy(size, new, Reg::RAX);
        self.asm.binary(operation.load(size.widened()), new, operand);
        if inst.immediate != 0 {
            self.asm.unary(NOT.sized(size.widened()), new);
        }
        if inst.place.may_fault {
            self.asm.may_trap(TrapCode::MEMORY_FAULT);
        }
        self.asm.binary(CMPXCHG.sized(size).locked(), new, memory);
        self.asm.jump_if(Condition::NotEqual, again);
    }

    fn touch_pages(&mut self, writes: bool, at: &[Location]) {
        let [offset, address, size] = [0, 1, 2].map(|index| register(at[index]));
        let touch = |this: &mut Self, index, displacement| {
            let byte = Mem { index: Some(index), scale: 0, ..Mem::at(address, displacement) };
            this.asm.may_trap(TrapCode::MEMORY_FAULT);
            this.asm.alu_immediate(if writes { Alu::Or } else { Alu::Compare }, crate::encode::Size::Byte, byte, 0);
        };
        let done = self.asm.new_label();
        self.asm.zero(offset);
        self.asm.binary(TEST.wide(), size, size);
        self.asm.jump_if(Condition::Equal, done);
        let again = self.asm.label_here();
        touch(self, offset, 0);
        self.asm.alu_immediate(Alu::Add, Quad, offset, crate::frame::PAGE);
        self.asm.binary(Alu::Compare.load(Quad), offset, size);
        self.asm.jump_if(Condition::Below, again);
        touch(self, size, -1);
        self.asm.bind(done);
    }
}
