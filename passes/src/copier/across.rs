//! Copies the reachable code of one function into another, for inlining and for compaction.
//!
//! Only what the code mentions comes along: constants, slots, locations, case tables and assembly text.

use super::{Mapping, copy_body, copy_parameters};
use hashbrown::HashMap;
use luffer_ir::{
    Bindings, Block, Definition, Function, HandleMap, Home, HomeMemory, InlinedFrom, Location, NoteId, Renaming,
    Rewrite, Slot, SourceLocation, Value,
};

const NO_VALUE: Value = Value(u32::MAX);

/// What becomes of the copied code's source locations.
#[derive(Clone, Copy, Default)]
pub(crate) enum Locations {
    /// They stay as they are.
    #[default]
    Kept,
    /// They say that they were inlined through this call.
    InlinedAt(Location),
    /// All become this one.
    Replaced(Location),
}

/// The state of one copy. Using it again reuses the memory.
#[derive(Default)]
pub(crate) struct Transplant {
    values: HandleMap<Value, Value>,
    blocks: HandleMap<Block, Block>,
    slots: HandleMap<Slot, Option<Slot>>,
    locations: HandleMap<Location, Location>,
    rule: Locations,
    waiting: Vec<Location>,
}

/// A transplant from this function.
struct Across<'a>(&'a mut Transplant, &'a Function);

impl Mapping for Across<'_> {
    #[inline]
    fn source<'a>(&'a self, _: &'a Function) -> &'a Function {
        self.1
    }

    #[inline]
    fn value(&mut self, original: Value, target: &mut Function) -> Value {
        let Self(transplant, source) = self;
        if transplant.values[original] == NO_VALUE {
            transplant.values[original] = transplant.constant(source, original, target);
        }
        transplant.values[original]
    }

    #[inline]
    fn block(&self, original: Block) -> Block {
        self.0.blocks[original]
    }

    #[inline]
    fn location(&mut self, original: Location, target: &mut Function) -> Location {
        self.0.location(self.1, original, target)
    }

    #[inline]
    fn define(&mut self, original: Value, copy: Value) {
        self.0.values[original] = copy;
    }
}

/// What a finished transplant has made of the things that snapshots name.
struct Names<'a> {
    transplant: &'a mut Transplant,
    source: &'a Function,
    target: &'a mut Function,
}

impl Renaming for Names<'_> {
    fn value(&mut self, value: Value) -> Option<Value> {
        Some(self.transplant.values[value]).filter(|&copy| copy != NO_VALUE)
    }

    fn slot(&mut self, slot: Slot) -> Option<Slot> {
        self.transplant.slots[slot]
    }

    fn variable(&mut self, variable: Location) -> Location {
        self.transplant.location(self.source, variable, self.target)
    }
}

impl Transplant {
    /// Starts a copy of `source`, whose entry block's parameters become `arguments`.
    pub(crate) fn start(&mut self, source: &Function, arguments: &[Value], rule: Locations) {
        self.values.reset(source.value_count(), NO_VALUE);
        self.blocks.reset(source.block_count(), Block::ENTRY);
        self.slots.reset(source.slots.len(), None);
        self.locations.reset(source.locations.len(), Location::NONE);
        self.rule = rule;
        for (&parameter, &argument) in source.parameters(Block::ENTRY).iter().zip(arguments) {
            self.values[parameter] = argument;
        }
    }

    /// Copies the blocks of `order`, in which each follows its dominators. The entry's code goes to the end of
    /// `entry`, and the others become new blocks, in that order.
    pub(crate) fn copy_blocks(&mut self, source: &Function, order: &[Block], target: &mut Function, entry: Block) {
        let has_variables = !source.homes.is_empty() || source.bindings.is_some();
        let outer = match (self.rule, &target.bindings) {
            (Locations::InlinedAt(call), Some(bindings)) => bindings.at(call),
            _ => NoteId::NOTHING,
        };
        if let Locations::InlinedAt(call) = &mut self.rule
            && let Some(&place) = target.locations.get(*call).filter(|_| has_variables)
        {
            // Two calls can share a place in the source, but each has its own variables.
            *call = target.locations.push(place);
        }
        self.blocks[Block::ENTRY] = entry;
        for &block in &order[1..] {
            self.blocks[block] = target.add_block();
        }
        debug_assert_eq!(order[0], Block::ENTRY);
        let mut mapping = Across(self, source);
        copy_body(&mut mapping, Block::ENTRY, target);
        for &block in &order[1..] {
            copy_parameters(&mut mapping, block, target);
            copy_body(&mut mapping, block, target);
        }
        let names = source.slot_names.iter().filter_map(|(slot, name)| Some((self.slots[*slot]?, name.clone())));
        target.slot_names.extend(names);
        for &home in &source.homes {
            if let Some(memory) = self.home_memory(source, home.memory, target) {
                let variable = self.location(source, home.variable, target);
                target.homes.push(Home { variable, memory, ..home });
            }
        }
        if (source.bindings.is_some() || outer != NoteId::NOTHING) && !matches!(self.rule, Locations::Replaced(_)) {
            self.copy_snapshots(source, order, target, outer);
        }
    }

