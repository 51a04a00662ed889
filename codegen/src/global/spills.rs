//! Finishes allocation: works out the moves on edges, places stores, and shares out the spill area.
//!
//! A value can be stored *lazily*, wherever it is about to lose its register, or *eagerly*, once where it is defined,
//! after which its slot is always right. Each value takes the cheaper way, and a bundle goes eager as a whole if that
//! is cheaper still, as for a variable that a loop carries round and seldom changes. Bundles whose lives do not
//! overlap share a slot.

use super::analyses::Analyses;
use super::costs;
use super::plan::{ENTRY, EXIT};
use super::rewrite::{Held, Rewriter, Step};
use crate::layout::{Graph, Op};
use crate::local::widest;
use crate::machine::Body;
use crate::moves::{MoveOutput, Source, Temporary};
use crate::table::{NONE, refill, span};
use crate::{Class, Kind, Location, PReg, RegSet, VReg};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy)]
enum Condition {
    Always,
    IfLazy(VReg),
    IfEager(VReg),
}

#[derive(Clone, Copy)]
struct EdgeMove {
    kind: Kind,
    to: Location,
    from: Source,
    condition: Condition,
}

#[derive(Clone, Copy, Default)]
struct Stores {
    lazy_cost: f32,
    /// For a parameter, what the edges would have to store.
    edge_cost: f32,
    is_eager: bool,
}

#[derive(Default)]
pub(crate) struct Spills {
    moves: Vec<EdgeMove>,
    /// For each edge, the end of its moves.
    edge_ends: Vec<u32>,
    stores: Vec<Stores>,
    area: Area,
    /// The bundles that need a slot, by their first position.
    spilled: Vec<(u32, u32, VReg)>,
    active: BinaryHeap<Reverse<(u32, u32, usize)>>,
    free: [Vec<u32>; Kind::SLOT_SIZES],
}

#[derive(Default)]
struct Area {
    /// For each bundle and then each temporary slot.
    offsets: Vec<u32>,
    size: u32,
    /// That of the largest slot.
    alignment: u32,
    /// The kind that a temporary slot holds.
    widest: Kind,
}

impl Area {
    fn grow(&mut self, kind: Kind) -> u32 {
        let offset = self.size.next_multiple_of(kind.slot_size());
        (self.size, self.alignment) = (offset + kind.slot_size(), self.alignment.max(kind.slot_size()));
        offset
    }

    fn temporary(&mut self, which: Temporary) -> u32 {
        let index = self.offsets.len() - Temporary::ALL.len() + which as usize;
        if self.offsets[index] == NONE {
            self.offsets[index] = self.grow(self.widest);
        }
        self.offsets[index]
    }

    #[inline]
    fn resolve(&self, location: Location) -> Location {
        match location {
            Location::Slot(bundle) => {
                debug_assert_ne!(self.offsets[bundle as usize], NONE, "a bundle in memory was given no slot");
                Location::Slot(self.offsets[bundle as usize])
            }
            register => register,
        }
    }
}

impl Spills {
    /// Hands the finished code to `graph`, and returns the size of the spill area.
    pub fn run(
        &mut self,
        body: &Body,
        analyses: &Analyses,
        rewriter: &mut Rewriter,
        paid: RegSet,
        graph: &mut Graph,
    ) -> u32 {
        refill(&mut self.stores, body.vregs.len(), Stores::default());
        self.find_edge_moves(body, analyses, rewriter);
        self.choose_stores(body, analyses, rewriter);
        self.share_slots(body, analyses, rewriter);
        for block in 0..body.blocks.len() {
            self.finish_block(body, analyses, rewriter, block, &mut graph.ops);
            graph.end_block(rewriter.registers_at_entry(block as u32));
        }
        let mut start = 0;
        for (edge, &end) in self.edge_ends.iter().enumerate() {
            let moves = &self.moves[std::mem::replace(&mut start, end as usize)..end as usize];
            if moves.is_empty() {
                continue;
            }
            for one in moves {
                let is_needed = match one.condition {
                    Condition::Always => true,
                    Condition::IfLazy(vreg) => !self.stores[vreg.index()].is_eager,
                    Condition::IfEager(vreg) => self.stores[vreg.index()].is_eager,
                };
                if is_needed {
                    let from =
                        if let Source::At(from) = one.from { Source::At(self.area.resolve(from)) } else { one.from };
                    rewriter.file.moves.add(one.kind, self.area.resolve(one.to), from);
                }
            }
            let busy = rewriter.registers_at_entry(body.edges[edge].to);
            let output =
                &mut EdgeOutput { ops: &mut graph.ops, area: &mut self.area, widest_vector: body.widest_vector };
            rewriter.file.moves.resolve(paid, busy, &rewriter.file.classes, output);
            graph.end_edge(edge);
        }
        self.area.size
    }

