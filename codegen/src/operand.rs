//! What the allocators see of an instruction: its operands and its effects.
//!
//! An instruction runs in two steps. *Early*, it reads its uses and may write its early definitions. *Late*, it
//! destroys its clobbers, may still read its late uses, and writes its definitions. Two operands share a
//! register only if they hold the same value, or if one is a plain use and the other a plain definition.
//!
//! ```
//! # use luffer_codegen::{Operand, VReg};
//! # let (sum, a, b) = (VReg(0), VReg(1), VReg(2));
//! // A two-address addition: overwrites operand 1, which may change places with operand 2, which may be in memory.
//! let operands = [Operand::def(sum).reuse(1).commutable(), Operand::read(a), Operand::read(b).or_memory()];
//! ```

use crate::{PReg, RegSet, VReg};
use std::fmt;

/// When an operand is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before anything is written.
    Use,
    /// Read to the end: shares no register with a definition or a clobber.
    LateUse,
    /// Written after every plain use is read.
    Def,
    /// Written at any time: shares no register with another operand.
    EarlyDef,
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// In any register of its class.
    Register,
    /// In this register.
    Fixed(PReg),
    /// A definition, in the same place as the use with this index.
    Reuse(u8),
    /// A definition in any register, best in that of the use with this index.
    Near(u8),
    /// In its spill slot.
    Slot,
}

/// One virtual register that an instruction reads or writes. Start from a role, and add constraints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// The value.
    pub vreg: VReg,
    /// When it is read or written.
    pub role: Role,
    /// Where it may be.
    pub constraint: Constraint,
    flags: u8,
}

const _: () = assert!(size_of::<Operand>() == 8);

impl Operand {
    const MEMORY: u8 = 1;
    const COMMUTABLE: u8 = 2;
    const LOW: u8 = 4;

    #[inline]
    const fn new(vreg: VReg, role: Role) -> Operand {
        Operand { vreg, role, constraint: Constraint::Register, flags: 0 }
    }

    /// A use, in any register.
    #[inline]
    pub const fn read(vreg: VReg) -> Operand {
        Operand::new(vreg, Role::Use)
    }

    /// A late use, in any register.
    #[inline]
    pub const fn read_late(vreg: VReg) -> Operand {
        Operand::new(vreg, Role::LateUse)
    }

    /// A definition, in any register that the instruction does not clobber.
    #[inline]
    pub const fn def(vreg: VReg) -> Operand {
        Operand::new(vreg, Role::Def)
    }

    /// An early definition, in any register that the instruction does not clobber.
    #[inline]
    pub const fn def_early(vreg: VReg) -> Operand {
        Operand::new(vreg, Role::EarlyDef)
    }

    /// A scratch register: an early definition of a fresh `vreg` that nothing reads.
    #[inline]
    pub const fn temp(vreg: VReg) -> Operand {
        Operand::def_early(vreg)
    }

    /// An entry of a stack map: the value is in its slot throughout the instruction, and is read back from there
    /// afterwards, so a collector may change it. Not for constants.
    #[inline]
    pub const fn in_slot(vreg: VReg) -> Operand {
        Operand { constraint: Constraint::Slot, ..Operand::read_late(vreg) }
    }

    /// Puts the operand in `register`. A fixed definition may name a clobbered register. A fixed use is left
    /// intact unless a definition or a clobber names its register.
    #[inline]
    pub const fn fixed(self, register: PReg) -> Operand {
        Operand { constraint: Constraint::Fixed(register), ..self }
    }

    /// Puts a plain definition where operand `input` is, which must be a plain use in any register. It then
    /// shares a register with no other value that the instruction reads.
    #[inline]
    pub const fn reuse(self, input: u8) -> Operand {
        Operand { constraint: Constraint::Reuse(input), ..self }
    }

