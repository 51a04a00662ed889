//! `copies`: removes a copy to or from a whole slot, by letting that slot live where the other side is.
//!
//! This is register coalescing, for memory. The slot's new *home* is part of another slot, of the function's result or
//! of a by-value parameter, so a result is built where it is wanted. If only the copy writes the slot, its home may also
//! be a constant or what a no-alias parameter points to, which is then read in place of its copy.
//!
//! ```text
//! call @make($temporary)                         call @make($pair + 8)
//! copy $pair + 8, $temporary, i64 24     ->
//! ```
//!
//! **Needs** `slots` and `simplify`. **Guarantees** that neither side is written while the other holds something that
//! is needed, or touched once the other's address has escaped. **Costs** nothing without such a copy; otherwise a few
//! sweeps, each a walk and a bounded data-flow problem for up to 64 copies at once.

mod accesses;
mod interference;

use crate::Cursor;
use crate::{Context, FunctionPass, Preserved};
use accesses::{Accesses, Base, Kind};
use interference::Interference;
use luffer_ir::{Attributes, Block, Cfg, Definition, Flags, Function, HandleMap, Inst, InstData, Opcode, Slot, Value};

const MOST_SWEEPS: usize = 8;

/// A slot, and the place where a copy suggests that it could live.
#[derive(Clone, Copy, PartialEq)]
struct Candidate {
    guest: Slot,
    home: Base,
    offset: i64,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Copies {
    accesses: Accesses,
    interference: Interference,
    candidates: Vec<Candidate>,
    refused: hashbrown::HashSet<(Slot, Base, i64)>,
    /// The index of the chosen candidate that each slot is part of.
    chosen: HandleMap<Slot, Option<u8>>,
}

impl FunctionPass for Copies {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let is_whole_slot = |copy: &InstData, side: usize| {
            matches!(function.definition(copy.operand(side)), Definition::Slot(slot, 0)
                if function.unsigned_constant(copy.operand(2)) == Some(function.slots[slot].size))
        };
        let is_promising = |inst: Inst| {
            let data = function.data(inst);
            data.opcode == Opcode::Copy
                && function.is_placed(inst)
                && (is_whole_slot(data, 0) || is_whole_slot(data, 1))
        };
        if function.slots.is_empty() || !(0..function.inst_count() as u32).map(Inst).any(is_promising) {
            return Preserved::Everything;
        }
        let (cfg, mut changed) = (context.analysis::<Cfg>(function), false);
        self.refused.clear();
        for _ in 0..MOST_SWEEPS {
            if !self.accesses.scan(function, context, &cfg) || !self.find_candidates(function, context) {
                break;
            }
            let Some(conflicts) = self.interference.find(function, &cfg, &self.accesses, &self.candidates) else {
                break;
            };
            if self.choose(function, conflicts) {
                self.move_guests(function);
                changed = true;
            }
        }
        if changed {
            function.homes.clear();
            context.set_attributes(Attributes { merged_objects: true, ..context.attributes(function.symbol) });
        }
        Preserved::Graph.when(changed)
    }
}

impl Copies {
    fn find_candidates(&mut self, function: &Function, context: &Context<'_>) -> bool {
        self.candidates.clear();
        for &[to, from] in &self.accesses.copies {
            let [to, from] = [to, from].map(|index| self.accesses.all[index]);
            let candidate = [(from, to), (to, from)].into_iter().find_map(|(guest, home)| {
                let Base::Slot(slot) = guest.base else { return None };
                let is_whole = (guest.start, guest.end as u64) == (0, function.slots[slot].size);
                // Memory that is not the function's own can only be read in place.
                let is_allowed =
                    home.base != guest.base && (home.kind == Kind::Read || self.accesses.is_owned(home.base));
                let candidate = Candidate { guest: slot, home: home.base, offset: home.start };
                (is_whole && is_allowed && self.fits(function, context, candidate)).then_some(candidate)
            });
            self.candidates.extend(candidate.filter(|candidate| !self.candidates.contains(candidate)));
            if self.candidates.len() == 64 {
                break;
            }
        }
        !self.candidates.is_empty()
    }

