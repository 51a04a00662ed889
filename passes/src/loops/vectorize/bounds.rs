//! Bounds on the integers that a loop computes, which show when a narrower lane holds one exactly.

use crate::analysis::range;
use luffer_ir::{BOOL, Extension, Function, Inst, Opcode, Type, Value};
use smallvec::SmallVec;

/// The least and greatest value, read as signed.
type Interval = (i128, i128);

/// The bounds of one loop's results, in one round.
pub(super) struct Bounds(SmallVec<[(Value, Interval); 32]>);

fn whole(ty: Type) -> Interval {
    let highest = (ty.mask() >> 1) as i128;
    (!highest, highest)
}

impl Bounds {
    pub(super) fn new(function: &Function, insts: &[Inst]) -> Self {
        let mut bounds = Self(SmallVec::new());
        for &inst in insts {
            let Some(result) = function.results(inst).next() else { continue };
            let ty = function.type_of(result);
            if ty.is_int() && ty.bits() <= 64 {
                let (lowest, highest) = whole(ty);
                let found = bounds.derive(function, inst).filter(|&(low, high)| lowest <= low && high <= highest);
                bounds.0.push((result, found.unwrap_or((lowest, highest))));
            }
        }
        bounds
    }

    fn of(&self, function: &Function, value: Value) -> Interval {
        let ty = function.type_of(value);
        match self.0.iter().find(|known| known.0 == value) {
            Some(&(_, interval)) => interval,
            None if ty.is_int() && ty.bits() <= 64 => {
                let (low, high) = range(function, value).signed;
                (low.into(), high.into())
            }
            None => whole(ty),
        }
    }

    /// Bounds on the result if it does not wrap.
    fn derive(&self, function: &Function, inst: Inst) -> Option<Interval> {
        let data = function.data(inst);
        let operand = |index: usize| self.of(function, data.operand(index));
        let source = || function.type_of(data.operand(0));
        let count = || function.unsigned_constant(data.operand(1)).map(|count| count as u32 % source().bits());
        let unsigned = |(low, high): Interval| if low < 0 { (0, source().mask() as i128) } else { (low, high) };
        let product = |(a, b): Interval, (c, d): Interval| {
            let corners = [a * c, a * d, b * c, b * d].into_iter();
            corners.clone().min().zip(corners.max())
        };
        Some(match data.opcode {
            Opcode::ZeroExtend if source() == BOOL => (0, 1),
            Opcode::ZeroExtend => unsigned(operand(0)),
            Opcode::SignExtend => operand(0),
            Opcode::Add => (operand(0).0 + operand(1).0, operand(0).1 + operand(1).1),
            Opcode::Sub => (operand(0).0 - operand(1).1, operand(0).1 - operand(1).0),
            Opcode::Neg => (-operand(0).1, -operand(0).0),
            Opcode::Mul => product(operand(0), operand(1))?,
            Opcode::ShiftLeft => (operand(0).0 << count()?, operand(0).1 << count()?),
            Opcode::SignedShiftRight => (operand(0).0 >> count()?, operand(0).1 >> count()?),
            Opcode::UnsignedShiftRight => (0, unsigned(operand(0)).1 >> count()?),
            Opcode::UnsignedDiv => (0, unsigned(operand(0)).1 / unsigned(operand(1)).0.max(1)),
            Opcode::And => (0, unsigned(operand(0)).1.min(unsigned(operand(1)).1)),
            Opcode::Select => (operand(1).0.min(operand(2).0), operand(1).1.max(operand(2).1)),
            _ => return None,
        })
    }

    /// Whether an integer is its own low `width` bits, extended so.
    pub(super) fn fits(&self, function: &Function, value: Value, width: u32, extension: Extension) -> bool {
        let (low, high) = self.of(function, value);
        let lowest = if extension == Extension::Sign { -1 << (width - 1) } else { 0 };
        function.type_of(value).is_int() && lowest <= low && high < lowest + (1 << width)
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
