//! What each operation on values means. Constant folding and the interpreter both ask here.
//!
//! A value is its bits, extended with zeros to a `u128`. A vector's first lane is its lowest bits.

mod float;
mod integer;

pub use float::{float_bits, float_value};

use crate::family::{Addressing, Cast, Choice, Comparison, LaneOperation, Resize};
use crate::{Family, InstData, TrapCode, Type};

/// Why an operation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It traps.
    Trap(TrapCode),
    /// One of its promises is false, as the text says.
    BrokenPromise(&'static str),
    /// Its operands alone do not decide it: it touches memory, calls or branches.
    NotEvaluable,
}

/// The bits of a well-typed instruction's results. The second is zero unless the operation has two.
///
/// `from` is the type of the first operand, and `to` that of the first result. Where a float result is a NaN, its
/// sign and payload are unspecified, and the machine may give others.
#[inline]
pub fn evaluate(data: &InstData, from: Type, to: Type, operands: &[u128]) -> Result<[u128; 2], Fault> {
    let operand = |index: usize| operands.get(index).copied().unwrap_or(0);
    let (a, b) = (operand(0), operand(1));
    let each = |operation: &dyn Fn(Type, u128, u128) -> Outcome| lane_by_lane(from, to, [a, b], operation);
    let flags = data.flags;
    let bits = match data.opcode.family() {
        Family::IntegerBinary(it) => each(&|ty, a, b| integer::binary(it, flags, ty, a, b))?,
        Family::IntegerUnary(it) => each(&|ty, a, _| integer::unary(it, flags, ty, a))?,
        Family::Division(it) => integer::divide(it, flags, from, a, b)?,
        Family::HighProduct(it) => each(&|ty, a, b| Ok(integer::high_product(it, ty, a, b)))?,
        Family::Shift(it) => each(&|ty, a, b| integer::shift(it, flags, ty, a, b))?,
        Family::BitOperation(it) => integer::bit_operation(it, flags, from, a)?,
        Family::Checked(it) => return Ok(integer::checked(it, from, a, b)),
        Family::IntegerCompound(it) => each(&|ty, a, b| Ok(integer::compound(it, ty, a, b)))?,
        Family::FloatBinary(it) => each(&|ty, a, b| Ok(float::binary(it, ty, a, b)))?,
        Family::FloatUnary(it) => each(&|ty, a, _| Ok(float::unary(it, ty, a)))?,
        Family::FloatSign(it) => each(&|ty, a, b| Ok(float::with_sign(it, ty, a, b)))?,
        Family::Comparison(it) => each(&|ty, a, b| Ok(compare(it, data, ty, a, b)))?,
        Family::Choice(Choice::Select) => operand(if a != 0 { 1 } else { 2 }),
        Family::Resize(Resize::SignExtend) => from.sign_extend(a) as u128,
        Family::Resize(Resize::ZeroExtend | Resize::Truncate) => a,
        Family::ToFloat(it) => each(&|ty, a, _| Ok(float::to_float(it, ty, to.lane(), a)))?,
        Family::ToInteger(it) => each(&|ty, a, _| float::to_integer(it, flags, ty, to.lane(), a))?,
        Family::Cast(Cast::Bitcast | Cast::PtrToInt | Cast::IntToPtr) => a,
        Family::Addressing(Addressing::PtrAdd) => a + b,
        Family::LaneOperation(it) => move_lanes(it, data.lane(), from, to, [a, b, operand(2)]),
        Family::Addressing(Addressing::ThreadLocal | Addressing::Restrict)
        | Family::Query(_)
        | Family::MemoryOperation(_)
        | Family::Atomic(_)
        | Family::FrameOperation(_)
        | Family::Variadic(_)
        | Family::Calling(_)
        | Family::Terminator(_) => return Err(Fault::NotEvaluable),
    };
    Ok([bits & to.mask(), 0])
}

/// A result, which may have stray bits above its width.
type Outcome = Result<u128, Fault>;

/// Applies an operation to as many low lanes as both types have, and leaves the rest zero. A scalar is one lane.
#[inline]
fn lane_by_lane(from: Type, to: Type, [a, b]: [u128; 2], operation: &dyn Fn(Type, u128, u128) -> Outcome) -> Outcome {
    if !from.is_vector() {
        return operation(from, a, b);
    }
    let (source, target) = (from.lane(), to.lane());
    (0..from.lanes().min(to.lanes())).try_fold(0, |bits, lane| {
        let [a, b] = [a, b].map(|operand| operand >> (lane * source.bits()) & source.mask());
        Ok(bits | (operation(source, a, b)? & target.mask()) << (lane * target.bits()))
    })
}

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

fn move_lanes(operation: LaneOperation, lane: u32, from: Type, to: Type, [a, b, selector]: [u128; 3]) -> u128 {
    let shift = lane * from.lane().bits();
    match operation {
        LaneOperation::Splat => (0..to.lanes()).fold(0, |bits, index| bits | a << (index * from.bits())),
        LaneOperation::ExtractLane => a >> shift,
        LaneOperation::LaneBits => {
            (0..from.lanes()).fold(0, |bits, index| bits | (a >> ((index + 1) * from.lane().bits() - 1) & 1) << index)
        }
        LaneOperation::InsertLane => a & !(from.lane().mask() << shift) | b << shift,
        LaneOperation::Shuffle => {
            let bytes = [a.to_le_bytes(), b.to_le_bytes()];
            u128::from_le_bytes(selector.to_le_bytes().map(|index| bytes.as_flattened()[usize::from(index)]))
        }
    }
}
