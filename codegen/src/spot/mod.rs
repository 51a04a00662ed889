//! The `-O0` allocator: a sink that assigns registers and encodes on the spot.
//!
//! It builds no machine function. It holds the instructions of one block, just long enough to see each value's last
//! use, and then hands them to the emitter. Within a block, values stay in caller-saved registers. Between blocks they
//! are in their slots, except that those which loops use most are pinned to registers of their own, and that a block
//! with one predecessor, which it follows, inherits its registers.

mod outline;
mod policy;
mod value;

use crate::local::{Occurrence, Policy, RegisterFile};
use crate::moves::Source;
use crate::table::NONE;
use crate::variables::Trace;
use crate::{
    Block, Class, Constraint, Edge, Effects, Emitter, Entry, Frame, Kind, Label, Location, Mark, Operand, PReg, RegSet,
    Registers, Sink, Site, VReg,
};
use outline::{BlockOutline, Outline};
use policy::{Slots, SpotPolicy};
use value::Value;

/// How many caller-saved vector registers are never pinned.
const SCRATCH_VECTORS: usize = 8;

struct Pending<I> {
    /// `None` for a copy.
    inst: Option<I>,
    operands_end: u32,
    source: u32,
    effects: Effects,
}

/// The `-O0` allocator's buffers, to be reused from function to function.
pub struct SpotAllocator<I> {
    values: Vec<Value>,
    constants: Vec<I>,
    outline: Outline,
    file: RegisterFile,
    slots: Slots,
    pending: Vec<Pending<I>>,
    operands: Vec<Occurrence>,
    locations: Vec<Location>,
    targets: Vec<Label>,
    /// The last terminator's operands, while the trace is on.
    terminator: Vec<Occurrence>,
    pub(crate) trace: Trace,
}

impl<I> Default for SpotAllocator<I> {
    fn default() -> Self {
        let (values, constants, outline, file, slots, pending, operands, locations, targets) = Default::default();
        let (terminator, trace) = Default::default();
        SpotAllocator {
            values,
            constants,
            outline,
            file,
            slots,
            pending,
            operands,
            locations,
            targets,
            terminator,
            trace,
        }
    }
}

impl<I: Copy> SpotAllocator<I> {
    /// Starts a function. Select into the result, then call [`SpotSink::finish`].
    pub fn start<'a, E: Emitter<Inst = I>>(&'a mut self, registers: Registers, emitter: &'a mut E) -> SpotSink<'a, E> {
        self.values.clear();
        self.constants.clear();
        self.outline.clear();
        self.slots.clear();
        self.pending.clear();
        self.operands.clear();
        SpotSink {
            state: self,
            emitter,
            registers,
            declared: RegSet::EMPTY,
            pinned: RegSet::EMPTY,
            pinned_values: [VReg::NONE; PReg::COUNT],
            next_pinned: 0,
            current: RegSet::EMPTY,
            displaced: RegSet::EMPTY,
            block: Block(0),
            inherits: false,
            next_label: 0,
            insts: 0,
            source: 0,
        }
    }
}

/// A [`Sink`] that allocates each block as it ends, and passes it to an [`Emitter`].
pub struct SpotSink<'a, E: Emitter> {
    state: &'a mut SpotAllocator<E::Inst>,
    emitter: &'a mut E,
    registers: Registers,
    /// Callee-saved registers that instructions need.
    declared: RegSet,
    /// Registers that values are pinned to, and the latest value of each.
    pinned: RegSet,
    pinned_values: [VReg; PReg::COUNT],
    next_pinned: usize,
    /// Those whose latest value has not died in an earlier block.
    current: RegSet,
    /// Those whose value is elsewhere as the block ends: after a call or a stack map, or a terminator's definition.
    displaced: RegSet,
    block: Block,
    /// The next block starts with the registers as they are.
    inherits: bool,
    next_label: u32,
    /// How many instructions the earlier blocks had.
    insts: u32,
    source: u32,
}

