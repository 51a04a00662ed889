//! What linkers, unwinders and signal handlers need to know of x86-64 Linux.

use luffer_codegen::{Access, FrameRecord, FrameRegisters, FrameRule, Platform, Routine};

/// The DWARF number of each integer register, in hardware order. `xmm0` is 17, and the others follow it.
pub const DWARF_REGISTERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

const RBP: u16 = 6;
const RSP: u16 = 7;
const RIP: u16 = 16;
const BREAKPOINT: u8 = 0xcc;

/// x86-64 Linux, as the System V ABI describes it.
#[derive(Clone, Copy, Debug)]
pub struct Linux;

impl Platform for Linux {
    fn elf_machine(&self) -> u16 {
        62 // EM_X86_64
    }

    fn elf_relocation(&self, access: Access, before: &[u8]) -> u32 {
        match (access, before) {
            (Access::Direct, _) => 2, // R_X86_64_PC32
            (Access::Call, _) => 4,   // R_X86_64_PLT32
            // A linker may turn a 64-bit `mov` into `lea`, and an indirect call or jump into a direct one.
            (Access::Got, [.., 0x48 | 0x4c, 0x8b, _]) => 42, // R_X86_64_REX_GOTPCRELX
            (Access::Got, [.., 0xff, 0x15 | 0x25]) => 41,    // R_X86_64_GOTPCRELX
            (Access::Got, _) => 9,                           // R_X86_64_GOTPCREL
            (Access::ThreadDescriptor, _) => 19,             // R_X86_64_TLSGD
            (Access::ThreadOffsetInGot, _) => 22,            // R_X86_64_GOTTPOFF
            (Access::ThreadOffset, _) => 23,                 // R_X86_64_TPOFF32
        }
    }

    fn elf_data_relocation(&self, size: u8, relative: bool) -> u32 {
        match (size, relative) {
            (8, false) => 1,  // R_X86_64_64
            (8, true) => 24,  // R_X86_64_PC64
            (_, false) => 10, // R_X86_64_32
            (_, true) => 2,   // R_X86_64_PC32
        }
    }

    fn elf_thread_offset_relocation(&self) -> u32 {
        17 // R_X86_64_DTPOFF64
    }

    fn padding(&self) -> u8 {
        BREAKPOINT
    }

    fn trap_instruction(&self) -> &'static [u8] {
        &[0x0f, 0x0b] // ud2
    }

    fn frame_registers(&self) -> FrameRegisters {
        FrameRegisters {
            stack_pointer: RSP,
            frame_pointer: RBP,
            return_address: RIP,
            callee_saved: &[3, RBP, 12, 13, 14, 15],
        }
    }

    fn entry_rules(&self) -> &'static [FrameRule] {
        &[FrameRule::Address(RSP, 8), FrameRule::Saved(RIP, -8)]
    }

    fn patch(&self, code: &mut [u8], offset: usize, distance: i64) -> bool {
        i32::try_from(distance).map(|near| code[offset..offset + 4].copy_from_slice(&near.to_le_bytes())).is_ok()
    }

    fn jump_size(&self) -> usize {
        8
    }

    fn write_jump(&self, code: &mut [u8], distance: i64) {
        let [a, b, c, d] = ((distance - 6) as i32).to_le_bytes();
        code[..8].copy_from_slice(&[0xff, 0x25, a, b, c, d, BREAKPOINT, BREAKPOINT]); // jmp [rip + distance]
    }

    fn stack_probe(&self, bytes: u32) -> Vec<u8> {
        /// Less than a page, so that no guard page is skipped, and the lines fall in different sets of the cache.
        const STRIDE: u32 = 4096 - 64;
        let probe = |step: u32| {
            let [a, b, c, d] = (step * STRIDE).min(bytes).wrapping_neg().to_le_bytes();
            [0x44, 0x8b, 0x9c, 0x24, a, b, c, d] // mov r11d, [rsp - depth]
        };
        (1..=bytes.div_ceil(STRIDE)).flat_map(probe).collect()
    }

    fn lazy_entry_size(&self) -> usize {
        16
    }

    fn write_lazy_entry(&self, code: &mut [u8], token: u64, distance: i64) {
        let [a, b, c, d] = ((distance - 15) as i32).to_le_bytes();
        code[..2].copy_from_slice(&[0x49, 0xbb]); // mov r11, token
        code[2..10].copy_from_slice(&token.to_le_bytes());
        code[10..16].copy_from_slice(&[0xe9, a, b, c, d, BREAKPOINT]); // jmp routine
    }

    fn lazy_routine(&self, resolve: u64) -> Routine {
        // rax counts a variadic call's vector arguments, and r10 is the static chain.
        const PUSH_ARGUMENTS: [u8; 11] = [0x50, 0x57, 0x56, 0x52, 0x51, 0x41, 0x50, 0x41, 0x51, 0x41, 0x52];
        const POP_ARGUMENTS: [u8; 11] = [0x41, 0x5a, 0x41, 0x59, 0x41, 0x58, 0x59, 0x5a, 0x5e, 0x5f, 0x58];
        let mut routine = Routine::default();
        let mut put = |bytes: &[u8], rules: &[FrameRule]| {
            routine.bytes.extend_from_slice(bytes);
            let offset = routine.bytes.len() as u32;
            routine.frame.extend(rules.iter().map(|&rule| FrameRecord { offset, rule }));
        };
        let move_vector = |opcode: u8, number: u8| [0x0f, opcode, 0x44 | number << 3, 0x24, 16 * number];
        put(&[0x55], &[FrameRule::AddressOffset(16), FrameRule::Saved(RBP, -16)]); // push rbp
        put(&[0x48, 0x89, 0xe5], &[FrameRule::Address(RBP, 16)]); // mov rbp, rsp
        put(&PUSH_ARGUMENTS, &[]);
        put(&[0x48, 0x83, 0xc4, 0x80], &[]); // add rsp, -128
        (0..8).for_each(|number| put(&move_vector(0x11, number), &[])); // movups [rsp + 16 n], xmm n
        put(&[0x4c, 0x89, 0xdf, 0x48, 0xb8], &[]); // mov rdi, r11; mov rax, resolve
        put(&resolve.to_le_bytes(), &[]);
        put(&[0xff, 0xd0, 0x49, 0x89, 0xc3], &[]); // call rax; mov r11, rax
        (0..8).for_each(|number| put(&move_vector(0x10, number), &[])); // movups xmm n, [rsp + 16 n]
        put(&[0x48, 0x83, 0xec, 0x80], &[]); // sub rsp, -128
        put(&POP_ARGUMENTS, &[]);
        put(&[0x5d], &[FrameRule::Address(RSP, 8), FrameRule::Restored(RBP)]); // pop rbp
        put(&[0x41, 0xff, 0xe3], &[]); // jmp r11
        routine
    }

    fn context_offset(&self, register: u16) -> Option<usize> {
        /// The offset of `uc_mcontext.gregs`.
        const REGISTERS: usize = 40;
        /// The index in `gregs` of each DWARF register, up to `rip`.
        const INDICES: [u8; 17] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16];
        INDICES.get(usize::from(register)).map(|&index| REGISTERS + 8 * usize::from(index))
    }
}
