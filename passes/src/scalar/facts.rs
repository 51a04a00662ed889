//! What the branches and accesses on the way to a place say about values: each fact compares a value with another or a constant.

use crate::analysis::{Range, range_given};
use luffer_ir::{
    Condition, Definition, FloatCondition, Function, HandleMap, Linkage, Module, Opcode, PTR, Predecessor, Value,
};
use std::cmp::Ordering;

const NONE: u32 = u32::MAX;
/// How many of a value's facts a question reads, newest first.
const MOST_READ: usize = 6;
/// No object lies within twice this many bytes of null.
const NEAR: i64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bound {
    Bits(u64),
    Value(Value),
    /// Null, and the addresses near it: the pointer has been read or written through.
    NearNull,
    /// Another float, and the [`outcomes`] that comparing with it can have.
    Float(Value, u8),
}

#[derive(Clone, Copy)]
struct Fact {
    value: Value,
    condition: Condition,
    bound: Bound,
    older: u32,
}

/// A stack of facts about values of at most 64 bits.
#[derive(Default)]
pub(super) struct Facts {
    newest: HandleMap<Value, u32>,
    facts: Vec<Fact>,
}

impl Facts {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.facts.len()
    }

    /// Forgets all but the first `length` facts.
    #[inline]
    pub(super) fn truncate(&mut self, length: usize) {
        for fact in self.facts.drain(length..).rev() {
            self.newest[fact.value] = fact.older;
        }
    }

    /// Adds what holds when this edge is taken.
    pub(super) fn assume_edge(&mut self, function: &Function, edge: Predecessor) {
        let terminator = function.terminator(edge.block);
        let data = function.data(terminator);
        match data.opcode {
            Opcode::Branch => self.assume(function, data.operand(0), edge.edge == 0, 2),
            // Finding an edge's cases is linear, so large switches are passed over.
            Opcode::Switch if edge.edge != 0 && function.cases(terminator).len() <= 32 => {
                let mut cases = function.cases(terminator).iter().filter(|case| case.edge == edge.edge);
                if let (Some(case), None) = (cases.next(), cases.next())
                    && case.low == case.high
                {
                    self.push(data.operand(0), Condition::Equal, Bound::Bits(case.low));
                }
            }
            _ => {}
        }
    }

    /// Adds what holds once an access has happened. Only the first fact about a pointer may be of this kind.
    #[inline]
    pub(super) fn assume_access(&mut self, pointer: Value, offset: i32) {
        if (0..NEAR).contains(&offset.into()) && self.about(pointer).next().is_none() {
            self.push(pointer, Condition::NotEqual, Bound::NearNull);
        }
    }

    fn is_never_null(&self, function: &Function, module: &Module, pointer: Value) -> bool {
        let was_accessed = |pointer: Value| self.about(pointer).any(|fact| fact.bound == Bound::NearNull);
        match function.definition(pointer) {
            Definition::Symbol(symbol, 0..=0x7fff_ffff) => module.symbol(symbol).linkage != Linkage::Weak,
            Definition::Result(inst) if function.opcode(inst) == Opcode::PtrAdd => {
                let (base, step) = (function.data(inst).operand(0), function.data(inst).operand(1));
                was_accessed(pointer) || (matches!(function.signed_constant(step), Some(0..NEAR)) && was_accessed(base))
            }
            _ => was_accessed(pointer),
        }
    }

    fn assume(&mut self, function: &Function, value: Value, holds: bool, depth: u32) {
        self.push(value, Condition::Equal, Bound::Bits(holds.into()));
        let Some(data) = function.defining_inst(value).map(|inst| function.data(inst)) else { return };
        match data.opcode {
            Opcode::Compare if function.type_of(data.operand(0)).bits() <= 64 => {
                let condition = if holds { data.condition() } else { data.condition().inverse() };
                let (a, b) = (data.operand(0), data.operand(1));
                match function.unsigned_constant(b) {
                    Some(bits) => self.push(a, condition, Bound::Bits(bits)),
                    None => {
                        self.push(a, condition, Bound::Value(b));
                        self.push(b, condition.swapped(), Bound::Value(a));
                    }
                }
            }
            Opcode::FloatCompare => {
                let condition = if holds { data.float_condition() } else { data.float_condition().inverse() };
                let (a, b) = (data.operand(0), data.operand(1));
                self.push(a, Condition::NotEqual, Bound::Float(b, outcomes(condition)));
                self.push(b, Condition::NotEqual, Bound::Float(a, outcomes(condition.swapped())));
            }
            Opcode::And | Opcode::Or if depth > 0 && holds == (data.opcode == Opcode::And) => {
                self.assume(function, data.operand(0), holds, depth - 1);
                self.assume(function, data.operand(1), holds, depth - 1);
            }
            Opcode::Not if depth > 0 => self.assume(function, data.operand(0), !holds, depth - 1),
            _ => {}
        }
    }

    #[inline]
    fn push(&mut self, value: Value, condition: Condition, bound: Bound) {
        self.newest.grow(value.index() + 1, NONE);
        let older = std::mem::replace(&mut self.newest[value], self.facts.len() as u32);
        self.facts.push(Fact { value, condition, bound, older });
    }

    #[inline]
    fn about(&self, value: Value) -> impl Iterator<Item = &Fact> {
        let newest = self.newest.get(value).and_then(|&index| self.facts.get(index as usize));
        std::iter::successors(newest, |fact| self.facts.get(fact.older as usize)).take(MOST_READ)
    }

    /// The bits that the newest fact about a value says it has.
    #[inline]
    pub(super) fn bits(&self, value: Value) -> Option<u64> {
        match self.about(value).next()? {
            &Fact { condition: Condition::Equal, bound: Bound::Bits(bits), .. } => Some(bits),
            _ => None,
        }
    }

    /// The range of a value here.
    #[inline]
    pub(super) fn range(&self, function: &Function, value: Value) -> Range {
        range_given(function, value, &|value, range| {
            let ty = function.type_of(value);
            self.about(value).fold(range, |range, fact| {
                let bound = match fact.bound {
                    Bound::Bits(bits) => Range::from_unsigned(ty, bits, bits),
                    Bound::Value(other) => crate::analysis::range(function, other),
                    Bound::NearNull | Bound::Float(..) => return range,
                };
                range.given(ty, fact.condition, bound)
            })
        })
    }

    /// The result here of comparing two floats, if it is certain.
    pub(super) fn decide_floats(&self, condition: FloatCondition, (a, b): (Value, Value)) -> Option<bool> {
        let possible = self.about(a).fold(15, |possible, fact| match fact.bound {
            Bound::Float(other, known) if other == b => possible & known,
            _ => possible,
        });
        let holding = possible & outcomes(condition);
        (holding == 0 || holding == possible).then_some(holding != 0)
    }

    /// The result here of comparing two values of at most 64 bits, if it is certain.
    pub(super) fn decide(
        &self,
        function: &Function,
        module: &Module,
        condition: Condition,
        (a, b): (Value, Value),
    ) -> Option<bool> {
        if a == b {
            return Some(condition.holds(Ordering::Equal));
        }
        let bound = function.unsigned_constant(b).map_or(Bound::Value(b), Bound::Bits);
        let mut direct = self.about(a).filter(|fact| fact.bound == bound);
        if let Some(holds) = direct.find_map(|fact| implies(fact.condition, condition)) {
            return Some(holds);
        }
        if bound == Bound::Bits(0)
            && function.type_of(a) == PTR
            && !condition.is_signed()
            && self.is_never_null(function, module, a)
        {
            return Some(condition.holds(Ordering::Greater));
        }
        self.range(function, a).decide(condition, self.range(function, b))
    }
}

/// The set of the four outcomes of a comparison for which a condition holds. Unordered is the lowest bit.
pub(super) fn outcomes(condition: FloatCondition) -> u8 {
    [Some(Ordering::Less), Some(Ordering::Equal), Some(Ordering::Greater), None]
        .into_iter()
        .fold(0, |set, order| set << 1 | u8::from(condition.holds(order)))
}

/// What one comparison says of another on the same operands.
fn implies(known: Condition, asked: Condition) -> Option<bool> {
    if !known.is_equality() && !asked.is_equality() && known.is_signed() != asked.is_signed() {
        return None;
    }
    let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter().filter(|&order| known.holds(order));
    let mut answers = possible.map(|order| asked.holds(order));
    let first = answers.next()?;
    answers.all(|answer| answer == first).then_some(first)
}
