//! The 16 bytes of an instruction: opcode, flags, operands and payload.

use crate::{AtomicOperation, Condition, Effect, FloatCondition, Opcode, Ordering, Payload, SignatureId, Type, Value};
use std::fmt;

/// Promises, which buy speed, and marks, which forbid optimisations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(pub(crate) u8);

impl Flags {
    /// No flags.
    pub const NONE: Flags = Flags(0);
    /// Promises that the result does not wrap as a signed number.
    pub const NO_SIGNED_WRAP: Flags = Flags(1);
    /// Promises that a division does not trap. It may then be deleted, but still not speculated.
    pub const NO_TRAP: Flags = Flags(2);
    /// Promises that a copy's two ranges are equal or apart.
    pub const NO_ALIAS: Flags = Flags(4);
    /// Promises that the loaded memory is never written while the function runs.
    pub const READ_ONLY: Flags = Flags(8);
    /// Promises that a converted float fits the integer, or that the operand of a zero count is not zero.
    pub const IN_RANGE: Flags = Flags(16);
    /// Marks an access that happens exactly as written, in order with other volatile ones.
    pub const VOLATILE: Flags = Flags(32);
    /// Marks an access whose fault is a trap, and not undefined behaviour.
    pub const MAY_TRAP: Flags = Flags(64);
    /// Marks a call that may return again later, as `setjmp` does.
    pub const RETURNS_TWICE: Flags = Flags(128);
    /// Every promise. Dropping these is always right.
    pub const PROMISES: Flags = Flags(31);
    /// Each flag with its spelling in the text form.
    pub const NAMES: [(Flags, &str); 8] = [
        (Self::NO_SIGNED_WRAP, "nsw"),
        (Self::NO_TRAP, "no_trap"),
        (Self::NO_ALIAS, "no_alias"),
        (Self::READ_ONLY, "read_only"),
        (Self::IN_RANGE, "in_range"),
        (Self::VOLATILE, "volatile"),
        (Self::MAY_TRAP, "may_trap"),
        (Self::RETURNS_TWICE, "returns_twice"),
    ];

    /// The flags as the C API and the binary form number them.
    pub const fn to_bits(self) -> u32 {
        self.0 as u32
    }

    /// The flags with this number, if each of its bits is one.
    pub fn from_bits(bits: u32) -> Option<Flags> {
        bits.try_into().ok().map(Flags)
    }

    /// Whether any of `other` is set.
    #[inline]
    pub const fn has(self, other: Flags) -> bool {
        self.0 & other.0 != 0
    }

    /// The flags of either.
    #[inline]
    pub const fn union(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }

    /// These flags, less those of `other`.
    #[inline]
    pub const fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;
    #[inline]
    fn bitor(self, other: Flags) -> Flags {
        self.union(other)
    }
}

impl std::ops::BitAnd for Flags {
    type Output = Flags;
    #[inline]
    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

/// What may be done to float arithmetic although it changes how the result is rounded. Two operations are rearranged
/// only if both allow it. The default allows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatFreedom {
    /// A chain of sums, or of products, may be taken in any order. So may the signs of its zeros.
    pub reorder: bool,
    /// A product and a sum may become one `fma`.
    pub fuse: bool,
}

impl FloatFreedom {
    /// Results are exactly those of IEEE 754.
    pub const NONE: Self = Self { reorder: false, fuse: false };
    /// Both freedoms.
    pub const ALL: Self = Self { reorder: true, fuse: true };

    pub(crate) fn to_detail(self) -> u16 {
        u16::from(self.reorder) | u16::from(self.fuse) << 1
    }
}

/// Why a program trapped. The highest sixteen numbers are Luffer's; a language uses the rest as it likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrapCode(pub u32);

impl TrapCode {
    /// A division or remainder by zero.
    pub const DIVISION_BY_ZERO: TrapCode = TrapCode(u32::MAX);
    /// A signed division or remainder of the minimum by -1.
    pub const DIVISION_OVERFLOW: TrapCode = TrapCode(u32::MAX - 1);
    /// A fault in an access marked [`Flags::MAY_TRAP`].
    pub const MEMORY_FAULT: TrapCode = TrapCode(u32::MAX - 2);
    /// The stack ran out.
    pub const STACK_OVERFLOW: TrapCode = TrapCode(u32::MAX - 3);
    /// An exception was thrown, and nothing catches it.
    pub const UNCAUGHT_EXCEPTION: TrapCode = TrapCode(u32::MAX - 4);
    /// A function of the JIT was called after its removal, or could not be compiled at its first call.
    pub const MISSING_FUNCTION: TrapCode = TrapCode(u32::MAX - 5);
    /// A walk of the roots met a frame that it could not pass.
    pub const INCOMPLETE_WALK: TrapCode = TrapCode(u32::MAX - 7);
    /// The JIT was interrupted.
    pub const INTERRUPTED: TrapCode = TrapCode(u32::MAX - 8);
    /// A sanitiser found undefined behaviour.
    pub const FAILED_CHECK: TrapCode = TrapCode(u32::MAX - 12);
}

