//! Prologues, epilogues and stack allocation, with unwind rules that hold at every instruction.
//!
//! Nothing is kept below the stack pointer. The frame address of a function that pops its arguments is above them, so
//! that it stays put across tail calls.

use super::Emitter;
use crate::encode::opcode::*;
use crate::encode::{Branch, Condition, Reg, immediate};
use crate::frame::{BASE_POINTER, Save, align};
use luffer_codegen::select::Area;
use luffer_codegen::{FrameRule, Size};

/// The stack never moves further than this without touching memory, so that it cannot jump over a guard page.
pub(super) const PAGE: i32 = 4096;
/// The most that a function leaves untouched at the bottom of its frame. A callee's first access is then in time.
const UNPROBED: i32 = 1024;
/// The most pages that are probed without a loop.
const UNROLLED_PAGES: i32 = 3;
/// Holds the address of the stack arguments during a tail call.
const ARGUMENTS: Reg = Reg::x(14);

/// Unwind rules.
impl Emitter<'_> {
    /// Says that the stack arguments start `offset` bytes above `register`.
    pub(super) fn describe_address(&mut self, register: Reg, offset: i32) {
        self.asm.frame_rule(FrameRule::Address(register.dwarf_number(), offset + self.plan.popped));
    }

    /// Says that the register which the rules follow is `depth` bytes below the stack arguments.
    fn describe_depth(&mut self, depth: i32) {
        self.asm.frame_rule(FrameRule::AddressOffset(depth + self.plan.popped));
    }

    fn describe_saves(&mut self, are_saved: bool) {
        for (register, offset) in self.layout.saves.iter().flat_map(|save| save.each()) {
            let (number, offset) = (register.dwarf_number(), offset - self.layout.pushed - self.plan.popped);
            self.asm.frame_rule(if are_saved { FrameRule::Saved(number, offset) } else { FrameRule::Restored(number) });
        }
    }

    /// Brings the rules in line with code that control reaches with or without a frame.
    pub(super) fn describe_arrival(&mut self, framed: bool) {
        self.is_framed = framed;
        let (base, offset) = self.in_frame(Area::Incoming, 0, framed);
        self.describe_address(base, offset);
        self.describe_saves(framed);
        if self.signs_return() {
            self.asm.frame_rule(FrameRule::FlipSigning);
        }
    }
}

/// Making room.
impl Emitter<'_> {
    /// Stores or loads saved registers. The lowest move the stack pointer too.
    fn transfer_saved(&mut self, save: Save, is_load: bool) {
        let transfer = if is_load { Transfer::load } else { Transfer::store }(save.first.is_vector(), 8);
        let word = match (save.second.is_some(), save.offset, is_load) {
            (true, 0, false) => transfer.pair_after_stepping(-self.layout.pushed),
            (true, 0, true) => transfer.pair_then_stepping(self.layout.pushed),
            (true, offset, _) => transfer.pair_at(offset),
            (false, 0, false) => transfer.after_stepping(-self.layout.pushed),
            (false, 0, true) => transfer.then_stepping(self.layout.pushed),
            (false, offset, _) => transfer.at(offset),
        };
        let registers = save.first.d() | save.second.map_or(0, Reg::a) | Reg::SP.n();
        self.asm.word(word.expect("there are at most twenty to save") | registers);
    }

    pub(super) fn set_up_frame(&mut self) {
        self.flip_signing(PACIASP);
        for index in 0..self.layout.saves.len() {
            self.transfer_saved(self.layout.saves[index], false);
            if index == 0 {
                self.describe_depth(self.layout.pushed);
            }
        }
        // Until here every register still has the caller's value.
        self.describe_saves(true);
        if self.plan.has_frame_pointer {
            self.asm.add_immediate(Reg::FP, Reg::SP, 0);
            self.describe_address(Reg::FP, self.layout.pushed);
        }
        self.is_framed = true;
        if self.environment.is_single_pass() {
            self.hole = Some(self.asm.hole());
        } else {
            self.allocate(self.layout.size);
        }
        if self.plan.has_base_pointer {
            self.asm.add_immediate(BASE_POINTER, Reg::SP, 0);
        }
    }

    pub(super) fn finish_frame(&mut self, spill_bytes: i32) {
        if let Some(hole) = self.hole {
            let from = self.asm.offset();
            self.allocate(align(self.layout.spills + spill_bytes));
            self.asm.fill_hole(hole, from);
        }
    }

    fn probe(&mut self) {
        self.asm.word(Transfer::load(false, 8).0 | Reg::ZR.d() | Reg::SP.n());
    }

    fn round_down(&mut self, to: Reg, from: Reg, alignment: i32) {
        let mask = immediate::logical(AND, Size::Quad, i64::from(-alignment) as u64);
        self.asm.word(mask.expect("it is a run of ones") | to.d() | from.n());
    }

    /// Moves the stack pointer down by `size` and aligns it. With a frame pointer this makes no labels or rules.
    fn allocate(&mut self, size: i32) {
        let (alignment, describes) = (self.layout.alignment, !self.plan.has_frame_pointer);
        let (mut depth, bottom, most) = (self.layout.pushed, self.layout.pushed + size, size + alignment - 16);
        if most > UNPROBED && self.layout.saves.is_empty() {
            self.probe();
        }
        if size > UNROLLED_PAGES * PAGE || alignment > 16 {
            self.asm.add_immediate(Reg::SCRATCH, Reg::SP, (-size).into());
            if most <= UNPROBED {
                return self.round_down(Reg::SP, Reg::SCRATCH, alignment);
            } else if alignment > 16 {
                self.round_down(Reg::SCRATCH, Reg::SCRATCH, alignment);
            } else if describes {
                self.describe_address(Reg::SCRATCH, bottom);
            }
            self.descend();
            if describes {
                self.describe_address(Reg::SP, bottom);
            }
            return;
        }
        while depth < bottom {
            let step = (bottom - depth).min(PAGE);
            self.asm.add_immediate(Reg::SP, Reg::SP, (-step).into());
            depth += step;
            if describes {
                self.describe_depth(depth);
            }
            if step > UNPROBED {
                self.probe();
            }
        }
    }

    /// Moves the stack pointer down to `x16`, touching each page. The one that it starts in has been touched.
    fn descend(&mut self) {
        self.asm.add_immediate(Reg::SP, Reg::SP, (-PAGE).into());
        self.asm.word(wide(CMP) | Extend::NONE.by(0) | Reg::SP.n() | Reg::SCRATCH.m());
        // Signed, since the bound of an `alloca` may be below zero.
        self.asm.word(Branch::on(Condition::LE).by(12));
        self.probe();
        self.asm.word(Branch::on(Condition::GT).by(-16));
        self.asm.add_immediate(Reg::SP, Reg::SCRATCH, 0);
        self.probe();
    }

    /// Takes `size` bytes of stack. The outgoing area moves down with the stack pointer.
    pub(super) fn alloca(&mut self, result: Reg, size: Reg, alignment: i32) {
        let (outgoing, top) = (i64::from(self.layout.outgoing), Reg::SCRATCH);
        self.probe();
        self.asm.add_immediate(top, Reg::SP, outgoing);
        self.asm.word(wide(SUB | SETS_FLAGS) | top.d() | top.n() | size.m());
        // A size that would wrap round, as a negative one does, reaches to address zero instead.
        self.asm.word(wide(CSEL) | Condition::HS.field() | top.d() | top.n() | Reg::ZR.m());
        self.round_down(result, top, alignment.max(self.layout.alignment));
        self.asm.add_immediate(Reg::SCRATCH, result, -outgoing);
        self.descend();
    }
}

