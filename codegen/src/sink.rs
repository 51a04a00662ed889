//! The two traits between a target and the allocators.
//!
//! A target's selector writes instructions over virtual registers to a [`Sink`]. The sink gives them registers
//! and hands them to the target's [`Emitter`], with moves, jumps and labels in between.
//!
//! The selector first *declares* the function: its blocks and, if [`Sink::needs_outline`], its edges and the
//! values that cross blocks. Then it *fills* each block, in the order of declaration: `start_block`, instructions,
//! and one `jump` or `terminator`. Every block must be reachable, and must have a predecessor that comes before
//! it, as in reverse postorder. Block 0 is the entry and has neither parameters nor predecessors: arguments
//! arrive as the fixed definitions of its first instruction, which need encode nothing.

use crate::{Effects, FramePlaces, Kind, Location, Mark, Operand, PReg, RegSet, VReg};

/// A block of machine instructions, numbered from 0 in the order of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(pub u32);

impl Block {
    /// Its place in a table.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A place in the emitted code. Labels are small numbers that the allocators choose; they are not block numbers,
/// and may be named before they are bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

/// One way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct Edge<'a> {
    /// Where it leads.
    pub target: Block,
    /// A value for each of the target's parameters, of the same class and at least as wide.
    pub arguments: &'a [VReg],
    /// How likely it is, relative to the block's other edges. Give all of them 0 when nothing is known, and loops
    /// and cold blocks decide.
    pub weight: u32,
}

/// Receives a function from a selector.
pub trait Sink {
    /// The target's instruction without its registers: opcode, immediates, symbols.
    type Inst: Copy;

    /// Whether [`declare_edge`](Self::declare_edge) and [`declare_use`](Self::declare_use) must be called.
    fn needs_outline(&self) -> bool;

    /// A fresh virtual register. They are numbered from 0, constants included.
    fn new_vreg(&mut self, kind: Kind) -> VReg;

    /// A value that [`Emitter::constant`] can make from nothing, such as a number or an address. It has no
    /// position: any block may use it, undeclared, and the allocator makes it where that is cheapest. Use one
    /// register for all uses of a constant, so that a loop can keep it.
    fn constant(&mut self, kind: Kind, inst: Self::Inst, needs_frame: bool) -> VReg;

    /// Declares the next block. A `cold` one (it traps, unwinds or never returns) is laid out last.
    fn declare_block(&mut self, parameters: &[VReg], cold: bool) -> Block;

    /// Declares an edge, once for each time that a terminator will list it. Both blocks must be declared.
    fn declare_edge(&mut self, from: Block, to: Block);

    /// Declares that `vreg` is an operand or a block argument in `used_in`. Calls with both blocks equal are
    /// optional, and so are repeats; declaring too much is harmless.
    fn declare_use(&mut self, vreg: VReg, defined_in: Block, used_in: Block);

    /// Declares that the function will make a call with [`Effects::returns_twice`].
    fn declare_returns_twice(&mut self);

    /// Declares that fixed operands or clobbers will name these callee-saved registers, or that an instruction
    /// has too many operands to do without them.
    fn declare_registers(&mut self, registers: RegSet);

    /// Starts to fill the next block.
    fn start_block(&mut self, block: Block);

    /// Sets the source location of the instructions that follow.
    fn set_source(&mut self, source: u32);

    /// Adds an instruction with effects.
    fn inst_with(&mut self, inst: Self::Inst, operands: &[Operand], effects: Effects);

    /// Adds an instruction that touches no register but its operands, and not the frame.
    #[inline]
    fn inst(&mut self, inst: Self::Inst, operands: &[Operand]) {
        self.inst_with(inst, operands, Effects::NONE);
    }

    /// Defines `to` as `from`, which is of the same class and at least as wide.
    fn copy(&mut self, to: VReg, from: VReg);

    /// Ends the block with a jump.
    fn jump(&mut self, target: Block, arguments: &[VReg]);

