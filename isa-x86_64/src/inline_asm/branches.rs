//! The jumps and calls whose target is a label or a symbol.

use super::instructions::condition;
use super::symbols::split_mark;
use super::syntax::{Argument, Line, SHORT_ADDRESS};
use crate::encode::Assembler;
use crate::relocation::PLT32;
use luffer_codegen::Access;
use luffer_codegen::assembly::{Assembled, Labels, Shape, Value, value_of};

/// `None` if the line is not one of these.
pub(super) fn write(line: &Line<'_>, labels: &mut Labels<'_>, asm: &mut Assembler) -> Option<Assembled> {
    let name = line.mnemonic.as_str();
    let target = match line.arguments[..] {
        [Argument::Name(target)] if !line.is_indirect => target,
        [Argument::Number(_)] if !line.is_indirect && (name.starts_with('j') || name.starts_with("call")) => {
            return Some(Err("the target must be a label or a symbol".into()));
        }
        _ => return None,
    };
    let test = name.strip_prefix('j').and_then(condition);
    let (short, long): (&[u8], &[u8]) = match name {
        _ if let Some(test) = test => (&[0x70 + test as u8], &[0x0f, 0x80 + test as u8]),
        "jmp" | "jmpq" => (&[0xeb], &[0xe9]),
        "call" | "callq" => (&[], &[0xe8]),
        "xbegin" => (&[], &[0xc7, 0xf8]),
        "loopne" | "loopnz" => (&[0xe0], &[]),
        "loope" | "loopz" => (&[0xe1], &[]),
        "loop" | "loopq" => (&[0xe2], &[]),
        "jrcxz" => (&[0xe3], &[]),
        "jecxz" => (&[SHORT_ADDRESS, 0xe3], &[]),
        _ => return None,
    };
    asm.bytes(&line.prefixes);
    let (expression, mark) = split_mark(target);
    match (labels.find(target).filter(|_| !short.is_empty() && !long.is_empty()), test) {
        (Some(label), Some(test)) => asm.jump_if(test, label),
        (Some(label), None) => asm.jump(label),
        _ if !matches!(mark.as_str(), "" | "plt") => return Some(Err(format!("`@{mark}` cannot stand here"))),
        _ if long.is_empty() || !short.is_empty() && is_close(target) => {
            asm.bytes(short);
            labels.refer(asm.offset(), Shape::ShortDistance, &expression, -1);
            asm.put(0, 1);
        }
        _ => {
            asm.bytes(long);
            labels.refer(asm.offset(), Shape::Code(PLT32, Access::Call), &expression, -4);
            asm.put(0, 4);
        }
    }
    Some(Ok(()))
}

/// Whether the target is a few bytes from the instruction itself. Whoever writes `jmp .+2` counts on the short form.
fn is_close(target: &str) -> bool {
    let distance = value_of(target, &|name| Labels::is_here(name).then(|| Value::number(0))).and_then(Value::constant);
    distance.is_some_and(|distance| (-120..128).contains(&distance))
}
