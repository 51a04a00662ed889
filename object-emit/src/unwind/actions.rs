//! A function's clauses as the Itanium C++ ABI lays them out, for objects, memory and assembly text alike.

use gimli::leb128::write::Leb128;
use luffer_ir::{CallClause, ExceptionTable};

/// The parts of a table of call sites that come from clauses.
#[derive(Default)]
pub(crate) struct Actions {
    /// Each is a selector, and the distance to the next record, or zero for the last.
    pub(crate) records: Vec<u8>,
    /// Lists of type numbers, each ending in zero. A filter's selector is minus one, less its offset.
    pub(crate) filters: Vec<u8>,
    /// Where the records of each list of clauses start.
    starts: Vec<u32>,
}

impl Actions {
    pub(crate) fn new(table: Option<&ExceptionTable>) -> Self {
        let mut actions = Self::default();
        for clauses in table.iter().flat_map(|table| &table.actions) {
            actions.add(clauses);
        }
        actions
    }

    fn add(&mut self, clauses: &[CallClause]) {
        self.starts.push(self.records.len() as u32);
        for (count, clause) in (1..).zip(clauses) {
            let selector = match clause {
                CallClause::Catch(ty) => i64::from(*ty),
                CallClause::Filter(types) => {
                    let selector = !(self.filters.len() as i64);
                    types.iter().chain(&[0]).for_each(|&ty| self.filters.extend(Leb128::unsigned(ty.into()).bytes()));
                    selector
                }
                CallClause::Cleanup => 0,
            };
            self.records.extend(Leb128::signed(selector).bytes());
            self.records.push((count < clauses.len()).into());
        }
    }

    /// What a call site says for a `try_call`'s action: one more than its first record's offset, or 0 for a cleanup.
    pub(crate) fn field(&self, action: u16) -> u32 {
        action.checked_sub(1).map_or(0, |index| self.starts[usize::from(index)] + 1)
    }
}
