//! Places a function's stack slots, letting those that are never alive together share memory.
//!
//! A slot's life is flooded forwards from each `lifetime_start` to the next marker, and is summed up as one
//! interval of the blocks' order. A linear scan over the intervals then deals the slots into bins. The floods have
//! a budget, past which a slot simply lives throughout. Small bins go first, where displacements are short.

use luffer_ir::{Block, Cfg, Definition, Function, HandleMap, Inst, Opcode, Slot, SlotData, Value};
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// Flood steps allowed for each block and marker of the function.
const BUDGET_FACTOR: usize = 32;

/// A block's position, and a place in it: 0 for its start, `u32::MAX` for its end, or a marker's rank.
type Point = (u32, u32);

#[derive(Clone, Copy)]
struct Marker {
    slot: Slot,
    point: Point,
    starts: bool,
}

#[derive(Clone, Copy)]
struct Life {
    first: Point,
    last: Point,
    slot: Slot,
    bin: u32,
}

/// Where a function's stack slots are in its frame.
#[derive(Default)]
pub struct Slots {
    offsets: HandleMap<Slot, u32>,
    /// One for each slot in use.
    lives: Vec<Life>,
    /// Where each slot is in `lives`, until those are sorted.
    life_of: HandleMap<Slot, u32>,
    /// The slots that go above the others, if any were looked for.
    exposed: HandleMap<Slot, bool>,
    /// The size and alignment of each bin, with its number.
    bins: Vec<(SlotData, u32)>,
    bin_offsets: Vec<u32>,
    markers: Vec<Marker>,
    /// For each block's position, the last slot whose flood entered it.
    visited: Vec<u32>,
    pending: Vec<Block>,
}

const UNUSED: u32 = u32::MAX;

impl Slots {
    /// The offset of a slot that is in use.
    #[inline]
    pub fn offset(&self, slot: Slot) -> i32 {
        debug_assert_ne!(self.offsets[slot], UNUSED, "a slot that nothing uses has no place");
        self.offsets[slot] as i32
    }

    /// The offset of a slot, if it is in use.
    pub fn offset_if_used(&self, slot: Slot) -> Option<i32> {
        (self.offsets[slot] != UNUSED).then(|| self.offset(slot))
    }

