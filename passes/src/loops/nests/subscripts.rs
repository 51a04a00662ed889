//! Splits the offsets into an array into subscripts: `8*i*n - 8*n + 8*j` is row `i - 1`, byte `8*j`.
//!
//! Two accesses meet only where all their subscripts do, provided that the subscripts of each dimension stay within
//! one step of the next. That is assumed, so a poor guess at the dimensions costs speed and nothing else.

use super::checks::Assumptions;
use super::polynomial::{Polynomial, Product, Term, gcd};
use super::tree::{Access, Model};

/// A constant stride is taken for a row's length if it is this many elements, and this many times the stride before.
const SHORTEST_ROW: i128 = 16;
const FEWEST_ROWS: i128 = 4;

/// The bytes from one subscript to the next, in one dimension.
type Stride = (Product, i128);

/// The subscripts of each of one array's accesses, from the innermost dimension, which counts bytes.
pub(super) fn split(model: &Model, accesses: &[&Access], assumptions: &mut Assumptions) -> Vec<Vec<Polynomial>> {
    let strides = guess_strides(accesses);
    let all: Vec<_> = accesses.iter().map(|access| subscripts(model, &access.offset, &strides)).collect();
    for (dimension, pair) in strides.windows(2).enumerate() {
        let [own, next] = [pair[0], pair[1]].map(|(product, bytes)| Polynomial::term(None, product, bytes));
        let (mut firsts, mut ends) = (Vec::new(), Vec::new());
        for (access, subscripts) in accesses.iter().zip(&all) {
            let size = if dimension == 0 { access.ty.bytes() } else { 1 };
            add_extreme(&mut firsts, model.extreme(&subscripts[dimension], false), false);
            add_extreme(&mut ends, model.extreme(&subscripts[dimension], true).offset(size.into()), true);
        }
        for (first, end) in firsts.iter().flat_map(|first| ends.iter().map(move |end| (first, end))) {
            assumptions.not_negative.push(next.minus(&end.minus(first).times(&own)));
        }
        assumptions.not_negative.push(next.offset(-1));
    }
    all
}

/// Adds to a list of which only the greatest, or the least, matters.
pub(super) fn add_extreme(list: &mut Vec<Polynomial>, sum: Polynomial, is_greatest: bool) {
    match list.iter_mut().find(|known| known.minus(&sum).as_constant().is_some()) {
        Some(known) if (sum.constant_term() > known.constant_term()) == is_greatest => *known = sum,
        Some(_) => {}
        None => list.push(sum),
    }
}

/// In rising order.
fn guess_strides(accesses: &[&Access]) -> Vec<Stride> {
    let terms = accesses.iter().flat_map(|access| access.offset.terms()).filter(|term| term.variable.is_some());
    let mut seen: Vec<_> = terms.map(|term| (term.product.degree(), term.product, term.coefficient.abs())).collect();
    seen.sort_unstable();
    let element = i128::from(accesses[0].ty.bytes());
    let mut strides = vec![(Product::ONE, 1)];
    for (degree, product, bytes) in seen {
        let last = strides.last_mut().expect("bytes are a dimension");
        match degree {
            0 if bytes < (SHORTEST_ROW * element).max(FEWEST_ROWS * last.1) => {}
            1.. if last.0 == product => last.1 = gcd(last.1, bytes),
            _ => strides.push((product, bytes)),
        }
    }
    strides
}

fn subscripts(model: &Model, offset: &Polynomial, strides: &[Stride]) -> Vec<Polynomial> {
    let mut subscripts = vec![Polynomial::default(); strides.len()];
    for &(mut term) in offset.terms() {
        for (subscript, &(product, bytes)) in subscripts.iter_mut().zip(strides).rev() {
            if let Some(rest) = term.product.over(product).filter(|&it| term.variable.is_none() || it == Product::ONE) {
                let nearest = (2 * term.coefficient + bytes).div_euclid(2 * bytes);
                subscript.add_term(Term { product: rest, coefficient: nearest, ..term });
                term.coefficient -= nearest * bytes;
            }
        }
        debug_assert_eq!(term.coefficient, 0, "each product with a variable is a stride");
    }
    // `i*n + n - 1 - j` has come out as row `i + 1`, column `-1 - j`.
    for (dimension, pair) in strides.windows(2).enumerate() {
        let Some(product) = pair[1].0.over(pair[0].0).filter(|_| pair[1].1 % pair[0].1 == 0) else { continue };
        let first = model.extreme(&subscripts[dimension], false);
        let is_short = |term: &Term| term.product == product && term.coefficient < 0;
        if first.terms().last().is_some_and(is_short) {
            subscripts[dimension].add_term(Term { variable: None, product, coefficient: pair[1].1 / pair[0].1 });
            subscripts[dimension + 1] = subscripts[dimension + 1].offset(-1);
        }
    }
    subscripts
}
