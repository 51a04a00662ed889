//! The state of the forward walk: which register holds each value, and what is known of each register.

use super::output::Output;
use super::plan::{Plan, ValueState};
use crate::frame::Needs;
use crate::{Emitter, Environment, FramePlan, Kind, Sink, Size, VReg, kind_of, size_of};
use luffer_ir::{BOOL, Block, Cfg, Condition, Features, Function, HandleMap, I128, InstData, Opcode, Slot, Value};
use smallvec::SmallVec;

/// Asks a helper that takes `to` to make the register that it defines.
pub const FRESH: VReg = VReg::NONE;

/// What the chosen instruction left in a virtual register.
///
/// These are not facts about IR values. An integer narrower than its register has upper bits that the IR says nothing
/// of, and that depend on the instruction which made it. Many registers, such as halves and temporaries, have no value.
#[derive(Clone, Copy)]
pub struct Facts {
    /// What moves and spills keep of it.
    pub kind: Kind,
    /// Of the bits that its kind keeps, all from this one up are zero.
    pub significant: u8,
    /// It holds an integer of this size, extended with its sign to 64 bits.
    pub signed: Size,
    /// The allocators make it wherever they need it.
    pub is_constant: bool,
}

impl Facts {
    #[inline]
    fn unknown(kind: Kind) -> Facts {
        Facts { kind, significant: 64, signed: Size::Quad, is_constant: false }
    }
}

/// The halves of an `i128`.
#[derive(Clone, Copy)]
pub struct Pair {
    /// Bits 0 to 63.
    pub low: VReg,
    /// Bits 64 to 127.
    pub high: VReg,
}

/// A part of the stack frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    /// Slots, and the other places that are known before selection.
    Locals,
    /// The stack arguments of this function.
    Incoming,
    /// The stack arguments of the next call.
    Outgoing,
}

/// What the shared rules need to know of the frame's plan. Offsets are in [`Area::Locals`].
#[derive(Clone, Copy, Default)]
pub struct FrameSummary {
    /// Where an aggregate result is put together, or where the address of spilled results is kept.
    pub results: i32,
    /// Where aggregates that arrive in registers are stored.
    pub parameter_copies: i32,
    /// The room for each of those.
    pub parameter_copy_bytes: i32,
    /// Where a debugger finds the address of each parameter that comes by one: 8 bytes for each of the entry block's.
    pub parameter_addresses: Option<i32>,
    /// The width of the widest vector that is passed in a register.
    pub register_bits: u32,
    /// Some parameter or the result is an aggregate.
    pub has_aggregates: bool,
    /// Every argument register is saved on entry, for `va_arg`.
    pub saves_arguments: bool,
    /// Nothing of the frame can be in use during a last call.
    pub allows_sibling_calls: bool,
    /// Some call may return again.
    pub returns_twice: bool,
}

/// What the forward walk knows of a block.
#[derive(Clone, Copy)]
pub(super) struct BlockState {
    /// The sink's block. There is none for a return that only sibling calls led to.
    pub declared: Option<crate::Block>,
    pub ending: Ending,
}

/// Which instruction ends a block's code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Terminator,
    /// Its last call, as a jump.
    SiblingCall,
    /// Its last `try_call`, whose landing pad takes the place of the branch.
    UnwindEdge,
}

/// The forward walk's tables, kept from one function to the next.
#[derive(Default)]
pub(crate) struct Buffers {
    /// By virtual register.
    facts: Vec<Facts>,
    /// By value, the registers of an `i128`. Empty until there is one.
    pairs: Vec<Option<Pair>>,
    /// By value, the register whose lowest bit is a `bool` result of a call with an unwind edge. Often empty.
    raw_flags: Vec<Option<VReg>>,
    /// The arguments of the edges of the terminator at hand.
    pub(super) arguments: Vec<VReg>,
    /// The parameters that only a debugger reads, with the registers that they arrive in.
    pub idle_arguments: Vec<(Value, crate::PReg)>,
    /// By position in the graph's order.
    pub(super) blocks: Vec<BlockState>,
    /// In the same way, whether a block is in a loop. Empty until a rule asks.
    looping: Vec<bool>,
}