    fn find_edge_moves(&mut self, body: &Body, analyses: &Analyses, rewriter: &mut Rewriter) {
        self.moves.clear();
        self.edge_ends.clear();
        for block in 0..body.blocks.len() {
            let Rewriter { file, held, blocks, .. } = rewriter;
            file.release(file.occupied);
            held[span(blocks[block].held[EXIT])]
                .iter()
                .for_each(|held| file.hold(held.register, held.vreg, held.dirty));
            for edge in span(body.blocks[block].edges) {
                self.find_moves_of(body, analyses, rewriter, edge);
                self.edge_ends.push(self.moves.len() as u32);
            }
        }
    }

    /// With the register file as the edge's block leaves it.
    fn find_moves_of(&mut self, body: &Body, analyses: &Analyses, rewriter: &mut Rewriter, edge: usize) {
        let Analyses { flow, liveness, bundles } = analyses;
        let Rewriter { file, held, blocks, needs_slot, .. } = rewriter;
        let data = &body.edges[edge];
        let entry = &held[span(blocks[data.to as usize].held[ENTRY])];
        let head = body.blocks[data.to as usize].insts.0;
        let cost = (flow.edge_frequency(body, edge) + costs::SIZE)
            * if flow.is_critical(body, edge) { costs::CRITICAL_EDGE_FACTOR } else { 1.0 };
        let slot = |vreg: VReg| Location::Slot(bundles.root(vreg).0);
        let source = |vreg: VReg| match file.register_of(vreg) {
            Some(register) => Source::At(Location::Reg(register)),
            None if body.is_constant(vreg) => Source::Constant(vreg),
            None => Source::At(slot(vreg)),
        };
        let mut add = |vreg: VReg, to: Location, from: Source, condition: Condition| {
            if from != Source::At(to) {
                self.moves.push(EdgeMove { kind: body.kind(vreg), to, from, condition });
            }
        };
        // Dirty values that the target takes over as they are, and its registers that hold parameters.
        let (mut excused, mut parameters) = (RegSet::EMPTY, 0..0);
        for (index, &Held { vreg, register, dirty }) in entry.iter().enumerate() {
            if dirty && liveness.definition(vreg) == head {
                parameters = if parameters.is_empty() { index } else { parameters.start }..index + 1;
                continue;
            }
            add(vreg, Location::Reg(register), source(vreg), Condition::Always);
            if dirty {
                excused |= RegSet::of(file.register_of(vreg).as_slice());
            }
        }
        for register in (file.dirty - excused).iter() {
            let vreg = file.holders[register.index()];
            if liveness.is_live_into(body, vreg, data.to) {
                add(vreg, slot(vreg), source(vreg), Condition::IfLazy(vreg));
                self.stores[vreg.index()].lazy_cost += cost;
                needs_slot[bundles.root(vreg).index()] = true;
            }
        }
        for ((parameter, argument), def) in body.bindings(data).zip(body.operands_of(head as usize)) {
            let (from, is_coalesced) = (source(argument), slot(parameter) == slot(argument));
            if def.dies {
                continue;
            }
            if let Some(held) = entry[parameters.clone()].iter().find(|held| held.vreg == parameter) {
                add(parameter, Location::Reg(held.register), from, Condition::Always);
                if !is_coalesced {
                    add(parameter, slot(parameter), from, Condition::IfEager(parameter));
                    self.stores[parameter.index()].edge_cost += cost;
                }
                continue;
            }
            needs_slot[bundles.root(parameter).index()] = true;
            if !is_coalesced {
                add(parameter, slot(parameter), from, Condition::Always);
            } else if file.register_of(argument).is_some_and(|register| file.dirty.contains(register)) {
                add(parameter, slot(parameter), from, Condition::IfLazy(argument));
                self.stores[argument.index()].lazy_cost += cost;
            }
        }
    }

