//! Finds which assignment reaches each instruction, and makes snapshots of that.
//!
//! It adds no block parameter, since that would change the code. Where paths disagree, a variable has the parameter
//! that SSA construction gave it, or else nothing. A state is a binary trie over the variables' numbers, in which equal
//! subtries are one note, so a meet costs only what differs.

use super::{Bindings, Note, NoteId, Subject};
use crate::{Block, Cfg, Definition, Function, HandleMap, Inst, Location, Value};
use hashbrown::HashMap;

/// The rounds after which a loop that has not settled is taken to start with nothing.
const MOST_ROUNDS: usize = 16;

/// A variable gets a value, or loses it.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    /// The variable's number, from 0.
    pub variable: u32,
    /// Where it happens.
    pub block: Block,
    /// The instruction that it follows. Those that follow the same happen in the order given.
    pub after: Option<Inst>,
    /// The value.
    pub value: Option<Value>,
}

/// An assignment of a leaf of the trie.
#[derive(Clone, Copy)]
struct Change {
    variable: u32,
    block: Block,
    after: Option<Inst>,
    leaf: NoteId,
}

struct Tries {
    bindings: Bindings,
    known: HashMap<Note, NoteId>,
    depth: u32,
}

impl Tries {
    fn new(bindings: Bindings, assignments: &[Assignment]) -> Self {
        let last = assignments.iter().map(|it| it.variable).max().unwrap_or(0);
        Self { bindings, known: HashMap::new(), depth: u32::BITS - last.leading_zeros() }
    }

    fn intern(&mut self, note: Note) -> NoteId {
        if note == Note::Both(NoteId::NOTHING, NoteId::NOTHING) {
            return NoteId::NOTHING;
        }
        *self.known.entry(note).or_insert_with(|| self.bindings.add(note))
    }

    fn with(&mut self, trie: NoteId, depth: u32, variable: u32, leaf: NoteId) -> NoteId {
        let Some(below) = depth.checked_sub(1) else { return leaf };
        let (mut halves, side) = (self.bindings.note(trie).parts(), (variable >> below & 1) as usize);
        let new = self.with(halves[side], below, variable, leaf);
        if std::mem::replace(&mut halves[side], new) == new {
            trie
        } else {
            self.intern(Note::Both(halves[0], halves[1]))
        }
    }

    fn after(&mut self, trie: NoteId, changes: &[Change]) -> NoteId {
        changes.iter().fold(trie, |trie, change| self.with(trie, self.depth, change.variable, change.leaf))
    }

    fn meet(&mut self, a: NoteId, b: NoteId, depth: u32) -> NoteId {
        if a == b {
            return a;
        }
        if depth == 0 || a == NoteId::NOTHING || b == NoteId::NOTHING {
            return NoteId::NOTHING;
        }
        let [of_a, of_b] = [a, b].map(|trie| self.bindings.note(trie).parts());
        match [0, 1].map(|side| self.meet(of_a[side], of_b[side], depth - 1)) {
            halves if halves == of_a => a,
            [low, high] => self.intern(Note::Both(low, high)),
        }
    }

    /// The state at the start and at the end of each block. `changes` are sorted by block.
    fn solve(&mut self, cfg: &Cfg, changes: &[Change]) -> HandleMap<Block, Option<[NoteId; 2]>> {
        let mut states = HandleMap::filled(cfg.block_count(), None::<[NoteId; 2]>);
        for round in 0.. {
            let mut is_settled = true;
            for &block in cfg.order() {
                let (mut start, mut is_header) = (None, false);
                for edge in cfg.predecessors(block) {
                    let Some([_, end]) = states[edge.block] else { continue };
                    start = Some(start.map_or(end, |start| self.meet(start, end, self.depth)));
                    is_header |= cfg.position(edge.block) >= cfg.position(block);
                }
                let start = start.filter(|_| !is_header || round < MOST_ROUNDS).unwrap_or(NoteId::NOTHING);
                if states[block].is_none_or(|[old, _]| old != start) {
                    states[block] = Some([start, self.after(start, of_block(changes, block))]);
                    is_settled = false;
                }
            }
            if is_settled || !cfg.has_cycle() {
                break;
            }
        }
        states
    }

    fn changes(
        &mut self,
        cfg: &Cfg,
        assignments: &[Assignment],
        mut leaf: impl FnMut(&mut Self, u32, Value) -> NoteId,
    ) -> Vec<Change> {
        let reached = assignments.iter().filter(|it| cfg.is_reachable(it.block));
        let mut changes = Vec::from_iter(reached.map(|&Assignment { variable, block, after, value }| Change {
            variable,
            block,
            after,
            leaf: value.map_or(NoteId::NOTHING, |value| leaf(self, variable, value)),
        }));
        changes.sort_by_key(|change| change.block);
        changes
    }
}

