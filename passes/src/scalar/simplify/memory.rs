//! What memory is known to hold at the place of a walk down the dominator tree.
//!
//! Each load and store leaves a record under its address. A later access of that address searches back from itself to
//! the record, along every path, for a write that may have touched it. The search has a budget.

use crate::Context;
use crate::analysis::{Aliases, Object, Place};
use crate::scalar::scoped::ScopedTable;
use luffer_ir::{Block, Cfg, Function, HandleMap, Inst, Value};

/// How many blocks and writes one search may look at.
const BUDGET: u32 = 120;
const UNFINISHED: u32 = u32::MAX;

/// What an access has shown a place to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    Value(Value),
    /// This byte throughout.
    Filled(u8),
    /// What this address held.
    Copied(Value),
}

/// Something that writes memory.
#[derive(Clone, Copy)]
pub(super) enum Write {
    Place(Place),
    /// A call or another barrier.
    Barrier(Inst),
}

/// A place's contents at some point.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) place: Place,
    pub(super) contents: Contents,
    block: Block,
    /// How many writes the walk had met by then.
    position: u32,
}

#[derive(Clone, Copy)]
struct Span {
    /// The block's range of `writes`. The end is `UNFINISHED` until the walk has left it.
    start: u32,
    end: u32,
    /// The last search that met it.
    search: u32,
}

/// What a search reads.
pub(super) struct Surroundings<'a> {
    pub(super) function: &'a Function,
    pub(super) context: &'a Context<'a>,
    pub(super) aliases: &'a Aliases,
    pub(super) cfg: &'a Cfg,
}

#[derive(Default)]
pub(super) struct Memory {
    pub(super) records: ScopedTable<Record>,
    /// Each write that the walk has met.
    writes: Vec<Write>,
    spans: HandleMap<Block, Span>,
    searches: u32,
    /// Whether any copy or fill has a record.
    has_blocks: bool,
    pending: Vec<Block>,
}

/// The offset under which a copy or fill is filed, since any part of it may be asked for.
const ANYWHERE: i64 = 0x7f_ffff;

#[inline]
fn key(place: &Place, offset: i64) -> u64 {
    let base = match (place.base, place.object) {
        (Some(value), _) => u64::from(value.0) * 4,
        (_, Object::Slot(slot)) => u64::from(slot.0) * 4 + 1,
        (_, Object::Global(symbol)) => symbol.index() as u64 * 4 + 2,
        _ => 3,
    };
    base << 24 ^ offset as u64
}

impl Memory {
    pub(super) fn reset(&mut self, function: &Function) {
        self.records.reset(function.inst_count() / 2);
        self.writes.clear();
        self.spans.reset(function.block_count(), Span { start: 0, end: UNFINISHED, search: 0 });
        (self.searches, self.has_blocks) = (0, false);
    }

    pub(super) fn enter(&mut self, block: Block) {
        self.spans[block].start = self.writes.len() as u32;
    }

    pub(super) fn leave(&mut self, block: Block) {
        self.spans[block].end = self.writes.len() as u32;
    }

    #[inline]
    pub(super) fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    /// Notes what a place holds now.
    #[inline]
    pub(super) fn record(&mut self, block: Block, place: Place, contents: Contents) {
        let is_value = matches!(contents, Contents::Value(_));
        self.has_blocks |= !is_value;
        let key = key(&place, if is_value { place.offset } else { ANYWHERE });
        self.records.insert(key, Record { place, contents, block, position: self.writes.len() as u32 });
    }

    /// The latest value that starts where this place does and is no smaller, with its record. It may be out of date.
    #[inline]
    pub(super) fn latest(&self, place: &Place) -> Option<(Value, Record)> {
        let fits = |record: &Record| record.place.offset == place.offset && record.place.covers(place);
        let record = *self.records.find(key(place, place.offset), fits)?;
        if let Contents::Value(value) = record.contents { Some((value, record)) } else { None }
    }

    /// The latest copy or fill that covers this place. It may be out of date.
    #[inline]
    pub(super) fn latest_block(&self, place: &Place) -> Option<Record> {
        let fits = |record: &Record| !matches!(record.contents, Contents::Value(_)) && record.place.covers(place);
        self.has_blocks.then(|| self.records.find(key(place, ANYWHERE), fits).copied())?
    }

    /// Whether nothing can have written `place` between a record and now, in `block`.
    pub(super) fn is_intact(
        &mut self,
        around: &Surroundings<'_>,
        record: &Record,
        place: &Place,
        block: Block,
    ) -> bool {
        let mut budget = BUDGET;
        let now = self.writes.len() as u32;
        if record.block == block {
            return self.spares(around, record.position, now, place, &mut budget);
        }
        let ends_intact = self.spares(around, self.spans[block].start, now, place, &mut budget)
            && self.spares(around, record.position, self.spans[record.block].end, place, &mut budget);
        self.searches += 1;
        self.spans[record.block].search = self.searches;
        self.pending.clear();
        self.pending.push(block);
        while let Some(later) = self.pending.pop().filter(|_| ends_intact) {
            for earlier in around.cfg.predecessors(later).iter().map(|predecessor| predecessor.block) {
                if !spend(&mut budget) {
                    return false;
                }
                if std::mem::replace(&mut self.spans[earlier].search, self.searches) != self.searches {
                    if !self.block_spares(around, earlier, place, &mut budget) {
                        return false;
                    }
                    self.pending.push(earlier);
                }
            }
        }
        ends_intact
    }

    fn block_spares(&self, around: &Surroundings<'_>, block: Block, place: &Place, budget: &mut u32) -> bool {
        let Span { start, end, .. } = self.spans[block];
        if end != UNFINISHED {
            return self.spares(around, start, end, place, budget);
        }
        let Surroundings { function, context, aliases, .. } = *around;
        function.insts(block).all(|inst| spend(budget) && !aliases.may_write(function, context, inst, place))
    }

    /// Whether none of a range of writes touches a place.
    #[inline]
    fn spares(&self, around: &Surroundings<'_>, start: u32, end: u32, place: &Place, budget: &mut u32) -> bool {
        self.writes[start as usize..end as usize].iter().rev().all(|write| {
            spend(budget)
                && match write {
                    Write::Place(written) => !around.aliases.may_overlap(written, place),
                    &Write::Barrier(inst) => {
                        !around.aliases.may_reach(around.function, around.context, inst, place, true)
                    }
                }
        })
    }
}

#[inline]
fn spend(budget: &mut u32) -> bool {
    *budget = budget.saturating_sub(1);
    *budget > 0
}
