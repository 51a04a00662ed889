//! Encodes the entries of `.eh_frame`.
//!
//! They are the bytes that gimli would write. But a slot's rules are needed without their entry, at every load, and
//! gimli's general writer is several times slower.

use gimli::constants::*;
use gimli::leb128::write::Leb128;
use luffer_codegen::{FrameRecord, FrameRule, InstructionSet};

/// Saved registers are at multiples of this from the frame's address.
pub(super) const DATA_ALIGNMENT: i8 = -8;

/// The bytes of a table.
#[derive(Default)]
pub(super) struct Entries(pub Vec<u8>);

impl Entries {
    /// Adds the start of a CIE, up to its augmentation's data, and gives its offset.
    pub fn start_common_entry(&mut self, instruction_set: &dyn InstructionSet, augmentation: &[u8]) -> usize {
        const VERSION: u8 = 1;
        let start = self.start_record(0);
        self.bytes(&[VERSION]);
        self.bytes(augmentation);
        self.bytes(&[0]);
        self.unsigned(1);
        self.signed(DATA_ALIGNMENT.into());
        self.unsigned(instruction_set.frame_registers().return_address.into());
        start
    }

    pub fn end_common_entry(&mut self, instruction_set: &dyn InstructionSet, start: usize) {
        instruction_set.entry_rules().iter().for_each(|&rule| self.rule(rule));
        self.end_record(start);
    }

    /// Adds the start of an FDE, up to its address, and gives its offset.
    pub fn start_entry(&mut self, common: usize) -> usize {
        self.start_record((self.0.len() + 4 - common) as u32)
    }

    fn start_record(&mut self, common_pointer: u32) -> usize {
        self.bytes(&(u64::from(common_pointer) << 32).to_le_bytes());
        self.0.len() - 8
    }

    pub fn end_record(&mut self, start: usize) {
        self.0.resize(self.0.len().next_multiple_of(8), DW_CFA_nop.0);
        let length = (self.0.len() - start - 4) as u32;
        self.0[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    /// Adds the rules that take effect within `length` bytes of code.
    pub fn records(&mut self, records: &[FrameRecord], length: u32) {
        self.0.reserve(4 * records.len());
        let mut reached = 0;
        for record in records.iter().take_while(|record| record.offset < length) {
            let advance = record.offset - std::mem::replace(&mut reached, record.offset);
            let [a, b, c, d] = advance.to_le_bytes();
            match advance {
                0 => {}
                1..0x40 => self.0.push(DW_CFA_advance_loc.0 | a),
                0x40..0x100 => self.bytes(&[DW_CFA_advance_loc1.0, a]),
                0x100..0x1_0000 => self.bytes(&[DW_CFA_advance_loc2.0, a, b]),
                _ => self.bytes(&[DW_CFA_advance_loc4.0, a, b, c, d]),
            }
            self.rule(record.rule);
        }
    }

    fn rule(&mut self, rule: FrameRule) {
        let factored = |offset: i32| offset / i32::from(DATA_ALIGNMENT);
        // Each is an operation, perhaps a register, and perhaps a signed or an unsigned number.
        let (operation, register, signed, unsigned) = match rule {
            FrameRule::Address(register, offset @ 0..) => (DW_CFA_def_cfa.0, Some(register), None, Some(offset)),
            FrameRule::Address(register, offset) => (DW_CFA_def_cfa_sf.0, Some(register), Some(factored(offset)), None),
            FrameRule::AddressOffset(offset @ 0..) => (DW_CFA_def_cfa_offset.0, None, None, Some(offset)),
            FrameRule::AddressOffset(offset) => (DW_CFA_def_cfa_offset_sf.0, None, Some(factored(offset)), None),
            FrameRule::Saved(register, offset @ 1..) => {
                (DW_CFA_offset_extended_sf.0, Some(register), Some(factored(offset)), None)
            }
            FrameRule::Saved(register @ ..0x40, offset) => {
                (DW_CFA_offset.0 | register as u8, None, None, Some(factored(offset)))
            }
            FrameRule::Saved(register, offset) => {
                (DW_CFA_offset_extended.0, Some(register), None, Some(factored(offset)))
            }
            FrameRule::Restored(register @ ..0x40) => (DW_CFA_restore.0 | register as u8, None, None, None),
            FrameRule::Restored(register) => (DW_CFA_restore_extended.0, Some(register), None, None),
            FrameRule::Remember => (DW_CFA_remember_state.0, None, None, None),
            FrameRule::Escape(byte) => (byte, None, None, None),
            FrameRule::Recall => (DW_CFA_restore_state.0, None, None, None),
            FrameRule::FlipSigning => (DW_CFA_AARCH64_negate_ra_state.0, None, None, None),
        };
        self.0.push(operation);
        register.into_iter().for_each(|register| self.unsigned(register.into()));
        signed.into_iter().for_each(|number| self.signed(number));
        unsigned.into_iter().for_each(|number| self.unsigned(number as u32));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn unsigned(&mut self, number: u32) {
        self.bytes(Leb128::unsigned(number.into()).bytes());
    }

    fn signed(&mut self, number: i32) {
        self.bytes(Leb128::signed(number.into()).bytes());
    }
}
