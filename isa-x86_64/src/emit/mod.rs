//! Emission: turns allocated instructions into bytes, and keeps the records that go with them.
//!
//! This file has the [`Emitter`](luffer_codegen::Emitter) itself, the resolution of operands, and the finished
//! function. Offsets in records are those of the assembler's draft until then.

mod forms;
mod frame;
mod homes;
mod sequences;
mod switch;

use crate::encode::{Assembler, Base, Condition, Label, Mem, Reg, Rm, Size, opcode};
use crate::environment::Environment;
use crate::frame::{FrameLayout, FramePlan, Needs};
use crate::inst::{Anchor, Form, Helper, Inst, Place, Then, encoded};
use luffer_codegen::{
    Access, CompiledFunction, Entry, Frame, FrameRecord, Kind, LandingPad, LineRecord, Location, PReg, Referent,
    Relocation, Site, TrapRecord,
};
use luffer_ir::{Symbol, TrapCode, Value};

const UNMADE: Label = Label(u32::MAX);

/// The emitter's buffers, kept from one function to the next.
#[derive(Default)]
pub(crate) struct Buffers {
    assembler: Assembler,
    /// The assembler's label for each of the allocator's.
    labels: Vec<Label>,
    /// Where each of the function's label symbols is.
    addresses: Vec<Label>,
    frame: Vec<FrameRecord>,
    traps: Vec<TrapRecord>,
    lines: Vec<LineRecord>,
    /// Where each call that stops exceptions returns to, where it unwinds to, and its action.
    landing_pads: Vec<(u32, Label, u16)>,
    switch: switch::Buffers,
}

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
    needs: Needs,
    layout: FrameLayout,
    frame: frame::State,
    asm: &'a mut Assembler,
    labels: &'a mut Vec<Label>,
    addresses: &'a mut Vec<Label>,
    rules: &'a mut Vec<FrameRecord>,
    traps: &'a mut Vec<TrapRecord>,
    lines: &'a mut Vec<LineRecord>,
    landing_pads: &'a mut Vec<(u32, Label, u16)>,
    switch: &'a mut switch::Buffers,
    /// The source location of the last line record.
    source: u32,
    /// The next instruction reads the flags that the last one set.
    flags_are_kept: bool,
    outcome: Option<Outcome>,
    /// Where the last call of this block ends.
    call_end: Option<u32>,
    stack_map: Option<luffer_codegen::StackMap>,
    /// The alignment that the function's inline assembly asks for.
    alignment: u32,
}

impl<'a> Emitter<'a> {
    pub fn new(environment: &'a Environment<'a>, plan: &'a FramePlan, needs: Needs, buffers: &'a mut Buffers) -> Self {
        let Buffers { assembler, labels, addresses, frame, traps, lines, landing_pads, switch } = buffers;
        assembler.reset(0);
        labels.clear();
        addresses.clear();
        frame.clear();
        traps.clear();
        lines.clear();
        landing_pads.clear();
        Emitter {
            environment,
            plan,
            needs,
            layout: FrameLayout::default(),
            frame: frame::State::default(),
            asm: assembler,
            labels,
            addresses,
            rules: frame,
            traps,
            lines,
            landing_pads,
            switch,
            source: luffer_ir::Location::NONE.0,
            flags_are_kept: false,
            outcome: None,
            call_end: None,
            stack_map: None,
            alignment: 1,
        }
    }

    /// Lays the code out, once an allocator has finished.
    pub fn into_function(self) -> CompiledFunction {
        let function = self.environment.function;
        let mut compiled = CompiledFunction::new(function.symbol);
        compiled.variables = if self.lines.is_empty() { Vec::new() } else { self.variables() };
        let mut layout = self.asm.finish(&mut compiled.bytes);
        compiled.code_length = layout.code_length;
        compiled.stack_map = self.stack_map;
        compiled.alignment = compiled.alignment.max(self.alignment);
        compiled.jump_tables.extend(layout.jump_tables());
        compiled
            .labels
            .extend(function.labels.iter().zip(&*self.addresses).map(|(&symbol, &at)| (symbol, layout.label(at))));
        compiled.relocations.extend(layout.symbol_uses().iter().map(|field| Relocation {
            offset: layout.offset(field.offset),
            access: field.access,
            referent: referent(field.symbol),
            addend: field.addend.into(),
        }));
        compiled
            .frame
            .extend(self.rules.iter().map(|&rule| FrameRecord { offset: layout.offset(rule.offset), ..rule }));
        compiled.traps.extend(self.traps.iter().map(|&trap| TrapRecord { offset: layout.offset(trap.offset), ..trap }));
        compiled.lines.extend(self.lines.iter().map(|&line| LineRecord { offset: layout.offset(line.offset), ..line }));
        compiled.landing_pads.extend(self.landing_pads.iter().map(|&(return_offset, pad, action)| LandingPad {
            return_offset: layout.offset(return_offset),
            pad_offset: layout.label(pad),
            action,
        }));
        compiled.exceptions.clone_from(&function.exceptions);
        if !compiled.lines.is_empty() {
            compiled.locations = function.locations.clone();
        }
        compiled
    }