    fn fits(&self, function: &Function, context: &Context<'_>, Candidate { guest, home, offset }: Candidate) -> bool {
        let (needed, module) = (function.slots[guest], context.module);
        let (size, alignment) = match home {
            Base::Slot(slot) => (function.slots[slot].size, u32::MAX),
            Base::Parameter(index) => self.accesses.extent_of_parameter(function, module, index),
            Base::Constant(symbol) => {
                (module.symbol(symbol).global().map_or(0, |it| module.types.size(it.ty)), module.alignment(symbol))
            }
        };
        // Loads and stores work at any alignment, but a callee may rely on it.
        let is_aligned = alignment >= needed.alignment && offset % i64::from(needed.alignment) == 0;
        (is_aligned || !self.accesses.is_handed_out(guest))
            // Other code knows the address of a borrowed home, and could find it equal to the guest's.
            && (self.accesses.is_owned(home) || !self.accesses.is_compared(guest))
            && (offset as u64).saturating_add(needed.size) <= size
            && !self.accesses.is_lost(Base::Slot(guest))
            && !self.accesses.is_lost(home)
            && !self.refused.contains(&(guest, home, offset))
    }

    /// Takes the candidates that have no conflict, and that owe nothing to each other. The rest wait for a later sweep.
    fn choose(&mut self, function: &Function, conflicts: u64) -> bool {
        self.chosen.reset(function.slots.len(), None);
        let mut taken = 0u64;
        for (index, &candidate) in self.candidates.iter().enumerate() {
            let Candidate { guest, home, offset } = candidate;
            let end = |it: Candidate| it.offset + function.slots[it.guest].size as i64;
            let overlaps = |(other, &earlier): (usize, &Candidate)| {
                taken >> other & 1 != 0
                    && earlier.home == home
                    && earlier.offset < end(candidate)
                    && offset < end(earlier)
            };
            let is_home_free = match home {
                Base::Slot(slot) => self.chosen[slot].is_none(),
                _ => !self.accesses.is_owned(home) || !self.candidates.iter().enumerate().any(overlaps),
            };
            if conflicts >> index & 1 != 0 {
                self.refused.insert((guest, home, offset));
            } else if is_home_free && self.chosen[guest].is_none() {
                taken |= 1 << index;
                self.chosen[guest] = Some(index as u8);
                if let Base::Slot(slot) = home {
                    self.chosen[slot] = Some(index as u8);
                }
            }
        }
        taken != 0
    }

    fn move_guests(&mut self, function: &mut Function) {
        for (slot, index) in self.chosen.iter().filter_map(|(slot, &index)| Some((slot, index?))) {
            if let Candidate { guest, home: Base::Slot(home), .. } = self.candidates[usize::from(index)]
                && guest == slot
            {
                function.slots[home].alignment = function.slots[home].alignment.max(function.slots[guest].alignment);
            }
        }
        for (position, access) in self.accesses.all.iter().enumerate() {
            let index = if let Base::Slot(slot) = access.base { self.chosen[slot] } else { None };
            if !function.is_placed(access.inst) {
                continue;
            }
            // The copy let its two sides be read as different types.
            if (index.is_some() || matches!(access.base, Base::Parameter(_)))
                && matches!(function.opcode(access.inst), Opcode::Load | Opcode::Store)
            {
                function.data_mut(access.inst).detail = 0;
            }
            let Some(index) = index else { continue };
            let candidate = self.candidates[usize::from(index)];
            match (access.kind, candidate.home) {
                (Kind::Start | Kind::End, Base::Slot(home)) if self.interference.keeps_mark(position, index) => {
                    function.operands_mut(access.inst)[0] = function.slot_address(home, 0);
                }
                (Kind::Start | Kind::End, _) => function.remove(access.inst),
                _ if self.accesses.is_own_copy(position, candidate) => function.remove(access.inst),
                _ => redirect(function, access.inst, candidate),
            }
        }
    }
}

/// Makes an instruction's mentions of a slot mean its home.
fn redirect(function: &mut Function, inst: Inst, Candidate { guest, home, offset }: Candidate) {
    let moved = |function: &mut Function, value: Value| match (function.definition(value), home) {
        (Definition::Slot(slot, start), _) if slot == guest => {
            let offset = offset.wrapping_add(start);
            match home {
                Base::Slot(slot) => function.slot_address(slot, offset),
                Base::Constant(symbol) => function.symbol_address(symbol, offset),
                Base::Parameter(index) => {
                    let parameter = function.parameters(Block::ENTRY)[usize::from(index)];
                    Cursor::before(function, inst).binary_with(Opcode::PtrAdd, parameter, offset)
                }
            }
        }
        _ => value,
    };
    function.map_uses(inst, moved);
    debug_assert!(!function.data(inst).flags().has(Flags::VOLATILE));
}
