//! Reads a nest's integers and addresses as polynomials.
//!
//! Every polynomial equals its value modulo the value's width. Where more is needed, for an extension or a comparison,
//! and no promise gives it, it becomes an assumption.

use super::checks::Assumptions;
use super::polynomial::{MOST_PARAMETERS, Polynomial, Product};
use super::tree::{Model, position_or_push};
use crate::analysis::Base;
use crate::loops::Nest;
use hashbrown::HashMap;
use luffer_ir::{Condition, Flags, Function, I32, InstData, Loop, Opcode, PTR, Type, Value};

/// How many definitions are looked at for one value.
const MOST_STEPS: u32 = 48;
/// The bits of the 64-bit integers that are assumed not to have wrapped.
const WIDEST: u32 = 56;

/// `base + sum`
#[derive(Clone)]
pub(super) struct Index {
    pub(super) base: Option<Value>,
    pub(super) sum: Polynomial,
    /// Whether the sum is the value itself, as a signed number.
    pub(super) is_exact: bool,
}

/// What a branch asks of a sum.
pub(super) enum Test {
    NotNegative(Polynomial),
    NotZero(Polynomial),
}

pub(super) struct Indices<'a> {
    pub(super) function: &'a Function,
    pub(super) nest: &'a Nest,
    pub(super) root: Loop,
    pub(super) model: Model,
    pub(super) assumptions: Assumptions,
    /// The parameters of blocks that are known to be another value.
    pub(super) twins: HashMap<Value, Value>,
    /// The counters of the loops that are being read.
    pub(super) counters: Vec<(Value, Index)>,
    /// The values of the nest that are computed before it too.
    pub(super) lifted: Vec<Value>,
    /// One address for each object, from which all its others count.
    objects: Vec<Value>,
    steps: u32,
}

fn is_index_type(ty: Type) -> bool {
    use luffer_ir::{I8, I16, I64};
    [I8, I16, I32, I64].contains(&ty)
}

impl<'a> Indices<'a> {
    pub(super) fn new(function: &'a Function, nest: &'a Nest, root: Loop) -> Self {
        let (model, assumptions, twins, counters, lifted, objects) = Default::default();
        Self { function, nest, root, model, assumptions, twins, counters, lifted, objects, steps: 0 }
    }

    pub(super) fn resolve(&self, value: Value) -> Value {
        let value = self.function.resolve(value);
        self.twins.get(&value).copied().unwrap_or(value)
    }

    pub(super) fn is_outside(&self, value: Value) -> bool {
        self.nest.is_invariant(self.function, self.root, value) || self.lifted.contains(&value)
    }

    pub(super) fn index(&mut self, value: Value) -> Option<Index> {
        self.steps = 0;
        self.read(value)
    }

    fn read(&mut self, value: Value) -> Option<Index> {
        let (value, function) = (self.resolve(value), self.function);
        let ty = Some(function.type_of(value)).filter(|&ty| ty == PTR || is_index_type(ty))?;
        self.steps += 1;
        if let Some((_, counter)) = self.counters.iter().find(|counter| counter.0 == value) {
            return Some(counter.clone());
        }
        let found = match function.signed_constant(value).filter(|_| ty != PTR) {
            Some(constant) => Some(Index { base: None, sum: Polynomial::constant(constant.into()), is_exact: true }),
            None if self.steps > MOST_STEPS => None,
            None => function.defining_inst(value).and_then(|inst| self.result(function.data(inst), ty)),
        };
        found.filter(|index| index.sum.is_tame()).or_else(|| self.leaf(value))
    }

    /// A value from before the nest, taken whole.
    fn leaf(&mut self, value: Value) -> Option<Index> {
        if !self.is_outside(value) {
            return None;
        } else if self.function.type_of(value) == PTR {
            let (object, offset) = Base::of(self.function, value);
            let base = self.objects.iter().copied().find(|&known| Base::of(self.function, known).0 == object);
            self.objects.extend(base.is_none().then_some(value));
            let base = base.unwrap_or(value);
            let sum = Polynomial::constant(i128::from(offset) - i128::from(Base::of(self.function, base).1));
            return sum.is_tame().then_some(Index { base: Some(base), sum, is_exact: false });
        }
        let number = position_or_push(&mut self.model.parameters, value);
        self.model.parameters.truncate(MOST_PARAMETERS);
        (number < MOST_PARAMETERS).then_some(())?;
        Some(Index { base: None, sum: Polynomial::term(None, Product::of(number), 1), is_exact: true })
    }

