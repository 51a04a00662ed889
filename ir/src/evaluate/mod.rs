//! What each operation on values means. Constant folding and the interpreter both ask here.
//!
//! A value is its bits, extended with zeros to a `u128`. A vector's first lane is its lowest bits.

mod float;
mod integer;

pub use float::{float_bits, float_value};

use crate::{InstData, Opcode, TrapCode, Type, TypeRule};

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
    let bits = match (data.opcode, data.opcode.info().rule) {
        (_, TypeRule::Overflow) => return Ok(integer::with_overflow(data.opcode, from, a, b)),
        (_, TypeRule::Select) => operand(if a != 0 { 1 } else { 2 }),
        (_, TypeRule::Lanes) => move_lanes(data, from, to, [a, b, operand(2)]),
        (Opcode::ZeroExtend | Opcode::Truncate | Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr, _) => a,
        (Opcode::SignExtend, _) => from.sign_extend(a) as u128,
        (Opcode::PtrAdd, _) => a + b,
        (_, TypeRule::Conversion) if from.is_vector() => convert_lanes(data, from, to, a)?,
        (_, TypeRule::Conversion) => float::convert(data, from, to, a)?,
        _ if from.is_vector() => lane_by_lane(data, from, a, b)?,
        _ => scalar(data, from, a, b)?,
    };
    Ok([bits & to.mask(), 0])
}

/// A true comparison gives all ones, which masks to a `bool` or a lane alike.
#[inline]
fn scalar(data: &InstData, ty: Type, a: u128, b: u128) -> Result<u128, Fault> {
    let all_ones_if = |holds: bool| Ok(if holds { u128::MAX } else { 0 });
    match data.opcode.info().rule {
        TypeRule::Integer | TypeRule::ScalarInteger | TypeRule::Bitwise => integer::arithmetic(data, ty, a, b),
        TypeRule::Float => Ok(float::arithmetic(data.opcode, ty, a, b)),
        TypeRule::Compare => {
            let condition = data.condition();
            let ordering = if condition.is_signed() { ty.sign_extend(a).cmp(&ty.sign_extend(b)) } else { a.cmp(&b) };
            all_ones_if(condition.holds(ordering))
        }
        TypeRule::FloatCompare => all_ones_if(data.float_condition().holds(float::compare(ty, a, b))),
        _ => Err(Fault::NotEvaluable),
    }
}

fn lane_by_lane(data: &InstData, vector: Type, a: u128, b: u128) -> Result<u128, Fault> {
    let (lane, mask) = (vector.lane(), vector.lane().mask());
    (0..vector.lanes()).map(|index| index * lane.bits()).try_fold(0, |bits, shift| {
        Ok(bits | (scalar(data, lane, a >> shift & mask, b >> shift & mask)? & mask) << shift)
    })
}

/// Converts as many low lanes as both types have, and leaves the rest zero.
fn convert_lanes(data: &InstData, from: Type, to: Type, a: u128) -> Result<u128, Fault> {
    let (source, target) = (from.lane(), to.lane());
    (0..from.lanes().min(to.lanes())).try_fold(0, |bits, lane| {
        let converted = float::convert(data, source, target, a >> (lane * source.bits()) & source.mask())?;
        Ok(bits | (converted & target.mask()) << (lane * target.bits()))
    })
}

fn move_lanes(data: &InstData, from: Type, to: Type, [a, b, selector]: [u128; 3]) -> u128 {
    let shift = data.lane() * from.lane().bits();
    match data.opcode {
        Opcode::Splat => (0..to.lanes()).fold(0, |bits, index| bits | a << (index * from.bits())),
        Opcode::ExtractLane => a >> shift,
        Opcode::LaneBits => {
            (0..from.lanes()).fold(0, |bits, index| bits | (a >> ((index + 1) * from.lane().bits() - 1) & 1) << index)
        }
        Opcode::InsertLane => a & !(from.lane().mask() << shift) | b << shift,
        _ => {
            let bytes = [a.to_le_bytes(), b.to_le_bytes()];
            u128::from_le_bytes(selector.to_le_bytes().map(|index| bytes.as_flattened()[usize::from(index)]))
        }
    }
}
