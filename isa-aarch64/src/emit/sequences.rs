//! The pseudo-instructions: calls, atomic loops and wide division.

use super::switch::Switch;
use super::{Emitter, register};
use crate::abi::UNWOUND;
use crate::encode::opcode::*;
use crate::encode::{Branch, Condition, Reg, immediate};
use crate::inline_asm::A64;
use crate::inst::{Exclusive, Form, Inst};
use crate::relocation::Field;
use luffer_codegen::select::{Area, CallKind};
use luffer_codegen::{Access, Referent, Site, Size, StackMap};
use luffer_ir::{AtomicOperation, Symbol, TrapCode};

impl Emitter<'_> {
    pub(super) fn sequence(&mut self, inst: &Inst, site: &Site<'_>) {
        let at = site.locations;
        let operand = |index: usize| register(at[index]);
        match inst.form {
            Form::Nothing => {}
            Form::Pair { place, zeros } => self.pair(Transfer(inst.word), place, zeros, at),
            Form::MayFault => {
                let word = self.filled(inst, at);
                self.faulting(true, word);
            }
            Form::ThreadLocal(symbol, access) => self.thread_local(operand(0), symbol, access),
            Form::ThreadAddress(symbol) => self.thread_address(symbol),
            Form::TrapUnless(code) => {
                let skip = Branch(self.filled(inst, at));
                self.asm.word(skip.by(8));
                self.trap(code);
            }
            Form::AtomicLoop(operation, how) => self.atomic_loop(operation, how, [0, 1, 2].map(operand)),
            Form::CompareExchange(how) => self.compare_exchange(how, [0, 1, 2, 3].map(operand)),
            Form::TouchPages { writes } => self.touch_pages(writes, operand(0), operand(1)),
            Form::DivideWide => self.divide_wide(),
            Form::Alloca(alignment) => self.alloca(operand(0), operand(1), alignment as i32),
            Form::Roots(offset) => {
                let (base, offset) = self.in_frame(Area::Locals, offset, true);
                self.asm.set_stack_map(StackMap { register: base.dwarf_number(), offset });
            }
            Form::Call { kind, is_direct } => {
                self.call(kind, if is_direct { Ok(Symbol(inst.word)) } else { Err(operand(0)) }, site);
            }
            Form::CallBulk(function) => self.call_referent(function.referent()),
            Form::CallRoutine(routine) => self.call_referent(Referent::Helper(routine.name())),
            Form::Assembly => {
                self.plan.assembly[inst.word as usize].write::<A64>(self.asm, at, |_| unreachable!("it names no slot"));
            }
            Form::Return => self.leave_frame(0, |this| {
                if this.environment.hardening.cleared_registers != luffer_ir::ClearedRegisters::None {
                    this.clear_registers(at);
                }
                this.asm.word(RET)
            }),
            Form::Guard(step) => self.guard(step, operand(0)),
            Form::StripSignature => self.strip_signature(operand(0), operand(1)),
            Form::Switch { is_wide } => {
                let size = if is_wide { Size::Quad } else { Size::Long };
                let tests = Switch { size, value: operand(0), index: operand(1) };
                self.switches.write(self.asm, &tests, self.environment.function, luffer_ir::Inst(inst.word), site);
            }
            Form::IndirectJump => {
                self.asm.set_block_addresses(site.targets);
                self.asm.word(BR | operand(0).n());
            }
            Form::Trap(code) => self.trap(code),
            Form::Unreachable if self.asm.follows_call() => {}
            Form::Unreachable => self.asm.word(UDF),
            constant => self.make_constant(constant, operand(0)),
        }
    }

    pub(super) fn call_referent(&mut self, callee: Referent) {
        self.asm.relocated(BL, Field::Call, Access::Call, callee, 0);
    }

    /// The callee is a symbol, or else in a register.
    fn call(&mut self, kind: CallKind, callee: Result<Symbol, Reg>, site: &Site<'_>) {
        if let CallKind::Tail { stack_size } = kind {
            return self.leave_frame(stack_size, |this| match callee {
                Ok(symbol) => this.asm.relocated(B, Field::Jump, Access::Call, symbol.into(), 0),
                Err(register) => this.jump_to_function(register),
            });
        }
        match callee {
            Ok(symbol) => self.call_referent(symbol.into()),
            Err(register) => self.asm.word(BLR | register.n()),
        }
        if let CallKind::Plain { .. } = kind {
            self.asm.end_call();
        }
        let set_flag = |asm: &mut crate::encode::Assembler, unwound: bool| asm.move_immediate(UNWOUND, unwound.into());
        let popped = kind.finish(self.asm, site, set_flag);
        if popped != 0 {
            self.asm.add_immediate(Reg::SP, Reg::SP, (-popped).into());
        }
    }

    fn faulting(&mut self, may_fault: bool, word: u32) {
        if may_fault {
            self.asm.may_trap(TrapCode::MEMORY_FAULT);
        }
        self.asm.word(word);
    }

    fn touch_pages(&mut self, writes: bool, address: Reg, size: Reg) {
        let (offset, byte, done) = (Reg::SCRATCH, Reg::SECOND_SCRATCH, self.asm.new_label());
        let touch = |this: &mut Self| {
            for transfer in [Transfer::load(false, 1), Transfer::store(false, 1)].iter().take(1 + usize::from(writes)) {
                this.faulting(true, transfer.indexed(Extend::NONE, false) | byte.d() | address.n() | offset.m());
            }
        };
        self.asm.jump_if(Branch::if_zero(Size::Quad, size), done);
        self.asm.move_immediate(offset, 0);
        let again = self.asm.label_here();
        touch(self);
        self.asm.add_immediate(offset, offset, super::frame::PAGE.into());
        self.asm.word(wide(CMP) | offset.n() | size.m());
        self.asm.jump_if(Branch::on(Condition::LO), again);
        self.asm.add_immediate(offset, size, -1);
        touch(self);
        self.asm.bind(done);
    }

    /// Starts a loop with the load of `old`, and gives its offset.
    fn load_exclusive(&mut self, how: Exclusive, old: Reg, address: Reg) -> u32 {
        let (start, order) = (self.asm.offset(), if how.acquires { ORDERED } else { 0 });
        self.faulting(how.may_fault, LDXR | u32::from(how.scale) << 30 | order | old.d() | address.n());
        start
    }

    /// Ends the loop that began at `start`.
    fn store_exclusive(&mut self, how: Exclusive, new: Reg, address: Reg, start: u32) {
        let (failed, order) = (Reg::SECOND_SCRATCH, if how.releases { ORDERED } else { 0 });
        self.faulting(how.may_fault, STXR | u32::from(how.scale) << 30 | order | failed.m() | new.d() | address.n());
        let distance = start as i32 - self.asm.offset() as i32;
        self.asm.word(Branch::if_zero(Size::Long, failed).negated().by(distance));
    }

    fn atomic_loop(&mut self, operation: AtomicOperation, how: Exclusive, [old, operand, address]: [Reg; 3]) {
        let (start, new) = (self.load_exclusive(how, old, address), Reg::SCRATCH);
        let opcode = match operation {
            AtomicOperation::Exchange => return self.store_exclusive(how, operand, address, start),
            AtomicOperation::Add => ADD,
            AtomicOperation::Sub => SUB,
            AtomicOperation::And | AtomicOperation::Nand => AND,
            AtomicOperation::Or => ORR,
            AtomicOperation::Xor => EOR,
        };
        self.asm.word(wide(opcode) | new.d() | old.n() | operand.m());
        if operation == AtomicOperation::Nand {
            self.asm.word(wide(ORR | INVERTS) | new.d() | Reg::ZR.n() | new.m());
        }
        self.store_exclusive(how, new, address, start);
    }

    fn compare_exchange(&mut self, how: Exclusive, [old, expected, new, address]: [Reg; 4]) {
        let (start, size) = (self.load_exclusive(how, old, address), Size::within(1 << how.scale));
        self.asm.word(compare_low(size) | old.n() | expected.m());
        if how.may_fault {
            // Memory that cannot be written traps whatever it holds, so a value that differs is written back.
            self.asm.word(wide(CSEL) | Condition::EQ.field() | Reg::SCRATCH.d() | new.n() | old.m());
            return self.store_exclusive(how, Reg::SCRATCH, address, start);
        }
        self.asm.word(Branch::on(Condition::NE).by(16));
        self.store_exclusive(how, new, address, start);
        self.asm.word(Branch::on(Condition::EQ).by(8));
        self.asm.word(CLREX);
    }

    /// Divides `x3:x2` by `x5:x4`, which is not zero, into `x1:x0`. It destroys all of `x0` to `x7`.
    ///
    /// Numbers of one digit take one division. Otherwise the divisor is shifted up to the dividend and back, and each
    /// step gives a bit of the quotient.
    fn divide_wide(&mut self) {
        let [low, high, rest_low, rest_high, by_low, by_high, steps, spare] = [0, 1, 2, 3, 4, 5, 6, 7].map(Reg::x);
        let (asm, zero, scratch) = (&mut *self.asm, Reg::ZR, Reg::SCRATCH);
        let three = |opcode: u32, d: Reg, n: Reg, m: Reg| wide(opcode) | d.d() | n.n() | m.m();
        let count = |opcode| immediate::arithmetic(opcode, 1).expect("one is small") | steps.d() | steps.n();
        let [raise, lower, done] = [(); 3].map(|()| asm.new_label());
        let (subtract, borrow) = (SUB | SETS_FLAGS, ADC | SUBTRACTS | SETS_FLAGS);
        asm.word(three(UDIV, low, rest_low, by_low));
        asm.word(three(ORR, high, rest_high, by_high));
        asm.jump_if(Branch::if_zero(Size::Quad, high), done);
        [low, high, steps].into_iter().for_each(|register| asm.move_immediate(register, 0));

        asm.bind(raise);
        asm.jump_if(Branch::if_clear(63, by_high).negated(), lower);
        asm.word(three(subtract, zero, by_low, rest_low));
        asm.word(three(borrow, zero, by_high, rest_high));
        asm.jump_if(Branch::on(Condition::HS), lower);
        asm.word(three(extract(Size::Quad, 63), by_high, by_high, by_low));
        asm.word(three(ADD, by_low, by_low, by_low));
        asm.word(count(ADD));
        asm.jump(raise);

        asm.bind(lower);
        asm.word(three(subtract, spare, rest_low, by_low));
        asm.word(three(borrow, scratch, rest_high, by_high));
        asm.word(three(CSEL | Condition::HS.field(), rest_low, spare, rest_low));
        asm.word(three(CSEL | Condition::HS.field(), rest_high, scratch, rest_high));
        asm.word(three(ADC | SETS_FLAGS, low, low, low));
        asm.word(three(ADC, high, high, high));
        asm.word(three(extract(Size::Quad, 1), by_low, by_high, by_low));
        asm.word(three(ORR | Shift::Lsr.by(1), by_high, zero, by_high));
        asm.word(count(subtract));
        asm.jump_if(Branch::on(Condition::PL), lower);
        asm.bind(done);
    }
}
