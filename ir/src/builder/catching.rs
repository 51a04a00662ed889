//! Calls that stop only some exceptions, for languages that use a personality routine such as C++'s.

use super::state::{Outcome, State};
use super::{Block, Builder, Callee, Returned, Value};
use crate::{ExceptionTable, I32, Symbol};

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
            let (personality, actions, types, filters) =
                (state.table_symbol(routine)?, Vec::new(), Vec::new(), Vec::new());
            let old = state.function_mut().exceptions.replace(Box::new(ExceptionTable {
                personality,
                actions,
                types,
                filters,
            }));
            old.map_or(Ok(()), |_| Err("the function already has a personality".into()))
        });
    }

    /// The `i32` constant that a landing block of this function gets when [`Clause::Catch`] of this type matches.
    #[track_caller]
    pub fn catch_selector(&self, ty: Option<Symbol>) -> Value {
        self.run("catch_selector", |state| state.type_number(ty).and_then(|number| state.constant(I32, number as u128)))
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

    fn type_number(&mut self, ty: Option<Symbol>) -> Outcome<i64> {
        let (ty, types) = (ty.map(|ty| self.table_symbol(ty)).transpose()?, &mut self.table()?.types);
        let position = types.iter().position(|&other| other == ty).unwrap_or_else(|| {
            types.push(ty);
            types.len() - 1
        });
        Ok(position as i64 + 1)
    }

    /// A record is a selector and the distance to the next record, or zero for the last.
    fn action(&mut self, clauses: &[Clause]) -> Outcome<u16> {
        self.table()?;
        if clauses.iter().all(|clause| *clause == Clause::Cleanup) {
            return Ok(0);
        }
        let mut records = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            let selector = match clause {
                Clause::Catch(ty) => self.type_number(*ty)?,
                Clause::Filter(types) => -self.filter(types)?,
                Clause::Cleanup => 0,
            };
            push_leb128(&mut records, selector);
            records.push((index + 1 < clauses.len()).into());
        }
        let action = find_or_append(&mut self.table()?.actions, &records) + 1;
        action.try_into().map_err(|_| format!("the function's clauses take more than the limit of {} bytes", u16::MAX))
    }

    /// One more than the offset of a list of type numbers, which ends in zero.
    fn filter(&mut self, types: &[Symbol]) -> Outcome<i64> {
        let mut list = Vec::new();
        for &ty in types {
            push_leb128(&mut list, self.type_number(Some(ty))?);
        }
        list.push(0);
        Ok(find_or_append(&mut self.table()?.filters, &list) as i64 + 1)
    }
}

fn find_or_append(table: &mut Vec<u8>, bytes: &[u8]) -> usize {
    table.windows(bytes.len()).position(|window| window == bytes).unwrap_or_else(|| {
        table.extend_from_slice(bytes);
        table.len() - bytes.len()
    })
}

/// The signed form. That of a positive number also reads as unsigned.
fn push_leb128(bytes: &mut Vec<u8>, mut number: i64) {
    while !(-64..64).contains(&number) {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8 & 0x7f);
}