impl fmt::Display for TrapCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::DIVISION_BY_ZERO => f.write_str("division by zero"),
            Self::DIVISION_OVERFLOW => f.write_str("division overflow"),
            Self::MEMORY_FAULT => f.write_str("memory fault"),
            Self::STACK_OVERFLOW => f.write_str("stack overflow"),
            Self::UNCAUGHT_EXCEPTION => f.write_str("uncaught exception"),
            Self::MISSING_FUNCTION => f.write_str("missing function"),
            Self::INCOMPLETE_WALK => f.write_str("incomplete walk"),
            Self::INTERRUPTED => f.write_str("interrupted"),
            Self::FAILED_CHECK => f.write_str("undefined behaviour"),
            Self(code) => write!(f, "code {code}"),
        }
    }
}

/// An instruction, less its results, place and edges. Unused fields are zero, so equal data is an equal operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstData {
    /// The operation.
    pub opcode: Opcode,
    /// Its promises and marks.
    pub flags: Flags,
    /// The small part of its [`Payload`](crate::Payload).
    pub detail: u16,
    /// Up to three operands, or the start and length of a list in the pool. The last field is also the immediate.
    pub(crate) fields: [Value; 3],
}

const _: () = assert!(size_of::<InstData>() == 16);

impl InstData {
    /// An instruction with a fixed number of operands. [`Function::make`](crate::Function::make) takes any.
    #[inline]
    pub fn new(opcode: Opcode, operands: &[Value]) -> Self {
        debug_assert_eq!(usize::from(opcode.operand_count()), operands.len(), "operands of {opcode:?}");
        let fields = [0, 1, 2].map(|index| operands.get(index).copied().unwrap_or(Value(0)));
        Self { opcode, flags: Flags::NONE, detail: 0, fields }
    }

    /// A comparison of integers, pointers or booleans.
    #[inline]
    pub fn compare(condition: Condition, a: Value, b: Value) -> Self {
        Self::new(Opcode::Compare, &[a, b]).with_detail(condition as u16)
    }

    /// A comparison of floats.
    #[inline]
    pub fn float_compare(condition: FloatCondition, a: Value, b: Value) -> Self {
        Self::new(Opcode::FloatCompare, &[a, b]).with_detail(condition as u16)
    }

    /// A plain load.
    #[inline]
    pub fn load(address: Value, offset: i32) -> Self {
        Self::new(Opcode::Load, &[address]).with_immediate(offset as u32)
    }

    /// A plain store.
    #[inline]
    pub fn store(address: Value, offset: i32, value: Value) -> Self {
        Self::new(Opcode::Store, &[address, value]).with_immediate(offset as u32)
    }

    /// Its promises and marks.
    #[inline]
    pub fn flags(&self) -> Flags {
        self.flags
    }

    /// Takes these flags off.
    #[inline]
    pub fn drop_flags(&mut self, flags: Flags) {
        self.flags = self.flags.without(flags);
    }

    /// The same with these flags.
    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// The same with this detail.
    #[inline]
    pub fn with_detail(self, detail: u16) -> Self {
        Self { detail, ..self }
    }

    /// The same with this immediate. An operation of three operands has none.
    #[inline]
    pub fn with_immediate(mut self, immediate: u32) -> Self {
        debug_assert_ne!(self.opcode.operand_count(), 3);
        self.fields[2] = Value(immediate);
        self
    }

    /// One of a fixed number of operands.
    #[inline]
    pub fn operand(&self, index: usize) -> Value {
        debug_assert!(index < self.opcode.operand_count().into() && self.opcode.operand_count() != Opcode::VARIABLE);
        self.fields[index]
    }

    /// Replaces one of a fixed number of operands.
    #[inline]
    pub fn set_operand(&mut self, index: usize, value: Value) {
        debug_assert!(index < self.opcode.operand_count().into() && self.opcode.operand_count() != Opcode::VARIABLE);
        self.fields[index] = value;
    }

