//! Walks the function once, following the plan, and gives every operand its place.
//!
//! A block starts with the values that the plan expects in registers, and with any others that all its predecessors
//! happen to leave in the same one. Stores are made as late as possible, and only noted: [`spills`](super::spills)
//! decides afterwards whether storing at the definition is cheaper. Until then a slot is named by its bundle.

use super::analyses::Analyses;
use super::plan::{Boundary, ENTRY, EXIT, Plan};
use crate::layout::Op;
use crate::local::{Occurrence, Policy, RegisterFile, widest};
use crate::machine::Body;
use crate::moves::{MoveOutput, Temporary};
use crate::table::{NONE, refill, span};
use crate::{Class, Constraint, Kind, Location, PReg, RegSet, VReg};

/// A value in a register at one end of a block.
#[derive(Clone, Copy)]
pub(crate) struct Held {
    pub vreg: VReg,
    pub register: PReg,
    pub dirty: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Rewritten {
    pub steps: (u32, u32),
    entry: RegSet,
    /// Its part of [`Rewriter::held`] at its entry and at its exit.
    pub held: [(u32, u32); 2],
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Op(Op),
    /// A store that is needed unless the value is stored where it is defined.
    Spill(VReg, PReg),
}

#[derive(Default)]
pub(crate) struct Rewriter {
    pub blocks: Vec<Rewritten>,
    pub steps: Vec<Step>,
    pub held: Vec<Held>,
    /// For each operand.
    pub locations: Vec<Location>,
    /// For each bundle and then each temporary slot, whether it is read or written.
    pub needs_slot: Vec<bool>,
    pub file: RegisterFile,
    operands: Vec<Occurrence>,
    /// For each value, an occurrence no later than its next.
    cursors: Vec<u32>,
}

impl Rewriter {
    pub fn run(&mut self, body: &Body, analyses: &Analyses, plan: &Plan) {
        self.blocks.clear();
        self.steps.clear();
        self.held.clear();
        refill(&mut self.locations, body.operands.len(), Location::Reg(PReg::new(0)));
        refill(&mut self.needs_slot, body.vregs.len() + Temporary::ALL.len(), false);
        self.cursors.clear();
        self.cursors.extend(analyses.liveness.lives.iter().map(|life| life.first));
        self.file.reset(&plan.registers, plan.registers.allocatable, RegSet::EMPTY, body.vregs.len());
        for block in 0..body.blocks.len() {
            let unavailable =
                if analyses.flow.blocks[block].frameless { plan.registers.callee_saved } else { RegSet::EMPTY };
            self.enter(body, analyses, plan, block as u32, unavailable);
            let (entry, held, first_step) = (self.file.occupied, self.snapshot(), self.steps.len() as u32);
            self.rewrite_block(body, analyses, plan, block, unavailable);
            let held = [held, self.snapshot()];
            self.blocks.push(Rewritten { steps: (first_step, self.steps.len() as u32), entry, held });
        }
    }

    pub fn registers_at_entry(&self, block: u32) -> RegSet {
        self.blocks[block as usize].entry
    }

    fn snapshot(&mut self) -> (u32, u32) {
        let (start, file) = (self.held.len() as u32, &self.file);
        let held = |register: PReg| Held {
            vreg: file.holders[register.index()],
            register,
            dirty: file.dirty.contains(register),
        };
        self.held.extend(file.occupied.iter().map(held));
        (start, self.held.len() as u32)
    }