    fn choose_stores(&mut self, body: &Body, analyses: &Analyses, rewriter: &Rewriter) {
        let Analyses { flow, liveness, bundles } = analyses;
        for (block, rewritten) in (0..).zip(&rewriter.blocks) {
            for step in &rewriter.steps[span(rewritten.steps)] {
                if let Step::Spill(vreg, _) = step {
                    self.stores[vreg.index()].lazy_cost += flow.frequency(block) + costs::SIZE;
                }
            }
        }
        self.spilled.clear();
        for root in (0..body.vregs.len() as u32).map(VReg).filter(|root| rewriter.needs_slot[root.index()]) {
            let is_resident = liveness.lives[root.index()].resident;
            let (mut apart, mut together) = (0.0, 0.0);
            for vreg in bundles.members(root) {
                let (def, stores) = (liveness.definition(vreg), &mut self.stores[vreg.index()]);
                let block = flow.block_of[def as usize] as usize;
                let (head, end) = body.blocks[block].insts;
                let in_place =
                    matches!(rewriter.locations[liveness.lives[vreg.index()].first as usize], Location::Slot(_));
                let eager_cost = match () {
                    () if def == head => stores.edge_cost,
                    () if in_place => 0.0,
                    // Nothing can follow a terminator, and a store would need the frame.
                    () if def + 1 == end || flow.blocks[block].frameless && !is_resident => f32::INFINITY,
                    () => flow.frequency(block as u32) + costs::SIZE,
                };
                stores.is_eager = def != head && (eager_cost <= stores.lazy_cost || is_resident && def + 1 != end);
                apart += if stores.is_eager { eager_cost } else { stores.lazy_cost };
                together += eager_cost;
            }
            if together < apart {
                bundles.members(root).for_each(|vreg| self.stores[vreg.index()].is_eager = true);
            }
            self.spilled.push(match bundles.ranges(liveness, root) {
                [] => (0, NONE, root),
                // A fixed operand is copied a position outside the range.
                ranges => (ranges[0].start.saturating_sub(1), ranges[ranges.len() - 1].end + 1, root),
            });
        }
    }

    /// The size of the largest slot.
    pub fn alignment(&self) -> u32 {
        self.area.alignment
    }

    fn share_slots(&mut self, body: &Body, analyses: &Analyses, rewriter: &Rewriter) {
        refill(&mut self.area.offsets, body.vregs.len() + Temporary::ALL.len(), NONE);
        (self.area.size, self.area.alignment, self.area.widest) = (0, 0, body.widest_vector);
        self.active.clear();
        self.free.iter_mut().for_each(Vec::clear);
        self.spilled.sort_unstable();
        for &(start, end, root) in &self.spilled {
            while let Some(&Reverse((ended, offset, size_class))) = self.active.peek()
                && ended <= start
            {
                self.active.pop();
                self.free[size_class].push(offset);
            }
            let kind = analyses.bundles.members(root).map(|vreg| body.kind(vreg)).fold(Kind::Int32, Kind::widened_to);
            let size_class = kind.size_class();
            let offset = self.free[size_class].pop().unwrap_or_else(|| self.area.grow(kind));
            self.area.offsets[root.index()] = offset;
            self.active.push(Reverse((end, offset, size_class)));
        }
        for which in Temporary::ALL.into_iter().filter(|&which| rewriter.needs_slot[body.vregs.len() + which as usize])
        {
            self.area.temporary(which);
        }
    }

    fn finish_block(&self, body: &Body, analyses: &Analyses, rewriter: &mut Rewriter, block: usize, ops: &mut Vec<Op>) {
        let store = |vreg: VReg, from: Location| {
            Op::Copy(body.kind(vreg), Location::Slot(self.area.offsets[analyses.bundles.root(vreg).index()]), from)
        };
        for &step in &rewriter.steps[span(rewriter.blocks[block].steps)] {
            match step {
                Step::Spill(vreg, _) if self.stores[vreg.index()].is_eager => {}
                Step::Spill(vreg, from) => ops.push(store(vreg, Location::Reg(from))),
                Step::Op(Op::Copy(kind, to, from)) => {
                    ops.push(Op::Copy(kind, self.area.resolve(to), self.area.resolve(from)))
                }
                Step::Op(op @ Op::Inst(inst)) if self.area.size != 0 => {
                    ops.push(op);
                    let operands = span(body.insts[inst as usize].operands);
                    for (def, location) in body.operands[operands.clone()].iter().zip(&mut rewriter.locations[operands])
                    {
                        if let Location::Slot(_) = location {
                            *location = self.area.resolve(*location);
                        } else if def.operand.is_def() && !def.dies && self.stores[def.operand.vreg.index()].is_eager {
                            ops.push(store(def.operand.vreg, *location));
                        }
                    }
                }
                Step::Op(op) => ops.push(op),
            }
        }
    }
}

struct EdgeOutput<'a> {
    ops: &'a mut Vec<Op>,
    area: &'a mut Area,
    widest_vector: Kind,
}

impl MoveOutput for EdgeOutput<'_> {
    fn copy(&mut self, kind: Kind, to: Location, from: Location) {
        self.ops.push(Op::Copy(kind, to, from));
    }

    fn constant(&mut self, constant: VReg, to: PReg) {
        self.ops.push(Op::Constant(constant, to));
    }

    fn store_constant(&mut self, constant: VReg, kind: Kind, slot: u32, via: PReg) {
        self.ops.push(Op::StoreConstant { constant, kind, slot, via });
    }

    fn temporary_slot(&mut self, which: Temporary) -> Location {
        Location::Slot(self.area.temporary(which))
    }

    fn widest(&self, class: Class) -> Kind {
        widest(class, self.widest_vector)
    }
}