    /// Whether no slot is in use.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lives.is_empty()
    }

    /// Finds the slots whose addresses the selected code uses.
    pub fn find_used(&mut self, function: &Function, is_used: impl Fn(Value) -> bool) {
        self.lives.clear();
        self.exposed.reset(0, false);
        self.life_of.reset(function.slots.len(), UNUSED);
        if function.slots.is_empty() {
            return;
        }
        for value in (0..function.value_count() as u32).map(Value) {
            if let Definition::Slot(slot, _) = function.definition(value)
                && is_used(value)
                && self.life_of[slot] == UNUSED
            {
                self.life_of[slot] = self.lives.len() as u32;
                self.lives.push(Life { first: (0, 0), last: (u32::MAX, 0), slot, bin: UNUSED });
            }
        }
    }

    /// Finds the slots in use that are more than loaded and stored, and gives the size of the largest.
    pub fn find_exposed(&mut self, function: &Function, cfg: &Cfg) -> Option<u64> {
        self.exposed.reset(function.slots.len(), false);
        for inst in cfg.order().iter().take_while(|_| !self.lives.is_empty()).flat_map(|&block| function.insts(block)) {
            use Opcode::*;
            let mut is_contained = matches!(function.opcode(inst), Load | Store | LifetimeStart | LifetimeEnd);
            function.for_each_use(inst, |value| {
                if let (false, Definition::Slot(slot, _)) =
                    (std::mem::take(&mut is_contained), function.definition(value))
                {
                    self.exposed[slot] = true;
                }
            });
        }
        self.lives.iter().filter(|life| self.exposed[life.slot]).map(|life| function.slots[life.slot].size).max()
    }

    /// Places the slots in use from offset `start` on, and returns where they end and the alignment they need.
    /// `lifetimes` are the markers to go by, last first. With none, no slots share memory.
    pub fn place(&mut self, function: &Function, cfg: &Cfg, lifetimes: &[Inst], start: u64) -> (u64, u32) {
        self.bins.clear();
        if self.lives.len() > 1 && !lifetimes.is_empty() {
            self.narrow_lives(function, cfg, lifetimes);
            self.share(function);
        } else {
            for (bin, life) in (0..).zip(&mut self.lives) {
                life.bin = bin;
                self.bins.push((function.slots[life.slot], bin));
            }
        }

        self.bins.sort_unstable_by_key(|&(data, bin)| (data.size, bin));
        if !self.exposed.is_empty() {
            let mut is_exposed = vec![false; self.bins.len()];
            self.lives.iter().for_each(|life| is_exposed[life.bin as usize] |= self.exposed[life.slot]);
            self.bins.sort_by_key(|&(_, bin)| is_exposed[bin as usize]);
        }
        self.bin_offsets.resize(self.bins.len(), 0);
        let (mut end, mut alignment) = (start, 1);
        for &(data, bin) in &self.bins {
            let offset = end.next_multiple_of(data.alignment.into());
            self.bin_offsets[bin as usize] = offset as u32;
            // The caller refuses a frame long before this bound, which only keeps the sum from overflowing.
            end = offset.saturating_add(data.size).min(u32::MAX.into());
            alignment = alignment.max(data.alignment);
        }
        self.offsets.reset(function.slots.len(), UNUSED);
        for life in &self.lives {
            self.offsets[life.slot] = self.bin_offsets[life.bin as usize];
        }
        (end, alignment)
    }

    fn narrow_lives(&mut self, function: &Function, cfg: &Cfg, lifetimes: &[Inst]) {
        let mut markers = std::mem::take(&mut self.markers);
        markers.clear();
        for (rank, &inst) in (1..).zip(lifetimes.iter().rev()) {
            if let Definition::Slot(slot, _) = function.definition(function.operands(inst)[0])
                && self.life_of[slot] != UNUSED
            {
                let point = (cfg.position(function.block_of(inst)) as u32, rank);
                markers.push(Marker { slot, point, starts: function.opcode(inst) == Opcode::LifetimeStart });
            }
        }
        markers.sort_unstable_by_key(|marker| (marker.slot, marker.point));
        self.visited.clear();
        self.visited.resize(cfg.order().len(), UNUSED);
        let mut budget = BUDGET_FACTOR * (cfg.order().len() + markers.len());
        for own in markers.chunk_by(|a, b| a.slot == b.slot).filter(|own| own.iter().any(|marker| marker.starts)) {
            if let Some(life) = self.flood(function, cfg, own, &mut budget) {
                self.lives[self.life_of[life.slot] as usize] = life;
            }
        }
        self.markers = markers;
    }

    /// The life of the slot with these markers, unless the budget runs out.
    fn flood(&mut self, function: &Function, cfg: &Cfg, markers: &[Marker], budget: &mut usize) -> Option<Life> {
        let (first, last) = (markers[0], markers[markers.len() - 1]);
        let mut life = Life { first: first.point, last: last.point, slot: first.slot, bin: UNUSED };
        self.pending.clear();
        for in_block in markers.chunk_by(|a, b| a.point.0 == b.point.0) {
            if let Some(marker) = in_block.last().filter(|marker| marker.starts) {
                self.pending.push(cfg.order()[marker.point.0 as usize]);
            }
        }
        // The slot is alive at the end of each pending block.
        while let Some(block) = self.pending.pop() {
            life.last = life.last.max((cfg.position(block) as u32, u32::MAX));
            *budget = budget.checked_sub(function.edges(block).len())?;
            for edge in function.edges(block) {
                let position = cfg.position(edge.target) as u32;
                if std::mem::replace(&mut self.visited[position as usize], life.slot.0) != life.slot.0 {
                    life.first = life.first.min((position, 0));
                    if markers.binary_search_by_key(&position, |marker| marker.point.0).is_err() {
                        self.pending.push(edge.target);
                    }
                }
            }
        }
        Some(life)
    }

    /// Gives each slot the smallest free bin that holds it, or else grows the largest.
    fn share(&mut self, function: &Function) {
        self.lives.sort_unstable_by_key(|life| (life.first, life.slot));
        // Bins by the end of their slot's life, and by size.
        let (mut busy, mut free) = (BinaryHeap::<Reverse<(Point, u32)>>::new(), BTreeSet::<(u64, u32)>::new());
        for life in &mut self.lives {
            while let Some(&Reverse((_, bin))) = busy.peek().filter(|busy| busy.0.0 < life.first) {
                busy.pop();
                free.insert((self.bins[bin as usize].0.size, bin));
            }
            let data = function.slots[life.slot];
            if let Some(&(size, bin)) = free.range((data.size, 0)..).next().or(free.last()) {
                free.remove(&(size, bin));
                let shared = &mut self.bins[bin as usize].0;
                *shared = SlotData { size: size.max(data.size), alignment: shared.alignment.max(data.alignment) };
                life.bin = bin;
            } else {
                life.bin = self.bins.len() as u32;
                self.bins.push((data, life.bin));
            }
            busy.push(Reverse((life.last, life.bin)));
        }
    }
}
