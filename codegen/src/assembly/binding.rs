//! One operand of a statement, and where it is.

use crate::register::PReg;
use luffer_ir::{AssemblyRole, Slot, Symbol, Type, Value};

/// Where an operand is while the statement runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In any register of this one's class. It is the trial choice.
    Open(PReg),
    /// In this register.
    Fixed(PReg),
    /// An input, in the register of the output with this number.
    Tied(usize),
    /// In the instruction.
    Immediate(i64),
    /// Memory at this offset in a slot, which is named from the frame's register for want of another.
    Frame(Slot, i32),
    /// At the address of a symbol, or that address itself, which the text names.
    Symbol(Symbol, i64),
    /// The text does not need it.
    Nowhere,
}

impl Home {
    /// The operand's own register, or the trial choice of it.
    pub fn register(self) -> Option<PReg> {
        if let Home::Open(register) | Home::Fixed(register) = self { Some(register) } else { None }
    }
}

/// An operand of a statement.
#[derive(Clone, Debug)]
pub struct Binding {
    /// Whether it is read or written.
    pub role: AssemblyRole,
    /// What it holds on entry. For memory, that is the address.
    pub input: Option<Value>,
    /// The result that it gives.
    pub output: Option<Value>,
    /// The type of the result, or else of the input.
    pub ty: Type,
    /// Where it is.
    pub home: Home,
    /// An [open](Home::Open) choice is among the [low](crate::Operand::low) registers only.
    pub is_low: bool,
}

impl Binding {
    /// Leaves the allocator no choice of its register.
    pub(super) fn keep_trial_choice(&mut self) {
        if let Home::Open(register) = self.home {
            self.home = Home::Fixed(register);
        }
    }
}