    /// Gives each copied location its snapshot under the new names, with `outer`, that of the call.
    fn copy_snapshots(&mut self, source: &Function, order: &[Block], target: &mut Function, outer: NoteId) {
        let (mut bindings, none, rule) = (target.bindings.take().unwrap_or_default(), Bindings::default(), self.rule);
        let (own, done) = (source.bindings.as_deref().unwrap_or(&none), &mut HashMap::new());
        let renaming = Names { transplant: self, source, target };
        let mut rewrite = Rewrite { function: source, source: Some(own), target: &mut bindings, done, renaming };
        match rule {
            Locations::InlinedAt(call) if call != Location::NONE => rewrite.target.set(call, outer),
            Locations::Kept => rewrite.target.entry = rewrite.note(own.entry),
            _ => {}
        }
        let mut joined = HashMap::new();
        let locations = order.iter().flat_map(|&block| source.insts(block)).map(|inst| source.location(inst));
        for location in locations.filter(|&location| location != Location::NONE) {
            let inner = rewrite.note(own.at(location));
            let snapshot = *joined.entry(inner).or_insert_with(|| rewrite.target.both(outer, inner));
            rewrite.target.set(rewrite.renaming.transplant.locations[location], snapshot);
        }
        target.bindings = Some(bindings);
    }

    fn home_memory(&self, source: &Function, memory: HomeMemory, target: &Function) -> Option<HomeMemory> {
        match (memory, self.rule) {
            (_, Locations::Replaced(_)) => None,
            (HomeMemory::Slot(slot), _) => self.slots[slot].map(HomeMemory::Slot),
            (HomeMemory::Parameter(_), Locations::Kept) => Some(memory),
            (HomeMemory::Parameter(index), _) => {
                let argument = self.values[source.parameters(Block::ENTRY)[index as usize]];
                let Definition::Slot(slot, 0) = target.definition(argument) else { return None };
                Some(HomeMemory::Slot(slot))
            }
        }
    }

    /// The copy of a slot, if the code mentions it.
    pub(crate) fn slot(&self, slot: Slot) -> Option<Slot> {
        self.slots[slot]
    }

    fn constant(&mut self, source: &Function, value: Value, target: &mut Function) -> Value {
        match source.definition(value) {
            Definition::Symbol(symbol, offset) => target.symbol_address(symbol, offset),
            Definition::Slot(slot, offset) => {
                let copy = *self.slots[slot].get_or_insert_with(|| target.slots.push(source.slots[slot]));
                target.slot_address(copy, offset)
            }
            _ => {
                let bits = source.vector_bits(value).expect("a definition is copied before its uses");
                target.vector_constant(source.type_of(value), &bits)
            }
        }
    }

    #[inline]
    fn location(&mut self, source: &Function, location: Location, target: &mut Function) -> Location {
        match self.rule {
            Locations::Replaced(call) => call,
            _ if location == Location::NONE => self.known_location(location),
            _ => {
                if self.locations[location] == Location::NONE {
                    self.copy_chain(source, location, target);
                }
                self.locations[location]
            }
        }
    }

    #[inline]
    fn known_location(&self, location: Location) -> Location {
        match self.rule {
            _ if location != Location::NONE => self.locations[location],
            Locations::InlinedAt(call) => call,
            _ => Location::NONE,
        }
    }

    /// Copies a location after the calls that it was inlined through.
    fn copy_chain(&mut self, source: &Function, mut location: Location, target: &mut Function) {
        while location != Location::NONE && self.locations[location] == Location::NONE {
            self.waiting.push(location);
            location = source.locations[location].inlined.map_or(Location::NONE, |from| from.call);
        }
        while let Some(location) = self.waiting.pop() {
            let original = source.locations[location];
            let inlined = match (original.inlined, self.rule) {
                (Some(from), _) => Some(InlinedFrom { call: self.known_location(from.call), ..from }),
                (None, Locations::InlinedAt(call)) => Some(InlinedFrom { function: source.symbol, call }),
                (None, _) => None,
            };
            self.locations[location] = target.locations.push(SourceLocation { inlined, ..original });
        }
    }
}