    /// A row's length is one parameter, even if it is `n + 1`.
    fn factor(&mut self, value: Value) -> Option<Index> {
        let index = self.read(value)?;
        if index.sum.terms().len() > 1 { self.leaf(self.resolve(value)).or(Some(index)) } else { Some(index) }
    }

    fn result(&mut self, data: &InstData, ty: Type) -> Option<Index> {
        let promised = data.flags().has(Flags::NO_SIGNED_WRAP);
        let number = |sum, is_exact| Some(Index { base: None, sum, is_exact });
        match data.opcode {
            Opcode::Add | Opcode::PtrAdd | Opcode::Sub => {
                let (a, b) = (self.read(data.operand(0))?, self.read(data.operand(1))?);
                let sum = a.sum.plus_scaled(&b.sum, if data.opcode == Opcode::Sub { -1 } else { 1 });
                Some(Index { base: a.base, sum, is_exact: promised && a.is_exact && b.is_exact })
            }
            Opcode::Neg | Opcode::Not => {
                let (a, is_not) = (self.read(data.operand(0))?, data.opcode == Opcode::Not);
                number(a.sum.scaled(-1).offset(-i128::from(is_not)), (promised || is_not) && a.is_exact)
            }
            Opcode::Mul => {
                let (a, b) = match self.function.is_constant(data.operand(1)) {
                    true => (self.read(data.operand(0))?, self.read(data.operand(1))?),
                    false => (self.factor(data.operand(0))?, self.factor(data.operand(1))?),
                };
                let is_linear = a.sum.variables() == 0 || b.sum.variables() == 0;
                number(is_linear.then(|| a.sum.times(&b.sum))?, promised && a.is_exact && b.is_exact)
            }
            Opcode::ShiftLeft => {
                let count = self.function.unsigned_constant(data.operand(1))? % u64::from(ty.bits());
                let a = self.read(data.operand(0))?;
                number(a.sum.scaled(1 << count), promised && a.is_exact)
            }
            Opcode::Truncate => number(self.read(data.operand(0))?.sum, false),
            Opcode::SignExtend => number(self.exact(data.operand(0), true)?.sum, true),
            // Bytes and shorts do have their top bits set.
            Opcode::ZeroExtend if self.function.type_of(data.operand(0)) == I32 => {
                number(self.exact(data.operand(0), false)?.sum, true)
            }
            _ => None,
        }
    }

    /// An index whose sum is the value itself, on whatever assumptions that takes.
    fn exact(&mut self, value: Value, is_signed: bool) -> Option<Index> {
        let index = self.read(value)?;
        let half = 1 << (self.function.type_of(value).bits().min(WIDEST) - 1);
        if !index.is_exact {
            self.assumptions.not_negative.extend([index.sum.offset(half), index.sum.scaled(-1).offset(half - 1)]);
        }
        if !is_signed {
            self.assumptions.not_negative.push(index.sum.clone());
        }
        Some(index)
    }

    /// What it takes for a `bool` to be `holds`.
    pub(super) fn test(&mut self, value: Value, holds: bool) -> Option<Test> {
        use Condition::*;
        let data = self.function.data(self.function.defining_inst(self.resolve(value))?);
        let condition = (data.opcode == Opcode::Compare).then(|| data.condition())?;
        let condition = if holds { condition } else { condition.inverse() };
        let is_signed = condition.is_signed() || condition.is_equality();
        self.steps = 0;
        let (a, b) = (self.exact(data.operand(0), is_signed)?, self.exact(data.operand(1), is_signed)?);
        let room = b.sum.minus(&a.sum);
        match condition.unsigned() {
            NotEqual if a.base == b.base => Some(Test::NotZero(room)),
            _ if a.base.or(b.base).is_some() => None,
            UnsignedLess => Some(Test::NotNegative(room.offset(-1))),
            UnsignedLessOrEqual => Some(Test::NotNegative(room)),
            UnsignedGreater => Some(Test::NotNegative(room.scaled(-1).offset(-1))),
            UnsignedGreaterOrEqual => Some(Test::NotNegative(room.scaled(-1))),
            _ => None,
        }
    }
}
