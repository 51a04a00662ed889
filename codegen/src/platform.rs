//! What a target tells those who place its code: about the instruction set, the object format and the host.
//!
//! Every target is 64-bit and little-endian.

use crate::{FrameRule, RelocationKind};
use luffer_ir::{Pieces, Type, Types};

/// The DWARF numbers of the registers that unwinding depends on.
#[derive(Clone, Copy, Debug)]
pub struct FrameRegisters {
    /// The stack pointer.
    pub stack_pointer: u16,
    /// The frame pointer.
    pub frame_pointer: u16,
    /// The column that holds the return address.
    pub return_address: u16,
    /// The program counter, which follows every integer register. Unless a call leaves its return address in a
    /// register, it is that column.
    pub program_counter: u16,
    /// Those that a function leaves as it found them, less the stack pointer.
    pub callee_saved: &'static [u16],
    /// Those in which a landing pad gets the exception and the selector.
    pub pad_arguments: [u16; 2],
}

impl FrameRegisters {
    /// Whether a call leaves its return address in a register, and not on the stack.
    pub fn has_link_register(&self) -> bool {
        self.return_address != self.program_counter
    }

    /// The registers of an array that describes a frame, a word for each: all up to the program counter, and then the
    /// rest of those that a callee saves.
    pub fn numbers(&self) -> impl Iterator<Item = u16> + use<> {
        let last = self.program_counter;
        (0..=last).chain(self.callee_saved.iter().copied().filter(move |&number| number > last))
    }

    /// Where such an array has a register.
    #[inline]
    pub fn index(&self, number: u16) -> Option<usize> {
        if number <= self.program_counter { Some(number.into()) } else { self.numbers().position(|it| it == number) }
    }
}

/// How many bytes away from an instruction, in either direction, what it names may be.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// For a call. One that is further needs a stub, which is a [jump](InstructionSet::write_jump).
    pub calls: u64,
    /// For any other field, and for a stub's pointer.
    pub addresses: u64,
}

/// What is true of a target's code in any file and on any system.
pub trait InstructionSet: Sync {
    /// A byte to put between functions, which faults if it is run.
    fn padding(&self) -> u8;

    /// An instruction that is illegal.
    fn trap_instruction(&self) -> &'static [u8];

    /// The registers that unwinding depends on.
    fn frame_registers(&self) -> FrameRegisters;

    /// The rules in force at a function's first instruction.
    fn entry_rules(&self) -> &'static [FrameRule];

    /// How far code reaches.
    fn reach(&self) -> Reach;

    /// Fills the field that starts `field`, and will be at the address `place`. `value` is what the relocation's
    /// [`Access`](crate::Access) asks for, plus its addend. Returns false, and changes nothing, if that does not fit.
    #[must_use]
    fn patch(&self, kind: RelocationKind, field: &mut [u8], place: u64, value: u64) -> bool;

    /// Whether such a field depends only on the value less the place, so that it stays right when both move.
    fn is_distance(&self, kind: RelocationKind) -> bool;

    /// The size of what [`write_jump`](Self::write_jump) writes, a multiple of 8.
    fn jump_size(&self) -> usize;

    /// Writes code for the address `place`, which jumps to the address held at `pointer` and changes no argument.
    fn write_jump(&self, code: &mut [u8], place: u64, pointer: u64);

    /// Code for the start of a call, which reads each page of the next `bytes` of stack and changes no argument.
    /// Its length is a multiple of 8.
    fn stack_probe(&self, bytes: u32) -> Vec<u8>;
}

/// What ELF calls the things of one target.
pub trait ObjectFormat: Sync {
    /// The header's `e_machine`.
    fn machine(&self) -> u16;

    /// The relocation for a field in code.
    fn code_relocation(&self, kind: RelocationKind) -> u32;

    /// The relocation for a field in data of 4 or 8 bytes, which holds an address or a distance from itself.
    fn data_relocation(&self, size: u8, relative: bool) -> u32;

    /// The relocation for an address in 4 bytes that their user extends with their sign.
    fn signed_relocation(&self) -> u32 {
        self.data_relocation(4, false)
    }

    /// The relocation for 8 bytes of debugging information that hold a thread-local's offset in its module.
    /// Where linkers have none, debuggers are not told where thread-locals are.
    fn thread_offset_relocation(&self) -> Option<u32> {
        None
    }

