//! What loaders, unwinders and signal handlers need to know of x86-64 Linux.

use crate::relocation;
use luffer_codegen::{FrameRegisters, FrameRule, Host, InstructionSet, Reach, RelocationKind, Routine, SignalFrame};
use luffer_ir::{Features, Pieces, Type, Types};

/// The DWARF number of each integer register, in hardware order. `xmm0` is 17, and the others follow it.
pub const DWARF_REGISTERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

const RAX: u16 = 0;
const RDX: u16 = 1;
const RDI: u16 = 5;
const RBP: u16 = 6;
const RSP: u16 = 7;
const RIP: u16 = 16;
const BREAKPOINT: u8 = 0xcc;
/// The offset of `uc_mcontext.gregs` in a `ucontext_t`.
const CONTEXT_REGISTERS: usize = 40;

/// x86-64 itself.
pub(crate) struct Instructions;

impl InstructionSet for Instructions {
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
            program_counter: RIP,
            callee_saved: &[3, RBP, 12, 13, 14, 15],
            pad_arguments: [RAX, RDX],
        }
    }

    fn entry_rules(&self) -> &'static [FrameRule] {
        &[FrameRule::Address(RSP, 8), FrameRule::Saved(RIP, -8)]
    }

    fn reach(&self) -> Reach {
        Reach { calls: i32::MAX as u64, addresses: i32::MAX as u64 }
    }

    fn patch(&self, kind: RelocationKind, field: &mut [u8], place: u64, value: u64) -> bool {
        let number = if self.is_distance(kind) { value.wrapping_sub(place) } else { value };
        i32::try_from(number as i64).map(|number| field[..4].copy_from_slice(&number.to_le_bytes())).is_ok()
    }

    fn is_distance(&self, kind: RelocationKind) -> bool {
        kind != relocation::TPOFF32
    }

    fn jump_size(&self) -> usize {
        8
    }

    fn write_jump(&self, code: &mut [u8], place: u64, pointer: u64) {
        let [a, b, c, d] = distance(place + 6, pointer);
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
}

fn distance(from: u64, to: u64) -> [u8; 4] {
    i32::try_from(to.wrapping_sub(from) as i64).expect("it is within reach").to_le_bytes()
}

/// The two directions of `movups`.
const LOAD: u8 = 0x10;
const STORE: u8 = 0x11;

/// The rest of an instruction whose operands are a register and `[rsp + offset]`.
fn on_stack(register: u8, offset: u32) -> impl Iterator<Item = u8> {
    [0x84 | register << 3, 0x24].into_iter().chain(offset.to_le_bytes())
}

/// Moves the low `bytes` of each vector argument register to or from its 64 bytes of stack.
fn move_vector_arguments(opcode: u8, bytes: u32) -> Vec<u8> {
    let prefix: &[u8] = match bytes {
        16 => &[0x0f],
        32 => &[0xc5, 0xfc],
        _ => &[0x62, 0xf1, 0x7c, 0x48],
    };
    let one = |number: u8| prefix.iter().copied().chain([opcode]).chain(on_stack(number, 64 * u32::from(number)));
    (0..8).flat_map(one).collect()
}

/// Writing a wide register would slow down any SSE code that follows. So that is done only if some upper part was not
/// zero, as they all are after `vzeroupper`. It destroys `rax`.
fn restore_vector_arguments(bytes: u32) -> Vec<u8> {
    if bytes == 16 {
        return move_vector_arguments(LOAD, 16);
    }
    let mut code = vec![0xc5, 0xf8, 0x77, 0x31, 0xc0]; // vzeroupper; xor eax, eax
    code.extend(move_vector_arguments(LOAD, 16));
    for offset in (0..512).step_by(8).filter(|offset| (16..bytes).contains(&(offset % 64))) {
        code.extend([0x48, 0x0b].into_iter().chain(on_stack(0, offset))); // or rax, [rsp + offset]
    }
    let wide = move_vector_arguments(LOAD, bytes);
    code.extend([0x74, wide.len() as u8]); // jz past those
    code.extend(wide);
    code
}

/// x86-64 Linux, as the System V ABI describes it.
pub(crate) struct Linux;

impl Host for Linux {
    fn lazy_entry_size(&self) -> usize {
        16
    }

    fn write_lazy_entry(&self, code: &mut [u8], place: u64, token: u64, routine: u64) {
        let [a, b, c, d] = distance(place + 15, routine);
        code[..2].copy_from_slice(&[0x49, 0xbb]); // mov r11, token
        code[2..10].copy_from_slice(&token.to_le_bytes());
        code[10..16].copy_from_slice(&[0xe9, a, b, c, d, BREAKPOINT]); // jmp routine
    }

