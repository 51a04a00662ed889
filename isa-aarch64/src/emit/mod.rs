//! Emission: turns allocated instructions into words.

mod access;
mod constants;
mod frame;
mod hardening;
mod sequences;
mod switch;

use crate::abi::Aapcs64;
use crate::encode::opcode::{FMOV, MOVE_VECTOR, Transfer, UDF, typed};
use crate::encode::{Assembler, Branch, Reg};
use crate::frame::FrameLayout;
use crate::inst::{Care, Form, Inst};
use luffer_codegen::code::Buffers;
use luffer_codegen::switch::Switches;
use luffer_codegen::{
    CompiledFunction, Entry, Environment, Frame, FramePlaces, FramePlan, Kind, Location, Mark, PReg, Site, Size,
};
use luffer_ir::{F64, TrapCode};

pub(crate) struct Emitter<'a> {
    environment: &'a Environment<'a>,
    plan: &'a FramePlan,
    calls: bool,
    layout: FrameLayout,
    is_framed: bool,
    /// At `-O0`, where the stack pointer is to be moved once the frame's size is known.
    hole: Option<u32>,
    asm: &'a mut Assembler,
    switches: &'a mut Switches,
    recent: access::Recent,
}

#[inline]
fn register(location: Location) -> Reg {
    location.reg().into()
}

impl<'a> Emitter<'a> {
    pub fn new(
        environment: &'a Environment<'a>,
        plan: &'a FramePlan,
        calls: bool,
        buffers: &'a mut Buffers<Assembler>,
    ) -> Self {
        let Buffers { assembler: asm, switches } = buffers;
        let (layout, recent) = Default::default();
        Emitter { environment, plan, calls, layout, is_framed: false, hole: None, asm, switches, recent }
    }

    /// Lays the code out, once an allocator has finished.
    pub fn into_function(self) -> CompiledFunction {
        let mut compiled = self.asm.finish_function(self.environment.function);
        // An instruction needs no more than its own alignment, and the data after the code may need 16.
        if compiled.bytes.len() == compiled.code_length as usize && !self.plan.has_assembly {
            compiled.alignment = 4;
        }
        self.plan.place_variables::<Aapcs64>(self.environment, &mut compiled, |area, offset| {
            let (base, offset) = self.in_frame(area, offset, true);
            (base.dwarf_number(), offset)
        });
        compiled
    }

    /// An instruction's word with its registers.
    #[inline]
    fn filled(&mut self, inst: &Inst, locations: &[Location]) -> u32 {
        let mut word = inst.word;
        for (&field, &location) in inst.fields.iter().zip(locations) {
            let register = register(location);
            self.recent.touch(register);
            if field != Inst::NO_FIELD {
                word |= register.number() << field;
            }
        }
        word
    }

    fn trap(&mut self, code: TrapCode) {
        self.asm.may_trap(code);
        self.asm.word(UDF);
    }

    fn spill_access(&mut self, kind: Kind, is_load: bool, register: Reg, slot: u32) {
        let transfer = if is_load { Transfer::load } else { Transfer::store }(register.is_vector(), kind.bytes());
        self.access(transfer, register, FrameLayout::base(self.plan), self.layout.spills + slot as i32, Care::None);
    }
}

impl luffer_codegen::Emitter for Emitter<'_> {
    type Inst = Inst;

    const SAVES_IN_PAIRS: bool = true;

    fn begin(&mut self, frame: Frame) {
        self.layout = FrameLayout::new(self.plan, self.environment.options.relocation_model, self.calls, frame);
        if self.plan.popped != 0 {
            self.describe_address(Reg::SP, 0);
        }
        self.mark_entry();
    }

    fn prologue(&mut self) {
        self.recent.forget();
        self.set_up_frame();
    }

    fn bind(&mut self, label: luffer_codegen::Label, entry: Entry) {
        self.asm.start_block(label);
        self.recent.forget();
        if entry.framed != self.is_framed {
            self.describe_arrival(entry.framed);
        }
        self.asm.allow_mark();
    }

    #[inline]
    fn set_source(&mut self, source: u32) {
        // At `-O0` each line keeps its own instructions, whether or not `-g` says where lines start.
        if self.environment.is_single_pass() {
            self.recent.forget();
        }
        self.asm.set_source(source);
    }

    #[inline]
    fn inst(&mut self, inst: &Inst, site: &Site<'_>) {
        self.set_source(site.source);
        let at = site.locations;
        match inst.form {
            Form::Plain | Form::Flags => {
                let word = self.filled(inst, at);
                self.asm.word(word);
            }
            Form::Step(step) => self.step(inst, step.into(), at),
            Form::Access { place, care, has_register } => {
                let moved = if has_register { register(at[0]) } else { Reg(inst.word as u8 & 31) };
                self.access_place(Transfer(inst.word & !31), moved, place, care, at);
            }
            Form::Branch(condition) => {
                if inst.word != 0 {
                    let word = self.filled(inst, at);
                    self.asm.word(word);
                }
                self.asm.take_edge(Branch::on(condition), site);
                self.recent.forget();
            }
            Form::BranchOnRegister => {
                let branch = Branch(self.filled(inst, at));
                self.asm.take_edge(branch, site);
                self.recent.forget();
            }
            _ => {
                self.recent.forget();
                self.sequence(inst, site);
            }
        }
    }

    fn mark(&mut self, mark: Mark) {
        self.asm.mark(mark);
    }

    fn frame_places(&self) -> Option<FramePlaces> {
        let base = FrameLayout::base(self.plan).dwarf_number();
        Some(FramePlaces { spills: (base, self.layout.spills), locals: (base, self.layout.locals) })
    }

    fn copy(&mut self, kind: Kind, to: Location, from: Location) {
        let (to, from) = match (to, from) {
            (Location::Slot(slot), _) => return self.spill_access(kind, false, register(from), slot),
            (_, Location::Slot(slot)) => return self.spill_access(kind, true, register(to), slot),
            _ => (register(to), register(from)),
        };
        self.recent.touch(to);
        self.recent.touch(from);
        match kind.bytes() {
            4 => self.asm.copy(Size::Long, to, from),
            8 if !to.is_vector() => self.asm.copy(Size::Quad, to, from),
            8 => self.asm.word(typed(FMOV, F64) | to.d() | from.n()),
            _ => self.asm.word(MOVE_VECTOR | to.d() | from.n() | from.m()),
        }
    }

    fn constant(&mut self, inst: &Inst, to: PReg) {
        self.recent.touch(to.into());
        self.make_constant(inst.form, to.into());
    }

    fn store_directly(&mut self, inst: &Inst, kind: Kind, to: Location) -> bool {
        let is_zero = inst.form == Form::Integer([0; 2]);
        if is_zero {
            self.copy(kind, to, Location::Reg(Reg::ZR.allocated()));
        }
        is_zero
    }

    fn jump(&mut self, label: luffer_codegen::Label) {
        self.asm.jump_to_block(label);
    }

    fn finish(&mut self, spill_bytes: u32) {
        self.finish_frame(spill_bytes as i32);
    }
}
