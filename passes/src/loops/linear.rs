//! Addresses as linear functions of a loop's counters.
//!
//! All arithmetic is that of 64 bits, which wraps, so it may be regrouped freely. An extension is carried down to the
//! leaves only through operations that promise not to wrap, and those ran wherever the address is used.

use super::Nest;
use super::counting::Counted;
use crate::Cursor;
use luffer_ir::{Definition, Extension, Flags, Function, I64, Inst, Opcode, PTR, Value};
use smallvec::SmallVec;

/// How many definitions are looked at for one address.
const MOST_STEPS: u32 = 24;

/// A value, extended to 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Leaf {
    pub(super) value: Value,
    pub(super) extension: Extension,
}

impl Leaf {
    pub(super) fn emit(self, cursor: &mut Cursor<'_>) -> Value {
        match self.extension {
            Extension::None => self.value,
            Extension::Sign => cursor.unary(Opcode::SignExtend, self.value, I64),
            Extension::Zero => cursor.unary(Opcode::ZeroExtend, self.value, I64),
        }
    }
}

/// `leaf * factor * scale`. The leaf is a counter or invariant, and the factor is invariant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Term {
    pub(super) leaf: Leaf,
    pub(super) factor: Option<Leaf>,
    pub(super) scale: i64,
}

impl Term {
    /// The term's value, given its leaf's.
    fn emit(self, cursor: &mut Cursor<'_>, leaf: Value) -> Value {
        let factor = self.factor.map(|factor| factor.emit(cursor));
        let product = factor.map_or(leaf, |factor| cursor.binary(Opcode::Mul, factor, leaf));
        cursor.scale(product, self.scale)
    }
}

/// `base + terms + offset`
#[derive(Clone)]
pub(super) struct Linear {
    /// A pointer that is a counter or invariant.
    pub(super) base: Value,
    /// In a fixed order, so that equal sums compare equal.
    pub(super) terms: SmallVec<[Term; 3]>,
    pub(super) offset: i64,
}

impl Linear {
    /// The address of a load or store in the loop, if it is linear.
    pub(super) fn of_access(function: &Function, nest: &Nest, counted: &Counted, access: Inst) -> Option<Self> {
        let data = function.data(access);
        let sum = Self { base: data.operand(0), terms: SmallVec::new(), offset: data.offset().into() };
        let mut reader = Reader { function, nest, counted, sum, steps: 0 };
        reader.add(Leaf { value: data.operand(0), extension: Extension::None }, None, 1)?;
        reader.sum.terms.retain(|term| term.scale != 0);
        reader.sum.terms.sort_unstable();
        Some(reader.sum)
    }

    /// How far `other` lies after this, if that is a constant.
    pub(super) fn distance_to(&self, function: &Function, other: &Self) -> Option<i64> {
        let between_bases = match (function.definition(self.base), function.definition(other.base)) {
            _ if self.base == other.base => 0,
            (Definition::Symbol(a, from), Definition::Symbol(b, to)) if a == b => to.wrapping_sub(from),
            (Definition::Slot(a, from), Definition::Slot(b, to)) if a == b => to.wrapping_sub(from),
            _ => return None,
        };
        (self.terms == other.terms).then(|| between_bases.wrapping_add(other.offset).wrapping_sub(self.offset))
    }

    /// The terms that change from round to round, each with its counter's step.
    pub(super) fn moving<'a>(&'a self, counted: &'a Counted) -> impl Iterator<Item = (Term, i64)> + 'a {
        self.terms.iter().filter_map(|&term| Some((term, counted.counter(term.leaf.value)?.step)))
    }

    /// How far it moves in each round, if that is a constant.
    pub(super) fn constant_stride(&self, counted: &Counted) -> Option<i64> {
        let of_base = counted.counter(self.base).map_or(0, |counter| counter.step);
        self.moving(counted).try_fold(of_base, |stride, (term, step)| {
            term.factor.is_none().then(|| stride.wrapping_add(term.scale.wrapping_mul(step)))
        })
    }

    /// Computes how far it moves in each round.
    pub(super) fn emit_stride(&self, cursor: &mut Cursor<'_>, counted: &Counted) -> Value {
        let mut stride = cursor.function.int(I64, counted.counter(self.base).map_or(0, |counter| counter.step));
        for (term, step) in self.moving(counted) {
            let step = cursor.function.int(I64, step);
            let moved = term.emit(cursor, step);
            stride = cursor.binary(Opcode::Add, moved, stride);
        }
        stride
    }

