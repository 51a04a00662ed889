//! Emission: turns allocated instructions into bytes.
//!
//! This file has the [`Emitter`](luffer_codegen::Emitter) itself, and the resolution of operands.

mod forms;
mod frame;
mod hardening;
mod sequences;
mod switch;
mod vectors;

use crate::Feature;
use crate::encode::{Assembler, Base, Mem, Reg, Rm, Size, opcode};
use crate::frame::{FrameLayout, FramePlan};
use crate::inst::{Anchor, Form, Inst, Place, Then, encoded};
use luffer_codegen::code::Buffers;
use luffer_codegen::frame::Needs;
use luffer_codegen::select::Area;
use luffer_codegen::switch::Switches;
use luffer_codegen::{
    Access, CompiledFunction, Entry, Environment, Frame, FramePlaces, Kind, Location, Mark, PReg, Pool, Site,
};
use luffer_ir::TrapCode;

/// Says that the zero and sign flags describe a register, until something more is emitted.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Outcome {
    end: u32,
    register: Reg,
    size: Size,
}

pub(crate) struct Emitter<'a> {
    environment: &'a Environment<'a>,
    plan: &'a FramePlan,
    pool: &'a Pool,
    needs: Needs,
    layout: FrameLayout,
    frame: frame::State,
    asm: &'a mut Assembler,
    switches: &'a mut Switches,
    /// The next instruction reads the flags that the last one set.
    flags_are_kept: bool,
    outcome: Option<Outcome>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        environment: &'a Environment<'a>,
        plan: &'a FramePlan,
        pool: &'a Pool,
        needs: Needs,
        buffers: &'a mut Buffers<Assembler>,
    ) -> Self {
        let Buffers { assembler, switches } = buffers;
        assembler.has_avx = environment.features.has(Feature::Avx);
        Emitter {
            environment,
            plan,
            pool,
            needs,
            layout: FrameLayout::default(),
            frame: frame::State::default(),
            asm: assembler,
            switches,
            flags_are_kept: false,
            outcome: None,
        }
    }

    /// Lays the code out, once an allocator has finished.
    pub fn into_function(self) -> CompiledFunction {
        let mut compiled = self.asm.finish_function(self.environment.function);
        self.plan.place_variables::<crate::abi::SystemV>(self.environment, &mut compiled, |area, offset| {
            let start = if area == Area::Incoming { self.incoming_in_frame() } else { self.layout.locals };
            let (base, offset) = in_frame(start.offset(offset));
            (base.dwarf_number(), offset)
        });
        compiled
    }

    fn trap(&mut self, code: TrapCode) {
        self.asm.may_trap(code);
        self.asm.undefined();
    }

    #[inline]
    fn operand(&self, location: Location) -> Rm {
        match location {
            Location::Reg(register) => Rm::Reg(encoded(register)),
            Location::Slot(offset) => Rm::Mem(self.layout.spills.offset(offset as i32)),
        }
    }

    /// The `r/m` operand of the instruction that is about to be encoded.
    #[inline]
    fn rm(&mut self, place: &Place, locations: &[Location]) -> Rm {
        match place.anchor {
            Anchor::Operand => self.operand(locations[usize::from(place.first)]),
            _ => Rm::Mem(self.memory(place, locations)),
        }
    }

    #[inline]
    fn memory(&mut self, place: &Place, locations: &[Location]) -> Mem {
        let mut next = usize::from(place.first);
        let mut address = match place.anchor {
            Anchor::Register => {
                next += 1;
                Mem::at(register(locations[next - 1]), place.displacement)
            }
            Anchor::Locals => self.layout.locals.offset(place.displacement),
            _ => self.other_memory(place),
        };
        if place.scale != Place::NO_INDEX {
            (address.index, address.scale) = (Some(register(locations[next])), place.scale);
        }
        if place.may_fault {
            self.asm.may_trap(TrapCode::MEMORY_FAULT);
        }
        address
    }

    fn other_memory(&mut self, place: &Place) -> Mem {
        let symbol = |access| Mem::new(Base::Symbol(access, place.id), place.displacement);
        let bits = u128::from(place.bits());
        let (size, bits) = match place.anchor {
            Anchor::Incoming => return self.incoming().offset(place.displacement),
            Anchor::Outgoing => return Mem::at(Reg::RSP, place.displacement),
            Anchor::Symbol => return symbol(Access::Direct),
            Anchor::Got => return symbol(Access::Got),
            Anchor::ThreadOffsetInGot => return symbol(Access::ThreadOffsetInGot),
            Anchor::Thread => return Mem::new(Base::Thread, place.displacement),
            Anchor::Bits32 => (4, bits),
            Anchor::Bits64 => (8, bits),
            Anchor::Pooled => {
                let (bits, length) = self.pool.get(place.id);
                return Mem::label(self.asm.constant_bytes(&bits.bytes()[..length]));
            }
            Anchor::Absolute | Anchor::Operand | Anchor::Register | Anchor::Locals => {
                return Mem::new(Base::None, place.displacement);
            }
        };
        Mem::label(self.asm.constant(size, bits))
    }
}

