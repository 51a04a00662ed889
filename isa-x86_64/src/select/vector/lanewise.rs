//! The vocabulary of the vector rules: one instruction as a value, whose inputs are not yet in registers.
//!
//! Nothing is emitted until [`Selector::make`], which folds a load or a constant into the instruction where it can. So
//! a rule may put a mask on another's instruction, and a shuffle may be planned in several ways.

use crate::Feature;
use crate::encode::{Length, Masking, Opcode};
use crate::inst::{Anchor, Decoration, Inst, Layout};
use crate::select::Selector;
use crate::select::build::{Draft, Source};
use luffer_codegen::{Class, Kind, Operand, VReg};
use luffer_ir::{Bits, Block, Flags, InstData, Opcode as Operation, Type, Value};
use std::collections::VecDeque;

/// What an instruction reads.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::select) enum Input {
    Register(VReg),
    Value(Value),
    /// As many of these bytes as the instruction reads.
    Constant(Bits),
    /// In a plan, the result of the step with this number.
    Step(usize),
}

impl Input {
    pub const ZERO: Input = Input::Constant(Bits::ZERO);

    pub fn ones() -> Input {
        Input::repeated(1, u64::MAX)
    }

    /// A constant with these bits in every lane of this many bytes.
    pub fn repeated(lane_bytes: u32, lane: u64) -> Input {
        Input::from_fn(|index| lane.to_le_bytes()[index % lane_bytes as usize])
    }

    /// A constant, byte by byte.
    pub fn from_fn(byte: impl FnMut(usize) -> u8) -> Input {
        Input::Constant(Bits::from_bytes(&std::array::from_fn::<_, { Bits::BYTES }, _>(byte)))
    }
}

impl From<VReg> for Input {
    fn from(vreg: VReg) -> Input {
        Input::Register(vreg)
    }
}

impl From<Value> for Input {
    fn from(value: Value) -> Input {
        Input::Value(value)
    }
}

/// The lanes that an instruction writes.
#[derive(Clone, Copy)]
pub(in crate::select) enum Mask {
    In(VReg),
    Bits(u64),
}

/// What ModRM's `r/m` field may name.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Anywhere,
    Register,
    /// The result. The one input goes in `reg`.
    Result,
}

/// A vector instruction with one result.
#[derive(Clone, Copy)]
pub(in crate::select) struct Lanewise {
    pub opcode: Opcode,
    pub length: Length,
    layout: Layout,
    /// That of the result.
    pub kind: Kind,
    /// The input that the result overwrites, the first of two others, and the last, which is always there.
    pub inputs: [Option<Input>; 3],
    immediate: i32,
    mask: Option<(Mask, Masking)>,
    last: Last,
    commutes: bool,
    /// It must not take its EVEX form, if it has one.
    avoids_evex: bool,
}

pub(in crate::select) fn length_of(ty: Type) -> Length {
    Length::holding(ty.bytes())
}

pub(in crate::select) fn kind_holding(length: Length) -> Kind {
    [Kind::Vector128, Kind::Vector256, Kind::Vector512][length as usize]
}

impl Lanewise {
    fn new(layout: Layout, opcode: Opcode, length: Length, inputs: [Option<Input>; 3]) -> Lanewise {
        let (kind, last, avoids_evex) = (kind_holding(length), Last::Anywhere, !opcode.has_evex());
        Lanewise { opcode, length, layout, kind, inputs, immediate: 0, mask: None, last, commutes: false, avoids_evex }
    }

    pub fn unary(opcode: Opcode, length: Length, a: impl Into<Input>) -> Lanewise {
        Lanewise::new(Layout::Unary, opcode, length, [None, None, Some(a.into())])
    }

    pub fn binary(opcode: Opcode, length: Length, a: impl Into<Input>, b: impl Into<Input>) -> Lanewise {
        Lanewise::new(Layout::Binary, opcode, length, [None, Some(a.into()), Some(b.into())])
    }

    /// One that overwrites the first of its three inputs.
    pub fn ternary(opcode: Opcode, length: Length, inputs: [Input; 3]) -> Lanewise {
        Lanewise::new(Layout::Ternary, opcode, length, inputs.map(Some))
    }

    /// A shift by a constant.
    pub fn shift(opcode: Opcode, length: Length, a: impl Into<Input>, count: u32) -> Lanewise {
        Lanewise { layout: Layout::Shift, ..Lanewise::unary(opcode, length, a) }.immediate(count).in_register()
    }

    /// One on a float, which would keep the rest of its result's register.
    pub fn low_lane(opcode: Opcode, a: impl Into<Input>) -> Lanewise {
        Lanewise { layout: Layout::Merge, kind: Kind::Float, ..Lanewise::unary(opcode, Length::Xmm, a) }
    }