    /// The large part of the payload, uninterpreted.
    #[inline]
    pub fn immediate(&self) -> u32 {
        self.fields[2].0
    }

    /// The condition of a `cmp`.
    #[inline]
    pub fn condition(&self) -> Condition {
        Condition::ALL[usize::from(self.detail)]
    }

    /// The condition of an `fcmp`.
    #[inline]
    pub fn float_condition(&self) -> FloatCondition {
        FloatCondition::ALL[usize::from(self.detail)]
    }

    /// The lane of an `extract_lane` or `insert_lane`.
    #[inline]
    pub fn lane(&self) -> u32 {
        self.detail.into()
    }

    /// What may be done to an `fadd`, `fsub`, `fmul` or `fdiv`. Nothing, for any other operation.
    #[inline]
    pub fn freedom(&self) -> FloatFreedom {
        let bits = if self.opcode.info().payload == Payload::Freedom { self.detail } else { 0 };
        FloatFreedom { reorder: bits & 1 != 0, fuse: bits & 2 != 0 }
    }

    /// The same with this freedom, if it is an operation that takes one.
    #[inline]
    pub fn with_freedom(self, freedom: FloatFreedom) -> Self {
        if self.opcode.info().payload == Payload::Freedom { self.with_detail(freedom.to_detail()) } else { self }
    }

    /// What a `routine` calls.
    #[inline]
    pub fn routine(&self) -> crate::Routine {
        crate::Routine::ALL[usize::from(self.detail)]
    }

    /// What a `gather` multiplies its indices by.
    #[inline]
    pub fn scale(&self) -> u32 {
        self.detail.into()
    }

    /// The byte offset of a `load` or `store`.
    #[inline]
    pub fn offset(&self) -> i32 {
        self.immediate() as i32
    }

    /// The alias class of a `load` or `store`. Accesses of two different nonzero classes promise not to overlap.
    #[inline]
    pub fn alias_class(&self) -> u16 {
        self.detail
    }

    /// The ordering of an atomic operation or fence.
    #[inline]
    pub fn ordering(&self) -> Ordering {
        Ordering::ALL[usize::from(self.detail & 0xff)]
    }

    /// The operation of an `atomic_update`.
    #[inline]
    pub fn atomic_operation(&self) -> AtomicOperation {
        AtomicOperation::ALL[usize::from(self.detail >> 8)]
    }

    /// The signature of a call. That of a variadic call lists every argument passed.
    #[inline]
    pub fn signature(&self) -> SignatureId {
        SignatureId(self.immediate())
    }

    /// The action of a `try_call`, in its function's [`ExceptionTable`](crate::ExceptionTable).
    #[inline]
    pub fn action(&self) -> u16 {
        self.detail
    }

    /// The type of a `va_arg_aggregate`.
    #[inline]
    pub fn aggregate_type(&self) -> Type {
        Type(self.immediate())
    }

    /// The code of a `trap`.
    #[inline]
    pub fn trap_code(&self) -> TrapCode {
        TrapCode(self.immediate())
    }

    /// Whether it has no effect at all: it may be deleted, merged and, without its promises, speculated.
    #[inline]
    pub fn is_pure(&self) -> bool {
        self.opcode.effect() == Effect::Pure
    }

    /// Whether it may be deleted when nothing uses its results.
    #[inline]
    pub fn is_removable(&self) -> bool {
        match self.opcode.effect() {
            Effect::Pure | Effect::Opaque => true,
            Effect::Trap => self.flags.has(Flags::NO_TRAP),
            Effect::Read => !self.flags.has(Flags::VOLATILE | Flags::MAY_TRAP),
            Effect::Write | Effect::Barrier | Effect::Terminator => false,
        }
    }

    /// Whether it may trap, or call something that does. No store moves across such an instruction.
    #[inline]
    pub fn may_trap(&self) -> bool {
        match self.opcode.effect() {
            Effect::Trap => !self.flags.has(Flags::NO_TRAP),
            _ => self.flags.has(Flags::MAY_TRAP) || self.opcode.is_call() || self.opcode == Opcode::Trap,
        }
    }

    /// Whether it may change memory.
    #[inline]
    pub fn writes_memory(&self) -> bool {
        matches!(self.opcode.effect(), Effect::Write | Effect::Barrier) || self.opcode == Opcode::TailCall
    }
}
