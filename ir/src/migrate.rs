//! Brings a module that an earlier version stored up to today's meaning. Both readers call it.

use crate::{CallClause, Function, Inst, Module, Opcode, Symbol, TargetInfo};
use hashbrown::HashMap;

/// How many numbers the actions of one function may read. Records can overlap, or form a cycle.
const MOST_NUMBERS: usize = 1 << 18;

/// Says outright what version 1 implied.
pub(crate) fn from_version_1(module: &mut Module) {
    module.types.target = Some(TargetInfo::X86_64_LINUX);
    for symbol in (0..module.symbol_count() as u32).map(Symbol) {
        let has_body = module.body(symbol).is_some();
        let data = module.symbol_mut(symbol);
        data.retain = data.keep;
        if let Some(attributes) = data.attributes_mut() {
            attributes.sibling_calls = has_body;
        }
    }
}

/// A function's clauses as version 1 stored them: the bytes of the Itanium C++ ABI's tables.
pub(crate) struct ItaniumTables {
    pub(crate) records: Vec<u8>,
    pub(crate) filters: Vec<u8>,
}

impl ItaniumTables {
    /// Gives clauses to each `try_call`, whose action is one more than the offset of its first record.
    pub(crate) fn migrate(&self, function: &mut Function) -> Result<(), String> {
        let (mut actions, mut budget) = (HashMap::new(), MOST_NUMBERS);
        for call in (0..function.inst_count() as u32).map(Inst) {
            let old = function.data(call).detail;
            if function.opcode(call) != Opcode::TryCall || old == 0 {
                continue;
            }
            if !actions.contains_key(&old) {
                let clauses = self.clauses(usize::from(old) - 1, &mut budget);
                let clauses = clauses.ok_or_else(|| format!("the exception table has no action {old}"))?;
                let table = function.exceptions.as_mut().expect("the bytes came with a table");
                actions.insert(old, table.action(clauses)?);
            }
            function.data_mut(call).detail = actions[&old];
        }
        Ok(())
    }

    /// A record is a selector, and the distance from its second field to the next record, or zero for the last.
    fn clauses(&self, mut offset: usize, budget: &mut usize) -> Option<Vec<CallClause>> {
        let mut clauses = Vec::new();
        loop {
            clauses.push(match read_leb128(&self.records, &mut offset, budget)? {
                0 => CallClause::Cleanup,
                ty @ 1.. => CallClause::Catch(ty.try_into().ok()?),
                filter => CallClause::Filter(self.filter(!filter as usize, budget)?),
            });
            match read_leb128(&self.records, &mut { offset }, budget)? {
                0 => return Some(clauses),
                distance => offset = offset.checked_add_signed(distance as isize)?,
            }
        }
    }

    fn filter(&self, mut offset: usize, budget: &mut usize) -> Option<Vec<u32>> {
        let mut types = Vec::new();
        loop {
            match read_leb128(&self.filters, &mut offset, budget)? {
                0 => return Some(types),
                ty => types.push(ty.try_into().ok()?),
            }
        }
    }
}

/// Version 1 wrote the signed form everywhere.
fn read_leb128(bytes: &[u8], offset: &mut usize, budget: &mut usize) -> Option<i64> {
    *budget = budget.checked_sub(1)?;
    let rest = bytes.get(*offset..)?;
    let length = rest.iter().take(5).position(|&byte| byte < 0x80)? + 1;
    *offset += length;
    let (bits, unused) =
        (rest[..length].iter().rev().fold(0, |bits, &byte| bits << 7 | i64::from(byte & 0x7f)), 64 - 7 * length);
    Some(bits << unused >> unused)
}
