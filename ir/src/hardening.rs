//! Defences that change no right program, and make a wrong one harder to exploit.

use crate::condition::named_enum;
use crate::{Module, Symbol};
use std::fmt;

named_enum! {
    /// Which frames have a guard word above their slots. It is checked before the function returns, and the program
    /// is ended by `__stack_chk_fail` if it has changed. A slot is *exposed* if it is more than loaded and stored.
    #[derive(Default)]
    StackProtector {
        /// None, unless the module or an inlined callee asks for one.
        #[default]
        None = "none",
        /// Those with an `alloca`, or an exposed slot of 8 bytes or more.
        Buffers = "protect_buffers",
        /// Those with an `alloca` or any exposed slot.
        Strong = "protect_strong",
        /// All.
        Always = "protect_always",
        /// None, whatever else asks. It is for code that runs before the guard's value is set, or that sets it.
        Never = "protect_never",
    }
}

named_enum! {
    /// What slots and the memory of an `alloca` hold when they come alive.
    #[derive(Default)]
    StackFill {
        /// Whatever was there.
        #[default]
        None = "none",
        /// Zeros.
        Zeros = "fill_zeros",
        /// Bytes of `0xfe`, which make no valid address.
        Pattern = "fill_pattern",
    }
}

impl StackFill {
    /// The value of each byte.
    pub fn byte(self) -> Option<u8> {
        match self {
            Self::None => None,
            Self::Zeros => Some(0),
            Self::Pattern => Some(0xfe),
        }
    }
}

named_enum! {
    /// Which of the registers that a call destroys are set to zero at a return, if they hold no result.
    #[derive(Default)]
    ClearedRegisters {
        /// None.
        #[default]
        None = "none",
        /// Those for integers.
        General = "clear_general",
        /// Those for floats and vectors too.
        All = "clear_all",
    }
}

/// The defences of a [module](Module::hardening) or of [one function](crate::Attributes::hardening).
///
/// As text it is a list such as `protect_strong,marks_targets`: the names of the switches, and of the choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hardening {
    /// Which frames have a guard.
    pub stack_protector: StackProtector,
    /// What new stack memory holds.
    pub stack_fill: StackFill,
    /// What a return clears.
    pub cleared_registers: ClearedRegisters,
    /// Each place that an indirect call or jump may go to is marked: for x86's IBT, or AArch64's BTI.
    pub marks_targets: bool,
    /// Return addresses cannot be forged: the code suits x86's shadow stack, or signs them on AArch64.
    pub guards_returns: bool,
}

impl Hardening {
    /// What Linux distributions build their packages with.
    pub const STANDARD: Self = Self {
        stack_protector: StackProtector::Strong,
        stack_fill: StackFill::None,
        cleared_registers: ClearedRegisters::None,
        marks_targets: true,
        guards_returns: true,
    };

    /// The stronger choice of each.
    #[inline]
    pub fn with(self, other: Self) -> Self {
        Self {
            stack_protector: self.stack_protector.max(other.stack_protector),
            stack_fill: self.stack_fill.max(other.stack_fill),
            cleared_registers: self.cleared_registers.max(other.cleared_registers),
            marks_targets: self.marks_targets || other.marks_targets,
            guards_returns: self.guards_returns || other.guards_returns,
        }
    }

    /// Only what an object tells the loader of, and so must hold for all its code.
    pub fn of_control_flow(self) -> Self {
        Self { marks_targets: self.marks_targets, guards_returns: self.guards_returns, ..Self::default() }
    }

    /// What a function has once a callee is inlined into it. The callee's slots keep their guard.
    pub fn after_inlining(self, callee: Self) -> Self {
        let inherited = Some(callee.stack_protector).filter(|&it| it != StackProtector::Never).unwrap_or_default();
        Self { stack_protector: self.stack_protector.max(inherited), ..self }
    }
}

impl fmt::Display for Hardening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices = [self.stack_protector.name(), self.stack_fill.name(), self.cleared_registers.name()];
        let switches = [self.marks_targets.then_some("marks_targets"), self.guards_returns.then_some("guards_returns")];
        let words = choices.into_iter().filter(|&name| name != "none").chain(switches.into_iter().flatten());
        f.write_str(&words.collect::<Vec<_>>().join(","))
    }
}

impl std::str::FromStr for Hardening {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut all = Self::default();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty() && *word != "none") {
            let one = Self {
                stack_protector: StackProtector::from_name(word).unwrap_or_default(),
                stack_fill: StackFill::from_name(word).unwrap_or_default(),
                cleared_registers: ClearedRegisters::from_name(word).unwrap_or_default(),
                marks_targets: word == "marks_targets",
                guards_returns: word == "guards_returns",
            };
            if one == Self::default() {
                return Err(format!("there is no defence called `{}`", word.escape_debug()));
            }
            all = all.with(one);
        }
        Ok(all)
    }
}

impl Module {
    /// The defences of a function: its own, with the module's.
    #[inline]
    pub fn hardening_of(&self, function: Symbol) -> Hardening {
        self.hardening.with(self.symbol(function).attributes().hardening)
    }
}

/// The defences of the module that these are to become. What it cannot have for all moves to the functions.
pub(crate) fn join(modules: &mut [Module]) -> Hardening {
    let first = modules.first().map(|module| module.hardening).unwrap_or_default();
    if modules.iter().all(|module| module.hardening == first) {
        return first;
    }
    for module in modules.iter_mut() {
        for function in Vec::from_iter(module.bodies().map(|body| body.symbol)) {
            let hardening = module.hardening_of(function);
            module.symbol_mut(function).attributes_mut().into_iter().for_each(|it| it.hardening = hardening);
        }
    }
    Hardening {
        marks_targets: modules.iter().all(|module| module.hardening.marks_targets),
        guards_returns: modules.iter().all(|module| module.hardening.guards_returns),
        ..Hardening::default()
    }
}
