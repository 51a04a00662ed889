//! Registers, virtual and physical, and the places where a value can end up.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Integers and pointers.
    Int,
    /// Floats and vectors.
    Vector,
}

/// What a virtual register holds: its class, and how many of its bytes moves and spills must keep.
///
/// An `i128` is two `Int64` registers; an `f80` is 16 opaque bytes in a `Vector128`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An integer of which nobody reads more than the low 32 bits.
    Int32,
    /// Any other integer, or a pointer.
    Int64,
    /// An `f32` or an `f64`: 8 bytes.
    #[default]
    Float,
    /// 16 bytes.
    Vector128,
    /// 32 bytes.
    Vector256,
}

impl Kind {
    /// The register file that holds this kind.
    #[inline]
    pub const fn class(self) -> Class {
        match self {
            Kind::Int32 | Kind::Int64 => Class::Int,
            _ => Class::Vector,
        }
    }

    /// The bytes of a spill slot for this kind.
    #[inline]
    pub const fn slot_size(self) -> u32 {
        match self {
            Kind::Int32 | Kind::Int64 | Kind::Float => 8,
            Kind::Vector128 => 16,
            Kind::Vector256 => 32,
        }
    }
}

/// A virtual register. Each is defined once, and the definition dominates the uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VReg(pub u32);

impl VReg {
    /// No register: a filler for tables.
    pub const NONE: VReg = VReg(u32::MAX);

    /// Its place in a table.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

/// A physical register: one of at most 32 in each class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PReg(u8);

impl PReg {
    /// The integer register with this hardware number.
    #[inline]
    pub const fn int(number: u8) -> PReg {
        PReg(number & 31)
    }

    /// The vector register with this hardware number.
    #[inline]
    pub const fn vector(number: u8) -> PReg {
        PReg(32 | number & 31)
    }

    /// Its hardware number.
    #[inline]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    /// Its register file.
    #[inline]
    pub const fn class(self) -> Class {
        if self.0 < 32 { Class::Int } else { Class::Vector }
    }

    /// Its place in a table of both classes, below 64.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 & 63) as usize
    }
}

impl fmt::Debug for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.class() == Class::Int { 'r' } else { 'x' }, self.number())
    }
}

/// A set of physical registers. It iterates from the lowest index up.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet(pub(crate) u64);

impl RegSet {
    /// No register.
    pub const EMPTY: RegSet = RegSet(0);

    /// The set of `registers`.
    #[inline]
    pub const fn of(registers: &[PReg]) -> RegSet {
        let (mut set, mut next) = (RegSet::EMPTY, 0);
        while next < registers.len() {
            set = set.with(registers[next]);
            next += 1;
        }
        set
    }

    /// The set with bit `n` of `ints` for integer register `n`, and likewise for `vectors`.
    pub const fn from_masks(ints: u32, vectors: u32) -> RegSet {
        RegSet(ints as u64 | (vectors as u64) << 32)
    }

    /// This set and `register`.
    #[inline]
    pub const fn with(self, register: PReg) -> RegSet {
        RegSet(self.0 | 1 << register.index())
    }

    /// This set less `register`.
    #[inline]
    pub const fn without(self, register: PReg) -> RegSet {
        RegSet(self.0 & !(1 << register.index()))
    }

    /// The members that belong to `class`.
    #[inline]
    pub const fn in_class(self, class: Class) -> RegSet {
        RegSet(self.0 & 0xffff_ffff << (32 * class as u32))
    }

    /// Whether `register` is a member.
    #[inline]
    pub const fn contains(self, register: PReg) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    /// Whether there is no member.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of members.
    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The member with the lowest index.
    #[inline]
    pub const fn first(self) -> Option<PReg> {
        if self.0 == 0 { None } else { Some(PReg(self.0.trailing_zeros() as u8)) }
    }

    /// The members, from the lowest index up.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = PReg> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

macro_rules! set_operator {
    ($operator:ident $method:ident $assign:ident $assign_method:ident |$a:ident, $b:ident| $bits:expr) => {
        impl $operator for RegSet {
            type Output = RegSet;
            #[inline]
            fn $method(self, other: RegSet) -> RegSet {
                let ($a, $b) = (self.0, other.0);
                RegSet($bits)
            }
        }
        impl $assign for RegSet {
            #[inline]
            fn $assign_method(&mut self, other: RegSet) {
                *self = $operator::$method(*self, other);
            }
        }
    };
}
set_operator!(BitOr bitor BitOrAssign bitor_assign |a, b| a | b);
set_operator!(BitAnd bitand BitAndAssign bitand_assign |a, b| a & b);
set_operator!(Sub sub SubAssign sub_assign |a, b| a & !b);

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// The registers that a function may use. Among equals, the allocators prefer the lower number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// What the allocators hand out, and what fixed operands may name. Leave out the stack pointer, a frame
    /// pointer and any pinned register: instructions name those in their payload.
    pub allocatable: RegSet,
    /// Those that the function must restore before it returns.
    pub callee_saved: RegSet,
}

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In a register.
    Reg(PReg),
    /// In memory, this many bytes above the lowest address of the spill area. A slot of 16 or 32 bytes
    /// starts at a multiple of 16.
    Slot(u32),
}

impl Location {
    /// The register, of an operand whose constraint allows nothing else.
    #[inline]
    #[track_caller]
    pub fn reg(self) -> PReg {
        match self {
            Location::Reg(register) => register,
            Location::Slot(_) => unreachable!("a register operand was given a slot"),
        }
    }
}
