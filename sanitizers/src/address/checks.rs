//! Writes the check before an access.
//!
//! An access may have any alignment, and objects end anywhere in a granule but start only at its start. So a narrow
//! access probes its last byte, which catches every overrun. All but the first test is cold:
//!
//! ```text
//! if shadow(last) != 0 { if last % 8 >= shadow(last) { report(address) } }
//! ```

use super::accesses::{Access, Extent};
use super::shadow::{GRANULE, Shadow};
use crate::Outcome;
use crate::editor::{Editor, RARELY};
use luffer_ir::{Condition, Flags, I8, I32, I64, Inst, InstData, Odds, Opcode, PTR, Value};

/// A wider access is left to the library, which looks at every byte.
const WIDEST_INLINE: u64 = 64;
/// A wide access is probed at this distance, since an object and its red zone take at least as much.
const PROBE_DISTANCE: usize = 16;

struct Writer<'a, 'b> {
    editor: &'a mut Editor<'b>,
    shadow: Shadow,
    recovers: bool,
}

/// Bytes at a constant distance from a pointer.
#[derive(Clone, Copy)]
struct Range {
    base: Value,
    offset: i64,
    size: u64,
    is_write: bool,
}

pub(super) fn insert(editor: &mut Editor<'_>, shadow: Shadow, recovers: bool, accesses: &[Access]) -> Outcome<()> {
    let mut writer = Writer { editor, shadow, recovers };
    for of_one in accesses.chunk_by(|first, second| first.inst == second.inst).rev() {
        if !writer.hand_to_library(of_one[0])? {
            of_one.iter().try_for_each(|&access| writer.check(access))?;
        }
    }
    Ok(())
}

fn direction(is_write: bool) -> &'static str {
    if is_write { "store" } else { "load" }
}

impl Writer<'_, '_> {
    /// Replaces a long copy or fill by the library's, which checks it.
    fn hand_to_library(&mut self, Access { inst, extent, .. }: Access) -> Outcome<bool> {
        let data = *self.editor.function.data(inst);
        let is_short = matches!(extent, Extent::Bytes(..=WIDEST_INLINE));
        if !matches!(data.opcode, Opcode::Copy | Opcode::Fill) || is_short || data.flags().has(Flags::VOLATILE) {
            return Ok(false);
        }
        let (name, second) = match data.opcode {
            Opcode::Fill => ("__asan_memset", self.editor.before(inst).resize(data.operand(1), I32)),
            _ if data.flags().has(Flags::NO_ALIAS) => ("__asan_memcpy", data.operand(1)),
            _ => ("__asan_memmove", data.operand(1)),
        };
        self.editor.call(inst, name, &[data.operand(0), second, data.operand(2)], &[PTR])?;
        self.editor.function.remove(inst);
        Ok(true)
    }

    fn check(&mut self, Access { inst, base, offset, extent, is_write }: Access) -> Outcome<()> {
        let size = match extent {
            Extent::Bytes(size @ ..=WIDEST_INLINE) => {
                return self.check_range(inst, Range { base, offset, size, is_write });
            }
            Extent::Lanes => return self.check_lanes(inst, base, is_write),
            Extent::Bytes(size) => self.editor.word(size),
            Extent::Varying(size) => size,
        };
        let start = self.address(inst, base, offset);
        self.editor
            .call(inst, &format!("__asan_{}N{}", direction(is_write), self.ending()), &[start, size], &[])
            .map(drop)
    }