impl Buffers {
    /// The virtual registers that the last selection gave a value.
    pub fn registers_of(&self, plan: &Plan, value: Value) -> Vec<VReg> {
        match (self.pairs.get(value.index()), plan.values[value].vreg) {
            (Some(Some(pair)), _) => vec![pair.low, pair.high],
            (_, VReg::NONE) => Vec::new(),
            (_, vreg) => vec![vreg],
        }
    }
}

/// The part of a selector that is the same for every target.
pub struct Selection<'a, E: Emitter> {
    /// Where instructions go.
    pub sink: Output<'a, E>,
    /// What is being compiled.
    pub environment: &'a Environment<'a>,
    /// The environment's function.
    pub function: &'a Function,
    /// The environment's features.
    pub features: Features,
    /// The function's graph.
    pub cfg: &'a Cfg,
    /// The plan of its frame.
    pub frame: &'a FramePlan,
    /// What the instructions so far need of the frame.
    pub needs: Needs,
    /// What the plan found of each value, and its register.
    pub values: HandleMap<Value, ValueState>,
    /// The block that is being filled.
    pub block: Block,
    /// The source location of the last load that may trap.
    pub fault_source: u32,
    pub(super) buffers: Buffers,
    /// The addresses that the first virtual registers are constants of.
    pub(super) frame_addresses: SmallVec<[(Area, i32); 4]>,
}

impl<'a, E: Emitter> Selection<'a, E> {
    /// Starts on a planned function. It holds the tables of `plan` and `buffers` until [`finish`](Self::finish).
    #[inline]
    pub(crate) fn new(
        environment: &'a Environment<'a>,
        cfg: &'a Cfg,
        plan: &mut Plan,
        frame: &'a FramePlan,
        buffers: &mut Buffers,
        sink: Output<'a, E>,
    ) -> Self {
        let (values, mut buffers) = (std::mem::take(&mut plan.values), std::mem::take(buffers));
        buffers.facts.clear();
        buffers.pairs.clear();
        buffers.raw_flags.clear();
        buffers.blocks.clear();
        buffers.idle_arguments.clear();
        buffers.looping.clear();
        Selection {
            sink,
            environment,
            function: environment.function,
            features: environment.features,
            cfg,
            frame,
            needs: Needs::default(),
            values,
            block: Block::ENTRY,
            fault_source: 0,
            buffers,
            frame_addresses: SmallVec::new(),
        }
    }

    /// Ends the function, once every block is filled.
    #[inline]
    pub(crate) fn finish(self, plan: &mut Plan, buffers: &mut Buffers) -> Needs {
        self.sink.finish();
        (plan.values, *buffers) = (self.values, self.buffers);
        self.needs
    }

    /// Whether the block that is being filled is in a loop, which can keep a constant in a register. A single pass
    /// keeps none, so there it never is.
    pub fn is_in_loop(&mut self) -> bool {
        if self.sink.needs_outline() || !self.cfg.has_cycle() {
            return false;
        }
        if self.buffers.looping.is_empty() {
            self.buffers.looping.extend(looping_blocks(self.cfg));
        }
        self.buffers.looping[self.cfg.position(self.block)]
    }
}

/// For each position in the graph's order, whether it lies between the two ends of an edge that leads back.
fn looping_blocks(cfg: &Cfg) -> impl Iterator<Item = bool> {
    let mut end = None;
    cfg.order().iter().enumerate().map(move |(position, &block)| {
        let sources = cfg.predecessors(block).iter().filter(|edge| cfg.is_reachable(edge.block));
        end = end.max(sources.map(|edge| cfg.position(edge.block)).max());
        end.is_some_and(|end| end >= position)
    })
}

