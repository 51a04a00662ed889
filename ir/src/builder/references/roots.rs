//! Fills the function's slot of roots before each call, and reads it back afterwards.
//!
//! The slot holds a count, and then three groups of words:
//!
//! | group | holds | is shown at |
//! | --- | --- | --- |
//! | resident | the references that live in memory | every call |
//! | guarded | for each returns-twice call, what is live across it | every call that could jump back to one |
//! | passing | what is live across the call in progress | that call |
//!
//! The first two are null until they are set. Where the second is not shown, the third takes its place for the while.

use super::Unfinished;
use super::liveness::Liveness;
use crate::ssa::insert_before;
use crate::{
    BOOL, Block, Cfg, Dominators, Flags, Function, HandleMap, I8, I64, Inst, InstData, Opcode, Slot, SlotData,
    SsaBuilder, Value,
};

/// Where a reference is between its uses.
#[derive(Clone, Copy)]
enum Place {
    /// A variable, which its definition and every call that it lives across write.
    Variable(u32),
    /// The address of a resident root.
    Resident(Value),
}

struct Wrapper<'a> {
    function: &'a mut Function,
    ssa: &'a mut SsaBuilder,
    dominators: &'a Dominators,
    slot: Slot,
    places: HandleMap<Value, Option<Place>>,
    /// The block of the last returns-twice call so far that each reference is live across, and its word there.
    guards: HandleMap<Value, Option<(Block, usize)>>,
    /// How many words are resident, and how many are resident or guarded.
    resident: usize,
    lasting: usize,
    next_guarded: usize,
}

/// `cells` are the addresses of the variables that hold references and are in memory already.
pub(super) fn wrap_calls(unfinished: Unfinished<'_>, live: &Liveness, cells: &[Value]) {
    let Unfinished { function, cfg, dominators, ssa, .. } = unfinished;
    let guarded = live.calls.iter().filter(|(call, _)| returns_twice(function, *call)).map(|(_, roots)| roots.len());
    let resident = cells.len() + live.in_memory.len();
    let lasting = resident + guarded.sum::<usize>();
    let words = 1 + lasting + live.calls.iter().map(|(_, roots)| roots.len()).max().unwrap_or(0);
    let slot = function.slots.push(SlotData { size: 8 * words as u64, alignment: 8 });
    let (places, is_guarded) = (HandleMap::filled(function.value_count(), None), follow_returns_twice(function, cfg));
    let guards = HandleMap::filled(function.value_count(), None);
    let mut wrapper =
        Wrapper { function, ssa, dominators, slot, places, guards, resident, lasting, next_guarded: resident };
    wrapper.choose_places(live, cells);
    let mut calls = live.calls.iter().peekable();
    for &block in cfg.order() {
        let (mut is_guarded, insts) = (is_guarded[block], wrapper.function.insts(block).collect::<Vec<_>>());
        wrapper
            .function
            .parameters(block)
            .to_vec()
            .into_iter()
            .for_each(|value| wrapper.define(value, value, insts[0]));
        for (index, &inst) in insts.iter().enumerate() {
            wrapper.rewrite_uses(inst);
            if let Some((_, roots)) = calls.next_if(|(call, _)| *call == inst) {
                is_guarded |= returns_twice(wrapper.function, inst);
                wrapper.wrap(inst, roots, is_guarded);
            }
            wrapper.function.results(inst).for_each(|value| wrapper.define(value, value, insts[index + 1]));
        }
    }
    let first = wrapper.function.first_inst(Block::ENTRY).expect("the entry has a terminator");
    let address = wrapper.function.slot_address(slot, 0);
    insert_before(wrapper.function, first, InstData::new(Opcode::Roots, &[address]));
    wrapper.clear(0..lasting, first);
}

fn returns_twice(function: &Function, inst: Inst) -> bool {
    function.data(inst).flags.has(Flags::RETURNS_TWICE)
}

/// Whether a returns-twice call may have run before each block starts.
fn follow_returns_twice(function: &Function, cfg: &Cfg) -> HandleMap<Block, bool> {
    let has_one = |&block: &Block| function.insts(block).any(|inst| returns_twice(function, inst));
    let mut waiting: Vec<Block> = cfg.order().iter().copied().filter(has_one).collect();
    let mut follows = HandleMap::filled(function.block_count(), false);
    while let Some(block) = waiting.pop() {
        let targets = function.edges(block).iter().map(|edge| edge.target);
        waiting.extend(targets.filter(|&target| !std::mem::replace(&mut follows[target], true)));
    }
    follows
}