    fn ending(&self) -> &'static str {
        if self.recovers { "_noabort" } else { "" }
    }

    /// An address as an `i64`.
    fn address(&mut self, before: Inst, base: Value, offset: i64) -> Value {
        let mut cursor = self.editor.before(before);
        let address = cursor.binary_with(Opcode::PtrAdd, base, offset);
        cursor.reinterpret(address, I64)
    }

    fn check_range(&mut self, before: Inst, range: Range) -> Outcome<()> {
        let last = range.size - 1;
        if range.size > GRANULE {
            (0..last).step_by(PROBE_DISTANCE).try_for_each(|byte| self.probe(before, range, byte))?;
        }
        self.probe(before, range, last)
    }

    /// Checks one byte of a range.
    fn probe(&mut self, before: Inst, range: Range, byte: u64) -> Outcome<()> {
        let offset = range.offset.wrapping_add(byte as i64);
        let address = self.address(before, range.base, offset);
        let mut cursor = self.editor.before(before);
        let (state, zero) = (self.shadow.load(&mut cursor, address), cursor.function.int(I8, 0));
        let is_suspect = cursor.compare(Condition::NotEqual, state, zero);
        let suspect = self.editor.detour(before, is_suspect, RARELY);

        // The cold side computes all again, so that the hot side keeps nothing for it.
        let address = self.address(suspect, range.base, offset);
        let mut cursor = self.editor.before(suspect);
        let (state, low) = (self.shadow.load(&mut cursor, address), cursor.resize(address, I8));
        let place = cursor.binary_with(Opcode::And, low, GRANULE as i64 - 1);
        let is_wrong = cursor.compare(Condition::SignedGreaterOrEqual, place, state);
        let wrong = self.editor.detour(suspect, is_wrong, RARELY);
        self.report(wrong, range, (address, byte))
    }

    /// The library names the fault after the shadow of the address that it is given. So that is the first byte of the
    /// range in the granule that was probed.
    fn report(&mut self, jump: Inst, range: Range, (probed, byte): (Value, u64)) -> Outcome<()> {
        let (mut cursor, mut address) = (self.editor.before(jump), probed);
        if byte > 0 {
            let start = cursor.binary_with(Opcode::Sub, probed, byte as i64);
            let granule = cursor.binary_with(Opcode::And, probed, -(GRANULE as i64));
            address = cursor.binary(Opcode::UnsignedMax, start, granule);
        }
        let (stem, ending) = (format!("__asan_report_{}", direction(range.is_write)), self.ending());
        if range.size.is_power_of_two() && range.size <= 16 {
            self.editor.call(jump, &format!("{stem}{}{ending}", range.size), &[address], &[])?;
        } else {
            let size = self.editor.word(range.size);
            self.editor.call(jump, &format!("{stem}_n{ending}"), &[address, size], &[])?;
        }
        if !self.recovers {
            self.editor.cut_off(jump);
        }
        Ok(())
    }

    /// Checks each lane of a masked access or a gather that is on.
    fn check_lanes(&mut self, inst: Inst, base: Value, is_write: bool) -> Outcome<()> {
        let function = &*self.editor.function;
        let (data, mask) = (*function.data(inst), *function.operands(inst).last().expect("it has a mask"));
        let ty = function.type_of(if is_write { data.operand(1) } else { function.result(inst) });
        let (size, bits_type) = (u64::from(ty.lane().bytes()), function.type_of(mask).lane_bits());
        let bits = self.editor.before(inst).unary(Opcode::LaneBits, mask, bits_type);
        for lane in 0..ty.lanes() {
            let mut cursor = self.editor.before(inst);
            let (bit, zero) = (cursor.binary_with(Opcode::And, bits, 1 << lane), cursor.function.int(bits_type, 0));
            let is_on = cursor.compare(Condition::NotEqual, bit, zero);
            let jump = self.editor.detour(inst, is_on, Odds::UNKNOWN);
            let (base, offset) = match data.opcode {
                Opcode::Gather => (self.gathered(jump, &data, lane), 0),
                _ => (base, i64::from(lane) * size as i64),
            };
            self.check_range(jump, Range { base, offset, size, is_write })?;
        }
        Ok(())
    }

    /// The address of one lane of a gather.
    fn gathered(&mut self, before: Inst, gather: &InstData, lane: u32) -> Value {
        let mut cursor = self.editor.before(before);
        let ty = cursor.function.type_of(gather.operand(1)).lane();
        let index = cursor.value(InstData::new(Opcode::ExtractLane, &[gather.operand(1)]).with_detail(lane as u16), ty);
        let index = if ty == I64 { index } else { cursor.unary(Opcode::SignExtend, index, I64) };
        let bytes = cursor.scale(index, gather.scale().into());
        cursor.offset(gather.operand(0), bytes)
    }
}
