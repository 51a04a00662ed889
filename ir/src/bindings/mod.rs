//! What the source's variables hold at each place in a function, for debuggers.
//!
//! Each [`Location`] has a *snapshot*: the set of bindings, of variables to SSA values, that hold when the source gets
//! there. Nothing flows from one instruction to the next, so no edit of the graph can make a snapshot stale. A block
//! that is removed takes only its own, and an instruction that is delayed still shows the state of its own line.
//!
//! A snapshot is no use of its values, so no code depends on it, and a pass need not know of it:
//!
//! - after [`Function::replace`], it means the new value;
//! - after [`Function::remove`], it means the removed operation on its operands, if a debugger can compute that;
//! - where a value is not in a register or in the frame, its variable is absent.
//!
//! Only what gives a value a second definition must [rewrite](Rewrite) snapshots, and the copier does that for all.
//! Snapshots share their parts: all are [`Note`]s in one table, each of which refers only to earlier ones.

mod flow;
mod rewrite;

pub use flow::{Assignment, Reaching};
pub use rewrite::{Renaming, Rewrite};

use crate::{
    Condition, DebugKind, Definition, Function, HandleMap, Holding, Inst, Location, Module, Opcode, PTR, Slot, Symbol,
    Type, Value,
};

/// Walks recurse on notes, so deeper ones are dropped. Each inlined call adds a level.
const DEEPEST_SNAPSHOT: u16 = 300;
/// How many operations may be stacked in a term.
pub const DEEPEST_TERM: u16 = 5;

crate::handle!(
    /// A [`Note`] of one function.
    pub NoteId, "^");

impl NoteId {
    /// The empty snapshot, or the term that nothing is known of.
    pub const NOTHING: Self = Self(0);
}

/// What a binding gives a value to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// A location whose `scope` is the variable. It tells apart the copies that inlining makes.
    pub variable: Location,
    /// What the value is to the variable.
    pub holding: Holding,
    /// Which of the variable's bytes the value starts at.
    pub offset: u32,
}

/// An operation on integers or pointers that a debugger can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Computation {
    /// Which.
    pub opcode: Opcode,
    /// That of a `cmp`.
    pub condition: Condition,
    /// The type of its first operand.
    pub from: Type,
    /// The type of its result.
    pub to: Type,
}

impl Computation {
    /// What gives a value, and its operands. The instruction may have been removed.
    pub fn of(function: &Function, value: Value) -> Option<(Self, &[Value])> {
        let inst = function.defining_inst(value)?;
        let (opcode, operands) = (function.opcode(inst), function.operands(inst));
        let condition = if opcode == Opcode::Compare { function.data(inst).condition() } else { Condition::Equal };
        let this = Self { opcode, condition, from: function.type_of(*operands.first()?), to: function.type_of(value) };
        this.is_supported().then_some((this, operands))
    }

    fn is_supported(self) -> bool {
        use Opcode::*;
        let is_word = |ty: Type| ty.is_value() && !ty.is_vector() && !ty.is_float() && ty.bits() <= 64;
        let is_known = matches!(self.opcode, Add | Sub | Mul | PtrAdd | And | Or | Xor | Not | Neg | Compare)
            || matches!(self.opcode, ShiftLeft | SignedShiftRight | UnsignedShiftRight)
            || matches!(self.opcode, ZeroExtend | SignExtend | Truncate | PtrToInt | IntToPtr | Restrict);
        is_known && is_word(self.from) && is_word(self.to)
    }
}

/// A snapshot, or a *term*, which stands for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// See [`NoteId::NOTHING`].
    Nothing,
    /// A value of the function, which may have been replaced or removed since.
    Value(Value),
    /// A scalar's bits, the low half first. It is no [`Value`], since making one would renumber the others.
    Constant(Type, [u64; 2]),
    /// A symbol's address plus a number of bytes. The symbol may have been removed since.
    Symbol(Symbol, i64),
    /// A slot's address plus a number of bytes.
    Slot(Slot, i64),
    /// An operation on terms. One with a single operand has [`NoteId::NOTHING`] for the second.
    Computed(Computation, [NoteId; 2]),
    /// The snapshot that gives one subject a term.
    Binding(Subject, NoteId),
    /// The union of two snapshots.
    Both(NoteId, NoteId),
}

