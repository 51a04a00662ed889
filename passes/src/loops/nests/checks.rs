//! What a new nest takes for granted, and the code that tests it first.
//!
//! The tests compute with 64 bits. A limit on the size of the parameters, which is tested too, keeps them from wrapping.

use super::emit::Symbols;
use super::polynomial::{Polynomial, Product};
use super::subscripts::add_extreme;
use super::tree::{Access, Base, Model};
use crate::Cursor;
use luffer_ir::{BOOL, Condition, I64, Inst, InstData, Opcode, Value};

/// No sum that is compared may be larger. That leaves room for tiles, skews and differences.
const LARGEST_SUM: i128 = 1 << 56;
/// A nest is left alone if that would hold only for parameters of fewer bits.
const FEWEST_BITS: u32 = 10;
/// The most tests of sums, and the most pairs of arrays.
const MOST_CONDITIONS: usize = 32;
const MOST_PAIRS: usize = 24;

/// What has been assumed while a nest was read and planned.
#[derive(Default)]
pub(super) struct Assumptions {
    /// Sums that are not negative, for any values of their variables.
    pub(super) not_negative: Vec<Polynomial>,
    pub(super) prelude: Vec<Prelude>,
}

/// What comes before all other tests, in order. The old nest would have run each instruction, given the truths before.
#[derive(Clone, Copy)]
pub(super) enum Prelude {
    /// A value that does not change in the nest, and what it is.
    Truth(Value, bool),
    /// An instruction of the nest whose result does not change, with its operands.
    Lifted(Inst, InstData),
}

impl Assumptions {
    /// Frees the sums of their variables, which must be done before those change their meaning.
    pub(super) fn settle(&mut self, model: &Model) {
        // `Model::extreme` relies on the signs of the parameters that multiply variables.
        let offsets = model.accesses.iter().map(|access| &access.offset);
        let terms = self.not_negative.iter().chain(offsets).flat_map(|sum| sum.terms());
        let factors: Vec<_> = terms.filter(|it| it.variable.is_some()).flat_map(|it| it.product.factors()).collect();
        self.not_negative.iter_mut().for_each(|sum| *sum = model.extreme(sum, false));
        self.not_negative.extend(factors.into_iter().map(|factor| Polynomial::term(None, Product::of(factor), 1)));
    }
}

/// The bytes of one array that a nest may touch: from the least of `firsts` to the greatest of `ends`.
struct Extent {
    base: Value,
    firsts: Vec<Polynomial>,
    ends: Vec<Polynomial>,
}

pub(super) struct Checks {
    pub(super) prelude: Vec<Prelude>,
    conditions: Vec<Polynomial>,
    /// No parameter may lie further from zero than 2 to this power.
    bits: u32,
    extents: Vec<Extent>,
    /// The extents that must be apart.
    pairs: Vec<[usize; 2]>,
}

impl Checks {
    /// `None` if they are too many, or sure to fail.
    pub(super) fn new(
        model: &Model,
        Assumptions { not_negative, prelude }: Assumptions,
        may_overlap: &dyn Fn(&Access, &Access) -> bool,
    ) -> Option<Self> {
        let mut conditions = Vec::new();
        for least in not_negative {
            debug_assert_eq!(least.variables(), 0, "the assumptions are settled");
            add_extreme(&mut conditions, least.divided(least.divisor())?, false);
        }
        let mut checks = Self { prelude, conditions, bits: 0, extents: Vec::new(), pairs: Vec::new() };
        checks.find_pairs(model, may_overlap);

        let ranges = model.ranges.iter().flatten();
        let bounds: Vec<_> = ranges.flat_map(|bound| [false, true].map(|side| model.extreme(bound, side))).collect();
        let extents = checks.extents.iter().flat_map(|extent| extent.firsts.iter().chain(&extent.ends));
        let sums: Vec<_> = bounds.iter().chain(extents).chain(&checks.conditions).collect();
        let bits = (FEWEST_BITS..32).rfind(|&bits| sums.iter().all(|sum| sum.magnitude(bits) <= LARGEST_SUM))?;
        checks.bits = bits;
        checks.conditions.retain(|sum| sum.constant_term() < sum.without_constant().magnitude(bits));
        let may_hold = checks.conditions.iter().all(|sum| sum.as_constant().is_none());
        (may_hold && checks.conditions.len() <= MOST_CONDITIONS && checks.pairs.len() <= MOST_PAIRS).then_some(checks)
    }

