//! Sums of products of a nest's parameters, each times at most one loop variable: `8*i*n + 8*j - 8`.

use smallvec::SmallVec;

/// The number of a loop's variable. Those that are read from a function are numbered in the order of their headers.
pub(super) type Variable = usize;

/// The most parameters of one nest.
pub(super) const MOST_PARAMETERS: usize = 16;

/// A product of parameters, as four bits of exponent for each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) struct Product(u64);

impl Product {
    pub(super) const ONE: Self = Self(0);

    pub(super) fn of(parameter: usize) -> Self {
        Self(1 << (4 * parameter))
    }

    fn exponent(self, parameter: usize) -> usize {
        (self.0 >> (4 * parameter) & 15) as usize
    }

    /// Each parameter, as often as it is a factor.
    pub(super) fn factors(self) -> impl Iterator<Item = usize> {
        let end = (u64::BITS - self.0.leading_zeros()).div_ceil(4) as usize;
        (0..end).flat_map(move |parameter| std::iter::repeat_n(parameter, self.exponent(parameter)))
    }

    pub(super) fn degree(self) -> usize {
        self.factors().count()
    }

    pub(super) fn over(self, divisor: Self) -> Option<Self> {
        divisor.factors().all(|each| self.exponent(each) >= divisor.exponent(each)).then(|| Self(self.0 - divisor.0))
    }
}

/// `variable * product * coefficient`
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Term {
    pub(super) variable: Option<Variable>,
    pub(super) product: Product,
    /// What is read from a function is [tame](Polynomial::is_tame), so nothing that is derived from it overflows this.
    pub(super) coefficient: i128,
}

impl Term {
    pub(super) fn is_constant(&self) -> bool {
        self.variable.is_none() && self.product == Product::ONE
    }
}

/// The terms are sorted and none is zero, so equal sums compare equal. The constant comes first.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub(super) struct Polynomial(SmallVec<[Term; 3]>);

impl Polynomial {
    pub(super) fn term(variable: Option<Variable>, product: Product, coefficient: i128) -> Self {
        let mut sum = Self::default();
        sum.add_term(Term { variable, product, coefficient });
        sum
    }

    pub(super) fn constant(value: i128) -> Self {
        Self::term(None, Product::ONE, value)
    }

    pub(super) fn variable(variable: Variable) -> Self {
        Self::term(Some(variable), Product::ONE, 1)
    }

    pub(super) fn terms(&self) -> &[Term] {
        &self.0
    }

    pub(super) fn add_term(&mut self, term: Term) {
        match self.0.binary_search_by_key(&(term.variable, term.product), |each| (each.variable, each.product)) {
            _ if term.coefficient == 0 => {}
            Ok(index) if self.0[index].coefficient == -term.coefficient => _ = self.0.remove(index),
            Ok(index) => self.0[index].coefficient += term.coefficient,
            Err(index) => self.0.insert(index, term),
        }
    }

    /// `self + other * scale`
    pub(super) fn plus_scaled(&self, other: &Self, scale: i128) -> Self {
        let mut sum = self.clone();
        other.0.iter().for_each(|&term| sum.add_term(Term { coefficient: term.coefficient * scale, ..term }));
        sum
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        self.plus_scaled(other, 1)
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        self.plus_scaled(other, -1)
    }

    pub(super) fn scaled(&self, scale: i128) -> Self {
        Self::default().plus_scaled(self, scale)
    }

    pub(super) fn offset(&self, constant: i128) -> Self {
        self.plus(&Self::constant(constant))
    }

    /// One of the two must have no variable.
    pub(super) fn times(&self, other: &Self) -> Self {
        debug_assert!(self.variables() == 0 || other.variables() == 0);
        let mut sum = Self::default();
        for (a, b) in self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b))) {
            let (variable, product) = (a.variable.or(b.variable), Product(a.product.0 + b.product.0));
            sum.add_term(Term { variable, product, coefficient: a.coefficient * b.coefficient });
        }
        sum
    }

    /// The quotient, whose constant is rounded down. `None` if another term leaves a remainder.
    pub(super) fn divided(&self, divisor: i128) -> Option<Self> {
        let mut quotient = Self::default();
        for &term in &self.0 {
            if !term.is_constant() && term.coefficient % divisor != 0 {
                return None;
            }
            quotient.add_term(Term { coefficient: term.coefficient.div_euclid(divisor), ..term });
        }
        Some(quotient)
    }

    /// The greatest common divisor of all terms but the constant, or 1 if there are none.
    pub(super) fn divisor(&self) -> i128 {
        self.0.iter().filter(|term| !term.is_constant()).fold(0, |all, term| gcd(all, term.coefficient)).max(1)
    }

    /// The variables that it mentions, as a set of bits.
    pub(super) fn variables(&self) -> u32 {
        self.0.iter().filter_map(|term| term.variable).fold(0, |set, variable| set | 1 << variable)
    }

    pub(super) fn mentions(&self, variable: Variable) -> bool {
        self.variables() >> variable & 1 != 0
    }

    pub(super) fn constant_term(&self) -> i128 {
        self.0.first().filter(|term| term.is_constant()).map_or(0, |term| term.coefficient)
    }

    pub(super) fn as_constant(&self) -> Option<i128> {
        self.0.iter().all(Term::is_constant).then(|| self.constant_term())
    }

    /// The terms that `keep` accepts.
    pub(super) fn filtered(&self, keep: &dyn Fn(&Term) -> bool) -> Self {
        Self(self.0.iter().copied().filter(keep).collect())
    }

    pub(super) fn without(&self, variable: Variable) -> Self {
        self.filtered(&|term| term.variable != Some(variable))
    }

    pub(super) fn without_constant(&self) -> Self {
        self.filtered(&|term| !term.is_constant())
    }

    /// How far it moves when a variable goes up by one.
    pub(super) fn stride(&self, variable: Variable) -> Self {
        let terms = self.0.iter().filter(|term| term.variable == Some(variable));
        Self(terms.map(|&term| Term { variable: None, ..term }).collect())
    }

    pub(super) fn substituted(&self, variable: Variable, value: &Self) -> Self {
        self.without(variable).plus(&self.stride(variable).times(value))
    }

    /// A bound without `variable`, which lies in `lower..upper`: from above if `is_greatest`, and else from below.
    /// Parameters that multiply the variable must not be negative.
    pub(super) fn extreme(&self, variable: Variable, lower: &Self, upper: &Self, is_greatest: bool) -> Self {
        let stride = self.stride(variable);
        let [to_last, to_first] =
            [is_greatest, !is_greatest].map(|rises| stride.filtered(&|term| (term.coefficient > 0) == rises));
        self.without(variable).plus(&to_first.times(lower)).plus(&to_last.times(&upper.offset(-1)))
    }

    /// Whether it is small enough to compute with.
    pub(super) fn is_tame(&self) -> bool {
        self.0.len() <= 12 && self.0.iter().all(|term| term.coefficient.abs() < 1 << 31 && term.product.degree() <= 3)
    }

    /// A bound on the sum's size, if it has no variable and no parameter's is above `1 << bits`.
    pub(super) fn magnitude(&self, bits: u32) -> i128 {
        let size =
            |term: &Term| term.product.factors().fold(term.coefficient.abs(), |it, _| it.saturating_mul(1 << bits));
        self.0.iter().map(size).fold(0, i128::saturating_add)
    }
}

pub(super) fn gcd(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}