impl Note {
    /// A constant's term, which does not depend on the function's table of values.
    pub fn of_constant(function: &Function, value: Value) -> Self {
        let ty = function.type_of(value);
        match (function.definition(value), function.constant_bits(value)) {
            (Definition::Symbol(symbol, offset), _) => Self::Symbol(symbol, offset),
            (Definition::Slot(slot, offset), _) => Self::Slot(slot, offset),
            (_, Some(bits)) if !ty.is_vector() => Self::Constant(ty, [bits as u64, (bits >> 64) as u64]),
            _ => Self::Nothing,
        }
    }

    /// The type of a term.
    pub fn ty(self, function: &Function) -> Option<Type> {
        match self {
            Self::Value(value) => Some(function.type_of(value)),
            Self::Constant(ty, _) | Self::Computed(Computation { to: ty, .. }, _) => Some(ty),
            Self::Symbol(..) | Self::Slot(..) => Some(PTR),
            Self::Nothing | Self::Binding(..) | Self::Both(..) => None,
        }
    }

    fn parts(self) -> [NoteId; 2] {
        match self {
            Self::Computed(_, operands) => operands,
            Self::Binding(_, term) => [term, NoteId::NOTHING],
            Self::Both(first, second) => [first, second],
            _ => [NoteId::NOTHING; 2],
        }
    }
}

/// A function's snapshots.
#[derive(Clone, Debug)]
pub struct Bindings {
    /// Each with its depth.
    notes: HandleMap<NoteId, (Note, u16)>,
    /// It ends at the last location that has any.
    snapshots: HandleMap<Location, NoteId>,
    /// The snapshot for the code before the first instruction.
    pub entry: NoteId,
}

impl Default for Bindings {
    fn default() -> Self {
        let notes = HandleMap::filled(1, (Note::Nothing, 0));
        Self { notes, snapshots: HandleMap::default(), entry: NoteId::NOTHING }
    }
}

impl Bindings {
    /// One of its notes.
    #[inline]
    pub fn note(&self, id: NoteId) -> Note {
        self.notes[id].0
    }

    /// Every note but [`NoteId::NOTHING`].
    pub fn notes(&self) -> impl Iterator<Item = (NoteId, Note)> {
        self.notes.iter().skip(1).map(|(id, &(note, _))| (id, note))
    }

    /// Adds a note whose parts it has. One that is too deep becomes [`NoteId::NOTHING`].
    pub fn add(&mut self, note: Note) -> NoteId {
        let depth = 1 + note.parts().map(|part| self.notes[part].1).into_iter().max().unwrap_or(0);
        let deepest = if matches!(note, Note::Computed(..)) { DEEPEST_TERM + 1 } else { DEEPEST_SNAPSHOT };
        if note == Note::Nothing || depth > deepest { NoteId::NOTHING } else { self.notes.push((note, depth)) }
    }