fn of_block(changes: &[Change], block: Block) -> &[Change] {
    let from = &changes[changes.partition_point(|change| change.block < block)..];
    &from[..from.partition_point(|change| change.block == block)]
}

/// Which value each variable has at the end of each block.
pub struct Reaching {
    tries: Tries,
    states: HandleMap<Block, Option<[NoteId; 2]>>,
}

impl Reaching {
    /// Follows these assignments through the graph.
    pub fn new(cfg: &Cfg, assignments: &[Assignment]) -> Self {
        let mut tries = Tries::new(Bindings::default(), assignments);
        let changes = tries.changes(cfg, assignments, |tries, _, value| tries.intern(Note::Value(value)));
        Self { states: tries.solve(cfg, &changes), tries }
    }

    /// A number that blocks share only if they agree on all variables.
    pub fn class(&self, block: Block) -> u32 {
        self.states[block].map_or(0, |[_, end]| end.0)
    }

    /// The value of a variable that some assignment names, if all paths agree on it.
    pub fn value(&self, block: Block, variable: u32) -> Option<Value> {
        let half = |trie, level: u32| self.tries.bindings.note(trie).parts()[(variable >> level & 1) as usize];
        match self.tries.bindings.note((0..self.tries.depth).rev().fold(self.states[block]?[1], half)) {
            Note::Value(value) => Some(value),
            _ => None,
        }
    }
}

impl Function {
    /// Adds variables to the snapshot of every instruction. `subjects` says what each one's number stands for, and is
    /// sorted by it. A block's assignments come in their order, the parameters that stand for variables first.
    pub fn bind_variables(&mut self, cfg: &Cfg, subjects: &[(u32, Subject)], assignments: &[Assignment]) {
        // Numbering only the variables that are shown keeps the tries shallow.
        let first_subject = |variable| subjects.partition_point(|subject| subject.0 < variable);
        let assignments = Vec::from_iter(assignments.iter().filter_map(|&assignment| {
            let first = first_subject(assignment.variable);
            (subjects.get(first)?.0 == assignment.variable)
                .then_some(Assignment { variable: first as u32, ..assignment })
        }));
        if assignments.is_empty() {
            return;
        }
        let mut tries = Tries::new(self.bindings.take().map_or_else(Bindings::default, |old| *old), &assignments);
        let changes = tries.changes(cfg, &assignments, |tries, first, value| {
            let (term, subjects) = (tries.intern(Note::Value(self.resolve(value))), &subjects[first as usize..]);
            let own = subjects.iter().take_while(|subject| subject.0 == subjects[0].0);
            let bindings = Vec::from_iter(own.map(|&(_, subject)| tries.intern(Note::Binding(subject, term))));
            bindings.into_iter().reduce(|a, b| tries.intern(Note::Both(a, b))).unwrap_or(NoteId::NOTHING)
        });
        let (states, mut made) = (tries.solve(cfg, &changes), HashMap::<(Location, NoteId), Location>::new());
        for &block in cfg.order() {
            let (mut state, mut pending) = (states[block].expect("it is reached")[0], of_block(&changes, block));
            let (mut previous, mut next) = (None, self.first_inst(block));
            while let Some(inst) = next {
                let due;
                (due, pending) = pending.split_at(pending.iter().take_while(|it| it.after == previous).count());
                state = tries.after(state, due);
                let old = self.location(inst);
                let new = *made.entry((old, state)).or_insert_with(|| {
                    let snapshot = tries.bindings.both(tries.bindings.at(old), state);
                    tries.bindings.relocate(self, old, snapshot)
                });
                self.set_location(inst, new);
                (previous, next) = (Some(inst), self.next(inst));
            }
            debug_assert!(pending.iter().all(|it| it.after == previous), "an assignment follows no instruction");
        }
        let entry = self.arguments_among(&mut tries, &assignments, &changes);
        tries.bindings.entry = tries.bindings.both(tries.bindings.entry, entry);
        self.bindings = Some(Box::new(tries.bindings));
    }

    /// The state in which each variable that starts as one of the function's parameters has that already.
    fn arguments_among(&self, tries: &mut Tries, assignments: &[Assignment], changes: &[Change]) -> NoteId {
        let values = assignments.iter().filter(|it| it.block == Block::ENTRY).map(|it| it.value);
        let (mut seen, mut first) = (hashbrown::HashSet::new(), Vec::new());
        for (&change, value) in of_block(changes, Block::ENTRY).iter().zip(values) {
            let Some(value) = value.filter(|_| seen.insert(change.variable)) else { continue };
            if self.definition(self.resolve(value)) == Definition::Parameter(Block::ENTRY) {
                first.push(change);
            }
        }
        tries.after(NoteId::NOTHING, &first)
    }
}