    /// How assembly text asks for that relocation against the symbol of this name.
    fn thread_offset_text(&self, _name: &str) -> String {
        unreachable!("the target has no such relocation")
    }

    /// The names of the symbols that mark where instructions start, and where data among them does, if there are any.
    fn mapping_symbols(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// The name of the dynamic loader's function for [`Referent::ThreadAddress`](crate::Referent::ThreadAddress).
    fn thread_address_function(&self) -> &'static str;
}

/// A piece of fixed machine code.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    /// The instructions.
    pub bytes: Vec<u8>,
    /// How they change the frame.
    pub frame: Vec<crate::FrameRecord>,
}

impl Routine {
    /// Adds instructions, with the rules that hold after them.
    pub fn put(&mut self, bytes: &[u8], rules: &[FrameRule]) {
        self.bytes.extend_from_slice(bytes);
        let offset = self.bytes.len() as u32;
        self.frame.extend(rules.iter().map(|&rule| crate::FrameRecord { offset, rule }));
    }
}

/// What the kernel puts on a stack to call a signal handler. Offsets count from the start of its `ucontext_t`.
#[derive(Clone, Copy, Debug)]
pub struct SignalFrame {
    /// How many of its bytes lie below the context. A handler starts with the stack pointer there.
    pub below_context: usize,
    /// Moving it by a multiple of this keeps all its parts aligned.
    pub alignment: usize,
    /// The bytes below the interrupted stack pointer that it must leave alone.
    pub red_zone: usize,
    /// A handler starts with the initial floating-point state, which a null [pointer](Host::state_pointer) stands for.
    pub resets_state: bool,
    /// The offset of the flags, and those that a handler starts without.
    pub flags: (usize, usize),
    /// The flags that belong to the interrupted instruction, and must not go on to another.
    pub instruction_flags: usize,
    /// The DWARF numbers of the registers that hold a handler's arguments.
    pub arguments: [u16; 3],
}

/// What the JIT needs to run a target's code in this process: glue in its calling convention, and the layout of what
/// the system gives a signal handler.
pub trait Host: Sync {
    /// The size of what [`write_lazy_entry`](Self::write_lazy_entry) writes, a multiple of 8.
    fn lazy_entry_size(&self) -> usize;

    /// Writes code that stands in for a function at the address `place`. It hands `token` to the
    /// [`lazy_routine`](Self::lazy_routine) at `routine`, which is within the [`Reach`] of addresses.
    fn write_lazy_entry(&self, code: &mut [u8], place: u64, token: u64, routine: u64);

    /// Code that keeps a call's arguments, probes `probed` bytes of stack, calls the C function `resolve` with the
    /// token and the place of the call's return address, and jumps to its result. That place is at a fixed distance
    /// from the call's stack pointer, and must hold the address for as long as the call runs code of the JIT's.
    fn lazy_routine(&self, resolve: u64, probed: u32) -> Routine;

    /// A C function that enters a landing pad. It takes an [array of registers](FrameRegisters::numbers), and the exception.
    fn landing_routine(&self) -> Routine;

    /// A C function that calls its fourth argument with the first three, from a frame that is the last to unwinders.
    fn outermost_routine(&self) -> Routine;

    /// Where the `ucontext_t` of a signal keeps the low word of the register with this DWARF number, in bytes.
    fn context_offset(&self, register: u16) -> Option<usize>;

    /// The rest of what a signal handler finds on its stack.
    fn signal_frame(&self) -> SignalFrame;

    /// Where a signal's context has the address of further state, which is in the same frame. `context` runs to that
    /// frame's end.
    fn state_pointer(&self, context: &[u8]) -> Option<usize>;

    /// The pieces in which an aggregate travels when there are registers for it, or `None` if it goes in memory.
    fn aggregate_pieces(&self, types: &Types, ty: Type) -> Option<Pieces>;

    /// The alignment of an argument that goes on the stack, or `None` if the address of a copy goes there instead.
    fn stack_alignment(&self, types: &Types, ty: Type) -> Option<u32> {
        Some(types.alignment(ty))
    }

    /// How many scalars a call can always pass with none on the stack.
    fn register_arguments(&self) -> usize;
}