#[inline]
fn register(location: Location) -> Reg {
    encoded(location.reg())
}

/// The base register and the offset of a place in the frame.
fn in_frame(place: Mem) -> (Reg, i32) {
    let Base::Reg(base) = place.base else { unreachable!("the frame is reached from a register") };
    (base, place.displacement)
}

impl luffer_codegen::Emitter for Emitter<'_> {
    type Inst = Inst;

    fn is_tied_to_next(inst: &Inst) -> bool {
        inst.then == Then::Keep
    }

    #[inline]
    fn clears_wide_registers(inst: &Inst) -> bool {
        use Form::*;
        let is_call = matches!(inst.form, Call | TryCall(_) | CallThatStops | CallWithUnwindEdge | TailCall | Return);
        is_call && inst.opcode != crate::abi::PASSES_WIDE
            || matches!(inst.form, CallBulk(_) | CallRoutine(_) | ThreadAddress)
    }

    fn begin(&mut self, frame: Frame) {
        self.layout = self.plan.layout(self.needs, frame);
        self.describe_entry();
        self.mark_entry();
    }

    fn prologue(&mut self) {
        self.set_up_frame();
    }

    fn bind(&mut self, label: luffer_codegen::Label, entry: Entry) {
        if entry.align {
            self.asm.align(16, 15);
        }
        self.asm.start_block(label);
        self.outcome = None;
        self.arrive(entry.framed);
        self.asm.allow_mark();
    }

    #[inline]
    fn set_source(&mut self, source: u32) {
        self.asm.set_source(source);
    }

    #[inline]
    fn inst(&mut self, inst: &Inst, site: &Site<'_>) {
        self.set_source(site.source);
        // A single pass has not yet seen all the code that may run before this.
        let follows_wide = site.follows_wide || self.plan.has_wide_vectors && self.environment.is_single_pass();
        if follows_wide && Self::clears_wide_registers(inst) {
            self.asm.zero_upper();
        }
        self.instruction(inst, site);
    }

    fn mark(&mut self, mark: Mark) {
        self.asm.mark(mark);
    }

    fn frame_places(&self) -> Option<FramePlaces> {
        let places = [self.layout.spills, self.layout.locals].map(in_frame);
        let [spills, locals] = places.map(|(base, offset)| (base.dwarf_number(), offset));
        Some(FramePlaces { spills, locals })
    }

    fn copy(&mut self, kind: Kind, to: Location, from: Location) {
        let (load, store) = match kind {
            Kind::Int32 => (opcode::LOAD, opcode::STORE),
            Kind::Int64 => (opcode::LOAD.wide(), opcode::STORE.wide()),
            _ => return self.asm.move_bytes(kind.bytes(), self.operand(to), self.operand(from)),
        };
        match self.operand(to) {
            Rm::Reg(to) => self.asm.binary(load, to, self.operand(from)),
            slot => self.asm.binary(store, register(from), slot),
        }
    }

    fn constant(&mut self, inst: &Inst, to: PReg) {
        self.make_constant(inst, encoded(to));
    }

    fn store_directly(&mut self, inst: &Inst, kind: Kind, to: Location) -> bool {
        let bits = inst.place.bits() as i64;
        match (inst.form, kind, i32::try_from(bits)) {
            (Form::Integer, Kind::Int32, _) => self.asm.store_immediate(Size::Long, self.operand(to), bits as i32),
            (Form::Integer, Kind::Int64, Ok(value)) => self.asm.store_immediate(Size::Quad, self.operand(to), value),
            _ => return false,
        }
        true
    }

    fn jump(&mut self, label: luffer_codegen::Label) {
        self.asm.jump_to_block(label);
    }

    fn finish(&mut self, spill_bytes: u32) {
        self.finish_frame(spill_bytes as i32);
    }
}