    /// Asks for a plain definition to be where operand `input` is, without insisting: for an instruction with both
    /// a two-address and a three-address encoding.
    #[inline]
    pub const fn near(self, input: u8) -> Operand {
        Operand { constraint: Constraint::Near(input), ..self }
    }

    /// After [`reuse`](Self::reuse) or [`near`](Self::near): the operands `input` and `input + 1` may change
    /// places. The emitter is not told; it finds the reused location at `input` either way.
    #[inline]
    pub const fn commutable(self) -> Operand {
        Operand { flags: self.flags | Operand::COMMUTABLE, ..self }
    }

    /// Allows a spill slot instead of a register; at most one operand of an instruction gets one this way.
    ///
    /// On a use, the instruction may read as many bytes as the value's kind has. On a definition it counts only
    /// with [`reuse`](Self::reuse) or [`near`](Self::near), and means read-modify-write: the definition and its
    /// input get the same slot, and the instruction must write as many bytes as later uses read.
    #[inline]
    pub const fn or_memory(self) -> Operand {
        Operand { flags: self.flags | Operand::MEMORY, ..self }
    }

    /// Keeps an operand that is not fixed to the first [16 registers](crate::Classes::LOW) of its class, for an encoding
    /// that can name no others. Give it to both sides of a [`reuse`](Self::reuse).
    #[inline]
    pub const fn low(self) -> Operand {
        Operand { flags: self.flags | Operand::LOW, ..self }
    }

    /// See [`low`](Self::low).
    #[inline]
    pub const fn is_low(self) -> bool {
        self.flags & Operand::LOW != 0
    }

    /// The same operand for another value.
    #[inline]
    pub(crate) const fn renamed(self, vreg: VReg) -> Operand {
        Operand { vreg, ..self }
    }

    /// Whether the operand is written.
    #[inline]
    pub const fn is_def(self) -> bool {
        matches!(self.role, Role::Def | Role::EarlyDef)
    }

    /// See [`or_memory`](Self::or_memory).
    #[inline]
    pub const fn allows_memory(self) -> bool {
        self.flags & Operand::MEMORY != 0
    }

    /// See [`commutable`](Self::commutable).
    #[inline]
    pub const fn is_commutable(self) -> bool {
        self.flags & Operand::COMMUTABLE != 0
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.role, self.vreg)?;
        if self.constraint != Constraint::Register {
            write!(f, " {:?}", self.constraint)?;
        }
        let flags =
            [(self.is_low(), " low"), (self.is_commutable(), " commutable"), (self.allows_memory(), " or memory")];
        flags.iter().filter(|flag| flag.0).try_for_each(|flag| f.write_str(flag.1))
    }
}

/// What an instruction does besides reading and writing its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// Registers destroyed after the plain uses are read.
    pub clobbers: RegSet,
    /// It needs the prologue to have run: it calls, moves the stack pointer, or names a place in the frame.
    pub needs_frame: bool,
    /// It calls a function, which keeps only part of the [partly saved](crate::PartlySaved) registers.
    pub calls: bool,
    /// It is a call that may return again, as `setjmp` does.
    pub returns_twice: bool,
    /// It must be emitted exactly once: layout never duplicates its block.
    pub unique: bool,
}

impl Effects {
    /// Nothing besides the operands.
    pub const NONE: Effects =
        Effects { clobbers: RegSet::EMPTY, needs_frame: false, calls: false, returns_twice: false, unique: false };
    /// A use of the frame, and nothing else.
    pub const FRAME: Effects = Effects { needs_frame: true, ..Effects::NONE };

    /// Destroys `clobbers`.
    #[inline]
    pub const fn clobbering(clobbers: RegSet) -> Effects {
        Effects { clobbers, ..Effects::NONE }
    }

    /// A call that destroys `clobbers`.
    #[inline]
    pub const fn call(clobbers: RegSet) -> Effects {
        Effects { clobbers, needs_frame: true, calls: true, returns_twice: false, unique: true }
    }
}