impl Wrapper<'_> {
    fn word(&mut self, index: usize) -> Value {
        self.function.slot_address(self.slot, 8 + 8 * index as i64)
    }

    fn choose_places(&mut self, live: &Liveness, cells: &[Value]) {
        for (index, &value) in cells.iter().chain(&live.in_memory).enumerate() {
            self.places[value] = Some(Place::Resident(self.word(index)));
        }
        for &root in live.calls.iter().flat_map(|(_, roots)| roots) {
            self.places[root]
                .get_or_insert_with(|| Place::Variable(self.ssa.add_variable(self.function.type_of(root))));
        }
    }

    /// Puts a value that has just been made in the place of `root`, if that has one.
    fn define(&mut self, root: Value, value: Value, next: Inst) {
        match self.places.get(root).copied().flatten() {
            Some(Place::Variable(variable)) => self.ssa.write(variable, self.function.block_of(next), value),
            Some(Place::Resident(address)) => {
                let value = self.null_if_unwound(value, next);
                insert_before(self.function, next, InstData::store(address, 0, value));
            }
            None => {}
        }
    }

    /// A call that unwinds leaves anything in its results.
    fn null_if_unwound(&mut self, value: Value, next: Inst) -> Value {
        let function = &mut *self.function;
        let Some(call) = function.defining_inst(value).filter(|&inst| function.opcode(inst) == Opcode::TryCall) else {
            return value;
        };
        let unwound = function.results(call).nth_back(2).expect("a `try_call` has three results of its own");
        debug_assert_eq!(function.type_of(unwound), BOOL);
        // The exception is one of those, and is set in just that case.
        if value > unwound {
            return value;
        }
        let ty = function.type_of(value);
        let null = function.constant(ty, 0);
        function.emit_before(next, InstData::new(Opcode::Select, &[unwound, null, value]), ty)
    }

    fn rewrite_uses(&mut self, inst: Inst) {
        let Self { function, ssa, places, .. } = self;
        function.map_uses(inst, |function, value| current(function, ssa, places, value, inst));
    }

    fn wrap(&mut self, call: Inst, roots: &[Value], is_guarded: bool) {
        let (block, is_guard) = (self.function.block_of(call), returns_twice(self.function, call));
        let after = self.function.next(call).expect("a call is not a terminator");
        let first = match (is_guard, is_guarded) {
            (true, _) => self.next_guarded,
            (false, true) => self.lasting,
            (false, false) => self.resident,
        };
        let mut end = first;
        for &root in roots {
            // Below a returns-twice call, its word still holds the reference, which need not be shown twice.
            let guard = self.guards[root].filter(|&(home, _)| !is_guard && self.dominators.dominates(home, block));
            let word = self.word(guard.map_or(end, |(_, index)| index));
            if guard.is_none() {
                let value = current(self.function, self.ssa, &self.places, root, call);
                insert_before(self.function, call, InstData::store(word, 0, value));
                self.guards[root] = if is_guard { Some((block, end)) } else { self.guards[root] };
                end += 1;
            }
            let moved = self.function.emit_before(after, InstData::load(word, 0), self.function.type_of(root));
            self.define(root, moved, after);
        }
        let count = self.function.int(I64, if is_guard { self.lasting } else { end } as i64);
        let start = self.function.slot_address(self.slot, 0);
        insert_before(self.function, call, InstData::store(start, 0, count));
        if is_guard {
            self.next_guarded = end;
        } else if !is_guarded {
            self.clear(first..self.lasting.min(end), after);
        }
    }

    fn clear(&mut self, words: std::ops::Range<usize>, before: Inst) {
        if !words.is_empty() {
            let (start, function) = (self.word(words.start), &mut *self.function);
            let operands = [start, function.int(I8, 0), function.int(I64, 8 * words.len() as i64)];
            insert_before(function, before, InstData::new(Opcode::Fill, &operands));
        }
    }
}

/// What stands for a value just before its `user`.
fn current(
    function: &mut Function,
    ssa: &mut SsaBuilder,
    places: &HandleMap<Value, Option<Place>>,
    value: Value,
    user: Inst,
) -> Value {
    let ty = function.type_of(value);
    match places.get(value).copied().flatten() {
        None => value,
        // The only constants with a place are the addresses of cells, which move into the slot.
        Some(Place::Resident(address)) if function.is_constant(value) => address,
        Some(Place::Resident(address)) => function.emit_before(user, InstData::load(address, 0), ty),
        Some(Place::Variable(variable)) => {
            let read = function.placeholder(ty);
            ssa.read(variable, function.block_of(user), read);
            read
        }
    }
}
