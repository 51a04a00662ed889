//! Prologues, epilogues and stack allocation, with unwind rules that hold at every instruction.
//!
//! A popped register stays described as saved: its slot is then in the red zone, which nothing overwrites. The
//! frame address of a function that pops its arguments is above them, so that it stays put across tail calls.

use super::Emitter;
use crate::encode::Size::Quad;
use crate::encode::{Alu, Condition, Mem, Reg, opcode};
use crate::frame::{BASE_POINTER, PAGE};
use crate::inst::encoded;
use luffer_codegen::FrameRule;

/// The most pages that are probed without a loop.
const UNROLLED_PAGES: i32 = 3;
const RETURN_ADDRESS: u16 = 16;

/// Whether the frame is set up, and what the unwind rules last said of that.
#[derive(Default)]
pub(super) struct State {
    is_framed: bool,
    /// The numbers of the registers that the prologue pushes, in order.
    pushed: [u8; 6],
    /// The rule for the frame address is not the one that `is_framed` calls for.
    address_is_stale: bool,
    return_address_is_stale: bool,
    saves_are_described: bool,
    /// At `-O0`, where the stack pointer is to be moved once the frame's size is known.
    hole: Option<u32>,
}

impl Emitter<'_> {
    /// Says that the stack arguments start `offset` bytes above `register`.
    fn describe_address(&mut self, register: Reg, offset: i32) {
        self.asm.frame_rule(FrameRule::Address(register.dwarf_number(), offset + self.plan.popped));
    }

    /// Says that the stack pointer is `depth` bytes below the stack arguments, if the rules depend on it.
    fn describe_depth(&mut self, depth: i32) {
        if !self.layout.has_frame_pointer {
            self.asm.frame_rule(FrameRule::AddressOffset(depth + self.plan.popped));
        }
    }

    fn describe_saved(&mut self, register: u16, depth: i32) {
        self.asm.frame_rule(FrameRule::Saved(register, -depth - self.plan.popped));
    }

    pub(super) fn describe_entry(&mut self) {
        let frame_pointer = self.layout.has_frame_pointer.then_some(Reg::RBP);
        for (index, register) in frame_pointer.into_iter().chain(self.layout.saved.iter().map(encoded)).enumerate() {
            self.frame.pushed[index] = register.0;
        }
        if self.plan.popped != 0 {
            self.describe_address(Reg::RSP, 8);
            self.describe_saved(RETURN_ADDRESS, 8);
        }
    }

    /// Each pushed register, with its distance below the stack arguments.
    #[inline]
    fn pushes(&self) -> impl DoubleEndedIterator<Item = (Reg, i32)> + use<> {
        let registers = self.frame.pushed;
        (0..self.layout.pushed / 8 - 1).map(move |index| (Reg(registers[index as usize]), 16 + 8 * index))
    }

    /// The first stack argument.
    pub(super) fn incoming(&self) -> Mem {
        if self.frame.is_framed { self.incoming_in_frame() } else { Mem::at(Reg::RSP, 8) }
    }

    /// The same, where the prologue has run.
    pub(super) fn incoming_in_frame(&self) -> Mem {
        match self.layout.has_frame_pointer {
            true => Mem::at(Reg::RBP, 16),
            false => Mem::at(Reg::RSP, self.layout.pushed + self.layout.size),
        }
    }

    /// Brings the rules in line with code that control reaches with or without a frame.
    #[inline]
    pub(super) fn arrive(&mut self, framed: bool) {
        if self.frame.address_is_stale || framed != self.frame.is_framed {
            self.describe_arrival(framed);
        }
    }

    fn describe_arrival(&mut self, framed: bool) {
        (self.frame.is_framed, self.frame.address_is_stale) = (framed, false);
        if std::mem::take(&mut self.frame.return_address_is_stale) {
            self.describe_saved(RETURN_ADDRESS, 8);
        }
        match (framed, self.layout.has_frame_pointer) {
            (false, _) => self.describe_address(Reg::RSP, 8),
            (true, true) => self.describe_address(Reg::RBP, 16),
            (true, false) => self.describe_depth(self.layout.pushed + self.layout.size),
        }
        if std::mem::replace(&mut self.frame.saves_are_described, framed) != framed {
            for (register, depth) in self.pushes() {
                match framed {
                    true => self.describe_saved(register.dwarf_number(), depth),
                    false => self.asm.frame_rule(FrameRule::Restored(register.dwarf_number())),
                }
            }
        }
    }

    pub(super) fn set_up_frame(&mut self) {
        for (register, depth) in self.pushes() {
            self.asm.push(register);
            let is_frame_pointer = self.layout.has_frame_pointer && register == Reg::RBP;
            if is_frame_pointer {
                self.asm.frame_rule(FrameRule::AddressOffset(depth + self.plan.popped));
            }
            self.describe_depth(depth);
            self.describe_saved(register.dwarf_number(), depth);
            if is_frame_pointer {
                self.asm.copy(Quad, Reg::RBP, Reg::RSP);
                self.describe_address(Reg::RBP, 16);
            }
        }
        (self.frame.is_framed, self.frame.saves_are_described) = (true, true);
        if self.environment.is_single_pass() {
            self.frame.hole = Some(self.asm.hole());
        } else {
            self.allocate(self.layout.size);
        }
        if self.plan.has_base_pointer {
            self.asm.copy(Quad, BASE_POINTER, Reg::RSP);
        }
    }

    pub(super) fn finish_frame(&mut self, spill_bytes: i32) {
        if let Some(hole) = self.frame.hole {
            let from = self.asm.offset();
            self.allocate(self.layout.size_for(self.layout.spills.displacement + spill_bytes));
            self.asm.fill_hole(hole, from);
        }
    }

    fn probe(&mut self) {
        self.asm.binary(opcode::TEST, Reg::RSP, Mem::at(Reg::RSP, 0));
    }

    /// Moves the stack pointer down by `size` and aligns it. With a frame pointer this makes no labels or rules.
    fn allocate(&mut self, size: i32) {
        let (mut depth, bottom) = (self.layout.pushed, self.layout.pushed + size);
        let realignment = if self.layout.alignment > 16 || self.plan.realigns { self.layout.alignment } else { 0 };
        if size > UNROLLED_PAGES * PAGE || (realignment > 0 && size + realignment > PAGE) {
            return self.allocate_in_loop(size, realignment);
        }
        while depth < bottom {
            let step = (bottom - depth).min(PAGE);
            match step {
                8 => self.asm.push(Reg::RAX),
                _ => self.asm.alu_immediate(Alu::Sub, Quad, Reg::RSP, step),
            }
            depth += step;
            self.describe_depth(depth);
            if step == PAGE {
                self.probe();
            }
        }
        if realignment > 0 {
            self.asm.alu_immediate(Alu::And, Quad, Reg::RSP, -realignment);
        }
    }

    /// The prologue may change no register, so the loop's bound borrows one and parks it in the new frame.
    fn allocate_in_loop(&mut self, size: i32, realignment: i32) {
        let (bound, depth) = (Reg::R11, self.layout.pushed + size);
        self.asm.push(bound);
        self.describe_depth(self.layout.pushed + 8);
        self.asm.lea(bound, Mem::at(Reg::RSP, 8 - size));
        if realignment > 0 {
            self.asm.alu_immediate(Alu::And, Quad, bound, -realignment);
        }
        if !self.layout.has_frame_pointer {
            self.describe_address(bound, depth);
        }
        let again = self.asm.offset();
        self.probe();
        self.asm.alu_immediate(Alu::Sub, Quad, Reg::RSP, PAGE);
        self.asm.binary(Alu::Compare.load(Quad), Reg::RSP, bound);
        self.asm.jump_back_if(Condition::Above, again);
        self.asm.copy(Quad, Reg::RSP, bound);
        let parked = if self.layout.has_frame_pointer {
            Mem::at(Reg::RBP, 8 - self.layout.pushed)
        } else {
            self.describe_address(Reg::RSP, depth);
            Mem::at(Reg::RSP, size - 8)
        };
        self.probe();
        self.asm.binary(opcode::LOAD.wide(), bound, parked);
    }

    /// Undoes the prologue, if it has run. `spare` is a register that may be destroyed.
    fn tear_down_frame(&mut self, spare: Option<Reg>) {
        if !self.frame.is_framed {
            return;
        }
        let (pushed, size) = (self.layout.pushed, self.layout.size);
        if self.layout.has_frame_pointer && self.layout.saved.is_empty() {
            const LEAVE: u8 = 0xc9;
            self.asm.bytes(&[LEAVE]);
        } else {
            match (self.layout.has_frame_pointer, size, spare) {
                (true, ..) => self.asm.lea(Reg::RSP, Mem::at(Reg::RBP, 16 - pushed)),
                (_, 0, _) => {}
                (_, 8, Some(spare)) => self.asm.pop(spare),
                _ => self.asm.alu_immediate(Alu::Add, Quad, Reg::RSP, size),
            }
            if size != 0 {
                self.describe_depth(pushed);
            }
            for (register, depth) in self.pushes().rev() {
                self.asm.pop(register);
                self.describe_depth(depth - 8);
            }
        }
        if self.layout.has_frame_pointer {
            self.describe_address(Reg::RSP, 8);
        }
        self.frame.address_is_stale = true;
    }

    pub(super) fn leave_function(&mut self, results: &[luffer_codegen::Location]) {
        self.tear_down_frame(Some(Reg::RSI));
        if self.environment.hardening.cleared_registers != luffer_ir::ClearedRegisters::None {
            self.clear_registers(results);
        }
        match self.plan.popped {
            0 => self.asm.ret(),
            popped @ ..=0xffff => self.asm.put(0xc2 | (popped as u64) << 8, 3),
            _ => {
                self.move_return_address(0, |_| {});
                self.asm.ret();
            }
        }
    }

    /// Leaves the frame for a callee that takes `stack_size` bytes of arguments, which are in the outgoing area.
    pub(super) fn leave_for_tail_call(&mut self, stack_size: i32) {
        if stack_size == 0 {
            self.tear_down_frame(None);
            if self.plan.popped != 0 {
                self.move_return_address(0, |_| {});
            }
            return;
        }
        // The arguments may land on the saved registers, so those are read first, and the frame is left in one step.
        self.asm.lea(Reg::R10, self.incoming());
        self.describe_address(Reg::R10, 0);
        for (register, depth) in self.pushes() {
            self.asm.binary(opcode::LOAD.wide(), register, Mem::at(Reg::R10, -depth));
            self.asm.frame_rule(FrameRule::Restored(register.dwarf_number()));
        }
        self.frame.saves_are_described = false;
        if self.plan.has_c_convention {
            return self.overwrite_arguments();
        }
        let first = self.plan.popped - stack_size;
        self.move_return_address(stack_size, |this| {
            for offset in (0..stack_size).step_by(16) {
                this.asm.move_bytes(16, Reg::xmm(15), Mem::at(Reg::RSP, offset));
                this.asm.move_bytes(16, Mem::at(Reg::R10, first + offset), Reg::xmm(15));
            }
        });
    }

    /// For a callee with this function's own C signature. The padding after the arguments belongs to the caller.
    fn overwrite_arguments(&mut self) {
        for offset in (0..self.plan.incoming).step_by(8) {
            self.asm.move_bytes(8, Reg::xmm(15), Mem::at(Reg::RSP, offset));
            self.asm.move_bytes(8, Mem::at(Reg::R10, offset), Reg::xmm(15));
        }
        self.asm.lea(Reg::RSP, Mem::at(Reg::R10, -8));
        self.asm.frame_rule(FrameRule::Address(Reg::RSP.dwarf_number(), 8));
        self.frame.address_is_stale = true;
    }

    /// Puts the return address and the stack pointer below `stack_size` bytes of arguments that end where this
    /// function's own do. `between` writes them; if there are any, `r10` must already point at the old ones.
    #[inline(never)]
    fn move_return_address(&mut self, stack_size: i32, between: impl FnOnce(&mut Self)) {
        if stack_size == 0 {
            self.asm.lea(Reg::R10, Mem::at(Reg::RSP, 8));
        }
        let (moved, temporary) = (Mem::at(Reg::R10, self.plan.popped - stack_size - 8), Reg::xmm(15));
        if stack_size != self.plan.popped {
            self.asm.move_bytes(8, temporary, Mem::at(Reg::R10, -8));
            self.asm.move_bytes(8, moved, temporary);
            self.asm.frame_rule(FrameRule::Saved(RETURN_ADDRESS, -stack_size - 8));
        }
        between(self);
        if std::mem::take(&mut self.frame.saves_are_described) {
            // Their slots are about to fall out of the red zone.
            self.pushes().for_each(|(register, _)| self.asm.frame_rule(FrameRule::Restored(register.dwarf_number())));
        }
        self.asm.lea(Reg::RSP, moved);
        self.asm.frame_rule(FrameRule::Address(Reg::RSP.dwarf_number(), stack_size + 8));
        self.frame.return_address_is_stale = true;
        self.frame.address_is_stale = true;
    }

    /// Takes `size` bytes of stack. The outgoing area moves down with the stack pointer.
    pub(super) fn alloca(&mut self, result: Reg, scratch: Reg, size: Reg, alignment: i32) {
        let outgoing = self.layout.outgoing;
        self.asm.lea(result, Mem::at(Reg::RSP, outgoing));
        self.asm.binary(Alu::Sub.load(Quad), result, size);
        // A size that would wrap round, as a negative one does, reaches to address zero instead.
        let fits = self.asm.new_label();
        self.asm.jump_if(Condition::AboveEqual, fits);
        self.asm.zero(result);
        self.asm.bind(fits);
        self.asm.alu_immediate(Alu::And, Quad, result, -alignment.max(self.layout.alignment));
        self.asm.lea(scratch, Mem::at(result, PAGE - outgoing));
        let (again, check) = (self.asm.new_label(), self.asm.new_label());
        self.asm.jump(check);
        self.asm.bind(again);
        self.asm.alu_immediate(Alu::Sub, Quad, Reg::RSP, PAGE);
        self.asm.bind(check);
        self.probe();
        // Signed, since the bound may then be below zero.
        self.asm.binary(Alu::Compare.load(Quad), Reg::RSP, scratch);
        self.asm.jump_if(Condition::Greater, again);
        self.asm.lea(Reg::RSP, Mem::at(result, -outgoing));
        self.probe();
    }
}