    fn find_pairs(&mut self, model: &Model, may_overlap: &dyn Fn(&Access, &Access) -> bool) {
        let mut live = Vec::new();
        let watched = model.watched.iter().map(|&access| &model.accesses[access]);
        for access in model.accesses.iter().filter(|access| access.loops != 0).chain(watched) {
            let Base::Pointer(base) = access.base else { continue };
            let own = self.extents.iter().position(|extent| extent.base == base).unwrap_or(self.extents.len());
            if own == self.extents.len() {
                self.extents.push(Extent { base, firsts: Vec::new(), ends: Vec::new() });
            }
            let end = model.extreme(&access.offset, true).offset(access.ty.bytes().into());
            add_extreme(&mut self.extents[own].firsts, model.extreme(&access.offset, false), false);
            add_extreme(&mut self.extents[own].ends, end, true);
            for &(other, earlier) in &live {
                let (pair, earlier): (_, &Access) = ([own.min(other), own.max(other)], earlier);
                let matters = own != other && (access.is_store || earlier.is_store);
                if matters && !self.pairs.contains(&pair) && may_overlap(earlier, access) {
                    self.pairs.push(pair);
                }
            }
            live.push((own, access));
        }
    }

    /// Computes whether the conditions hold.
    pub(super) fn emit_conditions(&self, cursor: &mut Cursor<'_>, symbols: &Symbols) -> Value {
        // One sign bit tells whether any is negative, and the high bits whether any is too large.
        let zero = cursor.function.int(I64, 0);
        let (mut signs, mut sizes) = (zero, zero);
        for condition in &self.conditions {
            let value = symbols.emit(cursor, condition);
            signs = cursor.binary(Opcode::Or, value, signs);
        }
        for &parameter in &symbols.parameters {
            let raised = cursor.binary_with(Opcode::Add, parameter, 1 << self.bits);
            sizes = cursor.binary(Opcode::Or, raised, sizes);
        }
        let limit = cursor.function.int(I64, 2 << self.bits);
        let are_small = cursor.compare(Condition::UnsignedLess, sizes, limit);
        let are_positive = cursor.compare(Condition::SignedGreaterOrEqual, signs, zero);
        cursor.binary(Opcode::And, are_positive, are_small)
    }

    /// Computes whether the arrays are apart, given that the conditions hold.
    pub(super) fn emit_overlaps(&self, cursor: &mut Cursor<'_>, symbols: &Symbols) -> Value {
        let sum = &|cursor: &mut Cursor<'_>, sum: &Polynomial| symbols.emit(cursor, sum);
        let mut bounds = Vec::new();
        for (index, extent) in self.extents.iter().enumerate() {
            bounds.push(self.pairs.iter().any(|pair| pair.contains(&index)).then(|| {
                let first = emit_extreme(cursor, &extent.firsts, Opcode::SignedMin, sum);
                let end = emit_extreme(cursor, &extent.ends, Opcode::SignedMax, sum);
                let base = cursor.reinterpret(symbols.outside(extent.base), I64);
                (cursor.binary(Opcode::Add, base, first), cursor.binary(Opcode::Sub, end, first))
            }));
        }
        let mut all = cursor.function.constant(BOOL, 1);
        for &[a, b] in self.pairs.iter() {
            // Neither starts inside the other.
            for (outer, inner) in [(a, b), (b, a)] {
                let ((start, length), (other, _)) = bounds[outer].zip(bounds[inner]).expect("both are in a pair");
                let lead = cursor.binary(Opcode::Sub, other, start);
                let is_clear = cursor.compare(Condition::UnsignedGreaterOrEqual, lead, length);
                all = cursor.binary(Opcode::And, is_clear, all);
            }
        }
        all
    }
}

/// Computes the least or the greatest of some sums.
pub(super) fn emit_extreme(
    cursor: &mut Cursor<'_>,
    sums: &[Polynomial],
    choice: Opcode,
    sum: &dyn Fn(&mut Cursor<'_>, &Polynomial) -> Value,
) -> Value {
    let mut extreme = sum(cursor, &sums[0]);
    for other in &sums[1..] {
        let other = sum(cursor, other);
        extreme = cursor.binary(choice, extreme, other);
    }
    extreme
}
