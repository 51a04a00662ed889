//! Gives snapshots other names for their values, as copying code does.

use super::{Bindings, Computation, DEEPEST_TERM, Note, NoteId, Subject};
use crate::{Cfg, Function, HandleMap, Location, Slot, Value};
use hashbrown::HashMap;

/// What stands for the things that snapshots name.
pub trait Renaming {
    /// For a result or a parameter. Without one, the value is computed from its operands if it can be.
    fn value(&mut self, value: Value) -> Option<Value>;

    /// For a slot.
    fn slot(&mut self, slot: Slot) -> Option<Slot> {
        Some(slot)
    }

    /// For the location that declares a variable.
    fn variable(&mut self, variable: Location) -> Location {
        variable
    }
}

impl<F: FnMut(Value) -> Option<Value>> Renaming for F {
    fn value(&mut self, value: Value) -> Option<Value> {
        self(value)
    }
}

/// One renaming of the snapshots of a function.
pub struct Rewrite<'a, R> {
    /// The function whose values they name.
    pub function: &'a Function,
    /// The table that has them, unless that is `target`.
    pub source: Option<&'a Bindings>,
    /// The table that gets the new ones.
    pub target: &'a mut Bindings,
    /// What this renaming has made of each note so far.
    pub done: &'a mut HashMap<NoteId, NoteId>,
    /// The renaming.
    pub renaming: R,
}

impl<R: Renaming> Rewrite<'_, R> {
    /// A note under the new names, less what has none.
    pub fn note(&mut self, id: NoteId) -> NoteId {
        if id == NoteId::NOTHING {
            return id;
        }
        if let Some(&known) = self.done.get(&id) {
            return known;
        }
        let old = self.source.unwrap_or(self.target).note(id);
        let new = match old {
            Note::Value(value) => self.value(value, DEEPEST_TERM),
            Note::Slot(slot, offset) => self.slot(slot, offset),
            Note::Computed(computation, operands) => computed(computation, operands.map(|id| self.note(id))),
            Note::Binding(subject, term) => match self.note(term) {
                NoteId::NOTHING => Note::Nothing,
                term => Note::Binding(Subject { variable: self.renaming.variable(subject.variable), ..subject }, term),
            },
            Note::Both(first, second) => Note::Both(self.note(first), self.note(second)),
            Note::Nothing | Note::Constant(..) | Note::Symbol(..) => old,
        };
        let new = match new {
            _ if new == old && self.source.is_none() => id,
            Note::Both(first, second) => self.target.both(first, second),
            _ => self.target.add(new),
        };
        self.done.insert(id, new);
        new
    }

    fn slot(&mut self, slot: Slot, offset: i64) -> Note {
        self.renaming.slot(slot).map_or(Note::Nothing, |slot| Note::Slot(slot, offset))
    }

    fn value(&mut self, old: Value, depth: u16) -> Note {
        let (function, value) = (self.function, self.function.resolve(old));
        if function.is_constant(value) {
            return match Note::of_constant(function, value) {
                _ if self.source.is_none() => Note::Value(old),
                Note::Slot(slot, offset) => self.slot(slot, offset),
                constant => constant,
            };
        }
        // A removed instruction is not copied, but its operands may be.
        let is_removed = function.defining_inst(value).is_some_and(|inst| !function.is_placed(inst));
        if let Some(new) = if is_removed { None } else { self.renaming.value(value) } {
            return Note::Value(if new == value && self.source.is_none() { old } else { new });
        }
        let Some((computation, operands)) = Computation::of(function, value).filter(|_| depth > 0) else {
            return Note::Nothing;
        };
        let mut terms = [Note::Nothing; 2];
        operands.iter().zip(&mut terms).for_each(|(&operand, term)| *term = self.value(operand, depth - 1));
        let is_same = |(&operand, term): (&Value, Note)| term == Note::Value(operand);
        if is_removed && self.source.is_none() && operands.iter().zip(terms).all(is_same) {
            return Note::Value(old);
        }
        computed(computation, terms.map(|term| self.target.add(term)))
    }
}

fn computed(computation: Computation, operands: [NoteId; 2]) -> Note {
    let is_known = !operands[..computation.opcode.operand_count().into()].contains(&NoteId::NOTHING);
    if is_known { Note::Computed(computation, operands) } else { Note::Nothing }
}

/// Keeps only what a function's reachable code has.
struct Reachable {
    values: HandleMap<Value, bool>,
    slots: HandleMap<Slot, bool>,
}

impl Renaming for &Reachable {
    fn value(&mut self, value: Value) -> Option<Value> {
        self.values.get(value).is_some_and(|&is_defined| is_defined).then_some(value)
    }

    fn slot(&mut self, slot: Slot) -> Option<Slot> {
        self.slots.get(slot).is_some_and(|&is_used| is_used).then_some(slot)
    }
}

impl Function {
    /// Its bindings as they are stored: only those of reachable code, naming only what that defines or mentions.
    pub(crate) fn tidy_bindings(&self, cfg: &Cfg) -> Option<Bindings> {
        let bindings = self.bindings.as_deref()?;
        let (values, slots) =
            (HandleMap::filled(self.value_count(), false), HandleMap::filled(self.slots.len(), false));
        let (mut reachable, mut locations) = (Reachable { values, slots }, Vec::new());
        for &block in cfg.order() {
            self.parameters(block).iter().for_each(|&parameter| reachable.values[parameter] = true);
            for inst in self.insts(block) {
                self.results(inst).for_each(|result| reachable.values[result] = true);
                self.for_each_use(inst, |value| {
                    if let Some(crate::Definition::Slot(slot, _)) =
                        reachable.values.get(value).map(|_| self.definition(value))
                        && slot.index() < self.slots.len()
                    {
                        reachable.slots[slot] = true;
                    }
                });
                locations.extend(self.locations.get(self.location(inst)).map(|_| self.location(inst)));
            }
        }
        let tidy = |source: &Bindings| {
            let (mut target, done) = (Bindings::default(), &mut HashMap::new());
            let mut rewrite =
                Rewrite { function: self, source: Some(source), target: &mut target, done, renaming: &reachable };
            rewrite.target.entry = rewrite.note(source.entry);
            for &location in &locations {
                let snapshot = rewrite.note(source.at(location));
                rewrite.target.set(location, snapshot);
            }
            target
        };
        // The first round leaves behind the operands of what turned out to be unknown.
        Some(tidy(&tidy(bindings))).filter(|tidy| tidy.notes().next().is_some())
    }
}
