//! Says where each variable is at each point, from its snapshot and the facts there.

use super::FramePlaces;
use super::facts::{Fact, Facts, Prover};
use super::ranges::{Place, PlaceId};
use super::trace::Trace;
use crate::table::{NONE, span};
use crate::{Class, FramePlan, Location, PReg, RegSet, Registers, VReg};
use hashbrown::HashMap;
use luffer_ir::{Bindings, Computation, DEEPEST_TERM, Function, I128, Note, NoteId, Subject, Type, Value};
use smallvec::SmallVec;

/// How many variables and facts a point may have: at least so many, and its share of so many in all.
const ALLOWANCE: (usize, usize) = (128, 1 << 24);

/// What the rest of the back end knows of a function.
pub(crate) struct Surroundings<'a> {
    pub function: &'a Function,
    pub frame: &'a FramePlan,
    pub frame_places: FramePlaces,
    pub registers: Registers,
    /// A value's virtual registers, the low half first.
    pub vregs: &'a dyn Fn(Value) -> Vec<VReg>,
    /// The parameters that no code reads, with the registers that they arrive in.
    pub idle_arguments: &'a [(Value, PReg)],
    pub dwarf_number: fn(PReg) -> Option<u16>,
}

/// A place, and what it depends on.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub place: PlaceId,
    pub registers: RegSet,
    pub needs_frame: bool,
    /// It holds throughout the point's code, and not only before its first byte.
    pub lasts: bool,
}

/// Where the variables are at each point.
#[derive(Default)]
pub(super) struct Shown {
    /// Each with its size in bytes.
    pub subjects: Vec<(Subject, u32)>,
    pub places: Vec<Place>,
    /// For each point, its part of `found`.
    pub points: Vec<(u32, u32)>,
    /// Subjects with their places.
    pub found: Vec<(u32, Found)>,
    /// For each point, whether the variables in memory are as its line says.
    pub has_homes: Vec<bool>,
}

/// A subject, the term that it has a part of, and which 64 bits of that, if it is in a pair of registers.
type Entry = (u32, NoteId, usize);

struct Finder<'a> {
    surroundings: &'a Surroundings<'a>,
    bindings: &'a Bindings,
    shown: Shown,
    subjects: HashMap<(Subject, u32), u32>,
    places: HashMap<Place, PlaceId>,
    vregs: HashMap<Value, SmallVec<[VReg; 2]>>,
    /// The last snapshot, and what it binds.
    snapshot: NoteId,
    entries: Vec<Entry>,
    allowance: usize,
}

pub(super) fn find(trace: &Trace, surroundings: &Surroundings<'_>) -> Shown {
    let (none, count) = (Bindings::default(), trace.points.len());
    let bindings = surroundings.function.bindings.as_deref().unwrap_or(&none);
    let (shown, subjects, places, vregs, entries) = Default::default();
    let (snapshot, allowance) = (NoteId::NOTHING, ALLOWANCE.0.max(ALLOWANCE.1 / count.max(1)));
    let mut finder = Finder { surroundings, bindings, shown, subjects, places, vregs, snapshot, entries, allowance };
    let arguments = finder.name_idle_arguments();
    for (_, note) in bindings.notes() {
        if let Note::Value(value) = note {
            finder.want(value, DEEPEST_TERM);
        }
    }
    let wanted = finder.vregs.values().flatten().copied().collect();
    let mut prover = Prover::new(trace, surroundings.registers.partly_saved, (wanted, &arguments), allowance);
    finder.shown.points.resize(count, (0, 0));
    finder.shown.has_homes.extend(trace.points.iter().map(|point| point.source != NONE));
    for (index, start) in prover.solve().into_iter().enumerate() {
        let Some(mut facts) = start else { continue };
        let mut is_entry = index == 0;
        for point in span(trace.nodes[index].points) {
            let source = trace.points[point].source;
            is_entry &= point == 0 || source == NONE;
            let snapshot = if is_entry { bindings.entry } else { bindings.at(luffer_ir::Location(source)) };
            prover.doom(&mut facts, point);
            // The first point has no code. It stands for the prologue, where the arguments have arrived.
            if point > 0 {
                finder.show(point, snapshot, &facts);
            }
            prover.complete(&mut facts, point);
            if point == 0 {
                finder.show(point, snapshot, &facts);
            }
        }
    }
    trace.merges.iter().for_each(|&(kept, dropped)| finder.merge(trace, kept as usize, dropped as usize));
    finder.shown
}