    fn lazy_routine(&self, resolve: u64, probed: u32) -> Routine {
        // rax counts a variadic call's vector arguments, and r10 is the static chain.
        const PUSH_ARGUMENTS: [u8; 11] = [0x50, 0x57, 0x56, 0x52, 0x51, 0x41, 0x50, 0x41, 0x51, 0x41, 0x52];
        const POP_ARGUMENTS: [u8; 11] = [0x41, 0x5a, 0x41, 0x59, 0x41, 0x58, 0x59, 0x5a, 0x5e, 0x5f, 0x58];
        let mut routine = Routine::default();
        let mut put = |bytes: &[u8], rules: &[FrameRule]| routine.put(bytes, rules);
        let bytes = Features::host().register_bits() / 8;
        put(&[0x55], &[FrameRule::AddressOffset(16), FrameRule::Saved(RBP, -16)]); // push rbp
        put(&[0x48, 0x89, 0xe5], &[FrameRule::Address(RBP, 16)]); // mov rbp, rsp
        put(&PUSH_ARGUMENTS, &[]);
        put(&[0x48, 0x81, 0xec, 0, 2, 0, 0], &[]); // sub rsp, 512
        put(&move_vector_arguments(STORE, bytes), &[]);
        if bytes > 16 {
            put(&[0xc5, 0xf8, 0x77], &[]); // vzeroupper
        }
        put(&[0x4c, 0x89, 0xdf, 0x48, 0x8d, 0x75, 0x08], &[]); // mov rdi, r11; lea rsi, [rbp + 8]
        put(&Instructions.stack_probe(probed), &[]);
        put(&[0x48, 0xb8], &[]); // mov rax, resolve
        put(&resolve.to_le_bytes(), &[]);
        put(&[0xff, 0xd0, 0x49, 0x89, 0xc3], &[]); // call rax; mov r11, rax
        put(&restore_vector_arguments(bytes), &[]);
        put(&[0x48, 0x81, 0xc4, 0, 2, 0, 0], &[]); // add rsp, 512
        put(&POP_ARGUMENTS, &[]);
        put(&[0x5d], &[FrameRule::Address(RSP, 8), FrameRule::Restored(RBP)]); // pop rbp
        put(&[0x41, 0xff, 0xe3], &[]); // jmp r11
        routine
    }

    fn landing_routine(&self) -> Routine {
        const RCX: u8 = 1;
        const RSI: u8 = 6;
        let load = |to: u8, from: u16| {
            let [a, b] = (8 * from).to_le_bytes();
            [0x48 | (to >> 3) << 2, 0x8b, 0x87 | (to & 7) << 3, a, b, 0, 0] // mov to, [rdi + 8 from]
        };
        let restore = |number: u16| {
            load(
                DWARF_REGISTERS.iter().position(|&each| each == number).expect("it is an integer register") as u8,
                number,
            )
        };
        let mut routine = Routine::default();
        let mut put = |bytes: &[u8], rules: &[FrameRule]| routine.put(bytes, rules);
        put(&[0x48, 0x89, 0xf0, 0x31, 0xd2], &[]); // mov rax, rsi; xor edx, edx
        // From here on, the array describes the caller. A walk from a signal handler finds the pad's frame there.
        let saved = Instructions.frame_registers().callee_saved;
        let described = saved.iter().chain(&[RSP, RIP]).map(|&number| FrameRule::Saved(number, 8 * i32::from(number)));
        put(&load(RCX, RIP), &[FrameRule::Address(RDI, 0)].into_iter().chain(described).collect::<Vec<_>>());
        saved.iter().for_each(|&number| put(&restore(number), &[]));
        // The array is left behind as the stack pointer moves, so by then this must look like any function's return.
        put(&load(RSI, RSP), &[]);
        put(&[0x48, 0x89, 0x4e, 0xf8], &[]); // mov [rsi - 8], rcx
        let restored = saved.iter().chain(&[RSP]).map(|&number| FrameRule::Restored(number));
        let returning: Vec<_> = restored.chain(Instructions.entry_rules().iter().copied()).collect();
        put(&[0x48, 0x8d, 0x66, 0xf8], &returning); // lea rsp, [rsi - 8]
        put(&[0xc3], &[]); // ret
        routine
    }

    fn outermost_routine(&self) -> Routine {
        let mut routine = Routine::default();
        let mut put = |bytes: &[u8], rules: &[FrameRule]| routine.put(bytes, rules);
        // A return address of zero ends a stack.
        put(&[0x6a, 0x00], &[FrameRule::AddressOffset(16), FrameRule::Saved(RIP, -16)]); // push 0
        put(&[0xff, 0xd1], &[]); // call rcx
        put(&[0x59], Instructions.entry_rules()); // pop rcx
        put(&[0xc3], &[]); // ret
        routine
    }

    fn context_offset(&self, register: u16) -> Option<usize> {
        /// The index in `gregs` of each DWARF register, up to `rip`.
        const INDICES: [u8; 17] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16];
        INDICES.get(usize::from(register)).map(|&index| CONTEXT_REGISTERS + 8 * usize::from(index))
    }

    fn signal_frame(&self) -> SignalFrame {
        const TRACE_DIRECTION_AND_RESUME: usize = 1 << 8 | 1 << 10 | 1 << 16;
        SignalFrame {
            below_context: 8,
            alignment: 64,
            red_zone: 128,
            resets_state: true,
            flags: (CONTEXT_REGISTERS + 8 * 17, TRACE_DIRECTION_AND_RESUME),
            instruction_flags: 0,
            arguments: [5, 4, 1],
        }
    }

    fn state_pointer(&self, _: &[u8]) -> Option<usize> {
        Some(CONTEXT_REGISTERS + 8 * 23)
    }

    fn aggregate_pieces(&self, types: &Types, ty: Type) -> Option<Pieces> {
        crate::abi::classify(types, ty)
    }

    fn register_arguments(&self) -> usize {
        crate::abi::INTEGER_ARGUMENTS.len()
    }
}
