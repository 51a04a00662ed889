//! The intrinsics that compute on whole vectors. What gives `None` here goes lane by lane.

use super::{Made, Translator, Typed};
use crate::types::TypeId;
use luffer_ir::builder::Value;
use luffer_ir::{Condition, FloatFreedom, Opcode};

/// The IR's operation for an intrinsic on vectors or, where it is on floats, on an `f32` or `f64`.
pub(super) fn operation_named(words: &[&str]) -> Option<Opcode> {
    use Opcode::*;
    Some(match words {
        ["sadd", "sat", ..] => SignedAddSaturate,
        ["uadd", "sat", ..] => UnsignedAddSaturate,
        ["ssub", "sat", ..] => SignedSubSaturate,
        ["usub", "sat", ..] => UnsignedSubSaturate,
        ["ctpop", ..] => CountOnes,
        ["ctlz", ..] => LeadingZeros,
        ["cttz", ..] => TrailingZeros,
        ["trunc", ..] => RoundTowardZero,
        ["minimum", ..] => FloatMin,
        ["maximum", ..] => FloatMax,
        ["minnum" | "minimumnum", ..] => FloatMinNumber,
        ["maxnum" | "maximumnum", ..] => FloatMaxNumber,
        [name @ ("smin" | "smax" | "umin" | "umax" | "abs" | "bswap"), ..]
        | [name @ ("fabs" | "copysign" | "sqrt" | "floor" | "ceil" | "fma"), ..] => Opcode::from_name(name)?,
        _ => return None,
    })
}

/// The operation that `llvm.vector.reduce.NAME` combines lanes by.
fn step_named(name: &str) -> Option<Opcode> {
    match name {
        "add" | "mul" | "and" | "or" | "xor" | "fadd" | "fmul" => Opcode::from_name(name),
        "smin" | "smax" | "umin" | "umax" => Opcode::from_name(name),
        "fmin" => Some(Opcode::FloatMinNumber),
        "fmax" => Some(Opcode::FloatMaxNumber),
        "fminimum" => Some(Opcode::FloatMin),
        "fmaximum" => Some(Opcode::FloatMax),
        _ => None,
    }
}

impl Translator<'_, '_> {
    /// `ty` is the result's type.
    pub(super) fn vector_intrinsic(&mut self, words: &[&str], operands: &[Typed], ty: TypeId) -> Made<Option<Typed>> {
        if let (["experimental", "cttz", "elts", ..], [mask, _]) = (words, operands) {
            return self.first_lane_on(mask, ty).map(Some);
        }
        let (b, packing) = (self.b, |ty| self.context.types.packing(ty).filter(|packing| !packing.is_mask));
        let (Some(from), Some(to)) = (operands.first().and_then(|first| packing(first.ty)), packing(ty)) else {
            return Ok(None);
        };
        // What follows the vectors says only where the result may be poison.
        let alike = &operands[..operands.iter().take_while(|operand| operand.ty == ty).count()];
        Ok(Some(match (words, alike) {
            ([name @ ("fptosi" | "fptoui"), "sat", ..], []) if from.length == to.length => {
                let convert =
                    |part, ty| if *name == "fptosi" { b.convert(part, ty) } else { b.convert_unsigned(part, ty) };
                Typed { ty, parts: self.convert_parts(&operands[0].parts, to, convert) }
            }
            (["rint" | "nearbyint", ..], [x]) => self.unary(Opcode::RoundToEven, x)?,
            (["fmuladd", ..], [x, y, z]) => {
                self.allow_fusing();
                self.each_part([x, y, z], |[x, y, z]| b.add(b.mul(x, y), z))
            }
            ([name @ ("fshl" | "fshr"), ..], [high, low, counts]) => {
                self.each_part([high, low, counts], |parts| self.funnel_shift_lanes(*name == "fshl", parts))
            }
            _ => match operation_named(words).filter(|opcode| alike.len() == opcode.operand_count().into()) {
                Some(opcode) => {
                    let part = |index: usize| b.apply(opcode, &Vec::from_iter(alike.iter().map(|it| it.parts[index])));
                    Typed { ty, parts: (0..to.count).map(part).collect() }
                }
                None => return Ok(None),
            },
        }))
    }

