//! The machine instruction that selection hands to the allocators and they hand to the emitter.
//!
//! An [`Inst`] holds no registers: those are its operands, which the allocators see. Its [`Form`] says what the
//! operands are, in order. `rm` there stands for the operands of its [`Place`], from none to two.
//!
//! An instruction that sets flags carries their consumer with it, as a [`Then`]. So nothing comes between a
//! comparison and its branch, and the flags are dead between instructions, except after [`Then::Keep`].

use crate::encode::{Alu, Condition, Length, Masking, Opcode, Reg, Shift, opcode};
use luffer_codegen::select::Bulk;
use luffer_codegen::{Classes, PReg};

/// One machine instruction, or a fixed sequence of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Inst {
    pub form: Form,
    pub then: Then,
    /// The opcode. A form that picks its own takes only the size from it.
    pub opcode: Opcode,
    pub immediate: i32,
    /// For a call that stops exceptions, its action in the function's table.
    pub action: u16,
    pub place: Place,
    /// For a vector instruction, how much of its registers it works on.
    pub length: Length,
    pub decoration: Decoration,
}

const _: () = assert!(size_of::<Inst>() == 28);

impl Inst {
    #[inline]
    pub const fn new(form: Form, opcode: Opcode) -> Inst {
        let (place, length, decoration) = (Place::new(Anchor::Operand, 0), Length::Xmm, Decoration::None);
        Inst { form, then: Then::Nothing, opcode, immediate: 0, action: 0, place, length, decoration }
    }

    /// An instruction that needs neither an opcode nor a size.
    #[inline]
    pub const fn of(form: Form) -> Inst {
        Inst::new(form, opcode::LOAD)
    }
}

/// How an instruction is encoded, and what its operands are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Encodes nothing: it defines the arguments, or leaves the work to its [`Then`].
    Nothing,
    /// `opcode reg, rm`, where `reg` is the first operand.
    Reg,
    /// As `Reg`, with the immediate as a byte.
    RegByte,
    /// An instruction on vector or mask registers, floats included. It has the immediate if its opcode takes one.
    Vector(Layout),
    /// `opcode rm`.
    Digit,
    /// As `Digit`, with the immediate as a byte.
    DigitByte,
    /// `result, a, rm`, where the result is in the place of `a`, which may be a slot.
    Alu(Alu),
    /// `op rm, immediate`.
    AluImmediate(Alu),
    /// `result, a, b`: `add` or `lea`, as the registers allow.
    Add,
    /// `result, a`: `add`, `inc`, `dec` or `lea`.
    AddImmediate,
    /// `op rm, immediate`.
    Shift(Shift),
    /// `result, a`: a left shift by one to three, or `lea`.
    Scale,
    /// `result, rm`: `imul` by the immediate.
    MultiplyImmediate,
    /// `result, vvvv, rm`, on general registers with a VEX prefix.
    Vex,
    /// `result`, in place.
    ByteSwap,
    /// `mov rm, immediate`.
    StoreImmediate,
    /// `test rm, immediate`.
    TestImmediate,
    /// Compares `rm` with zero, unless the flags already say what is asked.
    CompareZero,
    /// `reg, rm`: `ucomiss` or `ucomisd`, whose consumer must take an unordered outcome for "not equal".
    FloatEquality,
    /// `rax, rdx, rax, rm`: extends the dividend and divides. The immediate is the trap code.
    Divide,
    /// `result`: the bits in the place.
    Integer,
    /// `result`: all ones, in a vector register.
    Ones,
    /// `result`: an address from the GOT, plus the immediate.
    GotAddress,
    /// `result`, in place: adds the offset from the thread pointer of the symbol that the immediate numbers.
    AddThreadOffset,
    /// `result`, in `rax`: a call of `__tls_get_addr` for the symbol that the immediate numbers.
    ThreadAddress,
    /// An operation of the x87 unit, through the frame's scratch memory.
    X87(X87),
    /// The quotient of two unsigned 128-bit numbers; see `emit::sequences`.
    DivideWide,
    /// `old, scratch, operand, rm`: a compare-exchange loop. The immediate is 1 to invert the outcome.
    AtomicLoop(Alu),
    /// `scratch, address, size`: touches each page of a range, where a fault is a trap.
    TouchPages { writes: bool },
    /// A fence that orders earlier stores before later loads.
    Fence,
    /// `result, scratch, size`: takes stack, aligned to the immediate.
    Alloca,
    /// `result`: a copy of this register, which the allocators do not hand out.
    ReadRegister(Reg),
    /// `value`: sets a register that no allocator hands out.
    WriteRegister(Reg),
    /// Emits nothing, and makes its place the stack map.
    Roots,
    /// `scratch`: a step of the stack protector.
    Guard(luffer_codegen::select::GuardStep),
    /// `rm, ...`: a call, whose callee pops as many bytes as the immediate says.
    Call,
    /// `arguments...`: a call of a function of the C library.
    CallBulk(Bulk),
    /// `results..., arguments...`: a call that stands in for an operation.
    CallRoutine(luffer_ir::Routine),
    /// As `Call`, and sets `esi` to whether the callee unwound. The callee has this many x87 results.
    TryCall(u8),
    /// As `Call`, and goes on in the same way if the callee unwinds. The callee pops nothing.
    CallThatStops,
    /// As `Call`, and takes edge 0 if the callee unwinds and edge 1 if it returns. The callee pops nothing.
    CallWithUnwindEdge,
    /// The statement of the frame's plan whose index is the immediate.
    InlineAssembly,
    /// `rm, ...`: the epilogue and a jump. The immediate is the size of the stack arguments.
    TailCall,
    /// The epilogue and `ret`.
    Return,
    /// `value, scratch, scratch`: the `switch` whose handle is the immediate.
    Switch {
        /// The value fills its register.
        is_extended: bool,
    },
    /// `rm`: jumps to a label's address.
    IndirectJump,
    /// Traps, with the immediate as the code.
    Trap,
    /// Is never reached.
    Unreachable,
}

