//! `merge-stores`: writes adjacent constants, or the adjacent bytes of one value, with one wider store.
//!
//! **Needs** `simplify`, so that offsets are in the stores. **Guarantees** that a store only moves down, past
//! computations and past stores to other bytes from the same address. **Costs** one walk.

use crate::Cursor;
use crate::analysis::Base;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Cfg, Flags, Function, I8X16, Inst, InstData, Opcode, Type, Value, sort_by_number};

const LONGEST_RUN: usize = 32;

/// Some bytes of a value, or constant ones.
#[derive(Clone, Copy)]
enum Contents {
    Constant(u64),
    Part { whole: Value, first_byte: i64 },
}

#[derive(Clone, Copy)]
struct Store {
    inst: Inst,
    offset: i64,
    size: i64,
    contents: Contents,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct MergeStores {
    /// Stores from one address that do not overlap, with only computations between them.
    run: Vec<Store>,
    changed: bool,
}

fn contents(function: &Function, value: Value) -> Contents {
    if let Some(bits) = function.unsigned_constant(value) {
        return Contents::Constant(bits);
    }
    let definition = |value: Value| function.defining_inst(value).map(|inst| *function.data(inst));
    let Some(whole) = definition(value).filter(|data| data.opcode == Opcode::Truncate).map(|data| data.operand(0))
    else {
        return Contents::Part { whole: value, first_byte: 0 };
    };
    if let Some(shift) =
        definition(whole).filter(|data| matches!(data.opcode, Opcode::UnsignedShiftRight | Opcode::SignedShiftRight))
        && let Some(count @ 0..64) = function.signed_constant(shift.operand(1))
        && count % 8 == 0
        && count as u32 + function.type_of(value).bits() <= function.type_of(whole).bits()
    {
        return Contents::Part { whole: shift.operand(0), first_byte: count / 8 };
    }
    Contents::Part { whole, first_byte: 0 }
}

impl FunctionPass for MergeStores {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        for &block in context.analysis::<Cfg>(function).order() {
            let (mut cursor, mut base) = (function.first_inst(block), None);
            while let Some(inst) = cursor {
                cursor = function.next(inst);
                let data = *function.data(inst);
                if data.opcode == Opcode::Store && data.flags() == Flags::NONE {
                    let (own_base, start) = Base::of(function, data.operand(0));
                    let (offset, size) =
                        (start.wrapping_add(data.offset().into()), function.type_of(data.operand(1)).bytes().into());
                    let overlaps = |other: &Store| (1 - size..other.size).contains(&offset.wrapping_sub(other.offset));
                    if base.replace(own_base) != Some(own_base)
                        || self.run.len() == LONGEST_RUN
                        || self.run.iter().any(overlaps)
                    {
                        self.flush(function);
                    }
                    self.run.push(Store { inst, offset, size, contents: contents(function, data.operand(1)) });
                } else if !data.is_pure() {
                    self.flush(function);
                }
            }
        }
        Preserved::Graph.when(std::mem::take(&mut self.changed))
    }
}

impl MergeStores {
    #[inline]
    fn flush(&mut self, function: &mut Function) {
        if let [_, .., last] = self.run[..] {
            let end = function.next(last.inst).expect("a store is not a terminator");
            sort_by_number(&mut self.run, |store| store.offset);
            let mut rest = &self.run[..];
            while !rest.is_empty() {
                let merged = [16, 8, 4, 2].into_iter().find_map(|size| merge(function, end, rest, size));
                self.changed |= merged.is_some();
                rest = &rest[merged.unwrap_or(1)..];
            }
        }
        self.run.clear();
    }
}

/// Replaces the first stores, if they fill `size` bytes, by one before `end`. Gives how many they were.
fn merge(function: &mut Function, end: Inst, stores: &[Store], size: i64) -> Option<usize> {
    let (first, mut filled) = (stores[0], 0);
    let count = 1 + stores
        .iter()
        .map_while(|store| {
            let is_next = store.offset.wrapping_sub(first.offset) == filled;
            filled += store.size;
            is_next.then_some(filled)
        })
        .position(|filled| filled == size)?;
    let stores = Some(&stores[..count]).filter(|_| count > 1)?;
    let mut cursor = Cursor::before(function, end);
    let value = merged_constant(cursor.function, stores, size).or_else(|| merged_parts(&mut cursor, stores, size))?;
    let mut data: InstData = *cursor.function.data(first.inst);
    data.set_operand(1, value);
    let is_one_class = stores.iter().all(|store| cursor.function.data(store.inst).alias_class() == data.alias_class());
    let store = cursor.inst(data.with_detail(if is_one_class { data.alias_class() } else { 0 }), &[]);
    function.set_location(store, function.location(first.inst));
    stores.iter().for_each(|store| function.remove(store.inst));
    Some(count)
}

fn merged_constant(function: &mut Function, stores: &[Store], size: i64) -> Option<Value> {
    let bits = stores.iter().rev().try_fold(0u128, |bits, store| match store.contents {
        Contents::Constant(own) => Some(bits << (store.size * 8) | u128::from(own)),
        Contents::Part { .. } => None,
    })?;
    // Any wider constant than zero would have to be loaded.
    let ty = if size == 16 { (bits == 0).then_some(I8X16) } else { Type::int_with_bits(size as u32 * 8) };
    Some(function.constant(ty?, bits))
}

fn merged_parts(cursor: &mut Cursor<'_>, stores: &[Store], size: i64) -> Option<Value> {
    let Contents::Part { whole, first_byte: start } = stores[0].contents else { return None };
    let runs = |step: i64| {
        stores.iter().all(|store| {
            let expected = start + step * (store.offset - stores[0].offset);
            matches!(store.contents, Contents::Part { whole: own, first_byte } if (own, first_byte) == (whole, expected))
        })
    };
    let is_reversed = stores.len() as i64 == size && runs(-1);
    let (from, ty) = (cursor.function.type_of(whole), Type::int_with_bits(size as u32 * 8)?);
    if !(is_reversed || runs(1)) || from.bits() > 64 {
        return None;
    }
    let shifted =
        cursor.binary_with(Opcode::UnsignedShiftRight, whole, 8 * if is_reversed { start + 1 - size } else { start });
    let value = if from == ty { shifted } else { cursor.unary(Opcode::Truncate, shifted, ty) };
    Some(if is_reversed { cursor.unary(Opcode::ByteSwap, value, ty) } else { value })
}