/// Borrows the fields of a sink that its policy needs, and leaves the others free.
macro_rules! policy {
    ($sink:expr) => {
        &mut SpotPolicy {
            values: &mut $sink.state.values,
            constants: &$sink.state.constants,
            slots: &mut $sink.state.slots,
            emitter: &mut *$sink.emitter,
            trace: &mut $sink.state.trace,
            source: $sink.source,
        }
    };
}

impl<E: Emitter> SpotSink<'_, E> {
    /// Ends the function, once every block is filled.
    pub fn finish(self) {
        self.emitter.finish(self.state.slots.size());
    }

    fn start_function(&mut self) {
        let Registers { classes, allocatable, callee_saved, .. } = self.registers;
        let state = &mut *self.state;
        state.outline.find_lifetimes(&mut state.values);
        let declared = self.declared & allocatable & callee_saved;
        // A vector pinned to a caller-saved register is stored at each call, and reloaded by the end of the block.
        let vectors = ((allocatable - callee_saved) & classes[Class::Vector]).iter().skip(SCRATCH_VECTORS);
        let spare = vectors.fold((allocatable & callee_saved) - declared, RegSet::with);
        self.pinned = state.outline.pin(&mut state.values, spare, &classes);
        state.file.reset(
            &self.registers,
            (allocatable - callee_saved - self.pinned) | declared,
            self.pinned,
            state.values.len(),
        );
        self.next_label = state.outline.blocks.len() as u32;
        self.emitter.begin(Frame { saved: (self.pinned & callee_saved) | declared, ..Frame::default() });
        self.emitter.prologue();
    }

    #[inline]
    fn push(&mut self, inst: Option<E::Inst>, operands: &[Operand], effects: Effects) {
        let state = &mut *self.state;
        let position = self.insts + state.pending.len() as u32;
        for &operand in operands {
            let value = &mut state.values[operand.vreg.index()];
            value.last_inst = position;
            if let Constraint::Fixed(register) = operand.constraint {
                value.hint = Some(register);
            }
            state.operands.push(Occurrence::new(operand));
        }
        state.pending.push(Pending { inst, operands_end: state.operands.len() as u32, source: self.source, effects });
    }

    /// Allocates the block's instructions, and emits all but a terminator, whose locations it leaves in place.
    fn flush(&mut self, has_terminator: bool) {
        self.state.file.reserve(self.state.values.len());
        let count = self.state.pending.len();
        let (mut start, last_source) = (0, self.source);
        for index in 0..count {
            let Pending { inst, operands_end, source, effects } = self.state.pending[index];
            self.source = source;
            self.emitter.set_source(source);
            let range = start..operands_end as usize;
            start = range.end;
            let mut settles = false;
            for occurrence in &mut self.state.operands[range.clone()] {
                let value = &self.state.values[occurrence.operand.vreg.index()];
                occurrence.dies = value.last_inst == self.insts && !value.outlives(self.block);
                occurrence.wish = value.pinned;
                settles |= value.pinned.is_some() && matches!(occurrence.operand.constraint, Constraint::Fixed(_));
            }
            let is_terminator = has_terminator && index + 1 == count;
            if is_terminator {
                self.store_survivors();
            }
            if self.state.locations.len() < range.len() {
                self.state.locations.resize(range.len(), Location::Slot(0));
            }
            let locations = &mut self.state.locations[..range.len()];
            let operands = &mut self.state.operands[range];
            self.state.file.assign(operands, effects, locations, policy!(self));
            self.insts += 1;
            if is_terminator {
                if self.state.trace.is_on {
                    self.state.terminator = operands.to_vec();
                }
                break;
            }
            SpotPolicy::note(policy!(self), |trace, source, values| match inst {
                Some(_) => {
                    trace.inst(source, (operands, locations), (effects, false), |vreg| values[vreg.index()].kind)
                }
                None => {
                    let to = operands[0].operand.vreg;
                    trace.rename(source, (to, values[to.index()].kind), locations[0])
                }
            });
            if let Some(inst) = &inst {
                let follows_wide = self.state.slots.widest_vector.is_wide();
                self.emitter.inst(inst, &Site { locations, targets: &[], next: None, source, follows_wide });
            }
            if settles {
                self.state.file.settle(operands, policy!(self));
            }
            if self.state.slots.any_local() {
                for occurrence in operands.iter().filter(|occurrence| occurrence.dies) {
                    self.state.slots.release_local(&mut self.state.values[occurrence.operand.vreg.index()]);
                }
            }
        }
        self.source = last_source;
        self.state.pending.clear();
        self.state.operands.clear();
        let is_away =
            |&register: &PReg| self.state.file.register_of(self.pinned_values[register.index()]) != Some(register);
        self.displaced = self.current.iter().filter(is_away).fold(RegSet::EMPTY, RegSet::with);
    }

    /// Puts in their slots the values that later blocks expect there.
    fn store_survivors(&mut self) {
        for register in self.state.file.dirty.iter() {
            let value = &self.state.values[self.state.file.holders[register.index()].index()];
            if value.outlives(self.block) && value.pinned.is_none() {
                self.state.file.clean(register, policy!(self));
            }
        }
    }

    /// Keeps block arguments alive past the block's last instruction.
    fn keep_alive(&mut self, arguments: &[VReg]) {
        for argument in arguments {
            self.state.values[argument.index()].last_inst = NONE;
        }
    }

    /// Collects the moves that an edge needs.
    #[inline]
    fn gather_moves(&mut self, target: Block, arguments: &[VReg]) {
        let unsettled = (self.state.file.dirty - self.current) | self.displaced;
        if !arguments.is_empty() || !unsettled.is_empty() {
            self.gather_some_moves(target, arguments);
        }
    }

    fn gather_some_moves(&mut self, target: Block, arguments: &[VReg]) {
        let state = &mut *self.state;
        let policy = &mut SpotPolicy {
            values: &mut state.values,
            constants: &state.constants,
            slots: &mut state.slots,
            emitter: &mut *self.emitter,
            trace: &mut state.trace,
            source: self.source,
        };
        let file = &mut state.file;
        for (&parameter, &argument) in state.outline.parameters(target).iter().zip(arguments) {
            let from = file.source_of(argument, policy);
            let Value { kind, pinned, .. } = policy.values[parameter.index()];
            file.moves.add(kind, pinned.map_or_else(|| policy.slot(parameter), Location::Reg), from);
        }
        // A terminator's own results are not stored yet.
        for register in file.dirty.iter() {
            let vreg = file.holders[register.index()];
            let value = policy.values[vreg.index()];
            if value.pinned.is_none() && value.is_live_into(target) {
                file.moves.add(value.kind, policy.slot(vreg), Source::At(Location::Reg(register)));
            }
        }
        for register in self.displaced.iter() {
            let vreg = self.pinned_values[register.index()];
            let value = policy.values[vreg.index()];
            if value.is_live_into(target) {
                let from = file.source_of(vreg, policy);
                file.moves.add(value.kind, Location::Reg(register), from);
            }
        }
    }

    fn follow_edge(&mut self, target: Block, arguments: &[VReg], falls: bool) {
        self.gather_moves(target, arguments);
        self.inherits &= !falls || self.state.file.moves.is_empty();
        let usable = self.state.file.usable;
        self.state.file.moves.resolve(usable, RegSet::EMPTY, &self.registers.classes, policy!(self));
        if self.state.trace.is_on {
            // The jump has a line of its own.
            SpotPolicy::note(policy!(self), |trace, source, _| {
                trace.inst(source, (&[], &[]), (Effects::NONE, false), |_| Kind::Int64)
            });
            self.trace_edge(Label(target.0), target, arguments);
        }
        if !falls {
            self.emitter.jump(Label(target.0));
        }
    }

    #[inline]
    fn bind(&mut self, label: Label) {
        self.emitter.bind(label, Entry { align: false, framed: true });
        if self.state.trace.is_on {
            self.state.trace.start_node(label);
            self.emitter.mark(Mark::LABEL);
        }
    }

    /// Traces an edge that goes to `label` on its way to `target`.
    fn trace_edge(&mut self, label: Label, target: Block, arguments: &[VReg]) {
        let passed = self.state.outline.parameters(target).iter().copied().zip(arguments.iter().copied());
        self.state.trace.edge(label, passed.filter(|_| label.0 == target.0));
    }

    #[cold]
    fn trace_terminator(&mut self, effects: Effects, edges: &[Edge<'_>]) {
        let operands = (&self.state.terminator[..], &self.state.locations[..]);
        SpotPolicy::note(policy!(self), |trace, source, values| {
            trace.inst(source, operands, (effects, edges.is_empty()), |vreg| values[vreg.index()].kind)
        });
        for (index, edge) in edges.iter().enumerate() {
            self.trace_edge(self.state.targets[index], edge.target, edge.arguments);
        }
    }

    fn is_next(&self, target: Block) -> bool {
        target.0 == self.block.0 + 1
    }

    fn has_one_predecessor(&self, block: Block) -> bool {
        self.state.outline.blocks[block.index()].predecessors == 1
    }
}

