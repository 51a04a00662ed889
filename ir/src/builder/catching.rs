//! Calls that stop only some exceptions, for languages that use a personality routine such as C++'s.

use super::state::{Outcome, State};
use super::{Block, Builder, Callee, Returned, Value};
use crate::{CallClause, ExceptionTable, I32, PTR, Signature, Symbol};

/// One reason for an exception to go to a landing block. The first that matches gives the selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// It has this type, or with `None`, any. The selector is [`Builder::catch_selector`].
    Catch(Option<Symbol>),
    /// It has none of these types. The selector is negative.
    Filter(Vec<Symbol>),
    /// It is passing through to a handler further out. The selector is zero.
    Cleanup,
}

/// Exceptions with types. The symbols are whatever the personality routine compares, in C++ `type_info` objects.
impl Builder {
    /// Names the routine that decides which exceptions this function's calls stop.
    #[track_caller]
    pub fn set_personality(&self, routine: Symbol) {
        self.run("set_personality", |state| {
            let table = ExceptionTable::new(state.table_symbol(routine)?);
            let old = state.function_mut().exceptions.replace(Box::new(table));
            old.map_or(Ok(()), |_| Err("the function already has a personality".into()))
        });
    }

    /// The `i32` constant that a landing block of this function gets when [`Clause::Catch`] of this type matches.
    #[track_caller]
    pub fn catch_selector(&self, ty: Option<Symbol>) -> Value {
        self.run("catch_selector", |state| state.type_number(ty).and_then(|number| state.constant(I32, number.into())))
    }

    /// As [`Builder::try_call`], but only an exception that matches a clause goes to `unwind`.
    #[track_caller]
    pub fn try_call_catching(
        &self,
        callee: impl Into<Callee>,
        arguments: impl AsRef<[Value]>,
        unwind: Block,
        clauses: &[Clause],
    ) -> Returned {
        let action = self.run("try_call_catching", |state| state.action(clauses).map(Some));
        self.guarded_call(callee.into(), arguments.as_ref(), unwind, action.unwrap_or(0))
    }

    /// Ends a cleanup: sends the exception that its landing block got on to the callers, and ends the block.
    #[track_caller]
    pub fn resume(&self, exception: Value) {
        let (name, signature) = (ExceptionTable::RESUME, Signature::new([PTR], []));
        let routine = self.with_module(|module| module.lookup(name));
        let routine = routine.unwrap_or_else(|| self.declare(name, signature.clone()));
        self.call_indirect(self.address(routine), signature, [exception]);
        self.unreachable();
    }
}

impl State {
    fn table(&mut self) -> Outcome<&mut ExceptionTable> {
        self.function_mut().exceptions.as_deref_mut().ok_or("expected a function with a personality".into())
    }

    fn table_symbol(&self, symbol: Symbol) -> Outcome<Symbol> {
        if self.module.is_thread_local(self.symbol(symbol)?) {
            Err("a thread-local has no one address".into())
        } else {
            Ok(symbol)
        }
    }

    fn type_number(&mut self, ty: Option<Symbol>) -> Outcome<u32> {
        let ty = ty.map(|ty| self.table_symbol(ty)).transpose()?;
        Ok(self.table()?.number(ty))
    }

    fn action(&mut self, clauses: &[Clause]) -> Outcome<u16> {
        let numbered = clauses.iter().map(|clause| match clause {
            Clause::Catch(ty) => self.type_number(*ty).map(CallClause::Catch),
            Clause::Filter(types) => {
                types.iter().map(|&ty| self.type_number(Some(ty))).collect::<Outcome<_>>().map(CallClause::Filter)
            }
            Clause::Cleanup => Ok(CallClause::Cleanup),
        });
        let numbered: Vec<CallClause> = numbered.collect::<Outcome<_>>()?;
        self.table()?.action(numbered)
    }
}
