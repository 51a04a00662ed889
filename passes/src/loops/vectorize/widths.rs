//! Finds the instructions of a loop that need a vector form, and the width of lane that each works in.
//!
//! A walk back from the stores and reductions finds the values that are data and not addresses, and how many of
//! their low bits matter. C computes bytes as `int`s, and only this and their [`Bounds`] get them into narrow lanes.

use super::bounds::Bounds;
use super::memory::Access;
use super::reduction::Reduction;
use crate::analysis::range;
use crate::loops::Nest;
use crate::loops::bypass::body;
use crate::loops::counting::Counted;
use luffer_ir::{BOOL, Extension, Flags, Function, I16, I32, Inst, InstData, Opcode, Type, Value};
use smallvec::SmallVec;

/// An instruction that gets a vector form.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) inst: Inst,
    /// The bits of each lane that it works in.
    pub(super) width: u32,
    /// How the bits above those follow from them, if they matter.
    pub(super) extension: Extension,
}

/// The walk back from the stores and reductions.
pub(super) struct Walk<'a> {
    function: &'a Function,
    nest: &'a Nest,
    counted: &'a Counted,
    insts: SmallVec<[Inst; 32]>,
    /// The values that are wanted as vectors, each with how many of its low bits matter.
    demands: SmallVec<[(Value, u32); 16]>,
    /// The loads and stores among the steps, in the loop's order.
    pub(super) accesses: Vec<Access>,
    /// The width of the narrowest lanes, which fill one vector. Accesses, reductions, floats, comparisons and shifts
    /// cannot work in lanes wider than their types.
    pub(super) narrowest: u32,
}

fn is_shift(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, ShiftLeft | SignedShiftRight | UnsignedShiftRight | RotateLeft | RotateRight)
}

/// For a division of a small number by a constant, a 16-bit multiplier whose high product, shifted by the count that
/// comes with it, is the quotient.
pub(super) fn short_reciprocal(function: &Function, division: &InstData) -> Option<(u64, u32)> {
    let divisor = function.unsigned_constant(division.operand(1)).filter(|divisor| (2..1 << 16).contains(divisor))?;
    let highest = Some(range(function, division.operand(0)).unsigned.1).filter(|&highest| highest < 1 << 16)?;
    let count = (divisor - 1).ilog2();
    let (power, is_wide_enough) = (1u64 << (16 + count), function.type_of(division.operand(0)).bits() >= 16);
    let multiplier = power.div_ceil(divisor);
    // Rounding the multiplier up must not carry the greatest dividend past the next multiple.
    (is_wide_enough && multiplier < 1 << 16 && (multiplier * divisor - power) * highest < power)
        .then_some((multiplier, count))
}

/// The width of the lanes that a conversion gives, if its integer side can be an `i32`.
fn converted_bits(data: &InstData, from: Type, to: Type) -> Option<u32> {
    let is_in_range = data.flags().has(Flags::IN_RANGE);
    let fits = match data.opcode {
        Opcode::SignedToFloat => from.bits() <= 32,
        Opcode::UnsignedToFloat => from.bits() < 32,
        Opcode::FloatToSigned | Opcode::FloatToUnsigned if to.bits() < 32 => is_in_range,
        Opcode::FloatToSigned | Opcode::FloatToSignedOrMinimum => to == I32,
        opcode => opcode == Opcode::FloatConvert,
    };
    fits.then_some(to.bits().max(32))
}

impl<'a> Walk<'a> {
    /// The steps in the loop's order, or `None` if something has no vector form.
    pub(super) fn run(
        function: &'a Function,
        nest: &'a Nest,
        counted: &'a Counted,
        reductions: &[Reduction],
    ) -> Option<(Self, Vec<Step>)> {
        let insts = body(function, counted).collect();
        let mut walk = Self {
            function,
            nest,
            counted,
            insts,
            demands: SmallVec::new(),
            accesses: Vec::new(),
            narrowest: u32::MAX,
        };
        // The first walk finds the narrowest lanes, which the second needs to know.
        walk.find_steps(reductions, None).filter(|steps| !steps.is_empty() && walk.narrowest != u32::MAX)?;
        let steps = walk.find_steps(reductions, Some(&Bounds::new(function, &walk.insts)))?;
        Some((walk, steps))
    }

    fn limit(&mut self, ty: Type) {
        self.narrowest = self.narrowest.min(ty.bits());
    }

    fn demand(&mut self, value: Value, bits: u32) -> Option<()> {
        let ty = Some(self.function.type_of(value)).filter(|&ty| ty == BOOL || Type::vector_of(ty).is_some())?;
        if ty.is_float() {
            self.limit(ty);
        }
        self.demands.push((value, bits.min(ty.bits())));
        Some(())
    }

    fn find_steps(&mut self, reductions: &[Reduction], bounds: Option<&Bounds>) -> Option<Vec<Step>> {
        self.demands.clear();
        self.accesses.clear();
        for reduction in reductions {
            self.limit(self.function.type_of(reduction.next));
            self.demand(reduction.next, u32::MAX)?;
        }
        let mut steps = Vec::new();
        for inst in self.insts.clone().into_iter().rev() {
            let is_result = |value: &Value| self.function.results(inst).any(|result| result == *value);
            let demanded = self.demands.iter().filter(|(value, _)| is_result(value)).map(|&(_, bits)| bits).max();
            self.demands.retain(|(value, _)| !is_result(value));
            if demanded.is_some() || !self.function.data(inst).is_removable() {
                steps.push(self.visit(inst, demanded.unwrap_or(0), bounds)?);
            }
        }
        steps.reverse();
        self.accesses.reverse();
        Some(steps)
    }