impl<E: Emitter> Sink for SpotSink<'_, E> {
    type Inst = E::Inst;

    fn needs_outline(&self) -> bool {
        true
    }

    #[inline]
    fn new_vreg(&mut self, kind: Kind) -> VReg {
        let state = &mut *self.state;
        state.slots.widest_vector = state.slots.widest_vector.widened_to(kind);
        state.values.push(Value {
            kind,
            constant: NONE,
            shared: false,
            pinned: None,
            hint: None,
            slot: NONE,
            first_block: 0,
            end: 0,
            last_inst: NONE,
            weight: 0,
        });
        VReg(state.values.len() as u32 - 1)
    }

    #[inline]
    fn constant(&mut self, kind: Kind, inst: E::Inst, _needs_frame: bool) -> VReg {
        let vreg = self.new_vreg(kind);
        self.state.values[vreg.index()].constant = self.state.constants.len() as u32;
        self.state.constants.push(inst);
        vreg
    }

    fn declare_block(&mut self, parameters: &[VReg], _cold: bool) -> Block {
        let outline = &mut self.state.outline;
        let block = Block(outline.blocks.len() as u32);
        let start = outline.parameters.len() as u32;
        for &parameter in parameters {
            self.state.values[parameter.index()].first_block = block.0;
            outline.parameters.push(parameter);
            outline.uses.push((parameter, block));
        }
        let mut declared = BlockOutline::default();
        declared.parameters = (start, outline.parameters.len() as u32);
        outline.blocks.push(declared);
        block
    }

    #[inline]
    fn declare_edge(&mut self, from: Block, to: Block) {
        let target = &mut self.state.outline.blocks[to.index()];
        target.predecessors += 1;
        if to <= from {
            target.loop_end = target.loop_end.max(from.0 + 1);
        }
    }

    #[inline]
    fn declare_use(&mut self, vreg: VReg, defined_in: Block, used_in: Block) {
        let value = &mut self.state.values[vreg.index()];
        if defined_in != used_in && !value.is_constant() {
            value.first_block = defined_in.0;
            self.state.outline.uses.push((vreg, used_in));
        }
    }

    fn declare_returns_twice(&mut self) {
        self.state.slots.reuses = false;
    }

    fn declare_registers(&mut self, registers: RegSet) {
        self.declared |= registers;
    }

    fn start_block(&mut self, block: Block) {
        self.block = block;
        if block.0 == 0 {
            self.start_function();
        }
        self.bind(Label(block.0));
        let state = &mut *self.state;
        state.slots.start_block(block, &mut state.values);
        state.file.reserve(state.values.len());
        let file = &mut state.file;
        let mut kept = RegSet::EMPTY;
        if std::mem::take(&mut self.inherits) {
            for register in file.occupied.iter() {
                let value = &state.values[file.holders[register.index()].index()];
                if value.is_live_into(block) && value.pinned.is_none() {
                    kept = kept.with(register);
                }
            }
        }
        file.release(file.occupied - kept);
        while let Some(&vreg) = state.outline.shared.get(self.next_pinned)
            && let Value { first_block, pinned: Some(register), .. } = state.values[vreg.index()]
            && first_block <= block.0
        {
            self.pinned_values[register.index()] = vreg;
            self.current = self.current.with(register);
            self.next_pinned += 1;
        }
        for register in self.current.iter() {
            let vreg = self.pinned_values[register.index()];
            let value = &state.values[vreg.index()];
            if value.is_live_into(block) {
                file.hold(register, vreg, true);
            } else if value.last_block() < block.0 {
                self.current = self.current.without(register);
            }
        }
        for &parameter in state.outline.parameters(block) {
            if let Some(register) = state.values[parameter.index()].pinned {
                file.hold(register, parameter, true);
            }
        }
    }

    #[inline]
    fn set_source(&mut self, source: u32) {
        self.source = source;
    }

    #[inline]
    fn inst_with(&mut self, inst: E::Inst, operands: &[Operand], effects: Effects) {
        self.push(Some(inst), operands, effects);
    }

    fn copy(&mut self, to: VReg, from: VReg) {
        self.push(None, &[Operand::def(to).reuse(1), Operand::read(from)], Effects::NONE);
    }

    fn jump(&mut self, target: Block, arguments: &[VReg]) {
        self.keep_alive(arguments);
        self.flush(false);
        self.emitter.set_source(self.source);
        let falls = self.is_next(target);
        if falls && arguments.is_empty() && self.has_one_predecessor(target) {
            self.store_survivors();
            self.inherits = true;
        }
        self.follow_edge(target, arguments, falls);
    }

    fn terminator(&mut self, inst: E::Inst, operands: &[Operand], effects: Effects, edges: &[Edge<'_>]) {
        self.push(Some(inst), operands, effects);
        edges.iter().for_each(|edge| self.keep_alive(edge.arguments));
        self.flush(true);
        self.state.targets.clear();
        let first_stub = self.next_label;
        for edge in edges {
            self.gather_moves(edge.target, edge.arguments);
            if self.state.file.moves.is_empty() {
                self.state.targets.push(Label(edge.target.0));
                self.inherits |= self.is_next(edge.target) && self.has_one_predecessor(edge.target);
            } else {
                self.state.targets.push(Label(self.next_label));
                self.next_label += 1;
            }
            self.state.file.moves.clear();
        }
        let following = self.block.0 + 1;
        let next = if self.next_label > first_stub {
            Some(Label(first_stub))
        } else {
            (following < self.state.outline.blocks.len() as u32).then_some(Label(following))
        };
        if self.state.trace.is_on {
            self.trace_terminator(effects, edges);
        }
        let locations = &self.state.locations[..operands.len()];
        let (source, follows_wide) = (self.source, self.state.slots.widest_vector.is_wide());
        self.emitter.inst(&inst, &Site { locations, targets: &self.state.targets, next, source, follows_wide });
        for (index, edge) in edges.iter().enumerate() {
            let label = self.state.targets[index];
            if label.0 >= first_stub {
                self.bind(label);
                self.follow_edge(
                    edge.target,
                    edge.arguments,
                    label.0 + 1 == self.next_label && self.is_next(edge.target),
                );
            }
        }
    }
}