    /// For the rest of this instruction.
    pub(super) fn allow_fusing(&mut self) {
        self.set_freedom(FloatFreedom { fuse: true, ..self.freedom });
    }

    fn funnel_shift_lanes(&self, is_left: bool, [high, low, counts]: [Value; 3]) -> Value {
        let (b, ty) = (self.b, self.b.type_of(high));
        if high == low {
            return if is_left { b.rotate_left(high, counts) } else { b.rotate_right(high, counts) };
        }
        // Two steps, so that a count of zero shifts the other operand out altogether.
        let (one, rest) = (b.int(ty, 1), b.not(counts));
        if is_left {
            b.or(b.shift_left(high, counts), b.shift_right_unsigned(b.shift_right_unsigned(low, one), rest))
        } else {
            b.or(b.shift_left(b.shift_left(high, one), rest), b.shift_right_unsigned(low, counts))
        }
    }

    /// The index of the first lane that is not zero, or the length.
    fn first_lane_on(&mut self, vector: &Typed, ty: TypeId) -> Made<Typed> {
        let zero = self.zero(vector.ty)?;
        let bits = self.compare(Condition::NotEqual, vector, &zero).and_then(|mask| self.flatten(&mask))?;
        let wide = self.resize(&bits, self.width(&bits)?.max(8), false)?;
        let stop = self.with_number(Opcode::Or, &wide, 1i128.checked_shl(self.width(&bits)?).unwrap_or(0))?;
        let count = self.integer_intrinsic(&["cttz"], &[stop], 0)?.expect("it is an intrinsic");
        let width = self.context.types.bits(ty)?;
        self.resize(&count, width, false)
    }

    /// Floats are added and multiplied in order, after a starting value, unless they may be reordered.
    pub(super) fn reduce(&mut self, name: &str, operands: &[Typed]) -> Made<Option<Typed>> {
        let (Some(step), Some((vector, start))) = (step_named(name), operands.split_last()) else { return Ok(None) };
        let whole = if start.is_empty() || self.freedom.reorder { self.reduce_whole(step, vector)? } else { None };
        let lanes = whole.map_or_else(|| self.lanes(vector), |whole| vec![whole]);
        let mut lanes = start.iter().chain(&lanes);
        let first = lanes.next().expect("a vector has a lane").clone();
        let combine = |result: Typed, lane: &Typed| match step.family() {
            luffer_ir::Family::IntegerCompound(_) => self.extreme(name, &result, lane),
            luffer_ir::Family::FloatExtreme(_) => {
                Ok(Typed::new(lane.ty, self.float_extreme(step, result.single()?, lane.single()?)))
            }
            _ => self.binary(step, &result, lane),
        };
        lanes.try_fold(first, combine).map(Some)
    }

    fn reduce_whole(&mut self, step: Opcode, vector: &Typed) -> Made<Option<Typed>> {
        let (b, Some(packing)) = (self.b, self.context.types.packing(vector.ty)) else { return Ok(None) };
        let combined = || vector.parts[1..].iter().fold(vector.parts[0], |all, &part| b.apply(step, &[all, part]));
        let value = match (packing.is_mask, packing.fills_parts(), step) {
            (false, true, _) => b.reduce(step, combined()),
            (true, true, Opcode::And) => b.all(combined()),
            (true, true, Opcode::Or) => b.any(combined()),
            (true, false, Opcode::And | Opcode::Or) => {
                let (condition, number) =
                    if step == Opcode::And { (Condition::Equal, -1) } else { (Condition::NotEqual, 0) };
                return self.flatten(vector).and_then(|bits| self.compare_number(condition, &bits, number)).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(Typed::new(self.context.types.lanes(vector.ty).1, value)))
    }
}