    /// Sets the register file to what `block` starts with.
    fn enter(&mut self, body: &Body, analyses: &Analyses, plan: &Plan, block: u32, unavailable: RegSet) {
        let (file, liveness) = (&mut self.file, &analyses.liveness);
        file.release(file.occupied);
        let head = body.blocks[block as usize].insts.0;
        // Without a frame, values stay wherever they are.
        for boundary in plan.boundaries(block as usize, ENTRY) {
            let first = liveness.lives[boundary.vreg.index()].first;
            let is_parameter = liveness.definition(boundary.vreg) == head;
            let is_dead = is_parameter && body.operands[first as usize].dies;
            if !is_dead && !unavailable.contains(boundary.register) {
                debug_assert!(!file.occupied.contains(boundary.register), "two values are planned for one register");
                file.hold(boundary.register, boundary.vreg, is_parameter);
            }
        }
        let planned = file.occupied;
        let sources = analyses.flow.edges_into(body, block).map(|edge| body.edges[edge].from);
        // Only the first predecessor offers values, and the others narrow them down. A loop's top inherits none, since
        // its backward edge would have to reload them each time round.
        let mut may_inherit = sources.clone().all(|from| from < block);
        for from in sources.filter(|&from| from < block) {
            let mut agreed = planned;
            for &Held { vreg, register, dirty } in &self.held[span(self.blocks[from as usize].held[EXIT])] {
                if let Some(own) = file.register_of(vreg) {
                    agreed = if own == register { agreed.with(own) } else { agreed };
                    file.dirty = if dirty { file.dirty.with(own) } else { file.dirty };
                } else if may_inherit && liveness.is_live_into(body, vreg, block) {
                    let spare = (plan.paid() - unavailable - file.occupied) & file.classes[body.kind(vreg).class()];
                    let moved = spare.first().filter(|_| dirty && !unavailable.is_empty());
                    if let Some(register) = if file.occupied.contains(register) { moved } else { Some(register) } {
                        file.hold(register, vreg, dirty);
                        agreed = agreed.with(register);
                    }
                }
            }
            file.release(file.occupied - agreed);
            may_inherit = false;
        }
        if unavailable.is_empty() {
            return;
        }
        // Values that were planned for unavailable registers, and could not stay where they were.
        for &Boundary { vreg, register, .. } in plan.boundaries(block as usize, ENTRY) {
            let spare = (plan.paid() - unavailable - file.occupied) & file.classes[body.kind(vreg).class()];
            let is_dead =
                || liveness.definition(vreg) == head && body.operands[liveness.lives[vreg.index()].first as usize].dies;
            if let Some(spare) = spare.first()
                && unavailable.contains(register)
                && file.register_of(vreg).is_none()
                && !body.is_constant(vreg)
                && !is_dead()
            {
                file.hold(spare, vreg, true);
            }
        }
    }

    fn rewrite_block(&mut self, body: &Body, analyses: &Analyses, plan: &Plan, block: usize, unavailable: RegSet) {
        let Rewriter { steps, needs_slot, cursors, file, operands, locations, .. } = self;
        let (head, end) = body.blocks[block].insts;
        let policy =
            &mut GlobalPolicy { body, analyses, plan, steps, needs_slot, cursors, inst: head, end, unavailable };
        for inst in head + 1..end {
            policy.inst = inst;
            let data = &body.insts[inst as usize];
            if inst + 1 == end && body.edges_of(block).len() > 1 {
                prepare_exit(file, block, policy);
            }
            if data.payload == NONE {
                continue;
            }
            operands.clear();
            operands.extend_from_slice(&body.operands[span(data.operands)]);
            if !unavailable.is_empty() {
                for occurrence in operands.iter_mut() {
                    occurrence.wish = occurrence.wish.filter(|&wish| !unavailable.contains(wish));
                }
            }
            file.assign(operands, data.effects, &mut locations[span(data.operands)], policy);
            policy.steps.push(Step::Op(Op::Inst(inst)));
            let is_fixed =
                |def: &Occurrence| def.operand.is_def() && matches!(def.operand.constraint, Constraint::Fixed(_));
            if inst + 1 != end && operands.iter().any(is_fixed) {
                policy.inst = inst + 1;
                file.settle(operands, policy);
            }
        }
    }
}

/// Loads what the plan wants in registers on all of a block's edges, so that none of them needs code for it.
fn prepare_exit(file: &mut RegisterFile, block: usize, policy: &mut GlobalPolicy<'_>) {
    for boundary in policy.plan.boundaries(block, EXIT) {
        let (vreg, register) = (boundary.vreg, boundary.register);
        let exists = policy.is_constant(vreg) || policy.analyses.liveness.definition(vreg) != policy.inst;
        if exists && !policy.unavailable.contains(register) {
            file.relocate(vreg, register, policy);
        }
    }
}

struct GlobalPolicy<'a> {
    body: &'a Body,
    analyses: &'a Analyses,
    plan: &'a Plan,
    steps: &'a mut Vec<Step>,
    needs_slot: &'a mut [bool],
    cursors: &'a mut [u32],
    inst: u32,
    /// One past the block's last instruction.
    end: u32,
    /// Registers that would need the frame, in a block that should do without.
    unavailable: RegSet,
}

