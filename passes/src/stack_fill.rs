//! Gives new stack memory the bytes that a function's hardening asks for.
//!
//! It runs before every pipeline, since passes take such memory to be unspecified. They drop the fills that are not read.

use luffer_ir::{Block, Cursor, Definition, Function, I8, I64, Inst, Module, Opcode, Value};

/// Fills each slot and each `alloca` as it comes alive, in the functions that ask for it.
pub fn fill_stacks(module: &mut Module) {
    let asked = |body: &Function| Some((body.symbol, module.hardening_of(body.symbol).stack_fill.byte()?));
    for (symbol, byte) in module.bodies().filter_map(asked).collect::<Vec<_>>() {
        fill_stack(module.body_mut(symbol).expect("it was just seen"), byte);
    }
}

fn fill_stack(function: &mut Function, byte: u8) {
    let byte = function.constant(I8, byte.into());
    let fill_before = |function: &mut Function, before: Inst, address: Value, size: Value| {
        Cursor::before(function, before).effect(Opcode::Fill, &[address, byte, size]);
    };
    let mut starts_late = vec![false; function.slots.len()];
    let placed = Vec::from_iter((0..function.inst_count() as u32).map(Inst).filter(|&inst| function.is_placed(inst)));
    for inst in placed {
        let (Some(&operand), Some(next)) = (function.operands(inst).first(), function.next(inst)) else { continue };
        match (function.opcode(inst), function.definition(operand)) {
            (Opcode::Alloca, _) => fill_before(function, next, function.result(inst), operand),
            (Opcode::LifetimeStart, Definition::Slot(slot, _)) => {
                starts_late[slot.index()] = true;
                let size = function.constant(I64, function.slots[slot].size.into());
                fill_before(function, next, operand, size);
            }
            _ => {}
        }
    }
    // `roots` stays the first instruction.
    let first = function.insts(Block::ENTRY).find(|&inst| function.opcode(inst) != Opcode::Roots);
    for slot in function.slots.keys().filter(|slot| !starts_late[slot.index()]).collect::<Vec<_>>() {
        let (address, size) =
            (function.slot_address(slot, 0), function.constant(I64, function.slots[slot].size.into()));
        fill_before(function, first.expect("a block has a terminator"), address, size);
    }
}
