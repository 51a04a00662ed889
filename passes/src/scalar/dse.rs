//! `dse`: removes stores that nothing can read before they are overwritten or their slot dies.
//!
//! **Needs** `simplify`, so that equal addresses are equal values. **Guarantees** that a trap still sees every store
//! before it. **Costs** one backward walk that carries a bounded set of dead places; nothing is dead along a back edge.

use crate::analysis::{Aliases, Object, Place};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Cfg, Effect, Flags, Function, HandleMap, Inst, Opcode, PTR, Value};

/// How many dead places are remembered, besides whole slots.
const MOST_PLACES: usize = 16;

/// What is dead at the start of a block: a set of slots, and a range of `DeadStores::saved`.
#[derive(Clone, Copy, Default)]
struct Entrance {
    slots: u128,
    start: u32,
    end: u32,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct DeadStores {
    entrances: HandleMap<Block, Entrance>,
    saved: Vec<Place>,
    /// What is dead at the place of the walk. Only the first slots have a bit.
    places: Vec<Place>,
    slots: u128,
    private_slots: u128,
}

fn slot_bit(object: Object) -> u128 {
    if let Object::Slot(slot) = object { 1u128.checked_shl(slot.0).unwrap_or(0) } else { 0 }
}

impl FunctionPass for DeadStores {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let (cfg, aliases) = (context.analysis::<Cfg>(function), context.analysis::<Aliases>(function));
        self.entrances.reset(function.block_count(), Entrance::default());
        self.saved.clear();
        let slots = function.slots.keys().take(128).map(Object::Slot);
        self.private_slots = slots.filter(|&slot| aliases.is_private(slot)).map(slot_bit).sum();
        let mut changed = false;
        for &block in cfg.order().iter().rev() {
            self.join_successors(function, block);
            let mut cursor = function.last_inst(block);
            while let Some(inst) = cursor {
                cursor = function.previous(inst);
                if !function.data(inst).is_pure() && self.is_dead(function, context, &aliases, inst) {
                    function.remove(inst);
                    changed = true;
                }
            }
            let start = self.saved.len() as u32;
            self.saved.extend_from_slice(&self.places);
            self.entrances[block] = Entrance { slots: self.slots, start, end: self.saved.len() as u32 };
        }
        Preserved::Graph.when(changed)
    }
}

impl DeadStores {
    fn join_successors(&mut self, function: &Function, block: Block) {
        self.places.clear();
        self.slots = u128::MAX;
        for (index, edge) in function.edges(block).iter().enumerate() {
            let Entrance { slots, start, end } = self.entrances[edge.target];
            let dead = &self.saved[start as usize..end as usize];
            self.slots &= slots;
            if index == 0 {
                self.places.extend_from_slice(dead);
            } else {
                self.places.retain(|place| {
                    slot_bit(place.object) & slots != 0 || dead.iter().any(|other| other.covers(place))
                });
            }
        }
    }

    /// Steps back over an instruction, and says whether it is a write that nothing needs.
    fn is_dead(&mut self, function: &Function, context: &Context<'_>, aliases: &Aliases, inst: Inst) -> bool {
        let data = function.data(inst);
        if data.may_trap() || data.flags().has(Flags::VOLATILE) || data.opcode.effect() == Effect::Barrier {
            let is_harmless = data.opcode == Opcode::Call
                && crate::analysis::call_memory_use(function, context, inst) == luffer_ir::MemoryUse::None;
            if !is_harmless {
                self.places.retain(|place| slot_bit(place.object) & self.private_slots != 0);
                self.slots &= self.private_slots;
                // A call reads the private slots that it is lent.
                let is_lent = |&&operand: &&Value| data.opcode.is_call() && function.type_of(operand) == PTR;
                for &operand in function.operands(inst).iter().filter(is_lent) {
                    self.read(aliases, &aliases.place_at(function, operand, 0, Place::UNKNOWN_SIZE));
                }
            }
        }
        match data.opcode {
            Opcode::Load => self.read(aliases, &aliases.place(function, inst)),
            Opcode::LifetimeEnd => self.slots |= slot_bit(aliases.place(function, inst).object),
            Opcode::Store | Opcode::Copy | Opcode::Fill => {
                let place = aliases.place(function, inst);
                if !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP) {
                    if slot_bit(place.object) & self.slots != 0 || self.places.iter().any(|dead| dead.covers(&place)) {
                        return true;
                    }
                    self.overwrite(place);
                }
                if data.opcode == Opcode::Copy {
                    self.read(aliases, &aliases.source(function, inst));
                }
            }
            _ => {}
        }
        false
    }

    fn overwrite(&mut self, mut place: Place) {
        if place.size == Place::UNKNOWN_SIZE {
            return;
        }
        // A read of another class may be of what an earlier store put there, so classes prove nothing here.
        place.class = 0;
        if self.places.len() == MOST_PLACES {
            self.places.remove(0);
        }
        self.places.push(place);
    }

    fn read(&mut self, aliases: &Aliases, place: &Place) {
        self.places.retain(|dead| !aliases.may_overlap(dead, place));
        self.slots &= match place.object {
            Object::Unknown => self.private_slots,
            Object::Unanalysed => 0,
            object => !slot_bit(object),
        };
    }
}
