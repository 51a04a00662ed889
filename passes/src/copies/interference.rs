//! Finds the candidates whose guest and home cannot share memory.
//!
//! Bit `i` of each set stands for candidate `i`, and each fact has one set for the guests and one for the homes. A home
//! is only the range that its guest would take.

use super::Candidate;
use super::accesses::{Access, Accesses, Base, Kind};
use luffer_ir::{Block, Cfg, Function, HandleMap};

/// How often a data-flow problem is swept before the function's loops count as too deep.
const MOST_ROUNDS: usize = 12;

const GUEST: usize = 0;
const HOME: usize = 1;
type Sides = [u64; 2];

/// What may be so at some point, on some way there.
#[derive(Clone, Copy, Default, PartialEq)]
struct Past {
    /// It has been accessed in this life, so its bytes must stay as they are if they are read later.
    touched: Sides,
    escaped: Sides,
    escaped_for_good: Sides,
    alive: Sides,
    dead: Sides,
}

/// The candidates that an access concerns.
#[derive(Clone, Copy, Default)]
struct Concern {
    overlaps: Sides,
    covers: Sides,
    /// It is half of a copy between this candidate's two sides.
    is_own_copy: u64,
    live_after: Sides,
    /// For a lifetime mark: the other side is dead there, so the mark holds for both.
    keeps_mark: u64,
}

/// Scratch memory, and the verdict on lifetime marks.
#[derive(Default)]
pub(super) struct Interference {
    concerns: Vec<Concern>,
    pasts: HandleMap<Block, Past>,
    live_in: HandleMap<Block, Sides>,
    /// The candidates whose homes may only be read.
    borrowed: u64,
    /// Those for which no set of marks is right.
    unmarked: u64,
}

fn set_of(candidates: &[Candidate], holds: impl Fn(&Candidate) -> bool) -> u64 {
    candidates.iter().enumerate().map(|(index, candidate)| u64::from(holds(candidate)) << index).sum()
}

fn union(first: Sides, second: Sides) -> Sides {
    [first[GUEST] | second[GUEST], first[HOME] | second[HOME]]
}

impl Interference {
    /// The candidates that have a conflict, unless the function is too hard.
    pub fn find(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        accesses: &Accesses,
        candidates: &[Candidate],
    ) -> Option<u64> {
        self.borrowed = set_of(candidates, |it| !accesses.is_owned(it.home));
        self.find_concerns(function, accesses, candidates);
        self.live_in.reset(function.block_count(), [0; 2]);
        (0..MOST_ROUNDS).find(|_| self.sweep_liveness(function, cfg, accesses))?;

        self.pasts.reset(function.block_count(), Past::default());
        let dead = [
            set_of(candidates, |it| accesses.has_lifetime(Base::Slot(it.guest))),
            set_of(candidates, |it| accesses.has_lifetime(it.home)),
        ];
        let touched = [0, set_of(candidates, |it| accesses.starts_filled(it.home))];
        self.pasts[Block::ENTRY] = Past { touched, dead, alive: dead.map(|set| !set), ..Past::default() };
        // A borrowed home may not exist where the guest is read without having been written.
        let mut conflicts = self.borrowed & self.live_in[Block::ENTRY][GUEST];
        self.unmarked = 0;
        (0..MOST_ROUNDS).find(|_| self.sweep_forward(function, cfg, accesses, &mut conflicts))?;
        Some(conflicts)
    }

    /// Whether the lifetime mark at this position stays, as a mark of the candidate's home.
    pub fn keeps_mark(&self, position: usize, candidate: u8) -> bool {
        (self.concerns[position].keeps_mark & !self.unmarked) >> candidate & 1 != 0
    }

    fn find_concerns(&mut self, function: &Function, accesses: &Accesses, candidates: &[Candidate]) {
        let mut is_concerned = HandleMap::filled(function.slots.len(), false);
        for candidate in candidates {
            is_concerned[candidate.guest] = true;
            if let Base::Slot(home) = candidate.home {
                is_concerned[home] = true;
            }
        }
        self.concerns.clear();
        self.concerns.resize(accesses.all.len(), Concern::default());
        for (position, (access, concern)) in accesses.all.iter().zip(&mut self.concerns).enumerate() {
            if matches!(access.base, Base::Slot(slot) if !is_concerned[slot]) {
                continue;
            }
            for (index, &candidate) in candidates.iter().enumerate() {
                let (side, start) = match access.base {
                    base if base == Base::Slot(candidate.guest) => (GUEST, 0),
                    base if base == candidate.home => (HOME, candidate.offset),
                    _ => continue,
                };
                let end = start + function.slots[candidate.guest].size as i64;
                concern.overlaps[side] |=
                    u64::from(side == GUEST || (access.start < end && start < access.end)) << index;
                concern.covers[side] |= u64::from(access.start <= start && end <= access.end) << index;
                concern.is_own_copy |= u64::from(accesses.is_own_copy(position, candidate)) << index;
            }
        }
    }