    /// Passes a demand for `bits` of the result on to the operands.
    fn visit(&mut self, inst: Inst, bits: u32, bounds: Option<&Bounds>) -> Option<Step> {
        let (opcode, operands) = (self.function.opcode(inst), self.function.operands(inst));
        if opcode == Opcode::UnsignedDiv {
            short_reciprocal(self.function, self.function.data(inst))?;
            self.limit(I16);
            self.demand(operands[0], 16)?;
            return Some(Step { inst, width: 16, extension: Extension::Zero });
        }
        let needed = self.bits_needed(inst, bits)?;
        let source = self.function.type_of(operands[0]);
        if is_shift(opcode) || opcode == Opcode::Compare {
            self.limit(source);
        }
        // No machine multiplies or shifts bytes well, so that is done only where the program does.
        let least = if is_shift(opcode) || opcode == Opcode::Mul { source.bits().min(16) } else { 8 };
        let least = bounds.map_or(least, |_| least.max(self.narrowest));
        let width = needed.next_power_of_two().max(least);
        let exact = bounds.and_then(|bounds| self.narrower(inst, bounds, least..width));
        let data_operands = match opcode {
            Opcode::Load | Opcode::Store => &operands[1..],
            _ if is_shift(opcode) => &operands[..1],
            _ => operands,
        };
        data_operands.iter().try_for_each(|&operand| self.demand(operand, exact.map_or(needed, |(width, _)| width)))?;
        let (width, extension) = exact.unwrap_or((width, Extension::None));
        Some(Step { inst, width, extension })
    }

    /// The low bits of the operands that decide `bits` of the result.
    fn bits_needed(&mut self, inst: Inst, bits: u32) -> Option<u32> {
        use Opcode::*;
        let (opcode, function) = (self.function.opcode(inst), self.function);
        let operands = function.operands(inst);
        let source = function.type_of(*operands.first()?);
        Some(match opcode {
            Load | Store => {
                let ty = function.type_of(if opcode == Load { function.result(inst) } else { operands[1] });
                let access = Access::read(function, self.nest, self.counted, inst).filter(|_| ty != BOOL)?;
                if access.pace != 0 {
                    self.limit(ty);
                }
                self.accesses.push(access);
                ty.bits()
            }
            Select if function.type_of(operands[1]).is_float() => function.type_of(operands[1]).bits(),
            Add | Sub | Mul | Neg | And | Or | Xor | Not | Select | ZeroExtend | SignExtend | Truncate => bits,
            RotateLeft | RotateRight => function.unsigned_constant(operands[1]).map(|_| source.bits())?,
            _ if is_shift(opcode) => match function
                .unsigned_constant(operands[1])
                .map(|count| count as u32 % source.bits())
            {
                Some(count) if opcode == ShiftLeft => bits.max(count + 1),
                Some(count) => (bits + count).min(source.bits()),
                None => self.nest.is_invariant(function, self.counted.this, operands[1]).then_some(source.bits())?,
            },
            Compare if source == BOOL => return None,
            FloatConvert
            | SignedToFloat
            | UnsignedToFloat
            | FloatToSigned
            | FloatToUnsigned
            | FloatToSignedOrMinimum => {
                self.limit(I32);
                converted_bits(function.data(inst), source, function.type_of(function.result(inst)))?
            }
            Compare | FloatCompare | Bitcast | FloatAdd | FloatSub | FloatMul | FloatDiv | FloatNeg | FloatAbs
            | CopySign | Sqrt => source.bits(),
            _ => return None,
        })
    }

    /// The narrowest of `widths` in which the instruction gives its whole result, by the bounds.
    fn narrower(&self, inst: Inst, bounds: &Bounds, widths: std::ops::Range<u32>) -> Option<(u32, Extension)> {
        use Opcode::*;
        let (data, function) = (self.function.data(inst), self.function);
        match data.opcode {
            Add | Sub | Mul | Neg | And | Select | ZeroExtend | SignExtend => {
                bounds.narrowest(function, function.result(inst), widths)
            }
            ShiftLeft | SignedShiftRight | UnsignedShiftRight => {
                let count = function.unsigned_constant(data.operand(1))?;
                let widest = if data.opcode == ShiftLeft { function.result(inst) } else { data.operand(0) };
                let (width, extension) = bounds.narrowest(function, widest, widths)?;
                (count < width.into() && (extension == Extension::Zero || data.opcode != UnsignedShiftRight))
                    .then_some((width, extension))
            }
            // Extending with the sign keeps both orders.
            Compare => {
                let holds_both =
                    |&width: &u32| (0..2).all(|side| bounds.fits(function, data.operand(side), width, Extension::Sign));
                Some((
                    [8, 16, 32].into_iter().filter(|width| widths.contains(width)).find(holds_both)?,
                    Extension::None,
                ))
            }
            _ => None,
        }
    }
}
