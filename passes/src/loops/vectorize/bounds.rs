//! The ranges of the integers that a loop computes, which show when a narrower lane holds one exactly.

use crate::analysis::{Range, derive, range};
use luffer_ir::{Extension, Function, Inst, Value};
use smallvec::SmallVec;

/// The ranges of one loop's results. Each builds on those before it, however long the chain.
pub(super) struct Bounds(SmallVec<[(Value, Range); 32]>);

fn has_range(function: &Function, value: Value) -> bool {
    function.type_of(value).is_int() && function.type_of(value).bits() <= 64
}

impl Bounds {
    pub(super) fn new(function: &Function, insts: &[Inst]) -> Self {
        let mut bounds = Self(SmallVec::new());
        for &inst in insts {
            if let Some(result) = function.results(inst).next().filter(|&result| has_range(function, result)) {
                let found = derive(function, result, function.data(inst), |operand| bounds.of(function, operand));
                bounds.0.push((result, found));
            }
        }
        bounds
    }

    fn of(&self, function: &Function, value: Value) -> Range {
        self.0.iter().find(|known| known.0 == value).map_or_else(|| range(function, value), |known| known.1)
    }

    /// Whether an integer is its own low `width` bits, extended so.
    pub(super) fn fits(&self, function: &Function, value: Value, width: u32, extension: Extension) -> bool {
        let lowest = if extension == Extension::Sign { -1 << (width - 1) } else { 0 };
        has_range(function, value) && {
            let (low, high) = self.of(function, value).signed;
            lowest <= low && high < lowest + (1 << width)
        }
    }

    /// The narrowest of some lane widths that holds an integer, and how the rest of it follows from there.
    pub(super) fn narrowest(
        &self,
        function: &Function,
        value: Value,
        widths: std::ops::Range<u32>,
    ) -> Option<(u32, Extension)> {
        let candidates = [8, 16, 32].into_iter().filter(|width| widths.contains(width));
        let mut forms = candidates.flat_map(|width| [(width, Extension::Zero), (width, Extension::Sign)]);
        forms.find(|&(width, extension)| self.fits(function, value, width, extension))
    }
}