/// Leaving.
impl Emitter<'_> {
    /// Undoes the prologue if it has run, and ends with `leave`. The callee takes `stack_size` bytes of arguments from
    /// the outgoing area. The rules are then again as they were.
    pub(super) fn leave_frame(&mut self, stack_size: i32, leave: impl FnOnce(&mut Self)) {
        let has_frame = self.is_framed && self.layout.pushed + self.layout.size != 0;
        if !has_frame && self.plan.popped == 0 {
            return leave(self);
        }
        self.asm.frame_rule(FrameRule::Remember);
        if stack_size != 0 {
            self.replace_arguments(stack_size);
        } else {
            if has_frame {
                self.tear_down_frame();
            }
            if self.plan.popped != 0 {
                self.asm.add_immediate(Reg::SP, Reg::SP, self.plan.popped.into());
                self.describe_depth(-self.plan.popped);
            }
        }
        leave(self);
        self.asm.frame_rule(FrameRule::Recall);
    }

    fn tear_down_frame(&mut self) {
        let is_unmeasured = self.plan.is_dynamic || self.layout.alignment > 16 || self.environment.is_single_pass();
        if self.plan.has_frame_pointer {
            if is_unmeasured || self.layout.size != 0 {
                self.asm.add_immediate(Reg::SP, Reg::FP, 0);
            }
        } else if self.layout.size != 0 {
            self.asm.add_immediate(Reg::SP, Reg::SP, self.layout.size.into());
            self.describe_depth(self.layout.pushed);
        }
        if !self.layout.saves.is_empty() {
            (0..self.layout.saves.len()).rev().for_each(|index| self.transfer_saved(self.layout.saves[index], true));
            self.describe_address(Reg::SP, 0);
            self.describe_saves(false);
            self.flip_signing(AUTIASP);
        }
    }

    /// The arguments may land on the saved registers, so those are read first, and the frame is left in one step.
    fn replace_arguments(&mut self, stack_size: i32) {
        let (base, offset) = self.in_frame(Area::Incoming, 0, true);
        self.asm.add_immediate(ARGUMENTS, base, offset.into());
        self.describe_address(ARGUMENTS, 0);
        for (register, offset) in self.layout.saves.iter().flat_map(|save| save.each()) {
            let load = self.asm.reach(Transfer::load(register.is_vector(), 8), ARGUMENTS, offset - self.layout.pushed);
            self.asm.word(load | register.d());
        }
        self.describe_saves(false);
        self.authenticate_with(ARGUMENTS);
        // With a C signature the callee takes the same bytes, and the padding after them belongs to the caller.
        let is_popped = !self.plan.has_c_convention;
        let (first, size) =
            if is_popped { (self.plan.popped - stack_size, stack_size) } else { (0, self.plan.incoming) };
        for offset in (0..size).step_by(16) {
            let (bytes, via) = ((size - offset).min(16) as u32, Reg::v(31));
            let load = self.asm.reach(Transfer::load(true, bytes), Reg::SP, offset);
            self.asm.word(load | via.d());
            let store = self.asm.reach(Transfer::store(true, bytes), ARGUMENTS, first + offset);
            self.asm.word(store | via.d());
        }
        self.asm.add_immediate(Reg::SP, ARGUMENTS, first.into());
        self.describe_address(Reg::SP, -first);
    }
}