    /// One that has the form of a store, whose result has at most `result` bytes.
    pub fn extract(opcode: Opcode, length: Length, a: impl Into<Input>, result: Length) -> Lanewise {
        Lanewise { last: Last::Result, kind: kind_holding(result), ..Lanewise::unary(opcode, length, a) }
    }

    pub fn immediate(self, immediate: u32) -> Lanewise {
        Lanewise { immediate: immediate as i32, ..self }
    }

    pub fn giving(self, kind: Kind) -> Lanewise {
        Lanewise { kind, ..self }
    }

    /// Lets the two inputs change places, if `commutes`.
    pub fn commuting_if(self, commutes: bool) -> Lanewise {
        Lanewise { commutes, ..self }
    }

    pub fn commuting(self) -> Lanewise {
        self.commuting_if(true)
    }

    /// For an opcode that takes no memory operand.
    pub fn in_register(self) -> Lanewise {
        Lanewise { last: Last::Register, ..self }
    }

    /// For an opcode whose EVEX form does something else.
    pub fn without_evex(self) -> Lanewise {
        Lanewise { avoids_evex: true, ..self }
    }

    /// Clears the lanes that the mask leaves out.
    pub fn zeroed(self, mask: Mask) -> Lanewise {
        Lanewise { mask: Some((mask, Masking::Zero)), ..self }
    }

    /// For a blend or a comparison, which take a mask for an input.
    pub fn by_mask(self, mask: Mask) -> Lanewise {
        Lanewise { mask: Some((mask, Masking::Merge)), ..self }
    }

    /// Takes the lanes that the mask leaves out from `old`.
    pub fn merged(mut self, mask: Mask, old: impl Into<Input>) -> Lanewise {
        debug_assert!(self.inputs[0].is_none());
        self.inputs[0] = Some(old.into());
        let layout = if self.layout == Layout::Binary { Layout::Ternary } else { self.layout };
        Lanewise { layout, ..self.by_mask(mask) }
    }
}

/// An instruction that reads no memory but constants, with its result's kind and its inputs.
type Computation = (Inst, Kind, [Option<VReg>; 4]);

/// What a block has lately computed. The steps within rules are no part of the IR, so no pass can share them.
#[derive(Default)]
pub(super) struct Recent {
    block: Option<Block>,
    results: VecDeque<(Computation, VReg)>,
}

impl Recent {
    /// Any more would keep registers busy for longer than it takes to compute them again.
    const MOST: usize = 8;

    fn find(&mut self, block: Block, computation: &Computation) -> Option<VReg> {
        if self.block.replace(block) != Some(block) {
            self.results.clear();
        }
        self.results.iter().find(|(other, _)| other == computation).map(|&(_, result)| result)
    }

    fn add(&mut self, computation: Computation, result: VReg) {
        self.results.truncate(Recent::MOST - 1);
        self.results.push_front((computation, result));
    }
}