/// How much of a variable one register of this type holds. That of an `f80` has its padding too.
fn bytes_of(ty: Type) -> u32 {
    if ty == I128 { 8 } else { ty.bytes().next_power_of_two() }
}

impl Finder<'_> {
    /// Gives each a virtual register that no instruction has.
    fn name_idle_arguments(&mut self) -> Vec<Fact> {
        let Surroundings { function, idle_arguments, .. } = *self.surroundings;
        let facts = idle_arguments.iter().zip(1..).map(|(&(value, register), number)| {
            let (vreg, bytes) = (VReg(VReg::NONE.0 - number), function.type_of(value).bytes());
            self.vregs.insert(value, SmallVec::from_slice(&[vreg]));
            Fact { vreg, location: Location::Reg(register), bytes, is_doomed: false }
        });
        facts.collect()
    }

    /// Notes the registers of a value, and of those that it can be computed from.
    fn want(&mut self, value: Value, depth: u16) {
        let function = self.surroundings.function;
        let value = function.resolve(value);
        if function.is_constant(value) {
            return;
        }
        self.vregs.entry(value).or_insert_with(|| (self.surroundings.vregs)(value).into());
        if let Some((_, operands)) = Computation::of(function, value).filter(|_| depth > 0) {
            operands.iter().for_each(|&operand| self.want(operand, depth - 1));
        }
    }

    fn show(&mut self, point: usize, snapshot: NoteId, facts: &Facts) {
        if std::mem::replace(&mut self.snapshot, snapshot) != snapshot {
            self.list_entries();
        }
        let start = self.shown.found.len() as u32;
        for index in 0..self.entries.len() {
            let (subject, term, half) = self.entries[index];
            if let Some(found) = self.term(self.bindings.note(term), half, facts, DEEPEST_TERM) {
                self.shown.found.push((subject, found));
            }
        }
        self.shown.points[point] = (start, self.shown.found.len() as u32);
    }

    fn list_entries(&mut self) {
        let (function, bindings) = (self.surroundings.function, self.bindings);
        let (snapshot, mut steps) = (self.snapshot, 4 * self.allowance);
        let Self { shown, subjects, entries, .. } = self;
        entries.clear();
        bindings.list(snapshot, &mut steps, &mut |subject, term| {
            let Some(ty) = bindings.note(term).ty(function) else { return };
            // A mask's lanes are bits in one register and whole lanes in another.
            if ty.is_vector() && ty.lane().bits() == 1 {
                return;
            }
            let (halves, bytes) = (if ty == I128 { 2 } else { 1 }, bytes_of(ty));
            for half in 0..halves {
                let key = (Subject { offset: subject.offset.saturating_add(8 * half as u32), ..subject }, bytes);
                let number = *subjects.entry(key).or_insert_with(|| {
                    shown.subjects.push(key);
                    shown.subjects.len() as u32 - 1
                });
                entries.push((number, term, half));
            }
        });
        entries.sort_unstable();
    }

    fn found(&mut self, place: Place) -> Found {
        let place = *self.places.entry(place).or_insert_with(|| {
            self.shown.places.push(place);
            PlaceId(self.shown.places.len() as u32 - 1)
        });
        Found { place, registers: RegSet::EMPTY, needs_frame: false, lasts: true }
    }

    fn term(&mut self, note: Note, half: usize, facts: &Facts, depth: u16) -> Option<Found> {
        let Surroundings { frame, frame_places: FramePlaces { locals, .. }, .. } = *self.surroundings;
        match note {
            Note::Value(value) => self.value(value, half, facts, depth),
            Note::Constant(I128, bits) => Some(self.found(Place::Constant([bits[half], 0]))),
            Note::Constant(_, bits) => Some(self.found(Place::Constant(bits))),
            Note::Symbol(symbol, offset) => Some(self.found(Place::Symbol(symbol, offset))),
            Note::Slot(slot, offset) => {
                let offset = i32::try_from(offset).ok()?.checked_add(locals.1 + frame.slot_if_used(slot)?)?;
                Some(Found { needs_frame: true, ..self.found(Place::Address(locals.0, offset)) })
            }
            Note::Computed(computation, operands) => {
                let operands = operands.map(|id| self.bindings.note(id));
                self.computed(computation, &operands[..computation.opcode.operand_count().into()], facts, depth)
            }
            Note::Nothing | Note::Binding(..) | Note::Both(..) => None,
        }
    }

    fn value(&mut self, value: Value, half: usize, facts: &Facts, depth: u16) -> Option<Found> {
        let function = self.surroundings.function;
        let value = function.resolve(value);
        if function.is_constant(value) {
            return self.term(Note::of_constant(function, value), half, facts, depth);
        }
        let bytes = bytes_of(function.type_of(value));
        let vreg = self.vregs.get(&value).and_then(|vregs| vregs.get(half).copied());
        let holders = vreg.into_iter().flat_map(|vreg| facts.of(vreg)).filter(|fact| fact.bytes >= bytes);
        let held = holders.min_by_key(|fact| fact.is_doomed).and_then(|&fact| self.held(fact, bytes));
        if held.is_some_and(|held| held.lasts) {
            return held;
        }
        let computed = Computation::of(function, value).and_then(|(computation, operands)| {
            let operands = SmallVec::<[Note; 2]>::from_iter(operands.iter().map(|&operand| Note::Value(operand)));
            self.computed(computation, &operands, facts, depth)
        });
        computed.filter(|computed| computed.lasts || held.is_none()).or(held)
    }

    fn held(&mut self, fact: Fact, bytes: u32) -> Option<Found> {
        let (lasts, spills) = (!fact.is_doomed, self.surroundings.frame_places.spills);
        Some(match fact.location {
            Location::Reg(register) => {
                let number = (self.surroundings.dwarf_number)(register)?;
                let place = match self.surroundings.registers.classes.of(register) {
                    Class::Int => Place::Register(number),
                    Class::Vector => Place::VectorRegister(number),
                    Class::Mask => return None,
                };
                Found { registers: RegSet::of(&[register]), lasts, ..self.found(place) }
            }
            Location::Slot(offset) => Found {
                needs_frame: true,
                lasts,
                ..self.found(Place::Memory(spills.0, spills.1 + offset as i32, bytes))
            },
        })
    }

    fn computed(&mut self, computation: Computation, operands: &[Note], facts: &Facts, depth: u16) -> Option<Found> {
        let (depth, mut places) = (depth.checked_sub(1)?, [None; 2]);
        let (mut registers, mut needs_frame, mut lasts) = (RegSet::EMPTY, false, true);
        for (&operand, place) in operands.iter().zip(&mut places) {
            let found = self.term(operand, 0, facts, depth)?;
            (registers, needs_frame, lasts) =
                (registers | found.registers, needs_frame | found.needs_frame, lasts & found.lasts);
            *place = Some(found.place);
        }
        let place = self.found(Place::Computed(computation, places[0]?, places[1])).place;
        Some(Found { place, registers, needs_frame, lasts })
    }

    /// Code that two points share shows what they agree on.
    fn merge(&mut self, trace: &Trace, kept: usize, dropped: usize) {
        let Shown { points, found, has_homes, .. } = &mut self.shown;
        let mut end = points[kept].0 as usize;
        for index in span(points[kept]) {
            let ((subject, own), others) = (found[index], &found[span(points[dropped])]);
            let other = others.binary_search_by_key(&subject, |it| it.0).ok().map(|index| others[index].1);
            if let Some(other) = other.filter(|other| other.place == own.place) {
                found[end] = (subject, Found { lasts: own.lasts && other.lasts, ..own });
                end += 1;
            }
        }
        points[kept].1 = end as u32;
        let scope = |point: usize| {
            let source = luffer_ir::Location(trace.points[point].source);
            self.surroundings.function.locations.get(source).map(|at| (at.scope, at.inlined))
        };
        has_homes[kept] &= has_homes[dropped] && scope(kept) == scope(dropped);
    }
}
