//! Brings a module that an earlier version stored up to today's meaning. Both readers call it.

use crate::{CallClause, Function, I8X16, Inst, InstData, Module, Opcode, Symbol, TargetInfo, Type};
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

/// Version 1 shuffled any vector by its bytes. Gives each instruction that this adds, with the shuffle that it is for.
/// A shuffle that was not valid is left for the verifier.
pub(crate) fn shuffles_by_lane(function: &mut Function) -> Vec<(Inst, Inst)> {
    let mut added = Vec::new();
    for inst in (0..function.inst_count() as u32).map(Inst) {
        let mut data = *function.data(inst);
        let Some(result) = function.results(inst).next().filter(|_| data.opcode == Opcode::Shuffle) else { continue };
        let ty = function.type_of(result);
        let is_valid = ty.bits() == I8X16.bits() && function.results(inst).len() == 1;
        if !is_valid || !ty.is_vector() || ty == I8X16 || (0..2).any(|side| function.type_of(data.operand(side)) != ty)
        {
            continue;
        }
        if let Some((by_lane, _)) = whole_lanes(function, &data, ty)
            .and_then(|lanes| function.shuffle(data.operand(0), data.operand(1), &lanes))
        {
            data.set_operand(2, by_lane.operand(2));
            *function.data_mut(inst) = data;
            continue;
        }
        let first = function.inst_count() as u32;
        for side in 0..2 {
            let bytes = InstData::new(Opcode::Bitcast, &[data.operand(side)]);
            data.set_operand(side, function.emit_before(inst, bytes, I8X16));
        }
        let shuffled = function.emit_before(inst, data, I8X16);
        *function.data_mut(inst) = InstData::new(Opcode::Bitcast, &[shuffled]);
        added.extend((first..function.inst_count() as u32).map(|new| (Inst(new), inst)));
    }
    added
}

/// The lanes that a shuffle of bytes picks, if it parts none.
fn whole_lanes(function: &Function, shuffle: &InstData, ty: Type) -> Option<Vec<u8>> {
    let indices = Some(shuffle.operand(2)).filter(|&indices| function.type_of(indices) == I8X16)?;
    let size = ty.lane().bytes() as usize;
    let lane = |bytes: &[u8]| {
        let lane = usize::from(bytes[0]) / size;
        bytes.iter().map(|&byte| usize::from(byte)).eq(lane * size..(lane + 1) * size).then_some(lane as u8)
    };
    function.constant_bits(indices)?.to_le_bytes().chunks(size).map(lane).collect()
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
