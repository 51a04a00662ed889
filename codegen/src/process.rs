//! What the JIT asks of a target: scraps of machine code, and the layout of what the kernel gives a signal handler.

use luffer_ir::{Pieces, Type, Types};

/// A piece of fixed machine code.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    /// The instructions.
    pub bytes: Vec<u8>,
    /// How they change the frame.
    pub frame: Vec<crate::FrameRecord>,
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
    /// The offset of the pointer to the floating-point state, which is in the frame. Null means the initial state.
    pub state_pointer: usize,
    /// The offset of the flags, and those that a handler starts without.
    pub flags: (usize, usize),
    /// The DWARF numbers of the registers that hold a handler's arguments.
    pub arguments: [u16; 3],
}

/// What running code in this process needs to know of a 64-bit little-endian target.
pub trait Process: Sync {
    /// The size of what [`write_jump`](Self::write_jump) writes, a multiple of 8.
    fn jump_size(&self) -> usize;

    /// Writes a jump to the address held in a pointer, which is `distance` bytes from the start of `code`.
    fn write_jump(&self, code: &mut [u8], distance: i64);

    /// Code for the start of a call, which reads each page of the next `bytes` of stack and changes no argument.
    /// Its length is a multiple of 8.
    fn stack_probe(&self, bytes: u32) -> Vec<u8>;

    /// The size of what [`write_lazy_entry`](Self::write_lazy_entry) writes, a multiple of 8.
    fn lazy_entry_size(&self) -> usize;

    /// Writes code that stands in for a function. It jumps to the [`lazy_routine`](Self::lazy_routine), which is
    /// `distance` bytes from the start of `code`, and hands it `token`.
    fn write_lazy_entry(&self, code: &mut [u8], token: u64, distance: i64);

    /// Code that keeps a call's arguments, probes `probed` bytes of stack, calls the C function `resolve` with the
    /// token and the place of the call's return address, and jumps to its result.
    fn lazy_routine(&self, resolve: u64, probed: u32) -> Routine;

    /// A C function that enters a landing pad. It takes an array of registers by DWARF number, and the exception.
    fn landing_routine(&self) -> Routine;

    /// A C function that calls its fourth argument with the first three, from a frame that is the last to unwinders.
    fn outermost_routine(&self) -> Routine;

    /// Where the `ucontext_t` of a signal keeps the integer register with this DWARF number, in bytes.
    fn context_offset(&self, register: u16) -> Option<usize>;

    /// The rest of what a signal handler finds on its stack.
    fn signal_frame(&self) -> SignalFrame;

    /// The pieces in which an aggregate travels when there are registers for it, or `None` if it goes in memory.
    fn aggregate_pieces(&self, types: &Types, ty: Type) -> Option<Pieces>;

    /// How many scalars a call can always pass with none on the stack.
    fn register_arguments(&self) -> usize;
}
