//! Gives a slot to each variable that would cost too many block parameters.
//!
//! Accesses have a block but no place in it, and need none: a block loads the variable at its start if it reads what
//! it did not write, and stores the last value that it writes, as soon as that value exists.

use crate::{Block, Function, HandleMap, Inst, InstData, SlotData, Type, Value};

#[derive(Clone, Default)]
pub(super) struct InMemory {
    /// Each variable, with its slot's address.
    cells: Vec<(u32, Value)>,
    /// Each has a slot's address, a block, and a value. Those of one variable and block are neighbours.
    reads: Vec<(Value, Block, Value)>,
    writes: Vec<(Value, Block, Value)>,
}

impl InMemory {
    /// Adds a variable, with the reads that come before any write in their blocks, and each block's last write.
    pub fn add(
        &mut self,
        function: &mut Function,
        (variable, ty): (u32, Type),
        reads: impl Iterator<Item = (Block, Value)>,
        writes: impl Iterator<Item = (Block, Value)>,
    ) {
        let size = ty.bytes().next_power_of_two();
        let slot = function.slots.push(SlotData { size: size.into(), alignment: size });
        let (address, zero) = (function.slot_address(slot, 0), function.constant(ty, 0));
        self.cells.push((variable, address));
        for (block, read) in reads {
            if block == Block::ENTRY { function.replace(read, zero) } else { self.reads.push((address, block, read)) }
        }
        let mut is_set_at_entry = false;
        for (block, value) in writes {
            is_set_at_entry |= block == Block::ENTRY;
            self.writes.push((address, block, value));
        }
        self.writes.extend((!is_set_at_entry).then_some((address, Block::ENTRY, zero)));
    }

    /// Writes the loads and stores, and gives each variable with its address.
    pub fn finish(&mut self, function: &mut Function) -> Vec<(u32, Value)> {
        if self.cells.is_empty() {
            return Vec::new();
        }
        let Self { cells, reads, writes } = std::mem::take(self);
        let starts: HandleMap<Block, Option<Inst>> = function.all_blocks().map(|it| function.first_inst(it)).collect();
        let (start, old_insts) = (|block| starts[block].expect("a block has a terminator"), function.inst_count());
        for group in reads.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (address, block, first) = group[0];
            let loaded = function.emit_before(start(block), InstData::load(address, 0), function.type_of(first));
            group.iter().for_each(|&(.., read)| function.replace(read, loaded));
        }
        for (address, block, value) in writes {
            let value = function.resolve(value);
            let is_here = |inst: &Inst| inst.index() < old_insts && function.block_of(*inst) == block;
            let after_definition = function.defining_inst(value).filter(is_here).and_then(|inst| function.next(inst));
            insert_before(
                function,
                after_definition.unwrap_or_else(|| start(block)),
                InstData::store(address, 0, value),
            );
        }
        cells
    }
}

/// Creates an instruction with no result before another, at that one's source location.
pub(crate) fn insert_before(function: &mut Function, before: Inst, data: InstData) {
    let inst = function.create(data, &[], function.location(before));
    function.insert_before(before, inst);
}