    /// Ends the block with an instruction that leaves by one of `edges`, or by none: a return, a tail call, a trap.
    ///
    /// Edges may be critical or repeated. The emitter gets a label for each in [`Site::targets`], and any moves go
    /// behind that label. So jump tables, landing pads and *block addresses* must all be made of those labels: the
    /// address of a block is the label of the indirect jump's edge to it.
    ///
    /// A terminator may define values, as a call with an unwind edge does. They hold on every edge, and may be
    /// arguments. The operands of a return or a tail call should be fixed, since the epilogue comes first.
    fn terminator(&mut self, inst: Self::Inst, operands: &[Operand], effects: Effects, edges: &[Edge<'_>]);
}

/// What the allocator needs of the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The callee-saved registers that the function writes. Of a [partly saved](crate::PartlySaved) one, it need
    /// save only that part.
    pub saved: RegSet,
    /// The size of the spill area, a multiple of 8. Its lowest address must be a multiple of 16 if the function
    /// has vectors. At `-O0` it is `None`: the size is known only at [`Emitter::finish`].
    pub spill_bytes: Option<u32>,
    /// If the area starts at a multiple of this, every slot is aligned to its size. That is only for speed: moves and
    /// operands of more than 16 bytes must do without it.
    pub spill_alignment: u32,
}

/// How a run of code begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// It is the top of a hot loop or the target of a hot jump, and worth padding for.
    pub align: bool,
    /// The prologue has run when control arrives. It has not in the early exits of a shrink-wrapped function.
    pub framed: bool,
}

/// The circumstances of one emitted instruction.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    /// Where each operand is, in the selector's order.
    pub locations: &'a [Location],
    /// For a terminator, where each edge leads, in the selector's order.
    pub targets: &'a [Label],
    /// For a terminator, the label that will be bound next, if control may fall into it. The terminator must jump
    /// to every other target itself.
    pub next: Option<Label>,
    /// The source location.
    pub source: u32,
    /// A register may hold more than 16 bytes, and nothing has [cleared](Emitter::clears_wide_registers) it since.
    pub follows_wide: bool,
}

/// Encodes allocated code, in its final order.
///
/// Moves and constants may come between any two instructions, so they must leave the flags alone if the target
/// ever keeps flags from one instruction to the next.
pub trait Emitter {
    /// As [`Sink::Inst`].
    type Inst: Copy;

    /// Whether one instruction saves two callee-saved registers, which makes each cheaper to use.
    const SAVES_IN_PAIRS: bool = false;

    /// Whether the next instruction depends on this one through something but operands and memory, such as flags, so
    /// that no label may come between them.
    fn is_tied_to_next(_: &Self::Inst) -> bool {
        false
    }

    /// Whether vector registers hold nothing past their first 16 bytes after this instruction, but for its results. It
    /// calls or leaves the function, and the emitter clears those parts first if it [follows](Site::follows_wide) a use.
    fn clears_wide_registers(_: &Self::Inst) -> bool {
        false
    }

    /// Starts the function, with no frame yet. Emits nothing.
    fn begin(&mut self, frame: Frame);

    /// Sets up the frame, without changing an allocatable register. It is called at most once on any path, though
    /// perhaps in several places, and not at all if nothing needs a frame. Until the next [`bind`](Self::bind), and
    /// after a `bind` that is [`framed`](Entry::framed), a return or a tail call must emit the epilogue first.
    fn prologue(&mut self);

    /// Binds `label` here.
    fn bind(&mut self, label: Label, entry: Entry);

    /// Encodes an instruction. One that is not [`unique`](Effects::unique) may be emitted more than once; every
    /// copy of an indirect jump gets the same targets.
    fn inst(&mut self, inst: &Self::Inst, site: &Site<'_>);

    /// Gives the moves and jumps that follow a source location. Otherwise they have the last instruction's.
    fn set_source(&mut self, _source: u32) {}

    /// Has its [`Buffer`](crate::code::Buffer) note a mark. Without that, debuggers find no variable in a register.
    fn mark(&mut self, _mark: Mark) {}

    /// Where the frame's parts are once the prologue has run. Debuggers need that too.
    fn frame_places(&self) -> Option<FramePlaces> {
        None
    }

    /// Moves, spills or reloads a value. The two places differ, and at most one is a slot.
    fn copy(&mut self, kind: Kind, to: Location, from: Location);

    /// Makes a [constant](Sink::constant) in `to`, changing no other register.
    fn constant(&mut self, inst: &Self::Inst, to: PReg);

    /// Makes a constant in a slot without a register, if it can, and says whether it did.
    fn store_directly(&mut self, _inst: &Self::Inst, _kind: Kind, _to: Location) -> bool {
        false
    }

    /// Makes a constant in a slot, by way of a register if need be.
    fn store_constant(&mut self, inst: &Self::Inst, kind: Kind, to: Location, via: PReg) {
        if !self.store_directly(inst, kind, to) {
            self.constant(inst, via);
            self.copy(kind, to, Location::Reg(via));
        }
    }

    /// Jumps to `label`.
    fn jump(&mut self, label: Label);

    /// Ends the function, whose spill area has this size.
    fn finish(&mut self, spill_bytes: u32);
}
