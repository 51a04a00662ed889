//! Gathers deferred additions and scalings into one address, as far as the target's address modes go.

use super::state::{Selection, ordered_operands};
use crate::Emitter;
use luffer_ir::{Function, InstData, Opcode, Value};

/// The largest constant that is tried as a displacement. No scale makes it overflow.
const MAX_CONSTANT: u64 = (1 << 29) - 1;

/// What a target's addresses can be.
pub trait AddressModes {
    /// Whether one address mode can compute all of a sum.
    fn holds(sum: &Sum) -> bool;

    /// The operands of an addition as a base, and an index or a constant.
    fn split(function: &Function, addition: &InstData) -> (Value, Value);
}

/// `base + (index << scale) + displacement`, over IR values.
#[derive(Clone, Copy)]
pub struct Sum {
    /// What is not scaled.
    pub base: Option<Value>,
    /// What is.
    pub index: Option<Value>,
    /// The shift of the index.
    pub scale: u8,
    /// A number of bytes.
    pub displacement: i64,
}

/// The shift, if a `shl` or `mul` multiplies by 2, 4 or 8.
#[inline]
pub fn scale_of(function: &Function, data: &InstData) -> Option<u8> {
    let constant = || function.unsigned_constant(ordered_operands(function, data).1);
    match data.opcode {
        Opcode::ShiftLeft => constant().filter(|count| (1..=3).contains(count)).map(|count| count as u8),
        Opcode::Mul => constant().filter(|factor| matches!(factor, 2 | 4 | 8)).map(|factor| factor.ilog2() as u8),
        _ => None,
    }
}

impl Sum {
    /// `pointer + offset`.
    #[inline]
    pub fn at(pointer: Value, offset: i32) -> Sum {
        Sum { base: Some(pointer), index: None, scale: 0, displacement: offset.into() }
    }

    /// What an addition computes.
    #[inline]
    pub fn of_addition<M: AddressModes>(function: &Function, data: &InstData) -> Sum {
        let (base, addend) = M::split(function, data);
        let sum = Sum::at(base, 0);
        sum.displaced::<M>(function, addend, 0).unwrap_or(Sum { index: Some(addend), ..sum })
    }

    /// The same address, with all that it can absorb of the instructions behind its base and index.
    #[inline]
    pub fn gathered<M: AddressModes>(mut self, selection: &Selection<'_, impl Emitter>) -> Sum {
        let (function, behind) = (selection.function, |part: Option<Value>| selection.deferred(part?));
        while let Some(larger) = behind(self.base).and_then(|data| self.through_base::<M>(function, data)) {
            self = larger;
        }
        while let Some(larger) = behind(self.index).and_then(|data| self.through_index::<M>(function, data)) {
            self = larger;
        }
        self
    }

    /// With `value << scale` added to the displacement, if it is a constant and there is room.
    #[inline]
    fn displaced<M: AddressModes>(self, function: &Function, value: Value, scale: u8) -> Option<Sum> {
        let constant = function.signed_constant(value).filter(|constant| constant.unsigned_abs() <= MAX_CONSTANT)?;
        Some(Sum { displacement: self.displacement + (constant << scale), ..self }).filter(M::holds)
    }

    /// With the base replaced by the operands of its instruction.
    #[inline]
    fn through_base<M: AddressModes>(self, function: &Function, data: &InstData) -> Option<Sum> {
        let with_index =
            |base, index| Some(Sum { base, index, ..self }).filter(|sum| self.index.is_none() && M::holds(sum));
        if !matches!(data.opcode, Opcode::Add | Opcode::PtrAdd) {
            return scale_of(function, data).and_then(|_| with_index(None, self.base));
        }
        let (base, addend) = M::split(function, data);
        let displaced = Sum { base: Some(base), ..self }.displaced::<M>(function, addend, 0);
        displaced.or_else(|| with_index(Some(base), Some(addend)))
    }

    /// With the index replaced by the operands of its instruction.
    #[inline]
    fn through_index<M: AddressModes>(self, function: &Function, data: &InstData) -> Option<Sum> {
        if data.opcode == Opcode::Add {
            let (index, addend) = ordered_operands(function, data);
            return Sum { index: Some(index), ..self }.displaced::<M>(function, addend, self.scale);
        }
        let scale = self.scale + scale_of(function, data)?;
        Some(Sum { index: Some(ordered_operands(function, data).0), scale, ..self }).filter(M::holds)
    }
}