/// Registers.
impl<E: Emitter> Selection<'_, E> {
    /// A new virtual register.
    #[inline(never)]
    pub fn fresh(&mut self, kind: Kind) -> VReg {
        self.buffers.facts.push(Facts::unknown(kind));
        self.sink.new_vreg(kind)
    }

    /// `to`, or a new register if that is [`FRESH`].
    #[inline]
    pub fn or_fresh(&mut self, to: VReg, kind: Kind) -> VReg {
        if to == FRESH { self.fresh(kind) } else { to }
    }

    /// Two new integer registers.
    pub fn fresh_pair(&mut self) -> Pair {
        Pair { low: self.fresh(Kind::Int64), high: self.fresh(Kind::Int64) }
    }

    /// A value that the allocators make by `inst` wherever they need it.
    #[inline(never)]
    pub fn placeless(&mut self, kind: Kind, inst: E::Inst, needs_frame: bool) -> VReg {
        self.buffers.facts.push(Facts { is_constant: true, ..Facts::unknown(kind) });
        self.sink.constant(kind, inst, needs_frame)
    }

    /// The integer register that an operation of `size` defines, given that `significant` bits at most are set. An
    /// operation of 32 bits must clear the upper half; a narrower one may leave anything.
    #[inline]
    pub fn written(&mut self, to: VReg, size: Size, significant: u32) -> VReg {
        let to = self.or_fresh(to, Kind::Int64);
        self.facts_mut(to).significant = if size < Size::Long { 64 } else { significant.min(size.bits()) as u8 };
        to
    }

    /// What is known of a register.
    #[inline]
    pub fn facts(&self, vreg: VReg) -> Facts {
        self.buffers.facts[vreg.index()]
    }

    /// The same, for the rule that defines it.
    #[inline]
    pub fn facts_mut(&mut self, vreg: VReg) -> &mut Facts {
        &mut self.buffers.facts[vreg.index()]
    }

    /// Whether any register so far is of this kind.
    pub fn has_any(&self, kind: Kind) -> bool {
        self.buffers.facts.iter().any(|facts| facts.kind == kind)
    }

    /// Whether a register already holds its low `from` bits extended to `size`.
    #[inline]
    pub fn is_extended(&self, signed: bool, vreg: VReg, from: Size, size: Size) -> bool {
        let facts = self.facts(vreg);
        let is_small = u32::from(facts.significant) + u32::from(signed) <= from.bits();
        from >= size
            || ((is_small || (signed && facts.signed <= from)) && (size < Size::Quad || facts.kind == Kind::Int64))
    }

    /// The place in the frame that a register is the address of, if it is an aggregate parameter's or result's.
    #[inline]
    pub fn frame_address(&self, vreg: VReg) -> Option<(Area, i32)> {
        self.frame_addresses.get(vreg.index()).copied()
    }

    /// Where `offset` from the start of a slot is in [`Area::Locals`], if it [is near](is_near).
    #[inline]
    pub fn in_slot(&self, slot: Slot, offset: i64) -> Option<i32> {
        is_near(offset).then(|| self.frame.slot(slot) + offset as i32)
    }
}

