//! What each operation on values means. Constant folding and the interpreter both ask here.
//!
//! A value is its bits, extended with zeros to a `u128`, or to [`Bits`] where it may be wider. A vector's first lane is its lowest bits.

mod float;
mod integer;
mod vector;

pub use float::{float_bits, float_value};
pub use vector::evaluate_wide;

use crate::family::{Addressing, Cast, Choice, Comparison, Fused, Resize};
use crate::{Bits, Family, InstData, TrapCode, Type};

/// Why an operation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It traps.
    Trap(TrapCode),
    /// One of its promises is false, as the text says.
    BrokenPromise(&'static str),
    /// Its operands alone do not decide it: it touches memory, calls or branches. Or they are too wide for a `u128`.
    NotEvaluable,
}

/// The bits of a well-typed instruction's results. The second is zero unless the operation has two.
///
/// `from` is the type of the first operand, and `to` that of the first result. Where a float result is a NaN, its
/// sign and payload are unspecified, and the machine may give others.
#[inline]
pub fn evaluate(data: &InstData, from: Type, to: Type, operands: &[u128]) -> Result<[u128; 2], Fault> {
    let operands = [0, 1, 2].map(|index| operands.get(index).copied().unwrap_or(0));
    if !from.is_vector() && !to.is_vector() {
        return scalar(data, from, to, operands);
    }
    if from.cells() > 1 || to.cells() > 1 {
        return Err(Fault::NotEvaluable);
    }
    evaluate_wide(data, from, to, &operands.map(Bits::from)).map(|bits| [bits.low(), 0])
}

/// The meaning on scalars, which is also that on each lane.
#[inline]
fn scalar(data: &InstData, from: Type, to: Type, [a, b, c]: [u128; 3]) -> Result<[u128; 2], Fault> {
    let flags = data.flags;
    let bits = match data.opcode.family() {
        Family::IntegerBinary(it) => integer::binary(it, flags, from, a, b)?,
        Family::IntegerUnary(it) => integer::unary(it, flags, from, a)?,
        Family::Division(it) => integer::divide(it, flags, from, a, b)?,
        Family::HighProduct(it) => integer::high_product(it, from, a, b),
        Family::Shift(it) => integer::shift(it, flags, from, a, b)?,
        Family::BitOperation(it) => integer::bit_operation(it, flags, from, a)?,
        Family::Checked(it) => return Ok(integer::checked(it, from, a, b)),
        Family::IntegerCompound(it) => integer::compound(it, from, a, b),
        Family::FloatBinary(it) => float::binary(it, from, a, b),
        Family::FloatUnary(it) => float::unary(it, from, a),
        Family::Rounding(it) => float::round(it, from, a),
        Family::FloatExtreme(it) => float::extreme(it, from, a, b),
        Family::Fused(Fused::FusedMulAdd) => float::multiply_and_add(from, [a, b, c]),
        Family::FloatSign(it) => float::with_sign(it, from, a, b),
        Family::Comparison(it) => compare(it, data, from, a, b),
        Family::Choice(Choice::Select) => [c, b][usize::from(a != 0)],
        Family::Resize(Resize::SignExtend) => from.sign_extend(a) as u128,
        Family::Resize(Resize::ZeroExtend | Resize::Truncate) => a,
        Family::ToFloat(it) => float::to_float(it, from, to, a),
        Family::ToInteger(it) => float::to_integer(it, flags, from, to, a)?,
        Family::Cast(Cast::Bitcast | Cast::PtrToInt | Cast::IntToPtr) => a,
        Family::Addressing(Addressing::PtrAdd) => a + b,
        Family::Choice(Choice::Blend)
        | Family::LaneOperation(_)
        | Family::LaneTest(_)
        | Family::Narrowing(_)
        | Family::Pairwise(_)
        | Family::Reduction(_) => unreachable!("`{}` takes or gives a vector", data.opcode.name()),
        Family::Addressing(Addressing::ThreadLocal | Addressing::Restrict)
        | Family::Query(_)
        | Family::MemoryOperation(_)
        | Family::MaskedAccess(_)
        | Family::Atomic(_)
        | Family::FrameOperation(_)
        | Family::Variadic(_)
        | Family::Calling(_)
        | Family::Substitute(_)
        | Family::Terminator(_) => return Err(Fault::NotEvaluable),
    };
    Ok([bits & to.mask(), 0])
}

/// A result, which may have stray bits above its width.
type Outcome = Result<u128, Fault>;

/// True is all ones, which masks to a `bool` or a lane alike.
fn compare(operation: Comparison, data: &InstData, ty: Type, a: u128, b: u128) -> u128 {
    let holds = match operation {
        Comparison::Compare if data.condition().is_signed() => {
            data.condition().holds(ty.sign_extend(a).cmp(&ty.sign_extend(b)))
        }
        Comparison::Compare => data.condition().holds(a.cmp(&b)),
        Comparison::FloatCompare => data.float_condition().holds(float::compare(ty, a, b)),
    };
    if holds { u128::MAX } else { 0 }
}