    /// True if nothing changed.
    fn sweep_liveness(&mut self, function: &Function, cfg: &Cfg, accesses: &Accesses) -> bool {
        let mut is_settled = true;
        for &block in cfg.order().iter().rev() {
            let mut live =
                function.edges(block).iter().fold([0; 2], |live, edge| union(live, self.live_in[edge.target]));
            for position in accesses.of_block[block].clone().rev() {
                let concern = &mut self.concerns[position];
                concern.live_after = live;
                live = match accesses.all[position].kind {
                    Kind::Write | Kind::Start | Kind::End => {
                        [GUEST, HOME].map(|side| live[side] & !concern.covers[side])
                    }
                    _ => union(live, concern.overlaps),
                };
            }
            is_settled &= std::mem::replace(&mut self.live_in[block], live) == live;
        }
        is_settled || !cfg.has_cycle()
    }

    /// True if no back edge brought anything new.
    fn sweep_forward(&mut self, function: &Function, cfg: &Cfg, accesses: &Accesses, conflicts: &mut u64) -> bool {
        let mut is_settled = true;
        for &block in cfg.order() {
            let (mut past, mut together) = (self.pasts[block], [0; 2]);
            for position in accesses.of_block[block].clone() {
                let (access, concern) = (&accesses.all[position], self.concerns[position]);
                // One instruction that is given both sides may rely on their being apart.
                let is_same_inst = position > 0 && accesses.all[position - 1].inst == access.inst;
                together = union(if is_same_inst { together } else { [0; 2] }, concern.overlaps);
                *conflicts |= together[GUEST] & together[HOME] & !concern.is_own_copy;
                for side in [GUEST, HOME].into_iter().filter(|&side| concern.overlaps[side] != 0) {
                    *conflicts |= self.step(&mut past, (position, access), side);
                }
            }
            for edge in function.edges(block) {
                let old = self.pasts[edge.target];
                self.pasts[edge.target] = old.join(past);
                is_settled &= self.pasts[edge.target] == old || cfg.position(edge.target) > cfg.position(block);
            }
        }
        is_settled
    }

    /// Takes in an access of one side, and gives the conflicts that it shows.
    fn step(&mut self, past: &mut Past, (position, access): (usize, &Access), side: usize) -> u64 {
        let (concern, other) = (&mut self.concerns[position], 1 - side);
        let (concerned, borrowed) = (concern.overlaps[side], if side == GUEST { self.borrowed } else { 0 });
        if matches!(access.kind, Kind::Start | Kind::End) {
            concern.keeps_mark = concern.keeps_mark & !concerned | concerned & !past.alive[other];
            past.touched[side] &= !concerned;
            past.escaped[side] &= !concerned;
            let is_start = access.kind == Kind::Start;
            let (gains, loses) =
                if is_start { (&mut past.alive, &mut past.dead) } else { (&mut past.dead, &mut past.alive) };
            (gains[side], loses[side]) = (gains[side] | concerned, loses[side] & !concerned);
            self.unmarked |= if is_start { concerned & past.alive[other] & past.dead[other] } else { 0 };
            return concerned & borrowed & concern.live_after[GUEST];
        }
        let mut conflicts = past.escaped[other] | past.escaped_for_good[other];
        if access.kind != Kind::Read {
            conflicts |= (concern.live_after[other] & past.touched[other] | borrowed) & !concern.is_own_copy;
        }
        past.touched[side] |= concerned;
        past.escaped[side] |= if access.kind == Kind::Escape { concerned } else { 0 };
        past.escaped_for_good[side] |= if access.kind == Kind::LastingEscape { concerned } else { 0 };
        conflicts & concerned
    }
}

impl Past {
    fn join(self, other: Self) -> Self {
        Self {
            touched: union(self.touched, other.touched),
            escaped: union(self.escaped, other.escaped),
            escaped_for_good: union(self.escaped_for_good, other.escaped_for_good),
            alive: union(self.alive, other.alive),
            dead: union(self.dead, other.dead),
        }
    }
}