/// Values.
impl<'a, E: Emitter> Selection<'a, E> {
    /// The instruction of a value that its users are to absorb.
    #[inline]
    pub fn deferred(&self, value: Value) -> Option<&'a InstData> {
        if self.values[value].deferred { self.function.defining_data(value) } else { None }
    }

    /// The same, if it is this operation.
    #[inline]
    pub fn deferred_as(&self, value: Value, opcode: Opcode) -> Option<&'a InstData> {
        self.deferred(value).filter(|data| data.opcode == opcode)
    }

    /// Whether a value is a load that its user is to absorb.
    #[inline]
    pub fn is_folded_load(&self, value: Value) -> bool {
        self.deferred_as(value, Opcode::Load).is_some()
    }

    /// The operands of a binary operation. If it commutes, a number or a load that is worth folding comes last.
    #[inline]
    pub fn commuted(&self, data: &InstData) -> (Value, Value) {
        let (a, b) = ordered_operands(self.function, data);
        let commutes = data.opcode.is_commutative() || data.opcode == Opcode::PtrAdd;
        let swaps = commutes && self.is_folded_load(a) && !self.is_folded_load(b) && !self.function.is_constant(b);
        if swaps { (b, a) } else { (a, b) }
    }

    /// For `!a & b` with the inversion left to it, `a` and `b`.
    #[inline]
    pub fn inverted_operand(&self, data: &InstData) -> Option<(Value, Value)> {
        if data.opcode != Opcode::And {
            return None;
        }
        (0..2).find_map(|index| {
            Some((self.deferred_as(data.operand(index), Opcode::Not)?.operand(0), data.operand(1 - index)))
        })
    }

    /// A constant's bits, extended with their sign, if 32 bits hold them.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        let bits = self.function.unsigned_constant(value)?;
        size_of(self.function.type_of(value)).sign_extend(bits as i64).try_into().ok()
    }

    /// The register in which to define a value of any type but `i128`.
    #[inline]
    pub fn result(&mut self, value: Value) -> VReg {
        let state = self.values[value];
        if state.vreg != VReg::NONE {
            return state.vreg;
        }
        debug_assert!(self.function.type_of(value) != I128);
        let kind = if state.wide || state.signed { Kind::Int64 } else { kind_of(self.function.type_of(value)) };
        let vreg = self.fresh(kind);
        self.values[value].vreg = vreg;
        vreg
    }

    /// The same for any integer. The low half of an `i128` is not the value's own register, so that is [`FRESH`].
    #[inline]
    pub fn low_result(&mut self, value: Value) -> VReg {
        if self.function.type_of(value) == I128 { FRESH } else { self.result(value) }
    }

    /// Defines a value as what a register holds. They share it, unless the value was promised its own.
    #[inline]
    pub fn bind(&mut self, value: Value, vreg: VReg) {
        debug_assert!(self.function.type_of(value) != I128);
        match self.values[value].vreg {
            VReg::NONE => self.values[value].vreg = vreg,
            own if own == vreg => {}
            own => self.sink.copy(own, vreg),
        }
    }

    /// The same for an `i128`.
    pub fn bind_pair(&mut self, value: Value, pair: Pair) {
        self.buffers.pairs.resize(self.function.value_count(), None);
        if let Some(own) = self.known_pair(value) {
            self.sink.copy(own.low, pair.low);
            self.sink.copy(own.high, pair.high);
        } else {
            self.buffers.pairs[value.index()] = Some(pair);
        }
    }

    pub(super) fn known_pair(&self, value: Value) -> Option<Pair> {
        *self.buffers.pairs.get(value.index())?
    }

    /// Defines a `bool` as the lowest bit of `raw`, which each use must take for itself.
    pub(super) fn bind_raw_flag(&mut self, value: Value, raw: VReg) {
        self.buffers.raw_flags.resize(self.function.value_count(), None);
        self.buffers.raw_flags[value.index()] = Some(raw);
    }

    pub(super) fn raw_flag(&self, value: Value) -> Option<VReg> {
        *self.buffers.raw_flags.get(value.index())?
    }
}

/// Two operands, with a number last if they may change places. For a `cmp` the caller must swap the condition.
#[inline]
pub fn ordered_operands(function: &Function, data: &InstData) -> (Value, Value) {
    let (a, b) = (data.operand(0), data.operand(1));
    let swaps =
        function.unsigned_constant(a).is_some() && (data.opcode.is_commutative() || data.opcode == Opcode::Compare);
    if swaps { (b, a) } else { (a, b) }
}

/// The condition of a `cmp`, as it applies to registers. As a signed number of one bit, true is -1, though its register
/// holds 1.
#[inline]
pub fn integer_condition(function: &Function, data: &InstData) -> Condition {
    let condition = data.condition();
    if condition.is_signed() && function.type_of(data.operand(0)) == BOOL {
        condition.unsigned().swapped()
    } else {
        condition
    }
}

/// Whether an offset leaves room in 32 bits for a frame's size, or for the pieces of a wide access.
#[inline]
pub fn is_near(offset: i64) -> bool {
    offset.unsigned_abs() < 1 << 29
}
