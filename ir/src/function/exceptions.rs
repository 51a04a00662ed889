//! Which exceptions a function's `try_call`s stop.

use crate::{Function, Inst, Module, Opcode, Symbol};

/// One reason for a `try_call` to stop an exception. Types are named by their number in [`ExceptionTable::types`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallClause {
    /// It has this type, whose number is then the selector.
    Catch(u32),
    /// It has none of these types. The selector is negative.
    Filter(Vec<u32>),
    /// No other clause matches, and it is on its way to a handler further out. The selector is zero.
    Cleanup,
}

impl CallClause {
    /// The types that it names.
    pub fn types(&self) -> &[u32] {
        match self {
            Self::Catch(ty) => std::slice::from_ref(ty),
            Self::Filter(types) => types,
            Self::Cleanup => &[],
        }
    }
}

/// A personality routine, and the clauses that it applies to a function's `try_call`s.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExceptionTable {
    /// The routine, such as `__gxx_personality_v0`.
    pub personality: Symbol,
    /// The types that clauses name, counting from 1. `None` matches everything.
    pub types: Vec<Option<Symbol>>,
    /// The lists of clauses. A `try_call`'s action counts them from 1, and action 0 is a lone cleanup.
    pub actions: Vec<Vec<CallClause>>,
}

impl ExceptionTable {
    /// The function that, in a module that has it, is the personality routine of every function with no table.
    pub const MODULE_PERSONALITY: &str = "luffer.personality";
    /// The function that ends a cleanup, by sending its exception on.
    pub const RESUME: &str = "_Unwind_Resume";

    /// A table with no clauses yet.
    pub fn new(personality: Symbol) -> Self {
        Self { personality, types: Vec::new(), actions: Vec::new() }
    }

    /// The symbols that it refers to.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        std::iter::once(self.personality).chain(self.types.iter().flatten().copied())
    }

    /// The number of a type, which is added if it is new.
    pub fn number(&mut self, ty: Option<Symbol>) -> u32 {
        let position = self.types.iter().position(|&other| other == ty).unwrap_or_else(|| {
            self.types.push(ty);
            self.types.len() - 1
        });
        position as u32 + 1
    }

    /// Whether every exception matches a clause.
    pub fn matches_all(&self, clause: &CallClause) -> bool {
        match clause {
            CallClause::Catch(ty) => self.types.get((*ty as usize).wrapping_sub(1)) == Some(&None),
            CallClause::Filter(types) => types.is_empty(),
            CallClause::Cleanup => false,
        }
    }

    /// The action with these clauses, less those that nothing reaches. A cleanup goes last, since some routines read
    /// only the first.
    pub fn action(&mut self, clauses: impl IntoIterator<Item = CallClause>) -> Result<u16, String> {
        let (mut list, mut has_cleanup) = (Vec::new(), false);
        for clause in clauses {
            let is_last = self.matches_all(&clause);
            if clause == CallClause::Cleanup {
                has_cleanup = true;
            } else if !list.contains(&clause) {
                list.push(clause);
            }
            if is_last {
                has_cleanup = false;
                break;
            }
        }
        if list.is_empty() {
            return Ok(0);
        }
        list.extend(has_cleanup.then_some(CallClause::Cleanup));
        let position = self.actions.iter().position(|other| *other == list).unwrap_or(self.actions.len());
        let action = u16::try_from(position + 1)
            .map_err(|_| format!("the function has more than the limit of {} lists of clauses", u16::MAX))?;
        if position == self.actions.len() {
            self.actions.push(list);
        }
        Ok(action)
    }
}

/// Exceptions.
impl Function {
    /// The clauses of an action. In a function with no table, every `try_call` is a cleanup.
    pub fn action_clauses(&self, action: u16) -> &[CallClause] {
        let index = usize::from(action).wrapping_sub(1);
        self.exceptions
            .as_ref()
            .and_then(|table| table.actions.get(index))
            .map_or(&[CallClause::Cleanup], Vec::as_slice)
    }

    /// The clauses of a `try_call`.
    pub fn clauses(&self, call: Inst) -> &[CallClause] {
        self.action_clauses(self.data(call).action())
    }

    /// Whether these clauses have a handler for every exception, so that no unwinder looks beyond them.
    pub fn catches_all(&self, clauses: &[CallClause]) -> bool {
        self.exceptions.as_ref().is_some_and(|table| clauses.iter().any(|clause| table.matches_all(clause)))
    }

    /// Whether an instruction is a plain call of [`ExceptionTable::RESUME`], with one argument and no result.
    pub fn is_resume(&self, module: &Module, inst: Inst) -> bool {
        self.opcode(inst) == Opcode::Call
            && matches!(*self.operands(inst), [_, exception] if self.type_of(exception) == crate::PTR)
            && self.results(inst).len() == 0
            && self.direct_callee(inst).is_some_and(|callee| module.symbol(callee).name() == ExceptionTable::RESUME)
    }
}
