//! The machine instruction that selection hands to the allocators and they hand to the emitter.
//!
//! An [`Inst`] is a word with holes, and says which hole each operand's register goes in. Nothing that an allocator
//! adds changes the flags, so they pass from one instruction of a block to a later one unseen.

use crate::encode::{Condition, Reg};
use luffer_codegen::select::{Area, Bulk, CallKind};
use luffer_codegen::{Access, Classes};
use luffer_ir::{AtomicOperation, Symbol, TrapCode};

/// The allocators number registers as [`Reg`] does.
pub(crate) const CLASSES: Classes = Classes::new(32, 32, 0);

/// One machine instruction, or a fixed sequence of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Inst {
    pub form: Form,
    pub word: u32,
    /// For each of the first operands, where its field starts in the word, or [`Inst::NO_FIELD`].
    pub fields: [u8; 4],
}

const _: () = assert!(size_of::<Inst>() <= 28);

impl Inst {
    pub const NO_FIELD: u8 = u8::MAX;

    #[inline]
    pub const fn of(form: Form) -> Inst {
        Inst { form, word: 0, fields: [Inst::NO_FIELD; 4] }
    }
}

/// What the emitter makes of an instruction. Where operands are listed, they have no fields in the word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Encodes nothing.
    Nothing,
    /// The word, which leaves the flags alone.
    Plain,
    /// The word, which sets the flags.
    Flags,
    /// The word, which adds this to a register of 64 bits. An earlier access may do that in its place.
    Step(i16),
    /// `register, base`: the word is a [`Transfer`](crate::encode::opcode::Transfer). There is no `register` for a
    /// store of zero or a prefetch, and no `base` in the frame.
    Access {
        place: Place,
        care: Care,
        has_register: bool,
    },
    /// `first, second, base`: the same, for neighbouring places. A bit of `zeros` says which is `xzr` and left out.
    Pair {
        place: Place,
        zeros: u8,
    },
    /// The word, an access whose fault is a trap.
    MayFault,
    /// A constant in a general register.
    Integer([u32; 2]),
    /// A constant of 32 or 64 bits in a vector register.
    Float {
        bits: [u32; 2],
        is_double: bool,
    },
    /// A vector with these bits in both halves.
    Halves([u32; 2]),
    /// A vector with these bytes.
    Vector([u8; 16]),
    /// The address of a place in the frame.
    Address(Area, i32),
    /// The address of a symbol, plus an offset.
    Symbol(Symbol, i32),
    /// The page that holds it.
    Page(Symbol, i32),
    /// `result`: the offset from the thread pointer of a thread-local, or with [`Access::ThreadOffset`] its address.
    ThreadLocal(Symbol, Access),
    /// `result`, in `x0`: a call that gives the address of a thread-local.
    ThreadAddress(Symbol),
    /// The word, if it is not zero, and then edge 0 if the condition holds and edge 1 if not.
    Branch(Condition),
    /// The word is a `cbz` or a `tbz`, or their opposite.
    BranchOnRegister,
    /// The word is a branch that skips the trap.
    TrapUnless(TrapCode),
    /// `old, operand, address`: a loop of exclusive accesses.
    AtomicLoop(AtomicOperation, Exclusive),
    /// `old, expected, new, address`: the same, which leaves the flags equal if it wrote.
    CompareExchange(Exclusive),
    /// `address, size`: reads a byte of each page of a range, and may write it back.
    TouchPages {
        writes: bool,
    },
    /// The quotient of two unsigned 128-bit numbers; see `emit::sequences`.
    DivideWide,
    /// `result, size`: takes stack, with this alignment.
    Alloca(u32),
    /// Emits nothing, and makes this offset among the locals the stack map.
    Roots(i32),
    /// `scratch`: a step of the stack protector.
    Guard(luffer_codegen::select::GuardStep),
    /// `result, address`: takes the signature off a return address.
    StripSignature,
    /// `callee, ...`, unless the word is a symbol's handle.
    Call {
        kind: CallKind,
        is_direct: bool,
    },
    /// A call of a function of the C library.
    CallBulk(Bulk),
    /// A call of one of libgcc's.
    CallRoutine(luffer_ir::Routine),
    /// The statement of inline assembly whose index is the word.
    Assembly,
    /// The epilogue and `ret`.
    Return,
    /// `value, scratch`: the `switch` whose handle is the word.
    Switch {
        is_wide: bool,
    },
    /// The word, which jumps to a label's address.
    IndirectJump,
    Trap(TrapCode),
    Unreachable,
}

/// An address that has no index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub anchor: Anchor,
    pub offset: i32,
}

/// What a [`Place`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// The address in the last operand.
    Register,
    Frame(Area),
    /// A symbol. The last operand holds the page of the place.
    Symbol(Symbol),
}

/// What an access must keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Care {
    /// It may be joined with a neighbour.
    None,
    /// It stays one access of its own size.
    Exact,
    /// So does this, and a fault in it is a trap.
    MayFault,
}

/// How a loop of exclusive accesses loads and stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Exclusive {
    /// The logarithm of the size.
    pub scale: u8,
    pub acquires: bool,
    pub releases: bool,
    pub may_fault: bool,
}

/// Bits as a form holds them, so that it needs no alignment of eight.
#[inline]
pub(crate) const fn split(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

#[inline]
pub(crate) const fn joined([low, high]: [u32; 2]) -> u64 {
    (high as u64) << 32 | low as u64
}

/// Where an indirect tail call has its callee. The epilogue leaves it alone.
pub(crate) const TAIL_CALLEE: Reg = Reg::x(15);