impl<'a> Selector<'a, '_> {
    /// Emits an instruction, after whatever puts its inputs in place.
    #[inline(never)]
    pub(in crate::select) fn make(&mut self, lanewise: Lanewise) -> VReg {
        let Lanewise { opcode, length, layout, kind, inputs: [old, mut first, last], .. } = lanewise;
        let mut last = last.expect("every instruction has a last input");
        if let Some(first) = &mut first
            && lanewise.commutes
            && self.merit_as_last(*first) > self.merit_as_last(last)
        {
            std::mem::swap(first, &mut last);
        }
        let mask = lanewise.mask.map(|(mask, masking)| (self.mask_register(mask), masking));
        let [old, first] = [old, first].map(|input| input.map(|input| self.input_register(input, length)));
        let mut draft = Draft::vector(layout, opcode).length(length).immediate(lanewise.immediate);
        let folded = if lanewise.last == Last::Anywhere { self.input_in_memory(last, &lanewise) } else { None };
        let (source, decoration) = folded.unwrap_or_else(|| {
            let read = Length::holding(opcode.memory_bytes(length));
            (
                self.input_register(last, if lanewise.last == Last::Result { length } else { read }).into(),
                Decoration::None,
            )
        });
        draft.inst.decoration = decoration;

        let is_shared = kind != Kind::Float && matches!(source.place.anchor, Anchor::Operand | Anchor::Pooled);
        let inputs = [old, first, Some(source.base), mask.map(|(mask, _)| mask)];
        let decoration = mask.map_or(decoration, |(_, masking)| Decoration::Masked(masking));
        let (computation, block) = ((Inst { place: source.place, decoration, ..draft.inst }, kind, inputs), self.block);
        if is_shared && let Some(result) = self.vectors.recent.find(block, &computation) {
            return result;
        }

        // A spill slot may be read if it holds all the bytes.
        let fills = |vreg| lanewise.last == Last::Anywhere && self.kind(vreg).bytes() >= opcode.memory_bytes(length);
        let in_slot = !source.is_memory() && fills(source.base);
        let commutes = lanewise.commutes && old.is_none() && in_slot && first.is_some_and(fills);
        let (to, next) = (self.fresh(kind), first.or((!source.is_memory()).then_some(source.base)));
        let result = match layout {
            _ if old.is_some() => Operand::def(to).reuse(1),
            Layout::Binary | Layout::Shift if !self.features.has(Feature::Avx) => Operand::def(to).reuse(1),
            Layout::Unary => Operand::def(to),
            _ if next.is_some_and(|next| self.kind(next).class() == kind.class()) => Operand::def(to).near(1),
            _ => Operand::def(to),
        };
        if lanewise.last == Last::Result {
            draft = draft.read(source.base).rm_next().def(to);
        } else {
            draft = draft.with(if commutes && kind.class() == Class::Vector { result.commutable() } else { result });
            draft = [old, first].into_iter().flatten().fold(draft, Draft::read);
            draft = if in_slot { draft.rm(source) } else { draft.rm_unspilled(source) };
        }
        if let Some((mask, masking)) = mask {
            draft = draft.masked(mask, masking);
        }
        self.emit(if lanewise.avoids_evex { draft.in_low_registers() } else { draft });
        if is_shared {
            self.vectors.recent.add(computation, to);
        }
        to
    }

    /// `opcode a, b`.
    pub(in crate::select) fn combine(
        &mut self,
        opcode: Opcode,
        length: Length,
        a: impl Into<Input>,
        b: impl Into<Input>,
    ) -> VReg {
        self.make(Lanewise::binary(opcode, length, a, b))
    }

    /// How much is gained by having an input where it can be in memory.
    pub(super) fn merit_as_last(&self, input: Input) -> u8 {
        match input {
            Input::Value(value) if self.load_behind(value).is_some() || self.load_splatted(value).is_some() => 2,
            Input::Value(value) => self.function.is_constant(value).into(),
            Input::Constant(_) => 1,
            Input::Register(_) | Input::Step(_) => 0,
        }
    }

    /// An input in a register, of which an instruction of this length is to read no more than there is.
    pub(super) fn input_register(&mut self, input: Input, length: Length) -> VReg {
        match input {
            Input::Register(vreg) => vreg,
            Input::Value(value) => self.vector(value),
            Input::Constant(bits) => self.vector_constant(&bits, length),
            Input::Step(_) => unreachable!("a plan's steps are replaced by their registers"),
        }
    }

    /// The memory operand for an instruction's last input, if it is best read from there.
    pub(super) fn input_in_memory(&mut self, input: Input, lanewise: &Lanewise) -> Option<(Source, Decoration)> {
        let Lanewise { opcode, length, mask, avoids_evex, .. } = *lanewise;
        let may_broadcast = self.features.has_avx512() && mask.is_none() && !avoids_evex;
        let (bytes, lane) = (opcode.memory_bytes(length), opcode.broadcast_size().filter(|_| may_broadcast));
        let value = match input {
            Input::Constant(bits) => return self.constant_in_memory(&bits, bytes, lane),
            Input::Value(value) => value,
            Input::Register(_) | Input::Step(_) => return None,
        };
        if let Some(bits) = self.function.vector_bits(value).filter(|_| self.function.type_of(value).is_vector()) {
            return self.constant_in_memory(&bits, bytes, lane);
        }
        if let Some((load, loaded)) = self.load_splatted(value) {
            return lane.filter(|lane| lane.bytes() == loaded).map(|_| (self.accessed(load), Decoration::Broadcast));
        }
        let (load, loaded) = self.load_behind(value)?;
        // A load that may trap must touch all its bytes, and a lane that is masked off touches none.
        let is_covered =
            if load.flags().has(Flags::MAY_TRAP) { loaded == bytes && mask.is_none() } else { loaded >= bytes };
        // SSE wants a whole vector in memory to be aligned.
        (is_covered && (bytes < 16 || self.features.has(Feature::Avx))).then(|| (self.accessed(load), Decoration::None))
    }

    /// The load that is left to a value's user, and how many of the value's low bytes it gives.
    pub(super) fn load_behind(&self, value: Value) -> Option<(&'a InstData, u32)> {
        let data = self.deferred(value)?;
        match data.opcode {
            Operation::Load => Some((data, self.function.type_of(value).bytes())),
            Operation::Bitcast => self.load_behind(data.operand(0)),
            Operation::InsertLane if data.lane() == 0 => self.load_behind(data.operand(1)),
            _ => None,
        }
    }

    /// The same for a load of every lane.
    fn load_splatted(&self, value: Value) -> Option<(&'a InstData, u32)> {
        self.load_behind(self.deferred_as(value, Operation::Splat)?.operand(0))
    }
}
