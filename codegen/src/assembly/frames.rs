//! The `.cfi` directives, which tell unwinders how assembly changes the frame.

use super::data::leb128;
use super::lines::arguments;
use super::{Assembled, Syntax, evaluate};
use crate::{CompiledFunction, FrameRecord, FrameRule};
use std::borrow::Cow;

/// DWARF's operations that compiled code has no use for.
const UNDEFINED: u8 = 0x07;
const SAME_VALUE: u8 = 0x08;
const IN_REGISTER: u8 = 0x09;

/// A rule, or what becomes one when the offset of the frame's address is known.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Rule(FrameRule),
    Adjust(i32),
    Register(u16),
    /// A register is saved at this offset from the one that gives the frame's address.
    SavedNear(u16, i32),
}

pub(super) fn steps<S: Syntax>(name: &str, rest: &str) -> Assembled<Vec<Step>> {
    let arguments = arguments(rest);
    let register = |text: &str| {
        let number = S::dwarf_register(text.trim_start_matches('%')).or_else(|| text.parse().ok());
        number.ok_or_else(|| format!("`{text}` is not a register that unwinders know"))
    };
    let number = |text: &str| match evaluate(text)? {
        value @ -0x3fff_ffff..0x4000_0000 => Ok(value as i32),
        _ => Err(format!("`{text}` is too far from the frame")),
    };
    let word = |text: &str| number(text).and_then(|it| if it % 8 == 0 { Ok(it) } else { Err(MISALIGNED.into()) });
    const MISALIGNED: &str = "expected a multiple of 8";
    let escaped = |bytes: Vec<u8>| bytes.into_iter().map(|byte| Step::Rule(FrameRule::Escape(byte))).collect();
    let operation = |code: u8, registers: &[&str]| {
        let numbers = registers.iter().map(|text| Ok(leb128(register(text)?.into(), false)));
        Ok(escaped([vec![code], numbers.collect::<Assembled<Vec<_>>>()?.concat()].concat()))
    };
    let step = match (name, &arguments[..]) {
        (".cfi_def_cfa", [base, offset]) => Step::Rule(FrameRule::Address(register(base)?, number(offset)?)),
        (".cfi_def_cfa_offset", [offset]) => Step::Rule(FrameRule::AddressOffset(number(offset)?)),
        (".cfi_def_cfa_register", [base]) => Step::Register(register(base)?),
        (".cfi_adjust_cfa_offset", [by]) => Step::Adjust(number(by)?),
        (".cfi_offset", [saved, offset]) => Step::Rule(FrameRule::Saved(register(saved)?, word(offset)?)),
        (".cfi_rel_offset", [saved, offset]) => Step::SavedNear(register(saved)?, word(offset)?),
        (".cfi_remember_state", []) => Step::Rule(FrameRule::Remember),
        (".cfi_restore_state", []) => Step::Rule(FrameRule::Recall),
        (".cfi_restore", all) => {
            return all.iter().map(|each| Ok(Step::Rule(FrameRule::Restored(register(each)?)))).collect();
        }
        (".cfi_undefined", one @ [_]) => return operation(UNDEFINED, one),
        (".cfi_same_value", one @ [_]) => return operation(SAME_VALUE, one),
        (".cfi_register", two @ [_, _]) => return operation(IN_REGISTER, two),
        (".cfi_negate_ra_state" | ".cfi_window_save", []) => Step::Rule(FrameRule::FlipSigning),
        (".cfi_escape", all) => {
            return Ok(escaped(all.iter().map(|it| Ok(evaluate(it)? as u8)).collect::<Assembled<_>>()?));
        }
        (".cfi_sections", _) => return Ok(Vec::new()),
        _ => return Err(format!("the directive `{name}` is not supported here, or not with these operands")),
    };
    Ok(vec![step])
}

/// The rules of steps that are in order, and start from a function's `entry` rules.
pub(super) fn records(entry: &[FrameRule], steps: impl IntoIterator<Item = (u32, Step)>) -> Vec<FrameRecord> {
    let first =
        entry.iter().find_map(|rule| if let FrameRule::Address(_, offset) = *rule { Some(offset) } else { None });
    let (mut current, mut remembered) = (first.unwrap_or(0), Vec::new());
    let record = |(offset, step)| {
        let rule = match step {
            Step::Rule(rule) => rule,
            Step::Adjust(by) => FrameRule::AddressOffset(current.wrapping_add(by)),
            Step::Register(register) => FrameRule::Address(register, current),
            Step::SavedNear(register, offset) => FrameRule::Saved(register, offset.wrapping_sub(current)),
        };
        match rule {
            FrameRule::Address(_, offset) | FrameRule::AddressOffset(offset) => current = offset,
            FrameRule::Remember => remembered.push(current),
            FrameRule::Recall => current = remembered.pop().unwrap_or(current),
            _ => {}
        }
        FrameRecord { offset, rule }
    };
    steps.into_iter().map(record).collect()
}

/// A function's frame records, with those that its inline assembly asks for.
pub fn frame_with_annexes<'a>(function: &'a CompiledFunction, entry: &[FrameRule]) -> Cow<'a, [FrameRecord]> {
    if function.annexes.iter().all(|annex| annex.frame.is_empty()) {
        return Cow::Borrowed(&function.frame);
    }
    // At one offset, a statement's rules follow those of the code before it, and precede those of the code after it.
    let own = function.frame.iter().map(|record| (record.offset, 1, Step::Rule(record.rule)));
    let asked = function.annexes.iter().flat_map(|annex| {
        annex.frame.iter().map(|&(offset, step)| (offset, if offset == annex.code.start { 2 } else { 0 }, step))
    });
    let mut steps: Vec<_> = own.chain(asked).collect();
    steps.sort_by_key(|&(offset, rank, _)| (offset, rank));
    Cow::Owned(records(entry, steps.into_iter().map(|(offset, _, step)| (offset, step))))
}