    /// Computes its value in the first round.
    pub(super) fn emit_start(&self, cursor: &mut Cursor<'_>, counted: &Counted) -> Value {
        let at_start = |value: Value| counted.counter(value).map_or(value, |counter| counter.start);
        let mut address = at_start(self.base);
        for term in &self.terms {
            let leaf = Leaf { value: at_start(term.leaf.value), ..term.leaf }.emit(cursor);
            let bytes = term.emit(cursor, leaf);
            address = cursor.binary(Opcode::PtrAdd, address, bytes);
        }
        cursor.binary_with(Opcode::PtrAdd, address, self.offset)
    }
}

struct Reader<'a> {
    function: &'a Function,
    nest: &'a Nest,
    counted: &'a Counted,
    sum: Linear,
    steps: u32,
}

impl Reader<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        self.nest.is_invariant(self.function, self.counted.this, value)
    }

    fn constant(&self, Leaf { value, extension }: Leaf) -> Option<i64> {
        match extension {
            Extension::Zero => self.function.unsigned_constant(value).map(|bits| bits as i64),
            _ => self.function.signed_constant(value).filter(|_| self.function.type_of(value) != PTR),
        }
    }

    fn push(&mut self, leaf: Leaf, factor: Option<Leaf>, scale: i64) {
        match self.sum.terms.iter_mut().find(|term| term.leaf == leaf && term.factor == factor) {
            _ if self.function.type_of(leaf.value) == PTR => self.sum.base = leaf.value,
            Some(term) => term.scale = term.scale.wrapping_add(scale),
            None => self.sum.terms.push(Term { leaf, factor, scale }),
        }
    }

    fn add_constant(&mut self, constant: i64, factor: Option<Leaf>, scale: i64) {
        match factor {
            Some(factor) => self.push(factor, None, constant.wrapping_mul(scale)),
            None => self.sum.offset = self.sum.offset.wrapping_add(constant.wrapping_mul(scale)),
        }
    }

    /// Adds `leaf * factor * scale` to the sum.
    fn add(&mut self, leaf: Leaf, factor: Option<Leaf>, scale: i64) -> Option<()> {
        let leaf = Leaf { value: self.function.resolve(leaf.value), ..leaf };
        self.steps += 1;
        let counter = self.counted.counters.iter().find(|each| leaf.value == each.parameter || leaf.value == each.next);
        if let Some(constant) = self.constant(leaf) {
            self.add_constant(constant, factor, scale);
        } else if let Some(counter) = counter.filter(|counter| counter.survives(leaf.extension)) {
            self.push(Leaf { value: counter.parameter, ..leaf }, factor, scale);
            if leaf.value == counter.next {
                self.add_constant(counter.step, factor, scale);
            }
        } else if self.is_invariant(leaf.value) {
            self.push(leaf, factor, scale);
        } else {
            self.add_result(self.function.defining_inst(leaf.value)?, leaf.extension, factor, scale)?;
        }
        (self.steps <= MOST_STEPS).then_some(())
    }

    fn add_result(&mut self, inst: Inst, extension: Extension, factor: Option<Leaf>, scale: i64) -> Option<()> {
        let data = self.function.data(inst);
        let is_exact =
            extension == Extension::None || (extension == Extension::Sign && data.flags().has(Flags::NO_SIGNED_WRAP));
        let operand = |index: usize| Leaf { value: self.function.resolve(data.operand(index)), extension };
        match data.opcode {
            _ if self.steps > MOST_STEPS => None,
            Opcode::ZeroExtend => self.add(Leaf { extension: Extension::Zero, ..operand(0) }, factor, scale),
            Opcode::SignExtend if extension != Extension::Zero => {
                self.add(Leaf { extension: Extension::Sign, ..operand(0) }, factor, scale)
            }
            _ if !is_exact => None,
            Opcode::Add | Opcode::PtrAdd | Opcode::Sub => {
                let (a, b) = (operand(0), operand(1));
                self.add(a, factor, scale)?;
                self.add(b, factor, if data.opcode == Opcode::Sub { scale.wrapping_neg() } else { scale })
            }
            Opcode::Neg => self.add(operand(0), factor, scale.wrapping_neg()),
            Opcode::ShiftLeft => {
                let count = self.constant(operand(1))? as u32 % self.function.type_of(data.operand(0)).bits();
                self.add(operand(0), factor, scale << count)
            }
            Opcode::Mul => {
                let (a, b) = if self.is_invariant(data.operand(1)) {
                    (operand(0), operand(1))
                } else {
                    (operand(1), operand(0))
                };
                match self.constant(b) {
                    Some(constant) => self.add(a, factor, scale.wrapping_mul(constant)),
                    None if factor.is_none() && self.is_invariant(b.value) => self.add(a, Some(b), scale),
                    None => None,
                }
            }
            _ => None,
        }
    }
}