impl GlobalPolicy<'_> {
    /// The instruction and the wish of the value's next occurrence in this block, at or after instruction `from`.
    fn next_use(&mut self, vreg: VReg, from: u32) -> Option<(u32, Option<PReg>)> {
        let (links, cursor) = (&self.analyses.liveness.links, &mut self.cursors[vreg.index()]);
        while links.get(*cursor as usize)?.inst < from {
            *cursor = links[*cursor as usize].next;
        }
        let inst = links[*cursor as usize].inst;
        (inst < self.end)
            .then(|| (inst, self.body.operands.get(*cursor as usize).and_then(|occurrence| occurrence.wish)))
    }

    /// Those of `free` that cost nothing, and that the plan leaves alone from here to instruction `until`.
    fn unplanned(&self, free: RegSet, until: u32) -> RegSet {
        (free & self.plan.paid()) - self.unavailable - self.plan.occupancy.taken(2 * self.inst, 2 * until + 1)
    }
}

impl MoveOutput for GlobalPolicy<'_> {
    #[inline]
    fn copy(&mut self, kind: Kind, to: Location, from: Location) {
        self.steps.push(Step::Op(Op::Copy(kind, to, from)));
    }

    #[inline]
    fn constant(&mut self, constant: VReg, to: PReg) {
        self.steps.push(Step::Op(Op::Constant(constant, to)));
    }

    fn temporary_slot(&mut self, which: Temporary) -> Location {
        let number = self.body.vregs.len() + which as usize;
        self.needs_slot[number] = true;
        Location::Slot(number as u32)
    }

    fn widest(&self, class: Class) -> Kind {
        widest(class, self.body.widest_vector)
    }
}

impl Policy for GlobalPolicy<'_> {
    #[inline]
    fn kind(&self, vreg: VReg) -> Kind {
        self.body.kind(vreg)
    }

    #[inline]
    fn is_constant(&self, vreg: VReg) -> bool {
        self.body.is_constant(vreg)
    }

    #[inline]
    fn slot(&mut self, vreg: VReg) -> Location {
        let root = self.analyses.bundles.root(vreg);
        self.needs_slot[root.index()] = true;
        Location::Slot(root.0)
    }

    fn spill(&mut self, vreg: VReg, from: PReg) {
        self.slot(vreg);
        self.steps.push(Step::Spill(vreg, from));
    }

    fn pick(&mut self, _: VReg, free: RegSet) -> PReg {
        let choices = [self.unplanned(free, self.inst), (free & self.plan.paid()) - self.unavailable, free];
        choices.into_iter().find_map(RegSet::first).expect("there is a free register")
    }

    fn victim(&mut self, candidates: RegSet, holders: &[VReg; PReg::COUNT]) -> PReg {
        let distance = |register: &PReg| {
            let vreg = holders[register.index()];
            // A value that the plan does not have here goes first, and then the one that is needed last.
            let is_stray = !self.plan.occupancy.taken(2 * self.inst, 2 * self.inst + 2).contains(*register);
            (is_stray, self.next_use(vreg, self.inst).map_or(NONE, |next| next.0), self.is_constant(vreg))
        };
        candidates.iter().max_by_key(distance).expect("there is a candidate")
    }

    fn refuge(&mut self, vreg: VReg, is_clean: bool, free: RegSet) -> Option<PReg> {
        if self.is_constant(vreg) {
            return None;
        }
        // A use in this very instruction has been served, or is cheap to serve from memory.
        let next = self.next_use(vreg, self.inst + u32::from(is_clean));
        let until = next.map_or(self.end - 1, |next| next.0);
        if !self.unavailable.is_empty() {
            return self.unplanned(free, until).first().or((free - self.unavailable).first());
        }
        // The plan has the value itself in its next register, so only the way there can be checked.
        let wanted = next.and_then(|next| next.1).or(self.plan.homes[self.analyses.bundles.root(vreg).index()]);
        let is_safe = |register: &PReg| {
            free.contains(*register)
                && (self.plan.whole[self.analyses.bundles.root(vreg).index()]
                    || next.is_some() && !self.plan.occupancy.taken(2 * self.inst, 2 * until).contains(*register))
        };
        wanted.filter(is_safe).or_else(|| next.and(self.unplanned(free, until).first()))
    }

    #[inline]
    fn prefers_memory(&self, occurrence: &Occurrence) -> bool {
        occurrence.wish.is_none()
    }

    #[inline]
    fn updates_in_place(&self, def: &Occurrence, input: &Occurrence) -> bool {
        let (to, from, bundles) = (def.operand.vreg, input.operand.vreg, &self.analyses.bundles);
        def.wish.is_none() && bundles.root(to) == bundles.root(from) && self.kind(to) == self.kind(from)
    }
}
