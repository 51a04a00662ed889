//! Registers, virtual and physical, and the places where a value can end up.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Index, Sub, SubAssign};

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Integers and pointers.
    Int,
    /// Floats and vectors.
    Vector,
    /// A bit for each lane of a vector, on targets that keep those apart.
    Mask,
}

impl Class {
    /// How many there are.
    pub const COUNT: usize = Class::ALL.len();
    /// Every class.
    pub const ALL: [Class; 3] = [Class::Int, Class::Vector, Class::Mask];
}

/// What a virtual register holds: its class, and how many of its bytes moves and spills must keep.
///
/// An `i128` is two `Int64` registers; an `f80` is 16 opaque bytes in a `Vector128`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    /// 64 bytes.
    Vector512,
    /// A bit for each of up to 64 lanes.
    Mask,
}

impl Kind {
    /// The register file that holds this kind.
    #[inline]
    pub const fn class(self) -> Class {
        match self {
            Kind::Int32 | Kind::Int64 => Class::Int,
            Kind::Float | Kind::Vector128 | Kind::Vector256 | Kind::Vector512 => Class::Vector,
            Kind::Mask => Class::Mask,
        }
    }

    /// How many of a register's low bytes matter.
    #[inline]
    pub const fn bytes(self) -> u32 {
        match self {
            Kind::Int32 => 4,
            Kind::Int64 | Kind::Float | Kind::Mask => 8,
            Kind::Vector128 => 16,
            Kind::Vector256 => 32,
            Kind::Vector512 => 64,
        }
    }

    /// Whether it has more than 16 bytes.
    #[inline]
    pub const fn is_wide(self) -> bool {
        matches!(self, Kind::Vector256 | Kind::Vector512)
    }

    /// The bytes of a spill slot for this kind.
    #[inline]
    pub const fn slot_size(self) -> u32 {
        if self.bytes() < 8 { 8 } else { self.bytes() }
    }

    /// How many sizes of spill slot there are.
    pub(crate) const SLOT_SIZES: usize = 4;

    /// Which of those it takes.
    #[inline]
    pub(crate) const fn size_class(self) -> usize {
        (self.slot_size() / 8).ilog2() as usize
    }

    /// This kind, unless the other has fewer bytes.
    #[inline]
    pub const fn narrowed_to(self, other: Kind) -> Kind {
        if other.bytes() < self.bytes() { other } else { self }
    }

    /// This kind, unless the other has more bytes.
    #[inline]
    pub const fn widened_to(self, other: Kind) -> Kind {
        if other.bytes() > self.bytes() { other } else { self }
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

/// A physical register. A target numbers those that the allocators may see from 0 to 63, across all its [`Classes`],
/// so that any set of them is one word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PReg(u8);

impl PReg {
    /// How many there can be.
    pub const COUNT: usize = 64;

    /// The register with this number.
    #[inline]
    pub const fn new(index: u8) -> PReg {
        debug_assert!((index as usize) < PReg::COUNT);
        PReg(index)
    }

    /// Its number. The remainder spares every table of registers its bounds check.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % PReg::COUNT
    }
}

impl fmt::Debug for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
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

    /// The set with bit `n` for the register numbered `n`.
    pub const fn from_bits(bits: u64) -> RegSet {
        RegSet(bits)
    }

    /// The `count` registers from the one numbered `first` on.
    pub const fn run(first: u8, count: u8) -> RegSet {
        RegSet((((1u128 << count) - 1) << first) as u64)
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

/// Which of a target's registers are in which class.
#[derive(Clone, Copy, Debug, Default)]
pub struct Classes([RegSet; Class::COUNT]);

impl Classes {
    /// The most registers in one class.
    pub const MOST: usize = 32;
    /// How many registers of each class a [low](crate::Operand::low) operand may be in.
    pub const LOW: u32 = 16;

    /// Numbers the registers from 0: first those for integers, then vectors, then masks. A class may have none.
    pub const fn new(ints: u8, vectors: u8, masks: u8) -> Classes {
        let most = Classes::MOST as u8;
        assert!(ints <= most && vectors <= most && masks <= most && ints + vectors + masks <= PReg::COUNT as u8);
        Classes([RegSet::run(0, ints), RegSet::run(ints, vectors), RegSet::run(ints + vectors, masks)])
    }

    /// The registers in which no [low](crate::Operand::low) operand may be.
    #[inline]
    pub fn high(&self) -> RegSet {
        let past_low = |class: &RegSet| RegSet(class.0 & class.0 << Classes::LOW);
        self.0.iter().map(past_low).fold(RegSet::EMPTY, BitOr::bitor)
    }

    /// The class of a register.
    #[inline]
    pub fn of(&self, register: PReg) -> Class {
        Class::ALL.into_iter().find(|&class| self[class].contains(register)).expect("every register is in a class")
    }
}

impl Index<Class> for Classes {
    type Output = RegSet;

    #[inline]
    fn index(&self, class: Class) -> &RegSet {
        &self.0[class as usize]
    }
}

/// Callee-saved registers of which a callee saves only the low bytes. A wider value may use one between calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct PartlySaved {
    /// The registers.
    pub registers: RegSet,
    /// How many bytes of each outlast a [call](crate::Effects::calls).
    pub bytes: u32,
}

impl PartlySaved {
    /// Every callee-saved register is saved whole.
    pub const NONE: PartlySaved = PartlySaved { registers: RegSet::EMPTY, bytes: 0 };

    /// Those in which a value of this kind does not outlast a call.
    #[inline]
    pub const fn unfit_for(self, kind: Kind) -> RegSet {
        if kind.bytes() > self.bytes { self.registers } else { RegSet::EMPTY }
    }
}

/// The registers that a function may use. Among equals, the allocators prefer the lower number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// Which are in which class.
    pub classes: Classes,
    /// What the allocators hand out, and what fixed operands may name. Leave out the stack pointer, a frame
    /// pointer and any pinned register: instructions name those in their payload.
    pub allocatable: RegSet,
    /// Those that the function must restore before it returns.
    pub callee_saved: RegSet,
    /// Those of them that are saved only in part.
    pub partly_saved: PartlySaved,
}

impl Registers {
    /// The allocatable ones of a class.
    #[inline]
    pub fn in_class(&self, class: Class) -> RegSet {
        self.allocatable & self.classes[class]
    }
}

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In a register.
    Reg(PReg),
    /// In memory, this many bytes above the lowest address of the spill area. A slot of 16 bytes or more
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
