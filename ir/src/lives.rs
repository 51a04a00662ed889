//! Finds where a slot's address is used outside the slot's life.

use crate::{Block, Cfg, Definition, Function, HandleMap, Inst, Opcode, Slot};

/// How many slots are followed at once, each by one bit.
const GROUP: usize = u64::BITS as usize;

impl Function {
    /// The slot whose life an instruction starts or ends.
    pub fn marked_slot(&self, inst: Inst) -> Option<Slot> {
        let is_marker = matches!(self.opcode(inst), Opcode::LifetimeStart | Opcode::LifetimeEnd);
        match is_marker.then(|| self.definition(self.operands(inst)[0]))? {
            Definition::Slot(slot, _) => Some(slot),
            _ => None,
        }
    }

    /// For each slot, whether some path reaches a mention of its address, other than a marker, while it is not alive.
    pub fn slots_used_when_dead(&self, cfg: &Cfg) -> HandleMap<Slot, bool> {
        let mut is_scoped = HandleMap::filled(self.slots.len(), false);
        let mut mentions = vec![Vec::new(); self.slots.len().div_ceil(GROUP)];
        for inst in cfg.order().iter().flat_map(|&block| self.insts(block)) {
            self.for_each_use(inst, |value| {
                if let Definition::Slot(slot, _) = self.definition(value) {
                    is_scoped[slot] |= self.opcode(inst) == Opcode::LifetimeStart;
                    mentions[slot.index() / GROUP].push((inst, slot));
                }
            });
        }
        let mut is_stray = HandleMap::filled(self.slots.len(), false);
        for mut group in mentions {
            group.retain(|&(_, slot)| is_scoped[slot]);
            if !group.is_empty() {
                self.find_strays(cfg, &group, &mut is_stray);
            }
        }
        is_stray
    }

    /// `mentions` are in the order of the blocks and their instructions.
    fn find_strays(&self, cfg: &Cfg, mentions: &[(Inst, Slot)], is_stray: &mut HandleMap<Slot, bool>) {
        let bit = |slot: Slot| 1u64 << (slot.index() % GROUP);
        let step = |dead: u64, &(inst, slot): &(Inst, Slot)| match self.opcode(inst) {
            Opcode::LifetimeStart => dead & !bit(slot),
            Opcode::LifetimeEnd => dead | bit(slot),
            _ => dead,
        };
        let mut in_block: HandleMap<Block, &[(Inst, Slot)]> = HandleMap::filled(self.block_count(), &[]);
        for run in mentions.chunk_by(|first, second| self.block_of(first.0) == self.block_of(second.0)) {
            in_block[self.block_of(run[0].0)] = run;
        }
        // The slots that may be dead at each block's start. The sets only grow, so a block waits at most 64 times.
        let mut may_be_dead = HandleMap::filled(self.block_count(), 0u64);
        may_be_dead[Block::ENTRY] = u64::MAX;
        let mut waiting: Vec<Block> = cfg.order().iter().rev().copied().collect();
        while let Some(block) = waiting.pop() {
            let at_end = in_block[block].iter().fold(may_be_dead[block], step);
            for edge in self.edges(block) {
                if at_end & !may_be_dead[edge.target] != 0 {
                    may_be_dead[edge.target] |= at_end;
                    waiting.push(edge.target);
                }
            }
        }
        for &block in cfg.order() {
            in_block[block].iter().fold(may_be_dead[block], |dead, mention @ &(inst, slot)| {
                is_stray[slot] |= dead & bit(slot) != 0 && self.marked_slot(inst).is_none();
                step(dead, mention)
            });
        }
    }
}