    /// As [`Bindings::add`], for a note from outside. The verifier checks the rest.
    pub fn add_checked(&mut self, note: Note) -> Result<NoteId, &'static str> {
        if note.parts().iter().any(|part| part.index() >= self.notes.len()) {
            return Err("a note refers to no earlier one");
        }
        Some(self.add(note)).filter(|&id| id != NoteId::NOTHING).ok_or("notes are nested too deeply")
    }

    /// The union of two snapshots.
    pub fn both(&mut self, first: NoteId, second: NoteId) -> NoteId {
        match (first, second) {
            (NoteId::NOTHING, only) | (only, NoteId::NOTHING) => only,
            _ => self.add(Note::Both(first, second)),
        }
    }

    /// A location's snapshot.
    #[inline]
    pub fn at(&self, location: Location) -> NoteId {
        self.snapshots.get(location).copied().unwrap_or(NoteId::NOTHING)
    }

    /// Each location that has a snapshot, with it.
    pub fn snapshots(&self) -> impl Iterator<Item = (Location, NoteId)> {
        self.snapshots.iter().map(|(location, &id)| (location, id)).filter(|&(_, id)| id != NoteId::NOTHING)
    }

    /// Sets the snapshot of one of the function's locations.
    pub fn set(&mut self, location: Location, snapshot: NoteId) {
        self.snapshots.grow(location.index() + 1, NoteId::NOTHING);
        self.snapshots[location] = snapshot;
    }

    /// The same place in the source, with this snapshot. `function` does not hold these bindings meanwhile.
    pub fn relocate(&mut self, function: &mut Function, location: Location, snapshot: NoteId) -> Location {
        let Some(&place) = function.locations.get(location).filter(|_| self.at(location) != snapshot) else {
            return location;
        };
        let copy = function.locations.push(place);
        self.set(copy, snapshot);
        copy
    }

    /// Lists a snapshot's bindings, as far as `steps` go.
    pub fn list(&self, snapshot: NoteId, steps: &mut usize, visit: &mut impl FnMut(Subject, NoteId)) {
        let Some(left) = steps.checked_sub(1) else { return };
        *steps = left;
        match self.note(snapshot) {
            Note::Binding(subject, term) => visit(subject, term),
            // The innermost inlined call comes last, and matters most.
            Note::Both(first, second) => [second, first].into_iter().for_each(|part| self.list(part, steps, visit)),
            _ => {}
        }
    }

    /// A symbol that no code names is not worth bringing into another module.
    pub(crate) fn forget_symbols(&mut self) {
        let notes = self.notes.values_mut().iter_mut();
        notes.filter(|(note, _)| matches!(note, Note::Symbol(..))).for_each(|(note, _)| *note = Note::Nothing);
    }

    pub(crate) fn verify(&self, module: &Module, function: &Function) -> Result<(), &'static str> {
        let is_snapshot =
            |id| matches!(self.notes.get(id), Some((Note::Nothing | Note::Binding(..) | Note::Both(..), _)));
        let is_term = |id| !matches!(self.note(id), Note::Binding(..) | Note::Both(..));
        let kind = |location| Some(module.debug_items().get(function.locations.get(location)?.scope?)?.kind);
        let is_valid = |note| match note {
            Note::Nothing => true,
            Note::Value(value) => value.index() < function.value_count(),
            Note::Constant(ty, _) => ty.is_value() && !ty.is_vector(),
            Note::Symbol(symbol, _) => symbol.index() < module.symbol_count(),
            Note::Slot(slot, _) => slot.index() < function.slots.len(),
            Note::Computed(computation, operands) => computation.is_supported() && operands.into_iter().all(is_term),
            Note::Binding(subject, term) => {
                is_term(term) && matches!(kind(subject.variable), Some(DebugKind::Variable | DebugKind::Parameter))
            }
            Note::Both(first, second) => is_snapshot(first) && is_snapshot(second),
        };
        if !self.notes().all(|(_, note)| is_valid(note)) {
            return Err("a note has a part of the wrong kind");
        }
        let are_snapshots = is_snapshot(self.entry) && self.snapshots().all(|(_, id)| is_snapshot(id));
        if are_snapshots { Ok(()) } else { Err("a location shows a note that is no snapshot") }
    }
}

/// Keeping debuggers right.
impl Function {
    /// Moves an instruction to where the source is not at its line. It [joins](Self::join_line) the line there.
    pub fn move_before(&mut self, before: Inst, inst: Inst) {
        self.remove(inst);
        self.insert_before(before, inst);
        self.join_line(inst, before);
    }

    /// Says that a debugger is to take an instruction for a part of another's line, if it is to show variables. One
    /// that may trap keeps its own line, and shows none.
    pub fn join_line(&mut self, inst: Inst, other: Inst) {
        if self.bindings.is_none() && self.homes.is_empty() {
            return;
        }
        let (mut bindings, own, theirs) = (self.bindings.take(), self.location(inst), self.location(other));
        let location = match &mut bindings {
            _ if !self.data(inst).may_trap() => theirs,
            Some(bindings) => bindings.relocate(self, own, NoteId::NOTHING),
            None => own,
        };
        self.bindings = bindings;
        self.set_location(inst, location);
    }

    /// Forgets the homes that a write may be to, because it is to run elsewhere or not at all.
    #[cold]
    pub(crate) fn forget_homes_of(&mut self, write: Inst) {
        const MOST_STEPS: usize = 16;
        let mut address = self.operands(write)[0];
        for _ in 0..MOST_STEPS {
            match self.definition(self.resolve(address)) {
                Definition::Slot(slot, _) => return self.homes.retain(|it| it.memory != crate::HomeMemory::Slot(slot)),
                Definition::Symbol(..) => return,
                Definition::Result(inst) if self.opcode(inst) == Opcode::Alloca => return,
                Definition::Parameter(crate::Block::ENTRY) => {
                    return self.homes.retain(|it| matches!(it.memory, crate::HomeMemory::Slot(_)));
                }
                Definition::Result(inst) if matches!(self.opcode(inst), Opcode::PtrAdd | Opcode::Restrict) => {
                    address = self.operands(inst)[0];
                }
                _ => break,
            }
        }
        self.homes.clear();
    }
}
