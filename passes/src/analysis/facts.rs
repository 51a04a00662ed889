//! What the branches and accesses on the way to a place say about values: each fact compares a value with another or a constant.

use super::{Range, order, range, range_given};
use luffer_ir::{
    Condition, Definition, FloatCondition, Function, HandleMap, Linkage, Module, Opcode, PTR, Predecessor, Value,
};
use smallvec::SmallVec;
use std::cmp::Ordering;

const NONE: u32 = u32::MAX;
/// How many of a value's facts a question reads, newest first.
const MOST_READ: usize = 6;
/// No object lies within four times this many bytes of null: an access's offset, and three steps.
pub(crate) const NEAR: u64 = 1024;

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
pub(crate) struct Facts {
    newest: HandleMap<Value, u32>,
    facts: Vec<Fact>,
}

impl Facts {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.facts.len()
    }

    /// Forgets all but the first `length` facts.
    #[inline]
    pub(crate) fn truncate(&mut self, length: usize) {
        for fact in self.facts.drain(length..).rev() {
            self.newest[fact.value] = fact.older;
        }
    }

    /// Adds what holds when this edge is taken.
    pub(crate) fn assume_edge(&mut self, function: &Function, edge: Predecessor) {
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

    /// Adds what holds once an access has happened.
    #[inline]
    pub(crate) fn assume_access(&mut self, pointer: Value, offset: i32) {
        if u64::from(offset.unsigned_abs()) < NEAR && !self.was_accessed(pointer) {
            self.push(pointer, Condition::NotEqual, Bound::NearNull);
        }
    }

    #[inline]
    fn was_accessed(&self, pointer: Value) -> bool {
        self.about(pointer).any(|fact| fact.bound == Bound::NearNull)
    }

    /// Whether a pointer is in an object or close to one, so that one more short step does not make it null either.
    pub(super) fn is_far_from_null(&self, function: &Function, module: &Module, pointer: Value) -> bool {
        let base = |&pointer: &Value| {
            let data =
                Some(function.data(function.defining_inst(pointer)?)).filter(|data| data.opcode == Opcode::PtrAdd)?;
            (function.signed_constant(data.operand(1))?.unsigned_abs() < NEAR).then(|| data.operand(0))
        };
        match function.definition(pointer) {
            Definition::Symbol(symbol, 0..=0x7fff_ffff) => module.symbol(symbol).linkage != Linkage::Weak,
            _ => std::iter::successors(Some(pointer), base).take(3).any(|pointer| self.was_accessed(pointer)),
        }
    }

    fn assume(&mut self, function: &Function, value: Value, holds: bool, depth: u32) {
        self.push(value, Condition::Equal, Bound::Bits(holds.into()));
        let Some(data) = function.defining_inst(value).map(|inst| function.data(inst)) else { return };
        match data.opcode {
            Opcode::Compare if function.type_of(data.operand(0)).bits() <= 64 => {
                let condition = if holds { data.condition() } else { data.condition().inverse() };
                self.relate(function, data.operand(0), condition, data.operand(1));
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

    /// Adds that `a condition b` holds.
    #[inline]
    pub(crate) fn relate(&mut self, function: &Function, a: Value, condition: Condition, b: Value) {
        if function.type_of(a).bits() > 64 {
            return;
        }
        match function.unsigned_constant(b) {
            Some(bits) => self.push(a, condition, Bound::Bits(bits)),
            None => {
                self.push(a, condition, Bound::Value(b));
                self.push(b, condition.swapped(), Bound::Value(a));
            }
        }
    }

    /// Adds that a pointer is not null.
    pub(crate) fn assume_not_null(&mut self, pointer: Value) {
        self.push(pointer, Condition::NotEqual, Bound::Bits(0));
    }

    /// Whether a pointer is known not to be null.
    pub(crate) fn is_not_null(&self, function: &Function, module: &Module, pointer: Value) -> bool {
        self.is_far_from_null(function, module, pointer) || self.range(function, pointer).unsigned.0 > 0
    }

    /// How a value is known to stand to others that are not numbers.
    pub(super) fn relations(&self, value: Value) -> impl Iterator<Item = (Condition, Value)> {
        self.about(value).filter_map(|fact| match fact.bound {
            Bound::Value(other) => Some((fact.condition, other)),
            _ => None,
        })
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
    pub(crate) fn bits(&self, value: Value) -> Option<u64> {
        match self.about(value).next()? {
            &Fact { condition: Condition::Equal, bound: Bound::Bits(bits), .. } => Some(bits),
            _ => None,
        }
    }

    /// What a `bool` is here, if that is certain.
    pub(crate) fn holds(&self, function: &Function, module: &Module, test: Value) -> Option<bool> {
        self.bits(test).map(|bits| bits != 0).or_else(|| {
            let data =
                Some(function.data(function.defining_inst(test)?)).filter(|data| data.opcode == Opcode::Compare)?;
            let compared = (data.operand(0), data.operand(1));
            // Without a fact, it would have been folded where it stands.
            let has_news = self.about(compared.0).next().is_some() && function.type_of(compared.0).bits() <= 64;
            has_news.then(|| self.decide(function, module, data.condition(), compared))?
        })
    }

    /// The choice that a `select` has made, if its test is known here. Otherwise the value itself.
    #[inline]
    pub(crate) fn chosen(&self, function: &Function, module: &Module, value: Value) -> Value {
        match function.defining_inst(value).map(|inst| function.data(inst)) {
            Some(data) if data.opcode == Opcode::Select => self
                .holds(function, module, data.operand(0))
                .map_or(value, |holds| data.operand(if holds { 1 } else { 2 })),
            _ => value,
        }
    }

    /// The range of a value here.
    #[inline]
    pub(crate) fn range(&self, function: &Function, value: Value) -> Range {
        range_given(function, value, &|value, range| {
            let ty = function.type_of(value);
            if self.about(value).next().is_none() {
                return range;
            }
            // The oldest first, since a later `!=` may move a bound that an earlier fact has set.
            let facts: SmallVec<[&Fact; MOST_READ]> = self.about(value).collect();
            facts.iter().rfold(range, |range, fact| {
                let bound = match fact.bound {
                    Bound::Bits(bits) => Range::from_unsigned(ty, bits, bits),
                    Bound::Value(other) => self::range(function, other),
                    Bound::NearNull | Bound::Float(..) => return range,
                };
                range.given(ty, fact.condition, bound)
            })
        })
    }

    /// The result here of comparing two floats, if it is certain.
    pub(crate) fn decide_floats(&self, condition: FloatCondition, (a, b): (Value, Value)) -> Option<bool> {
        let possible = self.about(a).fold(15, |possible, fact| match fact.bound {
            Bound::Float(other, known) if other == b => possible & known,
            _ => possible,
        });
        let holding = possible & outcomes(condition);
        (holding == 0 || holding == possible).then_some(holding != 0)
    }

    /// The result here of comparing two values of at most 64 bits, if it is certain.
    pub(crate) fn decide(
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
            && self.is_far_from_null(function, module, a)
        {
            return Some(condition.holds(Ordering::Greater));
        }
        self.range(function, a).decide(condition, self.range(function, b)).or_else(|| {
            let are_variables = !function.is_constant(a) && !function.is_constant(b) && function.type_of(a).is_int();
            are_variables.then(|| order::decide(self, function, condition, (a, b)))?
        })
    }
}

/// The set of the four outcomes of a comparison for which a condition holds. Unordered is the lowest bit.
pub(crate) fn outcomes(condition: FloatCondition) -> u8 {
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