/// The operands of a vector instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Layout {
    /// `reg, rm`, either of which may be the result.
    Unary,
    /// `result, a, rm`. Without AVX the result is in the place of `a`.
    Binary,
    /// `result, old, a, rm`, where the result is in the place of `old`.
    Ternary,
    /// `result, rm`, for an opcode with a digit. Without AVX the result is in the place of `rm`.
    Shift,
    /// `result, rm`, for an opcode that writes only the low lane and so would wait for the register's old value.
    Merge,
    /// `result, a, rm, selector`: AVX's blend by a vector.
    Blend,
    /// `result, addend, a, rm`: a fused multiply-add in the form that the registers allow. The opcode is that of 132.
    Fused,
    /// `result, a, b, rm`, where `rm` is the addend and the result is in the place of `a`.
    FusedWithAddend,
    /// `result, scratch, mask, rm`, where the index is a vector. With no `mask` all lanes are on.
    Gather,
}

/// What EVEX adds to a vector instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Decoration {
    None,
    /// One more operand follows the others, and chooses the lanes.
    Masked(Masking),
    /// `rm` is one lane, which serves for all.
    Broadcast,
}

/// The operations on `f80`, which is 16 opaque bytes in a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum X87 {
    /// `result, a, b`.
    Add,
    Sub,
    Mul,
    Div,
    /// `a, b`: sets the flags as `ucomisd` would.
    Compare,
    /// `a, b`: as [`Form::FloatEquality`].
    Equality,
    /// `result, a`.
    FromF32,
    FromF64,
    FromI64,
    ToF32,
    ToF64,
    /// `result, a`: truncates, and gives the minimum when out of range.
    ToI64,
    /// `a`: pushes a result for the caller.
    Push,
    /// `result`: pops a result of a callee.
    Pop,
}

/// What is done with the flags that an instruction sets. Any operands follow those of the form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Then {
    Nothing,
    /// The next instruction reads them.
    Keep,
    /// Takes edge 0 if the condition holds, and edge 1 if not.
    Branch(Condition),
    /// `result`: 1 or 0, in the whole register.
    Set(Condition),
    /// `result, if_true, if_false`, of 32 bits or in vector registers.
    Select(Condition),
    /// As `Select`, of 64 bits.
    SelectWide(Condition),
    /// As `Select`, of 32 bytes.
    SelectYmm(Condition),
    /// As `Select`, of 64 bytes.
    SelectZmm(Condition),
    /// Traps with "division by zero" if the condition holds.
    TrapZero(Condition),
    /// Traps with "division overflow" if the condition holds.
    TrapOverflow(Condition),
}

/// What a [`Place`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// Not an address: the place is the operand itself, in a register or a spill slot.
    Operand,
    /// The address in an operand.
    Register,
    /// Zero.
    Absolute,
    /// The frame's slots and other fixed areas.
    Locals,
    /// The stack arguments of this function.
    Incoming,
    /// The stack arguments of the next call.
    Outgoing,
    /// The symbol numbered `id`.
    Symbol,
    /// Its entry in the GOT.
    Got,
    /// The GOT entry with its offset from the thread pointer.
    ThreadOffsetInGot,
    /// The thread pointer.
    Thread,
    /// A constant of four bytes.
    Bits32,
    /// A constant of eight bytes.
    Bits64,
    /// The constant of the function's pool whose number is `id`.
    Pooled,
}

/// An `r/m` operand without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub anchor: Anchor,
    /// The shift of the index, which is the place's last operand, or [`Place::NO_INDEX`].
    pub scale: u8,
    /// Where its operands start among the instruction's.
    pub first: u8,
    /// A fault here is a trap.
    pub may_fault: bool,
    pub id: u32,
    pub displacement: i32,
}

impl Place {
    pub const NO_INDEX: u8 = u8::MAX;

    #[inline]
    pub const fn new(anchor: Anchor, displacement: i32) -> Place {
        Place { anchor, scale: Place::NO_INDEX, first: 0, may_fault: false, id: 0, displacement }
    }

    #[inline]
    pub const fn with_id(anchor: Anchor, id: u32, displacement: i32) -> Place {
        Place { id, ..Place::new(anchor, displacement) }
    }

    /// A constant, whose bits take the room of `id` and `displacement`.
    #[inline]
    pub const fn constant(anchor: Anchor, bits: u64) -> Place {
        Place::with_id(anchor, (bits >> 32) as u32, bits as i32)
    }

    #[inline]
    pub const fn bits(&self) -> u64 {
        (self.id as u64) << 32 | self.displacement as u32 as u64
    }
}

/// The allocators number registers as the encoder does.
pub(crate) const CLASSES: Classes = Classes::new(16, 32, 8);

/// The allocators' name for a register.
#[inline]
pub(crate) const fn allocated(register: Reg) -> PReg {
    PReg::new(register.0)
}

/// The encoder's name for a register.
#[inline]
pub(crate) const fn encoded(register: PReg) -> Reg {
    Reg(register.index() as u8)
}