    #[inline]
    fn label(&mut self, label: luffer_codegen::Label) -> Label {
        let index = label.0 as usize;
        if index >= self.labels.len() {
            self.labels.resize(index + 16, UNMADE);
        }
        if self.labels[index] == UNMADE {
            self.labels[index] = self.asm.new_label();
        }
        self.labels[index]
    }

    /// Jumps to `target`, unless it comes next.
    fn leave_for(&mut self, target: Label, next: Option<Label>) {
        if Some(target) != next {
            self.asm.jump(target);
        }
    }

    /// Jumps one way or the other, falling through to `next` if that is one of them.
    fn branch(&mut self, condition: Condition, taken: Label, otherwise: Label, next: Option<Label>) {
        if Some(taken) == next {
            self.asm.jump_if(condition.negated(), otherwise);
        } else {
            self.asm.jump_if(condition, taken);
            self.leave_for(otherwise, next);
        }
    }

    /// Says that a fault of the next instruction is this trap.
    fn may_trap(&mut self, code: TrapCode) {
        self.traps.push(TrapRecord { offset: self.asm.offset(), code });
    }

    fn trap(&mut self, code: TrapCode) {
        self.may_trap(code);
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
            self.may_trap(TrapCode::MEMORY_FAULT);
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
            Anchor::BothHalves => (16, bits << 64 | bits),
            Anchor::HighHalf => (16, bits << 64),
            Anchor::Wide => (16, self.environment.function.constant_bits(Value(place.id)).unwrap_or_default()),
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

fn referent(symbol: u32) -> Referent {
    match symbol.checked_sub(Helper::Copy as u32) {
        None => Referent::Symbol(Symbol(symbol)),
        Some(helper) => {
            let [copy, shift, fill] = ["memcpy", "memmove", "memset"].map(Referent::Helper);
            [copy, shift, fill, Referent::THREAD_ADDRESS][helper as usize]
        }
    }
}

impl luffer_codegen::Emitter for Emitter<'_> {
    type Inst = Inst;

    fn is_tied_to_next(inst: &Inst) -> bool {
        inst.then == Then::Keep
    }

    fn begin(&mut self, frame: Frame) {
        self.layout = self.plan.layout(self.needs, frame);
        self.describe_entry();
    }

    fn prologue(&mut self) {
        self.set_up_frame();
    }

    fn bind(&mut self, label: luffer_codegen::Label, entry: Entry) {
        if entry.align {
            self.asm.align(16, 15);
        }
        let label = self.label(label);
        self.asm.bind(label);
        (self.outcome, self.call_end) = (None, None);
        self.arrive(entry.framed);
    }

    #[inline]
    fn set_source(&mut self, source: u32) {
        if source != self.source {
            self.source = source;
            let record = LineRecord { offset: self.asm.offset(), location: luffer_ir::Location(source) };
            match self.lines.last_mut() {
                Some(last) if last.offset == record.offset => *last = record,
                _ => self.lines.push(record),
            }
        }
    }

    #[inline]
    fn inst(&mut self, inst: &Inst, site: &Site<'_>) {
        self.set_source(site.source);
        self.instruction(inst, site);
    }

    fn copy(&mut self, kind: Kind, to: Location, from: Location) {
        let (load, store) = match kind {
            Kind::Int32 => (opcode::LOAD, opcode::STORE),
            Kind::Int64 => (opcode::LOAD.wide(), opcode::STORE.wide()),
            Kind::Float if matches!((to, from), (Location::Slot(_), _) | (_, Location::Slot(_))) => {
                (opcode::MOVUPS.scalar(true), opcode::MOVUPS_STORE.scalar(true))
            }
            _ => (opcode::MOVAPS, opcode::MOVAPS_STORE),
        };
        match self.operand(to) {
            Rm::Reg(to) => self.asm.binary(load, to, self.operand(from)),
            slot => self.asm.binary(store, register(from), slot),
        }
    }

    fn constant(&mut self, inst: &Inst, to: PReg) {
        self.make_constant(inst, encoded(to));
    }

    fn store_constant(&mut self, inst: &Inst, kind: Kind, to: Location, via: PReg) {
        let bits = inst.place.bits() as i64;
        match (inst.form, kind, i32::try_from(bits)) {
            (Form::Integer, Kind::Int32, _) => self.asm.store_immediate(Size::Long, self.operand(to), bits as i32),
            (Form::Integer, Kind::Int64, Ok(value)) => self.asm.store_immediate(Size::Quad, self.operand(to), value),
            _ => {
                self.constant(inst, via);
                self.copy(kind, to, Location::Reg(via));
            }
        }
    }

    fn jump(&mut self, label: luffer_codegen::Label) {
        let label = self.label(label);
        self.asm.jump(label);
    }

    fn finish(&mut self, spill_bytes: u32) {
        self.finish_frame(spill_bytes as i32);
    }
}
