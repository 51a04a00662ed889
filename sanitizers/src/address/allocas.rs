//! Red zones round the memory of each `alloca`, which the library poisons, and cleans when that is given back.

use super::is_exit;
use crate::Outcome;
use crate::editor::Editor;
use luffer_ir::{Block, Cursor, I64, Inst, InstData, Opcode, PTR, Value};

/// The size and the alignment that the library takes each red zone to have.
const RED_ZONE: u32 = 32;

pub(super) fn guard(editor: &mut Editor<'_>, insts: &[Inst]) -> Outcome<()> {
    if !insts.iter().any(|&inst| editor.function.opcode(inst) == Opcode::Alloca) {
        return Ok(());
    }
    let start = editor.start_of(Block::ENTRY);
    let bottom = boundary(&mut editor.before(start));
    for &inst in insts {
        match editor.function.opcode(inst) {
            Opcode::Alloca => surround(editor, inst)?,
            Opcode::StackRestore => {
                // The arguments of calls may lie between the stack pointer and the newest `alloca`.
                let mut cursor = editor.before(inst);
                let (top, pointer) = (boundary(&mut cursor), cursor.value(InstData::new(Opcode::StackSave, &[]), PTR));
                let [pointer, mark] =
                    [pointer, cursor.function.operands(inst)[0]].map(|it| cursor.reinterpret(it, I64));
                let freed = cursor.binary(Opcode::Sub, mark, pointer);
                let bottom = cursor.binary(Opcode::Add, top, freed);
                editor.call(inst, "__asan_allocas_unpoison", &[top, bottom], &[])?;
            }
            _ if is_exit(editor, inst) => {
                let top = boundary(&mut editor.before(inst));
                editor.call(inst, "__asan_allocas_unpoison", &[top, bottom], &[])?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn alloca(cursor: &mut Cursor<'_>, size: Value, alignment: u32) -> Value {
    cursor.value(InstData::new(Opcode::Alloca, &[size]).with_immediate(alignment), PTR)
}

/// The address, as an `i64`, above which the memory of every `alloca` so far lies.
fn boundary(cursor: &mut Cursor<'_>) -> Value {
    let nothing = cursor.function.int(I64, 0);
    let address = alloca(cursor, nothing, 1);
    cursor.reinterpret(address, I64)
}

fn surround(editor: &mut Editor<'_>, inst: Inst) -> Outcome<()> {
    let data = *editor.function.data(inst);
    let (size, left) = (data.operand(0), data.immediate().max(RED_ZONE));
    let mut cursor = editor.before(inst);
    let padded = cursor.binary_with(Opcode::Add, size, i64::from(left) + 2 * i64::from(RED_ZONE) - 1);
    let padded = cursor.binary_with(Opcode::And, padded, -i64::from(RED_ZONE));
    let whole = alloca(&mut cursor, padded, left);
    let address = cursor.binary_with(Opcode::PtrAdd, whole, left.into());
    editor.call(inst, "__asan_alloca_poison", &[address, size], &[])?;
    editor.function.replace(editor.function.result(inst), address);
    editor.function.remove(inst);
    Ok(())
}
