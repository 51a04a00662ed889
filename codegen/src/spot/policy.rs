//! The `-O0` allocator's choices of registers and slots.

use super::value::Value;
use crate::local::{Occurrence, Policy, widest};
use crate::moves::{MoveOutput, Temporary};
use crate::table::NONE;
use crate::variables::Trace;
use crate::{Block, Class, Emitter, Kind, Location, Mark, PReg, RegSet, VReg};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The spill area. A value gets a slot when it first needs one, and gives it back after its last block or, if it
/// lives in one block, after its last use.
#[derive(Default)]
pub(super) struct Slots {
    /// False if a call may return twice, and so revive a value that seemed dead.
    pub reuses: bool,
    pub widest_vector: Kind,
    size: u32,
    /// Free slots of each size.
    free: [Vec<u32>; Kind::SLOT_SIZES],
    /// Shared values that hold a slot, by last block.
    shared: BinaryHeap<Reverse<(u32, VReg)>>,
    /// Values of the current block that were given a slot.
    local: Vec<VReg>,
    temporary: [Option<u32>; 2],
}

impl Slots {
    pub fn clear(&mut self) {
        (self.reuses, self.widest_vector, self.size, self.temporary) = (true, Kind::Float, 0, [None; 2]);
        self.free.iter_mut().for_each(Vec::clear);
        self.shared.clear();
        self.local.clear();
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    fn grow(&mut self, kind: Kind) -> u32 {
        let offset = self.size.next_multiple_of(kind.slot_size().min(16));
        self.size = offset + kind.slot_size();
        offset
    }

    fn release(&mut self, value: &Value) {
        if self.reuses {
            self.free[value.kind.size_class()].push(value.slot);
        }
    }

    pub fn any_local(&self) -> bool {
        !self.local.is_empty()
    }

    pub fn release_local(&mut self, value: &mut Value) {
        if !value.shared && value.slot != NONE {
            self.release(value);
            value.slot = NONE;
        }
    }

    pub fn start_block(&mut self, block: Block, values: &mut [Value]) {
        while let Some(vreg) = self.local.pop() {
            self.release_local(&mut values[vreg.index()]);
        }
        // A parameter keeps the number: a backward edge writes it when no later owner is live.
        while let Some(&Reverse((last_block, vreg))) = self.shared.peek()
            && last_block < block.0
        {
            self.shared.pop();
            self.release(&values[vreg.index()]);
        }
    }
}

pub(super) struct SpotPolicy<'a, E: Emitter> {
    pub values: &'a mut [Value],
    pub constants: &'a [E::Inst],
    pub slots: &'a mut Slots,
    pub emitter: &'a mut E,
    pub trace: &'a mut Trace,
    /// The source location of the code.
    pub source: u32,
}

impl<E: Emitter> SpotPolicy<'_, E> {
    /// Adds a point to the trace, if that is on, for the code that follows.
    #[inline]
    pub fn note(&mut self, add: impl FnOnce(&mut Trace, u32, &[Value]) -> u32) {
        if self.trace.is_on {
            self.emitter.mark(Mark::point(add(self.trace, self.source, self.values), true));
        }
    }
}

impl<E: Emitter> MoveOutput for SpotPolicy<'_, E> {
    #[inline]
    fn copy(&mut self, kind: Kind, to: Location, from: Location) {
        self.note(|trace, source, _| trace.copy(source, kind, to, from));
        self.emitter.copy(kind, to, from);
    }

    #[inline]
    fn constant(&mut self, constant: VReg, to: PReg) {
        self.note(|trace, source, values| {
            trace.constant(source, (constant, values[constant.index()].kind), Location::Reg(to), None)
        });
        self.emitter.constant(&self.constants[self.values[constant.index()].constant as usize], to);
    }

    fn store_constant(&mut self, constant: VReg, kind: Kind, slot: u32, via: PReg) {
        self.note(|trace, source, _| trace.constant(source, (constant, kind), Location::Slot(slot), Some(via)));
        let inst = &self.constants[self.values[constant.index()].constant as usize];
        self.emitter.store_constant(inst, kind, Location::Slot(slot), via);
    }

    fn temporary_slot(&mut self, which: Temporary) -> Location {
        let offset = self.slots.temporary[which as usize].unwrap_or_else(|| self.slots.grow(Kind::Vector512));
        self.slots.temporary[which as usize] = Some(offset);
        Location::Slot(offset)
    }

    fn widest(&self, class: Class) -> Kind {
        widest(class, self.slots.widest_vector)
    }
}

impl<E: Emitter> Policy for SpotPolicy<'_, E> {
    #[inline]
    fn kind(&self, vreg: VReg) -> Kind {
        self.values[vreg.index()].kind
    }

    #[inline]
    fn is_constant(&self, vreg: VReg) -> bool {
        self.values[vreg.index()].is_constant()
    }

    #[inline]
    fn slot(&mut self, vreg: VReg) -> Location {
        let (value, slots) = (&mut self.values[vreg.index()], &mut *self.slots);
        if value.slot == NONE {
            value.slot = slots.free[value.kind.size_class()].pop().unwrap_or_else(|| slots.grow(value.kind));
            if value.shared {
                slots.shared.push(Reverse((value.last_block(), vreg)));
            } else {
                slots.local.push(vreg);
            }
        }
        Location::Slot(value.slot)
    }

    fn spill(&mut self, vreg: VReg, from: PReg) {
        let slot = self.slot(vreg);
        self.copy(self.kind(vreg), slot, Location::Reg(from));
    }

    #[inline]
    fn pick(&mut self, vreg: VReg, free: RegSet) -> PReg {
        let hint = self.values[vreg.index()].hint.filter(|&hint| free.contains(hint));
        hint.or(free.first()).expect("there is a free register")
    }

    fn victim(&mut self, candidates: RegSet, holders: &[VReg; PReg::COUNT]) -> PReg {
        // The value that stays longest, as a guess at the one that is needed last.
        let stay = |register: &PReg| {
            let value = &self.values[holders[register.index()].index()];
            (value.is_constant(), value.end, value.last_inst)
        };
        candidates.iter().max_by_key(stay).expect("there is a candidate")
    }

    fn refuge(&mut self, _: VReg, is_clean: bool, free: RegSet) -> Option<PReg> {
        free.first().filter(|_| !is_clean)
    }

    fn prefers_memory(&self, _: &Occurrence) -> bool {
        true
    }

    fn updates_in_place(&self, _: &Occurrence, _: &Occurrence) -> bool {
        false
    }
}
