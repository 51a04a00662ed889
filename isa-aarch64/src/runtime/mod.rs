//! What loaders and unwinders need to know of AArch64.

mod linux;

pub(crate) use linux::Linux;

use crate::encode::opcode::{ADRP, BR, SUB, Transfer, UDF, wide};
use crate::encode::{Reg, immediate};
use crate::relocation::Field;
use luffer_codegen::{FrameRegisters, FrameRule, InstructionSet, Reach, RelocationKind};

const SP: u16 = Reg::SP.dwarf_number();
const PC: u16 = 32;

/// AArch64 itself.
pub(crate) struct Instructions;

impl InstructionSet for Instructions {
    fn padding(&self) -> u8 {
        0
    }

    fn trap_instruction(&self) -> &'static [u8] {
        const { &UDF.to_le_bytes() }
    }

    fn frame_registers(&self) -> FrameRegisters {
        FrameRegisters {
            stack_pointer: SP,
            frame_pointer: Reg::FP.dwarf_number(),
            return_address: Reg::LR.dwarf_number(),
            program_counter: PC,
            callee_saved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79],
            pad_arguments: [0, 1],
        }
    }

    fn entry_rules(&self) -> &'static [FrameRule] {
        &[FrameRule::Address(SP, 0)]
    }

    fn reach(&self) -> Reach {
        Reach { calls: (1 << 27) - 4, addresses: (1 << 32) - (1 << 13) }
    }

    fn patch(&self, kind: RelocationKind, field: &mut [u8], place: u64, value: u64) -> bool {
        let bytes = field.first_chunk_mut().expect("a field is in a word");
        Field::of(kind).filled(u32::from_le_bytes(*bytes), place, value).map(|it| *bytes = it.to_le_bytes()).is_some()
    }

    fn is_distance(&self, kind: RelocationKind) -> bool {
        use Field::*;
        [Call, Jump, Literal, Near, BitBranch, Branch].iter().any(|&field| kind == field.into())
    }

    fn jump_size(&self) -> usize {
        16
    }

    fn write_jump(&self, code: &mut [u8], place: u64, pointer: u64) {
        let via = Reg::SCRATCH;
        let fill = |field: Field, word| field.filled(word, place, pointer).expect("it is aligned and within reach");
        let load = Transfer::load(false, 8).0 | via.d() | via.n();
        let words = [fill(Field::Page, ADRP | via.d()), fill(Field::Low64, load), BR | via.n(), UDF];
        code[..16].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
    }

    fn stack_probe(&self, bytes: u32) -> Vec<u8> {
        /// Less than a page, so that no guard page is skipped, and the lines fall in different sets of the cache.
        const STRIDE: u32 = 4096 - 64;
        let probe = |done: u32| {
            let step = immediate::arithmetic(wide(SUB), (bytes - done).min(STRIDE).into());
            let from = if done == 0 { Reg::SP } else { Reg::SECOND_SCRATCH };
            let load = Transfer::load(false, 1).0 | Reg::ZR.d() | Reg::SECOND_SCRATCH.n();
            [step.expect("it is less than a page") | Reg::SECOND_SCRATCH.d() | from.n(), load]
        };
        (0..bytes).step_by(STRIDE as usize).flat_map(probe).flat_map(u32::to_le_bytes).collect()
    }
}
