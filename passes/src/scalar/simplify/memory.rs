//! What memory is known to hold at the place of a walk down the dominator tree.
//!
//! Each load and store leaves a record under its address. A later access of that address searches back from itself to
//! the record, along every path, for a write that may have touched it. The search has a budget.

use crate::Context;
use crate::analysis::{Aliases, Object, Place};
use crate::scalar::scoped::ScopedTable;
use luffer_ir::{Block, Cfg, Function, HandleMap, Value};

/// How many blocks and writes one search may look at.
const BUDGET: u32 = 120;
const UNFINISHED: u32 = u32::MAX;

/// A place's contents at some point.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) place: Place,
    pub(super) value: Value,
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
    /// Each write that the walk has met. `None` writes whatever is not private.
    writes: Vec<Option<Place>>,
    spans: HandleMap<Block, Span>,
    searches: u32,
    pending: Vec<Block>,
}

#[inline]
fn key(place: &Place) -> u64 {
    let base = match (place.base, place.object) {
        (Some(value), _) => u64::from(value.0) * 4,
        (_, Object::Slot(slot)) => u64::from(slot.0) * 4 + 1,
        (_, Object::Global(symbol)) => u64::from(symbol.0) * 4 + 2,
        _ => 3,
    };
    base << 24 ^ place.offset as u64
}

impl Memory {
    pub(super) fn reset(&mut self, function: &Function) {
        self.records.reset(function.inst_count() / 2);
        self.writes.clear();
        self.spans.reset(function.block_count(), Span { start: 0, end: UNFINISHED, search: 0 });
        self.searches = 0;
    }

    pub(super) fn enter(&mut self, block: Block) {
        self.spans[block].start = self.writes.len() as u32;
    }

    pub(super) fn leave(&mut self, block: Block) {
        self.spans[block].end = self.writes.len() as u32;
    }

    /// Notes a write of a place, or with `None`, of whatever is not private.
    #[inline]
    pub(super) fn write(&mut self, place: Option<Place>) {
        self.writes.push(place);
    }

    /// Notes that a place holds a value now.
    #[inline]
    pub(super) fn record(&mut self, block: Block, place: Place, value: Value) {
        self.records.insert(key(&place), Record { place, value, block, position: self.writes.len() as u32 });
    }

    /// The latest record that starts where this place does and is no smaller. It may be out of date.
    #[inline]
    pub(super) fn latest(&self, place: &Place) -> Option<Record> {
        self.records
            .find(key(place), |record| record.place.offset == place.offset && record.place.covers(place))
            .copied()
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
                    Some(written) => !around.aliases.may_overlap(written, place),
                    None => around.aliases.is_private(place.object),
                }
        })
    }
}

#[inline]
fn spend(budget: &mut u32) -> bool {
    *budget = budget.saturating_sub(1);
    *budget > 0
}
