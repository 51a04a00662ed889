//! Where a [continuation](super::transfers) finds each slot of its function.
//!
//! A slot whose address may be held somewhere stays in the quick frame, and is reached through a pointer. The passes
//! do far more with the others, which become the continuation's own.

use super::transfers::{ADDRESS_BYTES, Transfers, slot_of};
use luffer_ir::{Block, Cfg, Cursor, Definition, Flags, Function, HandleMap, Inst, Opcode, PTR, Slot, Value};

/// A larger slot stays, since the stack may have no room for a second.
const LARGEST_MOVED: u64 = 1024;
/// The edges that the search for lifetimes may follow, for each block.
const STEPS_PER_BLOCK: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// The continuation's own, with nothing to bring: its life has not begun.
    Fresh,
    /// Its own, with the bytes copied over: only loads and stores ever see its address.
    Copied,
    Quick,
}

/// Has `entry` fetch the slots for a start at `header`, and the function use them. `cfg` is the whole function's.
pub(super) fn move_slots(
    function: &mut Function,
    cfg: &Cfg,
    transfers: &Transfers,
    [entry, header]: [Block; 2],
    state: Value,
) {
    let insts = Vec::from_iter(cfg.order().iter().flat_map(|&block| function.insts(block)));
    let homes = choose_homes(function, cfg, &insts, header);
    let mut bases = HandleMap::filled(function.slots.len(), None);
    for (index, &slot) in (0..).zip(&transfers.slots).filter(|&(_, &slot)| homes[slot] != Home::Fresh) {
        let (own, size) = (function.slot_address(slot, 0), function.slots[slot].size);
        let mut cursor = Cursor::at_end(function, entry);
        let quick = cursor.load(PTR, state, index * ADDRESS_BYTES);
        if homes[slot] == Home::Copied { cursor.copy(own, quick, size) } else { bases[slot] = Some(quick) }
    }
    for inst in insts {
        if function.marked_slot(inst).is_some_and(|slot| homes[slot] != Home::Fresh) {
            function.remove(inst);
            continue;
        }
        function.map_uses(inst, |function, value| {
            let Definition::Slot(slot, offset) = function.definition(value) else { return value };
            bases[slot].map_or(value, |base| Cursor::before(function, inst).binary_with(Opcode::PtrAdd, base, offset))
        });
    }
}

fn choose_homes(function: &Function, cfg: &Cfg, insts: &[Inst], header: Block) -> HandleMap<Slot, Home> {
    // A `longjmp` may go back to the quick code, which must find every slot up to date.
    if insts.iter().any(|&inst| function.data(inst).flags().has(Flags::RETURNS_TWICE)) {
        return HandleMap::filled(function.slots.len(), Home::Quick);
    }
    let mut homes = HandleMap::filled(function.slots.len(), Home::Copied);
    for &inst in insts {
        let mut addresses = match function.opcode(inst) {
            Opcode::Load | Opcode::Store | Opcode::Fill | Opcode::LifetimeStart | Opcode::LifetimeEnd => 1,
            Opcode::Copy => 2,
            _ => 0,
        };
        function.for_each_use(inst, |value| {
            slot_of(function, value).filter(|_| addresses <= 0).inspect(|&slot| homes[slot] = Home::Quick);
            addresses -= 1;
        });
    }
    dead_at(function, cfg, insts, header).into_iter().for_each(|slot| homes[slot] = Home::Fresh);
    homes.keys().filter(|&slot| function.slots[slot].size > LARGEST_MOVED).for_each(|slot| homes[slot] = Home::Quick);
    homes
}

/// Slots whose life cannot have begun, or must have ended, at the top of a block.
fn dead_at(function: &Function, cfg: &Cfg, insts: &[Inst], header: Block) -> Vec<Slot> {
    let mut markers = Vec::from_iter(insts.iter().filter_map(|&inst| Some((function.marked_slot(inst)?, inst))));
    markers.sort_by_key(|marker| marker.0);
    let (mut steps, mut dead) = (STEPS_PER_BLOCK * cfg.order().len(), Vec::new());
    // For each block, the latest slot whose search has no more to do there.
    let mut settled = HandleMap::filled(function.block_count(), None);
    for own in markers.chunk_by(|a, b| a.0 == b.0) {
        let (slot, mut waiting) = (own[0].0, Vec::new());
        let is_start = |inst| function.opcode(inst) == Opcode::LifetimeStart;
        for &(_, marker) in own.iter().rev() {
            let block = function.block_of(marker);
            if settled[block].replace(slot) != Some(slot) && is_start(marker) {
                waiting.push(block);
            }
        }
        let mut is_alive = !own.iter().any(|marker| is_start(marker.1));
        while let Some(block) = waiting.pop().filter(|_| !is_alive) {
            let Some(left) = steps.checked_sub(function.edges(block).len()) else { return dead };
            steps = left;
            for edge in function.edges(block) {
                is_alive |= edge.target == header;
                waiting.extend((settled[edge.target].replace(slot) != Some(slot)).then_some(edge.target));
            }
        }
        dead.extend((!is_alive).then_some(slot));
    }
    dead
}
